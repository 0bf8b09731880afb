//! What one decision is given.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use plimsoll_model::{Cluster, ClusterDetails, Group, GroupDetails, GroupId, Time};

static NO_CLUSTER_DETAILS: ClusterDetails = ClusterDetails::new();
static NO_GROUP_DETAILS: BTreeMap<GroupId, GroupDetails> = BTreeMap::new();

/// Start from [`Inputs::new`], and set whatever else is known. Later releases add fields, each with
/// a default that means "not known".
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Inputs<'a> {
    pub cluster: &'a Cluster,
    pub cluster_details: &'a ClusterDetails,
    /// Sorted by id, and showing every write whose outcome was recorded.
    pub groups: &'a [Arc<Group>],
    pub group_details: &'a BTreeMap<GroupId, GroupDetails>,
    /// Set if the groups went unread for minutes since the last decision: when that began. An
    /// instance that is new to the planner may have run since then.
    pub groups_unread_since: Option<Time>,
    pub now: Time,
    /// Decide without waiting for more pods or for an outside expander.
    pub at_once: bool,
    /// A watch is missing changes, so nothing is drained, terminated or withdrawn.
    pub stale_watch: bool,
    /// For how long this decision was put off. New pods have had that long to gather.
    pub late_by: Duration,
}

impl<'a> Inputs<'a> {
    pub fn new(cluster: &'a Cluster, groups: &'a [Arc<Group>], now: Time) -> Self {
        Self {
            cluster,
            cluster_details: &NO_CLUSTER_DETAILS,
            groups,
            group_details: &NO_GROUP_DETAILS,
            groups_unread_since: None,
            now,
            at_once: false,
            stale_watch: false,
            late_by: Duration::ZERO,
        }
    }
}
