//! The time that decisions are made by.
//!
//! It is set once, to the API server's, and from then on counts monotonically. So it can be compared
//! with the timestamps of objects and with the times that other leaders stored, whatever this machine's
//! clock says, and no jump of any clock shortens a wait.

use std::{
    ops::RangeInclusive,
    sync::{Arc, OnceLock},
    time::Duration,
};

use plimsoll_cluster::{Change, Object};
use plimsoll_model::{
    ClockSkew, Cluster, GoDuration, Group, Node, Placement, Pod, Problem, Severity, Time,
};
use plimsoll_provider::Clock;

/// Less than this can come from the precision of the measurement.
const WORTH_A_WARNING: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct ClusterClock {
    own: Clock,
    skew: Arc<OnceLock<ClockSkew>>,
}

impl ClusterClock {
    pub fn new(own: Clock) -> Self {
        Self {
            own,
            skew: Arc::default(),
        }
    }

    fn skew(&self) -> ClockSkew {
        self.skew.get().copied().unwrap_or_default()
    }

    pub fn now(&self) -> Time {
        self.skew().to_remote(self.own.now())
    }

    /// Only the first call counts. It says if this machine's clock was far off.
    pub fn set(&self, server: Option<RangeInclusive<Time>>) -> Option<Problem> {
        let (mut skew, own) = (ClockSkew::default(), self.own.now());
        if let Some(server) = server {
            skew.observe(own, server);
        }
        self.skew.set(skew).ok()?;
        let server = skew.to_remote(own);
        let (apart, side) = (own.since(server), "ahead of").max((server.since(own), "behind"));
        (apart >= WORTH_A_WARNING).then(|| Problem {
            severity: Severity::Warning,
            code: "clock-skew",
            message: format!(
                "this machine's clock is {} {side} the API server's, which is used instead",
                GoDuration(Duration::from_secs(apart.as_secs()))
            ),
            fix: "check time synchronization on the node; AWS refuses requests that are signed with a time several minutes off".into(),
        })
    }

    /// A provider dates failures by this machine's clock.
    pub fn convert_failures(&self, mut groups: Vec<Arc<Group>>) -> Vec<Arc<Group>> {
        let skew = self.skew();
        for group in &mut groups {
            if skew != ClockSkew::default() && !group.failures.is_empty() {
                for failure in &mut Arc::make_mut(group).failures {
                    failure.at = skew.to_remote(failure.at);
                }
            }
        }
        groups
    }
}

/// How far the API server's clock has moved from a [`ClusterClock`] since that was set, if it ever has.
#[derive(Default)]
pub(crate) struct Drift(Option<ClockSkew>);

impl Drift {
    pub fn observe(&mut self, now: Time, server: RangeInclusive<Time>) {
        let mut skew = self.0.unwrap_or_default();
        skew.observe(now, server);
        if self.0.is_some() || skew != ClockSkew::default() {
            self.0 = Some(skew);
        }
    }

    /// Converts an object's new timestamps. Those that `known` already has were written by the clock
    /// as it was then, and stay as they are.
    pub fn convert(&self, change: &mut Change, known: &Cluster) {
        match (self.0, change) {
            (
                Some(skew),
                Change::Upsert(_, key, Object::Pod(pod) | Object::DetailedPod(pod, _)),
            ) => {
                let old = known.pods.get(key).filter(|old| old.uid == pod.uid);
                convert_pod(pod, old.map(|old| &**old), skew);
            }
            (
                Some(skew),
                Change::Upsert(_, _, Object::Node(node) | Object::DetailedNode(node, _)),
            ) => {
                let old = known
                    .nodes
                    .get(&node.name)
                    .filter(|old| old.uid == node.uid);
                convert_node(node, old, skew);
            }
            _ => {}
        }
    }
}

fn convert_pod(pod: &mut Pod, old: Option<&Pod>, skew: ClockSkew) {
    let convert = |time: &mut Time, old: Option<Time>| *time = old.unwrap_or(skew.to_local(*time));
    convert(&mut pod.created, old.map(|old| old.created));
    if let Some(deleted) = &mut pod.deleted {
        convert(deleted, old.and_then(|old| old.deleted));
    }
    if let Placement::Unschedulable { since } = &mut pod.placement {
        let old = old.and_then(|old| match old.placement {
            Placement::Unschedulable { since } => Some(since),
            _ => None,
        });
        convert(since, old);
    }
}

fn convert_node(node: &mut Node, old: Option<&Node>, skew: ClockSkew) {
    let convert = |time: &mut Time, old: Option<Time>| *time = old.unwrap_or(skew.to_local(*time));
    convert(&mut node.created, old.map(|old| old.created));
    if let Some(deleted) = &mut node.deleted {
        convert(deleted, old.and_then(|old| old.deleted));
    }
    let as_ready = old.filter(|old| old.ready == node.ready);
    convert(
        &mut node.ready_changed,
        as_ready.map(|old| old.ready_changed),
    );
}

#[cfg(test)]
mod tests {
    use plimsoll_cluster::{Kind, Store};
    use plimsoll_model::{ObjectKey, PodSpec};

    use super::*;

    #[test]
    fn a_grace_period_keeps_its_length_when_the_api_servers_clock_is_set_back() {
        let (at, key) = (Time::from_unix_seconds, ObjectKey::new("n", "p"));
        let (mut store, mut drift) = (Store::default(), Drift::default());
        let mut take = |drift: &Drift, deleted| {
            let pod = Pod {
                created: at(900),
                deleted,
                ..Pod::new(key.clone(), PodSpec::default())
            };
            let mut change = Change::Upsert(Kind::Pod, key.clone(), Object::Pod(pod.into()));
            drift.convert(&mut change, store.cluster());
            store.apply(change);
            let pod = store.cluster().pods.get(&key).unwrap();
            (pod.created, pod.deleted)
        };
        assert_eq!(take(&drift, None), (at(900), None));
        drift.observe(at(1000), at(880)..=at(880));
        assert_eq!(take(&drift, Some(at(910))), (at(900), Some(at(1030))));
        drift.observe(at(1010), at(1010)..=at(1010));
        assert_eq!(take(&drift, Some(at(910))), (at(900), Some(at(1030))));
    }
}
