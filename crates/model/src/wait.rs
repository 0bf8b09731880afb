//! Why a pod is still pending.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use crate::{GroupId, LaunchFailure, Name, Refusal, Time};

#[doc(alias = "NotTriggerScaleUp")]
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum WaitReason {
    /// A node for it is on its way.
    NodeComing {
        group: GroupId,
    },
    /// It fits a node that exists, so the scheduler should bind it.
    FitsExistingNode {
        node: Name,
    },
    /// It is preempting pods on a node.
    Nominated {
        node: Name,
    },
    Gated,
    /// It is a DaemonSet's or static pod, tied to one node.
    Daemon,
    /// Its priority is below the cutoff.
    Expendable {
        priority: i32,
        cutoff: i32,
    },
    /// Its scheduler is not one that Plimsoll serves.
    OtherScheduler {
        scheduler: Name,
    },
    /// It is too new, or more pods are still arriving.
    Delayed {
        until: Time,
    },
    /// It waits on the next decision: for an earlier write or attempt to settle, for an outside
    /// expander, or because this one ran out of work budget.
    Queued,
    ClusterUnhealthy,
    /// The cluster has no ready node, and scaling up from that is switched off.
    NoReadyNodes,
    NoNodeHelps {
        refusal: Refusal,
    },
    /// What stands in the way of each group.
    NoGroupHelps {
        groups: BTreeMap<GroupId, Hindrance>,
    },
    /// It fits a node once pods that are stopping there have gone, which is sooner than one boots.
    PodsStopping {
        node: Name,
    },
    /// It fitted a node for minutes and was not bound, so its scheduler has a rule that Plimsoll lacks.
    NotBound {
        node: Name,
    },
    /// Its node is chosen, and its volume is being provisioned.
    AwaitingVolume {
        node: Name,
    },
    /// It is to use the capacity of this ProvisioningRequest.
    ProvisioningRequest {
        request: Name,
    },
}

impl WaitReason {
    /// A stable name for metrics.
    pub fn code(&self) -> &'static str {
        match self {
            Self::NodeComing { .. } => "node-coming",
            Self::FitsExistingNode { .. } => "fits-existing-node",
            Self::Nominated { .. } => "nominated",
            Self::Gated => "gated",
            Self::Daemon => "daemon",
            Self::Expendable { .. } => "expendable",
            Self::OtherScheduler { .. } => "other-scheduler",
            Self::Delayed { .. } => "delayed",
            Self::Queued => "queued",
            Self::ClusterUnhealthy => "cluster-unhealthy",
            Self::NoReadyNodes => "no-ready-nodes",
            Self::NoNodeHelps { .. } => "no-node-helps",
            Self::NoGroupHelps { .. } => "no-group-helps",
            Self::PodsStopping { .. } => "pods-stopping",
            Self::NotBound { .. } => "not-bound",
            Self::AwaitingVolume { .. } => "awaiting-volume",
            Self::ProvisioningRequest { .. } => "provisioning-request",
        }
    }

    pub fn delayed_until(&self) -> Option<Time> {
        match self {
            Self::Delayed { until } => Some(*until),
            _ => None,
        }
    }

    /// Whether the pod stays pending until something outside Plimsoll changes.
    pub fn is_stuck(&self) -> bool {
        matches!(
            self,
            Self::ClusterUnhealthy
                | Self::NoReadyNodes
                | Self::NoNodeHelps { .. }
                | Self::NoGroupHelps { .. }
                | Self::NotBound { .. }
        )
    }
}

impl fmt::Display for WaitReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NodeComing { group } => write!(f, "a node of {group} is on its way"),
            Self::FitsExistingNode { node } => write!(f, "it fits node {node}"),
            Self::Nominated { node } => write!(f, "it is preempting pods on {node}"),
            Self::PodsStopping { node } => write!(
                f,
                "it fits node {node} once the pods that are stopping there have gone"
            ),
            Self::NotBound { node } => write!(
                f,
                "it fitted node {node} and its scheduler did not bind it, so new nodes are only tried now and then"
            ),
            Self::AwaitingVolume { node } => write!(f, "it waits for its volume on {node}"),
            Self::ProvisioningRequest { request } => write!(
                f,
                "it is to use the capacity of ProvisioningRequest {request}, so no node is added for it"
            ),
            Self::Daemon => f.write_str("it belongs to one node, so a new node cannot help"),
            Self::Gated => f.write_str("it has scheduling gates"),
            Self::Expendable { priority, cutoff } => {
                write!(f, "its priority {priority} is below the cutoff {cutoff}")
            }
            Self::OtherScheduler { scheduler } => {
                write!(f, "its scheduler {scheduler} is not among those allowed")
            }
            Self::Delayed { until } => write!(f, "scale-up is delayed until {until}"),
            Self::Queued => f.write_str("it is queued for the next decision"),
            Self::ClusterUnhealthy => f.write_str("too many nodes are unready"),
            Self::NoReadyNodes => f.write_str("no node is ready, and --scale-up-from-zero is off"),
            Self::NoNodeHelps { refusal } => refusal.fmt(f),
            Self::NoGroupHelps { groups } if groups.is_empty() => {
                f.write_str("no node group was found")
            }
            Self::NoGroupHelps { groups } => {
                // Cluster Autoscaler's form, which people match on: "2 max node group size reached".
                let mut counts = BTreeMap::<String, usize>::new();
                for hindrance in groups.values() {
                    *counts.entry(hindrance.to_string()).or_default() += 1;
                }
                let items: Vec<_> = counts
                    .iter()
                    .map(|(text, count)| format!("{count} {text}"))
                    .collect();
                f.write_str(&items.join(", "))
            }
        }
    }
}

