//! Works out what every group could do for the pods left, takes the best option, and repeats.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_expanders::Offer;
use plimsoll_model::{Hindrance, PassedOver, Resources, Time};
use plimsoll_simulator::Simulation;

use super::{
    View, WORK_BUDGET,
    assignments::{Assignment, Progress},
    binpack::Packer,
    estimate::Estimate,
    expanders::{Chosen, Expanders},
    feasibility::{Feasibility, Verdict},
    passed_over,
    pod_groups::PodGroupIndex,
    routes::{self, Means, Rank, Route},
    similar::Comparison,
};
use crate::{
    context::Output,
    member,
    memory::{Certainty, Memory},
    settings::Limits,
    state::GroupIndex,
    writes::GroupWrites,
};

/// Fit checks that the estimates of all groups together may spend on one round of options.
const ROUND_BUDGET: usize = 1_000_000;

/// One way to grow.
pub(super) struct ExpansionOption {
    pub group: GroupIndex,
    route: Route,
    pub rank: Rank,
    pub offer: Offer,
    /// What the new nodes would hold, or if it is `sampled` the first of them.
    pub assignments: Vec<Assignment>,
    /// Its offer was scaled up from a few nodes.
    sampled: bool,
}

#[derive(Default)]
pub(super) struct Expanded {
    /// Why a group stopped short in its last packing.
    pub stopped: BTreeMap<GroupIndex, Hindrance>,
    /// Groups in which nodes are being added to reach one zone.
    pub reaching_zone: BTreeSet<GroupIndex>,
    /// Set if the decision ended before every pod group had its turn.
    pub unfinished: bool,
}

/// What adding nodes for pods changes.
pub(super) struct Expansion<'e, 'a> {
    sim: &'e mut Simulation<'a>,
    writes: &'e mut GroupWrites,
    progress: &'e mut Progress,
    /// Pod groups for which this decision tries a node. One group is tried at a time.
    tried: BTreeSet<PodGroupIndex>,
    expanded: Expanded,
}

impl<'e, 'a> Expansion<'e, 'a> {
    pub fn new(
        view: View<'_, '_>,
        memory: &Memory,
        sim: &'e mut Simulation<'a>,
        writes: &'e mut GroupWrites,
        progress: &'e mut Progress,
    ) -> Self {
        let reaching_zone = (view.state.groups.iter().enumerate())
            .filter(|(_, group)| memory[&group.id].nominations.is_awaiting(Certainty::Zone))
            .map(|(index, _)| index)
            .collect();
        let expanded = Expanded {
            reaching_zone,
            ..Expanded::default()
        };
        Self {
            sim,
            writes,
            progress,
            tried: BTreeSet::new(),
            expanded,
        }
    }

    pub fn run(
        mut self,
        view: View<'_, '_>,
        feasibility: &[Feasibility],
        memory: &Memory,
        expanders: &mut Expanders,
        out: &mut Output,
    ) -> Expanded {
        if view.state.scale_up_bar.is_some() {
            return self.expanded;
        }
        let tier_of = |index: &PodGroupIndex| view.pod_groups[*index].tier();
        let mut tiers: Vec<_> = self.progress.unmet().iter().map(tier_of).collect();
        tiers.dedup();
        self.progress.work = 0;
        for tier in tiers {
            let mut unmet = self.progress.unmet();
            unmet.retain(|index| tier_of(index) == tier);
            let mut options = Vec::new();
            while !self.expanded.unfinished {
                self.complete(view, feasibility, memory, &unmet, &mut options);
                match expanders.choose(view, &options, out) {
                    Chosen::Nothing => break,
                    Chosen::Waiting => self.expanded.unfinished = true,
                    Chosen::Option(option, why) => {
                        let passed = (out.passed_over.entry(option.offer.group.clone()))
                            .or_insert_with(|| self.rivals(view, feasibility, option, &options));
                        let why = why + &passed_over::note(passed);
                        let touched = self.accept(view, feasibility, option, &why);
                        self.expanded.unfinished = self.progress.work > WORK_BUDGET;
                        unmet.retain(|index| self.progress.left[*index] > 0);
                        options.retain(|option| option.stands(view, &touched));
                    }
                }
            }
        }
        self.expanded
    }

    fn rivals(
        &self,
        view: View<'_, '_>,
        feasibility: &[Feasibility],
        chosen: &ExpansionOption,
        options: &[ExpansionOption],
    ) -> Vec<PassedOver> {
        let hindrance =
            |group: GroupIndex| match feasibility[group].verdict(chosen.route.pod_groups[0]) {
                Some(Verdict::Hindered(hindrance)) => Some(hindrance.clone()),
                _ => (self.writes.room(view.ctx, view.state, group).err())
                    .or_else(|| self.expanded.stopped.get(&group).cloned()),
            };
        let sharing = chosen.similar_groups(view, feasibility);
        passed_over::of(view, (chosen, options), &sharing, hindrance)
    }

