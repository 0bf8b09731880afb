//! Bounds what is bought while it is in doubt whether a group's nodes help.
//!
//! After a miss a group is left alone for a doubling wait, and then gets one node at a time until one
//! helps. A guess gets one node too, so that testing a lesson and being wrong cost the same.

use std::time::Duration;

use plimsoll_model::{Hindrance, Node, Time};
use plimsoll_simulator::{NodeId, Simulation};
use rustc_hash::FxHashSet;

use super::{
    View,
    assignments::Progress,
    feasibility::{Feasibility, Verdict},
    misses::{always_refuses, is_about_labels},
    pod_groups::PodGroupIndex,
    unbound::Unbound,
};
use crate::{
    context::Context,
    member::{self, Phase},
    memory::{Certainty, GroupMemory, Memory, Nominations, Refusals},
    state::GroupState,
};

/// How many nodes may be on their way while the first is late to become usable.
const UNPROVEN_NODES: u32 = 4;
/// How long any node may take, beyond what the group's nodes have been seen to.
const PROMPT_START: Duration = Duration::from_mins(2);
/// How many guesses, in all groups together, may be wrong for one class before the next must wait.
const FREE_GUESSES: u32 = 3;
/// How many groups' nodes may refuse a class before the fault is taken to be one that groups share.
const FREE_GROUPS: usize = 2;

pub(super) fn apply(
    view: View<'_, '_>,
    progress: &Progress,
    memory: &Memory,
    unbound: &Unbound,
    sim: &mut Simulation<'_>,
    feasibility: &mut [Feasibility],
) {
    if feasibility.is_empty() {
        return;
    }
    let (unmet, assigned) = (progress.unmet(), progress.assigned_nodes());
    for (group, feasibility) in view.state.groups.iter().zip(&mut *feasibility) {
        let nominations = &memory[&group.id].nominations;
        let mut hopeful = unmet.clone();
        hopeful.retain(|index| feasibility.certainty(*index).is_some());
        if hopeful.is_empty() {
            continue;
        }
        let starting = starting(view, group, &assigned);
        let mut brakes = Brakes {
            view,
            group,
            sim,
            feasibility,
        };
        brakes.after_misses(nominations, &hopeful);
        brakes.while_unproven(&starting, &hopeful);
        let most = while_nodes_fail(view.ctx, group, &memory[&group.id]);
        for index in hopeful {
            if is_landing_elsewhere(view, (group, nominations), (progress, index), &assigned) {
                feasibility.hinder(index, Hindrance::OnTrial);
            }
            if let Some(nodes) = most.filter(|_| feasibility.certainty(index).is_some()) {
                feasibility.limit(index, nodes, None);
            }
            if view.pod_groups[index].unbound.is_some() && feasibility.certainty(index).is_some() {
                match unbound.allowance(view, progress, index) {
                    Ok(nodes) => feasibility.limit(index, nodes, None),
                    Err(hindrance) => feasibility.hinder(index, hindrance),
                }
            }
            // The nodes that are on their way are the trial.
            let Some(trial) = feasibility.trial(index) else {
                continue;
            };
            match trial.nodes.saturating_sub(starting.len() as u32) {
                0 => feasibility.hinder(index, Hindrance::OnTrial),
                nodes => feasibility.limit(index, nodes, None),
            }
        }
    }
    for index in unmet {
        one_guess_at_a_time(view, (progress, index), memory, feasibility);
        after_other_groups_missed(view, (&assigned, index), memory, sim, feasibility);
    }
}

