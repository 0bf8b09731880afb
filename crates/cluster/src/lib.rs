//! Kubernetes in (convert on arrival) and out (taint, evict, events, lease).
//!
//! Objects come in as [`Change`]s, which a [`Store`] folds into a cluster. Writes go out through
//! [`ClusterApi`] and [`Leadership`]. [`live`] puts a real API server behind all three.

mod change;
pub mod convert;
mod edit;
mod kind;
pub mod live;
mod port;
mod store;

pub use change::{Change, Object, Source};
pub use edit::apply_edits;
pub use kind::Kind;
pub use port::{
    ApiError, ClusterApi, Event, EventType, Leadership, Status, Subject, Term, Unelected,
};
pub use store::{Relevance, Store};
