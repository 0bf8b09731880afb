//! Each honoured flag sets its own setting, and no other.

use std::{collections::BTreeSet, time::Duration};

use plimsoll_expanders::Expander;
use plimsoll_planner::{BalanceSettings, DrainBands};

use super::config;
use crate::{Config, LogFormat, LogSeverity, flags};

const SEVEN: Duration = Duration::from_secs(7);

fn balance(config: &mut Config) -> &mut BalanceSettings {
    config.planner.grow.balance.get_or_insert_default()
}

type Case = (&'static str, fn(&mut Config));

#[rustfmt::skip]
const CASES: &[Case] = &[
    ("--cloud-provider=fake", |c| c.cloud.provider = "fake".into()),
    ("--cloud-config=f", |c| c.cloud.config_file = Some("f".into())),
    ("--nodes=1:2:a", |c| c.cloud.nodes = vec!["1:2:a".into()]),
    ("--node-group-auto-discovery=asg:tag=a", |c| c.cloud.auto_discovery = vec!["asg:tag=a".into()]),
    ("--aws-use-static-instance-list", |c| c.cloud.aws.static_instance_list = true),
    ("--aws-launch-instances=false", |c| c.cloud.aws.launch_instances = false),
    ("--aws-protect-during-withdrawal", |c| c.cloud.aws.protect_during_withdrawal = true),
    ("--clusterapi-cloud-config-authoritative", |c| c.cloud.clusterapi_config_authoritative = true),
    ("--control-apiserver-qps=7", |c| c.kube.control_qps = Some(7.0)),
    ("--control-apiserver-burst=7", |c| c.kube.control_burst = Some(7)),
    ("--kubeconfig=f", |c| c.kube.kubeconfig = Some("f".into())),
    ("--kubernetes=u", |c| c.kube.server = Some("u".into())),
    ("--kube-client-qps=7", |c| c.kube.qps = 7.0),
    ("--kube-client-burst=7", |c| c.kube.burst = 7),
    ("--namespace=n", |c| (c.namespace, c.planner.grow.priority_config_map.namespace) = ("n".into(), "n".into())),
    ("--scan-interval=7s", |c| c.planner.scan_interval = SEVEN),
    ("--dry-run", |c| c.dry_run = true),
    ("--max-nodes-total=7", |c| c.planner.limits.max_nodes = Some(7)),
    ("--cores-total=1:7", |c| c.planner.limits.cores = 1..=7),
    ("--memory-total=1:7", |c| c.planner.limits.memory_gib = 1..=7),
    ("--enforce-node-group-min-size", |c| c.planner.grow.enforce_min_size = true),
    ("--max-nodes-per-scaleup=7", |c| c.planner.grow.max_nodes_per_scale_up = 7),
    ("--expander=priority,price", |c| c.planner.grow.expanders = vec![Expander::Priority, Expander::Price]),
    ("--grpc-expander-url=h:1", |c| c.grpc_expander.url = Some("h:1".into())),
    ("--grpc-expander-cert=f", |c| c.grpc_expander.cert = Some("f".into())),
    ("--new-pod-scale-up-delay=7s", |c| c.planner.grow.new_pod_delay = SEVEN),
    ("--expendable-pods-priority-cutoff=-7", |c| c.planner.expendable_cutoff = -7),
    ("--scale-up-from-zero=false", |c| c.planner.grow.from_no_nodes = false),
    ("--bypassed-scheduler-names=s", |c| c.planner.grow.bypassed_schedulers = vec!["s".into()]),
    ("--allowed-scheduler-names=s", |c| c.planner.grow.allowed_schedulers = vec!["s".into()]),
    ("--startup-taint=t", |c| c.planner.taints.startup = vec!["t".into()]),
    ("--ignore-taint=t", |c| c.planner.taints.startup = vec!["t".into()]),
    ("--startup-taint-prefix=t", |c| c.planner.taints.startup_prefixes = vec!["t".into()]),
    ("--status-taint=t", |c| c.planner.taints.status = vec!["t".into()]),
    ("--node-info-cache-expire-time=7s", |c| c.planner.grow.learned_lifetime = SEVEN),
    ("--max-zone-misses=7", |c| c.planner.grow.max_zone_misses = 7),
    ("--balance-similar-node-groups", |c| c.planner.grow.balance = Some(BalanceSettings::default())),
    ("--balancing-label=l --balance-similar-node-groups", |c| balance(c).labels = vec!["l".into()]),
    ("--balancing-ignore-label=l --balance-similar-node-groups", |c| balance(c).ignored_labels = vec!["l".into()]),
    ("--memory-difference-ratio=0.7 --balance-similar-node-groups", |c| balance(c).memory_ratio = 0.7),
    ("--max-allocatable-difference-ratio=0.7 --balance-similar-node-groups", |c| balance(c).allocatable_ratio = 0.7),
    ("--max-free-difference-ratio=0.7 --balance-similar-node-groups", |c| balance(c).free_ratio = 0.7),
    ("--max-node-provision-time=7s", |c| c.planner.health.max_provision_time = SEVEN),
    ("--max-node-startup-time=7s", |c| c.planner.health.max_startup_time = SEVEN),
    ("--max-total-unready-percentage=7", |c| c.planner.health.max_unready_percentage = 7.0),
    ("--ok-total-unready-count=7", |c| c.planner.health.ok_unready_count = 7),
    ("--initial-node-group-backoff-duration=7s", |c| c.planner.health.initial_backoff = SEVEN),
    ("--max-node-group-backoff-duration=7s", |c| c.planner.health.max_backoff = SEVEN),
    ("--node-group-backoff-reset-timeout=7s", |c| c.planner.health.backoff_reset = SEVEN),
    ("--scale-down-enabled=false", |c| c.planner.shrink.enabled = false),
    ("--scale-down-unready-enabled=false", |c| c.planner.shrink.unready_enabled = false),
    ("--scale-down-utilization-threshold=0.7", |c| c.planner.shrink.utilization_threshold = 0.7),
    ("--scale-down-gpu-utilization-threshold=0.7", |c| c.planner.shrink.gpu_utilization_threshold = 0.7),
    ("--ignore-daemonsets-utilization", |c| c.planner.shrink.ignore_daemon_utilization = true),
    ("--ignore-mirror-pods-utilization", |c| c.planner.shrink.ignore_mirror_utilization = true),
    ("--scale-down-unneeded-time=7s", |c| c.planner.shrink.unneeded_time = SEVEN),
    ("--scale-down-unready-time=7s", |c| c.planner.shrink.unready_time = SEVEN),
    ("--scale-down-delay-after-add=7s", |c| c.planner.shrink.delay_after_add = SEVEN),
    ("--scale-down-delay-after-delete=7s", |c| c.planner.shrink.delay_after_delete = SEVEN),
    ("--scale-down-delay-after-failure=7s", |c| c.planner.shrink.delay_after_failure = SEVEN),
    ("--scale-down-delay-type-local=false", |c| c.planner.shrink.delay_per_group = false),
    ("--unremovable-node-recheck-timeout=7s", |c| c.planner.shrink.recheck_timeout = SEVEN),
    ("--skip-nodes-with-system-pods=false", |c| c.planner.shrink.skip_system_pods = false),
    ("--blocking-system-pod-distruption-timeout=7s", |c| c.planner.shrink.system_pod_timeout = SEVEN),
    ("--skip-nodes-with-local-storage=false", |c| c.planner.shrink.skip_local_storage = false),
    ("--skip-nodes-with-custom-controller-pods=false", |c| c.planner.shrink.skip_custom_controller_pods = false),
    ("--min-replica-count=7", |c| c.planner.shrink.min_replicas = 7),
    ("--max-bulk-soft-taint-count=7", |c| c.planner.shrink.max_soft_taints = 7),
    ("--node-deletion-candidate-ttl=7s", |c| c.planner.shrink.candidate_ttl = SEVEN),
    ("--force-delete-unregistered-nodes", |c| c.planner_options.force_delete_unregistered = true),
    ("--honor-scale-in-protection", |c| c.planner.shrink.honor_protection = true),
    ("--spare-sole-replicas", |c| c.planner.shrink.spare_sole_replicas = true),
    ("--headroom=nodes=1,group=g", |c| c.planner.shrink.headroom = vec!["nodes=1,group=g".parse().unwrap()]),
    ("--expander=priority,cluster-cost", |c| (c.planner.grow.expanders, c.planner_options.cluster_cost) = (vec![Expander::Priority, Expander::Price], true)),
    ("--let-jobs-finish", |c| c.planner_options.let_jobs_finish = true),
    ("--repair-nodes", |c| c.planner_options.replacement.repair = true),
    ("--replace-interrupted-nodes", |c| c.planner_options.replacement.interrupted = true),
    ("--replace-outdated-nodes", |c| c.planner_options.replacement.outdated = true),
    ("--max-node-age=700s", |c| c.planner_options.replacement.max_age = Some(SEVEN * 100)),
    ("--disruption-budget=7%", |c| c.planner_options.replacement.budget.nodes = "7%".parse().ok()),
    ("--disruption-window=07:00-08:00", |c| c.planner_options.replacement.budget.windows = vec!["07:00-08:00".parse().unwrap()]),
    ("--consolidate", |c| c.planner.shrink.consolidation.enabled = true),
    ("--consolidation-min-saving=0.7", |c| c.planner.shrink.consolidation.min_saving = 0.7),
    ("--consolidation-max-nodes-per-hour=7", |c| (c.planner.shrink.consolidation.max_nodes_per_hour, c.planner_options.consolidation_pace) = (7, None)),
    ("--consolidation-max-nodes-per-hour=7%", |c| c.planner_options.consolidation_pace = Some(plimsoll_model::NodeBudget::Percent(7))),
    ("--consolidation-move-cost=0.7", |c| c.planner_options.consolidation_move_cost = 0.7),
    ("--surge-before-eviction", |c| c.planner_options.surge_before_eviction = true),
    ("--set-pod-deletion-cost", |c| c.planner_options.set_pod_deletion_cost = true),
    ("--aws-live-prices", |c| c.cloud.aws.live_prices = true),
    ("--interruption-queue=q", |c| (c.cloud.aws.interruption_queue, c.planner_options.replacement.interrupted) = (Some("q".into()), true)),
    ("--consolidation-min-node-age=7s", |c| c.planner.shrink.consolidation.min_node_age = SEVEN),
    ("--max-empty-bulk-delete=7", |c| c.planner.shrink.max_parallelism = 7),
    ("--max-scale-down-parallelism=7", |c| c.planner.shrink.max_parallelism = 7),
    ("--max-drain-parallelism=7", |c| c.planner.shrink.max_drain_parallelism = 7),
    ("--cordon-node-before-terminating=false", |c| c.planner.shrink.cordon = false),
    ("--node-delete-delay-after-taint=7s", |c| c.planner.shrink.delay_after_taint = SEVEN),
    ("--max-graceful-termination-sec=7", |c| c.planner.shrink.drain_bands = DrainBands::single(SEVEN)),
    ("--drain-priority-config=0:7", |c| c.planner.shrink.drain_bands = DrainBands::single(SEVEN)),
    ("--max-pod-eviction-time=7s", |c| c.planner.shrink.max_eviction_time = SEVEN),
    ("--daemonset-eviction-for-empty-nodes", |c| c.planner.shrink.evict_daemons_when_empty = true),
    ("--daemonset-eviction-for-occupied-nodes=false", |c| c.planner.shrink.evict_daemons_when_occupied = false),
    ("--node-deletion-delay-timeout=7s", |c| c.planner.shrink.deletion_delay_timeout = SEVEN),
    ("--exclude-from-load-balancers=false", |c| c.planner.shrink.exclude_from_load_balancers = false),
    ("--load-balancer-drain-time=7s", |c| c.planner.shrink.load_balancer_drain_time = SEVEN),
    ("--leader-elect=false", |c| c.election.enabled = false),
    ("--lease-resource-name=l", |c| c.election.lease_name = "l".into()),
    ("--leader-elect-resource-name=l", |c| c.election.lease_name = "l".into()),
    ("--leader-elect-lease-duration=14s", |c| c.election.lease_duration = SEVEN * 2),
    ("--leader-elect-renew-deadline=7s", |c| c.election.renew_deadline = SEVEN),
    ("--leader-elect-retry-period=7s", |c| c.election.retry_period = SEVEN),
    ("--address=:7", |c| c.http.address = ":7".into()),
    ("--status-page-address=", |c| c.http.status_page_address = None),
    ("--write-status-configmap=false", |c| c.reporting.write_status = false),
    ("--status-config-map-name=s", |c| c.reporting.status_name = "s".into()),
    ("--record-duplicated-events", |c| c.reporting.duplicate_events = true),
    ("--emit-per-nodegroup-metrics", |c| c.reporting.per_group_metrics = true),
    ("--max-inactivity=7s", |c| c.liveness.max_inactivity = SEVEN),
    ("--max-failing-time=7s", |c| c.liveness.max_failing = SEVEN),
    ("--max-startup-time=7s", |c| c.liveness.max_startup = SEVEN),
    ("--v=7", |c| c.logging.verbosity = 7),
    ("--gpu-total=a10g:1:7", |c| c.planner_options.gpu_limits = vec![plimsoll_planner::GpuLimit::new("a10g".into(), 1..=7)]),
    ("--enable-provisioning-requests", |c| c.planner_options.provisioning.requests = true),
    ("--provisioning-request-initial-backoff-time=7s", |c| c.planner_options.provisioning.initial_backoff = SEVEN),
    ("--provisioning-request-max-backoff-time=7s", |c| c.planner_options.provisioning.max_backoff = SEVEN),
    ("--check-capacity-processor-instance=a", |c| c.planner_options.provisioning.instance = "a".into()),
    ("--capacity-buffer-pod-injection-enabled", |c| c.planner_options.provisioning.buffers = true),
    ("--capacity-buffer-controller-enabled", |c| c.planner_options.provisioning.resolve_buffers = true),
    ("--logging-format=json", |c| c.logging.format = LogFormat::Json),
    ("--logtostderr=false", |c| c.logging.to_stderr = false),
    ("--stderrthreshold=error", |c| c.logging.stderr_threshold = LogSeverity::Error),
    ("--legacy-stderr-threshold-behavior", |c| c.logging.legacy_threshold = true),
    ("--log-file=f", |c| c.logging.file = Some("f".into())),
    ("--log-file-max-size=7", |c| c.logging.file_max_megabytes = 7),
    ("--alsologtostderr", |c| c.logging.also_to_stderr = true),
    ("--alsologtostderrthreshold=error", |c| c.logging.also_threshold = LogSeverity::Error),
    ("--skip-headers", |c| c.logging.skip_headers = true),
];

#[test]
fn each_honoured_flag_sets_exactly_its_setting() {
    let mut untested: BTreeSet<_> = flags()
        .filter(|flag| flag.is_honoured())
        .map(|flag| flag.name)
        .collect();
    for (line, change) in CASES {
        let mut expected = Config::default();
        change(&mut expected);
        assert_ne!(expected, Config::default(), "{line}");
        assert_eq!(config(line), expected, "{line}");
        untested.remove(line[2..].split(['=', ' ']).next().unwrap());
    }
    assert_eq!(untested, BTreeSet::new());
}

#[test]
fn standard_error_follows_klogs_rules() {
    let file = "--logtostderr=false --log-file=f";
    for (line, least) in [
        ("--stderrthreshold=error".to_owned(), LogSeverity::Error),
        (
            "--stderrthreshold=error --legacy-stderr-threshold-behavior".to_owned(),
            LogSeverity::Info,
        ),
        (
            format!("{file} --stderrthreshold=fatal"),
            LogSeverity::Fatal,
        ),
        (
            format!("{file} --stderrthreshold=fatal --alsologtostderr"),
            LogSeverity::Info,
        ),
        (
            format!("{file} --stderrthreshold=3 --alsologtostderr --alsologtostderrthreshold=1"),
            LogSeverity::Warning,
        ),
    ] {
        assert_eq!(config(&line).logging.least_on_stderr(), least, "{line}");
    }
    assert_eq!(config("--log-file=f").logging.active_file(), None);
}
