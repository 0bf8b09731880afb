//! The scheduler: the simulator's filters, a score, and preemption.

use std::{cmp::Reverse, collections::BTreeSet};

use plimsoll_model::{Effect, Name, ObjectKey, Placement, Pod, Preemption};
use plimsoll_simulator::{ClassId, NodeId, Simulation};

use super::Kube;
use crate::Scoring;

enum Decision {
    Bind(Name),
    Preempt(Name, Vec<ObjectKey>),
    Refuse,
}

impl Kube {
    pub(super) fn schedule(&mut self) {
        let now = self.now;
        for (key, decision) in self.decide() {
            match decision {
                Decision::Bind(node) => self.bind(&key, &node),
                Decision::Refuse => self.change_pod(&key, |pod| {
                    pod.placement = Placement::Unschedulable { since: now }
                }),
                Decision::Preempt(node, victims) => {
                    victims
                        .iter()
                        .for_each(|victim| self.delete_pod(victim, None));
                    self.change_pod(&key, |pod| pod.placement = Placement::Nominated(node));
                }
            }
        }
    }

    fn decide(&self) -> Vec<(ObjectKey, Decision)> {
        let cluster = self.cluster();
        let pods = self
            .pending
            .iter()
            .filter_map(|key| Some((&**cluster.pods.get(key)?, self.processes.get(key)?.serial)));
        let mut queue: Vec<_> = pods
            .filter(|(pod, _)| pod.placement != Placement::Gated && pod.spec.scheduler.is_none())
            .collect();
        if queue.is_empty() {
            return Vec::new();
        }
        queue.sort_by_key(|(pod, serial)| (Reverse(pod.spec.priority), *serial));
        let mut round = Round {
            simulation: Simulation::with_details(cluster, self.details(), i32::MIN, &[]),
            scoring: self.spec.scoring,
            homeless: BTreeSet::new(),
            preempted: BTreeSet::new(),
        };
        queue
            .into_iter()
            .filter_map(|(pod, _)| Some((pod.key.clone(), round.decide(pod)?)))
            .collect()
    }
}

/// One pass over the queue.
struct Round<'c> {
    simulation: Simulation<'c>,
    scoring: Scoring,
    /// Classes that no node has taken. If that changes, the next round sees it.
    homeless: BTreeSet<ClassId>,
    preempted: BTreeSet<NodeId>,
}

impl<'c> Round<'c> {
    /// `None` leaves the pod as it is.
    fn decide(&mut self, pod: &'c Pod) -> Option<Decision> {
        let class = self.simulation.classify(pod);
        if let Placement::Nominated(name) = &pod.placement {
            let before = self.simulation.checkpoint();
            self.simulation.evict(pod);
            // The nominated node is tried first, and then every other.
            let nominated = self.simulation.node_id(name);
            let fitting = nominated.filter(|node| self.simulation.fits(class, *node));
            if let Some(node) = fitting.or_else(|| self.best_node(class)) {
                return Some(self.bind(class, node));
            }
            let held = nominated.map(|node| self.simulation.pods_on(node));
            if held
                .unwrap_or_default()
                .iter()
                .any(|it| it.deleted.is_some() && it.spec.priority < pod.spec.priority)
            {
                // It preempts nobody else while its victims stop, and keeps its claim on their room.
                self.simulation.rollback(before);
                return None;
            }
        }
        if !self.homeless.contains(&class) {
            if let Some(node) = self.best_node(class) {
                return Some(self.bind(class, node));
            }
            if let Some(preemption) = self.preempt(pod, class) {
                return Some(preemption);
            }
            self.homeless.insert(class);
        }
        (!matches!(pod.placement, Placement::Unschedulable { .. })).then_some(Decision::Refuse)
    }

    fn bind(&mut self, class: ClassId, node: NodeId) -> Decision {
        self.simulation.place(class, node);
        Decision::Bind(self.simulation.node(node).name.clone())
    }

    fn best_node(&self, class: ClassId) -> Option<NodeId> {
        let fitting = self
            .simulation
            .node_ids()
            .filter(|node| self.simulation.fits(class, *node));
        fitting.min_by_key(|id| {
            let (node, requested) = (self.simulation.node(*id), self.simulation.requested(*id));
            let used = requested.cpu().share_of(node.allocatable.cpu())
                + requested.memory().share_of(node.allocatable.memory());
            let used = (used * 1e6) as i64;
            let shunned = node
                .taints
                .iter()
                .any(|taint| taint.effect == Effect::PreferNoSchedule);
            (
                shunned,
                if self.scoring == Scoring::LeastAllocated {
                    used
                } else {
                    -used
                },
            )
        })
    }

    /// On the first node where it helps, takes the least important pods until this one fits.
    fn preempt(&mut self, pod: &Pod, class: ClassId) -> Option<Decision> {
        if pod.spec.preemption == Preemption::Never {
            return None;
        }
        for node in self.simulation.node_ids() {
            let lesser = self
                .simulation
                .pods_on(node)
                .iter()
                .filter(|it| it.spec.priority < pod.spec.priority);
            let mut lesser: Vec<&Pod> = lesser.copied().collect();
            if lesser.is_empty() || self.preempted.contains(&node) {
                continue;
            }
            lesser.sort_by_key(|it| (it.deleted.is_none(), it.spec.priority));
            let before = self.simulation.checkpoint();
            let enough = lesser.iter().position(|victim| {
                self.simulation.evict(victim);
                self.simulation.fits(class, node)
            });
            self.simulation.rollback(before);
            if let Some(last) = enough {
                // The victims hold their room until they have gone, and nothing else may take the rest.
                self.simulation.place(class, node);
                self.preempted.insert(node);
                let victims = lesser[..=last]
                    .iter()
                    .map(|victim| victim.key.clone())
                    .collect();
                return Some(Decision::Preempt(
                    self.simulation.node(node).name.clone(),
                    victims,
                ));
            }
        }
        None
    }
}
