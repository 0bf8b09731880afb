//! The kinds of object that decisions rest on.

use std::fmt;

use plimsoll_model::OwnerKind;

const DRA: &str = "resource.k8s.io";
const AUTOSCALING: &str = "autoscaling.x-k8s.io";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Kind {
    Namespace,
    Node,
    CsiNode,
    StorageClass,
    Volume,
    Claim,
    DaemonSet,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    Job,
    Budget,
    Pod,
    ConfigMap,
    CsiDriver,
    ResourceSlice,
    ResourceClaim,
    DeviceClass,
    ResourceClaimTemplate,
    PodTemplate,
    ProvisioningRequest,
    CapacityBuffer,
}

impl Kind {
    /// The kinds that every cluster has, and of which every object is watched.
    pub const WATCHED: [Self; 13] = [
        Self::Namespace,
        Self::Node,
        Self::CsiNode,
        Self::StorageClass,
        Self::Volume,
        Self::Claim,
        Self::DaemonSet,
        Self::ReplicaSet,
        Self::ReplicationController,
        Self::StatefulSet,
        Self::Job,
        Self::Budget,
        Self::Pod,
    ];

    /// The kinds that are watched too, where they are served and may be read.
    pub const OPTIONAL: &[Self] = &[
        Self::CsiDriver,
        Self::ResourceSlice,
        Self::ResourceClaim,
        Self::DeviceClass,
    ];

    /// The kinds that are watched only if a flag asks for them.
    pub const ON_REQUEST: &[Self] = &[
        Self::ResourceClaimTemplate,
        Self::PodTemplate,
        Self::ProvisioningRequest,
        Self::CapacityBuffer,
    ];

    /// The API group, the `kind` and the resource.
    const fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Namespace => ("", "Namespace", "namespaces"),
            Self::Node => ("", "Node", "nodes"),
            Self::CsiNode => ("storage.k8s.io", "CSINode", "csinodes"),
            Self::StorageClass => ("storage.k8s.io", "StorageClass", "storageclasses"),
            Self::Volume => ("", "PersistentVolume", "persistentvolumes"),
            Self::Claim => ("", "PersistentVolumeClaim", "persistentvolumeclaims"),
            Self::DaemonSet => ("apps", "DaemonSet", "daemonsets"),
            Self::ReplicaSet => ("apps", "ReplicaSet", "replicasets"),
            Self::ReplicationController => ("", "ReplicationController", "replicationcontrollers"),
            Self::StatefulSet => ("apps", "StatefulSet", "statefulsets"),
            Self::Job => ("batch", "Job", "jobs"),
            Self::Budget => ("policy", "PodDisruptionBudget", "poddisruptionbudgets"),
            Self::Pod => ("", "Pod", "pods"),
            Self::ConfigMap => ("", "ConfigMap", "configmaps"),
            Self::CsiDriver => ("storage.k8s.io", "CSIDriver", "csidrivers"),
            Self::ResourceSlice => (DRA, "ResourceSlice", "resourceslices"),
            Self::ResourceClaim => (DRA, "ResourceClaim", "resourceclaims"),
            Self::DeviceClass => (DRA, "DeviceClass", "deviceclasses"),
            Self::ResourceClaimTemplate => (DRA, "ResourceClaimTemplate", "resourceclaimtemplates"),
            Self::PodTemplate => ("", "PodTemplate", "podtemplates"),
            Self::ProvisioningRequest => {
                (AUTOSCALING, "ProvisioningRequest", "provisioningrequests")
            }
            Self::CapacityBuffer => (AUTOSCALING, "CapacityBuffer", "capacitybuffers"),
        }
    }

    /// The kind that an object's `apiVersion`, if it has one, and `kind` stand for. A custom resource
    /// that only shares a name, such as Volcano's `Job`, is none of ours.
    pub fn named(api_version: Option<&str>, name: &str) -> Option<Self> {
        let group = api_version.map(|both| both.split_once('/').map_or("", |(group, _)| group));
        Self::WATCHED
            .into_iter()
            .chain([Self::ConfigMap])
            .chain(Self::OPTIONAL.iter().chain(Self::ON_REQUEST).copied())
            .find(|kind| kind.name() == name && group.is_none_or(|group| group == kind.group()))
    }

    /// Its API group; empty for the core group.
    pub const fn group(self) -> &'static str {
        self.names().0
    }

    /// The path of its API group, in the version that is read.
    pub(crate) fn api_path(self) -> String {
        match (self, self.group()) {
            (_, "") => "/api/v1".into(),
            (Self::CapacityBuffer, group) => format!("/apis/{group}/v1beta1"),
            (_, group) => format!("/apis/{group}/v1"),
        }
    }

    /// Whether a cluster may not have it: it is a custom resource, or newer than Kubernetes 1.30.
    pub(crate) fn may_be_unserved(self) -> bool {
        [DRA, AUTOSCALING].contains(&self.group())
    }

    /// Whether it is one of the three without which no resource claim can be judged.
    pub(crate) const fn is_for_devices(self) -> bool {
        matches!(
            self,
            Self::ResourceSlice | Self::ResourceClaim | Self::DeviceClass
        )
    }

    /// As an object's `kind` spells it.
    pub const fn name(self) -> &'static str {
        self.names().1
    }

    /// As paths and RBAC rules spell it.
    pub const fn resource(self) -> &'static str {
        self.names().2
    }

    pub const fn is_namespaced(self) -> bool {
        !matches!(
            self,
            Self::Namespace
                | Self::Node
                | Self::CsiNode
                | Self::StorageClass
                | Self::Volume
                | Self::CsiDriver
                | Self::ResourceSlice
                | Self::DeviceClass
        )
    }

    /// Whether no decision is safe without it. Every Cluster Autoscaler role grants these.
    pub const fn is_required(self) -> bool {
        matches!(
            self,
            Self::Node
                | Self::CsiNode
                | Self::StorageClass
                | Self::Volume
                | Self::Claim
                | Self::Budget
                | Self::Pod
                | Self::DaemonSet
                | Self::ReplicaSet
                | Self::ReplicationController
                | Self::StatefulSet
                | Self::Job
        )
    }

    /// What a pod calls an owner of this kind.
    pub(crate) const fn as_owner(self) -> Option<OwnerKind> {
        match self {
            Self::DaemonSet => Some(OwnerKind::DaemonSet),
            Self::ReplicaSet => Some(OwnerKind::ReplicaSet),
            Self::ReplicationController => Some(OwnerKind::ReplicationController),
            Self::StatefulSet => Some(OwnerKind::StatefulSet),
            Self::Job => Some(OwnerKind::Job),
            _ => None,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
