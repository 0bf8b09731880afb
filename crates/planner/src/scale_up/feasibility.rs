//! Which pod groups a group's next node could take, whatever else gets placed.

use std::collections::BTreeMap;

use plimsoll_model::{Hindrance, Pod, PodRole, Refusal, Taint, Time};
use plimsoll_simulator::Simulation;

use super::{
    View,
    assignments::may_pass,
    pod_groups::{PodGroup, PodGroupIndex},
};
use crate::{
    member::Phase, memory::Certainty, plan::GrowCause, state::GroupState, templates::TemplateNode,
    writes::GroupWrites,
};

/// Each group's answer to the pods that have no node; empty if there are none.
pub(super) fn check(
    view: View<'_, '_>,
    unmet: &[PodGroupIndex],
    writes: &GroupWrites,
    sim: &mut Simulation<'_>,
) -> Vec<Feasibility> {
    if unmet.is_empty() {
        return Vec::new();
    }
    let check = |(index, group)| {
        let mut feasibility = Feasibility::of(sim, group, view.pod_groups, unmet);
        if writes.room(view.ctx, view.state, index).is_ok() {
            feasibility.doubt_by_hints(sim, group, view.pod_groups, unmet);
            feasibility.try_hoped(sim, group, view.pod_groups, unmet);
        }
        feasibility
    };
    view.state.groups.iter().enumerate().map(check).collect()
}

/// One group's answer to each pod group that was checked.
pub(super) struct Feasibility {
    verdicts: Vec<Option<Verdict>>,
    trials: BTreeMap<PodGroupIndex, Trial>,
}

/// A good verdict that is in doubt, and so is worth only a few nodes.
#[derive(Clone, Copy)]
pub(super) struct Trial {
    pub nodes: u32,
    /// It fits only the next node at its best.
    pub guess: bool,
    /// No other group is tried for the same pods meanwhile.
    pub alone: bool,
    /// When a node of the group last refused it.
    pub refused: Option<Time>,
}

#[derive(Clone)]
pub(super) enum Verdict {
    /// It fits whichever machine arrives, in at least one open zone.
    Fits(Certainty),
    /// It fits only these machines, by their place in the templates.
    SomeTypes {
        machines: Vec<usize>,
        /// Whether the zone matters as well.
        place: Certainty,
    },
    Hindered(Hindrance),
}

impl Feasibility {
    pub fn verdict(&self, pod_group: PodGroupIndex) -> Option<&Verdict> {
        self.verdicts[pod_group].as_ref()
    }

    pub fn certainty(&self, pod_group: PodGroupIndex) -> Option<Certainty> {
        match self.verdict(pod_group)? {
            Verdict::Fits(certainty) => Some(*certainty),
            Verdict::SomeTypes { .. } => Some(Certainty::MachineType),
            Verdict::Hindered(_) => None,
        }
    }

    pub fn trial(&self, pod_group: PodGroupIndex) -> Option<Trial> {
        self.trials.get(&pod_group).copied()
    }

    /// Makes a good verdict worth at most so many nodes.
    pub fn limit(&mut self, pod_group: PodGroupIndex, nodes: u32, refused: Option<Time>) {
        let guess = false;
        let trial = (self.trials.entry(pod_group)).or_insert(Trial {
            nodes,
            guess,
            alone: false,
            refused,
        });
        (trial.nodes, trial.refused) = (trial.nodes.min(nodes), trial.refused.max(refused));
    }

    /// Makes it worth one node, in this group or in one other.
    pub fn try_alone(&mut self, pod_group: PodGroupIndex) {
        self.limit(pod_group, 1, None);
        self.trials
            .entry(pod_group)
            .and_modify(|it| it.alone = true);
    }

    /// Overrules a good verdict.
    pub fn hinder(&mut self, pod_group: PodGroupIndex, hindrance: Hindrance) {
        self.verdicts[pod_group] = Some(Verdict::Hindered(hindrance));
        self.trials.remove(&pod_group);
    }

    fn unfit(&self, among: &[PodGroupIndex]) -> Vec<PodGroupIndex> {
        let is_unfit = |index: &PodGroupIndex| {
            matches!(
                self.verdicts[*index],
                Some(Verdict::Hindered(Hindrance::Unfit { .. }))
            )
        };
        among.iter().copied().filter(is_unfit).collect()
    }

