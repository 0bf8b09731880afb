//! Auto Scaling groups: discovery, predicting the next node, safe writes.
//!
//! `api` turns AWS's replies into `record`s. `observe` reads groups and, as `schedule` allows, fills
//! the `catalog` with what they refer to. From those, and with no I/O, `predict` works out the next
//! node and `describe` the group. `write` changes groups, and `expectations` corrects stale reads.

mod api;
mod balance;
mod catalog;
mod cloud_config;
mod connection;
mod credentials;
mod describe;
mod details;
mod devices;
mod expectations;
mod fetch;
mod history;
mod notices;
mod observe;
mod offline;
mod options;
mod predict;
mod prices;
mod probe;
mod provider;
mod record;
mod schedule;
mod state;
mod tags;
mod user_data;
mod write;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use connection::{ConnectError, Connection};
pub use notices::MessageOutcome;
pub use offline::{Dump, DumpError, OfflineProvider};
pub use options::{Call, CallObserver, NamedGroup, OptionError, Options, TagFilter};
use plimsoll_model::{Problem, Severity};

pub use provider::AwsProvider;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn warning(code: &'static str, message: impl Into<String>, fix: impl Into<String>) -> Problem {
    Problem {
        severity: Severity::Warning,
        code,
        message: message.into(),
        fix: fix.into(),
    }
}
