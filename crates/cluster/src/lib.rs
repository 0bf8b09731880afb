//! Kubernetes in (convert on arrival) and out (taint, evict, events, lease).
//!
//! Objects come in as [`Change`]s, which a [`Store`] folds into a cluster. Writes go out through
//! [`ClusterApi`] and [`Leadership`]. [`live`] puts a real API server behind all three.

mod change;
mod conditions;
pub mod convert;
mod edit;
mod kind;
pub mod live;
mod port;
mod store;

pub use change::{Change, Object, Source};
pub use edit::apply_edits;
pub use kind::Kind;
use plimsoll_model::{Problem, Severity};
pub use port::{
    ApiError, ClusterApi, Event, EventType, Leadership, Status, Subject, Term, UNAVAILABLE,
    Unelected,
};
pub use store::{Relevance, Store};

/// The code of a [`Problem`] with RBAC.
const MISSING_PERMISSION: &str = "missing-rbac-permission";

fn log_problem(problem: &Problem) {
    let Problem {
        code, message, fix, ..
    } = problem;
    match problem.severity {
        Severity::Error => tracing::error!(code, fix, "{message}"),
        Severity::Warning => tracing::warn!(code, fix, "{message}"),
    }
}
