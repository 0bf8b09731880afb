//! A LocalStack-compatible AWS: a container started with testcontainers, or the user's own.

use std::net::Ipv4Addr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use plimsoll_control_plane::{Daemon, Guard, free_port, wait_for};
use plimsoll_fake_asg::spec::{Account, CloudSpec};
use testcontainers::core::IntoContainerPort;
use testcontainers::runners::AsyncRunner;
use testcontainers::{ContainerAsync, GenericImage, ImageExt};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Engine, TestEndpoint, images, unique_name};
use crate::replay::emulated::Admin;

/// LocalStack's port, which moto is told to use too.
const PORT: u16 = 4566;

/// Where an emulator comes from.
#[derive(Debug, Clone)]
pub enum Emulator {
    /// A new container for each scenario.
    Image(String),
    /// One that is already running.
    Endpoint(TestEndpoint),
}

impl Emulator {
    /// The user's choice of image, pulled if the engine lacks it.
    pub async fn pull(engine: &Engine, image: &str) -> Result<Self> {
        images::pull(engine, image).await.map(Self::Image)
    }

    /// Calls `work` with the URL of an emulator in which it may create what `spec` describes, and
    /// cleans up afterwards. A container's log goes into the folder `logs`.
    pub async fn lend<T>(
        &self,
        engine: &Engine,
        spec: &CloudSpec,
        logs: &Path,
        work: impl AsyncFnOnce(&str) -> Result<T>,
    ) -> Result<T> {
        match self {
            Self::Image(image) => {
                let port = free_port()?;
                let container = Container::start(engine, image, port, logs).await;
                let _container =
                    container.with_context(|| format!("cannot start the emulator {image}"))?;
                work(&format!("http://127.0.0.1:{port}")).await
            }
            Self::Endpoint(endpoint) => {
                let (url, account) = (endpoint.as_str(), Account::new(spec)?);
                let admin = Admin::new(url, &spec.region);
                let taken = Names::in_use(&admin, &account)
                    .await
                    .with_context(|| format!("cannot use {url}"))?;
                if let Some(name) = taken.groups.iter().chain(&taken.templates).next() {
                    bail!(
                        "{url} already has a group or launch template named {name}; delete it first"
                    );
                }
                let outcome = work(url).await;
                let cleanup = async { Names::in_use(&admin, &account).await?.delete(&admin).await };
                let cleaned = cleanup
                    .await
                    .with_context(|| format!("cannot clean up {url}"));
                outcome.and_then(|value| cleaned.map(|()| value))
            }
        }
    }
}

/// Those of a scenario's groups and launch templates that exist in an emulator.
struct Names {
    groups: Vec<String>,
    templates: Vec<String>,
}

impl Names {
    async fn in_use(admin: &Admin, account: &Account) -> Result<Self> {
        let groups = admin
            .groups()
            .await?
            .into_iter()
            .filter_map(|group| group.auto_scaling_group_name);
        let templates = admin
            .ec2
            .describe_launch_templates()
            .into_paginator()
            .items()
            .send();
        let templates = templates
            .try_collect()
            .await?
            .into_iter()
            .filter_map(|it| it.launch_template_name);
        Ok(Self {
            groups: groups
                .filter(|name| account.groups.contains_key(name))
                .collect(),
            templates: templates
                .filter(|name| account.launch_templates.contains_key(name))
                .collect(),
        })
    }

    async fn delete(self, admin: &Admin) -> Result<()> {
        for name in self.groups {
            let group = admin
                .auto_scaling
                .delete_auto_scaling_group()
                .auto_scaling_group_name(name);
            group.force_delete(true).send().await?;
        }
        for name in self.templates {
            admin
                .ec2
                .delete_launch_template()
                .launch_template_name(name)
                .send()
                .await?;
        }
        Ok(())
    }
}

/// It is removed on drop, or when this process dies.
struct Container {
    _log: Daemon,
    _remove: Guard,
    _handle: ContainerAsync<GenericImage>,
}

impl Container {
    async fn start(engine: &Engine, image: &str, port: u16, logs: &Path) -> Result<Self> {
        let name = unique_name("aws");
        // Podman would wait ten seconds for the server to stop, unless it is killed first.
        let remove = r#""$0" kill "$1"; "$0" rm --force --volumes "$1""#;
        let guard = Guard::new(std::process::Command::new("sh").args([
            "-c",
            remove,
            engine.name(),
            &name,
        ]))?;
        let (repository, tag) = split_tag(image);
        // The port is fixed because testcontainers cannot read it back from Podman 4.
        let mut request = GenericImage::new(repository, tag)
            .with_container_name(&name)
            .with_env_var("MOTO_PORT", PORT.to_string())
            .with_mapped_port(port, PORT.tcp())
            .with_host_config_modifier(|config| {
                let bindings = config
                    .port_bindings
                    .iter_mut()
                    .flat_map(|ports| ports.values_mut());
                for binding in bindings.flatten().flatten() {
                    binding.host_ip = Some(Ipv4Addr::LOCALHOST.to_string());
                }
            });
        if let Ok(token) = std::env::var("LOCALSTACK_AUTH_TOKEN") {
            request = request.with_env_var("LOCALSTACK_AUTH_TOKEN", token);
        }
        let container = request.start().await?;
        let mut log = Daemon::spawn(
            engine.command().args(["logs", "--follow", &name]),
            &logs.join("emulator.log"),
        )?;
        wait_for("its first answer", Duration::from_secs(180), || {
            // The log ends when the container does.
            let running = log.check();
            async move {
                running?;
                Ok(answers(port).await.ok())
            }
        })
        .await?;
        Ok(Self {
            _log: log,
            _remove: guard,
            _handle: container,
        })
    }
}

/// A connection proves nothing: the engine accepts it before the server listens.
async fn answers(port: u16) -> std::io::Result<()> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    stream
        .write_all(b"GET / HTTP/1.0\r\nHost: localhost\r\n\r\n")
        .await?;
    stream.read_u8().await.map(drop)
}

fn split_tag(image: &str) -> (&str, &str) {
    // A colon before a slash belongs to a registry's port.
    image
        .rsplit_once(':')
        .filter(|(_, tag)| !tag.contains('/'))
        .unwrap_or((image, "latest"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registrys_port_is_not_a_tag() {
        assert_eq!(
            split_tag("localhost:5000/moto:5"),
            ("localhost:5000/moto", "5")
        );
        assert_eq!(
            split_tag("localhost:5000/moto"),
            ("localhost:5000/moto", "latest")
        );
        assert_eq!(split_tag("moto"), ("moto", "latest"));
    }
}
