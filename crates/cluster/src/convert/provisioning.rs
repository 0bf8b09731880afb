//! ProvisioningRequests, CapacityBuffers and the PodTemplates that they name.

use plimsoll_model::{
    CapacityBuffer, ConditionKind, ObjectKey, Placement, PodTemplate, ProvisioningRequest,
    RequestCondition, Uid,
};
use serde::Deserialize;

use super::{
    pod::{self, PodOutline},
    pod_details,
    requests::Amounts,
    wire::{List, Metadata, Text, Texts},
};
use crate::{Kind, Object};

const ACTIVE_CAPACITY: &str = "buffer.x-k8s.io/active-capacity";

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Template<'a> {
    #[serde(borrow)]
    pub metadata: Metadata<'a>,
    pub template: Option<PodOutline<'a>>,
}

pub(super) fn template(own: &Metadata<'_>, template: Option<PodOutline<'_>>) -> Object {
    let (metadata, spec, status) = template.map(PodOutline::parts).unwrap_or_default();
    let name = format!("{}{}", PodTemplate::POD_PREFIX, &*own.name);
    let key = super::key(Kind::PodTemplate, &own.namespace, &name);
    let details = pod_details::of(&key, &metadata, &spec, &status);
    let mut pod = pod::convert(key, &metadata, &spec, &status);
    pod.created = own.creation_timestamp.unwrap_or_default();
    pod.placement = Placement::Unschedulable { since: pod.created };
    // The claim of an ephemeral volume is made only with the real pod.
    pod.claims = (pod.claims.into_iter().filter(|it| !it.ephemeral)).collect();
    Object::PodTemplate(Box::new(PodTemplate::new(pod, details)))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reference<'a> {
    #[serde(borrow)]
    name: Text<'a>,
    kind: Text<'a>,
}

impl Reference<'_> {
    fn template(&self, beside: &Metadata<'_>) -> ObjectKey {
        super::key(Kind::PodTemplate, &beside.namespace, &self.name)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct RequestSpec<'a> {
    #[serde(borrow)]
    provisioning_class_name: Text<'a>,
    pod_sets: List<PodSet<'a>>,
    parameters: Texts<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PodSet<'a> {
    #[serde(borrow)]
    pod_template_ref: Reference<'a>,
    count: u32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Status<'a> {
    #[serde(borrow)]
    conditions: List<Condition<'a>>,
    pod_template_ref: Option<Reference<'a>>,
    replicas: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition<'a> {
    #[serde(borrow, rename = "type")]
    kind: Text<'a>,
    status: Text<'a>,
    reason: Text<'a>,
    message: Text<'a>,
    last_transition_time: Option<plimsoll_model::Time>,
}

pub(super) fn request(
    metadata: &Metadata<'_>,
    spec: &RequestSpec<'_>,
    status: &Status<'_>,
) -> Object {
    let created = metadata.creation_timestamp.unwrap_or_default();
    let condition = |it: &Condition<'_>| {
        let (kind, status) = (ConditionKind::parse(&it.kind)?, it.status == "True");
        let changed = it.last_transition_time.unwrap_or(created);
        Some(RequestCondition::new(
            kind,
            status,
            &it.reason,
            &it.message,
            changed,
        ))
    };
    let mut request = ProvisioningRequest::default();
    request.uid = Uid((*metadata.uid).into());
    request.created = created;
    request.deleted = metadata.deletion_timestamp.is_some();
    request.class = spec.provisioning_class_name.name();
    request.pod_sets = (spec.pod_sets.iter())
        .map(|set| (set.pod_template_ref.template(metadata), set.count))
        .collect();
    request.parameters = (spec.parameters.iter())
        .map(|(key, value)| (key.into(), value.name()))
        .collect();
    request.conditions = status.conditions.iter().filter_map(condition).collect();
    Object::ProvisioningRequest(Box::new(request))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct BufferSpec<'a> {
    #[serde(borrow)]
    pod_template_ref: Option<Reference<'a>>,
    scalable_ref: Option<Reference<'a>>,
    replicas: Option<u32>,
    percentage: Option<u32>,
    limits: Amounts<'a>,
    provisioning_strategy: Text<'a>,
}

pub(super) fn buffer(
    metadata: &Metadata<'_>,
    spec: &BufferSpec<'_>,
    status: &Status<'_>,
) -> Object {
    let is_ready = (status.conditions.iter())
        .any(|it| it.kind == "ReadyForProvisioning" && it.status == "True");
    let template = |given: &Option<Reference<'_>>| Some(given.as_ref()?.template(metadata));
    let mut buffer = CapacityBuffer::default();
    buffer.pod_template = template(&spec.pod_template_ref);
    buffer.workload = (spec.scalable_ref.as_ref()).map(|it| (it.kind.name(), it.name.name()));
    buffer.replicas = spec.replicas;
    buffer.percentage = spec.percentage;
    buffer.limits = spec.limits.resources();
    buffer.active = matches!(&*spec.provisioning_strategy, "" | ACTIVE_CAPACITY)
        && metadata.deletion_timestamp.is_none();
    buffer.resolved =
        (template(&status.pod_template_ref).zip(status.replicas)).filter(|_| is_ready);
    Object::CapacityBuffer(Box::new(buffer))
}