/// Whether nodes that were added for a zone have been launched into others. More would follow them.
fn is_landing_elsewhere(
    view: View<'_, '_>,
    (group, nominations): (&GroupState<'_>, &Nominations),
    (progress, index): (&Progress, PodGroupIndex),
    assigned: &FxHashSet<NodeId>,
) -> bool {
    if !nominations.is_awaiting(Certainty::Zone)
        || group.upcoming.iter().all(|it| assigned.contains(it))
    {
        return false;
    }
    let class = view.pod_groups[index].fingerprint(view.ctx.cluster);
    let own = (progress.assignments.iter()).filter(|it| it.pod_group == index);
    matches!(
        nominations.to_judge(class),
        Some((_, Certainty::Zone, false))
    ) && own.map(|it| it.count).sum::<u32>() < nominations.pods(class)
}

/// How many nodes may be on their way, if the group's latest did not become usable or are late to join.
pub(super) fn while_nodes_fail(
    ctx: &Context<'_>,
    group: &GroupState<'_>,
    memory: &GroupMemory,
) -> Option<u32> {
    if !memory.registrations.is_trusted() || memory.nodes_are_unproven(group, &ctx.settings.health)
    {
        // The fault may be one zone's.
        Some(group.zone_counts.len().clamp(1, 3) as u32)
    } else {
        (memory.registrations.is_late(ctx, group)).then_some(UNPROVEN_NODES)
    }
}

/// The group's nodes that are upcoming, or that pods wait for to become what they should be.
fn starting(
    view: View<'_, '_>,
    group: &GroupState<'_>,
    assigned: &FxHashSet<NodeId>,
) -> Vec<NodeId> {
    let maturing = (group.members.iter())
        .filter(|member| member.phase == Phase::Ready)
        .filter_map(|member| Some(member.node?.0))
        .filter(|id| view.state.not_yet_usable.contains(id) && assigned.contains(id));
    group.upcoming.iter().copied().chain(maturing).collect()
}

struct Brakes<'b, 's, 'a, 'c> {
    view: View<'s, 'a>,
    group: &'b GroupState<'b>,
    sim: &'b mut Simulation<'c>,
    feasibility: &'b mut Feasibility,
}

impl Brakes<'_, '_, '_, '_> {
    fn after_misses(&mut self, nominations: &Nominations, hopeful: &[PodGroupIndex]) {
        if nominations.is_empty() {
            return;
        }
        let ctx = self.view.ctx;
        let faulty = nominations.faulty_node().map(|(node, refusals)| {
            let mut refused = self.refused_by(node, hopeful);
            if nominations.fault_is_zonal() {
                refused.retain(|index| self.may_need_zone_of(node, *index));
            }
            (refused, *refusals)
        });
        for &index in hopeful {
            let class = self.view.pod_groups[index].fingerprint(ctx.cluster);
            let shared = (faulty.as_ref())
                .and_then(|(refused, refusals)| refused.contains(&index).then_some(*refusals));
            let fitting = || match self.feasibility.verdict(index) {
                Some(Verdict::SomeTypes { machines, .. }) => (machines.iter())
                    .map(|machine| self.group.templates.machines[*machine].machine_type.clone())
                    .collect(),
                _ => Vec::new(),
            };
            let certainty = self.feasibility.certainty(index);
            if let Some((until, hindrance)) = nominations.hold((class, certainty), fitting, ctx.now)
            {
                ctx.wake_at(until);
                self.feasibility.hinder(index, hindrance);
            } else if let Some(Refusals {
                held_until: until,
                last,
                ..
            }) = nominations.refusals(class).max(shared)
            {
                match ctx.has_come(until) {
                    true => self.feasibility.limit(index, 1, Some(last)),
                    false => self
                        .feasibility
                        .hinder(index, Hindrance::DidNotHelp { until }),
                }
            } else if certainty == Some(Certainty::MachineType) && nominations.has_missed_type() {
                self.feasibility.limit(index, 1, None);
            }
        }
    }

    /// A node is given a quarter of an hour to start. Pods that kept coming all that time would each
    /// get a node before the first could be judged.
    fn while_unproven(&mut self, starting: &[NodeId], hopeful: &[PodGroupIndex]) {
        let patience = PROMPT_START.saturating_add(self.group.templates.startup.takes);
        let late = (self.group.members.iter().filter_map(|member| member.node))
            .filter(|(id, _)| starting.contains(id) && member::is_empty(self.sim, *id))
            .map(|(_, node)| node)
            .filter(|node| self.view.ctx.now >= node.created + patience)
            .max_by_key(|node| node.created);
        for index in late
            .map(|node| self.refused_by(node, hopeful))
            .unwrap_or_default()
        {
            if self.feasibility.certainty(index).is_some() {
                self.feasibility.limit(index, UNPROVEN_NODES, None);
            }
        }
    }

    /// Whether the pods mind zones, and would accept this node's.
    fn may_need_zone_of(&mut self, node: &Node, index: PodGroupIndex) -> bool {
        let (before, class) = (self.sim.checkpoint(), self.view.pod_groups[index].class);
        let copy = self.sim.add_node(node, &[]);
        let accepts = !(self.sim.refusals(class, copy)).any(|it| is_about_labels(&it));
        self.sim.rollback(before);
        accepts && self.feasibility.certainty(index) == Some(Certainty::Zone)
    }

    /// The pod groups that this node refuses as it is, and that none of its siblings or successors
    /// has been seen to accept.
    fn refused_by(&mut self, node: &Node, hopeful: &[PodGroupIndex]) -> Vec<PodGroupIndex> {
        let view = self.view;
        let later: Vec<NodeId> = (self.group.members.iter())
            .filter(|member| member.phase == Phase::Ready)
            .filter_map(|member| member.node)
            .filter(|(id, other)| {
                other.created + PROMPT_START / 4 >= node.created
                    && !view.state.not_yet_usable.contains(id)
            })
            .map(|(id, _)| id)
            .collect();
        let before = self.sim.checkpoint();
        let copy = self.sim.add_node(node, &[]);
        let is_refused = |index: &PodGroupIndex| {
            let certainty = self
                .feasibility
                .certainty(*index)
                .unwrap_or(Certainty::Sure);
            let refuses =
                |id: NodeId| always_refuses(self.sim, id, &view.pod_groups[*index], certainty);
            (!node.ready || refuses(copy)) && later.iter().copied().all(refuses)
        };
        let refused = hopeful.iter().copied().filter(is_refused).collect();
        self.sim.rollback(before);
        refused
    }
}

fn one_guess_at_a_time(
    view: View<'_, '_>,
    (progress, index): (&Progress, PodGroupIndex),
    memory: &Memory,
    feasibility: &mut [Feasibility],
) {
    let is_guess =
        |feasibility: &Feasibility| feasibility.trial(index).is_some_and(|trial| trial.guess);
    if !feasibility.iter().any(is_guess) {
        return;
    }
    let (ctx, pods) = (view.ctx, &view.pod_groups[index]);
    let class = pods.fingerprint(ctx.cluster);
    let all = || (view.state.groups.iter()).map(|group| &memory[&group.id].nominations);
    let wrong = || all().filter_map(|nominations| nominations.wrong_guesses(class));
    let until = (wrong().map(|refusals| refusals.last).max())
        .zip((wrong().count() as u32).checked_sub(FREE_GUESSES))
        .map(|(last, beyond)| last + ctx.settings.health.ever_longer(beyond))
        .filter(|until| !ctx.has_come(*until));
    let is_awaited = (progress.left[index] as usize) < pods.pods.len()
        && all().any(|nominations| nominations.is_guessing_for(class));
    let hindrance = (is_awaited.then_some(Hindrance::OnTrial))
        .or(until.map(|until| Hindrance::DidNotHelp { until }));
    if let Some(hindrance) = hindrance {
        (feasibility
            .iter_mut()
            .filter(|feasibility| is_guess(feasibility)))
        .for_each(|feasibility| feasibility.hinder(index, hindrance.clone()));
    }
}

/// Groups often share an image, and its faults. So each of the rest must first show a sound node.
fn after_other_groups_missed(
    view: View<'_, '_>,
    (assigned, index): (&FxHashSet<NodeId>, PodGroupIndex),
    memory: &Memory,
    sim: &Simulation<'_>,
    feasibility: &mut [Feasibility],
) {
    let pods = &view.pod_groups[index];
    let nominations = |group: &GroupState<'_>| &memory[&group.id].nominations;
    let class = || pods.fingerprint(view.ctx.cluster);
    let refused: Vec<Time> = (view.state.groups.iter().map(nominations))
        .filter(|it| !it.is_empty())
        .filter_map(|it| Some(it.refusals(class())?.last))
        .collect();
    let Some(first) = (refused.iter().min()).filter(|_| refused.len() >= FREE_GROUPS) else {
        return;
    };
    let is_proven = |group: &GroupState<'_>, certainty| {
        (group.members.iter())
            .filter(|it| it.phase == Phase::Ready)
            .filter_map(|it| it.node)
            .any(|(id, node)| {
                node.created >= *first
                    && !view.state.not_yet_usable.contains(&id)
                    && !always_refuses(sim, id, pods, certainty)
            })
    };
    let is_starting = |group| !starting(view, group, assigned).is_empty();
    // Were they all tried at once, the pods would stay on whichever came first, whatever it costs.
    // One that is late holds up no other.
    let is_any_on_trial = view.state.groups.iter().any(|group| {
        let own = nominations(group);
        own.to_judge(class()).is_some()
            && own.refusals(class()).is_none()
            && is_starting(group)
            && (group.last_scale_up).is_some_and(|at| {
                !view
                    .ctx
                    .has_come(at + PROMPT_START + group.templates.startup.takes)
            })
    });
    for (group, feasibility) in view.state.groups.iter().zip(feasibility) {
        if (feasibility.certainty(index)).is_none_or(|certainty| is_proven(group, certainty)) {
            continue;
        }
        match is_any_on_trial || is_starting(group) {
            true => feasibility.hinder(index, Hindrance::OnTrial),
            false => feasibility.try_alone(index),
        }
    }
}
