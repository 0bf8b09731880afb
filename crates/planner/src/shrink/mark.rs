//! What Plimsoll writes on a Node: two taints, a cordon, a label, and its own state.

use plimsoll_model::{Effect, Node, NodeEdit, Taint, Time, keys};
use serde::{Deserialize, Serialize};

use super::ShrinkSettings;

const VERSION: u32 = 1;

/// The state annotation. One that cannot be read counts as absent, which restarts a timer or leaves
/// a cordon, and never removes anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Mark {
    version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unneeded_since: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub removal: Option<Owned>,
}

/// What a removal set, and so may take off again. What was there before is someone else's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Owned {
    cordon: bool,
    exclusion: bool,
}

impl Mark {
    pub fn read(node: &Node) -> Self {
        let mark = node
            .state
            .as_deref()
            .and_then(|text| serde_json::from_str::<Self>(text).ok());
        mark.filter(|mark| mark.version == VERSION)
            .unwrap_or_default()
    }

    fn text(self) -> String {
        serde_json::to_string(&Self {
            version: VERSION,
            ..self
        })
        .expect("a mark is plain data")
    }
}

/// Whether anyone's removal has left something on the node.
pub(super) fn shows_removal(node: &Node) -> bool {
    node.taint(keys::TO_BE_DELETED_TAINT).is_some() || Mark::read(node).removal.is_some()
}

/// When one of the two taints was set, as its value says.
pub(super) fn tainted_at(node: &Node, key: &str) -> Option<Time> {
    node.taint(key)?
        .value
        .parse()
        .ok()
        .map(Time::from_unix_seconds)
}

fn add_taint(key: &str, at: Time, effect: Effect) -> NodeEdit {
    NodeEdit::AddTaint(Taint::new(key, &at.unix_seconds().to_string(), effect))
}

/// The edits that close a node for removal, and what they make Plimsoll's own.
pub(super) fn closing(node: &Node, at: Time, settings: &ShrinkSettings) -> (Vec<NodeEdit>, Owned) {
    let earlier = Mark::read(node).removal.unwrap_or_default();
    let excluded = node
        .labels
        .value(keys::EXCLUDE_FROM_LOAD_BALANCERS)
        .is_some();
    let owned = Owned {
        cordon: earlier.cordon || (settings.cordon && !node.cordoned),
        exclusion: earlier.exclusion || (settings.exclude_from_load_balancers && !excluded),
    };
    let mark = Mark {
        removal: Some(owned),
        ..Mark::default()
    };
    let mut edits = vec![
        add_taint(keys::TO_BE_DELETED_TAINT, at, Effect::NoSchedule),
        NodeEdit::SetState(mark.text()),
    ];
    edits.extend(owned.cordon.then_some(NodeEdit::Cordon));
    edits.extend(
        owned
            .exclusion
            .then(|| NodeEdit::SetLabel(keys::EXCLUDE_FROM_LOAD_BALANCERS.into(), "true".into())),
    );
    (edits, owned)
}

/// The edits that undo a removal.
pub(super) fn reopening(owned: Owned) -> Vec<NodeEdit> {
    let mut edits = vec![
        NodeEdit::RemoveTaint(keys::TO_BE_DELETED_TAINT.into()),
        NodeEdit::RemoveTaint(keys::DELETION_CANDIDATE_TAINT.into()),
        NodeEdit::ClearState,
    ];
    edits.extend(owned.cordon.then_some(NodeEdit::Uncordon));
    edits.extend(
        owned
            .exclusion
            .then(|| NodeEdit::RemoveLabel(keys::EXCLUDE_FROM_LOAD_BALANCERS.into())),
    );
    edits
}

pub(super) fn closes(edits: &[NodeEdit]) -> bool {
    edits.iter().any(
        |edit| matches!(edit, NodeEdit::AddTaint(taint) if taint.key == keys::TO_BE_DELETED_TAINT),
    )
}

pub(super) fn reopens(edits: &[NodeEdit]) -> bool {
    edits
        .iter()
        .any(|edit| matches!(edit, NodeEdit::RemoveTaint(key) if *key == keys::TO_BE_DELETED_TAINT))
}

/// What a node that is not being removed lacks in order to show its idle timer, and to have the
/// soft taint exactly if `shunned` gives a time for it.
pub(super) fn idling(
    node: &Node,
    unneeded_since: Option<Time>,
    shunned: Option<Time>,
) -> Vec<NodeEdit> {
    let taint = match (node.taint(keys::DELETION_CANDIDATE_TAINT), shunned) {
        (None, Some(at)) => Some(add_taint(
            keys::DELETION_CANDIDATE_TAINT,
            at,
            Effect::PreferNoSchedule,
        )),
        (Some(taint), None) => Some(NodeEdit::RemoveTaint(taint.key.clone())),
        _ => None,
    };
    let text = unneeded_since.map(|_| {
        Mark {
            unneeded_since,
            ..Mark::default()
        }
        .text()
    });
    let state = (node.state.as_deref() != text.as_deref())
        .then(|| text.map_or(NodeEdit::ClearState, NodeEdit::SetState));
    taint.into_iter().chain(state).collect()
}