    /// Gives every group that has no option one, if it can help.
    fn complete(
        &mut self,
        view: View<'_, '_>,
        feasibility: &[Feasibility],
        memory: &Memory,
        unmet: &[PodGroupIndex],
        options: &mut Vec<ExpansionOption>,
    ) {
        let standing: BTreeSet<GroupIndex> = options.iter().map(|option| option.group).collect();
        for (index, group) in view.state.groups.iter().enumerate() {
            if standing.contains(&index) {
                continue;
            }
            // One gamble is seen through before the next, and so is any launch whose type is not yet known.
            let may_gamble = !group.has_unlaunched()
                && self.writes.added(index) == 0
                && !memory[&group.id]
                    .nominations
                    .is_awaiting(Certainty::MachineType);
            let may_try = |pod_group: PodGroupIndex| !self.tried.contains(&pod_group);
            let mut routes =
                routes::of(&feasibility[index], unmet, may_gamble, may_try).into_iter();
            options.extend(routes.find_map(|route| self.try_route(view, index, route)));
        }
        options.sort_by_key(|option| option.group);
    }

    fn estimate(&self, view: View<'_, '_>, index: GroupIndex, route: &Route) -> Option<Estimate> {
        let mut earlier_misses = 0;
        if self.expanded.reaching_zone.contains(&index) {
            let assigned = self.progress.assigned_nodes();
            let group = &view.state.groups[index];
            let idle = (group.upcoming.iter().copied())
                .chain(self.writes.added_nodes(index))
                .filter(|node| !assigned.contains(node) && member::is_empty(self.sim, *node));
            earlier_misses = idle.count() as u32 + group.upcoming_in_failing_zones;
        }
        let (certainty, machine) = (route.certainty, route.machine);
        let mut estimate =
            Estimate::new(view, self.writes, index, certainty, machine, earlier_misses).ok()?;
        if let Some(trial) = route.trial {
            (estimate.guess, estimate.is_trial) = (trial.guess, true);
            // Nodes that are added for other pods will show as much.
            estimate.allowance = trial.nodes.saturating_sub(self.writes.added(index));
        }
        Some(estimate)
    }

    fn try_route(
        &mut self,
        view: View<'_, '_>,
        index: GroupIndex,
        route: Route,
    ) -> Option<ExpansionOption> {
        let mut estimates = [self.estimate(view, index, &route)?];
        let (allowance, each) = (estimates[0].allowance, route.pod_groups.len().max(1));
        let sample = (ROUND_BUDGET / view.state.groups.len() / each).max(1) as u32;
        estimates[0].allowance = allowance.min(sample);
        let (before, mut trial) = (self.sim.checkpoint(), self.progress.trial());
        let packing = Packer::new(self.sim, &mut trial, &route.pod_groups).pack(
            view,
            &mut estimates,
            self.writes.totals(),
        );
        self.sim.rollback(before);
        self.progress.work += trial.work;
        let [estimate] = estimates;
        (self.expanded.stopped).extend(estimate.hindrance.map(|hindrance| (index, hindrance)));

        let first = packing.nodes.first()?;
        let mut assignments = trial.assignments;
        assignments.retain(|assignment| assignment.node >= first.id);
        let (nodes, pods) = (
            packing.nodes.len() as u32,
            assignments.iter().map(|it| it.count).sum::<u32>(),
        );
        let sampled = sample < allowance && estimate.allowance == 0;
        let left: u32 = route.pod_groups.iter().map(|it| trial.left[*it]).sum();
        let room = estimate.room.min(allowance - sample.min(allowance));
        let times = 1 + u32::from(sampled) * (left / pods.max(1)).min(room / nodes);
        let mut requested = Resources::default();
        for assignment in &assignments {
            let requests = &view.pod_groups[assignment.pod_group].sample().spec.requests;
            requested.add_times(requests, (assignment.count * times).into());
        }
        let group = &view.state.groups[index];
        let waiting_since = waiting_since(view, &assignments)?;
        let is_independent = |index: &PodGroupIndex| view.pod_groups[*index].independent;
        let means = match (route.machine, packing.misses) {
            _ if route.trial.is_some_and(|trial| trial.guess) => Means::Guess,
            (Some(_), _) => Means::TypeGamble,
            _ if estimate.gambled => Means::ZoneGamble,
            (None, 1..) => Means::ZoneDetour,
            (None, 0) if first.zone_named && route.pod_groups.iter().any(is_independent) => {
                Means::NamedZone
            }
            (None, 0) => Means::Plain,
        };
        let failed = (group.last_failed).max(route.trial.and_then(|trial| trial.refused));
        let stranded = (route.pod_groups.iter())
            .filter(|index| view.pod_groups[**index].shares_a_node())
            .filter(|index| trial.left[**index] < self.progress.left[**index])
            .map(|index| trial.left[*index]);
        let rank = Rank {
            failed: failed.filter(|failed| *failed >= waiting_since),
            mostly_dead: group.is_mostly_dead(),
            stranded: stranded.sum(),
            means,
        };
        Some(ExpansionOption {
            group: index,
            route,
            rank,
            offer: Offer {
                group: group.id.clone(),
                nodes: nodes * times,
                pods: pods * times,
                requested,
                node_size: group.templates.size.clone(),
                price: group.price_of_next(view.ctx, nodes * times),
            },
            assignments,
            sampled,
        })
    }

