//! The images of the kind node and the emulator: pulled, or built from packages.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use plimsoll_control_plane::run;
use plimsoll_control_plane::tools::{KUBERNETES_VERSION, Toolset};

use super::{Engine, repository};

const STOCK_EMULATOR: &str = "docker.io/motoserver/moto:5.2.7";

/// Where the test images come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Images {
    /// Pull kindest/node and motoserver/moto
    Stock,
    /// Pull nothing: build them from packages, once (as root, on Debian)
    Local,
}

impl Images {
    /// Makes sure that the engine has the node image, and returns its name.
    pub async fn node(self, engine: &Engine) -> Result<String> {
        match self {
            Self::Stock => {
                pull(
                    engine,
                    &format!("docker.io/kindest/node:v{KUBERNETES_VERSION}"),
                )
                .await
            }
            Self::Local => {
                let programs = [
                    Toolset::ControlPlane.install().await?,
                    Toolset::Clients.install().await?,
                ];
                build(engine, "node", &programs).await
            }
        }
    }

    /// Makes sure that the engine has the emulator's image, and returns its name.
    pub async fn emulator(self, engine: &Engine) -> Result<String> {
        match self {
            Self::Stock => pull(engine, STOCK_EMULATOR).await,
            Self::Local => build(engine, "emulator", &[]).await,
        }
    }
}

pub(super) async fn pull(engine: &Engine, image: &str) -> Result<String> {
    if !engine.has_image(image).await {
        eprintln!("pulling {image}");
        run(engine.command().args(["pull", "--quiet", image]))
            .await
            .with_context(|| {
                format!(
                    "cannot pull {image} (where no registry can be reached, use `--images local`)"
                )
            })?;
    }
    Ok(image.to_owned())
}

/// The tag is a hash of the recipe, so that a changed recipe is built again.
async fn build(engine: &Engine, recipe: &str, programs: &[PathBuf]) -> Result<String> {
    let folder = repository("ci/images").join(recipe);
    let mut hasher = DefaultHasher::new();
    KUBERNETES_VERSION.hash(&mut hasher);
    hash_files(&repository("ci/images/lib.sh"), &mut hasher)?;
    hash_files(&folder, &mut hasher)?;
    let image = format!("localhost/plimsoll-{recipe}:{:016x}", hasher.finish());
    if !engine.has_image(&image).await {
        eprintln!("building {image}, which takes a minute, once");
        let mut script = Command::new(folder.join("build"));
        run(script
            .arg(&image)
            .args(programs)
            .env("ENGINE", engine.name()))
        .await?;
    }
    Ok(image)
}

fn hash_files(path: &Path, hasher: &mut DefaultHasher) -> Result<()> {
    if !path.is_dir() {
        fs::read(path)
            .with_context(|| format!("cannot read {}", path.display()))?
            .hash(hasher);
        return Ok(());
    }
    let mut children = fs::read_dir(path)?
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    children.sort();
    children
        .iter()
        .try_for_each(|child| hash_files(child, hasher))
}
