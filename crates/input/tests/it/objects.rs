use plimsoll_input::{InputError, Item, flatten, limits, read_objects};
use serde_json::{Value, json};

use crate::{alias_bomb, encodings, file, nested, text_bomb};

fn items(content: impl AsRef<[u8]>) -> Result<Vec<Item>, InputError> {
    let mut items = Vec::new();
    read_objects(file(content).path(), |item| {
        items.push(item);
        Ok(())
    })?;
    Ok(items)
}

fn pod(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}})
}

const KUBECTL: &str = "\
apiVersion: v1
items:
- apiVersion: v1
  kind: Pod
  metadata:
    name: a
- apiVersion: v1
  kind: Pod
  metadata:
    name: b
kind: List
metadata:
  resourceVersion: \"\"
";

#[test]
fn every_form_gives_the_same_objects() {
    let (a, b) = (pod("a"), pod("b"));
    let bare = r#"[{"metadata": {"name": "a"}}, {"metadata": {"name": "b"}}]"#;
    let forms = [
        KUBECTL.into(),
        format!("---\n# Source: chart\n---\n{a}\n---\n\n---\n{b}\n...\n"),
        format!("{a}\n---\n{b}\n"),
        format!("{a:#}\n{b:#}\n"),
        format!("[{a}, {b}]"),
        format!("- {a}\n- {b}\n"),
        format!(
            "{:#}",
            json!({"apiVersion": "v1", "items": [a, b], "kind": "List"})
        ),
        format!(
            "{}",
            json!({"kind": "List", "items": [{"kind": "List", "items": [a]}, b]})
        ),
        format!(r#"{{"kind": "PodList", "apiVersion": "v1", "items": {bare}}}"#),
        format!(r#"{{"apiVersion": "v1", "items": {bare}, "kind": "PodList"}}"#),
        format!(
            "kind: List\nitems:\n- &a {a}\n- <<: *a\n  metadata: {{name: b}}\n---\nkind: List\nitems:\n"
        ),
    ];
    for form in forms {
        for (encoding, bytes) in encodings(&form) {
            let items = items(bytes).unwrap_or_else(|error| panic!("{error}: {encoding}: {form}"));
            let values: Vec<_> = items.into_iter().map(|item| item.value).collect();
            assert_eq!(values, [pod("a"), pod("b")], "{encoding}: {form}");
        }
    }
    assert_eq!(
        flatten(json!([{"kind": "List", "items": [a]}, null, b])),
        [a, b]
    );
}

#[test]
fn objects_know_their_lines() {
    let lines = |text: &str| {
        items(text)
            .unwrap()
            .iter()
            .map(|item| item.line)
            .collect::<Vec<_>>()
    };
    assert_eq!(lines(KUBECTL), [3, 7]);
    assert_eq!(lines("# one\nkind: A\n---\nkind: B\n"), [2, 4]);
    assert_eq!(
        lines(&format!("{:#}", json!({"items": [pod("a"), pod("b")]}))),
        [3, 10]
    );
    assert_eq!(lines(&format!("\n{}\n\n{}", pod("a"), pod("b"))), [2, 4]);
}

#[test]
fn unknown_kinds_and_odd_values_pass_through() {
    let text = "kind: AccessList\nmode: 0644\nmost: .inf\n8080: tcp\non: 2026-01-02T03:04:05Z\n---\nkind: Cart\nitems: 3\n";
    let read = items(text).unwrap();
    assert_eq!(read[0].value["on"], "2026-01-02T03:04:05Z");
    assert_eq!(read[1].value, json!({"kind": "Cart", "items": 3}));
    assert_eq!(items(""), Ok(Vec::new()));
}

#[test]
fn faults_are_placed() {
    let fault = |text: &[u8]| {
        let error = items(text).unwrap_err();
        format!("{}: {}", error.line().unwrap(), error.message())
    };
    let no_kind = "this is not a Kubernetes object: it has no `kind`";
    assert_eq!(
        fault(b"kind: A\n---\nAutoScalingGroups: []\n"),
        format!("3: {no_kind}")
    );
    assert_eq!(fault(b"[\n{\"kind\": \"A\"},\n7]"), format!("3: {no_kind}"));
    assert_eq!(
        fault(b"{\"items\": [\n{\"kind\": \"A\"},\n{\"ki"),
        "3: it ends in the middle of a value; was it cut short?"
    );
    assert_eq!(
        fault(b"kind: A\nb: 1\nb: 2\n"),
        "3: the key `b` is given twice"
    );
    let late = [b"kind: A\n---\n".repeat(10_000), b"kind: \xff\n".into()].concat();
    assert_eq!(fault(&late), "20001: this is not text in UTF-8 or UTF-16");
    assert!(fault(b"kind: A\n\0\0\0").starts_with("2: "));
    assert!(fault(b"error: You must be logged in to the server\n").contains(no_kind));
    assert_eq!(fault(b"No resources found\n"), format!("1: {no_kind}"));
}

#[test]
fn a_list_is_handed_over_before_its_end_is_read() {
    let yaml = format!("items:\n{}- [broken\n", "- kind: Pod\n".repeat(20_000));
    let json = format!(
        "{{\"items\": [{} broken",
        "{\"kind\": \"Pod\"},".repeat(20_000)
    );
    for text in [yaml, json] {
        let mut count = 0;
        let result = read_objects(file(text).path(), |_| {
            count += 1;
            Ok(())
        });
        assert!(result.is_err());
        assert_eq!(count, 20_000);
    }
}

#[test]
fn the_callers_error_stops_the_reading() {
    let stop = |item: Item| Err(InputError::new("f", Some(item.line), "no"));
    let result = read_objects(file("kind: A\n---\n".repeat(1000)).path(), stop);
    assert_eq!(result.unwrap_err().to_string(), "f:1: no");
}

#[test]
fn limits_hold() {
    let refusal = |text: &str| items(text).unwrap_err().message().to_owned();
    for prefix in ["", "# YAML\n"] {
        assert!(items(format!("{prefix}{}", nested(limits::NESTING))).is_ok());
        for levels in [limits::NESTING + 1, 100_000] {
            let text = format!("{prefix}{}", nested(levels));
            assert_eq!(
                refusal(&text),
                "it is nested deeper than the limit of 100 levels"
            );
        }
    }
    for bomb in [alias_bomb(), text_bomb()] {
        assert!(refusal(&bomb).starts_with("its aliases expand beyond the limit"));
    }
    let endless = format!("kind: A\ndata: \"{}", "x".repeat(33 << 20));
    assert_eq!(
        refusal(&endless),
        "an object is larger than the limit of 32 MiB"
    );
}
