//! Giving a closed node back to pods that need it.

use std::time::Duration;

use plimsoll_model::{Name, Placement, Pod, PodRole, Refusal, Taint, WaitReason, keys};
use plimsoll_simulator::{NodeId, Simulation};

use super::steps::{Halt, NodeRemoval, Step};
use crate::scale_down::View;

/// An older pod has its node coming, or is one that its scheduler holds back.
const NEW: Duration = Duration::from_secs(15);
/// How many of the pods that wait for one reason are tried in a decision.
const MOST_TRIED: usize = 100;

/// Halts the removals of sound nodes that a pod fits for which no other can be added. A node that
/// only waits for its Jobs is given to a new pod too, which would otherwise get another.
pub(super) fn for_pods<'r>(
    View { ctx, up, .. }: View<'_, '_>,
    sim: &mut Simulation<'_>,
    removals: impl Iterator<Item = (&'r Name, &'r mut NodeRemoval)>,
) {
    let (closed, others): (Vec<_>, Vec<_>) = removals.partition(|(_, it)| it.may_reopen());
    if closed.is_empty() {
        return;
    }
    let is_refused = |pod: &&Pod| {
        matches!(pod.placement, Placement::Unschedulable { .. })
            && pod.policy.role == PodRole::Workload
            && !ctx.is_expendable(pod)
    };
    let gets_no_node = |reason: &WaitReason| match reason {
        WaitReason::NoGroupHelps { .. } => true,
        WaitReason::Queued => ctx.groups_unread_since.is_some(),
        _ => false,
    };
    let mut stuck: Vec<&Pod> = (up.waiting.iter().filter(|it| gets_no_node(&it.reason)))
        .flat_map(|it| it.pods.iter().take(MOST_TRIED))
        .filter_map(|key| Some(&**ctx.cluster.pods.get(key)?))
        .filter(is_refused)
        .collect();
    let mut new: Vec<&Pod> = (ctx.unbound.iter().copied().filter(is_refused))
        .filter(|pod| ctx.now < pod.created + NEW)
        .filter(|pod| stuck.iter().all(|it| it.uid != pod.uid))
        .collect();
    let before = sim.checkpoint();
    // The pods still look pending until the watch shows the nodes that were reopened for them.
    let reopened = others.into_iter().filter(|(_, it)| it.is_being_undone());
    for (name, removal) in reopened.chain(closed) {
        let Some(node) = (sim.node_id(name)).filter(|id| removal.would_uncordon(sim.node(*id)))
        else {
            continue;
        };
        let mut take = |pods: &mut Vec<&Pod>| {
            let taken = pods.extract_if(.., |pod| place_if_open(sim, node, pod));
            taken.last().map(|pod| pod.key.clone())
        };
        let is_awaiting_jobs = matches!(removal.step, Step::AwaitingJobs);
        let taken = take(&mut stuck).or(is_awaiting_jobs.then(|| take(&mut new)).flatten());
        if let Some(pod) = taken.filter(|_| !removal.is_being_undone()) {
            removal.step = Step::Halted(Halt::Needed(format!("pod {pod} needs its room")));
        }
    }
    sim.rollback(before);
}

/// Places the pod if only the removal keeps it off the node.
fn place_if_open(sim: &mut Simulation<'_>, node: NodeId, pod: &Pod) -> bool {
    let is_passed = |taint: &Taint| {
        [keys::TO_BE_DELETED_TAINT, keys::UNSCHEDULABLE_TAINT].contains(&taint.key.as_str())
            || !taint.repels(&pod.spec.tolerations)
    };
    let class = sim.classify(pod);
    let fits = sim.node(node).taints.iter().all(is_passed)
        && (sim.refusals(class, node))
            .all(|it| matches!(it, Refusal::Cordoned | Refusal::Taint { .. }));
    if fits {
        sim.place(class, node);
    }
    fits
}
