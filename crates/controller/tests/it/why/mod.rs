//! `explain`, `plan` and `doctor` on dumps. The founding failures are made unfixable on purpose.

mod cost;
mod dumps;
mod live;
mod names;
mod newer;
mod readable;

use dumps::*;
use insta::assert_snapshot;
use serde_json::{Value, json};

const A: &str = "eu-central-1a";

fn within_a_screen(answer: String) -> String {
    assert!(answer.lines().count() <= 24, "{answer}");
    answer
}

#[test]
fn no_group_covers_the_volumes_zone() {
    let mut spec = requesting(json!({"cpu": "1"}));
    spec["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    let in_zone = json!({"key": "topology.ebs.csi.aws.com/zone", "operator": "In", "values": ["eu-central-1b"]});
    let objects = [
        pending_pod("report", spec),
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim",
               "metadata": {"name": "data", "namespace": "default", "annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
               "spec": {"volumeName": "disk"}, "status": {"phase": "Bound"}}),
        json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk"},
               "spec": {"csi": {"driver": "ebs.csi.aws.com"}, "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [in_zone]}]}}}}),
    ];
    let dumps = Dumps::new(
        &objects,
        &[
            asg("batch-a", A, 5, &[]),
            asg("batch-c", "eu-central-1c", 5, &[]),
        ],
        &[],
    );
    assert_snapshot!(within_a_screen(dumps.run("explain pod default/report")));
}

#[test]
fn the_windows_group_has_too_few_addresses() {
    let mut spec = requesting(json!({"cpu": "1", "vpc.amazonaws.com/PrivateIPv4Address": "12"}));
    spec["nodeSelector"] = json!({"beta.kubernetes.io/os": "windows"});
    let groups = [
        asg("linux-1", A, 5, &[]),
        asg("linux-2", A, 5, &[]),
        asg("windows", A, 5, &[]),
    ];
    let dumps = Dumps::new(&[pending_pod("build", spec)], &groups, &[]);
    assert_snapshot!(within_a_screen(dumps.run("explain pod build")));
    assert_snapshot!("a_group_fact_by_fact", dumps.run("explain group windows"));
}

#[test]
fn new_instances_never_register() {
    let since = jiff::Timestamp::now() - jiff::SignedDuration::from_mins(16);
    let state =
        json!({"version": 1, "groups": {"workers": {"roll": {"unregistered": {"i-1": since}}}}});
    let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
        "metadata": {"name": "cluster-autoscaler", "namespace": "kube-system", "annotations": {"plimsoll.io/state": state.to_string()}}});
    let dumps = Dumps::new(
        &[pending_pod("web", requesting(json!({"cpu": "1"}))), lease],
        &[asg("workers", A, 80, &["i-1"])],
        &[],
    );
    assert_snapshot!(within_a_screen(dumps.run("explain pod web")));
}

#[test]
fn spot_has_no_capacity_and_the_fallback_is_full() {
    let mut spot = asg("Ec2Spot", A, 20, &[]);
    spot["DesiredCapacity"] = 1.into();
    let failure = json!({"ActivityId": "1", "AutoScalingGroupName": "Ec2Spot", "StartTime": jiff::Timestamp::now(), "StatusCode": "Failed",
        "Description": "Launching a new EC2 instance", "StatusMessage": "There is no Spot capacity available that matches your request."});
    let priorities = json!({"apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"name": "cluster-autoscaler-priority-expander", "namespace": "kube-system"},
        "data": {"priorities": "{20: ['.*Ec2Spot.*'], 10: ['.*on-demand.*']}"}});
    let dumps = Dumps::new(
        &[
            pending_pod("web", requesting(json!({"cpu": "1"}))),
            priorities,
        ],
        &[spot, asg("OnDemand", A, 0, &[])],
        &[failure],
    );
    assert_snapshot!(within_a_screen(
        dumps.run("explain pod web --expander=priority")
    ));
    assert_snapshot!(
        "doctor_on_priorities",
        dumps.run("doctor --expander=priority --capacity-quotas-enabled")
    );
}

