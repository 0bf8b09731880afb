//! What the checker finds.

use std::{collections::BTreeMap, fmt};

use plimsoll_model::{GoDuration, Time};
use serde::Serialize;

/// The first seven promises. Programs match on this enum, so it cannot gain the other two: a breach
/// of one of those is filed under the nearest of these, and its message names it.
#[doc(alias = "Invariant")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Promise {
    NoBusyVictim,
    BuysOnce,
    BuysWhatHelps,
    PodsHaveSomewhereToGo,
    TroubleStaysInItsGroup,
    EveryWaitHasAReason,
    ActsOnlyWhenEntitled,
}

impl fmt::Display for Promise {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::NoBusyVictim => "it never lets the cloud choose a busy victim",
            Self::BuysOnce => "it buys once",
            Self::BuysWhatHelps => "it buys only what helps, and tries all that could",
            Self::PodsHaveSomewhereToGo => "a removed node's pods have somewhere to go",
            Self::TroubleStaysInItsGroup => "one group's trouble stays in that group",
            Self::EveryWaitHasAReason => "every wait has a reason",
            Self::ActsOnlyWhenEntitled => {
                "it acts only when entitled to, and looks before terminating a node"
            }
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Failure {
    /// From the start of the run.
    pub at: GoDuration,
    /// `None` for an expectation of the scenario.
    pub promise: Option<Promise>,
    pub message: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.promise {
            Some(promise) => write!(f, "at {}, broke \"{promise}\": {}", self.at, self.message),
            None => write!(f, "at {}, {}", self.at, self.message),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Verdict {
    /// In order of time.
    pub failures: Vec<Failure>,
}

impl Verdict {
    pub fn passed(&self) -> bool {
        self.failures.is_empty()
    }

    pub fn broke(&self, promise: Promise) -> bool {
        self.failures
            .iter()
            .any(|failure| failure.promise == Some(promise))
    }
}

/// How much of what Plimsoll did was held against the promises with no excuse.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Coverage {
    pub purchases: u64,
    pub purchases_excused: u64,
    /// Those that it asked for, and those that AWS chose after a write of Plimsoll's.
    pub terminations: u64,
    pub terminations_excused: u64,
    /// How many each fault accounts for, by its name in a scenario file.
    pub excuses: BTreeMap<String, u64>,
}

impl Coverage {
    pub fn add(&mut self, other: &Self) {
        self.purchases += other.purchases;
        self.purchases_excused += other.purchases_excused;
        self.terminations += other.terminations;
        self.terminations_excused += other.terminations_excused;
        for (fault, count) in &other.excuses {
            *self.excuses.entry(fault.clone()).or_default() += count;
        }
    }

    /// The smaller of the shares of purchases and of terminations that were judged, from 0 to 1.
    pub fn share_judged(&self) -> f64 {
        share(self.purchases, self.purchases_excused)
            .min(share(self.terminations, self.terminations_excused))
    }
}

fn share(all: u64, excused: u64) -> f64 {
    1.0 - excused as f64 / all.max(1) as f64
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "judged {:.2}% of {} scale-ups and {:.2}% of {} terminations",
            100.0 * share(self.purchases, self.purchases_excused),
            self.purchases,
            100.0 * share(self.terminations, self.terminations_excused),
            self.terminations
        )?;
        let mut separator = "; excused by";
        for (fault, count) in &self.excuses {
            write!(f, "{separator} {fault} {count}")?;
            separator = ",";
        }
        Ok(())
    }
}

/// Ends the message of a breach of the eighth promise.
pub(super) const COSTS_LITTLE: &str = "(promise 8: being wrong costs little)";
/// Ends the message of a breach of the ninth.
pub(super) const NOT_FOR_EVER: &str = "(promise 9: nothing is for ever)";

/// A promise that was broken, and how.
pub(super) type Violation = (Promise, String);

pub(super) struct Findings {
    origin: Time,
    pub failures: Vec<Failure>,
    pub coverage: Coverage,
}

impl Findings {
    /// One fault tends to break a promise over and over.
    const MOST_OF_A_KIND: usize = 3;

    pub fn new(origin: Time) -> Self {
        Self {
            origin,
            failures: Vec::new(),
            coverage: Coverage::default(),
        }
    }

    pub fn add(&mut self, at: Time, promise: Option<Promise>, message: String) {
        let manner = |message: &str| message.split(' ').take(2).collect::<String>();
        let earlier = self
            .failures
            .iter()
            .filter(|it| it.promise == promise && manner(&it.message) == manner(&message));
        if promise.is_none() || earlier.count() < Self::MOST_OF_A_KIND {
            self.failures.push(Failure {
                at: GoDuration(at.since(self.origin)),
                promise,
                message,
            });
        }
    }

    pub fn accuse(&mut self, at: Time, (promise, message): Violation) {
        self.add(at, Some(promise), message);
    }

    pub fn excuse_purchase(&mut self, fault: &str) {
        self.coverage.purchases_excused += 1;
        *self.coverage.excuses.entry(fault.into()).or_default() += 1;
    }

    pub fn excuse_termination(&mut self, fault: &str) {
        self.coverage.terminations_excused += 1;
        *self.coverage.excuses.entry(fault.into()).or_default() += 1;
    }
}
