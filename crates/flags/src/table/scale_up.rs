//! Flags for scale-up, and for the limits and health rules that bound it.

use plimsoll_planner::BalanceSettings;

use super::{Flag, honoured};
use crate::{
    Config,
    value::{Checked, Kind::*, Read, push, set, set_positive},
};

#[rustfmt::skip]
pub(super) const LIMITS: &[Flag] = &[
    honoured("max-nodes-total", Int, "0",
        "The most nodes in the cluster. 0 is no limit.",
        |c, v| i32::read(v).map(|max| {
            c.planner.limits.max_nodes = u32::try_from(max).ok().filter(|max| *max > 0);
        })),
    honoured("cores-total", Text, "0:320000",
        "`MIN:MAX` cores in the cluster.",
        |c, v| set(&mut c.planner.limits.cores, v)),
    honoured("gpu-total", Repeated, "",
        "`TYPE:MIN:MAX` GPUs in the cluster, by the value of the accelerator label.",
        |c, v| push(&mut c.planner_options.gpu_limits, v)),
    honoured("memory-total", Text, "0:6400000",
        "`MIN:MAX` GiB of memory in the cluster.",
        |c, v| set(&mut c.planner.limits.memory_gib, v)),
    honoured("enforce-node-group-min-size", Bool, "false",
        "Grow a group that is below its minimum.",
        |c, v| set(&mut c.planner.grow.enforce_min_size, v)),
    honoured("max-nodes-per-scaleup", Int, "1000",
        "The most nodes added to one group for pending pods in one decision. 0 is no limit.",
        |c, v| u32::read(v).map(|max| {
            c.planner.grow.max_nodes_per_scale_up = if max == 0 { u32::MAX } else { max };
        })),
];

#[rustfmt::skip]
pub(super) const SCALE_UP: &[Flag] = &[
    honoured("expander", Text, "least-waste",
        "How to choose among groups: a comma-separated chain of `least-waste`, `most-pods`, `least-nodes`, `priority`, `price`, `cluster-cost`, `grpc` and `random`.",
        |c, v| {
            let chain: plimsoll_expanders::Chain = v.parse().map_err(|error: plimsoll_expanders::ChainError| error.to_string())?;
            (c.planner.grow.expanders, c.planner_options.cluster_cost) = (chain.expanders, chain.cluster_cost);
            Ok(())
        }),
    honoured("grpc-expander-url", Text, "",
        "`HOST:PORT` of the `grpc` expander's server.",
        |c, v| set(&mut c.grpc_expander.url, v)),
    honoured("grpc-expander-cert", Text, "",
        "A PEM file with the authority that signed that server's certificate.",
        |c, v| set(&mut c.grpc_expander.cert, v)),
    honoured("new-pod-scale-up-delay", Duration, "0s",
        "Buy nothing for a pod younger than this.",
        |c, v| set(&mut c.planner.grow.new_pod_delay, v)),
    honoured("expendable-pods-priority-cutoff", Int, "-10",
        "Pods of lower priority cause no scale-up and block no scale-down.",
        |c, v| set(&mut c.planner.expendable_cutoff, v)),
    honoured("scale-up-from-zero", Bool, "true",
        "Grow even when the whole cluster has no ready node.",
        |c, v| set(&mut c.planner.grow.from_no_nodes, v)),
    honoured("bypassed-scheduler-names", List, "",
        "Serve these schedulers' pods without waiting for them to be marked unschedulable.",
        |c, v| push(&mut c.planner.grow.bypassed_schedulers, v)),
    honoured("allowed-scheduler-names", List, "",
        "Serve only these schedulers' pods.",
        |c, v| push(&mut c.planner.grow.allowed_schedulers, v)),
    honoured("startup-taint", Repeated, "",
        "A taint key that a node carries only while it starts.",
        |c, v| push(&mut c.planner.taints.startup, v)),
    honoured("ignore-taint", Repeated, "",
        "An older name for `--startup-taint`.",
        |c, v| push(&mut c.planner.taints.startup, v)),
    honoured("startup-taint-prefix", Repeated, "",
        "A prefix of such keys.",
        |c, v| push(&mut c.planner.taints.startup_prefixes, v)),
    honoured("status-taint", Repeated, "",
        "A taint key that marks one ready node's state, and that new nodes will not have.",
        |c, v| push(&mut c.planner.taints.status, v)),
    honoured("node-info-cache-expire-time", Duration, "87600h",
        "How long what real nodes taught is kept after the last one has gone.",
        |c, v| set(&mut c.planner.grow.learned_lifetime, v)),
    honoured("max-zone-misses", Int, "6",
        "The most nodes added in other zones to reach one zone of a group that picks zones itself. A burst that needs more nodes may add as many to get past a zone whose nodes fail.",
        |c, v| set(&mut c.planner.grow.max_zone_misses, v)).own(),
];

#[rustfmt::skip]
pub(super) const BALANCING: &[Flag] = &[
    honoured("balance-similar-node-groups", Bool, "false",
        "Spread each scale-up over similar groups. The flags below say what is similar.",
        |c, v| bool::read(v).map(|on| c.planner.grow.balance = on.then(BalanceSettings::default))),
    honoured("balancing-label", Repeated, "",
        "Compare these labels and nothing else.",
        |c, v| balancing(c, |b| push(&mut b.labels, v))),
    honoured("balancing-ignore-label", Repeated, "",
        "A label that may differ.",
        |c, v| balancing(c, |b| push(&mut b.ignored_labels, v))),
    honoured("memory-difference-ratio", Float, "0.015",
        "How far memory capacity may differ.",
        |c, v| balancing(c, |b| set(&mut b.memory_ratio, v))),
    honoured("max-allocatable-difference-ratio", Float, "0.05",
        "How far allocatable resources may differ.",
        |c, v| balancing(c, |b| set(&mut b.allocatable_ratio, v))),
    honoured("max-free-difference-ratio", Float, "0.05",
        "The same; the smaller of the two applies.",
        |c, v| balancing(c, |b| set(&mut b.free_ratio, v))),
];

#[rustfmt::skip]
pub(super) const HEALTH: &[Flag] = &[
    honoured("max-node-provision-time", Duration, "15m",
        "How long a new instance has to register as a node.",
        |c, v| set_positive(&mut c.planner.health.max_provision_time, v)),
    honoured("max-node-startup-time", Duration, "15m",
        "How long a registered node has to become ready.",
        |c, v| set(&mut c.planner.health.max_startup_time, v)),
    honoured("max-total-unready-percentage", Float, "45",
        "Stop scaling when more than this share of nodes is unready.",
        |c, v| set(&mut c.planner.health.max_unready_percentage, v)),
    honoured("ok-total-unready-count", Int, "3",
        "This many unready nodes never stop scaling, whatever their share.",
        |c, v| set(&mut c.planner.health.ok_unready_count, v)),
    honoured("initial-node-group-backoff-duration", Duration, "5m",
        "How long a group is passed over after a failed scale-up. It doubles with each failure.",
        |c, v| set(&mut c.planner.health.initial_backoff, v)),
    honoured("max-node-group-backoff-duration", Duration, "30m",
        "The longest backoff.",
        |c, v| set(&mut c.planner.health.max_backoff, v)),
    honoured("node-group-backoff-reset-timeout", Duration, "3h",
        "How long after its last failure a group's backoff starts again from the initial one.",
        |c, v| set(&mut c.planner.health.backoff_reset, v)),
];

fn balancing(config: &mut Config, change: impl FnOnce(&mut BalanceSettings) -> Checked) -> Checked {
    config.planner.grow.balance.as_mut().map_or(Ok(()), change)
}
