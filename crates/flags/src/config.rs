//! What a command line comes to.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use plimsoll_model::{NodeBudget, ObjectKey};
use plimsoll_planner::{Options, Settings};

/// Everything that flags can set. The default is that of an empty command line.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Config {
    pub planner: Settings,
    pub planner_options: Options,
    /// Decide and log, but take no lease and write nothing.
    pub dry_run: bool,
    /// Holds the Lease and both ConfigMaps.
    pub namespace: String,
    pub cloud: Cloud,
    pub kube: Kube,
    pub election: Election,
    pub reporting: Reporting,
    pub liveness: Liveness,
    pub http: Http,
    pub grpc_expander: GrpcExpander,
    pub logging: Logging,
    /// One line each about flags that were accepted but will not do what they say.
    pub warnings: Vec<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            planner: Settings::default(),
            planner_options: planner_options(),
            dry_run: false,
            namespace: "kube-system".into(),
            cloud: Cloud::default(),
            kube: Kube::default(),
            election: Election::default(),
            reporting: Reporting::default(),
            liveness: Liveness::default(),
            http: Http::default(),
            grpc_expander: GrpcExpander::default(),
            logging: Logging::default(),
            warnings: Vec::new(),
        }
    }
}

/// The planner's own defaults are those of its first release.
fn planner_options() -> Options {
    let mut options = Options::default();
    options.consolidation_move_cost = 0.25;
    options.consolidation_pace = Some(NodeBudget::Percent(10));
    options
}

impl Config {
    /// The status ConfigMap. Events about groups refer to it even when it is not written.
    pub fn status_config_map(&self) -> ObjectKey {
        ObjectKey::new(&self.namespace, &self.reporting.status_name)
    }
}

/// Which backend, and which of its groups.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cloud {
    pub provider: String,
    pub config_file: Option<PathBuf>,
    /// Each `--nodes=MIN:MAX:NAME`, as given.
    pub nodes: Vec<String>,
    /// Each `--node-group-auto-discovery`, as given. Its syntax is the provider's.
    pub auto_discovery: Vec<String>,
    pub clusterapi_config_authoritative: bool,
    pub aws: Aws,
}

impl Default for Cloud {
    fn default() -> Self {
        Self {
            provider: "aws".into(),
            config_file: None,
            nodes: Vec::new(),
            auto_discovery: Vec::new(),
            clusterapi_config_authoritative: false,
            aws: Aws::default(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Aws {
    pub static_instance_list: bool,
    pub launch_instances: bool,
    pub protect_during_withdrawal: bool,
    /// The name or URL of an SQS queue.
    pub interruption_queue: Option<String>,
    pub live_prices: bool,
}

impl Default for Aws {
    fn default() -> Self {
        Self {
            static_instance_list: false,
            launch_instances: true,
            protect_during_withdrawal: false,
            interruption_queue: None,
            live_prices: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Kube {
    pub kubeconfig: Option<PathBuf>,
    /// The API server's URL, used when there is no kubeconfig.
    pub server: Option<String>,
    pub qps: f64,
    pub burst: u32,
    /// The limit on calls to the cluster that holds Gardener's Machines, if it has one of its own.
    pub control_qps: Option<f64>,
    pub control_burst: Option<u32>,
}

impl Default for Kube {
    fn default() -> Self {
        Self {
            kubeconfig: None,
            server: None,
            qps: 5.0,
            burst: 10,
            control_qps: None,
            control_burst: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Election {
    pub enabled: bool,
    pub lease_name: String,
    pub lease_duration: Duration,
    pub renew_deadline: Duration,
    pub retry_period: Duration,
}

impl Default for Election {
    fn default() -> Self {
        Self {
            enabled: true,
            lease_name: "cluster-autoscaler".into(),
            lease_duration: Duration::from_secs(15),
            renew_deadline: Duration::from_secs(10),
            retry_period: Duration::from_secs(2),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reporting {
    pub write_status: bool,
    pub status_name: String,
    pub duplicate_events: bool,
    pub per_group_metrics: bool,
}

impl Default for Reporting {
    fn default() -> Self {
        Self {
            write_status: true,
            status_name: "cluster-autoscaler-status".into(),
            duplicate_events: false,
            per_group_metrics: false,
        }
    }
}

/// How long things may go wrong before the health check fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Liveness {
    pub max_inactivity: Duration,
    pub max_failing: Duration,
    pub max_startup: Duration,
}

impl Default for Liveness {
    fn default() -> Self {
        Self {
            max_inactivity: Duration::from_mins(10),
            max_failing: Duration::from_mins(15),
            max_startup: Duration::from_mins(20),
        }
    }
}

/// Addresses as Go writes them: `HOST:PORT`, where an empty host means every interface.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Http {
    pub address: String,
    /// `None` switches the status page off.
    pub status_page_address: Option<String>,
}

impl Default for Http {
    fn default() -> Self {
        Self {
            address: ":8085".into(),
            status_page_address: Some("127.0.0.1:8086".into()),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GrpcExpander {
    pub url: Option<String>,
    /// The authority that signed the server's certificate.
    pub cert: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Logging {
    pub verbosity: u32,
    pub format: LogFormat,
    /// While this holds, `file` is not used.
    pub to_stderr: bool,
    pub also_to_stderr: bool,
    pub stderr_threshold: LogSeverity,
    pub also_threshold: LogSeverity,
    pub legacy_threshold: bool,
    pub file: Option<PathBuf>,
    /// The file starts afresh at this size. Zero means never.
    pub file_max_megabytes: u64,
    pub skip_headers: bool,
}

impl Default for Logging {
    fn default() -> Self {
        Self {
            verbosity: 0,
            format: LogFormat::Text,
            to_stderr: true,
            also_to_stderr: false,
            stderr_threshold: LogSeverity::Info,
            also_threshold: LogSeverity::Info,
            legacy_threshold: false,
            file: None,
            file_max_megabytes: 1800,
            skip_headers: false,
        }
    }
}

impl Logging {
    /// The file that every line goes to, if one is in use.
    pub fn active_file(&self) -> Option<&Path> {
        self.file.as_deref().filter(|_| !self.to_stderr)
    }

    /// The least severity that goes to standard error, by klog's rules.
    pub fn least_on_stderr(&self) -> LogSeverity {
        match self.active_file() {
            None if self.legacy_threshold => LogSeverity::Info,
            Some(_) if self.also_to_stderr => self.stderr_threshold.min(self.also_threshold),
            _ => self.stderr_threshold,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogSeverity {
    Info,
    Warning,
    Error,
    Fatal,
}
