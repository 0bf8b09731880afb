//! Busy nodes that may be running on instances that seem never to have joined.
//!
//! Only the provider ID ties a node to its instance. Where a kubelet sets none, or one of another
//! form, ending the "unregistered" instance would end the node's pods.

use std::time::Duration;

use plimsoll_model::{Instance, Node, Problem, ProviderId, Severity, Time, keys};
use plimsoll_simulator::NodeId;

use crate::round::Round;

/// A node can register this long before a read of its group shows the instance.
const READ_INTERVAL: Duration = Duration::from_mins(2);

/// Whether a node that no instance claims has work that a mistake would end.
pub(crate) fn is_at_stake(round: &Round<'_>, id: NodeId, node: &Node) -> bool {
    node.ready && node.labels.value(keys::CONTROL_PLANE).is_none() && !round.is_idle(id)
}

/// The stranger that could be on this instance, which may be known to have `appeared` only lately.
pub(crate) fn possible_node<'a>(
    strangers: &[&'a Node],
    instance: &Instance,
    appeared: Option<Time>,
) -> Option<&'a Node> {
    let own_scheme = instance.provider_id.as_ref().map(scheme);
    let names_it = |id: &ProviderId| id.as_str().rsplit('/').next() == Some(instance.id.as_str());
    strangers.iter().copied().find(|node| {
        let id = node.provider_id.as_ref();
        let is_young_enough =
            appeared.is_none_or(|appeared| node.created + READ_INTERVAL >= appeared);
        id.is_some_and(names_it)
            || (is_young_enough && id.is_none_or(|id| Some(scheme(id)) != own_scheme))
    })
}

fn scheme(id: &ProviderId) -> &str {
    id.as_str().split_once("://").unwrap_or_default().0
}

pub(crate) fn problem(node: &Node) -> Problem {
    Problem {
        severity: Severity::Error,
        code: "unmatched-node",
        message: format!(
            "instances without a node are not ended, as one may be the busy node {}, whose provider ID is missing or not in the expected form",
            node.name
        ),
        fix: "have the kubelet or the cloud controller manager set spec.providerID, or end the instances yourself".into(),
    }
}
