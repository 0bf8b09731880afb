//! Cluster Autoscaler's flags that are accepted and change nothing.

use super::{Class, Flag};
use crate::value::Kind::{self, *};

const fn unsupported(
    name: &'static str,
    kind: Kind,
    default: &'static str,
    help: &'static str,
) -> Flag {
    Flag::new(name, kind, default, Class::Unsupported, help)
}

const fn harmless(
    name: &'static str,
    kind: Kind,
    default: &'static str,
    help: &'static str,
) -> Flag {
    Flag::new(name, kind, default, Class::Harmless, help)
}

const PROACTIVE: &str = "Nodes are added only for pods that exist.";

#[rustfmt::skip]
pub(super) const UNSUPPORTED: &[Flag] = &[
    unsupported("capacity-buffer-pod-dry-run-enabled", Bool, "true", "A buffer takes its shape from a PodTemplate or a running pod."),
    unsupported("capacity-quotas-enabled", Bool, "false", "CapacityQuota objects are not read."),
    unsupported("debugging-snapshot-enabled", Bool, "false", "There is no `/snapshotz`. Use `plimsoll snapshot`."),
    unsupported("enable-proactive-scaleup", Bool, "false", PROACTIVE),
    unsupported("pod-injection-limit", Int, "5000", PROACTIVE),
    unsupported("feature-gates", List, "", "There are no feature gates."),
    unsupported("leader-elect-resource-lock", Text, "leases", "The lock is always a Lease."),
    unsupported("log-dir", Text, "", "Use `--log-file`."),
    unsupported("node-autoprovisioning-enabled", Bool, "false", "Groups are never created."),
    unsupported("profiling", Bool, "false", "There is no `/debug/pprof`."),
    unsupported("scheduler-config-file", Text, "", "Scheduling is simulated with kube-scheduler's default filters."),
];

const TUNING: &str = "Tunes Cluster Autoscaler's internals.";
const ALL_AT_ONCE: &str = "One decision always grows as many groups as it needs.";
const ALL_REQUESTS: &str = "One decision answers every request that is due.";
const OTHER_CLOUD: &str = "For other clouds.";
const TARGET: &str =
    "Of Gardener's fork. `--kube-client-qps` and `--kube-client-burst` limit calls to the shoot.";
const KLOG: &str = "Tunes Go's logging library.";

