//! The ways in which a group might help pending pods, and how they rank.

use plimsoll_model::Time;

use super::{
    feasibility::{Feasibility, Trial, Verdict},
    pod_groups::PodGroupIndex,
};
use crate::memory::Certainty;

#[derive(Clone)]
pub(super) struct Route {
    pub pod_groups: Vec<PodGroupIndex>,
    pub certainty: Certainty,
    pub machine: Option<usize>,
    pub trial: Option<Trial>,
}

/// Only options of the lowest rank go to the expanders.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    /// A group that has failed these pods comes after every other, the longest ago first.
    pub failed: Option<Time>,
    pub mostly_dead: bool,
    /// Pods that must share a node with those that it places, and would find no room there.
    pub stranded: u32,
    pub means: Means,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Means {
    Plain,
    NamedZone,
    ZoneDetour,
    ZoneGamble,
    TypeGamble,
    Guess,
}

impl Rank {
    pub fn note(self) -> &'static str {
        match (self.means, self.failed) {
            (Means::Guess, _) => "; one node, as only a guess or an old observation is in the way",
            (Means::TypeGamble, _) => {
                "; only some of its instance types fit, and the cloud chooses"
            }
            (Means::ZoneDetour, _) => {
                "; the cloud keeps its zones even, so thinner ones get nodes too"
            }
            (Means::ZoneGamble, _) => {
                "; it has no room to be sure of the zone, and the cloud chooses"
            }
            (_, Some(_)) => "; every group that fits has failed, and this one longest ago",
            _ => "",
        }
    }
}

/// Best first.
pub(super) fn of(
    feasibility: &Feasibility,
    unmet: &[PodGroupIndex],
    may_gamble: bool,
    may_try: impl Fn(PodGroupIndex) -> bool,
) -> Vec<Route> {
    let fitting = |guess: Option<bool>, worst: Certainty| -> Option<Route> {
        let fits = |index: &PodGroupIndex| {
            matches!(feasibility.verdict(*index), Some(Verdict::Fits(certainty)) if *certainty <= worst)
                && feasibility.trial(*index).map(|trial| trial.guess) == guess
                && (guess.is_none() || may_try(*index))
        };
        let pod_groups: Vec<_> = unmet.iter().copied().filter(fits).collect();
        let each = || pod_groups.iter().copied();
        let trial = (each().filter_map(|index| feasibility.trial(index))).reduce(|a, b| Trial {
            nodes: a.nodes.min(b.nodes),
            refused: a.refused.min(b.refused),
            alone: a.alone || b.alone,
            ..a
        });
        Some(Route {
            certainty: each()
                .filter_map(|index| feasibility.certainty(index))
                .max()?,
            pod_groups,
            machine: None,
            trial,
        })
    };
    let in_any_zone_or_sure = |guess: Option<bool>| {
        let all = fitting(guess, Certainty::Zone);
        let minds_zones = (all.as_ref()).is_some_and(|route| route.certainty == Certainty::Zone);
        let sure = minds_zones.then(|| fitting(guess, Certainty::Sure));
        all.into_iter().chain(sure.flatten())
    };
    let mut routes: Vec<Route> =
        (in_any_zone_or_sure(None).chain(in_any_zone_or_sure(Some(false)))).collect();
    for &index in unmet.iter().filter(|_| may_gamble) {
        let trial = feasibility.trial(index);
        if let Some(Verdict::SomeTypes { machines, place }) = feasibility.verdict(index)
            && (trial.is_none() || may_try(index))
        {
            routes.push(Route {
                pod_groups: vec![index],
                certainty: *place,
                machine: machines.first().copied(),
                trial,
            });
        }
    }
    routes.extend(in_any_zone_or_sure(Some(true)));
    routes
}