#[test]
fn doctor_finds_a_misspelt_tag_and_fails_on_errors() {
    let mut group = asg("workers", A, 5, &[]);
    group["Tags"] = json!([{"Key": format!("{TEMPLATE_TAG}/lable/team"), "Value": "red"}]);
    assert_snapshot!(
        Dumps::new(&[node("other", A, "i-9")], &[group], &[]).run("doctor --expander=priority")
    );
}

fn one_node_with_a_bare_pod() -> Dumps {
    let mut pod = pending_pod("cache", requesting(json!({"cpu": "100m", "memory": "1Gi"})));
    (pod["spec"]["nodeName"], pod["status"]) = ("node-1".into(), json!({"phase": "Running"}));
    Dumps::new(
        &[node("node-1", A, "i-1"), pod],
        &[asg("workers", A, 5, &["i-1"])],
        &[],
    )
}

#[test]
fn a_kept_node_names_its_pod() {
    let dumps = one_node_with_a_bare_pod();
    assert_snapshot!(
        [
            dumps.run("explain node node-1"),
            dumps.run("explain node node-7"),
            dumps.run("explain pod cache")
        ]
        .join("\n\n")
    );
}

#[test]
fn every_pod_whose_requests_count_on_a_node_is_counted() {
    let mut pod = pending_pod("proxy", requesting(json!({"cpu": "100m"})));
    pod["metadata"]["annotations"] = json!({"kubernetes.io/config.mirror": "hash"});
    (pod["spec"]["nodeName"], pod["status"]) = ("node-1".into(), json!({"phase": "Running"}));
    let dumps = Dumps::new(
        &[node("node-1", A, "i-1"), pod],
        &[asg("workers", A, 5, &["i-1"])],
        &[],
    );
    let answer = dumps.run("explain node node-1");
    assert!(
        answer.contains("0 pods and 1 DaemonSet or static pod; cpu 100m of 2"),
        "{answer}"
    );
}

#[test]
fn plan_says_what_a_manifest_would_buy() {
    let dumps = one_node_with_a_bare_pod();
    let deployment = |replicas: Value| {
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
               "spec": {"replicas": replicas, "template": {"spec": requesting(json!({"cpu": "900m"}))}}})
        .to_string()
    };
    dumps.write("web.json", &deployment(7.into()));
    dumps.write("bad.json", &deployment((-1).into()));
    assert_snapshot!(
        [
            dumps.run("plan"),
            dumps.run("plan --add web.json"),
            dumps.run("plan --add bad.json")
        ]
        .join("\n\n")
    );
    assert_snapshot!("plan_as_json", dumps.run("plan --add web.json -o json"));
}

#[test]
fn a_failed_export_is_not_taken_for_an_idle_cluster() {
    for (file, text, complaint) in [
        (
            "cluster.json",
            "",
            "cluster.json: it has no pod, node or other object",
        ),
        (
            "cluster.json",
            r#"{"kind": "Pod"}"#,
            "cluster.json:1: this object has no metadata.name",
        ),
        ("groups.json", "", "groups.json: it is empty"),
    ] {
        let dumps = one_node_with_a_bare_pod();
        dumps.write(file, text);
        let answer = dumps.run("plan");
        assert!(
            answer.contains(complaint) && answer.ends_with("exit status: 2"),
            "{answer}"
        );
    }
}

#[test]
fn plan_counts_the_pods_of_a_job_and_a_stateful_set() {
    let dumps = Dumps::new(
        &[node("other", A, "i-9")],
        &[asg("workers", A, 9, &[])],
        &[],
    );
    let template = json!({"spec": requesting(json!({"cpu": "1500m"}))});
    // The node that is there takes one pod.
    for (version, kind, spec, bought) in [
        (
            "batch/v1",
            "Job",
            json!({"parallelism": 5, "completions": 3, "template": template}),
            2,
        ),
        (
            "apps/v1",
            "StatefulSet",
            json!({"replicas": 4, "template": template}),
            3,
        ),
    ] {
        let manifest =
            json!({"apiVersion": version, "kind": kind, "metadata": {"name": "new"}, "spec": spec});
        dumps.write("new.json", &manifest.to_string());
        let answer = dumps.run("plan --add new.json");
        assert!(answer.contains(&format!("from 0 to {bought}")), "{answer}");
    }
}

