//! Each instance's way from booting to usable, and whether a group's instances join at all.

use std::{collections::BTreeMap, time::Duration};

use plimsoll_model::{
    Group, Instance, InstanceId, InstanceState, LaunchId, Node, Setback, Time, keys,
};
use plimsoll_simulator::NodeId;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Ledger;
use crate::{
    account::{Member, Stage},
    round::Round,
};

/// Beyond this many, a restart gives the rest a fresh wait: the Lease must stay small.
const MAX_STORED_INSTANCES: usize = 20;
/// A node is seen within this of its creation, unless it has been waiting in a pool.
const JUST_REGISTERED: Duration = Duration::from_secs(30);
/// An instance that is still there this long after it was due to be ended cannot be ended.
const STUCK: Duration = Duration::from_mins(10);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Roll {
    /// Since when each instance without a node has been seen so.
    #[serde(serialize_with = "first_few")]
    unregistered: BTreeMap<InstanceId, Time>,
    failing: Option<Failing>,
    #[serde(skip)]
    first_called: Option<Time>,
    #[serde(skip)]
    last_called: Option<Time>,
    /// Nodes that are starting for a second time, as they do out of a warm pool, and since when.
    #[serde(
        serialize_with = "first_few",
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    waking: BTreeMap<InstanceId, Time>,
    /// How far each instance that has had a node got.
    #[serde(skip)]
    reached: FxHashMap<InstanceId, Reached>,
    /// When the youngest instance that went on to register was first seen.
    #[serde(skip)]
    last_good_launch: Option<Time>,
}

#[derive(Clone, Copy, PartialEq)]
enum Reached {
    /// Since when.
    Starting(Time),
    Usable,
    NeverStarted,
}

/// No instance has joined since one failed to, so none is counted on.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Failing {
    launch: LaunchId,
    /// Instances first seen from here on have failed in a later generation.
    noted: Time,
    generations: u32,
    /// When the present instances will have been replaced.
    until: Time,
}

fn first_few<S: serde::Serializer>(
    all: &BTreeMap<InstanceId, Time>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(all.iter().take(MAX_STORED_INSTANCES))
}

impl Roll {
    pub(super) fn stored(&self) -> Self {
        Self {
            unregistered: self.unregistered.clone(),
            failing: self.failing.clone(),
            waking: self.waking.clone(),
            ..Self::default()
        }
    }

    pub(super) fn unregistered_units(&self, group: &Group) -> u32 {
        group
            .active()
            .filter(|instance| self.unregistered.contains_key(&instance.id))
            .map(|instance| instance.weight)
            .sum()
    }

    pub(super) fn failing_until(&self) -> Option<Time> {
        self.failing.as_ref().map(|failing| failing.until)
    }

    /// Whether the instances that this group launches now are expected to join.
    pub fn is_trusted(&self) -> bool {
        self.failing.is_none()
    }

    /// When an instance without a node was seen to appear. One that was there at the start may be of any age.
    pub fn appeared(&self, instance: &Instance) -> Option<Time> {
        self.unregistered
            .get(&instance.id)
            .copied()
            .filter(|since| Some(*since) > self.first_called)
    }

    /// When an instance without a node is to be ended. Replacements that keep failing get longer.
    pub fn cull_time(&self, instance: &Instance, group: &Group, round: &Round<'_>) -> Option<Time> {
        let since = *self.unregistered.get(&instance.id)?;
        let health = &round.settings.health;
        let repeats = self
            .failing
            .as_ref()
            .and_then(|failing| failing.generations.checked_sub(2));
        Some(
            since
                + health.provision_time(group)
                + repeats.map_or(Duration::ZERO, |repeats| health.backoff(repeats)),
        )
    }
}

