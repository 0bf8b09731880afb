//! How long each node has been unneeded, kept on the Node so that a restart does not reset it.

use std::{collections::BTreeMap, time::Duration};

use plimsoll_model::{Name, Node, NodeEdit, PodRole, Time, keys};

use plimsoll_simulator::Simulation;

use super::removal::marks;
use crate::{
    context::{Context, Output},
    plan::Action,
    state::ManagedNode,
};

/// How long an edit has to show on the Node before it is made again.
const RESEND: Duration = Duration::from_mins(1);
/// Timers are saved at this pace for each scan even where soft taints are off.
const FALLBACK_EDITS: u32 = 10;

#[derive(Default)]
pub(super) struct Timers {
    running: BTreeMap<Name, Timer>,
    sent: BTreeMap<Name, (Vec<NodeEdit>, Time)>,
}

#[derive(Clone, Copy)]
struct Timer {
    since: Time,
    /// Since when scans could not tell whether the node is still unneeded.
    doubted: Option<Time>,
    was_unready: bool,
    /// It has started afresh once, when its node came back.
    restarted: bool,
}

impl Timers {
    /// Takes over the timers that an earlier leader left on the nodes.
    pub fn restore(&mut self, ctx: &Context<'_>, sim: &Simulation<'_>) {
        let ttl = ctx.settings.shrink.candidate_ttl;
        for node in ctx.cluster.nodes.values() {
            let inherited = marks::tainted_at(node, keys::DELETION_CANDIDATE_TAINT)
                .filter(|at| ctx.now.since(*at) < ttl);
            let Some((saved, id)) = marks::read(node)
                .unneeded_since
                .or(inherited)
                .zip(sim.node_id(&node.name))
            else {
                continue;
            };
            // A pod that came later may mean that the node was needed while nobody was looking.
            let work = sim
                .pods_on(id)
                .iter()
                .filter(|pod| pod.policy.role == PodRole::Workload);
            let since = work
                .map(|pod| pod.created)
                .chain(node.ready.then_some(node.ready_changed))
                .fold(saved.max(node.created), Time::max)
                .min(ctx.now);
            self.running.insert(
                node.name.clone(),
                Timer {
                    since,
                    doubted: None,
                    was_unready: !node.ready,
                    restarted: false,
                },
            );
        }
    }

    pub fn since(&self, node: &Name) -> Option<Time> {
        self.running.get(node).map(|timer| timer.since)
    }

    /// Notes that the node is unneeded, and returns since when. One that has come back starts afresh,
    /// as no pod could come to it meanwhile. But only once, or one that flaps would never go.
    pub fn confirm(&mut self, node: &Node, now: Time) -> Time {
        let (since, restarted) = match self.running.get(&node.name) {
            Some(it) if it.was_unready && node.ready && !it.restarted => (now, true),
            Some(it) => (it.since, it.restarted),
            None => (now, false),
        };
        self.running.insert(
            node.name.clone(),
            Timer {
                since,
                doubted: None,
                was_unready: !node.ready,
                restarted,
            },
        );
        since
    }

    /// Lets a timer run on for a while, through a hindrance that usually passes.
    pub fn doubt(&mut self, node: &Name, ctx: &Context<'_>) {
        if let Some(timer) = self.running.get_mut(node) {
            let limit = *timer.doubted.get_or_insert(ctx.now) + ctx.settings.shrink.recheck_timeout;
            ctx.wake_at(limit);
            if ctx.now >= limit {
                self.stop(node);
            }
        }
    }

    /// Doubts the timer of a node that is in no managed group, and takes its marks off when that ends.
    pub fn disown(&mut self, name: &Name, ctx: &Context<'_>, out: &mut Output) {
        let was_running = self.running.contains_key(name);
        self.doubt(name, ctx);
        if let Some(node) = ctx.cluster.nodes.get(name)
            && was_running
            && !self.running.contains_key(name)
            && !marks::shows_removal(node)
        {
            let (node, edits) = (name.clone(), marks::idling(node, None, None));
            out.actions.push(Action::EditNode { node, edits });
        }
    }

    pub fn stop(&mut self, node: &Name) {
        self.running.remove(node);
    }

    /// Brings the annotations and soft taints of `nodes` up to date, a few at a time. A node paired
    /// with `true` is shunned although no timer runs.
    pub fn publish<'a>(
        &mut self,
        ctx: &Context<'a>,
        out: &mut Output,
        nodes: impl Iterator<Item = (ManagedNode<'a>, bool)>,
    ) {
        let (now, soft_taints) = (ctx.now, ctx.settings.shrink.max_soft_taints);
        self.running
            .retain(|node, _| ctx.cluster.nodes.contains_key(node));
        let mut earlier = std::mem::take(&mut self.sent);
        let mut due = Vec::new();
        for (managed, reserve) in nodes {
            let since = self.since(managed.name());
            let shunned = since
                .filter(|_| soft_taints > 0)
                .or(reserve.then_some(managed.node.created));
            let edits = marks::idling(managed.node, since, shunned);
            match earlier.remove_entry(managed.name()) {
                _ if edits.is_empty() => {}
                Some((node, (sent, at))) if sent == edits && now < at + RESEND => {
                    ctx.wake_at(at + RESEND);
                    self.sent.insert(node, (sent, at));
                }
                _ => due.push((since.is_some(), managed.name().clone(), edits)),
            }
        }
        // Nodes that are wanted again come first.
        due.sort_by_key(|(unneeded, ..)| *unneeded);
        let allowance = if soft_taints == 0 {
            FALLBACK_EDITS
        } else {
            soft_taints
        } as usize;
        if !due.is_empty() {
            ctx.wake_at(now + ctx.settings.scan_interval);
        }
        for (_, node, edits) in due.into_iter().take(allowance) {
            self.sent.insert(node.clone(), (edits.clone(), now));
            out.actions.push(Action::EditNode { node, edits });
        }
    }
}
