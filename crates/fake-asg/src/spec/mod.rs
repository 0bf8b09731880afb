//! The description of an AWS account: a scenario's `aws:` section, or a `--cloud-config` file.
//!
//! ```yaml
//! groups:
//!   general:
//!     min: 1
//!     max: 10
//!     zones: [eu-central-1a]
//!     tags: {k8s.io/cluster-autoscaler/node-template/label/pool: general}
//!     launchTemplate:
//!       instanceType: m5.large
//!       node:                       # what really boots, whatever the tags claim
//!         labels: {pool: general}
//!         csi: [{driver: ebs.csi.aws.com, after: 20s}]
//! ```

mod account;
mod check;
mod group;
mod launch;
mod node;
mod text;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::{
    account::{Account, LaunchSource, Offer, node_name},
    check::SpecError,
    group::{
        CapacityUnit, GroupSpec, InitialInstance, ManagedNodeGroup, MixedInstancesPolicy, Override,
        Process, TerminationPolicy, WarmPoolSpec,
    },
    launch::{
        Architecture, Bounds, DiskSpec, ImageSpec, InstanceRequirements, InstanceTypeSpec,
        LaunchSpec, Platform, TemplateRef, Versions,
    },
    node::{CsiSpec, LateFacts, NodeSpec, StartupTaint, Taint, TaintEffect},
    text::Text,
};
use crate::GoDuration;

/// One region of one account.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct CloudSpec {
    /// The version of this format.
    pub version: u32,
    pub region: String,
    /// Defaults to the region's zones `a`, `b` and `c`.
    pub zones: Vec<String>,
    /// The cluster that the groups' discovery tags and managed node groups name.
    pub cluster_name: String,
    /// By image id. `ami-linux`, `ami-linux-arm64` and `ami-windows` always exist.
    pub images: BTreeMap<String, ImageSpec>,
    /// SSM parameter name to image id, for images written as `resolve:ssm:NAME`.
    pub ssm_parameters: BTreeMap<String, String>,
    /// Additions to the built-in catalogue.
    pub instance_types: BTreeMap<String, InstanceTypeSpec>,
    /// Templates that groups share by name.
    pub launch_templates: BTreeMap<String, Versions>,
    pub launch_configurations: BTreeMap<String, LaunchSpec>,
    pub groups: BTreeMap<String, GroupSpec>,
    /// IAM actions that the caller lacks, such as `ec2:DescribeImages`. The default is the Auto
    /// Scaling actions that Cluster Autoscaler's stock policy lacks; `[]` allows everything.
    pub denied_actions: Vec<String>,
    pub timing: Timing,
    pub quirks: Quirks,
}

impl Default for CloudSpec {
    fn default() -> Self {
        Self {
            version: 1,
            region: "eu-central-1".into(),
            zones: Vec::new(),
            cluster_name: "demo".into(),
            images: BTreeMap::new(),
            ssm_parameters: BTreeMap::new(),
            instance_types: BTreeMap::new(),
            launch_templates: BTreeMap::new(),
            launch_configurations: BTreeMap::new(),
            groups: BTreeMap::new(),
            denied_actions: [
                "autoscaling:LaunchInstances",
                "autoscaling:SetInstanceProtection",
                "autoscaling:DescribeInstanceRefreshes",
                "autoscaling:DescribeWarmPool",
            ]
            .map(String::from)
            .into(),
            timing: Timing::default(),
            quirks: Quirks::default(),
        }
    }
}

/// How long AWS and the instances take over things.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Timing {
    /// From a change of desired capacity until the group acts on it: between half of this and all.
    pub reaction: GoDuration,
    /// How long an instance is `Pending`.
    pub pending: GoDuration,
    /// From launch until the Node registers, where the node does not say.
    pub boot: GoDuration,
    /// How long an instance stays listed as `Terminating`.
    pub terminating: GoDuration,
    /// Between attempts at a launch that fails.
    pub launch_retry: GoDuration,
    /// How long an in-process call takes, half on the way there and half on the way back.
    pub call: GoDuration,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            reaction: GoDuration::secs(6),
            pending: GoDuration::secs(10),
            boot: GoDuration::secs(60),
            terminating: GoDuration::secs(30),
            launch_retry: GoDuration::secs(60),
            call: GoDuration::ZERO,
        }
    }
}

/// Behaviour that AWS does not document. Each is off by default; a client must be right either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Quirks {
    /// Terminating an instance that is already terminating does not lower desired capacity again.
    pub repeat_terminate_is_harmless: bool,
    /// Terminating a weighted instance lowers desired capacity by one, not by its weight.
    pub decrement_ignores_weight: bool,
    /// Terminating a `Pending` instance fails with `ScalingActivityInProgress`.
    pub terminate_refused_while_pending: bool,
    /// Terminating by name fails while the `Terminate` process is suspended.
    pub terminate_refused_while_suspended: bool,
    /// SetDesiredCapacity fails with `ScalingActivityInProgress` while an instance is `Pending`.
    pub set_desired_refused_while_scaling: bool,
    /// SetDesiredCapacity fails while the `Launch` process is suspended.
    pub set_desired_refused_while_suspended: bool,
    /// Ties between equally full zones are broken at random, not in listed order.
    pub random_zone_ties: bool,
    /// A partly filled LaunchInstances raises desired capacity by all that was asked for.
    pub partial_launch_raises_desired_fully: bool,
    /// LaunchInstances is refused on managed node groups and during an instance refresh.
    pub launch_instances_refused_when_managed: bool,
    /// Groups leave `AvailabilityZoneIds` out.
    pub omit_zone_ids: bool,
    /// `ResolveAlias` needs `ssm:GetParameters`, which the caller lacks.
    pub resolve_alias_denied: bool,
    /// Auto Scaling throttles with the code `RateExceeded`, not `Throttling`.
    pub rate_exceeded_code: bool,
    /// Every page holds one item, however many were asked for.
    pub short_pages: bool,
    /// AZRebalance waits for zones to differ by three instances, not two.
    pub lazy_rebalance: bool,
}

impl Quirks {
    /// A random combination.
    pub fn random(rng: &mut fastrand::Rng) -> Self {
        Self {
            repeat_terminate_is_harmless: rng.bool(),
            decrement_ignores_weight: rng.bool(),
            terminate_refused_while_pending: rng.bool(),
            terminate_refused_while_suspended: rng.bool(),
            set_desired_refused_while_scaling: rng.bool(),
            set_desired_refused_while_suspended: rng.bool(),
            random_zone_ties: rng.bool(),
            partial_launch_raises_desired_fully: rng.bool(),
            launch_instances_refused_when_managed: rng.bool(),
            omit_zone_ids: rng.bool(),
            resolve_alias_denied: rng.bool(),
            rate_exceeded_code: rng.bool(),
            short_pages: rng.bool(),
            lazy_rebalance: rng.bool(),
        }
    }
}
