//! Makes the simulation show each node as it will be for a pod that is pending now.

use std::collections::BTreeSet;

use plimsoll_model::{Effect, Node, Taint, keys};
use plimsoll_simulator::{NodeId, Simulation};

use super::{GroupState, Totals};
use crate::{
    context::Context,
    member::{Member, Phase},
    memory::GroupMemory,
    templates::{Maturing, Wanted},
};

/// More unfilled units than this are not simulated one by one. Desired capacity comes from outside.
const MAX_EXPECTED_NODES: u32 = 10_000;

/// The simulation as nodes are entered into it, and what they add up to.
pub(super) struct Entered<'a> {
    pub sim: Simulation<'a>,
    pub totals: Totals,
    pub not_yet_usable: BTreeSet<NodeId>,
}

impl Entered<'_> {
    /// Counts a real node if it is a machine, and keeps simulated pods off it if it will not be
    /// there for them.
    pub fn node(&mut self, id: NodeId, node: &Node, phase: Phase, is_machine: bool) {
        if is_machine && !matches!(phase, Phase::Leaving | Phase::Suspended) {
            self.totals.add(&node.capacity, 1);
        }
        let key = match phase {
            Phase::Draining | Phase::Leaving | Phase::Suspended => keys::TO_BE_DELETED_TAINT,
            _ if !node.ready => keys::NOT_READY_TAINT,
            _ => return,
        };
        if node.taint(key).is_none() {
            self.sim
                .taint_node(id, Taint::new(key, "", Effect::NoSchedule));
        }
    }

    /// `wanted` is `None` if no pod needs a node.
    pub fn member(
        &mut self,
        ctx: &Context<'_>,
        group: &mut GroupState<'_>,
        memory: &GroupMemory,
        member: Member<'_>,
        wanted: Option<&Wanted>,
    ) {
        let (instance, templates) = (member.instance, &group.templates);
        let counted = !matches!(member.phase, Phase::Leaving | Phase::Suspended);
        if let Some(zone) = templates
            .zone_index(instance.zone.as_ref())
            .filter(|_| counted)
        {
            group.zone_counts[zone] += instance.weight.div_ceil(templates.weight);
        }
        let expected = templates.expected(
            instance.zone.as_ref(),
            instance.machine_type.as_ref(),
            memory.nominations.is_guessing(),
        );
        let is_doomed = member.phase != Phase::Ready && group.is_failing(instance.zone.as_ref());
        if is_doomed && matches!(member.phase, Phase::Booting | Phase::Starting) {
            group.upcoming_in_failing_zones += 1;
        }
        let Some((id, node)) = member.node else {
            let is_foreign = !memory.origins.is_requested(instance) && looks_foreign(group, memory);
            if counted && !is_foreign {
                self.totals.add(group.capacity_of(instance), 1);
            }
            if let Some(expected) =
                expected.filter(|_| member.phase == Phase::Booting && !is_foreign && !is_doomed)
            {
                let id = expected.add_to(&mut self.sim);
                self.not_yet_usable.insert(id);
                group.upcoming.push(id);
            }
            return;
        };
        self.node(id, node, member.phase, true);
        if is_doomed {
            return;
        }
        if member.phase == Phase::Starting {
            group.upcoming.push(id);
        }
        let Some(wanted) =
            wanted.filter(|_| matches!(member.phase, Phase::Starting | Phase::Ready))
        else {
            return;
        };
        let maturing = Maturing {
            taints: &ctx.settings.taints,
            wanted,
            seen: &templates.startup,
            phase: member.phase,
            startup: ctx.settings.health.startup_time(group.group),
            now: ctx.now,
        };
        let drivers = (ctx.cluster.csi_nodes.get(&node.name)).map_or(&[][..], Vec::as_slice);
        let is_current = group.group.launched_as_now(instance);
        let expected = expected.filter(|_| is_current || member.phase == Phase::Starting);
        if let Some(mature) = maturing.apply(node, drivers, expected) {
            self.sim.mature_node(id, mature.node, &mature.drivers);
            self.not_yet_usable.insert(id);
        }
        let missing = maturing.missing_pools(ctx, &self.sim, (id, node), expected);
        if !missing.is_empty() {
            self.sim.add_pools(id, &missing);
            self.not_yet_usable.insert(id);
        }
    }

    /// Adds the nodes that have been asked for and have no instance yet.
    pub fn unlaunched(&mut self, group: &mut GroupState<'_>, memory: &GroupMemory) {
        let templates = group.templates.clone();
        let nodes = |units: u32| units.div_ceil(templates.weight).min(MAX_EXPECTED_NODES);
        let unfilled = group.active().fold(group.target, |left, instance| {
            left.saturating_sub(instance.weight)
        });
        // Failed units must leave room under the cluster's limits for a group that can launch.
        let expected = nodes(unfilled.saturating_sub(group.failed_units));
        self.totals.add(&templates.largest, expected);
        let is_foreign = memory.request.is_none() && looks_foreign(group, memory);
        if is_foreign || !memory.registrations.is_trusted() || templates.zones.is_empty() {
            return;
        }
        let mut named = memory.writes.named_zones().iter();
        for _ in 0..expected {
            let zone = (named.next())
                .and_then(|zone| templates.zone_index(Some(zone)))
                .or_else(|| group.next_zone(&group.zone_counts))
                .unwrap_or(0);
            group.zone_counts[zone] += 1;
            if group.is_failing(templates.zones[zone].name.as_ref()) {
                group.upcoming_in_failing_zones += 1;
                continue;
            }
            let id = templates.nodes(memory.nominations.is_guessing())[zone]
                .common
                .add_to(&mut self.sim);
            self.not_yet_usable.insert(id);
            group.upcoming.push(id);
        }
    }
}

/// Whether the group has never had a node here, and someone else's instance has had its time to be one.
fn looks_foreign(group: &GroupState<'_>, memory: &GroupMemory) -> bool {
    !memory.origins.has_joined()
        && (group.members.iter())
            .any(|it| it.phase == Phase::Unregistered && !memory.origins.is_requested(it.instance))
}
