//! One decision's writes to groups. Nothing else decides whether a group may take one.

mod even_steps;

use std::collections::BTreeMap;

use plimsoll_model::{Growth, Hindrance, ObjectKey, Removal, Withdrawal};
use plimsoll_simulator::NodeId;

use crate::{
    context::{Context, Output},
    memory::{Allowed, Memory},
    plan::{Action, GrowCause, Purchase, Termination},
    state::{ClusterState, GpuTotals, GroupIndex, GroupState, Totals},
};

#[derive(Clone)]
pub(crate) struct GroupWrites {
    groups: Vec<Writes>,
    /// The size of the cluster with the nodes added.
    totals: Totals,
    gpus: GpuTotals,
}

#[derive(Clone)]
struct Writes {
    allowed: Allowed,
    /// With the nodes added.
    zone_counts: Vec<u32>,
    /// Units beyond the target that weighted instances fill. Asking for that much launches nothing.
    overshoot: u32,
    /// By zone, where one is named. Each becomes one write.
    additions: BTreeMap<Option<usize>, Addition>,
    /// The cloud keeps its zones even, and it is not yet known where a launch lands.
    zones_in_doubt: bool,
}

#[derive(Clone)]
struct Addition {
    nodes: Vec<NodeId>,
    cause: GrowCause,
    why: String,
    pods: Vec<ObjectKey>,
}

/// A node that exists only in the simulation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NewNode {
    pub id: NodeId,
    pub group: GroupIndex,
    /// A place in the templates' zones.
    pub zone: usize,
    /// Whether the request names the zone. If not, it is where the cloud's balancing should put it.
    pub zone_named: bool,
}

impl NewNode {
    fn named_zone(&self) -> Option<usize> {
        self.zone_named.then_some(self.zone)
    }
}

