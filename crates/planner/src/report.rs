//! The state of things after a decision, for status, metrics and explanations.

use std::{collections::BTreeMap, sync::Arc};

use plimsoll_model::{
    GroupId, KeepReason, Name, ObjectKey, Problem, Setback, Template, Time, WaitReason,
};
use serde::Serialize;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Report {
    pub at: Time,
    pub healthy: bool,
    pub counts: NodeCounts,
    pub cores: u64,
    pub memory_bytes: u64,
    pub groups: Vec<GroupReport>,
    /// Every pending pod, gathered by reason.
    pub waiting: Vec<Waiting>,
    /// Every node, as of the last scale-down scan.
    pub kept: Arc<BTreeMap<Name, KeepReason>>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Waiting {
    pub reason: WaitReason,
    pub pods: Vec<ObjectKey>,
}

/// Nodes and instances in Cluster Autoscaler's categories.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct NodeCounts {
    pub ready: u32,
    pub not_started: u32,
    pub unready: u32,
    /// Nodes of warm or parked instances.
    pub suspended: u32,
    pub being_deleted: u32,
    pub unregistered: u32,
    pub long_unregistered: u32,
}

impl NodeCounts {
    pub fn registered(&self) -> u32 {
        self.ready + self.not_started + self.unready + self.suspended + self.being_deleted
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GroupReport {
    pub id: GroupId,
    pub min: u32,
    pub max: u32,
    pub desired: u32,
    pub healthy: bool,
    pub counts: NodeCounts,
    /// Nodes on their way, from requested to nearly usable.
    pub arriving: u32,
    /// Desired units that the cloud has failed to fill.
    pub unfilled: u32,
    pub backoffs: Vec<BackoffReport>,
    /// The next node, for each zone.
    pub templates: Arc<[ZoneTemplate]>,
    /// The provider's, and tags that real nodes contradict.
    pub problems: Vec<Problem>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct BackoffReport {
    /// `None` for the whole group.
    pub zone: Option<Name>,
    pub until: Time,
    pub cause: Setback,
}

/// What every machine type of a group offers in one zone.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ZoneTemplate {
    pub zone: Option<Name>,
    pub template: Template,
}

/// Something that a group's real nodes have shown.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LearnedFact {
    pub machine_type: Name,
    /// `allocatable`, `taint`, `label`, or `devices` for those of a DRA driver.
    pub kind: &'static str,
    pub name: Name,
    /// `None` if it was expected and the nodes lack it.
    pub value: Option<String>,
    /// How many nodes showed it, unless an earlier release stored it.
    pub nodes: Option<u32>,
    /// From when a pod that only this keeps waiting gets one node. `None` if it takes nothing away
    /// from the prediction.
    pub next_test: Option<Time>,
}

/// Gathers pending pods by reason.
#[derive(Default)]
pub(crate) struct Reasons(pub Vec<Waiting>);

impl Reasons {
    pub fn give(&mut self, reason: WaitReason, pods: impl IntoIterator<Item = ObjectKey>) {
        // Equal reasons mostly come together, and a full search would be quadratic.
        match self
            .0
            .iter_mut()
            .rev()
            .take(16)
            .find(|waiting| waiting.reason == reason)
        {
            Some(waiting) => waiting.pods.extend(pods),
            None => self.0.push(Waiting {
                reason,
                pods: pods.into_iter().collect(),
            }),
        }
        self.0.pop_if(|waiting| waiting.pods.is_empty());
    }
}
