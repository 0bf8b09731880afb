//! A pod gets its grace period, up to the cap that the flags set, before its node is terminated.

use std::{collections::BTreeMap, time::Duration};

use plimsoll_cluster::{Change, Kind, Object};
use plimsoll_fake_asg::{Chooser, Fact};
use plimsoll_model::{GoDuration, ObjectKey, Pod, PodRole, Time};

use super::{Context, Findings, Invariant, Promise};
use crate::history::Event;

/// Kubernetes keeps whole seconds.
const ROUNDING: Duration = Duration::from_secs(1);

/// A real rig may hear that a pod has gone this long after Plimsoll did.
const WATCH_DELAY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Grace {
    evicted: Option<ObjectKey>,
    /// Until when each pod that is stopping must be left to.
    stopping: BTreeMap<ObjectKey, Time>,
    /// Pods that seemed to be stopping when their node was ended: when that was, and the charge.
    cut_short: BTreeMap<ObjectKey, (Time, String)>,
}

impl Invariant for Grace {
    fn consider(&mut self, event: &Event, context: &Context<'_>, findings: &mut Findings) {
        match event {
            Event::Evicted(key) => self.evicted = Some(key.clone()),
            Event::Cluster(Change::Upsert(
                _,
                _,
                Object::Pod(pod) | Object::DetailedPod(pod, _),
            )) => self.note_deletion(pod, context, findings),
            Event::Cluster(Change::Delete(Kind::Pod, key)) => {
                self.stopping.remove(key);
                if let Some((at, _)) = self.cut_short.get(key)
                    && !context.sees_inside
                    && context.since(*at) <= WATCH_DELAY
                {
                    self.cut_short.remove(key);
                }
            }
            Event::Cloud(Fact::Terminating {
                node,
                chosen_by: Chooser::Client { .. },
                ..
            }) => self.note_termination(node, context),
            _ => {}
        }
        let is_sure = |_: &ObjectKey, (at, _): &mut (Time, String)| {
            context.sees_inside || context.since(*at) > WATCH_DELAY
        };
        for (_, (at, message)) in self.cut_short.extract_if(.., is_sure) {
            findings.accuse(at, (Promise::PodsHaveSomewhereToGo, message));
        }
    }
}

impl Grace {
    fn note_deletion(&mut self, pod: &Pod, context: &Context<'_>, findings: &mut Findings) {
        let settings = &context.config.planner;
        let Some(deadline) = pod.deleted.filter(|_| {
            pod.policy.role == PodRole::Workload && pod.spec.priority >= settings.expendable_cutoff
        }) else {
            return;
        };
        let (_, cap) = settings.shrink.drain_bands.of(pod.spec.priority);
        let until = deadline.min(context.now + cap);
        let known = self.stopping.entry(pod.key.clone()).or_insert(until);
        *known = until.min(*known);
        // On a real rig the first news of a deletion may be the kubelet's last, which has no grace.
        let was_evicted = self.evicted.take_if(|key| *key == pod.key).is_some();
        let (given, due) = (deadline.since(context.now), pod.policy.grace.min(cap));
        if was_evicted && context.sees_inside && given + ROUNDING < due {
            let (key, given, due) = (&pod.key, GoDuration(given), GoDuration(due));
            let message = format!("it gave {key} {given} to stop, and not its {due}");
            findings.accuse(context.now, (Promise::PodsHaveSomewhereToGo, message));
        }
    }

    fn note_termination(&mut self, node: &str, context: &Context<'_>) {
        // A kubelet that is down never reports that a pod has stopped.
        if context.node(node).is_none_or(|node| !node.ready) {
            return;
        }
        for pod in context.scene.pods_on(node) {
            let left = self.stopping.get(&pod.key).map(|it| it.since(context.now));
            if let Some(left) = left.filter(|left| *left > ROUNDING) {
                let (key, left) = (&pod.key, GoDuration(left));
                let message =
                    format!("it terminated {node} while {key} had {left} of its grace period left");
                self.cut_short.insert(key.clone(), (context.now, message));
            }
        }
    }
}
