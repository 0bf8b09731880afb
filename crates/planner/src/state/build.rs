//! Joins instances to nodes, and puts what is on its way into the simulation.

use std::{collections::BTreeSet, sync::Arc};

use plimsoll_model::{Group, Hindrance, Instance, Node, Pod, WaitReason, keys};
use plimsoll_simulator::{NodeId, Simulation, Survey};

use super::{
    ClusterState, GpuTotals, GroupState, ManagedNodes, Totals, health,
    identity::{self, ProviderIds},
    limits,
    upcoming::Entered,
};
use crate::{
    context::{Context, Output},
    member::{Member, Phase},
    memory::{GroupMemory, Memory},
    report::NodeCounts,
    templates::{GroupTemplates, TemplateStore, Wanted},
};

/// Brings memory and templates up to date on the way. In the simulation that is returned, nodes
/// that are unready or leaving are tainted, whatever their objects say.
pub(crate) fn build<'a>(
    ctx: &Context<'a>,
    survey: Survey<'a>,
    groups: &'a [Arc<Group>],
    (pending, headroom): (&[&Pod], &[Pod]),
    memory: &mut Memory,
    templates: &mut TemplateStore,
    out: &mut Output,
) -> (ClusterState<'a>, Simulation<'a>) {
    let sim = survey.finish(headroom);
    let nodes: Vec<(NodeId, &'a Node)> = sim.node_ids().zip(ctx.cluster.nodes.values()).collect();
    let provider_ids = ProviderIds::of(&nodes);
    let node_of = |instance: &Instance| provider_ids.node_of(instance);

    memory.keep_only(groups, ctx.now);
    let mut members = Vec::new();
    for group in groups {
        let memory = memory.of(&group.id);
        memory.review_writes(ctx, out, group);
        let own = memory.update_members(ctx, &sim, out, group, node_of);
        memory.track_origins(ctx, group, &own);
        members.push(own);
        memory.track_unfilled(ctx, out, group);
        memory.expire(ctx, group);
    }
    let templates = templates.update(ctx, &sim, out, groups, &members);

    let wanted = Wanted::of(ctx, pending.iter().copied().chain(headroom), &templates);
    let mut entered = Entered {
        sim,
        totals: Totals::default(),
        not_yet_usable: BTreeSet::new(),
    };
    let mut states = Vec::new();
    for ((group, members), templates) in groups.iter().zip(members).zip(templates) {
        let memory = memory.of(&group.id);
        let mut state = group_state(ctx, group, members, templates, memory);
        for member in state.members.clone() {
            entered.member(ctx, &mut state, memory, member, wanted.as_ref());
        }
        entered.unlaunched(&mut state, memory);
        memory
            .nominations
            .review(&group.launch.id, state.upcoming.len() as u32);
        if is_changing(&state, memory) {
            out.changing.insert(group.id.clone());
        }
        states.push(state);
    }

    let mut managed = ManagedNodes::of(&states);
    let named = (&nodes[..], &provider_ids);
    let unmatched_nodes = identity::review(ctx, &entered.sim, named, memory, &mut managed, out);
    let mut counts = states
        .iter()
        .fold(NodeCounts::default(), |sum, group| sum + group.counts);
    let mut unregistered: Vec<&Instance> = Vec::new();
    for group in &states {
        let registrations = &memory[&group.id].registrations;
        let overdue = group.members.iter().filter(|it| {
            it.phase == Phase::Unregistered
                || (registrations.removal_time(it.instance, group, ctx))
                    .is_some_and(|at| ctx.has_come(at))
        });
        unregistered.extend(overdue.map(|it| it.instance));
    }
    for (id, node) in nodes
        .into_iter()
        .filter(|(_, node)| managed.get(&node.name).is_none())
    {
        let phase = unmanaged_phase(ctx, node);
        counts.add_phase(phase, true);
        // With a missing or wrong provider ID it may be one of those instances, which count already.
        let alike = unregistered.iter().position(|it| {
            it.zone.as_ref() == node.zone()
                && it.machine_type.as_ref() == node.labels.value(keys::INSTANCE_TYPE)
        });
        let is_counted = alike.map(|place| unregistered.swap_remove(place)).is_some();
        entered.node(id, node, phase, !is_counted && !limits::is_virtual(node));
    }
    let healthy = health::is_healthy(ctx, &entered.sim, &managed, counts);
    let scale_up_bar = if healthy {
        (counts.ready == 0 && !ctx.settings.grow.from_no_nodes).then_some(WaitReason::NoReadyNodes)
    } else {
        Some(WaitReason::ClusterUnhealthy)
    };
    let state = ClusterState {
        gpus: GpuTotals::of(ctx, &states, &managed),
        real_nodes: ctx.cluster.nodes.len(),
        groups: states,
        nodes: managed,
        unmatched_nodes,
        counts,
        healthy,
        scale_up_bar,
        totals: entered.totals,
        not_yet_usable: entered.not_yet_usable,
    };
    (state, entered.sim)
}

fn group_state<'a>(
    ctx: &Context<'_>,
    group: &'a Group,
    members: Vec<Member<'a>>,
    templates: Arc<GroupTemplates>,
    memory: &GroupMemory,
) -> GroupState<'a> {
    let mut counts = NodeCounts::default();
    for member in &members {
        counts.add_phase(member.phase, member.node.is_some());
    }
    let failed = members.iter().filter(|it| {
        matches!(it.phase, Phase::Unready | Phase::Unregistered)
            && !memory.registrations.failed_apart(group, it.instance)
    });
    let healthy =
        (ctx.settings.health).tolerates(failed.count() as u32, group.active().count() as u32);
    let failing_zones = (memory.registrations.zones.failing(group, ctx.now)).filter_map(|it| {
        let (until, cause) = (it.until, it.cause);
        Some((it.zone?, Hindrance::BackedOff { until, cause }))
    });
    let (closed, closed_zones) = memory.hindrances(ctx, group);
    GroupState {
        group,
        members,
        counts,
        healthy,
        zone_counts: vec![0; templates.zones.len()],
        templates,
        upcoming: Vec::new(),
        upcoming_in_failing_zones: 0,
        target: memory.writes.expected(group).unwrap_or(group.desired),
        failed_units: memory.failed_units(group),
        closed: closed.or((!healthy).then_some(Hindrance::Unhealthy)),
        closed_zones,
        failing_zones: failing_zones.collect(),
        was_just_written: memory.writes.is_recent(),
        last_scale_up: memory.last_scale_up,
        last_failed: memory.last_failed(),
    }
}

