//! What becomes of each pod when its node goes.

use std::{cmp::Reverse, time::Duration};

use plimsoll_model::{
    Blocker, KeepReason, ObjectKey, OwnerKind, Pod, PodRole, Quantity, SafeToEvict, Time,
};
use plimsoll_simulator::NodeId;

use super::ledger::Ledger;
use crate::round::Round;

/// How long past its grace period a pod is still waited for.
pub(super) const OVERTIME: Duration = Duration::from_secs(30);

/// The pods that a node cannot go without seeing to.
#[derive(Clone, Default)]
pub(super) struct Load<'a> {
    /// To be evicted, largest first.
    pub moving: Vec<&'a Pod>,
    /// Already shutting down.
    pub leaving: Vec<&'a Pod>,
    /// To be left to end by themselves before a removal begins.
    pub finishing: Vec<&'a Pod>,
}

enum Fate {
    EndsWithNode,
    Moves,
    Leaves,
    Finishes,
}

impl<'a> Load<'a> {
    /// Fails with the first pod that may not be evicted, disruption budgets apart.
    pub fn of(
        round: &Round<'a>,
        node: NodeId,
        ledger: &mut Ledger<'a>,
    ) -> Result<Self, KeepReason> {
        let mut load = Self::default();
        for &pod in round.sim.pods_on(node) {
            match fate(pod, round, ledger).map_err(|by| KeepReason::Blocked {
                pod: pod.key.clone(),
                by,
            })? {
                Fate::EndsWithNode => {}
                Fate::Moves => load.moving.push(pod),
                Fate::Leaves => load.leaving.push(pod),
                Fate::Finishes => load.finishing.push(pod),
            }
        }
        load.moving.sort_by_cached_key(|pod| Reverse(size(pod)));
        Ok(load)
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

pub(super) fn is_expendable(pod: &Pod, round: &Round<'_>) -> bool {
    pod.spec.priority < round.settings.expendable_cutoff
}

pub(super) fn is_overdue(pod: &Pod, now: Time) -> bool {
    pod.deleted.is_some_and(|deleted| now >= deleted + OVERTIME)
}

/// The pod's grace period in a drain.
pub(super) fn grace(pod: &Pod, round: &Round<'_>) -> Duration {
    pod.policy
        .grace
        .min(round.settings.shrink.drain_bands.of(pod.spec.priority).1)
}

/// Cluster Autoscaler's rules in its order, except that `safe-to-evict=false` always holds for a
/// pod that is not part of the node.
fn fate<'a>(pod: &'a Pod, round: &Round<'a>, ledger: &mut Ledger<'a>) -> Result<Fate, Blocker> {
    let (policy, settings) = (&pod.policy, &round.settings.shrink);
    if policy.role == PodRole::Mirror || is_overdue(pod, round.now) {
        return Ok(Fate::EndsWithNode);
    }
    let pinned = policy.role == PodRole::Workload && policy.safe_to_evict == Some(SafeToEvict::No);
    if is_expendable(pod, round) && !pinned {
        return Ok(Fate::EndsWithNode);
    }
    if settings.skip_custom_controller_pods && pod.deleted.is_none() {
        check_controller(pod, round)?;
    }
    if policy.role == PodRole::Daemon {
        return Ok(Fate::EndsWithNode);
    }
    if let Some(deleted) = pod.deleted {
        // Someone else may have granted it longer than a drain would, and a drain must not wait that long.
        let slow = deleted > round.now + grace(pod, round) + OVERTIME;
        return Ok(if slow { Fate::Finishes } else { Fate::Leaves });
    }
    match policy.safe_to_evict {
        Some(SafeToEvict::Yes) => return Ok(Fate::Moves),
        Some(SafeToEvict::OnCompletion) => return Ok(Fate::Finishes),
        Some(SafeToEvict::No) => return Err(Blocker::NotSafeToEvict),
        None => {}
    }
    let owner = policy.owner.as_ref().ok_or(Blocker::NoController)?;
    if settings.skip_custom_controller_pods && matches!(owner.kind, OwnerKind::Other(_)) {
        return Err(Blocker::CustomController {
            owner: owner.clone(),
        });
    }
    if settings.skip_system_pods && pod.key.namespace == "kube-system" && !ledger.covers(pod) {
        let until = pod.created + settings.system_pod_timeout;
        return if round.now < until {
            Err(Blocker::SystemPod { until })
        } else {
            Ok(Fate::Moves)
        };
    }
    match &policy.local_volume {
        Some(volume) if settings.skip_local_storage => Err(Blocker::LocalStorage {
            volume: volume.clone(),
        }),
        _ => Ok(Fate::Moves),
    }
}

fn check_controller(pod: &Pod, round: &Round<'_>) -> Result<(), Blocker> {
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
            round
                .cluster
                .daemon_sets
                .get(&key)
                .map(drop)
                .ok_or_else(missing)
        }
        OwnerKind::Job | OwnerKind::StatefulSet => round
            .cluster
            .controllers
            .get(owner)
            .map(drop)
            .ok_or_else(missing),
        OwnerKind::ReplicaSet | OwnerKind::ReplicationController => {
            let min = round.settings.shrink.min_replicas;
            match round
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
