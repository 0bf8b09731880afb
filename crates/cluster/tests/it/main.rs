//! The converter, the store and node edits, through the crate's public face.

mod edits;
mod objects;
mod pods;
mod requests;
mod store;

use plimsoll_cluster::{Change, Kind, Object, convert};
use plimsoll_model::Pod;
use serde_json::Value;

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// Converts by both ways in, which must agree.
fn change(text: &str) -> Change {
    let value = yaml(text);
    let kind = Kind::named(None, value["kind"].as_str().unwrap()).unwrap();
    let change = convert::value(&value).unwrap();
    assert_eq!(convert::bytes(kind, value.to_string().as_bytes()), change);
    change
}

fn object(text: &str) -> Object {
    match change(text) {
        Change::Upsert(_, _, object) => object,
        other => panic!("{other:?}"),
    }
}

/// A pod from the insides of its `metadata`, `spec` and `status`.
fn pod(metadata: &str, spec: &str, status: &str) -> Pod {
    match object(&format!(
        "{{kind: Pod, metadata: {{name: p, {metadata}}}, spec: {{{spec}}}, status: {{{status}}}}}"
    )) {
        Object::Pod(pod) => *pod,
        other => panic!("{other:?}"),
    }
}
