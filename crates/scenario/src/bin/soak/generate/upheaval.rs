//! What may happen in any run: scaling, restarts, outages and faults.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    Dice, batch,
    draft::{Draft, Turn, scale},
    fleet::{Group, ZONES},
    workload::{self, MOST_REPLICAS},
};

/// Faults that are there from the start.
pub fn opening(draft: &Draft, rng: &mut Rng) -> Vec<Value> {
    let mut steps = Vec::new();
    if rng.percent(8) {
        steps.push(clock(rng));
    }
    if rng.percent(40) {
        let up_to = draft.time(rng.pick(&[5, 20, 20, 60, 180]));
        steps.push(json!({"fault": {"variedBoots": {"upTo": up_to}}}));
    }
    if rng.percent(50) {
        let up_to = rng.pick(&["9s", "15s", "40s"]);
        steps.push(json!({"fault": {"slowZoneRetry": {"delay": "9s", "upTo": up_to}}}));
    }
    let first = &draft.groups[0];
    if first.spec["desired"] != 0 && rng.percent(8) {
        let instance = format!("{}-1", first.name);
        steps.push(json!({"cloud": {"kubeletStops": {"instance": instance}}}));
    }
    steps
}

pub fn turns(draft: &mut Draft, count: u32, rng: &mut Rng) -> Vec<Turn> {
    let mut updates = 0;
    let mut turns = Vec::new();
    for number in 0..count {
        let mut turn = turn(draft, number, rng);
        // AWS refuses a second update while one is under way.
        turn.retain(|step| {
            let is_update = ["instanceRefresh", "managedUpdate"]
                .iter()
                .any(|it| !step["cloud"][it].is_null());
            updates += u32::from(is_update);
            !is_update || updates == 1
        });
        // Short pauses land in the middle of things, and long ones let timers run out.
        let timeouts = if draft.default_timers {
            1_200_000
        } else {
            240_000
        };
        let longest = rng.pick(&[1_500, 8_000, 80_000, 80_000, timeouts]);
        turn.push(json!({"wait": format!("{}ms", rng.u32(100..longest))}));
        turns.push(turn);
    }
    turns
}

fn turn(draft: &mut Draft, number: u32, rng: &mut Rng) -> Turn {
    let pause = json!({"wait": format!("{}s", rng.u32(5..90))});
    let name = &draft.workloads[rng.usize(..draft.workloads.len())].clone();
    let is_deployment = |it: &Value| it["kind"] == "Deployment" && it["metadata"]["name"] == **name;
    match rng.u32(0..115) {
        48..50 => {
            let launches = json!({"group": draft.groups[0].name, "processes": ["Launch"]});
            vec![
                json!({"cloud": {"suspend": launches}}),
                scale(name, MOST_REPLICAS),
                pause,
                json!({"cloud": {"resume": launches}}),
            ]
        }
        50..80 => vec![json!({"cloud": cloud_event(draft.any_group(rng), rng)})],
        80..88 => vec![json!({"plimsoll": "restart"})],
        88..91 => vec![
            json!({"plimsoll": "stop"}),
            pause,
            json!({"plimsoll": "start"}),
        ],
        91..94 => vec![
            json!({"apiServer": "down"}),
            pause,
            json!({"apiServer": "up"}),
        ],
        94..97 => vec![json!({"lease": "down"}), pause, json!({"lease": "up"})],
        97..100 => {
            let pod = json!({"kind": "Deployment", "metadata": {"name": format!("late{number}")}});
            vec![json!({"bindLate": {"pod": pod, "after": rng.pick(&["0s", "1s"])}})]
        }
        100..103 if draft.objects.iter().any(is_deployment) => vec![workload::rollout(name, rng)],
        103..105 => vec![clock(rng), json!({"plimsoll": "restart"})],
        // Each of these misleads Plimsoll only if it then has something to decide.
        105..115 => vec![
            named_fault(draft, rng),
            scale(name, rng.u32(0..=MOST_REPLICAS)),
        ],
        _ => vec![scale(name, rng.u32(0..=MOST_REPLICAS))],
    }
}

