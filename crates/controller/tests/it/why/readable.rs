//! Long answers stay short, and odd input stays harmless.

use insta::assert_snapshot;
use serde_json::json;

use super::{A, dumps::*, one_node_with_a_bare_pod, tagged};

#[test]
fn doctor_groups_findings_by_kind_and_doubts_tag_values() {
    let key = |name: &str| format!("{TEMPLATE_TAG}/{name}");
    let misspelt = key("lable/team");
    let mut groups: Vec<_> = (1..=9)
        .map(|it| tagged(asg(&format!("g{it}"), A, 5, &[]), &[(&misspelt, "red")]))
        .collect();
    for (name, tag, value) in [
        ("bytes", "resources/ephemeral-storage", "100"),
        ("cores", "resources/cpu", "1930"),
        ("gpu", "resources/nvidia.com/gpu", "1"),
        (
            "percent",
            "autoscaling-options/scaledownutilizationthreshold",
            "50",
        ),
        ("sound", "resources/memory", "7Gi"),
    ] {
        groups.push(tagged(asg(name, A, 5, &[]), &[(&key(tag), value)]));
    }
    assert_snapshot!(
        "doctor_by_kind",
        Dumps::new(&[node("other", A, "i-9")], &groups, &[]).run("doctor")
    );
}

#[test]
fn a_pod_is_told_every_shortfall_and_of_no_tag_that_cannot_help() {
    let mut spec = requesting(json!({"cpu": "3", "memory": "9Gi", "amd.com/gpu": "1"}));
    spec["nodeSelector"] = json!({"pool": "db"});
    let pool = format!("{TEMPLATE_TAG}/label/pool");
    let groups = ["apps", "db"].map(|name| tagged(asg(name, A, 5, &[]), &[(&pool, name)]));
    assert_snapshot!(
        "every_shortfall",
        Dumps::new(&[pending_pod("pg", spec)], &groups, &[]).run("explain pod pg")
    );
}

#[test]
fn plan_names_the_kinds_that_it_passes_over() {
    let dumps = one_node_with_a_bare_pod();
    let pod = json!({"kind": "Pod", "metadata": {"name": "new"}, "spec": requesting(json!({"cpu": "2"}))});
    let other = |kind: &str| json!({"kind": kind, "metadata": {"name": "x"}});
    dumps.write(
        "all.json",
        &json!([pod, other("Rollout"), other("Service"), other("Service")]).to_string(),
    );
    let said = dumps.run("plan --add all.json -n shop");
    assert!(
        said.contains("passed over: Rollout (1), Service (2)") && said.contains("shop/new-"),
        "{said}"
    );
}

#[test]
fn a_name_can_neither_drive_the_terminal_nor_start_a_line() {
    let name = "a\u{1b}[2J\nerror:\u{9b}";
    let dumps = Dumps::new(
        &[
            node(name, A, "i-1"),
            pending_pod(name, requesting(json!({"cpu": "9"}))),
        ],
        &[asg(name, A, 5, &["i-1"])],
        &[],
    );
    for command in [
        "cost",
        "plan",
        "explain node i-1",
        "explain group i-1",
        "cost -o json",
    ] {
        let said = dumps.run(command);
        assert!(
            said.contains("[2J\\nerror:") && said.chars().all(|c| c == '\n' || !c.is_control()),
            "{said:?}"
        );
    }
}

#[test]
fn an_aws_value_of_the_wrong_type_is_an_error() {
    let dumps = one_node_with_a_bare_pod();
    let mut odd = asg("odd", A, 5, &[]);
    odd["Tags"] = json!({"pool": "db"});
    let whole = json!({"AutoScalingGroups": [asg("workers", A, 5, &[]), odd]}).to_string();
    for (text, complaint) in [
        (&*whole, "AutoScalingGroups[1]: it needs Tags as a list"),
        (
            &whole[..60],
            "groups.json:1: it ends in the middle of a value",
        ),
        ("[1]", "expected keys and values"),
        ("{}", "this is not the output of"),
        (
            "AutoScalingGroups: [{MinSize: 0}]",
            "AutoScalingGroups[0]: it needs",
        ),
    ] {
        dumps.write("groups.json", text);
        let said = dumps.run("cost");
        assert!(
            said.contains(complaint) && said.ends_with("status: 2"),
            "{said}"
        );
    }
}

#[test]
fn a_snapshot_omits_defaults_and_keeps_spot_prices_and_gpu_models() {
    let mut group = asg("gpu", A, 5, &[]);
    group["MixedInstancesPolicy"] = json!({
        "LaunchTemplate": {"LaunchTemplateSpecification": group["LaunchTemplate"], "Overrides": [{"InstanceType": "g5.xlarge"}]},
        "InstancesDistribution": {"OnDemandPercentageAboveBaseCapacity": 20},
    });
    let said = Dumps::new(
        &[pending_pod("web", requesting(json!({"cpu": "1"})))],
        &[group],
        &[],
    )
    .run("snapshot");
    for kept in [
        "gpuName: A10G",
        "hourlyPrice: 1.006",
        "onDemandPercentageAboveBaseCapacity: 20",
    ] {
        assert!(said.contains(kept), "{kept} in {said}");
    }
    assert!(!said.contains("null") && !said.contains("quirks"), "{said}");
}

#[test]
fn plan_shows_outdated_nodes_whether_or_not_they_are_replaced() {
    let mut objects = Vec::new();
    for number in 1..=3 {
        let name = format!("n{number}");
        objects.push(node(&name, A, &format!("i-{number}")));
        objects.extend(deployed(
            "shop",
            "web",
            &name,
            requesting(json!({"cpu": "1500m"})),
        ));
    }
    let mut group = asg("workers", A, 5, &["i-1", "i-2", "i-3"]);
    for place in 0..2 {
        group["Instances"][place]["LaunchTemplate"]["LaunchTemplateId"] = "lt-earlier".into();
    }
    let dumps = Dumps::new(&objects, &[group], &[]);
    let plans = ["plan", "plan --replace-outdated-nodes"].map(|it| dumps.run(it));
    assert_snapshot!("outdated_nodes", plans.join("\n\n"));
}

#[test]
fn one_groups_own_price_is_not_given_to_another_of_its_type() {
    let cheap = tagged(
        asg("spot", A, 5, &[]),
        &[("plimsoll.io/hourly-price", "0.04")],
    );
    let groups = [asg("full", A, 5, &[]), cheap];
    let said = Dumps::new(&[node("other", A, "i-9")], &groups, &[]).run("snapshot -o json");
    let json = &said[said.find('{').unwrap()..=said.rfind('}').unwrap()];
    let aws = &serde_json::from_str::<serde_json::Value>(json).unwrap()["aws"];
    assert_eq!(aws["instanceTypes"]["m5.large"]["hourlyPrice"], 0.096);
    let is_spot = |group: &str| &aws["groups"][group]["launchTemplate"][0]["spot"];
    assert_eq!([is_spot("full"), is_spot("spot")], [false, true]);
}
