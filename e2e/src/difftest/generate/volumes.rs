//! Claims, volumes, storage classes and attach limits.

use std::mem;

use plimsoll_model::keys;
use serde_json::{Value, json};

use super::{
    DELETED_AT, Filter, Generator, NAMESPACES, Role,
    nodes::{POOL, REGION, ZONES},
    push,
};

pub const EBS_ZONE: &str = "topology.ebs.csi.aws.com/zone";
const EBS: &str = "ebs.csi.aws.com";
const IN_TREE_EBS: &str = "kubernetes.io/aws-ebs";
const DRIVERS: [&str; 3] = [EBS, EBS, "other.example.com"];

impl Generator {
    pub(super) fn csi_node(&mut self, name: &str) {
        let mut drivers = json!([]);
        for driver in &DRIVERS[1..] {
            let mut entry = json!({"name": driver, "nodeID": name});
            if self.may_use(70, Filter::AttachLimits, "a limit") {
                entry["allocatable"]["count"] = json!(self.rng.u32(..=4));
            }
            if self.chance(90) {
                push(&mut drivers, entry);
            }
        }
        // Every kubelet says this.
        let annotations = json!({"storage.alpha.kubernetes.io/migrated-plugins": IN_TREE_EBS});
        self.objects.push(json!({
            "apiVersion": "storage.k8s.io/v1",
            "kind": "CSINode",
            "metadata": {"name": name, "annotations": annotations},
            "spec": {"drivers": drivers},
        }));
    }

    pub(super) fn storage_classes(&mut self) {
        for (name, provisioner, mode) in [
            ("immediate", EBS, "Immediate"),
            ("anywhere", self.one_of(&DRIVERS), "WaitForFirstConsumer"),
            (
                "somewhere",
                self.one_of(&[EBS, IN_TREE_EBS]),
                "WaitForFirstConsumer",
            ),
        ] {
            let mut class = json!({
                "apiVersion": "storage.k8s.io/v1",
                "kind": "StorageClass",
                "metadata": {"name": name},
                "provisioner": provisioner,
                "volumeBindingMode": mode,
            });
            if name == "somewhere" {
                let keys = self.some_of(&[EBS_ZONE, keys::ZONE]);
                let term = |key| json!({"matchLabelExpressions": [{"key": key, "values": self.some_of(&ZONES)}]});
                class["allowedTopologies"] = keys.into_iter().map(term).collect();
            }
            self.objects.push(class);
        }
    }

    pub(super) fn volumes(&mut self, pod: &str, role: Role) -> Value {
        (0..self.one_of(&[1, 1, 1, 2, 2, 3]))
            .map(|index| self.volume(pod, &format!("v{index}"), role))
            .collect()
    }

