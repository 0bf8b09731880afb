//! Situations in which what Plimsoll predicts or learns of a group's next node may be wrong.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    Dice, Situation,
    draft::{Draft, Turn, scale},
    workload::{requesting, rollout},
};

pub const ALL: &[Situation] = &[
    ("lost-gpu", lost_gpu),
    ("boot-without-gpu", boot_without_gpu),
    ("late-taint", late_taint),
    ("retiring-pool", retiring_pool),
    ("local-volumes", local_volumes),
    ("new-image", new_image),
    ("bad-image", bad_image),
    ("less-than-predicted", less_than_predicted),
    ("more-than-predicted", more_than_predicted),
    ("late-labels-and-devices", late_labels_and_devices),
];

const GPU: &str = "nvidia.com/gpu";

/// The work comes, goes for long enough that its nodes may go too, and comes again.
fn twice(draft: &Draft, workload: &str, between: Turn, rng: &mut Rng) -> Vec<Turn> {
    vec![
        vec![
            scale(workload, rng.u32(1..=3)),
            draft.wait(rng.u32(60..400)),
        ],
        vec![scale(workload, 0), draft.wait(rng.u32(10..300))],
        between,
        vec![scale(workload, rng.u32(1..=5)), draft.wait(60)],
    ]
}

fn new_version(group: &str, template: &Value) -> Value {
    json!({"cloud": {"newTemplateVersion": {"group": group, "template": template}}})
}

fn lost_gpu(draft: &mut Draft, rng: &mut Rng) -> Vec<Turn> {
    let size = rng.u32(1..=3);
    draft.add_pool("training", "g4dn.12xlarge", rng).spec["desired"] = json!(size);
    draft.add_workload("tuning", size, requesting(json!({GPU: "3"})));
    draft.add_workload("full-run", 0, requesting(json!({GPU: "4"})));
    let defect = json!({"allocatable": {GPU: rng.pick(&[3, 3, 0])}});
    let hurt = json!({"fault": {"hurtNodes": {"group": "training", "count": 1, "defect": defect}}});
    vec![
        vec![
            draft.wait(rng.u32(1..200)),
            hurt,
            draft.wait(rng.u32(10..200)),
        ],
        vec![
            scale("tuning", rng.pick(&[0, size])),
            draft.wait(rng.u32(10..300)),
        ],
        vec![scale("full-run", rng.u32(1..=2))],
    ]
}

fn boot_without_gpu(draft: &mut Draft, rng: &mut Rng) -> Vec<Turn> {
    draft.add_pool("gpu", "g4dn.xlarge", rng);
    draft.add_workload("encode", 0, requesting(json!({GPU: "1"})));
    let defect = if rng.bool() {
        json!({"without": GPU})
    } else {
        json!({"allocatable": {GPU: 0}})
    };
    let spoilt = json!({"group": "gpu", "count": rng.pick(&[1, 1, 1, 2]), "defect": defect});
    vec![vec![
        json!({"fault": {"badBoots": spoilt}}),
        scale("encode", rng.pick(&[1, 1, 2, 5])),
        draft.wait(rng.u32(120..500)),
    ]]
}

/// A termination handler taints young Spot nodes, cordons them a moment later, and AWS takes them.
fn late_taint(draft: &mut Draft, rng: &mut Rng) -> Vec<Turn> {
    draft.add_pool("reclaimed", "m5.xlarge", rng).spec["launchTemplate"]["spot"] = json!(true);
    let pod = Draft::pod_for("reclaimed", json!({"cpu": "3"}), rng);
    draft.add_workload("ci", 0, pod);
    let count = rng.u32(1..=3);
    if count > 1 {
        draft.flags.push("--replace-interrupted-nodes".into());
    }
    let hurt = |defect| json!({"fault": {"hurtNodes": {"group": "reclaimed", "count": count, "defect": defect}}});
    let mut notice = vec![hurt(
        json!({"taint": "aws-node-termination-handler/spot-itn=x:NoSchedule"}),
    )];
    if rng.percent(70) {
        notice.extend([json!({"wait": "100ms"}), hurt(json!("cordoned"))]);
    }
    if rng.bool() {
        let taken = json!({"cloud": {"spotInterruption": {"group": "reclaimed", "count": count}}});
        notice.extend([json!({"wait": "2m"}), taken]);
    }
    let mut turns = twice(draft, "ci", Vec::new(), rng);
    turns.insert(1, notice);
    turns
}

