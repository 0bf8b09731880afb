//! Creating and deleting the cluster.

use std::fs;
use std::net::{IpAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use kube::Client;
use plimsoll_control_plane::tools::Toolset;
use plimsoll_control_plane::{Guard, connect, run, wait_for};
use plimsoll_model::keys::CONTROL_PLANE;

use super::stage::{KindStage, remove_plimsoll};
use super::{Deployment, config};
use crate::rig::objects::Baseline;
use crate::rig::{Engine, Images, Rig, repository, unique_name};

const API_SERVER_MANIFEST: &str = "/etc/kubernetes/manifests/kube-apiserver.yaml";
const PARKED_MANIFEST: &str = "/etc/kubernetes/kube-apiserver.parked";

/// A one-node kind cluster that holds Plimsoll's image. It is deleted on drop, or when this process
/// dies, unless it is kept.
pub struct KindCluster<'e> {
    pub(super) node: Node<'e>,
    pub(super) client: Client,
    pub(super) gateway: IpAddr,
    baseline: Baseline,
}

impl<'e> KindCluster<'e> {
    /// Installs and builds what [`KindCluster::create`] needs from the network.
    pub async fn prepare(engine: &Engine, images: Images) -> Result<(PathBuf, String)> {
        Ok((
            Toolset::Clients.install().await?,
            images.node(engine).await?,
        ))
    }

    /// Creates the cluster, and loads an image made from Plimsoll's `binary`.
    pub async fn create(engine: &'e Engine, images: Images, binary: &Path) -> Result<Self> {
        let (clients, node_image) = Self::prepare(engine, images).await?;
        let node = Node::claim(engine, clients)?;
        eprintln!(
            "creating the kind cluster {} under {}",
            node.cluster,
            engine.name()
        );
        tokio::try_join!(node.boot(images, &node_image), node.build_image(binary))?;
        run(node
            .tool("kind")
            .args(["load", "image-archive", "--name", &node.cluster])
            .arg(node.archive()))
        .await?;
        let gateway = node.connect_network().await?;
        node.reserve_for_plimsoll().await?;
        let client = connect(&node.kubeconfig()).await?;
        let baseline = Baseline::take(&client).await?;
        Ok(Self {
            node,
            client,
            gateway,
            baseline,
        })
    }

    /// Clears away the last scenario.
    pub async fn clear(&self) -> Result<()> {
        self.node.start_api_server().await?;
        remove_plimsoll(&self.client).await?;
        self.baseline.restore().await
    }

    /// The stage for a scenario whose logs go to `folder`.
    pub fn stage(&self, deployment: Deployment, emulator: Option<&str>, folder: &Path) -> impl Rig {
        KindStage::new(self, deployment, emulator.map(String::from), folder)
    }

    /// Leaves the cluster running, and returns how to use it and how to delete it.
    pub fn keep(mut self) -> String {
        self.node.cleanup.disarm();
        let (kubeconfig, script) = (self.node.kubeconfig(), self.node.state.join("delete"));
        format!(
            "export KUBECONFIG={}\nsh {}  # deletes it",
            kubeconfig.display(),
            script.display()
        )
    }
}

/// The cluster's one container, and the programs that drive it.
pub(super) struct Node<'e> {
    engine: &'e Engine,
    clients: PathBuf,
    /// Also the name of its network.
    cluster: String,
    state: PathBuf,
    cleanup: Guard,
}

impl<'e> Node<'e> {
    /// Chooses the names, and arranges for all that will bear them to be removed.
    fn claim(engine: &'e Engine, clients: PathBuf) -> Result<Self> {
        let cluster = unique_name("e2e");
        let state = tempfile::Builder::new().prefix(&cluster).tempdir()?.keep();
        let (program, script) = (engine.name(), state.join("delete"));
        let steps = format!(
            r#"export KIND_EXPERIMENTAL_PROVIDER={program} KUBECONFIG="$(dirname "$0")/kubeconfig"
'{}' delete cluster --name {cluster}
{program} network rm {cluster}
{program} rmi localhost/plimsoll:{cluster}
rm -rf "$(dirname "$0")"
"#,
            clients.join("kind").display()
        );
        fs::write(&script, steps)?;
        let cleanup = Guard::new(Command::new("sh").arg(script))?;
        Ok(Self {
            engine,
            clients,
            cluster,
            state,
            cleanup,
        })
    }

    /// Plimsoll's image, as a repository and a tag.
    pub(super) fn image(&self) -> (&str, &str) {
        ("localhost/plimsoll", &self.cluster)
    }

