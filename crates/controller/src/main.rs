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

use std::{io::Write, process::ExitCode};

fn main() -> ExitCode {
    cli::run(std::env::args_os().skip(1)).unwrap_or_else(|error| {
        let _ = writeln!(std::io::stderr(), "plimsoll: {error}");
        error.exit_code()
    })
}
