//! The account's true state, and what happens to it as time passes.

mod events;
mod faults;
mod group;
mod launch;
mod lifecycle;
mod rollout;
mod scaling;
mod strikes;

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;

use self::{faults::Fault, strikes::Injected};
pub(crate) use self::{
    group::{Activity, ActivityEnd, Group, Instance, State},
    rollout::RolloutKind,
};
use crate::{
    Boot, CloudEvent, Entry, Fact, GroupView, InstanceView, Kubelet, Machine, Moment, Strike,
    Writer, api::StoredLaunch, spec::Account,
};

/// An index into `World::groups`.
pub(crate) type GroupId = usize;

pub(crate) struct World {
    pub account: Account,
    pub now: Timestamp,
    pub origin: Timestamp,
    /// In order of name.
    pub groups: Vec<Group>,
    pub journal: Vec<Entry>,
    pub strikes: Vec<Strike>,
    pub keeps_journal: bool,
    pub revision: u64,
    /// LaunchInstances replies, by client token.
    pub launches: BTreeMap<String, StoredLaunch>,
    rng: fastrand::Rng,
    serial: u64,
    timers: BTreeMap<(Timestamp, u64), Timer>,
    faults: Vec<Fault>,
    injected: Vec<Injected>,
    /// Events that wait for the client's next call.
    ambushes: Vec<(Moment, GroupId, CloudEvent)>,
}

enum Timer {
    Reconcile(GroupId),
    SlowLaunch(GroupId),
    /// An instance moves to its next lifecycle state.
    Step(GroupId, String),
    /// An instance whose replacement has started is ended.
    Retire(GroupId, String),
    Rollout(GroupId),
    FaultEnds(u64),
    NodeChanges,
}

impl World {
    pub fn new(account: Account, seed: u64, origin: Timestamp) -> Self {
        let mut world = Self {
            groups: account
                .groups
                .iter()
                .map(|(name, spec)| Group::new(name, spec))
                .collect(),
            account,
            now: origin,
            origin,
            journal: Vec::new(),
            strikes: Vec::new(),
            keeps_journal: true,
            revision: 1,
            launches: BTreeMap::new(),
            rng: fastrand::Rng::with_seed(seed),
            serial: 0,
            timers: BTreeMap::new(),
            faults: Vec::new(),
            injected: Vec::new(),
            ambushes: Vec::new(),
        };
        for group in 0..world.groups.len() {
            world.populate(group);
            world.react(group);
        }
        world
    }

    pub fn advance(&mut self, until: Timestamp) {
        while let Some(due) = self.timers.first_entry().filter(|due| due.key().0 <= until) {
            let ((at, _), timer) = due.remove_entry();
            self.now = self.now.max(at);
            match timer {
                Timer::Reconcile(group) => self.reconcile_if_due(group),
                Timer::SlowLaunch(group) => self.land_slow_launch(group),
                Timer::Step(group, id) => self.step(group, &id),
                Timer::Retire(group, id) => self.retire(group, &id),
                Timer::Rollout(group) => self.continue_rollout(group),
                Timer::FaultEnds(id) => self.faults.retain(|fault| fault.id != id),
                Timer::NodeChanges => self.revision += 1,
            }
        }
        self.now = self.now.max(until);
    }

    pub fn next_wake(&self) -> Option<Timestamp> {
        self.timers.keys().next().map(|(at, _)| *at)
    }

