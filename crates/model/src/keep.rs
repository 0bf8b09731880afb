//! Why a node is still here.

use std::fmt;

use serde::Serialize;

use crate::{GroupId, Name, ObjectKey, Owner, Refusal, ReplacementCause, ReplacementHold, Time};

#[doc(alias = "UnremovableReason")]
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum KeepReason {
    /// It belongs to no group that Plimsoll manages.
    Unmanaged,
    ScaleDownOff,
    ClusterUnhealthy,
    /// It has the `scale-down-disabled` annotation.
    Annotated,
    /// It has not yet become usable.
    Starting,
    /// It is unready, and removing unready nodes is switched off.
    UnreadyKept,
    /// Its instance is warm, on standby or under repair.
    SetAside,
    /// Its instance is protected from scale-in, and that is honoured.
    Protected,
    /// An update or refresh is replacing its group's instances.
    GroupUpdating,
    TerminationsSuspended,
    /// Its requests for `resource` are above the threshold. Both figures are percentages.
    Busy {
        resource: Name,
        percent: u32,
        threshold: u32,
    },
    Blocked {
        pod: ObjectKey,
        by: Blocker,
    },
    /// The pod fits no other node; `refusal` is what the others most often say.
    NoRoom {
        pod: ObjectKey,
        refusal: Option<Refusal>,
    },
    /// A pending pod fits it, or a scale-up that is under way counts on it.
    Awaited,
    Headroom,
    GroupMinimum {
        group: GroupId,
        min: u32,
    },
    ClusterMinimum {
        resource: Name,
    },
    /// Without it the cloud would launch and terminate instances by itself to even out zones.
    ZoneBalance {
        zone: Name,
    },
    /// It is not needed, and goes at this time if that lasts.
    Unneeded {
        since: Time,
        until: Time,
    },
    /// It is not needed, but is unready and so waits longer.
    Unready {
        since: Time,
        until: Time,
    },
    /// It is not needed, but this pod is to finish first.
    AwaitingCompletion {
        pod: ObjectKey,
    },
    /// It is not needed, but scale-down is paused.
    Cooldown {
        after: Pause,
        until: Time,
    },
    /// It is not needed, and waits for other removals or for a write to its group to settle.
    Queued,
    /// The scan ran out of work budget before reaching it.
    NotExamined,
    /// It goes once the cheaper node bought from this group is usable.
    AwaitingReplacement {
        group: GroupId,
    },
    RemovalFailed {
        why: String,
        until: Time,
    },
    Removing {
        step: RemovalStep,
    },
    /// This other Node names the same instance, so it is not known whose pods would end with it.
    SharedInstance {
        node: Name,
    },
    /// What is known of the cluster may be out of date.
    StaleWatch,
    DueForReplacement {
        cause: ReplacementCause,
        hold: ReplacementHold,
    },
    /// Heavy instances fill its group past the maximum. Without this one, the cloud could terminate a light one too.
    PastMaximum {
        group: GroupId,
    },
}

/// Why a pod may not be evicted.
#[doc(alias = "BlockingPodReason")]
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Blocker {
    NotSafeToEvict,
    NoController,
    CustomController {
        owner: Owner,
    },
    ControllerMissing {
        owner: Owner,
    },
    TooFewReplicas {
        replicas: u32,
        min: u32,
    },
    /// It is in `kube-system`, has no disruption budget, and is young.
    SystemPod {
        until: Time,
    },
    LocalStorage {
        volume: Name,
    },
    Budget {
        budget: ObjectKey,
    },
    /// The Eviction API refuses a pod that more than one budget selects.
    SeveralBudgets,
    SoleReplica,
    /// A node had to be bought for its workload just after that was last moved.
    Rebounded {
        until: Time,
    },
}

/// What a pause in scale-down follows.
#[doc(alias = "ScaleDownCooldown")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pause {
    ScaleUp,
    Removal,
    FailedRemoval,
}

