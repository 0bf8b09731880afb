//! What a driver tells of its work. Logs, events, metrics and timelines all render these.

use std::{fmt, time::Duration};

use plimsoll_model::{
    GroupId, KeepReason, Name, ObjectKey, Problem, Removal, Severity, WaitReason, WriteError,
};
use plimsoll_planner::{Action, GrowCause, Notice, Outcome, Purchase, RemovalCause, Termination};
use tracing::Level;

/// One thing that was done or seen. It displays as its log line.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Record {
    Acted {
        action: Action,
        outcome: Outcome,
    },
    Noticed(Notice),
    /// These pods are stuck, newly or for a new reason.
    Waiting {
        reason: WaitReason,
        pods: Vec<ObjectKey>,
    },
    /// A node has become unneeded, or met an obstacle to its removal.
    Kept {
        node: Name,
        reason: KeepReason,
    },
    /// How long one pod had been unschedulable.
    Waited {
        until: Milestone,
        time: Duration,
    },
    Planned {
        took: Duration,
    },
    /// A problem has appeared.
    Found {
        group: Option<GroupId>,
        problem: Problem,
    },
    /// The groups were read, and these are not those that were managed before.
    Managing(Vec<GroupId>),
    /// The first of a run of failures to read the groups.
    CloudUnreadable(String),
    CloudReadable,
    /// Something failed that the driver can go on without.
    Failed {
        step: &'static str,
        why: String,
    },
    Leading,
    StandingBy,
    /// In a dry run, an action that was not carried out.
    WouldAct(Action),
    /// In a dry run, a removal that was not started.
    WouldRemove {
        node: Name,
        group: GroupId,
        cause: RemovalCause,
    },
    /// In a dry run, the change in a group's size that was decided and the one that was seen.
    Compared {
        group: GroupId,
        decided: i64,
        seen: i64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Milestone {
    Purchase,
    Binding,
}

impl Record {
    /// `INFO` and graver are the decisions and faults; the rest is detail.
    pub fn level(&self) -> Level {
        match self {
            Self::Acted { action, outcome } => match (action, outcome) {
                (
                    _,
                    Outcome::WriteFailed(WriteError::Stale)
                    | Outcome::Occupied(_)
                    | Outcome::Resized(_),
                ) => Level::INFO,
                (_, Outcome::WriteFailed(_) | Outcome::Failed(_)) => Level::WARN,
                _ => Level::DEBUG,
            },
            Self::Noticed(Notice::RemovalStarted { .. } | Notice::CleanedUp { .. }) => Level::INFO,
            Self::Kept { reason, .. } if reason.is_obstacle() => Level::DEBUG,
            // The elector logs the lease.
            Self::Planned { .. } | Self::Leading | Self::StandingBy => Level::DEBUG,
            Self::Waited { .. } => Level::TRACE,
            Self::Found { problem, .. } if problem.severity == Severity::Error => Level::ERROR,
            Self::Managing(groups) if groups.is_empty() => Level::WARN,
            Self::Noticed(_)
            | Self::Found { .. }
            | Self::CloudUnreadable(_)
            | Self::Failed { .. } => Level::WARN,
            _ => Level::INFO,
        }
    }

    /// A stable name for its kind.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Acted { action, .. } => match action {
                Action::Grow(_) => "grow",
                Action::Withdraw(_) => "withdraw",
                Action::Terminate(_) => "terminate",
                Action::EditNode { .. } => "edit-node",
                Action::Evict { .. } => "evict",
            },
            Self::Noticed(Notice::ScaleUpFailed { .. }) => "scale-up-failed",
            Self::Noticed(Notice::PredictionMissed { .. }) => "prediction-missed",
            Self::Noticed(Notice::RemovalStarted { .. }) => "removal-started",
            Self::Noticed(Notice::RemovalAbandoned { .. }) => "removal-abandoned",
            Self::Noticed(_) => "notice",
            Self::Waiting { .. } => "waiting",
            Self::Kept { .. } => "kept",
            Self::Waited { .. } => "waited",
            Self::Planned { .. } => "planned",
            Self::Found { .. } => "problem",
            Self::Managing(_) | Self::CloudUnreadable(_) | Self::CloudReadable => "cloud",
            Self::Failed { .. } => "failed",
            Self::Leading | Self::StandingBy => "leadership",
            Self::WouldAct(_) | Self::WouldRemove { .. } | Self::Compared { .. } => "dry-run",
        }
    }

    /// The group that it is about.
    pub fn group(&self) -> Option<&GroupId> {
        match self {
            Self::Acted { action, .. } | Self::WouldAct(action) => action.group(),
            Self::Noticed(
                Notice::ScaleUpFailed { group, .. }
                | Notice::PredictionMissed { group, .. }
                | Notice::RemovalStarted { group, .. },
            )
            | Self::WouldRemove { group, .. }
            | Self::Compared { group, .. } => Some(group),
            Self::Found { group, .. } => group.as_ref(),
            _ => None,
        }
    }

    /// The node that it is about.
    pub fn node(&self) -> Option<&Name> {
        match self {
            Self::Acted { action, .. } | Self::WouldAct(action) => node_of(action),
            Self::Noticed(
                Notice::PredictionMissed { node, .. }
                | Notice::RemovalStarted { node, .. }
                | Notice::RemovalAbandoned { node, .. }
                | Notice::CleanedUp { node },
            )
            | Self::WouldRemove { node, .. }
            | Self::Kept { node, .. } => Some(node),
            _ => None,
        }
    }
}

