//! What a run cost, and how it went over time.

use std::{collections::BTreeMap, time::Duration};

use plimsoll_fake_asg::GroupView;
use plimsoll_model::Time;
use serde::Serialize;

use super::{kube::Kube, lower_bound::LowerBound};
use crate::History;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Figures {
    pub seconds: f64,
    /// From each instance's launch until it has gone.
    pub node_hours: f64,
    /// In US dollars, at the fake account's prices.
    pub cost: f64,
    /// The least that the pods' CPU, memory and accelerators could have cost on fractions of the nodes
    /// that hold them: nothing wasted, and no time to boot.
    pub cost_lower_bound: f64,
    /// Summed over pods.
    pub pod_waiting_seconds: f64,
    /// DaemonSets' pods included.
    pub evictions: u64,
    /// Evictions of other pods.
    pub pods_moved: u64,
    /// How long the evicted pods of Jobs had run, summed.
    pub discarded_work_seconds: f64,
    pub aws_calls: u64,
}

/// How things stood from this moment until the next sample.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Sample {
    pub seconds: f64,
    pub pending_pods: usize,
    /// In US dollars.
    pub hourly_cost: f64,
    pub groups: BTreeMap<String, GroupSample>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct GroupSample {
    pub desired: u32,
    pub ready: u64,
}

pub(super) struct Meter {
    figures: Figures,
    series: Vec<Sample>,
    origin: Time,
    until: Time,
    /// The count of changes and the hourly price at the last sample.
    sampled: (usize, f64),
    instances: usize,
    hourly_price: f64,
    /// Each group's hourly price, and what it has cost so far.
    by_group: BTreeMap<String, (f64, f64)>,
    lower_bound: LowerBound,
}

impl Meter {
    pub fn new(history: &History) -> Self {
        let groups = history.scene().groups.values();
        Self {
            figures: Figures::default(),
            series: Vec::new(),
            origin: history.origin(),
            until: history.origin(),
            sampled: (0, 0.0),
            instances: 0,
            hourly_price: 0.0,
            by_group: BTreeMap::new(),
            lower_bound: LowerBound::new(groups.flat_map(|it| it.template_nodes.iter())),
        }
    }

    pub fn see_fleet(&mut self, groups: &[GroupView]) {
        (self.instances, self.hourly_price) = (0, 0.0);
        for group in groups {
            let billed = (group.instances.iter())
                .filter(|instance| instance.state != plimsoll_fake_asg::Lifecycle::WarmedStopped);
            let price = billed.clone().fold(0.0, |sum, it| sum + it.hourly_price);
            self.instances += billed.count();
            self.hourly_price += price;
            self.by_group.entry(group.name.clone()).or_default().0 = price;
        }
    }

    pub fn cost_by_group(&self) -> BTreeMap<String, f64> {
        (self
            .by_group
            .iter()
            .map(|(name, (_, cost))| (name.clone(), *cost)))
        .collect()
    }

    /// Accounts for the time up to `now`, through which nothing has changed.
    pub fn run_until(&mut self, now: Time, kube: &mut Kube) {
        let elapsed = now.since(self.until);
        if elapsed.is_zero() {
            return;
        }
        self.sample(kube);
        self.until = now;
        let hours = elapsed.div_duration_f64(Duration::from_hours(1));
        let changes = std::mem::take(&mut kube.demand_changes);
        let least = self.lower_bound.after(changes, kube.cluster());
        (self.by_group.values_mut()).for_each(|(price, cost)| *cost += *price * hours);
        self.figures.node_hours += self.instances as f64 * hours;
        self.figures.cost += self.hourly_price * hours;
        self.figures.cost_lower_bound += least * hours;
        self.figures.pod_waiting_seconds += kube.pending_pods() as f64 * elapsed.as_secs_f64();
    }

    pub fn finish(&mut self, kube: &Kube) -> (Vec<Sample>, Figures) {
        self.sample(kube);
        let scene = kube.history.scene();
        let figures = Figures {
            seconds: self.until.since(self.origin).as_secs_f64(),
            evictions: scene.ends.values().map(|ends| ends.evicted).sum(),
            pods_moved: kube.pods_moved,
            discarded_work_seconds: kube.work_discarded.as_secs_f64(),
            aws_calls: scene.calls.values().sum(),
            ..self.figures.clone()
        };
        (std::mem::take(&mut self.series), figures)
    }

    fn sample(&mut self, kube: &Kube) {
        let scene = kube.history.scene();
        let mark = (scene.changes, self.hourly_price);
        if std::mem::replace(&mut self.sampled, mark) == mark {
            return;
        }
        let groups = scene.groups.iter().map(|(name, group)| {
            (
                name.clone(),
                GroupSample {
                    desired: group.desired,
                    ready: scene.ready_nodes(name),
                },
            )
        });
        let sample = Sample {
            seconds: self.until.since(self.origin).as_secs_f64(),
            pending_pods: kube.pending_pods(),
            hourly_cost: (self.hourly_price * 1e6).round() / 1e6,
            groups: groups.collect(),
        };
        let same = |last: &Sample| {
            (last.pending_pods, last.hourly_cost) == (sample.pending_pods, sample.hourly_cost)
                && last.groups == sample.groups
        };
        if !self.series.last().is_some_and(same) {
            self.series.push(sample);
        }
    }
}
