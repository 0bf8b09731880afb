//! What is remembered of one request between decisions.

use std::{collections::BTreeSet, time::Duration};

use plimsoll_model::{
    ConditionKind, GroupId, ObjectKey, ProvisioningRequest, RequestChange, RequestCondition,
    RequestUpdate, Time, Uid,
};
use plimsoll_simulator::{NodeId, Simulation};

use super::{
    PROVISIONING,
    attempt::{Outcome, Tried},
};
use crate::{
    context::{Context, Output, doubled},
    member::{self, Phase},
    state::ClusterState,
};

/// How soon a write that the watch does not show is made again.
const REWRITE: Duration = Duration::from_secs(10);
/// Cluster Autoscaler's chart does not grant deletion, so it may never succeed.
const DELETE_AGAIN: Duration = Duration::from_hours(6);
/// In one decision, as these writes share their rate limit with drains.
const MOST_UPDATES: usize = 20;

/// Its type, status, reason and message.
pub(super) type Condition<'m> = (ConditionKind, bool, &'static str, &'m str);

pub(super) fn failure(message: &str, is_final: bool) -> Condition<'_> {
    match is_final {
        true => (ConditionKind::Failed, true, "CapacityIsNotFound", message),
        false => (
            ConditionKind::Provisioned,
            false,
            "CapacityIsNotFound",
            message,
        ),
    }
}

pub(super) struct Record {
    key: ObjectKey,
    pub uid: Uid,
    created: Time,
    /// An earlier leader was waiting for its nodes.
    taken_over: bool,
    /// Since when it has waited for nodes.
    waiting_since: Option<Time>,
    groups: BTreeSet<GroupId>,
    /// For each pod set, how many pods have yet to come.
    pub unused: Vec<u32>,
    failures: u32,
    failure: Option<Failure>,
    /// The last write, and when it may be repeated.
    written: Option<(String, Time)>,
}

struct Failure {
    message: String,
    /// `None` if it is not tried again.
    retry: Option<Time>,
    /// Until then the empty nodes that came for it are removed without a wait.
    giving_back_until: Option<Time>,
}

/// How long a node may take from its purchase until it is usable.
fn longest_start(ctx: &Context<'_>) -> Duration {
    let health = &ctx.settings.health;
    health
        .max_provision_time
        .saturating_add(health.max_startup_time)
}

impl Record {
    pub fn new(key: &ObjectKey, request: &ProvisioningRequest) -> Self {
        let provisioned = request.condition(ConditionKind::Provisioned);
        Self {
            key: key.clone(),
            uid: request.uid.clone(),
            created: request.created,
            taken_over: provisioned.is_some_and(|it| it.reason == PROVISIONING),
            waiting_since: None,
            groups: BTreeSet::new(),
            unused: Vec::new(),
            failures: 0,
            failure: None,
            written: None,
        }
    }

    pub fn has_bought(&self) -> bool {
        self.taken_over || self.waiting_since.is_some()
    }

    /// It has had time for a second group to be tried.
    pub fn is_overdue(&self, ctx: &Context<'_>) -> bool {
        let patience = longest_start(ctx).saturating_mul(2);
        (self.waiting_since).is_some_and(|since| ctx.has_come(since + patience))
    }

    pub fn note(&mut self, ctx: &Context<'_>, tried: &Tried) {
        if self.failure.take().is_some() {
            self.groups.clear();
        }
        if let Outcome::Coming = tried.outcome {
            self.waiting_since.get_or_insert(ctx.now);
        }
        if self.has_bought() {
            self.groups.extend(tried.groups.iter().cloned());
        }
    }