impl Ledger {
    /// Says where each instance stands, and notes what has changed since the last round.
    pub fn call_roll<'a>(
        &mut self,
        round: &mut Round<'_>,
        group: &'a Group,
        node_of: impl Fn(&Instance) -> Option<(NodeId, &'a Node)>,
    ) -> Vec<Member<'a>> {
        self.roll.first_called.get_or_insert(round.now);
        let mut before = Roll {
            unregistered: std::mem::take(&mut self.roll.unregistered),
            reached: std::mem::take(&mut self.roll.reached),
            waking: std::mem::take(&mut self.roll.waking),
            last_called: self.roll.last_called.replace(round.now),
            ..Roll::default()
        };
        let mut members = Vec::with_capacity(group.instances.len());
        for instance in &group.instances {
            let node = node_of(instance);
            let stage = match (instance.state, node) {
                (InstanceState::Warm | InstanceState::Parked, _) => Stage::Suspended,
                (InstanceState::Leaving, _) => Stage::Leaving,
                (_, None) => self.without_node(round, instance, &mut before),
                (_, Some(node)) => self.with_node(round, group, instance, node, &mut before),
            };
            let stage = if self.writes.is_ending(&instance.id) {
                Stage::Leaving
            } else {
                stage
            };
            members.push(Member {
                instance,
                node,
                stage,
            });
        }
        self.write_off_stuck(round, group, &mut members);
        self.judge_registration(round, group, &mut members);
        members
    }

    fn without_node(&mut self, round: &Round<'_>, instance: &Instance, before: &mut Roll) -> Stage {
        let since = before
            .unregistered
            .get(&instance.id)
            .copied()
            .unwrap_or(round.now);
        self.roll.unregistered.insert(instance.id.clone(), since);
        match before.reached.remove_entry(&instance.id) {
            // Its node was deleted, and a kubelet does not register twice.
            Some((id, reached)) => {
                self.roll.reached.insert(id, reached);
                Stage::Unregistered
            }
            None => Stage::Booting,
        }
    }

    fn with_node(
        &mut self,
        round: &mut Round<'_>,
        group: &Group,
        instance: &Instance,
        (id, node): (NodeId, &Node),
        before: &mut Roll,
    ) -> Stage {
        let earlier = before.reached.get(&instance.id).copied();
        if let Some(since) = before
            .unregistered
            .get(&instance.id)
            .filter(|_| earlier.is_none())
        {
            self.roll.last_good_launch = self.roll.last_good_launch.max(Some(*since));
            self.roll.failing = None;
            self.settle(instance.weight);
        }
        // A node from before its instance was in service has been waiting in a pool.
        // After a restart, pods tell a node that has died from one that has just left the pool.
        let ordered = || {
            self.order
                .and(self.last_grown)
                .filter(|_| round.is_idle(id))
        };
        let out_of_service = before.last_called.or_else(ordered);
        let woke = out_of_service.is_some_and(|time| time.since(node.created) > JUST_REGISTERED);
        let started = match earlier {
            Some(Reached::Starting(since)) => since,
            None if woke => before
                .waking
                .get(&instance.id)
                .copied()
                .unwrap_or(round.now),
            _ => before
                .waking
                .get(&instance.id)
                .copied()
                .unwrap_or(node.created),
        };
        let deadline = started + round.settings.health.startup_time(group);
        let usable = round.settings.taints.is_usable(node);
        let reached = match earlier {
            _ if usable => Reached::Usable,
            Some(reached @ (Reached::Usable | Reached::NeverStarted)) => reached,
            _ if round.now < deadline => Reached::Starting(started),
            _ => Reached::NeverStarted,
        };
        if matches!(
            (earlier, reached),
            (Some(Reached::Starting(_)), Reached::NeverStarted)
        ) && self
            .backoffs
            .in_force(round.now)
            .all(|backoff| backoff.zone.is_some())
        {
            self.set_back(round, group, None, 1, Setback::NotStarting);
        }
        self.roll.reached.insert(instance.id.clone(), reached);
        if node.deleted.is_some() || node.taint(keys::TO_BE_DELETED_TAINT).is_some() {
            Stage::Draining
        } else if usable {
            Stage::Ready
        } else if reached == Reached::Starting(started) {
            if started.since(node.created) > JUST_REGISTERED {
                self.roll.waking.insert(instance.id.clone(), started);
            }
            round.wake_at(deadline);
            Stage::Starting
        } else {
            Stage::Unready
        }
    }

    /// No replacement comes for an instance that cannot be ended, so it is neither counted on nor
    /// held against the group for ever.
    fn write_off_stuck(
        &mut self,
        round: &mut Round<'_>,
        group: &Group,
        members: &mut [Member<'_>],
    ) {
        let mut stuck = 0;
        for member in members {
            let Some(due) = self.roll.cull_time(member.instance, group, round) else {
                continue;
            };
            if round.now < due + STUCK {
                round.wake_at(due + STUCK);
                continue;
            }
            stuck += 1;
            if member.stage == Stage::Booting {
                member.stage = Stage::Unregistered;
            }
        }
        if stuck > 0 && stuck == self.roll.unregistered.len() {
            self.roll.failing = None;
        }
    }

    /// One instance that fails among others that join is bad luck, and its replacement is counted
    /// on. When the latest to be launched has failed, the group is at fault.
    fn judge_registration(
        &mut self,
        round: &mut Round<'_>,
        group: &Group,
        members: &mut [Member<'_>],
    ) {
        let (now, patience) = (round.now, round.settings.health.provision_time(group));

        let booting = |member: &Member<'_>| {
            self.roll
                .unregistered
                .get(&member.instance.id)
                .copied()
                .filter(|_| member.stage == Stage::Booting)
        };
        members
            .iter()
            .filter_map(booting)
            .for_each(|since| round.wake_at(since + patience));
        let overdue: Vec<Time> = members
            .iter()
            .filter(|member| group.launched_as_now(member.instance))
            .filter_map(booting)
            .filter(|since| now >= *since + patience)
            .collect();

        if let Some(mended) = self
            .roll
            .failing
            .take_if(|failing| failing.launch != group.launch.id)
        {
            // What the broken configuration launched is not worth waiting for.
            for member in members
                .iter()
                .filter(|member| member.instance.launch.as_ref() == Some(&mended.launch))
            {
                self.roll
                    .unregistered
                    .entry(member.instance.id.clone())
                    .and_modify(|since| *since = (*since).min(now - patience));
            }
        }
        let newest = overdue.iter().max().copied();
        let news = match &self.roll.failing {
            Some(failing) => newest
                .is_some_and(|since| since >= failing.noted)
                .then_some(failing.generations.saturating_add(1)),
            None => (newest.is_some() && newest > self.roll.last_good_launch).then_some(1),
        };
        if let Some(generations) = news {
            self.roll.failing = Some(Failing {
                launch: group.launch.id.clone(),
                noted: now,
                generations,
                until: now,
            });
            self.set_back(
                round,
                group,
                None,
                overdue.len() as u32,
                Setback::NotRegistering,
            );
        }
        if self.roll.unregistered.is_empty() && group.unfilled() == 0 && !self.writes.is_recent() {
            self.roll.failing = None;
        }
        if self.roll.failing.is_some() {
            members
                .iter_mut()
                .filter(|member| member.stage == Stage::Booting)
                .for_each(|member| member.stage = Stage::Unregistered);
            let last_cull = members
                .iter()
                .filter_map(|member| self.roll.cull_time(member.instance, group, round))
                .max();
            self.roll
                .failing
                .iter_mut()
                .for_each(|failing| failing.until = last_cull.unwrap_or(failing.until));
        }
    }
}
