//! A cluster, and the questions that can be put to it.

mod devices;
mod survey;
mod what_if;

use std::collections::BTreeSet;

use plimsoll_model::{
    Cluster, ClusterDetails, Interned, Name, Node, ObjectKey, Placement, Pod, PodDetails, PodRole,
    Quantity, Refusal, Resources, Taint, Unmodelled,
};
use rustc_hash::{FxHashMap, FxHashSet};

use self::{survey::Bound, what_if::Step};
pub use self::{survey::Survey, what_if::Checkpoint};
use crate::{
    ClassId, NodeId,
    class::{Class, ClassKey},
    daemons::Daemon,
    devices::Devices,
    filters::FilterRun,
    node_info::NodeInfo,
    topology_counts::{Lifecycle, PeerRules, TopologyCounts},
    usage::{NodeUsage, PodUsage, ResourceTable, Totals},
    volumes::Claims,
};

static NO_DETAILS: ClusterDetails = ClusterDetails::new();
/// From this minor version the scheduler reserves the host ports of sidecars, and takes a pod's own
/// negative namespace selector to match every namespace.
const SIDECAR_PORTS_AND_NAMESPACES: u32 = 34;
/// From this one it checks declared node features by default.
const DECLARED_FEATURES: u32 = 36;

/// A cluster as the scheduler would see it, with what-ifs laid over it.
///
/// Methods panic on an id from another simulation, or of a node that was rolled back.
#[doc(alias("ClusterSnapshot", "PredicateChecker"))]
pub struct Simulation<'c> {
    pub(crate) nodes: Vec<NodeState<'c>>,
    pub(crate) classes: Vec<Class>,
    pub(crate) topology_counts: TopologyCounts<'c>,
    pub(crate) resources: ResourceTable,
    /// How many pods hold each contested `ReadWriteOncePod` claim.
    pub(crate) claim_holders: FxHashMap<ObjectKey, i64>,
    /// The taint that a pod must tolerate to go on a cordoned node.
    pub(crate) cordon: Taint,
    pub(crate) devices: Devices<'c>,
    /// Set until `topology_counts` has all of its pods.
    uncounted: Option<&'c Cluster>,
    details: &'c ClusterDetails,
    node_ids: FxHashMap<Name, NodeId>,
    class_ids: FxHashMap<ClassKey, ClassId>,
    claims: Claims<'c>,
    daemons: Vec<Daemon>,
    expendable_cutoff: i32,
    evicted: FxHashSet<ObjectKey>,
    log: Vec<Step<'c>>,
}

pub(crate) struct NodeState<'c> {
    pub info: NodeInfo<'c>,
    pub allocatable: Totals,
    pub usage: NodeUsage,
    /// What expendable pods hold. Few nodes have any.
    pub expendable: Option<Box<NodeUsage>>,
    pub features: Option<Interned<BTreeSet<Name>>>,
    bound: Bound<'c>,
}

impl<'c> Simulation<'c> {
    /// Every node, with its bound pods, and with nominated pods as if they were bound.
    ///
    /// Pods of priority below `expendable_cutoff` are not counted, except that their resources,
    /// ports and attachments stay taken for a pod that never preempts. `extra` are pods outside
    /// the cluster that will be classified later, whose selectors must be known now.
    pub fn new(cluster: &'c Cluster, expendable_cutoff: i32, extra: &[Pod]) -> Self {
        Self::with_details(cluster, &NO_DETAILS, expendable_cutoff, extra)
    }

    /// The same with devices, declared features and the rules of the cluster's version.
    pub fn with_details(
        cluster: &'c Cluster,
        details: &'c ClusterDetails,
        expendable_cutoff: i32,
        extra: &[Pod],
    ) -> Self {
        Survey::new(cluster, details, expendable_cutoff).finish(extra)
    }