#[rustfmt::skip]
pub(super) const HARMLESS: &[Flag] = &[
    harmless("check-capacity-batch-processing", Bool, "false", ALL_REQUESTS),
    harmless("check-capacity-provisioning-request-batch-timebox", Duration, "10s", ALL_REQUESTS),
    harmless("check-capacity-provisioning-request-max-batch-size", Int, "10", ALL_REQUESTS),
    harmless("provisioning-request-max-backoff-cache-size", Int, "1000", TUNING),
    harmless("enable-dynamic-resource-allocation", Bool, "false", "Resource claims are simulated wherever the cluster has them."),
    harmless("cluster-snapshot-parallelism", Int, "16", TUNING),
    harmless("dynamic-node-delete-delay-after-taint-enabled", Bool, "false", TUNING),
    harmless("enable-graceful-degradation", Bool, "false", "One group's trouble never stops the others."),
    harmless("enable-inter-pod-affinity-hostname-fast-path", Bool, "false", TUNING),
    harmless("pending-pods-batching-timeout", Duration, "0s", TUNING),
    harmless("scheduler-verbosity", Int, "0", KLOG),
    harmless("estimator", Text, "binpacking", TUNING),
    harmless("fastpath-binpacking-enabled", Bool, "false", TUNING),
    harmless("kube-api-content-type", Text, "application/vnd.kubernetes.protobuf", TUNING),
    harmless("max-binpacking-time", Duration, "5m", TUNING),
    harmless("max-bulk-soft-taint-time", Duration, "3s", TUNING),
    harmless("max-node-skip-eval-time-tracker-enabled", Bool, "false", TUNING),
    harmless("max-nodegroup-binpacking-duration", Duration, "10s", TUNING),
    harmless("node-deletion-batcher-interval", Duration, "0s", TUNING),
    harmless("node-removal-latency-tracking-enabled", Bool, "false", TUNING),
    harmless("parallel-drain", Bool, "true", TUNING),
    harmless("predicate-parallelism", Int, "4", TUNING),
    harmless("scale-down-candidates-pool-min-count", Int, "50", TUNING),
    harmless("scale-down-candidates-pool-ratio", Float, "0.1", TUNING),
    harmless("scale-down-non-empty-candidates-count", Int, "30", TUNING),
    harmless("scale-down-simulation-timeout", Duration, "30s", TUNING),
    harmless("salvo-scale-up-budget", Duration, "1m", TUNING),
    harmless("enable-csi-node-aware-scheduling", Bool, "false", "Volume attach limits always count."),
    harmless("force-ds", Bool, "false", "A predicted node always has every DaemonSet pod that it would run."),
    harmless("frequent-loops-enabled", Bool, "true", "A pending pod always wakes the loop."),
    harmless("parallel-scale-up", Bool, "false", ALL_AT_ONCE),
    harmless("salvo-scale-up", Bool, "false", ALL_AT_ONCE),
    harmless("scale-from-unschedulable", Bool, "false", "A predicted node is never cordoned."),
    harmless("scaleup-simulation-for-skipped-node-groups-enabled", Bool, "false", "A pending pod always has a reason for every group."),
    harmless("leader-elect-resource-namespace", Text, "", "The Lease is in `--namespace`, as in Cluster Autoscaler."),
    harmless("async-node-groups", Bool, "false", OTHER_CLOUD),
    harmless("bulk-mig-instances-listing-enabled", Bool, "false", OTHER_CLOUD),
    harmless("cloud-provider-gce-l7lb-src-cidrs", List, "130.211.0.0/22,35.191.0.0/16", OTHER_CLOUD),
    harmless("cloud-provider-gce-lb-src-cidrs", List, "130.211.0.0/22,209.85.152.0/22,209.85.204.0/22,35.191.0.0/16", OTHER_CLOUD),
    harmless("cluster-name", Text, "", OTHER_CLOUD),
    harmless("force-delete-failed-nodes", Bool, "false", OTHER_CLOUD),
    harmless("gce-concurrent-refreshes", Int, "1", OTHER_CLOUD),
    harmless("gce-expander-ephemeral-storage-support", Bool, "true", OTHER_CLOUD),
    harmless("gce-mig-instances-min-refresh-wait-time", Duration, "5s", OTHER_CLOUD),
    harmless("max-autoprovisioned-node-group-count", Int, "15", OTHER_CLOUD),
    harmless("regional", Bool, "false", OTHER_CLOUD),
    harmless("user-agent", Text, "cluster-autoscaler", OTHER_CLOUD),
    harmless("min-resync-period", Duration, "1h", "Of Gardener's fork. Machines are listed again every ten minutes."),
    harmless("target-apiserver-burst", Int, "10", TARGET),
    harmless("target-apiserver-qps", Float, "5", TARGET),
    harmless("add-dir-header", Bool, "false", KLOG),
    harmless("log-backtrace-at", Text, ":0", KLOG),
    harmless("log-flush-frequency", Duration, "5s", KLOG),
    harmless("log-json-info-buffer-size", Text, "0", KLOG),
    harmless("log-json-split-stream", Bool, "false", KLOG),
    harmless("log-text-info-buffer-size", Text, "0", KLOG),
    harmless("log-text-split-stream", Bool, "false", KLOG),
    harmless("one-output", Bool, "false", KLOG),
    harmless("skip-log-headers", Bool, "false", KLOG),
    harmless("vmodule", List, "", KLOG),
];
