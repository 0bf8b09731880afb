//! A random scenario: a fleet, workloads, a spell of upheaval, and then calm in which all must settle.

use fastrand::Rng;
use plimsoll_fake_asg::spec::Quirks;
use plimsoll_scenario::{Scenario, VERSION};
use serde_json::{Map, Value, json};

use crate::{
    fleet::{self, Group, ZONES},
    workload::{self, MOST_REPLICAS},
};

pub trait Dice {
    fn percent(&mut self, chance: u32) -> bool;
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T;
}

impl Dice for Rng {
    fn percent(&mut self, chance: u32) -> bool {
        self.u32(0..100) < chance
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.usize(..choices.len())]
    }
}

/// Short deadlines, so that every timer comes round within a short run.
const TIMERS: [&str; 9] = [
    "--max-node-provision-time=3m",
    "--max-node-startup-time=2m",
    "--initial-node-group-backoff-duration=1m",
    "--max-node-group-backoff-duration=3m",
    "--scale-down-unneeded-time=1m",
    "--scale-down-unready-time=3m",
    "--scale-down-delay-after-add=1m",
    "--unremovable-node-recheck-timeout=2m",
    "--consolidation-min-node-age=2m",
];

/// Long enough for all backoff to end, and for the checker then to notice a neglected pod.
const CALM: &str = "15m";

pub fn scenario(seed: u64) -> Scenario {
    let rng = &mut Rng::with_seed(seed);
    let groups: Vec<_> = (0..rng.usize(1..=3))
        .map(|index| fleet::group(index, rng))
        .collect();
    let workloads: Vec<_> = (0..rng.usize(1..=4))
        .map(|index| format!("app{index}"))
        .collect();
    let mut objects = workload::furniture(rng);
    objects.extend(
        workloads
            .iter()
            .flat_map(|name| workload::workload(name, rng)),
    );
    let priorities = "{30: [group-b], 20: [group-a], 10: [group-c]}";
    let metadata =
        json!({"name": "cluster-autoscaler-priority-expander", "namespace": "kube-system"});
    objects.push(
        json!({"kind": "ConfigMap", "metadata": metadata, "data": {"priorities": priorities}}),
    );

    let mut aws = json!({
        "groups": groups.iter().map(|group| (group.name.clone(), group.spec.clone())).collect::<Map<_, _>>(),
        "timing": {"reaction": rng.pick(&["2s", "6s", "20s"]), "terminating": rng.pick(&["5s", "30s"]), "call": rng.pick(&["0s", "200ms"])},
        "quirks": Quirks { short_pages: rng.percent(5), ..Quirks::random(rng) },
    });
    if rng.bool() {
        aws["deniedActions"] = json!([]);
    }
    let (mut flags, mut timeline) = (flags(rng), timeline(&groups, &workloads, rng));
    match rng.u32(0..100) {
        0..4 => flags.push("--headroom=pods=2,cpu=500m,memory=256Mi".into()),
        4..7 => flags.push(format!("--headroom=nodes=1,group={}", groups[0].name)),
        7..47 => timeline.extend(emptying(&groups, &workloads, &timeline)),
        _ => {}
    }
    let scenario = json!({ "version": VERSION,
        "name": "soak",
        "seed": seed,
        "flags": flags,
        "aws": aws,
        "kubernetes": {"watchLag": rng.pick(&["10ms", "10ms", "300ms", "2s"]), "scoring": rng.pick(&["LeastAllocated", "LeastAllocated", "MostAllocated"])},
        "objects": objects,
        "timeline": timeline,
    });
    serde_json::from_value(scenario).expect("the generator writes valid scenarios")
}

fn flags(rng: &mut Rng) -> Vec<String> {
    let mut flags = TIMERS.map(String::from).to_vec();
    let expander = rng.pick(&[
        "least-waste",
        "least-nodes",
        "most-pods",
        "random",
        "priority",
        "price",
        "priority,least-waste",
    ]);
    flags.push(format!("--expander={expander}"));
    let optional = [
        (25, "--consolidate"),
        (25, "--balance-similar-node-groups"),
        (30, "--aws-protect-during-withdrawal"),
        (40, "--max-drain-parallelism=3"),
        (40, "--scale-down-utilization-threshold=0.8"),
        (10, "--max-nodes-total=8"),
        (10, "--enforce-node-group-min-size"),
        (10, "--cordon-node-before-terminating=false"),
        (5, "--spare-sole-replicas"),
    ];
    flags.extend(
        optional
            .into_iter()
            .filter(|(chance, _)| rng.percent(*chance))
            .map(|(_, flag)| flag.into()),
    );
    flags
}

