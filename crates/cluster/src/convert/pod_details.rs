//! What few pods have: resource claims, needs for node features, and a ProvisioningRequest.

use plimsoll_model::{ObjectKey, PodClaim, PodDetails, keys};
use serde::Deserialize;

use super::{
    pod::PodStatus,
    pod_spec::{Container, Spec},
    wire::{Metadata, Text},
};

const CONSUMED_REQUEST: [&str; 2] = [
    "autoscaling.x-k8s.io/consume-provisioning-request",
    "cluster-autoscaler.kubernetes.io/consume-provisioning-request",
];

/// An entry of `spec.resourceClaims`, or of the statuses that name the claims made for a pod.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ClaimReference<'a> {
    #[serde(borrow)]
    name: Text<'a>,
    resource_claim_name: Text<'a>,
    resource_claim_template_name: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct RestartRule<'a> {
    #[serde(borrow)]
    action: Text<'a>,
}

pub(super) fn of(
    pod: &ObjectKey,
    metadata: &Metadata<'_>,
    spec: &Spec<'_>,
    status: &PodStatus<'_>,
) -> PodDetails {
    let host_network = spec.host_network == Some(true);
    let restarts_all = |container: &Container<'_>| {
        (container.restart_policy_rules.iter()).any(|rule| rule.action == "RestartAllContainers")
    };
    let features = [
        (spec.containers.iter().any(restarts_all) || spec.init_containers.iter().any(restarts_all))
            .then_some(keys::RESTART_ALL_FEATURE),
        (host_network && spec.host_users == Some(false))
            .then_some(keys::USER_NAMESPACE_HOST_NETWORK_FEATURE),
    ];
    let mut details = PodDetails::default();
    details.claims = claims(pod, spec, status);
    details.node_features = features.into_iter().flatten().map(Into::into).collect();
    details.sidecar_ports = (spec.init_containers.iter().filter(|it| it.is_sidecar()))
        .map(|sidecar| sidecar.host_port_count(host_network))
        .sum();
    details.provisioning_request =
        (CONSUMED_REQUEST.iter()).find_map(|key| Some(metadata.annotations.get(key)?.name()));
    details
}

fn claims(pod: &ObjectKey, spec: &Spec<'_>, status: &PodStatus<'_>) -> Vec<PodClaim> {
    let key = |name: &str| ObjectKey::new(&pod.namespace, name);
    let listed = spec.resource_claims.iter().filter_map(|wanted| {
        if !wanted.resource_claim_name.is_empty() {
            return Some(PodClaim::Named(key(&wanted.resource_claim_name)));
        }
        let mut made = status.resource_claim_statuses.iter();
        match made.find(|made| made.name == wanted.name) {
            // A status that names no claim says that none is needed.
            Some(made) if made.resource_claim_name.is_empty() => None,
            Some(made) => Some(PodClaim::Generated(key(&made.resource_claim_name))),
            None => Some(PodClaim::Template(
                key(&wanted.resource_claim_template_name),
            )),
        }
    });
    let extended = (status.extended_resource_claim_status.iter())
        .map(|made| PodClaim::Extended(key(&made.resource_claim_name)));
    let mut claims = Vec::new();
    for claim in listed.chain(extended) {
        if matches!(claim, PodClaim::Template(_)) || !claims.contains(&claim) {
            claims.push(claim);
        }
    }
    claims
}
