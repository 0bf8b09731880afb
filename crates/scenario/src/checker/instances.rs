//! What became of each purchase and each instance.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use plimsoll_cluster::{Change, Object};
use plimsoll_fake_asg::{
    CloudEvent, Defect, Fact, LaunchCause, Writer,
    spec::{GroupSpec, Process},
};
use plimsoll_model::{Name, Node, PodRole, Time, keys};

use super::Context;
use crate::{Step, history::Event};

/// One instance and its node.
#[derive(Clone, Default)]
pub(super) struct Life {
    pub id: String,
    /// When Plimsoll bought it, if it did.
    pub ordered: Option<Time>,
    /// It was launched when its purchase had already failed or was overdue.
    pub late: bool,
    /// When a read of its group first showed it.
    pub read: Option<Time>,
    pub registered: Option<Time>,
    pub first_ready: Option<Time>,
    /// No pod that was pending at its purchase still was when it registered.
    pub unwanted: bool,
    /// A workload's pod has been bound to it.
    pub worked: bool,
    /// The last fault that made it unlike its siblings, and when.
    pub hurt: Option<(&'static str, Time)>,
    pub ended: Option<Time>,
    pub standby: bool,
    pub protected: bool,
    /// How many times it has been tainted for removal.
    pub removals: u32,
}

/// One group's purchases, and what its operator has done to it.
#[derive(Default)]
pub(super) struct Ledger {
    /// Plimsoll's purchases that no instance fills yet, oldest first, in capacity units.
    pub orders: VecDeque<(Time, u32)>,
    /// Since when the group has been short of its desired capacity.
    pub short_since: Option<Time>,
    pub launch_failed: Option<Time>,
    /// When it was last given a reason to launch.
    pub demanded: Time,
    /// Desired capacity before it was last raised.
    raised_from: u32,
    pub purchased: Option<Time>,
    pub was_read: bool,
    unread: Vec<String>,
    pub suspended: Vec<Process>,
    /// When the last instance refresh or managed update began.
    pub rollout: Option<Time>,
    /// Every label that one of its nodes has had.
    pub labels_shown: BTreeSet<(Name, Name)>,
    pub has_shown_node: bool,
}

impl Ledger {
    pub fn all(groups: &BTreeMap<String, GroupSpec>, origin: Time) -> BTreeMap<String, Self> {
        let new = |spec: &GroupSpec| Self {
            demanded: origin,
            suspended: spec.suspended_processes.clone(),
            ..Self::default()
        };
        (groups.iter())
            .map(|(name, spec)| (name.clone(), new(spec)))
            .collect()
    }

    /// Whether a launch has failed since the group was last whole.
    pub fn is_failing(&self) -> bool {
        self.short_since.is_some() && self.launch_failed >= self.short_since
    }
}

impl Context<'_> {
    /// Comes before the scene shows the event.
    pub(super) fn note_instances(&mut self, event: &Event) {
        match event {
            Event::Cloud(fact) => self.note_fact(fact),
            Event::Cluster(Change::Upsert(
                _,
                _,
                Object::Node(node) | Object::DetailedNode(node, _),
            )) => self.note_node(node),
            Event::Cluster(Change::Upsert(
                _,
                _,
                Object::Pod(pod) | Object::DetailedPod(pod, _),
            )) => {
                if pod.policy.role == PodRole::Workload
                    && let Some(life) = pod.node().and_then(|it| self.lives.get_mut(it.as_str()))
                {
                    life.worked = true;
                }
            }
            Event::Struck(strike) => {
                if let (Some(node), Some(defect)) = (&strike.node, &strike.defect) {
                    self.hurt(node, strike.fault);
                    if *defect == Defect::Twin {
                        self.hurt(&format!("{node}-twin"), strike.fault);
                    }
                }
            }
            Event::Step(step) => match &**step {
                Step::Cloud(event) => self.note_cloud_event(event),
                Step::Patch(patches) => (patches.keys().filter(|it| it.kind == "Node"))
                    .for_each(|node| self.hurt(&node.name, "patch")),
                Step::Delete(targets) => (targets.iter().filter(|it| it.kind == "Node"))
                    .for_each(|node| self.hurt(&node.name, "delete")),
                _ => {}
            },
            _ => {}
        }
    }

    /// Comes once the scene shows a change to the group's size.
    pub(super) fn settle_orders(&mut self, group: &str) {
        let mut left = self.gap(group);
        let Some(ledger) = self.ledgers.get_mut(group) else {
            return;
        };
        ledger.short_since = (left > 0).then(|| ledger.short_since.unwrap_or(self.now));
        ledger.orders.retain_mut(|(_, units)| {
            *units = left.min(*units);
            left -= *units;
            *units > 0
        });
    }

    fn hurt(&mut self, node: &str, fault: &'static str) {
        self.lives.entry(node.into()).or_default().hurt = Some((fault, self.now));
    }

