//! Go's flag syntax, and what is said of mistakes.

use std::time::Duration;

use super::{config, error};
use crate::{Config, parse, split};

#[test]
fn command_lines_from_real_deployments_are_accepted_in_silence() {
    let first = config(
        "--v=4 --stderrthreshold=info --cloud-provider=aws --skip-nodes-with-local-storage=false --expander=least-waste
         --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/test-eks
         --ignore-daemonsets-utilization=true --scale-down-delay-after-add=10m --scale-down-unneeded-time=10m
         --balance-similar-node-groups=false --min-replica-count=0",
    );
    assert_eq!(first.cloud.auto_discovery.len(), 1);
    assert!(!first.planner.shrink.skip_local_storage);
    let second = config(
        "--cloud-provider=aws --namespace=kube-system
         --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/general-dev
         --balance-similar-node-groups=false --expander=priority --leader-elect=true --logtostderr=true
         --max-empty-bulk-delete=20 --max-node-provision-time=15m0s --scale-down-delay-after-add=5m
         --scale-down-unneeded-time=5m --skip-nodes-with-local-storage=false --skip-nodes-with-system-pods=false
         --stderrthreshold=info --v=4",
    );
    assert_eq!(second.planner.shrink.max_parallelism, 20);
    assert!(first.warnings.is_empty() && second.warnings.is_empty());
}

#[test]
fn spellings_that_mean_the_same() {
    for spellings in [
        &["--v=4", "--v 4", "-v=4", "-v 4", "-v4", "--v=1 --v=4"][..],
        &[
            "--scan-interval=90s",
            "--scan_interval 1.5m",
            "--scan-interval=1m30s",
        ],
        &[
            "--dry-run",
            "--dry-run=1",
            "--dry-run=T",
            "--dry-run=false --dry-run=TRUE",
        ],
        &[
            "--allowed-scheduler-names=a,b",
            "--allowed-scheduler-names=a --allowed-scheduler-names b",
        ],
        &[
            "--expendable-pods-priority-cutoff=-5",
            "--expendable-pods-priority-cutoff -5",
        ],
        &["--stderrthreshold=2", "--stderrthreshold=Error"],
    ] {
        assert_ne!(config(spellings[0]), Config::default());
        for spelling in spellings {
            assert_eq!(config(spelling), config(spellings[0]), "{spelling}");
        }
    }
}

#[test]
fn repeated_flags_are_not_split_on_commas() {
    assert_eq!(
        config("--nodes=1:2:a,b --nodes=0:1:c").cloud.nodes,
        ["1:2:a,b", "0:1:c"]
    );
}

#[test]
fn a_new_name_beats_an_old_one_in_either_order() {
    for line in [
        "--max-scale-down-parallelism=3 --max-empty-bulk-delete=20",
        "--max-empty-bulk-delete=20 --max-scale-down-parallelism=3",
    ] {
        assert_eq!(config(line).planner.shrink.max_parallelism, 3);
    }
}

#[test]
fn a_switch_followed_by_false_is_on_and_warned_of() {
    let config = config("--skip-nodes-with-system-pods false --scan-interval=1s");
    assert!(config.planner.shrink.skip_system_pods);
    assert_eq!(config.planner.scan_interval, Duration::from_secs(1));
    assert_eq!(config.warnings.len(), 1);
    assert!(config.warnings[0].ends_with("write --skip-nodes-with-system-pods=false"));
}

#[test]
fn stray_words_are_passed_over_and_two_dashes_end_the_flags() {
    let config = config("word --v=2 -- --dry-run");
    assert_eq!(
        (
            config.logging.verbosity,
            config.dry_run,
            config.warnings.len()
        ),
        (2, false, 2)
    );
}

#[test]
fn an_unsupported_flag_warns_only_away_from_its_default() {
    assert_eq!(
        config("--profiling=0 --pod-injection-limit=5000 --estimator=x"),
        Config::default()
    );
    let warnings = config("--profiling --feature-gates=A=true").warnings;
    assert!(
        warnings[0].starts_with("--feature-gates is not supported"),
        "{warnings:?}"
    );
    assert!(
        warnings[1].starts_with("--profiling is not supported"),
        "{warnings:?}"
    );
}

#[test]
fn mistakes_name_the_flag_and_the_cause() {
    for (line, message) in [
        (
            "--scale-down-uneeded-time=5m",
            "unknown flag --scale-down-uneeded-time; did you mean --scale-down-unneeded-time?",
        ),
        (
            "--scan",
            "unknown flag --scan; did you mean --scan-interval?",
        ),
        ("--colour", "unknown flag --colour"),
        (
            "-expander=random",
            "unknown flag -expander; did you mean --expander?",
        ),
        ("--scan-interval", "--scan-interval needs a value"),
        (
            "--scan-interval=10",
            "bad value \"10\" for --scan-interval: expected a duration such as 90s, 10m or 1.5h",
        ),
        (
            "--scan-interval=0",
            "bad value \"0\" for --scan-interval: it must be 1ms or more",
        ),
        (
            "--regional=yes",
            "bad value \"yes\" for --regional: expected true or false",
        ),
        (
            "--v=x --v=1",
            "bad value \"x\" for --v: expected a whole number",
        ),
        (
            "--cores-total=9:1",
            "bad value \"9:1\" for --cores-total: the minimum is above the maximum",
        ),
        (
            "--address=8085",
            "bad value \"8085\" for --address: expected HOST:PORT or :PORT",
        ),
        (
            "--max-total-unready-percentage=NaN",
            "bad value \"NaN\" for --max-total-unready-percentage: expected a number",
        ),
    ] {
        assert_eq!(error(line), message);
    }
    for (line, names) in [
        ("--expander=cheapest", "cheapest"),
        ("--expander=grpc", "--grpc-expander-url"),
        ("--namespace=a/b", "Kubernetes name"),
        ("--max-drain-parallelism=-1", "from 0 to"),
        ("--headroom=pods=many", "--headroom"),
        ("--consolidation-min-saving=15", "from 0 to 1"),
        (
            "--drain-priority-config=0:5 --max-graceful-termination-sec=5",
            "cannot both be set",
        ),
        (
            "--allowed-scheduler-names=a --bypassed-scheduler-names=b",
            "must be among",
        ),
        (
            "--leader-elect-renew-deadline=20s",
            "--leader-elect-lease-duration",
        ),
        (
            "--leader-elect-retry-period=10s",
            "--leader-elect-renew-deadline",
        ),
    ] {
        assert!(error(line).contains(names), "{line}: {}", error(line));
    }
}

#[test]
fn an_error_is_one_short_line_whatever_was_given() {
    for arg in [
        format!("--{}", "é\n".repeat(9000)),
        format!("--v={}", "é\n".repeat(9000)),
    ] {
        let message = parse([arg]).unwrap_err().to_string();
        assert!(message.len() < 400 && !message.contains('\n'), "{message}");
    }
}

#[test]
fn a_subcommands_own_arguments_are_split_off() {
    let args = "pod --expander priority a/b --dry-run -o json -v4"
        .split(' ')
        .map(String::from);
    let (flags, others) = split(args);
    assert_eq!(flags, ["--expander", "priority", "--dry-run", "-v4"]);
    assert_eq!(others, ["pod", "a/b", "-o", "json"]);
}
