//! What Kubernetes 1.35 and 1.36 add, on dumps, as no test has a control plane of those versions.

use serde_json::{Value, json};

use super::{A, dumps::*};

/// What `plan` says of these objects, with one node `a` in group `with` and an empty group `without`.
fn plan(objects: &[Value]) -> String {
    let groups = [asg("with", A, 5, &["i-1"]), asg("without", A, 5, &[])];
    Dumps::new(objects, &groups, &[]).run("plan --expander=least-waste")
}

#[track_caller]
fn assert_grows(plan: &str, group: Option<&str>) {
    let grown = ["with", "without"]
        .into_iter()
        .find(|it| plan.contains(&format!("row {it} ")));
    assert_eq!(grown, group, "{plan}");
}

fn bound(mut pod: Value) -> Value {
    pod["spec"]["nodeName"] = json!("a");
    pod["status"] = json!({"phase": "Running"});
    pod
}

#[test]
fn a_class_serves_an_extended_resource_that_no_node_lists() {
    let class = json!({"apiVersion": "resource.k8s.io/v1", "kind": "DeviceClass", "metadata": {"name": "card"},
        "spec": {"extendedResourceName": "example.com/card", "selectors": [{"cel": {"expression": "device.driver == 'example.com'"}}]}});
    let slice = json!({"apiVersion": "resource.k8s.io/v1", "kind": "ResourceSlice", "metadata": {"name": "a"},
        "spec": {"driver": "example.com", "nodeName": "a", "pool": {"name": "a", "resourceSliceCount": 1}, "devices": [{"name": "d"}]}});
    for resource in [
        "example.com/card",
        "deviceclass.resource.kubernetes.io/card",
    ] {
        let pod = |name| pending_pod(name, requesting(json!({resource: "1"})));
        let mut objects = vec![class.clone(), slice.clone(), node("a", A, "i-1"), pod("p")];
        assert_grows(&plan(&objects), None);
        objects.push(bound(pod("running")));
        assert_grows(&plan(&objects), Some("with"));
    }
}

#[test]
fn only_the_group_whose_node_declares_a_feature_grows() {
    let mut declaring = node("a", A, "i-1");
    declaring["status"]["declaredFeatures"] = json!(["RestartAllContainersOnContainerExits"]);
    let mut spec = requesting(json!({"cpu": "1500m"}));
    spec["containers"][0]["restartPolicyRules"] = json!([{"action": "RestartAllContainers"}]);
    let pods = ["running", "p"].map(|name| pending_pod(name, spec.clone()));
    let [running, pending] = pods;
    assert_grows(&plan(&[declaring, bound(running), pending]), Some("with"));
}

#[test]
fn a_node_without_a_required_csi_driver_is_no_home() {
    let mut spec = requesting(json!({}));
    spec["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    let grows = |is_required: bool| {
        plan(&[
            node("a", A, "i-1"),
            json!({"kind": "CSINode", "metadata": {"name": "a"}, "spec": {"drivers": []}}),
            json!({"kind": "CSIDriver", "metadata": {"name": "ebs.csi.aws.com"}, "spec": {"preventPodSchedulingIfMissing": is_required}}),
            json!({"kind": "StorageClass", "metadata": {"name": "gp3"}, "provisioner": "ebs.csi.aws.com", "volumeBindingMode": "WaitForFirstConsumer"}),
            json!({"kind": "PersistentVolumeClaim", "metadata": {"name": "data", "namespace": "default"}, "spec": {"storageClassName": "gp3"}}),
            pending_pod("p", spec.clone()),
        ])
        .contains("row with")
    };
    assert_eq!([true, false].map(grows), [true, false]);
}
