//! `plimsoll plan`.

use std::{path::PathBuf, process::ExitCode};

use plimsoll_inspect::{Outlook, Replacement};

use super::{sources::Sources, what_if};
use crate::error::Error;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Suppose that the workloads in this manifest were applied
    #[arg(long, value_name = "FILE")]
    add: Vec<PathBuf>,
    #[command(flatten)]
    sources: Sources,
}

pub fn run(args: &Args, flags: &[String]) -> Result<ExitCode, Error> {
    let access = &args.sources.access;
    let namespace = access.namespace.as_deref().unwrap_or("default");
    let additions = (args.add.iter().map(|path| what_if::read(path, namespace)))
        .collect::<Result<Vec<_>, _>>()?;
    args.sources.with(flags, async |opened| {
        let mut snapshot = opened.read_and_warn().await?;
        additions
            .into_iter()
            .for_each(|addition| addition.apply(&mut snapshot.cluster));
        let outlook = opened.decide(&snapshot, |it| {
            let replacements = Replacement::all(it.inputs, it.situation.report);
            Outlook::of(it.situation).with_replacements(replacements)
        });
        access.output.print(&outlook)?;
        Ok(ExitCode::SUCCESS)
    })
}
