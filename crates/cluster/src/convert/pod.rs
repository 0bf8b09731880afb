//! Pods: where they are, and what they say about being evicted.

use std::time::Duration;

use plimsoll_model::{
    ClaimUse, GoDuration, Interned, Name, ObjectKey, Owner, OwnerKind, Placement, Pod, PodPolicy,
    PodRole, SafeToEvict, Time, Uid, keys,
};
use serde::Deserialize;

use super::{
    pod_details::ClaimReference,
    pod_spec::Spec,
    requests::{Amounts, ContainerStatus, Requirements},
    wire::{Condition, List, Metadata, Outline, OwnerReference, Present, Text},
};
use crate::Kind;

const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const SAFE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
pub(super) const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
const DAEMON_EVICTION: &str = "cluster-autoscaler.kubernetes.io/enable-ds-eviction";
const DAEMON_POD: &str = "cluster-autoscaler.kubernetes.io/daemonset-pod";
const SCALE_UP_DELAY: &str = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay";
const MIRROR: &str = "kubernetes.io/config.mirror";
const DEFAULT_GRACE_SECONDS: i64 = 30;

pub(super) type PodOutline<'a> = Outline<'a, Spec<'a>, PodStatus<'a>>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodStatus<'a> {
    #[serde(borrow)]
    pub phase: Text<'a>,
    pub conditions: List<Condition<'a>>,
    pub container_statuses: List<ContainerStatus<'a>>,
    pub init_container_statuses: List<ContainerStatus<'a>>,
    pub resources: Option<Requirements<'a>>,
    pub allocated_resources: Amounts<'a>,
    pub resource_claim_statuses: List<ClaimReference<'a>>,
    pub extended_resource_claim_status: Option<ClaimReference<'a>>,
    nominated_node_name: Text<'a>,
}

pub(super) fn is_finished(phase: &str) -> bool {
    matches!(phase, "Succeeded" | "Failed")
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodVolume<'a> {
    #[serde(borrow)]
    name: Text<'a>,
    persistent_volume_claim: Option<ClaimSource<'a>>,
    ephemeral: Present,
    host_path: Present,
    empty_dir: Option<EmptyDir<'a>>,
    aws_elastic_block_store: Present,
    gce_persistent_disk: Present,
    azure_disk: Present,
    cinder: Present,
    vsphere_volume: Present,
    portworx_volume: Present,
    iscsi: Present,
    rbd: Present,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimSource<'a> {
    #[serde(borrow)]
    claim_name: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct EmptyDir<'a> {
    #[serde(borrow)]
    medium: Text<'a>,
}

impl PodVolume<'_> {
    /// A disk named in the pod itself. The scheduler checks those for conflicts and attach limits.
    pub fn inline_disk(&self) -> Option<&'static str> {
        [
            (
                self.aws_elastic_block_store,
                "an inline awsElasticBlockStore volume",
            ),
            (
                self.gce_persistent_disk,
                "an inline gcePersistentDisk volume",
            ),
            (self.azure_disk, "an inline azureDisk volume"),
            (self.cinder, "an inline cinder volume"),
            (self.vsphere_volume, "an inline vsphereVolume"),
            (self.portworx_volume, "an inline portworxVolume"),
            (self.iscsi, "an inline iscsi volume"),
            (self.rbd, "an inline rbd volume"),
        ]
        .into_iter()
        .find_map(|(present, what)| present.map(|_| what))
    }

    fn is_local(&self) -> bool {
        let on_disk = |dir: &EmptyDir<'_>| dir.medium != "Memory";
        self.host_path.is_some() || self.empty_dir.as_ref().is_some_and(on_disk)
    }

    fn claim(&self, pod: &ObjectKey) -> Option<ClaimUse> {
        let name = match &self.persistent_volume_claim {
            Some(source) => (*source.claim_name).into(),
            None => self
                .ephemeral
                .map(|_| format!("{}-{}", pod.name, &*self.name))?
                .into(),
        };
        Some(ClaimUse {
            claim: ObjectKey {
                namespace: pod.namespace.clone(),
                name,
            },
            ephemeral: self.persistent_volume_claim.is_none(),
        })
    }
}

