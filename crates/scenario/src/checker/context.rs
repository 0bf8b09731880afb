//! The circumstances in which Plimsoll acted: what it could know, and what stood in its way.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use plimsoll_cluster::{Change, Kind, Object};
use plimsoll_fake_asg::{CloudEvent, Fact, Writer, spec::Process};
use plimsoll_flags::Config;
use plimsoll_model::{Effect, Name, Node, NodeScope, Pod, PodRole, Time, keys};

use super::{
    faults::Faults,
    groups::Groups,
    instances::{Ledger, Life},
    requests,
};
use crate::{
    Availability, Scenario, Step,
    history::{Event, Inside, InstanceState, Record, Scene, TemplateNode},
};

/// How long a call may be retried while calls are failing.
pub(super) const RETRIES: Duration = Duration::from_mins(2);

pub(super) struct Context<'c> {
    pub scenario: &'c Scenario,
    pub config: &'c Config,
    pub scene: Scene,
    pub groups: Groups,
    pub faults: Faults,
    pub origin: Time,
    pub now: Time,
    /// Whether the rig shows the lease, calls to the API server, and reports.
    pub sees_inside: bool,
    pub running: bool,
    pub leading: bool,
    pub synced: bool,
    pub api_up: bool,
    /// When one of those four last changed.
    pub interrupted: Time,
    /// When anything last changed in the cluster, other than by Plimsoll's hand on a node.
    pub stirred: Time,
    /// Pods as they were when they stopped pending, for as long as Plimsoll may not have heard.
    pub relieved: VecDeque<(Time, Pod)>,
    pub(super) ledgers: BTreeMap<String, Ledger>,
    /// By node name.
    pub(super) lives: BTreeMap<String, Life>,
    unknown: (Ledger, Life),
}

impl<'c> Context<'c> {
    pub fn new(
        scenario: &'c Scenario,
        config: &'c Config,
        origin: Time,
        sees_inside: bool,
    ) -> Result<Self, String> {
        Ok(Self {
            scenario,
            config,
            scene: Scene::new(scenario, origin),
            groups: Groups::new(scenario, config)?,
            faults: Faults::default(),
            origin,
            now: origin,
            sees_inside,
            running: false,
            leading: !(sees_inside && config.election.enabled) || config.dry_run,
            synced: !sees_inside,
            api_up: true,
            interrupted: origin,
            stirred: origin,
            relieved: VecDeque::new(),
            ledgers: Ledger::all(&scenario.aws.groups, origin),
            lives: BTreeMap::new(),
            unknown: Default::default(),
        })
    }

    pub fn since(&self, earlier: Time) -> Duration {
        self.now.since(earlier)
    }

    pub fn ledger(&self, group: &str) -> &Ledger {
        self.ledgers.get(group).unwrap_or(&self.unknown.0)
    }

    pub fn life(&self, node: &str) -> &Life {
        self.lives.get(node).unwrap_or(&self.unknown.1)
    }

    /// How far what Plimsoll does may trail the truth when nothing is wrong.
    pub fn delay(&self) -> Duration {
        Duration::from_secs(if self.sees_inside { 2 } else { 10 })
            + self.scenario.kubernetes.watch_lag.0
            + self.scenario.aws.timing.call.0 * 8
    }

    /// A fault that makes it trail further now, and how far.
    pub fn longer_delay(&self) -> Option<(&str, Duration)> {
        let lately = self.now - RETRIES;
        let (spell, stale) = match self.faults.stale_watch(lately) {
            Some(spell) => (spell, self.since(spell.began)),
            None => (self.faults.slowing_calls(lately)?, Duration::ZERO),
        };
        Some((&spell.name, self.delay() + RETRIES + stale))
    }

    /// How far it may trail, faults included.
    pub fn slack(&self) -> Duration {
        self.longer_delay().map_or(self.delay(), |(_, delay)| delay)
    }

    /// Whether Plimsoll has been able to see and to act for this long.
    pub fn is_at_work_for(&self, time: Duration) -> bool {
        self.running
            && self.leading
            && self.synced
            && self.api_up
            && self.since(self.interrupted) >= time
            && self.faults.stale_watch(self.now - time).is_none()
    }

    /// Whether any trouble that the group had is so long past that no backoff can remain.
    pub fn is_sound(&self, group: &str) -> bool {
        let recovery = self.groups[group].arrival_deadline()
            + self.config.planner.health.max_backoff
            + self.faults.clock_error;
        self.is_calm_for(Some(group), recovery) && self.is_calm_for(None, recovery)
    }

    /// An outage of the API server is not counted: it leaves no backoff behind.
    pub fn is_calm_for(&self, group: Option<&str>, time: Duration) -> bool {
        (self.faults.since(group, self.now - time)).all(|it| it.name == "apiServer")
    }

    /// The wait after so many misses: it starts at the ordinary backoff and doubles.
    pub fn doubling_wait(&self, misses: u32) -> Duration {
        let health = &self.config.planner.health;
        (health.initial_backoff.saturating_mul(1 << misses.min(20)))
            .min(health.backoff_reset.max(health.max_backoff))
    }

