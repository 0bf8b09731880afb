//! Keys, certificates and kubeconfigs for a control plane that lives as long as one test.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;

/// Writes what the API server needs into `dir`, and returns the administrator's token.
pub(crate) fn generate(dir: &Path) -> Result<String> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority
        .distinguished_name
        .push(DnType::CommonName, "plimsoll test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    let serving_key = KeyPair::generate()?;
    let serving = CertificateParams::new(["127.0.0.1".to_owned(), "localhost".to_owned()])?
        .signed_by(&serving_key, &authority)?;
    let signing_key = KeyPair::generate()?;
    let token: String = std::iter::repeat_with(fastrand::alphanumeric)
        .take(32)
        .collect();
    for (name, content) in [
        ("ca.crt", authority.pem()),
        ("serving.crt", serving.pem()),
        ("serving.key", serving_key.serialize_pem()),
        ("accounts.key", signing_key.serialize_pem()),
        ("accounts.pub", signing_key.public_key_pem()),
        (
            "tokens.csv",
            format!("{token},admin,admin,system:masters\n"),
        ),
    ] {
        fs::write(dir.join(name), content)?;
    }
    Ok(token)
}

/// Writes a kubeconfig that trusts the `ca.crt` beside it.
pub(crate) fn write_kubeconfig(path: &Path, server: &str, token: &str) -> Result<()> {
    let authority = path.with_file_name("ca.crt");
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "local", "cluster": {"server": server, "certificate-authority": authority}}],
        "users": [{"name": "local", "user": {"token": token}}],
        "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
        "current-context": "local",
    });
    Ok(fs::write(path, format!("{config:#}"))?)
}

/// A client for the current context of the kubeconfig at `path`. It never goes through a proxy.
pub async fn connect(path: &Path) -> Result<Client> {
    let file =
        Kubeconfig::read_from(path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
    config.proxy_url = None;
    Ok(Client::try_from(config)?)
}