/// Why one group is not grown for a pod.
#[doc(alias("SkippedReasons", "RejectedReasons"))]
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Hindrance {
    /// Its next node would refuse the pod.
    Unfit {
        refusal: Refusal,
    },
    /// Nothing is known of its next node.
    NoTemplate,
    AtMax {
        max: u32,
    },
    ClusterLimit {
        limit: ClusterLimit,
    },
    BackedOff {
        until: Time,
        cause: Setback,
    },
    /// It has yet to deliver what it was asked for, and the cloud is still trying.
    Unfilled {
        units: u32,
    },
    Unhealthy,
    LaunchesSuspended,
    /// Reaching the pod's zone would take more nodes than the cap or the group's room.
    ZoneOutOfReach {
        zone: Name,
        nodes_needed: u32,
        cap: u32,
    },
    /// Only some of its machine types fit the pod, and the attempts at one are used up.
    SomeTypesOnly {
        fitting: Vec<Name>,
    },
    /// Nodes were bought for this pod and it was not scheduled on them.
    DidNotHelp {
        until: Time,
    },
    /// It is in doubt whether its nodes take this pod, and some that are starting will show.
    OnTrial,
    GpuLimit {
        gpu_type: Name,
    },
}

impl fmt::Display for Hindrance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unfit { refusal } => match refusal {
                Refusal::NodeAffinity { unmet: Some(unmet) }
                | Refusal::VolumeNodeAffinity { unmet: Some(unmet) }
                | Refusal::NoVolumeToBind { unmet: Some(unmet) }
                | Refusal::VolumeZone { unmet } => write!(f, "{refusal} (needs {unmet})"),
                _ => refusal.fmt(f),
            },
            Self::NoTemplate => f.write_str("next node cannot be predicted"),
            Self::AtMax { .. } => f.write_str("max node group size reached"),
            Self::ClusterLimit { limit } => write!(f, "max cluster {limit} limit reached"),
            Self::GpuLimit { gpu_type } => write!(f, "max cluster {gpu_type} limit reached"),
            Self::BackedOff { cause, .. } => {
                write!(f, "in backoff after failed scale-up ({})", cause.summary())
            }
            Self::Unfilled { .. } => {
                f.write_str("in backoff after failed scale-up (earlier demand is unfilled)")
            }
            Self::Unhealthy => f.write_str("not ready for scale-up"),
            Self::LaunchesSuspended => f.write_str("launches are suspended"),
            Self::ZoneOutOfReach {
                zone,
                nodes_needed,
                cap,
            } => {
                write!(
                    f,
                    "reaching zone {zone} takes {nodes_needed} nodes and {cap} may be added"
                )
            }
            Self::SomeTypesOnly { fitting } => {
                let fitting: Vec<_> = fitting.iter().map(Name::as_str).collect();
                write!(
                    f,
                    "only some instance types fit ({}) and the cloud chose others",
                    fitting.join(", ")
                )
            }
            Self::DidNotHelp { .. } => f.write_str("nodes added for this pod did not help"),
            Self::OnTrial => f.write_str("waiting to see whether a new node takes this pod"),
        }
    }
}

#[doc(alias = "ResourceLimiter")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ClusterLimit {
    Nodes,
    Cpu,
    Memory,
}

impl fmt::Display for ClusterLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Nodes => "node count",
            Self::Cpu => "cpu",
            Self::Memory => "memory",
        })
    }
}

/// How a scale-up failed.
#[doc(alias("ScaleUpFailure", "BackoffReason"))]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Setback {
    LaunchFailed {
        failure: LaunchFailure,
    },
    WriteRefused {
        message: String,
    },
    /// No instance appeared in time.
    TimedOut,
    /// Instances start but do not join the cluster.
    NotRegistering,
    /// Nodes join but do not become usable.
    NotStarting,
    /// An instance landed elsewhere than the zone it was bought for.
    ZoneMissed,
}

impl Setback {
    pub fn summary(&self) -> String {
        match self {
            Self::LaunchFailed { failure } => failure.kind.to_string(),
            Self::WriteRefused { .. } => "resize refused".into(),
            Self::TimedOut => "no instance appeared in time".into(),
            Self::NotRegistering => "instances fail to register".into(),
            Self::NotStarting => "nodes fail to become ready".into(),
            Self::ZoneMissed => "instances landed in other zones".into(),
        }
    }
}

impl fmt::Display for Setback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LaunchFailed {
                failure: LaunchFailure { message, .. },
            }
            | Self::WriteRefused { message } => {
                write!(f, "{}: {message}", self.summary())
            }
            _ => f.write_str(&self.summary()),
        }
    }
}
