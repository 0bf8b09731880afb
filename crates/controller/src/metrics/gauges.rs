//! Gauges, read off the latest report at each scrape.

use std::{collections::BTreeMap, fmt};

use plimsoll_driver::{Monitor, Role, failure_reason};
use plimsoll_flags::Config;
use plimsoll_inspect::{Costs, GroupCost, Spending};
use plimsoll_model::{KeepReason, Severity, WaitReason};
use plimsoll_planner::{GroupReport, Limits, Report, TaintSettings};
use prometheus_client::{collector::Collector, encoding::DescriptorEncoder, metrics::MetricType};

use super::{Labels, LatestFleet, labels, taints};

const GIB: f64 = (1u64 << 30) as f64;

pub(super) struct Gauges {
    monitor: Monitor,
    fleet: LatestFleet,
    limits: Limits,
    taints: TaintSettings,
    per_group: bool,
}

impl Gauges {
    pub fn new(config: &Config, monitor: &Monitor, fleet: &LatestFleet) -> Self {
        Self {
            monitor: monitor.clone(),
            fleet: fleet.clone(),
            limits: config.planner.limits.clone(),
            taints: config.planner.taints.clone(),
            per_group: config.reporting.per_group_metrics,
        }
    }
}

impl fmt::Debug for Gauges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Gauges")
    }
}

impl Collector for Gauges {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let out = &mut Out(encoder);
        let report = self.monitor.report();
        super::process::encode(out)?;
        replica(out, &self.monitor, report.as_deref())?;
        limits(out, &self.limits)?;
        // A standby has no report, and leaving its gauges out keeps sums over replicas right.
        let Some(report) = report else {
            return Ok(());
        };
        cluster(out, &report)?;
        let room = report
            .groups
            .iter()
            .fold(0, |sum, group| group.max.saturating_add(sum));
        let most = room.min(self.limits.max_nodes.unwrap_or(room));
        out.one(
            "cluster_autoscaler_max_nodes_count",
            "The groups' maximums summed, within the cluster's",
            most,
        )?;
        let counts = self.monitor.taints();
        let typed = (counts.iter()).filter_map(|(key, count)| {
            Some((taints::type_of(key, &self.taints)?, (*count).into()))
        });
        out.by(
            "cluster_autoscaler_node_taints_count",
            "Taints on nodes",
            "type",
            typed,
        )?;
        pods(out, &report)?;
        kept(out, &report)?;
        let outdated = self.monitor.groups().into_iter().map(|group| {
            let old = group.active().filter(|it| !group.launched_as_now(it));
            (
                labels([("node_group", group.id.as_str())]),
                old.count() as f64,
            )
        });
        out.many(
            "plimsoll_outdated_nodes",
            "Instances that their group would not launch as they are",
            outdated,
        )?;
        self.fleet
            .get()
            .map_or(Ok(()), |it| costs(out, &it.costs))?;
        out.of_groups(
            "plimsoll_arriving_nodes",
            "Nodes on their way",
            &report,
            |group| group.arriving,
        )?;
        out.of_groups(
            "plimsoll_unfilled_demand",
            "Desired units that the cloud has failed to fill",
            &report,
            |group| group.unfilled,
        )?;
        if self.per_group {
            groups(out, &report)
        } else {
            Ok(())
        }
    }
}

pub(super) struct Out<'a>(pub DescriptorEncoder<'a>);

impl Out<'_> {
    pub fn one(&mut self, name: &str, help: &str, value: impl Into<f64>) -> fmt::Result {
        self.0
            .encode_descriptor(name, help, None, MetricType::Gauge)?
            .encode_gauge(&value.into())
    }

    /// Values with equal labels are summed.
    fn many(
        &mut self,
        name: &str,
        help: &str,
        values: impl IntoIterator<Item = (Labels, f64)>,
    ) -> fmt::Result {
        let mut sums = BTreeMap::<Labels, f64>::new();
        for (labels, value) in values {
            *sums.entry(labels).or_default() += value;
        }
        let mut family = self
            .0
            .encode_descriptor(name, help, None, MetricType::Gauge)?;
        sums.iter()
            .try_for_each(|(labels, value)| family.encode_family(labels)?.encode_gauge(value))
    }

    fn by<'v>(
        &mut self,
        name: &str,
        help: &str,
        label: &'static str,
        values: impl IntoIterator<Item = (&'v str, f64)>,
    ) -> fmt::Result {
        self.many(
            name,
            help,
            values
                .into_iter()
                .map(|(key, value)| (labels([(label, key)]), value)),
        )
    }

    fn of_groups(
        &mut self,
        name: &str,
        help: &str,
        report: &Report,
        value: fn(&GroupReport) -> u32,
    ) -> fmt::Result {
        self.by(
            name,
            help,
            "node_group",
            report
                .groups
                .iter()
                .map(|group| (group.id.as_str(), value(group).into())),
        )
    }
}

