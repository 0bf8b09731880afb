use std::sync::Arc;

use plimsoll_fake_asg::{CloudSpec, FakeCloud};
use plimsoll_model::{Group, ObjectKey, Time};
use plimsoll_provider::{Clock, Fence, Provider, Scope};
use plimsoll_provider_aws::{AwsProvider, Connection, Options};
use serde_json::{Value, json};

use super::Snapshot;
use crate::{file::merge_patch, parse, simulate};

const ACCOUNT: &str = "
region: us-west-2
groups:
  general:
    desired: 3
    zones: [us-west-2a, us-west-2b]
    launchTemplate:
      userData: \"#!/bin/sh\\nTOKEN=SECRET\\nbootstrap.sh --kubelet-extra-args --node-labels=pool=general\"
      node: {labels: {pool: general}, csi: [{}]}
  batch:
    zones: [us-west-2b]
    launchTemplate: {instanceType: m5.2xlarge}
    managedNodeGroup: {labels: {pool: batch}, taints: ['batch:NoSchedule']}
  full:
    min: 1
    max: 1
    mixedInstancesPolicy: {overrides: [{instanceType: c5.large}, {instanceType: m5.large}]}
";

const OBJECTS: &str = "
- {kind: Secret, metadata: {name: s, namespace: shop}, data: {key: SECRET}}
- {kind: ConfigMap, metadata: {name: settings, namespace: shop}, data: {key: SECRET}}
- {kind: ConfigMap, metadata: {name: amazon-vpc-cni, namespace: kube-system}, data: {enable-windows-ipam: 'true'}}
- kind: Node
  metadata: {name: control}
  spec: {taints: [{key: control, effect: NoSchedule}]}
  status: {capacity: {cpu: '2', pods: '9'}, allocatable: {cpu: '2', pods: '9'}, conditions: [{type: Ready, status: 'True'}]}
- kind: DaemonSet
  metadata: {name: logs, namespace: shop}
  spec: {template: {spec: {priorityClassName: high, containers: [{args: [SECRET], resources: {requests: {cpu: 100m}}}]}}}
- kind: PersistentVolume
  metadata: {name: disk}
  spec:
    csi: {driver: ebs.csi.aws.com, volumeHandle: SECRET, volumeAttributes: {key: SECRET}}
    nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.ebs.csi.aws.com/zone, operator: In, values: [us-west-2b]}]}]}}
- {kind: PersistentVolumeClaim, metadata: {name: data, namespace: shop}, spec: {volumeName: disk}, status: {phase: Bound}}
- {kind: Pod, metadata: {name: broken, namespace: shop}, spec: {containers: [{resources: {requests: {cpu: lots}}}]}}
";

fn pod(name: &str, owner: Option<(&str, &str, &str)>, cpu: &str, spec: Value) -> Value {
    let owner = owner.map(|(version, kind, name)| json!([{"apiVersion": version, "kind": kind, "name": name, "controller": true}]));
    let mut pod = json!({
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "shop", "ownerReferences": owner, "annotations": {"example.com/config": "SECRET"}},
        "spec": {
            "containers": [{"image": "SECRET", "command": ["SECRET"], "env": [{"name": "A", "value": "SECRET"}], "resources": {"requests": {"cpu": cpu}}}],
            "volumes": [{"name": format!("token-{name}"), "secret": {"secretName": "SECRET"}}],
        },
    });
    merge_patch(&mut pod, &json!({"spec": spec}));
    pod
}

fn pods() -> Vec<Value> {
    let web = Some(("apps/v1", "ReplicaSet", "web"));
    let general =
        |node: Option<&str>| json!({"nodeName": node, "nodeSelector": {"pool": "general"}});
    let batch = json!({
        "nodeSelector": {"pool": "batch"}, "tolerations": [{"key": "batch", "operator": "Exists"}],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
    });
    vec![
        pod("web-a", web, "1500m", general(Some("ip-general-1"))),
        pod("web-b", web, "1500m", general(None)),
        pod("report-x", Some(("batch/v1", "Job", "report")), "7", batch),
        pod(
            "pinned",
            None,
            "1",
            json!({"nodeName": "ip-general-3", "nodeSelector": {"kubernetes.io/hostname": "ip-general-3"}}),
        ),
        pod(
            "db-0",
            Some(("apps/v1", "StatefulSet", "db")),
            "64",
            json!({}),
        ),
        pod(
            "logs-x",
            Some(("apps/v1", "DaemonSet", "logs")),
            "100m",
            json!({"nodeName": "ip-general-1"}),
        ),
    ]
}

async fn account(text: &str) -> (FakeCloud, Vec<Arc<Group>>) {
    let origin = Time::from_unix_seconds(1_800_000_000);
    let spec: CloudSpec = serde_saphyr::from_str(text).unwrap();
    let (cloud, clock) = (
        FakeCloud::new(&spec, 7, origin.timestamp()).unwrap(),
        Clock::starting_at(origin),
    );
    let options =
        Options::parse(&[], &["asg:tag=k8s.io/cluster-autoscaler/enabled".into()]).unwrap();
    let provider = AwsProvider::new(
        &Connection::in_process(cloud.http_client(), "us-west-2", clock),
        options,
        clock,
        Fence::closed(),
    );
    provider.observe(Scope::All).await.unwrap();

    (cloud, provider.groups())
}

