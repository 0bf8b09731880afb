//! Every developer command. It links neither kube nor the AWS SDK, so it builds in seconds and
//! hands the real work to other binaries of the workspace.

mod bench;
mod image;
mod instance_table;
mod new_provider;
mod release;
mod sbom;
mod workspace;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};

use anyhow::Result;
use clap::{Args, Parser};

use workspace::{Failed, Profile, build, cargo, offline, run};

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Every developer command")]
enum Task {
    /// Run all tests with nextest, which takes the arguments
    Test(Forwarded),
    /// Replay scenarios on kind, or on a local control plane
    E2e(Forwarded),
    /// Put the built binary through failures of leaders, permissions, the API server and AWS
    Faults(Forwarded),
    /// Compare the scheduling simulator with the real kube-scheduler
    Difftest(Forwarded),
    /// Check the promises over seeded random scenarios
    Soak(Forwarded),
    /// Measure speed and memory
    Bench(Forwarded),
    /// Start a crate for another cloud, wired into the controller
    NewProvider(new_provider::Args),
    /// Build the container image
    Image(image::Args),
    /// Build and try what a tag publishes: binary, image, chart, SBOM and checksums
    Release(release::Args),
    /// Regenerate the built-in table of EC2 instance types
    InstanceTable(instance_table::Args),
}

/// Arguments for another program, `--help` among them.
#[derive(Args)]
#[command(disable_help_flag = true)]
struct Forwarded {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<OsString>,
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Test(Forwarded { args }) => test(&args),
        Task::E2e(Forwarded { args }) => e2e("replay", &args),
        Task::Faults(Forwarded { args }) => e2e("faults", &args),
        Task::Difftest(Forwarded { args }) => difftest(&args),
        Task::Soak(Forwarded { args }) => soak(&args),
        Task::Bench(Forwarded { args }) => bench::bench(&args),
        Task::NewProvider(args) => new_provider::create(&args),
        Task::Image(args) => image::run(&args),
        Task::Release(args) => release::run(&args),
        Task::InstanceTable(args) => instance_table::run(&args),
    };
    let Err(error) = result else {
        return ExitCode::SUCCESS;
    };
    match error.downcast() {
        // The program has already said why.
        Ok(Failed(code)) => ExitCode::from(code),
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn test(args: &[OsString]) -> Result<()> {
    let mut probe = cargo();
    probe
        .args(["nextest", "--version"])
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    if !probe.status()?.success() {
        eprintln!("nextest is missing: running `cargo install --locked cargo-nextest`");
        run(cargo().args(["install", "--locked", "cargo-nextest"]))?;
    }
    let names_package = |arg: &OsString| {
        arg.to_str()
            .is_some_and(|arg| arg.starts_with("-p") || arg.starts_with("--package"))
    };
    let scope = (!args.iter().any(names_package)).then_some("--workspace");
    run(offline(&mut cargo())
        .args(["nextest", "run"])
        .args(scope)
        .args(args))
}

fn e2e(task: &str, args: &[OsString]) -> Result<()> {
    // The harness finds the controller beside itself.
    let bin = build(Profile::Dev, &["plimsoll", "plimsoll-e2e"])?;
    let mut harness = Command::new(bin.join("plimsoll-e2e"));
    // In place of xtask, so that after Ctrl-C the prompt waits for the cleanup.
    Err(offline(&mut harness).arg(task).args(args).exec().into())
}

fn difftest(args: &[OsString]) -> Result<()> {
    let bin = build(Profile::Dev, &["plimsoll-e2e"])?;
    run(offline(&mut Command::new(bin.join("plimsoll-e2e")))
        .arg("difftest")
        .args(args))
}

fn soak(args: &[OsString]) -> Result<()> {
    let bin = build(Profile::Dev, &["plimsoll-scenario"])?;
    run(offline(&mut Command::new(bin.join("soak"))).args(args))
}
