//! The loop: observe, plan, apply, report.
//!
//! A [`Driver`] feeds a cluster and a provider's groups to the planner, and carries out what it
//! decides. It knows neither which cloud nor which cluster that is, and reads time only from
//! tokio and its [`Clock`], so the same loop runs in production and in virtual time.

mod act;
mod clock;
mod debounce;
mod dry_run;
mod events;
mod health;
mod history;
mod monitor;
mod poll;
mod queue;
mod reasons;
mod record;
mod reporter;
mod run;
mod session;
mod status;
mod watches;

use std::sync::Arc;

use async_trait::async_trait;
use plimsoll_cluster::{Change, ClusterApi, Leadership};
use plimsoll_model::{GroupId, Time};
use plimsoll_planner::{Inputs, Question, Report};
use plimsoll_provider::{Clock, Provider};
use tokio::{sync::mpsc, task::JoinError};

pub use monitor::{Decision, Monitor, Role, Sample};
pub use record::{Milestone, Record};
pub use run::Driver;
pub use status::{DECISIONS_KEY, FLAGS_KEY, LEARNED_KEY, failure_reason};

/// What a driver is connected to.
#[doc(alias = "Dependencies")]
pub struct Parts {
    pub provider: Arc<dyn Provider>,
    pub api: Arc<dyn ClusterApi>,
    pub leadership: Arc<dyn Leadership>,
    /// The driver stops if this closes, as its view of the cluster could only go stale.
    pub changes: mpsc::Receiver<Change>,
    /// The provider's too.
    pub clock: Clock,
    pub seed: u64,
    pub expander: Option<Arc<dyn OutsideExpander>>,
    pub observer: Option<Arc<dyn Observer>>,
}

/// An expander in another process.
#[doc(alias = "GrpcExpander")]
#[async_trait]
pub trait OutsideExpander: Send + Sync {
    /// The groups that it prefers. After an error, or five seconds, every offer stays in the running.
    async fn choose(&self, question: &Question) -> Result<Vec<GroupId>, String>;
}

/// Hears of everything that a driver does or sees. It is called on the loop, so it must be quick.
pub trait Observer: Send + Sync {
    fn observe(&self, at: Time, record: &Record);

    /// Is shown each decision's inputs and the state of things after it.
    fn decided(&self, _inputs: Inputs<'_>, _report: &Report) {}
}

/// The parts that tasks share.
#[derive(Clone)]
struct Ports {
    provider: Arc<dyn Provider>,
    api: Arc<dyn ClusterApi>,
    leadership: Arc<dyn Leadership>,
    clock: clock::ClusterClock,
    expander: Option<Arc<dyn OutsideExpander>>,
}

/// A task's result. Its panic becomes the loop's, which cannot go on with an action unanswered.
fn joined<T>(result: Result<T, JoinError>) -> Option<T> {
    match result {
        Ok(value) => Some(value),
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        Err(_) => None,
    }
}

#[cfg(test)]
mod tests;
