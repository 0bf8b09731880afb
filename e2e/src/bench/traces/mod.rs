//! What a day of production load costs under each of several sets of flags, by `plimsoll simulate`.

mod alibaba;
mod generated;
mod load;

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::Instant,
};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::{process::Program, table::Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Trace {
    /// A week of cluster-trace-gpu-v2023 laid over one day, without GPUs and at a quarter of the size
    Jobs,
    /// A day of that trace as it was
    Gpu,
    /// The CPU services of cluster-trace-gpu-v2025, at a thirty-second of the size
    Services,
    /// Made-up Jobs of like sizes and lengths, which need no file
    Generated,
}

#[derive(Debug, clap::Args)]
#[group(id = "traces")]
pub struct Args {
    /// Play this load in virtual time, in place of any experiment
    #[arg(long, value_enum, conflicts_with = "experiments")]
    trace: Option<Trace>,
    /// Its CSV file, from Alibaba's Cluster Trace Program
    #[arg(long, value_name = "PATH", requires = "trace")]
    trace_file: Option<PathBuf>,
    /// The day of the trace, or the seed [default: 140 for jobs, 147 for gpu, 20 for services]
    #[arg(long, requires = "trace")]
    day: Option<u32>,
    /// Flags to play it under besides the defaults, in one argument; may be repeated
    #[arg(
        long,
        value_name = "FLAGS",
        requires = "trace",
        allow_hyphen_values = true
    )]
    with: Vec<String>,
}

impl Args {
    pub fn is_asked_for(&self) -> bool {
        self.trace.is_some()
    }

    fn scenario(&self) -> Result<Value> {
        let file = || self.trace_file.as_deref().context("give --trace-file");
        let day = |default| self.day.unwrap_or(default);
        let load = match self.trace {
            Some(Trace::Jobs) => alibaba::jobs(file()?, day(140)..day(140).saturating_add(7), 4)?,
            Some(Trace::Gpu) => alibaba::jobs(file()?, day(147)..day(147).saturating_add(1), 1)?,
            Some(Trace::Services) => alibaba::services(file()?, day(20))?,
            Some(Trace::Generated) | None => generated::jobs(day(1).into(), 24),
        };
        Ok(load.into_scenario())
    }
}

pub fn run(args: &Args, programs: &[Program]) -> Result<Table> {
    let file = tempfile::NamedTempFile::with_suffix(".yaml")?;
    std::fs::write(&file, args.scenario()?.to_string())?;
    let mut table = Table::default();
    for flags in [""].into_iter().chain(args.with.iter().map(String::as_str)) {
        for (column, program) in programs.iter().enumerate() {
            let began = Instant::now();
            let figures = match simulate(&program.path, file.path(), flags) {
                Ok(figures) => figures,
                Err(error) if column == 0 => return Err(error),
                Err(error) => {
                    eprintln!("the peer did not finish: {error:#}");
                    continue;
                }
            };
            let name = if flags.is_empty() { "default" } else { flags };
            let mut column = table.column(column);
            for (what, key, unit) in [
                ("cost, $", "cost", 1.0),
                ("lower bound, $", "costLowerBound", 1.0),
                ("waiting, h", "podWaitingSeconds", 3600.0),
                ("pods moved", "podsMoved", 1.0),
            ] {
                if let Some(figure) = figures[key].as_f64() {
                    column.put(&format!("{name}: {what}"), figure / unit);
                }
            }
            column.put(&format!("{name}: took, s"), began.elapsed().as_secs_f64());
        }
    }
    Ok(table)
}

fn simulate(program: &Path, file: &Path, flags: &str) -> Result<Value> {
    let output = (Command::new(program).args(["simulate", "-o", "json"]))
        .arg(file)
        .args(flags.split_whitespace())
        .output()?;
    let mut runs: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    let run = match runs.get_mut(0) {
        Some(first) => first,
        None => &mut runs,
    };
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        bail!("simulate {flags}: {said}{}", run["verdict"]);
    }
    Ok(run["figures"].take())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cluster_cost_saves_a_twentieth_of_a_generated_load_and_pods_wait_less() {
        let [default, chosen] = ["least-waste", "cluster-cost"].map(|expander| {
            let mut scenario = generated::jobs(1, 2).into_scenario();
            scenario["flags"] = serde_json::json!([format!("--expander={expander}")]);
            let scenarios = plimsoll_scenario::parse("generated", &scenario.to_string()).unwrap();
            let run = plimsoll_scenario::simulate(&scenarios[0]).unwrap();
            assert!(run.verdict.passed(), "{:?}", run.verdict);
            run.figures
        });
        assert!(
            chosen.cost < default.cost * 0.95
                && chosen.pod_waiting_seconds < default.pod_waiting_seconds,
            "{default}\n{chosen}"
        );
    }
}
