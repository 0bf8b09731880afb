//! How long each node has been unneeded, kept on the Node so that a restart does not reset it.

use std::{collections::BTreeMap, time::Duration};

use plimsoll_model::{Name, NodeEdit, PodRole, Time, keys};

use super::{
    mark::{self, Mark},
    site::Site,
};
use crate::{Action, round::Round};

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
}

impl Timers {
    /// Takes over the timers that an earlier leader left on the nodes.
    pub fn restore(&mut self, round: &Round<'_>) {
        let ttl = round.settings.shrink.candidate_ttl;
        for node in round.cluster.nodes.values() {
            let inherited = mark::tainted_at(node, keys::DELETION_CANDIDATE_TAINT)
                .filter(|at| round.now.since(*at) < ttl);
            let Some((saved, id)) = Mark::read(node)
                .unneeded_since
                .or(inherited)
                .zip(round.sim.node_id(&node.name))
            else {
                continue;
            };
            // A pod that came later may mean that the node was needed while nobody was looking.
            let work = round
                .sim
                .pods_on(id)
                .iter()
                .filter(|pod| pod.policy.role == PodRole::Workload);
            let since = work
                .map(|pod| pod.created)
                .fold(saved.max(node.created), Time::max)
                .min(round.now);
            self.running.insert(
                node.name.clone(),
                Timer {
                    since,
                    doubted: None,
                },
            );
        }
    }

    pub fn since(&self, node: &Name) -> Option<Time> {
        self.running.get(node).map(|timer| timer.since)
    }

    /// Notes that the node is unneeded, and returns since when.
    pub fn confirm(&mut self, node: &Name, now: Time) -> Time {
        let since = self.since(node).unwrap_or(now);
        self.running.insert(
            node.clone(),
            Timer {
                since,
                doubted: None,
            },
        );
        since
    }

    /// Lets a timer run on for a while, through a hindrance that usually passes.
    pub fn doubt(&mut self, node: &Name, round: &mut Round<'_>) {
        if let Some(timer) = self.running.get_mut(node) {
            let limit =
                *timer.doubted.get_or_insert(round.now) + round.settings.shrink.recheck_timeout;
            round.wake_at(limit);
            if round.now >= limit {
                self.stop(node);
            }
        }
    }

    /// Doubts the timer of a node that is in no managed group, and takes its marks off when that ends.
    pub fn disown(&mut self, name: &Name, round: &mut Round<'_>) {
        let was_running = self.running.contains_key(name);
        self.doubt(name, round);
        if let Some(node) = round.cluster.nodes.get(name)
            && was_running
            && !self.running.contains_key(name)
            && !mark::shows_removal(node)
        {
            let (node, edits) = (name.clone(), mark::idling(node, None, None));
            round.plan.actions.push(Action::EditNode { node, edits });
        }
    }

    pub fn stop(&mut self, node: &Name) {
        self.running.remove(node);
    }

    /// Brings the annotations and soft taints of `sites` up to date, a few at a time. A site paired
    /// with `true` is shunned although no timer runs.
    pub fn publish<'a>(
        &mut self,
        round: &mut Round<'a>,
        sites: impl Iterator<Item = (Site<'a>, bool)>,
    ) {
        let (now, soft_taints) = (round.now, round.settings.shrink.max_soft_taints);
        self.running
            .retain(|node, _| round.cluster.nodes.contains_key(node));
        let mut earlier = std::mem::take(&mut self.sent);
        let mut due = Vec::new();
        for (site, reserve) in sites {
            let since = self.since(site.name());
            let shunned = since
                .filter(|_| soft_taints > 0)
                .or(reserve.then_some(site.node.created));
            let edits = mark::idling(site.node, since, shunned);
            match earlier.remove_entry(site.name()) {
                _ if edits.is_empty() => {}
                Some((node, (sent, at))) if sent == edits && now < at + RESEND => {
                    round.wake_at(at + RESEND);
                    self.sent.insert(node, (sent, at));
                }
                _ => due.push((since.is_some(), site.name().clone(), edits)),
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
            round.wake_at(now + round.settings.scan_interval);
        }
        for (_, node, edits) in due.into_iter().take(allowance) {
            self.sent.insert(node.clone(), (edits.clone(), now));
            round.plan.actions.push(Action::EditNode { node, edits });
        }
    }
}
