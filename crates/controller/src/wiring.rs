//! What every command that talks to a cluster sets up.

use plimsoll_cluster::Kind;
use plimsoll_cluster::live::{ConnectOptions, Connection};
use plimsoll_expanders::Expander;
use plimsoll_flags::Config;
use plimsoll_model::ObjectKey;
use plimsoll_provider::Provider;
use tokio::{
    runtime::{Builder, Runtime},
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;

use crate::error::Error;

/// The caller's thread plans, and one more does all I/O, so that watches and the health check go
/// on during a long decision. A thread for each of the host's cores would only use up a small CPU
/// limit in bursts.
pub fn runtime() -> Result<Runtime, Error> {
    Builder::new_multi_thread()
        .worker_threads(1)
        .max_blocking_threads(8)
        .enable_all()
        .build()
        .map_err(|error| Error::Failed(format!("cannot start threads: {error}")))
}

pub async fn connect(config: &Config, context: Option<&str>) -> Result<Connection, Error> {
    let options = ConnectOptions {
        kubeconfig: config.kube.kubeconfig.clone(),
        server: config.kube.server.clone(),
        qps: config.kube.qps,
        burst: config.kube.burst,
        ..ConnectOptions::default()
    };
    let connection = Connection::open_context(&options, context)
        .await
        .map_err(Error::usage)?;
    Ok(connection.also_reading(requested_kinds(config)))
}

fn requested_kinds(config: &Config) -> Vec<Kind> {
    let settings = &config.planner_options.provisioning;
    let is_needed = |kind: &Kind| match kind {
        Kind::ProvisioningRequest => settings.requests,
        Kind::CapacityBuffer => settings.buffers,
        _ => settings.requests || settings.buffers,
    };
    Kind::ON_REQUEST.iter().copied().filter(is_needed).collect()
}

/// The ConfigMaps that decisions rest on.
pub fn config_maps(config: &Config, provider: &dyn Provider) -> Vec<ObjectKey> {
    let grow = &config.planner.grow;
    let priorities = grow
        .expanders
        .contains(&Expander::Priority)
        .then(|| grow.priority_config_map.clone());
    provider
        .config_maps()
        .into_iter()
        .chain(priorities)
        .collect()
}

/// The first signal asks for an orderly stop, and a second does not wait for it.
pub fn stop_on_signal() -> Result<CancellationToken, Error> {
    let listen = |kind| {
        signal(kind).map_err(|error| Error::Failed(format!("cannot listen for signals: {error}")))
    };
    let (mut terminate, mut interrupt) = (
        listen(SignalKind::terminate())?,
        listen(SignalKind::interrupt())?,
    );
    let stop = CancellationToken::new();
    let asked = stop.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                biased;
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            if asked.is_cancelled() {
                std::process::exit(1);
            }
            asked.cancel();
        }
    });
    Ok(stop)
}
