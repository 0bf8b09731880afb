//! The changes that might make a scenario cheaper. Only playing them tells.

use std::{collections::BTreeSet, time::Duration};

use plimsoll_fake_asg::spec::Account;
use plimsoll_flags::Config;

use super::{ADD_GROUP, MIN_SIZE, instance_type};
use crate::{Measured, Scenario};

const SIZES: [&str; 9] = [
    "medium", "large", "xlarge", "2xlarge", "4xlarge", "8xlarge", "9xlarge", "16xlarge", "18xlarge",
];
const HIGHER_THRESHOLD: f64 = 0.7;
const SHORT_WAIT: Duration = Duration::from_mins(2);

/// What a change works on. Changes to different levers can be combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Lever {
    NodeChoice,
    Consolidation,
    Threshold,
    Timers,
    LocalStorage,
    Minimums,
}

/// Each change as [`Scenario::with_changes`] takes it. `run` is of the scenario as it is.
pub fn worth_trying(scenario: &Scenario, run: &Measured) -> Vec<(Lever, Vec<String>)> {
    let flags = scenario.command_line();
    let (Ok(config), Ok(account)) = (plimsoll_flags::parse(&flags), Account::new(&scenario.aws))
    else {
        return Vec::new();
    };
    let mut changes = settings(scenario, &config);
    // Priorities are a policy, so cost only breaks their ties.
    let has_priorities = (plimsoll_flags::pairs(&flags).0.iter())
        .any(|(name, chain)| *name == "expander" && chain.contains("priority"));
    let by_cost = format!(
        "--expander={}cluster-cost",
        if has_priorities { "priority," } else { "" }
    );
    let by_cost = (!config.planner_options.cluster_cost).then_some(by_cost);
    if account.groups.len() > 1 {
        changes.extend(by_cost.clone().map(|flag| (Lever::NodeChoice, vec![flag])));
    }
    for group in other_sizes(&account, run) {
        changes.push((
            Lever::NodeChoice,
            [group].into_iter().chain(by_cost.clone()).collect(),
        ));
    }
    // A minimum that the group never came down to kept nothing.
    let was_at = |name: &str, min| {
        (run.series.iter()).any(|it| it.groups.get(name).is_some_and(|it| it.desired <= min))
    };
    let minimums: Vec<_> = (account.groups.iter())
        .filter(|(name, group)| group.min > 0 && was_at(name, group.min))
        .map(|(name, _)| format!("{MIN_SIZE}={name}=0"))
        .collect();
    changes.extend((!minimums.is_empty()).then_some((Lever::Minimums, minimums)));
    changes
}

fn settings(scenario: &Scenario, config: &Config) -> Vec<(Lever, Vec<String>)> {
    let shrink = &config.planner.shrink;
    let has_local_storage = scenario
        .manifests()
        .filter(|it| it.kind() != "DaemonSet")
        .any(|manifest| {
            let object = manifest.completed();
            let lists = ["/spec/volumes", "/spec/template/spec/volumes"]
                .map(|at| object.pointer(at)?.as_array());
            let mut volumes = lists.into_iter().flatten().flatten();
            volumes.any(|it| {
                it["hostPath"].is_object()
                    || it["emptyDir"].is_object() && it["emptyDir"]["medium"] != "Memory"
            })
        });
    let timers = [
        ("scale-down-unneeded-time", shrink.unneeded_time),
        ("scale-down-delay-after-add", shrink.delay_after_add),
    ];
    let timers = (timers.iter().filter(|(_, time)| *time > SHORT_WAIT))
        .map(|(name, _)| format!("--{name}={}", plimsoll_model::GoDuration(SHORT_WAIT)));
    let only_if = |worth: bool, flag: &str| Vec::from_iter(worth.then(|| flag.to_owned()));
    let threshold = format!("--scale-down-utilization-threshold={HIGHER_THRESHOLD}");
    let mut changes = vec![
        (
            Lever::Consolidation,
            only_if(!shrink.consolidation.enabled, "--consolidate"),
        ),
        (
            Lever::Threshold,
            only_if(shrink.utilization_threshold < HIGHER_THRESHOLD, &threshold),
        ),
        (Lever::Timers, timers.collect()),
        (
            Lever::LocalStorage,
            only_if(
                shrink.skip_local_storage && has_local_storage,
                "--skip-nodes-with-local-storage=false",
            ),
        ),
    ];
    changes.retain(|(_, words)| !words.is_empty());
    changes
}

/// Groups like the most expensive, a size larger and a size smaller, unless some group has that type.
fn other_sizes(account: &Account, run: &Measured) -> Vec<String> {
    let types = |group| {
        account
            .offers(group)
            .into_iter()
            .map(|offer| offer.instance_type)
    };
    let in_use: BTreeSet<_> = account.groups.values().flat_map(types).collect();
    let costliest = (run.cost_by_group.iter()).max_by(|a, b| a.1.total_cmp(b.1));
    let model =
        costliest.and_then(|(name, _)| Some((name, types(account.groups.get(name)?).next()?)));
    let Some((group, (family, size))) = model
        .as_ref()
        .and_then(|(name, it)| Some((name, it.split_once('.')?)))
    else {
        return Vec::new();
    };
    let Some(place) = SIZES.iter().position(|known| *known == size) else {
        return Vec::new();
    };
    let known = |size: &&str| {
        Some(format!("{family}.{size}")).filter(|name| instance_type(account, name).is_some())
    };
    let neighbours = [
        SIZES[place + 1..].iter().find_map(known),
        SIZES[..place].iter().rev().find_map(known),
    ];
    (neighbours.into_iter().flatten())
        .filter(|name| !in_use.contains(name))
        .map(|name| format!("{ADD_GROUP}={name},like={group}"))
        .collect()
}
