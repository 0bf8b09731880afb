//! The zones of a group whose instances launch and never become usable, while other zones' may.
//!
//! The cloud takes such a zone to be sound, and goes on launching into it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use plimsoll_model::{Group, Instance, InstanceId, LaunchId, Name, Setback, Time};

use crate::{
    context::Context,
    report::BackoffReport,
    stored::v1::{self, ZoneFailure},
};

/// The instances of one scale-up fail within this of one another.
const SIBLINGS: Duration = Duration::from_mins(2);

#[derive(Clone, Default, PartialEq)]
pub(crate) struct ZoneFailures {
    launch: Option<LaunchId>,
    /// When a new node last became usable in each zone.
    worked: BTreeMap<Name, Time>,
    failures: BTreeMap<Name, ZoneFailure>,
    /// When an instance last failed beside sound ones in its own zone.
    failed_by_chance: Option<Time>,
    counted: BTreeSet<InstanceId>,
}

impl ZoneFailures {
    pub(super) fn to_stored(&self) -> Option<v1::Zones> {
        Some(v1::Zones {
            launch: self.launch.clone().filter(|_| !self.failures.is_empty())?,
            worked: self.worked.clone(),
            failures: self.failures.clone(),
            failed_by_chance: self.failed_by_chance,
            counted: self
                .counted
                .iter()
                .take(v1::MAX_INSTANCES)
                .cloned()
                .collect(),
        })
    }

    pub(super) fn from_stored(stored: v1::Zones) -> Self {
        Self {
            launch: Some(stored.launch),
            worked: stored.worked,
            failures: stored.failures,
            failed_by_chance: stored.failed_by_chance,
            counted: stored.counted,
        }
    }

    pub(super) fn expire(&mut self, ctx: &Context<'_>, group: &Group) {
        if self.launch.replace(group.launch.id.clone()).as_ref() != Some(&group.launch.id) {
            (self.worked, self.failures, self.failed_by_chance) = Default::default();
        }
        let reset = ctx.settings.health.backoff_reset;
        // They lapse together, or the one zone that is still being tried would seem to fail alone.
        if self.failures.values().all(|it| ctx.now >= it.until + reset) {
            self.failures.clear();
        }
        self.failures.values().for_each(|it| ctx.wake_at(it.until));
        (self.counted).retain(|id| group.instances.iter().any(|it| it.id == *id));
    }

    pub(super) fn note_usable(&mut self, group: &Group, instance: &Instance, now: Time) {
        if let Some(zone) = zone_of(group, instance) {
            // A fault that every zone had was the group's, and is over.
            if (group.launch.zones.iter()).all(|it| self.failures.contains_key(&it.name)) {
                self.failures.clear();
            }
            self.failures.remove(zone);
            self.worked.insert(zone.clone(), now);
        }
    }

    /// A usable node that nobody saw start, as while no leader ran.
    pub(super) fn note_found(&mut self, group: &Group, instance: &Instance, created: Time) {
        let failures = zone_of(group, instance).and_then(|zone| self.failures.get(zone));
        if failures.is_some_and(|it| it.last < created) {
            self.note_usable(group, instance, created);
        }
    }

    /// The instance has had its time since `began`.
    pub(super) fn note_failure(
        &mut self,
        ctx: &Context<'_>,
        group: &Group,
        instance: &Instance,
        (began, cause): (Time, Setback),
    ) {
        let Some(zone) = zone_of(group, instance) else {
            return;
        };
        let since = began - SIBLINGS;
        if !self.counted.insert(instance.id.clone()) {
            return;
        }
        if self.worked.get(zone) >= Some(&since) {
            self.failed_by_chance = Some(ctx.now);
            return;
        }
        let earlier = self.failures.get(zone);
        let occasions = earlier.map_or(1, |it| {
            it.occasions
                .saturating_add(u32::from(ctx.now > it.last + SIBLINGS))
        });
        let within = |zone| (group.active()).filter(move |it| it.zone.as_ref() == Some(zone));
        let others = within(zone).filter(|it| !self.counted.contains(&it.id));
        let others = others.count();
        let failures = ZoneFailure {
            gets_replacements: (group.launch.zones.iter())
                .all(|it| others <= within(&it.name).count()),
            instances: earlier.map_or(1, |it| it.instances.saturating_add(1)),
            occasions,
            since: earlier.map_or(since, |it| it.since),
            last: ctx.now,
            until: ctx.now + ctx.settings.health.ever_longer(occasions),
            cause,
        };
        self.failures.insert(zone.clone(), failures);
    }

    /// Unless every zone has them, which makes the fault the group's, or replacements are about to
    /// try another zone anyway. Where instances fail by chance too, a zone must fail twice.
    fn failures(&self, group: &Group, zone: Option<&Name>) -> Option<&ZoneFailure> {
        let mut zones = group.launch.zones.iter();
        (self.failures.get(zone?))
            .filter(|it| it.occasions > 1 || self.failed_by_chance < Some(it.since))
            .filter(|it| it.gets_replacements || self.others_work(it))
            .filter(|_| zones.any(|it| !self.failures.contains_key(&it.name)))
    }

    fn others_work(&self, failures: &ZoneFailure) -> bool {
        self.worked.values().any(|at| *at >= failures.since)
    }

    /// Whether there is reason to think that only this zone is at fault.
    pub(super) fn is_suspect(&self, group: &Group, zone: Option<&Name>) -> bool {
        (self.failures(group, zone)).is_some_and(|it| it.instances > 1 || self.others_work(it))
    }

    /// Whether that has been shown, so that its failures are not held against the group.
    pub fn is_at_fault(&self, group: &Group, zone: Option<&Name>) -> bool {
        (self.failures(group, zone)).is_some_and(|it| it.instances > 1 && self.others_work(it))
    }

    /// The zones whose new nodes are not counted on for now.
    pub fn failing(&self, group: &Group, now: Time) -> impl Iterator<Item = BackoffReport> {
        self.failures.keys().filter_map(move |zone| {
            let failures = self.failures(group, Some(zone))?;
            (failures.instances > 1 && now < failures.until).then(|| BackoffReport {
                zone: Some(zone.clone()),
                until: failures.until,
                cause: failures.cause.clone(),
            })
        })
    }
}

fn zone_of<'i>(group: &Group, instance: &'i Instance) -> Option<&'i Name> {
    (instance.zone.as_ref())
        .filter(|_| group.launch.zones.len() > 1 && group.launched_as_now(instance))
}
