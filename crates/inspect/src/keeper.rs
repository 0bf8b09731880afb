//! What several nodes have in common, when each has a reason of its own to stay.

use plimsoll_model::{Blocker, KeepReason, ObjectKey, ReplacementHold};

/// Completes "these nodes are ...". Nodes with the same words have the same fix.
pub(crate) fn of(reason: &KeepReason) -> String {
    let by = match reason {
        KeepReason::Blocked { by, .. } => blocker(by),
        KeepReason::Busy { .. } => "requests above the utilization threshold".into(),
        KeepReason::NoRoom { .. } => "pods that fit no other node".into(),
        KeepReason::GroupMinimum { group, min } => format!("the minimum of {min} in {group}"),
        KeepReason::ClusterMinimum { resource } => format!("the cluster's minimum of {resource}"),
        KeepReason::ZoneBalance { .. } => "the balance between their group's zones".into(),
        KeepReason::Annotated => "the annotation scale-down-disabled".into(),
        KeepReason::Protected => "protection from scale-in".into(),
        KeepReason::Headroom => "--headroom".into(),
        KeepReason::ScaleDownOff => "--scale-down-enabled=false".into(),
        KeepReason::UnreadyKept => "--scale-down-unready-enabled=false".into(),
        KeepReason::AwaitingCompletion { .. } => "pods that are to finish first".into(),
        KeepReason::Awaited => return "wanted by pending pods".into(),
        KeepReason::Unmanaged => return "in no managed group".into(),
        KeepReason::Starting => return "still starting".into(),
        KeepReason::SetAside => return "on standby or under repair".into(),
        KeepReason::NotExamined => return "not yet examined".into(),
        KeepReason::Removing { .. } => return "being removed".into(),
        KeepReason::RemovalFailed { .. } => return "left alone after a failed removal".into(),
        KeepReason::SharedInstance { .. } => "another Node that names the same instance".into(),
        KeepReason::AwaitingReplacement { .. } => return "waiting for a cheaper node".into(),
        KeepReason::DueForReplacement { hold, .. } => {
            return match hold {
                ReplacementHold::Kept { reason } => format!("to be replaced, but {}", of(reason)),
                other => format!("to be replaced, but {other}"),
            };
        }
        KeepReason::Cooldown { after, .. } => {
            return format!("unneeded, and waiting out the pause after {after}");
        }
        KeepReason::Unready { .. } => return "unready, and due to be removed".into(),
        KeepReason::Unneeded { .. } => return "unneeded, and due to be removed".into(),
        KeepReason::Queued => return "unneeded, and queued for removal".into(),
        other => return format!("kept because {other}"),
    };
    format!("kept by {by}")
}

fn blocker(by: &Blocker) -> String {
    match by {
        Blocker::LocalStorage { volume } => {
            let names = volume.replace(',', ", ");
            // Istio injects `workload-socket` and others beside those with its name.
            match (
                volume.split(',').any(|it| it.starts_with("istio-")),
                volume.contains(','),
            ) {
                (true, _) => format!("the emptyDirs of Istio's sidecar ({names})"),
                (false, true) => format!("the emptyDir or hostPath volumes {names}"),
                (false, false) => format!("the emptyDir or hostPath volume {names}"),
            }
        }
        Blocker::Budget { budget } => format!("the disruption budget {budget}"),
        Blocker::NotSafeToEvict => "pods annotated safe-to-evict=false or do-not-disrupt".into(),
        Blocker::NoController => "pods that have no controller".into(),
        Blocker::CustomController { .. } => "pods of custom controllers".into(),
        Blocker::ControllerMissing { .. } => "pods whose controller no longer exists".into(),
        Blocker::TooFewReplicas { .. } => "--min-replica-count".into(),
        Blocker::SystemPod { .. } => "system pods that have no disruption budget".into(),
        Blocker::SeveralBudgets => "pods under several disruption budgets".into(),
        Blocker::SoleReplica => "pods that are their workload's only ready replica".into(),
        Blocker::Rebounded { .. } => "pods that needed a new node when last moved".into(),
        other => format!("a pod that {other}"),
    }
}

/// The pod that the reason names.
pub(crate) fn pod(reason: &KeepReason) -> Option<&ObjectKey> {
    match reason {
        KeepReason::Blocked { pod, .. }
        | KeepReason::NoRoom { pod, .. }
        | KeepReason::AwaitingCompletion { pod } => Some(pod),
        _ => None,
    }
}

/// A stable name, which tells the kinds of blocking pod apart.
pub(crate) fn code(reason: &KeepReason) -> &'static str {
    let KeepReason::Blocked { by, .. } = reason else {
        return reason.code();
    };
    match by {
        Blocker::NotSafeToEvict => "not-safe-to-evict",
        Blocker::NoController => "no-controller",
        Blocker::CustomController { .. } => "custom-controller",
        Blocker::ControllerMissing { .. } => "controller-missing",
        Blocker::TooFewReplicas { .. } => "too-few-replicas",
        Blocker::SystemPod { .. } => "system-pod",
        Blocker::LocalStorage { .. } => "local-storage",
        Blocker::Budget { .. } => "budget",
        Blocker::SeveralBudgets => "several-budgets",
        Blocker::SoleReplica => "sole-replica",
        Blocker::Rebounded { .. } => "rebounded",
        _ => reason.code(),
    }
}
