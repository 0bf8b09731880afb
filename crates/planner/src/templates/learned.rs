//! What real nodes of one launch configuration and machine type turned out to be. It is stored.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use plimsoll_model::{
    Fact, Facts, Interned, LaunchId, Name, Quantity, Source, Taint, Template, Time, keys,
};

use super::{
    devices::{self, Pools},
    stored_pools,
    support::{FactKey, Supports},
};
use crate::stored::v1;

/// By machine type.
pub(super) type Lessons = Arc<BTreeMap<Name, Learned>>;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct GroupLearned {
    pub launch: LaunchId,
    /// When a sample node was last seen, kept to the hour so that it causes few writes.
    pub seen: Time,
    pub machines: Lessons,
    /// What nodes of earlier launch configurations had.
    pub earlier: Lessons,
    /// A node of this one has had all its time, so `earlier` is kept only for the next.
    pub tested: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Learned {
    /// Without those that follow from the machine type, image and zone anyway.
    pub labels: BTreeMap<Name, Name>,
    /// Labels whose value is the node's zone.
    pub zone_keys: BTreeSet<Name>,
    /// `None` until a node has settled.
    pub taints: Option<BTreeSet<Taint>>,
    pub capacity: BTreeMap<Name, Quantity>,
    /// Less what static pods take, and what DaemonSet pods take beyond their templates.
    pub allocatable: BTreeMap<Name, Quantity>,
    pub attach_limits: BTreeMap<Name, u32>,
    pub absent: Absent,
    /// Labels that earlier nodes had and the latest lack.
    pub lost_labels: BTreeMap<Name, Name>,
    /// Devices of which earlier nodes had more.
    pub lost_devices: BTreeMap<Name, Quantity>,
    pub pools: Pools,
    /// The drivers that publish less than they did: with what that was or, if it is only less than
    /// predicted, with no pools.
    pub lost_pools: Pools,
    /// The newest node's declared features.
    pub features: Option<Interned<BTreeSet<Name>>>,
    pub startup: Startup,
    pub supports: Supports,
}

/// What was predicted, or once seen, and does not appear.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Absent {
    pub labels: BTreeSet<Name>,
    pub resources: BTreeSet<Name>,
    /// When these resources were found missing.
    pub noted: Option<Time>,
    pub taints: BTreeSet<Name>,
    /// A fingerprint of the cluster's DaemonSets. A new one may be the missing plugin or driver.
    pub daemons: u64,
}

/// How nodes change between joining and being all that they will be.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Startup {
    /// The keys of taints that have been seen to go.
    pub taints: BTreeSet<Name>,
    /// Labels that an add-on has set on a young node, to another value than is expected.
    pub labels: BTreeSet<Name>,
    pub takes: Duration,
}

/// What the provider says of one machine type.
#[derive(Clone, Copy)]
pub(super) struct Predicted<'a> {
    pub template: &'a Template,
    /// Labels predicted from the zone, which differ between nodes for good reason.
    pub zonal: &'a BTreeSet<Name>,
    /// With those of earlier launch configurations.
    pub pools: &'a Pools,
}

impl<'a> Predicted<'a> {
    pub fn label(self, key: &Name) -> Option<&'a Name> {
        self.template.labels.0.get(key).map(|fact| &fact.value)
    }

    pub fn has_label(self, key: &Name) -> bool {
        self.label(key).is_some() || self.zonal.contains(key)
    }

    pub fn amount(self, resource: &Name) -> Option<Quantity> {
        (self.template.allocatable.0.get(resource)).map(|fact| fact.value)
    }
}

/// Whether a plugin reports the resource, late and perhaps in steps. The kubelet's own have no domain.
pub(super) fn is_device(resource: &str) -> bool {
    resource.contains('/')
}

/// A device plugin may report its devices a few at a time. A count of addresses is set once.
pub(super) fn comes_in_steps(resource: &str) -> bool {
    is_device(resource) && !keys::is_address_count(resource)
}

