//! Nodes, as their kubelets and the node controller keep them.

use std::{collections::BTreeSet, time::Duration};

use plimsoll_cluster::{Change, Kind, apply_edits};
use plimsoll_fake_asg::Kubelet;
use plimsoll_model::{Name, NodeEdit, ObjectKey, PodRole, keys};
use serde_json::{Value, json};

use super::{Kube, Timer};
use crate::file::merge_patch;

/// How long pods tolerate an unreachable node by default.
const TOLERANCE: Duration = Duration::from_mins(5);

pub(super) struct Host {
    object: Value,
    /// The stage of its kubelet that `object` shows; `None` for a node outside any group.
    stage: Option<u32>,
    pub running: bool,
    pub pods: BTreeSet<ObjectKey>,
}

impl Kube {
    /// Makes the groups' nodes what these kubelets say they are.
    pub fn follow(&mut self, kubelets: &[Kubelet]) {
        let alive: BTreeSet<_> = kubelets.iter().map(Kubelet::node_name).collect();
        let gone = self
            .hosts
            .iter()
            .filter(|(name, host)| host.stage.is_some() && !alive.contains(name.as_str()));
        for name in gone.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.remove_node(&name);
        }
        for kubelet in kubelets {
            let name = Name::new(kubelet.node_name());
            let host = self
                .hosts
                .entry(name.clone())
                .or_insert_with(|| Host::new(kubelet.node()));
            let stage = host.stage.replace(kubelet.stage());
            if stage == Some(kubelet.stage()) {
                continue;
            }
            let was_running = std::mem::replace(&mut host.running, kubelet.is_running());
            self.change_node(&name, |node| kubelet.update(node));
            self.put_json(&kubelet.csi_node());
            if stage.is_none() {
                self.start_dra_drivers(kubelet);
            }
            if was_running && !kubelet.is_running() {
                for pod in self.pods_of(&name) {
                    self.change_pod(&pod, |pod| pod.ready = false);
                }
                self.after(TOLERANCE, Timer::Abandon(name));
            } else if !was_running && kubelet.is_running() {
                for pod in self.pods_of(&name) {
                    self.resume_pod(&pod);
                }
            }
        }
    }

    /// `None` if there is no such node.
    pub fn edit_node(&mut self, name: &Name, edits: &[NodeEdit]) -> Option<()> {
        let was_tainted = self
            .cluster()
            .nodes
            .get(name)?
            .taint(keys::TO_BE_DELETED_TAINT)
            .is_some();
        self.change_node(name, |node| {
            apply_edits(node, edits);
        })?;
        if !was_tainted
            && self
                .cluster()
                .nodes
                .get(name)?
                .taint(keys::TO_BE_DELETED_TAINT)
                .is_some()
        {
            self.spring_late_binding(name);
        }
        Some(())
    }

    pub fn pods_of(&self, node: &Name) -> Vec<ObjectKey> {
        self.hosts
            .get(node)
            .into_iter()
            .flat_map(|host| host.pods.iter().cloned())
            .collect()
    }

    pub(super) fn change_node(
        &mut self,
        name: &Name,
        change: impl FnOnce(&mut Value),
    ) -> Option<()> {
        let object = &mut self.hosts.get_mut(name)?.object;
        change(object);
        let change = plimsoll_cluster::convert::detailed_value(object)?;
        self.commit(change);
        self.stir_daemon_sets();
        Some(())
    }

    /// The node is Ready unless its manifest has conditions of its own.
    pub(super) fn put_unmanaged_node(&mut self, manifest: Value) {
        let name = Name::new(manifest["metadata"]["name"].as_str().unwrap_or_default());
        let now = self.now.to_string();
        let mut node = json!({
            "metadata": {"uid": name, "creationTimestamp": now, "labels": {keys::HOSTNAME: name}},
            "status": {
                "allocatable": manifest["status"]["capacity"],
                "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": now}],
            },
        });
        merge_patch(&mut node, &manifest);
        self.hosts
            .entry(name.clone())
            .or_insert_with(|| Host::new(Value::Null));
        self.change_node(&name, |object| *object = node);
    }

    pub(super) fn remove_node(&mut self, name: &Name) {
        let key = ObjectKey::new("", name);
        self.commit(Change::Delete(Kind::Node, key.clone()));
        self.commit(Change::Delete(Kind::CsiNode, key));
        self.remove_slices(name);
        for pod in self.pods_of(name) {
            self.forget_pod(&pod);
        }
        self.hosts.remove(name);
    }

    pub(super) fn abandon(&mut self, node: &Name) {
        if self.hosts.get(node).is_none_or(|host| host.running) {
            return;
        }
        for key in self.pods_of(node) {
            if self
                .cluster()
                .pods
                .get(&key)
                .is_some_and(|pod| pod.policy.role == PodRole::Workload)
            {
                self.delete_pod(&key, None);
            }
        }
    }
}

impl Host {
    fn new(object: Value) -> Self {
        Self {
            object,
            stage: None,
            running: true,
            pods: BTreeSet::new(),
        }
    }
}
