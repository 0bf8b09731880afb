//! Running cargo, and what it builds.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt};

use anyhow::{Context, Result};

/// A program ran and ended with this status.
#[derive(Debug)]
pub struct Failed(pub u8);

impl fmt::Display for Failed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "exit status {}", self.0)
    }
}

impl std::error::Error for Failed {}

/// A cargo profile.
#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Profile {
    /// What the tests use, so it is already built
    Dev,
    /// Optimised; builds every dependency once more
    Release,
}

impl Profile {
    /// The arguments that go before cargo's subcommand.
    pub fn config(self) -> &'static [&'static str] {
        match self {
            Self::Dev => &[],
            Self::Release => &["--config", ".cargo/release.toml"],
        }
    }
}

/// The top of the repository.
pub fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

/// cargo, as if typed at the top of the repository.
pub fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(root());
    // `cargo run` describes xtask in these. Some build scripts, ring's among them, watch them and
    // would rebuild half of the dependencies whenever they come or go.
    remove_variables(&mut command, &["CARGO_PKG_", "CARGO_MANIFEST_"]);
    command
}

/// Builds the packages' binaries and returns the folder that holds them.
pub fn build(profile: Profile, packages: &[&str]) -> Result<PathBuf> {
    let (name, folder) = match profile {
        Profile::Dev => ("dev", "debug"),
        Profile::Release => ("release", "release"),
    };
    let selection = packages.iter().flat_map(|package| ["--package", package]);
    run(cargo()
        .args(profile.config())
        .args(["build", "--profile", name])
        .args(selection))?;
    Ok(target()?.join(folder))
}

/// Wherever cargo was told to build, that is where xtask is.
pub fn target() -> Result<PathBuf> {
    let xtask = env::current_exe()?;
    let target = xtask.ancestors().nth(2);
    Ok(target.context("xtask is not in a target folder")?.into())
}

/// Hides the developer's AWS account and cluster from `command`.
pub fn offline(command: &mut Command) -> &mut Command {
    remove_variables(command, &["AWS_", "KUBERNETES_SERVICE_"]);
    command.envs([
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "test"),
        ("AWS_REGION", "eu-central-1"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:9"),
        ("AWS_CONFIG_FILE", "/dev/null"),
        ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
        ("KUBECONFIG", "/dev/null"),
    ])
}

/// Runs `command` on this terminal. If it does not succeed, the error is [`Failed`].
pub fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let status = command
        .status()
        .with_context(|| format!("cannot run {program}"))?;
    match status
        .code()
        .with_context(|| format!("{program} ended with {status}"))?
    {
        0 => Ok(()),
        code => Err(Failed(u8::try_from(code).unwrap_or(1)).into()),
    }
}

fn remove_variables(command: &mut Command, prefixes: &[&str]) {
    for (name, _) in env::vars_os() {
        if prefixes
            .iter()
            .any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
        {
            command.env_remove(name);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cargo_does_not_inherit_the_description_of_xtask() {
        let command = cargo();
        let removed = |wanted| {
            command
                .get_envs()
                .any(|(name, value)| name == wanted && value.is_none())
        };
        assert!(removed("CARGO_PKG_NAME") && removed("CARGO_MANIFEST_DIR"));
        assert!(!removed("CARGO_TARGET_DIR"));
    }

    #[test]
    fn a_programs_status_is_passed_on() {
        let error = run(Command::new("sh").args(["-c", "exit 2"])).unwrap_err();
        assert!(matches!(error.downcast(), Ok(Failed(2))));
    }
}
