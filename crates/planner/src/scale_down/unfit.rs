//! Empty Ready nodes that are unlike what their group should launch, while a pod waits for that group.

use plimsoll_model::{Hindrance, Refusal, Taint, WaitReason};
use plimsoll_simulator::Simulation;

use super::View;
use crate::{
    member::{self, Phase},
    state::ManagedNode,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unfit {
    /// Its taint may be a start-up taint. Were it removed before that lifts, so would each next one be.
    MayBeStarting,
    /// Its group is full, so it keeps a better node out.
    InTheWay,
}

pub(super) fn judge(
    view: View<'_, '_>,
    sim: &Simulation<'_>,
    managed: &ManagedNode<'_>,
) -> Option<Unfit> {
    let (ctx, node) = (view.ctx, managed.node);
    if view.up.waiting.is_empty()
        || managed.phase != Phase::Ready
        || !member::is_empty(sim, managed.id)
    {
        return None;
    }
    let group = &view.state.groups[managed.group_index];
    let is_undeclared =
        |taint: &Taint| group.is_undeclared(taint) && !ctx.settings.taints.is_passing(taint);
    let lost = || group.lost_accelerators(sim, managed.id);
    if !(node.taints.iter().any(is_undeclared) || lost().next().is_some() || node.cordoned) {
        return None;
    }
    // Only such a pod could be helped by a sound node of the group.
    let is_for_want_of_one = |hindrance: &Hindrance| match hindrance {
        Hindrance::Unfit {
            refusal: Refusal::Taint { taint },
        } => is_undeclared(taint),
        Hindrance::Unfit {
            refusal: Refusal::Insufficient { resource, .. },
        } => lost().any(|it| it == resource),
        Hindrance::AtMax { .. } | Hindrance::DidNotHelp { .. } => true,
        _ => false,
    };
    let is_wanted = view.up.waiting.iter().any(|waiting| match &waiting.reason {
        WaitReason::NoGroupHelps { groups } => {
            groups.get(&group.id).is_some_and(is_for_want_of_one)
        }
        _ => false,
    });
    if !is_wanted {
        None
    } else if !node.cordoned
        && !ctx.has_come(node.created + ctx.settings.health.startup_time(group))
    {
        Some(Unfit::MayBeStarting)
    } else {
        (group.desired >= group.max).then_some(Unfit::InTheWay)
    }
}