    fn push_node(&mut self, info: NodeInfo<'c>) -> NodeId {
        let id = NodeId(self.nodes.len() as u32);
        self.node_ids.insert(info.node.name.clone(), id);
        self.topology_counts.join(id, &info.node);
        self.nodes.push(NodeState {
            allocatable: Totals::of(&self.resources.amounts(&info.node.allocatable)),
            info,
            usage: NodeUsage::default(),
            expendable: None,
            features: None,
            bound: Bound::default(),
        });
        id
    }

    fn home(&self, pod: &Pod) -> Option<NodeId> {
        match &pod.placement {
            Placement::Bound(node) | Placement::Nominated(node) => self.node_id(node),
            _ => None,
        }
    }

    fn is_expendable(&self, pod: &Pod) -> bool {
        pod.spec.priority < self.expendable_cutoff
    }

    fn pod_usage(&mut self, pod: &Pod, lifecycle: Lifecycle) -> PodUsage {
        PodUsage {
            demand: self.resources.demand(&pod.spec.requests),
            ports: pod
                .spec
                .host_ports
                .iter()
                .skip(self.unreserved_ports(pod))
                .copied()
                .collect(),
            attachments: self.claims.attachments(pod),
            peer: self.topology_counts.peer(pod, lifecycle, &self.nodes),
        }
    }

    fn unreserved_ports(&self, pod: &Pod) -> usize {
        if pod.spec.host_ports.is_empty() || is_recent(self.details) {
            return 0;
        }
        self.details
            .of_pod(&pod.key)
            .map_or(0, |it| it.sidecar_ports)
    }

    /// On an earlier version, a node that declares any shows that the feature gate is on.
    fn needed_features(&self, details: Option<&PodDetails>) -> Vec<Name> {
        let is_checked = self.details.minor_version >= Some(DECLARED_FEATURES)
            || !self.details.declared_features.is_empty();
        (details.filter(|_| is_checked)).map_or_else(Vec::new, |it| it.node_features.clone())
    }

    fn hold(&mut self, pod_usage: &PodUsage, node: NodeId, count: i32) {
        self.nodes[node.index()].usage.add(pod_usage, count.into());
        for claim in &pod_usage.attachments.contested {
            *self.claim_holders.entry(claim.clone()).or_default() += i64::from(count);
        }
    }

    fn hold_expendable(&mut self, pod_usage: &PodUsage, node: NodeId, count: i32) {
        self.nodes[node.index()]
            .expendable
            .get_or_insert_default()
            .add(pod_usage, count.into());
    }

    pub fn node_id(&self, name: &Name) -> Option<NodeId> {
        self.node_ids.get(name).copied()
    }