pub(crate) fn node_of(action: &Action) -> Option<&Name> {
    match action {
        Action::Grow(_) | Action::Withdraw(_) => None,
        Action::Terminate(termination) => termination.node.as_ref(),
        Action::EditNode { node, .. } | Action::Evict { node, .. } => Some(node),
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Acted { action, outcome } => f.write_str(&acted(action, outcome)),
            Self::Noticed(notice) => f.write_str(&noticed(notice)),
            Self::Waiting { reason, pods } => {
                write!(f, "no scale-up for {}: {reason}", listed("pod", pods))
            }
            Self::Kept { node, reason } if reason.is_obstacle() => {
                write!(f, "node {node} stays: {reason}")
            }
            Self::Kept { node, reason } => write!(f, "node {node} is {reason}"),
            Self::Waited {
                until: Milestone::Purchase,
                time,
            } => write!(f, "a pod waited {time:?} for a scale-up"),
            Self::Waited {
                until: Milestone::Binding,
                time,
            } => write!(f, "a pod waited {time:?} to be bound"),
            Self::Planned { took } => write!(f, "planned in {took:.1?}"),
            Self::Found {
                group,
                problem: Problem { message, fix, .. },
            } => {
                let prefix = group
                    .as_ref()
                    .map(|group| format!("group {group}: "))
                    .unwrap_or_default();
                write!(f, "{prefix}{message}; fix: {fix}")
            }
            Self::Managing(groups) if groups.is_empty() => f.write_str(
                "no node group was found; check --nodes and --node-group-auto-discovery",
            ),
            Self::Managing(groups) => write!(f, "managing {}", listed("group", groups)),
            Self::CloudUnreadable(why) => write!(
                f,
                "cannot read the node groups, and will keep trying: {why}"
            ),
            Self::CloudReadable => f.write_str("the node groups can be read again"),
            Self::Failed { step, why } => write!(f, "could not {step}: {why}"),
            Self::Leading => f.write_str("leading"),
            Self::StandingBy => {
                f.write_str("no longer leading; changing nothing until the lease is regained")
            }
            Self::WouldAct(action) => write!(f, "dry run: would {}", intended(action)),
            Self::WouldRemove { node, group, cause } => {
                write!(
                    f,
                    "dry run: would remove node {node} of {group} ({})",
                    removal_cause(*cause)
                )
            }
            Self::Compared {
                group,
                decided,
                seen,
            } => {
                let verdict = if decided == seen { "agrees" } else { "differs" };
                write!(
                    f,
                    "dry run {verdict} on {group}: decided {decided:+}, saw {seen:+}"
                )
            }
        }
    }
}

/// Completes "would ..." and "could not ...".
fn intended(action: &Action) -> String {
    match action {
        Action::Grow(purchase) => {
            let growth = &purchase.growth;
            let to = growth.from.saturating_add(growth.units);
            format!(
                "grow {} from {} to {to} {}",
                growth.group,
                growth.from,
                purpose(purchase)
            )
        }
        Action::Withdraw(withdrawal) => {
            format!(
                "take back {} of {}",
                counted(withdrawal.units as usize, "unfilled unit"),
                withdrawal.group
            )
        }
        Action::Terminate(termination) => format!("terminate {}", victim(termination)),
        Action::EditNode { node, .. } => format!("edit node {node}"),
        Action::Evict { pod, node, .. } => format!("evict pod {pod} from {node}"),
    }
}

fn acted(action: &Action, outcome: &Outcome) -> String {
    let why = match (action, outcome) {
        (Action::Grow(purchase), Outcome::Resized(size)) => {
            return format!(
                "grew {} from {} to {} {}",
                purchase.growth.group,
                size.from,
                size.to,
                purpose(purchase)
            );
        }
        (Action::Terminate(termination), Outcome::Resized(size)) => {
            return match termination.removal {
                Removal::Shrink => format!(
                    "terminated {}; size {} to {}",
                    victim(termination),
                    size.from,
                    size.to
                ),
                Removal::Replace => {
                    format!("terminated {}; size stays {}", victim(termination), size.to)
                }
            };
        }
        (Action::Withdraw(withdrawal), Outcome::Resized(size)) => {
            return format!(
                "took back unfilled demand of {}; size {} to {}",
                withdrawal.group, size.from, size.to
            );
        }
        (Action::EditNode { node, edits }, Outcome::Done) => {
            return format!("edited node {node}: {edits:?}");
        }
        (Action::Evict { pod, node, .. }, Outcome::Done) => {
            return format!("evicted pod {pod} from {node}");
        }
        (_, Outcome::Resized(_) | Outcome::Done) => return format!("did {}", intended(action)),
        (_, Outcome::WriteFailed(WriteError::Unknown(why))) => {
            return format!(
                "tried to {}, and the outcome is unknown: {why}",
                intended(action)
            );
        }
        (Action::Grow(purchase), Outcome::WriteFailed(WriteError::Stale))
            if purchase.growth.zone.is_some() =>
        {
            "the group has changed, or takes no launch into that zone; deciding again".into()
        }
        (_, Outcome::WriteFailed(error)) => error.to_string(),
        (_, Outcome::Occupied(pod)) => format!("pod {pod} is on it"),
        (_, Outcome::Gone) => "it no longer exists".into(),
        (_, Outcome::BudgetRefused(why) | Outcome::Failed(why)) => why.clone(),
    };
    format!("could not {}: {why}", intended(action))
}

