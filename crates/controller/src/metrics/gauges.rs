//! Gauges, read off the latest report at each scrape.

use std::{collections::BTreeMap, fmt};

use plimsoll_driver::{Monitor, Role, failure_reason};
use plimsoll_flags::Config;
use plimsoll_model::{KeepReason, Severity, WaitReason};
use plimsoll_planner::{GroupReport, Limits, Report};
use prometheus_client::{collector::Collector, encoding::DescriptorEncoder, metrics::MetricType};

use super::{Labels, labels};

const GIB: f64 = (1u64 << 30) as f64;

pub(super) struct Gauges {
    monitor: Monitor,
    limits: Limits,
    per_group: bool,
}

impl Gauges {
    pub fn new(config: &Config, monitor: &Monitor) -> Self {
        Self {
            monitor: monitor.clone(),
            limits: config.planner.limits.clone(),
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
        process(out)?;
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
        pods(out, &report)?;
        kept(out, &report)?;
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

struct Out<'a>(DescriptorEncoder<'a>);

impl Out<'_> {
    fn one(&mut self, name: &str, help: &str, value: impl Into<f64>) -> fmt::Result {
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

/// Linux only. Elsewhere these are left out.
fn process(out: &mut Out<'_>) -> fmt::Result {
    let read = |file| std::fs::read_to_string(format!("/proc/self/{file}")).unwrap_or_default();
    let status = read("status");
    let resident = status.lines().find_map(|line| {
        line.strip_prefix("VmRSS:")?
            .trim()
            .strip_suffix(" kB")?
            .parse::<f64>()
            .ok()
    });
    if let Some(kibibytes) = resident {
        out.one(
            "process_resident_memory_bytes",
            "Resident memory",
            kibibytes * 1024.0,
        )?;
    }
    // After the command's name, the 12th and 13th fields are user and system time in hundredths of a second.
    if let Some((_, fields)) = read("stat").rsplit_once(") ") {
        let ticks: f64 = fields
            .split(' ')
            .skip(11)
            .take(2)
            .filter_map(|field| field.parse::<f64>().ok())
            .sum();
        let mut counter = out.0.encode_descriptor(
            "process_cpu_seconds",
            "CPU time used",
            None,
            MetricType::Counter,
        )?;
        counter.encode_counter::<Labels, _, f64>(&(ticks / 100.0), None)?;
    }
    Ok(())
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
    out.by(
        "cluster_autoscaler_last_activity",
        "When the loop last turned",
        "activity",
        activities,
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
        "Things that an operator should mend",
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
        ("ready", counts.ready),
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
        "Pending pods for which nothing can be bought",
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
    out.by(
        "plimsoll_kept_nodes",
        "Nodes, by why they stay",
        "reason",
        reasons().map(|reason| (reason.code(), 1.0)),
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
    let backoffs = report.groups.iter().map(|group| {
        let reason = group
            .backoffs
            .first()
            .map(|backoff| failure_reason(&backoff.cause));
        (
            labels([
                ("node_group", group.id.as_str()),
                ("reason", reason.unwrap_or_default()),
            ]),
            reason.is_some().into(),
        )
    });
    out.many(
        "cluster_autoscaler_node_group_backoff_status",
        "Whether a group is backed off",
        backoffs,
    )
}