    fn schedule(&mut self, at: Timestamp, timer: Timer) {
        let order = self.next_serial();
        self.timers.insert((at, order), timer);
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// The group notices a change after its reaction time.
    pub fn react(&mut self, group: GroupId) {
        let longest = self.account.timing.reaction.0.as_millis() as u64;
        let delay = Duration::from_millis(self.rng.u64(longest / 2..=longest));
        self.reconcile_within(group, delay);
    }

    fn reconcile_within(&mut self, group: GroupId, delay: Duration) {
        let at = self.now + delay;
        if self.groups[group]
            .reconcile_at
            .is_none_or(|planned| at < planned)
        {
            self.groups[group].reconcile_at = Some(at);
            self.schedule(at, Timer::Reconcile(group));
        }
    }

    pub fn record(&mut self, fact: Fact) {
        if self.keeps_journal {
            self.journal.push(Entry { at: self.now, fact });
        }
    }

    /// The only way to change a group, so that lagging reads can show what was there before.
    pub fn edit(&mut self, group: GroupId) -> &mut State {
        self.revision += 1;
        let lag = self.read_lag();
        self.groups[group].remember(self.now, lag);
        &mut self.groups[group].state
    }

    pub fn edit_instance(&mut self, group: GroupId, id: &str) -> Option<&mut Instance> {
        self.edit(group)
            .instances
            .iter_mut()
            .find(|instance| instance.id() == id)
    }

    /// A group at rest can have a surplus only by overshooting. If AWS now terminates an instance for it,
    /// that is the doing of whoever stirred the group.
    fn stir(&mut self, group: GroupId, by: Writer) {
        let group = &mut self.groups[group];
        if group.reconcile_at.is_none()
            && !group.state.is_suspended(crate::spec::Process::Terminate)
        {
            group.lowered_by = by;
        }
    }

    pub fn write_desired(&mut self, group: GroupId, to: u32, by: Writer) {
        if !by.is_client() {
            self.stir(group, by);
        }
        let from = std::mem::replace(&mut self.edit(group).desired, to);
        if to < from {
            self.groups[group].lowered_by = by;
        }
        self.record(Fact::DesiredWritten {
            group: self.groups[group].name.clone(),
            from,
            to,
            by,
        });
        self.react(group);
    }

    pub fn group_named(&self, name: &str) -> Option<GroupId> {
        self.groups
            .binary_search_by(|group| group.name.as_str().cmp(name))
            .ok()
    }

    /// Finds an instance by its id or its node's name.
    pub fn instance_named(&self, name: &str) -> Option<(GroupId, &Instance)> {
        self.groups.iter().enumerate().find_map(|(id, group)| {
            let mut instances = group.state.instances.iter();
            Some((
                id,
                instances.find(|it| it.id() == name || it.machine.node_name == name)?,
            ))
        })
    }

    pub fn views(&self) -> Vec<GroupView> {
        let instance = |instance: &Instance| {
            let machine = &instance.machine;
            InstanceView {
                id: machine.instance_id.clone(),
                node: machine.node_name.clone(),
                zone: machine.zone.clone(),
                instance_type: machine.instance_type.clone(),
                weight: instance.weight,
                spot: machine.spot,
                hourly_price: machine.hourly_price(&self.account),
                state: instance.state,
                protected: instance.protected,
                launched_at: machine.launched_at,
            }
        };
        let view = |group: &Group| GroupView {
            name: group.name.clone(),
            min: group.state.min,
            max: group.state.max,
            desired: group.state.desired,
            zones: group.spec.zones.clone(),
            instances: group.state.instances.iter().map(instance).collect(),
        };
        self.groups.iter().map(view).collect()
    }

    pub fn kubelets(&self) -> Vec<Kubelet> {
        let instances = self.groups.iter().flat_map(|group| &group.state.instances);
        instances
            .flat_map(|instance| [instance.kubelet(self.now), instance.twin_kubelet(self.now)])
            .flatten()
            .collect()
    }

    pub fn next_nodes(&self, name: &str) -> Vec<Kubelet> {
        let Some(group) = self.group_named(name).map(|group| &self.groups[group]) else {
            return Vec::new();
        };
        let offers = self.account.offers(&group.spec);
        let choices = group
            .spec
            .zones
            .iter()
            .flat_map(|zone| offers.iter().map(move |it| (zone, it)));
        choices
            .filter_map(|(zone, offer)| {
                let machine = Machine {
                    instance_id: "i-next".into(),
                    node_name: crate::spec::node_name(name, group.launched + 1),
                    group: name.into(),
                    zone: zone.clone(),
                    instance_type: offer.instance_type.clone(),
                    source: offer.source.clone(),
                    spot: self.is_spot(group, offer),
                    launched_at: self.now,
                };
                Boot::of(&self.account, &machine)?.at(Timestamp::MAX)
            })
            .collect()
    }
}
