//! Whichever stands in for AWS.

use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::Timestamp;
use plimsoll_fake_asg::{CloudEvent, Entry, FakeCloud, Kubelet};
use plimsoll_scenario::Scenario;
use tokio::net::TcpListener;

use super::emulated::Emulated;

#[derive(Clone)]
pub(super) enum Aws {
    Fake(FakeCloud),
    Emulated(Arc<Emulated>),
}

impl Aws {
    pub async fn start(
        scenario: &Scenario,
        origin: Timestamp,
        emulator: Option<&str>,
    ) -> Result<Self> {
        let Some(url) = emulator else {
            return Ok(Self::Fake(FakeCloud::new(
                &scenario.aws,
                scenario.seed,
                origin,
            )?));
        };
        let emulated = Emulated::start(&scenario.aws, url, origin).await;
        Ok(Self::Emulated(Arc::new(
            emulated.context("cannot set up the groups in the emulator")?,
        )))
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Fake(_) => "fake-asg",
            Self::Emulated(_) => "emulator",
        }
    }

    pub async fn serve(self, listener: TcpListener) {
        let served = match self {
            Self::Fake(cloud) => cloud.serve(listener).await,
            Self::Emulated(cloud) => cloud.serve(listener).await,
        };
        if let Err(error) = served {
            eprintln!("the AWS endpoint stopped: {error}");
        }
    }

    pub async fn apply(&self, event: &CloudEvent) -> Result<()> {
        match self {
            Self::Fake(cloud) => Ok(cloud.apply(event)?),
            Self::Emulated(cloud) => Box::pin(cloud.apply(event)).await,
        }
    }

    pub fn journal_from(&self, index: usize) -> Vec<Entry> {
        match self {
            Self::Fake(cloud) => cloud.journal_from(index),
            Self::Emulated(cloud) => cloud.mirror().journal_from(index),
        }
    }

    pub fn kubelets(&self) -> Vec<Kubelet> {
        match self {
            Self::Fake(cloud) => cloud.kubelets(),
            Self::Emulated(cloud) => cloud.mirror().kubelets(),
        }
    }

    /// Fails if the record of what happened can no longer be trusted.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::Fake(_) => Ok(()),
            Self::Emulated(cloud) => cloud.check(),
        }
    }
}