    /// Ends the attempt, and returns what to say of it.
    pub fn fail(&mut self, ctx: &Context<'_>, why: String, is_final: bool) -> String {
        let settings = &ctx.options.provisioning;
        let retry = ctx.now
            + doubled(
                settings.initial_backoff,
                self.failures,
                settings.max_backoff,
            );
        let gives_back = self.has_bought() && ctx.settings.shrink.enabled;
        let message = match gives_back {
            true => format!("{why}; the nodes that came for it are removed"),
            false => why,
        };
        ctx.wake_at(retry);
        self.failure = Some(Failure {
            message: message.clone(),
            retry: (!is_final).then_some(retry),
            giving_back_until: gives_back.then(|| ctx.now + longest_start(ctx)),
        });
        self.failures = self.failures.saturating_add(1);
        (self.taken_over, self.waiting_since) = (false, None);
        message
    }

    /// While it is not to be tried: why it last failed, and whether that was final. It waits for its
    /// nodes to go as well, or each try would keep them for longer.
    pub fn backoff(&self, ctx: &Context<'_>) -> Option<(String, bool)> {
        let failure = self.failure.as_ref()?;
        let is_due = failure.retry.is_some_and(|retry| ctx.has_come(retry))
            && failure
                .giving_back_until
                .is_none_or(|until| ctx.has_come(until));
        (!is_due).then(|| (failure.message.clone(), failure.retry.is_none()))
    }

    /// The usable nodes that came for an attempt that has failed, and that nothing has taken.
    pub fn surplus(
        &mut self,
        ctx: &Context<'_>,
        state: &ClusterState<'_>,
        sim: &Simulation<'_>,
    ) -> Vec<NodeId> {
        let Some(failure) = &mut self.failure else {
            return Vec::new();
        };
        if failure
            .giving_back_until
            .is_none_or(|until| ctx.now >= until)
        {
            return Vec::new();
        }
        let groups = || (state.groups.iter()).filter(|group| self.groups.contains(&group.id));
        let empty: Vec<NodeId> = (groups().flat_map(|group| &group.members))
            .filter(|member| member.phase == Phase::Ready)
            .filter_map(|member| member.node)
            .filter(|(id, node)| node.created >= self.created && member::is_empty(sim, *id))
            .map(|(id, _)| id)
            .collect();
        if empty.is_empty() && groups().all(|group| group.upcoming.is_empty()) {
            failure.giving_back_until = None;
        }
        ctx.wake_at(ctx.now + ctx.settings.scan_interval);
        empty
    }

    /// Writes those of the conditions that the request does not show.
    pub fn set(
        &mut self,
        ctx: &Context<'_>,
        request: &ProvisioningRequest,
        wanted: &[Condition<'_>],
        out: &mut Output,
    ) {
        let is_shown = |(kind, status, reason, message): &&Condition<'_>| {
            request.condition(*kind).is_some_and(|it| {
                it.status == *status
                    && (*kind == ConditionKind::Accepted
                        || it.reason == *reason && it.message == *message)
            })
        };
        let missing: Vec<_> = wanted.iter().filter(|it| !is_shown(it)).collect();
        if !missing.is_empty() {
            let conditions = (missing.iter())
                .map(|(kind, status, reason, message)| {
                    RequestCondition::new(*kind, *status, reason, message, ctx.now)
                })
                .collect();
            let change = RequestChange::Conditions(conditions);
            self.write(ctx, (format!("{missing:?}"), REWRITE), change, out);
        }
    }

    pub fn delete(&mut self, ctx: &Context<'_>, out: &mut Output) {
        self.write(
            ctx,
            (String::new(), DELETE_AGAIN),
            RequestChange::Delete,
            out,
        );
    }

    fn write(
        &mut self,
        ctx: &Context<'_>,
        (what, pause): (String, Duration),
        change: RequestChange,
        out: &mut Output,
    ) {
        if (self.written.as_ref())
            .is_some_and(|(last, again)| *last == what && !ctx.has_come(*again))
        {
            return;
        }
        if out.request_updates.len() >= MOST_UPDATES {
            return ctx.wake_at(ctx.now + Duration::from_secs(1));
        }
        ctx.wake_at(ctx.now + pause);
        self.written = Some((what, ctx.now + pause));
        (out.request_updates).push(RequestUpdate::new(
            self.key.clone(),
            self.uid.clone(),
            change,
        ));
    }
}
