//! Room that is kept free without placeholder pods.

use plimsoll_model::{
    Hindrance, Name, Node, ObjectKey, Placement, Pod, PodRole, PodSpec, Requirement, SafeToEvict,
    Time, Toleration,
};
use plimsoll_simulator::{NodeId, Simulation};

use super::add_nodes;
use crate::{
    context::Context,
    member::Phase,
    plan::GrowCause,
    settings::Headroom,
    state::{ClusterState, NodeRequest, ScaleUpResult},
    writes::GroupWrites,
};

/// One pending pod for each place that is to be kept free. They exist only in the simulation.
pub(crate) fn pods(headroom: &[Headroom]) -> Vec<Pod> {
    let mut pods = Vec::new();
    for (index, headroom) in headroom.iter().enumerate() {
        let Headroom::Pods {
            count,
            requests,
            select,
            tolerate,
        } = headroom
        else {
            continue;
        };
        let spec = PodSpec {
            requests: requests.clone(),
            node_selector: select
                .iter()
                .map(|(key, value)| Requirement::equals(key.clone(), value.clone()))
                .collect(),
            tolerations: tolerate
                .iter()
                .map(|key| Toleration {
                    key: Some(key.clone()),
                    ..Toleration::default()
                })
                .collect(),
            ..PodSpec::default()
        };
        let mut pod = Pod::new(ObjectKey::new("", &format!("headroom-{}", index + 1)), spec);
        pod.placement = Placement::Unschedulable {
            since: Time::default(),
        };
        pods.extend(std::iter::repeat_n(pod, *count as usize));
    }
    pods
}

/// Adds what spare nodes each group lacks, and notes in `up` which nodes serve as spares.
pub(crate) fn keep_spare_nodes(
    ctx: &Context<'_>,
    state: &ClusterState<'_>,
    is_removing: impl Fn(&Name) -> bool,
    sim: &mut Simulation<'_>,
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
        let group = &state.groups[index];
        let mut ready: Vec<_> =
            (group.members.iter().filter(|it| it.phase == Phase::Ready)).collect();
        // Those that have to stay anyway come first, and then those in thin zones, which may have to.
        ready.sort_by_cached_key(|member| {
            let zone = group.templates.zone_index(member.instance.zone.as_ref());
            let zone = zone.filter(|_| group.conditions.rebalances_zones);
            let stays = (member.node).is_some_and(|(id, node)| is_annotated(sim, id, node));
            (!stays, zone.map(|zone| group.zone_counts[zone]))
        });
        let real = (ready.into_iter())
            .filter_map(|member| member.node)
            .filter(|(_, node)| !node.cordoned && !is_removing(&node.name))
            .map(|(id, _)| id);
        let mut spares: Vec<NodeId> = real
            .chain(group.upcoming.iter().copied())
            .chain(writes.added_nodes(index))
            .filter(|node| !up.awaited.contains(node) && !up.spare_nodes.contains(node))
            .filter(|node| is_unused(ctx, sim, *node))
            .take(*count as usize)
            .collect();
        let request = NodeRequest {
            group: index,
            count: count - spares.len() as u32,
            zone: None,
            cause: GrowCause::Headroom,
            why: format!("to keep {count} spare"),
        };
        spares.extend(add_nodes(ctx, state, &request, sim, writes));
        // As for pods, failed units are given back when a cluster limit is what holds the group.
        let limited = matches!(
            writes.room(ctx, state, index),
            Err(Hindrance::ClusterLimit { .. })
        );
        if spares.len() < *count as usize && !limited {
            up.needed.insert(index);
        }
        up.spare_nodes.extend(spares);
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
