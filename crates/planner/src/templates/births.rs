//! What each node came up with. What happens to one node afterwards says nothing of the next.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use plimsoll_model::{InstanceId, Labels, Name, Node, Pod, PodRole, Resources, Taint, Time};
use plimsoll_simulator::Simulation;

use super::{
    learned::{Learned, Predicted, is_device},
    sample::{Age, SampleNode, Vintage},
};
use crate::context::Context;

/// How many nodes that have gone are still counted, so that one bad boot is seen beside good ones.
const DEPARTED: usize = 3;

pub(super) struct Birth {
    pub node: Name,
    pub instance: InstanceId,
    pub created: Time,
    class: (Vintage, Name),
    present: bool,
    /// The greatest that it was seen to reach.
    pub age: Age,
    /// When it was first seen, unless it was old by then.
    pub watched: Option<Time>,
    /// How long after that it last gained something or lost a taint.
    pub took: Duration,
    pub first_labels: Labels,
    pub labels: Labels,
    /// Without those that pass.
    pub taints: Vec<Taint>,
    /// It settled without being cordoned, so these taints are not those of a start or a drain.
    pub taints_final: bool,
    /// The keys of taints that went while it started.
    pub lifted: Vec<Name>,
    /// It has run a pod that a scheduler chose it for.
    pub used: bool,
    pub allocatable: Resources,
    /// The DRA drivers that have published devices on it.
    pub drivers: BTreeSet<Name>,
    usable: bool,
}

/// Of one group, by node name.
#[derive(Default)]
pub(super) struct Births(BTreeMap<Name, Birth>);

impl Births {
    /// Comes before the nodes that are there now are observed.
    pub fn mark_absent(&mut self) {
        self.0.values_mut().for_each(|birth| birth.present = false);
    }

    pub fn forget_departed(&mut self) {
        self.0.retain(|_, birth| birth.present);
    }

    /// Keeps the newest few of the nodes that have gone.
    pub fn prune(&mut self) {
        let mut departed: Vec<(Time, Name)> = (self.0.values())
            .filter(|birth| !birth.present)
            .map(|birth| (birth.created, birth.node.clone()))
            .collect();
        departed.sort();
        for (_, node) in departed.iter().rev().skip(DEPARTED) {
            self.0.remove(node);
        }
    }