/// A tag declares a taint, every node is given it, and the pods are moved off.
fn retiring_pool(draft: &mut Draft, rng: &mut Rng) -> Vec<Turn> {
    let size = rng.u32(2..=4);
    let group = draft.add_pool("blue", "m5.large", rng);
    group.spec["desired"] = json!(size);
    group.declare_taint("retiring", "true");
    draft.add_pool("green", "m5.xlarge", rng);
    draft.add_workload("moving", size, requesting(json!({"cpu": "1500m"})));
    let tainted = json!({"group": "blue", "defect": {"taint": "retiring=true:NoSchedule"}});
    vec![
        vec![
            json!({"fault": {"hurtNodes": tainted}}),
            draft.wait(rng.u32(1..100)),
        ],
        vec![rollout("moving", rng), draft.wait(rng.u32(60..300))],
    ]
}

/// A pod waits for a static volume that a node of its pool might offer. None ever does.
fn local_volumes(draft: &mut Draft, rng: &mut Rng) -> Vec<Turn> {
    draft.add_pool("nvme", "r5d.large", rng);
    draft.objects.push(json!({
        "kind": "StorageClass",
        "metadata": {"name": "nvme"},
        "provisioner": "kubernetes.io/no-provisioner",
        "volumeBindingMode": "WaitForFirstConsumer",
    }));
    let pod = Draft::pod_for("nvme", json!({"cpu": "1"}), rng);
    let workload = draft.add_workload("store", 0, pod);
    workload["kind"] = json!("StatefulSet");
    workload["spec"]["podManagementPolicy"] = json!("Parallel");
    workload["spec"]["volumeClaimTemplates"] =
        json!([{"metadata": {"name": "data"}, "spec": {"storageClassName": "nvme"}}]);
    vec![vec![
        scale("store", rng.u32(1..=3)),
        draft.wait(rng.u32(60..400)),
    ]]
}

/// Pods select a label that only the group's nodes reveal, and the image changes while it is empty.
fn new_image(draft: &mut Draft, rng: &mut Rng) -> Vec<Turn> {
    let group = draft.add_pool("imaged", "m5.large", rng);
    group.spec["desired"] = json!(1);
    let mut template = group.spec["launchTemplate"].clone();
    group.node()["labels"]["example.com/driver"] = json!("loaded");
    if rng.percent(70) {
        template = group.spec["launchTemplate"].clone();
    }
    let mut pod = requesting(json!({"cpu": "1200m"}));
    pod["nodeSelector"] = json!({"example.com/driver": "loaded"});
    draft.add_workload("infer", 1, pod);
    // Time for Plimsoll to see the first node.
    draft.opening.push(draft.wait(30));
    twice(draft, "infer", vec![new_version("imaged", &template)], rng)
}

/// A launch template version whose nodes are of no use, and perhaps its rollback.
fn bad_image(draft: &mut Draft, rng: &mut Rng) -> Vec<Turn> {
    let group = draft.add_pool("preferred-image", "m5.large", rng);
    group.spec["desired"] = json!(rng.u32(0..=2));
    let good = group.spec["launchTemplate"].clone();
    let mut bad = good.clone();
    let (field, value) = match rng.u32(0..4) {
        0 => ("neverRegisters", json!(true)),
        1 => ("taints", json!(["example.com/unhealthy:NoSchedule"])),
        _ => ("readyAfter", json!("1000h")),
    };
    bad["node"][field] = value;
    let pod = Draft::pod_for("preferred-image", json!({"cpu": "1500m"}), rng);
    draft.add_workload("site", 0, pod);
    let mut turns = vec![
        vec![new_version("preferred-image", &bad)],
        vec![scale("site", rng.u32(3..=8)), draft.wait(rng.u32(100..600))],
    ];
    if rng.percent(60) {
        turns.push(vec![new_version("preferred-image", &good)]);
    } else {
        draft.retries_for_ever |= field != "taints";
    }
    turns
}

