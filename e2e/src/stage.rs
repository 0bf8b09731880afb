//! What a rig offers to the replay of one scenario.

use std::net::IpAddr;

use anyhow::Result;
use async_trait::async_trait;

/// How to run Plimsoll.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Launch {
    /// Its command line, less what the rig adds: the kubeconfig and the HTTP address.
    pub flags: Vec<String>,
    /// The AWS region.
    pub region: String,
    /// The AWS endpoint, served on [`Stage::host_address`].
    pub aws_endpoint: String,
}

/// A cluster with a real scheduler and controller manager, and nothing left from other scenarios.
///
/// The rig cleans up afterwards, and saves logs and objects if the scenario failed.
#[async_trait]
pub trait Stage: Send {
    /// A client that may do anything.
    fn client(&self) -> kube::Client;

    /// An address of this machine that Plimsoll can reach. Bind servers to it, on port 0.
    fn host_address(&self) -> IpAddr;

    /// The URL of an AWS emulator that holds nothing yet, if the rig has one. Only this process is
    /// sure to reach it, so Plimsoll needs a proxy on [`Stage::host_address`].
    fn emulator(&self) -> Option<&str>;

    /// Starts Plimsoll under its own service account, and returns once it serves HTTP.
    async fn start_plimsoll(&mut self, launch: &Launch) -> Result<()>;

    /// Stops Plimsoll with `SIGTERM`, and returns once it is gone.
    async fn stop_plimsoll(&mut self) -> Result<()>;

    /// Stops Plimsoll with `SIGKILL`, and returns once it is gone.
    async fn kill_plimsoll(&mut self) -> Result<()>;

    /// Fails if Plimsoll or a part of the cluster has stopped by itself.
    async fn check(&mut self) -> Result<()>;

    /// Kills the API server.
    async fn stop_api_server(&mut self) -> Result<()>;

    /// Starts the API server again, and returns once it is ready.
    async fn start_api_server(&mut self) -> Result<()>;
}
