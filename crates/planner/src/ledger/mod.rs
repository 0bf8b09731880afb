//! What is remembered of one group between decisions.
//!
//! Arrivals are derived afresh each time from desired capacity, instances and nodes. The ledger
//! holds only what those cannot show, and losing it costs time rather than nodes.

mod backoff;
mod gap;
mod promise;
mod roll;
mod writes;

use std::{collections::BTreeMap, time::Duration};

use plimsoll_model::{Group, Hindrance, Name, Setback, Time};
pub(crate) use promise::{Fingerprint, Miss, Odds, Promises};
use serde::{Deserialize, Serialize};

use self::{backoff::Backoffs, gap::Gap, roll::Roll, writes::WriteLog};
use crate::{BackoffReport, HealthSettings, Notice, round::Round};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Ledger {
    #[serde(skip_serializing_if = "is_default")]
    pub writes: WriteLog,
    #[serde(skip_serializing_if = "is_default")]
    pub order: Option<Order>,
    #[serde(skip_serializing_if = "is_default")]
    pub promises: Promises,
    #[serde(skip_serializing_if = "is_default")]
    pub roll: Roll,
    #[serde(skip_serializing_if = "is_default")]
    gap: Gap,
    #[serde(skip_serializing_if = "is_default")]
    backoffs: Backoffs,
    #[serde(skip_serializing_if = "is_default")]
    pub last_grown: Option<Time>,
}

/// Plimsoll's own purchases that have not yet become nodes.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Order {
    pub units: u32,
    /// Desired capacity before them. Giving them back never goes below it.
    pub floor: u32,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl HealthSettings {
    pub(crate) fn provision_time(&self, group: &Group) -> Duration {
        group
            .options
            .max_provision_time
            .unwrap_or(self.max_provision_time)
    }

    pub(crate) fn startup_time(&self, group: &Group) -> Duration {
        group
            .options
            .max_startup_time
            .unwrap_or(self.max_startup_time)
    }

    /// The wait after the given number of earlier failures in a row.
    pub(crate) fn backoff(&self, earlier: u32) -> Duration {
        self.doubled(earlier, self.max_backoff)
    }

    /// The same for purchases that missed. Those cost money, so the wait goes on doubling.
    pub(crate) fn ever_longer(&self, earlier: u32) -> Duration {
        self.doubled(earlier, self.backoff_reset)
    }

    fn doubled(&self, times: u32, cap: Duration) -> Duration {
        self.initial_backoff
            .saturating_mul(1 << times.min(16))
            .min(cap.max(self.initial_backoff))
    }
}

impl Ledger {
    /// All that outlasts a restart.
    pub fn stored(&self) -> Self {
        Self {
            promises: self.promises.clone(),
            roll: self.roll.stored(),
            backoffs: self.backoffs.clone(),
            ..self.essentials()
        }
    }

    /// What is stored when there is no room for all: what has been bought, and what became of it.
    pub fn essentials(&self) -> Self {
        Self {
            order: self.order,
            gap: self.gap.stored(),
            last_grown: self.last_grown,
            ..self.last_write()
        }
    }

    /// The least that keeps a new leader from repeating a write.
    pub fn last_write(&self) -> Self {
        Self {
            writes: self.writes.stored(),
            ..Self::default()
        }
    }

    /// Notes a failed scale-up, and backs off from the zone or the whole group.
    fn set_back(
        &mut self,
        round: &mut Round<'_>,
        group: &Group,
        zone: Option<Name>,
        nodes: u32,
        cause: Setback,
    ) {
        self.backoffs.strike(
            zone.clone(),
            cause.clone(),
            &group.launch.id,
            &round.settings.health,
            round.now,
        );
        self.promises.release();
        round.plan.notices.push(Notice::ScaleUpFailed {
            group: group.id.clone(),
            zone,
            nodes,
            cause,
        });
    }

    /// Units of the order have become nodes, or were given back.
    fn settle(&mut self, units: u32) {
        self.order = self
            .order
            .filter(|order| order.units > units)
            .map(|order| Order {
                units: order.units - units,
                ..order
            });
    }

    /// How many units may be given back.
    pub fn returnable(&self, group: &Group) -> u32 {
        self.order.map_or(0, |order| {
            order
                .units
                .min(group.desired.saturating_sub(order.floor.max(group.min)))
        })
    }

    /// Forgets what no longer bears on anything.
    pub fn tidy(&mut self, round: &mut Round<'_>, group: &Group) {
        self.backoffs
            .expire(&group.launch.id, &round.settings.health, round.now);
        self.backoffs
            .in_force(round.now)
            .for_each(|backoff| round.wake_at(backoff.until));
        let remembered = round
            .settings
            .health
            .backoff_reset
            .max(Duration::from_hours(3));
        self.last_grown = self
            .last_grown
            .filter(|time| round.now.since(*time) < remembered);
        if self.writes.expected(group).is_none() {
            let outstanding = group
                .unfilled()
                .saturating_add(self.roll.unregistered_units(group));
            self.settle(
                self.order
                    .map_or(0, |order| order.units.saturating_sub(outstanding)),
            );
        }
    }

    pub fn last_failed(&self) -> Option<Time> {
        self.backoffs.last_failed()
    }

    pub fn backoffs(&self, now: Time) -> Vec<BackoffReport> {
        let failing = self.roll.failing_until().filter(|_| {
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
    pub fn closures(
        &self,
        group: &Group,
        now: Time,
    ) -> (Option<Hindrance>, BTreeMap<Name, Hindrance>) {
        let (mut whole, mut zones) = (None, BTreeMap::new());
        for BackoffReport { zone, until, cause } in self.backoffs(now) {
            match zone {
                Some(zone) => drop(zones.insert(zone, Hindrance::BackedOff { until, cause })),
                None => whole = Some(Hindrance::BackedOff { until, cause }),
            }
        }
        let gap = self.standing_gap(group);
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
