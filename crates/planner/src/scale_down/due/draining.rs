//! Beginning the drains of due nodes.

use plimsoll_model::{Hindrance, KeepReason, ReplacementCause, ReplacementHold};

use super::{Candidate, DueNodes, Pass, surge};
use crate::{
    member::Phase,
    plan::RemovalCause,
    scale_down::{
        Scan, View,
        removal::Removals,
        simulate::{Destinations, Urgency},
    },
};

/// For how many nodes one scan looks for room in vain.
const MAX_TRIED: usize = 64;

impl DueNodes {
    /// Returns the candidates that are left.
    pub(super) fn drain_those_with_room<'a>(
        &mut self,
        view: View<'_, 'a>,
        scan: &mut Scan<'_, 'a>,
        pass: &mut Pass<'_, 'a>,
        removals: &mut Removals,
        mut candidates: Vec<Candidate<'a>>,
    ) -> Vec<Candidate<'a>> {
        let mut tried = 0;
        candidates.retain(|candidate| {
            let (due, group) = (&candidate.due, candidate.due.managed.group_index);
            if let Err(hold) = self.check_repair_pace(view, due) {
                self.hold(due, hold);
                return false;
            }
            let has_turn = match due.cause {
                ReplacementCause::Interrupted => {
                    candidate.blocked.is_none()
                        && (!due.is_for_maintenance()
                            || self.maintenance_slots(view, removals, due) > 0)
                }
                cause => {
                    removals.has_slot(view.ctx, &candidate.pods)
                        && (!cause.is_voluntary() || pass.allowance.check(group).is_ok())
                }
            };
            let urgency = has_turn
                .then(|| self.urgency(view, scan, pass, removals, candidate, &mut tried))
                .flatten();
            let begun = urgency.map(|it| self.begin(view, scan, removals, candidate, it));
            match begun {
                Some(Ok(())) if due.cause.is_voluntary() => pass.allowance.take(group),
                Some(Ok(())) => {}
                _ if !due.is_dead() => return true,
                Some(Err(reason)) => self.hold(due, ReplacementHold::from(reason)),
                None => self.hold(due, ReplacementHold::Queued),
            }
            false
        });
        candidates
    }

    /// What its removal may pass over, if it can begin now.
    fn urgency<'a>(
        &self,
        view: View<'_, 'a>,
        scan: &mut Scan<'_, 'a>,
        pass: &Pass<'_, 'a>,
        removals: &Removals,
        Candidate { due, pods, .. }: &Candidate<'a>,
        tried: &mut usize,
    ) -> Option<Urgency> {
        let (managed, index) = (&due.managed, due.managed.group_index);
        if due.is_dead() {
            return Some(Urgency::Dead);
        }
        let group = &view.state.groups[index];
        let is_tried = due.cause != ReplacementCause::Outdated || pass.rolls[index].has_new_node;
        let is_spare = || {
            (is_tried || pods.moving.is_empty())
                // The zones cannot be judged before it is known where a launch lands.
                && !(group.conditions.rebalances_zones && group.has_unlaunched())
                && scan.simulated.minimums.check(managed).is_ok()
                && surge::usable_units(view, group, removals)
                    >= group.min + surge::own_units(managed)
        };
        let urgency = match due.cause {
            _ if due.is_imminent() => Some(Urgency::Imminent),
            cause if !cause.is_voluntary() => Some(Urgency::MayReplace),
            _ => is_spare().then_some(Urgency::Ordinary),
        };
        if urgency.is_some() && *tried < MAX_TRIED {
            let (checkpoint, mut staying) = (scan.sim.checkpoint(), staying(scan, pass));
            let has_room = staying.scatter(scan.sim, managed.id, &pods.moving).is_ok();
            scan.sim.rollback(checkpoint);
            if has_room {
                return urgency;
            }
            *tried += 1;
        }
        // A group that cannot grow gives up one node at a time, if its pods have room anywhere.
        let is_full = matches!(
            scan.writes.room(view.ctx, view.state, index),
            Err(Hindrance::AtMax { .. } | Hindrance::ClusterLimit { .. })
        );
        let is_whole = || {
            scan.writes.is_idle(index)
                && group.upcoming.is_empty()
                && surge::usable_units(view, group, removals) >= group.desired
                && (group.members.iter())
                    .all(|it| matches!(it.phase, Phase::Ready | Phase::Suspended))
        };
        (due.cause != ReplacementCause::Interrupted
            && is_full
            && is_whole()
            && (!due.cause.is_voluntary()
                || pass.rolls[index].has_new_node
                || self.rolls.may_try(group)))
        .then_some(Urgency::MayReplace)
    }

    /// For a node that the cloud is about to take. Its pods are better evicted than cut off.
    pub(super) fn drain_at_once<'a>(
        &mut self,
        view: View<'_, 'a>,
        scan: &mut Scan<'_, 'a>,
        removals: &mut Removals,
        candidate: &Candidate<'a>,
    ) {
        let begun = match candidate.blocked.clone() {
            Some(reason) => Err(reason),
            None => self.begin(view, scan, removals, candidate, Urgency::Imminent),
        };
        self.hold(&candidate.due, begun.err().map(ReplacementHold::from));
    }

    fn begin<'a>(
        &mut self,
        view: View<'_, 'a>,
        scan: &mut Scan<'_, 'a>,
        removals: &mut Removals,
        Candidate { due, pods, .. }: &Candidate<'a>,
        urgency: Urgency,
    ) -> Result<(), KeepReason> {
        let managed = &due.managed;
        let cause = match due.cause {
            ReplacementCause::Interrupted => RemovalCause::Interrupted,
            ReplacementCause::Unhealthy => RemovalCause::Unready,
            ReplacementCause::Outdated => RemovalCause::Outdated,
            _ => RemovalCause::Expired,
        };
        removals.begin(view.ctx, scan, managed, pods, (cause, urgency))?;
        if due.cause == ReplacementCause::Unhealthy {
            self.last_repair = Some(view.ctx.now);
        }
        if due.cause.is_voluntary() {
            self.attempts.helped(&managed.group.id);
            self.rolls.watch(view, &managed.group.id, &pods.moving);
            if urgency == Urgency::MayReplace {
                self.rolls.tried(&view.state.groups[managed.group_index]);
            }
        }
        Ok(())
    }
}

/// The usable nodes that are not due themselves.
pub(super) fn staying<'a>(scan: &Scan<'_, 'a>, pass: &Pass<'_, 'a>) -> Destinations<'a> {
    let mut destinations = scan.simulated.destinations.clone();
    (pass.due.iter()).for_each(|due| destinations.close(due.managed.id));
    destinations
}
