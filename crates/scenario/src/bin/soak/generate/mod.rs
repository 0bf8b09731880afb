//! A random scenario: a fleet, workloads, a spell of upheaval with up to two special situations,
//! and then calm in which all must settle.

mod batch;
mod brakes;
mod draft;
mod fleet;
mod next_node;
mod upheaval;
mod waiting;
mod workload;

use fastrand::Rng;
use plimsoll_fake_asg::spec::Quirks;
use plimsoll_scenario::{Scenario, VERSION};
use serde_json::{Map, Value, json};

use self::{
    draft::{Draft, Turn},
    fleet::Group,
};

trait Dice {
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

/// In seconds. Long enough for all backoff to end, and for the checker then to notice a neglected
/// pod or an idle node.
const CALM: u32 = 20 * 60;

/// In seconds: for how long Plimsoll must have done nothing for a run to have settled.
const QUIET: u32 = 15 * 60;

/// In seconds. At the first, a dozen nodes of different ages leave no quiet between their replacements.
const MAX_AGES: [u32; 2] = [3 * QUIET, 12 * QUIET];

/// One seed in so many is of a batch cluster, with one of those situations alone.
const BATCH_EVERY: u64 = 25;

/// A name, and what adds the situation's groups and workloads and returns its turns.
type Situation = (&'static str, fn(&mut Draft, &mut Rng) -> Vec<Turn>);

fn situations() -> impl Iterator<Item = Situation> {
    [brakes::ALL, next_node::ALL, waiting::ALL]
        .concat()
        .into_iter()
}

pub fn scenario(seed: u64) -> Scenario {
    let rng = &mut Rng::with_seed(seed);
    let mut draft = cluster(rng);
    let mut chosen: Vec<_> = situations().collect();
    rng.shuffle(&mut chosen);
    chosen.truncate(rng.pick(&[0, 0, 0, 1, 1, 1, 1, 1, 1, 2]));
    if seed % BATCH_EVERY == BATCH_EVERY - 1 {
        chosen = vec![batch::ALL[(seed / BATCH_EVERY) as usize % batch::ALL.len()]];
    }
    let mut stories: Vec<_> = chosen.iter().map(|(_, add)| add(&mut draft, rng)).collect();
    let turns = if chosen.is_empty() {
        rng.u32(4..=12)
    } else {
        rng.u32(0..=8)
    };
    stories.push(upheaval::turns(&mut draft, turns, rng));

    let mut timeline = upheaval::opening(&draft, rng);
    timeline.append(&mut draft.opening);
    timeline.extend(draft::interleave(stories, rng));
    let max_age = MAX_AGES[seed as usize % MAX_AGES.len()];
    let mut flags = flags(&draft, max_age, rng);
    let keeps_rolling =
        max_age == MAX_AGES[0] && flags.iter().any(|it| it.starts_with("--max-node-age"));
    timeline.extend(calm(&draft, keeps_rolling));
    match rng.u32(0..100) {
        0..4 => flags.push("--headroom=pods=2,cpu=500m,memory=256Mi".into()),
        4..7 => flags.push(format!("--headroom=nodes=1,group={}", draft.groups[0].name)),
        7..47 => timeline.extend(emptying(&draft, &timeline)),
        _ => {}
    }
    let groups = |wanted: fn(&&Group) -> bool| -> Vec<_> {
        draft
            .groups
            .iter()
            .filter(wanted)
            .map(|it| &it.name)
            .collect()
    };
    let scenario = json!({ "version": VERSION,
        "name": "soak",
        "description": chosen.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(" "),
        "seed": seed,
        "flags": flags,
        "aws": account(&draft.groups, rng),
        "foreign": groups(|it| it.foreign),
        "unpredictable": groups(|it| it.unpredictable),
        "kubernetes": {"watchLag": rng.pick(&["10ms", "10ms", "300ms", "2s"]), "scoring": rng.pick(&["LeastAllocated", "LeastAllocated", "MostAllocated"])},
        "draDrivers": draft.dra_drivers,
        "objects": draft.objects,
        "timeline": timeline,
    });
    serde_json::from_value(scenario).expect("the generator writes valid scenarios")
}

fn cluster(rng: &mut Rng) -> Draft {
    let size = fleet::size(rng);
    let workloads: Vec<_> = (0..rng.usize(1..=4) + size / 6)
        .map(|index| format!("app{index}"))
        .collect();
    let mut objects = workload::furniture(rng);
    objects.extend(
        workloads
            .iter()
            .flat_map(|name| workload::workload(name, rng)),
    );
    let priorities = "{40: [preferred], 30: [group-b], 20: [group-a], 10: [group-c, fallback]}";
    let metadata =
        json!({"name": "cluster-autoscaler-priority-expander", "namespace": "kube-system"});
    objects.push(
        json!({"kind": "ConfigMap", "metadata": metadata, "data": {"priorities": priorities}}),
    );
    Draft {
        groups: (0..size).map(|index| fleet::group(index, rng)).collect(),
        objects,
        workloads,
        default_timers: rng.percent(4),
        ..Draft::default()
    }
}

fn account(groups: &[Group], rng: &mut Rng) -> Value {
    let mut aws = json!({
        "groups": groups.iter().map(|group| (group.name.clone(), group.spec.clone())).collect::<Map<_, _>>(),
        "timing": {"reaction": rng.pick(&["2s", "6s", "20s"]), "terminating": rng.pick(&["5s", "30s"]), "call": rng.pick(&["0s", "200ms"])},
        "quirks": Quirks { short_pages: rng.percent(5), ..Quirks::random(rng) },
    });
    if rng.bool() {
        aws["deniedActions"] = json!([]);
    }
    aws
}

fn flags(draft: &Draft, max_age: u32, rng: &mut Rng) -> Vec<String> {
    let timers = TIMERS.iter().filter(|_| !draft.default_timers);
    let mut flags: Vec<_> = timers.map(|flag| flag.to_string()).collect();
    let expander = rng.pick(&[
        "least-waste",
        "least-nodes",
        "most-pods",
        "random",
        "priority",
        "price",
        "cluster-cost",
        "priority,least-waste",
    ]);
    flags.push(format!("--expander={expander}"));
    let max_age = format!("--max-node-age={}", draft.time(max_age));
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
        (8, "--repair-nodes"),
        (8, "--replace-outdated-nodes"),
        (8, "--let-jobs-finish"),
        (8, "--replace-interrupted-nodes"),
        (4, &max_age),
        (8, "--surge-before-eviction"),
        (5, "--set-pod-deletion-cost"),
        (50, "--consolidation-move-cost=0"),
    ];
    flags.extend(
        optional
            .into_iter()
            .filter(|(chance, _)| rng.percent(*chance))
            .map(|(_, flag)| flag.into()),
    );
    for flag in &draft.flags {
        flags.retain(|it| it.split('=').next() != flag.split('=').next());
        flags.push(flag.clone());
    }
    flags
}

fn calm(draft: &Draft, keeps_rolling: bool) -> Vec<Value> {
    let mut steps = vec![json!({"cloud": {"recover": {}}})];
    steps.extend(draft.lasting.iter().cloned());
    steps.push(draft.wait(CALM));
    if keeps_rolling {
        steps.push(draft.wait(MAX_AGES[0] + QUIET));
    } else if !draft.retries_for_ever {
        let (quiet, within) = (draft.time(QUIET), draft.time(4 * 3600));
        steps.push(json!({"until": {"quietFor": quiet}, "within": within}));
    }
    steps
}

/// With the work gone, nothing may be left above any minimum: no node, and no forgotten demand.
fn emptying(draft: &Draft, earlier: &[Value]) -> Vec<Value> {
    // Nothing can show that an instance is idle while Nodes misstate which instance is theirs.
    let misnames = |step: &Value| {
        ["badBoots", "hurtNodes"].iter().any(|fault| {
            let defect = &step["fault"][fault]["defect"];
            defect == "twin" || defect.get("providerId").is_some()
        })
    };
    if earlier
        .iter()
        .any(|step| step.get("bindLate").is_some() || misnames(step))
    {
        return Vec::new();
    }
    let sizes: Map<_, _> = (draft.workloads.iter())
        .map(|name| (name.clone(), json!(0)))
        .collect();
    // A rollout that can launch nothing never ends, and its group does not shrink meanwhile.
    let may_be_updating = |group: &Group| {
        let updates = |step: &Value| {
            ["instanceRefresh", "managedUpdate"]
                .iter()
                .any(|it| step["cloud"][it]["group"] == group.name)
        };
        !draft.lasting.is_empty() && earlier.iter().any(updates)
    };
    // Its DaemonSet alone puts each node above the utilization threshold.
    let is_loaded = |group: &Group| {
        group.name == "queue"
            && draft
                .objects
                .iter()
                .any(|it| it["metadata"]["name"] == "cache")
    };
    // Another writer's demand is not taken back, and where no instance joins there is no node to remove.
    let is_raised_in_vain = |group: &Group| {
        let is_of_group = |event: &&Value| event["group"] == group.name;
        let of_group =
            |kind| (earlier.iter().map(move |it| &it["cloud"][kind])).filter(is_of_group);
        let version = of_group("newTemplateVersion").next_back();
        version.is_some_and(|it| it["template"]["node"]["neverRegisters"] == true)
            && of_group("setDesired").next().is_some()
    };
    let ours = (draft.groups.iter()).filter(|it| {
        !it.foreign
            && !may_look_foreign(it, earlier)
            && !may_be_updating(it)
            && !is_loaded(it)
            && !is_raised_in_vain(it)
    });
    let floors = ours.map(|group| {
        // A last instance of weight two cannot be ended to reach a minimum of one.
        let leeway = u64::from(
            group.spec["mixedInstancesPolicy"]["overrides"][0]["weightedCapacity"].is_number(),
        );
        let floor = group.spec["min"].as_u64().unwrap_or(0) * (1 + leeway);
        (group.name.clone(), json!({"desired": format!("..{floor}")}))
    });
    vec![
        json!({"scale": sizes}),
        json!({"until": {"groups": floors.collect::<Map<_, _>>()}, "within": draft.time(30 * 60)}),
    ]
}

/// Whether the group may hold instances that somebody else asked for, and never have shown a Node.
fn may_look_foreign(group: &Group, steps: &[Value]) -> bool {
    let any = |is: &dyn Fn(&Value) -> bool| steps.iter().any(is);
    let names_it = |fields: &Value| fields["group"] == group.name;
    let is_raised = |step: &Value| names_it(&step["cloud"]["setDesired"]);
    let keeps_nodes_away = |step: &Value| {
        let (cloud, boots) = (&step["cloud"], &step["fault"]["badBoots"]);
        names_it(&cloud["neverRegister"])
            || cloud["newTemplateVersion"]["template"]["node"]["neverRegisters"] == true
            || boots["defect"] == "silent" && (names_it(boots) || boots["group"].is_null())
    };
    group.spec["desired"] == 0 && any(&is_raised) && any(&keeps_nodes_away)
}

#[cfg(test)]
mod tests {
    use plimsoll_scenario::{parse, simulate};

    use super::*;

    #[test]
    fn a_saved_scenario_is_valid_and_is_the_one_that_ran() {
        for seed in 0..300 {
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

    #[test]
    fn every_situation_and_named_fault_comes_up() {
        let texts: Vec<_> = (0..300)
            .map(|seed| scenario(seed).to_yaml().unwrap())
            .collect();
        let faults = [
            "variedBoots",
            "slowZoneRetry",
            "badBoots",
            "hurtNodes",
            "omitGroup",
            "staleWatch",
            "clock:",
            "foreign:",
        ];
        let all = situations().chain(batch::ALL.iter().copied());
        for name in all.map(|(name, _)| name).chain(faults) {
            assert!(texts.iter().any(|text| text.contains(name)), "{name}");
        }
    }
}
