//! The same questions put to a real API server, and to a running controller's status page.

use std::fs;

use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use plimsoll_control_plane::{ControlPlane, Options};
use serde_json::{Value, json};

use crate::process::{Controller, eventually, get, plimsoll};

#[tokio::test]
async fn the_commands_and_the_page_give_one_reason() {
    let plane = ControlPlane::start(Options {
        scheduler: true,
        ..Options::default()
    })
    .await
    .unwrap();
    let home = tempfile::tempdir().unwrap();
    fs::write(
        home.path().join("cloud.yaml"),
        "groups: {general: {min: 0, max: 3, launchTemplate: {instanceType: m5.large}}}",
    )
    .unwrap();
    let flags = |kubeconfig: &std::path::Path| {
        format!(
            "--kubeconfig={} --cloud-provider=fake --cloud-config=cloud.yaml",
            kubeconfig.display()
        )
    };
    let pod = json!({"metadata": {"name": "huge"}, "spec": {"containers": [{"name": "main", "image": "none", "resources": {"requests": {"cpu": "64"}}}]}});
    Api::<Pod>::default_namespaced(plane.client())
        .create(&Default::default(), &serde_json::from_value(pod).unwrap())
        .await
        .unwrap();

    let admin = flags(&plane.kubeconfig());
    let mut controller = Controller::start(
        home.path(),
        &format!("{admin} --dry-run --status-page-address=127.0.0.1:0"),
    )
    .await;
    let log = controller.logs("1 Insufficient cpu").await;
    let address = log
        .split("the status page is on http://")
        .nth(1)
        .unwrap()
        .lines()
        .next()
        .unwrap();
    assert!(
        get(address, "/")
            .1
            .contains("<td>default/huge</td><td>1 Insufficient cpu</td>")
    );
    let page: Value = serde_json::from_str(&get(address, "/status.json").1).unwrap();

    let run = |command: &str, flags: &str| {
        let output = plimsoll(home.path())
            .args(command.split(' ').chain(flags.split(' ')))
            .args(["-o", "json"])
            .output()
            .unwrap();
        (
            output.status.code(),
            serde_json::from_slice::<Value>(&output.stdout).unwrap(),
        )
    };
    let reason = &page["report"]["waiting"][0]["reason"];
    assert_eq!(reason["groups"]["general"]["refusal"]["resource"], "cpu");
    assert_eq!(&run("explain pod huge", &admin).1["reason"], reason);
    assert_eq!(&run("plan", &admin).1["waiting"][0]["reason"], reason);
    assert_eq!(run("doctor", &admin), (Some(0), json!({"findings": []})));

    let nobody = plane
        .service_account_kubeconfig("default", "nobody")
        .await
        .unwrap();
    let (status, diagnosis) = run("doctor", &flags(&nobody));
    assert_eq!(
        (status, &diagnosis["findings"][0]["code"]),
        (Some(1), &json!("missing-rbac-permission"))
    );
}

#[tokio::test]
async fn a_command_without_flags_takes_those_of_the_running_autoscaler() {
    let plane = ControlPlane::start(Options {
        scheduler: true,
        ..Options::default()
    })
    .await
    .unwrap();
    let home = tempfile::tempdir().unwrap();
    let cloud = home.path().join("cloud.yaml");
    let groups = "{timing: {boot: 1s, reaction: 1s, pending: 1s}, groups: {small: {}, large: {launchTemplate: {instanceType: m5.4xlarge}}}}";
    fs::write(&cloud, groups).unwrap();
    let run = |words: &str| {
        let mut command = plimsoll(home.path());
        let output = command
            .env("KUBECONFIG", plane.kubeconfig())
            .args(words.split(' '))
            .output()
            .unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        format!("{text}{}", output.status)
    };
    let said = run("cost");
    assert!(
        said.contains("no running Plimsoll or Cluster Autoscaler") && said.ends_with("status: 2"),
        "{said}"
    );

    // A Plimsoll outside the cluster is known by its status ConfigMap.
    let pods = Api::<Pod>::default_namespaced(plane.client());
    let create = async |pod: Value| {
        pods.create(&Default::default(), &serde_json::from_value(pod).unwrap())
            .await
            .unwrap()
    };
    create(json!({"metadata": {"name": "web"}, "spec": {"containers": [{"name": "main", "image": "none", "resources": {"requests": {"cpu": "1500m"}}}]}})).await;
    let flags = format!(
        "--kubeconfig={} --cloud-provider=fake --cloud-config=cloud.yaml",
        plane.kubeconfig().display()
    );
    let mut controller = Controller::start(home.path(), &flags).await;
    for (words, answer) in [
        (
            "explain pod web",
            "not large: it offered 1 node for 1 pod at $0.77 an hour",
        ),
        ("cost", "1 node costs $0.096 an hour"),
        (
            "cost",
            "using the flags of the last leader, from ConfigMap kube-system/cluster-autoscaler-status",
        ),
    ] {
        let said = eventually(async || {
            Some(run(words))
                .filter(|it| it.contains(answer))
                .ok_or_else(|| run(words))
        })
        .await;
        assert!(!said.contains("--kubeconfig"), "{said}");
    }
    let metrics = controller.get("/metrics").1;
    assert!(
        metrics.contains("plimsoll_hourly_cost_dollars{node_group=\"small\"} 0.096"),
        "{metrics}"
    );
    controller.terminate();

    // A pod is asked first, in whatever namespace it is.
    let command = json!([
        "./cluster-autoscaler",
        "--cloud-provider=fake",
        format!("--cloud-config={}", cloud.display()),
        "--max-nodes-total=7",
        "--of-the-future"
    ]);
    create(json!({"metadata": {"name": "ca"}, "spec": {"containers": [{"name": "main", "image": "none", "command": command}]}})).await;
    let said = run("explain group small --max-nodes-total=9");
    for words in [
        "using the flags of pod default/ca: --cloud-provider=fake",
        "--of-the-future of pod default/ca is not a known flag",
        "status: 0",
    ] {
        assert!(said.contains(words), "{said}");
    }
    let snapshot = run("snapshot --max-nodes-total=9");
    assert!(
        snapshot.contains("- --max-nodes-total=9") && !snapshot.contains("- --max-nodes-total=7"),
        "{snapshot}"
    );
}
