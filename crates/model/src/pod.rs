//! Pods, reduced to what decisions need.

use std::time::Duration;

use crate::{Interned, Labels, Name, ObjectKey, Owner, PodSpec, Time, Uid};

/// A pod that has not finished. Finished pods hold nothing and are not kept.
#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    pub key: ObjectKey,
    pub uid: Uid,
    pub created: Time,
    pub placement: Placement,
    pub ready: bool,
    /// The deletion timestamp: when its grace period ends.
    pub deleted: Option<Time>,
    pub labels: Labels,
    pub spec: Interned<PodSpec>,
    pub policy: Interned<PodPolicy>,
    pub claims: Box<[ClaimUse]>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Held by scheduling gates.
    Gated,
    /// No scheduler has given a verdict yet.
    Unjudged,
    Unschedulable {
        since: Time,
    },
    /// Waiting for the pods it preempted on this node to go.
    Nominated(Name),
    Bound(Name),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ClaimUse {
    pub claim: ObjectKey,
    /// A generic ephemeral volume: it ends with the pod, and a replacement gets a new one.
    pub ephemeral: bool,
}

/// What a pod says about being waited for and being evicted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodPolicy {
    pub owner: Option<Owner>,
    pub role: PodRole,
    pub safe_to_evict: Option<SafeToEvict>,
    /// The `enable-ds-eviction` annotation.
    pub daemon_eviction: Option<bool>,
    /// The hostPath and disk-backed emptyDir volumes that no annotation exempts, joined by commas as
    /// that annotation lists them.
    pub local_volume: Option<Name>,
    pub grace: Duration,
    pub scale_up_delay: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum PodRole {
    #[default]
    Workload,
    /// Owned by a DaemonSet, or annotated as if it were.
    Daemon,
    Mirror,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SafeToEvict {
    Yes,
    No,
    OnCompletion,
}

impl Pod {
    /// A pod that no scheduler has judged, with no labels, owner or claims.
    pub fn new(key: ObjectKey, spec: PodSpec) -> Self {
        Self {
            key,
            uid: Uid::default(),
            created: Time::default(),
            placement: Placement::Unjudged,
            ready: false,
            deleted: None,
            labels: Labels::default(),
            spec: Interned::new(spec),
            policy: Interned::default(),
            claims: Box::default(),
        }
    }

    pub fn node(&self) -> Option<&Name> {
        match &self.placement {
            Placement::Bound(node) => Some(node),
            _ => None,
        }
    }
}