    fn note_node(&mut self, node: &Node) {
        let now = self.now;
        let old = self.node(&node.name);
        let is_tainted = |node: &Node| node.taint(keys::TO_BE_DELETED_TAINT).is_some();
        let closes = is_tainted(node) && !old.is_some_and(is_tainted);
        let (is_new, relabelled) = (old.is_none(), old.is_none_or(|it| it.labels != node.labels));
        let ordered = self.life(&node.name).ordered.filter(|_| is_new);
        let unwanted = ordered.map(|at| self.pending().all(|pod| pod.created > at));
        let life = self.lives.entry(node.name.to_string()).or_default();
        if is_new {
            life.registered = Some(now);
        }
        if node.ready {
            life.first_ready.get_or_insert(now);
        }
        life.unwanted = unwanted.unwrap_or(life.unwanted);
        life.removals += u32::from(closes);
        let instance = self.scene.instances.get(node.name.as_str());
        if let Some(ledger) = instance.and_then(|it| self.ledgers.get_mut(&it.group)) {
            ledger.has_shown_node = true;
            if relabelled && life.hurt.is_none() {
                let labels = node.labels.iter();
                (ledger.labels_shown).extend(labels.map(|(key, it)| (key.clone(), it.clone())));
            }
        }
    }

    fn note_fact(&mut self, fact: &Fact) {
        let now = self.now;
        match fact {
            Fact::DesiredRead { group, .. } => {
                let Some(ledger) = self.ledgers.get_mut(group) else {
                    return;
                };
                ledger.was_read = true;
                ledger.unread.retain(|node| {
                    let shows = self.scene.instances[node].launched + self.faults.read_lag < now;
                    if let Some(life) = self.lives.get_mut(node).filter(|_| shows) {
                        life.read = Some(now);
                    }
                    !shows
                });
            }
            Fact::DesiredWritten {
                group,
                from,
                to,
                by,
            } if to > from => {
                let ledger = self.ledgers.entry(group.clone()).or_default();
                (ledger.demanded, ledger.raised_from) = (now, *from);
                if by.is_client() {
                    ledger.purchased = Some(now);
                    ledger.orders.push_back((now, to - from));
                }
                if *by == Writer::ManagedUpdate {
                    ledger.rollout = Some(now);
                }
            }
            // Another hand raised it as far or further just before, which no read or reply could show.
            Fact::DesiredWritten {
                group,
                to,
                by: Writer::ClientSet,
                ..
            } => {
                let raised = (self.ledgers.get_mut(group))
                    .filter(|it| it.demanded == now && it.raised_from < *to);
                if let Some(ledger) = raised {
                    ledger.purchased = Some(now);
                }
            }
            Fact::Launched {
                group,
                instance,
                node,
                weight,
                cause,
                ..
            } => self.note_launch(group, instance, node, *weight, *cause),
            Fact::LaunchFailed { group, .. } => {
                self.ledgers.entry(group.clone()).or_default().launch_failed = Some(now);
            }
            Fact::Terminating { group, node, .. } => {
                self.lives.entry(node.clone()).or_default().ended = Some(now);
                let desired = self.scene.groups.get(group).map_or(0, |it| it.desired);
                if desired >= self.filled(group) {
                    self.ledgers.entry(group.clone()).or_default().demanded = now;
                }
            }
            _ => {}
        }
    }

    fn note_launch(&mut self, group: &str, id: &str, node: &str, weight: u32, cause: LaunchCause) {
        let late = self.is_gap_in_doubt(group);
        let spec = self.scenario.aws.groups.get(group);
        let position = self.active(group).count();
        let protected = spec.is_some_and(|spec| {
            let listed = spec.instances.get(position);
            spec.new_instances_protected_from_scale_in
                || cause == LaunchCause::Initial
                    && listed.is_some_and(|it| it.protected_from_scale_in)
        });
        let ledger = self.ledgers.entry(group.into()).or_default();
        let ordered = match (cause, ledger.orders.front_mut()) {
            (LaunchCause::LaunchInstances, _) => Some(self.now),
            (LaunchCause::Desired, Some((at, units))) => {
                *units = units.saturating_sub(weight);
                Some(*at)
            }
            _ => None,
        };
        ledger.unread.push(node.into());
        // An instance from a warm pool may have a Node already.
        let life = self.lives.entry(node.into()).or_default();
        *life = Life {
            id: id.into(),
            ordered,
            late,
            protected,
            registered: life.registered,
            first_ready: life.first_ready,
            hurt: life.hurt,
            ..Life::default()
        };
    }

    fn note_cloud_event(&mut self, event: &CloudEvent) {
        use CloudEvent::*;
        match event {
            Suspend { group, processes } | Resume { group, processes } => {
                let suspended = &mut self.ledgers.entry(group.clone()).or_default().suspended;
                suspended.retain(|process| !processes.contains(process));
                if matches!(event, Suspend { .. }) {
                    suspended.extend(processes);
                }
            }
            InstanceRefresh { group, .. } => {
                self.ledgers.entry(group.clone()).or_default().rollout = Some(self.now);
            }
            KubeletStops { instance }
            | EnterStandby { instance }
            | ExitStandby { instance }
            | Protect { instance }
            | Unprotect { instance } => {
                let mut lives = self.lives.iter_mut();
                let Some((_, life)) =
                    lives.find(|(node, it)| *node == instance || it.id == *instance)
                else {
                    return;
                };
                match event {
                    KubeletStops { .. } => life.hurt = Some(("kubeletStops", self.now)),
                    EnterStandby { .. } => life.standby = true,
                    ExitStandby { .. } => life.standby = false,
                    _ => life.protected = matches!(event, Protect { .. }),
                }
            }
            _ => {}
        }
    }
}
