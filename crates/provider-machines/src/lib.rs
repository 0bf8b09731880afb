//! Node groups that are Kubernetes objects: Cluster API and Gardener's machine-controller-manager.
//!
//! Both keep Machines in MachineSets under a MachineDeployment, and both remove a Machine that has
//! been marked first when replicas fall. What differs is each one's dialect, and who sets the mark:
//! Plimsoll for Cluster API, and for Gardener the controller, on a `trigger`.

mod api;
mod capi;
mod collection;
mod dialect;
mod facts;
mod json;
mod mark;
mod mcm;
mod options;
mod pool;
mod provider;
mod read;
mod steps;
mod trigger;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use options::{Backend, Options, Throttle};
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

/// Nothing in this crate leaves data half changed under a lock, so poison can be ignored.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests;
