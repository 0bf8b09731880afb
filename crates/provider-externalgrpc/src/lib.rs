//! Node groups of any cloud, through a plugin that speaks Cluster Autoscaler's `externalgrpc` protocol.
//!
//! The protocol's writes are relative and carry no token, so none is ever sent twice. Each rests on a
//! fresh read, and later reads must bear it out.

mod client;
mod config;
mod doubt;
mod instance;
mod messages;
mod node;
mod options;
mod problems;
mod provider;
mod read;
mod template;
mod tracked;
mod write;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use config::{CloudConfig, ConfigError};
pub use node::{Node, NodeLookup};
pub use provider::ExternalGrpcProvider;

/// Nothing in this crate leaves data half changed under a lock, so poison can be ignored.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The start of a text from the server, on one line.
fn excerpt(text: &str) -> String {
    let printable = |c: char| if c.is_control() { ' ' } else { c };
    text.chars().take(300).map(printable).collect()
}

/// An error and what lies beneath it, as tonic's outermost errors say little.
fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    let mut parts = Vec::from_iter(chain.map(ToString::to_string));
    parts.dedup();
    parts.join(": ")
}