    /// Real nodes in order of name, then added ones.
    pub fn node_ids(
        &self,
    ) -> impl DoubleEndedIterator<Item = NodeId> + ExactSizeIterator + Clone + use<> {
        (0..self.nodes.len() as u32).map(NodeId)
    }

    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()].info.node
    }

    /// The pods that are really bound to a node, expendable ones too. What-ifs do not change it.
    pub fn pods_on(&self, id: NodeId) -> &[&'c Pod] {
        &self.nodes[id.index()].bound.pods
    }

    /// Those of them that have a deletion timestamp.
    pub fn terminating_on(&self, id: NodeId) -> &[&'c Pod] {
        &self.nodes[id.index()].bound.terminating
    }

    /// Whether any of them is neither a DaemonSet's nor a mirror pod.
    pub fn has_workloads(&self, id: NodeId) -> bool {
        self.nodes[id.index()].bound.workloads > 0
    }

    /// What those of one role request, if they are neither terminating nor expendable.
    pub fn requested_by(&self, id: NodeId, role: PodRole, resource: &str) -> Quantity {
        (self.resources).amount(self.nodes[id.index()].bound.requests(role), resource)
    }

    /// What a node's pods request, with what-ifs and assumed DaemonSet pods.
    pub fn requested(&self, id: NodeId) -> Resources {
        self.resources.requests(&self.nodes[id.index()].usage.used)
    }

    /// Gives the same id to pods that schedule alike. A bound pod is classified as its replacement
    /// would be, with new ephemeral volumes. Ids survive a rollback.
    pub fn classify(&mut self, pod: &Pod) -> ClassId {
        let details = self.details.of_pod(&pod.key);
        let key = ClassKey {
            spec: pod.spec.clone(),
            peer: self
                .topology_counts
                .peer(pod, Lifecycle::Running, &self.nodes),
            attachments: self.claims.attachments(pod),
            volume_rules: self.claims.rules(pod),
            devices: match &pod.spec.unmodelled {
                Some(what @ Unmodelled::ResourceClaims)
                    if details.is_none() || self.details.devices.unknown =>
                {
                    Err(Refusal::Unmodelled { what: what.clone() })
                }
                _ => self.devices.demand(pod),
            },
            node_features: self.needed_features(details),
            unreserved_ports: self.unreserved_ports(pod),
        };
        if let Some(id) = self.class_ids.get(&key) {
            return *id;
        }
        let spec = &pod.spec;
        if !(spec.affinity.is_empty() && spec.anti_affinity.is_empty() && spec.spread.is_empty()) {
            self.count_plain_pods();
        }
        let peer_rules = self.topology_counts.rules(key.peer, &pod.spec, &self.nodes);
        let unmodelled = (pod.spec.unmodelled.as_ref())
            .filter(|what| **what != Unmodelled::ResourceClaims)
            .or(peer_rules.as_ref().err());
        let obstacle = unmodelled
            .map(|what| Refusal::Unmodelled { what: what.clone() })
            .or_else(|| key.volume_rules.as_ref().err().cloned())
            .or_else(|| key.devices.as_ref().err().cloned());
        let class = Class {
            spec: pod.spec.clone(),
            pod_usage: self.pod_usage(pod, Lifecycle::Running),
            volume_rules: key.volume_rules.clone().unwrap_or_default(),
            peer_rules: peer_rules.unwrap_or_else(|_| PeerRules::default()),
            devices: key.devices.clone().unwrap_or_default(),
            node_features: key.node_features.clone(),
            obstacle,
        };
        let id = ClassId(self.classes.len() as u32);
        self.classes.push(class);
        self.class_ids.insert(key, id);
        id
    }

    /// Why no node would help, such as a missing claim or something that is not modelled.
    pub fn obstacle(&self, class: ClassId) -> Option<Refusal> {
        self.classes[class.index()].obstacle.clone()
    }

    /// Whether a node that refuses this class goes on refusing it as pods and nodes are added.
    pub fn is_independent(&self, class: ClassId) -> bool {
        let Class { spec, devices, .. } = &self.classes[class.index()];
        spec.affinity.is_empty() && spec.spread.is_empty() && !devices.names_claims()
    }

    /// Takes no longer in a cluster with more pods.
    pub fn fits(&self, class: ClassId, node: NodeId) -> bool {
        FilterRun::new(self, class, node).passes().is_ok()
    }

    /// The objection that the scheduler would raise first.
    pub fn refusal(&self, class: ClassId, node: NodeId) -> Option<Refusal> {
        self.refusals(class, node).next()
    }

    /// One objection from each filter that has any, in the scheduler's order.
    pub fn refusals(&self, class: ClassId, node: NodeId) -> impl Iterator<Item = Refusal> {
        FilterRun::new(self, class, node).refusals()
    }

    /// Every resource that the node has too little of. [`Self::refusals`] names only the first.
    pub fn shortfalls(&self, class: ClassId, node: NodeId) -> impl Iterator<Item = Refusal> {
        FilterRun::new(self, class, node).shortfalls()
    }
}

fn is_recent(details: &ClusterDetails) -> bool {
    (details.minor_version).is_none_or(|minor| minor >= SIDECAR_PORTS_AND_NAMESPACES)
}

fn lifecycle(pod: &Pod) -> Lifecycle {
    pod.deleted
        .map_or(Lifecycle::Running, |_| Lifecycle::Terminating)
}
