//! Records as Kubernetes events, under Cluster Autoscaler's reasons and with the text that people
//! match on.

use plimsoll_cluster::{
    Event,
    EventType::{self, Normal, Warning},
    Subject,
};
use plimsoll_model::{Cluster, ObjectKey, Resized, Setback, WriteError};
use plimsoll_planner::{Action, Notice, Outcome, Purchase, RemovalCause, Termination};

use crate::{Record, record::listed};

/// The most pods that are each told of one record. Thousands of equal events would help nobody,
/// and would hold up the others.
const MAX_PODS: usize = 100;

pub(crate) fn of(record: &Record, cluster: &Cluster, priorities: &ObjectKey) -> Vec<Event> {
    match record {
        Record::Acted {
            action: Action::Grow(purchase),
            outcome: Outcome::Resized(size),
        } => grown(purchase, size, cluster),
        Record::Acted {
            action: Action::Terminate(termination),
            outcome: Outcome::Resized(_),
        } => terminated(termination),
        Record::Acted { action, outcome } => acted(action, outcome).into_iter().collect(),
        Record::Noticed(notice) => noticed(notice, record, priorities),
        Record::Waiting { reason, pods } => to_pods(
            pods,
            cluster,
            "NotTriggerScaleUp",
            &format!("pod didn't trigger scale-up: {reason}"),
        ),
        Record::Kept { node, reason } if reason.is_obstacle() => {
            vec![event(
                Subject::Node(node.clone()),
                Normal,
                "ScaleDownBlocked",
                reason.to_string(),
            )]
        }
        _ => Vec::new(),
    }
}

fn event(subject: Subject, event_type: EventType, reason: &'static str, message: String) -> Event {
    Event {
        subject,
        event_type,
        reason,
        message,
    }
}

fn to_pods(
    pods: &[ObjectKey],
    cluster: &Cluster,
    reason: &'static str,
    message: &str,
) -> Vec<Event> {
    pods.iter()
        .filter_map(|key| cluster.pods.get(key))
        .take(MAX_PODS)
        .map(|pod| {
            event(
                Subject::Pod(pod.key.clone(), pod.uid.clone()),
                Normal,
                reason,
                message.into(),
            )
        })
        .collect()
}

fn grown(purchase: &Purchase, Resized { from, to, .. }: &Resized, cluster: &Cluster) -> Vec<Event> {
    let (group, max) = (&purchase.growth.group, purchase.max);
    let message =
        format!("Scale-up: group {group} size set to {to} instead of {from} (max: {max})");
    let mut events = vec![event(Subject::Status, Normal, "ScaledUpGroup", message)];
    let message = format!("pod triggered scale-up: [{{{group} {from}->{to} (max: {max})}}]");
    events.extend(to_pods(
        &purchase.pods,
        cluster,
        "TriggeredScaleUp",
        &message,
    ));
    events
}

fn terminated(termination: &Termination) -> Vec<Event> {
    let Some(node) = &termination.node else {
        let message = format!("Removed unregistered node {}", termination.instance);
        return vec![event(
            Subject::Status,
            Normal,
            "DeleteUnregistered",
            message,
        )];
    };
    let (reason, message) = match termination.cause {
        RemovalCause::Empty => (
            "ScaleDownEmpty",
            format!("Scale-down: empty node {node} removed"),
        ),
        _ => (
            "ScaleDown",
            format!("Scale-down: node {node} removed with drain"),
        ),
    };
    vec![event(Subject::Status, Normal, reason, message)]
}

fn acted(action: &Action, outcome: &Outcome) -> Option<Event> {
    let failure = match outcome {
        Outcome::WriteFailed(WriteError::Stale) => return None,
        Outcome::WriteFailed(error) => Some(error.to_string()),
        Outcome::Failed(why) | Outcome::BudgetRefused(why) => Some(why.clone()),
        Outcome::Done => None,
        Outcome::Resized(_) | Outcome::Occupied(_) | Outcome::Gone => return None,
    };
    Some(match (action, failure) {
        (Action::Evict { pod, uid, .. }, failure) => {
            let pod = Subject::Pod(pod.clone(), uid.clone());
            match failure {
                None => event(
                    pod,
                    Normal,
                    "ScaleDown",
                    "deleting pod for node scale down".into(),
                ),
                Some(why) => event(
                    pod,
                    Warning,
                    "ScaleDownFailed",
                    format!("failed to delete pod for ScaleDown: {why}"),
                ),
            }
        }
        (Action::Grow(purchase), Some(why)) => {
            let message = format!("Scale-up failed for group {}: {why}", purchase.growth.group);
            event(Subject::Status, Warning, "FailedToScaleUpGroup", message)
        }
        (Action::Withdraw(withdrawal), Some(why)) => {
            let message = format!(
                "Failed to decrease group size for {}: {why}",
                withdrawal.group
            );
            event(Subject::Status, Warning, "FailedToRevertScaleUp", message)
        }
        (
            Action::Terminate(Termination {
                node: None,
                instance,
                ..
            }),
            Some(why),
        ) => {
            let message = format!("Failed to remove node {instance}: {why}");
            event(
                Subject::Status,
                Warning,
                "DeleteUnregisteredFailed",
                message,
            )
        }
        _ => return None,
    })
}

fn noticed(notice: &Notice, record: &Record, priorities: &ObjectKey) -> Vec<Event> {
    let warning = |subject, reason| vec![event(subject, Warning, reason, record.to_string())];
    match notice {
        Notice::ScaleUpFailed {
            cause: Setback::TimedOut | Setback::NotRegistering | Setback::NotStarting,
            ..
        } => warning(Subject::Status, "ScaleUpTimedOut"),
        Notice::ScaleUpFailed { .. } => warning(Subject::Status, "ScaleUpFailed"),
        Notice::PredictionMissed { node, .. } => {
            warning(Subject::Node(node.clone()), "PredictionMissed")
        }
        Notice::ClusterUnhealthy { .. } => warning(Subject::Status, "ClusterUnhealthy"),
        Notice::MaxNodesReached { .. } => warning(Subject::Status, "MaxNodesTotalReached"),
        Notice::PriorityConfigInvalid { .. } => warning(
            Subject::ConfigMap(priorities.clone()),
            "PriorityConfigMapInvalid",
        ),
        Notice::PriorityMatchedNothing => warning(
            Subject::ConfigMap(priorities.clone()),
            "PriorityConfigMapNoGroupMatched",
        ),
        Notice::RemovalAbandoned { node, .. } => {
            warning(Subject::Node(node.clone()), "ScaleDownFailed")
        }
        Notice::CleanedUp { node } => {
            let message = "marking the node as schedulable".into();
            vec![event(
                Subject::Node(node.clone()),
                Normal,
                "ClusterAutoscalerCleanup",
                message,
            )]
        }
        Notice::RemovalStarted { node, pods, .. } => {
            let (reason, message) = match pods.as_slice() {
                [] => (
                    "ScaleDownEmpty",
                    format!("Scale-down: removing empty node \"{node}\""),
                ),
                _ => (
                    "ScaleDown",
                    format!(
                        "Scale-down: removing node {node}, to reschedule: {}",
                        listed("pod", pods)
                    ),
                ),
            };
            let marked = "marked the node as toBeDeleted/unschedulable".into();
            vec![
                event(Subject::Status, Normal, reason, message),
                event(Subject::Node(node.clone()), Normal, "ScaleDown", marked),
            ]
        }
        _ => Vec::new(),
    }
}
