//! The real components that scenarios are replayed on.

mod emulator;
mod endpoint;
mod engine;
mod images;
mod kind;
mod local;
pub(crate) mod objects;

use std::path::{Path, PathBuf};

use anyhow::Result;
use async_trait::async_trait;

pub use emulator::Emulator;
pub use endpoint::TestEndpoint;
pub use engine::Engine;
pub use images::Images;
pub use kind::{Deployment, KindCluster};
pub use local::LocalStage;

use crate::stage::{Launch, Stage};

/// Where Plimsoll runs, and where its lease and status are by default.
pub(crate) const NAMESPACE: &str = "kube-system";

/// How often the controller manager binds claims. By default a scenario would wait 15 s for it.
const VOLUME_SYNC_PERIOD: &str = "1s";

/// A stage, as the suite that set it sees it.
#[async_trait]
pub trait Rig: Stage {
    /// Adds the cluster's objects, and any logs that are not there yet, to the scenario's folder.
    async fn save_evidence(&mut self) -> Result<()>;
}

/// A file of this repository.
pub(crate) fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

/// The environment that points Plimsoll at the scenario's cloud, and at no other.
pub(crate) fn aws_environment(launch: &Launch) -> [(&'static str, &str); 5] {
    [
        ("AWS_REGION", &launch.region),
        ("AWS_ENDPOINT_URL", &launch.aws_endpoint),
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "test"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ]
}

/// A name for containers and networks that no other run shares.
fn unique_name(purpose: &str) -> String {
    format!("plimsoll-{purpose}-{:06x}", fastrand::u32(..1 << 24))
}
