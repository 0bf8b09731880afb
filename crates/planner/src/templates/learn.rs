//! Weighs what nodes came up with.
//!
//! What a node has counts at once, or the same mistake would be bought again. What it lacks counts
//! only after a wait, since drivers and device plugins come late, and only if most recent nodes agree.

use std::collections::BTreeSet;

use plimsoll_model::{Name, Quantity, Resources, Source, Taint, keys};
use plimsoll_simulator::Simulation;

use super::{
    births::Birth,
    learned::{Learned, Lessons, Predicted, comes_in_steps, is_close, is_device},
    sample::{Age, SampleNode},
    support::{FactKey, Support, Supports},
};
use crate::context::Context;
use crate::member;

/// Nodes of one machine type, and what they are held against.
pub(super) struct Samples<'a> {
    pub ctx: &'a Context<'a>,
    pub sim: &'a Simulation<'a>,
    /// Those that exist, oldest first. Not empty.
    pub nodes: &'a [SampleNode<'a>],
    /// Of those and of a few that have gone, oldest first.
    pub births: &'a [&'a Birth],
    pub predicted: Predicted<'a>,
    pub previous: &'a Learned,
    /// The hints from earlier launch configurations.
    pub earlier: &'a Lessons,
    pub overhead: &'a Resources,
    pub daemons: u64,
}

impl<'a> Samples<'a> {
    pub fn learned(&self) -> Learned {
        let mut learned = Learned::default();
        learned.absent.daemons = self.daemons;
        self.learn_startup(&mut learned);
        self.learn_labels(&mut learned);
        self.learn_devices(&mut learned);
        self.learn_allocatable(&mut learned);
        self.learn_capacity(&mut learned);
        self.learn_taints(&mut learned);
        self.learn_absent_taints(&mut learned);
        let support = |fact: FactKey| {
            let showing: Vec<&Birth> = (self.births.iter().copied())
                .filter(|birth| self.shows(birth, &fact, &learned))
                .collect();
            let earlier =
                (learned.agrees(self.previous, &fact)).then(|| self.previous.supports.get(&fact));
            (fact, Support::of(&showing, earlier, self.ctx.now))
        };
        learned.supports = Supports::new(learned.facts().into_iter().map(support).collect());
        learned
    }