/// Memory and disk differ a little from one boot to the next.
pub(super) fn is_close(amount: Quantity, other: Quantity) -> bool {
    amount == other || (0.99..=1.01).contains(&amount.share_of(other))
}

impl Learned {
    pub fn knows_label(&self, key: &Name) -> bool {
        self.labels.contains_key(key)
            || self.zone_keys.contains(key)
            || self.absent.labels.contains(key)
    }

    pub fn taints_with<'l>(&'l self, key: &'l Name) -> impl Iterator<Item = &'l Taint> {
        (self.taints.iter().flatten()).filter(move |taint| taint.key == *key)
    }

    pub fn facts(&self) -> BTreeSet<FactKey> {
        let labels = (self.labels.keys())
            .chain(&self.zone_keys)
            .chain(&self.absent.labels);
        let taints =
            (self.taints.iter().flatten().map(|taint| &taint.key)).chain(&self.absent.taints);
        let resources = self.allocatable.keys().chain(&self.absent.resources);
        (labels.cloned().map(FactKey::Label))
            .chain(taints.cloned().map(FactKey::Taint))
            .chain(resources.cloned().map(FactKey::Resource))
            .chain(self.pools.keys().cloned().map(FactKey::Driver))
            .collect()
    }

    /// Whether the other lesson says the same as this one does.
    pub fn agrees(&self, other: &Self, fact: &FactKey) -> bool {
        match fact {
            FactKey::Label(key) => {
                other.knows_label(key)
                    && self.labels.get(key) == other.labels.get(key)
                    && self.zone_keys.contains(key) == other.zone_keys.contains(key)
            }
            FactKey::Taint(key) => {
                self.taints_with(key).eq(other.taints_with(key))
                    && self.absent.taints.contains(key) == other.absent.taints.contains(key)
            }
            FactKey::Driver(name) => {
                let count = |lesson: &Self| lesson.pools.get(name).map(|it| devices::count(it));
                count(self) == count(other)
            }
            FactKey::Resource(name) => {
                match (self.allocatable.get(name), other.allocatable.get(name)) {
                    (Some(ours), Some(theirs)) => is_close(*ours, *theirs),
                    (None, None) => other.absent.resources.contains(name),
                    _ => false,
                }
            }
        }
    }

    /// Whether the fact could keep a pod waiting that the prediction, or an earlier node, would take.
    pub fn is_limit(&self, fact: &FactKey, predicted: &Template) -> bool {
        match fact {
            FactKey::Label(key) => {
                let declared =
                    (predicted.labels.0.get(key)).filter(|fact| fact.source >= Source::UserData);
                self.absent.labels.contains(key)
                    || (declared.zip(self.labels.get(key)))
                        .is_some_and(|(fact, real)| fact.value != *real)
            }
            FactKey::Taint(key) => (self.taints_with(key))
                .any(|real| predicted.taints.iter().all(|taint| taint.value != *real)),
            FactKey::Driver(name) => self.lost_pools.contains_key(name),
            FactKey::Resource(name) => {
                let real = self.allocatable.get(name).copied().unwrap_or_default();
                self.lost_devices.contains_key(name)
                    || (predicted.allocatable.0.get(name)).is_some_and(|fact| fact.value > real)
            }
        }
    }

    /// Goes back to the prediction, or to what earlier nodes had.
    pub fn retract(&mut self, fact: &FactKey) {
        match fact {
            FactKey::Label(key) => {
                self.absent.labels.remove(key);
                self.labels.remove(key);
                self.labels.extend(self.lost_labels.remove_entry(key));
            }
            FactKey::Taint(key) => {
                (self.taints.iter_mut())
                    .for_each(|taints| taints.retain(|taint| taint.key != *key));
            }
            FactKey::Driver(name) => {
                self.pools.remove(name);
                let lost = self.lost_pools.remove_entry(name);
                self.pools
                    .extend(lost.filter(|(_, pools)| !pools.is_empty()));
            }
            FactKey::Resource(name) => {
                self.absent.resources.remove(name);
                self.allocatable.remove(name);
                (self.allocatable).extend(self.lost_devices.remove_entry(name));
            }
        }
    }

