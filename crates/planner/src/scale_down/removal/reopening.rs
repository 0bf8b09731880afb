//! Giving a node that waits for its Jobs back to new pods, which would otherwise get another node.

use std::time::Duration;

use plimsoll_model::{Name, Placement, Pod, PodRole, Refusal, Taint, keys};
use plimsoll_simulator::{NodeId, Simulation};

use super::steps::{Halt, NodeRemoval, Step};
use crate::context::Context;

/// An older pod has its node coming, or is one that its scheduler holds back.
const NEW: Duration = Duration::from_secs(15);

pub(super) fn for_new_pods<'r>(
    ctx: &Context<'_>,
    sim: &mut Simulation<'_>,
    closed: impl Iterator<Item = (&'r Name, &'r mut NodeRemoval)>,
) {
    let mut closed = closed.peekable();
    if closed.peek().is_none() {
        return;
    }
    let mut waiting: Vec<&Pod> = (ctx.unbound.iter().copied())
        .filter(|pod| matches!(pod.placement, Placement::Unschedulable { .. }))
        .filter(|pod| pod.policy.role == PodRole::Workload && !ctx.is_expendable(pod))
        .filter(|pod| ctx.now < pod.created + NEW)
        .collect();
    let before = sim.checkpoint();
    for (name, removal) in closed {
        let Some(node) = sim.node_id(name) else {
            continue;
        };
        let taken = waiting.extract_if(.., |pod| place_if_open(sim, node, pod));
        if let Some(pod) = taken.last() {
            let why = format!("pod {} needs its room", pod.key);
            removal.step = Step::Halted(Halt::Needed(why));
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
