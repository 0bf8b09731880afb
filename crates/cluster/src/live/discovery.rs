//! What the API server is, and which kinds it has.

use std::{sync::Arc, time::Duration};

use http::{Method, StatusCode};
use tokio::{sync::mpsc, time::timeout};

use super::http::{CALL_LIMIT, CallError, Http};
use crate::{Change, Kind, convert};

/// A control plane is upgraded under a running controller.
const VERSION_PERIOD: Duration = Duration::from_mins(10);
const VERSION_RETRY: Duration = Duration::from_secs(20);

pub(super) async fn minor_version(http: &Http) -> Option<u32> {
    let version = http.call(Method::GET, "/version", None, CALL_LIMIT).await;
    convert::minor_version(version.ok()?["gitVersion"].as_str()?)
}

/// Reports the version now and then, until the receiver is dropped.
pub(super) async fn follow_version(http: Arc<Http>, changes: mpsc::Sender<Change>) {
    loop {
        let pause = match minor_version(&http).await {
            Some(minor) if changes.send(Change::ServerVersion(minor)).await.is_ok() => {
                VERSION_PERIOD
            }
            _ => VERSION_RETRY,
        };
        if timeout(pause, changes.closed()).await.is_ok() {
            return;
        }
    }
}

/// Whether a list or watch failed because the server does not have the kind. A role is checked
/// before the path is, so a refusal may mean that too.
pub(super) async fn is_unserved(http: &Http, kind: Kind, error: &CallError) -> bool {
    kind.may_be_unserved()
        && (error.is(StatusCode::NOT_FOUND) || error.is_forbidden() && lacks(http, kind).await)
}

/// Whether discovery, which every caller may read, shows that the server does not have the kind.
pub(super) async fn lacks(http: &Http, kind: Kind) -> bool {
    if !kind.may_be_unserved() {
        return false;
    }
    match (http.call(Method::GET, &kind.api_path(), None, CALL_LIMIT)).await {
        Ok(group) => (group["resources"].as_array())
            .is_some_and(|all| all.iter().all(|it| it["name"] != kind.resource())),
        Err(error) => error.is(StatusCode::NOT_FOUND),
    }
}
