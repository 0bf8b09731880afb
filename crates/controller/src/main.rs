//! The binary: flags, wiring and HTTP. It decides nothing.

mod cli;
mod commands;
mod error;
mod grpc;
mod http;
mod logging;
mod metrics;
mod output;
mod providers;
mod status_page;
mod wiring;

use std::process::ExitCode;

fn main() -> ExitCode {
    cli::run(std::env::args_os()).unwrap_or_else(|error| {
        output::warn(&error);
        error.exit_code()
    })
}
