//! Each instance's way from booting to usable, and whether a group's instances join at all.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use plimsoll_model::{
    Group, Instance, InstanceId, InstanceState, LaunchId, Node, Setback, Time, keys,
};
use plimsoll_simulator::{NodeId, Simulation};
use rustc_hash::FxHashMap;

use super::{GroupMemory, slot_time, zones::ZoneFailures};
use crate::{
    context::{Context, Output},
    member::{self, Member, Phase},
};

/// A node is seen within this of its creation, unless it has been waiting in a pool.
const JUST_REGISTERED: Duration = Duration::from_secs(30);
/// An instance that is still there this long after it was due to be ended cannot be ended.
const STUCK: Duration = Duration::from_mins(10);
const BOOT_LEEWAY: Duration = Duration::from_mins(2);

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Registrations {
    /// Since when each instance without a node has been seen so.
    pub(super) unregistered: BTreeMap<InstanceId, Time>,
    /// Those that will bring no node and may not be terminated, as of the last decision.
    pub spared: BTreeSet<InstanceId>,
    pub(super) failing: Option<Failing>,
    /// When this leader took over from one that stored its times.
    pub(super) taken_over: Option<Time>,
    pub(super) last_updated: Option<Time>,
    /// Nodes that are starting for a second time, as they do out of a warm pool, and since when.
    pub(super) waking: BTreeMap<InstanceId, Time>,
    /// How far each instance that has had a node got.
    pub(super) reached: FxHashMap<InstanceId, Reached>,
    /// When the youngest instance that went on to register was first seen.
    pub(super) last_good_launch: Option<Time>,
    /// When the youngest node that was seen usable was created.
    pub(super) last_good_node: Option<Time>,
    /// The longest that an instance was seen to take to register.
    pub(super) longest_boot: Option<Duration>,
    pub zones: ZoneFailures,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reached {
    /// Since when.
    Starting(Time),
    Usable,
    NeverStarted,
}

/// No instance has joined since one failed to, so none is counted on.
#[derive(Clone, PartialEq)]
pub(super) struct Failing {
    pub(super) launch: LaunchId,
    /// Instances first seen from here on have failed in a later generation.
    pub(super) noted: Time,
    pub(super) generations: u32,
    /// When the present instances will have been replaced.
    pub(super) until: Time,
}

impl Registrations {
    pub(super) fn unregistered_units(&self, group: &Group) -> u32 {
        group
            .active()
            .filter(|instance| self.unregistered.contains_key(&instance.id))
            .map(|instance| instance.weight)
            .sum()
    }

    pub(super) fn failing_until(&self) -> Option<Time> {
        self.failing.as_ref().map(|failing| failing.until)
    }

    /// Whether the instances that this group launches now are expected to join.
    pub fn is_trusted(&self) -> bool {
        self.failing.is_none()
    }

    /// Whether the replacements of instances that did not join have not joined either.
    pub fn fails_again(&self) -> bool {
        self.failing
            .as_ref()
            .is_some_and(|failing| failing.generations > 1)
    }

    /// Whether an instance is taking far longer to join than others have, and no later one has joined.
    pub fn is_late(&self, ctx: &Context<'_>, group: &Group) -> bool {
        let half = ctx.settings.health.provision_time(group) / 2;
        let patience = (self.longest_boot).map_or(half, |boot| (boot * 2 + BOOT_LEEWAY).min(half));
        (group.active().filter(|it| group.launched_as_now(it)))
            .filter(|it| !self.zones.is_at_fault(group, it.zone.as_ref()))
            .filter_map(|it| self.unregistered.get(&it.id))
            .any(|since| Some(*since) > self.last_good_launch && ctx.now >= *since + patience)
    }

    /// Whether an instance without a node is about to be held against its group, or has been.
    pub fn is_nearly_overdue(&self, ctx: &Context<'_>, group: &Group, instance: &Instance) -> bool {
        let patience = ctx.settings.health.provision_time(group);
        (self.unregistered.get(&instance.id))
            .is_some_and(|since| ctx.has_come(*since + patience - patience / 20))
    }

    /// Whether the instances that fail to join are all in zones that may alone be at fault.
    pub fn is_zonal(&self, group: &Group) -> bool {
        let mut failing = (group.active())
            .filter(|it| self.unregistered.contains_key(&it.id))
            .peekable();
        failing.peek().is_some() && failing.all(|it| self.zones.is_suspect(group, it.zone.as_ref()))
    }

    /// Whether it never became usable, for a reason that does not hold for the group's next nodes.
    pub fn failed_apart(&self, group: &Group, instance: &Instance) -> bool {
        self.reached.get(&instance.id) != Some(&Reached::Usable)
            && (!group.launched_as_now(instance)
                || self.zones.is_at_fault(group, instance.zone.as_ref()))
    }

    /// When an instance without a node is to be ended. Replacements that keep failing get longer.
    pub fn removal_time(
        &self,
        instance: &Instance,
        group: &Group,
        ctx: &Context<'_>,
    ) -> Option<Time> {
        let since = *self.unregistered.get(&instance.id)?;
        let health = &ctx.settings.health;
        let repeats = self
            .failing
            .as_ref()
            .and_then(|failing| failing.generations.checked_sub(2));
        let provision_time = health.provision_time(group);
        let due = since
            + provision_time
            + repeats.map_or(Duration::ZERO, |repeats| health.backoff(repeats));
        // The last leader's clock may have been behind this one's, and its pace is not stored.
        let watched = (self.taken_over).map(|at| at + slot_time(provision_time, false));
        Some(due.max(watched.unwrap_or(due)))
    }
}

impl GroupMemory {
    /// Says where each instance stands, and notes what has changed since the last decision.
    pub fn update_members<'a>(
        &mut self,
        ctx: &Context<'_>,
        sim: &Simulation<'_>,
        out: &mut Output,
        group: &'a Group,
        node_of: impl Fn(&Instance) -> Option<(NodeId, &'a Node)>,
    ) -> Vec<Member<'a>> {
        let mut before = Registrations {
            unregistered: std::mem::take(&mut self.registrations.unregistered),
            reached: std::mem::take(&mut self.registrations.reached),
            waking: std::mem::take(&mut self.registrations.waking),
            last_updated: self.registrations.last_updated.replace(ctx.now),
            ..Registrations::default()
        };
        let mut members = Vec::with_capacity(group.instances.len());
        for instance in &group.instances {
            let node = node_of(instance);
            let phase = match (instance.state, node) {
                (InstanceState::Warm | InstanceState::Parked, _) => Phase::Suspended,
                (InstanceState::Leaving, _) => Phase::Leaving,
                (_, None) => self.without_node(ctx, instance, &mut before),
                (_, Some(node)) => self.with_node(ctx, sim, group, instance, node, &mut before),
            };
            let phase = if self.writes.is_ending(&instance.id) {
                Phase::Leaving
            } else {
                phase
            };
            members.push(Member {
                instance,
                node,
                phase,
            });
        }
        self.note_starts(ctx, out, group, &before);
        self.write_off_stuck(ctx, group, &mut members);
        self.judge_registration(ctx, out, group, &mut members);
        members
    }

    fn without_node(
        &mut self,
        ctx: &Context<'_>,
        instance: &Instance,
        before: &mut Registrations,
    ) -> Phase {
        let since = before
            .unregistered
            .get(&instance.id)
            .map_or(ctx.now, |since| ctx.now.min(*since));
        self.registrations
            .unregistered
            .insert(instance.id.clone(), since);
        match before.reached.remove_entry(&instance.id) {
            // Its node was deleted, and a kubelet does not register twice.
            Some((id, reached)) => {
                self.registrations.reached.insert(id, reached);
                Phase::Unregistered
            }
            None => Phase::Booting,
        }
    }

    fn with_node(
        &mut self,
        ctx: &Context<'_>,
        sim: &Simulation<'_>,
        group: &Group,
        instance: &Instance,
        (id, node): (NodeId, &Node),
        before: &mut Registrations,
    ) -> Phase {
        let earlier = before.reached.get(&instance.id).copied();
        if let Some(since) = before
            .unregistered
            .get(&instance.id)
            .filter(|_| earlier.is_none())
        {
            self.registrations.last_good_launch =
                self.registrations.last_good_launch.max(Some(*since));
            let longest = &mut self.registrations.longest_boot;
            *longest = (*longest).max(Some(ctx.now.since(*since)));
            self.registrations.failing = None;
            self.settle(instance.weight);
        }
        // A node from before its instance was in service has been waiting in a pool.
        // After a restart, pods tell a node that has died from one that has just left the pool.
        let ordered = || {
            self.request
                .and(self.last_scale_up)
                .filter(|_| member::is_empty(sim, id))
        };
        let out_of_service = before.last_updated.or_else(ordered);
        let woke = out_of_service.is_some_and(|time| time.since(node.created) > JUST_REGISTERED);
        let started = match earlier {
            Some(Reached::Starting(since)) => since,
            None if woke => before.waking.get(&instance.id).copied().unwrap_or(ctx.now),
            _ => before
                .waking
                .get(&instance.id)
                .copied()
                .unwrap_or(node.created),
        };
        let deadline = started + ctx.settings.health.startup_time(group);
        let usable = ctx.settings.taints.is_usable(node);
        let good = &mut self.registrations.last_good_node;
        *good = (*good).max(usable.then_some(node.created));
        if usable && earlier.is_none() {
            (self.registrations.zones).note_found(group, instance, node.created);
        }
        let reached = match earlier {
            _ if usable => Reached::Usable,
            Some(reached @ (Reached::Usable | Reached::NeverStarted)) => reached,
            _ if ctx.now < deadline => Reached::Starting(started),
            _ => Reached::NeverStarted,
        };
        self.registrations
            .reached
            .insert(instance.id.clone(), reached);
        if node.deleted.is_some() || node.taint(keys::TO_BE_DELETED_TAINT).is_some() {
            Phase::Draining
        } else if usable {
            Phase::Ready
        } else if reached == Reached::Starting(started) {
            if started.since(node.created) > JUST_REGISTERED {
                self.registrations
                    .waking
                    .insert(instance.id.clone(), started);
            }
            ctx.wake_at(deadline);
            Phase::Starting
        } else {
            Phase::Unready
        }
    }

    /// Notes the instances that have just become usable or run out of time. For a node that is not
    /// usable in time, it backs off from the group.
    fn note_starts(
        &mut self,
        ctx: &Context<'_>,
        out: &mut Output,
        group: &Group,
        before: &Registrations,
    ) {
        let Registrations {
            zones,
            reached,
            unregistered,
            ..
        } = &mut self.registrations;
        zones.expire(ctx, group);
        let (provision_time, mut failed) = (ctx.settings.health.provision_time(group), Vec::new());
        for instance in group.active() {
            let id = &instance.id;
            match (before.reached.get(id), reached.get(id)) {
                (Some(Reached::Usable), _) => {}
                (was, Some(Reached::Usable))
                    if was.is_some() || before.unregistered.contains_key(id) =>
                {
                    zones.note_usable(group, instance, ctx.now);
                }
                (Some(Reached::Starting(began)), Some(Reached::NeverStarted)) => {
                    zones.note_failure(ctx, group, instance, (*began, Setback::NotStarting));
                    failed.push(instance);
                }
                (_, None)
                    if let Some(began) = unregistered.get(id)
                        && ctx.now >= *began + provision_time =>
                {
                    zones.note_failure(ctx, group, instance, (*began, Setback::NotRegistering));
                }
                _ => {}
            }
        }
        if failed.is_empty() {
            return;
        }
        if (failed.iter()).all(|it| zones.is_at_fault(group, it.zone.as_ref())) {
            self.nominations.release();
        } else if self.backoffs.in_force(ctx.now).all(|it| it.zone.is_some()) {
            self.start_failed(ctx, out, group);
        }
    }

    /// No replacement comes for an instance that cannot be ended, so it is neither counted on nor
    /// held against the group for ever.
    fn write_off_stuck(&mut self, ctx: &Context<'_>, group: &Group, members: &mut [Member<'_>]) {
        let mut stuck = 0;
        for member in members {
            let Some(due) = self.registrations.removal_time(member.instance, group, ctx) else {
                continue;
            };
            let is_stuck = ctx.has_come(due + STUCK);
            stuck += usize::from(is_stuck);
            if member.phase == Phase::Booting
                && (is_stuck || self.registrations.spared.contains(&member.instance.id))
            {
                member.phase = Phase::Unregistered;
            }
        }
        // One that has just been terminated has a replacement coming.
        let is_settled = !self.writes.is_recent();
        if stuck > 0 && stuck == self.registrations.unregistered.len() && is_settled {
            self.registrations.failing = None;
        }
    }

    /// One instance that fails among others that join is bad luck, and its replacement is counted
    /// on. When the latest to be launched has failed, the group is at fault.
    fn judge_registration(
        &mut self,
        ctx: &Context<'_>,
        out: &mut Output,
        group: &Group,
        members: &mut [Member<'_>],
    ) {
        let (now, patience) = (ctx.now, ctx.settings.health.provision_time(group));

        let booting = |member: &Member<'_>| {
            self.registrations
                .unregistered
                .get(&member.instance.id)
                .copied()
                .filter(|_| member.phase == Phase::Booting)
        };
        members
            .iter()
            .filter_map(booting)
            .for_each(|since| ctx.wake_at(since + patience));
        let overdue: Vec<Time> = members
            .iter()
            .filter(|member| !self.registrations.failed_apart(group, member.instance))
            .filter_map(booting)
            .filter(|since| now >= *since + patience)
            // One that was overdue at the last scale-up had been judged by then, perhaps by another leader.
            .filter(|since| {
                !self.registrations.is_trusted() || Some(*since + patience) > self.last_scale_up
            })
            .collect();

        if (self.registrations.failing)
            .take_if(|failing| failing.launch != group.launch.id)
            .is_some()
        {
            // What the broken configuration launched is not worth waiting for.
            for member in members
                .iter()
                .filter(|member| !group.launched_as_now(member.instance))
            {
                self.registrations
                    .unregistered
                    .entry(member.instance.id.clone())
                    .and_modify(|since| *since = now - patience);
            }
        }
        let newest = overdue.iter().max().copied();
        let news = match &self.registrations.failing {
            Some(failing) => newest
                .is_some_and(|since| since >= failing.noted)
                .then_some(failing.generations.saturating_add(1)),
            None => (newest.is_some() && newest > self.registrations.last_good_launch).then_some(1),
        };
        if let Some(generations) = news {
            self.registrations.failing = Some(Failing {
                launch: group.launch.id.clone(),
                noted: now,
                generations,
                until: now,
            });
            self.scale_up_failed(
                ctx,
                out,
                group,
                None,
                overdue.len() as u32,
                Setback::NotRegistering,
            );
        }
        if self.registrations.unregistered.is_empty()
            && group.unfilled() == 0
            && !self.writes.is_recent()
        {
            self.registrations.failing = None;
        }
        if self.registrations.failing.is_some() {
            members
                .iter_mut()
                .filter(|member| member.phase == Phase::Booting)
                .for_each(|member| member.phase = Phase::Unregistered);
            let last_removal = members
                .iter()
                .filter_map(|member| self.registrations.removal_time(member.instance, group, ctx))
                .max();
            self.registrations
                .failing
                .iter_mut()
                .for_each(|failing| failing.until = last_removal.unwrap_or(failing.until));
        }
    }
}
