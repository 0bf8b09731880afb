//! Desired capacity that no instance fills: on its way, or failed and standing.

use std::time::Duration;

use plimsoll_model::{FailureKind, Group, LaunchFailure, Setback, Time};
use serde::{Deserialize, Serialize};

use super::Ledger;
use crate::round::Round;

/// After a launch fails in one zone the cloud tries another. This is how long that gets.
const OTHER_ZONE_GRACE: Duration = Duration::from_secs(3);
/// How far the cloud's clock may be behind ours.
const CLOCK_SKEW: Duration = Duration::from_secs(2);
/// A gap that Plimsoll did not make may have been failing for this long before it was seen.
const UNSEEN: Duration = Duration::from_mins(2);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Gap {
    open: Option<Open>,
    /// The newest failure that has been acted on, by the cloud's clock.
    #[serde(skip)]
    handled: Option<Time>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Open {
    /// Failures before this belong to some earlier gap.
    since: Time,
    /// When it last got smaller.
    progressed: Time,
    units: u32,
    state: State,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum State {
    Filling,
    Doubted { until: Time },
    Standing,
}

impl Gap {
    pub fn stored(&self) -> Self {
        Self {
            open: self.open.clone(),
            handled: None,
        }
    }

    /// A write of Plimsoll's own is about to open a gap.
    pub fn expect(&mut self, now: Time) {
        self.open.get_or_insert(Open {
            since: now - CLOCK_SKEW,
            progressed: now,
            units: 0,
            state: State::Filling,
        });
    }

    fn new_failures<'g>(&mut self, group: &'g Group) -> Vec<&'g LaunchFailure> {
        let Some(open) = &self.open else {
            return Vec::new();
        };
        let new: Vec<_> = group
            .failures
            .iter()
            .filter(|failure| failure.at >= open.since && Some(failure.at) > self.handled)
            .collect();
        self.handled = self.handled.max(new.iter().map(|failure| failure.at).max());
        new
    }
}

fn is_zonal(failure: &LaunchFailure, group: &Group) -> bool {
    group.launch.zones.len() > 1
        && failure.zone.is_some()
        && matches!(
            failure.kind,
            FailureKind::Capacity | FailureKind::Subnet | FailureKind::Other
        )
}

impl Ledger {
    pub fn standing_gap(&self, group: &Group) -> u32 {
        match self.gap.open {
            Some(Open {
                state: State::Standing,
                ..
            }) => group.unfilled(),
            _ => 0,
        }
    }

    /// Follows the gap from opening to being filled or given up on.
    pub fn watch_gap(&mut self, round: &mut Round<'_>, group: &Group) {
        let (now, units) = (round.now, group.unfilled());
        if units > 0 {
            self.gap.open.get_or_insert(Open {
                since: now - UNSEEN,
                progressed: now,
                units,
                state: State::Filling,
            });
        }
        let failures = self.gap.new_failures(group);
        let Some(mut open) = self.gap.open.take() else {
            return;
        };
        if units < open.units {
            open.progressed = now;
        }
        open.units = units;
        if open.state != State::Standing {
            for failure in failures.iter().filter(|failure| is_zonal(failure, group)) {
                self.launch_failed(round, group, failure, 0);
            }
            if units > 0 {
                self.judge(round, group, &mut open, failures.last().copied());
            }
        }
        if units > 0 || self.writes.expected(group).is_some() {
            self.gap.open = Some(open);
        }
    }

    fn judge(
        &mut self,
        round: &mut Round<'_>,
        group: &Group,
        open: &mut Open,
        failure: Option<&LaunchFailure>,
    ) {
        let now = round.now;
        if let (State::Filling, Some(failure)) = (&open.state, failure) {
            let grace = if is_zonal(failure, group) {
                OTHER_ZONE_GRACE
            } else {
                Duration::ZERO
            };
            open.state = State::Doubted { until: now + grace };
        }
        let deadline = match open.state {
            State::Doubted { until } => until,
            _ => open.progressed + round.settings.health.provision_time(group),
        };
        if group.conditions.launches_suspended {
            open.state = State::Standing;
        } else if now < deadline {
            round.wake_at(deadline);
        } else {
            let failure = group
                .failures
                .last()
                .filter(|_| open.state != State::Filling);
            let cause = failure.map_or(Setback::TimedOut, |failure| Setback::LaunchFailed {
                failure: failure.clone(),
            });
            self.set_back(round, group, None, open.units, cause);
            open.state = State::Standing;
        }
    }

    /// Backs off from the failure's zone where that is all it speaks of, else from the group.
    pub(super) fn launch_failed(
        &mut self,
        round: &mut Round<'_>,
        group: &Group,
        failure: &LaunchFailure,
        nodes: u32,
    ) {
        let zone = failure.zone.clone().filter(|_| is_zonal(failure, group));
        let known = self
            .backoffs
            .in_force(round.now)
            .any(|backoff| backoff.zone == zone);
        if !known {
            self.set_back(
                round,
                group,
                zone,
                nodes,
                Setback::LaunchFailed {
                    failure: failure.clone(),
                },
            );
        }
    }
}
