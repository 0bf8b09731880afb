//! How much evidence stands behind each learned fact, and when it is tested again.

use std::{collections::BTreeMap, time::Duration};

use plimsoll_model::{Name, Time};

use super::births::Birth;
use crate::{settings::HealthSettings, stored::v1};

/// Nodes made closer together than this may have met the same passing trouble.
const SAME_LAUNCH: Duration = Duration::from_mins(3);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum FactKey {
    Resource(Name),
    Taint(Name),
    Label(Name),
    /// The devices of a DRA driver.
    Driver(Name),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Support {
    /// Zero where an earlier release stored the fact, as it did not count.
    pub nodes: u32,
    /// On how many separate occasions they were launched.
    pub launches: u32,
    /// When the newest of them was created.
    pub newest: Time,
    /// When that one showed it.
    pub confirmed: Time,
}

impl Support {
    /// `earlier` is what stood behind the same fact before.
    pub fn of(showing: &[&Birth], earlier: Option<Self>, now: Time) -> Self {
        let newest = showing.iter().map(|birth| birth.created).max();
        let Some(earlier) = earlier else {
            // Nodes that were old when first seen have each stood for a while.
            let unwatched = showing.iter().filter(|birth| birth.watched.is_none());
            return Self {
                nodes: (showing.len() as u32).max(1),
                launches: (unwatched.count() as u32).max(1),
                newest: newest.unwrap_or_default(),
                confirmed: now,
            };
        };
        let added = (showing.iter())
            .filter(|birth| birth.created > earlier.newest)
            .count() as u32;
        let nodes = (earlier.nodes.saturating_add(added)).max(showing.len() as u32);
        match newest.filter(|_| added > 0) {
            Some(newest) => Self {
                nodes,
                launches: (earlier.launches)
                    .saturating_add((newest > earlier.newest + SAME_LAUNCH).into()),
                newest,
                confirmed: now,
            },
            None => Self { nodes, ..earlier },
        }
    }

    /// From then on, a pod that only this fact keeps waiting gets one node.
    pub fn next_test(self, health: &HealthSettings) -> Time {
        self.confirmed + health.ever_longer(self.launches.saturating_sub(1))
    }
}

/// For each fact of one lesson. Most have the same, which is kept once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Supports {
    usual: Support,
    others: BTreeMap<FactKey, Support>,
}

impl Supports {
    pub fn new(mut all: BTreeMap<FactKey, Support>) -> Self {
        let mut counts = BTreeMap::<Support, usize>::new();
        (all.values()).for_each(|support| *counts.entry(*support).or_default() += 1);
        let usual = (counts.into_iter().max_by_key(|(_, count)| *count))
            .map(|(support, _)| support)
            .unwrap_or_default();
        all.retain(|_, support| *support != usual);
        Self { usual, others: all }
    }

    pub fn get(&self, fact: &FactKey) -> Support {
        self.others.get(fact).copied().unwrap_or(self.usual)
    }

    pub fn to_stored(&self) -> v1::Supports {
        let store = |support: &Support| v1::Support {
            nodes: support.nodes,
            launches: support.launches,
            newest: support.newest,
            confirmed: support.confirmed,
        };
        let mut stored = v1::Supports {
            usual: store(&self.usual),
            ..v1::Supports::default()
        };
        for (fact, support) in &self.others {
            let (of_kind, name) = match fact {
                FactKey::Resource(name) => (&mut stored.resources, name),
                FactKey::Taint(name) => (&mut stored.taints, name),
                FactKey::Label(name) => (&mut stored.labels, name),
                FactKey::Driver(name) => (&mut stored.drivers, name),
            };
            of_kind.insert(name.clone(), store(support));
        }
        stored
    }

    /// A lesson without any is from an earlier release, and was last `seen` on a node then.
    pub fn from_stored(stored: Option<v1::Supports>, seen: Time) -> Self {
        let restore = |stored: v1::Support| Support {
            nodes: stored.nodes,
            launches: stored.launches,
            newest: stored.newest,
            confirmed: stored.confirmed,
        };
        let Some(stored) = stored else {
            let usual = Support {
                nodes: 0,
                launches: 1,
                newest: seen,
                confirmed: seen,
            };
            let others = BTreeMap::new();
            return Self { usual, others };
        };
        let keyed = |all: BTreeMap<Name, v1::Support>, key: fn(Name) -> FactKey| {
            (all.into_iter()).map(move |(name, stored)| (key(name), restore(stored)))
        };
        Self {
            usual: restore(stored.usual),
            others: keyed(stored.resources, FactKey::Resource)
                .chain(keyed(stored.taints, FactKey::Taint))
                .chain(keyed(stored.labels, FactKey::Label))
                .chain(keyed(stored.drivers, FactKey::Driver))
                .collect(),
        }
    }
}
