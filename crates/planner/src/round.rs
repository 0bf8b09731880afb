//! What the steps of one decision share.
//!
//! A round opens with every group's account, and with the nodes on their way added to the
//! simulation. Scale-up then places the pending pods and fills the basket, and scale-down sees the
//! cluster as it will be once those pods are running.

use std::collections::BTreeSet;

use plimsoll_expanders::Priorities;
use plimsoll_model::{Cluster, Conventions, GroupId, Name, Node, Time};
use plimsoll_simulator::{ClassId, NodeId, Simulation};

use crate::{Plan, Settings, account::Account, basket::Basket, limits::Totals};

pub(crate) struct Round<'a> {
    pub cluster: &'a Cluster,
    pub settings: &'a Settings,
    pub conventions: &'a Conventions,
    pub priorities: Option<&'a Priorities>,
    pub now: Time,
    /// Some pending pods are waiting out the quiet window, as all do after a restart.
    pub gathering: bool,
    /// Nodes that are unready or leaving are tainted here, whatever their objects say.
    pub sim: Simulation<'a>,
    /// One for each group, sorted by id.
    pub accounts: Vec<Account<'a>>,
    /// Whether few enough nodes are unready for scaling to go on.
    pub healthy: bool,
    /// The size of the cluster, with what is on its way and without what is leaving.
    pub totals: Totals,
    /// Nodes that the simulation shows as they will be, not as they are. No pod can move there yet.
    pub provisional: BTreeSet<NodeId>,
    /// Nodes on which a pending pod was placed.
    pub awaited: BTreeSet<NodeId>,
    /// Busy nodes that no instance claims.
    pub strangers: Vec<&'a Node>,
    /// Where pending pods were placed.
    pub placed: Vec<Placed>,
    /// Where the pods that stand for headroom were placed.
    pub headroom: Vec<Placed>,
    pub basket: Basket,
    pub plan: Plan,
}

/// Pods of one class that the simulation put on one node.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placed {
    pub class: ClassId,
    pub node: NodeId,
    pub count: u32,
}

/// A place in [`Round::accounts`].
pub(crate) type AccountIndex = usize;

impl Round<'_> {
    pub fn account_index(&self, group: &GroupId) -> Option<AccountIndex> {
        self.accounts
            .binary_search_by(|account| account.group.id.cmp(group))
            .ok()
    }

    /// Whether the node really runs nothing but DaemonSet and mirror pods, and no pod waits for it.
    pub fn is_idle(&self, node: NodeId) -> bool {
        !self.awaited.contains(&node)
            && self
                .sim
                .pods_on(node)
                .iter()
                .all(|pod| pod.policy.role != plimsoll_model::PodRole::Workload)
    }

    pub fn node_name(&self, node: NodeId) -> Name {
        self.sim.node(node).name.clone()
    }

    /// Asks to plan again at `time` at the latest. A time that has passed asks for nothing.
    pub fn wake_at(&mut self, time: Time) {
        self.plan.wake_by(time, self.now);
    }
}
