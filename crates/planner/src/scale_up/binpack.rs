//! Packs pods onto the nodes that one group, or several similar ones, would launch.

use plimsoll_model::Hindrance;
use plimsoll_simulator::{NodeId, Simulation};

use super::{
    View,
    assignments::Progress,
    estimate::{Estimate, Steering},
    pod_groups::PodGroupIndex,
};
use crate::{state::Totals, writes::NewNode};

#[derive(Default)]
pub(super) struct Packing {
    pub nodes: Vec<NewNode>,
    /// Nodes that take no pod, bought only so that later ones land in another zone.
    pub misses: u32,
}

pub(super) struct Packer<'p, 'a> {
    sim: &'p mut Simulation<'a>,
    progress: &'p mut Progress,
    /// The pod groups that nodes are still added for.
    which: Vec<PodGroupIndex>,
}

impl<'p, 'a> Packer<'p, 'a> {
    pub fn new(
        sim: &'p mut Simulation<'a>,
        progress: &'p mut Progress,
        which: &[PodGroupIndex],
    ) -> Self {
        Self {
            sim,
            progress,
            which: which.to_vec(),
        }
    }

    /// Adds nodes to the simulation, the smallest group first, for as long as they take pods.
    pub fn pack(
        &mut self,
        view: View<'_, '_>,
        estimates: &mut [Estimate],
        mut totals: Totals,
    ) -> Packing {
        let mut packing = Packing::default();
        (estimates.iter_mut()).for_each(|estimate| self.allow_misses_for_burst(view, estimate));
        loop {
            self.which
                .retain(|pod_group| self.progress.left[*pod_group] > 0);
            let smallest = estimates
                .iter_mut()
                .filter(|estimate| estimate.room > 0 && estimate.allowance > 0)
                .min_by_key(|estimate| estimate.size());
            let Some(estimate) = smallest.filter(|_| !self.which.is_empty()) else {
                return packing;
            };
            match self.next_zones(view, estimate, totals) {
                Some(zones) => self.launch(view, estimate, &zones, &mut packing, &mut totals),
                None => estimate.room = 0,
            }
        }
    }

    /// To get past a failing zone, a burst may waste as many nodes as it needs. Cluster Autoscaler
    /// would add those anyway, and the sound zones would get the rest. A group on trial has
    /// yet to show that any zone is sound.
    fn allow_misses_for_burst(&mut self, view: View<'_, '_>, estimate: &mut Estimate) {
        let (group, usual) = (
            &view.state.groups[estimate.group],
            view.ctx.settings.grow.max_zone_misses,
        );
        if group.failing_zones.is_empty()
            || estimate.steering != Steering::Pessimistic
            || usual == 0
            || estimate.is_trial
        {
            return;
        }
        let sound: Vec<usize> = (group.open_zones())
            .filter(|zone| group.zone_obstacle(*zone).is_none())
            .collect();
        let mut needed = 0;
        for &index in &self.which {
            let left = self.progress.left[index];
            let each = sound.iter().map(|zone| {
                let before = self.sim.checkpoint();
                let node = group.simulate_in(self.sim, *zone);
                let placed = self.sim.fill(view.pod_groups[index].class, node, left);
                self.sim.rollback(before);
                placed
            });
            if view.pod_groups[index].sample().spec.spread.is_empty() {
                needed += each
                    .min()
                    .and_then(|each| left.checked_div(each))
                    .unwrap_or(0);
            }
        }
        estimate.misses_left = needed.max(usual).saturating_sub(estimate.earlier_misses);
    }

    fn launch(
        &mut self,
        view: View<'_, '_>,
        estimate: &mut Estimate,
        zones: &[usize],
        packing: &mut Packing,
        totals: &mut Totals,
    ) {
        let before = self.sim.checkpoint();
        let zone_named = matches!(estimate.steering, Steering::Named | Steering::NamedEvenly);
        let nodes: Vec<NewNode> = zones
            .iter()
            .map(|&zone| NewNode {
                id: self.add(view, estimate, zone),
                group: estimate.group,
                zone,
                zone_named,
            })
            .collect();
        let takes_a_pod = |node: &NewNode| {
            self.which
                .iter()
                .any(|pod_group| self.sim.fits(view.pod_groups[*pod_group].class, node.id))
        };
        if !nodes.last().is_some_and(takes_a_pod) {
            self.sim.rollback(before);
            estimate.room = 0;
            return;
        }
        let misses = nodes.len() as u32 - 1;
        (estimate.room, estimate.misses_left) =
            (estimate.room - misses - 1, estimate.misses_left - misses);
        estimate.allowance -= 1;
        estimate.may_gamble = false;
        packing.misses += misses;
        for node in nodes.iter().rev() {
            estimate.zone_counts[node.zone] += 1;
            self.fill(view, node.id);
        }
        totals.add(
            &view.state.groups[estimate.group].templates.largest,
            misses + 1,
        );
        packing.nodes.extend(nodes);
    }

    fn fill(&mut self, view: View<'_, '_>, node: NodeId) {
        let mut stirred = Vec::new();
        for &pod_group in &self.which {
            let placed =
                self.progress
                    .offer(self.sim, view.pod_groups, pod_group, std::iter::once(node));
            if !view.pod_groups[pod_group].independent
                && (placed > 0 || !view.pod_groups[pod_group].sample().spec.affinity.is_empty())
            {
                stirred.push(pod_group);
            }
        }
        self.progress.sweep(self.sim, view.pod_groups, &stirred);
    }

