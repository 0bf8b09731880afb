//! The `--cloud-config` file, and the connection that it describes.

use std::{collections::BTreeMap, path::Path, time::Duration};

use plimsoll_model::GoDuration;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use serde::{Deserialize, de::IgnoredAny};
use tonic::{
    codegen::http::uri::Authority,
    transport::{Certificate, ClientTlsConfig, Endpoint, Identity},
};

use crate::with_causes;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
/// The `grpc-timeout` header has eight digits, and tonic panics beyond them.
const LONGEST_TIMEOUT: Duration = Duration::from_hours(24 * 365);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

/// As Cluster Autoscaler reads it.
#[derive(Clone, Debug, Deserialize)]
pub struct CloudConfig {
    address: String,
    cert: Option<String>,
    key: Option<String>,
    #[serde(alias = "caCert")]
    cacert: Option<String>,
    grpc_timeout: Option<GoDuration>,
    #[serde(flatten)]
    unknown: BTreeMap<String, IgnoredAny>,
}

impl CloudConfig {
    /// Reads the file, and checks it and the files that it names.
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        let config: Self =
            plimsoll_input::read(path).map_err(|error| ConfigError(error.to_string()))?;
        let checked = match config.timeout().is_zero() {
            true => Err("grpc_timeout must be above zero".into()),
            false => config.endpoint(),
        };
        checked.map_err(|why| ConfigError(format!("{}: {why}", path.display())))?;
        Ok(config)
    }

    pub(crate) fn address(&self) -> &str {
        &self.address
    }

    pub(crate) fn timeout(&self) -> Duration {
        (self.grpc_timeout).map_or(DEFAULT_TIMEOUT, |timeout| timeout.0.min(LONGEST_TIMEOUT))
    }

    /// Cluster Autoscaler ignores them, so they are no error.
    pub(crate) fn unknown_keys(&self) -> impl Iterator<Item = &str> {
        self.unknown.keys().map(String::as_str)
    }

    /// Reads the certificates afresh, so that a new connection has the renewed ones.
    pub(crate) fn endpoint(&self) -> Result<Endpoint, String> {
        let is_tls = given(&self.cert).is_some();
        let bad_address = || format!("address is {:?}; expected HOST:PORT", self.address);
        let (url, host) = if self.address.starts_with("unix:/") && !is_tls {
            (self.address.clone(), String::new())
        } else {
            let authority = authority(&self.address).ok_or_else(bad_address)?;
            let scheme = if is_tls { "https" } else { "http" };
            let host = authority.host().trim_matches(['[', ']']).to_owned();
            (format!("{scheme}://{authority}"), host)
        };
        let endpoint = Endpoint::from_shared(url).map_err(|_| bad_address())?;
        let endpoint = endpoint.connect_timeout(self.timeout());
        if !is_tls {
            return Ok(endpoint);
        }
        let identity = Identity::from_pem(
            pem::<CertificateDer>("cert", &self.cert, "certificate")?,
            pem::<PrivateKeyDer>("key", &self.key, "private key")?,
        );
        let roots = pem::<CertificateDer>("cacert", &self.cacert, "certificate")?;
        let tls = (ClientTlsConfig::new().domain_name(host).identity(identity))
            .ca_certificate(Certificate::from_pem(roots));
        (endpoint.tls_config(tls))
            .map_err(|error| format!("cert and key cannot be used: {}", with_causes(&error)))
    }
}

fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|text| !text.is_empty())
}

/// As in Go, no host means this machine.
fn authority(address: &str) -> Option<Authority> {
    let host = if address.starts_with(':') {
        "localhost"
    } else {
        ""
    };
    let authority: Authority = format!("{host}{address}").parse().ok()?;
    (authority.port().is_some() && !address.contains('@')).then_some(authority)
}

/// The text of the file that `key` names, which must hold a `T`.
fn pem<T: PemObject>(key: &str, path: &Option<String>, what: &str) -> Result<String, String> {
    let path = given(path).ok_or_else(|| format!("cert is given, so {key} must be too"))?;
    let text =
        plimsoll_input::read_text(Path::new(path)).map_err(|error| format!("{key}: {error}"))?;
    match T::from_pem_slice(text.as_bytes()) {
        Ok(_) => Ok(text),
        Err(_) => Err(format!("{key}: {path} holds no PEM {what}")),
    }
}
