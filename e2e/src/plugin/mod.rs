//! A gRPC plugin in a process of its own, which stands between Plimsoll and the fake AWS.

mod auto_scaling;

use std::{
    collections::BTreeMap,
    env, fs,
    net::{SocketAddr, TcpStream},
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use jiff::Timestamp;
use plimsoll_control_plane::{Daemon, free_port, wait_for};
use plimsoll_fake_asg::{CloudSpec, FakeCloud};
use plimsoll_fake_plugin::{Form, issue_certificates, serve};
use tokio::net::TcpListener;

use self::auto_scaling::AutoScaling;
use crate::{replay::emulated::Admin, rig::TestEndpoint, stage::Launch};

/// The groups to serve, each with its template or null.
const TEMPLATES: &str = "templates.json";
const CONFIG: &str = "cloud-config.yaml";

#[derive(Debug, clap::Args)]
pub struct Args {
    address: SocketAddr,
    aws_endpoint: TestEndpoint,
    region: String,
    /// As [`Plugin::prepare`] fills it.
    folder: PathBuf,
}

/// The plugin's process.
pub async fn run(args: Args) -> Result<()> {
    let cloud = AutoScaling::new(
        Admin::new(args.aws_endpoint.as_str(), &args.region).auto_scaling,
        serde_json::from_slice(&fs::read(args.folder.join(TEMPLATES))?)?,
    );
    let listener = TcpListener::bind(args.address).await?;
    serve(
        Arc::new(cloud),
        Form::Since1_35,
        listener,
        Some(&args.folder),
    )
    .await
}

/// The rig's hold on that process.
pub struct Plugin {
    folder: PathBuf,
    address: String,
    daemon: Option<Daemon>,
}

impl Plugin {
    /// Writes its files, and Plimsoll's `--cloud-config`, under `folder`.
    pub fn prepare(spec: &CloudSpec, folder: &Path) -> Result<Self> {
        let (folder, address) = (folder.join("plugin"), format!("127.0.0.1:{}", free_port()?));
        fs::create_dir(&folder)?;
        let cloud = FakeCloud::new(spec, 0, Timestamp::now())?;
        let templates = BTreeMap::from_iter(cloud.groups().into_iter().map(|group| {
            let node = cloud.next_nodes(&group.name).first().map(|it| it.node());
            (group.name, node)
        }));
        fs::write(folder.join(TEMPLATES), serde_json::to_vec(&templates)?)?;
        let tls = issue_certificates(&folder)?;
        fs::write(folder.join(CONFIG), format!("address: {address}\n{tls}"))?;
        Ok(Self {
            folder,
            address,
            daemon: None,
        })
    }

    /// Starts it unless it is running, and returns the launch's flags, changed to lead to it.
    pub async fn front(&mut self, launch: &Launch) -> Result<Vec<String>> {
        if self.daemon.is_none() {
            let mut command = Command::new(env::current_exe()?);
            command.env_clear().arg("plugin");
            command.args([&self.address, &launch.aws_endpoint, &launch.region]);
            let log = self.folder.with_file_name("plugin.log");
            self.daemon = Some(Daemon::spawn(command.arg(&self.folder), &log)?);
        }
        wait_for("the plugin to listen", Duration::from_secs(60), || {
            let checked = self.check();
            std::future::ready(checked.map(|()| TcpStream::connect(&self.address).ok().map(drop)))
        })
        .await?;
        // Of a flag that is given twice, the last counts.
        let own = [
            "--cloud-provider=externalgrpc".into(),
            format!("--cloud-config={}", self.folder.join(CONFIG).display()),
        ];
        Ok(launch.flags.iter().cloned().chain(own).collect())
    }

    /// Fails if it has stopped by itself.
    pub fn check(&mut self) -> Result<()> {
        self.daemon.as_mut().map_or(Ok(()), Daemon::check)
    }
}
