//! The controller and each subcommand.

mod completions;
pub mod control;
#[cfg(feature = "simulate")]
mod simulate;

use std::process::ExitCode;

use crate::error::Error;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Play scenarios in virtual time, with no cluster and no cloud
    #[cfg(feature = "simulate")]
    Simulate(simulate::Args),
    /// Print a script that completes commands and flags in a shell
    Completions(completions::Args),
}

impl Command {
    /// `flags` are those of the controller's that stood among the subcommand's arguments.
    pub fn run(self, flags: &[String]) -> Result<ExitCode, Error> {
        match self {
            #[cfg(feature = "simulate")]
            Self::Simulate(args) => simulate::run(&args, flags),
            Self::Completions(args) => completions::run(&args, flags),
        }
    }
}
