//! Calls to an API server, each throttled and bounded in time. None is retried here.

use std::{
    pin::Pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::AsyncBufRead;
use http::{Method, Request, header::CONTENT_TYPE};
use plimsoll_model::WriteError;
use plimsoll_provider::{Fence, ObserveError};
use serde_json::Value;
use tokio::time::{Instant, timeout};

use crate::{Throttle, json::Object, lock};

const TIMEOUT: Duration = Duration::from_secs(15);
/// Long enough for a client that repeats a refused page.
const PAGE_TIMEOUT: Duration = Duration::from_secs(75);
/// A page is held decoded, so this bounds memory.
const PAGE: &str = "200";
pub(crate) const WATCH_SECONDS: u64 = 60;
/// Credentials that are refused for this long will not be accepted by waiting.
const REFUSALS_LAST: Duration = Duration::from_secs(30);

/// Lines of JSON.
pub(crate) type Events = Pin<Box<dyn AsyncBufRead + Send>>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum CallError {
    #[error("{0}")]
    NotFound(String),
    #[error("the object changed meanwhile")]
    Conflict,
    /// The server's text names the missing permission.
    #[error("{0}")]
    Forbidden(String),
    /// The server did nothing, and will do the same again.
    #[error("{0}")]
    Invalid(String),
    /// The server did nothing, for now.
    #[error("{0}")]
    Deferred(String),
    /// There is no telling what the server did.
    #[error("{0}")]
    Broken(String),
}

impl CallError {
    pub fn of_read(self) -> ObserveError {
        match self {
            Self::Forbidden(why) => ObserveError::Forbidden(why),
            other => ObserveError::Unavailable(other.to_string()),
        }
    }

    pub fn of_write(self) -> WriteError {
        match self {
            Self::Conflict | Self::NotFound(_) => WriteError::Stale,
            Self::Forbidden(why) | Self::Invalid(why) => WriteError::Refused(why),
            Self::Deferred(why) => WriteError::Unavailable(why),
            Self::Broken(why) => WriteError::Unknown(why),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Api {
    client: kube::Client,
    throttle: Throttle,
    unauthorized_since: Arc<Mutex<Option<Instant>>>,
}

fn request(method: Method, path: &str, body: Vec<u8>) -> Result<Request<Vec<u8>>, CallError> {
    let request = Request::builder().method(method).uri(path);
    (request.header(CONTENT_TYPE, "application/json").body(body))
        .map_err(|error| CallError::Invalid(format!("{path}: {error}")))
}

impl Api {
    pub fn new(client: kube::Client, throttle: Throttle) -> Self {
        Self {
            client,
            throttle,
            unauthorized_since: Arc::default(),
        }
    }

    async fn answer<T>(
        &self,
        path: &str,
        limit: Duration,
        call: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, CallError> {
        let Ok(result) = timeout(limit, call).await else {
            let why = format!("the API server did not answer in {limit:?}");
            return Err(CallError::Broken(why));
        };
        let mut since = lock(&self.unauthorized_since);
        *since = matches!(&result, Err(kube::Error::Api(status)) if status.code == 401)
            .then(|| since.unwrap_or_else(Instant::now));
        result.map_err(|error| match error {
            kube::Error::Api(status) => match status.code {
                404 => CallError::NotFound(format!(
                    "{} was not found",
                    path.split('?').next().unwrap_or(path)
                )),
                409 => CallError::Conflict,
                403 => CallError::Forbidden(status.message),
                401 if since.is_some_and(|since| since.elapsed() >= REFUSALS_LAST) => {
                    let why = "the credentials for the Machines' cluster are refused (HTTP 401)";
                    CallError::Forbidden(why.into())
                }
                401 | 429 => CallError::Deferred(status.message),
                400..500 => CallError::Invalid(status.message),
                _ => CallError::Broken(status.message),
            },
            kube::Error::Service(cause) => CallError::Broken(cause.to_string()),
            other => CallError::Broken(other.to_string()),
        })
    }

    async fn read(&self, path: &str, limit: Duration) -> Result<Value, CallError> {
        let request = request(Method::GET, path, Vec::new())?;
        self.throttle.wait().await;
        self.answer(path, limit, self.client.request(request)).await
    }

    /// The fence is asked after the throttle, which can take long.
    pub async fn write(
        &self,
        (method, path): (Method, &str),
        body: &Value,
        fence: &Fence,
    ) -> Result<Result<Value, CallError>, WriteError> {
        let request = request(method, path, body.to_string().into_bytes());
        let request = request.map_err(CallError::of_write)?;
        self.throttle.wait().await;
        fence.check()?;
        let call = self.client.request(request);
        Ok(self.answer(path, TIMEOUT, call).await)
    }

    /// `None` if there is no such object.
    pub async fn get(&self, path: &str) -> Result<Option<Value>, CallError> {
        match self.read(path, TIMEOUT).await {
            Err(CallError::NotFound(_)) => Ok(None),
            result => result.map(Some),
        }
    }

    /// Lists page by page, keeping only what `keep` makes of each object. It gives the list's resource
    /// version too. `selector` is a key and a value of the query.
    pub async fn list<T>(
        &self,
        path: &str,
        selector: Option<(&str, &str)>,
        mut keep: impl FnMut(Value) -> Option<T>,
    ) -> Result<(Vec<T>, String), CallError> {
        let (mut kept, mut token) = (Vec::new(), String::new());
        loop {
            let query = form_urlencoded::Serializer::new(String::new())
                .extend_pairs([("limit", PAGE), ("continue", &token)])
                .extend_pairs(selector)
                .finish();
            let mut page = self.read(&format!("{path}?{query}"), PAGE_TIMEOUT).await?;
            let Some(Value::Array(items)) = page.get_mut("items").map(Value::take) else {
                return Err(CallError::Broken(format!(
                    "the reply from {path} is not a list"
                )));
            };
            kept.extend(items.into_iter().filter_map(&mut keep));
            match page.text("/metadata/continue") {
                Some(next) => token = next.into(),
                None => {
                    let version = page.text("/metadata/resourceVersion");
                    return Ok((kept, version.unwrap_or_default().into()));
                }
            }
        }
    }

    /// Like client-go's, a watch is not throttled.
    pub async fn watch(&self, path: &str, version: &str) -> Result<Events, CallError> {
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("watch", "true"), ("allowWatchBookmarks", "true")])
            .append_pair("timeoutSeconds", &WATCH_SECONDS.to_string())
            .append_pair("resourceVersion", version)
            .finish();
        let request = request(Method::GET, &format!("{path}?{query}"), Vec::new())?;
        let events = self.answer(path, TIMEOUT, self.client.request_stream(request));
        Ok(Box::pin(events.await?))
    }

    /// The versions in which an API group is served, the preferred one first.
    pub async fn versions(&self, group: &str) -> Result<Vec<String>, CallError> {
        let found = self.read(&format!("/apis/{group}"), TIMEOUT).await?;
        let listed = std::iter::once(found.at("/preferredVersion")).chain(found.items("/versions"));
        let mut versions: Vec<_> = listed
            .filter_map(|entry| entry.text("/version"))
            .map(String::from)
            .collect();
        versions.dedup();
        Ok(versions)
    }
}
