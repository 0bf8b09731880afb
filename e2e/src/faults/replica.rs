//! The processes that stand for election: Plimsoll, and a stand-in for Cluster Autoscaler.

use std::{
    cell::RefCell,
    ffi::OsString,
    fs,
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    process::Command,
};

use anyhow::{Context, Result, ensure};
use plimsoll_control_plane::{Daemon, free_port};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{
    relay::Relay,
    site::{NAME, PATIENCE, Site, until},
};
use crate::{rig::aws_environment, stage::Launch};

pub(super) const LEADING: &str = "leading: took the lease";
pub(super) const STANDING_BY: &str = "standing by";
pub(super) const LOST_LEASE: &str = "lost the lease";
pub(super) const QUICK_SCALE_DOWN: [&str; 5] = [
    "--scan-interval=1s",
    "--scale-down-unneeded-time=2s",
    "--scale-down-delay-after-add=0s",
    "--unremovable-node-recheck-timeout=1s",
    "--node-delete-delay-after-taint=1s",
];
const AWS_SECRET: &str = "a-secret-that-no-log-may-hold";

/// A Plimsoll process. Dropping it kills it.
pub(super) struct Replica {
    process: RefCell<Daemon>,
    /// Its way to the API server.
    pub line: Relay,
    pub kubeconfig: PathBuf,
    http: SocketAddr,
    log: PathBuf,
    token: String,
}

/// What a replica finds around it, where that is not the usual.
#[derive(Default)]
pub(super) struct Surroundings {
    /// Stands for the API server, in plain HTTP.
    pub proxy: Option<SocketAddr>,
    pub environment: Vec<(&'static str, OsString)>,
}

impl Site {
    /// Starts Plimsoll at its most talkative, and returns once it serves HTTP.
    pub async fn start(&self, name: &str, flags: &[&str]) -> Result<Replica> {
        self.start_in(name, flags, Surroundings::default()).await
    }

    /// The binary, with these arguments first, and nothing in its environment but the fake AWS.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let launch = Launch {
            flags: Vec::new(),
            region: "eu-central-1".into(),
            aws_endpoint: self.aws_endpoint.clone(),
        };
        let mut command = Command::new(&self.binary);
        command
            .env_clear()
            .envs(aws_environment(&launch))
            .env("AWS_SECRET_ACCESS_KEY", AWS_SECRET)
            .args(arguments)
            .arg("--cloud-provider=aws")
            .arg("--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled");
        command
    }

    pub async fn start_in(
        &self,
        name: &str,
        flags: &[&str],
        surroundings: Surroundings,
    ) -> Result<Replica> {
        let (scheme, server) = match surroundings.proxy {
            Some(proxy) => ("http", proxy),
            None => (
                "https",
                self.plane.url().trim_start_matches("https://").parse()?,
            ),
        };
        let line = Relay::to(server).await?;
        let mut config: Value = plimsoll_input::read(&self.kubeconfig)?;
        config["clusters"][0]["cluster"]["server"] = format!("{scheme}://{}", line.address).into();
        let kubeconfig = self
            .kubeconfig
            .with_file_name(format!("replica-{name}.kubeconfig"));
        fs::write(&kubeconfig, config.to_string())?;

        let http = SocketAddr::from((Ipv4Addr::LOCALHOST, free_port()?));
        let mut command = self.command(&[]);
        command
            .envs(surroundings.environment)
            .arg(format!("--kubeconfig={}", kubeconfig.display()))
            .arg(format!("--address={http}"))
            .args(["--status-page-address=", "--v=9"])
            .args(flags);
        let log = self.folder.join(format!("plimsoll-{name}.log"));
        let replica = Replica {
            process: Daemon::spawn(&mut command, &log)?.into(),
            line,
            kubeconfig,
            http,
            log,
            token: config["users"][0]["user"]["token"]
                .as_str()
                .context("no token")?
                .into(),
        };
        until("Plimsoll to serve HTTP", PATIENCE, async || {
            replica.check()?;
            Ok(TcpStream::connect(http).await.is_ok())
        })
        .await?;
        Ok(replica)
    }

    pub async fn start_leader(&self, name: &str, flags: &[&str]) -> Result<Replica> {
        let replica = self.start(name, flags).await?;
        replica.until_logged(LEADING, 1).await?;
        Ok(replica)
    }

    /// A second kube-scheduler, with no pods to schedule, on Cluster Autoscaler's Lease. It elects
    /// with the same library and the same timings.
    pub fn start_stand_in(&self) -> Result<Daemon> {
        let config = serde_json::json!({
            "leaderElection": {"resourceName": NAME},
            "profiles": [{"schedulerName": "stand-in"}],
        });
        self.plane.start_scheduler(config, &self.folder)
    }

    /// Its name is the host's with a UUID after it.
    pub async fn stand_in_leads(&self) -> Result<bool> {
        let host = plimsoll_cluster::live::hostname();
        Ok(self.holder().await?.starts_with(&format!("{host}_")))
    }
}

