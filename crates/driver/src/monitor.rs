//! A driver's state, for whoever watches it from another task.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use plimsoll_cluster::ClusterApi;
use plimsoll_flags::Liveness;
use plimsoll_model::{Cluster, Group, Name, PastDecision, Problem, Severity, Time, WaitReason};
use plimsoll_planner::Report;
use serde::Serialize;

use crate::{Ports, clock::ClusterClock, health::Health, history::History};

const MAX_SAMPLES: usize = 4096;
const MAX_DECISIONS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Standby,
    Leader,
    DryRun,
}

/// The size of things from one moment until the next sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Sample {
    pub at: Time,
    /// Summed over the managed groups, like `ready`.
    pub desired: u32,
    pub ready: u32,
    pub pending: u32,
}

/// A line of the log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Decision {
    pub at: Time,
    /// See [`crate::Record::code`].
    pub code: &'static str,
    pub warning: bool,
    pub text: String,
}

/// A view of a running driver. No call waits on the loop.
#[derive(Clone)]
pub struct Monitor {
    api: Arc<dyn ClusterApi>,
    clock: ClusterClock,
    state: Arc<Mutex<State>>,
}

pub(crate) struct State {
    pub role: Role,
    pub health: Health,
    pub last_turn: Time,
    pub last_success: Time,
    pub report: Option<Arc<Report>>,
    pub groups: Vec<Arc<Group>>,
    pub cluster_problems: Vec<Problem>,
    pub provider_problems: Vec<Problem>,
    taints: BTreeMap<Name, u32>,
    pub past: History,
    /// The controller's flags, for the status ConfigMap.
    pub flags: Option<Vec<String>>,
    history: VecDeque<Sample>,
    decisions: VecDeque<Decision>,
}

impl Monitor {
    pub(crate) fn new(ports: &Ports, limits: Liveness) -> Self {
        let state = State {
            role: Role::Standby,
            health: Health::new(limits),
            last_turn: Time::default(),
            last_success: Time::default(),
            report: None,
            groups: Vec::new(),
            cluster_problems: Vec::new(),
            provider_problems: Vec::new(),
            taints: BTreeMap::new(),
            past: History::default(),
            flags: None,
            history: VecDeque::new(),
            decisions: VecDeque::new(),
        };
        Self {
            api: ports.api.clone(),
            clock: ports.clock.clone(),
            state: Arc::new(Mutex::new(state)),
        }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The time by the clock that its other times are from.
    pub fn now(&self) -> Time {
        self.clock.now()
    }

    pub fn role(&self) -> Role {
        self.state().role
    }

    /// When the loop last turned, which it does at least once a minute even with nothing to decide.
    pub fn last_turn(&self) -> Time {
        self.state().last_turn
    }

    /// When it last did so with the cluster and the groups both readable.
    pub fn last_success(&self) -> Time {
        self.state().last_success
    }

    /// The state after the latest decision; `None` on a standby and before the first.
    pub fn report(&self) -> Option<Arc<Report>> {
        self.state().report.clone()
    }

    pub fn groups(&self) -> Vec<Arc<Group>> {
        self.state().groups.clone()
    }

    /// How many taints of each key the nodes had at the latest decision.
    pub fn taints(&self) -> BTreeMap<Name, u32> {
        self.state().taints.clone()
    }

    /// Samples from the whole run, oldest first: one for each change, until there are too many.
    pub fn history(&self) -> Vec<Sample> {
        self.state().history.iter().copied().collect()
    }

    /// Recent decisions and faults, oldest first.
    pub fn decisions(&self) -> Vec<Decision> {
        self.state().decisions.iter().cloned().collect()
    }

    /// Recent scale-ups and removals, those of earlier leaders too, oldest first.
    pub fn past_decisions(&self) -> Vec<PastDecision> {
        self.state().past.to_vec()
    }

    /// Problems that belong to no one group. Those of groups are in the report.
    pub fn problems(&self) -> Vec<Problem> {
        let mut problems = self.cluster_problems();
        problems.extend_from_slice(&self.state().provider_problems);
        problems
    }

    fn cluster_problems(&self) -> Vec<Problem> {
        let mut problems = self.api.problems();
        problems.extend_from_slice(&self.state().cluster_problems);
        problems
    }

    /// The health check. An error says what is wrong.
    pub fn health(&self) -> Result<(), String> {
        let errors: Vec<_> = self
            .cluster_problems()
            .into_iter()
            .filter(|problem| problem.severity == Severity::Error)
            .map(|problem| problem.message)
            .collect();
        if !errors.is_empty() {
            return Err(errors.join("; "));
        }
        let state = self.state();
        state.health.check(state.role != Role::Standby)
    }
}

impl State {
    pub fn publish(&mut self, report: Arc<Report>) {
        let sample = Sample::of(&report);
        let last = self.history.back().copied();
        if last.is_none_or(|last| {
            Sample {
                at: last.at,
                ..sample
            } != last
        }) {
            if last.is_some_and(|last| last.at.unix_seconds() == sample.at.unix_seconds()) {
                self.history.pop_back();
            }
            self.history.push_back(sample);
            if self.history.len() > MAX_SAMPLES {
                self.history = thinned(self.history.make_contiguous());
            }
        }
        self.report = Some(report);
    }

