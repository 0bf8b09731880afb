//! The controller and each subcommand.

mod autoscaler;
#[cfg(feature = "simulate")]
mod compare;
mod completions;
pub mod control;
mod cost;
mod doctor;
mod explain;
mod objects;
mod plan;
#[cfg(feature = "simulate")]
mod record;
#[cfg(feature = "simulate")]
mod simulate;
#[cfg(feature = "simulate")]
mod snapshot;
mod sources;
mod what_if;

use std::process::ExitCode;

use crate::error::Error;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Play scenarios in virtual time, with no cluster and no cloud
    #[cfg(feature = "simulate")]
    Simulate(simulate::Args),
    /// Play a scenario or a recording under other flags, and compare what each costs
    #[cfg(feature = "simulate")]
    Compare(compare::Args),
    /// Say what the groups cost an hour, and what keeps their nodes
    Cost(sources::Sources),
    /// Say what would happen now, from a live cluster or from dumps
    Plan(plan::Args),
    /// Say why a pod is pending, why a node is kept, what a group would launch, or what was decided
    Explain(explain::Args),
    /// Find what is wrong with the groups, permissions and flags
    Doctor(sources::Sources),
    /// Print the cluster and its groups as a scenario, without images, commands, environment or user data
    #[cfg(feature = "simulate")]
    Snapshot(sources::Sources),
    /// Watch a live cluster, and write the comings and goings of its workloads as a scenario
    #[cfg(feature = "simulate")]
    Record(record::Args),
    /// Print a script that completes commands and flags in a shell
    Completions(completions::Args),
}

impl Command {
    /// `flags` are those of the controller's that stood among the subcommand's arguments.
    pub fn run(self, flags: &[String]) -> Result<ExitCode, Error> {
        match self {
            #[cfg(feature = "simulate")]
            Self::Simulate(args) => simulate::run(&args, flags),
            #[cfg(feature = "simulate")]
            Self::Compare(args) => compare::run(&args, flags),
            #[cfg(feature = "simulate")]
            Self::Record(args) => record::run(&args, flags),
            Self::Cost(sources) => cost::run(&sources, flags),
            Self::Plan(args) => plan::run(&args, flags),
            Self::Explain(args) => explain::run(&args, flags),
            Self::Doctor(sources) => doctor::run(&sources, flags),
            #[cfg(feature = "simulate")]
            Self::Snapshot(sources) => snapshot::run(&sources, flags),
            Self::Completions(args) => completions::run(&args, flags),
        }
    }
}