    /// Packs for real, over the chosen group and similar ones. Returns the pod groups that got room.
    fn accept(
        &mut self,
        view: View<'_, '_>,
        feasibility: &[Feasibility],
        option: &ExpansionOption,
        why: &str,
    ) -> BTreeSet<PodGroupIndex> {
        let route = &option.route;
        let mut estimates: Vec<Estimate> = std::iter::once(option.group)
            .chain(option.similar_groups(view, feasibility))
            .filter_map(|index| self.estimate(view, index, route))
            .collect();
        // Similar groups have the same GPUs, and share what the limit leaves.
        if let Some((_, room)) = self.writes.gpus().room(option.group) {
            let shares = estimates.len() as u32;
            for (place, estimate) in (0..).zip(&mut estimates) {
                estimate.room =
                    (estimate.room).min(room / shares + u32::from(place < room % shares));
            }
        }
        let assigned_before = self.progress.assignments.len();
        let packing = Packer::new(self.sim, self.progress, &route.pod_groups).pack(
            view,
            &mut estimates,
            self.writes.totals(),
        );
        if let Some(trial) = route.trial {
            let unbound = (0..view.pod_groups.len())
                .filter(|index| view.pod_groups[*index].unbound.is_some());
            if route
                .pod_groups
                .iter()
                .any(|index| view.pod_groups[*index].unbound.is_some())
            {
                self.tried.extend(unbound);
            }
            (self.tried).extend(route.pod_groups.iter().filter(|_| trial.alone));
        }
        let cause = view.pod_groups[route.pod_groups[0]].cause;
        let shared = format!("balanced with {}: {why}", option.offer.group);
        for &node in &packing.nodes {
            let why = if node.group == option.group {
                why
            } else {
                &shared
            };
            self.writes
                .add_node(view.ctx, view.state, node, (cause, why));
            (self.expanded.reaching_zone).extend((packing.misses > 0).then_some(node.group));
        }
        // Other pods may ride along. Those that the packing was for have seen these nodes already.
        let unmet = self.progress.unmet();
        for &index in (unmet.iter()).filter(|index| route.pod_groups.binary_search(index).is_err())
        {
            let nodes = packing.nodes.iter().map(|node| node.id);
            self.progress.offer(self.sim, view.pod_groups, index, nodes);
        }
        self.progress.sweep(self.sim, view.pod_groups, &unmet);
        // The route's own pods count even without room, so that a spent option never stands.
        (self.progress.assignments[assigned_before..].iter())
            .map(|assignment| assignment.pod_group)
            .chain([route.pod_groups[0]])
            .collect()
    }
}

fn waiting_since(view: View<'_, '_>, assignments: &[Assignment]) -> Option<Time> {
    (assignments.iter())
        .map(|assignment| view.pod_groups[assignment.pod_group].since())
        .min()
}

impl ExpansionOption {
    /// What to add to an expander's reason.
    pub fn note(&self) -> &'static str {
        match self.route.trial {
            Some(trial) if !trial.guess => "; few nodes until one is seen to help",
            _ => self.rank.note(),
        }
    }

    /// An option stands unless pods that it would serve have been placed, or could now go elsewhere.
    fn stands(&self, view: View<'_, '_>, touched: &BTreeSet<PodGroupIndex>) -> bool {
        view.ctx.settings.limits == Limits::default()
            && view.ctx.options.gpu_limits.is_empty()
            && self.route.trial.is_none()
            && (self.route.pod_groups.iter())
                .all(|index| view.pod_groups[*index].independent && !touched.contains(index))
    }

    /// Similar groups that take the same pods as surely.
    fn similar_groups(&self, view: View<'_, '_>, feasibility: &[Feasibility]) -> Vec<GroupIndex> {
        let balance = view.ctx.settings.grow.balance.as_ref();
        let Some(settings) =
            balance.filter(|_| self.rank.means == Means::Plain && self.route.trial.is_none())
        else {
            return Vec::new();
        };
        let comparison = Comparison {
            settings,
            conventions: view.ctx.conventions,
        };
        let groups = &view.state.groups;
        let waiting_since = waiting_since(view, &self.assignments);
        let served: Vec<PodGroupIndex> = match self.sampled {
            true => self.route.pod_groups.clone(),
            false => self.assignments.iter().map(|it| it.pod_group).collect(),
        };
        let takes_them = |index: GroupIndex| {
            served.iter().all(|&pod_group| {
                feasibility[index].trial(pod_group).is_none()
                    && (feasibility[index].certainty(pod_group))
                        .is_some_and(|certainty| certainty <= self.route.certainty)
            })
        };
        (0..groups.len())
            .filter(|&index| {
                index != self.group
                    && groups[index].last_failed < waiting_since
                    && (self.rank.mostly_dead || !groups[index].is_mostly_dead())
                    && takes_them(index)
            })
            .filter(|&index| comparison.holds(&groups[self.group], &groups[index]))
            .collect()
    }
}
