//! The backends that this build has. Each is a module here, a row of [`BACKENDS`] and a Cargo feature.

#[cfg(feature = "aws")]
mod aws;
#[cfg(feature = "externalgrpc")]
mod externalgrpc;
#[cfg(feature = "fake")]
mod fake;
#[cfg(feature = "fake")]
mod fake_view;
#[cfg(feature = "machines")]
mod machines;

use std::{pin::Pin, sync::Arc};

use plimsoll_cluster::live::Connection;
use plimsoll_flags::Config;
use plimsoll_provider::{Fence, Provider};

#[cfg(feature = "aws")]
pub use self::aws::offline;
use crate::{error::Error, metrics::CloudCalls};

const BACKENDS: &[Backend] = &[
    #[cfg(feature = "aws")]
    Backend {
        name: "aws",
        connect: |wiring| Box::pin(aws::connect(wiring)),
    },
    #[cfg(feature = "fake")]
    Backend {
        name: "fake",
        connect: |wiring| Box::pin(fake::connect(wiring)),
    },
    #[cfg(feature = "machines")]
    Backend {
        name: "clusterapi",
        connect: |wiring| Box::pin(machines::cluster_api(wiring)),
    },
    #[cfg(feature = "machines")]
    Backend {
        name: "mcm",
        connect: |wiring| Box::pin(machines::mcm(wiring)),
    },
    #[cfg(feature = "externalgrpc")]
    Backend {
        name: "externalgrpc",
        connect: |wiring| Box::pin(externalgrpc::connect(wiring)),
    },
];

/// What a backend is made from.
#[allow(
    dead_code,
    reason = "which fields are read depends on which backends are built"
)]
pub struct Wiring<'a> {
    pub config: &'a Config,
    pub cluster: &'a Connection,
    /// `None` for a command that only reads.
    pub fence: Option<Fence>,
    pub calls: CloudCalls,
    /// The running controller's, for a command whose own environment names none.
    pub region: Option<&'a str>,
}

type Connected = Result<Arc<dyn Provider>, Error>;

#[cfg(not(feature = "aws"))]
pub fn offline(_: &Config, _: &[std::path::PathBuf]) -> Connected {
    Err(Error::usage("--aws needs a build with the feature `aws`"))
}

pub struct Backend {
    /// The value of `--cloud-provider`.
    name: &'static str,
    /// Checks the backend's flags and files. It must not fail because the backend is unreachable.
    connect: for<'a> fn(Wiring<'a>) -> Pin<Box<dyn Future<Output = Connected> + 'a>>,
}

impl Backend {
    pub fn named(name: &str) -> Result<&'static Self, Error> {
        BACKENDS
            .iter()
            .find(|backend| backend.name == name)
            .ok_or_else(|| {
                let names: Vec<_> = BACKENDS.iter().map(|backend| backend.name).collect();
                Error::Usage(format!(
                    "bad value {name:?} for --cloud-provider: this build has {}",
                    names.join(", ")
                ))
            })
    }

    pub async fn connect(&self, wiring: Wiring<'_>) -> Connected {
        (self.connect)(wiring).await
    }
}