    /// Whether Cluster Autoscaler's health rule lets so many nodes be unready.
    pub fn tolerates(&self, unready: usize, total: usize) -> bool {
        let health = &self.config.planner.health;
        unready <= health.ok_unready_count as usize
            || unready as f64 * 100.0 <= total as f64 * health.max_unready_percentage
    }

    /// That rule, for the groups' nodes that have ever worked.
    pub fn is_healthy(&self) -> bool {
        let counted = self.scene.cluster().nodes.values().filter(|node| {
            self.scene.instances.contains_key(node.name.as_str())
                && self.life(&node.name).first_ready.is_some()
        });
        let ready = counted.clone().filter(|node| {
            let life = self.life(&node.name);
            node.ready && life.ended.is_none() && life.hurt.is_none() && !life.standby
        });
        let total = counted.count();
        self.tolerates(total - ready.count(), total)
    }

    /// Whether losing this pod with its node would be a loss.
    pub fn matters(&self, pod: &Pod) -> bool {
        pod.policy.role == PodRole::Workload
            && pod.deleted.is_none()
            && pod.spec.priority >= self.config.planner.expendable_cutoff
    }

    pub fn pending(&self) -> impl Iterator<Item = &Pod> {
        self.scene
            .pods()
            .filter(|pod| pod.node().is_none() && self.matters(pod))
    }

    pub fn work_on<'s>(&'s self, node: &'s str) -> impl Iterator<Item = &'s Pod> {
        self.scene.pods_on(node).filter(|pod| self.matters(pod))
    }

    pub fn node(&self, name: &str) -> Option<&Node> {
        self.scene.cluster().nodes.get(&Name::new(name))
    }

    /// Whether the node's provider ID names the instance that it really runs on.
    pub fn names_its_instance(&self, node: &Node) -> bool {
        let id = &self.life(&node.name).id;
        (node.provider_id.as_ref()).is_some_and(|it| it.as_str().ends_with(id))
    }

    /// The instance's node, if Plimsoll must know it for that.
    pub fn known_node(&self, name: &str) -> Option<&Node> {
        let is_new = |at| self.since(at) <= self.slack();
        self.node(name).filter(|node| {
            self.names_its_instance(node) && !self.life(name).registered.is_some_and(is_new)
        })
    }

    /// What the group would really launch now, for each zone and type.
    pub fn next_nodes(&self, group: &str) -> &[TemplateNode] {
        (self.scene.groups.get(group)).map_or(&[], |group| &group.template_nodes)
    }

