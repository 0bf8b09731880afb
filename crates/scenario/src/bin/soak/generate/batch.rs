//! Situations of batch clusters: ProvisioningRequests, and pods that claim GPUs.

use fastrand::Rng;
use serde_json::json;

use super::{
    Dice, Situation,
    draft::{Draft, Turn, scale},
    workload::requesting,
};

pub const DRA_GROUP: &str = "claimed";

pub const ALL: &[Situation] = &[
    ("provisioning-request", provisioning_request),
    ("resource-claims", resource_claims),
];

/// A request for several nodes, of which AWS may have only some. Its job may never come.
fn provisioning_request(draft: &mut Draft, rng: &mut Rng) -> Vec<Turn> {
    draft.add_pool("queued", "m5.large", rng);
    draft.flags.push("--enable-provisioning-requests".into());
    let (count, pod) = (
        rng.u32(2..=5),
        Draft::pod_for("queued", json!({"cpu": "1500m"}), rng),
    );
    let template =
        json!({"kind": "PodTemplate", "metadata": {"name": "member"}, "template": {"spec": pod}});
    let job = draft.add_workload("members", 0, pod);
    job["spec"]["template"]["metadata"]["annotations"] =
        json!({"autoscaling.x-k8s.io/consume-provisioning-request": "gang"});
    let spec = json!({
        "provisioningClassName": "best-effort-atomic-scale-up.autoscaling.x-k8s.io",
        "podSets": [{"podTemplateRef": {"name": "member"}, "count": count}],
    });
    let request =
        json!({"kind": "ProvisioningRequest", "metadata": {"name": "gang"}, "spec": spec});
    let mut asking = vec![json!({"apply": [request]}), json!({"apply": [template]})];
    if rng.percent(50) {
        let shortage = json!({"group": "queued", "afterLaunching": rng.u32(0..count)});
        asking.insert(0, json!({"cloud": {"noCapacity": shortage}}));
    }
    asking.push(draft.wait(rng.u32(30..400)));
    let running = vec![
        scale("members", rng.pick(&[0, count])),
        draft.wait(rng.u32(10..400)),
    ];
    vec![
        asking,
        running,
        vec![json!({"delete": ["ProvisioningRequest/gang"]})],
    ]
}

/// Only a DRA driver offers the group's GPUs, some time after each node is Ready.
fn resource_claims(draft: &mut Draft, rng: &mut Rng) -> Vec<Turn> {
    let (instance_type, count) = rng.pick(&[("g5.xlarge", 1), ("g5.12xlarge", 4)]);
    draft.add_pool(DRA_GROUP, instance_type, rng).node()["allocatable"] =
        json!({"nvidia.com/gpu": "0"});
    let (driver, after) = ("gpu.nvidia.com", rng.pick(&["0s", "20s", "60s"]));
    let device = json!({"attributes": {"type": {"string": "gpu"}}});
    (draft.dra_drivers).push(
        json!({"group": DRA_GROUP, "driver": driver, "count": count, "after": after, "device": device}),
    );
    let selector =
        json!({"cel": {"expression": format!("device.attributes['{driver}'].type == 'gpu'")}});
    let request = json!({"name": "gpu", "exactly": {"deviceClassName": driver}});
    draft.objects.extend([
        json!({"kind": "DeviceClass", "metadata": {"name": driver}, "spec": {"selectors": [selector]}}),
        json!({"kind": "ResourceClaimTemplate", "metadata": {"name": "gpu"},
               "spec": {"spec": {"devices": {"requests": [request]}}}}),
    ]);
    let mut pod = requesting(json!({"cpu": "500m"}));
    pod["nodeSelector"] = json!({"pool": DRA_GROUP});
    pod["resourceClaims"] = json!([{"name": "gpu", "resourceClaimTemplateName": "gpu"}]);
    draft.add_workload("claimants", 0, pod);
    let turn = |_| {
        vec![
            scale("claimants", rng.u32(1..=6)),
            draft.wait(rng.u32(30..400)),
        ]
    };
    (0..2).map(turn).collect()
}
