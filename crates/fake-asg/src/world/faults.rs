//! The faults in force.

use std::time::Duration;

use jiff::Timestamp;

use super::{GroupId, Timer, World};
use crate::{CloudEvent, FailureCause, FailureStatus, GoDuration};

pub(super) struct Fault {
    pub id: u64,
    /// Its counters run down as it strikes.
    pub event: CloudEvent,
    /// For a throttle: how far the bucket is below full, and when that was so.
    spent: (f64, Timestamp),
}

impl Fault {
    fn covers(&self, group: &str) -> bool {
        self.event.group().is_none_or(|name| name == group)
    }
}

impl World {
    pub(super) fn add_fault(&mut self, event: &CloudEvent, lasts: Option<GoDuration>) {
        let id = self.next_serial();
        self.faults.push(Fault {
            id,
            event: event.clone(),
            spent: (0.0, self.now),
        });
        if let Some(lasts) = lasts {
            self.schedule(self.now + lasts.0, Timer::FaultEnds(id));
        }
    }

    /// Newest first, so that a later fault overrides an earlier one.
    fn faults_on(&self, group: GroupId) -> impl Iterator<Item = &CloudEvent> {
        let name = &self.groups[group].name;
        self.faults
            .iter()
            .rev()
            .filter(|fault| fault.covers(name))
            .map(|fault| &fault.event)
    }

    /// Why this launch fails. If it does not, it uses up one of those that shortages still allow.
    pub(super) fn shortage(
        &mut self,
        group: GroupId,
        zone: &str,
        instance_type: &str,
    ) -> Option<(FailureCause, FailureStatus)> {
        let name = &self.groups[group].name;
        let faults = self
            .faults
            .iter_mut()
            .rev()
            .filter(|fault| fault.covers(name));
        let matching: Vec<_> = faults
            .filter_map(|fault| match &mut fault.event {
                CloudEvent::NoCapacity(shortage) => Some(shortage),
                _ => None,
            })
            .filter(|it| it.zone.as_ref().is_none_or(|it| it == zone))
            .filter(|it| {
                it.instance_type
                    .as_ref()
                    .is_none_or(|it| it == instance_type)
            })
            .collect();
        if let Some(dry) = matching
            .iter()
            .find(|shortage| shortage.after_launching == 0)
        {
            return Some((dry.cause, dry.status));
        }
        matching
            .into_iter()
            .for_each(|shortage| shortage.after_launching -= 1);
        None
    }

    pub(super) fn launch_delay(&self, group: GroupId) -> Option<Duration> {
        self.faults_on(group).find_map(|event| match event {
            CloudEvent::SlowLaunches { delay, .. } => Some(delay.0),
            _ => None,
        })
    }

    pub(super) fn never_registers(&self, group: GroupId) -> bool {
        self.faults_on(group)
            .any(|event| matches!(event, CloudEvent::NeverRegister { .. }))
    }

    pub(super) fn termination_time(&self, group: GroupId) -> Duration {
        let slow = self.faults_on(group).find_map(|event| match event {
            CloudEvent::SlowTermination { delay, .. } => Some(*delay),
            _ => None,
        });
        slow.unwrap_or(self.account.timing.terminating).0
    }

    pub fn read_lag(&self) -> Option<Duration> {
        self.faults
            .iter()
            .rev()
            .find_map(|fault| match fault.event {
                CloudEvent::LaggingReads { lag, .. } => Some(lag.0),
                _ => None,
            })
    }

    pub fn is_down(&self, action: &str) -> bool {
        self.faults.iter().any(|fault| match &fault.event {
            CloudEvent::Outage { actions, .. } => {
                actions.is_empty() || actions.iter().any(|listed| listed == action)
            }
            _ => false,
        })
    }

    /// Spends a token on an Auto Scaling call. False if there is none.
    pub fn take_token(&mut self) -> bool {
        let now = self.now;
        self.faults.iter_mut().all(|fault| {
            let CloudEvent::Throttle {
                per_second, burst, ..
            } = fault.event
            else {
                return true;
            };
            let (spent, since) = fault.spent;
            let spent = (spent - now.duration_since(since).as_secs_f64() * per_second).max(0.0);
            let size = if per_second > 0.0 {
                burst.max(1)
            } else {
                burst
            };
            let allowed = spent + 1.0 <= f64::from(size);
            fault.spent = (spent + f64::from(u8::from(allowed)), now);
            allowed
        })
    }

    /// If this write is to get no reply: whether it still takes effect.
    pub fn swallow_reply(&mut self, group: GroupId) -> Option<bool> {
        let name = &self.groups[group].name;
        let mut faults = self.faults.iter_mut().filter(|fault| fault.covers(name));
        faults.find_map(|fault| match &mut fault.event {
            CloudEvent::WriteTimesOut { count, lost, .. } => {
                *count = count.checked_sub(1)?;
                Some(!*lost)
            }
            _ => None,
        })
    }
}
