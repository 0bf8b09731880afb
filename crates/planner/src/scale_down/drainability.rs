//! What becomes of each pod when its node goes.

use std::{cmp::Reverse, convert::Infallible, time::Duration};

use plimsoll_model::{
    Blocker, KeepReason, ObjectKey, OwnerKind, Pod, PodRole, Quantity, SafeToEvict,
};
use plimsoll_simulator::{NodeId, Simulation};

use super::{removal::release::is_released, simulate::RemainingBudgets};
use crate::{
    context::{Context, OVERTIME},
    grace,
};

/// The pods that a node cannot go without seeing to.
#[derive(Clone, Default)]
pub(super) struct PodsToMove<'a> {
    /// To be evicted, largest first.
    pub moving: Vec<&'a Pod>,
    /// Already shutting down.
    pub leaving: Vec<&'a Pod>,
    /// To be left to end by themselves before a removal begins.
    pub finishing: Vec<&'a Pod>,
}

enum DrainAction {
    EndsWithNode,
    Moves,
    Leaves,
    Finishes,
}

impl<'a> PodsToMove<'a> {
    /// Fails with the first pod that may not be evicted, disruption budgets apart.
    pub fn of(
        ctx: &Context<'a>,
        sim: &Simulation<'a>,
        node: NodeId,
        budgets: &mut RemainingBudgets<'a>,
    ) -> Result<Self, KeepReason> {
        Self::sorted(sim, node, |pod| {
            drain_action(pod, ctx, budgets).map_err(|by| KeepReason::Blocked {
                pod: pod.key.clone(),
                by,
            })
        })
    }

    /// For a node that goes anyway. The pods that may not be evicted are left to end with it.
    pub fn as_far_as_allowed(
        ctx: &Context<'a>,
        sim: &Simulation<'a>,
        node: NodeId,
        budgets: &mut RemainingBudgets<'a>,
    ) -> Self {
        let Ok(pods) = Self::sorted::<Infallible>(sim, node, |pod| {
            Ok(drain_action(pod, ctx, budgets).unwrap_or(DrainAction::Finishes))
        });
        pods
    }

