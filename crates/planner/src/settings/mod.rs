//! What an operator can set. Defaults are Cluster Autoscaler's unless a comment says otherwise.

mod provisioning;
mod scale_down;
mod taints;

use std::{ops::RangeInclusive, time::Duration};

use plimsoll_expanders::Expander;
use plimsoll_model::{DisruptionBudget, Group, Name, NodeBudget, ObjectKey};
pub use provisioning::{GpuLimit, ProvisioningSettings};
pub use scale_down::{BadSetting, ConsolidationSettings, DrainBands, Headroom, ShrinkSettings};

/// The settings for which [`Settings`] has no field. Programs build that struct field by field, so
/// it cannot gain one. This can: start from its default.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Options {
    /// Terminate instances that never register even in a group that may be another cluster's.
    pub force_delete_unregistered: bool,
    /// `--let-jobs-finish`
    pub let_jobs_finish: bool,
    /// `--expander=cluster-cost`, which stands in the chain as [`Expander::Price`].
    pub cluster_cost: bool,
    /// `--consolidation-move-cost`: the dollars that consolidation charges for each pod that it moves.
    pub consolidation_move_cost: f64,
    /// `--consolidation-max-nodes-per-hour` as a share of the cluster. It replaces the count.
    pub consolidation_pace: Option<NodeBudget>,
    /// `--surge-before-eviction`
    pub surge_before_eviction: bool,
    /// `--set-pod-deletion-cost`
    pub set_pod_deletion_cost: bool,
    pub replacement: ReplacementSettings,
    pub gpu_limits: Vec<GpuLimit>,
    pub provisioning: ProvisioningSettings,
}

/// Which nodes are replaced though they are needed. Each field names its flag.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ReplacementSettings {
    /// `--repair-nodes`
    pub repair: bool,
    /// `--replace-interrupted-nodes`
    pub interrupted: bool,
    /// `--replace-outdated-nodes`
    pub outdated: bool,
    /// `--max-node-age`
    pub max_age: Option<Duration>,
    /// `--disruption-budget` and `--disruption-window`
    pub budget: DisruptionBudget,
}

impl ReplacementSettings {
    pub(crate) fn is_enabled(&self) -> bool {
        self.repair || self.interrupted || self.outdated || self.max_age.is_some()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub scan_interval: Duration,
    /// Pods of lower priority cause no scale-up and block no scale-down.
    pub expendable_cutoff: i32,
    pub limits: Limits,
    pub health: HealthSettings,
    pub taints: TaintSettings,
    pub grow: GrowSettings,
    pub shrink: ShrinkSettings,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            scan_interval: Duration::from_secs(10),
            expendable_cutoff: -10,
            limits: Limits::default(),
            health: HealthSettings::default(),
            taints: TaintSettings::default(),
            grow: GrowSettings::default(),
            shrink: ShrinkSettings::default(),
        }
    }
}

/// Bounds on the whole cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limits {
    pub max_nodes: Option<u32>,
    pub cores: RangeInclusive<u64>,
    pub memory_gib: RangeInclusive<u64>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_nodes: None,
            cores: 0..=320_000,
            memory_gib: 0..=6_400_000,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct HealthSettings {
    pub max_unready_percentage: f64,
    pub ok_unready_count: u32,
    pub max_provision_time: Duration,
    pub max_startup_time: Duration,
    pub initial_backoff: Duration,
    pub max_backoff: Duration,
    pub backoff_reset: Duration,
}

impl Default for HealthSettings {
    fn default() -> Self {
        Self {
            max_unready_percentage: 45.0,
            ok_unready_count: 3,
            max_provision_time: Duration::from_mins(15),
            max_startup_time: Duration::from_mins(15),
            initial_backoff: Duration::from_mins(5),
            max_backoff: Duration::from_mins(30),
            backoff_reset: Duration::from_hours(3),
        }
    }
}

impl HealthSettings {
    pub(crate) fn provision_time(&self, group: &Group) -> Duration {
        group
            .options
            .max_provision_time
            .unwrap_or(self.max_provision_time)
    }

    pub(crate) fn startup_time(&self, group: &Group) -> Duration {
        group
            .options
            .max_startup_time
            .unwrap_or(self.max_startup_time)
    }

    pub(crate) fn tolerates(&self, unready: u32, total: u32) -> bool {
        unready <= self.ok_unready_count
            || f64::from(unready) <= f64::from(total) * self.max_unready_percentage / 100.0
    }
}

/// Taints that pass, beyond the well-known ones.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TaintSettings {
    pub startup: Vec<Name>,
    pub startup_prefixes: Vec<String>,
    pub status: Vec<Name>,
}

#[derive(Clone, Debug, PartialEq)]
#[doc(alias = "ScaleUpSettings")]
pub struct GrowSettings {
    pub expanders: Vec<Expander>,
    pub priority_config_map: ObjectKey,
    pub new_pod_delay: Duration,
    pub max_nodes_per_scale_up: u32,
    pub enforce_min_size: bool,
    /// Whether to grow a cluster that has no ready node.
    pub from_no_nodes: bool,
    pub bypassed_schedulers: Vec<Name>,
    /// Empty allows all.
    pub allowed_schedulers: Vec<Name>,
    /// How long what real nodes taught is kept after the last one was seen.
    pub learned_lifetime: Duration,
    pub balance: Option<BalanceSettings>,
    /// The most nodes bought in other zones to reach one zone of a group that picks zones itself.
    pub max_zone_misses: u32,
}

impl Default for GrowSettings {
    fn default() -> Self {
        Self {
            expanders: vec![Expander::LeastWaste],
            priority_config_map: ObjectKey::new(
                "kube-system",
                "cluster-autoscaler-priority-expander",
            ),
            new_pod_delay: Duration::ZERO,
            max_nodes_per_scale_up: 1000,
            enforce_min_size: false,
            from_no_nodes: true,
            bypassed_schedulers: Vec::new(),
            allowed_schedulers: Vec::new(),
            learned_lifetime: Duration::from_hours(87_600),
            balance: None,
            max_zone_misses: 6,
        }
    }
}

/// When two groups count as similar.
#[derive(Clone, Debug, PartialEq)]
pub struct BalanceSettings {
    /// If any are given, equality of these labels is the whole test.
    pub labels: Vec<Name>,
    pub ignored_labels: Vec<Name>,
    pub memory_ratio: f64,
    pub allocatable_ratio: f64,
    pub free_ratio: f64,
}

impl Default for BalanceSettings {
    fn default() -> Self {
        Self {
            labels: Vec::new(),
            ignored_labels: Vec::new(),
            memory_ratio: 0.015,
            allocatable_ratio: 0.05,
            free_ratio: 0.05,
        }
    }
}
