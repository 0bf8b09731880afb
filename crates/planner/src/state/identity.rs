//! Which Node is which instance's, and where that is in doubt.

use std::collections::BTreeSet;

use plimsoll_model::{Group, Instance, Name, Node, Problem, ProviderId, Severity, keys};
use plimsoll_simulator::{NodeId, Simulation};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    ManagedNodes, UnmatchedNodes, limits,
    unmatched::{Unmatched, is_work},
};
use crate::{
    context::{Context, Output},
    member::Phase,
    memory::Memory,
};

pub(super) struct ProviderIds<'a>(FxHashMap<&'a ProviderId, (NodeId, &'a Node)>);

impl<'a> ProviderIds<'a> {
    pub fn of(nodes: &[(NodeId, &'a Node)]) -> Self {
        let mut likeliest = FxHashMap::default();
        for &(id, node) in nodes {
            let Some(provider_id) = &node.provider_id else {
                continue;
            };
            let held = likeliest.entry(provider_id).or_insert((id, node));
            // A kubelet that registers under a new name leaves a dead Node behind. Of two that
            // are Ready, the later is a copy.
            let is_likelier = match (node.ready, held.1.ready) {
                (true, true) => node.created < held.1.created,
                (false, false) => node.created > held.1.created,
                (ready, _) => ready,
            };
            if is_likelier {
                *held = (id, node);
            }
        }
        Self(likeliest)
    }

    pub fn node_of(&self, instance: &Instance) -> Option<(NodeId, &'a Node)> {
        self.0.get(instance.provider_id.as_ref()?).copied()
    }
}

/// Marks the managed nodes that a claim has selected or whose instance may be another Node's, and
/// returns the Nodes whose instance is not known.
pub(super) fn review<'a>(
    ctx: &Context<'a>,
    sim: &Simulation<'a>,
    (nodes, ids): (&[(NodeId, &'a Node)], &ProviderIds<'a>),
    memory: &Memory,
    managed: &mut ManagedNodes<'a>,
    out: &mut Output,
) -> UnmatchedNodes<'a> {
    let selected = selected_nodes(ctx);
    let is_busy = |id: NodeId, node: &Node| {
        (node.ready && selected.contains(&node.name))
            || sim.pods_on(id).iter().any(|pod| is_work(ctx, pod))
    };
    let (mut twins, mut doubted) = (FxHashMap::default(), FxHashSet::default());
    let mut unmatched = UnmatchedNodes::default();
    for &(id, node) in nodes {
        if managed.get(&node.name).is_some() || limits::is_virtual(node) {
            continue;
        }
        let holder = node.provider_id.as_ref().and_then(|it| ids.0.get(it));
        let holder = holder.filter(|(holder, _)| *holder != id);
        let (busy, shares_id) = (is_busy(id, node), holder.is_some());
        unmatched.push(Unmatched {
            node,
            busy,
            shares_id,
        });
        let Some(&(holder_id, holder)) = holder else {
            continue;
        };
        // The holder may have copied the ID of a dead Node, and be another instance's.
        if doubted.insert(holder_id) {
            unmatched.push(Unmatched {
                node: holder,
                busy: is_busy(holder_id, holder),
                shares_id,
            });
        }
        // Of two that are both silent, either may come back.
        let may_be_copy =
            || (managed.get(&holder.name)).is_some_and(|it| lacks_a_node(it.group, ids, memory));
        if busy || has_kubelet(node) || !has_kubelet(holder) || may_be_copy() {
            twins.insert(holder_id, node);
        }
    }
    for managed in managed.iter_mut() {
        if managed.phase == Phase::Leaving
            && managed.node.ready
            && is_busy(managed.id, managed.node)
        {
            unmatched.push_leaving(managed.node);
        }
        let earlier = (memory[&managed.group.id].origins.of(managed.instance))
            .and_then(|origin| origin.node.as_ref())
            .filter(|name| *name != managed.name())
            .and_then(|name| sim.node_id(name).zip(ctx.cluster.nodes.get(name)))
            .filter(|(id, node)| node.ready || is_busy(*id, node));
        managed.twin = twins
            .get(&managed.id)
            .copied()
            .or(earlier.map(|(_, node)| node));
        managed.selected = selected.contains(managed.name());
        let problem = managed.twin.map(|twin| shared_instance(managed.node, twin));
        out.problems
            .extend(problem.map(|problem| (managed.group.id.clone(), problem)));
    }
    unmatched
}

/// Whether one of the group's instances has no Node, and is not merely booting.
fn lacks_a_node(group: &Group, ids: &ProviderIds<'_>, memory: &Memory) -> bool {
    let memory = &memory[&group.id];
    (group.active().filter(|it| ids.node_of(it).is_none())).any(|it| {
        memory.registrations.spared.contains(&it.id)
            || (memory.origins.of(it)).is_some_and(|origin| origin.launched_after.is_none())
    })
}

/// A kubelet that still reports can be told from one that has gone by the taint that it earns.
fn has_kubelet(node: &Node) -> bool {
    let has = |key| node.taint(key).is_some();
    let reported = [
        keys::NOT_READY_TAINT,
        keys::DISK_PRESSURE_TAINT,
        keys::NETWORK_UNAVAILABLE_TAINT,
    ];
    node.ready || (reported.into_iter().any(has) && !has(keys::UNREACHABLE_TAINT))
}

/// The nodes that the scheduler has chosen for pods that wait for their volumes to be provisioned.
fn selected_nodes<'a>(ctx: &Context<'a>) -> BTreeSet<&'a Name> {
    let cluster = ctx.cluster;
    (ctx.unbound.iter().filter(|pod| pod.deleted.is_none()))
        .flat_map(|pod| &pod.claims)
        .filter_map(|used| cluster.claims.get(&used.claim))
        .filter(|claim| claim.volume.is_none() && !claim.deleted)
        .filter_map(|claim| claim.selected_node.as_ref())
        .collect()
}

fn shared_instance(node: &Node, twin: &Node) -> Problem {
    Problem {
        severity: Severity::Error,
        code: "shared-instance",
        message: format!(
            "the nodes {} and {} name one instance, so it is not removed",
            node.name, twin.name
        ),
        fix: "delete the Node whose spec.providerID is wrong, and correct its kubelet".into(),
    }
}
