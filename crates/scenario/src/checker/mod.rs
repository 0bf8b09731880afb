//! Holds Plimsoll's promises and a scenario's expectations against what really happened.

use std::fmt;

use jiff::Timestamp;
use plimsoll_model::GoDuration;
use serde::Serialize;

use crate::{History, Scenario, history::Event};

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
                "it acts only when entitled to, and looks before ending a node"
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

/// Judges a run that ended at `end`: the promises, the steps that were missed, and `expect`.
pub fn judge(scenario: &Scenario, history: &History, end: Timestamp) -> Verdict {
    let failure = |at: plimsoll_model::Time, message| Failure {
        at: GoDuration(at.since(history.origin())),
        promise: None,
        message,
    };
    let mut failures = Vec::new();
    for record in history.records() {
        if let Event::Missed(message) = &record.event {
            failures.push(failure(record.at, message.clone()));
        }
    }
    if failures.is_empty() {
        let unmet = history.unmet(end, &scenario.expect);
        failures.extend(
            unmet
                .into_iter()
                .map(|message| failure(end.into(), message)),
        );
    }
    Verdict { failures }
}
