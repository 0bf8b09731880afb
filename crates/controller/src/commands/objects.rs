//! Kubernetes objects whole, as JSON, for the commands that need more than decisions rest on.

use std::time::Duration;

use kube::{Client, api::ListParams, core::Request};
use plimsoll_cluster::Kind;
use serde_json::Value;

use crate::error::with_causes;

const PAGE: u32 = 500;
/// A little more than the minute after which the API server gives up by itself.
const PAGE_LIMIT: Duration = Duration::from_secs(70);

pub fn request(kind: Kind, namespace: Option<&str>) -> Request {
    let within = namespace
        .map(|it| format!("namespaces/{it}/"))
        .unwrap_or_default();
    Request::new(match kind.group() {
        "" => format!("/api/v1/{within}{}", kind.resource()),
        group => format!("/apis/{group}/v1/{within}{}", kind.resource()),
    })
}

/// Hands over each object, and returns the resource version to watch from.
pub async fn list(
    client: &Client,
    kind: Kind,
    namespace: Option<&str>,
    mut each: impl FnMut(&Value),
) -> Result<String, String> {
    let mut params = ListParams::default().limit(PAGE);
    loop {
        let request = request(kind, namespace)
            .list(&params)
            .map_err(|error| error.to_string())?;
        let reply = tokio::time::timeout(PAGE_LIMIT, client.request::<Value>(request)).await;
        let mut page = (reply.map_err(|_| format!("no answer in {PAGE_LIMIT:?}"))?)
            .map_err(|error| cause(&error))?;
        let items = page
            .get_mut("items")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        for item in items.filter(|item| item.is_object()) {
            // A list leaves the kind out of its items.
            item["kind"] = kind.name().into();
            each(item);
        }
        let metadata = |field| page["metadata"][field].as_str().unwrap_or_default();
        match metadata("continue") {
            "" => return Ok(metadata("resourceVersion").into()),
            token => params = params.continue_token(token),
        }
    }
}

pub fn cause(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => with_causes(other),
    }
}