    /// The instances that fill a group's desired capacity, with their nodes' names.
    pub fn active<'s>(
        &'s self,
        group: &'s str,
    ) -> impl Iterator<Item = (&'s String, &'s InstanceState)> {
        (self.scene.active(group)).filter(|(node, _)| !self.life(node).standby)
    }

    pub fn filled(&self, group: &str) -> u32 {
        self.active(group).map(|(_, it)| it.weight).sum()
    }

    /// Desired units that no instance fills.
    pub fn gap(&self, group: &str) -> u32 {
        let desired = self.scene.groups.get(group).map_or(0, |it| it.desired);
        desired.saturating_sub(self.filled(group))
    }

    /// Whether AWS has failed to fill the group, or has had its time to.
    pub fn is_gap_in_doubt(&self, group: &str) -> bool {
        let ledger = self.ledger(group);
        let is_overdue = |at| self.since(at) + self.delay() >= self.groups[group].provision_time;
        ledger.is_failing()
            || ledger.short_since.is_some_and(is_overdue)
            || ledger.suspended.contains(&Process::Launch)
    }

    /// The capacity in each zone of a group that AWS keeps even. Empty if it does not.
    pub fn balanced_zones<'s>(&'s self, group: &'s str) -> BTreeMap<&'s str, u32> {
        let suspended = &self.ledger(group).suspended;
        if suspended.contains(&Process::AzRebalance) {
            return BTreeMap::new();
        }
        let zones = self.groups[group].zones.iter();
        let mut zones: BTreeMap<_, _> = zones.map(|zone| (zone.as_str(), 0)).collect();
        for (_, instance) in self.active(group) {
            *zones.entry(&instance.zone).or_default() += instance.weight;
        }
        zones
    }

    /// The group's instances whose nodes do not yet have all that they will have.
    pub fn unusable<'s>(&'s self, group: &'s str) -> impl Iterator<Item = &'s str> {
        let is_usable = move |node| self.is_usable(node, self.next_nodes(group));
        self.active(group)
            .map(|(name, _)| name.as_str())
            .filter(move |name| !self.node(name).is_some_and(is_usable))
    }

    fn is_usable(&self, node: &Node, next_nodes: &[TemplateNode]) -> bool {
        let csi_nodes = &self.scene.cluster().csi_nodes;
        let drivers = csi_nodes.get(&node.name).map_or(0, Vec::len);
        let is_leaving = node.cordoned || node.taint(keys::TO_BE_DELETED_TAINT).is_some();
        let has_published = |driver: &Name| {
            let own = Some(NodeScope::Node(node.name.clone()));
            (self.scene.details().devices.slices.values())
                .any(|it| it.content.driver == *driver && it.nodes == own)
        };
        let is_like = |it: &TemplateNode| {
            drivers >= it.drivers.len()
                && it
                    .details
                    .pools
                    .iter()
                    .all(|pool| has_published(&pool.driver))
                && node.taints.iter().all(|taint| {
                    taint.effect == Effect::PreferNoSchedule || it.node.taints.contains(taint)
                })
                && (it.node.allocatable.iter())
                    .all(|(name, _)| !node.allocatable.get(name).is_zero())
        };
        node.ready && (is_leaving || next_nodes.is_empty() || next_nodes.iter().any(is_like))
    }

    /// Whether the group may still be bringing up a node in the time that it has.
    pub fn is_delivering(&self, group: &str) -> bool {
        let deadline = self.groups[group].arrival_deadline() + self.faults.clock_error;
        let is_young = |at| self.since(at) < deadline;
        let is_starting = |node: &str| {
            let life = self.life(node);
            let is_settling = self.groups[group].settles_after > Duration::ZERO
                && (life.registered)
                    .is_some_and(|at| self.since(at) <= self.groups[group].settles_after);
            is_young(self.scene.instances[node].launched)
                && (is_settling
                    || !(self.node(node))
                        .is_some_and(|it| self.is_usable(it, self.next_nodes(group))))
        };
        is_young(self.ledger(group).demanded) && self.gap(group) > 0
            || self.active(group).any(|(node, _)| is_starting(node))
    }

    /// The group and the capacity units, if the event is a purchase of Plimsoll's.
    pub fn purchase<'e>(&self, event: &'e Event) -> Option<(&'e str, u32)> {
        let Event::Cloud(Fact::DesiredWritten {
            group,
            from,
            to,
            by,
        }) = event
        else {
            return None;
        };
        let held = match by {
            // Owning up to what weighted instances already overshoot buys nothing.
            Writer::ClientSet => self.filled(group).max(*from),
            Writer::ClientLaunch => *from,
            _ => return None,
        };
        (*to > held).then(|| (group.as_str(), to - held))
    }

    pub fn apply(&mut self, record: &Record) {
        let at = record.at;
        match &record.event {
            Event::Running(running) => (self.running, self.interrupted) = (*running, at),
            Event::Inside(Inside::Leading(leading)) => {
                (self.leading, self.interrupted) = (*leading, at)
            }
            Event::Inside(Inside::Synced(synced)) => {
                (self.synced, self.interrupted) = (*synced, at)
            }
            Event::Step(step) => match &**step {
                Step::ApiServer(state) => {
                    (self.api_up, self.interrupted) = (*state == Availability::Up, at)
                }
                Step::Cloud(CloudEvent::NewTemplateVersion { group, template }) => {
                    self.groups.add_version(group, template, at)
                }
                _ => {}
            },
            Event::TemplateNodes { group, nodes } => self.groups.add_next_nodes(group, nodes),
            Event::Cluster(change) => self.note_change(change),
            _ => {}
        }
        self.faults.note(at, &record.event, &self.scene);
        self.note_instances(&record.event);
        self.scene.apply(record);
        if let Event::Cloud(
            Fact::DesiredWritten { group, .. }
            | Fact::Launched { group, .. }
            | Fact::Terminating { group, .. },
        ) = &record.event
        {
            self.settle_orders(group);
        }
    }

    fn note_change(&mut self, change: &Change) {
        if let Change::Delete(Kind::ProvisioningRequest, key) = change {
            let pods = requests::unmet_of(key, self).map(|pod| (self.now, pod.clone()));
            self.relieved.extend(pods.collect::<Vec<_>>());
        }
        let settled = match change {
            Change::Upsert(_, key, Object::Pod(pod) | Object::DetailedPod(pod, _)) => {
                (pod.node().is_some() || pod.deleted.is_some()).then_some(key)
            }
            Change::Delete(Kind::Pod, key) => Some(key),
            Change::Upsert(_, _, Object::Node(node) | Object::DetailedNode(node, _))
                if (self.node(&node.name))
                    .is_some_and(|old| old.ready == node.ready && !is_reopened(old, node)) =>
            {
                return;
            }
            _ => None,
        };
        self.stirred = self.now;
        let before = settled.and_then(|key| self.scene.cluster().pods.get(key));
        if let Some(pod) = before.filter(|pod| pod.node().is_none() && self.matters(pod)) {
            let heard = self.now - self.slack() - RETRIES;
            self.relieved.push_back((self.now, Pod::clone(pod)));
            while self.relieved.pop_front_if(|(at, _)| *at < heard).is_some() {}
        }
    }
}

/// Whether a removal has been undone, which gives the node's room back.
fn is_reopened(old: &Node, new: &Node) -> bool {
    let is_closed = |it: &Node| it.taint(keys::TO_BE_DELETED_TAINT).is_some();
    is_closed(old) && !is_closed(new)
}
