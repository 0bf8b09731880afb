//! `cost` on dumps. An m5.large is $0.096 an hour, and has 2 cores here.

use insta::assert_snapshot;
use serde_json::{Value, json};

use super::{A, dumps::*, tagged};

fn fleet() -> Dumps {
    let cpu = |amount: &str| requesting(json!({"cpu": amount}));
    let mut meshed = cpu("500m");
    meshed["volumes"] = json!([
        {"name": "workload-socket", "emptyDir": {}},
        {"name": "istio-envoy", "emptyDir": {"medium": "Memory"}},
        {"name": "istio-data", "emptyDir": {}},
    ]);
    let budget = json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "queue", "namespace": "shop"},
        "spec": {"selector": {"matchLabels": {"app": "queue"}}}, "status": {"disruptionsAllowed": 0}});
    let mut objects: Vec<_> = (1..=7)
        .map(|it| node(&format!("n{it}"), A, &format!("i-{it}")))
        .collect();
    objects.push(budget);
    for (name, node, spec) in [
        ("web", "n1", meshed.clone()),
        ("web", "n2", meshed.clone()),
        ("cart", "n3", meshed),
        ("queue", "n4", cpu("1")),
        ("search", "n5", cpu("1800m")),
    ] {
        objects.extend(deployed("shop", name, node, spec));
    }
    let mut workers = asg("workers", A, 9, &["i-1", "i-2", "i-3", "i-5", "i-8"]);
    // It was launched before the template changed.
    workers["Instances"][3]["InstanceType"] = "m5.xlarge".into();
    let mut reserved = tagged(
        asg("reserved", A, 9, &["i-4", "i-6"]),
        &[("plimsoll.io/hourly-price", "0.05")],
    );
    reserved["Instances"][1]["InstanceType"] = "x9.unheard".into();
    Dumps::new(&objects, &[workers, reserved, asg("empty", A, 9, &[])], &[])
}

#[test]
fn cost_names_what_keeps_the_nodes_with_the_largest_saving_first() {
    let dumps = fleet();
    assert_snapshot!("cost", dumps.run("cost"));
    assert_snapshot!("cost_as_json", dumps.run("cost -o json"));
    assert_snapshot!("plan_in_sentences", dumps.run("plan"));
}

#[test]
fn an_instance_that_two_groups_list_is_paid_for_once() {
    let groups = ["one", "other"].map(|name| asg(name, A, 9, &["i-1"]));
    let answer = Dumps::new(&[node("n1", A, "i-1")], &groups, &[]).run("cost");
    assert!(answer.contains("1 node costs $0.096 an hour"), "{answer}");
}

#[test]
fn the_parts_add_up_and_a_fix_moves_its_nodes_elsewhere() {
    let dumps = fleet();
    let cost = |flags: &str| -> Value {
        let answer = dumps.run(&format!("cost -o json {flags}"));
        serde_json::from_str(&answer[answer.find('{').unwrap()..=answer.rfind('}').unwrap()])
            .unwrap()
    };
    let (before, after) = (cost(""), cost("--skip-nodes-with-local-storage=false"));
    for list in ["groups", "reasons"] {
        let parts = before[list].as_array().unwrap().iter();
        let sum: f64 = parts.map(|it| it["hourly_cost"].as_f64().unwrap()).sum();
        assert!(
            (sum - (4.0 * 0.096 + 0.192 + 0.05)).abs() < 1e-9,
            "{list}: {sum}"
        );
    }
    assert_eq!(before["reasons"][0]["saving"], 0.216);
    assert!(!after.to_string().contains("local-storage"), "{after}");
}

#[test]
fn a_group_says_where_its_price_comes_from() {
    let dumps = fleet();
    for (group, price) in [
        ("workers", "$0.096 an hour, from the built-in table"),
        (
            "reserved",
            "$0.05 an hour, from the tag plimsoll.io/hourly-price",
        ),
    ] {
        let said = dumps.run(&format!("explain group {group}"));
        assert!(said.contains(price), "{said}");
    }
}
