//! What every stage of a decision reads, and where they all put what they have to say.

use std::{
    cell::{Cell, OnceCell},
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use plimsoll_expanders::Priorities;
use plimsoll_model::{
    Cluster, ClusterDetails, Conventions, GroupDetails, GroupId, InstanceId, Name, ObjectKey, Pod,
    PodEdit, Problem, ProviderId, RequestUpdate, Time, Uid,
};
use plimsoll_simulator::Survey;

use crate::{
    grace::GracePeriods,
    inputs::Inputs,
    plan::{Action, FreshCheck, Notice, Plan, Question},
    settings::{Options, Settings},
};

/// How long past its grace period a pod is still waited for.
pub(crate) const OVERTIME: Duration = Duration::from_secs(30);

pub(crate) struct Context<'a> {
    pub cluster: &'a Cluster,
    pub cluster_details: &'a ClusterDetails,
    /// The cluster's pods that are bound to no node.
    pub unbound: Vec<&'a Pod>,
    /// Those that have a deletion timestamp.
    pub terminating: Vec<&'a Pod>,
    pub groups_unread_since: Option<Time>,
    pub group_details: &'a BTreeMap<GroupId, GroupDetails>,
    pub settings: &'a Settings,
    pub options: &'a Options,
    grace_periods: &'a GracePeriods,
    pub conventions: &'a Conventions,
    pub priorities: Option<&'a Priorities>,
    pub now: Time,
    /// The earliest time still to come that a stage has asked about.
    next_wake: Cell<Option<Time>>,
    known_nodes: OnceCell<Arc<BTreeMap<Name, Option<ProviderId>>>>,
}

impl<'a> Context<'a> {
    pub fn new(
        inputs: Inputs<'a>,
        survey: &Survey<'a>,
        (settings, options): (&'a Settings, &'a Options),
        grace_periods: &'a GracePeriods,
        conventions: &'a Conventions,
        priorities: Option<&'a Priorities>,
    ) -> Self {
        Self {
            cluster: inputs.cluster,
            cluster_details: inputs.cluster_details,
            unbound: survey.unbound().to_vec(),
            terminating: survey.terminating().to_vec(),
            groups_unread_since: inputs.groups_unread_since,
            group_details: inputs.group_details,
            settings,
            options,
            grace_periods,
            conventions,
            priorities,
            now: inputs.now,
            next_wake: Cell::new(None),
            known_nodes: OnceCell::new(),
        }
    }

    /// Asks to plan again at `time` at the latest. A time that has passed asks for nothing.
    pub fn wake_at(&self, time: Time) {
        if time > self.now && self.next_wake.get().is_none_or(|earlier| time < earlier) {
            self.next_wake.set(Some(time));
        }
    }

    /// Each Node's provider ID, for a fresh list to be compared with.
    pub fn known_nodes(&self) -> Arc<BTreeMap<Name, Option<ProviderId>>> {
        let ids = (self.cluster.nodes.values()).map(|it| (it.name.clone(), it.provider_id.clone()));
        Arc::clone(self.known_nodes.get_or_init(|| Arc::new(ids.collect())))
    }

    /// Whether its provider can terminate an instance and keep desired capacity.
    pub fn can_replace(&self, group: &GroupId) -> bool {
        (self.group_details.get(group)).is_none_or(|details| !details.cannot_replace)
    }

    /// Whether `time` has come. If not, the planner is woken then.
    pub fn has_come(&self, time: Time) -> bool {
        self.wake_at(time);
        self.now >= time
    }

    pub fn is_expendable(&self, pod: &Pod) -> bool {
        pod.spec.priority < self.settings.expendable_cutoff
    }

    /// When a terminating pod has had its time to stop, counted from when it was first seen so.
    pub fn abandon_time(&self, pod: &Pod) -> Option<Time> {
        Some(self.grace_periods.end(pod)? + OVERTIME)
    }

    /// Whether the pod may be ended with its instance for having had its time to stop.
    pub fn may_abandon(&self, pod: &Pod) -> bool {
        self.abandon_time(pod).is_some_and(|time| self.now >= time)
    }

    /// Whether its deletion timestamp says that the pod should have stopped by now. That compares
    /// two clocks, so nothing is terminated on it.
    pub fn is_overdue(&self, pod: &Pod) -> bool {
        pod.deleted
            .is_some_and(|deleted| self.now >= deleted + OVERTIME)
    }
}

/// Any stage may append to this. Writes to groups get here only through `GroupWrites`.
#[derive(Default)]
pub(crate) struct Output {
    pub actions: Vec<Action>,
    pub notices: Vec<Notice>,
    pub question: Option<Question>,
    /// Groups that are worth reading often.
    pub changing: BTreeSet<GroupId>,
    /// What this decision found for the operator to fix.
    pub problems: Vec<(GroupId, Problem)>,
    pub fresh_checks: BTreeMap<InstanceId, FreshCheck>,
    pub pod_edits: Vec<(ObjectKey, Uid, PodEdit)>,
    pub passed_over: BTreeMap<GroupId, Vec<plimsoll_model::PassedOver>>,
    pub utilization: BTreeMap<Name, crate::plan::Utilization>,
    pub request_updates: Vec<RequestUpdate>,
}

impl Output {
    pub fn edit_pod(&mut self, pod: &Pod, edit: PodEdit) {
        (self.pod_edits).push((pod.key.clone(), pod.uid.clone(), edit));
    }

    pub fn into_plan(self, ctx: &Context<'_>) -> Plan {
        Plan {
            actions: self.actions,
            notices: self.notices,
            question: self.question,
            changing: self.changing,
            wake_at: ctx.next_wake.get(),
        }
    }
}

/// A wait that is `first` at first, and twice as long after each earlier one, up to `cap`.
pub(crate) fn doubled(first: Duration, earlier: u32, cap: Duration) -> Duration {
    first
        .saturating_mul(1 << earlier.min(16))
        .min(cap.max(first))
}