/// How far a removal has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RemovalStep {
    Tainting,
    Draining,
    LeavingLoadBalancers,
    /// A `delay-deletion` annotation holds it.
    Delayed,
    StoppingDaemons,
    Terminating,
    /// It takes no new pods, and those of Jobs are left to finish.
    AwaitingJobs,
}

impl KeepReason {
    /// A stable name for metrics.
    pub fn code(&self) -> &'static str {
        self.names().0
    }

    /// The nearest `reason` of Cluster Autoscaler's `unremovable_nodes_count`, which is a number.
    pub fn metric_number(&self) -> u8 {
        self.names().1
    }

    fn names(&self) -> (&'static str, u8) {
        match self {
            Self::Annotated => ("annotated", 1),
            Self::Protected => ("protected", 1),
            Self::UnreadyKept => ("unready-kept", 2),
            Self::Unmanaged => ("unmanaged", 3),
            Self::SetAside => ("set-aside", 3),
            Self::SharedInstance { .. } => ("shared-instance", 3),
            Self::Unneeded { .. } => ("unneeded", 4),
            Self::Cooldown { .. } => ("cooldown", 4),
            Self::Queued => ("queued", 4),
            Self::AwaitingReplacement { .. } => ("awaiting-replacement", 4),
            Self::DueForReplacement { .. } => ("due-for-replacement", 4),
            Self::Unready { .. } => ("unready", 5),
            Self::Starting => ("starting", 5),
            Self::GroupMinimum { .. } => ("group-minimum", 6),
            Self::ClusterMinimum { .. } => ("cluster-minimum", 9),
            Self::Removing { .. } => ("removing", 10),
            Self::Busy { .. } => ("busy", 11),
            Self::ScaleDownOff => ("scale-down-off", 12),
            Self::ClusterUnhealthy => ("cluster-unhealthy", 12),
            Self::StaleWatch => ("stale-watch", 12),
            Self::GroupUpdating => ("group-updating", 12),
            Self::TerminationsSuspended => ("terminations-suspended", 12),
            Self::Awaited => ("awaited", 12),
            Self::Headroom => ("headroom", 12),
            Self::ZoneBalance { .. } => ("zone-balance", 12),
            Self::PastMaximum { .. } => ("past-maximum", 12),
            Self::NotExamined => ("not-examined", 12),
            Self::RemovalFailed { .. } => ("removal-failed", 13),
            Self::NoRoom { .. } => ("no-room", 14),
            Self::Blocked { .. } => ("blocked-by-pod", 15),
            Self::AwaitingCompletion { .. } => ("awaiting-completion", 15),
        }
    }

    /// Whether the node is not needed and only waits for its time.
    pub fn is_unneeded(&self) -> bool {
        matches!(
            self,
            Self::Unneeded { .. }
                | Self::Unready { .. }
                | Self::Cooldown { .. }
                | Self::Queued
                | Self::AwaitingCompletion { .. }
        )
    }

    /// Whether an underused node is held by something that its operator may not expect, which is
    /// worth an event on the node.
    pub fn is_obstacle(&self) -> bool {
        if let Self::DueForReplacement { hold, .. } = self {
            return hold.fix().is_some();
        }
        matches!(
            self,
            Self::Blocked { .. }
                | Self::ZoneBalance { .. }
                | Self::SharedInstance { .. }
                | Self::PastMaximum { .. }
        ) || matches!(
            self,
            Self::NoRoom {
                refusal: Some(Refusal::Unmodelled { .. }),
                ..
            }
        )
    }

    /// What an operator could change to let the node go. `None` if waiting is enough.
    pub fn fix(&self) -> Option<String> {
        let fix = match self {
            Self::Unmanaged => {
                "if it should be managed, have --node-group-auto-discovery or --nodes find its group"
            }
            Self::PastMaximum { .. } => "raise its group's maximum size to what its instances fill",
            Self::StaleWatch => "check the API server's watch cache, and any proxy in front of it",
            Self::ScaleDownOff => "drop --scale-down-enabled=false",
            Self::ClusterUnhealthy => {
                "fix the unready nodes, or raise --max-total-unready-percentage"
            }
            Self::Annotated => {
                "remove the annotation cluster-autoscaler.kubernetes.io/scale-down-disabled"
            }
            Self::UnreadyKept => "drop --scale-down-unready-enabled=false",
            Self::Protected => "lift the protection, or drop --honor-scale-in-protection",
            Self::TerminationsSuspended => "resume terminations in its group",
            Self::Busy { .. } => "raise the utilization threshold, or pass --consolidate",
            Self::Blocked { by, .. } => return Some(by.fix()),
            Self::DueForReplacement { hold, .. } => return hold.fix(),
            Self::NoRoom { .. } => {
                "lower the pod's requests or loosen its constraints; --consolidate can move it to a cheaper node"
            }
            Self::SharedInstance { .. } => {
                "delete the Node whose provider ID is wrong, and correct its kubelet"
            }
            Self::Headroom => "lower --headroom, or shrink the CapacityBuffer",
            Self::GroupMinimum { .. } => "lower the group's minimum size",
            Self::ClusterMinimum { .. } => {
                "lower the minimum in --cores-total, --memory-total or --gpu-total"
            }
            Self::ZoneBalance { .. } => {
                "suspend zone rebalancing in its group, or use one group for each zone"
            }
            _ => return None,
        };
        Some(fix.to_owned())
    }
}

