//! `--cloud-provider=clusterapi` and `--cloud-provider=mcm`.

use std::{env, path::PathBuf, sync::Arc};

use plimsoll_cluster::live::{ConnectOptions, Connection, Fallback};
use plimsoll_provider::Fence;
use plimsoll_provider_machines::{Clients, MachinesProvider};

use super::{Connected, Wiring};
use crate::error::Error;

pub(super) async fn cluster_api(wiring: Wiring<'_>) -> Connected {
    let cloud = &wiring.config.cloud;
    if !cloud.nodes.is_empty() {
        return Err(Error::usage(
            "--cloud-provider=clusterapi takes no --nodes: annotate the groups with their bounds",
        ));
    }
    let clients = clients(
        &wiring,
        cloud.config_file.clone(),
        cloud.clusterapi_config_authoritative,
    )
    .await?;
    let group = variable("CAPI_GROUP").unwrap_or("cluster.x-k8s.io".into());
    let fence = wiring.fence.unwrap_or_else(Fence::closed);
    Ok(Arc::new(
        MachinesProvider::cluster_api(clients, &group, &cloud.auto_discovery, fence)
            .map_err(Error::usage)?,
    ))
}

pub(super) async fn mcm(wiring: Wiring<'_>) -> Connected {
    let cloud = &wiring.config.cloud;
    if !cloud.auto_discovery.is_empty() {
        return Err(Error::usage(
            "--cloud-provider=mcm takes no --node-group-auto-discovery: name the groups with --nodes",
        ));
    }
    // Gardener runs the autoscaler beside the Machines, and points --kubeconfig at the cluster that they join.
    let file = cloud
        .config_file
        .clone()
        .or(variable("CONTROL_KUBECONFIG").map(PathBuf::from));
    let clients = clients(&wiring, file, variable("KUBERNETES_SERVICE_HOST").is_some()).await?;
    let fence = wiring.fence.unwrap_or_else(Fence::closed);
    Ok(Arc::new(
        MachinesProvider::mcm(clients, &cloud.nodes, fence).map_err(Error::usage)?,
    ))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Without a file the Machines are in the workload cluster or, if `apart`, where this pod runs.
async fn clients(
    wiring: &Wiring<'_>,
    kubeconfig: Option<PathBuf>,
    apart: bool,
) -> Result<Clients, Error> {
    let workload = wiring.cluster.client().map_err(Error::usage)?;
    let management = if kubeconfig.is_some() || apart {
        let connection = Connection::open(&ConnectOptions {
            kubeconfig,
            fallback: Fallback::ServiceAccount,
            ..ConnectOptions::default()
        })
        .await;
        connection
            .and_then(|connection| connection.client())
            .map_err(|error| Error::Usage(format!("the management cluster: {error}")))?
    } else {
        workload.clone()
    };
    Ok(Clients {
        management,
        workload,
    })
}
