//! The two ways in which users deploy Plimsoll.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use plimsoll_control_plane::run;
use plimsoll_model::keys::CONTROL_PLANE;
use serde_json::{Value, json};

use super::cluster::Node;
use crate::rig::{NAMESPACE, aws_environment, objects, repository};
use crate::stage::Launch;

/// How Plimsoll gets into the cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Deployment {
    /// The Helm chart
    Chart,
    /// An old Cluster Autoscaler manifest, with only its image and AWS endpoint changed
    DropIn,
}

impl Deployment {
    pub(super) const ALL: [Self; 2] = [Self::Chart, Self::DropIn];

    /// The name of the Deployment object.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Chart => "plimsoll",
            Self::DropIn => "cluster-autoscaler",
        }
    }

    /// A label selector for its pods.
    pub(super) fn selector(self) -> &'static str {
        match self {
            Self::Chart => "app.kubernetes.io/name=plimsoll",
            Self::DropIn => "app=cluster-autoscaler",
        }
    }

    /// Installs or upgrades it, leaving what was installed in `folder`. Returns how many pods to expect.
    pub(super) async fn install(
        self,
        node: &Node<'_>,
        launch: &Launch,
        folder: &Path,
    ) -> Result<usize> {
        let env =
            aws_environment(launch).map(|(name, value)| json!({"name": name, "value": value}));
        match self {
            Self::Chart => install_chart(node, launch, &env, folder).await,
            Self::DropIn => apply_manifest(node, launch, &env, folder).await,
        }
    }
}

async fn install_chart(
    node: &Node<'_>,
    launch: &Launch,
    env: &[Value],
    folder: &Path,
) -> Result<usize> {
    // Two replicas that hold no election would both act.
    let alone = launch
        .flags
        .iter()
        .any(|flag| flag == "--leader-elect=false");
    let replicas = if alone { 1 } else { 2 };
    let (repository_name, tag) = node.image();
    let values = json!({
        "image": {"repository": repository_name, "tag": tag, "pullPolicy": "Never"},
        "replicas": replicas,
        "args": launch.flags,
        "env": env,
        "nodeSelector": {CONTROL_PLANE: ""},
        "tolerations": [{"key": CONTROL_PLANE, "operator": "Exists"}],
    });
    let file = folder.join("values.json");
    fs::write(&file, format!("{values:#}"))?;
    let mut helm = node.tool("helm");
    helm.args([
        "upgrade",
        "--install",
        "--force-conflicts",
        "--namespace",
        NAMESPACE,
        "--values",
    ])
    .arg(file);
    run(helm
        .arg(Deployment::Chart.name())
        .arg(repository("crates/controller/deploy/chart")))
    .await?;
    Ok(replicas)
}

async fn apply_manifest(
    node: &Node<'_>,
    launch: &Launch,
    env: &[Value],
    folder: &Path,
) -> Result<usize> {
    let mut manifest =
        objects::read_manifest(&repository("e2e/manifests/cluster-autoscaler.yaml"))?;
    let container = manifest
        .iter_mut()
        .find_map(|object| object.data.pointer_mut("/spec/template/spec/containers/0"))
        .context("the manifest has no container")?;
    let (repository_name, tag) = node.image();
    container["image"] = format!("{repository_name}:{tag}").into();
    container["env"] = env.into();
    let command = container["command"]
        .as_array_mut()
        .context("the manifest has no command")?;
    command.extend(launch.flags.iter().map(|flag| json!(flag)));
    let file = folder.join("manifest.json");
    fs::write(
        &file,
        format!(
            "{:#}",
            json!({"apiVersion": "v1", "kind": "List", "items": manifest})
        ),
    )?;
    run(node.tool("kubectl").args(["apply", "--filename"]).arg(file)).await?;
    Ok(1)
}
