//! Carrying out a scenario's steps.

use std::time::Duration;

use anyhow::{Result, bail};
use plimsoll_scenario::{Availability, Condition, ControllerStep, Step};
use tokio::time::{Instant, sleep};

use super::{aws::Aws, objects::Objects, recorder::Recorder};
use crate::stage::{Launch, Stage};

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// Asking the stage may cost a call to the API server.
const CHECK_EVERY: Duration = Duration::from_secs(2);

pub(super) struct Player<'a> {
    pub stage: &'a mut dyn Stage,
    pub launch: Launch,
    pub objects: Objects,
    pub aws: &'a Aws,
    pub recorder: &'a Recorder,
}

/// The parts of a step's condition that did not hold.
type Unmet = Vec<String>;

impl Player<'_> {
    /// An unmet condition goes into the history and ends the play. Only a broken rig is an error.
    pub async fn play(&mut self, steps: &[Step]) -> Result<()> {
        self.control(ControllerStep::Start).await?;
        let start = Instant::now();
        for step in steps {
            self.recorder.with(|history, now| history.step(now, step));
            let unmet = self.carry_out(step, start).await?;
            if !unmet.is_empty() {
                self.recorder
                    .with(|history, now| history.missed(now, step, &unmet));
                break;
            }
        }
        self.check().await
    }

    async fn carry_out(&mut self, step: &Step, start: Instant) -> Result<Unmet> {
        let nothing = Condition::default();
        let done = match step {
            Step::Wait(time) => return self.watch(&nothing, *time, |_| false).await,
            Step::At(time) => {
                return self
                    .watch(&nothing, time.saturating_sub(start.elapsed()), |_| false)
                    .await;
            }
            Step::Until { condition, within } => {
                return self.watch(condition, *within, |met| met).await;
            }
            Step::Hold { condition, lasts } => {
                return self.watch(condition, *lasts, |met| !met).await;
            }
            Step::Expect(condition) => {
                return self.watch(condition, Duration::ZERO, |_| true).await;
            }
            Step::Plimsoll(step) => self.control(*step).await,
            Step::ApiServer(Availability::Down) => self.stage.stop_api_server().await,
            Step::ApiServer(Availability::Up) => self.stage.start_api_server().await,
            Step::Lease(_) | Step::BindLate(_) => bail!("only the virtual rig can do this: {step}"),
            change => {
                return Ok(Vec::from_iter(
                    self.change(change).await.err().map(|it| format!("{it:#}")),
                ));
            }
        };
        done.map(|()| Unmet::new())
    }

    async fn change(&mut self, step: &Step) -> Result<()> {
        match step {
            Step::Cloud(event) => self.aws.apply(event).await?,
            Step::Apply(manifests) => self.objects.apply(manifests).await?,
            Step::Patch(patches) => {
                for (object, patch) in patches {
                    self.objects.patch(object, patch).await?;
                }
            }
            Step::Scale(sizes) => {
                for (workload, size) in sizes {
                    self.objects.scale(workload, *size).await?;
                }
            }
            Step::Delete(objects) => {
                for object in objects {
                    self.objects.delete(object).await?;
                }
            }
            other => bail!("`{other}` changes nothing"),
        }
        Ok(())
    }

    /// Looks at the condition until the time is up, or `ends` says so, given whether it is met.
    async fn watch(
        &mut self,
        condition: &Condition,
        limit: Duration,
        ends: fn(bool) -> bool,
    ) -> Result<Unmet> {
        let (start, mut checked) = (Instant::now(), Instant::now());
        loop {
            let unmet = self
                .recorder
                .with(|history, now| history.unmet(now, condition));
            if ends(unmet.is_empty()) || start.elapsed() >= limit {
                return Ok(unmet);
            }
            if checked.elapsed() >= CHECK_EVERY {
                self.check().await?;
                checked = Instant::now();
            }
            sleep(LOOK_EVERY).await;
        }
    }

    async fn check(&mut self) -> Result<()> {
        self.aws.check()?;
        self.stage.check().await
    }

    async fn control(&mut self, step: ControllerStep) -> Result<()> {
        match step {
            ControllerStep::Kill | ControllerStep::Restart => self.stage.kill_plimsoll().await?,
            ControllerStep::Stop => self.stage.stop_plimsoll().await?,
            ControllerStep::Start => {}
        }
        if step != ControllerStep::Start {
            self.recorder.with(|history, now| history.stopped(now));
        }
        if matches!(step, ControllerStep::Start | ControllerStep::Restart) {
            self.recorder.with(|history, now| history.started(now));
            self.stage.start_plimsoll(&self.launch).await?;
        }
        Ok(())
    }
}
