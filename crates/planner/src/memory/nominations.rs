//! Which pods a group's upcoming nodes were bought for, and whether such purchases have helped.
//!
//! Packing the same pods twice need not give the same answer. Without this, a second packing could
//! leave pods over and buy for them again.

use std::{collections::BTreeMap, time::Duration};

use plimsoll_model::{Hindrance, LaunchId, Name, Node, Setback, Time};

use crate::settings::HealthSettings;

/// How often the cloud gets to pick a machine type for pods that only some types fit.
const TYPE_ATTEMPTS: u32 = 2;
/// How often it gets to for all classes together.
const GROUP_TYPE_ATTEMPTS: u32 = 4;
/// How many nodes in a row are tried with no wait.
const RETRIES: u32 = 2;

/// Names a class of pods in a way that outlasts a restart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fingerprint(pub u32);

/// How sure a purchase is to help.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Certainty {
    Sure,
    /// It depends on the zone that the node lands in.
    Zone,
    /// It depends on the machine type that the cloud picks.
    MachineType,
}

/// Why a new node does not take the pods that it was bought for.
#[derive(Clone, Copy)]
pub(crate) enum Miss<'a> {
    /// It is in another zone or of another type, it depends on where other pods are, or the node is
    /// of an earlier launch configuration.
    Passing,
    /// The next would refuse them too. The node is named if it is at fault by itself.
    Refused(Option<&'a Node>),
    /// The same, but the template has since learned why, and so keeps them away itself.
    Learned,
}

/// Why the next node may help, although the last did not help.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Doubt {
    None,
    /// Others of its launch configuration work.
    Chance,
    /// Some of them in other zones. While the faulty node fills its own, the next may land there.
    Zone,
    /// It used up an older instance of a warm pool, or another zone's turn.
    Nearer,
    /// A launch failed, so the cloud used other zones than it would have.
    Shortage,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Nominations {
    pub(super) classes: BTreeMap<Fingerprint, Nomination>,
    pub(super) launch: Option<LaunchId>,
    /// How many nodes were upcoming after the last purchase, while none has landed or failed since.
    pub(super) intact: Option<u32>,
    /// A write has added fewer nodes than the pods were counted on. It is not stored.
    pub(super) is_overcounted: bool,
    /// The last node that refused its pods. It counts against the group for every other class that it
    /// would refuse, or each new workload would buy its own useless nodes.
    pub(super) faulty: Option<Box<(Node, Refusals)>>,
    /// Nodes that came with it in other zones were sound, so it counts only against its own.
    pub(super) fault_is_zonal: bool,
}

#[derive(Clone, PartialEq)]
pub(super) struct Nomination {
    pub(super) pods: u32,
    pub(super) certainty: Certainty,
    /// The nodes were bought in the hope that they are better than the template.
    pub(super) guess: bool,
    /// The group's nodes created from then on are still to be judged. It is a Node's timestamp.
    pub(super) bought: Option<Time>,
    pub(super) misses: u32,
    pub(super) held_until: Option<Time>,
    /// When a node last refused the class, until one has helped.
    pub(super) refused: Option<Time>,
    /// What `bought` was then. It is not stored.
    pub(super) judged: Option<Time>,
    /// How many misses since the last wait had none. It is not stored.
    pub(super) retries: u32,
}

impl Nomination {
    fn has_missed_type(&self) -> bool {
        self.certainty == Certainty::MachineType && self.misses > 0 && self.refused.is_none()
    }
}

/// Purchases in a row whose nodes refused their pods. After one, nodes are bought one at a time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Refusals {
    pub held_until: Time,
    pub count: u32,
    pub last: Time,
}

/// Nodes that are being added for a class.
#[derive(Clone, Copy)]
pub(crate) struct Bought {
    pub pods: u32,
    pub certainty: Certainty,
    pub guess: bool,
    /// None of the group's nodes so far was created this late.
    pub from: Time,
}

