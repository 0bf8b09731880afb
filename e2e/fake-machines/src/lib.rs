//! A stand-in for Cluster API's and Gardener's machine controllers, on a real API server.
//!
//! It has custom resource definitions of its own, without schemas, and does only what an autoscaler
//! can see: it keeps Machines in step with replicas, and registers a Node for each. When replicas
//! fall it removes Machines in the real controller's order, and last of all the oldest, so a wrong
//! victim shows. [`Switches`] choose which release it follows.

mod cluster_api;
mod gardener;
mod pool;
mod reconcile;
mod rest;
mod switches;

use std::time::Duration;

use anyhow::Result;
pub use pool::{Boots, Flavour, Pool};
pub use rest::Rest;
use serde_json::{Value, json};
pub use switches::{Switches, Trigger};

#[derive(Clone)]
pub struct FakeMachines {
    pub switches: Switches,
    pub management: Rest,
    pub workload: Rest,
}

impl FakeMachines {
    /// Defines the resources in the management cluster, and waits until they are served. Cluster API's
    /// are served as both v1beta2 and v1beta1, whatever the switches.
    pub async fn install(
        switches: Switches,
        management: kube::Client,
        workload: kube::Client,
    ) -> Result<Self> {
        let fake = Self {
            switches,
            management: Rest(management),
            workload: Rest(workload),
        };
        let flavour = switches.flavour;
        let mut kinds = vec!["MachineDeployment", "MachineSet", "Machine"];
        if flavour == Flavour::ClusterApi {
            kinds.extend(["MachinePool", "Cluster"]);
        }
        let kinds = kinds.into_iter().map(|kind| (flavour.api(), kind));
        for (api, kind) in kinds.chain([flavour.class()]) {
            fake.management
                .create(
                    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
                    &definition(api, kind),
                )
                .await?;
            let mut tries = 0;
            while let Err(error) = fake
                .management
                .list(&format!("/apis/{api}/{}", plural(kind)))
                .await
            {
                tries += 1;
                anyhow::ensure!(tries < 600, error);
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
        Ok(fake)
    }

    /// The collection of a kind of the machine API in one namespace.
    pub fn path(&self, namespace: &str, kind: &str) -> String {
        format!(
            "/apis/{}/namespaces/{namespace}/{}",
            self.switches.flavour.api(),
            plural(kind)
        )
    }

    /// Creates a pool and its class, and its namespace if need be.
    pub async fn create(&self, pool: &Pool) -> Result<()> {
        self.management
            .ensure(
                "/api/v1/namespaces",
                &json!({"metadata": {"name": pool.namespace}}),
            )
            .await?;
        self.create_surroundings(&pool.namespace).await?;
        let (api, kind) = self.switches.flavour.class();
        let classes = format!("/apis/{api}/namespaces/{}/{}", pool.namespace, plural(kind));
        self.management
            .create(&classes, &pool.class(self.switches.flavour))
            .await?;
        self.management
            .create(
                &self.path(&pool.namespace, pool.kind),
                &pool.scalable(self.switches),
            )
            .await
            .map(drop)
    }

    /// Cluster API's Cluster, or the Deployment that Gardener runs its controller from.
    async fn create_surroundings(&self, namespace: &str) -> Result<()> {
        let (collection, object) = match self.switches.flavour {
            Flavour::ClusterApi => (
                self.path(namespace, "Cluster"),
                json!({"apiVersion": Flavour::ClusterApi.api(), "kind": "Cluster", "metadata": {"name": "test"}}),
            ),
            Flavour::Mcm => {
                let (name, labels) = ("machine-controller-manager", json!({"app": "mcm"}));
                let image = format!("example.com/{name}:{}", self.switches.release);
                let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": name, "image": image}]}});
                let spec =
                    json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": pod});
                (
                    format!("/apis/apps/v1/namespaces/{namespace}/deployments"),
                    json!({"metadata": {"name": name}, "spec": spec}),
                )
            }
        };
        self.management.ensure(&collection, &object).await.map(drop)
    }

    /// Applies a JSON merge patch to a pool.
    pub async fn patch(&self, pool: &Pool, patch: &Value) -> Result<()> {
        self.management
            .patch(
                &format!("{}/{}", self.path(&pool.namespace, pool.kind), pool.name),
                patch,
            )
            .await
    }

    pub async fn replicas(&self, pool: &Pool) -> Result<u32> {
        let scalable = self
            .management
            .get(&format!(
                "{}/{}",
                self.path(&pool.namespace, pool.kind),
                pool.name
            ))
            .await?;
        Ok(serde_json::from_value(
            scalable["spec"]["replicas"].clone(),
        )?)
    }

    /// The names of a pool's Machines, oldest first. Its nodes have the same names.
    pub async fn machines(&self, pool: &Pool) -> Result<Vec<String>> {
        let path = format!(
            "{}?labelSelector=pool%3D{}",
            self.path(&pool.namespace, "Machine"),
            pool.name
        );
        Ok(self
            .management
            .list(&path)
            .await?
            .iter()
            .filter(|machine| !rest::is_deleting(machine))
            .map(|machine| rest::name(machine).into())
            .collect())
    }

    /// Reconciles a namespace until it fails.
    pub async fn run(self, namespace: &str) -> Result<()> {
        loop {
            self.reconcile(namespace).await?;
            tokio::time::sleep(Duration::from_millis(300)).await;
        }
    }
}

fn plural(kind: &str) -> String {
    format!(
        "{}{}",
        kind.to_lowercase(),
        if kind.ends_with('s') { "es" } else { "s" }
    )
}

fn definition(api: &str, kind: &str) -> Value {
    let (group, version) = api.split_once('/').unwrap_or_default();
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let mut versions =
        vec![json!({"name": version, "served": true, "storage": true, "schema": schema})];
    if version == "v1beta2" {
        versions
            .push(json!({"name": "v1beta1", "served": true, "storage": false, "schema": schema}));
    }
    json!({
        "metadata": {"name": format!("{}.{group}", plural(kind))},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural(kind)},
            "versions": versions,
        },
    })
}
