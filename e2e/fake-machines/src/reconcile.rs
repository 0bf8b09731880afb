//! The controllers: deployments to sets, sets to Machines, Machines to Nodes.

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    FakeMachines, Flavour,
    gardener::{self, SCALED_AT},
    pool::TRUTH,
    rest::{annotation, is_deleting, name},
};

const NODES: &str = "/api/v1/nodes";
const CSI_NODES: &str = "/apis/storage.k8s.io/v1/csinodes";
/// The label that says which namespace a Node's Machine is in.
const HOME: &str = "fake.plimsoll.io/namespace";

fn is_owned_by(object: &Value, owner: &Value) -> bool {
    object["metadata"]["ownerReferences"][0]["uid"] == owner["metadata"]["uid"]
}

/// As the real controllers do, a child gets its owner's annotations.
fn child(owner: &Value, kind: &str, name: &str, spec: &Value) -> Value {
    let (api, metadata) = (&owner["apiVersion"], &owner["metadata"]);
    let reference = json!({"apiVersion": api, "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"], "controller": true});
    let labels = &owner["spec"]["template"]["metadata"]["labels"];
    json!({
        "apiVersion": api,
        "kind": kind,
        "metadata": {"name": name, "labels": labels, "annotations": metadata["annotations"], "ownerReferences": [reference]},
        "spec": spec,
    })
}

impl FakeMachines {
    /// Brings a namespace wholly up to date, but for nodes that are still booting.
    pub async fn reconcile(&self, namespace: &str) -> Result<()> {
        while self.pass(namespace).await? {}
        Ok(())
    }

    /// The objects of a kind that came from a [`Pool`](crate::Pool).
    async fn own(&self, namespace: &str, kind: &str) -> Result<Vec<Value>> {
        let mut objects = self.management.list(&self.path(namespace, kind)).await?;
        objects.retain(|object| annotation(object, TRUTH).is_some());
        Ok(objects)
    }

    /// Says whether a Machine was being deleted, after which there may be more to do.
    async fn pass(&self, namespace: &str) -> Result<bool> {
        let deployments = self.own(namespace, "MachineDeployment").await?;
        let mut pools = Vec::new();
        if self.switches.flavour == Flavour::ClusterApi {
            pools = self.own(namespace, "MachinePool").await?;
            let sets = self.own(namespace, "MachineSet").await?;
            let groups = [&deployments[..], &sets, &pools].concat();
            if self.note_pause(namespace, &groups).await? {
                return Ok(false);
            }
        }
        for deployment in &deployments {
            self.scale_set(namespace, deployment).await?;
        }
        for owner in (self.own(namespace, "MachineSet").await?.iter()).chain(&pools) {
            self.resize(namespace, owner).await?;
        }
        let (going, present): (Vec<_>, Vec<_>) =
            (self.own(namespace, "Machine").await?.into_iter()).partition(is_deleting);
        let nodes = self
            .workload
            .list(&format!("{NODES}?labelSelector={HOME}%3D{namespace}"))
            .await?;
        for machine in present.iter().filter(|machine| machine["status"].is_null()) {
            self.boot(namespace, machine).await?;
        }
        for node in nodes
            .iter()
            .filter(|node| present.iter().all(|machine| name(machine) != name(node)))
        {
            self.workload
                .delete(&format!("{NODES}/{}", name(node)))
                .await?;
        }
        for machine in &going {
            let path = format!("{}/{}", self.path(namespace, "Machine"), name(machine));
            let finalized = json!({"metadata": {"finalizers": null}});
            self.management.patch(&path, &finalized).await?;
        }
        Ok(!going.is_empty())
    }

    async fn scale_set(&self, namespace: &str, deployment: &Value) -> Result<()> {
        let (sets, spec) = (self.path(namespace, "MachineSet"), &deployment["spec"]);
        let set_name = format!("{}-set", name(deployment));
        let set = child(deployment, "MachineSet", &set_name, spec);
        let set = self.management.ensure(&sets, &set).await?;
        if self.switches.flavour == Flavour::Mcm {
            self.follow_trigger(namespace, deployment).await?;
            // The MachineSet controller can run between the mark and the new replicas.
            self.resize(namespace, &set).await?;
        }
        if set["spec"]["replicas"] != spec["replicas"] {
            let patch = json!({
                "metadata": {"annotations": {SCALED_AT: annotation(deployment, SCALED_AT)}},
                "spec": {"replicas": spec["replicas"]},
            });
            self.management
                .patch(&format!("{sets}/{set_name}"), &patch)
                .await?;
        }
        Ok(())
    }

