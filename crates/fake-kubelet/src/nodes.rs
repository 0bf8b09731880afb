//! Nodes, CSINodes and node leases.

use std::{collections::BTreeMap, convert::Infallible, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::{coordination::v1::Lease, core::v1::Node, storage::v1::CSINode};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, ListParams, Patch, PatchParams, PostParams},
};
use plimsoll_fake_asg::Kubelet;
use serde_json::json;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use crate::{AFTER_FAILURE, Error, Fleet, Host, Hosts, TICK, attempt_all, unless_gone};

/// Marks the Nodes that may be changed and deleted.
pub const MARK: &str = "sim.plimsoll.dev/fake";
const RENEW_EVERY: Duration = Duration::from_secs(10);
/// By then Kubernetes has cleared a deleted node's pods itself.
const FORGET_AFTER: Duration = Duration::from_secs(120);

struct Registry {
    nodes: Api<Node>,
    csi_nodes: Api<CSINode>,
    leases: Api<Lease>,
    /// The stage at which each Node was last written; `None` for one left by an earlier run.
    written: BTreeMap<String, Option<u32>>,
    renewed: BTreeMap<String, Instant>,
    deleted: BTreeMap<String, Instant>,
}

pub(crate) async fn run(
    client: Client,
    fleet: impl Fleet,
    hosts: watch::Sender<Hosts>,
) -> Infallible {
    let mut registry = Registry {
        nodes: Api::all(client.clone()),
        csi_nodes: Api::all(client.clone()),
        leases: Api::namespaced(client, "kube-node-lease"),
        written: BTreeMap::new(),
        renewed: BTreeMap::new(),
        deleted: BTreeMap::new(),
    };
    while let Err(error) = registry.find_leftovers().await {
        tracing::warn!("the fake kubelet could not list nodes: {error}");
        sleep(AFTER_FAILURE * 5).await;
    }
    loop {
        let wanted: BTreeMap<_, _> = fleet
            .kubelets()
            .into_iter()
            .map(|it| (it.node_name().to_owned(), it))
            .collect();
        registry.write_changed(&wanted).await;
        registry.delete_ended(&wanted).await;
        let mut running = fleet.adopted();
        for (name, kubelet) in &wanted {
            if kubelet.is_running() && registry.written.contains_key(name) {
                running.push(name.clone());
            }
        }
        let gone = registry
            .deleted
            .iter()
            .map(|(name, at)| (name.clone(), Host::GoneSince(*at)));
        hosts.send_replace(
            gone.chain(running.iter().map(|it| (it.clone(), Host::Running)))
                .collect(),
        );
        registry.renew_due(&running, &wanted).await;
        sleep(TICK).await;
    }
}

fn as_kubelet() -> PatchParams {
    PatchParams::apply("plimsoll-fake-kubelet").force()
}

impl Registry {
    async fn find_leftovers(&mut self) -> Result<(), Error> {
        let listed = self.nodes.list_metadata(&ListParams::default()).await?;
        let own = listed
            .iter()
            .filter(|node| node.annotations().contains_key(MARK));
        self.written.extend(own.map(|node| (node.name_any(), None)));
        Ok(())
    }

    async fn write_changed(&mut self, wanted: &BTreeMap<String, Kubelet>) {
        let mut calls = Vec::new();
        for (name, kubelet) in wanted {
            let written = self.written.get(name).copied().flatten();
            if written != Some(kubelet.stage()) {
                calls.push((name.clone(), self.write(kubelet, written.is_none())));
            }
        }
        for name in attempt_all("write node", calls).await {
            self.written
                .insert(name.clone(), Some(wanted[&name].stage()));
        }
    }

