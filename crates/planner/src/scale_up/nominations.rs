//! Notes which pods each purchase is for.

use std::{collections::BTreeSet, time::Duration};

use plimsoll_model::Time;
use plimsoll_simulator::{NodeId, Simulation};
use rustc_hash::FxHashSet;

use super::{
    View,
    assignments::Progress,
    feasibility::Feasibility,
    pod_groups::{PodGroup, PodGroupIndex},
};
use crate::{
    context::Context,
    member,
    memory::{Bought, Certainty, Memory},
    state::{ClusterState, GroupState},
    writes::GroupWrites,
};

/// Forgets the nominations of pods that are no longer pending.
pub(super) fn forget_scheduled<'p>(
    ctx: &Context<'_>,
    state: &ClusterState<'_>,
    pod_groups: impl Iterator<Item = &'p PodGroup<'p>>,
    sim: &Simulation<'_>,
    memory: &mut Memory,
) {
    if (state.groups.iter()).all(|group| memory[&group.id].nominations.is_empty()) {
        return;
    }
    let pending: BTreeSet<_> = pod_groups
        .map(|pod_group| pod_group.fingerprint(ctx.cluster))
        .collect();
    for group in &state.groups {
        let is_used = |from: Time| {
            let mut nodes = group.members.iter().filter_map(|member| member.node);
            nodes.any(|(id, node)| node.created >= from && !member::is_empty(sim, id))
        };
        (memory.of(&group.id).nominations).keep_only(|class| pending.contains(&class), is_used);
    }
}

/// A creation time that tells nodes to come from those that the group has. It is taken from the
/// nodes, as the API server's clock may differ from ours.
fn after_newest(group: &GroupState<'_>, now: Time) -> Time {
    let nodes = group.members.iter().filter_map(|member| member.node);
    (nodes.map(|(_, node)| node.created).max()).map_or(Time::default(), |newest| {
        match newest.unix_seconds() == now.unix_seconds() {
            true => newest,
            false => newest + Duration::from_millis(1),
        }
    })
}

/// Notes the pods that this decision's purchases are for.
pub(super) fn record(
    view: View<'_, '_>,
    progress: &Progress,
    feasibility: &[Feasibility],
    writes: &GroupWrites,
    memory: &mut Memory,
) {
    let class = |index: PodGroupIndex| view.pod_groups[index].fingerprint(view.ctx.cluster);
    let assigned_to = |nodes: FxHashSet<NodeId>| {
        (progress.assignments.iter()).filter(move |assignment| nodes.contains(&assignment.node))
    };
    for (index, group) in view.state.groups.iter().enumerate() {
        let is_buying = writes.added(index) > 0 && writes.can_grow(index);
        let is_overcounted =
            memory[&group.id].nominations.is_overcounted() && !view.pod_groups.is_empty();
        if !is_buying && !is_overcounted {
            continue;
        }
        let nominations = &mut memory.of(&group.id).nominations;
        if !nominations.is_intact() {
            let assigned = assigned_to(group.upcoming.iter().copied().collect());
            nominations.recount(
                assigned.map(|assignment| (class(assignment.pod_group), assignment.count)),
            );
        }
        if !is_buying {
            continue;
        }
        let from = after_newest(group, view.ctx.now);
        let added = || assigned_to(writes.added_nodes(index).collect());
        let certainty = |pods| feasibility.get(index)?.certainty(pods);
        let is_guess = |pods| {
            let trial = feasibility.get(index).and_then(|it| it.trial(pods));
            trial.is_some_and(|trial| trial.guess)
        };
        let has_guess = added().any(|it| is_guess(it.pod_group));
        for assignment in added() {
            let pods = assignment.pod_group;
            let bought = Bought {
                pods: assignment.count,
                certainty: certainty(pods).unwrap_or(Certainty::Sure),
                // Pods that may not have a node of their own share the guess of those that they go with.
                guess: is_guess(pods) || has_guess && certainty(pods).is_none(),
                from,
            };
            nominations.make(class(pods), bought);
        }
        nominations.seal(
            &group.launch.id,
            group.upcoming.len() as u32 + writes.added(index),
        );
    }
}