    /// kind, helm or kubectl, pointed at this cluster and never at the user's own.
    pub(super) fn tool(&self, name: &str) -> Command {
        let mut command = Command::new(self.clients.join(name));
        command.envs([
            ("KIND_EXPERIMENTAL_PROVIDER", self.engine.name()),
            ("KIND_EXPERIMENTAL_DOCKER_NETWORK", &self.cluster),
            ("KIND_EXPERIMENTAL_PODMAN_NETWORK", &self.cluster),
        ]);
        command
            .env("KUBECONFIG", self.kubeconfig())
            .env("KUBECACHEDIR", self.state.join("cache"));
        command
    }

    /// Runs a script on the node.
    pub(super) async fn shell(&self, script: &str, argument: &str) -> Result<String> {
        run(self.engine.command().args([
            "exec",
            &self.container(),
            "bash",
            "-euc",
            script,
            "-",
            argument,
        ]))
        .await
    }

    pub(super) async fn stop_api_server(&self) -> Result<()> {
        // The kubelet would let it drain its connections for half a minute.
        let script = format!(
            "mv {API_SERVER_MANIFEST} {PARKED_MANIFEST}; kill -KILL $(pgrep -x kube-apiserver)"
        );
        self.shell(&script, "").await.map(drop)
    }

    pub(super) async fn start_api_server(&self) -> Result<()> {
        self.shell(
            &format!("[ ! -e {PARKED_MANIFEST} ] || mv {PARKED_MANIFEST} {API_SERVER_MANIFEST}"),
            "",
        )
        .await?;
        wait_for("the API server", Duration::from_secs(180), || async {
            Ok(self
                .kubectl("get --raw /readyz --request-timeout 5s")
                .await
                .ok()
                .map(drop))
        })
        .await
    }

    async fn boot(&self, images: Images, image: &str) -> Result<()> {
        // Podman's DNS server would outlive a killed run, and nothing here looks up a name.
        let no_dns = matches!(self.engine, Engine::Podman { .. }).then_some("--disable-dns");
        run(self
            .engine
            .command()
            .args(["network", "create"])
            .args(no_dns)
            .arg(&self.cluster))
        .await?;
        let config = self.state.join("kind.yaml");
        fs::write(&config, config::render(images)?)?;
        let mut kind = self.tool("kind");
        kind.args([
            "create",
            "cluster",
            "--name",
            &self.cluster,
            "--image",
            image,
            "--config",
        ]);
        run(kind.arg(config)).await.map(drop)
    }

    async fn build_image(&self, binary: &Path) -> Result<()> {
        let (repository_name, tag) = self.image();
        let image = format!("{repository_name}:{tag}");
        run(Command::new(repository("ci/images/plimsoll"))
            .arg(&image)
            .arg(binary))
        .await?;
        run(self
            .engine
            .command()
            .args(["save", "--output"])
            .arg(self.archive())
            .arg(image))
        .await
        .map(drop)
    }

    /// Gives pods a network, and returns the address at which they reach this machine.
    async fn connect_network(&self) -> Result<IpAddr> {
        let format = "{{range .NetworkSettings.Networks}}{{.IPAddress}} {{.Gateway}}{{end}}";
        let reply =
            run(self
                .engine
                .command()
                .args(["inspect", "--format", format, &self.container()]))
            .await?;
        let (address, gateway) = reply
            .trim()
            .split_once(' ')
            .context("the node has no address")?;
        self.shell(config::NETWORK_SCRIPT, address).await?;
        let gateway: IpAddr = gateway.parse().context("the node has no gateway")?;
        TcpListener::bind((gateway, 0)).with_context(|| {
            format!(
                "the cluster's gateway {gateway} is not on this machine. The kind rig needs Docker or \
                 Podman running as root on Linux; `--rig local` needs neither"
            )
        })?;
        Ok(gateway)
    }

    /// Keeps the scenario's pods off the node, and its claims away from kind's own storage.
    async fn reserve_for_plimsoll(&self) -> Result<()> {
        self.kubectl(&format!("taint nodes --all {CONTROL_PLANE}:NoSchedule"))
            .await?;
        self.kubectl(
            "delete --ignore-not-found storageclass/standard namespace/local-path-storage",
        )
        .await?;
        self.kubectl("wait nodes --all --for condition=Ready --timeout 180s")
            .await
            .map(drop)
    }

    async fn kubectl(&self, words: &str) -> Result<String> {
        run(self.tool("kubectl").args(words.split(' '))).await
    }

    fn container(&self) -> String {
        format!("{}-control-plane", self.cluster)
    }

    fn kubeconfig(&self) -> PathBuf {
        self.state.join("kubeconfig")
    }

    fn archive(&self) -> PathBuf {
        self.state.join("plimsoll.tar")
    }
}
