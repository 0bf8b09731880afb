//! The criterion benchmarks, and the one that measures a binary from outside.

use std::ffi::OsString;
use std::process::Command;

use anyhow::Result;

use crate::workspace::{Profile, build, cargo, offline, run};

/// `micro` and what follows it go to criterion; other arguments go to the harness. With none, both run.
pub fn bench(args: &[OsString]) -> Result<()> {
    match args {
        [] => micro(&[]).and_then(|()| from_outside(&[])),
        [first, rest @ ..] if first == "micro" => micro(rest),
        _ => from_outside(args),
    }
}

fn micro(args: &[OsString]) -> Result<()> {
    run(cargo()
        .args([
            "bench",
            "--package",
            "plimsoll-simulator",
            "--package",
            "plimsoll-planner",
        ])
        .args(["--bench", "simulator", "--bench", "planner", "--"])
        .args(args))
}

fn from_outside(args: &[OsString]) -> Result<()> {
    let mut harness = Command::new(build(Profile::Dev, &["plimsoll-e2e"])?.join("plimsoll-e2e"));
    harness.arg("bench").args(args);
    let spares_build = |arg: &str| arg.starts_with("--binary") || arg == "--help" || arg == "-h";
    if !args.iter().filter_map(|arg| arg.to_str()).any(spares_build) {
        harness
            .arg("--binary")
            .arg(build(Profile::Release, &["plimsoll"])?.join("plimsoll"));
    }
    run(offline(&mut harness))
}