impl Nominations {
    pub fn is_empty(&self) -> bool {
        self.classes.is_empty() && self.faulty.is_none()
    }

    pub fn pods(&self, class: Fingerprint) -> u32 {
        self.classes
            .get(&class)
            .map_or(0, |nomination| nomination.pods)
    }

    /// Whether nothing has happened that could make the purchase too small.
    pub fn is_intact(&self) -> bool {
        self.intact.is_some()
    }

    /// Whether nodes that were bought with this certainty are still upcoming.
    pub fn is_awaiting(&self, certainty: Certainty) -> bool {
        self.classes
            .values()
            .any(|nomination| nomination.pods > 0 && nomination.certainty == certainty)
    }

    /// Whether a node is being tried in the hope that it is better than the template.
    pub fn is_guessing(&self) -> bool {
        (self.classes.values()).any(|nomination| nomination.guess && nomination.bought.is_some())
    }

    pub fn is_guessing_for(&self, class: Fingerprint) -> bool {
        (self.classes.get(&class))
            .is_some_and(|nomination| nomination.guess && nomination.bought.is_some())
    }

    pub fn make(&mut self, class: Fingerprint, bought: Bought) {
        let nomination = self.classes.entry(class).or_insert(Nomination {
            pods: 0,
            certainty: bought.certainty,
            guess: false,
            bought: None,
            misses: 0,
            held_until: None,
            refused: None,
            judged: None,
            retries: 0,
        });
        *nomination = Nomination {
            pods: nomination.pods.saturating_add(bought.pods),
            certainty: bought.certainty,
            guess: bought.guess,
            // Earlier purchases are still judged, each by its own nodes.
            bought: nomination.bought.or(Some(bought.from)),
            held_until: None,
            judged: None,
            ..*nomination
        };
    }

    /// Part of what was ordered has landed or failed. Only these pods have room on the rest.
    pub fn recount(&mut self, assigned: impl Iterator<Item = (Fingerprint, u32)>) {
        self.is_overcounted = false;
        // Pods that hope for a machine type have no place until it shows.
        let assignable =
            |nomination: &&mut Nomination| nomination.certainty != Certainty::MachineType;
        self.classes
            .values_mut()
            .filter(assignable)
            .for_each(|nomination| nomination.pods = 0);
        for (class, pods) in assigned {
            if let Some(nomination) = self.classes.get_mut(&class).filter(assignable) {
                nomination.pods += pods;
            }
        }
    }

    /// Closes a decision's purchases, after which so many nodes are upcoming.
    pub fn seal(&mut self, launch: &LaunchId, upcoming: u32) {
        self.launch = Some(launch.clone());
        self.intact = Some(upcoming);
    }

    /// Something failed, so pods that find no room on what is coming are free to go elsewhere.
    pub fn release(&mut self) {
        self.intact = None;
    }

    /// A write added too few nodes. Its pods must not go on claiming those that come for other causes.
    pub fn fell_short(&mut self) {
        self.release();
        self.is_overcounted = !self.classes.is_empty();
    }

    pub fn is_overcounted(&self) -> bool {
        self.is_overcounted
    }

    /// A launch into a named zone was not made. Those made before it cannot be said to have missed.
    pub fn cut_short(&mut self) {
        (self.classes.values_mut())
            .filter(|it| it.certainty == Certainty::Zone && !it.guess && it.refused.is_none())
            .for_each(|it| it.bought = None);
    }

    pub fn review(&mut self, launch: &LaunchId, upcoming: u32) {
        if self
            .launch
            .as_ref()
            .is_some_and(|made_under| made_under != launch)
        {
            *self = Self::default();
        }
        self.intact = self.intact.filter(|expected| upcoming >= *expected);
        if upcoming == 0 {
            self.classes
                .values_mut()
                .for_each(|nomination| nomination.pods = 0);
        }
    }

