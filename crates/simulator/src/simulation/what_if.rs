//! Changes to a simulation, and taking them back.

use std::{borrow::Cow, mem};

use plimsoll_model::{CsiDriver, Name, Node, ObjectKey, Pod, Taint, keys};

use super::{Simulation, lifecycle};
use crate::{
    ClassId, NodeId,
    devices::Undo,
    filters::FilterRun,
    node_info::NodeInfo,
    usage::{PodUsage, Totals},
};

/// A point to roll back to. Checkpoints nest, and dropping one keeps the changes made since.
#[doc(alias = "Fork")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Checkpoint(usize);

pub(super) enum Step<'c> {
    Placed {
        class: ClassId,
        node: NodeId,
        count: i32,
    },
    Evicted(Box<Eviction>),
    Added,
    Devices(Box<Undo>),
    Changed {
        node: NodeId,
        before: Box<NodeInfo<'c>>,
    },
}

pub(super) struct Eviction {
    pod: ObjectKey,
    node: NodeId,
    pod_usage: PodUsage,
    expendable: bool,
}

impl<'c> Simulation<'c> {
    /// Puts a pod on a node without asking whether it fits.
    pub fn place(&mut self, class: ClassId, node: NodeId) {
        self.shift(class, node, 1);
    }

    /// Takes away a pod that was placed.
    pub fn unplace(&mut self, class: ClassId, node: NodeId) {
        self.shift(class, node, -1);
    }

    /// Places as many pods as fit, up to `at_most`, and returns how many.
    pub fn fill(&mut self, class: ClassId, node: NodeId, at_most: u32) -> u32 {
        let mut placed = 0;
        while placed < at_most && self.fits(class, node) {
            let batch = if self.classes[class.index()].packs_by_division() {
                FilterRun::new(self, class, node)
                    .room()
                    .min(at_most - placed)
                    .min(i32::MAX as u32)
            } else {
                1
            };
            self.shift(class, node, batch as i32);
            placed += batch;
        }
        placed
    }

    fn shift(&mut self, class: ClassId, node: NodeId, count: i32) {
        self.hold_class(class, node, count);
        self.topology_counts
            .record(self.classes[class.index()].pod_usage.peer, node, count);
        self.log.push(Step::Placed { class, node, count });
        self.shift_devices(class, node, count);
    }

    fn hold_class(&mut self, class: ClassId, node: NodeId, count: i32) {
        let classes = mem::take(&mut self.classes);
        self.hold(&classes[class.index()].pod_usage, node, count);
        self.classes = classes;
    }

    /// Takes one of the cluster's bound or nominated pods out of the counts. Once is enough: doing
    /// it again changes nothing.
    pub fn evict(&mut self, pod: &Pod) {
        let Some(node) = self.home(pod) else {
            return;
        };
        if !self.evicted.insert(pod.key.clone()) {
            return;
        }
        let (pod_usage, expendable) =
            (self.pod_usage(pod, lifecycle(pod)), self.is_expendable(pod));
        let undo = self.devices.evict(pod);
        self.log_devices(undo);
        if expendable {
            self.hold_expendable(&pod_usage, node, -1);
        } else {
            self.hold(&pod_usage, node, -1);
            self.topology_counts.record(pod_usage.peer, node, -1);
        }
        self.log.push(Step::Evicted(Box::new(Eviction {
            pod: pod.key.clone(),
            node,
            pod_usage,
            expendable,
        })));
    }

    /// Adds a node to come, with a name and hostname of its own and the DaemonSet pods it would run.
    pub fn add_node(&mut self, node: &Node, drivers: &[CsiDriver]) -> NodeId {
        // No real node's name has a '#'.
        let name = Name::from(format!("new#{}", self.nodes.len()));
        let labels = node.labels.with([(keys::HOSTNAME, name.clone())]);
        let mut info = NodeInfo::new(
            Cow::Owned(Node {
                name,
                labels,
                ..node.clone()
            }),
            drivers,
            &self.details.required_csi_drivers,
        );
        let daemons = self.missing_daemons(&info.node, &[]);
        info.assumed_daemons.clone_from(&daemons);
        let id = self.push_node(info);
        self.log.push(Step::Added);
        for class in daemons {
            self.place(class, id);
        }
        id
    }

