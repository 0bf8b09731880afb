//! Plimsoll's own writes to a group, from being decided until reads can be trusted to show them.

use std::{collections::BTreeSet, time::Duration};

use plimsoll_model::{Group, InstanceId, LaunchFailure, Name, Removal, Setback, Time, WriteError};

use super::{GroupMemory, ScaleUpRequest};
use crate::{
    context::{Context, Output, doubled},
    plan::{Action, Outcome, Purchase, RemovalCause, Termination},
};

/// How long a cloud's reads may lag a write. A provider covers its own writes; a new leader waits
/// this out for those of the last one.
const READ_LAG: Duration = Duration::from_secs(35);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Which writes a group can take now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Allowed {
    Any,
    /// Terminations are in flight. More may join them, and growth waits.
    Removals,
    /// Growth is in flight, or reads cannot be trusted yet. The planner wakes when that ends.
    None,
}

#[derive(Default)]
pub(crate) struct WriteLog {
    /// Stored before the write is sent, so that it outlives a kill.
    pub(super) last: Option<LastWrite>,
    live: Live,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct LastWrite {
    pub(super) at: Time,
    /// The desired capacity that a purchase should lead to.
    pub(super) target: Option<u32>,
    /// The call may go out later than `at`, for as long as its leader has the lease.
    pub(super) in_flight: bool,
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
    failed_writes: u32,
    /// The scale-up before the one in flight, while all of that one's writes have been stale.
    earlier_scale_up: Option<Time>,
    is_all_stale: bool,
    /// Failures heard of between decisions.
    news: Vec<(u32, News)>,
}

#[derive(Clone, PartialEq)]
enum News {
    Refused(String),
    Shortfall(LaunchFailure),
}

impl WriteLog {
    /// Takes over the last write of an earlier leader.
    pub(super) fn inherit(last: Option<LastWrite>, now: Time) -> Self {
        let last = last.map(|last| LastWrite {
            // The last leader's clock may have been ahead.
            at: if last.in_flight {
                now
            } else {
                last.at.min(now)
            },
            in_flight: false,
            ..last
        });
        Self {
            last,
            live: Live {
                inherited: last.is_some(),
                ..Live::default()
            },
        }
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

    pub fn is_ending_any(&self) -> bool {
        !self.live.ending.is_empty()
    }

    pub fn is_recent(&self) -> bool {
        self.last.is_some()
    }

    pub fn allowed(&self, group: &Group) -> Allowed {
        let live = &self.live;
        if live.resizes > 0
            || live.inherited
            || live.paused_until.is_some()
            || group.conditions.writes_frozen
        {
            Allowed::None
        } else if live.ending.is_empty() {
            Allowed::Any
        } else {
            Allowed::Removals
        }
    }

    fn pause(&mut self, now: Time, pause: Duration) {
        self.live.paused_until = self.live.paused_until.max(Some(now + pause));
    }
}

impl GroupMemory {
    /// Lets time pass for the write log, and acts on what outcomes have told.
    pub fn review_writes(&mut self, ctx: &Context<'_>, out: &mut Output, group: &Group) {
        let (log, now) = (&mut self.writes, ctx.now);
        log.live.unsettled &= group.conditions.writes_frozen;
        log.live.paused_until = log.live.paused_until.filter(|until| *until > now);
        log.live
            .paused_until
            .into_iter()
            .for_each(|until| ctx.wake_at(until));
        if let Some(last) = log
            .last
            .filter(|_| log.live.resizes == 0 && log.live.ending.is_empty() && !log.live.unsettled)
        {
            if now >= last.at + READ_LAG {
                (log.last, log.live.inherited) = (None, false);
            } else {
                ctx.wake_at(last.at + READ_LAG);
            }
        }
        for (nodes, news) in std::mem::take(&mut log.live.news) {
            match news {
                News::Refused(message) => self.scale_up_failed(
                    ctx,
                    out,
                    group,
                    None,
                    nodes,
                    Setback::WriteRefused { message },
                ),
                News::Shortfall(failure) => self.launch_failed(ctx, out, group, &failure, nodes),
            }
        }
    }

