//! `plimsoll compare`.

mod runs;

use std::{collections::BTreeMap, num::NonZeroUsize, path::PathBuf, process::ExitCode, thread};

use plimsoll_inspect::{Comparison, Outcome, page};
use plimsoll_scenario::{Lever, Measured, Scenario};

use super::simulate::{example_names, keep_scenarios, only_variant};
use crate::{
    error::Error,
    output::{self, Format},
};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Any of the controller's flags that are given outside --with apply to every run."
)]
pub struct Args {
    /// A scenario, a snapshot or a recording
    #[arg(value_name = "FILE", required_unless_present = "example")]
    file: Option<PathBuf>,
    /// A scenario that is built in
    #[arg(long, value_name = "NAME", value_parser = example_names(), conflicts_with = "file")]
    example: Option<String>,
    /// Also play it with these of the controller's flags. Among them may be --add-group and
    /// --min-size=GROUP=COUNT
    #[arg(long, value_name = "'FLAGS'")]
    with: Vec<String>,
    /// Also play each of those with an empty group more. Options: like=GROUP, spot, on-demand,
    /// max=COUNT, name=NAME
    #[arg(long, value_name = "TYPE[,OPTION...]")]
    add_group: Vec<String>,
    /// Also try the settings and group sizes worth trying, and name the best few
    #[arg(long)]
    suggest: bool,
    /// Also write a page that draws the runs together [default: compare.html]
    #[arg(long, value_name = "FILE.html", num_args = 0..=1, default_missing_value = "compare.html")]
    report: Option<PathBuf>,
    /// The variant to play
    #[arg(long, value_name = "NAME", default_value = "main")]
    variant: String,
    /// Replace the scenario's seed
    #[arg(long)]
    seed: Option<u64>,
    /// How many runs at once [default: one for each core]
    #[arg(short, long, value_name = "COUNT")]
    jobs: Option<NonZeroUsize>,
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
}

/// Flags, as [`Scenario::with_changes`] takes them.
type Set = Vec<String>;

