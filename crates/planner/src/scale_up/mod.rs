//! Scale-up: find every pending pod a node that exists, is coming, or is worth adding.

mod assignments;
mod batch;
mod binpack;
mod brakes;
mod buffers;
mod cluster_cost;
mod estimate;
mod existing;
mod expanders;
mod feasibility;
mod headroom;
mod misses;
mod nominations;
mod options;
mod passed_over;
mod pod_groups;
mod preemption;
mod priorities;
mod provisioning;
mod reasons;
mod requests;
mod routes;
mod scoring;
mod similar;
mod spare_nodes;
mod stopping;
mod unbound;

use std::{collections::BTreeSet, rc::Rc, time::Duration};

pub(crate) use batch::Batcher;
pub(crate) use buffers::pods as buffer_pods;
pub(crate) use headroom::pods as headroom_pods;
use plimsoll_model::{GroupId, ObjectKey, WaitReason};
use plimsoll_simulator::{NodeId, Simulation};
pub(crate) use priorities::PriorityConfig;
pub(crate) use requests::add_nodes;
use rustc_hash::FxHashSet;
pub(crate) use spare_nodes::keep_spare_nodes;

use self::{
    batch::Pending, expanders::Expanders, options::Expansion, pod_groups::PodGroup,
    unbound::Unbound,
};
use crate::{
    context::{Context, Output},
    memory::Memory,
    plan::Notice,
    report::Reasons,
    state::{ClusterState, ScaleUpResult},
    writes::GroupWrites,
};

/// Fit checks that one decision may spend on finding room, and again on estimating new nodes.
const WORK_BUDGET: u64 = 20_000_000;
/// The pause before a decision that ran out of budget goes on.
const BREATHER: Duration = Duration::from_millis(250);

/// What scale-up remembers between decisions.
pub(crate) struct ScaleUp {
    expanders: Expanders,
    /// When there are too many pod groups for one decision, those that nothing could be done for
    /// in this pass over them.
    tried: FxHashSet<ObjectKey>,
    unbound: Unbound,
    at_max_nodes: bool,
    pub requests: provisioning::Requests,
}

/// What every step of one scale-up reads.
#[derive(Clone, Copy)]
struct View<'s, 'a> {
    ctx: &'s Context<'a>,
    state: &'s ClusterState<'a>,
    pod_groups: &'s [PodGroup<'s>],
    /// The nodes on which this decision has placed other pods before these.
    taken: &'s BTreeSet<NodeId>,
}

impl ScaleUp {
    pub fn new(seed: u64) -> Self {
        Self {
            expanders: Expanders::new(seed),
            tried: FxHashSet::default(),
            unbound: Unbound::default(),
            at_max_nodes: false,
            requests: provisioning::Requests::default(),
        }
    }

    pub fn answer(&mut self, groups: Vec<GroupId>) {
        self.expanders.answer(groups);
    }

