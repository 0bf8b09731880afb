//! What a scenario waits for and expects. Counts of things that happened run from its start.

use std::{collections::BTreeMap, fmt, str::FromStr};

use plimsoll_fake_asg::{GoDuration, spec::Text};
use serde::{Deserialize, Serialize};

use super::{WorkloadName, step::brief};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares a struct whose fields may all be left out, and are when it is written.
macro_rules! sparse {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $kind:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields, rename_all = "camelCase")]
        pub struct $name {
            $($(#[$field_doc])* #[serde(skip_serializing_if = "is_default")] pub $field: $kind,)*
        }
    };
}

sparse! {
    /// Everything given must be so.
    Condition {
        groups: BTreeMap<String, GroupCondition>,
        pods: BTreeMap<WorkloadName, PodCondition>,
        nodes: BTreeMap<String, NodeCondition>,
        total: Totals,
        /// Each is part of `Reason: message` of some Kubernetes Event.
        events: Vec<String>,
        /// Plimsoll has not resized a group, terminated an instance or evicted a pod for this long.
        quiet_for: Option<GoDuration>,
    }
}

sparse! {
    GroupCondition {
        desired: Option<Count>,
        highest_desired: Option<Count>,
        lowest_desired: Option<Count>,
        /// Instances that are not leaving.
        instances: Option<Count>,
        /// Ready nodes.
        nodes: Option<Count>,
        /// Writes by which Plimsoll raised desired capacity.
        scale_ups: Option<Count>,
        /// The units that those writes added.
        bought: Option<Count>,
        /// Instances launched.
        launched: Option<Count>,
        /// Instances that Plimsoll ended by name.
        removed: Option<Count>,
        /// Instances that AWS chose to end.
        ended_by_cloud: Option<Count>,
        /// Part of a backoff's cause, or of a problem, that Plimsoll reports. Virtual rig only.
        reason: Option<String>,
    }
}

sparse! {
    /// The pods of one workload.
    PodCondition {
        /// Bound, and not being deleted.
        running: Option<Count>,
        pending: Option<Count>,
        succeeded: Option<Count>,
        evicted: Option<Count>,
        /// Still on a node when it went.
        lost: Option<Count>,
        /// Every running pod is in one of these groups or zones, or on one of these nodes.
        only_on: Vec<String>,
        /// Part of the reason that Plimsoll gives for a pending pod.
        reason: Option<String>,
    }
}

sparse! {
    NodeCondition {
        /// The Node exists, and its instance is not leaving.
        present: Option<bool>,
        /// It has the taint `ToBeDeletedByClusterAutoscaler`.
        tainted: Option<bool>,
        cordoned: Option<bool>,
        /// Keys of labels that it has.
        labelled: Vec<String>,
        /// Keys of labels that it lacks.
        unlabelled: Vec<String>,
        /// Pods on it, those being deleted included, other than those of DaemonSets.
        pods: Option<Count>,
        /// Part of the reason that Plimsoll gives for keeping it. Virtual rig only.
        reason: Option<String>,
    }
}

sparse! {
    /// Sums over all groups and workloads.
    Totals {
        desired: Option<Count>,
        nodes: Option<Count>,
        scale_ups: Option<Count>,
        bought: Option<Count>,
        launched: Option<Count>,
        removed: Option<Count>,
        ended_by_cloud: Option<Count>,
        pending: Option<Count>,
        evicted: Option<Count>,
        lost: Option<Count>,
        /// Calls to AWS, by action.
        calls: BTreeMap<String, Count>,
    }
}

impl Condition {
    /// Whether it asks for something that only the virtual rig can see.
    pub(super) fn needs_virtual_rig(&self) -> bool {
        self.groups.values().any(|group| group.reason.is_some())
            || self.nodes.values().any(|node| node.reason.is_some())
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&brief(self))
    }
}

/// A number, or a range with both ends included: `3`, `2..4`, `..4` or `2..`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Text", into = "String")]
pub struct Count {
    least: u64,
    most: u64,
}

impl Count {
    pub fn contains(self, count: u64) -> bool {
        (self.least..=self.most).contains(&count)
    }
}

impl From<u64> for Count {
    fn from(count: u64) -> Self {
        Self {
            least: count,
            most: count,
        }
    }
}

impl FromStr for Count {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let end = |end: &str, open| {
            if end.is_empty() {
                Some(open)
            } else {
                end.parse().ok()
            }
        };
        let (least, most) = text.split_once("..").unwrap_or((text, text));
        match (end(least, 0), end(most, u64::MAX)) {
            (Some(least), Some(most)) if least <= most && !text.is_empty() => {
                Ok(Self { least, most })
            }
            _ => Err(format!(
                "`{text}` is not a count such as 3, 2..4, ..4 or 2.."
            )),
        }
    }
}

impl TryFrom<Text> for Count {
    type Error = String;

    fn try_from(text: Text) -> Result<Self, String> {
        text.0.parse()
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.least, self.most) {
            (least, most) if least == most => write!(f, "{least}"),
            (least, u64::MAX) => write!(f, "{least}.."),
            (0, most) => write!(f, "..{most}"),
            (least, most) => write!(f, "{least}..{most}"),
        }
    }
}

impl From<Count> for String {
    fn from(count: Count) -> Self {
        count.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_include_both_ends() {
        for (text, inside, outside) in [("3", 3, 4), ("2..4", 4, 5), ("..4", 0, 5), ("2..", 99, 1)]
        {
            let count: Count = text.parse().unwrap();
            assert!(count.contains(inside) && !count.contains(outside), "{text}");
            assert_eq!(count.to_string(), text);
        }
        for text in ["", "4..2", "-1", "many", "1.5"] {
            assert!(text.parse::<Count>().is_err(), "{text}");
        }
    }
}
