//! The names that `explain` takes, and the decisions that it recalls.

use insta::assert_snapshot;
use serde_json::json;

use super::{A, dumps::*, tagged};

const MANAGED: &str = "eks-apps-4ac5e1f2";

fn cluster() -> Dumps {
    let mut objects = vec![node("ip-10-0-0-1.ec2.internal", A, "i-1")];
    let small = || requesting(json!({"cpu": "100m"}));
    for (namespace, name) in [("shop", "web"), ("shop", "cart"), ("blog", "web")] {
        objects.extend(deployed(
            namespace,
            name,
            "ip-10-0-0-1.ec2.internal",
            small(),
        ));
    }
    let mut stuck = pending_pod("web-5d9c7b8f6-zzzzz", requesting(json!({"cpu": "64"})));
    stuck["metadata"]["namespace"] = "shop".into();
    stuck["metadata"]["ownerReferences"] = objects[1]["metadata"]["ownerReferences"].clone();
    let decisions = json!([
        {"at": "2026-01-01T00:00:00Z", "kind": "grow", "text": format!("grew {MANAGED} from 1 to 2"), "group": MANAGED,
         "passed_over": [{"group": "spot", "why": "in backoff after failed scale-up (no capacity)", "failed": true}]},
        {"at": "2026-01-01T01:00:00Z", "kind": "terminate", "text": "terminated i-7 of spot", "group": "spot", "node": "old"},
    ]);
    let status = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "cluster-autoscaler-status", "namespace": "kube-system"},
        "data": {"plimsoll-decisions": decisions.to_string()}});
    objects.extend([stuck, status]);
    let tags = [("eks:cluster-name", "c"), ("eks:nodegroup-name", "apps")];
    Dumps::new(
        &objects,
        &[tagged(asg(MANAGED, A, 5, &["i-1", "i-2"]), &tags)],
        &[],
    )
}

#[test]
fn a_subject_goes_by_any_of_its_names() {
    let dumps = cluster();
    let (stuck, node) = (
        "Pod shop/web-5d9c7b8f6-zzzzz is pending",
        "Node ip-10-0-0-1.ec2.internal:",
    );
    for (words, answer) in [
        ("pod web -n shop", stuck),
        ("pod web --namespace shop", stuck),
        ("pod shop/web", stuck),
        ("deploy/web -n shop", stuck),
        ("deployment shop/web", stuck),
        ("rs web-5d9c7b8f6 -n shop", stuck),
        ("pod web-5d9c7b8f6-zzzzz", stuck),
        ("cart", "Pod shop/cart-5d9c7b8f6-"),
        ("node i-1", node),
        ("i-1", node),
        ("node ip-10-0-0-1", node),
        ("node i-2", "Instance i-2 has no Node: it is running"),
        ("group apps", "Group eks-apps-4ac5e1f2:"),
        ("group i-2", "Group eks-apps-4ac5e1f2:"),
    ] {
        let said = dumps.run(&format!("explain {words}"));
        assert!(
            said.contains(answer) && said.ends_with("status: 0"),
            "{said}"
        );
    }
}

#[test]
fn a_miss_suggests_the_nearest() {
    let dumps = cluster();
    for (words, hint) in [
        ("pod web", "did you mean one of blog/web, shop/web?"),
        ("pod cart -n blog", "did you mean shop/cart?"),
        ("pod crat -n shop", "did you mean shop/cart?"),
        ("job cart", "there is no pending or running pod"),
        ("group aps", "did you mean apps?"),
        ("service web", "\"service\" cannot be explained"),
        ("pod", "Give its name"),
        ("pod web -n a/b", "not the name of a namespace"),
    ] {
        let said = dumps.run(&format!("explain {words}"));
        assert!(said.contains(hint) && said.ends_with("status: 2"), "{said}");
    }
}

#[test]
fn decisions_are_recalled_even_for_a_node_that_has_gone() {
    let dumps = cluster();
    let answers =
        ["explain", "explain node old", "explain node i-7 -o json"].map(|it| dumps.run(it));
    assert_snapshot!("recent_decisions", answers.join("\n\n"));
    let group = dumps.run("explain group apps");
    assert!(
        group.contains("not spot: in backoff") && !group.contains("i-7"),
        "{group}"
    );
}
