//! Waiting longer after each failure, for a group or one of its zones.

use plimsoll_model::{FailureKind, Group, LaunchId, Name, Setback, Time};

use super::GroupMemory;
use crate::{
    context::{Context, Output, doubled},
    member,
    report::BackoffReport,
    settings::HealthSettings,
};

/// The Lease must stay small, and a cloud's messages can be long.
const MAX_MESSAGE_CHARS: usize = 240;

#[derive(Default)]
pub(super) struct Backoffs(pub(super) Vec<Backoff>);

pub(super) struct Backoff {
    pub(super) zone: Option<Name>,
    pub(super) launch: LaunchId,
    pub(super) failed: Time,
    pub(super) until: Time,
    pub(super) failures: u32,
    pub(super) cause: Setback,
}

impl Backoffs {
    pub fn record_failure(
        &mut self,
        zone: Option<Name>,
        mut cause: Setback,
        launch: &LaunchId,
        health: &HealthSettings,
        now: Time,
    ) {
        if let Setback::LaunchFailed {
            failure: plimsoll_model::LaunchFailure { message, .. },
        }
        | Setback::WriteRefused { message } = &mut cause
        {
            *message = message.chars().take(MAX_MESSAGE_CHARS).collect();
        }
        let earlier = self
            .0
            .iter()
            .position(|backoff| backoff.zone == zone)
            .map(|index| self.0.remove(index));
        let (failures, until) = match earlier {
            // More news of the same failure does not lengthen the wait.
            Some(earlier) if earlier.until > now => (earlier.failures, earlier.until),
            Some(earlier) => (
                earlier.failures.saturating_add(1),
                now + health.backoff(earlier.failures),
            ),
            None => (1, now + health.backoff(0)),
        };
        self.0.push(Backoff {
            zone,
            launch: launch.clone(),
            failed: now,
            until,
            failures,
            cause,
        });
    }

    /// A new launch configuration is someone's attempt to fix things, and gets a fresh start.
    pub fn expire(&mut self, launch: &LaunchId, health: &HealthSettings, now: Time) {
        self.0.retain(|backoff| {
            let counted_from = match backoff.cause {
                // Its wait may be as long as the reset timeout.
                Setback::NotStarting => backoff.until,
                _ => backoff.failed,
            };
            backoff.launch == *launch
                && now < backoff.until.max(counted_from + health.backoff_reset)
        });
    }

    pub fn in_force(&self, now: Time) -> impl Iterator<Item = BackoffReport> + '_ {
        let report = |backoff: &Backoff| BackoffReport {
            zone: backoff.zone.clone(),
            until: backoff.until,
            cause: backoff.cause.clone(),
        };
        self.0
            .iter()
            .filter(move |backoff| backoff.until > now)
            .map(report)
    }

    pub fn last_failed(&self) -> Option<Time> {
        self.0.iter().map(|backoff| backoff.failed).max()
    }
}

impl Backoff {
    /// Whether an instance disproves it by being launched. With a bad configuration or a lifecycle
    /// hook, a launch can fail after that.
    fn is_for_shortage(&self) -> bool {
        use FailureKind::{Capacity, Quota, Subnet};
        match &self.cause {
            Setback::LaunchFailed { failure } => matches!(failure.kind, Capacity | Quota | Subnet),
            cause => *cause == Setback::TimedOut,
        }
    }
}

impl GroupMemory {
    /// Whether a node has failed to become usable, and none that came with or after it has.
    pub fn nodes_fail_to_start(&self, group: &Group, health: &HealthSettings) -> bool {
        let good = self.registrations.last_good_node;
        (self.backoffs.0.iter()).any(|it| {
            it.cause == Setback::NotStarting
                && good < Some(it.failed - health.startup_time(group) - member::SIBLINGS)
        })
    }

    /// Whether instances have failed to register or to start, and no node has become usable since.
    pub fn nodes_are_unproven(&self, group: &Group, health: &HealthSettings) -> bool {
        let good = self.registrations.last_good_node;
        self.unproven.is_some()
            || self.nodes_fail_to_start(group, health)
            || (self.backoffs.0.iter())
                .any(|it| it.cause == Setback::NotRegistering && good < Some(it.failed))
    }

    /// Backs off for a node that is not usable in time. Each retry costs a node, so while none
    /// becomes usable the wait goes on doubling past the longest ordinary backoff.
    pub(super) fn start_failed(&mut self, ctx: &Context<'_>, out: &mut Output, group: &Group) {
        let health = &ctx.settings.health;
        let last_wait = (self.backoffs.0.iter())
            .find(|it| it.zone.is_none() && self.nodes_fail_to_start(group, health))
            .map(|it| it.until.since(it.failed));
        self.scale_up_failed(ctx, out, group, None, 1, Setback::NotStarting);
        if let (Some(wait), Some(backoff)) = (last_wait, self.backoffs.0.last_mut()) {
            let until = ctx.now + doubled(wait, 1, health.backoff_reset);
            backoff.until = backoff.until.max(until);
        }
    }

    /// Cuts such a wait back to the ordinary one, on a sign that the cause has been mended.
    pub(super) fn shorten_start_backoff(&mut self, health: &HealthSettings) {
        for it in (self.backoffs.0.iter_mut()).filter(|it| it.cause == Setback::NotStarting) {
            let ordinary = health.backoff(it.failures.saturating_sub(1));
            it.until = it.until.min(it.failed + ordinary);
        }
    }

    /// Ends the backoffs for failed launches once the cloud has filled the demand after all, and for
    /// instances that did not join once a later one has. Their
    /// count of failures stays, so that capacity which comes and goes is tried ever less often.
    pub(super) fn lift_backoffs(&mut self, group: &Group, now: Time) {
        if group.unfilled() > 0 || self.backoffs.in_force(now).next().is_none() {
            return;
        }
        let (registrations, origins) = (&self.registrations, &self.origins);
        let launches = || {
            // An instance that was there at the start may be of any age.
            let new = (group.active())
                .filter(|it| origins.of(it).is_some_and(|it| it.launched_after.is_some()));
            new.filter_map(|it| Some((it.zone.as_ref(), *registrations.unregistered.get(&it.id)?)))
        };
        let is_closed =
            |zone: &Name| (self.backoffs.in_force(now)).any(|it| it.zone.as_ref() == Some(zone));
        // A shortage in every zone says nothing about any one of them.
        let everywhere = group.launch.zones.iter().all(|zone| is_closed(&zone.name));
        for backoff in &mut self.backoffs.0 {
            let disproved = if backoff.is_for_shortage() {
                launches().any(|(zone, at)| match &backoff.zone {
                    Some(_) if everywhere => at >= backoff.failed,
                    Some(failed) => zone == Some(failed) && at > backoff.failed,
                    None => at > backoff.failed,
                })
            } else {
                matches!(
                    backoff.cause,
                    Setback::LaunchFailed { .. } | Setback::NotRegistering
                ) && backoff.zone.is_none()
                    && registrations.last_good_launch > Some(backoff.failed)
            };
            if disproved {
                backoff.until = backoff.until.min(now);
            }
        }
    }
}
