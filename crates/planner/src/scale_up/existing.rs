//! Places pods where the scheduler will without another node: on usable nodes, then on the upcoming
//! ones that were added for them, then where pods are stopping, then on any other upcoming one.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use plimsoll_model::{Placement, keys};
use plimsoll_simulator::{NodeId, Simulation};

use super::{View, assignments::Progress, pod_groups::PodGroupIndex, stopping, unbound};
use crate::{
    member,
    memory::{Certainty, Memory},
    plan::GrowCause,
    state::GroupIndex,
    writes::GroupWrites,
};

/// For so few it is quicker to try every node than to sort any out.
const FEW_POD_GROUPS: usize = 8;

/// Pods for which a group's upcoming nodes were added.
#[derive(Clone, Copy)]
pub(super) struct Nominated {
    pub pod_group: PodGroupIndex,
    pub group: GroupIndex,
    pub count: u32,
}

#[derive(Default)]
pub(super) struct Awaiting {
    /// The pods that wait for a group although this packing found them no room there.
    pub nominated: Vec<Nominated>,
    /// The places in [`Progress::assignments`] of those that count on pods that are stopping.
    pub stopping: Range<usize>,
}

pub(super) fn assign(
    view: View<'_, '_>,
    memory: &Memory,
    writes: &GroupWrites,
    sim: &mut Simulation<'_>,
) -> (Progress, Awaiting) {
    let View {
        state, pod_groups, ..
    } = view;
    let mut progress = Progress::new(pod_groups);
    if pod_groups.is_empty() {
        return (progress, Awaiting::default());
    }
    let coming: BTreeSet<NodeId> = (state.groups.iter().enumerate())
        .flat_map(|(index, group)| {
            group
                .upcoming
                .iter()
                .copied()
                .chain(writes.added_nodes(index))
        })
        .collect();
    let present: Vec<NodeId> = sim
        .node_ids()
        .filter(|node| !coming.contains(node))
        .collect();
    let all: Vec<PodGroupIndex> = (0..pod_groups.len()).collect();
    let roomy = with_room(view, sim, &present);
    let mut new = Vec::new();
    if pod_groups.iter().any(|pods| pods.is_refused_by_scheduler()) {
        new.extend(
            roomy
                .iter()
                .filter(|node| unbound::is_new(view, sim, **node)),
        );
    }
    let reserved = reserved(view, sim);
    for &index in &all {
        let nodes = if pod_groups[index].is_refused_by_scheduler() {
            &new
        } else if pod_groups[index].cause == GrowCause::Headroom {
            // On an empty node it could be in the way of the large pod that the node was added for.
            &busy_first(sim, &roomy)
        } else {
            &roomy
        };
        let priority = pod_groups[index].sample().spec.priority;
        let is_open = |node: &NodeId| reserved.get(node).is_none_or(|above| priority >= *above);
        let nodes = nodes.iter().copied().filter(is_open);
        progress.offer(sim, pod_groups, index, nodes);
    }
    progress.sweep(sim, pod_groups, &all);
    let nominated = assign_nominated(view, memory, sim, &mut progress);
    // A pod that took a node on its way for headroom would have that added again, and so would the next.
    let before = progress.assignments.len();
    stopping::assign(view, &present, sim, &mut progress);
    let stopping = before..progress.assignments.len();
    for &index in &all {
        progress.offer(sim, pod_groups, index, coming.iter().copied());
    }
    progress.sweep(sim, pod_groups, &all);
    let awaiting = Awaiting {
        stopping,
        nominated: hold_nominated(view, memory, nominated, &mut progress),
    };
    (progress, awaiting)
}

fn busy_first(sim: &Simulation<'_>, nodes: &[NodeId]) -> Vec<NodeId> {
    let mut nodes = nodes.to_vec();
    nodes.sort_by_key(|node| member::is_empty(sim, *node));
    nodes
}

/// The highest priority of the pods that are nominated to each node and look for another. The
/// scheduler keeps their room from lower ones until they have found it.
fn reserved(view: View<'_, '_>, sim: &Simulation<'_>) -> BTreeMap<NodeId, i32> {
    let mut reserved = BTreeMap::new();
    for pod in view.pod_groups.iter().flat_map(|it| &it.pods) {
        if let Placement::Nominated(name) = &pod.placement
            && let Some(node) = sim.node_id(name)
        {
            let highest = reserved.entry(node).or_insert(pod.spec.priority);
            *highest = pod.spec.priority.max(*highest);
        }
    }
    reserved
}

/// Leaves out the nodes that lack the CPU or the memory for even the smallest of the pods, as most do.
fn with_room(view: View<'_, '_>, sim: &Simulation<'_>, nodes: &[NodeId]) -> Vec<NodeId> {
    let mut nodes = nodes.to_vec();
    if view.pod_groups.len() > FEW_POD_GROUPS {
        for resource in [keys::CPU, keys::MEMORY] {
            let requests = view.pod_groups.iter().map(|it| &it.sample().spec.requests);
            let least = requests.map(|it| it.get(resource)).min();
            let free = |node: NodeId| {
                sim.node(node).allocatable.get(resource) - sim.requested(node).get(resource)
            };
            nodes.retain(|node| least.is_none_or(|it| it.is_zero() || it <= free(*node)));
        }
    }
    nodes
}

fn assign_nominated(
    view: View<'_, '_>,
    memory: &Memory,
    sim: &mut Simulation<'_>,
    progress: &mut Progress,
) -> Vec<Nominated> {
    let mut nominated = Vec::new();
    for (group, state) in view.state.groups.iter().enumerate() {
        let nominations = &memory[&state.id].nominations;
        if nominations.is_empty() {
            continue;
        }
        for (pod_group, pods) in view.pod_groups.iter().enumerate() {
            let mut count = nominations.pods(pods.fingerprint(view.ctx.cluster));
            nominated.extend((count > 0).then_some(Nominated {
                pod_group,
                group,
                count,
            }));
            for &node in &state.upcoming {
                if count == 0 || progress.left[pod_group] == 0 {
                    break;
                }
                count -= progress.assign(sim, view.pod_groups, pod_group, node, count);
            }
        }
    }
    nominated
}

/// While a purchase is all still on its way, the pods it was made for cause no other.
fn hold_nominated(
    view: View<'_, '_>,
    memory: &Memory,
    nominated: Vec<Nominated>,
    progress: &mut Progress,
) -> Vec<Nominated> {
    let mut assigned: Vec<u32> = (view.pod_groups.iter().zip(&progress.left))
        .map(|(pod_group, left)| pod_group.pods.len() as u32 - left)
        .collect();
    let mut held = Vec::new();
    for nominated in nominated {
        let (index, group) = (nominated.pod_group, &view.state.groups[nominated.group]);
        let covered = nominated.count.min(assigned[index]);
        assigned[index] -= covered;
        let count = (nominated.count - covered).min(progress.left[index]);
        let nominations = &memory[&group.id].nominations;
        // Pods that hope for a machine type have no place until it shows, whatever else has landed.
        let undecided = nominations.is_awaiting(Certainty::MachineType) && group.has_unlaunched();
        let is_whole =
            nominations.is_intact() && !group.upcoming.iter().any(|it| view.taken.contains(it));
        if count > 0 && (is_whole || undecided) {
            progress.left[index] -= count;
            held.push(Nominated { count, ..nominated });
        }
    }
    held
}
