//! Flags for scale-down.

use std::{fmt::Display, str::FromStr};

use plimsoll_model::NodeBudget;
use plimsoll_planner::DrainBands;

use super::{Flag, honoured};
use crate::{
    Config,
    value::{Checked, Kind::*, Read, set},
};

#[rustfmt::skip]
pub(super) const SCALE_DOWN: &[Flag] = &[
    honoured("scale-down-enabled", Bool, "true",
        "Remove nodes that are not needed.",
        |c, v| set(&mut c.planner.shrink.enabled, v)),
    honoured("scale-down-unready-enabled", Bool, "true",
        "Remove unready nodes that are not needed.",
        |c, v| set(&mut c.planner.shrink.unready_enabled, v)),
    honoured("scale-down-utilization-threshold", Float, "0.5",
        "A node may go if at most this share of its CPU and of its memory is requested.",
        |c, v| set(&mut c.planner.shrink.utilization_threshold, v)),
    honoured("scale-down-gpu-utilization-threshold", Float, "0.5",
        "The same for a GPU node, by its GPUs alone.",
        |c, v| set(&mut c.planner.shrink.gpu_utilization_threshold, v)),
    honoured("ignore-daemonsets-utilization", Bool, "false",
        "Leave DaemonSet pods out of that share.",
        |c, v| set(&mut c.planner.shrink.ignore_daemon_utilization, v)),
    honoured("ignore-mirror-pods-utilization", Bool, "false",
        "Leave mirror pods out of that share.",
        |c, v| set(&mut c.planner.shrink.ignore_mirror_utilization, v)),
    honoured("scale-down-unneeded-time", Duration, "10m",
        "How long a ready node must be unneeded before it goes.",
        |c, v| set(&mut c.planner.shrink.unneeded_time, v)),
    honoured("scale-down-unready-time", Duration, "20m",
        "The same for an unready node.",
        |c, v| set(&mut c.planner.shrink.unready_time, v)),
    honoured("scale-down-delay-after-add", Duration, "10m",
        "The pause in scale-down after a scale-up.",
        |c, v| set(&mut c.planner.shrink.delay_after_add, v)),
    honoured("scale-down-delay-after-delete", Duration, "0s",
        "The pause after a removal.",
        |c, v| set(&mut c.planner.shrink.delay_after_delete, v)),
    honoured("scale-down-delay-after-failure", Duration, "3m",
        "The pause after a failed removal.",
        |c, v| set(&mut c.planner.shrink.delay_after_failure, v)),
    honoured("scale-down-delay-type-local", Bool, "true",
        "Those pauses hold only in the group that caused them.",
        |c, v| set(&mut c.planner.shrink.delay_per_group, v)),
    honoured("unremovable-node-recheck-timeout", Duration, "5m",
        "How long a node is left alone after its removal failed.",
        |c, v| set(&mut c.planner.shrink.recheck_timeout, v)),
    honoured("skip-nodes-with-system-pods", Bool, "true",
        "Keep a node with a `kube-system` pod that has no disruption budget.",
        |c, v| set(&mut c.planner.shrink.skip_system_pods, v)),
    honoured("blocking-system-pod-distruption-timeout", Duration, "1h",
        "The age at which such a pod stops keeping its node.",
        |c, v| set(&mut c.planner.shrink.system_pod_timeout, v)),
    honoured("skip-nodes-with-local-storage", Bool, "true",
        "Keep a node with a pod that has a `hostPath` or a disk-backed `emptyDir`.",
        |c, v| set(&mut c.planner.shrink.skip_local_storage, v)),
    honoured("skip-nodes-with-custom-controller-pods", Bool, "true",
        "Keep a node with a pod whose controller is not one of Kubernetes' own.",
        |c, v| set(&mut c.planner.shrink.skip_custom_controller_pods, v)),
    honoured("min-replica-count", Int, "0",
        "Keep a node with a pod whose ReplicaSet or ReplicationController has fewer replicas.",
        |c, v| set(&mut c.planner.shrink.min_replicas, v)),
    honoured("max-bulk-soft-taint-count", Int, "10",
        "The most nodes marked or unmarked as candidates in one scan. 0 marks none.",
        |c, v| set(&mut c.planner.shrink.max_soft_taints, v)),
    honoured("node-deletion-candidate-ttl", Duration, "0s",
        "How old a candidate taint left by Cluster Autoscaler may be and still count as unneeded time.",
        |c, v| set(&mut c.planner.shrink.candidate_ttl, v)),
    honoured("force-delete-unregistered-nodes", Bool, "false",
        "Terminate instances that never register even if Plimsoll did not ask for them and their group has never had a node here.",
        |c, v| set(&mut c.planner_options.force_delete_unregistered, v)),
    honoured("honor-scale-in-protection", Bool, "false",
        "Keep instances that are protected from scale-in.",
        |c, v| set(&mut c.planner.shrink.honor_protection, v)).own(),
    honoured("spare-sole-replicas", Bool, "false",
        "Keep a node that holds a workload's only ready replica.",
        |c, v| set(&mut c.planner.shrink.spare_sole_replicas, v)).own(),
    honoured("headroom", Repeated, "",
        "Room to keep free: `pods=3,cpu=1,memory=2Gi[,select=KEY=VALUE][,tolerate=KEY]` or `nodes=2,group=NAME`.",
        |c, v| parsed(v).map(|headroom| c.planner.shrink.headroom.push(headroom))).own(),
    honoured("let-jobs-finish", Bool, "false",
        "Wait for the pods of Jobs to finish before their node is removed.",
        |c, v| set(&mut c.planner_options.let_jobs_finish, v)).own(),
    honoured("surge-before-eviction", Bool, "false",
        "Start a Deployment's new pod, and wait until it is Ready, before the old one is evicted. Needs `get` and `update` on pods.",
        |c, v| set(&mut c.planner_options.surge_before_eviction, v)).own(),
    honoured("set-pod-deletion-cost", Bool, "false",
        "Annotate pods so that ReplicaSets that scale in empty the newest nodes first. Needs `get` and `update` on pods.",
        |c, v| set(&mut c.planner_options.set_pod_deletion_cost, v)).own(),
    honoured("consolidate", Bool, "false",
        "Replace nodes with cheaper ones that hold the same pods.",
        |c, v| set(&mut c.planner.shrink.consolidation.enabled, v)).own(),
    honoured("consolidation-min-saving", Float, "0.15",
        "The share of the old nodes' price that must be saved, from 0 to 1.",
        |c, v| share(v).map(|share| c.planner.shrink.consolidation.min_saving = share)).own(),
    honoured("consolidation-max-nodes-per-hour", Text, "10%",
        "The most nodes that consolidation drains in any hour, as `10` or as a share of the cluster. A share allows at least ten.",
        consolidation_pace).own(),
    honoured("consolidation-move-cost", Float, "0.25",
        "The dollars that consolidation charges for each pod that it moves. Zero also lifts the cap on moves of one workload.",
        |c, v| dollars(v).map(|cost| c.planner_options.consolidation_move_cost = cost)).own(),
    honoured("consolidation-min-node-age", Duration, "15m",
        "Younger nodes are not consolidated.",
        |c, v| set(&mut c.planner.shrink.consolidation.min_node_age, v)).own(),
];

