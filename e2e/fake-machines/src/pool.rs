//! A pool of machines, and its objects in each API.

use serde_json::{Value, json};

use crate::Switches;

/// What really boots. An autoscaler does not read it.
pub(crate) const TRUTH: &str = "fake.plimsoll.io/truth";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavour {
    ClusterApi,
    Mcm,
}

impl Flavour {
    pub fn api(self) -> &'static str {
        match self {
            Self::ClusterApi => "cluster.x-k8s.io/v1beta2",
            Self::Mcm => "machine.sapcloud.io/v1alpha1",
        }
    }

    /// The API and kind of what describes a pool's machines.
    pub(crate) fn class(self) -> (&'static str, &'static str) {
        match self {
            Self::ClusterApi => (
                "infrastructure.cluster.x-k8s.io/v1beta1",
                "FakeMachineTemplate",
            ),
            Self::Mcm => (self.api(), "MachineClass"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Boots {
    AfterSeconds(u32),
    /// The cloud has no capacity.
    Never,
}

#[derive(Clone, Debug)]
pub struct Pool {
    /// `MachineDeployment`, `MachineSet` or `MachinePool`.
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    pub min: u32,
    pub replicas: u32,
    pub max: u32,
    pub cores: u32,
    pub zone: &'static str,
    /// A CSI driver whose nodes get the label `topology.DRIVER/zone`, which nothing declares.
    pub csi_driver: Option<&'static str>,
    pub boots: Boots,
}

impl Pool {
    /// An empty MachineDeployment of two-core machines, whose nodes have the label `example.com/pool`.
    pub fn new(namespace: &str, name: &str) -> Self {
        Self {
            kind: "MachineDeployment",
            namespace: namespace.into(),
            name: name.into(),
            min: 0,
            replicas: 0,
            max: 20,
            cores: 2,
            zone: "zone-a",
            csi_driver: None,
            boots: Boots::AfterSeconds(0),
        }
    }

    fn capacity(&self) -> Value {
        json!({"cpu": self.cores.to_string(), "memory": format!("{}Gi", self.cores * 4)})
    }

    fn machine_type(&self) -> String {
        format!("cores-{}", self.cores)
    }

    pub(crate) fn class(&self, flavour: Flavour) -> Value {
        let (api, kind) = flavour.class();
        let mut class = json!({"apiVersion": api, "kind": kind, "metadata": {"name": self.name}});
        match flavour {
            Flavour::ClusterApi => {
                class["status"] =
                    json!({"capacity": self.capacity(), "nodeInfo": {"architecture": "amd64"}})
            }
            Flavour::Mcm => {
                class["nodeTemplate"] = json!({"capacity": self.capacity(), "instanceType": self.machine_type(), "region": "here", "zone": self.zone});
            }
        }
        class
    }

    pub(crate) fn scalable(&self, switches: Switches) -> Value {
        let flavour = switches.flavour;
        let (class_api, class_kind) = flavour.class();
        let mut annotations = json!({TRUTH: self.truth().to_string()});
        let machine = match flavour {
            Flavour::ClusterApi => {
                annotations["cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size"] =
                    self.min.to_string().into();
                annotations["cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"] =
                    self.max.to_string().into();
                annotations["capacity.cluster-autoscaler.kubernetes.io/labels"] =
                    format!("example.com/pool={}", self.name).into();
                let mut template = json!({"kind": class_kind, "name": self.name});
                match switches.v1beta1 {
                    true => template["apiVersion"] = class_api.into(),
                    false => template["apiGroup"] = class_api.split('/').next().into(),
                }
                json!({"failureDomain": self.zone, "infrastructureRef": template})
            }
            Flavour::Mcm => json!({
                "class": {"kind": class_kind, "name": self.name},
                "nodeTemplate": {"metadata": {"labels": {"example.com/pool": self.name}}},
            }),
        };
        let labels = json!({"pool": self.name});
        json!({
            "apiVersion": flavour.api(),
            "kind": self.kind,
            "metadata": {"name": self.name, "labels": labels, "annotations": annotations},
            "spec": {
                "clusterName": "test",
                "replicas": self.replicas,
                "selector": (self.kind != "MachinePool").then(|| json!({"matchLabels": labels})),
                "template": {"metadata": {"labels": labels}, "spec": machine},
            },
        })
    }

    fn truth(&self) -> Value {
        let mut labels = json!({
            "example.com/pool": self.name,
            "kubernetes.io/os": "linux",
            "kubernetes.io/arch": "amd64",
            "node.kubernetes.io/instance-type": self.machine_type(),
            "topology.kubernetes.io/zone": self.zone,
        });
        if let Some(driver) = self.csi_driver {
            labels[format!("topology.{driver}/zone")] = self.zone.into();
        }
        let mut capacity = self.capacity();
        capacity["pods"] = "110".into();
        let seconds = match self.boots {
            Boots::AfterSeconds(seconds) => Some(seconds),
            Boots::Never => None,
        };
        json!({"labels": labels, "capacity": capacity, "csiDriver": self.csi_driver, "bootSeconds": seconds})
    }
}
