//! What a booted node really looks like. Nothing here is visible through the AWS API.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use super::Text;
use crate::GoDuration;

/// Additions to what a stock EKS image shows on this instance type: the standard labels, and the
/// image's default pod limit and reservations. GPU types also get `nvidia.com/gpu`, and Windows
/// gets `vpc.amazonaws.com/PrivateIPv4Address`, unless the resource is named here. A quantity of
/// `0` takes an extended resource away.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct NodeSpec {
    pub labels: BTreeMap<String, Text>,
    pub annotations: BTreeMap<String, Text>,
    pub taints: Vec<Taint>,
    pub capacity: BTreeMap<String, Text>,
    /// A resource that `capacity` does not have gets the same capacity.
    pub allocatable: BTreeMap<String, Text>,
    pub csi: Vec<CsiSpec>,
    /// From launch until the Node registers. Defaults to `timing.boot`.
    pub boot_time: Option<GoDuration>,
    /// From registration until the Node is Ready.
    pub ready_after: Option<GoDuration>,
    /// What appears only some time after registration.
    pub late: Vec<LateFacts>,
    pub startup_taints: Vec<StartupTaint>,
    /// The instance runs, but its kubelet never joins.
    pub never_registers: bool,
    /// Further additions for single instance types.
    pub by_instance_type: BTreeMap<String, NodeSpec>,
}

/// A CSI driver whose node plugin runs here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct CsiSpec {
    pub driver: String,
    /// Each becomes a label that holds the zone.
    pub topology_keys: Vec<String>,
    /// Defaults to what the instance type allows.
    pub attach_limit: Option<u32>,
    /// From the Node's registration until the driver's.
    pub after: GoDuration,
}

impl Default for CsiSpec {
    fn default() -> Self {
        Self {
            driver: "ebs.csi.aws.com".into(),
            topology_keys: vec!["topology.ebs.csi.aws.com/zone".into()],
            attach_limit: None,
            after: GoDuration::ZERO,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct LateFacts {
    /// Counted from registration.
    pub after: GoDuration,
    pub labels: BTreeMap<String, Text>,
    pub resources: BTreeMap<String, Text>,
}

/// A taint that the node registers with, and that an add-on removes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct StartupTaint {
    pub taint: Taint,
    /// Counted from registration.
    pub removed_after: GoDuration,
}

/// Written as kubelet takes it: `key=value:Effect` or `key:Effect`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: TaintEffect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum TaintEffect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

impl TryFrom<String> for Taint {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let bad = || format!("`{text}` is not a taint such as key=value:NoSchedule");
        let (pair, effect) = text.rsplit_once(':').ok_or_else(bad)?;
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        let effect = match effect {
            _ if key.is_empty() => return Err(bad()),
            "NoSchedule" => TaintEffect::NoSchedule,
            "PreferNoSchedule" => TaintEffect::PreferNoSchedule,
            "NoExecute" => TaintEffect::NoExecute,
            _ => return Err(bad()),
        };
        Ok(Self {
            key: key.into(),
            value: value.into(),
            effect,
        })
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{:?}", self.key, self.value, self.effect)
    }
}

impl From<Taint> for String {
    fn from(taint: Taint) -> Self {
        taint.to_string()
    }
}
