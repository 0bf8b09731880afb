//! Keeps room for a provisioned request until its pods come.

use std::collections::BTreeSet;

use plimsoll_model::{ObjectKey, Pod};
use plimsoll_simulator::{NodeId, Simulation};

use super::{OpenRequest, Stage};
use crate::{
    context::Context,
    scale_up::{assignments::Progress, pod_groups::PodGroup},
    state::ClusterState,
};

/// Places the pods of the booked requests, and returns their nodes. None is added for them.
pub(in crate::scale_up) fn book(
    state: &ClusterState<'_>,
    open: &[(OpenRequest<'_>, Vec<PodGroup<'_>>)],
    sim: &mut Simulation<'_>,
) -> BTreeSet<NodeId> {
    let booked = open.iter().filter(|(open, _)| open.stage == Stage::Booked);
    (booked.flat_map(|(_, pod_groups)| place(state, pod_groups, sim).assignments))
        .map(|assignment| assignment.node)
        .collect()
}

/// Places as many pods as fit the nodes that are usable now.
pub(super) fn place(
    state: &ClusterState<'_>,
    pod_groups: &[PodGroup<'_>],
    sim: &mut Simulation<'_>,
) -> Progress {
    let mut progress = Progress::new(pod_groups);
    let mut usable: Vec<NodeId> = (sim.node_ids().filter(|id| is_usable(state, *id))).collect();
    // Or a booking would move to a node that has just come for other pods, and they would get another.
    usable.sort_by_key(|id| sim.node(*id).created);
    let all = progress.unmet();
    for &index in &all {
        progress.offer(sim, pod_groups, index, usable.iter().copied());
    }
    progress.sweep(sim, pod_groups, &all);
    progress
}

/// Real nodes come first in the simulation.
pub(super) fn is_usable(state: &ClusterState<'_>, node: NodeId) -> bool {
    node.index() < state.real_nodes && !state.not_yet_usable.contains(&node)
}

/// Takes the real pods that have come for a request off its sets. What they have used once is not
/// booked again when they finish, so `unused` keeps the least that each set has had left.
pub(super) fn take_consumed(
    ctx: &Context<'_>,
    request: &ObjectKey,
    sets: &mut [(&Pod, u32)],
    unused: &mut Vec<u32>,
) {
    let consumers = ctx.cluster_details.pods.iter().filter(|(key, details)| {
        key.namespace == request.namespace
            && details.provisioning_request.as_deref() == Some(&*request.name)
    });
    let consumers = consumers.filter_map(|(key, _)| ctx.cluster.pods.get(key));
    for pod in consumers.filter(|pod| pod.node().is_some()) {
        // Admission may have changed its requests, so another set will do.
        let set = (sets.iter_mut().filter(|(_, count)| *count > 0))
            .min_by_key(|(like, _)| like.spec.requests != pod.spec.requests);
        set.into_iter().for_each(|(_, count)| *count -= 1);
    }
    unused.resize(sets.len(), u32::MAX);
    for ((_, count), least) in sets.iter_mut().zip(unused) {
        *least = (*least).min(*count);
        *count = *least;
    }
}
