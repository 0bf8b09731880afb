//! Asking for the nodes that due nodes need, and not asking again and again.

use std::{cmp::Reverse, collections::BTreeMap};

use plimsoll_model::{GroupId, Hindrance, KeepReason, LaunchId, Name, Pod, ReplacementHold, Time};
use plimsoll_simulator::Simulation;

use super::{Candidate, DueNodes, Pass, causes::Due, draining, surge::Surge};
use crate::{
    context::Context,
    member::{self, Phase},
    scale_down::{Scan, View, removal::Removals},
    state::{GroupIndex, GroupState, NodeRequest},
};

/// For how many nodes one scan works out what to add.
const MAX_PLANNED: usize = 256;

/// How often nodes have been added to a group without a drain following.
#[derive(Default)]
pub(super) struct Attempts {
    by_key: BTreeMap<Key, Attempt>,
    /// This leader's first scan.
    since: Option<Time>,
}

/// Each node has its own count. Those of a group that can wait also share one, which any drain resets.
type Key = (GroupId, Option<Name>);

struct Attempt {
    count: u32,
    last: Time,
    launch: LaunchId,
}

fn key(group: &GroupState<'_>, due: &Due<'_>) -> Key {
    let node = (!due.cause.is_voluntary()).then(|| due.managed.name().clone());
    (group.id.clone(), node)
}

/// The counts that bear on a node, each with the tries that it allows before a wait. Where the cloud
/// picks the zone, a second is free. A node's own allows more, as others may have used what came for it.
fn counts(group: &GroupState<'_>, due: &Due<'_>) -> impl Iterator<Item = (Key, u32)> + use<> {
    let free = group.zone_counts.len().clamp(1, 2) as u32;
    let own = (group.id.clone(), Some(due.managed.name().clone()));
    let own = due.cause.is_voluntary().then_some((own, free + 2));
    [(key(group, due), free)].into_iter().chain(own)
}

impl Attempts {
    /// A new launch configuration gets a fresh start.
    pub fn expire(&mut self, view: View<'_, '_>, due: &[Due<'_>]) {
        self.since.get_or_insert(view.ctx.now);
        self.by_key.retain(|(id, node), attempt| {
            let group = view.state.index_of(id).map(|it| &view.state.groups[it]);
            let is_for = |due: &Due<'_>| match node {
                Some(node) => due.managed.name() == node,
                None => due.managed.group.id == *id,
            };
            group.is_some_and(|it| it.launch.id == attempt.launch) && due.iter().any(is_for)
        });
    }

    pub fn helped(&mut self, group: &GroupId) {
        if let Some(attempt) = self.by_key.get_mut(&(group.clone(), None)) {
            attempt.count = 0;
        }
    }

    /// Until when no more are added.
    fn held_until(&self, ctx: &Context<'_>, group: &GroupState<'_>, due: &Due<'_>) -> Option<Time> {
        let ends = counts(group, due).filter_map(|(key, free)| {
            let attempt = self.by_key.get(&key).filter(|it| it.last < ctx.now)?;
            let wait = (ctx.settings.health).ever_longer(attempt.count.checked_sub(free)?);
            Some(attempt.last + wait)
        });
        ends.max().filter(|until| !ctx.has_come(*until))
    }

    /// Whether an earlier scan added nodes to the group that may still be on their way.
    fn is_awaited(&self, ctx: &Context<'_>, group: &GroupState<'_>, due: &Due<'_>) -> bool {
        let patience = ctx.settings.health.provision_time(group);
        // What an earlier leader's scale-up was for is not stored.
        let inherited = group.last_scale_up.filter(|at| Some(*at) < self.since);
        let last = self.by_key.get(&key(group, due)).map(|it| it.last);
        !group.upcoming.is_empty()
            && (last.or(inherited)).is_some_and(|at| at < ctx.now && ctx.now < at + patience)
    }

    /// One scan counts once.
    fn note(&mut self, group: &GroupState<'_>, due: &Due<'_>, now: Time) {
        for (key, _) in counts(group, due) {
            let attempt = self.by_key.entry(key).or_insert_with(|| Attempt {
                count: 1,
                last: now,
                launch: group.launch.id.clone(),
            });
            attempt.count += u32::from(attempt.last < now);
            attempt.last = now;
        }
    }
}

