//! The controller with `--cloud-provider=fake`, against a real API server and scheduler.

use std::{collections::BTreeSet, fs, path::Path};

use k8s_openapi::api::{
    coordination::v1::Lease,
    core::v1::{ConfigMap, Event, Node, Pod},
};
use kube::{Api, Client, api::Patch};
use plimsoll_control_plane::{ControlPlane, Options};
use serde_json::json;

use crate::process::{Controller, eventually, plimsoll};

const CLOUD: &str = "
timing: {boot: 2s}
groups:
  general: {min: 0, max: 3, launchTemplate: {instanceType: m5.large}}
";

#[tokio::test]
async fn a_dry_run_a_leader_and_its_standby() {
    let plane = ControlPlane::start(Options {
        scheduler: true,
        ..Options::default()
    })
    .await
    .unwrap();
    let (client, home) = (plane.client(), tempfile::tempdir().unwrap());
    fs::write(home.path().join("cloud.yaml"), CLOUD).unwrap();
    let flags = format!(
        "--kubeconfig={} --cloud-provider=fake --cloud-config=cloud.yaml --namespace=default
         --leader-elect-resource-name=lock --status-config-map-name=state --emit-per-nodegroup-metrics
         --scan-interval=1s --scale-down-unneeded-time=2s --scale-down-delay-after-add=0 --node-delete-delay-after-taint=1s",
        plane.kubeconfig().display()
    );
    let (pods, nodes) = (
        Api::<Pod>::default_namespaced(client.clone()),
        Api::<Node>::all(client.clone()),
    );
    let leases = Api::<Lease>::default_namespaced(client.clone());
    let config_maps = Api::<ConfigMap>::default_namespaced(client.clone());
    let container =
        json!({"name": "main", "image": "none", "resources": {"requests": {"cpu": "1500m"}}});
    let pod = json!({"metadata": {"name": "web"}, "spec": {"containers": [container]}});
    pods.create(&Default::default(), &serde_json::from_value(pod).unwrap())
        .await
        .unwrap();

    a_snapshot_replays(home.path(), &flags);

    let mut dry = Controller::start(home.path(), &format!("{flags} --dry-run")).await;
    dry.logs("would grow general from 0 to 1").await;
    assert_eq!(dry.terminate(), Some(0));
    assert_eq!(leases.get_opt("lock").await.unwrap(), None);
    assert_eq!(config_maps.get_opt("state").await.unwrap(), None);
    assert_eq!(our_events(&client).await, BTreeSet::new());

    let mut leader = Controller::start(home.path(), &flags).await;
    leader.logs("grew general from 0 to 1").await;
    let standby = Controller::start(
        home.path(),
        &flags.replace("--emit-per-nodegroup-metrics", ""),
    )
    .await;
    shows(&leader, "plimsoll_pending_to_bound_seconds_count 1").await;
    shows(
        &leader,
        "cluster_autoscaler_node_group_target_count{node_group=\"general\"} 1",
    )
    .await;
    let taint = json!({"spec": {"taints": [{"key": "dedicated", "effect": "PreferNoSchedule"}]}});
    (nodes
        .patch("general-1", &Default::default(), &Patch::Merge(taint))
        .await)
        .unwrap();
    let metrics = shows(
        &leader,
        "cluster_autoscaler_node_taints_count{type=\"other\"} 1",
    )
    .await;
    for sample in [
        "cluster_autoscaler_cluster_cpu_current_cores 2",
        "cluster_autoscaler_errors_total{type=\"internalError\"} 0",
        "cluster_autoscaler_last_activity{activity=\"mainSuccessful\"} 1",
        "cluster_autoscaler_node_group_backoff_status{node_group=\"general\",reason=\"timeout\"} 0",
        "endpoint=\"DescribeAutoScalingGroupsPages\"",
    ] {
        assert!(metrics.contains(sample), "{sample} in\n{metrics}");
    }
    pods.delete("web", &Default::default()).await.unwrap();
    shows(&leader, "dra_drivers=\"\",reason=\"empty\"} 1").await;
    eventually(
        async || match nodes.list(&Default::default()).await.unwrap().items.len() {
            0 => Ok(()),
            left => Err(format!("{left} nodes")),
        },
    )
    .await;
    assert!(
        our_events(&client).await.is_superset(
            &["LeaderElection", "ScaledUpGroup", "TriggeredScaleUp"]
                .map(String::from)
                .into()
        )
    );
    assert_eq!(
        [leader.get("/health-check"), standby.get("/health-check")],
        [(200, "OK".into()), (200, "OK".into())]
    );
    shows(&standby, "plimsoll_leader 0").await;
    every_metric_in_use_exists_and_is_documented(&leader.get("/metrics").1);

    assert_eq!(leader.terminate(), Some(0));
    let metrics = shows(&standby, "cluster_autoscaler_nodes_count").await;
    assert!(metrics.contains("plimsoll_leader 1") && !metrics.contains("node_group_target_count"));
    let status = config_maps.get("state").await.unwrap().data.unwrap();
    assert!(
        status["status"].contains("autoscalerStatus: Running"),
        "{status:?}"
    );
    assert!(
        leases
            .get("lock")
            .await
            .unwrap()
            .spec
            .unwrap()
            .holder_identity
            .is_some()
    );
}

