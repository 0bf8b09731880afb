//! What a real cluster's instances cost, and how long they take to come and go.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use plimsoll_fake_asg::GoDuration;
use plimsoll_model::{Group, GroupDetails, GroupId, InstanceId, InstanceState};

use crate::Recorded;

/// Anything slower is a failure, which a replay is not to repeat for every node.
const SLOWEST: Duration = Duration::from_mins(15);

#[derive(Debug, Default)]
pub struct Fleet {
    last_read: Option<Duration>,
    hourly_cost: f64,
    cost: f64,
    has_unpriced: bool,
    instances: HashMap<InstanceId, Life>,
    /// Since when each group has had fewer instances than it should.
    short: HashMap<GroupId, Duration>,
    reaction: Mean,
    boot: Mean,
    terminating: Mean,
}

#[derive(Debug, Default)]
struct Life {
    /// Set while it boots.
    launched: Option<Duration>,
    leaving: Option<Duration>,
}

#[derive(Debug, Default)]
struct Mean {
    sum: Duration,
    count: u32,
}

impl Mean {
    fn add(&mut self, time: Duration) {
        if time <= SLOWEST {
            (self.sum, self.count) = (self.sum + time, self.count + 1);
        }
    }

    /// To a tenth of a second.
    fn times(&self, factor: f64) -> Option<GoDuration> {
        let tenths = (self.sum.checked_div(self.count)?.as_secs_f64() * factor * 10.0).round();
        Some(GoDuration(Duration::from_millis(tenths as u64 * 100)))
    }
}

impl Fleet {
    /// `ready` says since when the Node with a provider ID has been Ready.
    pub fn see(
        &mut self,
        now: Duration,
        groups: &[Arc<Group>],
        details: &BTreeMap<GroupId, GroupDetails>,
        ready: impl Fn(&str) -> Option<Duration>,
    ) {
        // Whatever has changed did so, on average, halfway between two reads.
        let last = self.last_read.replace(now);
        let half = now.saturating_sub(last.unwrap_or_default()) / 2;
        let then = now - half;
        let (mut before, mut hourly_cost) = (std::mem::take(&mut self.instances), 0.0);
        for group in groups {
            let mut asked = Some(self.short.get(&group.id).copied().unwrap_or(then));
            for instance in group
                .instances
                .iter()
                .filter(|it| it.state != InstanceState::Warm)
            {
                let price = group.price_of(instance.machine_type.as_ref(), details.get(&group.id));
                self.has_unpriced |= price.is_none();
                hourly_cost += price.unwrap_or_default().dollars();
                let mut life = before.remove(&instance.id).unwrap_or_else(|| {
                    if let Some(asked) = asked.take().filter(|_| last.is_some()) {
                        self.reaction.add(then - asked);
                        self.short.remove(&group.id);
                    }
                    Life {
                        launched: last.map(|_| then),
                        leaving: None,
                    }
                });
                let ready = instance
                    .provider_id
                    .as_ref()
                    .and_then(|id| ready(id.as_str()));
                if let Some((ready, launched)) =
                    ready.zip(life.launched.take_if(|_| ready.is_some()))
                {
                    self.boot.add(ready.saturating_sub(launched));
                }
                if instance.state == InstanceState::Leaving {
                    life.leaving.get_or_insert(then);
                }
                self.instances.insert(instance.id.clone(), life);
            }
            match group.unfilled() {
                0 => drop(self.short.remove(&group.id)),
                _ => drop(self.short.entry(group.id.clone()).or_insert(then)),
            }
        }
        for gone in before.into_values() {
            self.terminating.add(then - gone.leaving.unwrap_or(then));
        }
        let earlier = if last.is_some() {
            self.hourly_cost
        } else {
            hourly_cost
        };
        self.cost += (earlier + hourly_cost) * hours(half);
        self.hourly_cost = hourly_cost;
    }

    pub fn measured(&self, now: Duration) -> Recorded {
        let unread = now.saturating_sub(self.last_read.unwrap_or(now));
        let cost = self.cost + self.hourly_cost * hours(unread);
        Recorded {
            cost: (!self.has_unpriced).then_some((cost * 1e6).round() / 1e6),
            // The fake takes from half of its `reaction` to all of it.
            reaction: self.reaction.times(4.0 / 3.0),
            boot: self.boot.times(1.0),
            terminating: self.terminating.times(1.0),
        }
    }
}

fn hours(time: Duration) -> f64 {
    time.div_duration_f64(Duration::from_hours(1))
}
