//! Auto Scaling groups: discovery, predicting the next node, safe writes.

mod options;

pub use options::{Call, CallObserver, NamedGroup, Options, TagFilter};