fn replica(out: &mut Out<'_>, monitor: &Monitor, report: Option<&Report>) -> fmt::Result {
    out.by(
        "plimsoll_build_info",
        "The version",
        "version",
        [(env!("CARGO_PKG_VERSION"), 1.0)],
    )?;
    out.one(
        "plimsoll_leader",
        "Whether this replica may act",
        monitor.role() == Role::Leader,
    )?;
    out.one(
        "plimsoll_healthy",
        "Whether the health check passes",
        monitor.health().is_ok(),
    )?;
    let turned = monitor.last_turn().unix_seconds() as f64;
    let activities =
        ["autoscaling", "main", "scaleDown", "scaleUp"].map(|activity| (activity, turned));
    let succeeded = (
        "mainSuccessful",
        monitor.last_success().unix_seconds() as f64,
    );
    out.by(
        "cluster_autoscaler_last_activity",
        "When the loop last turned",
        "activity",
        activities.into_iter().chain([succeeded]),
    )?;
    let general = monitor.problems();
    let of_groups = report
        .into_iter()
        .flat_map(|report| &report.groups)
        .flat_map(|group| &group.problems);
    let problems = general.iter().chain(of_groups).map(|problem| {
        let severity = if problem.severity == Severity::Error {
            "error"
        } else {
            "warning"
        };
        (
            labels([("severity", severity), ("code", problem.code)]),
            1.0,
        )
    });
    out.many(
        "plimsoll_problems",
        "Things that an operator should fix",
        problems,
    )
}

fn limits(out: &mut Out<'_>, limits: &Limits) -> fmt::Result {
    let bounds = |range: &std::ops::RangeInclusive<u64>, unit: f64| {
        [
            ("minimum", *range.start() as f64 * unit),
            ("maximum", *range.end() as f64 * unit),
        ]
    };
    out.by(
        "cluster_autoscaler_cpu_limits_cores",
        "Bounds on the cluster's cores",
        "direction",
        bounds(&limits.cores, 1.0),
    )?;
    out.by(
        "cluster_autoscaler_memory_limits_bytes",
        "Bounds on the cluster's memory",
        "direction",
        bounds(&limits.memory_gib, GIB),
    )
}

fn cluster(out: &mut Out<'_>, report: &Report) -> fmt::Result {
    let counts = &report.counts;
    let states = [
        ("ready", counts.ready + counts.being_deleted),
        ("unready", counts.unready),
        ("notStarted", counts.not_started),
        ("suspended", counts.suspended),
        ("unregistered", counts.unregistered),
        ("longUnregistered", counts.long_unregistered),
    ];
    out.by(
        "cluster_autoscaler_nodes_count",
        "Nodes",
        "state",
        states.map(|(state, count)| (state, count.into())),
    )?;
    out.one(
        "cluster_autoscaler_cluster_safe_to_autoscale",
        "Whether few enough nodes are unready",
        report.healthy,
    )?;
    out.one(
        "cluster_autoscaler_cluster_cpu_current_cores",
        "Cores in the cluster",
        report.cores as f64,
    )?;
    out.one(
        "cluster_autoscaler_cluster_memory_current_bytes",
        "Memory in the cluster",
        report.memory_bytes as f64,
    )?;
    let groups = [
        ("autoscaled", report.groups.len() as f64),
        ("autoprovisioned", 0.0),
    ];
    out.by(
        "cluster_autoscaler_node_groups_count",
        "Managed groups",
        "node_group_type",
        groups,
    )
}

fn pods(out: &mut Out<'_>, report: &Report) -> fmt::Result {
    let count = |counts: fn(&WaitReason) -> bool| {
        report
            .waiting
            .iter()
            .filter(|waiting| counts(&waiting.reason))
            .map(|waiting| waiting.pods.len())
            .sum::<usize>() as f64
    };
    let unschedulable = count(|reason| {
        !matches!(
            reason,
            WaitReason::Gated | WaitReason::Nominated { .. } | WaitReason::OtherScheduler { .. }
        )
    });
    out.by(
        "cluster_autoscaler_unschedulable_pods_count",
        "Pods that wait for a node",
        "type",
        [("unschedulable", unschedulable)],
    )?;
    out.one(
        "plimsoll_stuck_pods",
        "Pending pods for which no node can be added",
        count(WaitReason::is_stuck),
    )?;
    let reasons = report
        .waiting
        .iter()
        .map(|waiting| (waiting.reason.code(), waiting.pods.len() as f64));
    out.by(
        "plimsoll_waiting_pods",
        "Pending pods, by why they wait",
        "reason",
        reasons,
    )
}

