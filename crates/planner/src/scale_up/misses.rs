//! Judges each purchase by its own nodes, whatever else is on its way.

use std::time::Duration;

use plimsoll_model::{Node, Refusal, Time, keys};
use plimsoll_simulator::{NodeId, Simulation};
use rustc_hash::FxHashSet;

use super::{
    View,
    assignments::{Progress, may_pass},
    feasibility::Feasibility,
    pod_groups::{PodGroup, PodGroupIndex},
};
use crate::{
    member::{self, Member, Phase},
    memory::{Certainty, Doubt, Memory, Miss, Nominations},
    plan::GrowCause,
    state::GroupState,
};

/// How many nodes may stand idle beside a pending pod before others on their way are not waited for.
const IDLE_NODES: usize = 3;

/// What a new node has done for a class of pods.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Helped,
    /// It has yet to start, or to be given its pods.
    Undecided,
    /// Other pods took it.
    Busy,
    /// It is empty, and takes none for a reason that need not hold for the next.
    Idle,
    /// It is empty and takes none, for no such reason.
    Useless,
    /// It would take none whatever ran on it.
    Faulty,
}

pub(super) fn judge(
    view: View<'_, '_>,
    progress: &Progress,
    feasibility: &[Feasibility],
    sim: &Simulation<'_>,
    memory: &mut Memory,
) {
    let groups = view.state.groups.iter().enumerate();
    let buying: Vec<_> =
        (groups.filter(|(_, group)| !memory[&group.id].nominations.is_empty())).collect();
    if buying.is_empty() {
        return;
    }
    let judge = Judge {
        view,
        progress,
        sim,
        assigned: progress.assigned_nodes(),
    };
    for (index, group) in buying {
        let mut members: Vec<(Member<'_>, NodeId, &Node)> = (group.members.iter())
            .filter(|it| {
                matches!(it.phase, Phase::Starting | Phase::Ready)
                    || judge.is_interrupted(group, it)
            })
            .filter_map(|member| member.node.map(|(id, node)| (*member, id, node)))
            .collect();
        members.sort_by_key(|(.., node)| node.created);
        let nominations = &mut memory.of(&group.id).nominations;
        for pods in 0..view.pod_groups.len() {
            let is_ruled_out = progress.left[pods] > 0
                && (feasibility[index].certainty(pods).is_none()
                    || feasibility[index]
                        .trial(pods)
                        .is_some_and(|trial| trial.guess));
            judge.purchase(group, &members, (pods, is_ruled_out), nominations);
        }
    }
}

struct Judge<'j, 's, 'a> {
    view: View<'s, 'a>,
    progress: &'j Progress,
    sim: &'j Simulation<'j>,
    assigned: FxHashSet<NodeId>,
}