    /// Of the nodes that have had time to tell, the newest two with their siblings.
    pub(super) fn recent(&self, can_tell: impl Fn(&Birth) -> bool) -> Vec<&'a Birth> {
        let mut recent: Vec<&Birth> = (self.births.iter().copied())
            .filter(|birth| can_tell(birth))
            .collect();
        if let Some(second) = recent.iter().rev().nth(1).map(|birth| birth.created) {
            recent.retain(|birth| birth.created + member::SIBLINGS >= second);
        }
        recent
    }

    /// Whether most of `recent` show something, and no later node was seen to come up otherwise.
    pub(super) fn agree(
        &self,
        recent: &[&Birth],
        shows: impl Fn(&Birth) -> bool,
        refutes: impl Fn(&Birth) -> bool,
    ) -> bool {
        let showing = || recent.iter().filter(|birth| shows(birth));
        let newest = showing().map(|birth| birth.created).max();
        showing().count() * 2 > recent.len()
            && !(self.births.iter()).any(|birth| {
                birth.watched.is_some() && Some(birth.created) > newest && refutes(birth)
            })
    }

    /// Whether what was found missing before may still be taken to be.
    pub(super) fn absences_stand(&self) -> bool {
        self.previous.absent.daemons == self.daemons
    }

    fn learn_startup(&self, learned: &mut Learned) {
        let lifted = self.births.iter().flat_map(|birth| &birth.lifted);
        learned.startup.taints = lifted
            .chain(&self.previous.startup.taints)
            .chain(self.earlier.values().flat_map(|it| &it.startup.taints))
            .cloned()
            .collect();
        let took = |births: Vec<&Birth>| births.iter().map(|birth| birth.took).max();
        let finished = took(self.recent(|birth| birth.watched.is_some() && birth.age == Age::Old));
        let so_far = took(self.recent(|birth| birth.age < Age::Old));
        learned.startup.takes =
            (finished.unwrap_or(self.previous.startup.takes)).max(so_far.unwrap_or_default());
    }

    fn learn_labels(&self, learned: &mut Learned) {
        let previous = self.previous;
        let keys: BTreeSet<&Name> = (self.births.iter())
            .flat_map(|birth| birth.labels.iter().map(|(key, _)| key))
            .chain(self.predicted.template.labels.0.keys())
            .chain(self.predicted.zonal)
            .chain(previous.labels.keys())
            .chain(&previous.zone_keys)
            .chain(previous.lost_labels.keys())
            .collect();
        let old = self.recent(|birth| birth.age == Age::Old);
        for key in keys {
            let has = |birth: &Birth| birth.labels.get(key).is_some();
            let expected = self.predicted.has_label(key) || previous.knows_label(key);
            let absent = match old.is_empty() {
                true => {
                    previous.absent.labels.contains(key)
                        && self.absences_stand()
                        && !self.births.iter().any(|birth| has(birth))
                }
                false => expected && self.agree(&old, |birth| !has(birth), has),
            };
            if absent {
                learned.absent.labels.insert(key.clone());
                let had = (previous.labels.get(key)).or(previous.lost_labels.get(key));
                let lost = had.filter(|_| !self.predicted.has_label(key));
                (learned.lost_labels).extend(lost.map(|value| (key.clone(), value.clone())));
            } else if !self.predicted.zonal.contains(key) && (expected || self.is_usual(key)) {
                self.learn_value(key, learned);
            }
        }
    }

    /// Whether nodes get this label, which nothing had foretold: all, all but one, or the latest.
    fn is_usual(&self, key: &Name) -> bool {
        let has = |birth: &&&Birth| birth.labels.get(key).is_some();
        let holders = || self.births.iter().filter(has);
        let due =
            (holders().map(|birth| birth.age).max()).map_or(Age::Old, |age| age.max(Age::Settled));
        let lacking = || (self.births.iter()).filter(|birth| birth.age >= due && !has(birth));
        let since = lacking().map(|birth| birth.created).max();
        lacking().count() <= usize::from(holders().count() > 1)
            || holders()
                .filter(|birth| Some(birth.created) > since)
                .count()
                > 1
    }

    fn learn_value(&self, key: &Name, learned: &mut Learned) {
        let before = self.previous.labels.get(key);
        let believed = before.or(self.predicted.label(key));
        let mut holders: Vec<(&Birth, &Name)> = (self.births.iter())
            .filter_map(|birth| Some((*birth, birth.labels.get(key)?)))
            .collect();
        // An add-on may set a label in steps. The kubelet sets its own once.
        holders.retain(|(birth, value)| {
            let unfinished = birth.age < Age::Old
                && birth.first_labels.get(key) != Some(value)
                && believed.is_some_and(|believed| believed != *value);
            (learned.startup.labels).extend(unfinished.then(|| key.clone()));
            !unfinished
        });
        if holders.iter().any(|(birth, _)| birth.is_present()) {
            holders.retain(|(birth, _)| birth.is_present());
        }
        if holders.is_empty() {
            (learned.labels).extend(before.map(|value| (key.clone(), value.clone())));
            (learned.zone_keys).extend(self.previous.zone_keys.get(key).cloned());
            return;
        }
        if (holders.iter()).all(|(birth, value)| birth.zone() == Some(value)) {
            learned.zone_keys.insert(key.clone());
            return;
        }
        // If all but one agree, one of any two has their value.
        let shared = holders.iter().take(2).find(|(_, value)| {
            let others = holders.iter().filter(|(_, other)| other != value).count();
            others <= usize::from(holders.len() > 2 || before == Some(value))
        });
        if let Some((birth, value)) = shared
            && !self.is_own_label(birth, key, value)
            && !self.follows_anyway(key, value)
        {
            learned.labels.insert(key.clone(), (*value).clone());
        }
    }

    fn is_own_label(&self, birth: &Birth, key: &Name, value: &Name) -> bool {
        key == keys::HOSTNAME
            || key == keys::EXCLUDE_FROM_LOAD_BALANCERS
            || (self.ctx.conventions.per_node_labels.iter()).any(|prefix| key.starts_with(prefix))
            || *value == birth.node
            || value == birth.instance.as_str()
    }

    /// Tags can be edited without a new launch configuration, so what they say is worth keeping.
    fn follows_anyway(&self, key: &Name, value: &Name) -> bool {
        (self.predicted.template.labels.0.get(key))
            .is_some_and(|fact| fact.value == *value && fact.source < Source::Tag)
    }

    /// The most that the prediction or any earlier node gives.
    fn hoped_for(&self, resource: &Name) -> Option<Quantity> {
        let previous = self.previous;
        (previous.allocatable.get(resource).copied())
            .max(previous.lost_devices.get(resource).copied())
            .max(self.predicted.amount(resource))
    }

    /// What a node has left of a resource, once it has had time to tell.
    fn amount(&self, birth: &Birth, resource: &Name) -> Option<Quantity> {
        let amount = birth.allocatable.get(resource);
        let is_short = || comes_in_steps(resource) && Some(amount) < self.hoped_for(resource);
        (birth.age == Age::Old || !(amount.is_zero() || is_short()))
            .then(|| (amount - self.overhead.get(resource)).max(Quantity::ZERO))
    }

    fn learn_allocatable(&self, learned: &mut Learned) {
        let previous = self.previous;
        let resources: BTreeSet<&Name> = (self.births.iter())
            .flat_map(|birth| birth.allocatable.iter().map(|(resource, _)| resource))
            .chain(self.predicted.template.allocatable.0.keys())
            .chain(previous.allocatable.keys())
            .chain(previous.lost_devices.keys())
            .collect();
        for resource in resources {
            let expected = self.hoped_for(resource).is_some();
            let recent = self.recent(|birth| self.amount(birth, resource).is_some());
            let mut amounts: Vec<Quantity> = (recent.iter())
                .filter_map(|birth| self.amount(birth, resource))
                .collect();
            // One node with a failed device does not speak for the rest, but the newest can show
            // that a fault has been fixed.
            let newest = (recent.last())
                .filter(|birth| birth.watched.is_some() || !expected)
                .and_then(|birth| self.amount(birth, resource));
            amounts.sort();
            let middle = amounts.len().saturating_sub(usize::from(!expected)) / 2;
            let missed = previous.absent.resources.contains(resource) && self.absences_stand();
            let before = previous.allocatable.get(resource).copied();
            let Some(amount) = (amounts.get(middle).copied().max(newest))
                .or(before)
                .or(missed.then_some(Quantity::ZERO))
            else {
                continue;
            };
            if !amount.is_zero() {
                learned.allocatable.insert(resource.clone(), amount);
            } else if self.is_served_by_devices(resource, learned) {
                continue;
            } else if expected {
                learned.absent.resources.insert(resource.clone());
                learned.absent.noted = previous.absent.noted.or(Some(self.ctx.now));
            }
            let lost = (before.max(previous.lost_devices.get(resource).copied()))
                .filter(|had| is_device(resource) && *had > amount)
                .filter(|had| Some(*had) > self.predicted.amount(resource));
            (learned.lost_devices).extend(lost.map(|had| (resource.clone(), had)));
        }
    }

    /// Later nodes overwrite earlier ones: the newest is most like the next.
    fn learn_capacity(&self, learned: &mut Learned) {
        (learned.attach_limits).clone_from(&self.previous.attach_limits);
        for node in self.nodes.iter().map(|sample| sample.node) {
            let unpredicted = (node.capacity.iter())
                .filter(|(resource, _)| !self.predicted.template.capacity.0.contains_key(resource));
            (learned.capacity)
                .extend(unpredicted.map(|(resource, amount)| (resource.clone(), amount)));
            let drivers = self
                .ctx
                .cluster
                .csi_nodes
                .get(&node.name)
                .into_iter()
                .flatten();
            learned.attach_limits.extend(
                drivers.filter_map(|driver| Some((driver.name.clone(), driver.attach_limit?))),
            );
        }
    }

    /// Whether the node has had time to lose this taint, or runs pods without it.
    fn can_tell_of(birth: &Birth, key: &Name, learned: &Learned) -> bool {
        match birth.has_taint(key) {
            true if learned.startup.taints.contains(key) => {
                birth.taints_final && birth.age == Age::Old
            }
            true => birth.taints_final,
            false => birth.taints_final || birth.used,
        }
    }

    fn learn_taints(&self, learned: &mut Learned) {
        let before = self.previous.taints.as_ref();
        let seen: BTreeSet<&Taint> = (self.births.iter().flat_map(|birth| &birth.taints))
            .chain(before.into_iter().flatten())
            .collect();
        let lasts = |taint: &&Taint| {
            let can_tell = |birth: &Birth| Self::can_tell_of(birth, &taint.key, learned);
            let has = |birth: &Birth| birth.taints.contains(taint);
            let known = before.is_some_and(|before| before.contains(*taint));
            let recent = self.recent(can_tell);
            // Of nodes that were old when first seen, some may have been tainted since they came.
            let doubtful = || {
                (self.births.iter())
                    .any(|birth| birth.watched.is_none() && can_tell(birth) && !has(birth))
                    && recent.iter().any(|birth| birth.watched.is_none())
            };
            let never_had = |birth: &Birth| {
                can_tell(birth) && !has(birth) && !birth.lifted.contains(&taint.key)
            };
            match recent.is_empty() {
                true => known,
                false => self.agree(&recent, has, never_had) && (known || !doubtful()),
            }
        };
        let mut taints: BTreeSet<Taint> = seen.into_iter().filter(lasts).cloned().collect();
        // A declared taint that every node has been given is how a group is set aside.
        let declared = self
            .predicted
            .template
            .taints
            .iter()
            .map(|fact| &fact.value);
        let on_all = |taint: &&Taint| {
            !learned.startup.taints.contains(&taint.key)
                && (self.nodes.iter()).all(|sample| sample.node.taints.contains(taint))
                && (self.nodes.iter()).any(|sample| sample.age > Age::Fresh)
        };
        taints.extend(declared.filter(on_all).cloned());
        let settled = before.is_some() || self.births.iter().any(|birth| birth.taints_final);
        learned.taints = (settled || !taints.is_empty()).then_some(taints);
    }

    fn learn_absent_taints(&self, learned: &mut Learned) {
        let declared = self.predicted.template.taints.iter();
        let is_absent = |key: &&Name| {
            let can_tell = |birth: &Birth| Self::can_tell_of(birth, key, learned);
            let recent = self.recent(can_tell);
            let has = |birth: &Birth| can_tell(birth) && birth.has_taint(key);
            learned.taints_with(key).next().is_none()
                && match recent.is_empty() {
                    true => self.previous.absent.taints.contains(*key),
                    false => self.agree(&recent, |birth| !has(birth), has),
                }
        };
        learned.absent.taints = (declared.map(|fact| &fact.value.key))
            .filter(is_absent)
            .cloned()
            .collect();
    }

    fn shows(&self, birth: &Birth, fact: &FactKey, learned: &Learned) -> bool {
        match fact {
            FactKey::Label(key) => match birth.labels.get(key) {
                Some(value) => {
                    learned.labels.get(key) == Some(value) || learned.zone_keys.contains(key)
                }
                None => birth.age == Age::Old && learned.absent.labels.contains(key),
            },
            FactKey::Taint(key) => {
                Self::can_tell_of(birth, key, learned)
                    && birth.has_taint(key) != learned.absent.taints.contains(key)
            }
            FactKey::Driver(name) => match learned.pools.get(name).is_some_and(Vec::is_empty) {
                true => birth.age == Age::Old && !birth.drivers.contains(name),
                false => birth.drivers.contains(name),
            },
            FactKey::Resource(name) => self.amount(birth, name).is_some_and(|amount| {
                is_close(
                    amount,
                    learned.allocatable.get(name).copied().unwrap_or_default(),
                )
            }),
        }
    }
}