impl GroupWrites {
    pub fn new(state: &ClusterState<'_>, memory: &Memory) -> Self {
        let writes = |group: &GroupState<'_>| Writes {
            allowed: memory[&group.id].writes.allowed(group),
            zone_counts: group.zone_counts.clone(),
            overshoot: overshoot(group),
            additions: BTreeMap::new(),
            zones_in_doubt: group.conditions.rebalances_zones && group.has_unlaunched(),
        };
        Self {
            groups: state.groups.iter().map(writes).collect(),
            totals: state.totals,
            gpus: state.gpus.clone(),
        }
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }

    pub fn gpus(&self) -> &GpuTotals {
        &self.gpus
    }

    pub fn zone_counts(&self, group: GroupIndex) -> &[u32] {
        &self.groups[group].zone_counts
    }

    pub fn added_nodes(&self, group: GroupIndex) -> impl Iterator<Item = NodeId> + '_ {
        let additions = self.groups[group].additions.values();
        additions.flat_map(|addition| addition.nodes.iter().copied())
    }

    pub fn added(&self, group: GroupIndex) -> u32 {
        let additions = self.groups[group].additions.values();
        additions.map(|addition| addition.nodes.len() as u32).sum()
    }

    /// Whether nodes added to the group are asked for by this decision. If not they are dropped,
    /// and a later one decides afresh.
    pub fn can_grow(&self, group: GroupIndex) -> bool {
        self.groups[group].allowed == Allowed::Any
    }

    /// Whether no write is in flight or planned.
    pub fn is_idle(&self, group: GroupIndex) -> bool {
        self.can_grow(group) && self.added(group) == 0
    }

    /// Whether reads can be trusted to show every resize, an earlier leader's too.
    pub fn is_settled(&self, group: GroupIndex) -> bool {
        self.groups[group].allowed != Allowed::None
    }

    /// How many more nodes the group may be asked for, or why none. Cluster limits are checked for
    /// the first only.
    pub fn room(
        &self,
        ctx: &Context<'_>,
        state: &ClusterState<'_>,
        index: GroupIndex,
    ) -> Result<u32, Hindrance> {
        let group = &state.groups[index];
        if group.templates.zones.is_empty() {
            return Err(Hindrance::NoTemplate);
        }
        if let Some(hindrance) = &group.closed {
            return Err(hindrance.clone());
        }
        let filled = group.target.saturating_add(self.groups[index].overshoot);
        let room = (group.max.saturating_sub(filled) / group.templates.weight)
            .saturating_sub(self.added(index));
        if room == 0 {
            return Err(Hindrance::AtMax { max: group.max });
        }
        let room = match self.gpus.room(index) {
            Some((gpu_type, 0)) => {
                let gpu_type = gpu_type.clone();
                return Err(Hindrance::GpuLimit { gpu_type });
            }
            limited => limited.map_or(room, |(_, most)| room.min(most)),
        };
        match (self.totals).exceeded_by(&group.templates.largest, &ctx.settings.limits) {
            Some(limit) => Err(Hindrance::ClusterLimit { limit }),
            None => Ok(room),
        }
    }

    /// Whether a limit of the cluster's is what keeps the group from growing.
    pub fn is_at_cluster_limit(
        &self,
        ctx: &Context<'_>,
        state: &ClusterState<'_>,
        group: GroupIndex,
    ) -> bool {
        matches!(
            self.room(ctx, state, group),
            Err(Hindrance::ClusterLimit { .. })
        )
    }

    /// Whether [`Self::add_node`] would take one more.
    pub fn may_add(&self, ctx: &Context<'_>, state: &ClusterState<'_>, group: GroupIndex) -> bool {
        state.scale_up_bar.is_none() && self.room(ctx, state, group).is_ok()
    }

    /// Adds a node that is in the simulation and stays there. Every node that Plimsoll asks for,
    /// whatever the cause, comes through here.
    pub fn add_node(
        &mut self,
        ctx: &Context<'_>,
        state: &ClusterState<'_>,
        node: NewNode,
        (cause, why): (GrowCause, &str),
    ) {
        if !self.may_add(ctx, state, node.group) {
            return;
        }
        self.totals
            .add(&state.groups[node.group].templates.largest, 1);
        self.gpus.add_node(node.group);
        let writes = &mut self.groups[node.group];
        writes.zone_counts[node.zone] += 1;
        let first = || Addition {
            nodes: Vec::new(),
            cause,
            why: why.to_owned(),
            pods: Vec::new(),
        };
        let addition = writes
            .additions
            .entry(node.named_zone())
            .or_insert_with(first);
        addition.nodes.push(node.id);
    }

    /// Notes the pods that wait for an added node.
    pub fn dedicate(
        &mut self,
        group: GroupIndex,
        node: NodeId,
        pods: impl Iterator<Item = ObjectKey>,
    ) {
        let mut additions = self.groups[group].additions.values_mut();
        // Ids rise as nodes are added to the simulation.
        if let Some(addition) =
            additions.find(|addition| addition.nodes.binary_search(&node).is_ok())
        {
            addition.pods.extend(pods);
        }
    }

    /// Lowers desired capacity, as the group's only write. Returns whether it could.
    pub fn withdraw(
        &mut self,
        group: GroupIndex,
        withdrawal: Withdrawal,
        out: &mut Output,
    ) -> bool {
        let idle = self.is_idle(group);
        if idle {
            self.groups[group].allowed = Allowed::None;
            out.actions.push(Action::Withdraw(withdrawal));
        }
        idle
    }

    /// Terminates an instance, beside any others. Returns whether it could.
    pub fn terminate(
        &mut self,
        group: GroupIndex,
        termination: Termination,
        out: &mut Output,
    ) -> bool {
        let may_unbalance = self.groups[group].zones_in_doubt
            && termination.node.is_some()
            && termination.removal == Removal::Shrink;
        let possible = self.is_settled(group) && self.added(group) == 0 && !may_unbalance;
        if possible {
            self.groups[group].allowed = Allowed::Removals;
            out.actions.push(Action::Terminate(termination));
        }
        possible
    }

    /// Turns the added nodes into one action for each group or named zone, or several where the
    /// zones must stay level.
    pub fn into_actions(self, state: &ClusterState<'_>, out: &mut Output) {
        let growing = state.groups.iter().zip(self.groups);
        for (group, writes) in growing.filter(|(_, writes)| writes.allowed == Allowed::Any) {
            let mut from = group.desired;
            let additions = match group.conditions.rebalances_zones {
                true => even_steps::of(writes.additions, writes.zone_counts),
                false => writes.additions.into_iter().collect(),
            };
            for (zone, addition) in additions {
                let nodes = addition.nodes.len() as u32;
                let overshoot = if zone.is_none() { writes.overshoot } else { 0 };
                let growth = Growth {
                    group: group.id.clone(),
                    from,
                    units: nodes * group.templates.weight + overshoot,
                    zone: zone.and_then(|zone| group.templates.zones[zone].name.clone()),
                };
                from += growth.units;
                out.actions.push(Action::Grow(Purchase {
                    growth,
                    nodes,
                    max: group.max,
                    cause: addition.cause,
                    why: addition.why,
                    pods: addition.pods,
                    node_size: group.templates.size.clone(),
                }));
            }
        }
        let written = out.actions.iter().filter_map(Action::group);
        out.changing.extend(written.cloned());
    }
}

fn overshoot(group: &GroupState<'_>) -> u32 {
    let (filled, heaviest) = group.active().fold((0u32, 0), |(sum, most), instance| {
        (
            sum.saturating_add(instance.weight),
            most.max(instance.weight),
        )
    });
    filled
        .saturating_sub(group.target)
        .min(heaviest.saturating_sub(1))
}
