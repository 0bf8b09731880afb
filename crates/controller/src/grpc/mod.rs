//! The client of `--expander=grpc`.

mod messages;

use std::{path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use axum::http::uri::PathAndQuery;
use plimsoll_driver::OutsideExpander;
use plimsoll_expanders::Expander;
use plimsoll_flags::Config;
use plimsoll_model::GroupId;
use plimsoll_planner::Question;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use tonic::{
    client::Grpc,
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint},
};
use tonic_prost::ProstCodec;

use crate::error::{Error, with_causes};

const METHOD: &str = "/grpcplugin.Expander/BestOptions";
/// Servers send back the options that they keep, pods and all.
const MAX_RESPONSE_BYTES: usize = 16 << 20;

/// The expander that the flags ask for, if any. It connects when first asked.
pub fn expander(config: &Config) -> Result<Option<Arc<dyn OutsideExpander>>, Error> {
    match (&config.grpc_expander.url, &config.grpc_expander.cert) {
        (Some(url), Some(cert)) if config.planner.grow.expanders.contains(&Expander::Grpc) => {
            Ok(Some(Arc::new(Client::new(url, cert)?)))
        }
        _ => Ok(None),
    }
}

struct Client(Channel);

impl Client {
    fn new(url: &str, cert: &Path) -> Result<Self, Error> {
        let bad_cert =
            |why: String| Error::Usage(format!("--grpc-expander-cert {}: {why}", cert.display()));
        let pem = plimsoll_input::read_text(cert)
            .map_err(|error| Error::Usage(format!("--grpc-expander-cert {error}")))?;
        if !CertificateDer::pem_slice_iter(pem.as_bytes()).any(|certificate| certificate.is_ok()) {
            return Err(bad_cert("it holds no PEM certificate".into()));
        }
        let target = url
            .trim_start_matches("dns:///")
            .trim_start_matches("https://");
        let endpoint = Endpoint::from_shared(format!("https://{target}"))
            .ok()
            .filter(|_| !target.contains(['/', '@']))
            .ok_or_else(|| Error::usage("bad value for --grpc-expander-url: expected HOST:PORT"))?;
        let endpoint = endpoint
            .connect_timeout(Duration::from_secs(3))
            // Without pings, a connection that died in silence would swallow every later question.
            .http2_keep_alive_interval(Duration::from_mins(5))
            .tls_config(ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)))
            .map_err(|error| bad_cert(with_causes(&error)))?;
        Ok(Self(endpoint.connect_lazy()))
    }
}

#[async_trait]
impl OutsideExpander for Client {
    async fn choose(&self, question: &Question) -> Result<Vec<GroupId>, String> {
        let mut grpc = Grpc::new(self.0.clone()).max_decoding_message_size(MAX_RESPONSE_BYTES);
        grpc.ready().await.map_err(|error| with_causes(&error))?;
        let request = tonic::Request::new(messages::Request::from(question));
        let codec = ProstCodec::<messages::Request, messages::Response>::default();
        match grpc
            .unary(request, PathAndQuery::from_static(METHOD), codec)
            .await
        {
            Ok(response) => Ok(response
                .get_ref()
                .options
                .iter()
                .map(|option| GroupId::new(&option.group))
                .collect()),
            Err(status) => Err(format!("{:?}: {}", status.code(), status.message())),
        }
    }
}

#[cfg(test)]
mod tests;
