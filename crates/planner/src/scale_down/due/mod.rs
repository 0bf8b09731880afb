//! Nodes that are due for replacement: interrupted, unhealthy, outdated or too old.
//!
//! Each scan drains those whose pods have room on usable nodes that are to stay, and asks for the
//! nodes that the others need. Both follow from how things stand, so a restart loses no step.

mod adding;
mod causes;
mod draining;
mod rolls;
mod surge;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use plimsoll_model::{
    GroupId, Interruption, KeepReason, Name, Problem, ReplacementCause, ReplacementHold, Severity,
    Time, keys,
};

pub(super) use self::causes::is_imminent;
use self::{
    adding::Attempts,
    causes::{Causes, Due},
    rolls::{Roll, Rolls},
};
use super::{
    KeepReasons, Scan, View,
    disruption::Allowance,
    drainability::PodsToMove,
    eligibility,
    removal::{Removals, marks},
};
use crate::{
    member::{self, Phase},
    state::NodeRequest,
};

/// From this many unhealthy nodes, and this share of all, the fault is more likely not their own.
const MANY_UNHEALTHY: (u32, f64) = (3, 0.2);
/// The time between repairs then.
const SLOW_REPAIR: Duration = Duration::from_mins(10);

#[derive(Default)]
pub(super) struct DueNodes {
    causes: Causes,
    rolls: Rolls,
    attempts: Attempts,
    last_repair: Option<Time>,
    /// Set from when many nodes are unhealthy until none is.
    slowed: Option<ReplacementHold>,
    /// As of the last scan.
    nodes: BTreeMap<Name, Status>,
}

struct Status {
    group: GroupId,
    cause: ReplacementCause,
    notice: Option<Interruption>,
    is_draining: bool,
    /// `None` while it is being removed.
    hold: Option<ReplacementHold>,
}

/// A due node that lacks only room for its pods, or its turn.
struct Candidate<'a> {
    due: Due<'a>,
    pods: PodsToMove<'a>,
    /// Why a node that the cloud is about to take cannot be drained.
    blocked: Option<KeepReason>,
}

/// What the steps of one scan share.
struct Pass<'p, 'a> {
    due: &'p [Due<'a>],
    rolls: &'p [Roll],
    allowance: Allowance,
    /// For each group and zone, whether a node there is to be kept empty.
    surplus: Vec<Vec<bool>>,
}

