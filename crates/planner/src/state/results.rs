//! What the stages of a decision hand to one another.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    sync::Arc,
};

use plimsoll_model::{KeepReason, Name, Owner};
use plimsoll_simulator::{ClassId, NodeId};

use super::GroupIndex;
use crate::{plan::GrowCause, report::Waiting};

/// Nodes that are wanted for some other cause than pods that were packed onto them.
pub(crate) struct NodeRequest {
    pub group: GroupIndex,
    pub count: u32,
    /// A place in the templates' zones, if the request names one.
    pub zone: Option<usize>,
    pub cause: GrowCause,
    pub why: String,
}

/// Pods of one class that the simulation put on one node.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placed {
    pub class: ClassId,
    pub node: NodeId,
    pub count: u32,
}

#[derive(Default)]
pub(crate) struct ScaleUpResult {
    /// Every pending pod's reason.
    pub waiting: Vec<Waiting>,
    /// Nodes on which a pending pod was placed.
    pub awaited: BTreeSet<NodeId>,
    /// Where the pods that stand for headroom were placed.
    pub headroom: Vec<Placed>,
    /// Nodes that are kept free as headroom.
    pub spare_nodes: BTreeSet<NodeId>,
    /// Empty nodes that came for a ProvisioningRequest which was not met. They go without a wait.
    pub surplus: BTreeSet<NodeId>,
    /// Groups whose next node is wanted by something that has nowhere else to go.
    pub needed: BTreeSet<GroupIndex>,
    /// More pods are being waited for, and those that are pending have not been looked at.
    pub gathering: bool,
    /// Groups in which nodes are landing to reach one zone. Removing any would move the rest.
    pub reaching_zone: BTreeSet<GroupIndex>,
    /// The workloads with spread or affinity that have pods placed only in the simulation. The
    /// scheduler does not count those yet, so it would judge their siblings otherwise.
    pub unsettled: Rc<BTreeSet<Owner>>,
}

pub(crate) struct ScaleDownResult {
    /// Why each node is still here.
    pub kept: Arc<BTreeMap<Name, KeepReason>>,
    pub replacements: Vec<NodeRequest>,
}