#[test]
fn doctor_warns_of_zonal_volumes_in_a_group_that_spans_zones() {
    let in_zone = json!({"key": "topology.kubernetes.io/zone", "operator": "In", "values": [A]});
    let volume = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk"},
        "spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [in_zone]}]}}}});
    for (zones, warns) in [(json!([A]), false), (json!([A, "eu-central-1b"]), true)] {
        let mut group = asg("workers", A, 5, &[]);
        group["AvailabilityZones"] = zones;
        let answer = Dumps::new(std::slice::from_ref(&volume), &[group], &[]).run("doctor -o json");
        assert_eq!(answer.contains("zonal-volumes"), warns, "{answer}");
    }
}

#[test]
fn a_tag_is_not_offered_for_what_the_instance_type_cannot_have() {
    let pod = pending_pod("web", requesting(json!({"vpc.amazonaws.com/pod-eni": "1"})));
    let answer = Dumps::new(&[pod], &[asg("burstable", A, 5, &[])], &[]).run("explain pod web");
    assert!(
        answer.contains("ENI trunking") && !answer.contains("tag the group"),
        "{answer}"
    );
}

fn tagged(mut group: Value, tags: &[(&str, &str)]) -> Value {
    let tag = |(key, value): &(&str, &str)| json!({"Key": key, "Value": value});
    group["Tags"] = tags.iter().map(tag).collect();
    group
}

#[test]
fn doctor_finds_groups_of_another_cluster() {
    let shared = ("k8s.io/cluster-autoscaler/prod", "owned");
    let of = |cluster| [("eks:cluster-name", cluster), shared];
    let groups = [
        tagged(asg("ours", A, 5, &["i-1"]), &of("prod")),
        tagged(asg("ours-empty", A, 5, &[]), &[shared]),
        tagged(asg("ours-booting", A, 5, &["i-2"]), &of("prod")),
        tagged(asg("by-tag", A, 5, &[]), &of("staging")),
        tagged(asg("by-instances", A, 5, &["i-3", "i-4"]), &[shared]),
    ];
    let launch = json!({"AutoScalingGroupName": "ours-booting", "StartTime": jiff::Timestamp::now(),
        "StatusCode": "Successful", "Description": "Launching a new EC2 instance: i-2"});
    let said = Dumps::new(&[node("node-1", A, "i-1")], &groups, &[launch]).run("doctor");
    let errors: Vec<_> = said
        .lines()
        .filter(|line| line.starts_with("error"))
        .collect();
    assert!(
        errors.len() == 2
            && errors[0].contains("by-instances: it has 2 instances in service and no Node here")
            && errors[1].contains(
                r#"by-tag: it belongs to another cluster: the tag eks:cluster-name says "staging""#
            )
            && said.ends_with("exit status: 1"),
        "{said}"
    );
}

#[test]
fn doctor_advises_suspending_azrebalance_unless_eks_manages_the_group() {
    let managed = [("eks:cluster-name", "c"), ("eks:nodegroup-name", "n")];
    for (tags, advises) in [(&managed[..], false), (&[], true)] {
        let mut group = tagged(asg("workers", A, 5, &[]), tags);
        group["AvailabilityZones"] = json!([A, "eu-central-1b"]);
        let said = Dumps::new(&[node("other", A, "i-9")], &[group], &[]).run("doctor");
        assert_eq!(said.contains("AZRebalance"), advises, "{said}");
    }
}

#[test]
fn doctor_gives_a_suspensions_reason_and_refuses_no_provision_time() {
    let key = format!("{TEMPLATE_TAG}/autoscaling-options/maxnodeprovisiontime");
    for time in ["0s", "-5m"] {
        let mut group = tagged(asg("workers", A, 5, &[]), &[(&key, time)]);
        group["SuspendedProcesses"] =
            json!([{"ProcessName": "Launch", "SuspensionReason": "too many failures"}]);
        let dumps = Dumps::new(&[node("other", A, "i-9")], &[group], &[]);
        let said = dumps.run("doctor");
        assert!(
            said.contains("cannot grow; AWS says: too many failures"),
            "{said}"
        );
        assert!(said.contains(&format!("{time:?} is ignored")), "{said}");
        let said = dumps.run(&format!("doctor --max-node-provision-time={time}"));
        assert!(
            said.contains("1ms or more") && said.ends_with("exit status: 2"),
            "{said}"
        );
    }
}
