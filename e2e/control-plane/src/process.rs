//! Child processes: those that run to an end, and those that serve.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};

use crate::Guard;

/// Runs `command` to its end and returns its standard output. A failure quotes its last words.
pub async fn run(command: &mut Command) -> Result<String> {
    let name = program_name(command);
    let words: Vec<_> = command
        .get_args()
        .map(|arg| arg.to_string_lossy())
        .collect();
    let line = format!("{name} {}", words.join(" "));
    let mut command =
        tokio::process::Command::from(std::mem::replace(command, Command::new(&name)));
    let output = command
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output()
        .await;
    let output = output.map_err(|error| cannot_start(&name, error))?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        bail!(
            "`{line}` failed ({}):\n{}",
            output.status,
            tail(&format!("{stdout}{stderr}"))
        );
    }
    Ok(stdout.into_owned())
}

/// A server that writes to a log file, and is killed on drop or when this process dies.
#[derive(Debug)]
pub struct Daemon {
    name: String,
    log: PathBuf,
    child: Child,
    guard: Guard,
}

impl Daemon {
    /// Starts `command`, appending both of its outputs to `log`.
    pub fn spawn(command: &mut Command, log: &Path) -> Result<Self> {
        let name = program_name(command);
        let file = File::options().create(true).append(true).open(log);
        let file = file.with_context(|| format!("cannot write {}", log.display()))?;
        let child = command
            .stdin(Stdio::null())
            .stdout(file.try_clone()?)
            .stderr(file)
            .spawn();
        let child = child.map_err(|error| cannot_start(&name, error))?;
        let guard = Guard::new(Command::new("kill").args(["-KILL", &child.id().to_string()]))?;
        Ok(Self {
            name,
            log: log.to_owned(),
            child,
            guard,
        })
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Fails, quoting the end of the log, if the process has exited.
    pub fn check(&mut self) -> Result<()> {
        let Some(status) = self.child.try_wait()? else {
            return Ok(());
        };
        // The id is free for another process from here on.
        self.guard.disarm();
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        bail!("{} stopped ({status}):\n{}", self.name, tail(&log))
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        self.guard.disarm();
        let _ = self.child.wait();
    }
}

/// Polls `probe` until it gives a value. An error from it ends the wait at once.
pub async fn wait_for<T, F>(what: &str, limit: Duration, mut probe: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<Option<T>>>,
{
    let deadline = Instant::now() + limit;
    loop {
        let left = deadline.saturating_duration_since(Instant::now());
        match tokio::time::timeout(left, probe()).await {
            Ok(Ok(Some(value))) => return Ok(value),
            Ok(Err(error)) => return Err(error.context(format!("while waiting for {what}"))),
            Ok(Ok(None)) if !left.is_zero() => tokio::time::sleep(Duration::from_millis(200)).await,
            _ => bail!("waited {} s for {what}", limit.as_secs()),
        }
    }
}

/// A loopback port that nothing listens on.
///
/// It lies below the range that outgoing connections draw from, so none of them can take it before
/// its server binds it, or while that server restarts.
pub fn free_port() -> Result<u16> {
    std::iter::repeat_with(|| fastrand::u16(12_000..30_000))
        .take(100)
        .find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .context("no free port on 127.0.0.1")
}

fn program_name(command: &Command) -> String {
    let path = Path::new(command.get_program());
    path.file_name()
        .unwrap_or(path.as_os_str())
        .to_string_lossy()
        .into_owned()
}

fn cannot_start(name: &str, error: std::io::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::NotFound => anyhow!("`{name}` is needed and is not installed"),
        _ => anyhow!("cannot start `{name}`: {error}"),
    }
}

fn tail(text: &str) -> String {
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(25)..].join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_missing_program_is_named() {
        let error = run(&mut Command::new("plimsoll-absent")).await.unwrap_err();
        assert_eq!(
            error.to_string(),
            "`plimsoll-absent` is needed and is not installed"
        );
    }

    #[tokio::test]
    async fn a_failure_quotes_the_program() {
        let failing = ["-c", "printf 'no %s' luck >&2; exit 3"];
        let error = run(Command::new("sh").args(failing)).await.unwrap_err();
        assert!(error.to_string().ends_with("no luck"), "{error}");
    }

    #[test]
    fn a_dropped_daemon_is_gone() {
        let dir = tempfile::tempdir().unwrap();
        let daemon =
            Daemon::spawn(Command::new("sleep").arg("60"), &dir.path().join("log")).unwrap();
        let probe = format!("kill -0 {} 2>/dev/null", daemon.id());
        let alive = || {
            Command::new("sh")
                .args(["-c", &probe])
                .status()
                .unwrap()
                .success()
        };
        assert!(alive());
        drop(daemon);
        assert!(!alive());
    }
}
