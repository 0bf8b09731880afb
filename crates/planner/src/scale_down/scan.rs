//! One look at every node: what keeps it, and which removals begin.

use std::{collections::BTreeSet, time::Duration};

use plimsoll_model::{Blocker, KeepReason, Placement, PodRole, RemovalStep};

use super::{
    ScaleDown, Scan, View, eligibility,
    removal::{self, Pauses, WorkloadBackoff, marks},
    simulate::Urgency,
    unfit::{self, Unfit},
    unneeded::{self, Candidate},
    zone_cost,
};
use crate::{
    context::OVERTIME,
    member::{self, Phase},
    state::{ManagedNode, NodeRequest},
};

/// How long room is held for a pod on which no scheduler has given a verdict.
const UNJUDGED_HOLD: Duration = Duration::from_mins(1);
/// How long an unready node waits for others to go first, so that its zone can spare it.
const ZONE_TURN: Duration = Duration::from_mins(2);
/// In an outage that made the cluster unhealthy, the time between removals of nodes that had pods. Were only the network
/// to the control plane down, those pods would still be serving.
const UNHEALTHY_PACE: Duration = Duration::from_mins(1);

impl ScaleDown {
    /// Returns the nodes that replacements need.
    pub(super) fn scan<'a>(
        &mut self,
        view: View<'_, 'a>,
        scan: &mut Scan<'_, 'a>,
    ) -> Vec<NodeRequest> {
        let (ctx, pauses) = (view.ctx, self.removals.pauses(view));
        self.cut_off.review(view, scan.sim);
        scan.cut_off = self.cut_off;
        hold_room_for_new_pods(view, scan);
        hold_room_for_pods_of_leaving_nodes(view, scan);
        self.removals.adopt(view, scan);
        self.removals.collect_released_pods(ctx, scan.out);
        self.consolidator.advance(view, scan, &mut self.removals);
        let mut requests = self.due.scan(view, scan, &mut self.removals);

        let candidates = self.candidates(view, scan);
        let unneeded = unneeded::find(
            ctx,
            scan.sim,
            &scan.simulated,
            candidates,
            &self.timers,
            &mut self.backlog,
            &mut scan.reasons,
        );
        self.stop_timers(view, scan);
        let mut waiting = Vec::new();
        for candidate in unneeded {
            if let Err(reason) = self.remove_if_due(view, scan, &pauses, &candidate) {
                scan.keep(&candidate.managed, reason);
                waiting.push(candidate);
            }
        }
        if !self.due.is_under_way() {
            let removals = &mut self.removals;
            requests.extend((self.consolidator).search(view, scan, removals, &pauses, &waiting));
        }
        self.publish_timers(view, scan);
        self.deletion_costs.publish(view, scan);
        self.problems = zone_cost::problems(view, scan);
        self.problems.extend(self.due.problems());
        self.due.explain(&mut scan.reasons);
        requests
    }

    fn publish_timers<'a>(&mut self, view: View<'_, 'a>, scan: &mut Scan<'_, 'a>) {
        let settled = |managed: &ManagedNode<'_>| {
            managed.phase != Phase::Leaving
                && !self.removals.contains(managed.name())
                && !marks::shows_removal(managed.node)
        };
        // The scheduler favours empty nodes, and a drained pod that took the reserve would have it bought again.
        let is_reserve = |managed: &ManagedNode<'_>| {
            view.up.spare_nodes.contains(&managed.id)
                || scan.reasons.get(managed.name()) == Some(&KeepReason::Headroom)
        };
        let soon_gone: BTreeSet<_> = self.due.soon_gone().collect();
        let shown = view.state.nodes.iter().filter(settled).map(|managed| {
            (
                managed,
                is_reserve(&managed) || soon_gone.contains(managed.name()),
            )
        });
        self.timers.publish(view.ctx, scan.out, shown);
    }

    /// Returns the nodes that may go if their pods find room, and gives every other its reason.
    fn candidates<'a>(&self, view: View<'_, 'a>, scan: &mut Scan<'_, 'a>) -> Vec<Candidate<'a>> {
        let mut candidates = Vec::new();
        for node in view.ctx.cluster.nodes.keys() {
            let verdict = match (self.removals.reason(node), view.state.nodes.get(node)) {
                (Some(reason), _) => Err(reason),
                (None, None) => Err(KeepReason::Unmanaged),
                (None, Some(_)) if scan.reasons.contains_key(node) => continue,
                (None, Some(_)) if self.removals.contains(node) => Err(KeepReason::NotExamined),
                (None, Some(managed)) => examine(view, scan, managed, &self.removals.backoff),
            };
            match verdict {
                Ok(candidate) => candidates.push(candidate),
                Err(reason) => drop(scan.reasons.insert(node.clone(), reason)),
            }
        }
        candidates
    }

    /// Stops the timers of the nodes that have been given a reason to stay.
    fn stop_timers(&mut self, view: View<'_, '_>, scan: &mut Scan<'_, '_>) {
        let ctx = view.ctx;
        for (node, reason) in &scan.reasons {
            match reason {
                // It serves no pod. It stays only until its group's launches have landed.
                KeepReason::Awaited
                    if (view.state.nodes.get(node))
                        .is_some_and(|it| it.is_unready() && !view.up.awaited.contains(&it.id)) => {
                }
                // Each drain empties budgets for a while, and that must not send its neighbours back to the start.
                KeepReason::Blocked {
                    by: Blocker::Budget { .. } | Blocker::SoleReplica,
                    ..
                }
                | KeepReason::NotExamined => self.timers.doubt(node, ctx),
                KeepReason::Unmanaged => self.timers.disown(node, ctx, scan.out),
                KeepReason::Blocked {
                    by: Blocker::SystemPod { until },
                    ..
                } => {
                    ctx.wake_at(*until);
                    self.timers.stop(node);
                }
                _ => self.timers.stop(node),
            }
        }
    }

    fn remove_if_due<'a>(
        &mut self,
        view: View<'_, 'a>,
        scan: &mut Scan<'_, 'a>,
        pauses: &Pauses,
        candidate: &Candidate<'a>,
    ) -> Result<(), KeepReason> {
        let (ctx, Candidate { managed, pods, .. }) = (view.ctx, candidate);
        let (settings, options) = (ctx.settings, &managed.group.options);
        let since = self.timers.confirm(managed.node, ctx.now);
        let (until, early) = if managed.phase == Phase::Ready {
            let until = since
                + options
                    .unneeded_time
                    .unwrap_or(settings.shrink.unneeded_time);
            (until, KeepReason::Unneeded { since, until })
        } else {
            let until = since + options.unready_time.unwrap_or(settings.shrink.unready_time);
            (until, KeepReason::Unready { since, until })
        };
        if candidate.unfit == Some(Unfit::MayBeStarting) {
            return Err(KeepReason::Starting);
        }
        let is_empty = member::is_empty(scan.sim, managed.id);
        // Demand that had failed can be filled late, after another group has taken its place.
        let is_excess = is_empty
            && managed.phase == Phase::Ready
            && view.state.groups[managed.group_index].last_failed.is_some()
            && scan.simulated.minimums.is_over_limit();
        if !is_excess && !view.up.surplus.contains(&managed.id) {
            if !ctx.has_come(until) {
                return Err(early);
            }
            if let Some((until, after)) = pauses.holding(ctx, managed, until) {
                ctx.wake_at(until);
                return Err(KeepReason::Cooldown { after, until });
            }
        }
        if self.cut_off.keeps(view, since, until.since(since)) {
            return Err(KeepReason::ClusterUnhealthy);
        }
        if !view.state.healthy && !is_empty && !pods.moving.is_empty() {
            return Err(KeepReason::ClusterUnhealthy);
        }
        if self.cut_off.is_outage
            && managed.is_unready()
            && !is_empty
            && (self.removals.last_begun()).is_some_and(|at| !ctx.has_come(at + UNHEALTHY_PACE))
        {
            return Err(match view.state.healthy {
                true => KeepReason::Queued,
                false => KeepReason::ClusterUnhealthy,
            });
        }
        if managed.is_unready()
            && !candidate.replaced
            && scan.simulated.minimums.check(managed).is_err()
            && !ctx.has_come(until + ZONE_TURN)
        {
            return Err(KeepReason::Queued);
        }
        pods.unfinished().map_or(Ok(()), Err)?;
        if !self.removals.has_slot(ctx, pods) {
            return Err(KeepReason::Queued);
        }
        // The scan found that it can go, so a refusal here means only that others must go first.
        let urgency = match candidate.replaced && !managed.is_unready() {
            true => Urgency::MayReplace,
            false => Urgency::Ordinary,
        };
        self.removals
            .begin(
                ctx,
                scan,
                managed,
                pods,
                (removal::cause(managed, pods), urgency),
            )
            .map_err(|_| KeepReason::Queued)?;
        self.timers.stop(managed.name());
        Ok(())
    }
}