    /// What may hold for another launch configuration too, with the best that nodes have had.
    /// `older` is the hint so far. A bad image must not wipe out what the one before it showed.
    pub fn as_hint(&self, older: Option<&Self>) -> Self {
        let mut hint = older.cloned().unwrap_or_default();
        hint.labels.extend(
            self.lost_labels
                .clone()
                .into_iter()
                .chain(self.labels.clone()),
        );
        hint.zone_keys.extend(self.zone_keys.iter().cloned());
        for (resource, amount) in self.allocatable.iter().chain(&self.lost_devices) {
            let held = hint.allocatable.entry(resource.clone()).or_default();
            *held = if is_device(resource) {
                (*held).max(*amount)
            } else {
                *amount
            };
        }
        let pools = self
            .pools
            .iter()
            .chain(&self.lost_pools)
            .filter(|(_, it)| !it.is_empty());
        hint.pools
            .extend(pools.map(|(driver, it)| (driver.clone(), it.clone())));
        hint.startup
            .taints
            .extend(self.startup.taints.iter().cloned());
        hint.taints.clone_from(&self.taints);
        hint.absent.taints.clone_from(&self.absent.taints);
        hint
    }

    /// Corrects what depends on the machine type.
    pub fn correct_size(&self, template: &mut Template, daemons: u64) {
        for (resource, amount) in &self.allocatable {
            template
                .allocatable
                .offer(resource.clone(), *amount, Source::Learned);
        }
        // Groups are compared by advertised size, so a predicted capacity stands.
        for (resource, amount) in &self.capacity {
            template.capacity.0.entry(resource.clone()).or_insert(Fact {
                value: *amount,
                source: Source::Learned,
            });
        }
        for (driver, limit) in &self.attach_limits {
            template
                .attach_limits
                .offer(driver.clone(), *limit, Source::Learned);
        }
        if self.absent.daemons == daemons {
            for resource in &self.absent.resources {
                template
                    .allocatable
                    .offer(resource.clone(), Quantity::ZERO, Source::Learned);
            }
        }
    }

    pub fn correct_labels(&self, labels: &mut Facts<Name>, zone: Option<&Name>, daemons: u64) {
        for (key, value) in self.labels_in(zone) {
            labels.offer(key.clone(), value.clone(), Source::Learned);
        }
        if self.absent.daemons == daemons {
            labels.0.retain(|key, _| !self.absent.labels.contains(key));
        }
    }

    pub fn labels_in<'l>(
        &'l self,
        zone: Option<&'l Name>,
    ) -> impl Iterator<Item = (&'l Name, &'l Name)> {
        let mirrored =
            (zone.into_iter()).flat_map(|zone| self.zone_keys.iter().map(move |key| (key, zone)));
        self.labels.iter().chain(mirrored)
    }

    /// A declared taint stands against one node's word, unless that is to be tried.
    pub fn correct_taints(&self, taints: &mut Vec<Fact<Taint>>, on_trial: bool) {
        let real = self.taints.iter().flatten();
        let superseded = |key: &Name| {
            let believed =
                || on_trial || self.supports.get(&FactKey::Taint(key.clone())).nodes != 1;
            (self.absent.taints.contains(key) && believed())
                || self.taints_with(key).next().is_some()
        };
        taints.retain(|predicted| !superseded(&predicted.value.key));
        taints.extend(real.map(|taint| Fact {
            value: taint.clone(),
            source: Source::Learned,
        }));
    }

    fn to_stored(&self) -> v1::Lesson {
        let learned = self.clone();
        v1::Lesson {
            labels: learned.labels,
            zone_keys: learned.zone_keys,
            taints: learned.taints,
            capacity: learned.capacity,
            allocatable: learned.allocatable,
            attach_limits: learned.attach_limits,
            absent: v1::Absent {
                labels: learned.absent.labels,
                resources: learned.absent.resources,
                noted: learned.absent.noted,
                taints: learned.absent.taints,
                daemons: learned.absent.daemons,
            },
            lost_labels: learned.lost_labels,
            lost_devices: learned.lost_devices,
            startup_taints: learned.startup.taints,
            startup_seconds: learned.startup.takes.as_secs(),
            supports: Some(learned.supports.to_stored()),
            pools: stored_pools::store(&learned.pools),
            lost_pools: stored_pools::store(&learned.lost_pools),
            features: learned.features.as_deref().cloned().unwrap_or_default(),
        }
    }

    fn from_stored(stored: v1::Lesson, seen: Time) -> Self {
        Self {
            labels: stored.labels,
            zone_keys: stored.zone_keys,
            taints: stored.taints,
            capacity: stored.capacity,
            allocatable: stored.allocatable,
            attach_limits: stored.attach_limits,
            absent: Absent {
                labels: stored.absent.labels,
                resources: stored.absent.resources,
                noted: stored.absent.noted,
                taints: stored.absent.taints,
                daemons: stored.absent.daemons,
            },
            lost_labels: stored.lost_labels,
            lost_devices: stored.lost_devices,
            pools: stored_pools::restore(stored.pools),
            lost_pools: stored_pools::restore(stored.lost_pools),
            // An earlier release stored none, whatever the node declared.
            features: (!stored.features.is_empty()).then(|| Interned::new(stored.features)),
            startup: Startup {
                taints: stored.startup_taints,
                labels: BTreeSet::new(),
                takes: Duration::from_secs(stored.startup_seconds),
            },
            supports: Supports::from_stored(stored.supports, seen),
        }
    }
}