    async fn write(&self, kubelet: &Kubelet, registering: bool) -> Result<(), Error> {
        let name = kubelet.node_name();
        let mut fresh: Node = serde_json::from_value(kubelet.node())?;
        let provider_id =
            |node: &Node| node.spec.as_ref().and_then(|spec| spec.provider_id.clone());
        let found = match self.nodes.get_opt(name).await? {
            Some(node) if !node.annotations().contains_key(MARK) => return Err(Error::Foreign),
            Some(node) if provider_id(&node) != provider_id(&fresh) => {
                self.delete(name).await?;
                None
            }
            // Like a real kubelet, it does not register again if someone deletes its Node.
            None if !registering => return Ok(()),
            found => found,
        };
        self.csi_nodes
            .patch(name, &as_kubelet(), &Patch::Apply(kubelet.csi_node()))
            .await?;
        if found.is_none() {
            fresh.annotations_mut().insert(MARK.into(), "true".into());
            (fresh.metadata.uid, fresh.metadata.creation_timestamp) = (None, None);
            self.nodes.create(&PostParams::default(), &fresh).await?;
        } else {
            // Before the taints go, so that the node never looks open without its resources.
            let status = Patch::Merge(json!({"status": fresh.status}));
            self.nodes
                .patch_status(name, &PatchParams::default(), &status)
                .await?;
        }
        self.update_spec(kubelet).await
    }

    async fn update_spec(&self, kubelet: &Kubelet) -> Result<(), Error> {
        let (name, mut tries) = (kubelet.node_name(), 0);
        loop {
            let mut node = serde_json::to_value(self.nodes.get(name).await?)?;
            kubelet.update(&mut node);
            let node: Node = serde_json::from_value(node)?;
            match self
                .nodes
                .replace(name, &PostParams::default(), &node)
                .await
            {
                // Controllers race to annotate a new node.
                Err(kube::Error::Api(status)) if status.code == 409 && tries < 5 => tries += 1,
                other => return unless_gone(other),
            }
        }
    }

    async fn delete_ended(&mut self, wanted: &BTreeMap<String, Kubelet>) {
        let mut calls = Vec::new();
        for name in self
            .written
            .keys()
            .filter(|name| !wanted.contains_key(*name))
        {
            calls.push((name.clone(), self.delete(name)));
        }
        for name in attempt_all("delete node", calls).await {
            self.written.remove(&name);
            self.renewed.remove(&name);
            self.deleted.insert(name, Instant::now());
        }
        self.deleted
            .retain(|name, at| at.elapsed() < FORGET_AFTER && !wanted.contains_key(name));
    }

    async fn delete(&self, name: &str) -> Result<(), Error> {
        let params = DeleteParams::default();
        unless_gone(self.nodes.delete(name, &params).await)?;
        unless_gone(self.csi_nodes.delete(name, &params).await)?;
        unless_gone(self.leases.delete(name, &params).await)
    }

    async fn renew_due(&mut self, running: &[String], wanted: &BTreeMap<String, Kubelet>) {
        let mut calls = Vec::new();
        for name in running {
            if self
                .renewed
                .get(name)
                .is_none_or(|at| at.elapsed() >= RENEW_EVERY)
            {
                calls.push((name.clone(), self.heartbeat(name, wanted.get(name))));
            }
        }
        for name in attempt_all("renew the lease of", calls).await {
            self.renewed.insert(name, Instant::now());
        }
    }

    /// After an outage the controller manager may have given the node up. It is reported afresh.
    async fn heartbeat(&self, name: &str, kubelet: Option<&Kubelet>) -> Result<(), Error> {
        self.renew(name).await?;
        let status = self.nodes.get_opt(name).await?.and_then(|node| node.status);
        let mut conditions = status
            .into_iter()
            .flat_map(|status| status.conditions)
            .flatten();
        if !conditions.any(|it| it.type_ == "Ready" && it.status == "Unknown") {
            return Ok(());
        }
        if let Some(kubelet) = kubelet {
            return self.write(kubelet, false).await;
        }
        let ready =
            Patch::Merge(json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}}));
        unless_gone(
            self.nodes
                .patch_status(name, &PatchParams::default(), &ready)
                .await,
        )
    }

    async fn renew(&self, name: &str) -> Result<(), Error> {
        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"name": name},
            "spec": {
                "holderIdentity": name,
                "leaseDurationSeconds": 40,
                "renewTime": format!("{:.6}", Timestamp::now()),
            },
        });
        self.leases
            .patch(name, &as_kubelet(), &Patch::Apply(lease))
            .await?;
        Ok(())
    }
}
