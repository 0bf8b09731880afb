//! A Node as a plugin is shown it. Many plugins find an instance by its Node's name or labels.

use std::collections::BTreeMap;

use plimsoll_provider::async_trait;

/// The protocol's `ExternalGrpcNode`.
#[derive(Clone, PartialEq, prost::Message)]
#[non_exhaustive]
pub struct Node {
    #[prost(string, tag = "1")]
    pub provider_id: String,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(btree_map = "string, string", tag = "3")]
    pub labels: BTreeMap<String, String>,
    #[prost(btree_map = "string, string", tag = "4")]
    pub annotations: BTreeMap<String, String>,
}

impl Node {
    /// What Cluster Autoscaler sends for an instance that has no Node.
    pub(crate) fn placeholder(instance: &str, reason: &str) -> Self {
        let key = "k8s.io/cluster-autoscaler/fake-node-reason";
        Self {
            provider_id: instance.into(),
            name: instance.into(),
            labels: BTreeMap::new(),
            annotations: [(key.into(), reason.into())].into(),
        }
    }
}

/// The cluster's Nodes.
#[async_trait]
pub trait NodeLookup: Send + Sync {
    /// Those that have one of these provider ids, read afresh.
    async fn find(&self, provider_ids: &[&str]) -> Result<Vec<Node>, String>;
}
