//! What each dialect reads out of objects.

use plimsoll_model::{Launch, Problem};
use serde_json::{Value, json};

use crate::{
    capi::ClusterApi,
    dialect::{Dialect, Kind},
    facts::Facts,
    mcm::Mcm,
};

fn capi(discovery: &[&str]) -> ClusterApi {
    ClusterApi::new(
        "cluster.x-k8s.io",
        &discovery
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>(),
    )
    .unwrap()
}

fn predict(dialect: &dyn Dialect, scalable: &Value, class: &Value) -> (Launch, Vec<Problem>) {
    let mut facts = Facts::default();
    dialect.predict(scalable, class, &mut facts);
    facts.into_launch("id".into())
}

/// Each resource, label and taint of the next node, and its zone.
fn described(launch: &Launch) -> Vec<String> {
    let template = &launch.machines[0].template;
    let resources = template
        .allocatable
        .values()
        .map(|(name, amount)| format!("{name}={amount}"));
    let labels = template
        .labels
        .values()
        .filter(|(key, _)| !key.starts_with("beta."))
        .map(|(key, value)| format!("{key}={value}"));
    let taints = template.taints.iter().map(|taint| taint.value.to_string());
    resources
        .chain(labels)
        .chain(taints)
        .chain(launch.zones.iter().map(|zone| zone.name.to_string()))
        .collect()
}

#[test]
fn cluster_api_annotations_outweigh_the_template_and_bad_items_are_named() {
    let declared = [
        ("memory", "32Gi"),
        ("cpu", "plenty"),
        ("maxPods", "50"),
        ("gpu-type", "nvidia.com/gpu"),
        ("gpu-count", "2"),
        ("labels", "team=a, oops,topology.kubernetes.io/zone=west-1"),
        ("taints", "gpu=yes:NoSchedule,bad:Sometimes"),
        ("csi-driver", "disk=25"),
    ];
    let annotations: serde_json::Map<_, _> = declared
        .iter()
        .map(|(key, value)| {
            (
                format!("capacity.cluster-autoscaler.kubernetes.io/{key}"),
                json!(value),
            )
        })
        .collect();
    let scalable = json!({"metadata": {"annotations": annotations}, "spec": {"template": {
        "metadata": {"labels": {"node-role.kubernetes.io/worker": "", "stays-on-the-machine": "x", "evilnode.cluster.x-k8s.io/a": "x"}},
        "spec": {"failureDomain": "1", "taints": [{"key": "gpu", "value": "no", "effect": "NoSchedule", "propagation": "Always"}]},
    }}});
    let class = json!({"status": {"capacity": {"cpu": 4, "memory": "16Gi"}, "nodeInfo": {"architecture": "arm64"}}});
    let (launch, problems) = predict(&capi(&[]), &scalable, &class);
    let expected = "cpu=4 memory=32Gi nvidia.com/gpu=2 pods=50 kubernetes.io/arch=arm64 kubernetes.io/os=linux \
        node-role.kubernetes.io/worker= team=a gpu=yes:NoSchedule west-1";
    assert_eq!(described(&launch).join(" "), expected);
    assert_eq!(
        launch.machines[0]
            .template
            .attach_limits
            .get("disk")
            .unwrap()
            .value,
        25
    );
    let named: Vec<_> = problems
        .iter()
        .filter_map(|problem| problem.message.split('"').nth(1))
        .collect();
    assert_eq!(named, ["plenty", "oops", "bad:Sometimes"]);
}

#[test]
fn mcm_reads_the_class_and_the_node_template() {
    let node = json!({"metadata": {"labels": {"pool": "a"}}, "spec": {"taints": [{"key": "t", "effect": "NoExecute"}]}});
    let scalable = json!({
        "metadata": {"annotations": {
            "autoscaler.gardener.cloud/scale-down-unneeded-time": "3m",
            "autoscaler.gardener.cloud/scale-down-unready-time": "",
            "autoscaler.gardener.cloud/scale-down-utilization-threshold": "high",
        }},
        "spec": {"template": {"spec": {"nodeTemplate": node}}},
    });
    let capacity = json!({"cpu": "8", "memory": "64Gi", "gpu": "1"});
    let class = json!({"nodeTemplate": {"capacity": capacity, "instanceType": "big", "zone": "z"}});
    let mcm = Mcm::new(&[]).unwrap();
    let expected = "cpu=8 memory=64Gi nvidia.com/gpu=1 pods=110 kubernetes.io/arch=amd64 kubernetes.io/os=linux \
        node.kubernetes.io/instance-type=big pool=a t=:NoExecute z";
    assert_eq!(
        described(&predict(&mcm, &scalable, &class).0).join(" "),
        expected
    );
    let mut problems = Vec::new();
    let options = mcm.options(&scalable, &mut problems);
    assert_eq!(
        (
            options.unneeded_time.unwrap().as_secs(),
            options.unready_time,
            problems.len()
        ),
        (180, None, 1)
    );
}

#[test]
fn objects_of_any_shape_predict_nothing_and_do_not_panic() {
    for odd in [
        json!(null),
        json!([1]),
        json!({"metadata": 3, "spec": {"template": "x"}, "status": [], "nodeTemplate": {"capacity": 1}}),
    ] {
        for dialect in [
            &capi(&["clusterapi:a=b"]) as &dyn Dialect,
            &Mcm::new(&[]).unwrap(),
        ] {
            assert!(predict(dialect, &odd, &odd).0.machines.is_empty());
            assert_eq!(
                (
                    dialect.admit(Kind::MachineSet, &odd),
                    dialect.class(&odd),
                    dialect.is_paused(&odd)
                ),
                (Ok(None), None, false)
            );
        }
    }
}

#[test]
fn discovery_is_any_of_the_flags_and_all_of_each() {
    let bound = |end| format!("cluster.x-k8s.io/cluster-api-autoscaler-node-group-{end}-size");
    let scalable = json!({
        "metadata": {"namespace": "blue", "name": "w", "labels": {"owner": "jo"}, "annotations": {bound("min"): "0", bound("max"): "3"}},
        "spec": {"clusterName": "one"},
    });
    for (discovery, admitted) in [
        (&[][..], true),
        (
            &["clusterapi:namespace=blue,clusterName=one,owner=jo"],
            true,
        ),
        (&["clusterapi:namespace=blue,clusterName=two"], false),
        (&["clusterapi:owner=al"], false),
        (
            &["clusterapi:namespace=red", "clusterapi:clusterName=one"],
            true,
        ),
    ] {
        assert_eq!(
            capi(discovery)
                .admit(Kind::MachineDeployment, &scalable)
                .unwrap()
                .is_some(),
            admitted,
            "{discovery:?}"
        );
    }
    assert!(ClusterApi::new("g", &["asg:tag=a".into()]).is_err());
    for spec in ["1:2:no-namespace", "2:1:a.b", "x:1:a.b", "1:2"] {
        assert!(Mcm::new(&[spec.into()]).is_err(), "{spec}");
    }
}

#[test]
fn a_bound_that_is_not_given_is_zero() {
    for (end, size, expected) in [
        ("max", "3", Ok(Some((0, 3)))),
        ("min", "0", Ok(None)),
        ("min", "1", Err("bad-bounds")),
    ] {
        let key = format!("cluster.x-k8s.io/cluster-api-autoscaler-node-group-{end}-size");
        let admitted = capi(&[]).admit(
            Kind::MachinePool,
            &json!({"metadata": {"annotations": {key: size}}}),
        );
        let bounds = admitted.map(|it| it.map(|it| (it.min, it.max)));
        assert_eq!(bounds.map_err(|problem| problem.code), expected);
    }
}
