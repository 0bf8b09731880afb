//! What the watches report.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_model::{
    Budget, CapacityBuffer, Claim, ClaimSpec, Controller, CsiDriver, DaemonSet, DeviceClass,
    Interned, Labels, Name, Node, ObjectKey, Pod, PodDetails, PodTemplate, Problem,
    ProvisioningRequest, ResourceClaim, ResourceSlice, Severity, StorageClass, Volume,
};

use crate::Kind;

/// One step in the life of a cluster. The key of an object outside any namespace has an empty one.
#[doc(alias = "WatchEvent")]
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Change {
    Upsert(Kind, ObjectKey, Object),
    /// It was deleted or, for a pod, has finished.
    Delete(Kind, ObjectKey),
    Unreadable {
        kind: Kind,
        key: ObjectKey,
        why: String,
        /// A cautious substitute where leaving the object out would be unsafe: a pod that keeps its
        /// node, a node that is never removed, a budget that allows nothing.
        stand_in: Option<Object>,
    },
    /// Every object of the source follows.
    ListStarted(Source),
    /// Objects that have not been mentioned since the list started are gone.
    ListEnded(Source),
    /// Its watch has failed, so changes are being missed until it is resumed or listed again.
    Interrupted(Source),
    /// Its watch has caught up from where it was interrupted.
    Resumed(Source),
    /// The source may not be listed or watched.
    Forbidden(Source),
    /// The API server does not have the source's kind.
    Unserved(Source),
    /// The API server's minor version, as in 1.34.
    ServerVersion(u32),
}

impl Change {
    /// Ends the first list of every kind, for a source of changes that is not an API server.
    pub fn all_listed() -> impl Iterator<Item = Self> {
        Kind::WATCHED
            .into_iter()
            .map(|kind| Self::ListEnded(Source::All(kind)))
    }
}

/// What is kept of an object.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Object {
    Pod(Box<Pod>),
    Node(Box<Node>),
    DaemonSet(DaemonSet),
    Controller(Controller),
    Budget(Budget),
    /// A budget under which the Eviction API now lets pods that are not Ready go freely. Of the
    /// converters, only those named `detailed_*` tell it from any other.
    BudgetEvictingUnready(Budget),
    Claim(Claim),
    Volume(Volume),
    StorageClass(StorageClass),
    CsiNode(Vec<CsiDriver>),
    Namespace(Labels),
    ConfigMap(BTreeMap<String, String>),
    /// A controller whose pods have a `ScheduleAnyway` spread over zones. It too comes only from the
    /// `detailed_*` converters.
    ControllerPreferringZoneSpread(Controller),
    /// A ReplicaSet whose Deployment allows no pod beyond its replicas. Likewise.
    ControllerForbiddingSurge {
        controller: Controller,
        prefers_zone_spread: bool,
    },
    /// A pod that has details. It too comes only from the `detailed_*` converters, as does the next.
    DetailedPod(Box<Pod>, Box<PodDetails>),
    /// A node, and the features that it declares.
    DetailedNode(Box<Node>, Interned<BTreeSet<Name>>),
    /// Whether it has `preventPodSchedulingIfMissing`.
    CsiDriver(bool),
    ResourceSlice(ResourceSlice),
    ResourceClaim(ResourceClaim),
    DeviceClass(DeviceClass),
    ResourceClaimTemplate(Interned<ClaimSpec>),
    PodTemplate(Box<PodTemplate>),
    ProvisioningRequest(Box<ProvisioningRequest>),
    CapacityBuffer(Box<CapacityBuffer>),
}

/// What one watch covers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    All(Kind),
    ConfigMap(ObjectKey),
}

impl Source {
    pub fn kind(&self) -> Kind {
        match self {
            Self::All(kind) => *kind,
            Self::ConfigMap(_) => Kind::ConfigMap,
        }
    }

    /// What it means that this may not be read.
    pub(crate) fn forbidden(&self) -> Problem {
        let kind = self.kind();
        let what = match self {
            Self::ConfigMap(key) => format!("configmaps in {}", key.namespace),
            Self::All(_) if kind.is_for_devices() => {
                "resourceslices, resourceclaims and deviceclasses of resource.k8s.io".into()
            }
            Self::All(_) if kind.group().is_empty() => kind.resource().into(),
            Self::All(_) => format!("{}.{}", kind.resource(), kind.group()),
        };
        let (severity, effect) = match self {
            Self::ConfigMap(key) => (Severity::Warning, format!("{key} is taken to be absent")),
            Self::All(Kind::Namespace) => (
                Severity::Warning,
                "pod affinity that selects namespaces by label cannot be judged".into(),
            ),
            Self::All(_) if kind.is_for_devices() => (
                Severity::Warning,
                "no node is added or drained for a pod with a resource claim".into(),
            ),
            Self::All(Kind::CsiDriver) => (
                Severity::Warning,
                "preventPodSchedulingIfMissing is not seen".into(),
            ),
            Self::All(_) if !kind.is_required() => {
                (Severity::Warning, "they are taken to be absent".into())
            }
            Self::All(_) => (Severity::Error, "nothing is scaled".into()),
        };
        Problem {
            severity,
            code: crate::MISSING_PERMISSION,
            message: format!("not permitted to list and watch {what}, so {effect}"),
            fix: format!("grant list and watch on {what} to Plimsoll's service account"),
        }
    }
}
