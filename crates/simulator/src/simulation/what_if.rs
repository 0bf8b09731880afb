//! Changes to a simulation, and taking them back.

use std::{borrow::Cow, mem};

use plimsoll_model::{CsiDriver, Name, Node, ObjectKey, Pod, Taint, keys};

use super::{Simulation, life};
use crate::{
    ClassId, NodeId,
    filters::Trial,
    load::{Footprint, Totals},
    site::Site,
};

/// A point to roll back to. Checkpoints nest, and dropping one keeps the changes made since.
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
    Changed {
        node: NodeId,
        before: Box<Site<'c>>,
    },
}

pub(super) struct Eviction {
    pod: ObjectKey,
    node: NodeId,
    footprint: Footprint,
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
                Trial::new(self, class, node)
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
        self.census
            .record(self.classes[class.index()].footprint.peer, node, count);
        self.log.push(Step::Placed { class, node, count });
    }

    fn hold_class(&mut self, class: ClassId, node: NodeId, count: i32) {
        let classes = mem::take(&mut self.classes);
        self.hold(&classes[class.index()].footprint, node, count);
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
        let (footprint, expendable) = (self.footprint(pod, life(pod)), self.is_expendable(pod));
        if expendable {
            self.hold_expendable(&footprint, node, -1);
        } else {
            self.hold(&footprint, node, -1);
            self.census.record(footprint.peer, node, -1);
        }
        self.log.push(Step::Evicted(Box::new(Eviction {
            pod: pod.key.clone(),
            node,
            footprint,
            expendable,
        })));
    }

    /// Adds a node to come, with a name and hostname of its own and the DaemonSet pods it would run.
    pub fn add_node(&mut self, node: &Node, drivers: &[CsiDriver]) -> NodeId {
        // No real node's name has a '#'.
        let name = Name::from(format!("new#{}", self.nodes.len()));
        let labels = node.labels.with([(keys::HOSTNAME, name.clone())]);
        let mut site = Site::new(
            Cow::Owned(Node {
                name,
                labels,
                ..node.clone()
            }),
            drivers,
        );
        let daemons = self.missing_daemons(&site.node, &[]);
        site.assumed_daemons.clone_from(&daemons);
        let id = self.push_node(site);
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
        node.name = state.site.node.name.clone();
        if let Some(hostname) = state.site.node.labels.value(keys::HOSTNAME) {
            node.labels = node.labels.with([(keys::HOSTNAME, hostname.clone())]);
        }
        let (bound, assumed_before) = (state.bound.clone(), state.site.assumed_daemons.clone());
        let daemons = self.missing_daemons(&node, &bound);
        let mut site = Site::new(Cow::Owned(node), drivers);
        site.assumed_daemons.clone_from(&daemons);
        self.change_site(id, site);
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
        let mut site = self.nodes[id.index()].site.clone();
        site.node.to_mut().taints.push(taint);
        self.change_site(id, site);
    }

    fn change_site(&mut self, node: NodeId, site: Site<'c>) {
        let before = Box::new(self.swap_site(node, site));
        self.log.push(Step::Changed { node, before });
    }

    fn swap_site(&mut self, id: NodeId, site: Site<'c>) -> Site<'c> {
        self.census.leave(id);
        self.census.join(id, &site.node);
        let state = &mut self.nodes[id.index()];
        state.allocatable = Totals::of(&self.resources.amounts(&site.node.allocatable));
        mem::replace(&mut state.site, site)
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
                self.census.retract(node);
            }
            Step::Evicted(eviction) => {
                self.evicted.remove(&eviction.pod);
                if eviction.expendable {
                    self.hold_expendable(&eviction.footprint, eviction.node, 1);
                } else {
                    self.hold(&eviction.footprint, eviction.node, 1);
                    self.census.retract(eviction.node);
                }
            }
            Step::Added => {
                if let Some(state) = self.nodes.pop() {
                    self.census.leave(NodeId(self.nodes.len() as u32));
                    self.node_ids.remove(&state.site.node.name);
                }
            }
            Step::Changed { node, before } => drop(self.swap_site(node, *before)),
        }
    }
}
