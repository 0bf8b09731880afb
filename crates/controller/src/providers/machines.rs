//! `--cloud-provider=clusterapi` and `--cloud-provider=mcm`.

use std::{env, path::PathBuf, sync::Arc};

use plimsoll_cluster::live::{ConnectOptions, Connection, Fallback, Limiter};
use plimsoll_provider::Fence;
use plimsoll_provider_machines::{Backend, Clients, MachinesProvider, Options, Throttle};

use super::{Connected, Wiring};
use crate::error::Error;

pub(super) async fn cluster_api(wiring: Wiring<'_>) -> Connected {
    let cloud = &wiring.config.cloud;
    if !cloud.nodes.is_empty() {
        return Err(Error::usage(
            "--cloud-provider=clusterapi takes no --nodes: annotate the groups with their bounds",
        ));
    }
    let backend = Backend::ClusterApi {
        api_group: &variable("CAPI_GROUP").unwrap_or("cluster.x-k8s.io".into()),
        discovery: &cloud.auto_discovery,
    };
    let mut options = Options::default();
    options.api_version = variable("CAPI_VERSION");
    options.default_architecture = variable("CAPI_SCALE_ZERO_DEFAULT_ARCH");
    let management = Management {
        kubeconfig: cloud.config_file.clone(),
        apart: cloud.clusterapi_config_authoritative,
        rate: (None, None),
    };
    open(wiring, backend, management, options).await
}

pub(super) async fn mcm(wiring: Wiring<'_>) -> Connected {
    let cloud = &wiring.config.cloud;
    if !cloud.auto_discovery.is_empty() {
        return Err(Error::usage(
            "--cloud-provider=mcm takes no --node-group-auto-discovery: name the groups with --nodes",
        ));
    }
    // Gardener runs the autoscaler beside the Machines, and points --kubeconfig at the cluster that they join.
    let management = Management {
        kubeconfig: (cloud.config_file.clone())
            .or(variable("CONTROL_KUBECONFIG").map(PathBuf::from)),
        apart: variable("KUBERNETES_SERVICE_HOST").is_some(),
        rate: (
            wiring.config.kube.control_qps,
            wiring.config.kube.control_burst,
        ),
    };
    let backend = Backend::Mcm {
        nodes: &cloud.nodes,
    };
    open(wiring, backend, management, Options::default()).await
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// The way to the cluster that holds the Machines.
struct Management {
    kubeconfig: Option<PathBuf>,
    /// Without a file, it is the cluster where this pod runs and not the workload cluster.
    apart: bool,
    /// In place of `--kube-client-qps` and `--kube-client-burst`.
    rate: (Option<f64>, Option<u32>),
}

fn throttle(limiter: Limiter) -> Throttle {
    let limiter = Arc::new(limiter);
    Throttle::new(move || {
        let limiter = limiter.clone();
        async move { limiter.wait().await }
    })
}

async fn open(
    wiring: Wiring<'_>,
    backend: Backend<'_>,
    Management {
        kubeconfig,
        apart,
        rate,
    }: Management,
    mut options: Options,
) -> Connected {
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
    let (qps, burst) = (wiring.config.kube.qps, wiring.config.kube.burst);
    options.management_throttle =
        throttle(Limiter::of(rate.0.unwrap_or(qps), rate.1.unwrap_or(burst)));
    options.workload_throttle = throttle(Limiter::of(qps, burst));
    options.watch = wiring.fence.is_some() || wiring.config.dry_run;
    let clients = Clients {
        management,
        workload,
    };
    let fence = wiring.fence.unwrap_or_else(Fence::closed);
    let provider = MachinesProvider::open(backend, clients, fence, options);
    Ok(Arc::new(provider.map_err(Error::usage)?))
}
