//! What an operator can set about scale-down. Each field names its flag.

use std::{str::FromStr, time::Duration};

use plimsoll_model::{GroupId, Labels, Name, Quantity, Resources};

/// Defaults are Cluster Autoscaler's unless a comment says otherwise.
#[derive(Clone, Debug, PartialEq)]
#[doc(alias = "ScaleDownSettings")]
pub struct ShrinkSettings {
    /// `--scale-down-enabled`
    pub enabled: bool,
    /// `--scale-down-unready-enabled`
    pub unready_enabled: bool,
    /// `--scale-down-utilization-threshold`
    pub utilization_threshold: f64,
    /// `--scale-down-gpu-utilization-threshold`
    pub gpu_utilization_threshold: f64,
    /// `--ignore-daemonsets-utilization`
    pub ignore_daemon_utilization: bool,
    /// `--ignore-mirror-pods-utilization`
    pub ignore_mirror_utilization: bool,
    /// `--scale-down-unneeded-time`
    pub unneeded_time: Duration,
    /// `--scale-down-unready-time`
    pub unready_time: Duration,
    /// `--scale-down-delay-after-add`
    pub delay_after_add: Duration,
    /// `--scale-down-delay-after-delete`
    pub delay_after_delete: Duration,
    /// `--scale-down-delay-after-failure`
    pub delay_after_failure: Duration,
    /// `--scale-down-delay-type-local`, which Cluster Autoscaler has off by default.
    pub delay_per_group: bool,
    /// `--unremovable-node-recheck-timeout`: how long a node is left alone after a failed removal.
    pub recheck_timeout: Duration,
    /// `--skip-nodes-with-system-pods`
    pub skip_system_pods: bool,
    /// `--blocking-system-pod-distruption-timeout`
    pub system_pod_timeout: Duration,
    /// `--skip-nodes-with-local-storage`
    pub skip_local_storage: bool,
    /// `--skip-nodes-with-custom-controller-pods`
    pub skip_custom_controller_pods: bool,
    /// `--min-replica-count`
    pub min_replicas: u32,
    /// `--max-scale-down-parallelism`
    pub max_parallelism: u32,
    /// `--max-drain-parallelism`
    pub max_drain_parallelism: u32,
    /// `--drain-priority-config`, or `--max-graceful-termination-sec` as [`DrainBands::single`].
    pub drain_bands: DrainBands,
    /// `--max-pod-eviction-time`
    pub max_eviction_time: Duration,
    /// `--cordon-node-before-terminating`
    pub cordon: bool,
    /// `--daemonset-eviction-for-empty-nodes`
    pub evict_daemons_when_empty: bool,
    /// `--daemonset-eviction-for-occupied-nodes`
    pub evict_daemons_when_occupied: bool,
    /// `--node-delete-delay-after-taint`
    pub delay_after_taint: Duration,
    /// `--node-deletion-delay-timeout`
    pub deletion_delay_timeout: Duration,
    /// `--max-bulk-soft-taint-count`
    pub max_soft_taints: u32,
    /// `--node-deletion-candidate-ttl`: how old Cluster Autoscaler's soft taint may be and still count.
    pub candidate_ttl: Duration,

    /// `--exclude-from-load-balancers`: label a node so that load balancers drop it before it ends.
    pub exclude_from_load_balancers: bool,
    /// `--load-balancer-drain-time`: the least time from tainting a node to terminating it.
    pub load_balancer_drain_time: Duration,
    /// `--honor-scale-in-protection`: keep instances that are protected from scale-in.
    pub honor_protection: bool,
    /// `--spare-sole-replicas`: keep a node that holds a workload's only ready replica.
    pub spare_sole_replicas: bool,
    /// `--headroom`, repeated.
    pub headroom: Vec<Headroom>,
    pub consolidation: ConsolidationSettings,
}

