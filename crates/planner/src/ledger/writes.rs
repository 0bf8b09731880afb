//! Plimsoll's own writes to a group, from being decided until reads can be trusted to show them.

use std::{collections::BTreeSet, time::Duration};

use plimsoll_model::{Group, InstanceId, LaunchFailure, Name, Removal, Setback, Time, WriteError};
use serde::{Deserialize, Serialize};

use super::{Ledger, Order};
use crate::{Action, Outcome, Purchase, RemovalCause, Termination, account::Writes, round::Round};

/// How long a cloud's reads may lag a write. A provider covers its own writes; a new leader waits
/// this out for those of the last one.
const READ_LAG: Duration = Duration::from_secs(35);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct WriteLog {
    /// Stored before the write is sent, so that it outlives a kill.
    last: Option<LastWrite>,
    #[serde(skip)]
    live: Live,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct LastWrite {
    at: Time,
    /// The desired capacity that a purchase should lead to.
    target: Option<u32>,
    /// The call may go out later than `at`, for as long as its leader has the lease.
    #[serde(default)]
    in_flight: bool,
}

#[derive(Clone, Default, PartialEq)]
struct Live {
    resizes: u32,
    named_zones: Vec<Name>,
    ending: BTreeSet<InstanceId>,
    /// The last write is an earlier leader's.
    inherited: bool,
    /// The last write's outcome is unknown.
    unsettled: bool,
    paused_until: Option<Time>,
    misfires: u32,
    /// Failures heard of between rounds.
    news: Vec<(u32, News)>,
}

#[derive(Clone, PartialEq)]
enum News {
    Refused(String),
    Shortfall(LaunchFailure),
}

impl WriteLog {
    pub(super) fn stored(&self) -> Self {
        Self {
            last: self.last,
            live: Live::default(),
        }
    }

    pub fn inherit(&mut self, now: Time) {
        self.last = self.last.map(|last| LastWrite {
            // The last leader's clock may have been ahead.
            at: if last.in_flight {
                now
            } else {
                last.at.min(now)
            },
            in_flight: false,
            ..last
        });
        self.live.inherited = self.last.is_some();
    }

    /// The desired capacity of a purchase that the group may not show yet.
    pub fn expected(&self, group: &Group) -> Option<u32> {
        let in_doubt = self.live.resizes > 0 || self.live.inherited || self.live.unsettled;
        self.last?
            .target
            .filter(|target| in_doubt && *target > group.desired)
    }

    /// The zones named for the nodes of a purchase in flight.
    pub fn named_zones(&self) -> &[Name] {
        &self.live.named_zones
    }

    pub fn is_ending(&self, instance: &InstanceId) -> bool {
        self.live.ending.contains(instance)
    }

    pub fn is_recent(&self) -> bool {
        self.last.is_some()
    }

    pub fn allowed(&self, group: &Group) -> Writes {
        let live = &self.live;
        if live.resizes > 0
            || live.inherited
            || live.paused_until.is_some()
            || group.conditions.writes_frozen
        {
            Writes::None
        } else if live.ending.is_empty() {
            Writes::Any
        } else {
            Writes::Removals
        }
    }

    fn pause(&mut self, now: Time, pause: Duration) {
        self.live.paused_until = self.live.paused_until.max(Some(now + pause));
    }
}

impl Ledger {
    /// Lets time pass for the write log, and acts on what outcomes have told.
    pub fn review_writes(&mut self, round: &mut Round<'_>, group: &Group) {
        let (log, now) = (&mut self.writes, round.now);
        log.live.unsettled &= group.conditions.writes_frozen;
        log.live.paused_until = log.live.paused_until.filter(|until| *until > now);
        log.live
            .paused_until
            .into_iter()
            .for_each(|until| round.wake_at(until));
        if let Some(last) = log
            .last
            .filter(|_| log.live.resizes == 0 && log.live.ending.is_empty() && !log.live.unsettled)
        {
            if now >= last.at + READ_LAG {
                (log.last, log.live.inherited) = (None, false);
            } else {
                round.wake_at(last.at + READ_LAG);
            }
        }
        for (nodes, news) in std::mem::take(&mut log.live.news) {
            match news {
                News::Refused(message) => {
                    self.set_back(round, group, None, nodes, Setback::WriteRefused { message })
                }
                News::Shortfall(failure) => self.launch_failed(round, group, &failure, nodes),
            }
        }
    }

    /// Notes an action on this group as it leaves the planner.
    pub fn sent(&mut self, action: &Action, now: Time) {
        let mut target = None;
        match action {
            Action::Grow(Purchase { growth, nodes, .. }) => {
                target = Some(growth.from + growth.units);
                self.writes.live.resizes += 1;
                self.writes
                    .live
                    .named_zones
                    .extend(growth.zone.iter().cycle().take(*nodes as usize).cloned());
                self.order
                    .get_or_insert(Order {
                        units: 0,
                        floor: growth.from,
                    })
                    .units += growth.units;
                self.gap.expect(now);
                self.last_grown = Some(now);
            }
            Action::Withdraw(_) => self.writes.live.resizes += 1,
            Action::Terminate(termination) => {
                self.writes.live.ending.insert(termination.instance.clone());
                if termination.removal == Removal::Replace {
                    self.gap.expect(now);
                }
            }
            Action::EditNode { .. } | Action::Evict { .. } => return,
        }
        self.writes.last = Some(LastWrite {
            at: now,
            target,
            in_flight: true,
        });
    }

    pub fn record(&mut self, action: &Action, outcome: &Outcome, now: Time) {
        let live = &mut self.writes.live;
        match action {
            Action::Terminate(termination) => drop(live.ending.remove(&termination.instance)),
            _ => live.resizes = live.resizes.saturating_sub(1),
        }
        if let Some(last) = &mut self.writes.last {
            last.at = now;
            last.in_flight = live.resizes > 0 || !live.ending.is_empty();
        }
        self.pace(action, outcome, now);
        match (action, outcome) {
            (Action::Grow(purchase), _) => self.bought(purchase, outcome),
            (Action::Withdraw(_), Outcome::Resized(resized)) => {
                self.settle(resized.from.saturating_sub(resized.to))
            }
            (Action::Terminate(Termination { cause, .. }), Outcome::Resized(resized)) => {
                let units = resized.from.saturating_sub(resized.to);
                match (cause, &mut self.order) {
                    (RemovalCause::Unregistered, _) => self.settle(units),
                    (_, Some(order)) => order.floor = order.floor.saturating_sub(units),
                    (_, None) => {}
                }
            }
            _ => {}
        }
    }

    /// Waits longer after each write in a row that comes to nothing.
    fn pace(&mut self, action: &Action, outcome: &Outcome, now: Time) {
        let log = &mut self.writes;
        match (action, outcome) {
            (_, Outcome::Resized(_)) => log.live.misfires = 0,
            (Action::Terminate(Termination { node: Some(_), .. }), Outcome::Occupied(_)) => {}
            _ => {
                log.pause(
                    now,
                    FIRST_PAUSE
                        .saturating_mul(1 << log.live.misfires.min(16))
                        .min(LONGEST_PAUSE),
                );
                log.live.misfires += 1;
                log.live.unsettled |=
                    matches!(outcome, Outcome::WriteFailed(WriteError::Unknown(_)));
            }
        }
    }

    fn bought(&mut self, purchase: &Purchase, outcome: &Outcome) {
        let (live, asked) = (&mut self.writes.live, purchase.growth.units);
        live.named_zones
            .retain(|zone| Some(zone) != purchase.growth.zone.as_ref());
        let granted = match outcome {
            Outcome::Resized(resized) => resized.to.saturating_sub(resized.from),
            Outcome::WriteFailed(WriteError::Unknown(_)) => asked,
            _ => 0,
        };
        let missing = asked.saturating_sub(granted);
        match outcome {
            Outcome::Resized(resized) => live.news.extend(
                resized
                    .shortfall
                    .clone()
                    .map(|failure| (missing.min(purchase.nodes), News::Shortfall(failure))),
            ),
            Outcome::WriteFailed(WriteError::Refused(message)) => live
                .news
                .push((purchase.nodes, News::Refused(message.clone()))),
            _ => {}
        }
        if let Some(target) = self
            .writes
            .last
            .as_mut()
            .and_then(|last| last.target.as_mut())
        {
            *target = target.saturating_sub(missing);
        }
        if let (Some(order), Outcome::Resized(resized)) = (&mut self.order, outcome) {
            order.floor = order.floor.min(resized.from);
        }
        if missing > 0 {
            self.settle(missing);
            self.promises.release();
        }
    }
}
