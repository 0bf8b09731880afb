//! Playing one scenario, and keeping the evidence.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use plimsoll_scenario::Scenario;

use super::results::Row;
use crate::replay::{self, Outcome};
use crate::rig::{Deployment, Rig};

/// A scenario, and how Plimsoll is deployed for it on kind or reaches the cloud on the local rig.
pub(super) struct Case {
    pub scenario: Scenario,
    pub deployment: Deployment,
    pub through_plugin: bool,
}

impl Case {
    pub(super) fn name(&self) -> String {
        match self.deployment {
            _ if self.through_plugin => format!("{} (externalgrpc)", self.scenario.name),
            Deployment::Chart => self.scenario.name.clone(),
            Deployment::DropIn => format!("{} (drop-in)", self.scenario.name),
        }
    }

    /// Plays it, and saves the evidence into `folder` if that is to be kept.
    pub(super) async fn play(
        &self,
        mut rig: impl Rig,
        evidence: &Evidence,
        folder: &Path,
    ) -> Result<Outcome> {
        let outcome = replay::play(&self.scenario, &mut rig, folder).await;
        let passed = outcome
            .as_ref()
            .is_ok_and(|outcome| outcome.failures.is_empty());
        if (!passed || evidence.keep_passed)
            && let Err(error) = rig.save_evidence().await
        {
            eprintln!("{}: some evidence is missing: {error:#}", self.name());
        }
        outcome
    }
}

/// The folders that hold what is known about each case.
pub(crate) struct Evidence {
    pub root: PathBuf,
    pub keep_passed: bool,
}

impl Evidence {
    /// Runs `attempt` with an empty folder, and reports on it. An error fails this case alone.
    pub(crate) async fn record(
        &self,
        name: String,
        attempt: impl AsyncFnOnce(&Path) -> Result<Outcome>,
    ) -> Row {
        eprintln!("{name}: started");
        let start = Instant::now();
        let words: Vec<_> = name
            .split(|c: char| !c.is_alphanumeric() && c != '-')
            .filter(|word| !word.is_empty())
            .collect();
        let folder = self.root.join(format!("{}.logs", words.join(".")));
        // What an earlier run left would be mistaken for this run's.
        let _ = fs::remove_dir_all(&folder);
        let outcome = match fs::create_dir(&folder) {
            Ok(()) => attempt(&folder).await,
            Err(error) => Err(error).context(format!("cannot create {}", folder.display())),
        };
        let (cloud, failures) = match outcome {
            Ok(outcome) => (outcome.served_by, outcome.failures),
            Err(error) => ("-", vec![format!("{error:#}")]),
        };
        let row = Row {
            name,
            cloud,
            time: start.elapsed(),
            failures,
            folder,
        };
        if row.passed() && !self.keep_passed {
            let _ = fs::remove_dir_all(&row.folder);
        }
        eprintln!("{row}");
        row
    }
}
