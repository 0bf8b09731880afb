//! What stands behind pods: their controllers and disruption budgets.

use serde::Serialize;

use crate::{Interned, Labels, Name, PodSpec, Selector};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub enum OwnerKind {
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    Job,
    DaemonSet,
    Other(Name),
}

impl OwnerKind {
    /// As an owner reference spells it.
    pub fn name(&self) -> &str {
        match self {
            Self::ReplicaSet => "ReplicaSet",
            Self::ReplicationController => "ReplicationController",
            Self::StatefulSet => "StatefulSet",
            Self::Job => "Job",
            Self::DaemonSet => "DaemonSet",
            Self::Other(kind) => kind,
        }
    }
}

/// A pod's controller.
#[doc(alias = "OwnerReference")]
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub struct Owner {
    pub kind: OwnerKind,
    pub namespace: Name,
    pub name: Name,
}

/// A ReplicaSet, ReplicationController, StatefulSet or Job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Controller {
    pub replicas: Option<u32>,
}

/// A DaemonSet's pod template, without the tolerations that its controller adds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DaemonSet {
    pub labels: Labels,
    pub spec: Interned<PodSpec>,
}

/// A PodDisruptionBudget.
#[doc(alias("PodDisruptionBudget", "PDB"))]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Budget {
    pub selector: Option<Selector>,
    pub disruptions_allowed: u32,
}
