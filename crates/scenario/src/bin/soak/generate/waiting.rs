//! Situations in which a pod may wait for ever, or a useless node stay for ever.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::{
    Dice, Situation,
    draft::{Draft, Turn, scale},
    fleet::ZONES,
    workload::{requesting, rollout},
};

pub const ALL: &[Situation] = &[
    ("unfilled-spot", unfilled_spot),
    ("dead-nodes", dead_nodes),
    ("dead-zone", dead_zone),
    ("cordoned-nodes", cordoned_nodes),
    ("nodes-of-no-group", nodes_of_no_group),
    ("virtual-kubelet", virtual_kubelet),
    ("never-bound", never_bound),
    ("slow-victim", slow_victim),
    ("shared-node", shared_node),
    ("unready-under-budget", unready_under_budget),
    ("rollout-on-full-nodes", rollout_on_full_nodes),
];

/// Adds a pool with a workload of its name, which has one pod to fill each node.
fn full_pool<'d>(draft: &'d mut Draft, name: &str, size: u32, rng: &mut Rng) -> &'d mut Value {
    let spec = &mut draft.add_pool(name, "m5.large", rng).spec;
    (spec["desired"], spec["max"]) = (json!(size), json!(size + rng.pick(&[2, 10, 10])));
    let pod = Draft::pod_for(name, json!({"cpu": "1500m"}), rng);
    draft.add_workload(name, size, pod)
}

fn annotate(workload: &mut Value, behaviour: &str, time: &str) {
    let annotations = &mut workload["spec"]["template"]["metadata"]["annotations"];
    annotations[format!("sim.plimsoll.dev/{behaviour}")] = json!(time);
}

/// What Spot cannot fill would use up a limit on the whole cluster.
fn unfilled_spot(draft: &mut Draft, rng: &mut Rng) -> Vec<Turn> {
    let (busy, wanted) = (rng.u32(1..=3), rng.u32(6..=12));
    for (name, is_spot) in [("preferred-spot", true), ("fallback", false)] {
        let group = draft.add_pool(name, "m5.large", rng);
        group.declare_label("batch", "true");
        group.node()["labels"]["batch"] = json!("true");
        group.spec["launchTemplate"]["spot"] = json!(is_spot);
        group.spec["max"] = json!(20);
        group.spec["desired"] = json!(if is_spot { busy } else { 0 });
    }
    let mut pod = requesting(json!({"cpu": "1500m"}));
    pod["nodeSelector"] = json!({"batch": "true"});
    draft.add_workload("render", busy, pod);
    let nodes = wanted + rng.u32(0..=4);
    let limit = match rng.u32(0..3) {
        0 => format!("--cores-total=0:{}", 2 * nodes),
        _ => format!("--max-nodes-total={nodes}"),
    };
    draft.flags.extend([limit, "--expander=priority".into()]);
    let shortage = json!({"cloud": {"noCapacity": {"group": "preferred-spot"}}});
    if rng.percent(60) {
        draft.lasting.push(shortage.clone());
        draft.retries_for_ever = true;
    }
    vec![vec![
        shortage,
        scale("render", wanted),
        draft.wait(rng.u32(60..400)),
    ]]
}

/// A StatefulSet's pod cannot be made again until its dead node has gone.
fn dead_nodes(draft: &mut Draft, rng: &mut Rng) -> Vec<Turn> {
    let size = rng.pick(&[1, 2, 4, 5, 7]);
    let workload = full_pool(draft, "queue", size, rng);
    workload["kind"] = json!("StatefulSet");
    workload["spec"]["podManagementPolicy"] = json!("Parallel");
    if rng.percent(30) {
        let mut pod = requesting(json!({"memory": "4Gi"}));
        pod["nodeSelector"] = json!({"pool": "queue"});
        let spec = json!({"template": {"spec": pod}});
        let cache = json!({"kind": "DaemonSet", "metadata": {"name": "cache"}, "spec": spec});
        draft.objects.push(cache);
    }
    let dead = json!({"group": "queue", "count": rng.pick(&[1, 1, 2, 5]), "defect": "silent"});
    vec![vec![
        json!({"fault": {"hurtNodes": dead}}),
        draft.wait(rng.u32(30..400)),
    ]]
}

/// One zone of three loses its network, where similar groups are kept in balance.
fn dead_zone(draft: &mut Draft, rng: &mut Rng) -> Vec<Turn> {
    let mut pods = 0;
    for zone in ZONES {
        let size = rng.u32(1..=4);
        let group = draft.add_pool(&format!("in-{zone}"), "m5.large", rng);
        group.declare_label("pool", "zonal");
        group.node()["labels"]["pool"] = json!("zonal");
        (group.spec["zones"], group.spec["desired"]) = (json!([zone]), json!(size));
        pods += size;
    }
    let pod = Draft::pod_for("zonal", json!({"cpu": "1500m"}), rng);
    draft.add_workload("front", pods, pod);
    draft.flags.push("--balance-similar-node-groups".into());
    let lasts = rng.bool().then(|| draft.time(rng.u32(60..600)));
    let outage = json!({"zone": rng.pick(&ZONES), "defect": "silent", "for": lasts});
    vec![vec![
        json!({"fault": {"hurtNodes": outage}}),
        json!({"fault": {"badBoots": outage}}),
        draft.wait(rng.u32(300..600)),
    ]]
}

/// Nodes are cordoned one after another, and their pods keep causing scale-ups.
fn cordoned_nodes(draft: &mut Draft, rng: &mut Rng) -> Vec<Turn> {
    full_pool(draft, "handled", rng.u32(2..=4), rng);
    let cordon = json!({"group": "handled", "count": 1, "defect": "cordoned"});
    let turn = |_| {
        let cordon = json!({"fault": {"hurtNodes": cordon}});
        vec![
            cordon,
            rollout("handled", rng),
            draft.wait(rng.u32(40..120)),
        ]
    };
    (0..3).map(turn).collect()
}

