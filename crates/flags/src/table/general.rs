//! Flags for what surrounds the planner.

use super::{Flag, honoured};
use crate::value::{Checked, Kind::*, Read, push, set, set_positive};

#[rustfmt::skip]
pub(super) const CONNECTION: &[Flag] = &[
    honoured("cloud-provider", Text, "aws",
        "The backend: `aws`, `clusterapi`, `mcm`, `externalgrpc`, or `fake` for a trial without a cloud account.",
        |c, v| set(&mut c.cloud.provider, v)),
    honoured("cloud-config", Text, "",
        "The backend's file: service overrides for `aws`, the groups for `fake`, the management cluster's kubeconfig for `clusterapi` and `mcm`, the plugin's address for `externalgrpc`.",
        |c, v| set(&mut c.cloud.config_file, v)),
    honoured("nodes", Repeated, "",
        "`MIN:MAX:NAME`: manage this group within these bounds.",
        |c, v| push(&mut c.cloud.nodes, v)),
    honoured("node-group-auto-discovery", Repeated, "",
        "Manage the groups that match, such as `asg:tag=KEY,KEY=VALUE`. On AWS a group must match every use of the flag.",
        |c, v| push(&mut c.cloud.auto_discovery, v)),
    honoured("aws-use-static-instance-list", Bool, "false",
        "Take instance types from the built-in table, without asking EC2.",
        |c, v| set(&mut c.cloud.aws.static_instance_list, v)),
    honoured("aws-launch-instances", Bool, "true",
        "Launch into a pod's own zone with `LaunchInstances`, where IAM and the group allow it.",
        |c, v| set(&mut c.cloud.aws.launch_instances, v)).own(),
    honoured("aws-protect-during-withdrawal", Bool, "false",
        "Protect busy instances from scale-in while unfilled demand is taken back. Needs `autoscaling:SetInstanceProtection`.",
        |c, v| set(&mut c.cloud.aws.protect_during_withdrawal, v)).own(),
    honoured("aws-live-prices", Bool, "false",
        "Ask AWS for Spot and On-Demand prices and for capacity reservations, in place of the built-in table.",
        |c, v| set(&mut c.cloud.aws.live_prices, v)).own(),
    honoured("clusterapi-cloud-config-authoritative", Bool, "false",
        "Without `--cloud-config`, find the management cluster by the pod's service account, not by `--kubeconfig`.",
        |c, v| set(&mut c.cloud.clusterapi_config_authoritative, v)),
    honoured("control-apiserver-qps", Float, "",
        "For `mcm`: replaces `--kube-client-qps` for the cluster that holds the Machines.",
        |c, v| set(&mut c.kube.control_qps, v)),
    honoured("control-apiserver-burst", Int, "",
        "For `mcm`: replaces `--kube-client-burst` for that cluster.",
        |c, v| set(&mut c.kube.control_burst, v)),
    honoured("kubeconfig", Text, "",
        "The kubeconfig file. Without it: `--kubernetes`, then `KUBECONFIG`, then the pod's service account, then `~/.kube/config`.",
        |c, v| set(&mut c.kube.kubeconfig, v)),
    honoured("kubernetes", Text, "",
        "The API server's URL.",
        |c, v| set(&mut c.kube.server, v)),
    honoured("kube-client-qps", Float, "5",
        "Sustained requests a second to the API server. Watches and the Lease do not count, and `clusterapi` and `mcm` have as many again for each cluster.",
        |c, v| set(&mut c.kube.qps, v)),
    honoured("kube-client-burst", Int, "10",
        "Requests to the API server that may go at once above that rate.",
        |c, v| set(&mut c.kube.burst, v)),
    honoured("namespace", Text, "kube-system",
        "The namespace of the Lease, the status ConfigMap and the priority ConfigMap.",
        |c, v| {
            c.planner.grow.priority_config_map.namespace = v.into();
            set_object_name(&mut c.namespace, v)
        }),
    honoured("scan-interval", Duration, "10s",
        "How often scale-down is considered. Pending pods do not wait for it.",
        |c, v| set_positive(&mut c.planner.scan_interval, v)),
    honoured("dry-run", Bool, "false",
        "Decide and log, but take no lease and write nothing. Compares its decisions with the resizes that it sees.",
        |c, v| set(&mut c.dry_run, v)).own(),
];

