//! Starting and stopping the control plane.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::authentication::v1::{TokenRequest, TokenRequestSpec};
use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};
use kube::api::{Patch, PatchParams, PostParams};
use kube::{Api, Client};
use serde_json::{Value, json};

use crate::credentials::{self, write_kubeconfig};
use crate::tools::Toolset;
use crate::{Daemon, Guard, connect, free_port};

/// Start-up takes seconds on an idle machine; this allows for a very busy one.
const START_LIMIT: Duration = Duration::from_secs(240);

/// What to run besides etcd and kube-apiserver.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Run kube-scheduler.
    pub scheduler: bool,
    /// Run kube-controller-manager. Without it, new nodes get no `not-ready` taint and volumes no
    /// finalizer, since nothing would remove them.
    pub controller_manager: bool,
    /// More flags for kube-apiserver.
    pub api_server_args: Vec<String>,
    /// More flags for kube-scheduler.
    pub scheduler_args: Vec<String>,
    /// More flags for kube-controller-manager.
    pub controller_manager_args: Vec<String>,
    /// A folder for the logs, which is never removed. By default they go with the rest of the
    /// state, which is kept only after a panic.
    pub logs: Option<PathBuf>,
    /// One of [`OLDER_VERSIONS`](crate::tools::OLDER_VERSIONS), to run instead of the usual release.
    pub older_version: Option<&'static str>,
}

impl Options {
    /// Every component.
    pub fn full() -> Self {
        Self {
            scheduler: true,
            controller_manager: true,
            ..Self::default()
        }
    }
}

/// etcd and kube-apiserver on loopback with RBAC enforced, and whatever else [`Options`] asks for.
///
/// Pods need no service account. Everything stops on drop, or when this process dies.
pub struct ControlPlane {
    api_server: Option<Daemon>,
    others: Vec<Daemon>,
    options: Options,
    bin: PathBuf,
    state: PathBuf,
    etcd_url: String,
    port: u16,
    client: Client,
    // Last, so that the folder goes after the processes that write to it.
    remove_state: Guard,
}

impl ControlPlane {
    /// Installs what is missing, starts everything, and returns once the API server is ready.
    pub async fn start(options: Options) -> Result<Self> {
        let toolset = options
            .older_version
            .map_or(Toolset::ControlPlane, Toolset::OlderControlPlane);
        let bin = toolset.install().await?;
        let state = tempfile::Builder::new()
            .prefix("plimsoll-plane-")
            .tempdir()?
            .keep();
        let remove_state = Guard::new(Command::new("rm").arg("-rf").arg(&state))?;
        if let Some(logs) = &options.logs {
            fs::create_dir_all(logs)
                .with_context(|| format!("cannot create {}", logs.display()))?;
        }
        let port = free_port()?;
        let kubeconfig = state.join("admin.kubeconfig");
        write_kubeconfig(&kubeconfig, &url(port), &credentials::generate(&state)?)?;
        let mut plane = Self {
            api_server: None,
            others: Vec::new(),
            options,
            bin,
            state,
            etcd_url: format!("http://127.0.0.1:{}", free_port()?),
            port,
            client: connect(&kubeconfig).await?,
            remove_state,
        };
        plane.start_etcd()?;
        plane.start_api_server().await?;
        plane.start_controllers()?;
        Ok(plane)
    }

    /// A client that may do anything.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// A kubeconfig that may do anything.
    pub fn kubeconfig(&self) -> PathBuf {
        self.state.join("admin.kubeconfig")
    }

    /// The API server's address.
    pub fn url(&self) -> String {
        url(self.port)
    }

    /// etcd's address, for loading many objects faster than the API server takes them.
    pub fn etcd_url(&self) -> &str {
        &self.etcd_url
    }

