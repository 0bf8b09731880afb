//! A removed node's pods have somewhere to go.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_cluster::{Change, Object};
use plimsoll_fake_asg::{Chooser, Fact};
use plimsoll_model::{Effect, Name, Pod, Refusal, SafeToEvict, Taint, Time, Unmodelled, keys};

use super::{Context, Findings, Invariant, Promise, Violation, due, fit::FitSimulation};
use crate::history::{Event, Inside};

const SLOW_BOOTS: &str = "variedBoots";

#[derive(Default)]
pub(super) struct Drains {
    /// For each node whose drain has yet to evict anything, whether it was hopeless when it began.
    hopeless: BTreeMap<Name, bool>,
    /// When Plimsoll listed all Nodes, as long as a termination may still rest on that.
    listed: Vec<Time>,
    /// The nodes whose boots were slowed down.
    slow: BTreeSet<String>,
}

impl Invariant for Drains {
    fn consider(&mut self, event: &Event, context: &Context<'_>, findings: &mut Findings) {
        self.listed
            .retain(|at| context.since(*at) <= context.delay());
        if matches!(event, Event::Inside(Inside::Listed(node)) if node.is_empty()) {
            self.listed.push(context.now);
        }
        if let Event::Struck(strike) = event
            && strike.fault == SLOW_BOOTS
        {
            self.slow.extend(strike.node.clone());
        }
        match self.violation(event, context) {
            Some(_) if let Some(fault) = self.registered_too_late(event, context) => {
                findings.excuse_termination(fault)
            }
            Some(violation) => findings.accuse(context.now, violation),
            None => {}
        }
    }
}

impl Drains {
    /// The fault that made a boot end between the fresh list that showed no Node and the termination.
    fn registered_too_late(&self, event: &Event, context: &Context<'_>) -> Option<&'static str> {
        let Event::Cloud(Fact::Terminating { node, .. }) = event else {
            return None;
        };
        let life = context.life(node);
        let fault = match self.slow.contains(node) {
            true => Some(SLOW_BOOTS),
            false => life.late.then_some("noCapacity"),
        };
        fault.filter(|_| (self.listed.first()).is_some_and(|at| Some(*at) <= life.registered))
    }

    fn violation(&mut self, event: &Event, context: &Context<'_>) -> Option<Violation> {
        let message = match event {
            Event::Cluster(Change::Upsert(
                _,
                _,
                Object::Node(node) | Object::DetailedNode(node, _),
            )) if node.taint(keys::TO_BE_DELETED_TAINT).is_some() => {
                if context
                    .node(&node.name)?
                    .taint(keys::TO_BE_DELETED_TAINT)
                    .is_none()
                {
                    let knowable = node.ready
                        && !due::is_being_taken_back(node, context)
                        && context.since(context.stirred) > context.slack();
                    self.hopeless.insert(
                        node.name.clone(),
                        knowable && stranded(&node.name, context).is_some(),
                    );
                }
                None
            }
            Event::Evicted(key) => {
                let pod = context
                    .scene
                    .cluster()
                    .pods
                    .get(key)
                    .filter(|pod| context.matters(pod))?;
                let node = pod.node()?;
                let hopeless = self.hopeless.remove(node) == Some(true);
                immovable(pod)
                    .map(|why| format!("it evicted {key}, which {why}"))
                    .or_else(|| {
                        let pod = hopeless.then(|| stranded(node, context))??;
                        Some(format!(
                            "it drained {node}, though no other node has room for {}",
                            pod.key
                        ))
                    })
            }
            Event::Cloud(Fact::Terminating {
                node,
                chosen_by: Chooser::Client { .. },
                ..
            }) => {
                let twin = format!("{node}-twin");
                let pod = context.work_on(node).chain(context.work_on(&twin)).next()?;
                Some(format!("it terminated {node} without evicting {}", pod.key))
            }
            _ => None,
        };
        Some((Promise::PodsHaveSomewhereToGo, message?))
    }
}

fn immovable(pod: &Pod) -> Option<&'static str> {
    match pod.policy.safe_to_evict {
        Some(SafeToEvict::No | SafeToEvict::OnCompletion) => Some("is marked as not safe to evict"),
        None if pod.policy.owner.is_none() => Some("no controller will replace"),
        _ => pod
            .spec
            .unmodelled
            .as_ref()
            .filter(|what| **what != Unmodelled::ResourceClaims)
            .map(|_| "has a constraint that the simulator cannot judge"),
    }
}

/// Whether the pod was taken out of its ReplicaSet, and the one made in its place has a node.
fn has_successor(pod: &Pod, context: &Context<'_>) -> bool {
    pod.labels.value(keys::RELEASED_LABEL).is_some()
        && (context.pending()).all(|it| it.policy.owner != pod.policy.owner)
}

/// A pod of this node that surely has nowhere to go: however the other pods of all draining nodes
/// are placed, there is too little room for those like it.
fn stranded<'c>(node: &Name, context: &'c Context<'_>) -> Option<&'c Pod> {
    let nodes = context.scene.cluster().nodes.values();
    let draining: Vec<_> = nodes
        .filter(|it| it.name == *node || it.taint(keys::TO_BE_DELETED_TAINT).is_some())
        .collect();
    let mut simulation = FitSimulation::new(context);
    for node in &draining {
        let id = simulation.0.node_id(&node.name)?;
        simulation.0.taint_node(
            id,
            Taint::new(keys::TO_BE_DELETED_TAINT, "", Effect::NoSchedule),
        );
    }
    let moving: Vec<_> = draining
        .iter()
        .filter(|node| node.ready)
        .flat_map(|node| context.work_on(&node.name))
        .filter(|pod| !has_successor(pod, context))
        .collect();
    let leaving = context.scene.pods().filter(|pod| pod.deleted.is_some());
    moving
        .iter()
        .copied()
        .chain(leaving)
        .for_each(|pod| simulation.0.evict(pod));
    let others: Vec<_> = simulation
        .0
        .node_ids()
        .filter(|id| {
            draining
                .iter()
                .all(|it| it.name != simulation.0.node(*id).name)
        })
        .collect();

    let own = simulation.classes(
        moving
            .iter()
            .copied()
            .filter(|pod| pod.node() == Some(node)),
    );
    let all = simulation.classes(moving.into_iter());
    let mut hopeless = own.into_iter().filter(|(class, pod, _)| {
        let mut left = all
            .iter()
            .find(|(other, ..)| other == class)
            .map_or(0, |(.., count)| *count);
        let before = simulation.0.checkpoint();
        // Under a spread constraint, each pod placed can open a node that had refused.
        while let placed @ 1.. = others.iter().fold(0, |placed, id| {
            placed + simulation.0.fill(*class, *id, left - placed)
        }) {
            left -= placed;
        }
        let only_spread = others.iter().any(|id| {
            simulation
                .0
                .refusals(*class, *id)
                .all(|it| matches!(it, Refusal::Spread { .. }))
        });
        simulation.0.rollback(before);
        // A pod that must be near others, or in step with siblings unlike it, may fit once they have moved.
        let mut unlike = all.iter().filter(|(other, ..)| other != class);
        let follows_siblings =
            only_spread && unlike.any(|(_, other, _)| other.policy.owner == pod.policy.owner);
        left > 0 && pod.spec.affinity.is_empty() && !follows_siblings
    });
    hopeless.next().map(|(_, pod, _)| pod)
}
