//! The kind rig: one cluster for all scenarios, and Plimsoll deployed in it as users deploy it.

mod cluster;
mod config;
mod deployment;
mod stage;

pub use cluster::KindCluster;
pub use deployment::Deployment;
