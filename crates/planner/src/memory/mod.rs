//! What is remembered of one group between decisions.
//!
//! Arrivals are derived afresh each time from desired capacity, instances and nodes. Memory
//! holds only what those cannot show, and losing it costs time rather than nodes.

mod backoff;
mod nominations;
mod origins;
mod pace;
mod registration;
mod spares;
mod store;
mod unfilled;
mod writes;
mod zones;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Index,
    sync::Arc,
    time::Duration,
};

pub(crate) use nominations::{Bought, Certainty, Doubt, Fingerprint, Miss, Nominations, Refusals};
pub(crate) use origins::{Origin, Retry};
pub(crate) use pace::slot_time;
use plimsoll_model::{Group, GroupId, Hindrance, InstanceId, LaunchId, Name, Setback, Time};
pub(crate) use writes::Allowed;

use self::{
    backoff::Backoffs, origins::Origins, pace::TerminationPace, registration::Registrations,
    spares::SpareMisses, unfilled::Unfilled, writes::WriteLog,
};
use crate::{
    context::{Context, Output, doubled},
    plan::{Action, Notice, Outcome},
    report::BackoffReport,
    settings::HealthSettings,
    stored::v1,
};

/// A group that drops out of the listings may be back, so what is remembered of it is kept this long.
const UNLISTED_KEPT: Duration = Duration::from_hours(1);

/// Once a decision has built its state, every group of that decision has an entry.
#[derive(Default)]
pub(crate) struct Memory {
    groups: BTreeMap<GroupId, GroupMemory>,
    pub pace: TerminationPace,
}

impl Memory {
    pub fn of(&mut self, group: &GroupId) -> &mut GroupMemory {
        self.groups.entry(group.clone()).or_default()
    }

    /// Forgets groups that have been gone for a while.
    pub fn keep_only(&mut self, groups: &[Arc<Group>], now: Time) {
        self.groups.retain(|id, memory| {
            let is_listed = groups.binary_search_by(|group| group.id.cmp(id)).is_ok();
            memory.unlisted_since = (!is_listed).then(|| memory.unlisted_since.unwrap_or(now));
            (memory.unlisted_since).is_none_or(|since| now.since(since) < UNLISTED_KEPT)
        });
    }

    /// The groups in which a purchase has yet to become nodes.
    pub fn awaited(&self) -> impl Iterator<Item = &GroupId> {
        let awaited = self.groups.iter().filter(|(_, it)| it.request.is_some());
        awaited.map(|(id, _)| id)
    }

    pub fn temporarily_protected(&self) -> impl Iterator<Item = (&GroupId, &BTreeSet<InstanceId>)> {
        let all = (self.groups.iter()).map(|(id, it)| (id, &it.temporarily_protected));
        all.filter(|(_, instances)| !instances.is_empty())
    }

    /// Notes a decision's writes to groups as they leave the planner.
    pub fn sent(&mut self, actions: &[Action], now: Time) {
        for action in actions {
            if let Some(group) = action.group() {
                self.of(group).sent(action, now);
            }
        }
    }

    pub fn record(&mut self, action: &Action, outcome: &Outcome, now: Time) {
        self.pace.record(action, outcome);
        if let Some(memory) = action.group().and_then(|group| self.groups.get_mut(group)) {
            memory.record(action, outcome, now);
        }
    }

    pub fn to_stored(&self) -> BTreeMap<GroupId, v1::Group> {
        let store = |(id, memory): (&GroupId, &GroupMemory)| (id.clone(), memory.to_stored());
        self.groups.iter().map(store).collect()
    }

    pub fn from_stored(stored: BTreeMap<GroupId, v1::Group>, now: Time) -> Self {
        let restore = |(id, group)| (id, GroupMemory::from_stored(group, now));
        Self {
            groups: stored.into_iter().map(restore).collect(),
            ..Self::default()
        }
    }
}

impl Index<&GroupId> for Memory {
    type Output = GroupMemory;

    fn index(&self, group: &GroupId) -> &GroupMemory {
        &self.groups[group]
    }
}

#[derive(Default)]
pub(crate) struct GroupMemory {
    pub writes: WriteLog,
    pub request: Option<ScaleUpRequest>,
    pub nominations: Nominations,
    pub registrations: Registrations,
    pub origins: Origins,
    pub spares: SpareMisses,
    unfilled: Unfilled,
    backoffs: Backoffs,
    /// When a backoff for nodes that never became usable gave way to one of another cause, and for
    /// which launch configuration. It is not stored.
    unproven: Option<(Time, LaunchId)>,
    pub last_scale_up: Option<Time>,
    /// As the provider last said. In the cloud nothing tells this protection from the operator's.
    temporarily_protected: BTreeSet<InstanceId>,
    unlisted_since: Option<Time>,
    /// How many DaemonSets the last decision saw.
    daemon_sets: Option<usize>,
}

/// Plimsoll's own purchases that have not yet become nodes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct ScaleUpRequest {
    pub units: u32,
    /// Desired capacity before them. Giving them back never goes below it.
    pub floor: u32,
}

impl HealthSettings {
    /// The wait after the given number of earlier failures in a row.
    pub(crate) fn backoff(&self, earlier: u32) -> Duration {
        doubled(self.initial_backoff, earlier, self.max_backoff)
    }

    /// The same for purchases that missed. Those cost money, so the wait goes on doubling.
    pub(crate) fn ever_longer(&self, earlier: u32) -> Duration {
        doubled(self.initial_backoff, earlier, self.backoff_reset)
    }
}

