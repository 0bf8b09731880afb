//! Building a simulation in one pass over the pods, which is most of a decision's time in a large cluster.

use std::borrow::Cow;

use plimsoll_model::{
    Cluster, ClusterDetails, Effect, Interned, Pod, PodRole, PodSpec, Taint, keys,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Simulation, is_recent, lifecycle};
use crate::{
    NodeId,
    daemons::Daemon,
    devices::Devices,
    node_info::NodeInfo,
    topology_counts::TopologyCounts,
    usage::{Amounts, ResourceTable, Totals},
    volumes::Claims,
};

/// A [`Simulation`] that has seen the cluster, and has yet to be told of pods outside it.
pub struct Survey<'c> {
    simulation: Simulation<'c>,
    unbound: Vec<&'c Pod>,
    terminating: Vec<&'c Pod>,
    /// What these hold is not known until every pod has been seen.
    deferred: Vec<(&'c Pod, NodeId)>,
}

/// The pods that are really bound to one node.
#[derive(Default)]
pub(super) struct Bound<'c> {
    pub pods: Vec<&'c Pod>,
    pub terminating: Vec<&'c Pod>,
    pub workloads: u32,
    /// By role, of those that are neither terminating nor expendable.
    requests: [Totals; 3],
}

impl<'c> Bound<'c> {
    fn add(&mut self, pod: &'c Pod, demand: &Amounts, is_expendable: bool) {
        let role = pod.policy.role;
        self.pods.push(pod);
        self.workloads += u32::from(role == PodRole::Workload);
        if pod.deleted.is_some() {
            self.terminating.push(pod);
        } else if !is_expendable {
            self.requests[role as usize].add(demand, 1);
        }
    }

    pub fn requests(&self, role: PodRole) -> &Totals {
        &self.requests[role as usize]
    }
}

impl<'c> Survey<'c> {
    /// See [`Simulation::new`].
    pub fn new(cluster: &'c Cluster, details: &'c ClusterDetails, expendable_cutoff: i32) -> Self {
        let mut survey = Self {
            simulation: Simulation::without_pods(cluster, details, expendable_cutoff),
            unbound: Vec::new(),
            terminating: Vec::new(),
            deferred: Vec::new(),
        };
        // Siblings come in runs.
        let (mut spec, mut demand) = (None::<&Interned<PodSpec>>, Amounts::new());
        for pod in cluster.pods.values() {
            if spec.replace(&pod.spec) != Some(&pod.spec) {
                survey.simulation.topology_counts.declare(&pod.spec);
                demand = survey.simulation.resources.demand(&pod.spec.requests);
            }
            survey.add(pod, &demand);
        }
        survey
    }

    fn add(&mut self, pod: &'c Pod, demand: &Amounts) {
        let simulation = &mut self.simulation;
        if pod.node().is_none() {
            self.unbound.push(pod);
        }
        if pod.deleted.is_some() {
            self.terminating.push(pod);
        }
        if !pod.claims.is_empty() {
            simulation.claims.note_user(pod);
        }
        let Some(id) = simulation.home(pod) else {
            return;
        };
        let is_expendable = simulation.is_expendable(pod);
        let node = &mut simulation.nodes[id.index()];
        if pod.node().is_some() {
            node.bound.add(pod, demand, is_expendable);
        }
        // The scheduler preempts for no device, so those of expendable pods stay taken too.
        simulation.devices.admit(pod, &node.info.node);
        if is_expendable || has_more_than_requests(pod) {
            self.deferred.push((pod, id));
        } else {
            node.usage.used.add(demand, 1);
        }
    }

    /// The pods that are bound to no node, in the cluster's order.
    pub fn unbound(&self) -> &[&'c Pod] {
        &self.unbound
    }

    /// The pods that have a deletion timestamp, in the cluster's order.
    pub fn terminating(&self) -> &[&'c Pod] {
        &self.terminating
    }

    /// `extra` are pods outside the cluster that will be classified later.
    pub fn finish(self, extra: &[Pod]) -> Simulation<'c> {
        let mut simulation = self.simulation;
        for pod in extra
            .iter()
            .chain(simulation.daemons.iter().map(|daemon| &daemon.0))
        {
            simulation.topology_counts.declare(&pod.spec);
            simulation.claims.note_user(pod);
        }
        for (pod, node) in self.deferred {
            let pod_usage = simulation.pod_usage(pod, lifecycle(pod));
            if simulation.is_expendable(pod) {
                simulation.hold_expendable(&pod_usage, node, 1);
            } else {
                simulation.hold(&pod_usage, node, 1);
                (simulation.topology_counts).record(pod_usage.peer, node, 1);
            }
        }
        simulation.devices.finish_admitting();
        simulation
    }
}

fn has_more_than_requests(pod: &Pod) -> bool {
    !(pod.claims.is_empty() && pod.spec.host_ports.is_empty() && pod.spec.anti_affinity.is_empty())
}

impl<'c> Simulation<'c> {
    fn without_pods(
        cluster: &'c Cluster,
        details: &'c ClusterDetails,
        expendable_cutoff: i32,
    ) -> Self {
        let daemons = (cluster.daemon_sets.iter())
            .filter(|(_, set)| set.spec.priority >= expendable_cutoff)
            .map(|(key, set)| Daemon::new(key, set));
        let mut simulation = Self {
            nodes: Vec::with_capacity(cluster.nodes.len()),
            classes: Vec::new(),
            topology_counts: TopologyCounts::new(cluster, is_recent(details)),
            uncounted: Some(cluster),
            devices: Devices::new(details),
            details,
            resources: ResourceTable::new(),
            claim_holders: FxHashMap::default(),
            cordon: Taint::new(keys::UNSCHEDULABLE_TAINT, "", Effect::NoSchedule),
            node_ids: FxHashMap::with_capacity_and_hasher(cluster.nodes.len(), Default::default()),
            class_ids: FxHashMap::default(),
            claims: Claims::new(cluster),
            daemons: daemons.collect(),
            expendable_cutoff,
            evicted: FxHashSet::default(),
            log: Vec::new(),
        };
        for (name, node) in &cluster.nodes {
            let drivers = cluster.csi_nodes.get(name).map_or(&[][..], Vec::as_slice);
            let info = NodeInfo::new(Cow::Borrowed(node), drivers, &details.required_csi_drivers);
            let id = simulation.push_node(info);
            simulation.nodes[id.index()].features = details.declared_features.get(name).cloned();
        }
        simulation
    }

    /// Where the plain pods are matters only to a pod with affinity or spread, so this waits for one.
    pub(super) fn count_plain_pods(&mut self) {
        let Some(cluster) = self.uncounted.take() else {
            return;
        };
        let mut placements = Vec::with_capacity(cluster.pods.len());
        for pod in cluster.pods.values() {
            if let Some(node) = self.home(pod)
                && !(self.is_expendable(pod) || has_more_than_requests(pod))
            {
                let peer = self.topology_counts.peer(pod, lifecycle(pod), &self.nodes);
                placements.push((peer, node));
            }
        }
        self.topology_counts.record_earlier(placements);
    }
}
