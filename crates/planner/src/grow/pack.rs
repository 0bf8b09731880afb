//! Packs pods onto the nodes that one group, or several similar ones, would launch.

use plimsoll_model::{Hindrance, ZoneChoice};
use plimsoll_simulator::NodeId;

use super::demand::{Progress, Want, WantIndex};
use crate::{
    basket::{Aim, NewNode},
    forecast::Expected,
    ledger::Odds,
    limits::Totals,
    round::{AccountIndex, Round},
};

/// The most nodes risked at once on the cloud's choice of machine type.
const TYPE_GAMBLE_NODES: u32 = 3;

/// One group's part in a packing.
pub(super) struct Lane {
    account: AccountIndex,
    /// A machine that is hoped for, instead of what all of them offer.
    machine: Option<usize>,
    steering: Steering,
    zone_counts: Vec<u32>,
    room: u32,
    misses_left: u32,
    /// Why it stopped while a pod still fitted.
    pub hindrance: Option<Hindrance>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Steering {
    /// Any zone will do.
    Indifferent,
    Named,
    /// Named, in a group where the cloud would undo a launch that leaves the zones uneven.
    NamedEvenly,
    /// The cloud picks among the thinnest zones, and is assumed to pick the worst.
    Pessimistic,
}

#[derive(Default)]
pub(super) struct Packing {
    pub nodes: Vec<NewNode>,
    /// Nodes that take no pod, bought only so that later ones land in another zone.
    pub misses: u32,
}

impl Lane {
    /// `odds` are the worst among the wants to be packed.
    pub fn open(
        round: &Round<'_>,
        index: AccountIndex,
        odds: Odds,
        machine: Option<usize>,
    ) -> Result<Self, Hindrance> {
        let (account, settings) = (&round.accounts[index], &round.settings.grow);
        let mut room = round.room(index)?.min(
            settings
                .max_nodes_per_scale_up
                .saturating_sub(round.basket.count(index)),
        );
        if machine.is_some() {
            room = room.min(TYPE_GAMBLE_NODES);
        }
        let steering = match (odds, account.group.zone_choice) {
            _ if account.zone_counts.len() == 1 => Steering::Indifferent,
            (Odds::Sure | Odds::MachineType, _) => Steering::Indifferent,
            (Odds::Zone, ZoneChoice::Named) if account.group.conditions.rebalances_zones => {
                Steering::NamedEvenly
            }
            (Odds::Zone, ZoneChoice::Named) => Steering::Named,
            (Odds::Zone, ZoneChoice::Balanced) => Steering::Pessimistic,
        };
        let coming = account
            .arriving
            .iter()
            .copied()
            .chain(round.basket.nodes(index));
        let earlier_misses = coming
            .filter(|node| account.reaching_zone && round.is_idle(*node))
            .count() as u32;
        let misses_left = settings.max_zone_misses.saturating_sub(earlier_misses);
        Ok(Self {
            account: index,
            machine,
            steering,
            zone_counts: account.zone_counts.clone(),
            room,
            misses_left,
            hindrance: None,
        })
    }

    fn size(&self) -> u32 {
        self.zone_counts.iter().sum()
    }
}

pub(super) struct Packer<'p, 'a, 'w> {
    pub round: &'p mut Round<'a>,
    pub wants: &'p [Want<'w>],
    pub progress: &'p mut Progress,
    /// The wants that nodes are added for.
    pub which: Vec<WantIndex>,
}

