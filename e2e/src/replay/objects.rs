//! Changing the cluster as a scenario says.

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::{Pod, ServiceAccount};
use kube::{
    Api, Client, ResourceExt,
    api::{
        ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams,
        PostParams,
    },
};
use plimsoll_scenario::{Manifest, ObjectRef, WorkloadName};
use serde_json::{Value, json};

pub(super) struct Objects {
    pub client: Client,
}

fn has_code<T>(result: &kube::Result<T>, code: u16) -> bool {
    matches!(result, Err(kube::Error::Api(status)) if status.code == code)
}

fn unless_there<T>(result: kube::Result<T>) -> kube::Result<()> {
    if has_code(&result, 409) {
        Ok(())
    } else {
        result.map(drop)
    }
}

impl Objects {
    pub fn new(client: Client) -> Self {
        Self { client }
    }

    pub fn api(&self, object: &ObjectRef) -> Result<Api<DynamicObject>> {
        let both = object
            .api_version()
            .with_context(|| format!("{object} is of no known kind"))?;
        let (group, version) = both.split_once('/').unwrap_or(("", both));
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, &object.kind));
        Ok(match &object.namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &resource),
            None => Api::all_with(self.client.clone(), &resource),
        })
    }

    /// Creates the objects, or replaces those that exist. What others refer to goes first.
    pub async fn apply(&self, manifests: impl IntoIterator<Item = &Manifest>) -> Result<()> {
        let mut known: Vec<_> = manifests.into_iter().filter(|it| it.is_known()).collect();
        known.sort_by_key(|it| {
            (
                it.workload().is_some(),
                it.kind() == "PersistentVolumeClaim",
            )
        });
        for manifest in known {
            let applied = self.apply_one(manifest).await;
            applied.with_context(|| format!("cannot apply {}", manifest.reference()))?;
        }
        Ok(())
    }

    async fn apply_one(&self, manifest: &Manifest) -> Result<()> {
        let (reference, mut object) = (manifest.reference(), manifest.completed());
        if let Some(namespace) = &reference.namespace {
            let pod = object
                .pointer("/spec/template/spec")
                .unwrap_or(&object["spec"]);
            self.prepare_namespace(namespace, pod["serviceAccountName"].as_str())
                .await?;
        }
        let is_node = reference.kind == "Node";
        if is_node && object["status"]["conditions"].is_null() {
            object["status"]["conditions"] = json!([{"type": "Ready", "status": "True"}]);
        }
        let api = self.api(&reference)?;
        let created = api
            .create(
                &PostParams::default(),
                &serde_json::from_value(object.clone())?,
            )
            .await;
        if has_code(&created, 409) {
            return self.replace(&api, &reference.name, object).await;
        }
        Ok(created.map(drop)?)
    }

    async fn replace(&self, api: &Api<DynamicObject>, name: &str, mut object: Value) -> Result<()> {
        for _ in 0..5 {
            object["metadata"]["resourceVersion"] = json!(api.get(name).await?.resource_version());
            let replaced = api
                .replace(
                    name,
                    &PostParams::default(),
                    &serde_json::from_value(object.clone())?,
                )
                .await;
            if !has_code(&replaced, 409) {
                return Ok(replaced.map(drop)?);
            }
        }
        bail!("others keep changing it")
    }

    /// Pods are refused until their service account exists.
    async fn prepare_namespace(&self, namespace: &str, account: Option<&str>) -> Result<()> {
        let named = |name: &str| json!({"metadata": {"name": name}});
        let namespaces = Api::<k8s_openapi::api::core::v1::Namespace>::all(self.client.clone());
        let params = PostParams::default();
        unless_there(
            namespaces
                .create(&params, &serde_json::from_value(named(namespace))?)
                .await,
        )?;
        let accounts = Api::<ServiceAccount>::namespaced(self.client.clone(), namespace);
        let account = serde_json::from_value(named(account.unwrap_or("default")))?;
        Ok(unless_there(accounts.create(&params, &account).await)?)
    }

    pub async fn patch(&self, object: &ObjectRef, patch: &Value) -> Result<()> {
        let (api, params) = (self.api(object)?, PatchParams::default());
        api.patch(&object.name, &params, &Patch::Merge(patch))
            .await?;
        if !patch["status"].is_null() {
            api.patch_status(&object.name, &params, &Patch::Merge(patch))
                .await?;
        }
        Ok(())
    }

    pub async fn scale(&self, workload: &WorkloadName, size: u32) -> Result<()> {
        for kind in ["Deployment", "StatefulSet", "ReplicaSet", "Job"] {
            let object = ObjectRef::new(kind, Some(&workload.namespace), &workload.name);
            if self.api(&object)?.get_opt(&object.name).await?.is_some() {
                let field = if kind == "Job" {
                    "parallelism"
                } else {
                    "replicas"
                };
                return self.patch(&object, &json!({"spec": {field: size}})).await;
            }
        }
        bail!("{workload} does not exist")
    }

    pub async fn delete(&self, object: &ObjectRef) -> Result<()> {
        // Said aloud, because a Job's pods are orphaned by default.
        self.api(object)?
            .delete(&object.name, &DeleteParams::background())
            .await?;
        Ok(())
    }

    /// A workload's pods, by name.
    pub async fn pods_of(&self, workload: &WorkloadName) -> Result<Vec<Pod>> {
        let api = Api::<Pod>::namespaced(self.client.clone(), &workload.namespace);
        let mut pods = api.list(&ListParams::default()).await?.items;
        pods.retain(|pod| {
            let owner = pod.owner_references().first();
            let owner = owner.map_or_else(|| pod.name_any(), |owner| owner.name.clone());
            match pod.labels().get("pod-template-hash") {
                Some(hash) => owner == format!("{}-{hash}", workload.name),
                None => owner == workload.name,
            }
        });
        Ok(pods)
    }

    pub async fn bind(&self, pod: &Pod, node: &str) -> Result<()> {
        let (name, namespace) = (pod.name_any(), pod.namespace().unwrap_or_default());
        let binding = json!({
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"name": name},
            "target": {"kind": "Node", "name": node},
        });
        let request = http::Request::post(format!(
            "/api/v1/namespaces/{namespace}/pods/{name}/binding"
        ))
        .header(http::header::CONTENT_TYPE, "application/json")
        .body(serde_json::to_vec(&binding)?)?;
        let bound = self.client.request_text(request).await;
        bound
            .map(drop)
            .with_context(|| format!("cannot bind {name} to {node}"))
    }
}
