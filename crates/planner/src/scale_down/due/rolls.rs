//! Whether a group's new nodes work, so that more of its old ones may go.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use plimsoll_model::{
    GroupId, LaunchId, Name, Owner, OwnerKind, Pod, PodRole, Quantity, Refusal, ReplacementHold,
    Taint, Uid, keys,
};
use plimsoll_simulator::{NodeId, Simulation};

use super::causes::Due;
use crate::{
    member::{self, Phase},
    scale_down::{View, removal::Removals},
    state::{GroupIndex, GroupState, ManagedNode},
};

/// A pod that Plimsoll did not move is held against a new node once it has been unready this long.
const POD_START: Duration = Duration::from_mins(2);

#[derive(Default)]
pub(super) struct Rolls {
    moved: BTreeMap<Owner, Moved>,
    /// The launch configuration for which a node has gone before any new one was seen.
    untried: BTreeMap<GroupId, LaunchId>,
}

/// A workload whose evicted pods have yet to be replaced by Ready ones.
struct Moved {
    group: GroupId,
    /// Its pods that were not Ready even before.
    excused: BTreeSet<Uid>,
}

/// How voluntary replacement stands in one group.
#[derive(Clone, Default)]
pub(super) struct Roll {
    pub stop: Option<ReplacementHold>,
    /// A node of the present launch configuration is usable.
    pub has_new_node: bool,
    /// A workload's pod is Ready on such a node.
    pub is_proven: bool,
    /// Such nodes that are empty.
    idle: Vec<NodeId>,
}

impl Roll {
    /// Whether new nodes stand empty, take none of the old one's pods, and are cordoned, have a taint
    /// that it has not, or lack an accelerator, a label or the room that it has for them.
    pub fn is_worse(
        &self,
        view: View<'_, '_>,
        sim: &mut Simulation<'_>,
        managed: &ManagedNode<'_>,
        moving: &[&Pod],
    ) -> bool {
        let (old, is_outdated) = (
            managed.node,
            !managed.group.launched_as_now(managed.instance),
        );
        let classes: Vec<_> = moving.iter().map(|pod| sim.classify(pod)).collect();
        // A spare is empty whatever it would take, and never goes.
        let are_spares = self.idle.iter().all(|it| view.up.spare_nodes.contains(it));
        let is_worse = |id: &NodeId| {
            let new = sim.node(*id);
            let is_new_taint = |taint: &Taint| {
                taint.repels(&[])
                    && !view.ctx.settings.taints.is_passing(taint)
                    && !old.taints.contains(taint)
            };
            let is_lost = |(name, amount): (&Name, Quantity)| {
                keys::is_accelerator(name)
                    && !amount.is_zero()
                    && new.allocatable.get(name).is_zero()
            };
            // Where the cloud picks the zone or the machine type, the next may be of the right one.
            let is_alike = |key| new.labels.value(key) == old.labels.value(key);
            let is_lack = |refusal| match refusal {
                Refusal::Insufficient { .. } => is_outdated || is_alike(keys::INSTANCE_TYPE),
                Refusal::NodeAffinity { .. } => {
                    is_alike(keys::ZONE) && is_alike(keys::INSTANCE_TYPE)
                }
                _ => false,
            };
            let lacks =
                !are_spares && (classes.iter()).any(|class| sim.refusals(*class, *id).any(is_lack));
            (new.cordoned && !self.is_proven
                || lacks
                || new.taints.iter().any(is_new_taint)
                || old.allocatable.iter().any(is_lost))
                && !classes.iter().any(|class| sim.fits(*class, *id))
        };
        !self.idle.is_empty() && self.idle.iter().all(is_worse)
    }
}

