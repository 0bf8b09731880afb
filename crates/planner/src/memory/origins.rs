//! Where each of a group's instances came from, and whether the group serves this cluster at all.

use std::{collections::BTreeMap, time::Duration};

use plimsoll_model::{Group, Instance, InstanceId, InstanceState, LaunchId, Name, Time};
use rustc_hash::FxHashMap;

use super::GroupMemory;
use crate::{context::Context, member::Member, stored::v1};

/// An instance can run this long before an ordinary read of its group shows it.
const READ_INTERVAL: Duration = Duration::from_mins(2);
/// How many of someone else's instances are replaced to see whether they failed by chance.
const RETRIES: u32 = 3;
/// After so long unwatched, someone else may have resized the group to the same effect as a request.
const REQUEST_UNWATCHED: Duration = Duration::from_hours(1);

#[derive(Default)]
pub(crate) struct Origins {
    /// Some instance of the group has had a Node in this cluster.
    joined: bool,
    instances: FxHashMap<InstanceId, Origin>,
    /// Since when launches that Plimsoll asked for have been outstanding.
    asked: Option<Time>,
    /// Whether this leader has seen the group before.
    watched: bool,
    /// Since when replies have left the group out.
    unread_since: Option<Time>,
    launch: Option<LaunchId>,
    /// Set while no instance of that launch configuration has had a Node, and an earlier one
    /// was seen.
    retries: Option<v1::Retries>,
}

#[derive(Clone, Default)]
pub(crate) struct Origin {
    /// Plimsoll's scale-up launched it, and it has never had a Node.
    pub requested: bool,
    /// It filled demand that had been given up on.
    pub late: bool,
    /// It did not exist before this. Only for one that has never had a Node.
    pub launched_after: Option<Time>,
    /// The Node that it had. A later one takes its place only once that is gone.
    pub node: Option<Name>,
    warm: bool,
}

/// How many of someone else's instances may go under a launch configuration that has shown no Node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Retry {
    Few,
    /// And one more after each doubling wait, as the group matters here.
    AfterWaits,
    All,
}

impl Origins {
    /// If not, the group may be another cluster's.
    pub fn has_joined(&self) -> bool {
        self.joined
    }

    /// Whether an instance that Plimsoll did not ask for may be replaced. A new launch configuration
    /// can move a group to another cluster. So until it has shown a Node only a few are.
    pub fn may_retry(&mut self, ctx: &Context<'_>, instance: &Instance, retry: Retry) -> bool {
        let had_node = self.of(instance).is_some_and(|it| it.node.is_some());
        let Some(retries) = self
            .retries
            .as_mut()
            .filter(|_| !had_node && retry != Retry::All)
        else {
            return true;
        };
        let may_choose = (retries.count.checked_sub(RETRIES)).is_none_or(|waits| {
            retry == Retry::AfterWaits
                && ctx.has_come(retries.last + ctx.settings.health.ever_longer(waits))
        });
        if may_choose && retries.chosen.insert(instance.id.clone()) {
            (retries.count, retries.last) = (retries.count.saturating_add(1), ctx.now);
        }
        retries.chosen.contains(&instance.id)
    }

    /// Whether those few have been replaced, and no Node has come of it.
    pub fn is_retried_in_vain(&self) -> bool {
        (self.retries.as_ref()).is_some_and(|it| it.count >= RETRIES && it.chosen.is_empty())
    }

    pub fn of(&self, instance: &Instance) -> Option<&Origin> {
        self.instances.get(&instance.id)
    }

    pub fn is_requested(&self, instance: &Instance) -> bool {
        self.of(instance).is_some_and(|origin| origin.requested)
    }

    pub(super) fn requested_units(&self, group: &Group) -> u32 {
        units(group.active().filter(|it| self.is_requested(it)))
    }

    /// The cloud has accepted a write that launches something.
    pub(super) fn expect(&mut self, now: Time) {
        self.asked.get_or_insert(now);
    }

    pub(super) fn to_stored(&self) -> v1::Origins {
        let known = self.instances.iter().filter_map(|(id, origin)| {
            let stored = v1::Origin {
                requested: origin.requested,
                launched_after: origin.launched_after,
            };
            (stored != v1::Origin::default()).then(|| (id.clone(), stored))
        });
        let known: BTreeMap<_, _> = known.collect();
        v1::Origins {
            joined: self.joined,
            asked: self.asked,
            launch: self.launch.clone().filter(|_| self.joined),
            retries: self.retries.clone(),
            instances: known.into_iter().take(v1::MAX_ORIGINS).collect(),
        }
    }

    pub(super) fn from_stored(stored: v1::Origins) -> Self {
        let restore = |stored: v1::Origin| Origin {
            requested: stored.requested,
            launched_after: stored.launched_after,
            ..Origin::default()
        };
        Self {
            joined: stored.joined,
            instances: (stored.instances.into_iter())
                .map(|(id, stored)| (id, restore(stored)))
                .collect(),
            asked: stored.asked,
            launch: stored.launch,
            retries: stored.retries,
            ..Self::default()
        }
    }
}

