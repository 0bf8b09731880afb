//! `plimsoll cost`.

use std::process::ExitCode;

use plimsoll_inspect::Costs;

use super::sources::Sources;
use crate::error::Error;

pub fn run(sources: &Sources, flags: &[String]) -> Result<ExitCode, Error> {
    sources.with(flags, async |opened| {
        let snapshot = opened.read_and_warn().await?;
        let costs = opened.decide(&snapshot, |it| Costs::of(it.inputs, it.situation.report));
        sources.access.output.print(&costs)?;
        Ok(ExitCode::SUCCESS)
    })
}