    fn add(&mut self, view: View<'_, '_>, estimate: &Estimate, zone: usize) -> NodeId {
        let group = &view.state.groups[estimate.group];
        let nodes = &group.templates.nodes(estimate.guess)[zone];
        let expected = (estimate.machine).map_or(&nodes.common, |machine| &nodes.machines[machine]);
        group.simulate(self.sim, zone, expected)
    }

    /// How many of the pod groups a new node in this zone would take.
    fn takers(&mut self, view: View<'_, '_>, estimate: &Estimate, zone: usize) -> usize {
        let before = self.sim.checkpoint();
        let node = self.add(view, estimate, zone);
        let takers = self
            .which
            .iter()
            .filter(|pod_group| self.sim.fits(view.pod_groups[**pod_group].class, node))
            .count();
        self.sim.rollback(before);
        self.progress.work += self.which.len() as u64;
        takers
    }

    /// The zones of the next launches, of which only the last takes a pod.
    fn next_zones(
        &mut self,
        view: View<'_, '_>,
        estimate: &mut Estimate,
        mut totals: Totals,
    ) -> Option<Vec<usize>> {
        let zones = match estimate.steering {
            Steering::Indifferent => {
                vec![view.state.groups[estimate.group].next_zone(&estimate.zone_counts)?]
            }
            Steering::Named => {
                let mut open = view.state.groups[estimate.group]
                    .open_zones()
                    .collect::<Vec<_>>();
                open.sort_by_key(|zone| estimate.zone_counts[*zone]);
                vec![
                    open.into_iter()
                        .find(|zone| self.takers(view, estimate, *zone) > 0)?,
                ]
            }
            Steering::Pessimistic | Steering::NamedEvenly => {
                let room = room(view, estimate, totals);
                self.route(view, estimate, room)?
            }
        };
        let largest = &view.state.groups[estimate.group].templates.largest;
        totals.add(largest, zones.len() as u32 - 1);
        estimate.hindrance = totals
            .exceeded_by(largest, &view.ctx.settings.limits)
            .map(|limit| Hindrance::ClusterLimit { limit });
        estimate.hindrance.is_none().then_some(zones)
    }

    /// The way to a zone that takes a pod, filling thinner zones first. Where the cloud picks, it
    /// may fill equally thin ones first too. If there is no `room` for that, it is hoped not to.
    fn route(
        &mut self,
        view: View<'_, '_>,
        estimate: &mut Estimate,
        room: u32,
    ) -> Option<Vec<usize>> {
        let open = view.state.groups[estimate.group]
            .open_zones()
            .collect::<Vec<_>>();
        let takers: Vec<usize> = (0..estimate.zone_counts.len())
            .map(|zone| {
                if open.contains(&zone) {
                    self.takers(view, estimate, zone)
                } else {
                    0
                }
            })
            .collect();
        let goal = open
            .iter()
            .copied()
            .filter(|zone| takers[*zone] > 0)
            .min_by_key(|zone| (estimate.zone_counts[*zone], takers[*zone]))?;
        let level =
            estimate.zone_counts[goal] + u32::from(estimate.steering == Steering::Pessimistic);
        let detour = |zone: &usize| {
            if takers[*zone] == 0 {
                level.saturating_sub(estimate.zone_counts[*zone])
            } else {
                0
            }
        };
        let (nodes_needed, cap) = (
            open.iter().map(detour).sum::<u32>() + 1,
            estimate.room.min(estimate.misses_left.saturating_add(1)),
        );
        if nodes_needed > room && estimate.steering == Steering::Pessimistic && estimate.may_gamble
        {
            let sure =
                |zone: &usize| std::iter::repeat_n(*zone, detour(zone).saturating_sub(1) as usize);
            let zones: Vec<usize> = open.iter().flat_map(sure).chain([goal]).collect();
            if zones.len() <= room.min(cap) as usize {
                estimate.gambled = true;
                return Some(zones);
            }
        }
        if nodes_needed > cap {
            let zone = view.state.groups[estimate.group].templates.zones[goal]
                .name
                .clone()
                .unwrap_or_default();
            estimate.hindrance = Some(Hindrance::ZoneOutOfReach {
                zone,
                nodes_needed,
                cap,
            });
            return None;
        }
        Some(
            open.iter()
                .flat_map(|zone| std::iter::repeat_n(*zone, detour(zone) as usize))
                .chain([goal])
                .collect(),
        )
    }
}

/// How many more nodes the group's maximum and the cluster's limits allow, as far as a route could use.
fn room(view: View<'_, '_>, estimate: &Estimate, mut totals: Totals) -> u32 {
    let largest = &view.state.groups[estimate.group].templates.largest;
    let most = estimate.room.min(estimate.misses_left.saturating_add(2));
    let fitting = (0..most).take_while(|_| {
        let fits = (totals.exceeded_by(largest, &view.ctx.settings.limits)).is_none();
        totals.add(largest, 1);
        fits
    });
    fitting.count() as u32
}
