//! Calls to an API server, each bounded in time and never retried.

use std::time::Duration;

use http::{Method, Request, header::CONTENT_TYPE};
use plimsoll_model::WriteError;
use plimsoll_provider::ObserveError;
use serde_json::Value;

use crate::json::Object;

const TIMEOUT: Duration = Duration::from_secs(15);
/// A page is held decoded, so this bounds memory.
const PAGE: &str = "200";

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

pub(crate) struct Api(pub kube::Client);

impl Api {
    pub async fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Value, CallError> {
        let body = body
            .map(|body| body.to_string().into_bytes())
            .unwrap_or_default();
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(CONTENT_TYPE, "application/json")
            .body(body);
        let request = request.map_err(|error| CallError::Invalid(format!("{path}: {error}")))?;
        match tokio::time::timeout(TIMEOUT, self.0.request(request)).await {
            Ok(Ok(object)) => Ok(object),
            Ok(Err(kube::Error::Api(status))) => Err(match status.code {
                404 => CallError::NotFound(format!(
                    "{} was not found",
                    path.split('?').next().unwrap_or(path)
                )),
                409 => CallError::Conflict,
                403 => CallError::Forbidden(status.message),
                401 | 429 => CallError::Deferred(status.message),
                400..500 => CallError::Invalid(status.message),
                _ => CallError::Broken(status.message),
            }),
            Ok(Err(error)) => Err(CallError::Broken(error.to_string())),
            Err(_) => Err(CallError::Broken(format!(
                "the API server did not answer in {TIMEOUT:?}"
            ))),
        }
    }

    /// `None` if there is no such object.
    pub async fn get(&self, path: &str) -> Result<Option<Value>, CallError> {
        match self.call(Method::GET, path, None).await {
            Err(CallError::NotFound(_)) => Ok(None),
            result => result.map(Some),
        }
    }

    /// Lists page by page, keeping only what `keep` makes of each object.
    pub async fn list<T>(
        &self,
        path: &str,
        selector: &str,
        mut keep: impl FnMut(Value) -> Option<T>,
    ) -> Result<Vec<T>, CallError> {
        let (mut kept, mut token) = (Vec::new(), String::new());
        loop {
            let query = form_urlencoded::Serializer::new(String::new())
                .extend_pairs([
                    ("limit", PAGE),
                    ("labelSelector", selector),
                    ("continue", &token),
                ])
                .finish();
            let mut page = self
                .call(Method::GET, &format!("{path}?{query}"), None)
                .await?;
            let Some(Value::Array(items)) = page.get_mut("items").map(Value::take) else {
                return Err(CallError::Broken(format!(
                    "the reply from {path} is not a list"
                )));
            };
            kept.extend(items.into_iter().filter_map(&mut keep));
            match page.text("/metadata/continue") {
                Some(next) => token = next.into(),
                None => return Ok(kept),
            }
        }
    }

    /// The versions in which an API group is served, the preferred one first.
    pub async fn versions(&self, group: &str) -> Result<Vec<String>, CallError> {
        let found = self
            .call(Method::GET, &format!("/apis/{group}"), None)
            .await?;
        let listed = std::iter::once(found.at("/preferredVersion")).chain(found.items("/versions"));
        let mut versions: Vec<_> = listed
            .filter_map(|entry| entry.text("/version"))
            .map(String::from)
            .collect();
        versions.dedup();
        Ok(versions)
    }
}