fn a_snapshot_replays(home: &Path, flags: &str) {
    let run = |command: &str| {
        let output = plimsoll(home)
            .args(command.split_whitespace())
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    fs::write(
        home.join("snapshot.yaml"),
        run(&format!("snapshot {flags}")),
    )
    .unwrap();
    let timeline = run("simulate snapshot.yaml");
    assert!(timeline.contains("grew general from 0 to 1"), "{timeline}");
}

async fn our_events(client: &Client) -> BTreeSet<String> {
    let events = Api::<Event>::all(client.clone())
        .list(&Default::default())
        .await
        .unwrap();
    let is_ours = |event: &Event| {
        event
            .source
            .iter()
            .any(|source| source.component.as_deref() == Some("cluster-autoscaler"))
    };
    events
        .into_iter()
        .filter(is_ours)
        .filter_map(|event| event.reason)
        .collect()
}

async fn shows(controller: &Controller, sample: &str) -> String {
    eventually(async || {
        let (_, metrics) = controller.get("/metrics");
        if metrics.contains(sample) {
            Ok(metrics)
        } else {
            Err(format!("{sample} in\n{metrics}\n{}", controller.log()))
        }
    })
    .await
}

/// The metric families that a text names.
fn families(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let names = words.filter(|word| {
        ["cluster_autoscaler_", "plimsoll_", "process_"]
            .iter()
            .any(|prefix| word.starts_with(prefix))
    });
    let family = |name| {
        let suffixes = [
            "_seconds_bucket",
            "_seconds_sum",
            "_seconds_count",
            "_seconds_total",
            "_seconds",
            "_total",
        ];
        suffixes
            .iter()
            .find_map(|suffix| str::strip_suffix(name, suffix))
            .unwrap_or(name)
    };
    names.map(family).collect()
}

fn every_metric_in_use_exists_and_is_documented(scrape: &str) {
    let read = |path| fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap();
    let served = families(scrape);
    for file in [
        "deploy/chart/files/dashboard.json",
        "deploy/chart/files/alerts.yaml",
    ] {
        let text = read(file);
        assert!(families(&text).len() > 3, "{file}");
        assert_eq!(
            &families(&text) - &served,
            BTreeSet::new(),
            "{file} uses metrics that do not exist"
        );
    }
    // A family is left out until it has a series, and this run has no GPU and no queue.
    let unused = families(
        "cluster_autoscaler_scaled_up_gpu_nodes cluster_autoscaler_scaled_down_gpu_nodes
         cluster_autoscaler_failed_gpu_scale_ups plimsoll_interruption_messages",
    );
    assert_eq!(
        families(&read("../../docs/monitoring.md")),
        &served | &unused
    );
}
