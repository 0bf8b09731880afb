//! Nodes, and the changes that Plimsoll makes to them.

use serde::Serialize;

use crate::{Labels, Name, ProviderId, Resources, Taint, Time, Uid, keys};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub name: Name,
    pub uid: Uid,
    pub provider_id: Option<ProviderId>,
    pub created: Time,
    pub deleted: Option<Time>,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub cordoned: bool,
    pub capacity: Resources,
    pub allocatable: Resources,
    /// The Ready condition is true, and neither DiskPressure nor NetworkUnavailable holds.
    pub ready: bool,
    /// When the Ready condition last changed.
    pub ready_changed: Time,
    pub scale_down_disabled: bool,
    /// A `delay-deletion` annotation is present.
    pub deletion_delayed: bool,
    /// The text of [`keys::STATE_ANNOTATION`], which the planner writes and reads.
    pub state: Option<Box<str>>,
}

impl Node {
    pub fn taint(&self, key: &str) -> Option<&Taint> {
        self.taints.iter().find(|taint| taint.key == key)
    }

    pub fn zone(&self) -> Option<&Name> {
        self.labels
            .value(keys::ZONE)
            .or_else(|| self.labels.value(keys::BETA_ZONE))
    }
}

/// Changes made to a Node in one update. Applying them twice is the same as once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum NodeEdit {
    /// Replaces any taint of the same key.
    AddTaint(Taint),
    RemoveTaint(Name),
    Cordon,
    Uncordon,
    SetLabel(Name, Name),
    RemoveLabel(Name),
    SetState(String),
    ClearState,
}