fn purpose(purchase: &Purchase) -> String {
    let zone = purchase
        .growth
        .zone
        .as_ref()
        .map(|zone| format!("in {zone} "))
        .unwrap_or_default();
    let cause = match purchase.cause {
        GrowCause::MinimumSize => "to reach its minimum".into(),
        GrowCause::Headroom => "for headroom".into(),
        GrowCause::ProvisioningRequest => "for a ProvisioningRequest".into(),
        GrowCause::Consolidation => "to replace more expensive nodes".into(),
        GrowCause::Replacement => "to replace nodes".into(),
        _ if purchase.pods.is_empty() => "for pending pods".into(),
        _ => format!("for {}", listed("pod", &purchase.pods)),
    };
    match purchase.why.as_str() {
        "" => format!("{zone}{cause}"),
        why => format!("{zone}{cause} ({why})"),
    }
}

fn victim(termination: &Termination) -> String {
    let Termination {
        group,
        instance,
        cause,
        node,
        ..
    } = termination;
    let node = node
        .as_ref()
        .map(|node| format!("node {node}, "))
        .unwrap_or_default();
    format!("{instance} of {group} ({node}{})", removal_cause(*cause))
}

fn removal_cause(cause: RemovalCause) -> &'static str {
    match cause {
        RemovalCause::Empty => "empty",
        RemovalCause::Underutilized => "underutilized",
        RemovalCause::Unready => "unready",
        RemovalCause::Consolidated => "consolidated",
        RemovalCause::Unregistered => "not registered",
        RemovalCause::Interrupted => "interrupted",
        RemovalCause::Outdated => "outdated",
        RemovalCause::Expired => "expired",
        _ => "not needed",
    }
}

fn noticed(notice: &Notice) -> String {
    match notice {
        Notice::ScaleUpFailed {
            group,
            zone,
            nodes,
            cause,
        } => {
            let zone = zone
                .as_ref()
                .map(|zone| format!(" in {zone}"))
                .unwrap_or_default();
            match nodes {
                0 => format!("{group} failed to launch{zone}: {cause}"),
                _ => format!(
                    "{group} failed to add {}{zone}: {cause}",
                    counted(*nodes as usize, "node")
                ),
            }
        }
        Notice::PredictionMissed {
            group,
            node,
            differences,
        } => {
            format!(
                "node {node} of {group} is not as predicted: {}",
                differences.join("; ")
            )
        }
        Notice::ClusterUnhealthy { unready, total } => {
            format!("scaling is paused: {unready} of {total} nodes are unready")
        }
        Notice::MaxNodesReached { max } => format!("the cluster is at --max-nodes-total={max}"),
        Notice::PriorityConfigInvalid { message } => {
            format!("the priority ConfigMap is invalid: {message}")
        }
        Notice::PriorityMatchedNothing => {
            "no priority pattern matches any group that could help".into()
        }
        Notice::RemovalStarted {
            node,
            group,
            cause,
            pods,
        } => {
            let moving = if pods.is_empty() {
                String::new()
            } else {
                format!(", moving {}", listed("pod", pods))
            };
            format!(
                "removing node {node} of {group} ({}){moving}",
                removal_cause(*cause)
            )
        }
        Notice::RemovalAbandoned { node, why } => format!("gave up removing node {node}: {why}"),
        Notice::ConsolidationAbandoned { nodes, why } if nodes.is_empty() => {
            format!("consolidation is paused: {why}")
        }
        Notice::ConsolidationAbandoned { nodes, why } => {
            format!("gave up consolidating {}: {why}", listed("node", nodes))
        }
        Notice::CleanedUp { node } => format!("took an earlier leader's marks off node {node}"),
        other => format!("{other:?}"),
    }
}

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Names a few, so that a line stays short however many there are.
pub(crate) fn listed(noun: &str, items: &[impl fmt::Display]) -> String {
    const NAMED: usize = 3;
    let names: Vec<_> = items.iter().take(NAMED).map(ToString::to_string).collect();
    match items.len() {
        0 => counted(0, noun),
        1 => format!("{noun} {}", names[0]),
        count if count <= NAMED => format!("{noun}s {}", names.join(", ")),
        count => format!("{noun}s {} and {} more", names.join(", "), count - NAMED),
    }
}