    /// Makes a node what it will be once it has started. It keeps its name and its pods, and gains
    /// the DaemonSet pods that it lacks.
    pub fn mature_node(&mut self, id: NodeId, mut node: Node, drivers: &[CsiDriver]) {
        let state = &self.nodes[id.index()];
        node.name = state.info.node.name.clone();
        if let Some(hostname) = state.info.node.labels.value(keys::HOSTNAME) {
            node.labels = node.labels.with([(keys::HOSTNAME, hostname.clone())]);
        }
        let (bound, assumed_before) =
            (state.bound.pods.clone(), state.info.assumed_daemons.clone());
        let daemons = self.missing_daemons(&node, &bound);
        let mut info = NodeInfo::new(
            Cow::Owned(node),
            drivers,
            &self.details.required_csi_drivers,
        );
        info.assumed_daemons.clone_from(&daemons);
        self.change_info(id, info);
        for class in assumed_before {
            self.unplace(class, id);
        }
        for class in daemons {
            self.place(class, id);
        }
    }

    fn missing_daemons(&mut self, node: &Node, bound: &[&Pod]) -> Vec<ClassId> {
        let daemons = mem::take(&mut self.daemons);
        let missing = daemons
            .iter()
            .filter(|daemon| daemon.would_run_on(node) && !bound.iter().any(|pod| daemon.owns(pod)))
            .map(|daemon| self.classify(&daemon.0))
            .collect();
        self.daemons = daemons;
        missing
    }

    /// Taints a node. It stays in the cluster, as a draining node does for the scheduler.
    pub fn taint_node(&mut self, id: NodeId, taint: Taint) {
        let mut info = self.nodes[id.index()].info.clone();
        info.node.to_mut().taints.push(taint);
        self.change_info(id, info);
    }

    fn change_info(&mut self, node: NodeId, info: NodeInfo<'c>) {
        let before = Box::new(self.swap_info(node, info));
        self.log.push(Step::Changed { node, before });
    }

    fn swap_info(&mut self, id: NodeId, info: NodeInfo<'c>) -> NodeInfo<'c> {
        self.topology_counts.leave(id);
        self.topology_counts.join(id, &info.node);
        let state = &mut self.nodes[id.index()];
        state.allocatable = Totals::of(&self.resources.amounts(&info.node.allocatable));
        mem::replace(&mut state.info, info)
    }

    pub fn checkpoint(&mut self) -> Checkpoint {
        Checkpoint(self.log.len())
    }

    /// Undoes every change since `to`. Nodes added since then are gone.
    pub fn rollback(&mut self, to: Checkpoint) {
        while self.log.len() > to.0
            && let Some(step) = self.log.pop()
        {
            self.undo(step);
        }
    }

    fn undo(&mut self, step: Step<'c>) {
        match step {
            Step::Placed { class, node, count } => {
                self.hold_class(class, node, -count);
                self.topology_counts.retract(node);
            }
            Step::Evicted(eviction) => {
                self.evicted.remove(&eviction.pod);
                if eviction.expendable {
                    self.hold_expendable(&eviction.pod_usage, eviction.node, 1);
                } else {
                    self.hold(&eviction.pod_usage, eviction.node, 1);
                    self.topology_counts.retract(eviction.node);
                }
            }
            Step::Devices(undo) => self.devices.undo(*undo),
            Step::Added => {
                if let Some(state) = self.nodes.pop() {
                    self.topology_counts.leave(NodeId(self.nodes.len() as u32));
                    self.node_ids.remove(&state.info.node.name);
                }
            }
            Step::Changed { node, before } => drop(self.swap_info(node, *before)),
        }
    }
}
