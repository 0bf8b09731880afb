//! One pass of the controllers: deployments to sets, sets to Machines, Machines to Nodes.

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{FakeMachines, Flavour, pool::TRUTH, rest::name};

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
        let (api, sets, machines) = (
            &self.management,
            self.path(namespace, "MachineSet"),
            self.path(namespace, "Machine"),
        );
        for deployment in api.list(&self.path(namespace, "MachineDeployment")).await? {
            let set = api
                .ensure(
                    &sets,
                    &child(
                        &deployment,
                        "MachineSet",
                        &format!("{}-set", name(&deployment)),
                        &deployment["spec"],
                    ),
                )
                .await?;
            let replicas = &deployment["spec"]["replicas"];
            if set["spec"]["replicas"] != *replicas {
                api.patch(
                    &format!("{sets}/{}", name(&set)),
                    &json!({"spec": {"replicas": replicas}}),
                )
                .await?;
            }
        }
        for set in api.list(&sets).await? {
            let mut members = api.list(&machines).await?;
            members.retain(|machine| is_owned_by(machine, &set));
            self.resize(&machines, &set, members).await?;
        }
        let present = api.list(&machines).await?;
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
        Ok(())
    }

    async fn resize(&self, machines: &str, set: &Value, mut members: Vec<Value>) -> Result<()> {
        let replicas = set["spec"]["replicas"]
            .as_u64()
            .context("a MachineSet has no replicas")? as usize;
        for _ in members.len()..replicas {
            // Names sort by age.
            let unique = format!("{}-{}", name(set), Timestamp::now().as_microsecond());
            self.management
                .create(
                    machines,
                    &child(set, "Machine", &unique, &set["spec"]["template"]["spec"]),
                )
                .await?;
        }
        members.sort_by_key(|machine| {
            let annotations = &machine["metadata"]["annotations"];
            match self.flavour {
                Flavour::ClusterApi => annotations["cluster.x-k8s.io/delete-machine"].is_null(),
                Flavour::Mcm => annotations["machinepriority.machine.sapcloud.io"] != "1",
            }
        });
        for machine in &members[..members.len().saturating_sub(replicas)] {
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
            let status = match self.flavour {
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
        let running = match self.flavour {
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