    /// Adds nodes for minimum sizes and for pending pods. The pods stay placed in the simulation, so
    /// that scale-down sees the cluster as it will be once they run.
    #[expect(
        clippy::too_many_arguments,
        reason = "a stage names all that it touches"
    )]
    pub fn run<'a>(
        &mut self,
        ctx: &Context<'a>,
        state: &ClusterState<'a>,
        pending: Pending<'_>,
        sim: &mut Simulation<'a>,
        memory: &mut Memory,
        writes: &mut GroupWrites,
        out: &mut Output,
    ) -> ScaleUpResult {
        let mut reasons = pending.excused;
        self.unbound.review(ctx, state);
        let mut pod_groups = PodGroup::gather(
            ctx.cluster_details,
            sim,
            &pending.pods,
            pending.headroom,
            &self.unbound,
            &mut reasons,
        );
        let requested: Vec<_> = (pending.requests.into_iter())
            .map(|request| {
                let pod_groups = request.pod_groups(ctx, sim);
                (request, pod_groups)
            })
            .collect();
        if !pending.gathering {
            let all = (pod_groups.iter()).chain(requested.iter().flat_map(|(_, it)| it));
            nominations::forget_scheduled(ctx, state, all, sim, memory);
        }
        let booked = provisioning::book(state, &requested, sim);
        let rationed = self.ration(ctx, state, &mut pod_groups, &mut reasons);
        let view = View {
            ctx,
            state,
            pod_groups: &pod_groups,
            taken: &booked,
        };

        for request in requests::for_minimum_sizes(ctx, state) {
            add_nodes(ctx, state, &request, sim, writes);
        }
        let (mut progress, awaiting) = existing::assign(view, memory, writes, sim);
        let mut feasibility = feasibility::check(view, &progress.unmet(), writes, sim);
        misses::judge(view, &progress, &feasibility, sim, memory);
        brakes::apply(
            view,
            &progress,
            memory,
            &self.unbound,
            sim,
            &mut feasibility,
        );
        let expansion = Expansion::new(view, memory, sim, writes, &mut progress).run(
            view,
            &feasibility,
            memory,
            &mut self.expanders,
            out,
        );
        if !expansion.unfinished {
            scoring::add_margin(view, &progress, &feasibility, sim, writes);
        }
        nominations::record(view, &progress, &feasibility, writes, memory);

        let mut up = ScaleUpResult::default();
        let explained = reasons::for_assigned(
            view,
            (&progress, &awaiting),
            sim,
            writes,
            &mut reasons,
            &mut up,
        );
        self.unbound.note(view, &progress, &awaiting, writes, sim);
        let mut at_max_nodes = false;
        for index in progress.unmet() {
            let unmet = reasons::for_unmet(view, index, &feasibility, &expansion, writes, sim);
            let pod_group = &pod_groups[index];
            if rationed && unmet.stuck {
                self.tried.insert(pod_group.sample().key.clone());
            }
            at_max_nodes |= unmet.at_max_nodes;
            up.needed.extend(unmet.needs);
            pod_group.give(
                &mut reasons,
                &pod_group.pods[explained[index]..],
                unmet.reason,
            );
        }
        up.awaited.extend(booked);
        let scene = provisioning::Scene {
            ctx,
            state,
            sim,
            memory,
            writes,
            expanders: &mut self.expanders,
            out,
            gathering: pending.gathering,
        };
        self.requests.serve(scene, &requested, &mut up);
        let newly = at_max_nodes && !self.at_max_nodes;
        self.at_max_nodes = at_max_nodes;
        let max_nodes = ctx.settings.limits.max_nodes.filter(|_| newly);
        out.notices
            .extend(max_nodes.map(|max| Notice::MaxNodesReached { max }));

        if expansion.unfinished && !self.expanders.is_waiting() {
            ctx.wake_at(ctx.now + BREATHER);
        } else if rationed {
            ctx.wake_at(ctx.now + ctx.settings.scan_interval);
        }
        self.expanders.forget_answer();
        up.gathering = pending.gathering;
        // The scheduler does not count a nominated pod towards the spread of its siblings.
        let nominated = (reasons.0.iter())
            .filter(|it| matches!(it.reason, WaitReason::Nominated { .. }))
            .flat_map(|it| it.pods.iter().filter_map(|key| ctx.cluster.pods.get(key)))
            .filter(|pod| !pod.spec.spread.is_empty());
        let unsettled = (pod_groups.iter().zip(&progress.left))
            .filter(|(pods, left)| pods.minds_peers() && (**left as usize) < pods.pods.len())
            .flat_map(|(pods, _)| pods.pods.iter().copied())
            .chain(nominated.map(|pod| &**pod))
            .filter_map(|pod| pod.policy.owner.clone());
        ScaleUpResult {
            unsettled: Rc::new(unsettled.collect()),
            waiting: reasons.0,
            reaching_zone: expansion.reaching_zone,
            ..up
        }
    }

    /// Bounds a decision in which nearly every pod is different. Pod groups that nothing could be
    /// done for go to the back, so that each has its turn. Returns whether any had to wait.
    fn ration(
        &mut self,
        ctx: &Context<'_>,
        state: &ClusterState<'_>,
        pod_groups: &mut Vec<PodGroup<'_>>,
        reasons: &mut Reasons,
    ) -> bool {
        let checks_each =
            ctx.cluster.nodes.len() + state.not_yet_usable.len() + 8 * state.groups.len() + 4000;
        let most = (WORK_BUDGET as usize / checks_each).max(100);
        if pod_groups.len() <= most {
            self.tried.clear();
            return false;
        }
        let was_tried = |pod_group: &PodGroup<'_>| self.tried.contains(&pod_group.sample().key);
        pod_groups.sort_by_key(was_tried);
        // This decision ends the pass, whatever comes of those that were never found stuck.
        if was_tried(&pod_groups[most]) {
            self.tried.clear();
        }
        for pod_group in pod_groups.split_off(most) {
            pod_group.give(reasons, &pod_group.pods, WaitReason::Queued);
        }
        pod_groups.sort_by_key(PodGroup::tier);
        true
    }
}
