//! `plimsoll simulate`.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use plimsoll_inspect::page::{self, Point, Story};
use plimsoll_model::Time;
use plimsoll_scenario::{Run, Sample, Scenario};

use crate::{
    error::Error,
    output::{self, Format},
};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "The controller's flags may be given too, and follow each scenario's own.\n\
    Exit status 1 means that a promise or an expectation failed."
)]
pub struct Args {
    /// Scenario files
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A scenario that is built in
    #[arg(long, value_name = "NAME", value_parser = example_names())]
    example: Vec<String>,
    /// Play only this variant; `main` is the scenario without any
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
    /// Replace each scenario's seed
    #[arg(long)]
    seed: Option<u64>,
    /// Also write a page with a chart and the timeline of each scenario
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
}

pub fn example_names() -> clap::builder::PossibleValuesParser {
    plimsoll_scenario::examples().collect::<Vec<_>>().into()
}

pub fn run(args: &Args, flags: &[String]) -> Result<ExitCode, Error> {
    for warning in plimsoll_flags::parse(flags).map_err(Error::usage)?.warnings {
        output::warn(warning);
    }
    if let Some(report) = &args.report {
        keep_scenarios(&args.files, report)?;
    }
    let mut runs = Vec::new();
    for mut scenario in args.scenarios()? {
        scenario.seed = args.seed.unwrap_or(scenario.seed);
        scenario.flags.extend_from_slice(flags);
        let run = plimsoll_scenario::simulate(&scenario)
            .map_err(|error| Error::Usage(format!("scenario {}: {error}", scenario.name)))?;
        if args.output == Format::Text {
            output::print(&format!("{}{run}", if runs.is_empty() { "" } else { "\n" }))?;
        }
        runs.push(run);
    }
    if let Some(path) = &args.report {
        let page = page::simulation_report(&runs.iter().map(story).collect::<Vec<_>>());
        output::write_file(path, &page)?;
    }
    let failed = runs.iter().filter(|run| !run.verdict.passed()).count();
    match args.output {
        Format::Json => output::print_json(&runs)?,
        Format::Text if runs.len() > 1 => output::print(&format!(
            "\n{} passed, {failed} failed",
            runs.len() - failed
        ))?,
        Format::Text => {}
    }
    Ok(if failed == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// Refuses a report that would take the place of one of the files.
pub fn keep_scenarios(files: &[PathBuf], report: &Path) -> Result<(), Error> {
    let is_report = |file: &PathBuf| file.canonicalize().ok() == report.canonicalize().ok();
    match report.exists() && files.iter().any(is_report) {
        true => Err(Error::Usage(format!(
            "--report would overwrite the scenario {}",
            report.display()
        ))),
        false => Ok(()),
    }
}

fn story(run: &Run) -> Story<'_> {
    let point = |sample: &Sample| Point {
        at: Time::from_unix_millis((sample.seconds * 1000.0) as i64),
        desired: sample.groups.values().map(|group| group.desired).sum(),
        ready: sample.groups.values().map(|group| group.ready as u32).sum(),
        pending: sample.pending_pods as u32,
    };
    // The last sample is of the last change, and the run goes on after it.
    let end = run.series.last().map(|last| Point {
        at: Time::from_unix_millis((run.figures.seconds * 1000.0) as i64),
        ..point(last)
    });
    let lines = (run.folded_timeline().into_iter())
        .map(|line| line.to_string())
        .chain([format!("\n{}", run.figures)]);
    let text = lines
        .chain(run.verdict.failures.iter().map(ToString::to_string))
        .collect::<Vec<_>>()
        .join("\n");
    Story {
        name: &run.name,
        description: &run.description,
        passed: run.verdict.passed(),
        series: run.series.iter().map(point).chain(end).collect(),
        text,
    }
}

impl Args {
    /// Reads them all first, so that a mistake in the last file shows at once.
    fn scenarios(&self) -> Result<Vec<Scenario>, Error> {
        let mut scenarios = Vec::new();
        for file in &self.files {
            scenarios.extend(plimsoll_scenario::load(file).map_err(Error::usage)?);
        }
        scenarios.extend(
            self.example
                .iter()
                .filter_map(|name| plimsoll_scenario::example(name))
                .flatten(),
        );
        if scenarios.is_empty() {
            let names: Vec<_> = plimsoll_scenario::examples().collect();
            return Err(Error::Usage(format!(
                "give a scenario file, or --example and one of {}",
                names.join(", ")
            )));
        }
        match &self.variant {
            Some(wanted) => only_variant(scenarios, wanted),
            None => Ok(scenarios),
        }
    }
}

pub fn only_variant(mut scenarios: Vec<Scenario>, wanted: &str) -> Result<Vec<Scenario>, Error> {
    let variants: Vec<_> = scenarios
        .iter()
        .filter_map(Scenario::variant)
        .chain(["main"])
        .collect();
    if !variants.contains(&wanted) {
        return Err(Error::Usage(format!(
            "there is no variant {wanted:?}; there are {}",
            variants.join(", ")
        )));
    }
    scenarios.retain(|scenario| scenario.variant().unwrap_or("main") == wanted);
    Ok(scenarios)
}
