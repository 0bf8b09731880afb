//! The cluster as one decision sees it. Nothing changes it once it is built.

mod build;
mod defects;
mod gpus;
mod group;
mod health;
mod identity;
mod limits;
mod node;
mod results;
mod unmatched;
mod upcoming;
mod zones;

use std::collections::BTreeSet;

pub(crate) use build::build;
pub(crate) use gpus::GpuTotals;
pub(crate) use group::{GroupIndex, GroupState};
pub(crate) use limits::Totals;
pub(crate) use node::{ManagedNode, ManagedNodes};
use plimsoll_model::{GroupId, WaitReason};
use plimsoll_simulator::NodeId;
pub(crate) use results::{NodeRequest, Placed, ScaleDownResult, ScaleUpResult};
pub(crate) use unmatched::UnmatchedNodes;
pub(crate) use zones::ZoneBalance;

use crate::report::NodeCounts;

pub(crate) struct ClusterState<'a> {
    /// Sorted by id.
    pub groups: Vec<GroupState<'a>>,
    pub nodes: ManagedNodes<'a>,
    pub unmatched_nodes: UnmatchedNodes<'a>,
    pub counts: NodeCounts,
    /// Whether few enough nodes are unready for scaling to go on.
    pub healthy: bool,
    /// Why no group may grow, whatever the cause.
    pub scale_up_bar: Option<WaitReason>,
    /// The size of the cluster, with what is on its way and without what is leaving.
    pub totals: Totals,
    pub gpus: GpuTotals,
    /// How many of the simulation's nodes, from the first, exist.
    pub real_nodes: usize,
    /// Nodes that the simulation shows as they will be, not as they are. No pod can move there yet.
    pub not_yet_usable: BTreeSet<NodeId>,
}

impl ClusterState<'_> {
    pub fn index_of(&self, id: &GroupId) -> Option<GroupIndex> {
        self.groups.binary_search_by(|group| group.id.cmp(id)).ok()
    }
}
