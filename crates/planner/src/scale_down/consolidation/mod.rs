//! Consolidation: replacing nodes with cheaper ones, one replacement at a time.
//!
//! Every replacement that goes as planned lowers the cost, so they cannot go round in a circle. What
//! could is one that does not go as planned, and each of those makes Plimsoll wait longer.

mod limits;
mod moves;
mod search;

use std::{collections::BTreeMap, time::Duration};

use plimsoll_model::{KeepReason, Name, Time};

use self::{
    limits::ConsolidationLimits,
    moves::Moves,
    search::{ConsolidationOption, Cursor, Search, Target},
};
use super::{
    Scan, View,
    disruption::Allowance,
    drainability, eligibility,
    removal::{Pauses, Removals},
    replacement::{Ending, Replacement},
    unneeded::Candidate,
};
use crate::{
    member::{self, Phase},
    plan::{GrowCause, Notice, RemovalCause},
    state::{ManagedNode, NodeRequest},
};

const SEARCH_INTERVAL: Duration = Duration::from_mins(1);
/// How long a node is left out after a replacement of it came to nothing.
const NODE_REST: Duration = Duration::from_hours(6);
const SETTLING: Duration = Duration::from_mins(2);

#[derive(Default)]
pub(super) struct Consolidator {
    pub limits: ConsolidationLimits,
    moves: Moves,
    current: Option<Replacement>,
    resting: BTreeMap<Name, Time>,
    searched: Option<Time>,
    cursor: Cursor,
}

impl Consolidator {
    /// The nodes of the current replacement that have yet to be drained.
    pub fn waiting(&self) -> &[Name] {
        self.current.as_ref().map_or(&[], Replacement::waiting)
    }

