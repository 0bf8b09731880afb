//! The DRA drivers that run on a group's nodes.

use plimsoll_fake_asg::GoDuration;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A driver that publishes one pool of like devices on each node of a group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct DraDriver {
    pub group: String,
    pub driver: String,
    pub count: u8,
    /// As in a ResourceSlice, without the name.
    #[serde(default)]
    pub device: serde_json::Map<String, Value>,
    /// From the Node's registration until the slice appears.
    #[serde(default)]
    pub after: GoDuration,
}

impl DraDriver {
    /// The ResourceSlice that it publishes on a node.
    pub fn slice(&self, node: &str) -> Value {
        let device = |index| {
            let mut device = self.device.clone();
            device.insert("name".into(), json!(format!("device-{index}")));
            device
        };
        json!({
            "apiVersion": "resource.k8s.io/v1",
            "kind": "ResourceSlice",
            "metadata": {"name": format!("{node}-{}", self.driver)},
            "spec": {
                "driver": self.driver,
                "nodeName": node,
                "pool": {"name": node, "generation": 1, "resourceSliceCount": 1},
                "devices": (0..self.count).map(device).collect::<Vec<_>>(),
            },
        })
    }
}
