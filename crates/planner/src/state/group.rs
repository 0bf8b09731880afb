//! One group as a decision sees it: each instance with its node, and what is on its way.

use std::{collections::BTreeMap, ops::Deref, sync::Arc};

use plimsoll_model::{
    Effect, Group, Hindrance, Instance, Name, Price, Resources, Taint, Time, keys,
};
use plimsoll_simulator::{NodeId, Simulation};

use super::ManagedNode;
use crate::{
    context::Context,
    member::{Member, Phase},
    report::NodeCounts,
    templates::{GroupTemplates, TemplateNode},
};

/// A place in [`ClusterState::groups`](super::ClusterState::groups).
pub(crate) type GroupIndex = usize;

pub(crate) struct GroupState<'a> {
    pub group: &'a Group,
    pub members: Vec<Member<'a>>,
    pub counts: NodeCounts,
    pub healthy: bool,
    pub templates: Arc<GroupTemplates>,
    /// Nodes that earlier decisions asked for, or that are booting or starting.
    pub upcoming: Vec<NodeId>,
    /// How many more are on their way in failing zones, and are not counted on.
    pub upcoming_in_failing_zones: u32,
    /// Instances in each of the templates' zones, with those expected. A heavy one counts as
    /// several, since the cloud evens out units.
    pub zone_counts: Vec<u32>,
    /// Desired units, with purchases that reads do not show yet.
    pub target: u32,
    /// Desired units that the cloud has failed to fill.
    pub failed_units: u32,
    /// Why it may not grow, apart from its size.
    pub closed: Option<Hindrance>,
    /// The cloud cannot launch there, and uses other zones.
    pub closed_zones: BTreeMap<Name, Hindrance>,
    /// The cloud launches there, and the nodes do not become usable.
    pub failing_zones: BTreeMap<Name, Hindrance>,
    /// Reads may not yet show what Plimsoll's last write has done to its zones.
    pub was_just_written: bool,
    /// When Plimsoll last bought here, restarts included.
    pub last_scale_up: Option<Time>,
    /// When a scale-up last failed here.
    pub last_failed: Option<Time>,
}

impl Deref for GroupState<'_> {
    type Target = Group;

    fn deref(&self) -> &Group {
        self.group
    }
}