    fn volume(&mut self, pod: &str, name: &str, role: Role) -> Value {
        let own_claim = format!("{pod}-{name}");
        if self.may_use(8, Filter::VolumeTopology, "a generic ephemeral volume") {
            let mut claim = self.claim(&own_claim, role);
            claim["metadata"]["ownerReferences"] =
                json!([{"apiVersion": "v1", "kind": "Pod", "name": pod, "controller": true}]);
            self.objects.push(claim);
            return json!({"name": name, "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec("ReadWriteOnce")}}});
        }
        let reuse = if role == Role::Probe { 70 } else { 25 };
        let claim = if self.may_use(2, Filter::UsableClaims, "a missing claim") {
            own_claim
        } else if !self.claims.is_empty()
            && self.may_use(reuse, Filter::AttachLimits, "a shared claim")
        {
            let (claim, features) = self.claims[self.rng.usize(..self.claims.len())].clone();
            self.used.extend(features);
            claim
        } else {
            let before = mem::take(&mut self.used);
            let claim = self.claim(&own_claim, role);
            self.objects.push(claim);
            if self.chance(60) {
                self.claims.push((own_claim.clone(), self.used.clone()));
            }
            self.used.extend(before);
            own_claim
        };
        json!({"name": name, "persistentVolumeClaim": {"claimName": claim}})
    }

    fn claim(&mut self, name: &str, role: Role) -> Value {
        let single = self.may_use(15, Filter::SinglePodClaims, "ReadWriteOncePod");
        let mut claim = json!({
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": {"name": name, "namespace": NAMESPACES[0].0},
            "spec": claim_spec(if single { "ReadWriteOncePod" } else { "ReadWriteOnce" }),
        });
        if self.chance(30) {
            self.leave_unbound(&mut claim, role);
        } else {
            claim["spec"]["volumeName"] = json!(name);
            claim["metadata"]["annotations"]["pv.kubernetes.io/bind-completed"] = json!("yes");
            if role == Role::Resident || !self.may_use(3, Filter::UsableClaims, "a missing volume")
            {
                self.persistent_volume(name);
            }
        }
        if self.may_use(2, Filter::UsableClaims, "a claim that is being deleted") {
            claim["metadata"]["deletionTimestamp"] = json!(DELETED_AT);
        }
        claim
    }

    fn leave_unbound(&mut self, claim: &mut Value, role: Role) {
        let class = if self.may_use(12, Filter::UsableClaims, "an unbound immediate claim") {
            self.one_of(&["immediate", "missing", ""])
        } else if self.may_use(55, Filter::VolumeTopology, "allowedTopologies") {
            "somewhere"
        } else {
            self.uses(Filter::AttachLimits, "a volume still to be made");
            "anywhere"
        };
        claim["spec"]["storageClassName"] = json!(class);
        if self.may_use(20, Filter::VolumeTopology, "a selected node") {
            claim["metadata"]["annotations"]["volume.kubernetes.io/selected-node"] =
                json!(self.node_name());
        } else if role == Role::Probe
            && self.may_use(
                6,
                Filter::UsableClaims,
                "a claim that is not yet fully bound",
            )
        {
            let name = format!(
                "for-{}",
                claim["metadata"]["name"].as_str().unwrap_or_default()
            );
            self.persistent_volume(&name);
            claim["spec"]["volumeName"] = json!(name);
        }
    }

    fn persistent_volume(&mut self, name: &str) {
        let filter = Filter::VolumeTopology;
        let mut metadata = json!({"name": name});
        let mut spec = json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "storageClassName": "taken"});
        if self.may_use(25, filter, "an in-tree EBS volume") {
            spec["awsElasticBlockStore"] =
                json!({"volumeID": format!("vol-{:016x}", self.rng.u64(..))});
        } else if self.may_use(10, Filter::AttachLimits, "a volume that no driver attaches") {
            spec["hostPath"] = json!({"path": "/data"});
        } else {
            spec["csi"] = json!({"driver": self.one_of(&DRIVERS), "volumeHandle": name});
        }
        if self.may_use(50, filter, "a volume's node affinity") {
            spec["nodeAffinity"]["required"]["nodeSelectorTerms"] =
                json!(self.few(Self::volume_term));
        }
        if self.may_use(30, filter, "a volume's zone labels") {
            let (zone, region) = self.one_of(&[
                (keys::ZONE, keys::REGION),
                (keys::BETA_ZONE, keys::BETA_REGION),
            ]);
            metadata["labels"][zone] = json!(self.some_of(&ZONES).join("__"));
            if self.chance(30) {
                metadata["labels"][region] = json!(REGION);
            }
        }
        self.objects.push(json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec}));
    }

    fn volume_term(&mut self) -> Value {
        if self.chance(4) {
            return json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [self.node_name()]}]});
        }
        let expression = |generator: &mut Self| {
            let key = generator.one_of(&[
                EBS_ZONE,
                EBS_ZONE,
                keys::ZONE,
                keys::ZONE,
                keys::BETA_ZONE,
                keys::BETA_REGION,
                POOL,
            ]);
            let values = match key {
                keys::BETA_REGION => vec![REGION],
                POOL => vec!["a"],
                _ => generator.some_of(&ZONES),
            };
            json!({"key": key, "operator": "In", "values": values})
        };
        json!({"matchExpressions": self.few(expression)})
    }
}

fn claim_spec(access: &str) -> Value {
    json!({"accessModes": [access], "resources": {"requests": {"storage": "1Gi"}}})
}
