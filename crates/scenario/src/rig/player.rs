//! Plays a timeline.

use std::{ops::ControlFlow, sync::Arc, time::Duration};

use plimsoll_fake_asg::CloudEvent;
use plimsoll_flags::Config;
use plimsoll_model::Time;

use super::{ORIGIN, Run, Wiring, lease::Lease, process::Process, world::World};
use crate::{
    Availability, Condition, ControllerStep, Fault, Scenario, Step,
    checker::audit,
    file::Entry,
    history::{Event, Inside},
};

/// How long Plimsoll is given after `SIGTERM`, as a pod is.
const GRACE: Duration = Duration::from_secs(30);

/// How often a condition is looked at while nothing happens, as time alone can make it true.
const GLANCE: Duration = Duration::from_mins(1);

/// What did not go as a step says.
type Unmet = Vec<String>;

pub(super) struct Player<'p> {
    scenario: &'p Scenario,
    config: Config,
    wiring: &'p dyn Wiring,
    pub world: Arc<World>,
    process: Option<Process>,
}

pub(super) async fn play(scenario: &Scenario, wiring: &dyn Wiring) -> Result<Run, String> {
    let mut player = Player::start(scenario, wiring)?;
    let world = player.world.clone();
    for entry in scenario.entries() {
        if player.play(entry).await.is_break() {
            break;
        }
    }
    let mut state = world.present();
    let state = &mut *state;
    let (history, end) = (&state.kube.history, state.kube.now.timestamp());
    let (series, figures) = state.meter.finish(&state.kube);
    let (verdict, coverage) = audit(scenario, history, end);
    Ok(Run {
        name: scenario.name.clone(),
        description: scenario.description.trim().into(),
        seed: scenario.seed,
        timeline: history.timeline(),
        verdict,
        coverage,
        series,
        figures,
    })
}

impl<'p> Player<'p> {
    pub fn start(scenario: &'p Scenario, wiring: &'p dyn Wiring) -> Result<Self, String> {
        let config = plimsoll_flags::parse(scenario.command_line())
            .map_err(|error| format!("flags: {error}"))?;
        let world = World::new(scenario, Lease::new(&config))?;
        // A clock that is wrong before any time has passed is so when Plimsoll starts.
        for entry in &scenario.entries() {
            match entry {
                Entry::Fault(Fault::Clock(offset)) => world.present().clock_offset = *offset,
                Entry::Fault(_) => {}
                Entry::Step(_) => break,
            }
        }
        let process = Some(Process::start(scenario, &config, &world, wiring)?);
        Ok(Self {
            scenario,
            config,
            wiring,
            world,
            process,
        })
    }

    /// Breaks if it did not go as it says.
    async fn play(&mut self, entry: Entry) -> ControlFlow<()> {
        let world = self.world.clone();
        let now = || world.clock.now().timestamp();
        match entry {
            Entry::Step(step) => {
                world.present().kube.history.step(now(), &step);
                let Err(why) = self.take(&step).await else {
                    return ControlFlow::Continue(());
                };
                world.present().kube.history.missed(now(), &step, &why);
            }
            Entry::Fault(fault) => {
                let Err(why) = self.inject(&fault) else {
                    return ControlFlow::Continue(());
                };
                let missed = format!("could not stage {}: {why}", fault.name());
                world.present().kube.record(Event::Missed(missed));
            }
        }
        ControlFlow::Break(())
    }

    pub fn inject(&self, fault: &Fault) -> Result<(), String> {
        let mut state = self.world.present();
        state.kube.record(Event::Fault(Box::new(fault.clone())));
        match fault {
            Fault::Cloud(fault) => self
                .world
                .cloud
                .inject(fault)
                .map_err(|error| error.to_string())?,
            Fault::StaleWatch(stale) => state
                .kube
                .stall_watches(&stale.watched_kinds()?, fault.lasts()),
            Fault::Clock(offset) => state.clock_offset = *offset,
            Fault::ForeignGroup(_) => {}
        }
        Ok(())
    }

    pub async fn take(&mut self, step: &Step) -> Result<(), Unmet> {
        let now = self.world.clock.now();
        match step {
            Step::Wait(time) => self.pass_until(now + *time).await,
            Step::At(time) => self.pass_until(ORIGIN + *time).await,
            Step::Expect(condition) => self.check(condition),
            Step::Until { condition, within } => loop {
                match self.check(condition) {
                    Err(_) if self.world.clock.now() < now + *within => {
                        self.pass((now + *within).min(self.world.clock.now() + GLANCE))
                            .await?;
                    }
                    outcome => return outcome,
                }
            },
            Step::Hold { condition, lasts } => {
                while self.world.clock.now() < now + *lasts {
                    self.check(condition)?;
                    self.pass(now + *lasts).await?;
                }
                self.check(condition)
            }
            Step::Plimsoll(step) => self.control(*step).await.map_err(|why| vec![why]),
            other => self.change_world(other).map_err(|why| vec![why]),
        }
    }

