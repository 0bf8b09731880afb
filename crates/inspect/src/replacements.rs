//! The nodes that are outdated or due for replacement, and how that stands.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
};

use plimsoll_model::{GroupId, KeepReason, Name, ReplacementCause};
use plimsoll_planner::{Inputs, Report};
use serde::Serialize;

use crate::text::{counted, few};

/// The nodes of one group that have the same cause and stand alike.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Replacement {
    pub group: GroupId,
    pub cause: ReplacementCause,
    pub nodes: Vec<Name>,
    /// What they wait for, or why they stay.
    pub state: String,
    pub fix: Option<String>,
}

impl Replacement {
    /// The most pressing cause first. `report` is of the decision that had these inputs.
    pub fn all(inputs: Inputs<'_>, report: &Report) -> Vec<Self> {
        let names: HashMap<_, _> = (inputs.cluster.nodes.values())
            .filter_map(|node| Some((node.provider_id.as_ref()?, &node.name)))
            .collect();
        let mut alike = BTreeMap::<_, Vec<Name>>::new();
        for group in inputs.groups {
            for instance in group.active() {
                let Some(&node) = instance.provider_id.as_ref().and_then(|id| names.get(id)) else {
                    continue;
                };
                let (cause, (state, fix)) = match report.kept.get(node) {
                    Some(KeepReason::DueForReplacement { cause, hold }) => {
                        (*cause, (format!("to be replaced, but {hold}"), hold.fix()))
                    }
                    _ if group.launched_as_now(instance) => continue,
                    reason => (ReplacementCause::Outdated, when_not_due(reason)),
                };
                let nodes = alike.entry((cause, &group.id, state, fix)).or_default();
                nodes.push(node.clone());
            }
        }
        let gathered = alike.into_iter().map(|(key, mut nodes)| {
            let (cause, group, state, fix) = key;
            nodes.sort();
            Self {
                group: group.clone(),
                cause,
                nodes,
                state,
                fix,
            }
        });
        gathered.collect()
    }

    pub(crate) fn cause_text(&self) -> &'static str {
        match self.cause {
            ReplacementCause::Interrupted => "under an interruption notice",
            ReplacementCause::Unhealthy => "unhealthy",
            ReplacementCause::Outdated => "outdated",
            ReplacementCause::Expired => "older than --max-node-age",
            _ => "due",
        }
    }
}

/// The state and the fix of an outdated node that the planner has given another reason.
fn when_not_due(reason: Option<&KeepReason>) -> (String, Option<String>) {
    match reason.unwrap_or(&KeepReason::NotExamined) {
        // These come before replacement is thought of, so the flag may well be on.
        reason @ (KeepReason::Removing { .. }
        | KeepReason::NotExamined
        | KeepReason::StaleWatch
        | KeepReason::ClusterUnhealthy) => (crate::keeper::of(reason), reason.fix()),
        reason if reason.is_unneeded() => (crate::keeper::of(reason), None),
        _ => (
            "not being replaced".into(),
            Some("pass --replace-outdated-nodes".into()),
        ),
    }
}

impl fmt::Display for Replacement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} of {} ({}) {} {} and {}",
            counted(self.nodes.len(), "node"),
            self.group,
            few(&self.nodes),
            if self.nodes.len() == 1 { "is" } else { "are" },
            self.cause_text(),
            self.state
        )?;
        (self.fix.iter()).try_for_each(|fix| write!(f, "; fix: {fix}"))
    }
}
