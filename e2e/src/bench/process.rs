//! The program being measured.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result};
use plimsoll_control_plane::{Daemon, free_port};

use super::throttle::Throttle;

/// What the kubelet allows a probe by default.
const PROBE_LIMIT: Duration = Duration::from_secs(1);
const FLAGS: [&str; 5] = [
    "--cloud-provider=aws",
    "--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled",
    // Most nodes that are bought never register, and must go on counting as on their way.
    "--max-node-provision-time=2h",
    "--scale-down-unneeded-time=2h",
    "--v=1",
];

pub struct Program {
    pub path: PathBuf,
    pub flags: Vec<String>,
}

/// What a program is connected to.
pub struct Surroundings<'a> {
    pub kubeconfig: &'a Path,
    pub region: &'a str,
    pub aws_endpoint: &'a str,
    pub log: &'a Path,
    pub flags: &'a [&'a str],
    pub millicores: Option<u32>,
}

pub struct Process {
    daemon: Daemon,
    http: kube::Client,
    // After the daemon, since a control group can go only when it is empty.
    _throttle: Option<Throttle>,
}

impl Process {
    pub fn start(program: &Program, around: &Surroundings<'_>) -> Result<Self> {
        let throttle = around.millicores.map(Throttle::new).transpose()?;
        let mut command = throttle.as_ref().map_or_else(
            || Command::new(&program.path),
            |limit| limit.command(&program.path),
        );
        let address = format!("127.0.0.1:{}", free_port()?);
        command.env_clear().envs([
            ("AWS_REGION", around.region),
            ("AWS_ENDPOINT_URL", around.aws_endpoint),
            ("AWS_ACCESS_KEY_ID", "test"),
            ("AWS_SECRET_ACCESS_KEY", "test"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ]);
        command.args(FLAGS).args(around.flags).args(&program.flags);
        command
            .arg(format!("--address={address}"))
            .arg(format!("--kubeconfig={}", around.kubeconfig.display()));
        Ok(Self {
            daemon: Daemon::spawn(&mut command, around.log)?,
            http: kube::Config::new(format!("http://{address}").parse()?).try_into()?,
            _throttle: throttle,
        })
    }

    /// Fails, quoting its log, if it has exited.
    pub fn check(&mut self) -> Result<()> {
        self.daemon.check()
    }

    pub async fn is_healthy(&self) -> Result<bool> {
        let probe = self
            .http
            .request_text(http::Request::get("/health-check").body(Vec::new())?);
        Ok(matches!(
            tokio::time::timeout(PROBE_LIMIT, probe).await,
            Ok(Ok(_))
        ))
    }

    fn read(&self, file: &str) -> Result<String> {
        let path = format!("/proc/{}/{file}", self.daemon.id());
        fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))
    }

    /// User and system time so far, to a clock tick.
    pub fn cpu_seconds(&self) -> Result<f64> {
        let stat = self.read("stat")?;
        // The name, in brackets, may hold spaces. After it come the state and ten more fields.
        let fields = stat
            .rsplit(')')
            .next()
            .unwrap_or_default()
            .split_whitespace();
        let ticks = fields
            .skip(11)
            .take(2)
            .map(str::parse::<f64>)
            .sum::<Result<f64, _>>()?;
        Ok(ticks / rustix::param::clock_ticks_per_second() as f64)
    }

    pub fn resident_mib(&self) -> Result<f64> {
        self.memory_mib("VmRSS:")
    }

    pub fn peak_mib(&self) -> Result<f64> {
        self.memory_mib("VmHWM:")
    }

    fn memory_mib(&self, field: &str) -> Result<f64> {
        let status = self.read("status")?;
        let kib = status
            .lines()
            .find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
        Ok(kib.context("the process has exited")?.parse::<f64>()? / 1024.0)
    }
}