impl Blocker {
    fn fix(&self) -> String {
        const SAFE: &str = "annotate the pod cluster-autoscaler.kubernetes.io/safe-to-evict=true";
        match self {
            Self::NotSafeToEvict => "remove the annotation once the pod may be moved".into(),
            Self::NoController => format!("run it under a controller, or {SAFE}"),
            Self::CustomController { .. } => {
                format!("{SAFE}, or pass --skip-nodes-with-custom-controller-pods=false")
            }
            Self::ControllerMissing { .. } => "delete the orphaned pod".into(),
            Self::TooFewReplicas { .. } => "add replicas, or lower --min-replica-count".into(),
            Self::SystemPod { .. } => format!("give it a PodDisruptionBudget, or {SAFE}"),
            Self::LocalStorage { volume } => format!(
                "list {volume} in the pod's annotation cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes, \
                 or pass --skip-nodes-with-local-storage=false"
            ),
            Self::Budget { .. } => "add replicas, or loosen the budget".into(),
            Self::SeveralBudgets => "make only one budget select the pod".into(),
            Self::Rebounded { .. } => "wait; if it recurs, lower the utilization threshold".into(),
            Self::SoleReplica => format!("add a replica, or {SAFE}"),
        }
    }
}

impl fmt::Display for KeepReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unmanaged => f.write_str("it is in no managed group"),
            Self::ScaleDownOff => f.write_str("scale-down is switched off"),
            Self::ClusterUnhealthy => f.write_str("too many nodes are unready"),
            Self::StaleWatch => f.write_str("a watch of the cluster is missing changes"),
            Self::PastMaximum { group } => write!(
                f,
                "heavy instances fill {group} past its maximum, and the cloud could terminate a light one with it"
            ),
            Self::Annotated => f.write_str("it is annotated scale-down-disabled"),
            Self::Starting => f.write_str("it is still starting"),
            Self::UnreadyKept => f.write_str("it is unready, and unready nodes are not removed"),
            Self::SetAside => f.write_str("its instance is warm, on standby or under repair"),
            Self::Protected => f.write_str("its instance is protected from scale-in"),
            Self::GroupUpdating => {
                f.write_str("an update or refresh is replacing its group's instances")
            }
            Self::TerminationsSuspended => f.write_str("terminations are suspended in its group"),
            Self::Busy {
                resource,
                percent,
                threshold,
            } => {
                write!(
                    f,
                    "{percent}% of its {resource} is requested, above the threshold of {threshold}%"
                )
            }
            Self::Blocked { pod, by } => write!(f, "pod {pod} {by}"),
            Self::NoRoom { pod, refusal: None } => {
                write!(f, "pod {pod} has no other node to go to")
            }
            Self::NoRoom {
                pod,
                refusal: Some(refusal),
            } => write!(f, "pod {pod} fits no other node: {refusal}"),
            Self::Awaited => f.write_str("pods are about to use it"),
            Self::SharedInstance { node } => write!(f, "node {node} names the same instance"),
            Self::Headroom => f.write_str("it provides headroom"),
            Self::GroupMinimum { group, min } => {
                write!(f, "{group} would fall below its minimum of {min}")
            }
            Self::ClusterMinimum { resource } => {
                write!(f, "the cluster would fall below its minimum of {resource}")
            }
            Self::ZoneBalance { zone } => {
                write!(
                    f,
                    "its group would be left short in {zone}, and the cloud would terminate a node to rebalance"
                )
            }
            Self::Unneeded { since, until } => {
                write!(f, "unneeded since {since}; it goes at {until}")
            }
            Self::Unready { since, until } => {
                write!(f, "unready and unneeded since {since}; it goes at {until}")
            }
            Self::AwaitingCompletion { pod } => {
                write!(f, "unneeded, but pod {pod} is to finish first")
            }
            Self::Cooldown { after, until } => write!(
                f,
                "unneeded, but scale-down is paused until {until} after {after}"
            ),
            Self::Queued => f.write_str("unneeded, and waiting its turn"),
            Self::NotExamined => f.write_str("it is queued for the next scan"),
            Self::AwaitingReplacement { group } => {
                write!(f, "it goes once a cheaper node of {group} is usable")
            }
            Self::RemovalFailed { why, until } => write!(
                f,
                "its removal was given up and is not retried before {until}: {why}"
            ),
            Self::DueForReplacement { cause, hold } => {
                write!(f, "it {cause} and is to be replaced, but {hold}")
            }
            Self::Removing { step } => write!(f, "it is being removed: {step}"),
        }
    }
}

