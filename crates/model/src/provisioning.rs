//! Capacity that is asked for ahead of its pods: ProvisioningRequests and CapacityBuffers.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{Name, ObjectKey, Pod, PodDetails, Resources, Time, Uid};

/// A core PodTemplate, as the pod that it would make.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PodTemplate {
    pub pod: Pod,
    pub details: PodDetails,
}

impl PodTemplate {
    /// Its pod's name is its own after this, as no real pod's can be.
    pub const POD_PREFIX: &str = "template#";

    pub fn new(pod: Pod, details: PodDetails) -> Self {
        Self { pod, details }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ProvisioningRequest {
    pub uid: Uid,
    pub created: Time,
    pub deleted: bool,
    pub class: Name,
    /// Each set's PodTemplate, and how many pods it has.
    pub pod_sets: Vec<(ObjectKey, u32)>,
    pub parameters: BTreeMap<Name, Name>,
    pub conditions: Vec<RequestCondition>,
}

impl ProvisioningRequest {
    pub fn condition(&self, kind: ConditionKind) -> Option<&RequestCondition> {
        self.conditions.iter().find(|it| it.kind == kind)
    }

    /// Since when the condition is true, if it is.
    pub fn true_since(&self, kind: ConditionKind) -> Option<Time> {
        (self.condition(kind).filter(|it| it.status)).map(|it| it.changed)
    }
}

/// The `type` of a ProvisioningRequest's condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum ConditionKind {
    Accepted,
    Provisioned,
    Failed,
    BookingExpired,
}

impl ConditionKind {
    pub fn parse(text: &str) -> Option<Self> {
        match text {
            "Accepted" => Some(Self::Accepted),
            "Provisioned" => Some(Self::Provisioned),
            "Failed" => Some(Self::Failed),
            "BookingExpired" => Some(Self::BookingExpired),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RequestCondition {
    #[serde(rename = "type")]
    pub kind: ConditionKind,
    pub status: bool,
    pub reason: Name,
    pub message: String,
    /// When the status last changed.
    pub changed: Time,
}

impl RequestCondition {
    pub fn new(kind: ConditionKind, status: bool, reason: &str, message: &str, at: Time) -> Self {
        Self {
            kind,
            status,
            reason: reason.into(),
            message: message.into(),
            changed: at,
        }
    }
}

/// A write to one ProvisioningRequest. Making it twice is the same as once.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RequestUpdate {
    pub request: ObjectKey,
    pub uid: Uid,
    pub change: RequestChange,
}

impl RequestUpdate {
    pub fn new(request: ObjectKey, uid: Uid, change: RequestChange) -> Self {
        Self {
            request,
            uid,
            change,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RequestChange {
    /// Each replaces the condition of its type.
    Conditions(Vec<RequestCondition>),
    Delete,
}

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CapacityBuffer {
    pub pod_template: Option<ObjectKey>,
    /// The kind and name of the workload whose pods it is like.
    pub workload: Option<(Name, Name)>,
    pub replicas: Option<u32>,
    /// Of the workload's replicas.
    pub percentage: Option<u32>,
    pub limits: Resources,
    /// Its strategy is to keep nodes running, the only one that is served.
    pub active: bool,
    /// The PodTemplate and the count that a controller has put in its status.
    pub resolved: Option<(ObjectKey, u32)>,
}
