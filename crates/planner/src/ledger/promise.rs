//! Which pods a group's arriving nodes were bought for, and whether such purchases have helped.
//!
//! Packing the same pods twice need not give the same answer. Without this, a second packing could
//! leave pods over and buy for them again.

use std::{collections::BTreeMap, time::Duration};

use plimsoll_model::{Hindrance, LaunchId, Name, Setback, Time};
use serde::{Deserialize, Serialize};

use crate::HealthSettings;

/// The Lease must stay small. A restart forgets the rest, and packs them afresh.
const MAX_STORED: usize = 32;
/// How often the cloud gets to pick a machine type for pods that only some types fit.
const TYPE_ATTEMPTS: u32 = 2;

/// Names a class of pods in a way that outlasts a restart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Fingerprint(pub u32);

/// How sure a purchase is to help.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Odds {
    Sure,
    /// It depends on the zone that the node lands in.
    Zone,
    /// It depends on the machine type that the cloud picks.
    MachineType,
}

/// Why an idle node does not take the pods that it was bought for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Miss {
    /// It depends on where other pods are, or the node is of an earlier launch configuration.
    Passing,
    Lasting,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Promises {
    #[serde(serialize_with = "first_few")]
    classes: BTreeMap<Fingerprint, Promise>,
    launch: Option<LaunchId>,
    /// How many nodes were arriving after the last purchase, while none has landed or failed since.
    intact: Option<u32>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Promise {
    pods: u32,
    odds: Odds,
    /// When nodes were last bought, until that purchase has been judged.
    bought: Option<Time>,
    misses: u32,
    held_until: Option<Time>,
}

fn first_few<S: serde::Serializer>(
    all: &BTreeMap<Fingerprint, Promise>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(all.iter().take(MAX_STORED))
}

impl Promises {
    pub fn is_empty(&self) -> bool {
        self.classes.is_empty()
    }

    pub fn pods(&self, class: Fingerprint) -> u32 {
        self.classes.get(&class).map_or(0, |promise| promise.pods)
    }

    /// Whether nothing has happened that could make the purchase too small.
    pub fn is_intact(&self) -> bool {
        self.intact.is_some()
    }

    /// Whether nodes that were bought at these odds are still arriving.
    pub fn is_awaiting(&self, odds: Odds) -> bool {
        self.classes
            .values()
            .any(|promise| promise.pods > 0 && promise.odds == odds)
    }

    pub fn make(&mut self, class: Fingerprint, pods: u32, odds: Odds, now: Time) {
        let promise = self.classes.entry(class).or_insert(Promise {
            pods: 0,
            odds,
            bought: None,
            misses: 0,
            held_until: None,
        });
        *promise = Promise {
            pods: promise.pods.saturating_add(pods),
            odds,
            bought: Some(now),
            held_until: None,
            ..*promise
        };
    }

    /// Part of what was promised has landed or failed. Only these pods have seats on the rest.
    pub fn recount(&mut self, seated: impl Iterator<Item = (Fingerprint, u32)>) {
        // Pods that hope for a machine type have no seat until it shows.
        let seatable = |promise: &&mut Promise| promise.odds != Odds::MachineType;
        self.classes
            .values_mut()
            .filter(seatable)
            .for_each(|promise| promise.pods = 0);
        for (class, pods) in seated {
            if let Some(promise) = self.classes.get_mut(&class).filter(seatable) {
                promise.pods += pods;
            }
        }
    }

    /// Closes a round of purchases, after which so many nodes are arriving.
    pub fn seal(&mut self, launch: &LaunchId, arriving: u32) {
        self.launch = Some(launch.clone());
        self.intact = Some(arriving);
    }

    /// Something failed, so pods that find no room on what is coming are free to go elsewhere.
    pub fn release(&mut self) {
        self.intact = None;
    }

    pub fn review(&mut self, launch: &LaunchId, arriving: u32) {
        if self
            .launch
            .as_ref()
            .is_some_and(|made_under| made_under != launch)
        {
            *self = Self::default();
        }
        self.intact = self.intact.filter(|expected| arriving >= *expected);
        if arriving == 0 {
            self.classes
                .values_mut()
                .for_each(|promise| promise.pods = 0);
        }
    }

    /// Forgets classes that no longer have a pod pending.
    pub fn keep_only(&mut self, pending: impl Fn(Fingerprint) -> bool) {
        self.classes.retain(|class, _| pending(*class));
        if self.classes.is_empty() {
            *self = Self::default();
        }
    }

    /// When the purchase for this class was made, if it is still to be judged.
    pub fn unjudged(&self, class: Fingerprint) -> Option<Time> {
        self.classes.get(&class)?.bought
    }

    /// The purchase has landed, a node of it stands idle, and pods of the class are still without room.
    pub fn missed(&mut self, class: Fingerprint, miss: Miss, health: &HealthSettings, now: Time) {
        let Some(promise) = self.classes.get_mut(&class) else {
            return;
        };
        let hold = match promise.odds {
            Odds::Zone => health.ever_longer(promise.misses),
            Odds::Sure if miss == Miss::Passing => health.ever_longer(promise.misses),
            Odds::MachineType if promise.misses.saturating_add(1) < TYPE_ATTEMPTS => Duration::ZERO,
            Odds::MachineType | Odds::Sure => health.backoff_reset,
        };
        *promise = Promise {
            bought: None,
            misses: promise.misses.saturating_add(1),
            held_until: Some(now + hold),
            ..*promise
        };
    }

    /// Why the group is not tried for this class again yet, and until when.
    pub fn hold(
        &self,
        class: Fingerprint,
        fitting: impl FnOnce() -> Vec<Name>,
        now: Time,
    ) -> Option<(Time, Hindrance)> {
        let promise = self.classes.get(&class)?;
        let until = promise.held_until.filter(|until| *until > now)?;
        let hindrance = match promise.odds {
            Odds::Sure => Hindrance::DidNotHelp { until },
            Odds::Zone => Hindrance::BackedOff {
                until,
                cause: Setback::ZoneMissed,
            },
            Odds::MachineType => Hindrance::SomeTypesOnly { fitting: fitting() },
        };
        Some((until, hindrance))
    }
}
