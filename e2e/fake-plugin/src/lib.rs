//! A server of Cluster Autoscaler's `externalgrpc` protocol, over any [`Cloud`].
//!
//! It shares no message definition with the provider, so that a wrong field number shows.

mod calls;
mod certificates;
mod wire;

use std::{collections::BTreeMap, convert::Infallible, path::Path, sync::Arc, time::Duration};

use anyhow::Result;
pub use async_trait::async_trait;
pub use certificates::issue_certificates;
use serde_json::Value;
use tokio::net::TcpListener;
pub use tonic::Status;
use tonic::transport::{Server, server::TcpIncoming};

/// Which release's messages it speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Before1_35,
    Since1_35,
}

pub type Answer<T> = Result<T, Status>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub provider_id: String,
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    Unspecified,
    Running,
    Creating,
    /// Creating, with this message.
    OutOfResources(String),
    Deleting,
}

/// What a group changes of the default options.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub utilization_threshold: Option<f64>,
    pub unneeded_time: Option<Duration>,
    pub provision_time: Option<Duration>,
    pub zero_or_max: bool,
}

#[async_trait]
pub trait Cloud: Send + Sync {
    async fn refresh(&self) -> Answer<()>;
    /// Each group's id, minimum and maximum.
    async fn groups(&self) -> Answer<Vec<(String, i32, i32)>>;
    async fn group_of(&self, node: Node) -> Answer<Option<String>>;
    async fn target_size(&self, group: &str) -> Answer<i32>;
    async fn instances(&self, group: &str) -> Answer<Vec<(String, State)>>;
    async fn increase(&self, group: &str, delta: i32) -> Answer<()>;
    /// `delta` is negative.
    async fn decrease(&self, group: &str, delta: i32) -> Answer<()>;
    async fn delete(&self, group: &str, nodes: Vec<Node>) -> Answer<()>;
    /// A Node, as JSON.
    async fn template(&self, group: &str) -> Answer<Value>;

    async fn overrides(&self, _group: &str) -> Answer<Overrides> {
        Err(Status::unimplemented("no options"))
    }

    async fn hourly_price(&self, _node: Node) -> Answer<f64> {
        Err(Status::unimplemented("no prices"))
    }

    async fn gpu_label(&self) -> Answer<String> {
        Err(Status::unimplemented("no GPUs"))
    }
}

/// Serves until it is dropped. With a folder from [`issue_certificates`], it insists on mutual TLS.
pub async fn serve(
    cloud: Arc<dyn Cloud>,
    form: Form,
    listener: TcpListener,
    certificates: Option<&Path>,
) -> Result<()> {
    let service = tower::service_fn(move |request: http::Request<tonic::body::Body>| {
        let (cloud, path) = (cloud.clone(), request.uri().path().to_owned());
        let method = tower::service_fn(move |request: tonic::Request<wire::Message>| {
            let (cloud, path) = (cloud.clone(), path.clone());
            async move {
                let answer = calls::answer(&*cloud, form, &path, request.get_ref()).await;
                answer.map(tonic::Response::new)
            }
        });
        async move {
            let mut grpc = tonic::server::Grpc::new(wire::Codec);
            Ok::<_, Infallible>(grpc.unary(method, request).await)
        }
    });
    let mut server = Server::builder();
    if let Some(folder) = certificates {
        server = server.tls_config(certificates::for_server(folder)?)?;
    }
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    Ok(server.serve_with_incoming(service, incoming).await?)
}
