//! Adding nodes that no pod was packed onto.

use plimsoll_simulator::{NodeId, Simulation};

use crate::{
    context::Context,
    plan::GrowCause,
    state::{ClusterState, NodeRequest},
    writes::{GroupWrites, NewNode},
};

/// Adds as many of the requested nodes as the group may take, and returns them.
pub(crate) fn add_nodes(
    ctx: &Context<'_>,
    state: &ClusterState<'_>,
    request: &NodeRequest,
    sim: &mut Simulation<'_>,
    writes: &mut GroupWrites,
) -> Vec<NodeId> {
    let group = request.group;
    let mut added = Vec::new();
    while added.len() < request.count as usize
        && writes.may_add(ctx, state, group)
        && let Some(zone) =
            (request.zone).or_else(|| state.groups[group].next_zone(writes.zone_counts(group)))
    {
        let id = state.groups[group].simulate_in(sim, zone);
        let node = NewNode {
            id,
            group,
            zone,
            zone_named: request.zone.is_some(),
        };
        writes.add_node(ctx, state, node, (request.cause, &request.why));
        added.push(id);
    }
    added
}

pub(super) fn for_minimum_sizes(ctx: &Context<'_>, state: &ClusterState<'_>) -> Vec<NodeRequest> {
    (state.groups.iter().enumerate())
        .filter(|(_, group)| ctx.settings.grow.enforce_min_size && group.target < group.min)
        .map(|(index, group)| NodeRequest {
            group: index,
            count: (group.min - group.target).div_ceil(group.templates.weight),
            zone: None,
            cause: GrowCause::MinimumSize,
            why: "the group is below its minimum size".into(),
        })
        .collect()
}