#[rustfmt::skip]
pub(super) const REPLACING: &[Flag] = &[
    honoured("repair-nodes", Bool, "false",
        "Replace a node that has been unready, or broken by a monitoring agent's word, for `--scale-down-unready-time`, even at its group's minimum.",
        |c, v| set(&mut c.planner_options.replacement.repair, v)).own(),
    honoured("replace-interrupted-nodes", Bool, "false",
        "Replace a node that aws-node-termination-handler has tainted for a Spot, rebalance or maintenance notice.",
        |c, v| set(&mut c.planner_options.replacement.interrupted, v)).own(),
    honoured("interruption-queue", Text, "",
        "The name or URL of an SQS queue that EventBridge sends those notices to. It turns `--replace-interrupted-nodes` on.",
        interruption_queue).own(),
    honoured("replace-outdated-nodes", Bool, "false",
        "Replace a node from another launch template version or image than its group would use now.",
        |c, v| set(&mut c.planner_options.replacement.outdated, v)).own(),
    honoured("max-node-age", Duration, "0s",
        "Replace a node that is older than this and up to a tenth more. Zero is no limit.",
        |c, v| node_age(v).map(|age| c.planner_options.replacement.max_age = age)).own(),
    honoured("disruption-budget", Text, "",
        "How many outdated or old nodes of the cluster are replaced at once, as `3` or `5%`. Unset, it is 10% of each group. Zero stops consolidation too.",
        |c, v| (!v.is_empty()).then(|| parsed(v)).transpose().map(|nodes| c.planner_options.replacement.budget.nodes = nodes)).own(),
    honoured("disruption-window", Repeated, "",
        "`[DAYS] HH:MM-HH:MM [ZONE]`: begin to consolidate, or to replace outdated or old nodes, only then.",
        |c, v| parsed(v).map(|window| c.planner_options.replacement.budget.windows.push(window))).own(),
];

