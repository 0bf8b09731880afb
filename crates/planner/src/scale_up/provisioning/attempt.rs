//! One try at finding room for all of a request's pods. If any is left over, nothing is kept.

use std::collections::BTreeSet;

use plimsoll_model::{GroupId, Hindrance};
use plimsoll_simulator::{NodeId, Simulation};

use super::booking;
use crate::{
    context::{Context, Output},
    member,
    memory::Memory,
    scale_up::{
        View,
        assignments::Progress,
        brakes, existing,
        expanders::Expanders,
        feasibility::{self, Feasibility, Verdict},
        misses, nominations,
        options::Expansion,
        pod_groups::{PodGroup, PodGroupIndex},
        reasons,
        unbound::Unbound,
    },
    state::ClusterState,
    writes::GroupWrites,
};

/// What an attempt reads and changes.
pub(in crate::scale_up) struct Scene<'s, 'a> {
    pub ctx: &'s Context<'a>,
    pub state: &'s ClusterState<'a>,
    pub sim: &'s mut Simulation<'a>,
    pub memory: &'s mut Memory,
    pub writes: &'s mut GroupWrites,
    pub expanders: &'s mut Expanders,
    pub out: &'s mut Output,
    /// See `Pending::gathering`.
    pub gathering: bool,
}

pub(super) enum Outcome {
    Usable,
    Coming,
    /// It waits for an outside expander, or for a later decision.
    Undecided,
    NoRoom(String),
}

pub(super) struct Tried {
    pub outcome: Outcome,
    /// Where its pods now are in the simulation.
    pub nodes: Vec<NodeId>,
    /// The groups whose empty or upcoming nodes it counted on.
    pub groups: BTreeSet<GroupId>,
}

impl Tried {
    fn without_nodes(outcome: Outcome) -> Self {
        Self {
            outcome,
            nodes: Vec::new(),
            groups: BTreeSet::new(),
        }
    }
}

fn obstacle(sim: &Simulation<'_>, pod_groups: &[PodGroup<'_>]) -> Option<Tried> {
    let refusal = pod_groups.iter().find_map(|it| sim.obstacle(it.class))?;
    let why = format!("no node would take its pods: {refusal}");
    Some(Tried::without_nodes(Outcome::NoRoom(why)))
}

fn shortfall(pod_groups: &[PodGroup<'_>], left: &[u32]) -> String {
    let all: usize = pod_groups.iter().map(|it| it.pods.len()).sum();
    format!("{} of {all} pods have no node", left.iter().sum::<u32>())
}

/// Looks only at the nodes that are usable now.
pub(super) fn check(scene: &mut Scene<'_, '_>, pod_groups: &[PodGroup<'_>]) -> Tried {
    if let Some(tried) = obstacle(scene.sim, pod_groups) {
        return tried;
    }
    let before = scene.sim.checkpoint();
    let progress = booking::place(scene.state, pod_groups, scene.sim);
    if !progress.unmet().is_empty() {
        scene.sim.rollback(before);
        return Tried::without_nodes(Outcome::NoRoom(shortfall(pod_groups, &progress.left)));
    }
    Tried {
        nodes: progress.assigned_nodes().into_iter().collect(),
        ..Tried::without_nodes(Outcome::Usable)
    }
}

/// Adds nodes as for pending pods. A request that `is_overdue` no longer waits for any.
pub(super) fn provision(
    scene: &mut Scene<'_, '_>,
    pod_groups: &[PodGroup<'_>],
    taken: &BTreeSet<NodeId>,
    is_overdue: bool,
) -> Tried {
    if let Some(tried) = obstacle(scene.sim, pod_groups) {
        return tried;
    }
    let Scene {
        sim,
        memory,
        writes,
        expanders,
        out,
        ..
    } = scene;
    let view = View {
        ctx: scene.ctx,
        state: scene.state,
        pod_groups,
        taken,
    };
    let (before, writes_before) = (sim.checkpoint(), writes.clone());
    let (mut progress, awaiting) = existing::assign(view, memory, writes, sim);
    let (groups, without_more) = (
        counted_on(view, &progress, sim, writes),
        progress.left.clone(),
    );
    let mut feasibility = feasibility::check(view, &progress.unmet(), writes, sim);
    misses::judge(view, &progress, &feasibility, sim, memory);
    brakes::apply(
        view,
        &progress,
        memory,
        &Unbound::default(),
        sim,
        &mut feasibility,
    );
    let expanded = Expansion::new(view, memory, sim, writes, &mut progress).run(
        view,
        &feasibility,
        memory,
        expanders,
        out,
    );

    let mut hopeless = progress.unmet();
    hopeless.retain(|index| !is_on_trial(view, *index, &feasibility, &writes_before));
    let is_usable = progress.unmet().is_empty()
        && awaiting.nominated.is_empty()
        && awaiting.stopping.is_empty()
        && (progress.assignments.iter()).all(|it| booking::is_usable(view.state, it.node));
    let outcome = match hopeless.first() {
        None if is_usable => Outcome::Usable,
        _ if is_overdue => Outcome::NoRoom("its nodes did not become usable in time".into()),
        None => Outcome::Coming,
        Some(_) if expanded.unfinished => Outcome::Undecided,
        Some(&index) => {
            let unmet = reasons::for_unmet(view, index, &feasibility, &expanded, writes, sim);
            Outcome::NoRoom(format!(
                "{}: {}",
                shortfall(pod_groups, &without_more),
                unmet.reason
            ))
        }
    };
    if matches!(outcome, Outcome::NoRoom(_) | Outcome::Undecided) {
        sim.rollback(before);
        **writes = writes_before;
        return Tried {
            groups,
            ..Tried::without_nodes(outcome)
        };
    }
    nominations::record(view, &progress, &feasibility, writes, memory);
    Tried {
        outcome,
        nodes: progress.assigned_nodes().into_iter().collect(),
        groups: counted_on(view, &progress, sim, writes),
    }
}

/// Whether a few nodes are tried for these pods before the rest, so that all cannot come at once.
fn is_on_trial(
    view: View<'_, '_>,
    index: PodGroupIndex,
    feasibility: &[Feasibility],
    writes: &GroupWrites,
) -> bool {
    feasibility.iter().enumerate().any(|(group, feasibility)| {
        let is_in_doubt = matches!(
            feasibility.verdict(index),
            Some(Verdict::SomeTypes { .. } | Verdict::Hindered(Hindrance::OnTrial))
        );
        (is_in_doubt || feasibility.trial(index).is_some())
            && writes.may_add(view.ctx, view.state, group)
    })
}

fn counted_on(
    view: View<'_, '_>,
    progress: &Progress,
    sim: &Simulation<'_>,
    writes: &GroupWrites,
) -> BTreeSet<GroupId> {
    let assigned = progress.assigned_nodes();
    let groups = view
        .state
        .groups
        .iter()
        .enumerate()
        .filter(|(index, group)| {
            (group
                .members
                .iter()
                .filter_map(|member| Some(member.node?.0)))
            .chain(group.upcoming.iter().copied())
            .chain(writes.added_nodes(*index))
            .any(|node| assigned.contains(&node) && member::is_empty(sim, node))
        });
    groups.map(|(_, group)| group.id.clone()).collect()
}
