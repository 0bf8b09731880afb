//! Room that stopping pods free sooner than a node could boot.

use std::time::Duration;

use plimsoll_model::{OwnerKind, Placement, Pod, PodRole, Time};
use plimsoll_simulator::{NodeId, Simulation};

use super::{View, assignments::Progress, pod_groups::PodGroupIndex};
use crate::{context::Context, plan::GrowCause};

/// A grace period up to this long is waited out.
const SHORT_GRACE: Duration = Duration::from_mins(1);
/// Most pods with a longer one stop within this all the same.
const USUAL_STOP: Duration = Duration::from_secs(30);
/// The kubelet needs a moment to report a pod that it has killed.
const REPORTING: Duration = Duration::from_secs(5);
/// Others may keep taking the room, so a pod counts on it only while it is this new.
const PATIENCE: Duration = Duration::from_secs(90);

/// Places pods that have no other node where pods are about to go.
pub(super) fn assign(
    view: View<'_, '_>,
    nodes: &[NodeId],
    sim: &mut Simulation<'_>,
    progress: &mut Progress,
) {
    let ctx = view.ctx;
    let mut patient: Vec<PodGroupIndex> = progress.unmet();
    patient.retain(|index| {
        let pods = &view.pod_groups[*index];
        pods.cause == GrowCause::PendingPods
            && pods.unbound.is_none()
            && !matches!(pods.sample().placement, Placement::Nominated(_))
            && ctx.now < pods.since() + PATIENCE
    });
    for &node in nodes {
        patient.retain(|index| progress.left[*index] > 0);
        if patient.is_empty() {
            return;
        }
        let stopping: Vec<(&Pod, Time)> = (sim.terminating_on(node).iter())
            .filter_map(|pod| Some((*pod, expected_gone(ctx, pod)?)))
            .collect();
        if stopping.is_empty() {
            continue;
        }
        let before = sim.checkpoint();
        stopping.iter().for_each(|(pod, _)| sim.evict(pod));
        let mut used = false;
        for &index in &patient {
            if progress.assign(sim, view.pod_groups, index, node, u32::MAX) > 0 {
                ctx.wake_at(view.pod_groups[index].since() + PATIENCE);
                used = true;
            }
        }
        match used {
            true => stopping.iter().for_each(|(_, gone)| ctx.wake_at(*gone)),
            false => sim.rollback(before),
        }
    }
}

/// By when a pod should have freed its room, if that is still to come.
fn expected_gone(ctx: &Context<'_>, pod: &Pod) -> Option<Time> {
    let (deadline, grace) = (pod.deleted?, pod.policy.grace);
    // These are replaced only once they have gone, by a pod that needs the same room.
    let returns = pod.policy.role != PodRole::Workload
        || (pod.policy.owner.as_ref()).is_some_and(|owner| owner.kind == OwnerKind::StatefulSet);
    let gone = match grace <= SHORT_GRACE {
        true => deadline + REPORTING,
        false => deadline - grace + USUAL_STOP,
    };
    (!returns && ctx.now < gone && gone <= ctx.now + SHORT_GRACE + REPORTING).then_some(gone)
}
