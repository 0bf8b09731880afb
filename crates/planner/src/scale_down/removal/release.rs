//! `--surge-before-eviction`: taking a pod out of its ReplicaSet, which then starts another while the
//! first goes on serving.
//!
//! No replica count changes, so neither an HPA nor a GitOps controller has anything to undo. All that
//! the next leader needs is on the pod.

use std::{collections::BTreeMap, time::Duration};

use plimsoll_model::{Name, Owner, OwnerKind, Pod, PodEdit, Time, Uid, keys};

use super::drain::PATIENCE;
use crate::{
    context::{Context, Output},
    plan::Action,
    scale_down::drainability,
};

/// How long a released pod waits for its successor to become Ready.
pub(super) const START_TIMEOUT: Duration = Duration::from_mins(10);

pub(crate) fn is_released(pod: &Pod) -> bool {
    pod.labels.value(keys::RELEASED_LABEL).is_some()
}

/// Whether the pod is evicted only once another is Ready in its place.
pub(crate) fn surges(ctx: &Context<'_>, pod: &Pod) -> bool {
    // With no sibling to serve meanwhile, it is worth a wait for a place in another zone.
    let is_sole = |owner: &Owner| {
        (ctx.cluster.controllers.get(owner)).is_some_and(|it| it.replicas == Some(1))
    };
    let may_run_twice = |owner: &Owner| {
        owner.kind == OwnerKind::ReplicaSet
            && !ctx.cluster_details.forbidding_surge.contains(owner)
            // The old pod would hold a volume, or a zone, that the new one needs.
            && pod.claims.iter().all(|claim| claim.ephemeral)
            && (pod.spec.anti_affinity.iter()).all(|term| term.topology_key == keys::HOSTNAME)
            && (is_sole(owner) || pod.spec.spread.iter().all(|it| it.topology_key == keys::HOSTNAME))
    };
    ctx.options.surge_before_eviction
        && pod.ready
        && (is_released(pod) || pod.labels.value(keys::POD_TEMPLATE_HASH).is_some())
        && pod.policy.owner.as_ref().is_some_and(may_run_twice)
}

/// One pod's wait for its successor.
pub(super) struct Release {
    since: Time,
    /// How many of its siblings were not Ready even before.
    excused: usize,
}

impl Release {
    pub fn begin(ctx: &Context<'_>, out: &mut Output, pod: &Pod) -> Self {
        let mut excused = 0;
        if let Some(owner) = pod.policy.owner.as_ref().filter(|_| !is_released(pod)) {
            let replica_set = owner.name.clone();
            out.edit_pod(pod, PodEdit::Release { replica_set });
            excused = members(ctx, pod).filter(|it| !it.ready).count();
        }
        Self {
            since: ctx.now,
            excused,
        }
    }

    /// Whether the pod may be evicted now. Fails if it has waited for too long.
    pub fn is_over(&self, ctx: &Context<'_>, pod: &Pod) -> Result<bool, String> {
        let key = &pod.key;
        if !is_released(pod) {
            return match ctx.has_come(self.since + PATIENCE) {
                true => Err(format!(
                    "pod {key} could not be taken out of its ReplicaSet"
                )),
                false => Ok(false),
            };
        }
        let controller = (pod.policy.owner.as_ref()).and_then(|it| ctx.cluster.controllers.get(it));
        let replicas = controller.and_then(|it| it.replicas).unwrap_or(0) as usize;
        let ready = members(ctx, pod).filter(|it| it.ready).count();
        // A pod that turns Ready on another node is no reason by itself to decide again.
        ctx.wake_at(ctx.now + ctx.settings.scan_interval);
        match ready + self.excused >= replicas {
            false if ctx.has_come(self.since + START_TIMEOUT) => {
                Err(format!("no pod became Ready in place of {key}"))
            }
            is_over => Ok(is_over),
        }
    }
}

/// The pods that its ReplicaSet counts.
fn members<'a>(ctx: &Context<'a>, pod: &Pod) -> impl Iterator<Item = &'a Pod> {
    (ctx.cluster.pods.values().map(|it| &**it)).filter(|it| {
        it.policy.owner == pod.policy.owner && it.deleted.is_none() && !is_released(it)
    })
}

/// Released pods that no drain is seeing to, as after one was given up or its leader was killed.
#[derive(Default)]
pub(crate) struct Strays {
    /// When each was last seen to. `None` before the first look.
    asked: Option<BTreeMap<Uid, Time>>,
}

impl Strays {
    /// Gives each back to its ReplicaSet, or evicts it if that has gone.
    pub fn collect(
        &mut self,
        ctx: &Context<'_>,
        out: &mut Output,
        is_draining: impl Fn(&Name) -> bool,
    ) {
        // With the flag off, only an earlier leader can have left any.
        if !ctx.options.surge_before_eviction && self.asked.as_ref().is_some_and(BTreeMap::is_empty)
        {
            return;
        }
        let earlier = self.asked.take().unwrap_or_default();
        let asked = self.asked.insert(BTreeMap::new());
        for pod in ctx
            .cluster
            .pods
            .values()
            .filter(|it| is_released(it) && it.deleted.is_none())
        {
            let Some(node) = pod.node().filter(|node| !is_draining(node)) else {
                continue;
            };
            let pending = earlier
                .get(&pod.uid)
                .filter(|at| !ctx.has_come(**at + PATIENCE));
            asked.insert(pod.uid.clone(), pending.copied().unwrap_or(ctx.now));
            match &pod.policy.owner {
                _ if pending.is_some() => {}
                Some(owner) if !ctx.cluster.controllers.contains_key(owner) => {
                    out.actions.push(Action::Evict {
                        pod: pod.key.clone(),
                        uid: pod.uid.clone(),
                        node: node.clone(),
                        grace: drainability::grace(pod, ctx),
                    })
                }
                _ => out.edit_pod(pod, PodEdit::Restore),
            }
        }
    }
}
