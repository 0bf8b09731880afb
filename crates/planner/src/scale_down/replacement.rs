//! A replacement of chosen nodes by chosen others: add the new ones, wait until they are usable,
//! then drain the old ones, one at a time. Whoever starts it supplies the cause, and hears how it ended.

use std::{collections::BTreeSet, time::Duration};

use plimsoll_model::{Blocker, GroupId, InstanceId, KeepReason, Name, Owner, Placement, Time};

use super::{Scan, View, eligibility, removal::Removals, simulate::Urgency};
use crate::{
    context::Context,
    member::Phase,
    plan::RemovalCause,
    state::{ManagedNode, NodeRequest},
};

/// How long after its last drain a replacement is watched for pods that found no room.
const AFTERMATH: Duration = Duration::from_mins(1);
/// How long a node waits for its turn to drain. The nodes that were added for it stand idle meanwhile.
const TURN_TIMEOUT: Duration = Duration::from_mins(8);

pub(super) struct Replacement {
    cause: RemovalCause,
    waiting: Vec<Name>,
    draining: Vec<Name>,
    added: Option<Added>,
    /// The workloads whose pods have been evicted.
    moved: BTreeSet<Owner>,
    /// When it last got somewhere.
    progressed: Time,
}

struct Added {
    group: GroupId,
    units: u32,
    /// The group's instances before the request.
    earlier: BTreeSet<InstanceId>,
}

pub(super) enum Ending {
    Completed,
    /// The new nodes did not come, and nothing was drained. Their group backs off by itself.
    ScaleUpFailed,
    /// These nodes could not be drained, for this reason.
    Abandoned(Vec<Name>, KeepReason),
    /// Pods that it evicted found no room.
    PodsLeftPending,
}

enum Delivery {
    Coming,
    Usable,
    Failed,
}

impl Replacement {
    /// `request` is for the new nodes, if the old ones' pods need any. The caller has it carried out.
    pub fn new(
        view: View<'_, '_>,
        old: &[ManagedNode<'_>],
        request: Option<&NodeRequest>,
        cause: RemovalCause,
    ) -> Self {
        let added = request.map(|request| {
            let group = &view.state.groups[request.group];
            Added {
                group: group.id.clone(),
                units: request.count * group.templates.weight,
                earlier: group.active().map(|instance| instance.id.clone()).collect(),
            }
        });
        Self {
            cause,
            waiting: old.iter().map(|managed| managed.name().clone()).collect(),
            draining: Vec::new(),
            added,
            moved: BTreeSet::new(),
            progressed: view.ctx.now,
        }
    }

    pub fn waiting(&self) -> &[Name] {
        &self.waiting
    }

    pub fn drains_begun(&self) -> usize {
        self.draining.len()
    }

    /// Takes it further. Its nodes, old and new, get their reasons.
    pub fn advance<'a>(
        &mut self,
        view: View<'_, 'a>,
        scan: &mut Scan<'_, 'a>,
        removals: &mut Removals,
    ) -> Option<Ending> {
        let ctx = view.ctx;
        (self.waiting)
            .retain(|node| view.state.nodes.get(node).is_some() && !removals.contains(node));
        if self.left_pods_pending(ctx) {
            return Some(Ending::PodsLeftPending);
        }
        let mut reasons = self.draining.iter().filter_map(|it| removals.reason(it));
        if let Some(reason) = reasons.find(|it| matches!(it, KeepReason::RemovalFailed { .. })) {
            let nodes = [&self.draining[..], &self.waiting].concat();
            return Some(Ending::Abandoned(nodes, reason));
        }
        let mut obstacle = KeepReason::Queued;
        if !self.waiting.is_empty() {
            match self.delivery(view, scan) {
                Delivery::Coming => self.progressed = ctx.now,
                Delivery::Failed => return Some(Ending::ScaleUpFailed),
                Delivery::Usable => match self.drain(view, scan, removals) {
                    Ok(()) => {}
                    Err(reason) if may_pass(&reason) => obstacle = reason,
                    Err(reason) => return Some(Ending::Abandoned(self.waiting.clone(), reason)),
                },
            }
        }
        if self.draining.iter().any(|node| removals.is_active(node)) {
            self.progressed = ctx.now;
        }
        self.explain_waiting(scan);
        if self.waiting.is_empty() {
            (ctx.has_come(self.progressed + AFTERMATH)).then_some(Ending::Completed)
        } else {
            (ctx.has_come(self.progressed + TURN_TIMEOUT))
                .then(|| Ending::Abandoned(self.waiting.clone(), obstacle))
        }
    }

