//! Carrying out one action, with the last checks before it.

use std::collections::HashSet;

use plimsoll_cluster::ApiError;
use plimsoll_model::{Cluster, Name, Node, PodRole, Resized, Uid, WriteError};
use plimsoll_planner::{Action, FreshCheck, Outcome, Termination};

use crate::Ports;

/// `check` comes with the termination of an instance that has no node, or whose removal was resumed.
pub(crate) async fn perform(ports: &Ports, action: &Action, check: Option<FreshCheck>) -> Outcome {
    if !ports.leadership.may_write() {
        return not_attempted(action, "this replica may not write");
    }
    match action {
        Action::Grow(purchase) => written(ports.provider.grow(&purchase.growth).await),
        Action::Withdraw(withdrawal) => written(ports.provider.withdraw(withdrawal).await),
        Action::Terminate(termination) => terminate(ports, termination, check).await,
        Action::EditNode { node, edits } => called(ports.api.edit_node(node, edits).await),
        Action::Evict {
            pod, uid, grace, ..
        } => called(ports.api.evict(pod, uid, *grace).await),
    }
}

/// The outcome of an action of which nothing was sent.
pub(crate) fn not_attempted(action: &Action, why: &str) -> Outcome {
    match action.group() {
        Some(_) => Outcome::WriteFailed(WriteError::Unavailable(why.into())),
        None => Outcome::Failed(why.into()),
    }
}

/// Whether an action terminates an instance for having no node, and it has one by now.
pub(crate) fn has_registered_since(action: &Action, ports: &Ports, cluster: &Cluster) -> bool {
    let Action::Terminate(termination @ Termination { node: None, .. }) = action else {
        return false;
    };
    let groups = ports.provider.groups();
    let provider_id = groups
        .iter()
        .filter(|group| group.id == termination.group)
        .flat_map(|group| &group.instances)
        .find(|instance| instance.id == termination.instance)
        .and_then(|instance| instance.provider_id.as_ref());
    provider_id.is_some_and(|id| {
        cluster
            .nodes
            .values()
            .any(|node| node.provider_id.as_ref() == Some(id))
    })
}

async fn terminate(ports: &Ports, termination: &Termination, check: Option<FreshCheck>) -> Outcome {
    let mut stopped = None;
    let last_check = Box::pin(async {
        stopped = confirm(ports, termination, check).await.err();
        stopped.as_ref().map_or(Ok(()), |_| Err(WriteError::Stale))
    });
    let (group, instance) = (&termination.group, &termination.instance);
    let result = (ports.provider)
        .remove_checked(group, instance, termination.removal, last_check)
        .await;
    stopped.unwrap_or_else(|| written(result))
}

/// Fails if a fresh read contradicts the decision or cannot be made.
async fn confirm(
    ports: &Ports,
    termination: &Termination,
    check: Option<FreshCheck>,
) -> Result<(), Outcome> {
    let groups = ports.provider.groups();
    if (groups.iter()).any(|it| it.id == termination.group && termination.would_unbalance(it)) {
        return Err(Outcome::WriteFailed(WriteError::Stale));
    }
    if let Some(node) = &termination.node {
        confirm_idle(ports, node, &termination.abandoned).await?;
    }
    if let Some(check) = check {
        for node in &check.idle_nodes {
            confirm_idle(ports, node, &check.abandoned).await?;
        }
        let nodes = ports.api.nodes().await;
        let nodes = nodes.map_err(|error| Outcome::Failed(error.to_string()))?;
        if nodes.is_some_and(|nodes| has_unforeseen_node(ports, termination, &check, &nodes)) {
            return Err(Outcome::WriteFailed(WriteError::Stale));
        }
    }
    Ok(())
}

async fn confirm_idle(ports: &Ports, node: &Name, abandoned: &[Uid]) -> Result<(), Outcome> {
    let pods = ports.api.pods_on(node).await;
    let pods =
        pods.map_err(|error| Outcome::Failed(format!("its pods could not be listed: {error}")))?;
    let occupant = (pods.into_iter())
        .find(|pod| pod.policy.role == PodRole::Workload && !abandoned.contains(&pod.uid));
    occupant.map_or(Ok(()), |pod| Err(Outcome::Occupied(pod.key)))
}

/// Whether there is a Node that the decision did not know as it is, and that is not plainly the
/// only one of some other instance.
fn has_unforeseen_node(
    ports: &Ports,
    termination: &Termination,
    check: &FreshCheck,
    nodes: &[Node],
) -> bool {
    let groups = ports.provider.groups();
    let mut unclaimed: HashSet<_> = (groups.iter())
        .flat_map(|group| &group.instances)
        .filter(|instance| instance.id != termination.instance)
        .filter_map(|instance| instance.provider_id.as_ref())
        .collect();
    let (known, new): (Vec<_>, Vec<_>) = (nodes.iter())
        .partition(|node| check.known_nodes.get(&node.name) == Some(&node.provider_id));
    for id in known.iter().filter_map(|node| node.provider_id.as_ref()) {
        unclaimed.remove(id);
    }
    (new.iter()).any(|node| {
        node.provider_id
            .as_ref()
            .is_none_or(|id| !unclaimed.remove(id))
    })
}

fn written(result: Result<Resized, WriteError>) -> Outcome {
    result.map_or_else(Outcome::WriteFailed, Outcome::Resized)
}

fn called(result: Result<(), ApiError>) -> Outcome {
    match result {
        Ok(()) => Outcome::Done,
        Err(ApiError::Gone) => Outcome::Gone,
        Err(ApiError::BudgetRefused(why)) => Outcome::BudgetRefused(why),
        Err(error) => Outcome::Failed(error.to_string()),
    }
}
