//! The messages that Plimsoll uses, with the fields that it uses. The field numbers are the protocol.
//!
//! Cluster Autoscaler 1.35 moved each field of a Kubernetes type to a new number. Those from before
//! are named `old_` here. Both are sent, and either is read.

use std::collections::BTreeMap;

use prost::Message;

use crate::Node;

#[derive(Clone, PartialEq, Message)]
pub struct GroupRequest {
    #[prost(string, tag = "1")]
    pub id: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct NodeGroups {
    #[prost(message, repeated, tag = "1")]
    pub groups: Vec<NodeGroup>,
}

#[derive(Clone, PartialEq, Message)]
pub struct NodeGroup {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(int32, tag = "2")]
    pub min: i32,
    #[prost(int32, tag = "3")]
    pub max: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct GroupForNodeRequest {
    #[prost(message, required, tag = "1")]
    pub node: Node,
}

#[derive(Clone, PartialEq, Message)]
pub struct GroupForNode {
    #[prost(message, required, tag = "1")]
    pub group: NodeGroup,
}

#[derive(Clone, PartialEq, Message)]
pub struct GpuLabel {
    #[prost(string, tag = "1")]
    pub label: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct TargetSize {
    #[prost(int32, tag = "1")]
    pub size: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct ResizeRequest {
    #[prost(int32, tag = "1")]
    pub delta: i32,
    #[prost(string, tag = "2")]
    pub id: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct DeleteNodesRequest {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<Node>,
    #[prost(string, tag = "2")]
    pub id: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Instances {
    #[prost(message, repeated, tag = "1")]
    pub instances: Vec<Instance>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Instance {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(message, required, tag = "2")]
    pub status: InstanceStatus,
}

#[derive(Clone, PartialEq, Message)]
pub struct InstanceStatus {
    #[prost(int32, tag = "1")]
    pub state: i32,
    #[prost(message, required, tag = "2")]
    pub error: InstanceError,
}

impl InstanceStatus {
    pub const UNSPECIFIED: i32 = 0;
    pub const RUNNING: i32 = 1;
    pub const CREATING: i32 = 2;
    pub const DELETING: i32 = 3;
}

#[derive(Clone, PartialEq, Message)]
pub struct InstanceError {
    /// Empty if there is no error.
    #[prost(string, tag = "1")]
    pub code: String,
    #[prost(string, tag = "2")]
    pub message: String,
    #[prost(int32, tag = "3")]
    pub class: i32,
}

impl InstanceError {
    pub const OUT_OF_RESOURCES: i32 = 1;
}

/// On the wire, an embedded message and its bytes are alike.
#[derive(Clone, PartialEq, Message)]
pub struct TemplateNodeInfo {
    #[prost(message, optional, tag = "1")]
    pub old_node: Option<KubeNode>,
    #[prost(message, optional, tag = "2")]
    pub node: Option<KubeNode>,
}

#[derive(Clone, PartialEq, Message)]
pub struct KubeNode {
    #[prost(message, required, tag = "1")]
    pub metadata: Metadata,
    #[prost(message, required, tag = "2")]
    pub spec: NodeSpec,
    #[prost(message, required, tag = "3")]
    pub status: NodeStatus,
}

#[derive(Clone, PartialEq, Message)]
pub struct Metadata {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(btree_map = "string, string", tag = "11")]
    pub labels: BTreeMap<String, String>,
    #[prost(btree_map = "string, string", tag = "12")]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct NodeSpec {
    #[prost(string, tag = "3")]
    pub provider_id: String,
    #[prost(message, repeated, tag = "5")]
    pub taints: Vec<Taint>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Taint {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
    #[prost(string, tag = "3")]
    pub effect: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct NodeStatus {
    #[prost(btree_map = "string, message", tag = "1")]
    pub capacity: BTreeMap<String, Quantity>,
    #[prost(btree_map = "string, message", tag = "2")]
    pub allocatable: BTreeMap<String, Quantity>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Quantity {
    #[prost(string, tag = "1")]
    pub text: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct OptionsRequest {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(message, required, tag = "2")]
    pub defaults: Options,
}

#[derive(Clone, PartialEq, Message)]
pub struct OptionsResponse {
    #[prost(message, optional, tag = "1")]
    pub options: Option<Options>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Options {
    #[prost(double, tag = "1")]
    pub utilization_threshold: f64,
    #[prost(double, tag = "2")]
    pub gpu_utilization_threshold: f64,
    #[prost(message, optional, tag = "3")]
    pub old_unneeded: Option<Nanoseconds>,
    #[prost(message, optional, tag = "4")]
    pub old_unready: Option<Nanoseconds>,
    #[prost(message, optional, tag = "5")]
    pub old_provision: Option<Nanoseconds>,
    #[prost(bool, tag = "6")]
    pub zero_or_max: bool,
    #[prost(bool, tag = "7")]
    pub ignore_daemon_utilization: bool,
    #[prost(message, optional, tag = "8")]
    pub unneeded: Option<Seconds>,
    #[prost(message, optional, tag = "9")]
    pub unready: Option<Seconds>,
    #[prost(message, optional, tag = "10")]
    pub provision: Option<Seconds>,
}

/// Kubernetes' Duration.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Nanoseconds {
    #[prost(int64, tag = "1")]
    pub nanos: i64,
}

/// Protobuf's Duration and Timestamp, and Kubernetes' Time.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Seconds {
    #[prost(int64, tag = "1")]
    pub seconds: i64,
    #[prost(int32, tag = "2")]
    pub nanos: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct NodePriceRequest {
    #[prost(message, required, tag = "1")]
    pub node: Node,
    #[prost(message, required, tag = "2")]
    pub old_start: Seconds,
    #[prost(message, required, tag = "3")]
    pub old_end: Seconds,
    #[prost(message, required, tag = "4")]
    pub start: Seconds,
    #[prost(message, required, tag = "5")]
    pub end: Seconds,
}

#[derive(Clone, PartialEq, Message)]
pub struct NodePrice {
    #[prost(double, tag = "1")]
    pub price: f64,
}
