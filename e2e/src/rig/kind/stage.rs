//! One scenario's use of the cluster.

use std::fs;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use async_trait::async_trait;
use k8s_openapi::api::apps::v1 as apps;
use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use kube::api::{ListParams, LogParams, Patch};
use kube::{Api, Client, ResourceExt};
use plimsoll_control_plane::wait_for;
use serde_json::json;

use super::{Deployment, KindCluster};
use crate::rig::{NAMESPACE, Rig, objects};
use crate::stage::{Launch, Stage};

const LIMIT: Duration = Duration::from_secs(120);

/// Prints the ends of the node's own logs, whether or not the API server is up.
const NODE_LOGS: &str = r#"
shopt -s nullglob
command -v journalctl >/dev/null && journalctl --unit kubelet --lines 300 --no-pager
tail --verbose --lines 300 /var/log/*.log /var/log/pods/kube-system_{etcd,kube}-*/*/*.log
"#;

/// Suspends Plimsoll's processes on the node, and prints their ids. Linux cuts names at 15 letters.
const FREEZE: &str = "ids=$(pgrep -x 'plimsoll|cluster-autosca'); kill -STOP $ids; echo $ids";

pub(super) struct KindStage<'a> {
    cluster: &'a KindCluster<'a>,
    deployment: Deployment,
    emulator: Option<String>,
    folder: PathBuf,
    api_server_stopped: bool,
}

impl<'a> KindStage<'a> {
    pub(super) fn new(
        cluster: &'a KindCluster<'a>,
        deployment: Deployment,
        emulator: Option<String>,
        folder: &Path,
    ) -> Self {
        Self {
            cluster,
            deployment,
            emulator,
            folder: folder.to_owned(),
            api_server_stopped: false,
        }
    }

    /// How many of Plimsoll's pods are ready. It fails if one of them has stopped by itself.
    async fn ready_pods(&self) -> Result<usize> {
        let pods = pods(&self.cluster.client, self.deployment).await?;
        for pod in &pods {
            let states = container(pod)
                .into_iter()
                .flat_map(|status| [&status.state, &status.last_state]);
            if let Some(end) = states.flatten().find_map(|state| state.terminated.as_ref()) {
                let reason = end.reason.as_deref().unwrap_or("no reason");
                bail!(
                    "pod {} stopped with status {} ({reason})",
                    pod.name_any(),
                    end.exit_code
                );
            }
        }
        Ok(pods
            .iter()
            .filter_map(container)
            .filter(|status| status.ready)
            .count())
    }

    async fn save_plimsoll_logs(&self) -> Result<()> {
        let api: Api<Pod> = Api::namespaced(self.client(), NAMESPACE);
        for pod in pods(&self.cluster.client, self.deployment).await? {
            let name = pod.name_any();
            for (previous, extension) in [(true, "previous.log"), (false, "log")] {
                // A container that has not run has no log.
                if let Ok(log) = api
                    .logs(
                        &name,
                        &LogParams {
                            previous,
                            ..Default::default()
                        },
                    )
                    .await
                {
                    fs::write(self.folder.join(&name).with_extension(extension), log)?;
                }
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Stage for KindStage<'_> {
    fn client(&self) -> Client {
        self.cluster.client.clone()
    }

    fn host_address(&self) -> IpAddr {
        self.cluster.gateway
    }

    fn emulator(&self) -> Option<&str> {
        self.emulator.as_deref()
    }

    async fn start_plimsoll(&mut self, launch: &Launch) -> Result<()> {
        let replicas = self
            .deployment
            .install(&self.cluster.node, launch, &self.folder)
            .await?;
        wait_for("Plimsoll's pods to be ready", LIMIT, || async {
            Ok((self.ready_pods().await? == replicas).then_some(()))
        })
        .await
    }

    async fn stop_plimsoll(&mut self) -> Result<()> {
        self.ready_pods().await?;
        self.save_plimsoll_logs().await?;
        remove_plimsoll(&self.cluster.client).await
    }

    async fn kill_plimsoll(&mut self) -> Result<()> {
        self.ready_pods().await?;
        self.save_plimsoll_logs().await?;
        // The kubelet would restart a killed container. So it is frozen until its pod is being
        // deleted, and never gets to act on the SIGTERM that comes with that.
        let (node, client) = (&self.cluster.node, &self.cluster.client);
        let frozen = node.shell(FREEZE, "").await?;
        scale_to_zero(client, self.deployment).await?;
        wait_for("Plimsoll's pods to be deleted", LIMIT, || async {
            let pods = pods(client, self.deployment).await?;
            Ok(pods
                .iter()
                .all(|pod| pod.metadata.deletion_timestamp.is_some())
                .then_some(()))
        })
        .await?;
        node.shell("kill -KILL $1", &frozen).await?;
        remove_plimsoll(client).await
    }

    async fn check(&mut self) -> Result<()> {
        if !self.api_server_stopped {
            self.ready_pods().await?;
        }
        Ok(())
    }

    async fn stop_api_server(&mut self) -> Result<()> {
        self.api_server_stopped = true;
        self.cluster.node.stop_api_server().await
    }

    async fn start_api_server(&mut self) -> Result<()> {
        self.cluster.node.start_api_server().await?;
        self.api_server_stopped = false;
        Ok(())
    }
}

#[async_trait]
impl Rig for KindStage<'_> {
    async fn save_evidence(&mut self) -> Result<()> {
        fs::write(
            self.folder.join("node.log"),
            self.cluster.node.shell(NODE_LOGS, "").await?,
        )?;
        self.start_api_server().await?;
        self.save_plimsoll_logs().await?;
        objects::save(&self.cluster.client, &self.folder).await
    }
}

/// Stops Plimsoll, however it was deployed, and waits for its pods to go.
pub(super) async fn remove_plimsoll(client: &Client) -> Result<()> {
    for deployment in Deployment::ALL {
        scale_to_zero(client, deployment).await?;
        wait_for("Plimsoll's pods to go", LIMIT, || async {
            Ok(pods(client, deployment).await?.is_empty().then_some(()))
        })
        .await?;
    }
    Ok(())
}

async fn scale_to_zero(client: &Client, deployment: Deployment) -> Result<()> {
    let api: Api<apps::Deployment> = Api::namespaced(client.clone(), NAMESPACE);
    if api.get_opt(deployment.name()).await?.is_some() {
        let zero = Patch::Merge(json!({"spec": {"replicas": 0}}));
        api.patch(deployment.name(), &Default::default(), &zero)
            .await?;
    }
    Ok(())
}

async fn pods(client: &Client, deployment: Deployment) -> Result<Vec<Pod>> {
    let api: Api<Pod> = Api::namespaced(client.clone(), NAMESPACE);
    Ok(api
        .list(&ListParams::default().labels(deployment.selector()))
        .await?
        .items)
}

fn container(pod: &Pod) -> Option<&ContainerStatus> {
    pod.status.as_ref()?.container_statuses.as_ref()?.first()
}
