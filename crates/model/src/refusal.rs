//! Why the scheduler would not put a pod on a node.

use std::fmt;

use serde::Serialize;

use crate::{HostPort, Name, ObjectKey, Quantity, Requirement, Taint, Unmodelled};

/// Prints in kube-scheduler's words. The fields hold what the pod wanted.
#[doc(alias("PredicateError", "FilterFailure"))]
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Refusal {
    Cordoned,
    Taint {
        taint: Taint,
    },
    NodeAffinity {
        unmet: Option<Requirement>,
    },
    HostPort {
        port: HostPort,
    },
    /// The resource `pods` stands for the pod limit.
    Insufficient {
        resource: Name,
        wanted: Quantity,
        free: Quantity,
    },
    PodAffinity {
        topology_key: Name,
    },
    PodAntiAffinity {
        topology_key: Name,
    },
    ExistingAntiAffinity {
        topology_key: Name,
    },
    Spread {
        topology_key: Name,
    },
    SpreadLabelMissing {
        topology_key: Name,
    },
    VolumeNodeAffinity {
        unmet: Option<Requirement>,
    },
    VolumeZone {
        unmet: Requirement,
    },
    NoVolumeToBind {
        unmet: Option<Requirement>,
    },
    AttachLimit {
        driver: Name,
        limit: u32,
    },
    ClaimInUse {
        claim: ObjectKey,
    },
    ClaimMissing {
        claim: ObjectKey,
    },
    ClaimDeleted {
        claim: ObjectKey,
    },
    ClaimUnbound {
        claim: ObjectKey,
    },
    VolumeMissing {
        volume: Name,
    },
    Unmodelled {
        what: Unmodelled,
    },
    ResourceClaimMissing {
        claim: ObjectKey,
    },
    ResourceClaimDeleted {
        claim: ObjectKey,
    },
    /// The pod's claim has yet to be made from this template.
    ResourceClaimNotCreated {
        template: ObjectKey,
    },
    /// The claim is allocated, and its devices cannot be used from this node.
    ResourceClaimElsewhere {
        claim: ObjectKey,
    },
    DeviceClassMissing {
        class: Name,
    },
    /// `class` is that of the request at which the search got furthest.
    NoDevices {
        class: Name,
    },
    /// A CEL selector is malformed, too costly or fails on a device.
    DeviceSelector {
        expression: Name,
        why: Name,
    },
    NodeFeature {
        feature: Name,
    },
    CsiDriverMissing {
        driver: Name,
    },
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cordoned => "node(s) were unschedulable",
            Self::Taint { taint } => return write!(f, "node(s) had untolerated taint {{{}: {}}}", taint.key, taint.value),
            Self::NodeAffinity { .. } => "node(s) didn't match Pod's node affinity/selector",
            Self::HostPort { .. } => "node(s) didn't have free ports for the requested pod ports",
            Self::Insufficient { resource, .. } if resource == crate::keys::PODS => "Too many pods",
            Self::Insufficient { resource, .. } => return write!(f, "Insufficient {resource}"),
            Self::PodAffinity { .. } => "node(s) didn't match pod affinity rules",
            Self::PodAntiAffinity { .. } => "node(s) didn't match pod anti-affinity rules",
            Self::ExistingAntiAffinity { .. } => "node(s) didn't satisfy existing pods anti-affinity rules",
            Self::Spread { .. } => "node(s) didn't match pod topology spread constraints",
            Self::SpreadLabelMissing { .. } => "node(s) didn't match pod topology spread constraints (missing required label)",
            Self::VolumeNodeAffinity { .. } => "node(s) didn't match PersistentVolume's node affinity",
            Self::VolumeZone { .. } => "node(s) had no available volume zone",
            Self::NoVolumeToBind { .. } => "node(s) didn't find available persistent volumes to bind",
            Self::AttachLimit { .. } => "node(s) exceed max volume count",
            Self::ClaimInUse { .. } => "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod",
            Self::ClaimMissing { claim } => return write!(f, "persistentvolumeclaim {:?} not found", claim.name),
            Self::ClaimDeleted { claim } => return write!(f, "persistentvolumeclaim {:?} is being deleted", claim.name),
            Self::VolumeMissing { volume } => return write!(f, "persistentvolume {volume:?} not found"),
            Self::ClaimUnbound { .. } => "pod has unbound immediate PersistentVolumeClaims",
            Self::ResourceClaimMissing { claim } => return write!(f, "resourceclaim {:?} not found", claim.name),
            Self::ResourceClaimDeleted { claim } => return write!(f, "resourceclaim {:?} is being deleted", claim.name),
            Self::ResourceClaimNotCreated { template } => return write!(f, "ResourceClaim not created yet from template {:?}, so its resource claims cannot be allocated", template.name),
            Self::ResourceClaimElsewhere { .. } => "resourceclaim not available on the node",
            Self::DeviceClassMissing { class } => return write!(f, "device class {class} does not exist"),
            Self::NoDevices { class } => return write!(f, "cannot allocate all claims (needs devices of class {class})"),
            Self::DeviceSelector { expression, why } => return write!(f, "CEL selector `{expression}` {why}"),
            Self::NodeFeature { feature } => return write!(f, "node(s) didn't match Pod's required features (needs {feature})"),
            Self::CsiDriverMissing { driver } => return write!(f, "{driver} CSI driver is not installed on the node"),
            Self::Unmodelled { what } => return write!(f, "pod uses {what}, which Plimsoll does not simulate"),
        })
    }
}
