//! Carrying out one action, with the last checks before it.

use plimsoll_cluster::ApiError;
use plimsoll_model::{Cluster, PodRole, Resized, WriteError};
use plimsoll_planner::{Action, Outcome, Termination};

use crate::Ports;

pub(crate) async fn perform(ports: &Ports, action: &Action) -> Outcome {
    if !ports.leadership.may_write() {
        return not_attempted(action, "this replica may not write");
    }
    match action {
        Action::Grow(purchase) => written(ports.provider.grow(&purchase.growth).await),
        Action::Withdraw(withdrawal) => written(ports.provider.withdraw(withdrawal).await),
        Action::Terminate(termination) => terminate(ports, termination).await,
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

/// Whether an action ends an instance for having no node, and it has one by now.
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

async fn terminate(ports: &Ports, termination: &Termination) -> Outcome {
    if let Some(node) = &termination.node {
        let pods = match ports.api.pods_on(node).await {
            Ok(pods) => pods,
            Err(error) => return Outcome::Failed(format!("its pods could not be listed: {error}")),
        };
        let occupant = pods.into_iter().find(|pod| {
            pod.policy.role == PodRole::Workload && !termination.abandoned.contains(&pod.uid)
        });
        if let Some(pod) = occupant {
            return Outcome::Occupied(pod.key);
        }
    }
    let Termination {
        group,
        instance,
        removal,
        ..
    } = termination;
    written(ports.provider.remove(group, instance, *removal).await)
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