fn timeline(groups: &[Group], workloads: &[String], rng: &mut Rng) -> Vec<Value> {
    let mut steps = Vec::new();
    if groups[0].spec["desired"] != 0 && rng.percent(8) {
        steps.push(
            json!({"cloud": {"kubeletStops": {"instance": format!("{}-1", groups[0].name)}}}),
        );
    }
    for turn in 0..rng.u32(4..=12) {
        let pause = json!({"wait": format!("{}s", rng.u32(5..90))});
        let name = &workloads[rng.usize(..workloads.len())];
        match rng.u32(0..100) {
            0..48 => steps.push(json!({"scale": {name: rng.u32(0..=MOST_REPLICAS)}})),
            48..50 => {
                let launches = json!({"group": groups[0].name, "processes": ["Launch"]});
                steps.extend([
                    json!({"cloud": {"suspend": launches}}),
                    json!({"scale": {name: MOST_REPLICAS}}),
                    pause,
                    json!({"cloud": {"resume": launches}}),
                ]);
            }
            50..80 => steps.push(json!({"cloud": fault(&groups[rng.usize(..groups.len())], rng)})),
            80..88 => steps.push(json!({"plimsoll": "restart"})),
            88..91 => steps.extend([
                json!({"plimsoll": "stop"}),
                pause,
                json!({"plimsoll": "start"}),
            ]),
            91..94 => steps.extend([
                json!({"apiServer": "down"}),
                pause,
                json!({"apiServer": "up"}),
            ]),
            94..97 => steps.extend([json!({"lease": "down"}), pause, json!({"lease": "up"})]),
            _ => {
                let pod =
                    json!({"kind": "Deployment", "metadata": {"name": format!("late{turn}")}});
                steps.push(json!({"bindLate": {"pod": pod, "after": rng.pick(&["0s", "1s"])}}));
            }
        }
        // Short pauses land in the middle of things, and long ones let timers run out.
        let longest = rng.pick(&[1_500, 8_000, 80_000, 80_000, 240_000]);
        steps.push(json!({"wait": format!("{}ms", rng.u32(100..longest))}));
    }
    // AWS refuses a second update while one is under way.
    let mut updates = 0;
    steps.retain(|step| {
        let is_update = ["instanceRefresh", "managedUpdate"]
            .iter()
            .any(|it| !step["cloud"][it].is_null());
        updates += u32::from(is_update);
        !is_update || updates == 1
    });
    steps.push(json!({"cloud": {"recover": {}}}));
    steps.push(json!({"wait": "9m"}));
    steps.push(json!({"until": {"quietFor": CALM}, "within": "4h"}));

    steps
}

/// With the work gone, nothing may be left above any minimum: no node, and no forgotten demand.
fn emptying(groups: &[Group], workloads: &[String], earlier: &[Value]) -> Vec<Value> {
    if earlier.iter().any(|step| step.get("bindLate").is_some()) {
        return Vec::new();
    }
    let sizes: Map<_, _> = workloads
        .iter()
        .map(|name| (name.clone(), json!(0)))
        .collect();
    let floors = groups.iter().map(|group| {
        // A last instance of weight two cannot be ended to reach a minimum of one.
        let leeway = u64::from(
            group.spec["mixedInstancesPolicy"]["overrides"][0]["weightedCapacity"].is_number(),
        );
        let floor = group.spec["min"].as_u64().unwrap_or(0) * (1 + leeway);
        (group.name.clone(), json!({"desired": format!("..{floor}")}))
    });
    vec![
        json!({"scale": sizes}),
        json!({"until": {"groups": floors.collect::<Map<_, _>>()}, "within": "30m"}),
    ]
}

fn fault(group: &Group, rng: &mut Rng) -> Value {
    let (name, lasts) = (&group.name, format!("{}s", rng.u32(20..400)));
    let moment = rng.pick(&["now", "beforeNextRead", "afterNextRead", "beforeNextWrite"]);
    match rng.u32(0..100) {
        0..4 => {
            let mut template = group.spec["launchTemplate"].clone();
            template["instanceType"] = json!(rng.pick(&["m5.large", "m5.xlarge"]));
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

#[cfg(test)]
mod tests {
    use plimsoll_scenario::{parse, simulate};

    use super::*;

    #[test]
    fn a_saved_scenario_is_valid_and_is_the_one_that_ran() {
        for seed in 0..60 {
            let generated = scenario(seed);
            let saved = parse("saved", &generated.to_yaml().unwrap())
                .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            assert_eq!(saved, [generated]);
        }
    }

    #[test]
    fn a_seed_gives_the_same_run_every_time() {
        for seed in 0..8 {
            assert_eq!(simulate(&scenario(seed)), simulate(&scenario(seed)));
        }
    }
}
