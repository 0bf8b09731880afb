//! The fake account, with the calls that it lacks answered by a test.

use std::sync::Arc;

use aws_smithy_runtime_api::client::{
    http::{HttpClient, HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn},
    orchestrator::{HttpRequest, HttpResponse},
};
use plimsoll_provider::Fence;
use plimsoll_provider_aws::{AwsProvider, Connection};

use crate::rig::*;

/// From a call's name and body to a status and a body, or `None` to ask the fake.
type Script = Arc<dyn Fn(&str, &str) -> Option<(u16, String)> + Send + Sync>;

struct Router(Script, SharedHttpConnector);

impl std::fmt::Debug for Router {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Router")
    }
}

impl HttpConnector for Router {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let body = std::str::from_utf8(request.body().bytes().unwrap_or_default()).unwrap();
        let name = match request.headers().get("x-amz-target") {
            Some(target) => target.rsplit('.').next(),
            None => body.split(['=', '&']).nth(1),
        };
        match self.0(name.unwrap_or_default(), body) {
            Some((status, body)) => HttpConnectorFuture::ready(Ok(HttpResponse::new(
                status.try_into().unwrap(),
                body.into(),
            ))),
            None => self.1.call(request),
        }
    }
}

pub fn provider(
    rig: &Rig,
    fence: Fence,
    script: impl Fn(&str, &str) -> Option<(u16, String)> + Send + Sync + 'static,
) -> AwsProvider {
    let (script, fake): (Script, _) = (Arc::new(script), rig.cloud.http_client());
    let http = http_client_fn(move |settings, components| {
        SharedHttpConnector::new(Router(
            script.clone(),
            fake.http_connector(settings, components),
        ))
    });
    let connection = Connection::in_process(http, "eu-central-1", rig.clock);
    AwsProvider::new(&connection, discovering(), rig.clock, fence)
}