    /// A kubeconfig for a service account, which is created if missing. It may do only what the
    /// caller then binds to it.
    pub async fn service_account_kubeconfig(&self, namespace: &str, name: &str) -> Result<PathBuf> {
        let accounts: Api<ServiceAccount> = Api::namespaced(self.client(), namespace);
        let account =
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}});
        accounts
            .patch(
                name,
                &PatchParams::apply("control-plane"),
                &Patch::Apply(account),
            )
            .await?;
        let request = TokenRequest {
            spec: TokenRequestSpec {
                expiration_seconds: Some(86_400),
                ..Default::default()
            },
            ..Default::default()
        };
        let reply = accounts
            .create_token_request(name, &PostParams::default(), &request)
            .await?;
        let token = reply
            .status
            .context("the API server issued no token")?
            .token;
        let path = self.state.join(format!("{namespace}.{name}.kubeconfig"));
        write_kubeconfig(&path, &self.url(), &token)?;
        Ok(path)
    }

    /// Kills the API server. etcd keeps its objects.
    pub fn stop_api_server(&mut self) {
        self.api_server = None;
    }

    /// Starts the API server at the same address, killing it first if it runs, and waits for it.
    pub async fn start_api_server(&mut self) -> Result<()> {
        self.stop_api_server();
        self.api_server = Some(self.spawn("kube-apiserver", self.api_server_args())?);
        let deadline = Instant::now() + START_LIMIT;
        while tokio::time::timeout(Duration::from_secs(10), self.is_ready()).await != Ok(true) {
            self.check()?;
            ensure!(
                Instant::now() < deadline,
                "kube-apiserver was not ready in {START_LIMIT:?}"
            );
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        Ok(())
    }

    /// Fails, quoting its log, if a component has exited.
    pub fn check(&mut self) -> Result<()> {
        self.others
            .iter_mut()
            .chain(&mut self.api_server)
            .try_for_each(Daemon::check)
    }

    async fn is_ready(&self) -> bool {
        let mut request = http::Request::new(Vec::new());
        *request.uri_mut() = http::Uri::from_static("/readyz");
        let namespaces: Api<Namespace> = Api::all(self.client());
        self.client.request_text(request).await.is_ok()
            && namespaces.get("default").await.is_ok()
            && namespaces.get("kube-system").await.is_ok()
    }

    fn start_etcd(&mut self) -> Result<()> {
        let peer = format!("http://127.0.0.1:{}", free_port()?);
        let args = vec![
            self.file_flag("data-dir", "etcd"),
            format!("--listen-client-urls={}", self.etcd_url),
            format!("--advertise-client-urls={}", self.etcd_url),
            format!("--listen-peer-urls={peer}"),
            format!("--initial-advertise-peer-urls={peer}"),
            format!("--initial-cluster=default={peer}"),
            "--unsafe-no-fsync".into(),
        ];
        self.others.push(self.spawn("etcd", args)?);
        Ok(())
    }

    fn api_server_args(&self) -> Vec<String> {
        let mut args = vec![
            format!("--etcd-servers={}", self.etcd_url),
            format!("--secure-port={}", self.port),
            "--bind-address=127.0.0.1".into(),
            "--advertise-address=127.0.0.1".into(),
            // Every other reconciler refuses a loopback address.
            "--endpoint-reconciler-type=none".into(),
            // etcd 3.4 cannot report the progress of a watch, which streaming lists need.
            "--feature-gates=WatchList=false".into(),
            "--authorization-mode=RBAC".into(),
            "--allow-privileged".into(),
            "--service-cluster-ip-range=10.96.0.0/16".into(),
            "--service-account-issuer=https://kubernetes.default.svc".into(),
            "--disable-admission-plugins=ServiceAccount".into(),
            self.file_flag("tls-cert-file", "serving.crt"),
            self.file_flag("tls-private-key-file", "serving.key"),
            self.file_flag("token-auth-file", "tokens.csv"),
            self.file_flag("service-account-key-file", "accounts.pub"),
            self.file_flag("service-account-signing-key-file", "accounts.key"),
        ];
        if !self.options.controller_manager {
            args.push(
                "--disable-admission-plugins=TaintNodesByCondition,StorageObjectInUseProtection"
                    .into(),
            );
        }
        args.extend_from_slice(&self.options.api_server_args);
        args
    }

    /// Starts one more kube-scheduler with these fields of a `KubeSchedulerConfiguration`. Its log and
    /// its configuration go to `folder`, and it stops when dropped.
    pub fn start_scheduler(&self, mut config: Value, folder: &Path) -> Result<Daemon> {
        config["apiVersion"] = "kubescheduler.config.k8s.io/v1".into();
        config["kind"] = "KubeSchedulerConfiguration".into();
        config["clientConnection"]["kubeconfig"] = json!(self.kubeconfig());
        let path = folder.join("extra-scheduler.json");
        fs::write(&path, config.to_string())?;
        let mut command = Command::new(self.bin.join("kube-scheduler"));
        command
            .env_clear()
            .env("GOGC", "400")
            .arg("--secure-port=0")
            .arg("--config")
            .arg(&path)
            .args(&self.options.scheduler_args);
        Daemon::spawn(&mut command, &path.with_extension("log"))
    }

    fn start_controllers(&mut self) -> Result<()> {
        let options = &self.options;
        for (wanted, program, extra) in [
            (options.scheduler, "kube-scheduler", &options.scheduler_args),
            (
                options.controller_manager,
                "kube-controller-manager",
                &options.controller_manager_args,
            ),
        ] {
            if wanted {
                let mut args = vec![
                    self.file_flag("kubeconfig", "admin.kubeconfig"),
                    "--leader-elect=false".into(),
                    "--secure-port=0".into(),
                    "--kube-api-qps=500".into(),
                    "--kube-api-burst=1000".into(),
                ];
                args.extend_from_slice(extra);
                let daemon = self.spawn(program, args)?;
                self.others.push(daemon);
            }
        }
        Ok(())
    }

    fn spawn(&self, program: &str, args: Vec<String>) -> Result<Daemon> {
        let log = self.logs().join(format!("{program}.log"));
        let mut command = Command::new(self.bin.join(program));
        // Collecting garbage less often saves much of the processor time that start-up takes.
        Daemon::spawn(
            command
                .args(args)
                .env("GOGC", "400")
                .current_dir(&self.state),
            &log,
        )
    }

    fn file_flag(&self, flag: &str, name: &str) -> String {
        format!("--{flag}={}", self.state.join(name).display())
    }

    fn logs(&self) -> &Path {
        self.options.logs.as_ref().unwrap_or(&self.state)
    }
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        if std::thread::panicking() {
            if self.options.logs.is_none() {
                self.remove_state.disarm();
            }
            eprintln!("the control plane's logs are in {}", self.logs().display());
        }
    }
}

fn url(port: u16) -> String {
    format!("https://127.0.0.1:{port}")
}