fn less_than_predicted(draft: &mut Draft, rng: &mut Rng) -> Vec<Turn> {
    let mut pod = Draft::pod_for("poorer", json!({"cpu": "1200m"}), rng);
    let group = draft.add_pool("poorer", "m5.large", rng);
    group.spec["desired"] = json!(u32::from(rng.percent(25)));
    match rng.u32(0..5) {
        0 => {
            group.declare_label("example.com/disk", "ssd");
            pod["nodeSelector"]["example.com/disk"] = json!("ssd");
        }
        1 => {
            let key = rng.pick(&["example.com/team", "node.kubernetes.io/pool"]);
            group.node()["taints"] = json!([format!("{key}=platform:NoSchedule")]);
            if rng.bool() {
                group.declare_taint(key, "platform");
            }
        }
        lacking => {
            let (allocatable, requests) = match lacking {
                2 => (
                    json!({"memory": "6Gi"}),
                    json!({"memory": rng.pick(&["3200Mi", "6500Mi"])}),
                ),
                3 => (
                    json!({"cpu": "1400m"}),
                    json!({"cpu": rng.pick(&["800m", "1500m"])}),
                ),
                _ => (json!({"pods": 2}), json!({"cpu": "100m"})),
            };
            group.node()["byInstanceType"] = json!({"m5.large": {"allocatable": allocatable}});
            pod["containers"][0]["resources"]["requests"] = requests;
        }
    }
    draft.add_workload("hopeful", 0, pod);
    twice(draft, "hopeful", Vec::new(), rng)
}

fn more_than_predicted(draft: &mut Draft, rng: &mut Rng) -> Vec<Turn> {
    let mut pod = Draft::pod_for("richer", json!({"cpu": "1200m"}), rng);
    let group = draft.add_pool("richer", "r5.4xlarge", rng);
    group.spec["desired"] = json!(u32::from(rng.percent(25)));
    match rng.u32(0..5) {
        0 => {
            group.node()["labels"]["example.com/tier"] = json!("gold");
            pod["nodeSelector"]["example.com/tier"] = json!("gold");
            group.unpredictable = true;
        }
        1 => {
            group.declare_taint("example.com/retired", "true");
            group.unpredictable = true;
        }
        _ => {
            // Published nodes of this type have from 124,408 to 125,781 MiB.
            let memory = rng.u32(124_408..=125_781);
            let allocatable = json!({"memory": format!("{memory}Mi")});
            group.node()["byInstanceType"] = json!({"r5.4xlarge": {"allocatable": allocatable}});
            pod["containers"][0]["resources"]["requests"]["memory"] =
                json!(format!("{}Mi", memory - rng.u32(300..2000)));
        }
    }
    draft.add_workload("notebook", 0, pod);
    twice(draft, "notebook", Vec::new(), rng)
}

/// Add-ons finish a node some time after it is Ready, but within its time to start up.
fn late_labels_and_devices(draft: &mut Draft, rng: &mut Rng) -> Vec<Turn> {
    let (early, late) = (draft.time(rng.u32(5..50)), draft.time(rng.u32(50..110)));
    let label_after = if rng.bool() { &early } else { &late };
    let label = json!({"after": label_after, "labels": {"nvidia.com/gpu.product": "T4"}});
    let mut devices = vec![json!({"after": late, "resources": {GPU: 4}})];
    if rng.bool() {
        devices.insert(0, json!({"after": early, "resources": {GPU: 1}}));
    }
    for name in &["operator-a", "operator-b"][..rng.usize(1..=2)] {
        let group = draft.add_pool(name, "g4dn.12xlarge", rng);
        group.declare_label("nvidia.com/gpu.product", "T4");
        group.node()["late"] = json!([label]);
        group.node()["byInstanceType"] = json!({"g4dn.12xlarge": {"late": devices}});
        if rng.percent(30) {
            let taint = "startup-taint.cluster-autoscaler.kubernetes.io/driver:NoSchedule";
            group.node()["startupTaints"] = json!([{"taint": taint, "removedAfter": early}]);
        }
    }
    let mut pod = requesting(json!({GPU: rng.pick(&["1", "4"])}));
    pod["nodeSelector"] = json!({"nvidia.com/gpu.product": "T4"});
    draft.add_workload("train", 0, pod);
    twice(draft, "train", Vec::new(), rng)
}