impl Default for ShrinkSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            unready_enabled: true,
            utilization_threshold: 0.5,
            gpu_utilization_threshold: 0.5,
            ignore_daemon_utilization: false,
            ignore_mirror_utilization: false,
            unneeded_time: Duration::from_mins(10),
            unready_time: Duration::from_mins(20),
            delay_after_add: Duration::from_mins(10),
            delay_after_delete: Duration::ZERO,
            delay_after_failure: Duration::from_mins(3),
            delay_per_group: true,
            recheck_timeout: Duration::from_mins(5),
            skip_system_pods: true,
            system_pod_timeout: Duration::from_hours(1),
            skip_local_storage: true,
            skip_custom_controller_pods: true,
            min_replicas: 0,
            max_parallelism: 10,
            max_drain_parallelism: 1,
            drain_bands: DrainBands::single(Duration::from_mins(10)),
            max_eviction_time: Duration::from_mins(2),
            cordon: true,
            evict_daemons_when_empty: false,
            evict_daemons_when_occupied: true,
            delay_after_taint: Duration::from_secs(5),
            deletion_delay_timeout: Duration::from_mins(2),
            max_soft_taints: 10,
            candidate_ttl: Duration::ZERO,
            exclude_from_load_balancers: true,
            load_balancer_drain_time: Duration::ZERO,
            honor_protection: false,
            spare_sole_replicas: false,
            headroom: Vec::new(),
            consolidation: ConsolidationSettings::default(),
        }
    }
}

/// Replacing nodes with cheaper ones.
#[derive(Clone, Debug, PartialEq)]
pub struct ConsolidationSettings {
    /// `--consolidate`
    pub enabled: bool,
    /// `--consolidation-min-saving`: the share of the old nodes' price that must be saved, 0 to 1.
    pub min_saving: f64,
    /// `--consolidation-max-nodes-per-hour`: how many nodes it may drain in any hour.
    pub max_nodes_per_hour: u32,
    /// `--consolidation-min-node-age`: younger nodes are left alone.
    pub min_node_age: Duration,
}

impl Default for ConsolidationSettings {
    fn default() -> Self {
        Self {
            enabled: false,
            min_saving: 0.15,
            max_nodes_per_hour: 10,
            min_node_age: Duration::from_mins(15),
        }
    }
}

/// A setting whose text could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BadSetting(String);

/// Priority bands, drained lowest first, each with a cap on its pods' grace periods.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DrainBands(Vec<(i32, Duration)>);

impl DrainBands {
    /// One band for all pods.
    pub fn single(max_grace: Duration) -> Self {
        Self(vec![(0, max_grace)])
    }

    /// The rank and the cap of the highest band at or below `priority`, or else of the lowest.
    pub fn of(&self, priority: i32) -> (usize, Duration) {
        let rank = self
            .0
            .iter()
            .rposition(|(from, _)| *from <= priority)
            .unwrap_or(0);
        (rank, self.0[rank].1)
    }
}

/// Reads `priority:seconds,...`.
impl FromStr for DrainBands {
    type Err = BadSetting;

    fn from_str(text: &str) -> Result<Self, BadSetting> {
        let band = |item: &str| {
            let (priority, seconds) = item.trim().split_once(':')?;
            Some((
                priority.parse().ok()?,
                Duration::from_secs(seconds.parse().ok()?),
            ))
        };
        let mut bands = text
            .split(',')
            .map(|item| {
                band(item).ok_or_else(|| BadSetting(format!("{item:?} is not priority:seconds")))
            })
            .collect::<Result<Vec<(i32, Duration)>, _>>()?;
        bands.sort();
        match bands.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => Err(BadSetting(format!("priority {} is given twice", pair[0].0))),
            None => Ok(Self(bands)),
        }
    }
}

/// Room that is kept free without placeholder pods.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Headroom {
    /// `pods=3,cpu=1,memory=2Gi[,select=KEY=VALUE][,tolerate=KEY]`
    Pods {
        count: u32,
        requests: Resources,
        select: Labels,
        tolerate: Vec<Name>,
    },
    /// `nodes=2,group=NAME`
    Nodes { count: u32, group: GroupId },
}

