//! Reading scenario files, good and bad.

use serde_json::json;

use super::written;
use crate::{Rig, Step, parse};

const WEB: &str = "objects: [{kind: Deployment, metadata: {name: web}}]\n";

#[test]
fn a_mistake_is_one_line_with_its_place_and_cause() {
    let cases = [
        ("timelime: []", ["test.yaml:3", "timeline"]),
        (
            "timeline:\n  - wait: 5s\n  - scael: {web: 1}",
            ["test.yaml:5", "scale"],
        ),
        (
            "timeline:\n  - wait: soon",
            ["test.yaml:4", "not a duration"],
        ),
        (
            "timeline:\n  - until: {}",
            ["test.yaml:4", "`until` and `within` go together"],
        ),
        (
            "timeline:\n  - wait: 1s\n    plimsoll: kill",
            ["test.yaml", "exactly one thing"],
        ),
        (
            "expect: {total: {nodes: 4..2}}",
            ["test.yaml:3", "not a count"],
        ),
        ("flags: [--expander=cheapest]", ["flags", "cheapest"]),
        (
            "aws: {groups: {spot: {}}}\nexpect: {groups: {sopt: {}}}",
            ["expect", "did you mean `spot`"],
        ),
        (
            &format!("{WEB}timeline: [scale: {{wbe: 1}}]"),
            ["step 1", "no workload `wbe`"],
        ),
        (
            &format!("{WEB}timeline: [scale: {{web: 4000000000}}]"),
            ["step 1", "more than the limit"],
        ),
        ("objects: [{kind: Pod}]", ["test.yaml:3", "metadata.name"]),
        (
            "objects: [{kind: Pod, metadata: {name: a}, spec: {containers: [{resources: {requests: {cpu: lots}}}]}}]",
            ["Pod/a", "lots"],
        ),
        (
            "objects: [{kind: Pod, metadata: {name: a}}, {kind: Job, metadata: {name: a}}]",
            ["two kinds", "a;"],
        ),
        (
            "rigs: [virtual, kind]\ntimeline: [lease: down]",
            ["step 1", "needs the virtual rig"],
        ),
        (
            "variants:\n  big:\n    aws: {groups: {a: {maxx: 3}}}",
            ["test.yaml:4", "maxx"],
        ),
    ];
    for (body, parts) in cases {
        let error = parse("test.yaml", &format!("version: 1\nname: test\n{body}\n"))
            .unwrap_err()
            .to_string();
        assert!(
            parts.iter().all(|part| error.contains(part)) && !error.contains('\n'),
            "{body} gave: {error}"
        );
    }
}

#[test]
fn a_newer_version_is_refused_before_its_keys_are() {
    let error = parse("new.yaml", "name: x\nversion: 2\nweather: fine\n")
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("new.yaml:2") && error.contains("version 2"),
        "{error}"
    );
}

#[test]
fn a_variant_is_its_differences() {
    let text = "
version: 1
name: main
rigs: [virtual, kind]
flags: [--expander=random, --scan-interval=2s]
aws: {groups: {a: {min: 1, max: 5}, b: {}}}
objects:
  - {kind: Deployment, metadata: {name: web}, spec: {replicas: 2, paused: true}}
  - {kind: Pod, metadata: {name: spare}}
timeline: [wait: 5s]
variants:
  other:
    flags: [--expander=price]
    aws: {groups: {a: {max: 9}, b: null}}
    objects: [{kind: Deployment, metadata: {name: web}, spec: {replicas: 7}}]
    without: [Pod/spare]
    first: [plimsoll: restart]
";
    let [main, other] = parse("test", text).unwrap().try_into().unwrap();
    assert_eq!((main.variant(), other.variant()), (None, Some("other")));
    assert_eq!(other.rigs, [Rig::Virtual]);
    assert_eq!(other.flags, ["--scan-interval=2s", "--expander=price"]);
    let groups: Vec<_> = other
        .aws
        .groups
        .iter()
        .map(|(name, group)| (name.as_str(), group.min, group.max))
        .collect();
    assert_eq!(groups, [("a", 1, 9)]);
    let specs: Vec<_> = other
        .objects
        .iter()
        .map(|it| it.completed()["spec"].clone())
        .collect();
    assert!(matches!(&specs[..], [spec] if spec["replicas"] == 7 && spec["paused"] == true));
    assert!(matches!(
        other.timeline[..],
        [Step::Plimsoll(_), Step::Wait(_)]
    ));
}

#[test]
fn a_short_manifest_is_completed_and_a_full_one_is_kept() {
    let full = written(WEB).objects[0].completed();
    assert_eq!(full["apiVersion"], "apps/v1");
    assert_eq!(
        full["spec"]["selector"],
        json!({"matchLabels": {"app": "web"}})
    );
    assert!(full["spec"]["template"]["spec"]["containers"][0]["image"].is_string());

    let own = full.to_string().replace(r#""app""#, r#""tier""#);
    assert_eq!(
        written(&format!("objects: [{own}]")).objects[0]
            .completed()
            .to_string(),
        own
    );
}

#[test]
fn lists_are_opened_and_unknown_kinds_are_passed_over() {
    let listed = written(
        "objects: [{kind: List, items: [{kind: Deployment, metadata: {name: web}}, {kind: Service, metadata: {name: web}}]}]",
    );
    let known: Vec<_> = listed
        .objects
        .into_iter()
        .filter(|it| it.is_known())
        .collect();
    assert_eq!(known, written(WEB).objects);
}
