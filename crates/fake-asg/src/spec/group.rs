//! Auto Scaling groups.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{InstanceRequirements, Taint, TemplateRef, Text};
use crate::GoDuration;

/// An Auto Scaling group. Its nodes are named after it in order of launch: `general-1` is the
/// oldest of `general`. Names are lower-cased, and anything but letters and digits becomes `-`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct GroupSpec {
    pub min: u32,
    pub max: u32,
    /// The group starts with this much capacity long settled. Defaults to the weight of
    /// `instances`, or to `min` if that is more.
    pub desired: Option<u32>,
    /// Defaults to the account's first zone.
    pub zones: Vec<String>,
    pub tags: BTreeMap<String, Text>,
    /// Adds the tags `k8s.io/cluster-autoscaler/enabled` and `k8s.io/cluster-autoscaler/CLUSTER`.
    pub discoverable: bool,
    /// Defaults to a stock Linux `m5.large`, unless there is a `launchConfiguration`.
    pub launch_template: Option<TemplateRef>,
    /// `$Latest`, `$Default` or a number.
    pub launch_template_version: Text,
    pub launch_configuration: Option<String>,
    pub mixed_instances_policy: Option<MixedInstancesPolicy>,
    pub desired_capacity_type: CapacityUnit,
    /// Particulars of the first instances, oldest first.
    pub instances: Vec<InitialInstance>,
    pub warm_pool: Option<WarmPoolSpec>,
    /// A lifecycle hook holds new instances in `Pending:Wait` for this long.
    pub launch_hook: Option<GoDuration>,
    /// A lifecycle hook holds leaving instances, still running, in `Terminating:Wait` for this long.
    pub terminate_hook: Option<GoDuration>,
    pub termination_policy: TerminationPolicy,
    pub suspended_processes: Vec<Process>,
    pub new_instances_protected_from_scale_in: bool,
    /// `balanced-only`: a launch that fails is not tried in another zone.
    pub balanced_only: bool,
    pub managed_node_group: Option<ManagedNodeGroup>,
}

impl Default for GroupSpec {
    fn default() -> Self {
        Self {
            min: 0,
            max: 10,
            desired: None,
            zones: Vec::new(),
            tags: BTreeMap::new(),
            discoverable: true,
            launch_template: None,
            launch_template_version: "$Latest".into(),
            launch_configuration: None,
            mixed_instances_policy: None,
            desired_capacity_type: CapacityUnit::Units,
            instances: Vec::new(),
            warm_pool: None,
            launch_hook: None,
            terminate_hook: None,
            termination_policy: TerminationPolicy::Default,
            suspended_processes: Vec::new(),
            new_instances_protected_from_scale_in: false,
            balanced_only: false,
            managed_node_group: None,
        }
    }
}

/// On-Demand launches take the first type that has capacity; Spot launches take any that has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct MixedInstancesPolicy {
    pub overrides: Vec<Override>,
    pub on_demand_base_capacity: u32,
    pub on_demand_percentage_above_base_capacity: u32,
}

impl Default for MixedInstancesPolicy {
    fn default() -> Self {
        Self {
            overrides: Vec::new(),
            on_demand_base_capacity: 0,
            on_demand_percentage_above_base_capacity: 100,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Override {
    pub instance_type: Option<String>,
    pub instance_requirements: Option<InstanceRequirements>,
    pub weighted_capacity: Option<u32>,
    /// Another template from `launchTemplates`, at its latest version.
    pub launch_template: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CapacityUnit {
    #[default]
    Units,
    Vcpu,
    MemoryMib,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct InitialInstance {
    pub zone: Option<String>,
    pub instance_type: Option<String>,
    pub launch_template_version: Option<u32>,
    pub protected_from_scale_in: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct WarmPoolSpec {
    pub min_size: u32,
    /// Defaults to the group's maximum.
    pub max_group_prepared_capacity: Option<u32>,
    /// Warming instances join the cluster before they are stopped, and leave NotReady Nodes.
    pub registers: bool,
    pub reuse_on_scale_in: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum TerminationPolicy {
    #[default]
    Default,
    OldestInstance,
    NewestInstance,
    OldestLaunchTemplate,
    ClosestToNextInstanceHour,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Process {
    Launch,
    Terminate,
    #[serde(rename = "AZRebalance")]
    AzRebalance,
    HealthCheck,
    ReplaceUnhealthy,
    InstanceRefresh,
    AddToLoadBalancer,
    AlarmNotification,
    ScheduledActions,
}

/// The EKS node group that owns this group. Its labels and taints reach the booted nodes, and its
/// AMI type picks the image where the template names none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ManagedNodeGroup {
    /// Defaults to the group's name.
    pub name: Option<String>,
    /// Such as `WINDOWS_CORE_2022_x86_64`. Defaults to AL2023 for the type's architecture.
    pub ami_type: Option<String>,
    pub labels: BTreeMap<String, Text>,
    pub taints: Vec<Taint>,
}
