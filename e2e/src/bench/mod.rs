//! Measures an autoscaler from outside: a real API server, the fake cloud, and `/proc`.
//!
//! Nothing here knows Plimsoll's insides, so any binary with Cluster Autoscaler's flags can be put
//! under the same load.

mod etcd;
mod experiments;
mod moving;
mod objects;
mod process;
mod rig;
mod table;
mod throttle;
mod traces;

use std::path::PathBuf;

use anyhow::{Result, bail};

use self::{experiments::Experiment, process::Program, rig::Rig, table::Table};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// What to measure [default: reaction, steady, bursts]
    #[arg(value_enum)]
    experiments: Vec<Experiment>,
    /// Full nodes in the large cluster, with 30 pods on each
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    nodes: u32,
    /// Single-zone groups that they are dealt over
    #[arg(long, default_value_t = 6, value_parser = clap::value_parser!(u32).range(3..=1000))]
    groups: u32,
    /// Pods that `churn` creates and deletes
    #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(u32).range(20_000..))]
    churn_pods: u32,
    /// Pods that come, and that go, in each second of `moving`
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=500))]
    pods_a_second: u32,
    #[command(flatten)]
    traces: traces::Args,
    /// The Plimsoll to measure; `cargo xtask bench` builds one if this is not given
    #[arg(long, value_name = "PATH")]
    binary: PathBuf,
    /// Another autoscaler to put under the same load
    #[arg(long, value_name = "PATH")]
    peer: Option<PathBuf>,
    /// A flag for the peer alone; may be repeated
    #[arg(
        long,
        value_name = "FLAG",
        requires = "peer",
        allow_hyphen_values = true
    )]
    peer_flag: Vec<String>,
    /// Keep every component's log in this folder
    #[arg(long, value_name = "FOLDER")]
    logs: Option<PathBuf>,
}

/// Returns whether Plimsoll got through every experiment. A peer's failures are only reported.
pub async fn run(args: Args) -> Result<bool> {
    let mut programs = vec![Program {
        path: args.binary.clone(),
        flags: vec!["--status-page-address=".into()],
    }];
    programs.extend(args.peer.clone().map(|path| Program {
        path,
        flags: args.peer_flag.clone(),
    }));
    if let Some(missing) = programs.iter().find(|program| !program.path.is_file()) {
        bail!("{} is not a file", missing.path.display());
    }
    if args.traces.is_asked_for() {
        println!("{}", traces::run(&args.traces, &programs)?);
        return Ok(true);
    }
    let mut experiments = args.experiments.clone();
    if experiments.is_empty() {
        experiments = vec![Experiment::Reaction, Experiment::Steady, Experiment::Bursts];
    }
    experiments.sort();
    experiments.dedup();

    let mut rig = Rig::start(args.logs.clone()).await?;
    let (mut table, mut completed) = (Table::default(), true);
    for session in experiments::sessions(&experiments) {
        for (column, program) in programs.iter().enumerate() {
            let outcome =
                experiments::run(session, &args, &mut rig, program, &mut table.column(column))
                    .await;
            if let Err(error) = outcome {
                eprintln!(
                    "{} did not finish {session:?}: {error:#}",
                    program.path.display()
                );
                completed &= column != 0;
            }
        }
    }
    println!("{table}");
    Ok(completed)
}