    /// Forgets classes that no longer have a pod pending. `is_used` tells whether a node created from
    /// a given time on runs pods.
    pub fn keep_only(
        &mut self,
        pending: impl Fn(Fingerprint) -> bool,
        is_used: impl Fn(Time) -> bool,
    ) {
        let gone = self.classes.extract_if(.., |class, _| !pending(*class));
        let mut used = false;
        for (_, nomination) in gone {
            used |= self.faulty.is_some()
                && nomination.refused.is_some()
                && nomination.bought.is_some_and(&is_used);
        }
        self.faulty.take_if(|_| used);
        if self.classes.is_empty() {
            self.intact = None;
            self.launch.take_if(|_| self.faulty.is_none());
        }
    }

    /// From when the group's nodes bear on this class, and whether they have been found to miss.
    pub fn to_judge(&self, class: Fingerprint) -> Option<(Time, Certainty, bool)> {
        let nomination = self.classes.get(&class)?;
        let from = nomination.bought.or(nomination.judged)?;
        Some((from, nomination.certainty, nomination.bought.is_none()))
    }

    /// Nothing is left to say of the nodes created before `from`.
    pub fn judged_up_to(&mut self, class: Fingerprint, from: Time) {
        let bought =
            (self.classes.get_mut(&class)).and_then(|nomination| nomination.bought.as_mut());
        bought.into_iter().for_each(|bought| *bought = from);
    }

    /// New nodes run pods of the class.
    pub fn helped(&mut self, class: Fingerprint) {
        let Some(nomination) = self.classes.get_mut(&class) else {
            return;
        };
        nomination.guess = false;
        if nomination.refused.take().is_some() {
            (nomination.misses, nomination.held_until, nomination.judged) = (0, None, None);
            nomination.retries = 0;
            self.faulty = None;
        }
    }

    /// Every new node is of a machine type that the class fits.
    pub fn types_fitted(&mut self) {
        let missed = self.classes.values_mut().filter(|it| it.has_missed_type());
        missed.for_each(|nomination| (nomination.misses, nomination.held_until) = (0, None));
    }

    /// Whether the cloud has lately picked a machine type that pods did not fit.
    pub fn has_missed_type(&self) -> bool {
        self.classes.values().any(Nomination::has_missed_type)
    }

