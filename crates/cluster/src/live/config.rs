//! Finding the API server and the credentials for it.

use std::{
    env,
    error::Error,
    path::{Path, PathBuf},
    time::Duration,
};

use kube::config::{Config, Kubeconfig, KubeconfigError};

use super::http::describe;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Of `kubeconfig`, `server`, `KUBECONFIG`, the pod's service account and `~/.kube/config`, the first
/// that is there is used.
#[derive(Clone, Debug, Default)]
pub struct ConnectOptions {
    pub kubeconfig: Option<PathBuf>,
    /// A URL, with Cluster Autoscaler's options `inClusterConfig`, `insecure` and `auth` as its query.
    pub server: Option<String>,
    /// As in client-go, zero means 5 and a negative rate means no limit.
    pub qps: f64,
    /// Zero means 10.
    pub burst: u32,
    pub fallback: Fallback,
}

/// Where to look if neither a file nor a server is named.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fallback {
    #[default]
    Anywhere,
    /// For the cluster that this pod runs in, when `KUBECONFIG` may lead to another.
    ServiceAccount,
}

/// One line that names the file or flag at fault.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConnectError(pub(super) String);

impl ConnectError {
    pub(super) fn new(origin: &str, error: &(dyn Error + 'static)) -> Self {
        let why = match error.downcast_ref() {
            // The parser's own text quotes the lines around the fault, which may hold a token.
            Some(KubeconfigError::Parse(error)) => describe(error.without_snippet()),
            Some(KubeconfigError::ReadConfig(error, _)) => error.to_string(),
            Some(KubeconfigError::CurrentContextNotSet) => "it has no current-context".into(),
            Some(KubeconfigError::LoadContext(name)) => format!("it has no context {name:?}"),
            Some(KubeconfigError::LoadClusterOfContext(name)) => {
                format!("it has no cluster {name:?}")
            }
            _ => describe(error),
        };
        Self(format!("{origin}: {why}"))
    }
}

/// The configuration, and where it came from.
pub(super) fn load(
    options: &ConnectOptions,
    context: Option<&str>,
) -> Result<(Config, String), ConnectError> {
    let file = options
        .kubeconfig
        .as_ref()
        .filter(|path| !path.as_os_str().is_empty());
    let server = options.server.as_ref().filter(|url| !url.is_empty());
    let pod_only = options.fallback == Fallback::ServiceAccount;
    let listed = env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty() && !pod_only);
    let (mut config, origin) = match (file, server, listed) {
        (Some(file), ..) => from_files(std::slice::from_ref(file), context)?,
        (_, Some(url), _) => (from_url(url)?, "--kubernetes".into()),
        (.., Some(paths)) => {
            // As kubectl does, pass over files that are not there, so long as one is.
            let all: Vec<_> = env::split_paths(&paths).collect();
            let present: Vec<_> = all.iter().filter(|path| path.exists()).cloned().collect();
            from_files(if present.is_empty() { &all } else { &present }, context)?
        }
        _ if pod_only || is_in_cluster() && context.is_none() => {
            (in_cluster()?, "the pod's service account".into())
        }
        _ => from_files(&[default_file()?], context)?,
    };
    // Each caller retries in its own way: a refused eviction or a late renewal must not be repeated.
    config.default_retry = false;
    // Inflating a list takes about as much CPU as decoding it, and CPU is what a controller lacks.
    config.disable_compression |= is_in_cluster();
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    if !matches!(config.cluster_url.scheme_str(), Some("http" | "https")) {
        let why = "the server's address must begin with https:// or http://";
        return Err(ConnectError(format!("{origin}: {why}")));
    }
    Ok((config, origin))
}

/// The server's host and port, without any password in its URL.
pub(super) fn address(config: &Config) -> String {
    let authority = config
        .cluster_url
        .authority()
        .map_or("", |authority| authority.as_str());
    authority.rsplit('@').next().unwrap_or_default().into()
}

fn is_in_cluster() -> bool {
    env::var_os("KUBERNETES_SERVICE_HOST").is_some_and(|host| !host.is_empty())
}

fn in_cluster() -> Result<Config, ConnectError> {
    Config::incluster().map_err(|error| ConnectError::new("the pod's service account", &error))
}

fn default_file() -> Result<PathBuf, ConnectError> {
    let file = env::home_dir().map(|home| home.join(".kube/config"));
    let why = "no cluster to connect to: pass --kubeconfig, set KUBECONFIG, or run in a pod";
    file.filter(|file| file.exists())
        .ok_or_else(|| ConnectError(why.into()))
}

fn from_files(files: &[PathBuf], context: Option<&str>) -> Result<(Config, String), ConnectError> {
    let mut merged = Kubeconfig::default();
    for file in files {
        merged = Kubeconfig::read_from(file)
            .and_then(|next| merged.merge(next))
            .map_err(|error| {
                ConnectError::new(&format!("kubeconfig {}", file.display()), &error)
            })?;
    }
    let names: Vec<_> = files
        .iter()
        .map(|file| file.display().to_string())
        .collect();
    let origin = format!("kubeconfig {}", names.join(", "));
    merged.current_context = context.map(String::from).or(merged.current_context);
    match Config::try_from(merged) {
        Ok(config) => Ok((config, origin)),
        Err(error) => Err(ConnectError::new(&origin, &error)),
    }
}

fn from_url(url: &str) -> Result<Config, ConnectError> {
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let option = |name| {
        let mut options = form_urlencoded::parse(query.as_bytes());
        options.find(|(key, _)| key == name).map(|(_, value)| value)
    };
    let switch =
        |name| option(name).map(|value| matches!(&*value.to_lowercase(), "1" | "t" | "true"));
    let parsed = || {
        address
            .parse::<http::Uri>()
            .map_err(|error| ConnectError::new("--kubernetes", &error))
    };
    let mut config = if switch("inClusterConfig").unwrap_or_else(is_in_cluster) {
        in_cluster()?
    } else if let Some(file) = option("auth") {
        from_files(&[Path::new(&*file).into()], None)?.0
    } else {
        Config::new(parsed()?)
    };
    if !address.is_empty() {
        config.cluster_url = parsed()?;
    }
    config.accept_invalid_certs |= switch("insecure").unwrap_or(false);
    Ok(config)
}
