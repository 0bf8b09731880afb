//! The same questions put to a real API server, and to a running controller's status page.

use std::fs;

use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use plimsoll_control_plane::{ControlPlane, Options};
use serde_json::{Value, json};

use crate::process::{Controller, get, plimsoll};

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