impl Headroom {
    /// Each spare pod is simulated in every decision, so a slip of the finger must not be costly.
    const MAX_COUNT: u32 = 10_000;
}

impl FromStr for Headroom {
    type Err = BadSetting;

    fn from_str(text: &str) -> Result<Self, BadSetting> {
        let (mut pods, mut nodes, mut group) = (None, None, None);
        let (mut requests, mut select, mut tolerate) =
            (Resources::default(), Vec::new(), Vec::new());
        for item in text.split(',') {
            let bad = |want: &str| BadSetting(format!("{item:?} is not {want}"));
            let (key, value) = item
                .trim()
                .split_once('=')
                .filter(|(_, value)| !value.is_empty())
                .ok_or_else(|| bad("key=value"))?;
            let count = || {
                let count = value.parse().ok().filter(|count| *count <= Self::MAX_COUNT);
                count.ok_or_else(|| bad(&format!("a count from 0 to {}", Self::MAX_COUNT)))
            };
            match key {
                "pods" => pods = Some(count()?),
                "nodes" => nodes = Some(count()?),
                "group" => group = Some(GroupId::new(value)),
                "select" => select.push(
                    value
                        .split_once('=')
                        .ok_or_else(|| bad("select=KEY=VALUE"))?,
                ),
                "tolerate" => tolerate.push(Name::new(value)),
                _ if is_resource(key) => {
                    let amount = value.parse().ok().filter(|amount| *amount > Quantity::ZERO);
                    requests.set(
                        &key.into(),
                        amount.ok_or_else(|| bad("a positive quantity"))?,
                    );
                }
                _ => {
                    return Err(bad(
                        "pods, nodes, group, select, tolerate or a resource such as cpu",
                    ));
                }
            }
        }
        let shapeless = requests.is_empty() && select.is_empty() && tolerate.is_empty();
        match (pods, nodes, group) {
            (Some(count), None, None) if !requests.is_empty() => Ok(Self::Pods {
                count,
                requests,
                select: select.into_iter().collect(),
                tolerate,
            }),
            (None, Some(count), Some(group)) if shapeless => Ok(Self::Nodes { count, group }),
            _ => Err(BadSetting(format!(
                "{text:?} is neither like pods=3,cpu=1,memory=2Gi nor like nodes=2,group=NAME"
            ))),
        }
    }
}

fn is_resource(key: &str) -> bool {
    matches!(key, "cpu" | "memory" | "ephemeral-storage")
        || key.starts_with("hugepages-")
        || key.contains('/')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_falls_in_the_highest_band_at_or_below_its_priority() {
        let bands: DrainBands = "1000:20,0:60,10000:5".parse().unwrap();
        for (priority, rank, seconds) in [(-5, 0, 60), (999, 0, 60), (1000, 1, 20), (20_000, 2, 5)]
        {
            assert_eq!(bands.of(priority), (rank, Duration::from_secs(seconds)));
        }
        for text in ["", "10", "a:1", "1:-1", "1:2,1:3"] {
            assert!(text.parse::<DrainBands>().is_err(), "{text}");
        }
    }

    #[test]
    fn headroom_is_pods_of_a_shape_or_nodes_of_a_group() {
        assert_eq!(
            "nodes=2,group=web".parse(),
            Ok(Headroom::Nodes {
                count: 2,
                group: "web".into()
            })
        );
        assert_eq!(
            "pods=3,cpu=500m,select=pool=ci,tolerate=ci".parse(),
            Ok(Headroom::Pods {
                count: 3,
                requests: [("cpu", Quantity::from_millis(500))].into_iter().collect(),
                select: [("pool", "ci")].into_iter().collect(),
                tolerate: vec!["ci".into()],
            })
        );
        for text in [
            "",
            "pods=3",
            "nodes=2",
            "pods=1,cpus=1",
            "pods=1,cpu=-1",
            "pods=99999,cpu=1",
            "nodes=1,group=a,cpu=1",
            "pods=1,cpu=1,group=a",
        ] {
            assert!(text.parse::<Headroom>().is_err(), "{text}");
        }
    }
}