#[rustfmt::skip]
pub(super) const DRAINING: &[Flag] = &[
    honoured("max-empty-bulk-delete", Int, "10",
        "An older name for `--max-scale-down-parallelism`.",
        |c, v| set(&mut c.planner.shrink.max_parallelism, v)),
    honoured("max-scale-down-parallelism", Int, "10",
        "The most nodes being removed at once.",
        |c, v| set(&mut c.planner.shrink.max_parallelism, v)),
    honoured("max-drain-parallelism", Int, "1",
        "The most of those that have pods to evict.",
        |c, v| set(&mut c.planner.shrink.max_drain_parallelism, v)),
    honoured("cordon-node-before-terminating", Bool, "true",
        "Cordon a node as well as tainting it.",
        |c, v| set(&mut c.planner.shrink.cordon, v)),
    honoured("node-delete-delay-after-taint", Duration, "5s",
        "The wait after tainting, for the scheduler to see it.",
        |c, v| set(&mut c.planner.shrink.delay_after_taint, v)),
    honoured("max-graceful-termination-sec", Int, "600",
        "The cap on each evicted pod's grace period, in seconds.",
        |c, v| u32::read(v).map(|seconds| {
            c.planner.shrink.drain_bands = DrainBands::single(std::time::Duration::from_secs(seconds.into()));
        })),
    honoured("drain-priority-config", Text, "",
        "`PRIORITY:SECONDS,...`: drain in bands of priority, lowest first, each with its own cap.",
        |c, v| match v {
            "" => Ok(()),
            _ => parsed(v).map(|bands| c.planner.shrink.drain_bands = bands),
        }),
    honoured("max-pod-eviction-time", Duration, "2m",
        "How long a refused eviction is retried before the removal is given up.",
        |c, v| set(&mut c.planner.shrink.max_eviction_time, v)),
    honoured("daemonset-eviction-for-empty-nodes", Bool, "false",
        "Evict the DaemonSet pods of a node that had no others.",
        |c, v| set(&mut c.planner.shrink.evict_daemons_when_empty, v)),
    honoured("daemonset-eviction-for-occupied-nodes", Bool, "true",
        "Evict the DaemonSet pods of a drained node, after the others have gone.",
        |c, v| set(&mut c.planner.shrink.evict_daemons_when_occupied, v)),
    honoured("node-deletion-delay-timeout", Duration, "2m",
        "The longest that a `delay-deletion.cluster-autoscaler.kubernetes.io/` annotation holds a drained node.",
        |c, v| set(&mut c.planner.shrink.deletion_delay_timeout, v)),
    honoured("exclude-from-load-balancers", Bool, "true",
        "Label a node that is being removed so that load balancers drop it.",
        |c, v| set(&mut c.planner.shrink.exclude_from_load_balancers, v)).own(),
    honoured("load-balancer-drain-time", Duration, "0s",
        "The least time from then until its instance is terminated.",
        |c, v| set(&mut c.planner.shrink.load_balancer_drain_time, v)).own(),
];

fn parsed<T: FromStr<Err: Display>>(text: &str) -> Checked<T> {
    text.parse().map_err(|error: T::Err| error.to_string())
}

fn consolidation_pace(config: &mut Config, text: &str) -> Checked<()> {
    let count = &mut config.planner.shrink.consolidation.max_nodes_per_hour;
    config.planner_options.consolidation_pace =
        match text.ends_with('%').then(|| parsed(text)).transpose()? {
            Some(NodeBudget::Percent(0)) => set(count, "0").map(|()| None)?,
            None => set(count, text).map(|()| None)?,
            share => share,
        };
    Ok(())
}

fn interruption_queue(config: &mut Config, text: &str) -> Checked<()> {
    let is_name = (text.strip_suffix(".fifo").unwrap_or(text).chars())
        .all(|it| it.is_ascii_alphanumeric() || matches!(it, '-' | '_'));
    if !(is_name || text.starts_with("https://") || text.starts_with("http://")) {
        return Err("expected the name or the URL of an SQS queue".into());
    }
    config.cloud.aws.interruption_queue = Some(text.to_owned()).filter(|it| !it.is_empty());
    config.planner_options.replacement.interrupted |= !text.is_empty();
    Ok(())
}

fn dollars(text: &str) -> Checked<f64> {
    Some(f64::read(text)?)
        .filter(|it| it.is_finite() && *it >= 0.0)
        .ok_or_else(|| "expected dollars, zero or more".into())
}

fn node_age(text: &str) -> Checked<Option<std::time::Duration>> {
    let age = std::time::Duration::read(text)?;
    match age.as_secs() {
        _ if age.is_zero() => Ok(None),
        // A new node would be due before the old one had gone.
        ..600 => Err("it must be 10m or more, or 0s for no limit".into()),
        _ => Ok(Some(age)),
    }
}

fn share(text: &str) -> Checked<f64> {
    let share = f64::read(text)?;
    (0.0..=1.0)
        .contains(&share)
        .then_some(share)
        .ok_or_else(|| "expected a number from 0 to 1".into())
}
