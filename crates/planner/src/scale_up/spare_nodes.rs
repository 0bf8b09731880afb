//! Empty nodes that `--headroom=nodes` keeps in a group.

use plimsoll_model::{Name, Node, Pod, PodRole, SafeToEvict, Taint};
use plimsoll_simulator::{NodeId, Simulation};

use super::{add_nodes, brakes::while_nodes_fail};
use crate::{
    context::Context,
    member::{self, Member, Phase},
    memory::Memory,
    plan::GrowCause,
    settings::Headroom,
    state::{ClusterState, GroupState, NodeRequest, ScaleUpResult},
    writes::GroupWrites,
};

/// With how many working nodes a spare is compared.
const COMPARED: usize = 9;

/// Whether a Ready node would take the pods that its group's nodes should.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fitness {
    Sound,
    /// Not yet, but it still has time to start up.
    Unproven,
    Useless,
}

/// Adds what spare nodes each group lacks, and notes in `up` which nodes serve as spares.
pub(crate) fn keep_spare_nodes(
    ctx: &Context<'_>,
    state: &ClusterState<'_>,
    is_removing: impl Fn(&Name) -> bool,
    sim: &mut Simulation<'_>,
    memory: &mut Memory,
    writes: &mut GroupWrites,
    up: &mut ScaleUpResult,
) {
    for headroom in &ctx.settings.shrink.headroom {
        let Headroom::Nodes { count, group } = headroom else {
            continue;
        };
        let Some(index) = state.index_of(group) else {
            continue;
        };
        let (group, memory) = (&state.groups[index], memory.of(group));
        let mut unused: Vec<(&Member<'_>, NodeId, &Node, Fitness)> = Vec::new();
        let mut sound = None;
        let working = group.working_nodes(sim).map(|(_, node)| node);
        let working: Vec<_> = working.take(COMPARED).collect();
        for member in group.members.iter().filter(|it| it.phase == Phase::Ready) {
            let Some((id, node)) = member.node.filter(|(_, it)| !is_removing(&it.name)) else {
                continue;
            };
            let fitness = fitness(ctx, group, sim, (id, node), &working);
            sound = sound.max((fitness == Fitness::Sound).then_some(node.created));
            if is_unused(ctx, sim, id) {
                unused.push((member, id, node, fitness));
            }
        }
        let with = |wanted| unused.iter().filter(move |(.., it)| *it == wanted);
        let useless = (with(Fitness::Useless))
            .filter(|(member, ..)| group.launched_as_now(member.instance))
            .map(|(.., node, _)| node.created)
            .max()
            .filter(|created| sound < Some(*created - member::SIBLINGS));
        (memory.spares).review(ctx, &group.launch.id, useless, sound);
        let coming = with(Fitness::Unproven).count() + group.upcoming.len();
        let allowed = (memory.spares.allowance(ctx).into_iter())
            .chain(while_nodes_fail(ctx, group, memory))
            .map(|most| most.saturating_sub(coming as u32 + writes.added(index)));

        // Those that have to stay anyway come first, and then those in thin zones, which may have to.
        unused.retain(|(.., fitness)| *fitness != Fitness::Useless);
        unused.sort_by_cached_key(|(member, id, node, fitness)| {
            let zone = group.templates.zone_index(member.instance.zone.as_ref());
            let zone = zone.filter(|_| group.conditions.rebalances_zones);
            let size = zone.map(|zone| group.zone_counts[zone]);
            (
                *fitness != Fitness::Sound,
                !is_annotated(sim, *id, node),
                size,
            )
        });
        let new = (group.upcoming.iter().copied()).chain(writes.added_nodes(index));
        let mut spares: Vec<NodeId> = (unused.iter().map(|(_, id, ..)| *id))
            .chain(new.filter(|node| is_unused(ctx, sim, *node)))
            .filter(|node| !up.awaited.contains(node) && !up.spare_nodes.contains(node))
            .take(*count as usize)
            .collect();
        let request = NodeRequest {
            group: index,
            count: allowed.fold(count - spares.len() as u32, u32::min),
            zone: None,
            cause: GrowCause::Headroom,
            why: format!("to keep {count} spare"),
        };
        spares.extend(add_nodes(ctx, state, &request, sim, writes));
        // As for pods, failed units are given back when a cluster limit is what holds the group.
        if spares.len() < *count as usize && !writes.is_at_cluster_limit(ctx, state, index) {
            up.needed.insert(index);
        }
        up.spare_nodes.extend(spares);
    }
}

fn fitness(
    ctx: &Context<'_>,
    group: &GroupState<'_>,
    sim: &Simulation<'_>,
    (id, node): (NodeId, &Node),
    working: &[&Node],
) -> Fitness {
    // What the nodes that work have too is meant, whatever was predicted.
    let is_unusual = |differs: &dyn Fn(&Node) -> bool| {
        working.iter().filter(|it| differs(it)).count() * 2 > working.len()
    };
    let is_defect = |taint: &Taint| {
        taint.key.starts_with("node.kubernetes.io/") && ctx.settings.taints.is_passing(taint)
            || group.is_undeclared(taint) && is_unusual(&|it| it.taint(&taint.key).is_none())
    };
    let lacks = (group.lost_accelerators(sim, id))
        .any(|name| is_unusual(&|it| !it.allocatable.get(name).is_zero()));
    if node.cordoned {
        Fitness::Useless
    } else if !node.taints.iter().any(is_defect) && !lacks {
        Fitness::Sound
    } else if ctx.has_come(node.created + ctx.settings.health.startup_time(group)) {
        Fitness::Useless
    } else {
        Fitness::Unproven
    }
}

/// Whether an annotation on it, or on one of its pods, keeps the node.
fn is_annotated(sim: &Simulation<'_>, id: NodeId, node: &Node) -> bool {
    let must_stay = |pod: &&Pod| {
        pod.policy.role == PodRole::Workload && pod.policy.safe_to_evict == Some(SafeToEvict::No)
    };
    node.scale_down_disabled || sim.pods_on(id).iter().any(must_stay)
}

/// Expendable pods do not count: they take any spare at once, and give way to any other pod.
fn is_unused(ctx: &Context<'_>, sim: &Simulation<'_>, node: NodeId) -> bool {
    let needs_room = |pod: &&Pod| pod.policy.role == PodRole::Workload && !ctx.is_expendable(pod);
    !sim.pods_on(node).iter().any(needs_room)
}
