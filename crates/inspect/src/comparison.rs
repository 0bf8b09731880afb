//! `compare`: how one scenario went under several settings.

use std::{collections::BTreeMap, fmt, time::Duration};

use plimsoll_model::GoDuration;
use serde::Serialize;

use crate::text::{counted, dollars, table};

/// A smaller saving is within what another seed would change.
const LEAST_SAVING: f64 = 0.01;
const SUGGESTED: usize = 3;
const SECONDS_IN_MONTH: f64 = 730.0 * 3600.0;

/// One run. Amounts are US dollars.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Outcome {
    /// As `--with` takes them; empty for the scenario's own.
    pub flags: String,
    pub cost: f64,
    pub hourly_cost_at_end: f64,
    pub cost_lower_bound: f64,
    pub node_hours: f64,
    pub pod_waiting_seconds: f64,
    pub pending_at_end: usize,
    /// Evictions, but for those of DaemonSet pods.
    pub pods_moved: u64,
    /// How long the evicted pods of Jobs had run, summed.
    pub discarded_work_seconds: f64,
    pub cost_by_group: BTreeMap<String, f64>,
    /// Steps of the timeline that could not be played, and the like.
    pub notes: Vec<String>,
    /// The second of each change, and the cost an hour and the pending pods from then on.
    #[serde(skip)]
    pub series: Vec<(f64, f64, usize)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Comparison {
    pub name: String,
    pub seconds: f64,
    /// What the cluster cost while it was recorded.
    pub recorded_cost: Option<f64>,
    /// The scenario's own flags come first.
    pub runs: Vec<Outcome>,
    /// The flags of the best few runs, if they were asked for.
    pub suggestions: Option<Vec<String>>,
}

impl Outcome {
    pub(crate) fn label(&self) -> &str {
        if self.flags.is_empty() {
            "(its own flags)"
        } else {
            &self.flags
        }
    }

    /// Pods that never ran cost nothing, so such a run only looks cheap.
    fn starves_pods(&self, own: &Self) -> bool {
        const SLACK_SECONDS: f64 = 300.0;
        // At any moment a few pods wait for a node that is booting, so those alone prove nothing.
        let factor = if self.pending_at_end > own.pending_at_end {
            1.5
        } else {
            4.0
        };
        self.pod_waiting_seconds > (own.pod_waiting_seconds + SLACK_SECONDS) * factor
    }
}

impl Comparison {
    /// The runs that save money and still serve the pods, cheapest first. One that adds flags to a
    /// run that is nearly as cheap is left out.
    pub fn savers(&self) -> Vec<&Outcome> {
        let Some((own, others)) = self.runs.split_first() else {
            return Vec::new();
        };
        let margin = own.cost * LEAST_SAVING;
        let mut savers: Vec<_> = (others.iter())
            .filter(|it| {
                it.cost < own.cost - margin
                    && !it.starves_pods(own)
                    && it.notes.len() <= own.notes.len()
            })
            .collect();
        savers.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        let includes = |long: &Outcome, short: &Outcome| {
            long.flags != short.flags
                && short
                    .flags
                    .split(' ')
                    .all(|flag| long.flags.split(' ').any(|it| it == flag))
        };
        let is_needless = |it: &Outcome| {
            savers
                .iter()
                .any(|short| includes(it, short) && short.cost < it.cost + margin)
        };
        savers
            .iter()
            .copied()
            .filter(|it| !is_needless(it))
            .collect()
    }

    pub fn suggest(&mut self) {
        let best = self.savers().into_iter().take(SUGGESTED);
        self.suggestions = Some(best.map(|it| it.flags.clone()).collect());
    }

    pub(crate) const HEADS: [&'static str; 7] = [
        "Flags",
        "Cost",
        "Change",
        "An hour at end",
        "Waiting",
        "Pods moved",
        "Lower bound",
    ];