impl GroupMemory {
    /// Notes a failed scale-up, and backs off from the zone or the whole group.
    fn scale_up_failed(
        &mut self,
        ctx: &Context<'_>,
        out: &mut Output,
        group: &Group,
        zone: Option<Name>,
        nodes: u32,
        cause: Setback,
    ) {
        if !matches!(cause, Setback::NotStarting | Setback::NotRegistering)
            && self.nodes_are_unproven(group, &ctx.settings.health)
        {
            self.unproven
                .get_or_insert((ctx.now, group.launch.id.clone()));
        }
        self.backoffs.record_failure(
            zone.clone(),
            cause.clone(),
            &group.launch.id,
            &ctx.settings.health,
            ctx.now,
        );
        self.nominations.release();
        out.notices.push(Notice::ScaleUpFailed {
            group: group.id.clone(),
            zone,
            nodes,
            cause,
        });
    }

    /// Units of the request have become nodes, or were given back.
    fn settle(&mut self, units: u32) {
        self.request = self
            .request
            .filter(|request| request.units > units)
            .map(|request| ScaleUpRequest {
                units: request.units - units,
                ..request
            });
    }

    /// How many units may be given back.
    pub fn returnable(&self, group: &Group) -> u32 {
        self.request.map_or(0, |request| {
            request
                .units
                .min(group.desired.saturating_sub(request.floor.max(group.min)))
        })
    }

    /// Forgets what no longer bears on anything.
    pub fn expire(&mut self, ctx: &Context<'_>, group: &Group) {
        if let Some(details) = ctx.group_details.get(&group.id) {
            (self.temporarily_protected).clone_from(&details.temporarily_protected);
        }
        let daemon_sets = ctx.cluster.daemon_sets.len();
        // A new one may be the plugin that the group's nodes lacked.
        let has_new_daemon_set =
            (self.daemon_sets.replace(daemon_sets)).is_some_and(|before| daemon_sets > before);
        if has_new_daemon_set || !self.nodes_fail_to_start(group, &ctx.settings.health) {
            self.shorten_start_backoff(&ctx.settings.health);
        }
        self.unproven.take_if(|(at, launch)| {
            *launch != group.launch.id
                || self.registrations.last_good_node >= Some(*at)
                || ctx.now >= *at + ctx.settings.health.backoff_reset
        });
        self.lift_backoffs(group, ctx.now);
        self.backoffs
            .expire(&group.launch.id, &ctx.settings.health, ctx.now);
        self.backoffs
            .in_force(ctx.now)
            .for_each(|backoff| ctx.wake_at(backoff.until));
        self.nominations.expire(&ctx.settings.health, ctx.now);
        if has_new_daemon_set {
            self.nominations.end_waits(ctx.now);
        }
        let remembered = ctx
            .settings
            .health
            .backoff_reset
            .max(Duration::from_hours(3));
        self.last_scale_up = self
            .last_scale_up
            .filter(|time| ctx.now.since(*time) < remembered);
        // A termination in flight may show before its outcome, which settles it too.
        if self.writes.expected(group).is_none() && !self.writes.is_ending_any() {
            let launched = if self.origins.has_joined() {
                self.registrations.unregistered_units(group)
            } else {
                self.origins.requested_units(group)
            };
            let outstanding = group.unfilled().saturating_add(launched);
            self.settle(
                self.request
                    .map_or(0, |request| request.units.saturating_sub(outstanding)),
            );
        }
    }

    pub fn last_failed(&self) -> Option<Time> {
        self.backoffs.last_failed()
    }

    pub fn backoffs(&self, now: Time) -> Vec<BackoffReport> {
        let failing = self.registrations.failing_until().filter(|_| {
            self.backoffs
                .in_force(now)
                .all(|backoff| backoff.zone.is_some())
        });
        let failing = failing.map(|until| BackoffReport {
            zone: None,
            until,
            cause: Setback::NotRegistering,
        });
        self.backoffs.in_force(now).chain(failing).collect()
    }

    /// Why the whole group may not grow, and why single zones may not.
    pub fn hindrances(
        &self,
        ctx: &Context<'_>,
        group: &Group,
    ) -> (Option<Hindrance>, BTreeMap<Name, Hindrance>) {
        let (now, mut whole, mut zones) = (ctx.now, None, BTreeMap::new());
        for BackoffReport { zone, until, cause } in self.backoffs(now) {
            match zone {
                Some(zone) => drop(zones.insert(zone, Hindrance::BackedOff { until, cause })),
                None => whole = Some(Hindrance::BackedOff { until, cause }),
            }
        }
        // Replacements land in the zone that fails, so only a further node can show that others do not.
        let wait = ctx.settings.health.provision_time(group);
        if !self.registrations.is_trusted()
            && self.registrations.is_zonal(group)
            && group.unfilled() == 0
            && self.last_scale_up.is_none_or(|at| ctx.has_come(at + wait))
        {
            whole.take_if(|it| {
                matches!(
                    it,
                    Hindrance::BackedOff {
                        cause: Setback::NotRegistering,
                        ..
                    }
                )
            });
        }
        let gap = self.failed_units(group);
        let suspended = group
            .conditions
            .launches_suspended
            .then_some(Hindrance::LaunchesSuspended);
        (
            suspended
                .or(whole)
                .or((gap > 0).then_some(Hindrance::Unfilled { units: gap })),
            zones,
        )
    }
}