impl DueNodes {
    /// Gives each waiting node its reason.
    pub(super) fn add_nodes<'a>(
        &mut self,
        view: View<'_, 'a>,
        scan: &mut Scan<'_, 'a>,
        pass: &mut Pass<'_, 'a>,
        removals: &Removals,
        waiting: &[Candidate<'a>],
    ) -> Vec<NodeRequest> {
        if waiting.is_empty() {
            return Vec::new();
        }
        for (node, status) in &mut self.nodes {
            status.is_draining = removals.is_active(node);
        }
        let checkpoint = scan.sim.checkpoint();
        let staying = draining::staying(scan, pass);
        let mut surge = Surge::new(view, staying, pass, scan.writes, removals);
        let mut left: Vec<&Candidate<'a>> = waiting.iter().collect();
        // A node that came long before its drain's turn would be removed as unneeded.
        let mut for_maintenance = vec![0; view.state.groups.len()];
        for _ in 0..MAX_PLANNED {
            left.retain(|Candidate { due, .. }| {
                let allowed = pass.allowance.check(due.managed.group_index);
                let hold = allowed.err().filter(|_| due.cause.is_voluntary());
                hold.map(|hold| self.hold(due, hold)).is_none()
            });
            let turn = |place: &usize| {
                let due = &left[*place].due;
                (due.cause, surge.zone_lag(view, &due.managed))
            };
            let Some(next) = (0..left.len()).min_by_key(turn) else {
                break;
            };
            let candidate = left.remove(next);
            let needs_slot = candidate.due.is_for_maintenance();
            let planned = &mut for_maintenance[candidate.due.managed.group_index];
            let hold = match needs_slot
                && *planned >= self.maintenance_slots(view, removals, &candidate.due)
            {
                true => ReplacementHold::Queued,
                false => self.plan(view, scan, &mut surge, candidate),
            };
            // A node that new nodes do not help must not hold up the others.
            let is_stuck = matches!(
                hold,
                ReplacementHold::Kept { .. } | ReplacementHold::DidNotHelp { .. }
            );
            if candidate.due.cause.is_voluntary() && !is_stuck {
                pass.allowance.take(candidate.due.managed.group_index);
            }
            let has_room = matches!(
                hold,
                ReplacementHold::NewNode { .. } | ReplacementHold::Queued
            );
            *planned += usize::from(needs_slot && has_room);
            self.hold(&candidate.due, hold);
        }
        (left.iter()).for_each(|it| self.hold(&it.due, ReplacementHold::Queued));
        scan.sim.rollback(checkpoint);
        surge.into_requests()
    }

