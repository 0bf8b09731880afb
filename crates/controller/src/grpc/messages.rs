//! The messages of Cluster Autoscaler's expander protocol, and the parts of Kubernetes' Pod and Node
//! that Plimsoll keeps and so can send. The field numbers are the protocol.

use std::collections::BTreeMap;

use plimsoll_model::{self as model, OwnerKind, Resources};
use plimsoll_planner::Question;
use prost::Message;

/// Servers from before release 1.35 read pods and nodes as embedded messages, and later ones as
/// bytes under other numbers. On the wire those are alike, so both are sent.
#[derive(Clone, PartialEq, Message)]
pub struct Request {
    #[prost(message, repeated, tag = "1")]
    pub options: Vec<Choice>,
    #[prost(btree_map = "string, message", tag = "2")]
    pub old_nodes: BTreeMap<String, Node>,
    #[prost(btree_map = "string, message", tag = "3")]
    pub nodes: BTreeMap<String, Node>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Response {
    #[prost(message, repeated, tag = "1")]
    pub options: Vec<Choice>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Choice {
    #[prost(string, tag = "1")]
    pub group: String,
    #[prost(int32, tag = "2")]
    pub node_count: i32,
    #[prost(message, repeated, tag = "4")]
    pub old_pods: Vec<Pod>,
    #[prost(message, repeated, tag = "5")]
    pub pods: Vec<Pod>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Pod {
    #[prost(message, required, tag = "1")]
    pub metadata: Metadata,
    #[prost(message, required, tag = "2")]
    pub spec: PodSpec,
}

#[derive(Clone, PartialEq, Message)]
pub struct Metadata {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "3")]
    namespace: String,
    #[prost(string, tag = "5")]
    uid: String,
    #[prost(btree_map = "string, string", tag = "11")]
    pub labels: BTreeMap<String, String>,
    #[prost(message, repeated, tag = "13")]
    owners: Vec<Owner>,
}

#[derive(Clone, PartialEq, Message)]
struct Owner {
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(string, tag = "3")]
    name: String,
    #[prost(bool, tag = "6")]
    controller: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct PodSpec {
    #[prost(message, repeated, tag = "2")]
    pub containers: Vec<Container>,
    #[prost(int32, required, tag = "25")]
    priority: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct Container {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, required, tag = "8")]
    pub resources: Requirements,
}

#[derive(Clone, PartialEq, Message)]
pub struct Requirements {
    #[prost(btree_map = "string, message", tag = "2")]
    pub requests: BTreeMap<String, Quantity>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Quantity {
    #[prost(string, tag = "1")]
    pub text: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Node {
    #[prost(message, required, tag = "1")]
    pub metadata: Metadata,
    #[prost(message, required, tag = "2")]
    spec: NodeSpec,
    #[prost(message, required, tag = "3")]
    status: NodeStatus,
}

#[derive(Clone, PartialEq, Message)]
struct NodeSpec {
    #[prost(message, repeated, tag = "5")]
    taints: Vec<Taint>,
}

#[derive(Clone, PartialEq, Message)]
struct Taint {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    value: String,
    #[prost(string, tag = "3")]
    effect: String,
}

#[derive(Clone, PartialEq, Message)]
struct NodeStatus {
    #[prost(btree_map = "string, message", tag = "1")]
    capacity: BTreeMap<String, Quantity>,
    #[prost(btree_map = "string, message", tag = "2")]
    allocatable: BTreeMap<String, Quantity>,
}

/// A Go server takes 4 MiB by default. At some 400 bytes a pod, sent twice, this stays inside it.
const MAX_PODS: usize = 4000;

impl From<&Question> for Request {
    fn from(question: &Question) -> Self {
        let share = MAX_PODS / question.offers.len().max(1);
        let options = question.offers.iter().map(|asked| {
            let pods: Vec<_> = asked.pods.iter().take(share).map(Pod::from).collect();
            Choice {
                group: asked.offer.group.to_string(),
                node_count: asked.offer.nodes.try_into().unwrap_or(i32::MAX),
                old_pods: pods.clone(),
                pods,
            }
        });
        let nodes: BTreeMap<_, _> = question
            .offers
            .iter()
            .map(|asked| (asked.offer.group.to_string(), Node::from(&asked.node)))
            .collect();
        Self {
            options: options.collect(),
            old_nodes: nodes.clone(),
            nodes,
        }
    }
}

impl From<&model::Pod> for Pod {
    fn from(pod: &model::Pod) -> Self {
        let owners = pod.policy.owner.iter().map(|owner| Owner {
            kind: match &owner.kind {
                OwnerKind::Other(kind) => kind.to_string(),
                known => format!("{known:?}"),
            },
            name: owner.name.to_string(),
            controller: true,
        });
        let resources = Requirements {
            requests: quantities(&pod.spec.requests),
        };
        Self {
            metadata: Metadata {
                namespace: pod.key.namespace.to_string(),
                uid: pod.uid.0.to_string(),
                owners: owners.collect(),
                ..metadata(&pod.key.name, &pod.labels)
            },
            spec: PodSpec {
                containers: vec![Container {
                    name: "all".into(),
                    resources,
                }],
                priority: pod.spec.priority,
            },
        }
    }
}

impl From<&model::Node> for Node {
    fn from(node: &model::Node) -> Self {
        let taints = node.taints.iter().map(|taint| Taint {
            key: taint.key.to_string(),
            value: taint.value.to_string(),
            effect: format!("{:?}", taint.effect),
        });
        Self {
            metadata: metadata(&node.name, &node.labels),
            spec: NodeSpec {
                taints: taints.collect(),
            },
            status: NodeStatus {
                capacity: quantities(&node.capacity),
                allocatable: quantities(&node.allocatable),
            },
        }
    }
}

fn metadata(name: &str, labels: &model::Labels) -> Metadata {
    let labels = labels
        .iter()
        .map(|(key, value)| (key.to_string(), value.to_string()))
        .collect();
    Metadata {
        name: name.into(),
        labels,
        ..Metadata::default()
    }
}

fn quantities(resources: &Resources) -> BTreeMap<String, Quantity> {
    resources
        .iter()
        .map(|(name, amount)| {
            (
                name.to_string(),
                Quantity {
                    text: amount.to_string(),
                },
            )
        })
        .collect()
}