impl Replica {
    /// Fails if it has exited or has logged a secret.
    pub fn check(&self) -> Result<()> {
        self.process.borrow_mut().check()?;
        let log = fs::read_to_string(&self.log)?;
        ensure!(
            !log.contains(&self.token) && !log.contains(AWS_SECRET),
            "its log holds a secret"
        );
        Ok(())
    }

    /// How many lines of its log hold these words.
    pub fn logged(&self, words: &str) -> Result<usize> {
        self.check()?;
        Ok(fs::read_to_string(&self.log)?
            .lines()
            .filter(|line| line.contains(words))
            .count())
    }

    pub fn warnings(&self) -> Result<usize> {
        Ok(fs::read_to_string(&self.log)?
            .lines()
            .filter(|line| line.starts_with(['W', 'E']))
            .count())
    }

    pub fn expect_logged(&self, words: &str, times: usize) -> Result<()> {
        let logged = self.logged(words)?;
        ensure!(
            logged == times,
            "{words:?} was logged {logged} times, not {times}"
        );
        Ok(())
    }

    pub async fn until_logged(&self, words: &str, times: usize) -> Result<()> {
        until(&format!("{words:?} in the log"), PATIENCE, async || {
            Ok(self.logged(words)? >= times)
        })
        .await
    }

    /// The health check's complaint; `None` if it passes.
    pub async fn complaint(&self) -> Result<Option<String>> {
        self.check()?;
        let (mut stream, mut answer) = (TcpStream::connect(self.http).await?, String::new());
        stream
            .write_all(b"GET /health-check HTTP/1.0\r\n\r\n")
            .await?;
        stream.read_to_string(&mut answer).await?;
        let (head, body) = answer
            .split_once("\r\n\r\n")
            .context("no answer to the health check")?;
        Ok((head.split(' ').nth(1) != Some("200")).then(|| body.into()))
    }

    pub async fn is_healthy(&self) -> Result<bool> {
        Ok(self.complaint().await?.is_none())
    }

    pub async fn until_it_complains_of(&self, words: &str) -> Result<()> {
        until(
            &format!("the health check to name {words:?}"),
            PATIENCE,
            async || {
                Ok(self
                    .complaint()
                    .await?
                    .is_some_and(|complaint| complaint.contains(words)))
            },
        )
        .await
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        self.check()?;
        let id = Pid::from_raw(self.process.borrow().id().try_into()?).context("no process id")?;
        Ok(kill_process(id, signal)?)
    }

    /// Sends `SIGTERM`, and expects success within a pod's default grace period.
    pub async fn stop(self) -> Result<()> {
        self.signal(Signal::TERM)?;
        until("Plimsoll to stop", 30, async || {
            match self.process.borrow_mut().check() {
                Ok(()) => Ok(false),
                Err(exit) if exit.to_string().contains("(exit status: 0)") => Ok(true),
                Err(exit) => Err(exit),
            }
        })
        .await
    }
}
