//! What comes of a simulation.

use std::{collections::HashMap, fmt, time::Duration};

use plimsoll_model::{GoDuration, Printable};
use serde::Serialize;

use super::{Figures, Sample};
use crate::{Actor, Coverage, Line, Verdict};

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

impl Run {
    /// The timeline, in which a line that keeps coming between two of the scenario's steps is given once.
    pub fn folded_timeline(&self) -> Vec<Line> {
        const FOLDED_FROM: usize = 3;
        let mut folded = Vec::new();
        for part in self
            .timeline
            .chunk_by(|_, next| next.actor != Actor::Scenario)
        {
            let mut times = HashMap::<&str, Vec<f64>>::new();
            part.iter()
                .for_each(|line| times.entry(&line.text).or_default().push(line.seconds));
            for line in part {
                match times.get(line.text.as_str()).map(Vec::as_slice) {
                    None => {}
                    Some(all @ [first, .., last]) if all.len() >= FOLDED_FROM => {
                        let span = GoDuration(Duration::from_secs((last - first) as u64));
                        let text = format!("{} ({} times in {span})", line.text, all.len());
                        times.remove(line.text.as_str());
                        folded.push(Line { text, ..*line });
                    }
                    Some(_) => folded.push(line.clone()),
                }
            }
        }
        folded
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", Printable(&self.name))?;
        (self.description.lines()).try_for_each(|line| writeln!(f, "{}", Printable(line)))?;
        writeln!(f)?;
        self.folded_timeline()
            .iter()
            .try_for_each(|line| writeln!(f, "{}", Printable(line)))?;
        writeln!(f, "\n{}", self.figures)?;
        if self.verdict.passed() {
            return write!(
                f,
                "PASS {}: every promise kept and every expectation met",
                Printable(&self.name)
            );
        }
        write!(f, "FAIL {}", Printable(&self.name))?;
        self.verdict
            .failures
            .iter()
            .try_for_each(|failure| write!(f, "\n  {}", Printable(failure)))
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
