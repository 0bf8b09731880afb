//! The program behind `cargo xtask e2e` and `cargo xtask difftest`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use plimsoll_e2e::suite::{self, UsageError};
use plimsoll_e2e::{difftest, faults, plugin};
use tokio::signal::unix::{SignalKind, signal};

#[derive(Parser)]
enum Task {
    /// Replay scenarios on kind, or on a local control plane
    #[command(bin_name = "cargo xtask e2e")]
    Replay(suite::Args),
    /// Compare the simulator's verdicts with the real kube-scheduler's
    #[command(bin_name = "cargo xtask difftest")]
    Difftest(difftest::Args),
    /// Measure an autoscaler from outside; `cargo xtask bench micro` runs the criterion benchmarks
    #[command(bin_name = "cargo xtask bench")]
    Bench(plimsoll_e2e::bench::Args),
    /// Put the built binary through failures of leaders, permissions, the API server and AWS
    #[command(bin_name = "cargo xtask faults")]
    Faults(faults::Args),
    /// Serve the externalgrpc protocol over a fake AWS; the local rig starts it
    #[command(hide = true)]
    Plugin(plugin::Args),
}

#[tokio::main]
async fn main() -> ExitCode {
    run_until_interrupted(Task::parse())
        .await
        .unwrap_or_else(|error| {
            eprintln!("error: {error:#}");
            ExitCode::from(if error.is::<UsageError>() { 2 } else { 1 })
        })
}

/// Dropping the task stops all that it started.
async fn run_until_interrupted(task: Task) -> Result<ExitCode> {
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    let task = async {
        match task {
            Task::Replay(args) => Box::pin(suite::run(args)).await,
            Task::Faults(args) => Box::pin(faults::run(args)).await,
            Task::Bench(args) => Box::pin(plimsoll_e2e::bench::run(args)).await,
            Task::Plugin(args) => Box::pin(plugin::run(args)).await.map(|()| true),
            Task::Difftest(args) => difftest::run(args).await,
        }
    };
    Ok(tokio::select! {
        biased;
        _ = interrupt.recv() => ExitCode::from(130),
        _ = terminate.recv() => ExitCode::from(143),
        passed = task => if passed? { ExitCode::SUCCESS } else { ExitCode::FAILURE },
    })
}
