//! Terminating instances that have no node: which may go, how, and in what order.

use std::{
    cell::OnceCell,
    collections::{BTreeSet, VecDeque},
    time::Duration,
};

use plimsoll_model::{Instance, InstanceState, Pod, Problem, Removal, Severity, Time};

use crate::{
    context::{Context, Output},
    member::Phase,
    memory::{GroupMemory, Memory, Retry, slot_time},
    plan::{FreshCheck, RemovalCause, Termination},
    state::{ClusterState, GroupIndex, GroupState, Totals, ZoneBalance},
    writes::GroupWrites,
};

pub(super) struct Search<'s, 'a> {
    ctx: &'s Context<'a>,
    state: &'s ClusterState<'a>,
    /// The size of the cluster without the instances chosen so far.
    totals: Totals,
    /// Pods that are bound to a Node that does not exist.
    orphans: OnceCell<Vec<&'a Pod>>,
    /// For each group that has any, its terminations in the order in which they must be made.
    queues: Vec<(GroupIndex, VecDeque<(Candidate<'a>, Removal)>)>,
}

struct Candidate<'a> {
    instance: &'a Instance,
    requested: bool,
    /// When it is overdue. Before that it goes only to bring the cluster within its limits.
    due: Time,
    check: FreshCheck,
}

impl<'s, 'a> Search<'s, 'a> {
    pub fn new(ctx: &'s Context<'a>, state: &'s ClusterState<'a>, totals: Totals) -> Self {
        Self {
            ctx,
            state,
            totals,
            orphans: OnceCell::new(),
            queues: Vec::new(),
        }
    }

    /// Queues what is to go from one group, and notes what is overdue and stays. `returnable` units
    /// may be given back.
    pub fn examine(
        &mut self,
        index: GroupIndex,
        memory: &mut GroupMemory,
        (returnable, retry): (u32, Retry),
        out: &mut Output,
    ) {
        let group = &self.state.groups[index];
        let mut problem = None;
        let (mut candidates, next_due) = self.candidates(group, memory, &mut problem);
        if !self.ctx.options.force_delete_unregistered {
            candidates.retain(|it| {
                let may_go = it.requested || memory.origins.may_retry(self.ctx, it.instance, retry);
                problem = problem.take().or_else(|| (!may_go).then(no_longer_joins));
                may_go
            });
        }
        let is_spared = |instance: &&Instance| {
            let due = memory.registrations.removal_time(instance, group, self.ctx);
            due.is_some_and(|due| due <= self.ctx.now)
                && candidates.iter().all(|it| it.instance.id != instance.id)
        };
        let nodeless = (group.members.iter())
            .filter(|it| matches!(it.phase, Phase::Booting | Phase::Unregistered))
            .filter_map(|it| Some((it.instance, memory.origins.of(it.instance)?)));
        let hosts = self
            .state
            .unmatched_nodes
            .hosts(self.ctx, group, nodeless, |it| {
                memory.registrations.is_nearly_overdue(self.ctx, group, it)
            });
        let spared = group.active().filter(is_spared).chain(hosts);
        let spared: BTreeSet<_> = spared.map(|it| it.id.clone()).collect();
        if spared != memory.registrations.spared {
            // Pods may have been counting on a replacement.
            self.ctx.wake_at(self.ctx.now + Duration::from_secs(1));
            memory.registrations.spared = spared;
        }
        let is_stuck = !self.ctx.can_replace(&group.id) && group.units_above_min() == 0;
        if is_stuck && !candidates.is_empty() {
            problem.get_or_insert_with(cannot_replace);
        }
        out.problems
            .extend(problem.map(|problem| (group.id.clone(), problem)));
        if !candidates.is_empty() {
            let queue = self.order(group, memory, candidates, (returnable, next_due));
            self.queues.push((index, queue));
        }
    }

    /// The instances that may go now, and when the next will be overdue.
    fn candidates(
        &self,
        group: &GroupState<'a>,
        memory: &GroupMemory,
        problem: &mut Option<Problem>,
    ) -> (Vec<Candidate<'a>>, Option<Time>) {
        let ctx = self.ctx;
        let nodeless = group.members.iter().filter(|member| {
            matches!(member.phase, Phase::Booting | Phase::Unregistered)
                && !group.conditions.terminations_suspended
                && member.instance.state != InstanceState::Held
                && !(member.instance.protected && ctx.settings.shrink.honor_protection)
        });
        let (mut candidates, mut next_due) = (Vec::new(), None::<Time>);
        for instance in nodeless.map(|member| member.instance) {
            let due = memory.registrations.removal_time(instance, group, ctx);
            let Some((due, origin)) = due.zip(memory.origins.of(instance)) else {
                continue;
            };
            if !ctx.has_come(due) {
                next_due = Some(next_due.map_or(due, |next| next.min(due)));
                if !(origin.late && origin.requested && self.is_over_limit()) {
                    continue;
                }
            }
            let is_ours = memory.origins.has_joined() || origin.requested;
            match (self.state.unmatched_nodes).check(ctx, group, (instance, origin), self.orphans())
            {
                Err(found) => *problem = Some(found),
                Ok(_) if !is_ours && !ctx.options.force_delete_unregistered => {
                    problem.get_or_insert_with(never_joined);
                }
                Ok(_) if (self.state.unmatched_nodes).awaits_leaving(group, (instance, origin)) => {
                }
                Ok(check) => candidates.push(Candidate {
                    instance,
                    requested: origin.requested,
                    due,
                    check,
                }),
            }
        }
        candidates.sort_by_key(|candidate| (!candidate.requested, candidate.due));
        (candidates, next_due)
    }

