//! `cargo xtask release`: what a tag publishes, for the platform that it runs on.

use std::path::PathBuf;
use std::process::Command;
use std::{env::consts, fs};

use anyhow::{Context, Result, ensure};

use crate::sbom::{self, Package};
use crate::workspace::{self, Profile, root};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// aws-config itself turns `test-util` on in the first three, and `plimsoll simulate` runs on
/// Tokio's paused clock.
const NEED_TEST_UTIL: [&str; 4] = [
    "aws-credential-types",
    "aws-smithy-runtime-api",
    "aws-smithy-types",
    "tokio",
];

#[derive(clap::Args)]
pub struct Args {
    /// The image's name without its tag, which the chart and the manifest get too
    #[arg(long, default_value = "localhost/plimsoll", value_parser = repository)]
    repository: String,
    /// How to compile the binary
    #[arg(long, value_enum, default_value = "release")]
    profile: Profile,
    /// The folder for the files. It must be empty [default: dist in the target folder, emptied first]
    #[arg(long)]
    output: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    check_features(&sbom::packages(Profile::Release)?)?;
    let out = match &args.output {
        Some(folder) => folder.clone(),
        None => emptied(workspace::target()?.join("dist"))?,
    };
    let is_empty = fs::create_dir_all(&out).and_then(|()| Ok(out.read_dir()?.next().is_none()));
    let is_empty = is_empty.with_context(|| format!("cannot use {}", out.display()))?;
    ensure!(is_empty, "{} is not empty", out.display());

    let binary = workspace::build(args.profile, &["plimsoll"])?.join("plimsoll");
    let name = format!("plimsoll-{VERSION}-{}", platform());
    let sbom = sbom::cyclonedx(&sbom::packages(args.profile)?)?;
    fs::write(out.join(format!("{name}.cdx.json")), format!("{sbom:#}\n"))?;
    workspace::run(
        script("pack")
            .arg(binary)
            .args([&name, VERSION, &args.repository])
            .arg(&out),
    )?;
    workspace::run(workspace::offline(&mut script("try")).arg(&out))?;
    println!("{}", out.display());
    Ok(())
}

fn script(name: &str) -> Command {
    Command::new(root().join("ci/release").join(name))
}

fn emptied(folder: PathBuf) -> Result<PathBuf> {
    if folder.exists() {
        fs::remove_dir_all(&folder)
            .with_context(|| format!("cannot empty {}", folder.display()))?;
    }
    Ok(folder)
}

/// In the words of container images and of Kubernetes' own downloads.
fn platform() -> String {
    let os = consts::OS.replace("macos", "darwin");
    let arch = match consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    format!("{os}-{arch}")
}

fn repository(text: &str) -> Result<String, &'static str> {
    let is_allowed = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '.' | '_' | '-' | ':' | '/');
    let name = text.rsplit('/').next().unwrap_or_default();
    if name.is_empty() || name.contains(':') || !text.chars().all(is_allowed) {
        return Err("expected REGISTRY/NAME in lower case, without a tag");
    }
    Ok(text.into())
}

fn check_features(packages: &[Package]) -> Result<()> {
    let testing: Vec<_> = (packages.iter())
        .filter(|package| package.features.iter().any(|it| it == "test-util"))
        .map(|package| package.name.as_str())
        .filter(|name| !NEED_TEST_UTIL.contains(name))
        .collect();
    ensure!(
        testing.is_empty(),
        "a release would have the feature test-util of {}. Unset RUSTFLAGS, which overrides \
         .cargo/release.toml, or ask for the feature as crates/provider-aws/Cargo.toml does",
        testing.join(", ")
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_dev_build_has_the_features_of_tests() {
        check_features(&sbom::packages(Profile::Release).unwrap()).unwrap();
        let refusal = check_features(&sbom::packages(Profile::Dev).unwrap()).unwrap_err();
        assert!(refusal.to_string().contains("aws-smithy-http-client"));
    }

    #[test]
    fn a_repository_may_have_a_port_and_no_tag() {
        assert!(repository("registry.example:5000/team/plimsoll").is_ok());
        for bad in ["", "a/", "a/plimsoll:1", "Team/plimsoll", "a|b"] {
            assert!(repository(bad).is_err(), "{bad}");
        }
    }
}
