//! Nodes.

use std::collections::BTreeSet;

use plimsoll_model::{Effect, Interned, Name, Node, ProviderId, Taint, Uid, keys};
use serde::Deserialize;

use super::{
    requests::Amounts,
    wire::{Condition, List, Metadata, Text},
};

const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
const DELAY_DELETION: &str = "delay-deletion.cluster-autoscaler.kubernetes.io/";
/// They lag the conditions that they mirror, and no pod lands until they are gone.
const UNREADY_TAINTS: [&str; 3] = [
    keys::NOT_READY_TAINT,
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/network-unavailable",
];
/// The conditions of EKS's node monitoring agent and of node-problem-detector, each with the status
/// that calls the node broken.
const UNHEALTHY: [(&str, &str); 7] = [
    ("AcceleratedHardwareReady", "False"),
    ("ContainerRuntimeReady", "False"),
    ("KernelReady", "False"),
    ("NetworkingReady", "False"),
    ("StorageReady", "False"),
    ("KernelDeadlock", "True"),
    ("ReadonlyFilesystem", "True"),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Spec<'a> {
    #[serde(borrow, rename = "providerID")]
    provider_id: Text<'a>,
    taints: List<Tainted<'a>>,
    unschedulable: Option<bool>,
}

#[derive(Deserialize)]
struct Tainted<'a> {
    #[serde(borrow)]
    key: Text<'a>,
    #[serde(default)]
    value: Text<'a>,
    effect: Effect,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Status<'a> {
    #[serde(borrow)]
    capacity: Amounts<'a>,
    allocatable: Amounts<'a>,
    conditions: List<Condition<'a>>,
    declared_features: List<Text<'a>>,
}

impl Status<'_> {
    pub fn declared_features(&self) -> Option<Interned<BTreeSet<Name>>> {
        let features = &self.declared_features;
        (!features.is_empty()).then(|| Interned::new(features.iter().map(Text::name).collect()))
    }
}

pub(super) fn convert(metadata: &Metadata<'_>, spec: &Spec<'_>, status: &Status<'_>) -> Node {
    let created = metadata.creation_timestamp.unwrap_or_default();
    let (annotations, conditions) = (&metadata.annotations, &status.conditions);
    let taints = spec.taints.iter();
    let allocatable = if status.allocatable.is_empty() {
        &status.capacity
    } else {
        &status.allocatable
    };
    let unhealthy = (UNHEALTHY.iter())
        .find(|(name, status)| {
            conditions
                .named(name)
                .is_some_and(|it| it.status == *status)
        })
        .map(|(name, _)| Taint::new(keys::UNHEALTHY_CONDITION, name, Effect::PreferNoSchedule));
    Node {
        name: metadata.name.name(),
        uid: Uid((*metadata.uid).into()),
        provider_id: (!spec.provider_id.is_empty()).then(|| ProviderId::new(&spec.provider_id)),
        created,
        deleted: metadata.deletion_timestamp,
        labels: metadata.labels.labels(),
        ready: conditions.holds("Ready")
            && !conditions.holds("DiskPressure")
            && !conditions.holds("NetworkUnavailable")
            && !taints
                .clone()
                .any(|taint| UNREADY_TAINTS.contains(&&*taint.key)),
        ready_changed: conditions
            .named("Ready")
            .and_then(Condition::changed)
            .unwrap_or(created),
        taints: taints
            .map(|taint| Taint::new(&taint.key, &taint.value, taint.effect))
            .chain(unhealthy)
            .collect(),
        cordoned: spec.unschedulable.unwrap_or(false),
        capacity: status.capacity.resources(),
        allocatable: allocatable.resources(),
        scale_down_disabled: annotations.text(SCALE_DOWN_DISABLED) == Some("true"),
        deletion_delayed: annotations
            .iter()
            .any(|(key, _)| key.starts_with(DELAY_DELETION)),
        state: annotations.text(keys::STATE_ANNOTATION).map(Into::into),
    }
}