fn examine<'a>(
    view: View<'_, 'a>,
    scan: &mut Scan<'_, 'a>,
    managed: ManagedNode<'a>,
    backoff: &WorkloadBackoff,
) -> Result<Candidate<'a>, KeepReason> {
    let ctx = view.ctx;
    eligibility::bar(view, &managed).map_or(Ok(()), Err)?;
    if marks::shows_removal(managed.node) {
        return Err(KeepReason::Removing {
            step: RemovalStep::Tainting,
        });
    }
    if view.up.spare_nodes.contains(&managed.id) {
        return Err(KeepReason::Headroom);
    }
    // A pod that is stuck shutting down stops counting at a time that no watch announces.
    let now = ctx.now;
    let overdue = scan
        .sim
        .terminating_on(managed.id)
        .iter()
        .filter_map(|pod| Some([pod.deleted? + OVERTIME, ctx.abandon_time(pod)?]))
        .flatten()
        .filter(|at| *at > now)
        .min();
    overdue.into_iter().for_each(|at| ctx.wake_at(at));
    let utilization = eligibility::utilization(ctx, scan.sim, &managed);
    let unfit = unfit::judge(view, scan.sim, &managed);
    if unfit.is_none() {
        utilization.excess().map_or(Ok(()), Err)?;
    }
    let mut candidate = Candidate::new(ctx, scan, managed, utilization.share, backoff)?;
    candidate.unfit = unfit;
    let group = &view.state.groups[managed.group_index];
    let mut nodes = group.members.iter().filter_map(|it| it.node);
    // With no busy node, uneven zones cost nothing.
    candidate.replaced = group.surplus_past_max() == Some(managed.instance)
        && nodes.all(|(id, _)| member::is_empty(scan.sim, id));
    Ok(candidate)
}

