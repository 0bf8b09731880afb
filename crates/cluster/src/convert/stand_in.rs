//! Cautious substitutes for objects that cannot be read.

use plimsoll_model::{
    Budget, Controller, Interned, Labels, Node, ObjectKey, Placement, Pod, PodPolicy, PodSpec,
    ProviderId, Quantity, SafeToEvict, Selector, Time, Uid, Unmodelled, keys,
};
use serde::Deserialize;
use serde_json::Value;

use crate::{Kind, Object};

/// More pod slots than any node has.
const EVERY_SLOT: i64 = 1 << 20;

pub(super) fn of(kind: Kind, key: &ObjectKey, object: &Value) -> Option<Object> {
    match kind {
        Kind::Pod => pod(key, object).map(|pod| Object::Pod(Box::new(pod))),
        Kind::Node => Some(Object::Node(Box::new(node(key, object)))),
        Kind::Budget => Some(Object::Budget(Budget {
            selector: Some(Selector::default()),
            disruptions_allowed: 0,
        })),
        Kind::ReplicaSet | Kind::ReplicationController | Kind::StatefulSet | Kind::Job => {
            Some(Object::Controller(Controller::default()))
        }
        // Without its claim, volume or class a pod fits nowhere, which is the cautious reading.
        _ => None,
    }
}

/// It keeps its node and, being of unknown size, leaves no room there for others to count on.
fn pod(key: &ObjectKey, object: &Value) -> Option<Pod> {
    let node = object["spec"]["nodeName"]
        .as_str()
        .filter(|name| !name.is_empty())?;
    let spec = PodSpec {
        requests: [(keys::PODS, Quantity::from_units(EVERY_SLOT))]
            .into_iter()
            .collect(),
        priority: i32::MAX,
        unmodelled: Some(Unmodelled::Field("a spec that cannot be read".into())),
        ..PodSpec::default()
    };
    Some(Pod {
        uid: uid(object),
        created: created(object),
        placement: Placement::Bound(node.into()),
        labels: labels(object),
        policy: Interned::new(PodPolicy {
            safe_to_evict: Some(SafeToEvict::No),
            ..PodPolicy::default()
        }),
        ..Pod::new(key.clone(), spec)
    })
}

/// It takes no pods and is never removed, and its instance is not taken for one that failed to join.
fn node(key: &ObjectKey, object: &Value) -> Node {
    Node {
        name: (*key.name).into(),
        uid: uid(object),
        provider_id: object["spec"]["providerID"].as_str().map(ProviderId::new),
        created: created(object),
        labels: labels(object),
        cordoned: true,
        scale_down_disabled: true,
        ..Node::default()
    }
}

fn uid(object: &Value) -> Uid {
    Uid(object["metadata"]["uid"]
        .as_str()
        .unwrap_or_default()
        .into())
}

fn created(object: &Value) -> Time {
    Time::deserialize(&object["metadata"]["creationTimestamp"]).unwrap_or_default()
}

fn labels(object: &Value) -> Labels {
    let labels = object["metadata"]["labels"]
        .as_object()
        .into_iter()
        .flatten();
    labels
        .filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
        .collect()
}