fn named_fault(draft: &mut Draft, rng: &mut Rng) -> Value {
    let (lasts, count) = (draft.time(rng.u32(20..400)), rng.pick(&[1, 1, 2, 5]));
    let group = &draft.any_group(rng).name;
    let fault = match rng.u32(0..100) {
        0..5 => return clock(rng),
        5..30 => {
            let kinds =
                rng.pick::<&[&str]>(&[&[], &["Node"], &["Node"], &["Pod"], &["Node", "Pod"]]);
            return json!({"staleWatch": {"kinds": kinds, "for": lasts}});
        }
        30..42 => json!({"omitGroup": {"group": group, "count": count}}),
        42..46 => json!({"omitGroup": {"group": group, "for": lasts}}),
        46..64 => json!({"badBoots": {"group": group, "count": count, "defect": boot_defect(rng)}}),
        64..74 => json!({"badBoots": {"group": group, "for": lasts, "defect": boot_defect(rng)}}),
        _ => {
            let lasts = rng.bool().then_some(lasts);
            json!({"hurtNodes": {"group": group, "count": count, "for": lasts, "defect": passing_defect(rng)}})
        }
    };
    json!({"fault": fault})
}

fn clock(rng: &mut Rng) -> Value {
    json!({"clock": {rng.pick(&["ahead", "behind"]): rng.pick(&["0s", "5s", "45s", "2m", "20m", "3h"])}})
}

/// One that keeps pods off a node from its birth.
pub fn boot_defect(rng: &mut Rng) -> Value {
    match rng.u32(0..100) {
        0..10 => json!("cordoned"),
        10..30 => json!("notReady"),
        _ => passing_defect(rng),
    }
}

fn passing_defect(rng: &mut Rng) -> Value {
    match rng.u32(0..100) {
        0..35 => json!({"taint": rng.pick(&[
            "aws-node-termination-handler/rebalance-recommendation=x:NoSchedule",
            "example.com/unhealthy:NoSchedule",
            "node.kubernetes.io/network-unavailable:NoSchedule",
            "node.cilium.io/agent-not-ready=true:NoSchedule",
        ])}),
        35..65 => json!({"pressure": rng.pick(&["disk", "memory", "pid"])}),
        _ => json!("silent"),
    }
}

fn cloud_event(group: &Group, rng: &mut Rng) -> Value {
    let (name, lasts) = (&group.name, format!("{}s", rng.u32(20..400)));
    let moment = rng.pick(&["now", "beforeNextRead", "afterNextRead", "beforeNextWrite"]);
    match rng.u32(0..100) {
        0..4 => {
            let mut template = group.spec["launchTemplate"].clone();
            let other_type = rng.pick(&["m5.large", "m5.xlarge"]);
            // A DRA driver publishes on every node of its group, and could not on a type with no GPU.
            if name != batch::DRA_GROUP {
                template["instanceType"] = json!(other_type);
            }
            json!({"newTemplateVersion": {"group": name, "template": template}})
        }
        4..22 => json!({"noCapacity": {
            "group": name,
            "afterLaunching": rng.u32(0..3),
            "cause": rng.pick(&["capacity", "capacity", "quota", "subnetFull", "configuration", "silent"]),
            "status": rng.pick(&["Failed", "Failed", "Cancelled"]),
        }}),
        22..27 => json!({"noCapacity": {"zone": rng.pick(&ZONES), "for": lasts}}),
        27..39 => json!({"neverRegister": {"group": name, "for": lasts}}),
        39..45 => {
            json!({"slowLaunches": {"group": name, "delay": format!("{}s", rng.u32(30..300)), "for": lasts}})
        }
        45..53 => json!({"lateLaunch": {"group": name, "when": moment}}),
        53..57 => json!({"slowTermination": {"group": name, "delay": "4m", "for": lasts}}),
        57..64 => json!({"spotInterruption": {"group": name}}),
        64..72 => json!({"laggingReads": {"lag": format!("{}s", rng.u32(1..25)), "for": lasts}}),
        72..77 => {
            json!({"throttle": {"perSecond": rng.pick(&[0.0, 0.2, 1.0]), "burst": 2, "for": lasts}})
        }
        77..80 => json!({"outage": {"for": lasts}}),
        80..88 => json!({"writeTimesOut": {"group": name, "lost": rng.bool()}}),
        88..94 => {
            json!({"setDesired": {"group": name, "by": rng.pick(&[-1, 1, 2]), "when": moment}})
        }
        94..96 if group.spec["desired"] != 0 => {
            json!({"instanceRefresh": {"group": name, "warmup": "30s"}})
        }
        96..98 if !group.spec["managedNodeGroup"].is_null() => {
            json!({"managedUpdate": {"group": name, "pace": "1m"}})
        }
        _ => json!({"recover": {"group": name}}),
    }
}