impl Rolls {
    /// One for each group.
    pub fn review(
        &mut self,
        view: View<'_, '_>,
        sim: &Simulation<'_>,
        due: &[Due<'_>],
        removals: &Removals,
    ) -> Vec<Roll> {
        let groups = &view.state.groups;
        let mut rolls = vec![Roll::default(); groups.len()];
        let voluntary = || due.iter().filter(|it| it.cause.is_voluntary());
        let old: BTreeSet<NodeId> = voluntary().map(|it| it.managed.id).collect();
        let rolling: BTreeSet<GroupIndex> = voluntary().map(|it| it.managed.group_index).collect();
        for &index in &rolling {
            rolls[index] = judge_new_nodes(view, sim, &groups[index], &old);
        }
        self.untried.retain(|group, _| {
            let index = view.state.index_of(group);
            index.is_some_and(|index| rolling.contains(&index) && !rolls[index].is_proven)
        });
        if self.moved.is_empty() {
            return rolls;
        }
        let mut unready = BTreeSet::new();
        for pod in view.ctx.cluster.pods.values().filter(|pod| is_unready(pod)) {
            if let Some(owner) = &pod.policy.owner
                && let Some(moved) = self.moved.get(owner)
                && !moved.excused.contains(&pod.uid)
                && let Some(index) = view.state.index_of(&moved.group)
            {
                let pod = pod.key.clone();
                (rolls[index].stop).get_or_insert(ReplacementHold::PodNotReady { pod });
                unready.insert(owner);
            }
        }
        let is_draining = |group: &GroupId| {
            (due.iter())
                .any(|it| it.managed.group.id == *group && removals.contains(it.managed.name()))
        };
        (self.moved).retain(|owner, moved| unready.contains(owner) || is_draining(&moved.group));
        rolls
    }

    /// Notes the pods of a drain that begins.
    pub fn watch(&mut self, view: View<'_, '_>, group: &GroupId, moving: &[&Pod]) {
        let owners: BTreeSet<&Owner> = (moving.iter().filter(|pod| pod.ready))
            .filter_map(|pod| pod.policy.owner.as_ref())
            .filter(|owner| owner.kind != OwnerKind::Job)
            .collect();
        for owner in owners {
            let excused = (view.ctx.cluster.pods.values())
                .filter(|pod| is_unready(pod) && pod.policy.owner.as_ref() == Some(owner))
                .map(|pod| pod.uid.clone());
            self.moved.entry(owner.clone()).or_insert_with(|| Moved {
                group: group.clone(),
                excused: excused.collect(),
            });
        }
    }

    /// Whether a group that cannot grow may still give up a node to see what comes in its place.
    pub fn may_try(&self, group: &GroupState<'_>) -> bool {
        self.untried.get(&group.id) != Some(&group.launch.id)
    }

    pub fn tried(&mut self, group: &GroupState<'_>) {
        (self.untried).insert(group.id.clone(), group.launch.id.clone());
    }
}

fn is_unready(pod: &Pod) -> bool {
    pod.policy.role == PodRole::Workload && !pod.ready && pod.deleted.is_none()
}

fn judge_new_nodes(
    view: View<'_, '_>,
    sim: &Simulation<'_>,
    group: &GroupState<'_>,
    old: &BTreeSet<NodeId>,
) -> Roll {
    let mut roll = Roll::default();
    let (mut serving_on_old, mut failing_on_new) = (BTreeSet::new(), Vec::new());
    for member in &group.members {
        let pods = member.node.map_or(&[][..], |(id, _)| sim.pods_on(id));
        let mut serving =
            (pods.iter()).filter(|pod| pod.policy.role == PodRole::Workload && pod.ready);
        let is_old = member.node.is_some_and(|(id, _)| old.contains(&id));
        if is_old || !group.launched_as_now(member.instance) {
            serving_on_old.extend(serving.filter_map(|pod| pod.policy.owner.as_ref()));
            continue;
        }
        match (member.phase, member.node) {
            (Phase::Unregistered | Phase::Unready, _) => {
                roll.stop = Some(ReplacementHold::NewNodesFail);
            }
            (Phase::Ready, Some((_, node))) if node.taint(keys::UNHEALTHY_CONDITION).is_some() => {
                roll.stop = Some(ReplacementHold::NewNodesFail);
            }
            (Phase::Ready, Some((id, _))) if !view.state.not_yet_usable.contains(&id) => {
                roll.has_new_node = true;
                roll.is_proven |= serving.next().is_some();
                roll.idle.extend(member::is_empty(sim, id).then_some(id));
                failing_on_new.extend(pods.iter().copied().filter(|pod| is_unready(pod)));
            }
            _ => {}
        }
    }
    let failing = failing_on_new.into_iter().find(|pod| {
        !roll.is_proven
            || (pod.policy.owner.as_ref()).is_some_and(|owner| serving_on_old.contains(owner))
                && view.ctx.has_come(pod.created + POD_START)
    });
    if let Some(pod) = failing {
        let pod = pod.key.clone();
        roll.stop
            .get_or_insert(ReplacementHold::PodNotReady { pod });
    }
    roll
}