fn nodes_of_no_group(draft: &mut Draft, rng: &mut Rng) -> Vec<Turn> {
    let names: Vec<_> = (1..=rng.u32(2..=8))
        .map(|it| format!("edge-{it}"))
        .collect();
    draft.objects.extend(names.iter().map(|name| {
        json!({
            "kind": "Node",
            "metadata": {"name": name},
            "spec": {"taints": [{"key": "site", "value": "shop", "effect": "NoSchedule"}]},
            "status": {"capacity": {"cpu": 2, "memory": "4Gi", "pods": 20}},
        })
    }));
    full_pool(draft, "core", 1, rng);
    let off = json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}});
    let patches: Map<_, _> = (names.iter())
        .map(|name| (format!("Node/{name}"), off.clone()))
        .collect();
    vec![
        vec![json!({"patch": patches}), draft.wait(rng.u32(1..200))],
        vec![scale("core", 3)],
    ]
}

fn virtual_kubelet(draft: &mut Draft, rng: &mut Rng) -> Vec<Turn> {
    draft.objects.push(json!({
        "kind": "Node",
        "metadata": {"name": "burst", "labels": {"type": "virtual-kubelet"}},
        "spec": {"taints": [{"key": "virtual-kubelet.io/provider", "value": "remote", "effect": "NoSchedule"}]},
        "status": {"capacity": {"cpu": 10_000, "memory": "4Ti", "pods": 5000}},
    }));
    let limit = rng.pick(&["--cores-total=0:400", "--memory-total=0:2000"]);
    draft.flags.push(limit.into());
    full_pool(draft, "machines", 1, rng);
    vec![vec![scale("machines", 3), draft.wait(60)]]
}

/// A batch scheduler holds back pods that fit on paper.
fn never_bound(draft: &mut Draft, rng: &mut Rng) -> Vec<Turn> {
    draft.add_pool("executors", "m5.4xlarge", rng).spec["desired"] = json!(rng.u32(0..=2));
    let mut pod = Draft::pod_for("executors", json!({"cpu": rng.pick(&["1", "14"])}), rng);
    pod["schedulerName"] = json!("batch");
    draft.add_workload("etl", 0, pod);
    draft.flags.push("--bypassed-scheduler-names=batch".into());
    vec![vec![
        scale("etl", rng.u32(1..=4)),
        draft.wait(rng.u32(60..600)),
    ]]
}

fn slow_victim(draft: &mut Draft, rng: &mut Rng) -> Vec<Turn> {
    let seconds = rng.pick(&[20, 300, 1200]);
    let worker = full_pool(draft, "worker", rng.u32(1..=2), rng);
    annotate(worker, "shutdown-time", &format!("{seconds}s"));
    let pod = &mut worker["spec"]["template"]["spec"];
    let mut urgent = pod.clone();
    pod["terminationGracePeriodSeconds"] = json!(seconds + 10);
    urgent["priorityClassName"] = json!("high");
    draft.add_workload("checkout", 0, urgent);
    vec![vec![
        scale("checkout", rng.u32(1..=3)),
        draft.wait(rng.u32(60..400)),
    ]]
}

/// Only the larger of two machines holds all of the pods that must run together.
fn shared_node(draft: &mut Draft, rng: &mut Rng) -> Vec<Turn> {
    draft.add_pool("small", "m5.large", rng);
    draft.add_pool("large", "m5.2xlarge", rng);
    let mut pod = requesting(json!({"cpu": "900m", "memory": "3Gi"}));
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "lab"}}});
    pod["affinity"] =
        json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    draft.add_workload("lab", 0, pod);
    vec![vec![
        scale("lab", rng.u32(2..=7)),
        draft.wait(rng.u32(60..300)),
    ]]
}

/// One budget covers Ready pods and pods that never will be.
fn unready_under_budget(draft: &mut Draft, rng: &mut Rng) -> Vec<Turn> {
    draft.add_pool("proxies", "m5.large", rng).spec["desired"] = json!(3);
    for name in ["proxy-well", "proxy-stuck"] {
        let pod = Draft::pod_for("proxies", json!({"cpu": "200m"}), rng);
        let workload = draft.add_workload(name, rng.u32(1..=2), pod);
        let labels = json!({"app": name, "role": "proxy"});
        workload["spec"]["selector"] = json!({"matchLabels": labels});
        workload["spec"]["template"]["metadata"]["labels"] = labels;
        if name == "proxy-stuck" {
            annotate(workload, "ready-after", "1000h");
        }
    }
    let spec = json!({
        "selector": {"matchLabels": {"role": "proxy"}},
        rng.pick(&["minAvailable", "minAvailable", "maxUnavailable"]): rng.u32(1..=2),
        "unhealthyPodEvictionPolicy": rng.pick(&["IfHealthyBudget", "AlwaysAllow"]),
    });
    let budget =
        json!({"kind": "PodDisruptionBudget", "metadata": {"name": "proxy"}, "spec": spec});
    draft.objects.push(budget);
    Vec::new()
}

fn rollout_on_full_nodes(draft: &mut Draft, rng: &mut Rng) -> Vec<Turn> {
    let workload = full_pool(draft, "rolling", rng.u32(3..=8), rng);
    annotate(workload, "shutdown-time", rng.pick(&["0s", "5s", "20s"]));
    annotate(workload, "ready-after", rng.pick(&["0s", "10s"]));
    vec![vec![rollout("rolling", rng), draft.wait(rng.u32(30..300))]]
}
