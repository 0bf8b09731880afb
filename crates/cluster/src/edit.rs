//! Edits to a Node's or a pod's JSON, which keep every field that this program does not know.

use plimsoll_model::{NodeEdit, PodEdit, keys};
use serde_json::{Map, Value, json};

const LABELS: &[&str] = &["metadata", "labels"];
const ANNOTATIONS: &[&str] = &["metadata", "annotations"];

/// Makes the edits and says whether that changed anything.
pub fn apply_edits(node: &mut Value, edits: &[NodeEdit]) -> bool {
    edits
        .iter()
        .fold(false, |changed, edit| apply(node, edit) | changed)
}

fn apply(node: &mut Value, edit: &NodeEdit) -> bool {
    match edit {
        NodeEdit::AddTaint(taint) => {
            let same = |held: &Value| {
                held["effect"] == json!(taint.effect)
                    && held["value"].as_str().unwrap_or_default() == &*taint.value
            };
            let (held, mut taints) = split_taints(node, &taint.key);
            if matches!(&held[..], [only] if same(only)) {
                return false;
            }
            taints.push(json!(taint));
            set(node, &["spec"], "taints", taints.into())
        }
        NodeEdit::RemoveTaint(key) => {
            let (held, others) = split_taints(node, key);
            !held.is_empty() && set(node, &["spec"], "taints", others.into())
        }
        NodeEdit::Cordon => set(node, &["spec"], "unschedulable", true.into()),
        NodeEdit::Uncordon => {
            !is_cordoned_by_another(node) && remove(node, &["spec"], "unschedulable")
        }
        NodeEdit::SetLabel(key, value) => set(node, LABELS, key, value.as_str().into()),
        NodeEdit::RemoveLabel(key) => remove(node, LABELS, key),
        NodeEdit::SetState(state) => set(
            node,
            ANNOTATIONS,
            keys::STATE_ANNOTATION,
            state.as_str().into(),
        ),
        NodeEdit::ClearState => remove(node, ANNOTATIONS, keys::STATE_ANNOTATION),
    }
}

/// Makes the edit and says whether that changed anything.
pub(crate) fn edit_pod(pod: &mut Value, edit: &PodEdit) -> bool {
    let mut rename_label = |from, to| {
        let value = pod["metadata"]["labels"].get(from).cloned();
        value.is_some_and(|value| remove(pod, LABELS, from) | set(pod, LABELS, to, value))
    };
    match edit {
        PodEdit::Release { replica_set } => {
            rename_label(keys::POD_TEMPLATE_HASH, keys::RELEASED_LABEL)
                && set(pod, ANNOTATIONS, keys::RELEASED_FROM, json!(replica_set))
        }
        PodEdit::Restore => {
            rename_label(keys::RELEASED_LABEL, keys::POD_TEMPLATE_HASH)
                | remove(pod, ANNOTATIONS, keys::RELEASED_FROM)
        }
        PodEdit::SetDeletionCost(cost) => {
            let held = pod["metadata"]["annotations"].get(keys::POD_DELETION_COST);
            held.is_none()
                && set(
                    pod,
                    ANNOTATIONS,
                    keys::POD_DELETION_COST,
                    cost.to_string().into(),
                )
        }
        _ => false,
    }
}

/// Whether the API server records someone other than an autoscaler as having set the cordon.
fn is_cordoned_by_another(node: &Value) -> bool {
    let entries = node["metadata"]["managedFields"]
        .as_array()
        .into_iter()
        .flatten();
    entries
        .filter(|entry| entry["fieldsV1"]["f:spec"].get("f:unschedulable").is_some())
        .filter_map(|entry| entry["manager"].as_str())
        .any(|manager| manager != "plimsoll" && !manager.contains("autoscaler"))
}

/// The taints with this key, and the others.
fn split_taints(node: &Value, key: &str) -> (Vec<Value>, Vec<Value>) {
    let taints = node["spec"]["taints"].as_array().into_iter().flatten();
    taints.cloned().partition(|taint| taint["key"] == key)
}

/// Sets a key of the map at `path`, making the maps on the way. Says whether that was a change.
pub(crate) fn set(object: &mut Value, path: &[&str], key: &str, value: Value) -> bool {
    if !object.is_object() {
        *object = Map::new().into();
    }
    match path.split_first() {
        Some((step, rest)) => set(&mut object[step], rest, key, value),
        None => std::mem::replace(&mut object[key], value) != object[key],
    }
}

fn remove(object: &mut Value, path: &[&str], key: &str) -> bool {
    path.iter()
        .try_fold(object, |parent, step| parent.get_mut(step))
        .and_then(|map| map.as_object_mut()?.remove(key))
        .is_some()
}