/// The cloud is terminating their nodes without a drain, so they are about to need others.
fn hold_room_for_pods_of_leaving_nodes<'a>(view: View<'_, 'a>, scan: &mut Scan<'_, 'a>) {
    for managed in view
        .state
        .nodes
        .iter()
        .filter(|it| it.phase == Phase::Leaving)
    {
        for pod in scan.sim.pods_on(managed.id).to_vec() {
            if pod.policy.role == PodRole::Workload
                && pod.policy.owner.is_some()
                && pod.deleted.is_none()
                && !view.ctx.is_expendable(pod)
            {
                scan.sim.evict(pod);
                scan.simulated.destinations.hold(scan.sim, pod);
            }
        }
    }
}

/// The scheduler is about to place these, among them the replacements of pods just evicted.
fn hold_room_for_new_pods<'a>(view: View<'_, 'a>, scan: &mut Scan<'_, 'a>) {
    let ctx = view.ctx;
    for &pod in &ctx.unbound {
        match &pod.placement {
            Placement::Unjudged
                if !ctx.is_expendable(pod)
                    && pod.deleted.is_none()
                    && !ctx.has_come(pod.created + UNJUDGED_HOLD) =>
            {
                scan.simulated.destinations.hold(scan.sim, pod);
            }
            Placement::Nominated(node) => {
                // On a dead node its victims never stop.
                if let Some(managed) = view.state.nodes.get(node).filter(|it| !it.is_unready()) {
                    scan.keep(&managed, KeepReason::Awaited);
                    // Scale-up has found it another node. Until it has that, the scheduler keeps its room here.
                    if !(scan.sim.pods_on(managed.id).iter()).any(|it| it.uid == pod.uid) {
                        scan.simulated.destinations.close(managed.id);
                    }
                }
            }
            _ => {}
        }
    }
}