    /// Takes in the nodes of one launch configuration and machine type.
    pub fn observe(
        &mut self,
        ctx: &Context<'_>,
        sim: &Simulation<'_>,
        (class, samples): (&(Vintage, Name), &[SampleNode<'_>]),
        predicted: Predicted<'_>,
        previous: Option<&Learned>,
    ) {
        for sample in samples {
            let name = &sample.node.name;
            if (self.0.get(name)).is_none_or(|birth| birth.instance != sample.instance.id) {
                let birth = Birth::first_seen(ctx, sample, class, predicted, previous);
                self.0.insert(name.clone(), birth);
            }
            if let Some(birth) = self.0.get_mut(name) {
                birth.class.clone_from(class);
                birth.follow(ctx, sample, sim.pods_on(sample.id));
                let pools = sim.pools(sample.id).filter(|pool| !pool.devices.is_empty());
                birth.drivers.extend(pools.map(|pool| pool.driver.clone()));
            }
        }
        let old: Vec<&Node> = (samples.iter().map(|sample| sample.node))
            .filter(|node| self.0[&node.name].age == Age::Old)
            .collect();
        self.take_shared_changes(&old, predicted, previous);
    }

    /// What old nodes have gained together, as from a new DaemonSet, the next will gain too.
    fn take_shared_changes(
        &mut self,
        old: &[&Node],
        predicted: Predicted<'_>,
        previous: Option<&Learned>,
    ) {
        let Some(first) = old.first() else { return };
        let several = old.len() > 1;
        let was_missed = |key: &Name, value: &Name| {
            predicted.label(key) == Some(value)
                || previous.is_some_and(|previous| previous.absent.labels.contains(key))
        };
        let labels: Vec<(&Name, &Name)> = (first.labels.iter())
            .filter(|(key, value)| {
                predicted.zonal.contains(*key)
                    || ((several || was_missed(key, value))
                        && old.iter().all(|node| {
                            let held = node.labels.get(key);
                            held == Some(value) || held.is_some() && held == node.zone()
                        }))
            })
            .collect();
        let of_most = |resource: &Name| {
            let mut amounts: Vec<_> = (old.iter())
                .map(|node| node.allocatable.get(resource))
                .collect();
            *amounts.select_nth_unstable((old.len() - 1) / 2).1
        };
        let mut offered = Resources::default();
        (old.iter()).for_each(|node| offered.raise_to(&node.allocatable));
        let resources: Resources = (offered.iter())
            .map(|(resource, _)| (resource.clone(), of_most(resource)))
            .collect();
        for node in old {
            let Some(birth) = self.0.get_mut(&node.name) else {
                continue;
            };
            if birth.labels != node.labels {
                let now = |(key, _): &(&Name, &Name)| {
                    Some(((*key).clone(), node.labels.get(key)?.clone()))
                };
                birth.labels = birth.labels.with(labels.iter().filter_map(now));
            }
            birth.allocatable.raise_to(&resources);
            (birth.taints)
                .retain(|taint| !several || old.iter().any(|node| node.taints.contains(taint)));
        }
    }

    /// Oldest first.
    pub fn of_class(&self, class: &(Vintage, Name)) -> Vec<&Birth> {
        let mut births: Vec<&Birth> = (self.0.values())
            .filter(|birth| birth.class == *class)
            .collect();
        births.sort_by_key(|birth| birth.created);
        births
    }
}

impl Birth {
    /// Of a node that is no longer new, what it has is taken for what it came with, unless earlier
    /// lessons show that it was added since.
    fn first_seen(
        ctx: &Context<'_>,
        sample: &SampleNode<'_>,
        class: &(Vintage, Name),
        predicted: Predicted<'_>,
        previous: Option<&Learned>,
    ) -> Self {
        let SampleNode { node, age, .. } = *sample;
        let mut taints = lasting_taints(ctx, node);
        let known_taints = previous.and_then(|previous| previous.taints.as_ref());
        if let Some(known) = known_taints.filter(|_| age > Age::Fresh) {
            taints.retain(|taint| known.contains(taint));
        }
        let (mut labels, mut allocatable) = (node.labels.clone(), node.allocatable.clone());
        if let Some(previous) = previous.filter(|_| age == Age::Old) {
            labels = (node.labels.iter())
                .filter(|(key, _)| predicted.has_label(key) || previous.knows_label(key))
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect();
        }
        if age > Age::Fresh {
            // A device that fails stays in the capacity.
            let devices = node.capacity.iter().filter(|(name, _)| is_device(name));
            allocatable.raise_to(&devices.map(|(name, all)| (name.clone(), all)).collect());
        }
        Self {
            node: node.name.clone(),
            instance: sample.instance.id.clone(),
            created: node.created,
            class: class.clone(),
            present: true,
            age,
            watched: (age < Age::Old).then_some(ctx.now),
            took: Duration::ZERO,
            first_labels: node.labels.clone(),
            labels,
            taints,
            taints_final: false,
            lifted: Vec::new(),
            used: false,
            allocatable,
            drivers: BTreeSet::new(),
            usable: ctx.settings.taints.is_usable(node),
        }
    }

    fn follow(&mut self, ctx: &Context<'_>, sample: &SampleNode<'_>, pods: &[&Pod]) {
        let (node, was) = (sample.node, self.age);
        self.present = true;
        self.age = was.max(sample.age);
        self.taints_final |= self.age > Age::Fresh && !node.cordoned;
        if was == Age::Old {
            return;
        }
        let before = (self.labels.clone(), self.allocatable.clone(), self.usable);
        let lifted_before = self.lifted.len();
        let workloads = || (pods.iter()).filter(|pod| pod.policy.role == PodRole::Workload);
        self.used |= workloads().next().is_some();
        self.usable |= ctx.settings.taints.is_usable(node);
        self.allocatable.raise_to(&node.allocatable);
        let gone = (self.taints).extract_if(.., |taint| !node.taints.contains(taint));
        self.lifted.extend(gone.map(|taint| taint.key));
        if was == Age::Fresh {
            self.labels = node.labels.clone();
            for taint in lasting_taints(ctx, node) {
                // A pod that it would have kept off shows that it came after the start.
                let came_later = workloads().any(|pod| taint.repels(&pod.spec.tolerations));
                if !came_later && !self.taints.contains(&taint) {
                    self.taints.push(taint);
                }
            }
        } else if self.labels != node.labels {
            let now = (node.labels.iter()).map(|(key, value)| (key.clone(), value.clone()));
            self.labels = self.labels.with(now);
        }
        let changed = (&before.0, &before.1, before.2, lifted_before)
            != (
                &self.labels,
                &self.allocatable,
                self.usable,
                self.lifted.len(),
            );
        if let Some(since) = self.watched.filter(|_| changed) {
            self.took = ctx.now.since(since);
        }
    }

    pub fn is_present(&self) -> bool {
        self.present
    }

    pub fn zone(&self) -> Option<&Name> {
        (self.first_labels.value(plimsoll_model::keys::ZONE))
            .or_else(|| self.first_labels.value(plimsoll_model::keys::BETA_ZONE))
    }

    pub fn has_taint(&self, key: &Name) -> bool {
        self.taints.iter().any(|taint| taint.key == *key)
    }
}

fn lasting_taints(ctx: &Context<'_>, node: &Node) -> Vec<Taint> {
    (node.taints.iter())
        .filter(|taint| !ctx.settings.taints.is_passing(taint))
        .cloned()
        .collect()
}