    /// Desired capacity falls only for units that are `returnable`, or for purchases above a
    /// limit, and only while zones stay even. Otherwise the cloud launches a replacement, in the
    /// zone that is short. Where it cannot, desired capacity falls as far as the minimum.
    fn order(
        &mut self,
        group: &GroupState<'a>,
        memory: &GroupMemory,
        mut candidates: Vec<Candidate<'a>>,
        (mut returnable, next_due): (u32, Option<Time>),
    ) -> VecDeque<(Candidate<'a>, Removal)> {
        let (now, settings) = (self.ctx.now, self.ctx.settings);
        let mut zones = ZoneBalance::of(group);
        let draining = group
            .members
            .iter()
            .filter(|member| member.phase == Phase::Draining);
        draining.for_each(|member| zones.take(member.instance));

        let (mut queue, mut purchased) = (VecDeque::new(), memory.returnable(group));
        let can_replace = self.ctx.can_replace(&group.id);
        if !can_replace {
            (returnable, purchased) = (group.units_above_min(), group.units_above_min());
        }
        while let Some(place) = candidates.iter().position(|candidate| {
            let units = if self.is_over_limit() {
                purchased
            } else if now >= candidate.due {
                returnable
            } else {
                0
            };
            units >= candidate.instance.weight && zones.check(candidate.instance).is_ok()
        }) {
            let candidate = candidates.remove(place);
            let instance = candidate.instance;
            zones.remove(instance);
            purchased = purchased.saturating_sub(instance.weight);
            returnable = returnable.saturating_sub(instance.weight);
            self.totals = self.totals.less(group.capacity_of(instance));
            queue.push_back((candidate, Removal::Shrink));
        }

        // One that only its zone keeps waits a little for others of the same purchase to go first.
        let patience = slot_time(settings.health.provision_time(group), false);
        let is_replaced = |candidate: &Candidate<'_>| {
            let waits = returnable >= candidate.instance.weight
                && next_due.is_some_and(|next| next <= candidate.due + patience);
            can_replace && now >= candidate.due && !waits
        };
        let replaced = candidates.into_iter().filter(is_replaced);
        queue.extend(replaced.map(|candidate| (candidate, Removal::Replace)));
        queue
    }

    /// Makes as many of the queued terminations as the pace allows: those of Plimsoll's own
    /// purchases first, then the longest overdue.
    pub fn terminate(mut self, memory: &mut Memory, writes: &mut GroupWrites, out: &mut Output) {
        let ctx = self.ctx;
        self.queues.retain(|(index, _)| writes.is_idle(*index));
        self.queues
            .sort_by_key(|(_, queue)| queue.front().map(|(it, _)| (!it.requested, it.due)));
        for (index, queue) in self.queues {
            let group = &self.state.groups[index];
            for (
                Candidate {
                    instance,
                    requested,
                    mut check,
                    ..
                },
                removal,
            ) in queue
            {
                let termination = Termination {
                    group: group.id.clone(),
                    instance: instance.id.clone(),
                    removal,
                    cause: RemovalCause::Unregistered,
                    node: None,
                    abandoned: Vec::new(),
                };
                if !memory.pace.has_slot(ctx, &group.id, &instance.id)
                    || !writes.terminate(index, termination, out)
                {
                    break;
                }
                let held = slot_time(ctx.settings.health.provision_time(group), requested);
                memory
                    .pace
                    .take_slot(&group.id, &instance.id, ctx.now + held);
                check.known_nodes = ctx.known_nodes();
                out.fresh_checks.insert(instance.id.clone(), check);
            }
        }
    }

    fn is_over_limit(&self) -> bool {
        self.totals.exceeded(&self.ctx.settings.limits).is_some()
    }

    fn orphans(&self) -> &[&'a Pod] {
        let cluster = self.ctx.cluster;
        self.orphans.get_or_init(|| {
            let is_orphan = |pod: &&Pod| {
                pod.node()
                    .is_some_and(|node| !cluster.nodes.contains_key(node))
            };
            cluster
                .pods
                .values()
                .map(|pod| &**pod)
                .filter(is_orphan)
                .collect()
        })
    }
}

fn cannot_replace() -> Problem {
    Problem {
        severity: Severity::Warning,
        code: "cannot-replace",
        message: "an instance has never registered, and is left running: the group is at its minimum, and its provider cannot terminate an instance without shrinking".into(),
        fix: "terminate the instance yourself, or lower the group's minimum".into(),
    }
}

fn never_joined() -> Problem {
    Problem {
        severity: Severity::Error,
        code: "group-never-joined",
        message: "none of its instances has ever had a node here, so it may be another cluster's; those that Plimsoll did not ask for are left running".into(),
        fix: "if it is another cluster's, narrow --node-group-auto-discovery; if it is this one's, fix its launch template and replace the instances, or pass --force-delete-unregistered-nodes".into(),
    }
}

fn no_longer_joins() -> Problem {
    Problem {
        message: "no instance of its present launch configuration has had a node here, so it may have moved to another cluster; those that Plimsoll did not ask for are left running".into(),
        ..never_joined()
    }
}