pub(super) fn convert<'a>(
    key: ObjectKey,
    metadata: &Metadata<'a>,
    spec: &Spec<'a>,
    status: &PodStatus<'a>,
) -> Pod {
    let created = metadata.creation_timestamp.unwrap_or_default();
    let mut claims: Vec<ClaimUse> = Vec::new();
    for claim in spec.volumes.iter().filter_map(|volume| volume.claim(&key)) {
        if !claims.contains(&claim) {
            claims.push(claim);
        }
    }
    Pod {
        uid: Uid((*metadata.uid).into()),
        created,
        placement: placement(spec, status, created),
        ready: status.conditions.holds("Ready"),
        deleted: metadata.deletion_timestamp,
        labels: metadata.labels.labels(),
        spec: Interned::new(spec.convert(&key.namespace, &metadata.labels, status)),
        policy: Interned::new(policy(&key.namespace, metadata, spec)),
        claims: claims.into(),
        key,
    }
}

fn placement(spec: &Spec<'_>, status: &PodStatus<'_>, created: Time) -> Placement {
    if let Some(node) = spec.node_name.non_empty() {
        return Placement::Bound(node);
    }
    if !spec.scheduling_gates.is_empty() {
        return Placement::Gated;
    }
    if let Some(node) = status.nominated_node_name.non_empty() {
        return Placement::Nominated(node);
    }
    match status.conditions.named("PodScheduled") {
        Some(verdict) if verdict.status == "False" && verdict.reason == "Unschedulable" => {
            Placement::Unschedulable {
                since: verdict.changed().unwrap_or(created),
            }
        }
        _ => Placement::Unjudged,
    }
}

fn policy(namespace: &Name, metadata: &Metadata<'_>, spec: &Spec<'_>) -> PodPolicy {
    let annotation = |key| metadata.annotations.text(key);
    let mut owners = metadata.owner_references.iter();
    let controller = owners.find(|owner| owner.controller == Some(true));
    let released_from = || {
        Some(Owner {
            kind: OwnerKind::ReplicaSet,
            namespace: namespace.clone(),
            name: annotation(keys::RELEASED_FROM)?.into(),
        })
    };
    let exempt = annotation(SAFE_VOLUMES).unwrap_or_default();
    let local = spec.volumes.iter().filter(|volume| volume.is_local());
    let grace = spec
        .termination_grace_period_seconds
        .unwrap_or(DEFAULT_GRACE_SECONDS);
    PodPolicy {
        owner: (controller.map(|reference| owner(namespace, reference))).or_else(released_from),
        role: if annotation(MIRROR).is_some() {
            PodRole::Mirror
        } else if controller.is_some_and(|owner| owner.kind == "DaemonSet")
            || annotation(DAEMON_POD) == Some("true")
        {
            PodRole::Daemon
        } else {
            PodRole::Workload
        },
        safe_to_evict: match annotation(SAFE_TO_EVICT) {
            Some("true") => Some(SafeToEvict::Yes),
            Some("false") => Some(SafeToEvict::No),
            Some("on-completion") => Some(SafeToEvict::OnCompletion),
            _ => (annotation(DO_NOT_DISRUPT) == Some("true")).then_some(SafeToEvict::No),
        },
        daemon_eviction: annotation(DAEMON_EVICTION).map(|value| value == "true"),
        local_volume: local
            .filter(|volume| exempt.split(',').all(|name| volume.name != name))
            .map(|volume| volume.name.name())
            .reduce(|earlier, name| format!("{earlier},{name}").into()),
        // The API server turns a negative period into one second.
        grace: Duration::from_secs(grace.try_into().unwrap_or(1)),
        scale_up_delay: annotation(SCALE_UP_DELAY)
            .and_then(|delay| delay.parse::<GoDuration>().ok())
            .map(|delay| delay.0),
    }
}

fn owner(namespace: &Name, reference: &OwnerReference<'_>) -> Owner {
    let api_version = Some(&*reference.api_version).filter(|version| !version.is_empty());
    Owner {
        kind: Kind::named(api_version, &reference.kind)
            .and_then(Kind::as_owner)
            .unwrap_or_else(|| OwnerKind::Other(reference.kind.name())),
        namespace: namespace.clone(),
        name: reference.name.name(),
    }
}
