//! Calls to the plugin, each bounded in time. None is retried.

use std::{error::Error, sync::Mutex};

use prost::Message;
use tonic::{
    Code, Request, Status, client::Grpc, codegen::http::uri::PathAndQuery, transport::Channel,
};
use tonic_prost::ProstCodec;

use crate::{CloudConfig, excerpt, lock, with_causes};

const SERVICE: &str = "clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider";

#[derive(Clone, Debug, thiserror::Error)]
#[error("{method}: {why}")]
pub(crate) struct CallError {
    method: &'static str,
    pub kind: ErrorKind,
    why: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ErrorKind {
    Unimplemented,
    /// The server has finished with the call, and says that it failed.
    Answered,
    /// The server may never have had the call, or may be at it still.
    Unanswered,
}

pub(crate) struct Client {
    pub config: CloudConfig,
    channel: Mutex<Option<Channel>>,
}

impl Client {
    /// It connects when first called.
    pub fn new(config: CloudConfig) -> Self {
        Self {
            config,
            channel: Mutex::default(),
        }
    }

    pub async fn call<Q, A>(&self, method: &'static str, question: Q) -> Result<A, CallError>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        let limit = self.config.timeout();
        let (kind, why) = match tokio::time::timeout(limit, self.send(method, question)).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(status)) => judge(&status),
            Err(_) => (ErrorKind::Unanswered, format!("no answer in {limit:?}")),
        };
        if kind == ErrorKind::Unanswered {
            // The connection may have died in silence. Calls that are using it keep it.
            lock(&self.channel).take();
        }
        Err(CallError { method, kind, why })
    }

    async fn send<Q, A>(&self, method: &str, question: Q) -> Result<A, Status>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        let mut grpc = Grpc::new(self.channel().map_err(Status::unavailable)?);
        (grpc.ready().await).map_err(|error| Status::unavailable(with_causes(&error)))?;
        let path = PathAndQuery::try_from(format!("/{SERVICE}/{method}"))
            .map_err(|error| Status::internal(error.to_string()))?;
        let mut request = Request::new(question);
        request.set_timeout(self.config.timeout());
        let answer = grpc.unary(request, path, ProstCodec::<Q, A>::default());
        Ok(answer.await?.into_inner())
    }

    fn channel(&self) -> Result<Channel, String> {
        let mut slot = lock(&self.channel);
        match &*slot {
            Some(channel) => Ok(channel.clone()),
            None => Ok(slot.insert(self.config.endpoint()?.connect_lazy()).clone()),
        }
    }
}

fn judge(status: &Status) -> (ErrorKind, String) {
    // Only a status that was made on this side has a cause.
    if let Some(cause) = status.source() {
        return (ErrorKind::Unanswered, with_causes(cause));
    }
    let kind = match status.code() {
        Code::Unimplemented => ErrorKind::Unimplemented,
        Code::Cancelled | Code::DeadlineExceeded | Code::Unavailable => ErrorKind::Unanswered,
        _ => ErrorKind::Answered,
    };
    (
        kind,
        format!("{:?}: {}", status.code(), excerpt(status.message())),
    )
}