    fn change_world(&self, step: &Step) -> Result<(), String> {
        let mut state = self.world.present();
        let now = state.kube.now;
        let kube = &mut state.kube;
        match step {
            Step::Apply(manifests) => kube.apply(manifests)?,
            Step::Patch(patches) => patches
                .iter()
                .try_for_each(|(target, patch)| kube.patch(target, patch))?,
            Step::Scale(sizes) => sizes
                .iter()
                .try_for_each(|(name, size)| kube.scale(name, *size))?,
            Step::Delete(targets) => targets.iter().try_for_each(|target| kube.delete(target))?,
            Step::BindLate(late) => kube.expect_late_binding(late.clone()),
            Step::Cloud(event) => {
                if matches!(event, CloudEvent::Recover { group: None }) {
                    kube.revive_watches();
                }
                let applied = self.world.cloud.apply(event);
                applied.map_err(|error| error.to_string())?;
            }
            Step::Lease(availability) => state
                .lease
                .set_taken(now, *availability == Availability::Down),
            Step::ApiServer(availability) => {
                kube.api_up = *availability == Availability::Up;
                state
                    .lease
                    .set_reachable(now, *availability == Availability::Up);
            }
            Step::Wait(_)
            | Step::At(_)
            | Step::Expect(_)
            | Step::Until { .. }
            | Step::Hold { .. }
            | Step::Plimsoll(_) => {}
        }
        Ok(())
    }

    async fn control(&mut self, step: ControllerStep) -> Result<(), String> {
        match (step, self.process.take()) {
            (ControllerStep::Start, None) => {}
            (ControllerStep::Start, Some(_)) => return Err("it is running already".into()),
            (_, None) => return Err("it is not running".into()),
            (_, Some(process)) => self.end(process, step == ControllerStep::Stop).await,
        }
        if matches!(step, ControllerStep::Start | ControllerStep::Restart) {
            self.process = Some(Process::start(
                self.scenario,
                &self.config,
                &self.world,
                self.wiring,
            )?);
        }
        Ok(())
    }

    async fn end(&self, mut process: Process, gently: bool) {
        if gently {
            process.stop.cancel();
            let deadline = self.world.clock.now() + GRACE;
            while !process.task.is_finished() && self.world.clock.now() < deadline {
                self.world
                    .next_event(self.world.clock.now() + Duration::from_millis(100))
                    .await;
            }
        }
        process.task.abort();
        // Cancelled or finished, it has now dropped everything that it held.
        let _ = (&mut process.task).await;
        let now = self.world.clock.now();
        self.world.present().lease.withdraw(now, false);
        self.world.present().kube.history.stopped(now.timestamp());
    }

    async fn pass_until(&mut self, deadline: Time) -> Result<(), Unmet> {
        while self.world.clock.now() < deadline {
            self.pass(deadline).await?;
        }
        Ok(())
    }

    /// Lets time pass until something happens, and notes what Plimsoll then reports.
    async fn pass(&mut self, deadline: Time) -> Result<(), Unmet> {
        self.world.next_event(deadline).await;
        if let Some(process) = self.process.take_if(|process| process.task.is_finished()) {
            let how = process.task.await.err().map(|error| format!(": {error}"));
            return Err(vec![format!(
                "Plimsoll stopped by itself{}",
                how.unwrap_or_default()
            )]);
        }
        if let Some(report) = self
            .process
            .as_ref()
            .and_then(|process| process.monitor.report())
        {
            let kube = &mut self.world.present().kube;
            if kube
                .history
                .scene()
                .report
                .as_ref()
                .is_none_or(|last| !Arc::ptr_eq(last, &report))
            {
                kube.record(Event::Inside(Inside::Reported(report)));
            }
        }
        Ok(())
    }

    fn check(&self, condition: &Condition) -> Result<(), Unmet> {
        let kube = &self.world.present().kube;
        let unmet = kube.history.unmet(kube.now.timestamp(), condition);
        if unmet.is_empty() { Ok(()) } else { Err(unmet) }
    }
}