    /// Takes the current replacement further.
    pub fn advance<'a>(
        &mut self,
        view: View<'_, 'a>,
        scan: &mut Scan<'_, 'a>,
        removals: &mut Removals,
    ) {
        let Some(current) = &mut self.current else {
            return;
        };
        let (now, before) = (view.ctx.now, current.drains_begun());
        let ending = current.advance(view, scan, removals);
        self.limits.drained(current.drains_begun() - before, now);
        if matches!(ending, Some(Ending::ScaleUpFailed | Ending::Abandoned(..))) {
            // The nodes that it added show as idle only in a later scan.
            self.searched = Some(now);
        }
        let mut nodes = current.waiting().to_vec();
        let why = match ending {
            None => return,
            Some(Ending::Completed) => {
                self.limits.completed();
                None
            }
            Some(Ending::PodsLeftPending) => {
                self.limits.left_pods_pending(now);
                Some("pods that it moved found no room".to_owned())
            }
            Some(Ending::ScaleUpFailed) => Some("its new nodes did not come".to_owned()),
            Some(Ending::Abandoned(left, reason)) => {
                (self.resting).extend(left.iter().map(|node| (node.clone(), now + NODE_REST)));
                nodes = left;
                Some(reason.to_string())
            }
        };
        (scan.out.notices).extend(why.map(|why| Notice::ConsolidationAbandoned { nodes, why }));
        self.current = None;
    }

    /// Begins a replacement, if one is allowed and worth making, and returns the nodes that it
    /// needs. `unneeded` are the nodes that ordinary scale-down will take in its own time.
    pub fn search<'a>(
        &mut self,
        view: View<'_, 'a>,
        scan: &mut Scan<'_, 'a>,
        removals: &mut Removals,
        pauses: &Pauses,
        unneeded: &[Candidate<'a>],
    ) -> Option<NodeRequest> {
        let ctx = view.ctx;
        if !ctx.settings.shrink.consolidation.enabled || self.current.is_some() {
            return None;
        }
        (self.resting)
            .retain(|node, until| ctx.cluster.nodes.contains_key(node) && !ctx.has_come(*until));
        let allowance = self.limits.allowance(view, scan.writes)?;
        if (self.searched).is_some_and(|at| !ctx.has_come(at + SEARCH_INTERVAL)) {
            return None;
        }
        // It may be for a move that an earlier leader began, and lack a driver that the pods need.
        let is_just_added = |it: ManagedNode<'_>| {
            member::is_empty(scan.sim, it.id) && !ctx.has_come(it.node.created + SETTLING)
        };
        if view.state.nodes.iter().any(is_just_added) {
            return None;
        }
        self.searched = Some(ctx.now);
        self.moves.review(view);
        let candidates = self.candidates(view, scan, removals, pauses);

        let (checkpoint, before) = (scan.sim.checkpoint(), scan.simulated.clone());
        let mut idle = Vec::new();
        for Candidate { managed, pods, .. } in unneeded {
            if pods.is_empty()
                && managed.phase == Phase::Ready
                && !scan.simulated.destinations.has_moved_pods(managed.id)
            {
                idle.push(*managed);
                scan.simulated.destinations.close(managed.id);
            } else if scan
                .simulated
                .foresee(scan.sim, managed, &pods.moving)
                .is_err()
            {
                scan.simulated.destinations.close(managed.id);
            }
        }
        let option = Search::new(view, &self.moves, idle, allowance).best(
            view,
            scan,
            candidates,
            &mut self.cursor,
        );
        scan.sim.rollback(checkpoint);
        scan.simulated = before;

        if option.is_none() && self.cursor != Cursor::default() {
            ctx.wake_at(ctx.now + SEARCH_INTERVAL);
        }
        self.begin(view, scan, removals, &option?)
    }

    /// The nodes that only their load keeps.
    fn candidates<'a>(
        &self,
        view: View<'_, 'a>,
        scan: &mut Scan<'_, 'a>,
        removals: &Removals,
        pauses: &Pauses,
    ) -> Vec<Candidate<'a>> {
        let ctx = view.ctx;
        let min_age = ctx.settings.shrink.consolidation.min_node_age;
        let (mut candidates, allowance) = (Vec::new(), Allowance::new(view));
        for managed in view.state.nodes.iter() {
            let loaded = matches!(
                scan.reasons.get(managed.name()),
                Some(KeepReason::Busy { .. } | KeepReason::NoRoom { .. })
            );
            if !loaded
                || managed.phase != Phase::Ready
                || self.resting.contains_key(managed.name())
                || removals.contains(managed.name())
                || allowance.check(managed.group_index).is_err()
            {
                continue;
            }
            let pause = pauses.end(managed.group_index);
            if ctx.has_come(
                pause
                    .unwrap_or_default()
                    .max(managed.node.created + min_age),
            ) {
                let share = eligibility::utilization(ctx, scan.sim, &managed).share;
                let candidate = Candidate::new(ctx, scan, managed, share, &removals.backoff);
                candidates.extend(candidate.ok().filter(|Candidate { pods, .. }| {
                    pods.finishing.is_empty()
                        && self.moves.allow(ctx, &pods.moving)
                        && !pods.moving.iter().any(|pod| drainability::loses_work(pod))
                }));
            }
        }
        candidates
    }

    fn begin<'a>(
        &mut self,
        view: View<'_, 'a>,
        scan: &mut Scan<'_, 'a>,
        removals: &mut Removals,
        option: &ConsolidationOption<'_>,
    ) -> Option<NodeRequest> {
        let names: Vec<&str> = option
            .old
            .iter()
            .map(|managed| managed.name().as_str())
            .collect();
        for managed in &option.old {
            self.moves.note(scan.sim.pods_on(managed.id), view.ctx.now);
        }
        let request = match option.target {
            Target::Nothing | Target::Idle(_) => None,
            Target::New { group, nodes } => Some(NodeRequest {
                group,
                count: nodes,
                zone: None,
                cause: GrowCause::Consolidation,
                why: format!(
                    "{:.0}% cheaper than {}",
                    option.saved_share() * 100.0,
                    names.join(", ")
                ),
            }),
        };
        let replacement = Replacement::new(
            view,
            &option.old,
            request.as_ref(),
            RemovalCause::Consolidated,
        );
        let replacement = self.current.insert(replacement);
        match &request {
            Some(request) => {
                replacement.explain_waiting(scan);
                self.limits.requested(&view.state.groups[request.group].id);
            }
            None => self.advance(view, scan, removals),
        }
        request
    }
}