    pub(crate) fn rows(&self) -> Vec<[String; 7]> {
        let own = self.runs.first().map_or(0.0, |own| own.cost);
        let row = |(place, run): (usize, &Outcome)| {
            let change = (place > 0 && own > 0.0)
                .then(|| format!("{:+.1}%", (run.cost / own - 1.0) * 100.0))
                .map(|it| {
                    if it[1..] == *"0.0%" {
                        "0.0%".into()
                    } else {
                        it
                    }
                });
            [
                run.label().into(),
                dollars(run.cost),
                change.unwrap_or_default(),
                dollars(run.hourly_cost_at_end),
                time(run.pod_waiting_seconds),
                run.pods_moved.to_string(),
                dollars(run.cost_lower_bound),
            ]
        };
        self.runs.iter().enumerate().map(row).collect()
    }

    pub(crate) fn headline(&self) -> String {
        let recorded = self
            .recorded_cost
            .map(|cost| format!(" While it was recorded it cost {}.", dollars(cost)));
        format!(
            "{}: {} of cluster time.{}",
            self.name,
            time(self.seconds),
            recorded.unwrap_or_default()
        )
    }

    /// What makes a row mean less than it seems to.
    pub(crate) fn caveats(&self) -> Vec<String> {
        let mut caveats = Vec::new();
        for run in &self.runs {
            let (label, own) = (run.label(), &self.runs[0]);
            if run.starves_pods(own) {
                caveats.push(format!("{label}: pods waited much longer, and {} still pending at the end, so its cost is not for the same work", match run.pending_at_end {
                    1 => "1 was".into(),
                    count => format!("{count} were"),
                }));
            }
            caveats.extend(run.notes.iter().map(|note| format!("{label}: {note}")));
        }
        caveats
    }

    /// Each suggestion, with what it saves and what that takes.
    pub(crate) fn advice(&self) -> Vec<(&str, String)> {
        let suggested = self.suggestions.iter().flatten();
        let runs = suggested.filter_map(|flags| self.runs.iter().find(|run| run.flags == *flags));
        let advise = |run: &Outcome| {
            let (own, saving) = (&self.runs[0], self.runs[0].cost - run.cost);
            // A month cannot be told from less than a day's rise and fall.
            let monthly = (self.seconds >= 86_400.0).then(|| {
                format!(
                    ", or ${:.0} a month",
                    saving * SECONDS_IN_MONTH / self.seconds
                )
            });
            format!(
                "saves {} ({:.1}%){}; moves {} against {}; pods wait {} against {}",
                dollars(saving),
                saving / own.cost * 100.0,
                monthly.unwrap_or_default(),
                counted(run.pods_moved as usize, "pod"),
                own.pods_moved,
                time(run.pod_waiting_seconds),
                time(own.pod_waiting_seconds),
            )
        };
        runs.map(|run| (run.flags.as_str(), advise(run))).collect()
    }
}

/// To the minute from an hour up.
fn time(seconds: f64) -> String {
    let unit = if seconds >= 3600.0 { 60.0 } else { 1.0 };
    GoDuration(Duration::from_secs(
        ((seconds / unit).round() * unit) as u64,
    ))
    .to_string()
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        say!(f, "{}", self.headline())?;
        writeln!(f)?;
        let mut rows = [vec![Self::HEADS.map(str::to_uppercase)], self.rows()].concat();
        // Flags can be long, and at the end of the line they push no figure off the screen.
        rows.iter_mut().for_each(|row| row.rotate_left(1));
        table(f, Self::HEADS.len() - 1, &rows)?;
        for (place, caveat) in self.caveats().iter().enumerate() {
            say!(f, "{}{caveat}", if place == 0 { "\n" } else { "" })?;
        }
        match self.suggestions.as_deref() {
            None => return Ok(()),
            Some([]) => return say!(f, "\nNothing that was tried saves more than 1%."),
            Some(_) => say!(f, "\nWorth trying:")?,
        }
        for (place, (flags, effect)) in (1..).zip(self.advice()) {
            say!(f, "  {place}. {flags}")?;
            say!(f, "     {effect}")?;
        }
        Ok(())
    }
}