    fn plan<'a>(
        &mut self,
        view: View<'_, 'a>,
        scan: &mut Scan<'_, 'a>,
        surge: &mut Surge<'a>,
        Candidate { due, pods, .. }: &Candidate<'a>,
    ) -> ReplacementHold {
        let own = due.managed.group_index;
        let needing_room = [&pods.moving[..], &pods.finishing].concat();
        let (writes, has_idle_nodes) = (
            &*scan.writes,
            due.cause.is_voluntary() && self.has_idle_nodes(view, scan.sim, own),
        );
        let mut make_room =
            |target| surge.make_room(view, (&mut *scan.sim, writes), (due, &needing_room), target);
        let new_node = |group: GroupIndex| ReplacementHold::NewNode {
            group: view.state.groups[group].id.clone(),
        };
        if make_room(None).is_ok() {
            return match view.state.groups[own].upcoming.is_empty() {
                true => ReplacementHold::Queued,
                false => new_node(own),
            };
        }
        if due.is_replaced_by_cloud(view.ctx) {
            return ReplacementHold::CloudReplaces;
        }
        if view.state.scale_up_bar.is_some() {
            return KeepReason::ClusterUnhealthy.into();
        }
        // A termination changes which zone the cloud picks, so a group's drains end first.
        let group = &view.state.groups[own];
        let is_shifting = due.cause.is_voluntary()
            && group.conditions.rebalances_zones
            && (self.nodes.values()).any(|it| it.group == group.id && it.is_draining);
        if due.cause.is_voluntary() {
            if self.attempts.is_awaited(view.ctx, group, due) {
                return new_node(own);
            }
            // Until every zone launches again, the others would only get further ahead.
            let closed = group.closed_zones.values().next();
            if let Some(hindrance) = closed
                .filter(|_| group.conditions.rebalances_zones)
                .cloned()
            {
                return ReplacementHold::CannotGrow { hindrance };
            }
        }
        if !writes.can_grow(own) || is_shifting || has_idle_nodes {
            return ReplacementHold::Queued;
        }
        let mut add_to = |group: GroupIndex| {
            if let Some(hindrance) = view.state.groups[group].closed.clone() {
                return Err(ReplacementHold::CannotGrow { hindrance });
            }
            if let Some(until) = self
                .attempts
                .held_until(view.ctx, &view.state.groups[group], due)
            {
                return Err(ReplacementHold::DidNotHelp { until });
            }
            make_room(Some(group))
        };
        let chosen = add_to(own).map(|()| own).or_else(|hold| {
            // Nodes that came and did not help would do no better from another group.
            let may_fall_back =
                !due.cause.is_voluntary() && !matches!(hold, ReplacementHold::DidNotHelp { .. });
            (fallbacks(view, own).filter(|group| may_fall_back && writes.can_grow(*group)))
                .find(|group| add_to(*group).is_ok())
                .ok_or(hold)
        });
        // Too near its maximum to reach the node's zone, the group grows to it and goes on from there.
        let chosen = chosen.or_else(|hold| {
            let is_at_max = matches!(
                hold,
                ReplacementHold::CannotGrow {
                    hindrance: Hindrance::AtMax { .. }
                }
            );
            let room = writes.room(view.ctx, view.state, own).ok().filter(|room| {
                is_at_max && group.upcoming.is_empty() && *room < group.zone_counts.len() as u32
            });
            let is_added = room.is_some_and(|room| surge.add_first(own, room, due.cause));
            is_added.then_some(own).ok_or(hold)
        });
        // What earlier nodes have shown may be all that is in the way, so one is added to look.
        let chosen = chosen.or_else(|hold| {
            let is_added = matches!(hold, ReplacementHold::Kept { .. })
                && group.upcoming.is_empty()
                && writes.may_add(view.ctx, view.state, own)
                && fits_only_at_best(scan.sim, group, &needing_room)
                && surge.add_first(own, 1, due.cause);
            is_added.then_some(own).ok_or(hold)
        });
        match chosen {
            Ok(group) => {
                self.attempts
                    .note(&view.state.groups[group], due, view.ctx.now);
                new_node(group)
            }
            Err(hold) => hold,
        }
    }

    /// Whether the group has so many empty nodes that are to stay that more cannot be what is lacking.
    fn has_idle_nodes(&self, view: View<'_, '_>, sim: &Simulation<'_>, group: GroupIndex) -> bool {
        let group = &view.state.groups[group];
        let idle = (group.members.iter().filter(|it| it.phase == Phase::Ready))
            .filter_map(|member| member.node)
            .filter(|(_, node)| !self.nodes.contains_key(&node.name))
            .filter(|(id, _)| member::is_empty(sim, *id) && !view.up.spare_nodes.contains(id));
        idle.count() > 2 * group.zone_counts.len()
    }
}

/// Whether one of the pods would fit the group's next node but for a guess, or a fact that is due a test.
fn fits_only_at_best(sim: &mut Simulation<'_>, group: &GroupState<'_>, pods: &[&Pod]) -> bool {
    let classes: Vec<_> = pods.iter().map(|pod| sim.classify(pod)).collect();
    let mut zones = group.templates.zones.iter().zip(&group.templates.hoped);
    zones.any(|(expected, hoped)| {
        let before = sim.checkpoint();
        let (expected, hoped) = (expected.common.add_to(sim), hoped.common.add_to(sim));
        let gains = (classes.iter()).any(|it| sim.fits(*it, hoped) && !sim.fits(*it, expected));
        sim.rollback(before);
        gains
    })
}

/// The other groups, by the operator's priorities and then the cheapest first.
fn fallbacks(view: View<'_, '_>, own: GroupIndex) -> impl Iterator<Item = GroupIndex> + use<> {
    let groups = &view.state.groups;
    let mut others: Vec<GroupIndex> = (0..groups.len()).filter(|it| *it != own).collect();
    others.sort_by_key(|index| {
        let group = &groups[*index];
        let priority = view.ctx.priorities.and_then(|it| it.of(&group.id));
        (
            Reverse(priority),
            group.templates.price.is_none(),
            group.templates.price,
        )
    });
    others.into_iter()
}
