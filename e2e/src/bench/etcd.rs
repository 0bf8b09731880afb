//! Writes objects straight into etcd, which is many times faster than the API server.

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

/// Within etcd's limits of 128 operations and 1.5 MiB a request.
const PER_TRANSACTION: usize = 100;

/// An object's JSON, and where under `/registry/` the API server keeps it.
pub struct Stored {
    pub key: String,
    pub json: String,
}

impl Stored {
    pub fn new(resource: &str, object: &Value) -> Self {
        let names = ["namespace", "name"].map(|field| object["metadata"][field].as_str());
        let path: Vec<_> = [resource]
            .into_iter()
            .chain(names.into_iter().flatten())
            .collect();
        Self {
            key: path.join("/"),
            json: object.to_string(),
        }
    }
}

pub struct Etcd(kube::Client);

impl Etcd {
    pub fn new(url: &str) -> Result<Self> {
        Ok(Self(kube::Config::new(url.parse()?).try_into()?))
    }

    async fn call(&self, method: &str, body: String) -> Result<Value> {
        let request = http::Request::post(format!("/v3/kv/{method}")).body(body.into_bytes())?;
        self.0
            .request(request)
            .await
            .with_context(|| format!("etcd refused a {method}"))
    }

    pub async fn put(&self, objects: impl IntoIterator<Item = Stored>) -> Result<()> {
        // Built as text, since this runs unoptimised over a gigabyte.
        let operation = |Stored { key, json }| {
            format!(
                r#"{{"request_put":{{"key":"{}","value":"{}"}}}}"#,
                encoded_key(&key),
                BASE64_STANDARD.encode(json)
            )
        };
        let mut operations = objects.into_iter().map(operation).peekable();
        while operations.peek().is_some() {
            let batch: Vec<_> = operations.by_ref().take(PER_TRANSACTION).collect();
            self.call("txn", format!(r#"{{"success":[{}]}}"#, batch.join(",")))
                .await?;
        }
        Ok(())
    }

    /// Deletes everything in a folder such as `pods/default`.
    pub async fn clear(&self, folder: &str) -> Result<()> {
        // '0' is the character after '/'.
        let range = json!({"key": encoded_key(&format!("{folder}/")), "range_end": encoded_key(&format!("{folder}0"))});
        self.call("deleterange", range.to_string()).await.map(drop)
    }

    pub async fn delete(&self, key: &str) -> Result<()> {
        let range = json!({"key": encoded_key(key)});
        self.call("deleterange", range.to_string()).await.map(drop)
    }

    /// Forgets all history, so that no watch can resume.
    pub async fn compact(&self) -> Result<()> {
        let marker = json!({"key": BASE64_STANDARD.encode("/bench/compacted")});
        let reply = self.call("put", marker.to_string()).await?;
        self.call(
            "compaction",
            json!({"revision": reply["header"]["revision"]}).to_string(),
        )
        .await
        .map(drop)
    }
}

fn encoded_key(key: &str) -> String {
    BASE64_STANDARD.encode(format!("/registry/{key}"))
}
