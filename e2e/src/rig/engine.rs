//! Docker or Podman, whichever is there.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};
use plimsoll_control_plane::tools::cache_dir;
use plimsoll_control_plane::{Daemon, Guard, run, wait_for};
use rustix::process::{Resource, getrlimit, getuid};

use super::{Images, repository, unique_name};

/// Set, to the socket that Podman is to serve, once the environment is prepared for Podman.
const SOCKET_VARIABLE: &str = "PLIMSOLL_PODMAN_SOCKET";

/// A container engine that kind and testcontainers can both use.
pub enum Engine {
    Docker,
    Podman {
        /// Podman has no daemon, so it serves Docker's API only while this lives.
        _service: (Daemon, Guard),
    },
}

impl Engine {
    /// Finds the engine. For Podman this first **runs the whole program again** in place of this
    /// process, since testcontainers takes its socket only from the environment.
    pub async fn start(images: Images, logs: &Path) -> Result<Self> {
        if let Some(socket) = env::var_os(SOCKET_VARIABLE) {
            return serve_podman(socket.into(), logs).await;
        }
        if run(&mut Command::new(repository("ci/engine")))
            .await?
            .trim()
            == "docker"
        {
            return Ok(Self::Docker);
        }
        let socket = env::temp_dir()
            .join(unique_name("podman"))
            .with_extension("sock");
        let mut again = Command::new(env::current_exe()?);
        again.args(env::args_os().skip(1));
        again
            .env(SOCKET_VARIABLE, &socket)
            .env("PLIMSOLL_ENGINE", "podman");
        again.env("DOCKER_HOST", format!("unix://{}", socket.display()));
        if images == Images::Local && getuid().is_root() && env::var_os("CONTAINERS_CONF").is_none()
        {
            again.env("CONTAINERS_CONF", write_podman_settings()?);
        }
        Err(again.exec()).context("cannot start again with Podman's environment")
    }

    /// The name of its program.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Docker => "docker",
            Self::Podman { .. } => "podman",
        }
    }

    pub(super) fn command(&self) -> Command {
        Command::new(self.name())
    }

    pub(super) async fn has_image(&self, image: &str) -> bool {
        run(self.command().args(["image", "inspect", image]))
            .await
            .is_ok()
    }
}

async fn serve_podman(socket: PathBuf, logs: &Path) -> Result<Engine> {
    let mut serve = Command::new("podman");
    serve.args([
        "system",
        "service",
        "--time=0",
        &format!("unix://{}", socket.display()),
    ]);
    let mut service = Daemon::spawn(&mut serve, &logs.join("podman.log"))?;
    let remove_socket = Guard::new(Command::new("rm").arg("-f").arg(&socket))?;
    wait_for("Podman's socket", Duration::from_secs(60), || {
        std::future::ready(service.check().map(|()| socket.exists().then_some(())))
    })
    .await?;
    Ok(Engine::Podman {
        _service: (service, remove_socket),
    })
}

/// A machine that cannot pull images is often a sandbox, with no systemd and no right to raise its
/// limits. Podman's defaults assume both.
fn write_podman_settings() -> Result<PathBuf> {
    // Podman lowers its own process limit to the kernel's pid_max, which may be as small as this.
    let limit = |resource| getrlimit(resource).maximum.unwrap_or(u64::MAX).min(32_768);
    let (files, processes) = (limit(Resource::Nofile), limit(Resource::Nproc));
    let settings = format!(
        r#"[containers]
default_ulimits = ["nofile={files}:{files}", "nproc={processes}:{processes}"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
[network]
network_backend = "netavark"
"#
    );
    let path = cache_dir()?.join("containers.conf");
    fs::write(&path, settings)?;
    Ok(path)
}