impl Judge<'_, '_, '_> {
    /// Whether it is being removed for a notice, with no pod on it. One that is born with its notice
    /// would otherwise be gone before it is judged, and so would each next one.
    fn is_interrupted(&self, group: &GroupState<'_>, member: &Member<'_>) -> bool {
        let details = self.view.ctx.group_details.get(&group.id);
        let notices = details.into_iter().flat_map(|it| it.interruption_taints);
        let mut taints = notices
            .map(|(key, _)| *key)
            .chain([keys::INTERRUPTION_TAINT]);
        member.phase == Phase::Draining
            && member.node.is_some_and(|(id, node)| {
                taints.any(|key| node.taint(key).is_some()) && member::is_empty(self.sim, id)
            })
    }

    /// `members` are oldest first.
    fn purchase(
        &self,
        group: &GroupState<'_>,
        members: &[(Member<'_>, NodeId, &Node)],
        (index, is_ruled_out): (PodGroupIndex, bool),
        nominations: &mut Nominations,
    ) {
        let (ctx, pods) = (self.view.ctx, &self.view.pod_groups[index]);
        let class = pods.fingerprint(ctx.cluster);
        let Some((from, certainty, has_missed)) = nominations.to_judge(class) else {
            return;
        };
        let new = &members[members.partition_point(|(.., node)| node.created < from)..];
        let outcomes: Vec<(Outcome, &Node)> = (new.iter())
            .map(|(member, id, node)| (self.outcome(group, member, *id, pods, certainty), *node))
            .collect();
        let with = |wanted: Outcome| {
            (outcomes.iter())
                .filter_map(move |(outcome, node)| (*outcome == wanted).then_some(*node))
        };
        let is_unmet = self.progress.left[index] > 0;
        let (helped, idle) = (with(Outcome::Helped).count(), with(Outcome::Idle).count());
        let bad =
            with(Outcome::Faulty).count() + usize::from(is_unmet) * with(Outcome::Useless).count();
        // One bad node among sound ones says nothing of the next.
        if helped >= bad.max(1) {
            nominations.helped(class);
        }
        let types_fitted = certainty == Certainty::MachineType && helped >= idle.max(1) && bad == 0;
        if types_fitted {
            nominations.types_fitted();
        }
        if has_missed {
            let sound = with(Outcome::Idle).filter(|_| certainty == Certainty::Zone);
            return sound.for_each(|node| nominations.saw_sound(node));
        }
        let detours = match certainty {
            Certainty::Zone => ctx.settings.grow.max_zone_misses as usize,
            _ => 0,
        };
        let miss = if bad > helped && is_ruled_out {
            Some(Miss::Learned)
        } else if bad > helped {
            Some(Miss::Refused(with(Outcome::Faulty).next_back()))
        } else if is_unmet
            && idle > 0
            && !types_fitted
            && (group.upcoming.is_empty() || idle >= IDLE_NODES + detours)
        {
            Some(Miss::Passing).filter(|_| !is_ruled_out || nominations.is_guessing_for(class))
        } else {
            None
        };
        if let Some(miss) = miss {
            let is_zonal = certainty == Certainty::Zone;
            let doubt = match outcomes[..] {
                [(Outcome::Faulty, node)] => self.doubt(group, node, pods, certainty),
                _ if is_zonal && group.last_failed >= Some(from) => Doubt::Shortage,
                [(Outcome::Idle, _)] if !group.launched_as_now(new[0].0.instance) => Doubt::Nearer,
                [(Outcome::Idle, _)] if is_zonal && pods.independent => Doubt::Nearer,
                _ => Doubt::None,
            };
            return nominations.missed(class, (miss, doubt), &ctx.settings.health, ctx.now);
        }
        let is_open = |outcome: Outcome| {
            outcome == Outcome::Undecided || is_unmet && !types_fitted && outcome == Outcome::Idle
        };
        let open = outcomes.iter().find(|(outcome, _)| is_open(*outcome));
        let past = (outcomes.last()).map(|(_, node)| node.created + Duration::from_millis(1));
        let next: Option<Time> = open.map(|(_, node)| node.created).or(past);
        next.into_iter()
            .for_each(|next| nominations.judged_up_to(class, next));
    }

    /// What the group's working nodes say of one that came alone, and is faulty.
    fn doubt(
        &self,
        group: &GroupState<'_>,
        faulty: &Node,
        pods: &PodGroup<'_>,
        certainty: Certainty,
    ) -> Doubt {
        let sound = (group.working_nodes(self.sim))
            .filter(|(id, _)| !always_refuses(self.sim, *id, pods, certainty));
        let doubts = sound.map(|(_, node)| match node.zone() == faulty.zone() {
            false if certainty == Certainty::Sure => Doubt::Zone,
            _ => Doubt::Chance,
        });
        doubts.max().unwrap_or(Doubt::None)
    }

    fn outcome(
        &self,
        group: &GroupState<'_>,
        member: &Member<'_>,
        id: NodeId,
        pods: &PodGroup<'_>,
        certainty: Certainty,
    ) -> Outcome {
        let sim = self.sim;
        let is_empty = member::is_empty(sim, id) && !self.view.taken.contains(&id);
        // No real pod stands for headroom or a request, so a usable node that takes one has helped.
        let is_kept_free = pods.cause != GrowCause::PendingPods
            && self.assigned.contains(&id)
            && !self.view.state.not_yet_usable.contains(&id);
        if runs(sim, id, pods) || is_kept_free {
            return Outcome::Helped;
        }
        if member.phase == Phase::Starting {
            return Outcome::Undecided;
        }
        if member.phase == Phase::Draining {
            return Outcome::Faulty;
        }
        // A warm pool goes on handing out what it launched before.
        let is_current = group.launched_as_now(member.instance);
        if is_current && always_refuses(sim, id, pods, certainty) {
            return Outcome::Faulty;
        }
        let may_differ = || (sim.refusal(pods.class, id).as_ref()).is_some_and(may_pass);
        match (is_empty, self.assigned.contains(&id)) {
            (_, true) => Outcome::Undecided,
            (false, false) => Outcome::Busy,
            _ if certainty != Certainty::Sure || !is_current || may_differ() => Outcome::Idle,
            _ => Outcome::Useless,
        }
    }
}

fn is_short_of_listed(sim: &Simulation<'_>, id: NodeId, pods: &PodGroup<'_>) -> bool {
    sim.refusals(pods.class, id).any(|refusal| {
        matches!(refusal, Refusal::Insufficient { resource, wanted, .. }
            if wanted > sim.node(id).allocatable.get(&resource))
    })
}

/// Whether such a pod is really bound to the node.
pub(super) fn runs(sim: &Simulation<'_>, node: NodeId, pods: &PodGroup<'_>) -> bool {
    (sim.pods_on(node).iter()).any(|pod| pod.spec == pods.sample().spec)
}

/// Whether the node refuses these pods whatever else runs, and not for the zone or the machine type
/// that they were known to depend on.
pub(super) fn always_refuses(
    sim: &Simulation<'_>,
    id: NodeId,
    pods: &PodGroup<'_>,
    certainty: Certainty,
) -> bool {
    let node = sim.node(id);
    let is_too_small = || {
        // Devices may serve an extended resource that the node does not list.
        (pods.sample().spec.requests.iter())
            .any(|(resource, amount)| amount > node.allocatable.get(resource))
            && (!sim.needs_devices(pods.class) || is_short_of_listed(sim, id, pods))
    };
    !sim.fits(pods.class, id)
        && (certainty != Certainty::MachineType && is_too_small()
            || sim.refusals(pods.class, id).any(|refusal| {
                matches!(refusal, Refusal::Cordoned | Refusal::Taint { .. })
                    || certainty == Certainty::Sure && is_about_labels(&refusal)
            }))
}

pub(super) fn is_about_labels(refusal: &Refusal) -> bool {
    matches!(
        refusal,
        Refusal::NodeAffinity { .. }
            | Refusal::SpreadLabelMissing { .. }
            | Refusal::VolumeNodeAffinity { .. }
    )
}