    pub fn count_taints(&mut self, cluster: &Cluster) {
        self.taints.clear();
        for taint in cluster.nodes.values().flat_map(|node| &node.taints) {
            *self.taints.entry(taint.key.clone()).or_default() += 1;
        }
    }

    pub fn decided(&mut self, decision: Decision) {
        push_bounded(&mut self.decisions, decision, MAX_DECISIONS);
    }
}

impl Sample {
    fn of(report: &Report) -> Self {
        let pending = report
            .waiting
            .iter()
            .filter(|waiting| waiting.reason != WaitReason::Gated);
        Self {
            at: report.at,
            desired: report
                .groups
                .iter()
                .fold(0, |sum, group| group.desired.saturating_add(sum)),
            ready: report.groups.iter().map(|group| group.counts.ready).sum(),
            pending: pending.map(|waiting| waiting.pods.len() as u32).sum(),
        }
    }
}

/// At most half as many samples over the same time. Each part of it keeps its peaks and how it ended.
fn thinned(samples: &[Sample]) -> VecDeque<Sample> {
    let (Some(first), Some(last)) = (samples.first(), samples.last()) else {
        return VecDeque::new();
    };
    let width = last.at.since(first.at).as_millis() / (MAX_SAMPLES as u128 / 4) + 1;
    let part = |sample: &Sample| sample.at.since(first.at).as_millis() / width;
    let peaks = |a: Sample, b: Sample| Sample {
        at: a.at,
        desired: a.desired.max(b.desired),
        ready: a.ready.max(b.ready),
        pending: a.pending.max(b.pending),
    };
    (samples.chunk_by(|a, b| part(a) == part(b)))
        .filter_map(<[Sample]>::split_last)
        .flat_map(|(end, rest)| rest.iter().copied().reduce(peaks).into_iter().chain([*end]))
        .collect()
}

fn push_bounded<T>(items: &mut VecDeque<T>, item: T, max: usize) {
    if items.len() == max {
        items.pop_front();
    }
    items.push_back(item);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_history_keeps_its_start_its_peak_and_its_end() {
        let sample = |second: u32| Sample {
            at: Time::from_unix_seconds(second.into()),
            desired: second % 2,
            ready: 0,
            pending: if second == 1001 { 99 } else { 0 },
        };
        let all: Vec<_> = (0..=MAX_SAMPLES as u32).map(sample).collect();
        let thin = thinned(&all);
        assert!(thin.len() <= MAX_SAMPLES / 2);
        assert_eq!((thin[0].at, thin.back()), (all[0].at, all.last()));
        assert!(thin.iter().any(|sample| sample.pending == 99));
    }
}
