//! Makes the API server hold objects exactly as they are written, status and deletion included.

use anyhow::{Context, Result, bail};
use http::Method;
use kube::Client;
use serde_json::{Value, json};

/// The gate that keeps a pod from the scheduler until its cluster is complete.
const GATE: &str = "plimsoll.io/difftest";
const FINALIZER: &str = "plimsoll.io/difftest";
const DRA: &str = "/apis/resource.k8s.io/v1";

/// Each kind with its API group's path and its plural, in an order in which they can be deleted.
const KINDS: [(&str, &str, &str); 10] = [
    ("Pod", "/api/v1", "pods"),
    ("ResourceClaim", DRA, "resourceclaims"),
    ("ResourceSlice", DRA, "resourceslices"),
    ("DeviceClass", DRA, "deviceclasses"),
    ("PersistentVolumeClaim", "/api/v1", "persistentvolumeclaims"),
    ("PersistentVolume", "/api/v1", "persistentvolumes"),
    ("CSINode", "/apis/storage.k8s.io/v1", "csinodes"),
    ("Node", "/api/v1", "nodes"),
    ("StorageClass", "/apis/storage.k8s.io/v1", "storageclasses"),
    ("Namespace", "/api/v1", "namespaces"),
];

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

pub fn is(kind: &str, object: &Value) -> bool {
    object["kind"] == kind
}

fn collection(object: &Value) -> Result<String> {
    let Some((kind, group, plural)) = KINDS.iter().find(|(kind, ..)| is(kind, object)) else {
        bail!("{} is not a kind that the scheduler reads", object["kind"]);
    };
    let namespace = object["metadata"]["namespace"]
        .as_str()
        .unwrap_or("default");
    Ok(match *kind {
        "Pod" | "PersistentVolumeClaim" | "ResourceClaim" => {
            format!("{group}/namespaces/{namespace}/{plural}")
        }
        _ => format!("{group}/{plural}"),
    })
}

fn address(object: &Value) -> Result<String> {
    Ok(format!("{}/{}", collection(object)?, name(object)))
}

fn is_deleted(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

pub struct Api(pub Client);

impl Api {
    async fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value> {
        let content = if method == Method::PATCH {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let request = http::Request::builder()
            .method(&method)
            .uri(path)
            .header(http::header::CONTENT_TYPE, content)
            .body(body.map_or(Vec::new(), |body| body.to_string().into_bytes()))?;
        let text = self
            .0
            .request_text(request)
            .await
            .with_context(|| format!("{method} {path}"))?;
        Ok(serde_json::from_str(&text)?)
    }

    pub async fn get(&self, object: &Value) -> Result<Value> {
        self.call(Method::GET, &address(object)?, None).await
    }

    pub async fn unbound_pods(&self) -> Result<Vec<Value>> {
        let mut list = self
            .call(
                Method::GET,
                "/api/v1/pods?fieldSelector=spec.nodeName%3D",
                None,
            )
            .await?;
        Ok(serde_json::from_value(list["items"].take())?)
    }

    /// Creates an object and returns it as stored. A `gated` pod is not scheduled until
    /// [`Self::release`], and the gate is not shown.
    pub async fn create(&self, wanted: &Value, gated: bool) -> Result<Value> {
        if is("Namespace", wanted) {
            return self.replace_namespace(wanted).await;
        }
        let mut sent = wanted.clone();
        if gated {
            sent["spec"]["schedulingGates"] = json!([{"name": GATE}]);
        }
        if is_deleted(wanted) {
            sent["metadata"]["finalizers"] = json!([FINALIZER]);
        }
        let path = format!("{}?fieldValidation=Strict", collection(wanted)?);
        let mut stored = self.call(Method::POST, &path, Some(&sent)).await?;
        if (is("Pod", wanted) || is("ResourceClaim", wanted)) && wanted["status"].is_object() {
            let status = json!({"status": wanted["status"]});
            stored = self
                .call(
                    Method::PATCH,
                    &format!("{}/status", address(wanted)?),
                    Some(&status),
                )
                .await?;
        }
        if is_deleted(wanted) {
            stored = self.call(Method::DELETE, &address(wanted)?, None).await?;
        }
        if let Some(spec) = stored.get_mut("spec").and_then(Value::as_object_mut) {
            spec.shift_remove("schedulingGates");
        }
        Ok(stored)
    }

    /// No controller runs that could finish deleting a namespace, so they stay and are relabelled.
    async fn replace_namespace(&self, wanted: &Value) -> Result<Value> {
        let bare = json!({
            "apiVersion": "v1",
            "kind": "Namespace",
            "metadata": {"name": name(wanted), "labels": wanted["metadata"]["labels"]},
        });
        match self.get(wanted).await {
            Ok(_) => self.call(Method::PUT, &address(wanted)?, Some(&bare)).await,
            Err(_) => {
                self.call(Method::POST, &collection(wanted)?, Some(&bare))
                    .await
            }
        }
    }

    pub async fn release(&self, pod: &Value) -> Result<()> {
        let ungated = json!({"spec": {"schedulingGates": null}});
        self.call(Method::PATCH, &address(pod)?, Some(&ungated))
            .await
            .map(drop)
    }

    /// Deletes whichever of these objects exist, and any others of their kinds, but for namespaces.
    pub async fn remove(&self, objects: &[Value]) -> Result<()> {
        for object in objects.iter().filter(|object| is_deleted(object)) {
            if self.get(object).await.is_ok() {
                let freed = json!({"metadata": {"finalizers": null}});
                self.call(Method::PATCH, &address(object)?, Some(&freed))
                    .await?;
            }
        }
        for (kind, ..) in KINDS.iter().filter(|(kind, ..)| *kind != "Namespace") {
            let of_kind = objects.iter().filter(|object| is(kind, object));
            for path in of_kind
                .map(collection)
                .collect::<Result<std::collections::BTreeSet<_>>>()?
            {
                self.call(
                    Method::DELETE,
                    &path,
                    Some(&json!({"gracePeriodSeconds": 0})),
                )
                .await?;
            }
        }
        Ok(())
    }
}
