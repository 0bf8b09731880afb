//! Facts for which [`Cluster`](crate::Cluster) and [`Group`](crate::Group) have no field.
//!
//! Programs build those structs field by field, so they cannot gain one. These can. In each, the
//! default means that nothing more is known.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::{
    CapacityBuffer, DeclaredDevices, DeviceObjects, DevicePool, DisruptionBudget, GpuModel,
    InstanceId, Interned, Interruption, Name, ObjectKey, Owner, PodClaim, PodTemplate,
    ProvisioningRequest, Time,
};

/// What else is known of the cluster.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ClusterDetails {
    /// The disruption budgets under which the Eviction API now lets a pod that is not Ready go,
    /// without using up a disruption.
    pub budgets_evicting_unready: BTreeSet<ObjectKey>,
    /// The controllers whose pods ask to be spread over zones, and do not insist.
    pub preferring_zone_spread: BTreeSet<Owner>,
    /// The ReplicaSets whose Deployments allow no pod beyond their replicas, by the strategy
    /// `Recreate` or a `maxSurge` of zero.
    pub forbidding_surge: BTreeSet<Owner>,
    /// The API server's minor version, as in 1.34.
    pub minor_version: Option<u32>,
    /// For the few pods that have any.
    pub pods: BTreeMap<ObjectKey, PodDetails>,
    /// Each Node's `status.declaredFeatures`, if it has any.
    pub declared_features: BTreeMap<Name, Interned<BTreeSet<Name>>>,
    /// The CSI drivers with `preventPodSchedulingIfMissing`.
    pub required_csi_drivers: BTreeSet<Name>,
    pub devices: DeviceObjects,
    pub pod_templates: BTreeMap<ObjectKey, PodTemplate>,
    /// Each ResourceClaimTemplate, which only pods that do not exist yet need.
    pub claim_templates: BTreeMap<ObjectKey, Interned<crate::ClaimSpec>>,
    pub provisioning_requests: BTreeMap<ObjectKey, ProvisioningRequest>,
    pub capacity_buffers: BTreeMap<ObjectKey, CapacityBuffer>,
}

impl ClusterDetails {
    pub const fn new() -> Self {
        Self {
            budgets_evicting_unready: BTreeSet::new(),
            preferring_zone_spread: BTreeSet::new(),
            forbidding_surge: BTreeSet::new(),
            minor_version: None,
            pods: BTreeMap::new(),
            declared_features: BTreeMap::new(),
            required_csi_drivers: BTreeSet::new(),
            devices: DeviceObjects::new(),
            pod_templates: BTreeMap::new(),
            claim_templates: BTreeMap::new(),
            provisioning_requests: BTreeMap::new(),
            capacity_buffers: BTreeMap::new(),
        }
    }

    /// The details of a pod, or of the pod that a PodTemplate makes.
    pub fn of_pod(&self, key: &ObjectKey) -> Option<&PodDetails> {
        match key.name.strip_prefix(PodTemplate::POD_PREFIX) {
            Some(name) => (self
                .pod_templates
                .get(&ObjectKey::new(&key.namespace, name)))
            .map(|template| &template.details),
            None => self.pods.get(key),
        }
    }
}

/// What else is known of one pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct PodDetails {
    pub claims: Vec<PodClaim>,
    /// The features that its node must declare.
    pub node_features: Vec<Name>,
    /// How many of its host ports, from the first, are those of sidecars.
    pub sidecar_ports: usize,
    /// The ProvisioningRequest whose capacity it is to use.
    pub provisioning_request: Option<Name>,
}

/// What else a node that is still to come will have.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct NodeDetails {
    pub pools: Vec<Arc<DevicePool>>,
    pub declared_features: Interned<BTreeSet<Name>>,
}

/// What else a provider knows of one group.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct GroupDetails {
    /// After a launch fails in one zone, the cloud does not try another.
    pub retries_same_zone: bool,
    /// An instance can be terminated only by lowering desired capacity with it.
    pub cannot_replace: bool,
    /// The label that marks its nodes with accelerators, where only the backend can tell.
    pub accelerator_label: Option<crate::Name>,
    /// The cloud's last reply left it out or was incomplete, so what is shown of it is older.
    pub unread: bool,
    /// When its youngest instances were launched, as far as that is known.
    pub launched: BTreeMap<InstanceId, Time>,
    /// The instances that a withdrawal protected from scale-in, until that is lifted again.
    pub temporarily_protected: BTreeSet<InstanceId>,
    /// What its configuration says of the cluster that it joins, the surest first.
    pub cluster_signs: Vec<ClusterSign>,
    /// What else operators call it, such as the name of the managed node group that owns it.
    pub alias: Option<String>,
    /// The prices of machine types that it still runs and no longer launches.
    pub former_prices: std::collections::BTreeMap<crate::Name, crate::Price>,
    /// The taints by which its nodes show a notice.
    pub interruption_taints: &'static [(&'static str, Interruption)],
    /// The label of a node that comes back from its maintenance.
    pub reboot_label: Option<&'static str>,
    /// The cloud adds a node by itself for one that has a Spot or rebalance notice.
    pub replaces_spot: bool,
    pub disruption_budget: DisruptionBudget,
    /// The operator has set one, and it is not known what they meant.
    pub disruption_budget_unreadable: bool,
    /// What the cloud has announced of its instances, other than by a taint.
    pub notices: BTreeMap<InstanceId, Interruption>,
    /// Where the price of each machine type comes from, in words.
    pub price_sources: BTreeMap<Name, &'static str>,
    pub reservations: Reservations,
    /// By driver.
    pub declared_devices: BTreeMap<Name, DeclaredDevices>,
    /// The NVIDIA GPUs of the cloud's machine types.
    pub gpu_models: &'static [GpuModel],
    /// Its nodes put the kubelet's directory on a disk whose size cannot be told beforehand.
    pub disk_unknown: bool,
}

/// Capacity that a group's instances run in, and that is paid for whether or not they do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reservations {
    /// How many more nodes would land in it.
    pub free: u32,
    /// How many instances are in it. They need not be this group's.
    pub used: u32,
}

/// Something that is the same in all the groups of one cluster, such as a tag with its name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClusterSign {
    /// Where it was found. Only signs from the same source can be compared.
    pub source: &'static str,
    pub value: String,
}

impl ClusterSign {
    pub fn new(source: &'static str, value: impl Into<String>) -> Self {
        Self {
            source,
            value: value.into(),
        }
    }
}