    /// Nodes that were bought for the class have landed, and do not take it. Where there is
    /// doubt that the next would do the same, it is tried at once.
    pub fn missed(
        &mut self,
        class: Fingerprint,
        (miss, doubt): (Miss<'_>, Doubt),
        health: &HealthSettings,
        now: Time,
    ) {
        let Some(nomination) = self.classes.get_mut(&class) else {
            return;
        };
        // One node counts once, however many classes it refuses.
        let earlier = match (miss, self.faulty.as_deref()) {
            (Miss::Refused(Some(_)), Some((_, refusals)))
                if !self.fault_is_zonal || nomination.certainty == Certainty::Zone =>
            {
                (nomination.misses).max(refusals.count - u32::from(refusals.held_until > now))
            }
            _ => nomination.misses,
        };
        let in_same_zone = matches!((miss, self.faulty.as_deref()),
            (Miss::Refused(Some(node)), Some((last, _))) if node.zone() == last.zone());
        let is_retried = !nomination.guess
            && match (doubt, nomination.retries) {
                (Doubt::None | Doubt::Shortage, _) => false,
                (Doubt::Nearer, retries) => retries < RETRIES,
                (Doubt::Chance, retries) => retries == 0 && earlier == 0,
                (Doubt::Zone, retries) => retries == 0 || in_same_zone && retries < RETRIES,
            };
        // The misses between two waits count as one.
        let earlier = earlier.saturating_sub(nomination.retries.min(1));
        let misses = earlier.saturating_add(1);
        let hold = match (miss, nomination.certainty) {
            (Miss::Learned, _) if !nomination.guess => Duration::ZERO,
            (Miss::Passing, Certainty::MachineType) if misses < TYPE_ATTEMPTS => Duration::ZERO,
            (Miss::Passing, Certainty::MachineType) => health.backoff_reset,
            (Miss::Passing, _) if doubt == Doubt::Shortage => health.backoff(earlier),
            _ if is_retried => Duration::ZERO,
            _ => health.ever_longer(earlier),
        };
        let refused = !matches!(miss, Miss::Passing);
        *nomination = Nomination {
            bought: None,
            misses,
            held_until: Some(now + hold),
            refused: refused.then_some(now),
            judged: nomination.bought.filter(|_| refused),
            retries: if is_retried {
                nomination.retries + 1
            } else {
                0
            },
            ..*nomination
        };
        if let Miss::Refused(Some(node)) = miss {
            let refusals = Refusals {
                held_until: now + hold,
                count: misses,
                last: now,
            };
            self.faulty = Some(Box::new((node.clone(), refusals)));
            self.fault_is_zonal = false;
        }
    }

    pub fn refusals(&self, class: Fingerprint) -> Option<Refusals> {
        let nomination = self.classes.get(&class)?;
        let last = nomination.refused?;
        Some(Refusals {
            held_until: nomination.held_until.unwrap_or(last),
            count: nomination.misses,
            last,
        })
    }

    /// The same, if those nodes were bought on a guess.
    pub fn wrong_guesses(&self, class: Fingerprint) -> Option<Refusals> {
        (self.refusals(class)).filter(|_| self.classes[&class].guess)
    }

    pub fn faulty_node(&self) -> Option<&(Node, Refusals)> {
        self.faulty.as_deref()
    }

    /// A node that came with the faulty one, or after it, does not share its fault.
    pub fn saw_sound(&mut self, node: &Node) {
        self.fault_is_zonal |= (self.faulty_node()).is_some_and(|(it, _)| it.zone() != node.zone());
    }

    pub fn fault_is_zonal(&self) -> bool {
        self.fault_is_zonal
    }

    /// Lets the next node be tried at once. The count of misses stays.
    pub fn end_waits(&mut self, now: Time) {
        let classes = self.classes.values_mut().filter(|it| it.refused.is_some());
        let waits = classes.filter_map(|it| it.held_until.as_mut());
        let faulty = self.faulty.as_mut().map(|it| &mut it.1.held_until);
        waits
            .chain(faulty)
            .for_each(|until| *until = now.min(*until));
    }

    /// Forgets a faulty node once nothing has been bought for a long time after it.
    pub fn expire(&mut self, health: &HealthSettings, now: Time) {
        (self.faulty).take_if(|faulty| now >= faulty.1.held_until + health.backoff_reset);
    }

    /// Why the group is not tried for this class again yet, and until when.
    pub fn hold(
        &self,
        (class, certainty): (Fingerprint, Option<Certainty>),
        fitting: impl FnOnce() -> Vec<Name>,
        now: Time,
    ) -> Option<(Time, Hindrance)> {
        let is_held = |it: &&Nomination| it.held_until.is_some_and(|until| until > now);
        let missed = || self.classes.values().filter(|it| it.has_missed_type());
        let nomination = self.classes.get(&class).filter(is_held).or_else(|| {
            let is_spent = certainty == Some(Certainty::MachineType)
                && missed().map(|it| it.misses).sum::<u32>() >= GROUP_TYPE_ATTEMPTS;
            (missed().filter(is_held).min_by_key(|it| it.held_until)).filter(|_| is_spent)
        })?;
        let until = nomination.held_until?;
        let hindrance = match nomination.certainty {
            _ if nomination.refused.is_some() => Hindrance::DidNotHelp { until },
            Certainty::Sure => Hindrance::DidNotHelp { until },
            Certainty::Zone => Hindrance::BackedOff {
                until,
                cause: Setback::ZoneMissed,
            },
            Certainty::MachineType => Hindrance::SomeTypesOnly { fitting: fitting() },
        };
        Some((until, hindrance))
    }
}