fn paused<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    runtime.block_on(work)
}

fn snapshot() -> String {
    let (cloud, groups) = paused(account(ACCOUNT));
    let mut snapshot = Snapshot::new(vec![ObjectKey::new("kube-system", "amazon-vpc-cni")]);
    for kubelet in cloud.kubelets() {
        let name = format!("ip-{}", kubelet.node_name());
        for mut object in [kubelet.node(), kubelet.csi_node()] {
            merge_patch(
                &mut object,
                &json!({"metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}}}),
            );
            if name == "ip-general-2" {
                let keep = json!({"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"});
                merge_patch(
                    &mut object,
                    &json!({"metadata": {"annotations": keep}, "spec": {"unschedulable": true}}),
                );
            }
            snapshot.add(&object);
        }
    }
    serde_saphyr::from_str::<Vec<Value>>(OBJECTS)
        .unwrap()
        .iter()
        .chain(&pods())
        .for_each(|object| snapshot.add(object));
    let flags = [
        "--kubeconfig",
        "/SECRET",
        "--nodes=0:1:x",
        "--expander=grpc,most-pods",
        "--grpc-expander-url=SECRET",
        "--scale-down-unneeded-time=2m",
    ];
    snapshot
        .into_scenario(&groups, &flags.map(String::from))
        .unwrap()
        .to_yaml()
        .unwrap()
}

#[test]
fn a_snapshot_holds_no_secret_and_replays_what_would_happen() {
    let text = snapshot();
    assert!(!text.contains("SECRET"), "{text}");
    assert_eq!(
        text.matches("ip-general-3").count(),
        1,
        "only its real name is left"
    );
    assert!(text.contains("enable-windows-ipam"));

    let mut scenario = parse("snapshot", &text).unwrap().remove(0);
    assert_eq!(
        scenario.flags,
        ["--expander=most-pods", "--scale-down-unneeded-time=2m"]
    );
    assert!(scenario.description.ends_with("left out: 1."));
    // The idle node is cordoned, so the second web pod needs a new one.
    let expected = "
groups: {general: {desired: 4, removed: 0}, batch: {desired: 1}, full: {desired: 1}}
pods:
  shop/web: {running: 2, evicted: 0}
  shop/report: {running: 1, onlyOn: [batch]}
  shop/pinned: {running: 1}
  shop/db-0: {pending: 1}
nodes: {general-2: {cordoned: true}, general-3: {pods: 1}, control: {present: true}}
";
    scenario.expect = serde_saphyr::from_str(expected).unwrap();
    let run = simulate(&scenario).unwrap();
    assert!(run.verdict.passed(), "{run}");
}

#[test]
fn a_snapshot_replays_pods_that_claim_devices() {
    let spec = "groups: {gpu: {desired: 1, launchTemplate: {instanceType: g5.12xlarge}}}";
    let (cloud, groups) = paused(account(spec));
    let mut snapshot = Snapshot::new(Vec::new());
    snapshot.add(&cloud.kubelets()[0].node());
    let objects = r#"
- kind: DeviceClass
  metadata: {name: gpu}
  spec:
    selectors: [{cel: {expression: "device.attributes['gpu.nvidia.com'].type == 'gpu'"}}]
    config: [{opaque: {driver: gpu.nvidia.com, parameters: {key: SECRET}}}]
- kind: ResourceSlice
  metadata: {name: slice}
  spec:
    driver: gpu.nvidia.com
    nodeName: gpu-1
    pool: {name: gpu-1, generation: 1, resourceSliceCount: 1}
    devices:
    - {name: a, attributes: {type: {string: gpu}, uuid: {string: SECRET-a}}}
    - {name: b, attributes: {type: {string: gpu}, uuid: {string: SECRET-b}}}
- kind: ResourceClaim
  metadata: {name: made, namespace: shop, ownerReferences: [{apiVersion: v1, kind: Pod, name: train-0}]}
  spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu}}]}}
"#;
    let objects: Vec<Value> = serde_saphyr::from_str(objects).unwrap();
    objects.iter().for_each(|object| snapshot.add(object));
    for (index, node) in [Some("gpu-1"), Some("gpu-1"), None].into_iter().enumerate() {
        let claims = json!([{"name": "gpu", "resourceClaimTemplateName": "one"}]);
        let (owner, spec) = (
            Some(("apps/v1", "ReplicaSet", "train")),
            json!({"nodeName": node, "resourceClaims": claims}),
        );
        let mut pod = pod(&format!("train-{index}"), owner, "1", spec);
        pod["status"]["resourceClaimStatuses"] =
            json!([{"name": "gpu", "resourceClaimName": "made"}]);
        snapshot.add(&pod);
    }
    let text = (snapshot.into_scenario(&groups, &[]).unwrap().to_yaml()).unwrap();
    assert!(!text.contains("SECRET"), "{text}");

    let mut scenario = parse("snapshot", &text).unwrap().remove(0);
    let expected = "{groups: {gpu: {highestDesired: 2}}, pods: {shop/train: {running: 3}}}";
    scenario.expect = serde_saphyr::from_str(expected).unwrap();
    let run = simulate(&scenario).unwrap();
    assert!(run.verdict.passed(), "{run}");
}
