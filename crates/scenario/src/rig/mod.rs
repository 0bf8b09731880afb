//! The virtual rig: the real driver, planner and AWS provider, between a fake account and a
//! Kubernetes in memory, on a clock that jumps to whatever is next.

mod api;
mod kube;
mod lease;
mod lower_bound;
mod measure;
mod meter;
mod player;
mod process;
mod run;
mod world;

use plimsoll_model::Time;

pub(crate) use self::process::{Faithful, Wiring};
pub use self::{
    measure::{Measured, measure},
    meter::{Figures, GroupSample, Sample},
    run::Run,
};
use crate::Scenario;

/// Every run starts at midnight on 5 January 2026.
const ORIGIN: Time = Time::from_unix_seconds(1_767_571_200);

/// The scenario could not be set up.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{scenario}: {cause}")]
pub struct RigError {
    scenario: String,
    cause: String,
}

/// Plays a scenario in virtual time. The same scenario always gives the same run.
///
/// It has a runtime of its own, so call it from outside any other.
pub fn simulate(scenario: &Scenario) -> Result<Run, RigError> {
    simulate_with(scenario, &Faithful)
}

pub(crate) fn simulate_with(scenario: &Scenario, wiring: &dyn Wiring) -> Result<Run, RigError> {
    in_virtual_time(scenario, player::play(scenario, wiring))
}

fn in_virtual_time<T>(
    scenario: &Scenario,
    play: impl Future<Output = Result<T, String>>,
) -> Result<T, RigError> {
    let failed = |cause| RigError {
        scenario: scenario.name.clone(),
        cause,
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build();
    // The SDK draws the jitter of its retries from this thread's generator.
    fastrand::seed(scenario.seed);
    runtime
        .map_err(|error| failed(error.to_string()))?
        .block_on(play)
        .map_err(failed)
}