    fn sorted<E>(
        sim: &Simulation<'a>,
        node: NodeId,
        mut action: impl FnMut(&'a Pod) -> Result<DrainAction, E>,
    ) -> Result<Self, E> {
        let mut pods = Self::default();
        for &pod in sim.pods_on(node) {
            match action(pod)? {
                DrainAction::EndsWithNode => {}
                DrainAction::Moves => pods.moving.push(pod),
                DrainAction::Leaves => pods.leaving.push(pod),
                DrainAction::Finishes => pods.finishing.push(pod),
            }
        }
        pods.moving.sort_by_cached_key(|pod| Reverse(size(pod)));
        Ok(pods)
    }

    pub fn pods(&self) -> impl Iterator<Item = &'a Pod> + '_ {
        self.moving
            .iter()
            .chain(&self.leaving)
            .chain(&self.finishing)
            .copied()
    }

    pub fn is_empty(&self) -> bool {
        self.pods().next().is_none()
    }

    /// Whether a drain would close the node, and then wait for these to finish before it evicts any.
    pub fn has_jobs_to_wait_for(&self, ctx: &Context<'_>) -> bool {
        ctx.options.let_jobs_finish && self.moving.iter().any(|pod| loses_work(pod))
    }

    pub fn unfinished(&self) -> Option<KeepReason> {
        self.finishing
            .first()
            .map(|pod| KeepReason::AwaitingCompletion {
                pod: pod.key.clone(),
            })
    }
}

pub(super) fn size(pod: &Pod) -> (Quantity, Quantity) {
    (pod.spec.requests.cpu(), pod.spec.requests.memory())
}

/// Whether evicting the pod would throw away what it has done so far.
pub(super) fn loses_work(pod: &Pod) -> bool {
    pod.policy.safe_to_evict != Some(SafeToEvict::Yes)
        && (pod.policy.owner.as_ref()).is_some_and(|owner| owner.kind == OwnerKind::Job)
}

/// The pod's grace period in a drain.
pub(super) fn grace(pod: &Pod, ctx: &Context<'_>) -> Duration {
    grace::in_drain(pod, &ctx.settings.shrink)
}

/// Cluster Autoscaler's rules in its order, except that `safe-to-evict=false` always holds for a
/// pod that is not part of the node.
fn drain_action<'a>(
    pod: &'a Pod,
    ctx: &Context<'a>,
    budgets: &mut RemainingBudgets<'a>,
) -> Result<DrainAction, Blocker> {
    let (policy, settings) = (&pod.policy, &ctx.settings.shrink);
    if policy.role == PodRole::Mirror || ctx.may_abandon(pod) {
        return Ok(DrainAction::EndsWithNode);
    }
    let pinned = policy.role == PodRole::Workload && policy.safe_to_evict == Some(SafeToEvict::No);
    if ctx.is_expendable(pod) && !pinned {
        return Ok(DrainAction::EndsWithNode);
    }
    if settings.skip_custom_controller_pods && pod.deleted.is_none() && !is_released(pod) {
        check_controller(pod, ctx)?;
    }
    if policy.role == PodRole::Daemon {
        return Ok(DrainAction::EndsWithNode);
    }
    if let Some(end) = ctx.abandon_time(pod) {
        // Someone else may have granted it longer than a drain would, and a drain must not wait that long.
        let slow = end > ctx.now + grace(pod, ctx) + 2 * OVERTIME;
        return Ok(if slow {
            DrainAction::Finishes
        } else {
            DrainAction::Leaves
        });
    }
    match policy.safe_to_evict {
        Some(SafeToEvict::Yes) => return Ok(DrainAction::Moves),
        Some(SafeToEvict::OnCompletion) => return Ok(DrainAction::Finishes),
        Some(SafeToEvict::No) => return Err(Blocker::NotSafeToEvict),
        None => {}
    }
    let owner = policy.owner.as_ref().ok_or(Blocker::NoController)?;
    // As in Cluster Autoscaler, a StatefulSet of any API group is trusted to recreate its pods.
    let is_custom = matches!(&owner.kind, OwnerKind::Other(kind) if kind != "StatefulSet");
    if settings.skip_custom_controller_pods && is_custom {
        return Err(Blocker::CustomController {
            owner: owner.clone(),
        });
    }
    if settings.skip_system_pods && pod.key.namespace == "kube-system" && !budgets.covers(pod) {
        let until = pod.created + settings.system_pod_timeout;
        return if ctx.now < until {
            Err(Blocker::SystemPod { until })
        } else {
            Ok(DrainAction::Moves)
        };
    }
    match &policy.local_volume {
        Some(volume) if settings.skip_local_storage => Err(Blocker::LocalStorage {
            volume: volume.clone(),
        }),
        _ => Ok(DrainAction::Moves),
    }
}

fn check_controller(pod: &Pod, ctx: &Context<'_>) -> Result<(), Blocker> {
    let Some(owner) = &pod.policy.owner else {
        return Ok(());
    };
    let missing = || Blocker::ControllerMissing {
        owner: owner.clone(),
    };
    match owner.kind {
        OwnerKind::Other(_) => Ok(()),
        OwnerKind::DaemonSet => {
            let key = ObjectKey {
                namespace: owner.namespace.clone(),
                name: owner.name.as_str().into(),
            };
            ctx.cluster
                .daemon_sets
                .get(&key)
                .map(drop)
                .ok_or_else(missing)
        }
        OwnerKind::Job | OwnerKind::StatefulSet => ctx
            .cluster
            .controllers
            .get(owner)
            .map(drop)
            .ok_or_else(missing),
        OwnerKind::ReplicaSet | OwnerKind::ReplicationController => {
            let min = ctx.settings.shrink.min_replicas;
            match ctx
                .cluster
                .controllers
                .get(owner)
                .ok_or_else(missing)?
                .replicas
            {
                Some(replicas) if replicas < min => Err(Blocker::TooFewReplicas { replicas, min }),
                _ => Ok(()),
            }
        }
    }
}