fn kept(out: &mut Out<'_>, report: &Report) -> fmt::Result {
    let reasons = || report.kept.values();
    let count =
        |counts: fn(&KeepReason) -> bool| reasons().filter(|reason| counts(reason)).count() as f64;
    out.one(
        "cluster_autoscaler_unneeded_nodes_count",
        "Nodes that are not needed",
        count(KeepReason::is_unneeded),
    )?;
    let removing = count(|reason| matches!(reason, KeepReason::Removing { .. }));
    out.one(
        "cluster_autoscaler_pending_node_deletions",
        "Nodes being removed",
        removing,
    )?;
    let paused = count(|reason| matches!(reason, KeepReason::Cooldown { .. })) > 0.0;
    out.one(
        "cluster_autoscaler_scale_down_in_cooldown",
        "Whether a cooldown keeps any node",
        paused,
    )?;
    let numbered =
        reasons().map(|reason| (vec![("reason", reason.metric_number().to_string())], 1.0));
    out.many(
        "cluster_autoscaler_unremovable_nodes_count",
        "Nodes, by Cluster Autoscaler's number for why they stay",
        numbered,
    )?;
    let due = reasons().filter_map(|reason| match reason {
        KeepReason::DueForReplacement { cause, hold } => {
            let (cause, hold) = (serde_json::json!(cause), serde_json::json!(hold));
            Some((
                labels([("cause", cause.as_str()?), ("hold", hold["kind"].as_str()?)]),
                1.0,
            ))
        }
        _ => None,
    });
    out.many(
        "plimsoll_nodes_due_for_replacement",
        "Nodes that wait to be replaced",
        due,
    )?;
    out.by(
        "plimsoll_kept_nodes",
        "Nodes, by why they stay",
        "reason",
        reasons().map(|reason| (reason.code(), 1.0)),
    )
}

fn costs(out: &mut Out<'_>, costs: &Costs) -> fmt::Result {
    /// Workloads come and go, and each makes a series.
    const WORKLOADS_FOR_A_REASON: usize = 10;
    let mut of_groups = |name, help, value: fn(&GroupCost) -> f64| {
        out.by(
            name,
            help,
            "node_group",
            costs.groups.iter().map(|it| (it.group.as_str(), value(it))),
        )
    };
    of_groups(
        "plimsoll_hourly_cost_dollars",
        "What a group's instances cost",
        |it| it.hourly_cost,
    )?;
    of_groups(
        "plimsoll_unrequested_hourly_cost_dollars",
        "The part of that which no pod requests",
        |it| it.unrequested,
    )?;
    of_groups(
        "plimsoll_unpriced_nodes",
        "Instances whose price is not known",
        |it| it.unpriced_nodes as f64,
    )?;
    let mut of_reasons = |name, help, value: fn(&Spending) -> f64| {
        out.by(
            name,
            help,
            "reason",
            costs.reasons.iter().map(|it| (it.reason, value(it))),
        )
    };
    of_reasons(
        "plimsoll_kept_hourly_cost_dollars",
        "What nodes cost, by why they stay",
        |it| it.hourly_cost,
    )?;
    of_reasons(
        "plimsoll_hourly_saving_dollars",
        "What each reason's fix would save",
        |it| it.saving,
    )?;
    let workloads = costs.reasons.iter().flat_map(|spending| {
        let costliest = spending.workloads.iter().take(WORKLOADS_FOR_A_REASON);
        costliest.map(|it| {
            (
                labels([("reason", spending.reason), ("workload", &it.workload)]),
                it.hourly_cost,
            )
        })
    });
    out.many(
        "plimsoll_workload_hourly_cost_dollars",
        "What the nodes cost that a workload keeps",
        workloads,
    )
}

fn groups(out: &mut Out<'_>, report: &Report) -> fmt::Result {
    out.of_groups(
        "cluster_autoscaler_node_group_min_count",
        "A group's minimum",
        report,
        |group| group.min,
    )?;
    out.of_groups(
        "cluster_autoscaler_node_group_max_count",
        "A group's maximum",
        report,
        |group| group.max,
    )?;
    out.of_groups(
        "cluster_autoscaler_node_group_target_count",
        "A group's desired size",
        report,
        |group| group.desired,
    )?;
    out.of_groups(
        "cluster_autoscaler_node_group_healthiness",
        "Whether a group is healthy",
        report,
        |group| group.healthy.into(),
    )?;
    let backoffs = report.groups.iter().flat_map(|group| {
        let reason = (group.backoffs.first()).map(|backoff| failure_reason(&backoff.cause));
        // A series that vanished when its backoff ended would not show as having fallen.
        let others = [
            "",
            "cloudProviderError",
            "placeholder-cannot-be-fulfilled",
            "timeout",
        ];
        let values = others
            .map(|it| (it, 0.0))
            .into_iter()
            .chain(reason.map(|it| (it, 1.0)));
        values.map(|(reason, value)| {
            (
                labels([("node_group", group.id.as_str()), ("reason", reason)]),
                value,
            )
        })
    });
    out.many(
        "cluster_autoscaler_node_group_backoff_status",
        "Whether a group is backed off",
        backoffs,
    )
}