pub fn run(args: &Args, flags: &[String]) -> Result<ExitCode, Error> {
    let scenario = args.scenario(flags)?;
    let sets = args.sets(&scenario)?;
    // Better now than after minutes of playing.
    if let Some(path) = &args.report {
        keep_scenarios(args.file.as_slice(), path)?;
        let opened = std::fs::File::options()
            .append(true)
            .create(true)
            .open(path);
        opened
            .map_err(|error| Error::Usage(format!("cannot write {}: {error}", path.display())))?;
    }
    let mut trials = Trials {
        scenario,
        jobs: (args.jobs.or(thread::available_parallelism().ok())).unwrap_or(NonZeroUsize::MIN),
        own: None,
        comparison: Comparison::default(),
    };
    if trials.scenario.waits_for_conditions() {
        trials.play(&[Set::new()])?;
    }
    trials.play(&[vec![Set::new()], sets].concat())?;
    if args.suggest {
        trials.suggest()?;
    }
    args.output.print(&trials.comparison)?;
    if let Some(path) = &args.report {
        output::write_file(path, &page::comparison_report(&trials.comparison))?;
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn scenario(&self, flags: &[String]) -> Result<Scenario, Error> {
        let forms = match &self.file {
            Some(file) => plimsoll_scenario::load(file).map_err(Error::usage)?,
            None => {
                (self.example.as_deref().and_then(plimsoll_scenario::example)).unwrap_or_default()
            }
        };
        let form = match self.variant.as_str() {
            // Its name may have a slash of its own.
            "main" => forms.into_iter().next(),
            variant => only_variant(forms, variant)?.pop(),
        };
        let mut scenario = (form.ok_or("there is nothing to play".into()))
            .and_then(|form| form.with_changes(flags))
            .map_err(Error::Usage)?;
        scenario.seed = self.seed.unwrap_or(scenario.seed);
        if scenario.longest().is_zero() {
            return Err(Error::Usage(format!(
                "scenario {}: no time passes in it, so it costs nothing; end its timeline with a `wait`",
                scenario.name
            )));
        }
        Ok(scenario)
    }

    /// Checks them all first, so that a mistake in the last shows at once.
    fn sets(&self, scenario: &Scenario) -> Result<Vec<Set>, Error> {
        let mut sets = Vec::new();
        for text in &self.with {
            let refusal = |why: &str| Error::Usage(format!("--with '{text}': {why}"));
            let set =
                shlex::split(text).ok_or_else(|| refusal("a quotation mark is not closed"))?;
            if set.is_empty() {
                return Err(refusal("it holds no flag"));
            }
            let changed = scenario.with_changes(&set).map_err(|why| refusal(&why))?;
            let warnings = |it: &Scenario| {
                plimsoll_flags::parse(&it.flags)
                    .map(|it| it.warnings)
                    .unwrap_or_default()
            };
            let known = warnings(scenario);
            warnings(&changed)
                .iter()
                .filter(|it| !known.contains(it))
                .for_each(output::warn);
            sets.push(set);
        }
        let added: Set = self
            .add_group
            .iter()
            .map(|it| format!("--add-group={it}"))
            .collect();
        for set in [vec![Set::new()], sets.clone()]
            .concat()
            .iter()
            .filter(|_| !added.is_empty())
        {
            let set = [&added[..], set].concat();
            scenario.with_changes(&set).map_err(Error::Usage)?;
            sets.push(set);
        }
        Ok(sets)
    }
}

struct Trials {
    scenario: Scenario,
    jobs: NonZeroUsize,
    /// The run under its own flags, which is the first.
    own: Option<Measured>,
    comparison: Comparison,
}

impl Trials {
    /// Plays those that have not been played.
    fn play(&mut self, sets: &[Set]) -> Result<(), Error> {
        let mut new: Vec<&Set> = Vec::new();
        for set in sets {
            if !new.contains(&set)
                && self
                    .comparison
                    .runs
                    .iter()
                    .all(|run| run.flags != label(set))
            {
                new.push(set);
            }
        }
        let make = |place: usize| self.scenario.with_changes(new[place]).map_err(Error::Usage);
        let results = runs::play((new.len(), self.scenario.longest()), self.jobs, make)?;
        for (set, measured) in new.into_iter().zip(results) {
            self.comparison.runs.push(outcome(set, &measured));
            if self.own.is_none() {
                self.scenario.keep_pace_with(&measured);
                self.comparison.name = self.scenario.name.clone();
                self.comparison.seconds = measured.figures.seconds;
                self.comparison.recorded_cost = self.scenario.recorded.and_then(|it| it.cost);
                self.own = Some(measured);
            }
        }
        Ok(())
    }

    /// Tries each change alone, and then the best two and all of those that saved, together.
    fn suggest(&mut self) -> Result<(), Error> {
        let mut changes = (self.own.as_ref()).map_or(Vec::new(), |own| {
            plimsoll_scenario::worth_trying(&self.scenario, own)
        });
        changes.retain(|(_, set)| self.scenario.with_changes(set).is_ok());
        self.play(
            &changes
                .iter()
                .map(|(_, set)| set.clone())
                .collect::<Vec<_>>(),
        )?;
        let mut best = BTreeMap::<Lever, (usize, &Set)>::new();
        for (rank, run) in self.comparison.savers().into_iter().enumerate() {
            if let Some((lever, set)) = changes.iter().find(|(_, set)| label(set) == run.flags) {
                best.entry(*lever).or_insert((rank, set));
            }
        }
        let mut best: Vec<_> = best.into_values().collect();
        best.sort();
        let together = |count| {
            best.iter()
                .take(count)
                .flat_map(|(_, set)| set.iter().cloned())
                .collect()
        };
        self.play(&[together(2), together(best.len())])?;
        self.comparison.suggest();
        Ok(())
    }
}

/// As `--with` takes it.
fn label(set: &Set) -> String {
    let word =
        |word: &String| match word.contains(|c: char| c.is_whitespace() || "\"'\\#".contains(c)) {
            true => format!("{word:?}"),
            false => word.clone(),
        };
    set.iter().map(word).collect::<Vec<_>>().join(" ")
}

fn outcome(set: &Set, run: &Measured) -> Outcome {
    let (mut outcome, figures) = (Outcome::default(), &run.figures);
    outcome.flags = label(set);
    (outcome.cost, outcome.cost_lower_bound) = (figures.cost, figures.cost_lower_bound);
    (outcome.node_hours, outcome.pod_waiting_seconds) =
        (figures.node_hours, figures.pod_waiting_seconds);
    (outcome.hourly_cost_at_end, outcome.pending_at_end) =
        (run.series.last()).map_or((0.0, 0), |it| (it.hourly_cost, it.pending_pods));
    outcome.pods_moved = figures.pods_moved;
    outcome.discarded_work_seconds = figures.discarded_work_seconds;
    outcome.cost_by_group = run.cost_by_group.clone();
    outcome.series = run
        .series
        .iter()
        .map(|it| (it.seconds, it.hourly_cost, it.pending_pods))
        .collect();
    outcome
        .notes
        .extend(run.skipped.first().map(|why| match run.skipped.len() {
            1 => format!("a step could not be played: {why}"),
            count => format!("{count} steps could not be played; the first: {why}"),
        }));
    outcome
}