impl GroupLearned {
    pub fn new(launch: &LaunchId, now: Time) -> Self {
        Self {
            launch: launch.clone(),
            seen: now,
            machines: Lessons::default(),
            earlier: Lessons::default(),
            tested: false,
        }
    }

    /// Keeps as hints what the launch configuration that has ended taught.
    pub fn relaunch(&mut self, launch: &LaunchId) {
        for (machine_type, learned) in std::mem::take(&mut self.machines).iter() {
            self.keep_as_hint(machine_type, learned);
        }
        self.tested = false;
        self.launch = launch.clone();
    }

    pub fn keep_as_hint(&mut self, machine_type: &Name, learned: &Learned) {
        let hint = learned.as_hint(self.earlier.get(machine_type));
        Arc::make_mut(&mut self.earlier).insert(machine_type.clone(), hint);
    }

    /// The hints that no node of this launch configuration has put to the test.
    pub fn untested(&self) -> Lessons {
        match self.tested {
            true => Lessons::default(),
            false => self.earlier.clone(),
        }
    }

    /// Forgets the hinted taints that a node of this launch configuration has come up without.
    pub fn refute_taints(&mut self, is_refuted: impl Fn(&Taint) -> bool) {
        let mut hinted = self
            .earlier
            .values()
            .flat_map(|it| it.taints.iter().flatten());
        if hinted.any(&is_refuted) {
            let hints = Arc::make_mut(&mut self.earlier).values_mut();
            (hints.filter_map(|it| it.taints.as_mut()))
                .for_each(|it| it.retain(|it| !is_refuted(it)));
        }
    }

    pub fn to_stored(&self) -> v1::GroupLessons {
        let store = |lessons: &Lessons| {
            (lessons.iter())
                .map(|(machine_type, learned)| (machine_type.clone(), learned.to_stored()))
                .collect()
        };
        v1::GroupLessons {
            launch: self.launch.clone(),
            seen: self.seen,
            machines: store(&self.machines),
            earlier: store(&self.earlier),
            tested: self.tested,
        }
    }

    pub fn from_stored(stored: v1::GroupLessons) -> Self {
        let seen = stored.seen;
        let restore = |lessons: BTreeMap<Name, v1::Lesson>| {
            let lessons = (lessons.into_iter())
                .map(|(name, lesson)| (name, Learned::from_stored(lesson, seen)));
            Arc::new(lessons.collect())
        };
        Self {
            launch: stored.launch,
            seen,
            machines: restore(stored.machines),
            earlier: restore(stored.earlier),
            tested: stored.tested,
        }
    }
}