impl DueNodes {
    pub fn contains(&self, node: &Name) -> bool {
        self.nodes.contains_key(node)
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// Whether a notice has come since the last scan. It cannot wait for the next.
    pub fn has_news(&self, view: View<'_, '_>) -> bool {
        view.ctx.options.replacement.interrupted
            && view.state.nodes.iter().any(|managed| {
                !matches!(managed.phase, Phase::Leaving | Phase::Suspended)
                    && causes::notice(view.ctx, &managed).is_some_and(|notice| {
                        self.nodes.get(managed.name()).and_then(|it| it.notice) != Some(notice)
                    })
            })
    }

    /// Whether a node is being replaced, or is next.
    pub fn is_under_way(&self) -> bool {
        self.nodes.values().any(|status| {
            matches!(
                status.hold,
                None | Some(ReplacementHold::NewNode { .. } | ReplacementHold::Queued)
            )
        })
    }

    /// The due nodes of the groups in which that is so. A pod that came to one would soon move again.
    pub fn soon_gone(&self) -> impl Iterator<Item = &Name> {
        let is_next = |hold: &ReplacementHold| match hold {
            ReplacementHold::Kept { reason } => {
                matches!(**reason, KeepReason::AwaitingCompletion { .. })
            }
            ReplacementHold::NewNode { .. } | ReplacementHold::Queued => true,
            _ => false,
        };
        let moving = (self.nodes.values()).filter(|it| it.hold.as_ref().is_none_or(is_next));
        let groups: BTreeSet<_> = moving.map(|it| &it.group).collect();
        (self.nodes.iter())
            .filter(move |(_, status)| groups.contains(&status.group))
            .map(|(name, _)| name)
    }

    /// Begins the drains that can begin, and returns the nodes that the others need.
    pub fn scan<'a>(
        &mut self,
        view: View<'_, 'a>,
        scan: &mut Scan<'_, 'a>,
        removals: &mut Removals,
    ) -> Vec<NodeRequest> {
        if !view.ctx.options.replacement.is_enabled() {
            return Vec::new();
        }
        let due = self.causes.find(view);
        let noticed = due.iter().filter(|it| it.notice.is_some());
        (scan.out.actions)
            .extend(noticed.filter_map(|it| causes::keep_notice(view.ctx, &it.managed)));
        let slowed = self.slowed.take().filter(|_| self.causes.unhealthy() > 0);
        self.slowed = self.many_unhealthy(view).or(slowed);
        let status = |due: &Due<'_>| Status {
            group: due.managed.group.id.clone(),
            cause: due.cause,
            notice: due.notice,
            is_draining: false,
            hold: None,
        };
        self.nodes = (due.iter())
            .map(|due| (due.managed.name().clone(), status(due)))
            .collect();
        self.attempts.expire(view, &due);
        let rolls = self.rolls.review(view, scan.sim, &due, removals);
        if due.is_empty() {
            return Vec::new();
        }
        view.ctx
            .wake_at(view.ctx.now + view.ctx.settings.scan_interval);
        let mut pass = Pass {
            due: &due,
            rolls: &rolls,
            allowance: allowance(view, &due, &rolls, removals),
            surplus: (0..view.state.groups.len())
                .map(|group| surge::surplus_zones(view, scan.sim, &due, group))
                .collect(),
        };
        for managed in view.state.nodes.iter() {
            let templates = &view.state.groups[managed.group_index].templates;
            let zone = templates.zone_index(managed.instance.zone.as_ref());
            let is_surplus = member::is_empty(scan.sim, managed.id)
                && managed.group.desired < managed.group.max
                && zone.is_some_and(|zone| pass.surplus[managed.group_index][zone]);
            let is_failing = managed.node.taint(keys::UNHEALTHY_CONDITION).is_some()
                || (self.nodes.get(managed.name())).is_some_and(|it| it.notice.is_some());
            if is_surplus || is_failing {
                scan.simulated.destinations.close(managed.id);
            }
        }
        let mut candidates = Vec::new();
        for due in due
            .iter()
            .filter(|it| !removals.contains(it.managed.name()))
        {
            match self.examine(view, scan, &pass, removals, due) {
                Ok(candidate) => candidates.push(candidate),
                Err(hold) => self.hold(due, hold),
            }
        }
        // A node that waits for its Jobs uses up the budget meanwhile.
        candidates.sort_by_key(|it| {
            it.due.cause.is_voluntary() && it.pods.has_jobs_to_wait_for(view.ctx)
        });
        let waiting = self.drain_those_with_room(view, scan, &mut pass, removals, candidates);
        let requests = self.add_nodes(view, scan, &mut pass, removals, &waiting);
        for candidate in waiting.iter().filter(|it| it.due.is_imminent()) {
            self.drain_at_once(view, scan, removals, candidate);
        }
        requests
    }

    /// How many more of the group's nodes may be drained for maintenance. They count only against
    /// one another, or other drains would take the turn for which a node has been added.
    fn maintenance_slots(&self, view: View<'_, '_>, removals: &Removals, due: &Due<'_>) -> usize {
        let draining = self.nodes.iter().filter(|(node, status)| {
            status.notice == Some(Interruption::Maintenance)
                && status.group == due.managed.group.id
                && removals.is_active(node)
        });
        (view.ctx.settings.shrink.max_drain_parallelism as usize).saturating_sub(draining.count())
    }

    fn hold(&mut self, due: &Due<'_>, hold: impl Into<Option<ReplacementHold>>) {
        if let Some(status) = self.nodes.get_mut(due.managed.name()) {
            status.hold = hold.into();
        }
    }

    fn examine<'a>(
        &self,
        view: View<'_, 'a>,
        scan: &mut Scan<'_, 'a>,
        pass: &Pass<'_, 'a>,
        removals: &Removals,
        due: &Due<'a>,
    ) -> Result<Candidate<'a>, ReplacementHold> {
        let (ctx, managed) = (view.ctx, &due.managed);
        let kept = eligibility::veto(ctx, managed).or_else(|| removals.reason(managed.name()));
        if due.is_imminent() {
            let budgets = &mut scan.simulated.budgets;
            return Ok(Candidate {
                due: *due,
                pods: PodsToMove::as_far_as_allowed(ctx, scan.sim, managed.id, budgets),
                blocked: kept,
            });
        }
        let pods = kept.map_or_else(|| scan.simulated.pods(ctx, scan.sim, managed), Err);
        let pods = pods.and_then(|pods| pods.unfinished().map_or(Ok(pods), Err));
        if marks::shows_removal(managed.node) {
            return Err(ReplacementHold::Queued);
        }
        if due.cause.is_voluntary() {
            eligibility::unsettled(view, managed).map_or(Ok(()), Err)?;
            let stop = pass.rolls[managed.group_index].stop.clone();
            stop.map_or(Ok(()), Err)?;
            pass.allowance.check(managed.group_index)?;
        }
        let (pods, roll) = (pods?, &pass.rolls[managed.group_index]);
        if due.cause.is_voluntary() && roll.is_worse(view, scan.sim, managed, &pods.moving) {
            return Err(ReplacementHold::NewNodesFail);
        }
        scan.simulated.budgets.check(&pods.moving)?;
        self.check_repair_pace(view, due)?;
        let unready_time = managed.group.options.unready_time;
        let unready_time = unready_time.unwrap_or(ctx.settings.shrink.unready_time);
        if due.is_dead() && (scan.cut_off).keeps(view, managed.node.ready_changed, unready_time) {
            return Err(KeepReason::ClusterUnhealthy.into());
        }
        Ok(Candidate {
            due: *due,
            pods,
            blocked: None,
        })
    }

    fn check_repair_pace(&self, view: View<'_, '_>, due: &Due<'_>) -> Result<(), ReplacementHold> {
        if due.cause != ReplacementCause::Unhealthy {
            return Ok(());
        }
        match self.slowed.clone() {
            Some(hold)
                if (self.last_repair).is_some_and(|at| !view.ctx.has_come(at + SLOW_REPAIR)) =>
            {
                Err(hold)
            }
            _ => Ok(()),
        }
    }

    fn many_unhealthy(&self, view: View<'_, '_>) -> Option<ReplacementHold> {
        let (unhealthy, nodes) = (
            self.causes.unhealthy(),
            view.state.nodes.iter().count() as u32,
        );
        (unhealthy >= MANY_UNHEALTHY.0
            && f64::from(unhealthy) > f64::from(nodes) * MANY_UNHEALTHY.1)
            .then_some(ReplacementHold::ManyUnhealthy { unhealthy, nodes })
    }

    /// Gives their reasons to the due nodes that ordinary scale-down is not about to take.
    pub fn explain(&self, reasons: &mut KeepReasons) {
        for (node, status) in &self.nodes {
            let is_going =
                |it: &KeepReason| it.is_unneeded() || matches!(it, KeepReason::Removing { .. });
            if let Some(hold) = status
                .hold
                .clone()
                .filter(|_| !reasons.get(node).is_some_and(is_going))
            {
                let cause = status.cause;
                reasons.insert(node.clone(), KeepReason::DueForReplacement { cause, hold });
            }
        }
    }

    /// One for each group in which replacement has stopped for something that waiting may not fix.
    pub fn problems(&self) -> Vec<(GroupId, Problem)> {
        let mut problems = BTreeMap::new();
        for status in self.nodes.values() {
            if let Some(
                hold @ (ReplacementHold::NewNodesFail
                | ReplacementHold::DidNotHelp { .. }
                | ReplacementHold::CannotGrow { .. }
                | ReplacementHold::ManyUnhealthy { .. }),
            ) = &status.hold
            {
                problems
                    .entry(status.group.clone())
                    .or_insert_with(|| Problem {
                        severity: Severity::Warning,
                        code: "replacement-held",
                        message: format!("a node {}, but {hold}", status.cause),
                        fix: hold.fix().unwrap_or_default(),
                    });
            }
        }
        problems.into_iter().collect()
    }
}

/// What the budget leaves beside the drains under way. An image is tried on one node first.
fn allowance(
    view: View<'_, '_>,
    due: &[Due<'_>],
    rolls: &[Roll],
    removals: &Removals,
) -> Allowance {
    let mut allowance = Allowance::new(view);
    for Due { managed, cause, .. } in due {
        if cause.is_voluntary() && !rolls[managed.group_index].is_proven {
            allowance.limit(managed.group_index, 1);
        }
    }
    for Due { managed, cause, .. } in due {
        if cause.is_voluntary() && removals.is_active(managed.name()) {
            allowance.take(managed.group_index);
        }
    }
    allowance
}
