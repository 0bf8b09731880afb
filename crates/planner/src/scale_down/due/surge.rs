//! The nodes that must be added before due nodes can be drained.
//!
//! It counts on whatever is on its way, so asking again after a restart adds nothing twice.

use std::collections::BTreeMap;

use plimsoll_model::{
    Hindrance, Instance, KeepReason, Pod, ReplacementCause, ReplacementHold, ZoneChoice,
};
use plimsoll_simulator::Simulation;

use super::{Pass, causes::Due};
use crate::{
    member::{self, Phase},
    plan::GrowCause,
    scale_down::{View, removal::Removals, simulate::Destinations},
    state::{GroupIndex, GroupState, ManagedNode, NodeRequest, Totals},
    writes::GroupWrites,
};

/// The most nodes added for the pods of one. Reaching its zone may take one more for each other zone.
const MAX_NODES_FOR_ONE: usize = 32;

/// The cluster once the nodes on their way are usable. It belongs to a checkpoint of the simulation.
#[derive(Clone)]
pub(super) struct Surge<'a> {
    destinations: Destinations<'a>,
    groups: Vec<Sizes>,
    totals: Totals,
    added: BTreeMap<GroupIndex, Added>,
}

#[derive(Clone)]
struct Added {
    cause: ReplacementCause,
    /// Of each node.
    zones: Vec<usize>,
    /// If one is named all are, as the cloud's choice for the others could leave the zones uneven.
    names_zones: bool,
}

#[derive(Clone)]
struct Sizes {
    /// Usable or on their way.
    units: u32,
    /// With the nodes added. They land before any old one goes.
    zone_counts: Vec<u32>,
    /// The nodes that are to go from each zone after that.
    taken: Vec<u32>,
    has_new_node: bool,
    /// For each zone, whether a node there is to be kept empty.
    is_surplus: Vec<bool>,
}

impl Sizes {
    /// By how much a zone is left too short for a group that the cloud keeps even, if this node goes too.
    fn lag(&self, group: &GroupState<'_>, managed: &ManagedNode<'_>) -> u32 {
        let own = group.templates.zone_index(managed.instance.zone.as_ref());
        let taken = |zone: usize| self.taken[zone] + u32::from(own == Some(zone));
        let left = |zone: usize| self.zone_counts[zone].saturating_sub(taken(zone));
        let zones = (0..self.taken.len()).filter(|_| group.conditions.rebalances_zones);
        let fullest = zones.clone().map(left).max().unwrap_or(0);
        let thinnest = zones.filter(|zone| taken(*zone) > 0).map(left).min();
        thinnest.map_or(0, |thinnest| fullest.saturating_sub(thinnest + 1))
    }
}

/// The units of a group's nodes that can take pods and are not being removed.
pub(super) fn usable_units(view: View<'_, '_>, group: &GroupState<'_>, removals: &Removals) -> u32 {
    let usable = group.members.iter().filter(|member| {
        member.phase == Phase::Ready
            && member.node.is_some_and(|(id, node)| {
                !view.state.not_yet_usable.contains(&id) && !removals.contains(&node.name)
            })
    });
    usable.map(|member| member.instance.weight).sum()
}

