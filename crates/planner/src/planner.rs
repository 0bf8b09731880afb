//! The planner: one decision after another, and the memory between them.

use std::{collections::BTreeSet, sync::Arc};

use plimsoll_model::{
    Cluster, Conventions, CsiDriver, Group, GroupId, InstanceId, Node, NodeDetails, Pod, Time, keys,
};
use plimsoll_simulator::Survey;

use crate::{
    cleanup,
    context::{Context, Output},
    grace::GracePeriods,
    inputs::Inputs,
    memory::Memory,
    plan::{Action, Decision, Notice, Outcome, Plan},
    report::{GroupReport, LearnedFact, Report},
    scale_down::ScaleDown,
    scale_up::{self, Batcher, PriorityConfig, ScaleUp},
    settings::{Options, Settings},
    state::{self, ClusterState, GroupState, ScaleDownResult, ScaleUpResult, Totals},
    stored::{self, RestoreError, v1},
    templates::TemplateStore,
    writes::GroupWrites,
};

pub struct Planner {
    settings: Settings,
    options: Options,
    conventions: Conventions,
    headroom: Vec<Pod>,
    priorities: PriorityConfig,
    batcher: Batcher,
    templates: TemplateStore,
    memory: Memory,
    grace_periods: GracePeriods,
    scale_up: ScaleUp,
    scale_down: ScaleDown,
    report: Report,
}

impl Planner {
    /// The seed breaks ties between equally good groups.
    pub fn new(settings: Settings, conventions: Conventions, seed: u64) -> Self {
        Self::with_options(settings, Options::default(), conventions, seed)
    }

