//! Clusters and groups as `kubectl get` and the AWS CLI print them.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::process::plimsoll;

pub const TEMPLATE_TAG: &str = "k8s.io/cluster-autoscaler/node-template";

pub fn asg(name: &str, zone: &str, max: u32, instances: &[&str]) -> Value {
    let template = json!({"LaunchTemplateId": format!("lt-{name}"), "LaunchTemplateName": name, "Version": "1"});
    let instance = |id: &&str| json!({"InstanceId": id, "AvailabilityZone": zone, "LifecycleState": "InService", "HealthStatus": "Healthy", "LaunchTemplate": template});
    json!({
        "AutoScalingGroupName": name, "MinSize": 0, "MaxSize": max, "DesiredCapacity": instances.len(),
        "AvailabilityZones": [zone], "LaunchTemplate": template, "Tags": [],
        "Instances": instances.iter().map(instance).collect::<Vec<_>>(),
    })
}

pub fn pending_pod(name: &str, spec: Value) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "default"}, "spec": spec,
        "status": {"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]},
    })
}

/// A pod on `node`, and the ReplicaSet of a Deployment of this name.
pub fn deployed(namespace: &str, name: &str, node: &str, mut spec: Value) -> [Value; 2] {
    let set = format!("{name}-5d9c7b8f6");
    spec["nodeName"] = node.into();
    let owner =
        json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": set, "controller": true});
    let metadata = json!({"name": format!("{set}-{node}"), "namespace": namespace, "ownerReferences": [owner], "labels": {"app": name}});
    [
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}),
        json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": set, "namespace": namespace}, "spec": {"replicas": 2}}),
    ]
}

pub fn requesting(requests: Value) -> Value {
    json!({"containers": [{"name": "main", "resources": {"requests": requests}}]})
}

pub fn node(name: &str, zone: &str, instance: &str) -> Value {
    let size = json!({"cpu": "2", "memory": "7Gi", "pods": "29"});
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "creationTimestamp": "2020-01-01T00:00:00Z", "labels": {"topology.kubernetes.io/zone": zone}},
        "spec": {"providerID": format!("aws:///{zone}/{instance}")},
        "status": {"capacity": size, "allocatable": size, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

/// A folder of dumps. Every group launches Linux on m5.large, unless its name says otherwise.
pub struct Dumps(TempDir);

impl Dumps {
    pub fn new(objects: &[Value], groups: &[Value], activities: &[Value]) -> Self {
        let version = |group: &Value| {
            let name = group["AutoScalingGroupName"].as_str().unwrap();
            let image = if name.contains("windows") {
                "ami-windows"
            } else {
                "ami-linux"
            };
            let instance_type = if name == "burstable" {
                "t3.large"
            } else {
                "m5.large"
            };
            json!({"LaunchTemplateId": format!("lt-{name}"), "LaunchTemplateName": name, "VersionNumber": 1, "DefaultVersion": true,
                   "LaunchTemplateData": {"InstanceType": instance_type, "ImageId": image}})
        };
        let images = json!([{"ImageId": "ami-linux", "Architecture": "x86_64"}, {"ImageId": "ami-windows", "Architecture": "x86_64", "Platform": "windows"}]);
        let dumps = Self(tempfile::tempdir().unwrap());
        dumps.write(
            "cluster.json",
            &json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
        );
        dumps.write(
            "groups.json",
            &json!({"AutoScalingGroups": groups, "Activities": activities}).to_string(),
        );
        dumps.write("templates.json", &json!({"LaunchTemplateVersions": groups.iter().map(version).collect::<Vec<_>>(), "Images": images}).to_string());
        dumps
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    /// The exit status and all that was printed, with times blanked.
    pub fn run(&self, command: &str) -> String {
        let dumps = [
            "--cluster",
            "cluster.json",
            "--aws",
            "groups.json",
            "templates.json",
        ];
        let output = plimsoll(self.0.path())
            .args(command.split_whitespace())
            .args(dumps)
            .output()
            .unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let is_time = |word: &&str| word.parse::<jiff::Timestamp>().is_ok();
        let times = text
            .split_whitespace()
            .map(|word| word.trim_matches([':', ';', '.', ',', '"']))
            .filter(is_time);
        format!(
            "$ plimsoll {command}\n{}{}",
            times.fold(text.clone(), |text, time| text.replace(time, "TIME")),
            output.status
        )
    }
}
