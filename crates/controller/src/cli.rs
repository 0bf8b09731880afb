//! Tells the controller's command line, which is in Go's syntax, from a subcommand's.

use std::{ffi::OsString, path::Path, process::ExitCode};

use clap::{CommandFactory, Parser};

use crate::{
    commands::{Command, control},
    error::Error,
    output,
};

/// Adds and removes Kubernetes nodes by resizing node groups.
///
/// Without a command it runs the controller, and takes Cluster Autoscaler's flags.
#[derive(Debug, Parser)]
#[command(
    name = "plimsoll",
    version,
    override_usage = "plimsoll [FLAGS]\n       plimsoll <COMMAND>"
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// `args` begin with the program's name.
pub fn run(mut args: impl Iterator<Item = OsString>) -> Result<ExitCode, Error> {
    let is_plugin =
        (args.next()).is_some_and(|program| Path::new(&program).ends_with("kubectl-plimsoll"));
    let mut args = args
        .map(|arg| {
            arg.into_string()
                .map_err(|arg| Error::Usage(format!("the argument {arg:?} is not UTF-8")))
        })
        .collect::<Result<Vec<_>, _>>()?;
    // Cluster Autoscaler's image has no entry point, so some manifests name the program in `args`.
    if args
        .first()
        .is_some_and(|word| !word.starts_with('-') && word.ends_with("cluster-autoscaler"))
    {
        args.remove(0);
    }
    // As with kubectl's own commands, flags may come first.
    if let Some(place) = args.iter().position(|word| is_plugin && is_command(word)) {
        args[..=place].rotate_right(1);
    }
    let (_, others) = plimsoll_flags::split(args.iter().cloned());
    let wants = |spellings: [&str; 2]| others.iter().any(|arg| spellings.contains(&arg.as_str()));
    if args == ["help"] || is_plugin && args.is_empty() {
        help()
    } else if args.first().is_some_and(|word| !word.starts_with('-')) {
        subcommand(args)
    } else if wants(["-h", "--help"]) {
        help()
    } else if wants(["-V", "--version"]) {
        output::print(&Cli::command().render_version()).map(|()| ExitCode::SUCCESS)
    } else if is_plugin {
        Err(Error::usage(
            "give a command, such as cost or explain; the plugin does not run the controller",
        ))
    } else if let Some(name) = others.iter().find(|word| is_command(word)) {
        // Whoever meant to look must not find that they have started a controller.
        Err(Error::Usage(format!(
            "the command comes first: plimsoll {name} [FLAGS]"
        )))
    } else {
        control::run(&args)
    }
}

fn is_command(word: &str) -> bool {
    Cli::command().find_subcommand(word).is_some()
}

fn help() -> Result<ExitCode, Error> {
    let text = format!(
        "{}\n{}",
        Cli::command().render_long_help(),
        plimsoll_flags::help()
    );
    output::print(&text).map(|()| ExitCode::SUCCESS)
}

fn subcommand(args: Vec<String>) -> Result<ExitCode, Error> {
    // The value of `--with` is made of the controller's flags, and must not be taken for them.
    let mut args = args.into_iter();
    let attached = std::iter::from_fn(|| match args.next()? {
        with if with == "--with" => Some(args.next().map_or(with, |set| format!("--with={set}"))),
        other => Some(other),
    });
    let (flags, own) = plimsoll_flags::split(attached);
    match Cli::try_parse_from(std::iter::once("plimsoll".into()).chain(own)) {
        Ok(cli) => cli.command.run(&flags),
        Err(error) if error.use_stderr() => Err(Error::Usage(without_usage(&error))),
        Err(help) => output::print(&help.to_string()).map(|()| ExitCode::SUCCESS),
    }
}

/// What clap says is wrong, and its suggestion if it has one.
fn without_usage(error: &clap::Error) -> String {
    let text = error.to_string();
    let parts = text
        .trim_start_matches("error: ")
        .split("\n\n")
        .map(str::trim);
    let said = parts.take_while(|part| {
        !part.starts_with("Usage:") && !part.starts_with("For more information")
    });
    said.collect::<Vec<_>>().join("; ")
}