fn units<'i>(instances: impl Iterator<Item = &'i Instance>) -> u32 {
    instances.fold(0, |sum, instance| sum.saturating_add(instance.weight))
}

impl GroupMemory {
    /// Must see unfilled demand as the last decision left it.
    pub fn track_origins(&mut self, ctx: &Context<'_>, group: &Group, members: &[Member<'_>]) {
        let watched = std::mem::replace(&mut self.origins.watched, true);
        let details = ctx.group_details.get(&group.id);
        let unread_since = self.origins.unread_since.take();
        if details.is_some_and(|it| it.unread) {
            self.origins.unread_since = unread_since.or(Some(ctx.now));
        }
        let launch = self.origins.launch.replace(group.launch.id.clone());
        let is_outdated = |it: &Member<'_>| !group.launched_as_now(it.instance);
        if launch.map_or_else(
            || members.iter().any(is_outdated),
            |it| it != group.launch.id,
        ) {
            self.origins.retries = Some(v1::Retries::default());
        }
        let launched_after = match ctx
            .groups_unread_since
            .into_iter()
            .chain(unread_since)
            .min()
        {
            _ if !watched => None,
            Some(since) => Some(since - READ_INTERVAL),
            None => self.origins.asked.max(Some(ctx.now - READ_INTERVAL)),
        };
        let mut before = std::mem::take(&mut self.origins.instances);
        let mut new = Vec::new();
        for Member { instance, node, .. } in members {
            let earlier = before.remove(&instance.id);
            if node.is_none()
                && instance.state.is_active()
                && earlier.as_ref().is_none_or(|origin| origin.warm)
            {
                new.push(*instance);
            }
            let mut origin = earlier.unwrap_or_else(|| Origin {
                launched_after,
                late: self.unfilled.has_failed(),
                ..Origin::default()
            });
            origin.warm = instance.state == InstanceState::Warm;
            origin.requested &= self.request.is_some();
            // Reads may have lagged for longer than is assumed.
            if let Some(launched) = details.and_then(|it| it.launched.get(&instance.id)) {
                origin.launched_after = match origin.launched_after {
                    // Only the cloud's word tells a new leader's instance from an old one that lost its Node.
                    None => origin.requested.then_some(*launched),
                    known => known.min(Some(*launched)),
                };
            }
            if let Some((_, node)) = node {
                self.origins.joined = true;
                (self.origins.retries).take_if(|_| group.launched_as_now(instance));
                let exists =
                    |name: &Name| *name == node.name || ctx.cluster.nodes.contains_key(name);
                origin = Origin {
                    node: origin
                        .node
                        .filter(exists)
                        .or_else(|| Some(node.name.clone())),
                    warm: origin.warm,
                    ..Origin::default()
                };
            }
            self.origins.instances.insert(instance.id.clone(), origin);
        }
        if let Some(retries) = &mut self.origins.retries {
            (retries.chosen).retain(|id| self.origins.instances.contains_key(id));
        }
        for instance in self.requested_among(ctx, group, new, watched) {
            if let Some(origin) = self.origins.instances.get_mut(&instance.id) {
                origin.requested = true;
            }
        }
        if group.unfilled() == 0 && self.writes.expected(group).is_none() {
            self.origins.asked = None;
        }
    }

    /// The cloud does not say which write launched an instance, so new ones are counted against
    /// what Plimsoll has outstanding.
    fn requested_among<'g>(
        &self,
        ctx: &Context<'_>,
        group: &Group,
        mut new: Vec<&'g Instance>,
        watched: bool,
    ) -> Vec<&'g Instance> {
        let Some(request) = self.request.filter(|_| !new.is_empty()) else {
            return Vec::new();
        };
        // All that the group desires is Plimsoll's, and so is what the cloud launches to even out zones.
        if watched && request.floor == 0 && group.desired <= request.units {
            return new;
        }
        let above_floor = units(group.active()).saturating_sub(request.floor);
        let mut left =
            (request.units.min(above_floor)).saturating_sub(self.origins.requested_units(group));
        if !watched {
            // One that the last leader saw before it asked is not what it asked for.
            let seen = |it: &Instance| self.registrations.unregistered.get(&it.id).copied();
            new.retain(|it| seen(it).is_none_or(|at| Some(at) >= self.origins.asked));
            let is_old = |at| ctx.now.since(at) > REQUEST_UNWATCHED;
            if !self.origins.joined && self.last_scale_up.is_none_or(is_old) {
                new.retain(|it| seen(it).is_some_and(|at| at < ctx.now));
            }
            // To a new leader other old instances look new too, so it takes all or none.
            if units(new.iter().copied()) > left {
                new.retain(|it| self.registrations.unregistered.get(&it.id) == Some(&ctx.now));
            }
            if units(new.iter().copied()) > left {
                new.clear();
            }
        }
        new.retain(|instance| {
            let outstanding = left > 0;
            left = left.saturating_sub(instance.weight);
            outstanding
        });
        new
    }
}