impl Packer<'_, '_, '_> {
    /// Adds nodes to the simulation, the smallest group first, for as long as they take pods.
    pub fn pack(&mut self, lanes: &mut [Lane]) -> Packing {
        let (mut packing, mut totals) = (Packing::default(), self.round.totals);
        loop {
            self.which.retain(|want| self.progress.left[*want] > 0);
            let smallest = lanes
                .iter_mut()
                .filter(|lane| lane.room > 0)
                .min_by_key(|lane| lane.size());
            let Some(lane) = smallest.filter(|_| !self.which.is_empty()) else {
                return packing;
            };
            match self.next_zones(lane, totals) {
                Some(zones) => self.launch(lane, &zones, &mut packing, &mut totals),
                None => lane.room = 0,
            }
        }
    }

    fn launch(
        &mut self,
        lane: &mut Lane,
        zones: &[usize],
        packing: &mut Packing,
        totals: &mut Totals,
    ) {
        let before = self.round.sim.checkpoint();
        let aim = if matches!(lane.steering, Steering::Named | Steering::NamedEvenly) {
            Aim::Named
        } else {
            Aim::Expected
        };
        let nodes: Vec<NewNode> = zones
            .iter()
            .map(|&zone| NewNode {
                id: self.add(lane, zone),
                account: lane.account,
                zone,
                aim,
            })
            .collect();
        let takes_a_pod = |node: &NewNode| {
            self.which
                .iter()
                .any(|want| self.round.sim.fits(self.wants[*want].class, node.id))
        };
        if !nodes.last().is_some_and(takes_a_pod) {
            self.round.sim.rollback(before);
            lane.room = 0;
            return;
        }
        let misses = nodes.len() as u32 - 1;
        (lane.room, lane.misses_left) = (lane.room - misses - 1, lane.misses_left - misses);
        packing.misses += misses;
        for node in nodes.iter().rev() {
            lane.zone_counts[node.zone] += 1;
            self.fill(node.id);
        }
        totals.add(
            &self.round.accounts[lane.account].forecast.largest,
            misses + 1,
        );
        packing.nodes.extend(nodes);
    }

    fn fill(&mut self, node: NodeId) {
        let mut stirred = Vec::new();
        for &want in &self.which {
            let placed =
                self.progress
                    .offer(&mut self.round.sim, self.wants, want, std::iter::once(node));
            if !self.wants[want].independent
                && (placed > 0 || !self.wants[want].sample().spec.affinity.is_empty())
            {
                stirred.push(want);
            }
        }
        self.progress
            .sweep(&mut self.round.sim, self.wants, &stirred);
    }

    fn add(&mut self, lane: &Lane, zone: usize) -> NodeId {
        let zone = &self.round.accounts[lane.account].forecast.zones[zone];
        let expected: &Expected = lane
            .machine
            .map_or(&zone.common, |machine| &zone.machines[machine]);
        expected.add_to(&mut self.round.sim)
    }

    /// How many of the wants a new node in this zone would take.
    fn takers(&mut self, lane: &Lane, zone: usize) -> usize {
        let before = self.round.sim.checkpoint();
        let node = self.add(lane, zone);
        let takers = self
            .which
            .iter()
            .filter(|want| self.round.sim.fits(self.wants[**want].class, node))
            .count();
        self.round.sim.rollback(before);
        self.progress.work += self.which.len() as u64;
        takers
    }

    /// The zones of the next launches, of which only the last takes a pod.
    fn next_zones(&mut self, lane: &mut Lane, mut totals: Totals) -> Option<Vec<usize>> {
        let zones = match lane.steering {
            Steering::Indifferent => vec![
                *self.round.accounts[lane.account]
                    .thinnest_zones(&lane.zone_counts)
                    .first()?,
            ],
            Steering::Named => {
                let mut open = self.open_zones(lane);
                open.sort_by_key(|zone| lane.zone_counts[*zone]);
                vec![open.into_iter().find(|zone| self.takers(lane, *zone) > 0)?]
            }
            Steering::Pessimistic | Steering::NamedEvenly => self.route(lane)?,
        };
        let largest = &self.round.accounts[lane.account].forecast.largest;
        totals.add(largest, zones.len() as u32 - 1);
        lane.hindrance = totals
            .exceeded_by(largest, &self.round.settings.limits)
            .map(|limit| Hindrance::ClusterLimit { limit });
        lane.hindrance.is_none().then_some(zones)
    }

    fn open_zones(&self, lane: &Lane) -> Vec<usize> {
        (0..lane.zone_counts.len())
            .filter(|zone| {
                self.round.accounts[lane.account]
                    .zone_hindrance(*zone)
                    .is_none()
            })
            .collect()
    }

    /// The way to a zone that takes a pod, filling thinner zones first. Where the cloud picks, it
    /// may fill equally thin ones first too.
    fn route(&mut self, lane: &mut Lane) -> Option<Vec<usize>> {
        let open = self.open_zones(lane);
        let takers: Vec<usize> = (0..lane.zone_counts.len())
            .map(|zone| {
                if open.contains(&zone) {
                    self.takers(lane, zone)
                } else {
                    0
                }
            })
            .collect();
        let goal = open
            .iter()
            .copied()
            .filter(|zone| takers[*zone] > 0)
            .min_by_key(|zone| (lane.zone_counts[*zone], takers[*zone]))?;
        let level = lane.zone_counts[goal] + u32::from(lane.steering == Steering::Pessimistic);
        let detour = |zone: &usize| {
            if takers[*zone] == 0 {
                level.saturating_sub(lane.zone_counts[*zone])
            } else {
                0
            }
        };
        let (nodes_needed, cap) = (
            open.iter().map(detour).sum::<u32>() + 1,
            lane.room.min(lane.misses_left.saturating_add(1)),
        );
        if nodes_needed > cap {
            let zone = self.round.accounts[lane.account].forecast.zones[goal]
                .name
                .clone()
                .unwrap_or_default();
            lane.hindrance = Some(Hindrance::ZoneOutOfReach {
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
