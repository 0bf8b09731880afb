//! `plimsoll doctor`.

use std::process::ExitCode;

use plimsoll_cluster::live::{Connection, Needs};
use plimsoll_flags::Config;
use plimsoll_inspect::Diagnosis;
use plimsoll_model::{ObjectKey, Problem, Severity};

use super::sources::Sources;
use crate::error::Error;

pub fn run(sources: &Sources, flags: &[String]) -> Result<ExitCode, Error> {
    sources.even_without_groups(flags, async |opened| {
        let config = &opened.config;
        if let Some(why) = &opened.groupless {
            crate::output::warn(why);
        }
        let mut diagnosis = Diagnosis::default();
        diagnosis.add(
            config
                .warnings
                .iter()
                .map(|warning| ineffective_flag(warning)),
        );
        if let Some(connection) = &opened.connection {
            diagnosis.add(missing_permissions(config, connection).await);
        }
        // What cannot be read is a finding like any other, and the rest is still worth knowing.
        match opened.read().await {
            Ok(snapshot) => {
                opened.decide(&snapshot, |it| {
                    diagnosis.examine_with(it.situation, it.inputs.group_details)
                });
                diagnosis.add(snapshot.problems);
            }
            Err(Error::Failed(why)) => diagnosis.add([unreadable(why)]),
            Err(usage) => return Err(usage),
        }
        diagnosis.add(opened.provider.probe().await);
        diagnosis.add(opened.provider.problems());
        sources.access.output.print(&diagnosis)?;
        Ok(if diagnosis.errors() == 0 {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    })
}

async fn missing_permissions(config: &Config, connection: &Connection) -> Vec<Problem> {
    let needs = Needs {
        lease: config
            .election
            .enabled
            .then(|| ObjectKey::new(&config.namespace, &config.election.lease_name)),
        status: config
            .reporting
            .write_status
            .then(|| config.status_config_map()),
    };
    connection
        .missing_permissions(&needs)
        .await
        .unwrap_or_else(|error| vec![unreadable(error.to_string())])
}

fn ineffective_flag(warning: &str) -> Problem {
    Problem {
        severity: Severity::Warning,
        code: "ineffective-flag",
        message: warning.into(),
        fix: "correct or remove the flag".into(),
    }
}

fn unreadable(message: String) -> Problem {
    Problem {
        severity: Severity::Error,
        code: "unreadable",
        message,
        fix: "check the address, the credentials and what they are permitted".into(),
    }
}