    fn of(
        sim: &mut Simulation<'_>,
        group: &GroupState<'_>,
        pod_groups: &[PodGroup<'_>],
        unmet: &[PodGroupIndex],
    ) -> Self {
        let templates = &group.templates;
        let mut verdicts = vec![None; pod_groups.len()];
        for (pod_group, verdict) in judge_all(sim, group, false, pod_groups, unmet) {
            verdicts[pod_group] = Some(verdict);
        }
        let mut feasibility = Self {
            verdicts,
            trials: BTreeMap::new(),
        };
        if templates.machines.len() > 1 {
            feasibility.try_each_machine(sim, group, pod_groups, unmet);
        }
        feasibility
    }

    fn try_each_machine(
        &mut self,
        sim: &mut Simulation<'_>,
        group: &GroupState<'_>,
        pod_groups: &[PodGroup<'_>],
        unmet: &[PodGroupIndex],
    ) {
        let templates = &group.templates;
        let unfit = self.unfit(unmet);
        if unfit.is_empty() {
            return;
        }
        for machine in 0..templates.machines.len() {
            let by_zone: Vec<_> = templates
                .zones
                .iter()
                .map(|zone| probe(sim, &zone.machines[machine], pod_groups, &unfit))
                .collect();
            for (position, &pod_group) in unfit.iter().enumerate() {
                let fitting = by_zone
                    .iter()
                    .filter(|zone| zone[position].is_none())
                    .count();
                match &mut self.verdicts[pod_group] {
                    _ if fitting == 0 => {}
                    Some(Verdict::SomeTypes { machines, .. }) => machines.push(machine),
                    other => {
                        *other = Some(Verdict::SomeTypes {
                            machines: vec![machine],
                            place: zone_certainty(&pod_groups[pod_group], fitting, by_zone.len()),
                        })
                    }
                }
            }
        }
    }

    /// Where earlier nodes would refuse the pods, or hold twice as many, one node shows which holds now.
    fn doubt_by_hints(
        &mut self,
        sim: &mut Simulation<'_>,
        group: &GroupState<'_>,
        pod_groups: &[PodGroup<'_>],
        unmet: &[PodGroupIndex],
    ) {
        let (Some(before), Some(likely)) =
            (&group.templates.as_before, group.templates.zones.first())
        else {
            return;
        };
        for &index in unmet {
            let pods = &pod_groups[index];
            let [now, then] = [&likely.common, before].map(|node| {
                let checkpoint = sim.checkpoint();
                let id = node.add_to(sim);
                let held = sim.fill(pods.class, id, pods.pods.len() as u32);
                sim.rollback(checkpoint);
                held
            });
            let is_refused = pods
                .sample()
                .spec
                .untolerated(&before.node.taints)
                .is_some();
            if self.certainty(index).is_some() && (is_refused || now > 0 && then >= 2 * now) {
                self.limit(index, 1, None);
            }
        }
    }

    /// Where only a guess, or a fact that is due for a test, is in the way, one node is worth adding.
    fn try_hoped(
        &mut self,
        sim: &mut Simulation<'_>,
        group: &GroupState<'_>,
        pod_groups: &[PodGroup<'_>],
        unmet: &[PodGroupIndex],
    ) {
        let (templates, mut unfit) = (&group.templates, self.unfit(unmet));
        unfit.retain(|index| pod_groups[*index].cause != GrowCause::Headroom);
        let mut zones = templates.zones.iter().zip(&templates.hoped);
        if unfit.is_empty() || zones.all(|(likely, hoped)| likely.common == hoped.common) {
            return;
        }
        let dedicated = dedicating_taints(sim, group);
        unfit.retain(|index| {
            pod_groups[*index]
                .sample()
                .spec
                .untolerated(&dedicated)
                .is_none()
        });
        for (pod_group, verdict) in judge_all(sim, group, true, pod_groups, &unfit) {
            if let Verdict::Fits(_) = verdict {
                self.verdicts[pod_group] = Some(verdict);
                let trial = Trial {
                    nodes: 1,
                    guess: true,
                    alone: true,
                    refused: None,
                };
                self.trials.insert(pod_group, trial);
            }
        }
    }
}

/// The taints that are no accident, and need no test: several nodes all have them, and run pods that
/// tolerate them by name.
fn dedicating_taints(sim: &Simulation<'_>, group: &GroupState<'_>) -> Vec<Taint> {
    let nodes: Vec<_> = (group.members.iter())
        .filter(|it| it.phase == Phase::Ready && group.launched_as_now(it.instance))
        .filter_map(|it| it.node)
        .collect();
    let is_dedicating = |taint: &&Taint| {
        let tolerates = |pod: &&Pod| {
            pod.policy.role == PodRole::Workload
                && (pod.spec.tolerations.iter()).any(|it| it.key.as_ref() == Some(&taint.key))
        };
        nodes.len() > 1
            && nodes.iter().all(|(_, node)| node.taints.contains(taint))
            && (nodes.iter()).any(|(id, _)| sim.pods_on(*id).iter().any(tolerates))
    };
    let expected = (group.templates.zones.iter().take(1)).flat_map(|it| &it.common.node.taints);
    expected.filter(is_dedicating).cloned().collect()
}

fn judge_all(
    sim: &mut Simulation<'_>,
    group: &GroupState<'_>,
    hoped: bool,
    pod_groups: &[PodGroup<'_>],
    which: &[PodGroupIndex],
) -> Vec<(PodGroupIndex, Verdict)> {
    let by_zone: Vec<_> = (group.templates.nodes(hoped).iter())
        .map(|zone| probe(sim, &zone.common, pod_groups, which))
        .collect();
    let verdict = |(position, &pod_group): (usize, &PodGroupIndex)| {
        let refusals: Vec<_> = (by_zone.iter())
            .map(|zone| zone[position].as_ref().filter(|refusal| !may_pass(refusal)))
            .collect();
        (pod_group, judge(group, &pod_groups[pod_group], &refusals))
    };
    which.iter().enumerate().map(verdict).collect()
}

/// What one new node would say to each of these pod groups.
pub(super) fn probe(
    sim: &mut Simulation<'_>,
    node: &TemplateNode,
    pod_groups: &[PodGroup<'_>],
    which: &[PodGroupIndex],
) -> Vec<Option<Refusal>> {
    let before = sim.checkpoint();
    let id = node.add_to(sim);
    let refusals = which
        .iter()
        .map(|pod_group| sim.refusal(pod_groups[*pod_group].class, id))
        .collect();
    sim.rollback(before);
    refusals
}

fn judge(
    group: &GroupState<'_>,
    pod_group: &PodGroup<'_>,
    by_zone: &[Option<&Refusal>],
) -> Verdict {
    let fitting = || (0..by_zone.len()).filter(|zone| by_zone[*zone].is_none());
    if fitting().any(|zone| group.zone_obstacle(zone).is_none()) {
        let working =
            fitting().filter(|it| !group.is_failing(group.templates.zones[*it].name.as_ref()));
        return Verdict::Fits(zone_certainty(pod_group, working.count(), by_zone.len()));
    }
    let closed = fitting()
        .find_map(|zone| group.zone_obstacle(zone))
        .cloned();
    let unfit = || {
        most_telling(by_zone.iter().flatten().copied()).map(|refusal| Hindrance::Unfit { refusal })
    };
    Verdict::Hindered(closed.or_else(unfit).unwrap_or(Hindrance::NoTemplate))
}

fn zone_certainty(pod_group: &PodGroup<'_>, fitting_zones: usize, zones: usize) -> Certainty {
    if fitting_zones == zones && (zones == 1 || !pod_group.minds_zones()) {
        Certainty::Sure
    } else {
        Certainty::Zone
    }
}

/// The wrong zones all refuse alike, so the rarest refusal is that of the zone that came closest.
pub(super) fn most_telling<'r>(
    refusals: impl Iterator<Item = &'r Refusal> + Clone,
) -> Option<Refusal> {
    let is_about_place = |refusal: &Refusal| {
        matches!(
            refusal,
            Refusal::NodeAffinity { .. }
                | Refusal::VolumeNodeAffinity { .. }
                | Refusal::VolumeZone { .. }
                | Refusal::NoVolumeToBind { .. }
        )
    };
    let rank = |refusal: &&Refusal| {
        (
            refusals.clone().filter(|other| other == refusal).count(),
            is_about_place(refusal),
        )
    };
    refusals.clone().min_by_key(rank).cloned()
}