    pub fn explain_waiting(&self, scan: &mut Scan<'_, '_>) {
        let awaited = self.added.as_ref().filter(|_| self.draining.is_empty());
        let reason = awaited.map_or(KeepReason::Queued, |added| {
            KeepReason::AwaitingReplacement {
                group: added.group.clone(),
            }
        });
        (scan.reasons).extend(
            self.waiting
                .iter()
                .map(|node| (node.clone(), reason.clone())),
        );
    }

    /// Begins the drains that can begin. Fails with what keeps the next node.
    fn drain<'a>(
        &mut self,
        view: View<'_, 'a>,
        scan: &mut Scan<'_, 'a>,
        removals: &mut Removals,
    ) -> Result<(), KeepReason> {
        while let Some(managed) = self
            .waiting
            .first()
            .and_then(|node| view.state.nodes.get(node))
        {
            eligibility::bar(view, &managed).map_or(Ok(()), Err)?;
            let pods = scan.simulated.pods(view.ctx, scan.sim, &managed)?;
            // Each drain waits for the pods of the last to have been placed.
            if !removals.has_slot(view.ctx, &pods)
                || self.draining.iter().any(|node| removals.is_active(node))
            {
                break;
            }
            let cause = (self.cause, Urgency::Ordinary);
            removals.begin(view.ctx, scan, &managed, &pods, cause)?;
            (self.moved).extend(
                pods.moving
                    .iter()
                    .filter_map(|pod| pod.policy.owner.clone()),
            );
            self.draining.push(self.waiting.remove(0));
        }
        Ok(())
    }

    /// How the request stands. What has come of it is kept for the pods that are to move.
    fn delivery(&self, view: View<'_, '_>, scan: &mut Scan<'_, '_>) -> Delivery {
        let Some(added) = &self.added else {
            return Delivery::Usable;
        };
        let is_new = |managed: &ManagedNode<'_>| {
            managed.group.id == added.group
                && managed.phase == Phase::Ready
                && !added.earlier.contains(&managed.instance.id)
        };
        let (mut new, mut missing) = (Vec::new(), added.units);
        for managed in view.state.nodes.iter().filter(is_new) {
            if missing > 0 {
                missing = missing.saturating_sub(managed.instance.weight);
                new.push(managed);
            }
        }
        new.iter()
            .for_each(|managed| scan.keep(managed, KeepReason::Awaited));
        let group = view.state.index_of(&added.group);
        if (new.iter()).any(|managed| view.state.not_yet_usable.contains(&managed.id)) {
            Delivery::Coming
        } else if missing == 0 {
            Delivery::Usable
        } else if group.is_some_and(|index| !view.state.groups[index].upcoming.is_empty()) {
            Delivery::Coming
        } else {
            Delivery::Failed
        }
    }

    fn left_pods_pending(&self, ctx: &Context<'_>) -> bool {
        !self.moved.is_empty()
            && ctx.unbound.iter().any(|pod| {
                matches!(pod.placement, Placement::Unschedulable { .. })
                    && (pod.policy.owner.as_ref()).is_some_and(|owner| self.moved.contains(owner))
            })
    }
}

fn may_pass(reason: &KeepReason) -> bool {
    matches!(
        reason,
        KeepReason::Blocked {
            by: Blocker::Budget { .. } | Blocker::SoleReplica,
            ..
        } | KeepReason::Queued
    )
}
