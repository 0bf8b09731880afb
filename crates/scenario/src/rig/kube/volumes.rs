//! Binding claims and provisioning volumes.

use plimsoll_cluster::{Kind, Object};
use plimsoll_model::{
    BindingMode, Claim, Interned, Name, Node, NodeSelector, NodeTerm, ObjectKey, Requirement,
    StorageClass, Volume, keys,
};
use serde_json::{Value, json};

use super::Kube;
use crate::file::merge_patch;

impl Kube {
    /// Admits a claim: it gets the default class, and the volume that it names or that names it.
    pub(super) fn put_claim(&mut self, mut claim: Value) {
        let (metadata, spec) = (&claim["metadata"], &claim["spec"]);
        let is_default = |class: &Value| {
            class["metadata"]["annotations"]["storageclass.kubernetes.io/is-default-class"]
                == "true"
        };
        let class = spec["storageClassName"].as_str().or_else(|| {
            let (class, _) = self
                .manifests_of("StorageClass")
                .find(|(_, class)| is_default(class))?;
            Some(&class.name)
        });
        let is_reserved = |volume: &Value| {
            ["name", "namespace"]
                .iter()
                .all(|field| volume["spec"]["claimRef"][field] == metadata[field])
        };
        let volume = spec["volumeName"].as_str().or_else(|| {
            let (volume, _) = self
                .manifests_of("PersistentVolume")
                .find(|(_, volume)| is_reserved(volume))?;
            Some(&volume.name)
        });
        let admitted = json!({
            "kind": "PersistentVolumeClaim",
            "spec": {"storageClassName": class, "volumeName": volume},
            "status": {"phase": if volume.is_some() { "Bound" } else { "Pending" }},
        });
        merge_patch(&mut claim, &admitted);
        self.put_json(&claim);
    }

    /// Provisions for classes that do not wait for a pod, beside the first node that they allow.
    pub(super) fn bind_claims(&mut self) {
        let cluster = self.cluster();
        let due = cluster.claims.keys().filter_map(|key| {
            let (_, class) = self
                .unbound(key)
                .filter(|(_, class)| class.binding == BindingMode::Immediate)?;
            let allows = |node: &&Node| {
                class
                    .allowed_topologies
                    .iter()
                    .all(|it| it.matches(&node.name, &node.labels))
            };
            Some((
                key.clone(),
                cluster.nodes.values().find(allows)?.name.clone(),
            ))
        });
        for (claim, node) in due.collect::<Vec<_>>() {
            self.provision(&claim, &node);
        }
    }

    pub(super) fn provision_for(&mut self, pod: &ObjectKey, node: &Name) {
        let claims = self
            .cluster()
            .pods
            .get(pod)
            .map(|pod| pod.claims.clone())
            .unwrap_or_default();
        for claim in claims {
            self.provision(&claim.claim, node);
        }
    }

    fn unbound(&self, key: &ObjectKey) -> Option<(&Claim, &StorageClass)> {
        let claim = self
            .cluster()
            .claims
            .get(key)
            .filter(|claim| claim.volume.is_none())?;
        Some((
            claim,
            self.cluster().storage_classes.get(claim.class.as_ref()?)?,
        ))
    }

    /// Makes a volume in the node's zone, under the keys by which the driver there knows zones.
    fn provision(&mut self, key: &ObjectKey, node: &Name) -> Option<()> {
        let (claim, class) = self.unbound(key)?;
        let labels = &self.cluster().nodes.get(node)?.labels;
        let mut drivers = self.cluster().csi_nodes.get(node).into_iter().flatten();
        let driver = drivers.find(|driver| driver.name == class.provisioner);
        let topology = driver.map_or_else(
            || vec![Name::new(keys::ZONE)],
            |driver| driver.topology_keys.clone(),
        );
        let required = topology
            .iter()
            .filter_map(|key| Some(Requirement::equals(key.clone(), labels.get(key)?.clone())));
        let term = NodeTerm {
            labels: required.collect(),
            ..NodeTerm::default()
        };
        let volume = Volume {
            driver: Some(class.provisioner.clone()),
            affinity: (!term.labels.0.is_empty())
                .then(|| Interned::new(NodeSelector([term].into()))),
            ..Volume::default()
        };
        let mut claim = claim.clone();
        let name = format!("pvc-{}", self.next_serial());
        claim.volume = Some(Name::new(&name));
        self.put(
            Kind::Volume,
            ObjectKey::new("", &name),
            Object::Volume(volume),
        );
        self.put(Kind::Claim, key.clone(), Object::Claim(claim));
        Some(())
    }
}
