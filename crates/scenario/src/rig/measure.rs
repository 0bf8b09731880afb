//! Plays a scenario for its figures alone, so that runs under different settings can be compared.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use super::{Faithful, Figures, ORIGIN, RigError, Sample, in_virtual_time, player::Player};
use crate::{Scenario, Step, file::Entry};

/// A long wait is played in parts, so that progress shows and memory is given back.
const STRIDE: Duration = Duration::from_mins(10);

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Measured {
    pub figures: Figures,
    pub series: Vec<Sample>,
    pub cost_by_group: BTreeMap<String, f64>,
    /// Each step that could not be played, and why.
    pub skipped: Vec<String>,
    /// When each `until` ended.
    ends: Vec<Duration>,
}

/// Nothing is judged, and no unmet condition ends the run. `progress` gets the seconds played.
///
/// It has a runtime of its own, so call it from outside any other.
pub fn measure(scenario: &Scenario, progress: &AtomicU64) -> Result<Measured, RigError> {
    in_virtual_time(scenario, play(scenario, progress))
}

async fn play(scenario: &Scenario, progress: &AtomicU64) -> Result<Measured, String> {
    let mut player = Player::start(scenario, &Faithful)?;
    let world = player.world.clone();
    let elapsed = || world.clock.now().since(ORIGIN);
    let (mut skipped, mut ends) = (Vec::new(), Vec::new());
    for entry in scenario.entries() {
        let step = match entry {
            Entry::Step(step) => step,
            Entry::Fault(fault) => {
                skipped.extend(
                    player
                        .inject(&fault)
                        .err()
                        .map(|why| format!("{}: {why}", fault.name())),
                );
                continue;
            }
        };
        let until = match &step {
            Step::Wait(time) | Step::Hold { lasts: time, .. } => elapsed() + *time,
            Step::At(time) => *time,
            Step::Expect(_) => continue,
            Step::Until { .. } => {
                let _met = player.take(&step).await;
                ends.push(elapsed());
                continue;
            }
            _ => {
                world
                    .present()
                    .kube
                    .history
                    .step(world.clock.now().timestamp(), &step);
                skipped.extend(player.take(&step).await.err().map(|why| why.join("; ")));
                continue;
            }
        };
        // The clock counts in milliseconds.
        while elapsed().as_millis() < until.as_millis() {
            let stride = Step::At(until.min(elapsed() + STRIDE));
            player.take(&stride).await.map_err(|why| why.join("; "))?;
            world.present().kube.history.forget_records();
            progress.store(elapsed().as_secs(), Ordering::Relaxed);
        }
    }
    let state = &mut *world.present();
    let (series, figures) = state.meter.finish(&state.kube);
    Ok(Measured {
        figures,
        series,
        cost_by_group: state.meter.cost_by_group(),
        skipped,
        ends,
    })
}

impl Scenario {
    /// How long it plays at most.
    pub fn longest(&self) -> Duration {
        self.timeline
            .iter()
            .fold(Duration::ZERO, |now, step| match step {
                Step::Wait(time)
                | Step::Hold { lasts: time, .. }
                | Step::Until { within: time, .. } => now.saturating_add(*time),
                Step::At(time) => now.max(*time),
                _ => now,
            })
    }

    /// Whether the times of its steps depend on what Plimsoll does.
    pub fn waits_for_conditions(&self) -> bool {
        (self.timeline.iter()).any(|step| matches!(step, Step::Until { .. }))
    }

    /// Has each `until` end when it did in that run, so that both serve the same pods for as long.
    pub fn keep_pace_with(&mut self, run: &Measured) {
        let waits = (self.timeline.iter_mut()).filter(|step| matches!(step, Step::Until { .. }));
        waits
            .zip(&run.ends)
            .for_each(|(step, end)| *step = Step::At(*end));
    }
}
