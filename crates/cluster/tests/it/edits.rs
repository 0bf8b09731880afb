use plimsoll_cluster::apply_edits;
use plimsoll_model::{Effect, NodeEdit, Taint};

use crate::yaml;

#[test]
fn edits_keep_what_they_do_not_know_and_can_be_repeated_and_undone() {
    let before = yaml(
        "{metadata: {labels: {a: b}, annotations: {c: d}}, spec: {novel: 1, taints: [{key: k, effect: Novel, timeAdded: t}]}}",
    );
    let taint = |value| NodeEdit::AddTaint(Taint::new("ours", value, Effect::NoSchedule));
    let mark = [
        taint("2"),
        NodeEdit::Cordon,
        NodeEdit::SetLabel("l".into(), "".into()),
        NodeEdit::SetState("s".into()),
    ];
    let undo = [
        NodeEdit::RemoveTaint("ours".into()),
        NodeEdit::Uncordon,
        NodeEdit::RemoveLabel("l".into()),
        NodeEdit::ClearState,
    ];

    let mut node = before.clone();
    assert!(!apply_edits(&mut node, &undo));
    assert!(apply_edits(&mut node, &[taint("1")]));
    assert!(apply_edits(&mut node, &mark));
    let expected = "{metadata: {labels: {a: b, l: ''}, annotations: {c: d, plimsoll.io/state: s}}, \
        spec: {novel: 1, unschedulable: true, taints: [{key: k, effect: Novel, timeAdded: t}, {key: ours, value: '2', effect: NoSchedule}]}}";
    assert_eq!(node, yaml(expected));
    assert!(!apply_edits(&mut node, &mark));
    assert!(apply_edits(&mut node, &undo));
    assert_eq!(node, before);

    for odd in ["{}", "{spec: 3, metadata: {labels: []}}", "[1]"] {
        assert!(apply_edits(&mut yaml(odd), &mark));
    }
}
