//! The programs that the rigs run, installed from conda-forge into a cache folder on first use.

use std::env;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::run;

/// The Kubernetes release that every rig runs.
pub const KUBERNETES_VERSION: &str = "1.34.3";

/// Earlier releases that a control plane can run instead, by minor version.
pub const OLDER_VERSIONS: [(u32, &str); 4] = [
    (30, "1.30.3"),
    (31, "1.31.4"),
    (32, "1.32.3"),
    (33, "1.33.4"),
];

/// Programs that are installed together.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Toolset {
    /// etcd, kube-apiserver, kube-scheduler, kube-controller-manager, kubelet and kubeadm.
    ControlPlane,
    /// The same of one of [`OLDER_VERSIONS`].
    OlderControlPlane(&'static str),
    /// kind, helm and kubectl.
    Clients,
    /// libfaketime, which shows one process another time of day.
    FakeTime,
}

impl Toolset {
    fn folder(self) -> String {
        match self {
            Self::ControlPlane => format!("control-plane-{KUBERNETES_VERSION}"),
            Self::OlderControlPlane(version) => format!("control-plane-{version}"),
            Self::Clients => format!("clients-{KUBERNETES_VERSION}"),
            Self::FakeTime => "faketime-0.9.8".into(),
        }
    }

    fn packages(self) -> Vec<String> {
        let pinned = |name| format!("{name}={KUBERNETES_VERSION}");
        match self {
            Self::ControlPlane => vec![pinned("kubernetes-server"), "etcd=3.4.16".into()],
            Self::OlderControlPlane(version) => {
                vec![format!("kubernetes-server={version}"), "etcd=3.4.16".into()]
            }
            Self::Clients => vec![
                pinned("kubernetes-client"),
                "kubernetes-kind=0.31".into(),
                "kubernetes-helm=4".into(),
            ],
            Self::FakeTime => vec!["libfaketime=0.9.8".into()],
        }
    }

    fn programs(self) -> &'static [&'static str] {
        match self {
            Self::ControlPlane | Self::OlderControlPlane(_) => &[
                "etcd",
                "kube-apiserver",
                "kube-scheduler",
                "kube-controller-manager",
            ],
            Self::Clients => &["kind", "helm", "kubectl"],
            Self::FakeTime => &["faketime"],
        }
    }

    /// The folder that holds the programs, installing them first if they are missing.
    pub async fn install(self) -> Result<PathBuf> {
        let cache = cache_dir()?;
        let prefix = cache.join(self.folder());
        let bin = prefix.join("bin");
        // Tests run as separate processes, and only one of them may install.
        let lock = File::create(cache.join(format!("{}.lock", self.folder())))?;
        let _lock = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;
        if self
            .programs()
            .iter()
            .all(|program| bin.join(program).is_file())
        {
            return Ok(bin);
        }
        let packages = self.packages();
        if !is_on_path("micromamba") {
            bail!(
                "the rigs install {} with micromamba, which is not on PATH. Install micromamba \
                 (https://mamba.readthedocs.io), or put these programs in {}: {}",
                packages.join(", "),
                bin.display(),
                self.programs().join(", "),
            );
        }
        eprintln!(
            "installing {} into {}",
            packages.join(", "),
            prefix.display()
        );
        if prefix.exists() {
            fs::remove_dir_all(&prefix).context("cannot remove an unfinished installation")?;
        }
        run(Command::new("micromamba")
            .args([
                "create",
                "--yes",
                "--quiet",
                "--override-channels",
                "--channel",
                "conda-forge",
            ])
            .arg("--prefix")
            .arg(&prefix)
            .args(packages))
        .await?;
        Ok(bin)
    }
}

/// `PLIMSOLL_CACHE`, or else `plimsoll` in the user's cache folder. It is created if missing.
pub fn cache_dir() -> Result<PathBuf> {
    let var = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let dir = var("PLIMSOLL_CACHE")
        .or_else(|| Some(var("XDG_CACHE_HOME")?.join("plimsoll")))
        .or_else(|| Some(var("HOME")?.join(".cache/plimsoll")))
        .context("set PLIMSOLL_CACHE to a folder for the rigs' programs")?;
    fs::create_dir_all(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
    Ok(std::path::absolute(dir)?)
}

fn is_on_path(program: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).any(|dir| dir.join(program).is_file())
}
