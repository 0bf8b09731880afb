//! When each terminating pod's grace period ends, by Plimsoll's own clock.
//!
//! A deletion timestamp is the API server's time. Were Plimsoll's clock ahead, trusting it would end
//! an instance under pods that are still shutting down.

use std::time::Duration;

use plimsoll_model::{Cluster, ObjectKey, Pod, Time, Uid, keys};
use rustc_hash::FxHashMap;

use crate::{
    inputs::Inputs,
    plan::{Action, Outcome},
    settings::ShrinkSettings,
};

/// A clock that is further ahead than this cannot sign a call to a cloud, so ends nothing.
const MAX_SKEW: Duration = Duration::from_hours(6);

#[derive(Default)]
pub(crate) struct GracePeriods {
    periods: FxHashMap<ObjectKey, Period>,
    /// What evictions have granted to pods that do not show it yet.
    granted: FxHashMap<Uid, (ObjectKey, Duration)>,
}

struct Period {
    uid: Uid,
    /// Since when its node has been seen unreachable.
    unreachable: Option<Time>,
    granted_until: Time,
    /// Sooner on a node that stays unreachable, as no kubelet will report that the pod has stopped.
    end: Time,
}

impl GracePeriods {
    /// Starts the period of each pod that is seen terminating for the first time.
    pub fn update(&mut self, inputs: &Inputs<'_>, terminating: &[&Pod], settings: &ShrinkSettings) {
        let (cluster, now) = (inputs.cluster, inputs.now);
        let mut periods = FxHashMap::default();
        for (pod, deleted) in terminating.iter().filter_map(|it| Some((*it, it.deleted?))) {
            let known = self.period(pod);
            let granted_until = match (known, self.granted.get(&pod.uid)) {
                (Some(known), _) => known.granted_until,
                (None, Some((_, grace))) => now + *grace,
                // Whoever deleted it may have granted more than its own period.
                (None, None) => {
                    (now + likely_grace(pod, cluster, settings)).clamp(deleted, deleted + MAX_SKEW)
                }
            };
            let node = pod.node().and_then(|node| cluster.nodes.get(node));
            let unreachable = (node.and_then(|node| node.taint(keys::UNREACHABLE_TAINT)))
                .map(|_| known.and_then(|it| it.unreachable).unwrap_or(now));
            let patience = in_drain(pod, settings).max(settings.unready_time);
            let end =
                unreachable.map_or(granted_until, |since| granted_until.min(since + patience));
            let period = Period {
                uid: pod.uid.clone(),
                unreachable,
                granted_until,
                end,
            };
            periods.insert(pod.key.clone(), period);
        }
        self.periods = periods;
        self.granted.retain(|uid, (key, _)| {
            (cluster.pods.get(key)).is_some_and(|pod| pod.uid == *uid && pod.deleted.is_none())
        });
    }

    /// `None` unless the pod is terminating.
    pub fn end(&self, pod: &Pod) -> Option<Time> {
        self.period(pod).map(|it| it.end)
    }

    fn period(&self, pod: &Pod) -> Option<&Period> {
        (self.periods.get(&pod.key)).filter(|it| it.uid == pod.uid && pod.deleted.is_some())
    }

    pub fn sent(&mut self, actions: &[Action]) {
        for action in actions {
            if let Action::Evict {
                pod, uid, grace, ..
            } = action
            {
                self.granted.insert(uid.clone(), (pod.clone(), *grace));
            }
        }
    }

    pub fn record(&mut self, action: &Action, outcome: &Outcome) {
        if let Action::Evict { uid, .. } = action
            && *outcome != Outcome::Done
        {
            self.granted.remove(uid);
        }
    }
}

/// The pod's grace period in a drain.
pub(crate) fn in_drain(pod: &Pod, settings: &ShrinkSettings) -> Duration {
    (pod.policy.grace).min(settings.drain_bands.of(pod.spec.priority).1)
}

/// On a node that is being removed, an earlier leader will have evicted it.
fn likely_grace(pod: &Pod, cluster: &Cluster, settings: &ShrinkSettings) -> Duration {
    let node = pod.node().and_then(|node| cluster.nodes.get(node));
    match node.and_then(|node| node.taint(keys::TO_BE_DELETED_TAINT)) {
        Some(_) => in_drain(pod, settings),
        None => pod.policy.grace,
    }
}
