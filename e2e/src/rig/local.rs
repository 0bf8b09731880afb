//! The local rig: a new control plane for each scenario, and Plimsoll as a process beside it.

use std::net::{IpAddr, Ipv4Addr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use plimsoll_control_plane::{ControlPlane, Daemon, Options, free_port, wait_for};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{NAMESPACE, Rig, VOLUME_SYNC_PERIOD, aws_environment, objects, repository};
use crate::plugin::Plugin;
use crate::stage::{Launch, Stage};

const LIMIT: Duration = Duration::from_secs(60);

/// What the chart's `rbac` values add to the shipped manifest, if a flag needs it.
fn further_rules(flag: &str) -> Vec<Value> {
    let rule = |group: &str, resource: &str, verbs: &[&str]| json!({"apiGroups": [group], "resources": [resource], "verbs": verbs});
    let (custom, watch) = ("autoscaling.x-k8s.io", &["list", "watch"]);
    let templates = [
        rule("", "podtemplates", watch),
        rule("resource.k8s.io", "resourceclaimtemplates", watch),
    ];
    match flag {
        "--surge-before-eviction" | "--set-pod-deletion-cost" => {
            vec![rule("", "pods", &["get", "update"])]
        }
        "--enable-provisioning-requests" => {
            let own = [
                rule(
                    custom,
                    "provisioningrequests",
                    &["get", "list", "watch", "delete"],
                ),
                rule(custom, "provisioningrequests/status", &["update"]),
            ];
            [templates, own].concat()
        }
        "--capacity-buffer-pod-injection-enabled" => {
            [&templates[..], &[rule(custom, "capacitybuffers", watch)]].concat()
        }
        _ => Vec::new(),
    }
}

/// The stage of one scenario on the local rig.
pub struct LocalStage {
    plimsoll: Option<Daemon>,
    plugin: Option<Plugin>,
    plane: ControlPlane,
    binary: PathBuf,
    kubeconfig: PathBuf,
    folder: PathBuf,
    has_further_rules: bool,
}

impl LocalStage {
    /// `binary` gets exactly the permissions that the shipped manifest grants. Logs go to `folder`.
    pub async fn new(binary: &Path, folder: &Path) -> Result<Self> {
        let plane = ControlPlane::start(Options {
            logs: Some(folder.to_owned()),
            controller_manager_args: vec![format!(
                "--pvclaimbinder-sync-period={VOLUME_SYNC_PERIOD}"
            )],
            ..Options::full()
        })
        .await?;
        for object in objects::read_manifest(&repository("crates/controller/deploy/plimsoll.yaml"))?
        {
            if objects::kind_of(&object).contains("Role") {
                objects::create(&plane.client(), &object).await?;
            }
        }
        let kubeconfig = plane
            .service_account_kubeconfig(NAMESPACE, "plimsoll")
            .await?;
        Ok(Self {
            plimsoll: None,
            plugin: None,
            plane,
            binary: binary.to_owned(),
            kubeconfig,
            folder: folder.to_owned(),
            has_further_rules: false,
        })
    }

    /// Has Plimsoll reach the scenario's cloud only through this plugin.
    pub fn use_plugin(&mut self, plugin: Plugin) {
        self.plugin = Some(plugin);
    }

    async fn allow(&self, rules: Vec<Value>) -> Result<()> {
        let (version, metadata) = (
            "rbac.authorization.k8s.io/v1",
            json!({"name": "plimsoll-further"}),
        );
        let role = json!({
            "apiVersion": version, "kind": "ClusterRole", "metadata": metadata,
            "rules": rules,
        });
        let binding = json!({
            "apiVersion": version, "kind": "ClusterRoleBinding", "metadata": metadata,
            "roleRef": {"kind": "ClusterRole", "name": metadata["name"]},
            "subjects": [{"kind": "ServiceAccount", "name": "plimsoll", "namespace": NAMESPACE}],
        });
        for object in [role, binding] {
            objects::create(&self.plane.client(), &serde_json::from_value(object)?).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Stage for LocalStage {
    fn client(&self) -> kube::Client {
        self.plane.client()
    }

    fn host_address(&self) -> IpAddr {
        Ipv4Addr::LOCALHOST.into()
    }

    fn emulator(&self) -> Option<&str> {
        None
    }

    async fn start_plimsoll(&mut self, launch: &Launch) -> Result<()> {
        let rules: Vec<_> = launch
            .flags
            .iter()
            .flat_map(|it| further_rules(it))
            .collect();
        if !rules.is_empty() && !std::mem::replace(&mut self.has_further_rules, true) {
            self.allow(rules).await?;
        }
        let address = format!("127.0.0.1:{}", free_port()?);
        let mut command = Command::new(&self.binary);
        command.env_clear();
        match &mut self.plugin {
            Some(plugin) => command.args(plugin.front(launch).await?),
            None => command.envs(aws_environment(launch)).args(&launch.flags),
        };
        command.arg(format!("--kubeconfig={}", self.kubeconfig.display()));
        command.args([&format!("--address={address}"), "--status-page-address="]);
        let plimsoll = self.plimsoll.insert(Daemon::spawn(
            &mut command,
            &self.folder.join("plimsoll.log"),
        )?);
        wait_for("Plimsoll to serve HTTP", LIMIT, || {
            std::future::ready(
                plimsoll
                    .check()
                    .map(|()| TcpStream::connect(&address).ok().map(drop)),
            )
        })
        .await
    }

    async fn stop_plimsoll(&mut self) -> Result<()> {
        let Some(mut plimsoll) = self.plimsoll.take() else {
            return Ok(());
        };
        plimsoll.check()?;
        let id = Pid::from_raw(plimsoll.id().try_into()?).context("Plimsoll has no process id")?;
        kill_process(id, Signal::TERM)?;
        wait_for("Plimsoll to stop", LIMIT, || {
            std::future::ready(Ok(plimsoll.check().err().map(drop)))
        })
        .await
    }

    async fn kill_plimsoll(&mut self) -> Result<()> {
        self.plimsoll
            .take()
            .map_or(Ok(()), |mut plimsoll| plimsoll.check())
    }

    async fn check(&mut self) -> Result<()> {
        self.plane.check()?;
        self.plugin.as_mut().map_or(Ok(()), Plugin::check)?;
        self.plimsoll.as_mut().map_or(Ok(()), Daemon::check)
    }

    async fn stop_api_server(&mut self) -> Result<()> {
        self.plane.stop_api_server();
        Ok(())
    }

    async fn start_api_server(&mut self) -> Result<()> {
        self.plane.start_api_server().await
    }
}

#[async_trait]
impl Rig for LocalStage {
    async fn save_evidence(&mut self) -> Result<()> {
        objects::save(&self.client(), &self.folder).await
    }
}
