//! Scale-down: which nodes can go, and seeing them out.
//!
//! Removals under way are checked afresh and moved on in every decision. Once in a scan interval
//! every node is looked at, and those that have been unneeded for long enough begin to go. All
//! what-ifs are rolled back, so the stages after this one see the simulation as it was.

mod consolidation;
mod cut_off;
mod deletion_cost;
mod disruption;
mod drainability;
mod due;
mod eligibility;
mod removal;
mod replacement;
mod scan;
mod simulate;
mod timers;
mod unfit;
mod unneeded;
mod zone_cost;

use std::{collections::BTreeMap, sync::Arc};

use plimsoll_model::{Effect, GroupId, KeepReason, Name, Pod, PodRole, Problem, Taint, Time, keys};
use plimsoll_simulator::Simulation;

use self::{
    consolidation::Consolidator, cut_off::CutOff, deletion_cost::DeletionCosts, due::DueNodes,
    removal::Removals, simulate::RemovalSimulation, timers::Timers, unneeded::Backlog,
};
use crate::{
    context::{Context, Output},
    plan::{Action, Outcome},
    state::{ClusterState, ManagedNode, ScaleDownResult, ScaleUpResult},
    stored::v1,
    writes::GroupWrites,
};

type KeepReasons = BTreeMap<Name, KeepReason>;

/// What scale-down remembers between decisions.
#[derive(Default)]
pub(crate) struct ScaleDown {
    removals: Removals,
    timers: Timers,
    backlog: Backlog,
    consolidator: Consolidator,
    due: DueNodes,
    deletion_costs: DeletionCosts,
    scanned: Option<Time>,
    cut_off: CutOff,
    kept: Arc<KeepReasons>,
    /// What the last scan found for the operator to fix.
    problems: Vec<(GroupId, Problem)>,
}

/// What every step of one scale-down reads.
#[derive(Clone, Copy)]
struct View<'s, 'a> {
    ctx: &'s Context<'a>,
    state: &'s ClusterState<'a>,
    up: &'s ScaleUpResult,
}

/// What the steps of one scale-down change.
struct Scan<'s, 'a> {
    sim: &'s mut Simulation<'a>,
    /// Holds the removals that are under way or certain to follow.
    simulated: RemovalSimulation<'a>,
    writes: &'s mut GroupWrites,
    out: &'s mut Output,
    reasons: KeepReasons,
    cut_off: CutOff,
}

impl Scan<'_, '_> {
    fn keep(&mut self, managed: &ManagedNode<'_>, reason: KeepReason) {
        self.reasons.insert(managed.name().clone(), reason);
    }
}

impl ScaleDown {
    pub fn is_removing(&self, node: &Name) -> bool {
        self.removals.contains(node)
    }

    /// Closes the nodes whose removal has begun, though the watch has yet to show their taints.
    pub fn show_sent_taints(&self, sim: &mut Simulation<'_>) {
        let key = keys::TO_BE_DELETED_TAINT;
        for node in self
            .removals
            .nodes()
            .filter(|it| self.removals.is_active(it))
        {
            if let Some(id) = sim
                .node_id(node)
                .filter(|id| sim.node(*id).taint(key).is_none())
            {
                sim.taint_node(id, Taint::new(key, "", Effect::NoSchedule));
            }
        }
    }

    /// The pods that wait for a new node to move to. That is not usable until it has what they ask for.
    pub fn pods_to_move<'a>(&self, ctx: &Context<'a>) -> Vec<&'a Pod> {
        // Before the first scan it is not known which nodes are due.
        let any = self.scanned.is_none() && ctx.options.replacement.is_enabled();
        let replaced = self.consolidator.waiting();
        if !any && self.due.is_empty() && replaced.is_empty() {
            return Vec::new();
        }
        let is_to_go = |node: &Name| any || self.due.contains(node) || replaced.contains(node);
        (ctx.cluster.pods.values().map(|pod| &**pod))
            .filter(|pod| pod.policy.role == PodRole::Workload && pod.node().is_some_and(is_to_go))
            .collect()
    }

    pub fn run<'a>(
        &mut self,
        ctx: &Context<'a>,
        state: &ClusterState<'a>,
        up: &ScaleUpResult,
        sim: &mut Simulation<'a>,
        writes: &mut GroupWrites,
        out: &mut Output,
    ) -> ScaleDownResult {
        let view = View { ctx, state, up };
        // A decision that comes too soon asks for another, as whatever caused it may matter here.
        let scan_due = (self.scanned)
            .is_none_or(|at| ctx.now < at || ctx.has_come(at + ctx.settings.scan_interval))
            || self.due.has_news(view);
        let mut replacements = Vec::new();
        if self.scanned.is_none() {
            self.timers.restore(ctx, sim);
        }
        if scan_due || !self.removals.is_empty() {
            let checkpoint = sim.checkpoint();
            let simulated = RemovalSimulation::new(view, sim, writes.totals(), |node| {
                self.timers.since(&node.name).is_some() || self.due.contains(&node.name)
            });
            let mut scan = Scan {
                cut_off: self.cut_off,
                sim,
                simulated,
                writes,
                out,
                reasons: KeepReasons::new(),
            };
            self.removals.advance(view, &mut scan);
            if scan_due {
                replacements.extend(self.scan(view, &mut scan));
                self.kept = Arc::new(scan.reasons);
                self.scanned = Some(ctx.now);
            }
            sim.rollback(checkpoint);
            self.show_removals();
        }
        out.problems.extend(self.problems.iter().cloned());
        ScaleDownResult {
            kept: self.kept.clone(),
            replacements,
        }
    }

    /// Leaves every timer and removal as it is, while a watch is stale.
    pub fn hold(&mut self, ctx: &Context<'_>) -> ScaleDownResult {
        let held = |node: &Name| (node.clone(), KeepReason::StaleWatch);
        self.kept = Arc::new(ctx.cluster.nodes.keys().map(held).collect());
        self.show_removals();
        ScaleDownResult {
            kept: self.kept.clone(),
            replacements: Vec::new(),
        }
    }

    /// Removals move on between scans, and their reasons with them.
    fn show_removals(&mut self) {
        for node in self.removals.nodes() {
            if let Some(reason) =
                (self.removals.reason(node)).filter(|reason| self.kept.get(node) != Some(reason))
            {
                Arc::make_mut(&mut self.kept).insert(node.clone(), reason);
            }
        }
    }

    pub fn record(&mut self, action: &Action, outcome: &Outcome, now: Time) {
        self.removals.record(action, outcome, now);
    }

    pub fn hand_over(&self) -> Vec<Action> {
        self.removals.hand_over()
    }

    pub fn to_stored(&self) -> v1::Pace {
        self.consolidator.limits.to_stored()
    }

    pub fn restore(&mut self, stored: v1::Pace) {
        self.consolidator.limits.restore(stored);
    }
}