    /// Keeps the Machines of a MachineSet or MachinePool in step with its replicas.
    async fn resize(&self, namespace: &str, owner: &Value) -> Result<()> {
        let machines = self.path(namespace, "Machine");
        let replicas = owner["spec"]["replicas"]
            .as_u64()
            .context("a MachineSet has no replicas")? as usize;
        let mut members = self.management.list(&machines).await?;
        members.retain(|it| {
            is_owned_by(it, owner) && (self.switches.counts_deleting || !is_deleting(it))
        });
        let mut stale: Vec<_> = (members
            .iter()
            .filter(|it| self.is_stale(it, owner))
            .cloned())
        .collect();
        if self.switches.deletes_marked_at_once {
            members.retain(|machine| !stale.contains(machine));
        }
        for _ in members.len()..replicas {
            // Names sort by age.
            let unique = format!("{}-{}", name(owner), Timestamp::now().as_microsecond());
            let mut machine = child(
                owner,
                "Machine",
                &unique,
                &owner["spec"]["template"]["spec"],
            );
            machine["metadata"]["finalizers"] = json!(["fake.plimsoll.io/instance"]);
            if owner["kind"] == "MachinePool" {
                machine["metadata"]["labels"]["cluster.x-k8s.io/pool-name"] = name(owner).into();
            }
            self.management.create(&machines, &machine).await?;
        }
        members.sort_by_key(|machine| match self.switches.flavour {
            Flavour::ClusterApi => (self.cluster_api_rank(machine), 0),
            Flavour::Mcm => gardener::rank(machine),
        });
        members.truncate(members.len().saturating_sub(replicas));
        stale.extend(members);
        for machine in stale.iter().filter(|machine| !is_deleting(machine)) {
            self.management
                .delete(&format!("{machines}/{}", name(machine)))
                .await?;
        }
        Ok(())
    }

    async fn boot(&self, namespace: &str, machine: &Value) -> Result<()> {
        let (metadata, name, now) = (&machine["metadata"], name(machine), Timestamp::now());
        let truth: Value = serde_json::from_str(
            metadata["annotations"][TRUTH]
                .as_str()
                .context("a Machine has no truth")?,
        )?;
        let created: Timestamp = serde_json::from_value(metadata["creationTimestamp"].clone())?;
        let path = format!("{}/{name}", self.path(namespace, "Machine"));
        let Some(seconds) = truth["bootSeconds"].as_i64() else {
            let operation = json!({"errorCode": "ResourceExhausted", "description": "sold out", "lastUpdateTime": now});
            let status = match self.switches.flavour {
                Flavour::ClusterApi => {
                    json!({"phase": "Failed", "failureMessage": "sold out", "lastUpdated": now})
                }
                Flavour::Mcm => {
                    json!({"currentStatus": {"phase": "CrashLoopBackOff"}, "lastOperation": operation})
                }
            };
            return self
                .management
                .patch(&path, &json!({"status": status}))
                .await;
        };
        if now.as_second() < created.as_second() + seconds {
            return Ok(());
        }
        let id = format!("fake://{namespace}/{name}");
        self.register(namespace, name, &id, &truth).await?;
        let running = match self.switches.flavour {
            Flavour::ClusterApi => {
                json!({"spec": {"providerID": id}, "status": {"phase": "Running", "nodeRef": {"name": name}}})
            }
            Flavour::Mcm => json!({
                "metadata": {"labels": {"node": name}},
                "spec": {"providerID": format!("written-otherwise://{name}")},
                "status": {"currentStatus": {"phase": "Running"}},
            }),
        };
        self.management.patch(&path, &running).await
    }

    async fn register(
        &self,
        namespace: &str,
        name: &str,
        provider_id: &str,
        truth: &Value,
    ) -> Result<()> {
        let drivers = truth["csiDriver"].as_str().map(|driver| json!({"name": driver, "nodeID": name, "topologyKeys": [format!("topology.{driver}/zone")]}));
        self.workload
            .create(
                CSI_NODES,
                &json!({"metadata": {"name": name}, "spec": {"drivers": drivers.as_slice()}}),
            )
            .await?;
        let mut labels = truth["labels"].clone();
        (labels[HOME], labels["kubernetes.io/hostname"]) = (namespace.into(), name.into());
        let ready =
            json!({"type": "Ready", "status": "True", "lastTransitionTime": Timestamp::now()});
        let status = json!({"capacity": truth["capacity"], "allocatable": truth["capacity"], "conditions": [ready]});
        let node = json!({"metadata": {"name": name, "labels": labels}, "spec": {"providerID": provider_id}, "status": status});
        self.workload.create(NODES, &node).await.map(drop)
    }
}
