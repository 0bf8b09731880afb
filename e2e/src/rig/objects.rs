//! Objects of every kind: creating them, saving them, and clearing them away.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::{TryStreamExt, stream};
use kube::api::{ApiResource, DeleteParams, DynamicObject, Patch, TypeMeta};
use kube::core::GroupVersionKind;
use kube::discovery::verbs;
use kube::{Api, Client, Discovery, ResourceExt};
use plimsoll_control_plane::wait_for;
use serde_json::json;

/// The objects of a YAML file.
pub(crate) fn read_manifest(path: &Path) -> Result<Vec<DynamicObject>> {
    let text =
        fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    serde_saphyr::from_multiple(&text).with_context(|| format!("cannot read {}", path.display()))
}

pub(crate) fn kind_of(object: &DynamicObject) -> &str {
    object.types.as_ref().map_or("", |types| &types.kind)
}

pub(crate) async fn create(client: &Client, object: &DynamicObject) -> Result<()> {
    let created = api_of(client, object)?
        .create(&Default::default(), object)
        .await;
    created
        .map(drop)
        .with_context(|| format!("cannot create {}", describe(object)))
}

/// Writes every object into `objects.yaml` in `folder`.
pub(crate) async fn save(client: &Client, folder: &Path) -> Result<()> {
    let mut objects = Inventory::new(client).await?.list().await?;
    objects.retain(|object| !is_plumbing(object));
    objects
        .iter_mut()
        .for_each(|object| object.metadata.managed_fields = None);
    Ok(fs::write(
        folder.join("objects.yaml"),
        serde_saphyr::to_string_multiple(&objects)?,
    )?)
}

/// What a cluster held when it was new, so that one cluster can serve many scenarios.
pub(super) struct Baseline {
    inventory: Inventory,
    objects: BTreeSet<String>,
}

impl Baseline {
    pub(super) async fn take(client: &Client) -> Result<Self> {
        let inventory = Inventory::new(client).await?;
        let objects = inventory.list().await?.iter().map(describe).collect();
        Ok(Self { inventory, objects })
    }

    /// Deletes all that has been added since. No kubelet or controller is left to help.
    pub(super) async fn restore(&self) -> Result<()> {
        let limit = Duration::from_secs(180);
        let Err(error) =
            wait_for("the last scenario's objects to go", limit, || self.sweep()).await
        else {
            return Ok(());
        };
        let left: Vec<_> = self.additions().await?.iter().map(describe).collect();
        Err(error.context(format!("still in the cluster: {}", left.join(", "))))
    }

    async fn sweep(&self) -> Result<Option<()>> {
        let additions = self.additions().await?;
        stream::iter(additions.iter().map(Ok))
            .try_for_each_concurrent(8, |object| destroy(&self.inventory.client, object))
            .await?;
        // Deleting things makes events, so they cannot be waited for.
        Ok(additions
            .iter()
            .all(|object| kind_of(object) == "Event")
            .then_some(()))
    }

    async fn additions(&self) -> Result<Vec<DynamicObject>> {
        let mut objects = self.inventory.list().await?;
        objects.retain(|object| !self.objects.contains(&describe(object)) && !comes_back(object));
        Ok(objects)
    }
}

/// The kinds of object that can be listed and deleted.
struct Inventory {
    client: Client,
    resources: Vec<ApiResource>,
}

impl Inventory {
    async fn new(client: &Client) -> Result<Self> {
        // The first of these repeats the core events; the others only the API server writes.
        let skipped = [
            "events.k8s.io",
            "flowcontrol.apiserver.k8s.io",
            "apiregistration.k8s.io",
        ];
        let discovery = Discovery::new(client.clone())
            .exclude(&skipped)
            .run()
            .await?;
        let resources = discovery
            .groups_alphabetical()
            .into_iter()
            .flat_map(|group| group.recommended_resources())
            .filter(|(_, can)| {
                can.supports_operation(verbs::LIST) && can.supports_operation(verbs::DELETE)
            })
            .map(|(resource, _)| resource)
            .collect();
        Ok(Self {
            client: client.clone(),
            resources,
        })
    }

    async fn list(&self) -> Result<Vec<DynamicObject>> {
        let mut objects = Vec::new();
        for resource in &self.resources {
            let api = Api::<DynamicObject>::all_with(self.client.clone(), resource);
            let types = TypeMeta {
                api_version: resource.api_version.clone(),
                kind: resource.kind.clone(),
            };
            let items = api.list(&Default::default()).await?.items.into_iter();
            objects.extend(items.map(|item| DynamicObject {
                types: Some(types.clone()),
                ..item
            }));
        }
        Ok(objects)
    }
}

async fn destroy(client: &Client, object: &DynamicObject) -> Result<()> {
    let (api, name) = (api_of(client, object)?, object.name_any());
    let outcome = if object.metadata.deletion_timestamp.is_some() && !object.finalizers().is_empty()
    {
        let release = Patch::Merge(json!({"metadata": {"finalizers": null}}));
        api.patch(&name, &Default::default(), &release)
            .await
            .map(drop)
    } else {
        api.delete(&name, &DeleteParams::background().grace_period(0))
            .await
            .map(drop)
    };
    match outcome {
        // It is gone, or on its way.
        Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(()),
        other => other.with_context(|| format!("cannot delete {}", describe(object))),
    }
}

fn api_of(client: &Client, object: &DynamicObject) -> Result<Api<DynamicObject>> {
    let types = object
        .types
        .as_ref()
        .context("an object has no apiVersion or kind")?;
    let resource = ApiResource::from_gvk(&GroupVersionKind::try_from(types)?);
    Ok(match object.namespace() {
        Some(namespace) => Api::namespaced_with(client.clone(), &namespace, &resource),
        None => Api::all_with(client.clone(), &resource),
    })
}

fn describe(object: &DynamicObject) -> String {
    let namespace = object
        .namespace()
        .map(|namespace| namespace + "/")
        .unwrap_or_default();
    format!("{} {namespace}{}", kind_of(object), object.name_any())
}

/// The control plane makes these in its own time, and again if they are deleted.
fn comes_back(object: &DynamicObject) -> bool {
    let name = object.name_any();
    match kind_of(object) {
        "Pod" => object
            .annotations()
            .contains_key("kubernetes.io/config.mirror"),
        "ServiceAccount" => {
            name == "default" || name.ends_with("-controller") || name.ends_with("-collector")
        }
        "ConfigMap" => name == "kube-root-ca.crt",
        "Lease" => name.starts_with("apiserver-"),
        _ => false,
    }
}

/// These say nothing about a scenario, and secrets do not belong in a report.
fn is_plumbing(object: &DynamicObject) -> bool {
    let built_in = object.labels().contains_key("kubernetes.io/bootstrapping");
    built_in || comes_back(object) || matches!(kind_of(object), "Secret" | "ServiceAccount")
}