#[rustfmt::skip]
pub(super) const ELECTION: &[Flag] = &[
    honoured("leader-elect", Bool, "true",
        "Act only while holding the Lease.",
        |c, v| set(&mut c.election.enabled, v)),
    honoured("lease-resource-name", Text, "cluster-autoscaler",
        "An older name for `--leader-elect-resource-name`.",
        |c, v| set_object_name(&mut c.election.lease_name, v)),
    honoured("leader-elect-resource-name", Text, "cluster-autoscaler",
        "The Lease's name.",
        |c, v| set_object_name(&mut c.election.lease_name, v)),
    honoured("leader-elect-lease-duration", Duration, "15s",
        "How long a standby waits after the last renewal that it saw.",
        |c, v| set_positive(&mut c.election.lease_duration, v)),
    honoured("leader-elect-renew-deadline", Duration, "10s",
        "How long a leader goes on writing after its last renewal.",
        |c, v| set_positive(&mut c.election.renew_deadline, v)),
    honoured("leader-elect-retry-period", Duration, "2s",
        "The pause between attempts to take or renew the Lease.",
        |c, v| set_positive(&mut c.election.retry_period, v)),
];

#[rustfmt::skip]
pub(super) const REPORTING: &[Flag] = &[
    honoured("address", Text, ":8085",
        "Where `/metrics` and `/health-check` are served.",
        |c, v| address(v).map(|address| c.http.address = address)),
    honoured("status-page-address", Text, "127.0.0.1:8086",
        "Where the read-only status page is served. Empty switches it off.",
        |c, v| {
            c.http.status_page_address = (!v.is_empty()).then(|| address(v)).transpose()?;
            Ok(())
        }).own(),
    honoured("write-status-configmap", Bool, "true",
        "Keep the status ConfigMap, and in it what real nodes have taught.",
        |c, v| set(&mut c.reporting.write_status, v)),
    honoured("status-config-map-name", Text, "cluster-autoscaler-status",
        "The status ConfigMap's name.",
        |c, v| set_object_name(&mut c.reporting.status_name, v)),
    honoured("record-duplicated-events", Bool, "false",
        "Do not drop an event that repeats one of the last five minutes.",
        |c, v| set(&mut c.reporting.duplicate_events, v)),
    honoured("emit-per-nodegroup-metrics", Bool, "false",
        "Add Cluster Autoscaler's `node_group_*` metrics.",
        |c, v| set(&mut c.reporting.per_group_metrics, v)),
    honoured("max-inactivity", Duration, "10m",
        "Fail the health check when the loop has not turned for this long.",
        |c, v| set(&mut c.liveness.max_inactivity, v)),
    honoured("max-failing-time", Duration, "15m",
        "Fail the health check when the cloud or the cluster has been unreadable for this long.",
        |c, v| set(&mut c.liveness.max_failing, v)),
    honoured("max-startup-time", Duration, "20m",
        "The same limit, before both have been read for the first time.",
        |c, v| set(&mut c.liveness.max_startup, v)),
];

#[rustfmt::skip]
pub(super) const LOGS: &[Flag] = &[
    honoured("v", Int, "0",
        "Verbosity, also written `-v`. Up to 4: one line for each decision. From 5: each node edit and planning pass too.",
        |c, v| set(&mut c.logging.verbosity, v)),
    honoured("logging-format", Text, "text",
        "`text` or `json`.",
        |c, v| set(&mut c.logging.format, v)),
    honoured("logtostderr", Bool, "true",
        "Log to standard error, and not to `--log-file`.",
        |c, v| set(&mut c.logging.to_stderr, v)),
    honoured("stderrthreshold", Severity, "INFO",
        "The least severity that goes to standard error.",
        |c, v| set(&mut c.logging.stderr_threshold, v)),
    honoured("legacy-stderr-threshold-behavior", Bool, "false",
        "With `--logtostderr`, disregard `--stderrthreshold`.",
        |c, v| set(&mut c.logging.legacy_threshold, v)),
    honoured("log-file", Text, "",
        "With `--logtostderr=false`, log to this file.",
        |c, v| set(&mut c.logging.file, v)),
    honoured("log-file-max-size", Int, "1800",
        "The size in megabytes at which that file starts afresh. 0 is no limit.",
        |c, v| set(&mut c.logging.file_max_megabytes, v)),
    honoured("alsologtostderr", Bool, "false",
        "Log to standard error as well as to the file.",
        |c, v| set(&mut c.logging.also_to_stderr, v)),
    honoured("alsologtostderrthreshold", Severity, "INFO",
        "The least severity that `--alsologtostderr` copies.",
        |c, v| set(&mut c.logging.also_threshold, v)),
    honoured("skip-headers", Bool, "false",
        "Leave the severity and time off text lines.",
        |c, v| set(&mut c.logging.skip_headers, v)),
];

fn address(text: &str) -> Checked<String> {
    match text.rsplit_once(':') {
        Some((_, port)) if port.parse::<u16>().is_ok() => String::read(text),
        _ => Err("expected HOST:PORT or :PORT".into()),
    }
}

/// These names become parts of URLs.
fn set_object_name(field: &mut String, text: &str) -> Checked {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '.';
    if !text.starts_with(char::is_alphanumeric) || !text.chars().all(allowed) {
        return Err("expected a Kubernetes name: lower-case letters, digits, - and .".into());
    }
    set(field, text)
}
