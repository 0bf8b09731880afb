//! Allows for how kube-scheduler places a burst of unlike pods.
//!
//! Bin-packing takes the largest first and fills each node. The scheduler takes the oldest first and
//! picks the least allocated node, so small pods can leave no node with room for the last large ones.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_simulator::{ClassId, NodeId, Simulation};

use super::{
    View,
    assignments::{Assignment, Progress},
    feasibility::Feasibility,
    pod_groups::PodGroupIndex,
    requests::add_nodes,
};
use crate::{
    memory::Certainty,
    plan::GrowCause,
    state::{GroupIndex, NodeRequest},
    writes::GroupWrites,
};

/// Bounds the work of one replay.
const MAX_PODS_TIMES_NODES: usize = 200_000;
/// More nodes spread the small pods thinner, so a replay may strand others. It is repeated this often.
const ROUNDS: usize = 4;

/// Adds the nodes that the scheduler's order would otherwise call for after a first round of boots.
pub(super) fn add_margin(
    view: View<'_, '_>,
    progress: &Progress,
    feasibility: &[Feasibility],
    sim: &mut Simulation<'_>,
    writes: &mut GroupWrites,
) {
    let growing = (0..feasibility.len()).filter(|group| writes.can_grow(*group));
    let Some(group) = growing.max_by_key(|group| writes.added(*group)) else {
        return;
    };
    if writes.added(group) == 0 {
        return;
    }
    let upcoming = view.state.groups[group].upcoming.iter().copied();
    let nodes: BTreeSet<NodeId> = upcoming.chain(writes.added_nodes(group)).collect();
    let mut packed = progress.assignments.clone();
    packed.retain(|assignment| nodes.contains(&assignment.node));
    let mut counts = BTreeMap::<PodGroupIndex, usize>::new();
    for assignment in &packed {
        *counts.entry(assignment.pod_group).or_default() += assignment.count as usize;
    }
    // A pod group that was not checked found all its room on nodes that were coming already.
    let is_plain = |index: &PodGroupIndex| {
        let (pods, feasibility) = (&view.pod_groups[*index], &feasibility[group]);
        pods.independent
            && pods.cause == GrowCause::PendingPods
            && progress.left[*index] == 0
            && feasibility.trial(*index).is_none()
            && (feasibility.verdict(*index).is_none()
                || feasibility.certainty(*index) == Some(Certainty::Sure))
    };
    let work = counts.values().sum::<usize>() * nodes.len();
    if nodes.len() < 2 || counts.len() < 2 || work > MAX_PODS_TIMES_NODES {
        return;
    }
    if !counts.keys().all(is_plain) {
        return;
    }
    let replay = Replay {
        view,
        group,
        queue: scheduling_queue(view, &counts),
        zone_counts: writes.zone_counts(group),
    };
    let request = NodeRequest {
        group,
        count: replay.margin(sim, &packed, nodes),
        zone: None,
        cause: GrowCause::PendingPods,
        why: "the scheduler spreads pods".into(),
    };
    add_nodes(view.ctx, view.state, &request, sim, writes);
}

/// The newest so many pods of each pod group, in the order in which the scheduler takes them.
fn scheduling_queue(view: View<'_, '_>, counts: &BTreeMap<PodGroupIndex, usize>) -> Vec<ClassId> {
    let mut queue = Vec::new();
    for (index, count) in counts {
        let pods = &view.pod_groups[*index];
        let newest = pods.pods.iter().rev().take(*count);
        queue.extend(newest.map(|pod| (pods.tier(), pod.created, &pod.key, pods.class)));
    }
    queue.sort();
    queue.into_iter().map(|(.., class)| class).collect()
}

struct Replay<'r, 's, 'a> {
    view: View<'s, 'a>,
    group: GroupIndex,
    queue: Vec<ClassId>,
    zone_counts: &'r [u32],
}

impl Replay<'_, '_, '_> {
    /// How many more nodes leave no pod over. None if that takes over half as many again, as a second
    /// round of boots then costs less.
    fn margin(
        &self,
        sim: &mut Simulation<'_>,
        packed: &[Assignment],
        nodes: BTreeSet<NodeId>,
    ) -> u32 {
        let before = sim.checkpoint();
        for assignment in packed {
            let class = self.view.pod_groups[assignment.pod_group].class;
            (0..assignment.count).for_each(|_| sim.unplace(class, assignment.node));
        }
        let (mut margin, most) = (0, (nodes.len() as u32).div_ceil(2));
        let mut enough = false;
        for _ in 0..ROUNDS {
            let more = self.shortfall(sim, &nodes, margin);
            (enough, margin) = (more == 0, margin.saturating_add(more));
            if enough || margin > most {
                break;
            }
        }
        sim.rollback(before);
        if enough { margin } else { 0 }
    }

    /// How many nodes it takes for the pods that find no room on these and `margin` more.
    fn shortfall(&self, sim: &mut Simulation<'_>, nodes: &BTreeSet<NodeId>, margin: u32) -> u32 {
        let before = sim.checkpoint();
        let group = &self.view.state.groups[self.group];
        let add =
            |sim: &mut Simulation<'_>| Some(group.simulate_next_node(sim, self.zone_counts)?.0);
        let extra: Vec<NodeId> = (0..margin).filter_map(|_| add(sim)).collect();
        let mut by_allocation: BTreeSet<(u64, NodeId)> = (nodes.iter().chain(&extra))
            .map(|node| (allocation(sim, *node), *node))
            .collect();
        let mut second_round: Vec<NodeId> = Vec::new();
        for &class in &self.queue {
            let least = by_allocation
                .iter()
                .find(|(_, node)| sim.fits(class, *node));
            if let Some(&(was, node)) = least {
                sim.place(class, node);
                by_allocation.remove(&(was, node));
                by_allocation.insert((allocation(sim, node), node));
            } else if !(second_round.iter()).any(|node| sim.fill(class, *node, 1) > 0)
                && let Some(node) = add(sim)
            {
                sim.fill(class, node, 1);
                second_round.push(node);
            }
        }
        sim.rollback(before);
        second_round.len() as u32
    }
}

/// The shares of CPU and of memory that are requested, added up, in millionths.
fn allocation(sim: &Simulation<'_>, node: NodeId) -> u64 {
    let (requested, all) = (sim.requested(node), &sim.node(node).allocatable);
    let shares = requested.cpu().share_of(all.cpu()) + requested.memory().share_of(all.memory());
    (shares * 1e6) as u64
}
