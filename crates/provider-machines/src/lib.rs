//! Node groups that are Kubernetes objects: Cluster API and Gardener's machine-controller-manager.
//!
//! Both keep Machines in MachineSets under a MachineDeployment, and both remove a Machine that has
//! been marked first when replicas fall. They differ in names, which are each one's dialect.

mod api;
mod capi;
mod dialect;
mod facts;
mod json;
mod mark;
mod mcm;
mod pool;
mod provider;
mod read;
mod steps;

pub use provider::{Clients, MachinesProvider};

/// A flag that a backend cannot make sense of.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("bad value {value:?} for --{flag}: {why}")]
pub struct OptionError {
    flag: &'static str,
    value: String,
    why: &'static str,
}

impl OptionError {
    fn new(flag: &'static str, value: &str, why: &'static str) -> Self {
        Self {
            flag,
            value: value.into(),
            why,
        }
    }
}

#[cfg(test)]
mod tests;
