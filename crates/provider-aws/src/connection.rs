//! How AWS is reached: credentials, region, endpoints, proxies and trust.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use aws_config::{
    BehaviorVersion, Region, SdkConfig, identity::IdentityCache, timeout::TimeoutConfig,
};
use aws_credential_types::{Credentials, provider::SharedCredentialsProvider};
use aws_smithy_async::{rt::sleep::TokioSleep, time::TimeSource};
use aws_smithy_http_client::{
    Connector,
    proxy::ProxyConfig,
    tls::{Provider, TlsContext, TrustStore, rustls_provider::CryptoMode},
};
use aws_smithy_runtime_api::client::http::{SharedHttpClient, SharedHttpConnector, http_client_fn};
use plimsoll_provider::Clock;
use rustls::pki_types::{CertificateDer, pem::PemObject};

use crate::{
    cloud_config::{self, Endpoint},
    credentials::Chain,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);

/// Everything needed to call AWS. Making one calls none of its services.
#[derive(Clone, Debug)]
pub struct Connection {
    config: SdkConfig,
    overrides: BTreeMap<String, Endpoint>,
}

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("no AWS region is set, and instance metadata gave none over IMDSv2: set AWS_REGION")]
    NoRegion,
    #[error("--cloud-config {path}: {why}")]
    CloudConfig { path: PathBuf, why: String },
    #[error("AWS_CA_BUNDLE {path}: {why}")]
    CaBundle { path: PathBuf, why: String },
}

impl Connection {
    /// Uses the SDK's usual chain, and the service overrides in a `--cloud-config` file.
    pub async fn load(cloud_config: Option<&Path>) -> Result<Self, ConnectError> {
        Self::load_in(None, cloud_config).await
    }

    /// The same, in this region if one is given.
    pub async fn load_in(
        region: Option<&str>,
        cloud_config: Option<&Path>,
    ) -> Result<Self, ConnectError> {
        let sections = cloud_config
            .map(read_overrides)
            .transpose()?
            .unwrap_or_default();
        let bundle = std::env::var_os("AWS_CA_BUNDLE").filter(|path| !path.is_empty());
        let tls = bundle
            .map(|path| trust(path.as_ref()))
            .transpose()?
            .unwrap_or_default();
        let mut loader = aws_config::defaults(BehaviorVersion::latest());
        if let Some(region) = region {
            loader = loader.region(Region::new(region.to_owned()));
        }
        let config = loader
            .http_client(http_client(tls))
            .timeout_config(
                TimeoutConfig::builder()
                    .connect_timeout(CONNECT_TIMEOUT)
                    .build(),
            )
            .load()
            .await;
        let config = match config.credentials_provider() {
            Some(chain) => (config.into_builder())
                .credentials_provider(SharedCredentialsProvider::new(Chain::new(chain)))
                .build(),
            None => config,
        };
        let region = config
            .region()
            .filter(|region| !region.as_ref().is_empty())
            .ok_or(ConnectError::NoRegion)?
            .to_string();
        let here = sections
            .into_iter()
            .filter(|section| section.region == region);
        Ok(Self {
            config,
            overrides: here
                .map(|section| (section.service.clone(), section))
                .collect(),
        })
    }

    /// Sends everything to `http`, with dummy keys and `clock`'s time. It reads no environment.
    pub fn in_process(http: SharedHttpClient, region: &str, clock: Clock) -> Self {
        let keys = Credentials::new("in-process", "in-process", None, None, "plimsoll");
        let config = SdkConfig::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new(region.to_owned()))
            .endpoint_url("http://aws.invalid")
            .credentials_provider(SharedCredentialsProvider::new(keys))
            .identity_cache(IdentityCache::no_cache())
            .http_client(http)
            .sleep_impl(TokioSleep::new())
            .time_source(SdkClock(clock))
            .timeout_config(TimeoutConfig::disabled())
            .build();
        Self::from_sdk_config(config)
    }

    pub fn from_sdk_config(config: SdkConfig) -> Self {
        Self {
            config,
            overrides: BTreeMap::new(),
        }
    }

    pub(crate) fn config(&self) -> &SdkConfig {
        &self.config
    }

    pub(crate) fn endpoint(&self, service: &str) -> Option<&Endpoint> {
        self.overrides.get(service)
    }
}

fn read_overrides(path: &Path) -> Result<Vec<Endpoint>, ConnectError> {
    std::fs::read_to_string(path)
        .map_err(|error| error.to_string())
        .and_then(|text| cloud_config::parse(&text))
        .map_err(|why| ConnectError::CloudConfig {
            path: path.into(),
            why,
        })
}

/// The system's roots and those in the bundle. They are checked here, as the SDK panics on bad ones.
fn trust(path: &Path) -> Result<TlsContext, ConnectError> {
    let load = || -> Result<TlsContext, Box<dyn std::error::Error>> {
        let pem = std::fs::read(path)?;
        let mut roots = rustls::RootCertStore::empty();
        for certificate in CertificateDer::pem_slice_iter(&pem) {
            roots.add(certificate?)?;
        }
        if roots.is_empty() {
            return Err("it holds no PEM certificate".into());
        }
        let store = TrustStore::default().with_pem_certificate(pem);
        Ok(TlsContext::builder().with_trust_store(store).build()?)
    };
    load().map_err(|error| ConnectError::CaBundle {
        path: path.into(),
        why: error.to_string(),
    })
}

/// One connection pool for all services, which heeds `HTTPS_PROXY` and `NO_PROXY`.
fn http_client(tls: TlsContext) -> SharedHttpClient {
    let pool = std::sync::OnceLock::new();
    http_client_fn(move |settings, _| {
        let connect = || {
            let connector = Connector::builder()
                .connector_settings(settings.clone())
                .sleep_impl(TokioSleep::new())
                .proxy_config(ProxyConfig::from_env())
                .tls_provider(Provider::Rustls(CryptoMode::Ring))
                .tls_context(tls.clone());
            SharedHttpConnector::new(connector.build())
        };
        // Credential sources set short read timeouts of their own, and are rarely called.
        match settings.connect_timeout() {
            Some(CONNECT_TIMEOUT) => pool.get_or_init(connect).clone(),
            _ => connect(),
        }
    })
}

#[derive(Debug)]
struct SdkClock(Clock);

impl TimeSource for SdkClock {
    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + self.0.now().since(Default::default())
    }
}