/// Completes the sentence "pod X ...".
impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotSafeToEvict => {
                f.write_str("is annotated safe-to-evict=false or do-not-disrupt")
            }
            Self::NoController => f.write_str("has no controller to recreate it"),
            Self::CustomController { owner } => write!(
                f,
                "belongs to {}, a kind of controller that may not recreate it",
                owner.name
            ),
            Self::ControllerMissing { owner } => {
                write!(f, "belongs to {}, which no longer exists", owner.name)
            }
            Self::TooFewReplicas { replicas, min } => write!(
                f,
                "is one of {replicas} replicas, fewer than the minimum of {min}"
            ),
            Self::SystemPod { until } => write!(
                f,
                "is a system pod with no disruption budget, and is left alone until {until}"
            ),
            Self::LocalStorage { volume } if volume.contains(',') => {
                write!(
                    f,
                    "keeps data on the node in volumes {}",
                    volume.replace(',', ", ")
                )
            }
            Self::LocalStorage { volume } => write!(f, "keeps data on the node in volume {volume}"),
            Self::Budget { budget } => write!(f, "has no disruption left in budget {budget}"),
            Self::SeveralBudgets => {
                f.write_str("is under several disruption budgets, so it cannot be evicted")
            }
            Self::Rebounded { until } => write!(
                f,
                "is left alone until {until}, as its workload needed a new node when last moved"
            ),
            Self::SoleReplica => f.write_str("is its workload's only ready replica"),
        }
    }
}

impl fmt::Display for Pause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::ScaleUp => "a scale-up",
            Self::Removal => "a removal",
            Self::FailedRemoval => "a failed removal",
        })
    }
}

impl fmt::Display for RemovalStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Tainting => "waiting for the scheduler to see its taint",
            Self::AwaitingJobs => "waiting for its Jobs to finish",
            Self::Draining => "its pods are being evicted",
            Self::LeavingLoadBalancers => "waiting for load balancers to drain its connections",
            Self::Delayed => "a delay-deletion annotation holds it",
            Self::StoppingDaemons => "its DaemonSet pods are being evicted",
            Self::Terminating => "its instance is being terminated",
        })
    }
}
