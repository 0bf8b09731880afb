//! Would kube-scheduler put this pod on that node, and if not, why.
//!
//! A [`Simulation`] borrows a cluster and answers for *classes* of pods that schedule alike.
//! Affinity and spread read counters that each placement keeps up to date, so an answer costs the
//! same however many pods there are. What-ifs are undone from a log; nothing is copied.

mod class;
mod daemons;
mod devices;
mod filters;
mod node_info;
mod simulation;
mod topology_counts;
mod usage;
mod volumes;

pub use class::ClassId;
pub use daemons::daemon_pod_spec;
pub use node_info::NodeId;
pub use simulation::{Checkpoint, Simulation, Survey};