/// For each zone of a group that the cloud keeps even, whether a node there could only make way for
/// others: all that are to go are in other zones, and their pods would leave this one too far ahead.
/// It is kept empty, so that it can go again.
pub(super) fn surplus_zones(
    view: View<'_, '_>,
    sim: &Simulation<'_>,
    due: &[Due<'_>],
    index: GroupIndex,
) -> Vec<bool> {
    let group = &view.state.groups[index];
    let zones = group.templates.zones.len();
    let due: Vec<_> = (due.iter().filter(|it| it.managed.group_index == index)).collect();
    let is_rolling = !due.is_empty() && due.iter().all(|it| it.cause.is_voluntary());
    if !group.conditions.rebalances_zones || !is_rolling {
        return vec![false; zones];
    }
    let zone_of = |instance: &Instance| group.templates.zone_index(instance.zone.as_ref());
    let (mut staying, mut going) = (vec![0usize; zones], vec![0; zones]);
    let busy = (group.members.iter().filter(|it| it.phase != Phase::Leaving))
        .filter(|it| it.node.is_some_and(|(id, _)| !member::is_empty(sim, id)));
    (busy.filter_map(|it| zone_of(it.instance))).for_each(|zone| staying[zone] += 1);
    for zone in due.iter().filter_map(|it| zone_of(it.managed.instance)) {
        staying[zone] = staying[zone].saturating_sub(1);
        going[zone] += 1;
    }
    let losing = (0..zones).filter(|zone| going[*zone] > 0);
    let (thinnest, moved) = (losing.map(|zone| staying[zone]).min(), due.len());
    (0..zones)
        .map(|zone| going[zone] == 0 && thinnest.is_some_and(|it| staying[zone] + moved > it + 1))
        .collect()
}

impl<'a> Surge<'a> {
    /// `destinations` are the usable nodes that are to stay.
    pub fn new(
        view: View<'_, 'a>,
        mut destinations: Destinations<'a>,
        pass: &Pass<'_, 'a>,
        writes: &GroupWrites,
        removals: &Removals,
    ) -> Self {
        let state = view.state;
        (state.not_yet_usable.iter()).for_each(|id| destinations.offer(*id));
        pass.due
            .iter()
            .for_each(|it| destinations.close(it.managed.id));
        let mut groups = Vec::new();
        for (index, group) in state.groups.iter().enumerate() {
            (writes.added_nodes(index)).for_each(|id| destinations.offer(id));
            let maturing = group.members.iter().filter(|member| {
                member.phase == Phase::Ready
                    && (member.node).is_some_and(|(id, _)| state.not_yet_usable.contains(&id))
            });
            let coming = (group.upcoming.len() + maturing.count()) as u32 + writes.added(index);
            let mut zone_counts = writes.zone_counts(index).to_vec();
            for member in group.members.iter().filter(|it| it.phase != Phase::Leaving) {
                if member
                    .node
                    .is_some_and(|(_, it)| removals.contains(&it.name))
                    && let Some(zone) = group.templates.zone_index(member.instance.zone.as_ref())
                {
                    zone_counts[zone] = zone_counts[zone].saturating_sub(1);
                }
            }
            groups.push(Sizes {
                units: usable_units(view, group, removals) + coming * group.templates.weight,
                taken: vec![0; zone_counts.len()],
                zone_counts,
                is_surplus: pass.surplus[index].clone(),
                has_new_node: pass.rolls[index].has_new_node || coming > 0,
            });
        }
        Self {
            destinations,
            groups,
            totals: writes.totals(),
            added: BTreeMap::new(),
        }
    }

    /// How much the zones stand in the node's way once one more has landed. The fewest nodes are
    /// added if those go first for which it is least.
    pub fn zone_lag(&self, view: View<'_, '_>, managed: &ManagedNode<'_>) -> u32 {
        let group = &view.state.groups[managed.group_index];
        let mut sizes = self.groups[managed.group_index].clone();
        if let Some(next) = group.next_zone(&sizes.zone_counts) {
            sizes.zone_counts[next] += 1;
        }
        sizes.lag(group, managed)
    }

    /// Adds nodes wherever the cloud puts them, unless any have been added. Returns whether it did.
    pub fn add_first(&mut self, group: GroupIndex, count: u32, cause: ReplacementCause) -> bool {
        let is_first = self.added.is_empty();
        if is_first {
            let added = Added {
                cause,
                zones: vec![0; count as usize],
                names_zones: false,
            };
            self.added.insert(group, added);
        }
        is_first
    }

    pub fn into_requests(self) -> Vec<NodeRequest> {
        let requests = |(group, added): (GroupIndex, Added)| {
            added.zones.into_iter().map(move |zone| NodeRequest {
                group,
                count: 1,
                zone: added.names_zones.then_some(zone),
                cause: GrowCause::Replacement,
                why: format!("a node {}", added.cause),
            })
        };
        self.added.into_iter().flat_map(requests).collect()
    }

    /// Moves the node's pods, to nodes added to `target` if need be. On failure nothing changes.
    pub fn make_room(
        &mut self,
        view: View<'_, 'a>,
        (sim, writes): (&mut Simulation<'a>, &GroupWrites),
        (due, moving): (&Due<'a>, &[&'a Pod]),
        target: Option<GroupIndex>,
    ) -> Result<(), ReplacementHold> {
        let (checkpoint, mut next) = (sim.checkpoint(), self.clone());
        let zones = target.map_or(1, |it| self.groups[it].zone_counts.len().max(1)) as u32;
        let mut left = moving.len().clamp(1, MAX_NODES_FOR_ONE) as u32 + zones - 1;
        let wanted = target
            .filter(|it| *it == due.managed.group_index && writes.is_idle(*it))
            .and_then(|_| zone_to_name(view, sim, due, moving));
        let hold = loop {
            let mut kept = None;
            if next.can_spare(view, due, moving) {
                match next.destinations.scatter(sim, due.managed.id, moving) {
                    Ok(()) => {
                        next.take(view, &due.managed);
                        *self = next;
                        return Ok(());
                    }
                    Err(reason) => kept = Some(reason),
                }
            }
            let Some(target) = target.filter(|_| left > 0) else {
                let zone = due.managed.instance.zone.clone().unwrap_or_default();
                break kept.unwrap_or(KeepReason::ZoneBalance { zone }).into();
            };
            if let Err(hindrance) = next.add(view, sim, writes, (target, wanted), due.cause) {
                break ReplacementHold::CannotGrow { hindrance };
            }
            left -= 1;
        };
        sim.rollback(checkpoint);
        Err(hold)
    }

    /// Whether the group keeps its minimum and even zones without the node. For the other causes
    /// the cloud is left to restore those.
    fn can_spare(&self, view: View<'_, '_>, due: &Due<'_>, moving: &[&Pod]) -> bool {
        let managed = &due.managed;
        let group = &view.state.groups[managed.group_index];
        let sizes = &self.groups[managed.group_index];
        !due.cause.is_voluntary()
            || (sizes.units >= group.min + own_units(managed)
                && sizes.lag(group, managed) == 0
                && (due.cause != ReplacementCause::Outdated
                    || sizes.has_new_node
                    || moving.is_empty()))
    }

    fn take(&mut self, view: View<'_, '_>, managed: &ManagedNode<'_>) {
        let templates = &view.state.groups[managed.group_index].templates;
        let sizes = &mut self.groups[managed.group_index];
        sizes.units = sizes.units.saturating_sub(own_units(managed));
        if let Some(zone) = templates.zone_index(managed.instance.zone.as_ref()) {
            sizes.taken[zone] += 1;
        }
    }

    fn add(
        &mut self,
        view: View<'_, 'a>,
        sim: &mut Simulation<'a>,
        writes: &GroupWrites,
        (index, wanted): (GroupIndex, Option<usize>),
        cause: ReplacementCause,
    ) -> Result<(), Hindrance> {
        let (group, sizes) = (&view.state.groups[index], &mut self.groups[index]);
        let added = self.added.entry(index).or_insert_with(|| Added {
            cause,
            zones: Vec::new(),
            names_zones: false,
        });
        if added.zones.len() as u32 >= writes.room(view.ctx, view.state, index)? {
            return Err(Hindrance::AtMax { max: group.max });
        }
        let largest = &group.templates.largest;
        if let Some(limit) = self.totals.exceeded_by(largest, &view.ctx.settings.limits) {
            return Err(Hindrance::ClusterLimit { limit });
        }
        let closed = || group.closed_zones.values().next().cloned();
        let counts = &sizes.zone_counts;
        let next =
            (group.next_zone(counts)).ok_or_else(|| closed().unwrap_or(Hindrance::NoTemplate))?;
        let keeps_even =
            |zone: &usize| !group.conditions.rebalances_zones || counts[*zone] == counts[next];
        let zone = wanted.filter(keeps_even).unwrap_or(next);
        let node = group.simulate_in(sim, zone);
        if !sizes.is_surplus[zone] {
            self.destinations.offer(node);
        }
        self.totals.add(largest, 1);
        added.zones.push(zone);
        added.names_zones |= wanted.is_some();
        sizes.units += group.templates.weight;
        sizes.zone_counts[zone] += 1;
        sizes.has_new_node = true;
        Ok(())
    }
}

/// The node's own zone, if a launch can be sent there and one of its pods minds where it lands.
fn zone_to_name(
    view: View<'_, '_>,
    sim: &mut Simulation<'_>,
    due: &Due<'_>,
    moving: &[&Pod],
) -> Option<usize> {
    let group = &view.state.groups[due.managed.group_index];
    let can_name = due.cause.is_voluntary()
        && group.zone_choice == ZoneChoice::Named
        && group.closed_zones.is_empty()
        && !group.has_unlaunched();
    let own = (group.templates).zone_index(due.managed.instance.zone.as_ref());
    let own = own.filter(|_| can_name)?;
    let checkpoint = sim.checkpoint();
    let nodes: Vec<_> = (0..group.zone_counts.len())
        .map(|zone| group.simulate_in(sim, zone))
        .collect();
    let minds = moving.iter().any(|pod| {
        let class = sim.classify(pod);
        sim.fits(class, nodes[own]) && !nodes.iter().all(|node| sim.fits(class, *node))
    });
    sim.rollback(checkpoint);
    minds.then_some(own)
}

/// What the node adds to [`usable_units`].
pub(super) fn own_units(managed: &ManagedNode<'_>) -> u32 {
    match managed.phase {
        Phase::Ready => managed.instance.weight,
        _ => 0,
    }
}
