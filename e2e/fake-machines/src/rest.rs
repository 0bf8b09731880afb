//! Untyped calls to an API server.

use anyhow::{Context, Result};
use http::{Method, Request, header::CONTENT_TYPE};
use serde_json::Value;

#[derive(Clone)]
pub struct Rest(pub kube::Client);

pub(crate) fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

pub(crate) fn annotation<'o>(object: &'o Value, key: &str) -> Option<&'o str> {
    object["metadata"]["annotations"][key].as_str()
}

pub(crate) fn is_deleting(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

impl Rest {
    async fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value> {
        let content = if method == Method::PATCH {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let body = body
            .map(|body| body.to_string().into_bytes())
            .unwrap_or_default();
        let request = Request::builder()
            .method(&method)
            .uri(path)
            .header(CONTENT_TYPE, content)
            .body(body)?;
        self.0
            .request(request)
            .await
            .with_context(|| format!("{method} {path}"))
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.call(Method::GET, path, None).await
    }

    /// Sorted by name.
    pub async fn list(&self, path: &str) -> Result<Vec<Value>> {
        Ok(serde_json::from_value(
            self.get(path).await?["items"].take(),
        )?)
    }

    pub async fn create(&self, collection: &str, object: &Value) -> Result<Value> {
        self.call(Method::POST, collection, Some(object)).await
    }

    /// Creates an object unless there is one of its name.
    pub async fn ensure(&self, collection: &str, object: &Value) -> Result<Value> {
        match self.get(&format!("{collection}/{}", name(object))).await {
            Ok(found) => Ok(found),
            Err(_) => self.create(collection, object).await,
        }
    }

    pub async fn patch(&self, path: &str, patch: &Value) -> Result<()> {
        self.call(Method::PATCH, path, Some(patch)).await.map(drop)
    }

    pub async fn delete(&self, path: &str) -> Result<()> {
        self.call(
            Method::DELETE,
            &format!("{path}?gracePeriodSeconds=0"),
            None,
        )
        .await
        .map(drop)
    }
}