/// Whether the group is worth reading often.
fn is_changing(group: &GroupState<'_>, memory: &GroupMemory) -> bool {
    let unplaced =
        |member: &Member<'_>| member.phase == Phase::Booting && member.instance.zone.is_none();
    group.members.iter().any(unplaced)
        || group.target > group.desired
        || group.unfilled() > 0
        || group.conditions.writes_frozen
        || memory.writes.is_recent()
}

fn unmanaged_phase(ctx: &Context<'_>, node: &Node) -> Phase {
    if node.deleted.is_some() || node.taint(keys::TO_BE_DELETED_TAINT).is_some() {
        Phase::Draining
    } else if ctx.settings.taints.is_usable(node) {
        Phase::Ready
    } else if ctx.now < node.created + ctx.settings.health.max_startup_time {
        Phase::Starting
    } else {
        Phase::Unready
    }
}

impl NodeCounts {
    fn add_phase(&mut self, phase: Phase, registered: bool) {
        *match phase {
            Phase::Booting => &mut self.unregistered,
            Phase::Unregistered => &mut self.long_unregistered,
            _ if !registered => return,
            Phase::Starting => &mut self.not_started,
            Phase::Ready => &mut self.ready,
            Phase::Unready => &mut self.unready,
            Phase::Draining | Phase::Leaving => &mut self.being_deleted,
            Phase::Suspended => &mut self.suspended,
        } += 1;
    }
}

impl std::ops::Add for NodeCounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            ready: self.ready + other.ready,
            not_started: self.not_started + other.not_started,
            unready: self.unready + other.unready,
            suspended: self.suspended + other.suspended,
            being_deleted: self.being_deleted + other.being_deleted,
            unregistered: self.unregistered + other.unregistered,
            long_unregistered: self.long_unregistered + other.long_unregistered,
        }
    }
}