    /// Notes an action on this group as it leaves the planner.
    pub fn sent(&mut self, action: &Action, now: Time) {
        let mut target = None;
        match action {
            Action::Grow(Purchase { growth, nodes, .. }) => {
                target = Some(growth.from + growth.units);
                let live = &mut self.writes.live;
                if live.resizes == 0 {
                    (live.earlier_scale_up, live.is_all_stale) = (self.last_scale_up, true);
                }
                self.writes.live.resizes += 1;
                self.writes
                    .live
                    .named_zones
                    .extend(growth.zone.iter().cycle().take(*nodes as usize).cloned());
                self.request
                    .get_or_insert(ScaleUpRequest {
                        units: 0,
                        floor: growth.from,
                    })
                    .units += growth.units;
                self.unfilled.expect(now);
                self.last_scale_up = Some(now);
            }
            Action::Withdraw(_) => self.writes.live.resizes += 1,
            Action::Terminate(termination) => {
                self.writes.live.ending.insert(termination.instance.clone());
                if termination.removal == Removal::Replace {
                    self.unfilled.expect(now);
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
        if let (
            Action::Grow(_)
            | Action::Terminate(Termination {
                removal: Removal::Replace,
                ..
            }),
            Outcome::Resized(_),
        ) = (action, outcome)
        {
            self.origins.expect(now);
        }
        match (action, outcome) {
            (Action::Grow(purchase), _) => self.bought(purchase, outcome),
            (Action::Withdraw(_), Outcome::Resized(resized)) => {
                self.settle(resized.from.saturating_sub(resized.to))
            }
            (Action::Terminate(Termination { cause, .. }), Outcome::Resized(resized)) => {
                let units = resized.from.saturating_sub(resized.to);
                match (cause, &mut self.request) {
                    (RemovalCause::Unregistered, _) => self.settle(units),
                    (_, Some(request)) => request.floor = request.floor.saturating_sub(units),
                    (_, None) => {}
                }
            }
            _ => {}
        }
    }

    /// Waits longer after each write in a row that comes to nothing. The writes of one scale-up fail
    /// together, and count once.
    fn pace(&mut self, action: &Action, outcome: &Outcome, now: Time) {
        let log = &mut self.writes;
        match (action, outcome) {
            (_, Outcome::Resized(_)) => log.live.failed_writes = 0,
            (Action::Terminate(Termination { node: Some(_), .. }), Outcome::Occupied(_)) => {}
            _ => {
                log.pause(
                    now,
                    doubled(FIRST_PAUSE, log.live.failed_writes, LONGEST_PAUSE),
                );
                log.live.failed_writes += u32::from(log.live.resizes == 0);
                log.live.unsettled |=
                    matches!(outcome, Outcome::WriteFailed(WriteError::Unknown(_)));
            }
        }
    }

    fn bought(&mut self, purchase: &Purchase, outcome: &Outcome) {
        let (live, asked) = (&mut self.writes.live, purchase.growth.units);
        // A zone can have several writes in flight.
        let named =
            (live.named_zones).extract_if(.., |zone| Some(&*zone) == purchase.growth.zone.as_ref());
        named.take(purchase.nodes as usize).for_each(drop);
        let granted = match outcome {
            Outcome::Resized(resized) => resized.to.saturating_sub(resized.from),
            Outcome::WriteFailed(WriteError::Unknown(_)) => asked,
            _ => 0,
        };
        // It added nothing, so no wait is counted from it.
        live.is_all_stale &= *outcome == Outcome::WriteFailed(WriteError::Stale);
        if live.is_all_stale && live.resizes == 0 {
            self.last_scale_up = live.earlier_scale_up;
        }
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
            Outcome::WriteFailed(WriteError::Stale | WriteError::Unavailable(_))
                if purchase.growth.zone.is_some() =>
            {
                self.nominations.cut_short()
            }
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
        if let (Some(request), Outcome::Resized(resized)) = (&mut self.request, outcome) {
            request.floor = request.floor.min(resized.from);
        }
        if missing > 0 {
            self.settle(missing);
            self.nominations.fell_short();
        }
    }
}
