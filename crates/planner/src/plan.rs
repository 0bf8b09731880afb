//! What the planner returns, and what it is told in return.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use plimsoll_expanders::Offer;
use plimsoll_model::{
    GroupId, Growth, InstanceId, Name, NodeEdit, ObjectKey, PodEdit, ProviderId, Removal,
    RequestUpdate, Resized, Resources, Setback, Time, Uid, Withdrawal, WriteError,
};
use serde::Serialize;

/// What one decision comes to. Later releases add fields here, as [`Plan`] cannot gain any.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Decision {
    pub plan: Plan,
    /// One for each instance without a node that the plan terminates.
    pub fresh_checks: BTreeMap<InstanceId, FreshCheck>,
    /// These need no [`Outcome`]: the planner sees the pod change, or gives up.
    pub pod_edits: Vec<(ObjectKey, Uid, PodEdit)>,
    /// For each group that was chosen for pods, why the others were not.
    pub passed_over: BTreeMap<GroupId, Vec<plimsoll_model::PassedOver>>,
    /// Of each node whose removal begins.
    pub utilization: BTreeMap<Name, Utilization>,
    /// They need no outcome: each is given again until the cluster shows it.
    pub request_updates: Vec<RequestUpdate>,
}

/// How much is requested of the resource by which scale-down judges a node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Utilization {
    pub resource: Name,
    pub percent: u32,
}

/// What the API server must confirm, past any cache, before an instance without a node is terminated,
/// or one whose removal an earlier leader began.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FreshCheck {
    /// The Nodes that the decision knew. Any other may be the instance's.
    pub known_nodes: Arc<BTreeMap<Name, Option<ProviderId>>>,
    /// Nodes, present or deleted, that may be the instance's and were seen to hold no work.
    pub idle_nodes: Vec<Name>,
    /// Pods of those Nodes that have had their time to stop.
    pub abandoned: Vec<Uid>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Plan {
    /// They may run at once, except that those on one group or one node keep their order. Each must
    /// be answered with an [`Outcome`].
    pub actions: Vec<Action>,
    /// Things that happened or were decided, each given once.
    pub notices: Vec<Notice>,
    /// Scale-up goes on once this is answered.
    #[serde(skip)]
    pub question: Option<Question>,
    /// Groups that are changing, and so worth reading often.
    pub changing: BTreeSet<GroupId>,
    /// When to plan again if nothing changes before.
    pub wake_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "action", rename_all = "kebab-case")]
pub enum Action {
    Grow(Purchase),
    Withdraw(Withdrawal),
    Terminate(Termination),
    EditNode {
        node: Name,
        edits: Vec<NodeEdit>,
    },
    Evict {
        pod: ObjectKey,
        uid: Uid,
        node: Name,
        grace: Duration,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[doc(alias = "ScaleUp")]
pub struct Purchase {
    #[serde(flatten)]
    pub growth: Growth,
    pub nodes: u32,
    pub max: u32,
    pub cause: GrowCause,
    /// Why this group won.
    pub why: String,
    /// The pending pods that it is for.
    pub pods: Vec<ObjectKey>,
    /// The advertised size of one node.
    pub node_size: Resources,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
#[doc(alias = "ScaleUpCause")]
pub enum GrowCause {
    PendingPods,
    MinimumSize,
    Headroom,
    Consolidation,
    Replacement,
    ProvisioningRequest,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Termination {
    pub group: GroupId,
    pub instance: InstanceId,
    pub removal: Removal,
    pub cause: RemovalCause,
    /// If there is a node, its pods are listed afresh first, and any that needs a home and is not in
    /// `abandoned` stops the termination.
    pub node: Option<Name>,
    /// Pods that may go down with the node: expendable, or past their grace period.
    pub abandoned: Vec<Uid>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RemovalCause {
    Empty,
    Underutilized,
    Unready,
    Consolidated,
    Unregistered,
    Interrupted,
    Outdated,
    Expired,
}

/// What came of an [`Action`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// A write to a group succeeded.
    Resized(Resized),
    /// A write to a group did not certainly succeed.
    WriteFailed(WriteError),
    /// The fresh list before a termination showed this pod, so nothing was ended.
    Occupied(ObjectKey),
    /// A node was edited or a pod evicted.
    Done,
    /// The node or pod no longer exists.
    Gone,
    /// A disruption budget refused the eviction.
    BudgetRefused(String),
    /// A call to the API server failed.
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "notice", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Notice {
    ScaleUpFailed {
        group: GroupId,
        zone: Option<Name>,
        nodes: u32,
        cause: Setback,
    },
    /// A real node differs from its prediction in a way that bears on scheduling.
    PredictionMissed {
        group: GroupId,
        node: Name,
        differences: Vec<String>,
    },
    ClusterUnhealthy {
        unready: u32,
        total: u32,
    },
    MaxNodesReached {
        max: u32,
    },
    PriorityConfigInvalid {
        message: String,
    },
    /// No priority pattern matches any group that could help.
    PriorityMatchedNothing,
    RemovalStarted {
        node: Name,
        group: GroupId,
        cause: RemovalCause,
        pods: Vec<ObjectKey>,
    },
    RemovalAbandoned {
        node: Name,
        why: String,
    },
    /// Marks left on a node by an earlier leader were taken off.
    CleanedUp {
        node: Name,
    },
    /// A move of consolidation was given up, and these nodes stay.
    ConsolidationAbandoned {
        nodes: Vec<Name>,
        why: String,
    },
}

/// A choice that an outside expander is asked to narrow.
#[derive(Clone, Debug, PartialEq)]
#[doc(alias = "BestOptionsRequest")]
pub struct Question {
    pub offers: Vec<AskedOffer>,
}

#[derive(Clone, Debug, PartialEq)]
#[doc(alias = "ExpansionOption")]
pub struct AskedOffer {
    pub offer: Offer,
    pub pods: Vec<plimsoll_model::Pod>,
    pub node: plimsoll_model::Node,
}

impl Action {
    /// The group that it writes to.
    pub fn group(&self) -> Option<&GroupId> {
        match self {
            Self::Grow(purchase) => Some(&purchase.growth.group),
            Self::Withdraw(withdrawal) => Some(&withdrawal.group),
            Self::Terminate(termination) => Some(&termination.group),
            Self::EditNode { .. } | Self::Evict { .. } => None,
        }
    }
}