    /// The same, with the settings that [`Settings`] has no field for.
    pub fn with_options(
        mut settings: Settings,
        options: Options,
        conventions: Conventions,
        seed: u64,
    ) -> Self {
        settings.taints.adopt(&conventions);
        Self {
            headroom: scale_up::headroom_pods(&settings.shrink.headroom),
            settings,
            options,
            conventions,
            priorities: PriorityConfig::default(),
            batcher: Batcher::default(),
            templates: TemplateStore::default(),
            memory: Memory::default(),
            grace_periods: GracePeriods::default(),
            scale_up: ScaleUp::new(seed),
            scale_down: ScaleDown::default(),
            report: Report {
                healthy: true,
                ..Report::default()
            },
        }
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Decides what to do.
    pub fn decide(&mut self, inputs: Inputs<'_>) -> Decision {
        if inputs.at_once {
            self.answer(Vec::new());
        }
        let (memory, templates) = (&mut self.memory, &mut self.templates);
        let mut out = Output::default();
        let priorities = self
            .priorities
            .follow(inputs.cluster, &self.settings.grow, &mut out);
        let cutoff = self.settings.expendable_cutoff;
        let survey = Survey::new(inputs.cluster, inputs.cluster_details, cutoff);
        (self.grace_periods).update(&inputs, survey.terminating(), &self.settings.shrink);
        let settings = (&self.settings, &self.options);
        let ctx = &Context::new(
            inputs,
            &survey,
            settings,
            &self.grace_periods,
            &self.conventions,
            priorities,
        );
        let out = &mut out;

        let headroom = [&self.headroom[..], &scale_up::buffer_pods(ctx)].concat();
        let mut pending = self.batcher.admit(ctx, &headroom, &inputs);
        pending.requests = self.scale_up.requests.review(ctx, out);
        let needing_nodes = [&pending.pods[..], &self.scale_down.pods_to_move(ctx)].concat();
        let pods = (&needing_nodes[..], &pending.simulated_pods()[..]);
        let (state, mut sim) =
            state::build(ctx, survey, inputs.groups, pods, memory, templates, out);
        let (state, sim) = (&state, &mut sim);
        self.scale_down.show_sent_taints(sim);
        out.notices.extend(turned_unhealthy(&self.report, state));
        let mut writes = GroupWrites::new(state, memory);

        let mut up = self
            .scale_up
            .run(ctx, state, pending, sim, memory, &mut writes, out);
        let is_removing = |node: &_| self.scale_down.is_removing(node);
        scale_up::keep_spare_nodes(ctx, state, is_removing, sim, memory, &mut writes, &mut up);
        let down = if inputs.stale_watch {
            self.scale_down.hold(ctx)
        } else {
            cleanup::run(ctx, state, memory, &up, &mut writes, out);
            self.scale_down.run(ctx, state, &up, sim, &mut writes, out)
        };
        for request in &down.replacements {
            scale_up::add_nodes(ctx, state, request, sim, &mut writes);
        }
        writes.into_actions(state, out);

        self.report = report(ctx, state, memory, up, down, out);
        memory.sent(&out.actions, ctx.now);
        let decision = Decision {
            fresh_checks: std::mem::take(&mut out.fresh_checks),
            pod_edits: std::mem::take(&mut out.pod_edits),
            passed_over: std::mem::take(&mut out.passed_over),
            utilization: std::mem::take(&mut out.utilization),
            request_updates: std::mem::take(&mut out.request_updates),
            plan: std::mem::take(out).into_plan(ctx),
        };
        self.grace_periods.sent(&decision.plan.actions);
        decision
    }

    /// [`Self::decide`] with nothing but the cluster, the groups and the time.
    pub fn plan(&mut self, cluster: &Cluster, groups: &[Arc<Group>], now: Time) -> Plan {
        self.decide(Inputs::new(cluster, groups, now)).plan
    }

    /// The same, without waiting for more pods or for an outside expander.
    pub fn plan_once(&mut self, cluster: &Cluster, groups: &[Arc<Group>], now: Time) -> Plan {
        let mut inputs = Inputs::new(cluster, groups, now);
        inputs.at_once = true;
        self.decide(inputs).plan
    }

    /// Tells the planner what came of an action.
    pub fn record(&mut self, action: &Action, outcome: &Outcome, now: Time) {
        self.memory.record(action, outcome, now);
        self.grace_periods.record(action, outcome);
        self.scale_down.record(action, outcome, now);
    }

    /// The edits to make as this leader stops. The next may be Cluster Autoscaler, which undoes a
    /// removal's taint and cordon but knows nothing of its load balancer label.
    pub fn hand_over(&self) -> Vec<Action> {
        self.scale_down.hand_over()
    }

    /// Answers [`Plan::question`] with the groups to keep. Naming none keeps all.
    pub fn answer(&mut self, groups: Vec<GroupId>) {
        self.scale_up.answer(groups);
    }

    /// The state of things after the last decision.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Purchases, backoffs and the like. Store this before carrying out a plan's writes to groups.
    pub fn intents(&self) -> String {
        let lease = v1::Lease {
            groups: self.memory.to_stored(),
            pace: self.scale_down.to_stored(),
        };
        lease.into_text()
    }

    /// Takes over from the leader that stored these [`Self::intents`].
    pub fn restore_intents(&mut self, text: &str, now: Time) -> Result<(), RestoreError> {
        let lease: v1::Lease = stored::read(text)?;
        self.memory = Memory::from_stored(lease.groups, now);
        self.scale_down.restore(lease.pace);
        Ok(())
    }

    /// The groups in which a purchase has yet to become nodes. A decision without one of them would
    /// buy those nodes again elsewhere.
    pub fn awaited_groups(&self) -> impl Iterator<Item = &GroupId> {
        self.memory.awaited()
    }

    /// The instances whose scale-in protection the provider has yet to lift, by group.
    pub fn temporarily_protected(&self) -> impl Iterator<Item = (&GroupId, &BTreeSet<InstanceId>)> {
        self.memory.temporarily_protected()
    }

    /// What real nodes have shown about each group.
    pub fn learned(&self) -> String {
        stored::write(&self.templates.to_stored())
    }

    /// The same for one group of the last decision, fact by fact.
    pub fn learned_facts(&self, group: &GroupId) -> Vec<LearnedFact> {
        self.templates.facts(group, &self.settings.health)
    }

    /// The next node of a group of the last decision, zone by zone as in its report, with the
    /// devices, features and CSI drivers that it is expected to have.
    pub fn next_nodes(&self, group: &GroupId) -> Vec<(Node, Vec<CsiDriver>, NodeDetails)> {
        self.templates.next_nodes(group)
    }

    pub fn restore_learned(&mut self, text: &str) -> Result<(), RestoreError> {
        self.templates = TemplateStore::from_stored(stored::read(text)?);
        Ok(())
    }
}

fn turned_unhealthy(last: &Report, state: &ClusterState<'_>) -> Option<Notice> {
    (last.healthy && !state.healthy).then(|| Notice::ClusterUnhealthy {
        unready: state.counts.unready,
        total: state.counts.registered(),
    })
}

fn report(
    ctx: &Context<'_>,
    state: &ClusterState<'_>,
    memory: &Memory,
    up: ScaleUpResult,
    down: ScaleDownResult,
    out: &Output,
) -> Report {
    let report = |group: &GroupState<'_>| {
        let found = out.problems.iter().filter(|(id, _)| *id == group.id);
        GroupReport {
            id: group.id.clone(),
            min: group.min,
            max: group.max,
            desired: group.desired,
            healthy: group.healthy,
            counts: group.counts,
            arriving: group.upcoming.len() as u32,
            unfilled: group.failed_units,
            backoffs: (memory[&group.id].backoffs(ctx.now).into_iter())
                .chain(
                    memory[&group.id]
                        .registrations
                        .zones
                        .failing(group, ctx.now),
                )
                .collect(),
            templates: group.templates.reported.clone(),
            problems: (group.problems.iter())
                .chain(&group.templates.problems)
                .chain(found.map(|(_, problem)| problem))
                .cloned()
                .collect(),
        }
    };
    let mut present = Totals::default();
    (ctx.cluster.nodes.values())
        .filter(|node| node.deleted.is_none() && node.taint(keys::TO_BE_DELETED_TAINT).is_none())
        .for_each(|node| present.add(&node.capacity, 1));
    Report {
        at: ctx.now,
        healthy: state.healthy,
        counts: state.counts,
        cores: present.cores,
        memory_bytes: present.memory_bytes,
        groups: state.groups.iter().map(report).collect(),
        waiting: up.waiting,
        kept: down.kept,
    }
}
