//! `compare`, on a scenario whose savings can be worked out by hand.

use std::fs;

use insta::assert_snapshot;
use serde_json::Value;

use crate::process::plimsoll;

/// Each pod has an m5.xlarge to itself, where three would share an m5.2xlarge. One group never has
/// a pod. Half of the pods go after ten minutes.
pub const SCENARIO: &str = "
version: 1
name: shop
aws:
  groups:
    general: {launchTemplate: {instanceType: m5.xlarge}}
    idle: {min: 1, max: 1, launchTemplate: {instanceType: t3.small}}
objects:
  - {kind: Deployment, metadata: {name: web}, spec: {replicas: 6, template: {spec: {containers: [{resources: {requests: {cpu: 2500m}}}]}}}}
timeline:
  - until: {pods: {web: {running: 6}}}
    within: 2h
  - wait: 10m
  - expect: {groups: {general: {desired: 6}}}
  - scale: {web: 3}
  - wait: 50m
";

fn compare(args: &[&str]) -> String {
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join("shop.yaml"), SCENARIO).unwrap();
    let output = plimsoll(home.path())
        .args(["compare", "shop.yaml"])
        .args(args)
        .output()
        .unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
    String::from_utf8(output.stdout).unwrap()
}

const SETS: [&str; 4] = [
    "--with",
    "--scale-down-unneeded-time 2m --scale-down-delay-after-add=0s",
    "--with",
    "--max-nodes-total=3",
];

#[test]
fn one_table_shows_each_set_and_says_which_only_looks_cheap() {
    assert_snapshot!("table", compare(&SETS));
}

#[test]
fn every_run_lasts_as_long_whatever_it_waits_for_and_however_many_play_at_once() {
    let json = |more: &[&str]| -> Value {
        serde_json::from_str(&compare(&[&SETS[..], &["-o", "json"], more].concat())).unwrap()
    };
    let all = json(&["--jobs=3"]);
    assert_eq!(all, json(&["--jobs=1"]));
    let idle = 0.0208 * all["seconds"].as_f64().unwrap() / 3600.0;
    for run in all["runs"].as_array().unwrap() {
        assert!(
            (run["costByGroup"]["idle"].as_f64().unwrap() - idle).abs() < 1e-6,
            "{run}"
        );
    }
    // Three nodes go eight minutes sooner.
    let saving =
        all["runs"][0]["cost"].as_f64().unwrap() - all["runs"][1]["cost"].as_f64().unwrap();
    assert!(
        (saving - 3.0 * 0.192 * 8.0 / 60.0).abs() < 0.005,
        "{saving}"
    );
}

#[test]
fn a_group_can_be_added() {
    let all: Value = serde_json::from_str(&compare(&[
        "--add-group",
        "m5.2xlarge,spot",
        "--with",
        "--expander=price",
        "-o",
        "json",
    ]))
    .unwrap();
    let last = &all["runs"][3];
    assert_eq!(
        last["flags"],
        "--add-group=m5.2xlarge,spot --expander=price"
    );
    assert!(
        last["costByGroup"]["general"] == 0.0
            && last["costByGroup"]["added-m5-2xlarge-spot"].as_f64() > Some(0.0),
        "{last}"
    );
}

#[test]
fn suggest_finds_the_larger_type_and_the_needless_minimum() {
    assert_snapshot!("suggestions", compare(&["--suggest"]));
}
