//! The kind rig: one cluster for all scenarios, and Plimsoll deployed in it as users deploy it.

mod cluster;
mod config;
mod deployment;
mod stage;

pub use cluster::KindCluster;
pub use deployment::Deployment;

/// The label and taint of the one real node. Plimsoll runs there, and the scenario's pods do not.
const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
