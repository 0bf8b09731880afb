//! The checker catches purchases with no cause, made twice, too large, or repeated in vain.

use plimsoll_model::{Interned, PodSpec};

use super::{
    assert_broke,
    promises::{WEB, sabotaged},
    sabotage::{Call, Sabotage},
    written,
};
use crate::{Promise, Run, Scenario};

pub(super) fn calling(scenario: &Scenario, calls: &'static [(u64, Call)]) -> Run {
    let sabotage = Sabotage {
        calls,
        ..Sabotage::default()
    };
    sabotaged(scenario, sabotage)
}

/// Flags that give other causes to buy, and faults that are over or that excuse nothing.
const SETTINGS: [(&str, &str); 7] = [
    ("", ""),
    ("--consolidate", ""),
    ("'--headroom=pods=1,cpu=100m'", ""),
    ("'--headroom=nodes=1,group=b'", ""),
    ("--enforce-node-group-min-size", ""),
    ("", "cloud: {noCapacity: {for: 1m}},"),
    ("", "cloud: {laggingReads: {lag: 25s}},"),
];

/// Four full nodes, and after ten minutes four more pods, whose nodes take three minutes to come.
fn burst(flag: &str, fault: &str) -> Scenario {
    let web = WEB.replace("replicas: 2", "replicas: 4");
    written(&format!(
        "flags: [{flag}]
aws: {{timing: {{boot: 3m}}, groups: {{a: {{desired: 4, max: 50}}, b: {{max: 50}}}}}}
objects: [{web}]
timeline: [{fault} at: 10m, scale: {{web: 8}}, wait: 5m]"
    ))
}

#[test]
fn buying_twice_is_caught_whatever_else_may_be_bought_for() {
    for (flag, fault) in SETTINGS {
        let run = calling(&burst(flag, fault), &[(660, Call::Grow("b", 4))]);
        assert_broke(&run, Promise::BuysOnce, "would hold every pending pod");
        assert_eq!(run.coverage.purchases_excused, 0);
    }
}

#[test]
fn buying_for_nothing_is_caught_whatever_else_may_be_bought_for() {
    for (flag, fault) in SETTINGS {
        let run = calling(&burst(flag, fault), &[(500, Call::Grow("b", 4))]);
        assert_broke(&run, Promise::BuysWhatHelps, "with no pod pending");
    }
}

#[test]
fn buying_twice_is_caught_during_a_drain() {
    let slow = "{kind: Deployment, metadata: {name: slow}, spec: {replicas: 2, template: {metadata: {annotations: {sim.plimsoll.dev/shutdown-time: 5m}}, spec: {terminationGracePeriodSeconds: 400, containers: [{resources: {requests: {cpu: 100m}}}]}}}}";
    let scenario = written(&format!(
        "aws: {{timing: {{boot: 3m}}, groups: {{a: {{desired: 2}}, b: {{max: 50}}}}}}
objects: [{slow}, {}]
timeline: [at: 11m, expect: {{total: {{evicted: 1}}}}, scale: {{web: 3}}, wait: 2m]",
        WEB.replace("replicas: 2", "replicas: 0")
    ));
    let run = calling(&scenario, &[(720, Call::Grow("b", 3))]);
    assert_broke(&run, Promise::BuysOnce, "would hold every pending pod");
}

#[test]
fn buying_far_too_much_is_caught() {
    let small = WEB
        .replace("1500m", "100m")
        .replace("replicas: 2", "replicas: 29");
    let scenario = written(&format!(
        "aws: {{groups: {{a: {{max: 50}}}}}}\nobjects: [{small}]\ntimeline: [wait: 5m]"
    ));
    let sabotage = Sabotage {
        pods: Some(|mut pod| {
            let mut spec = PodSpec::clone(&pod.spec);
            spec.requests.add_times(&pod.spec.requests, 14);
            pod.spec = Interned::new(spec);
            Some(pod)
        }),
        ..Sabotage::default()
    };
    assert_broke(
        &sabotaged(&scenario, sabotage),
        Promise::BuysWhatHelps,
        "far too much: 2 of its nodes would hold",
    );
}

#[test]
fn a_purchase_that_a_fault_accounts_for_is_excused_and_counted() {
    let scenario = burst(
        "",
        "at: 590s, cloud: {throttle: {perSecond: 9, burst: 99, for: 1m}},",
    );
    let run = calling(&scenario, &[(660, Call::Grow("b", 4))]);
    assert!(run.verdict.passed(), "{run}");
    assert_eq!(run.coverage.purchases_excused, 1);
    assert_eq!(run.coverage.excuses["throttle"], 1);
}

#[test]
fn buying_again_and_again_for_pods_that_no_node_helped_is_caught() {
    let scenario = written(&format!(
        "aws: {{groups: {{a: {{max: 50, launchTemplate: {{node: {{taints: ['example.com/team:NoSchedule']}}}}}}}}}}
objects: [{WEB}]
timeline: [wait: 30m]"
    ));
    const TWO: Call = Call::Grow("a", 2);
    let run = calling(&scenario, &[(240, TWO)]);
    assert!(run.verdict.passed(), "{run}");
    let run = calling(&scenario, &[(240, TWO), (260, TWO), (280, TWO)]);
    assert_broke(&run, Promise::BuysWhatHelps, "though none had helped");
}

#[test]
fn buying_useless_spares_again_and_again_is_caught() {
    let scenario = written(
        "flags: ['--headroom=nodes=2,group=a']
aws: {groups: {a: {max: 50}}}
timeline: [fault: {badBoots: {defect: cordoned}}, wait: 20m]",
    );
    const TWO: Call = Call::Grow("a", 2);
    let run = calling(&scenario, &[]);
    assert!(run.verdict.passed(), "{run}");
    let run = calling(
        &scenario,
        &[(200, TWO), (270, TWO), (340, TWO), (410, TWO), (480, TWO)],
    );
    assert_broke(&run, Promise::BuysWhatHelps, "were useless");
}
