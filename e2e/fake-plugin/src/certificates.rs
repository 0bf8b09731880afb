//! An authority, and a certificate from it for each end.

use std::{fs, path::Path};

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tonic::transport::{Certificate, Identity, ServerTlsConfig};

/// Writes them into `folder`, and returns the lines of `--cloud-config` that name the client's.
pub fn issue_certificates(folder: &Path) -> Result<String> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    (authority.distinguished_name).push(DnType::CommonName, "plugin test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    fs::write(folder.join("ca.crt"), authority.pem())?;
    for (end, name) in [("server", "127.0.0.1"), ("client", "autoscaler")] {
        let key = KeyPair::generate()?;
        let certificate = CertificateParams::new([name.to_owned()])?.signed_by(&key, &authority)?;
        fs::write(folder.join(format!("{end}.crt")), certificate.pem())?;
        fs::write(folder.join(format!("{end}.key")), key.serialize_pem())?;
    }
    let folder = folder.display();
    Ok(format!(
        "cert: {folder}/client.crt\nkey: {folder}/client.key\ncacert: {folder}/ca.crt\n"
    ))
}

pub(crate) fn for_server(folder: &Path) -> Result<ServerTlsConfig> {
    let read = |name| fs::read(folder.join(name));
    Ok(ServerTlsConfig::new()
        .identity(Identity::from_pem(read("server.crt")?, read("server.key")?))
        .client_ca_root(Certificate::from_pem(read("ca.crt")?)))
}
