//! What comes of a simulation.

use std::{fmt, time::Duration};

use plimsoll_model::GoDuration;
use serde::Serialize;

use super::{Figures, Sample};
use crate::{Coverage, Line, Verdict};

/// Prints as its timeline, figures and verdict.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Run {
    pub name: String,
    pub description: String,
    pub seed: u64,
    pub verdict: Verdict,
    pub coverage: Coverage,
    pub figures: Figures,
    pub timeline: Vec<Line>,
    pub series: Vec<Sample>,
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.name)?;
        if !self.description.is_empty() {
            writeln!(f, "{}", self.description)?;
        }
        writeln!(f)?;
        self.timeline
            .iter()
            .try_for_each(|line| writeln!(f, "{line}"))?;
        writeln!(f, "\n{}", self.figures)?;
        if self.verdict.passed() {
            return write!(
                f,
                "PASS {}: every promise kept and every expectation met",
                self.name
            );
        }
        write!(f, "FAIL {}", self.name)?;
        self.verdict
            .failures
            .iter()
            .try_for_each(|failure| write!(f, "\n  {failure}"))
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = |seconds: f64| GoDuration(Duration::from_secs(seconds.round() as u64));
        write!(
            f,
            "{} of cluster time: {:.2} node-hours for ${:.2} (lower bound ${:.2}); pods waited {} in all; {} evicted, {} of them workload pods",
            time(self.seconds),
            self.node_hours,
            self.cost,
            self.cost_lower_bound,
            time(self.pod_waiting_seconds),
            self.evictions,
            self.pods_moved
        )
    }
}