impl GroupState<'_> {
    /// Units that may go before the group is at its minimum. Draining members are not yet taken off.
    pub fn units_above_min(&self) -> u32 {
        let in_flight = self
            .members
            .iter()
            .filter(|member| member.phase == Phase::Leaving && member.instance.state.is_active());
        let ending: u32 = in_flight.map(|member| member.instance.weight).sum();
        self.desired
            .saturating_sub(self.failed_units)
            .saturating_sub(ending)
            .saturating_sub(self.min)
    }

    /// Whatever has silenced its nodes, such as an outage of its zone, may meet the next one too.
    pub fn is_mostly_dead(&self) -> bool {
        let count = |phase| self.members.iter().filter(|it| it.phase == phase).count();
        count(Phase::Unready) > count(Phase::Ready)
    }

    /// A light instance that must go before the heavy ones that have taken the group past its
    /// maximum. The cloud could terminate it for the surplus that their going leaves.
    pub fn surplus_past_max(&self) -> Option<&Instance> {
        let surplus = self.surplus();
        let is_past = self.desired.saturating_add(surplus) > self.max
            && self.active().any(|it| it.weight > surplus);
        let is_exposed = |it: &&Instance| it.weight <= surplus && !it.protected;
        (is_past && !self.conditions.shields_withdrawal).then(|| self.active().find(is_exposed))?
    }

    /// What an instance without a node adds to the size of the cluster.
    pub fn capacity_of(&self, instance: &Instance) -> &Resources {
        let expected = (self.templates).expected(
            instance.zone.as_ref(),
            instance.machine_type.as_ref(),
            false,
        );
        expected.map_or(&self.templates.largest, |expected| &expected.node.capacity)
    }

    /// Whether a launch is expected that has no instance, and so no machine type, yet.
    pub fn has_unlaunched(&self) -> bool {
        self.target > self.desired || self.unfilled() > self.failed_units
    }

    /// Why the zone at this place in the templates cannot take a launch.
    pub fn zone_hindrance(&self, zone: usize) -> Option<&Hindrance> {
        self.closed_zones
            .get(self.templates.zones.get(zone)?.name.as_ref()?)
    }

    fn zone_failure(&self, zone: usize) -> Option<&Hindrance> {
        (self.failing_zones).get(self.templates.zones.get(zone)?.name.as_ref()?)
    }

    /// Why no pod is to get a new node in that zone.
    pub fn zone_obstacle(&self, zone: usize) -> Option<&Hindrance> {
        self.zone_hindrance(zone).or(self.zone_failure(zone))
    }

    pub fn is_failing(&self, zone: Option<&Name>) -> bool {
        zone.is_some_and(|zone| self.failing_zones.contains_key(zone))
    }

    /// Adds a node of that zone to the simulation. In a failing zone it takes no pods.
    pub fn simulate(&self, sim: &mut Simulation<'_>, zone: usize, node: &TemplateNode) -> NodeId {
        let id = node.add_to(sim);
        if self.zone_failure(zone).is_some() {
            sim.taint_node(
                id,
                Taint::new(keys::NOT_READY_TAINT, "", Effect::NoSchedule),
            );
        }
        id
    }

    pub fn open_zones(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.templates.zones.len()).filter(|zone| self.zone_hindrance(*zone).is_none())
    }

    /// The zone in which the cloud should put the next instance: the first open one with fewest.
    pub fn next_zone(&self, counts: &[u32]) -> Option<usize> {
        self.open_zones().min_by_key(|zone| counts[*zone])
    }

    /// Adds the node that the group would launch next to the simulation, and gives its zone.
    pub fn simulate_next_node(
        &self,
        sim: &mut Simulation<'_>,
        counts: &[u32],
    ) -> Option<(NodeId, usize)> {
        let zone = self.next_zone(counts)?;
        Some((self.simulate_in(sim, zone), zone))
    }

    /// Adds a node of that zone, with what all of the group's machine types offer.
    pub fn simulate_in(&self, sim: &mut Simulation<'_>, zone: usize) -> NodeId {
        self.simulate(sim, zone, &self.templates.zones[zone].common)
    }
}

impl GroupState<'_> {
    /// How many more nodes would land in capacity reservations.
    pub fn prepaid(&self, ctx: &Context<'_>) -> u32 {
        let free = (ctx.group_details.get(&self.id)).map_or(0, |it| it.reservations.free);
        free.saturating_sub(self.upcoming.len() as u32)
    }

    /// What one of its nodes costs. If the type is one that it no longer launches and has no price,
    /// a smaller node is taken to cost less than the next.
    pub fn price_of_node(&self, ctx: &Context<'_>, managed: &ManagedNode<'_>) -> Option<Price> {
        let machine_type = managed.instance.machine_type.as_ref();
        let details = ctx.group_details.get(&self.id);
        let former = machine_type.and_then(|it| details?.former_prices.get(it).copied());
        former.or_else(|| self.templates.price_of(machine_type, managed.node))
    }

    /// The mean price of its next nodes. A prepaid one keeps a thousandth of its price, so that the
    /// smaller of two is preferred.
    pub fn price_of_next(&self, ctx: &Context<'_>, nodes: u32) -> Option<Price> {
        let (Price(each), nodes) = (self.templates.price?, u64::from(nodes.max(1)));
        let prepaid = u64::from(self.prepaid(ctx)).min(nodes);
        let total = (each / 1000).saturating_mul(prepaid);
        Some(Price(
            total.saturating_add(each.saturating_mul(nodes - prepaid)) / nodes,
        ))
    }
}
