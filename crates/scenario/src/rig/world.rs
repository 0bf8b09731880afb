//! Everything outside Plimsoll, and the passing of time in it.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use plimsoll_fake_asg::FakeCloud;
use plimsoll_model::Time;
use plimsoll_provider::Clock;
use tokio::sync::Notify;

use super::{ORIGIN, kube::Kube, lease::Lease, meter::Meter};
use crate::{
    ClockOffset, History, Scenario,
    history::{Event, Inside},
};

pub(super) struct World {
    pub clock: Clock,
    pub cloud: FakeCloud,
    state: Mutex<State>,
    /// Plimsoll did something, which may have changed what is next.
    disturbed: Notify,
}

pub(super) struct State {
    pub kube: Kube,
    pub lease: Lease,
    pub meter: Meter,
    /// The data of the status ConfigMap.
    pub status: BTreeMap<String, String>,
    pub clock_offset: ClockOffset,
    /// Groups whose kubelets register with another cluster.
    foreign: Vec<String>,
    journal_read: usize,
    strikes_read: usize,
    /// The revision of the cloud that the meter shows, and the one that the nodes show.
    metered: Option<u64>,
    followed: Option<u64>,
}

impl World {
    pub fn new(scenario: &Scenario, lease: Lease) -> Result<Arc<Self>, String> {
        let origin = ORIGIN.timestamp();
        let history = History::new(scenario, origin).map_err(|error| error.to_string())?;
        let state = State {
            meter: Meter::new(&history),
            kube: Kube::new(history, scenario.kubernetes),
            lease,
            status: BTreeMap::new(),
            clock_offset: ClockOffset::default(),
            foreign: scenario.foreign.clone(),
            journal_read: 0,
            strikes_read: 0,
            metered: None,
            followed: None,
        };
        let world = Self {
            clock: Clock::starting_at(ORIGIN),
            cloud: FakeCloud::new(&scenario.aws, scenario.seed, origin)
                .map_err(|error| error.to_string())?,
            state: Mutex::new(state),
            disturbed: Notify::new(),
        };
        world.present().kube.populate(scenario)?;
        Ok(Arc::new(world))
    }

    /// The state, with everything that is due having happened.
    pub fn present(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.catch_up(self.clock.now(), &self.cloud);
        state
    }

    /// As [`Self::present`], for Plimsoll's tasks.
    pub fn visit(&self) -> MutexGuard<'_, State> {
        self.disturbed.notify_one();
        self.present()
    }

    /// Returns once something may have happened, and by the deadline.
    pub async fn next_event(&self, deadline: Time) {
        let (wake, seen) = {
            let state = self.present();
            let wakes = [state.kube.next_wake(), state.lease.next_wake()];
            (
                wakes.into_iter().flatten().fold(deadline, Time::min),
                state.metered.unwrap_or_default(),
            )
        };
        tokio::select! {
            biased;
            () = self.disturbed.notified() => {}
            _ = self.cloud.changed(seen) => {}
            () = self.clock.sleep_until(wake) => {}
        }
    }
}

impl State {
    fn catch_up(&mut self, now: Time, cloud: &FakeCloud) {
        self.meter.run_until(now, &mut self.kube);
        self.kube.now = now;
        for entry in cloud.journal_from(self.journal_read) {
            self.journal_read += 1;
            self.kube.history.cloud(entry);
        }
        for strike in cloud.strikes_from(self.strikes_read) {
            self.strikes_read += 1;
            self.kube.history.push(strike.at, Event::Struck(strike));
        }
        let revision = Some(cloud.revision());
        if std::mem::replace(&mut self.metered, revision) != revision {
            self.meter.see_fleet(&cloud.groups());
        }
        if self.kube.api_up && std::mem::replace(&mut self.followed, revision) != revision {
            let mut kubelets = cloud.kubelets();
            kubelets.retain(|it| !self.foreign.iter().any(|group| group == it.group()));
            self.kube.follow(&kubelets);
        }
        self.kube.advance();
        if let Some(leading) = self.lease.advance(now) {
            self.kube.record(Event::Inside(Inside::Leading(leading)));
        }
    }
}
