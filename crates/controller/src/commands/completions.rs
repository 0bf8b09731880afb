//! `plimsoll completions`.

use std::process::ExitCode;

use clap::{Arg, ArgAction, CommandFactory};

use crate::{cli::Cli, error::Error, output};

#[derive(Debug, clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: &Args, flags: &[String]) -> Result<ExitCode, Error> {
    if let Some(flag) = flags.first() {
        return Err(Error::Usage(format!("completions does not take {flag}")));
    }
    let flags = plimsoll_flags::flags()
        .filter(|flag| flag.is_honoured())
        .map(|flag| {
            let action = if flag.takes_value() {
                ArgAction::Set
            } else {
                ArgAction::SetTrue
            };
            Arg::new(flag.name())
                .long(flag.name())
                .help(flag.help().replace('`', ""))
                .action(action)
        });
    let mut script = Vec::new();
    clap_complete::generate(
        args.shell,
        &mut Cli::command().args(flags),
        "plimsoll",
        &mut script,
    );
    output::print(&String::from_utf8_lossy(&script)).map(|()| ExitCode::SUCCESS)
}
