//! `--cloud-provider=externalgrpc`.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use kube::{
    api::{GetParams, ListParams},
    core::Request,
};
use plimsoll_cluster::live::Limiter;
use plimsoll_model::GroupOptions;
use plimsoll_provider::{Clock, Fence, async_trait};
use plimsoll_provider_externalgrpc::{CloudConfig, ExternalGrpcProvider, Node, NodeLookup};
use serde::Deserialize;
use tokio::sync::Mutex;

use super::{Connected, Wiring};
use crate::error::{Error, with_causes};

const NODES: &str = "/api/v1/nodes";

pub(super) async fn connect(wiring: Wiring<'_>) -> Connected {
    let config = wiring.config;
    let path = config.cloud.config_file.as_deref().ok_or_else(|| {
        Error::usage(
            "--cloud-provider=externalgrpc needs --cloud-config, a file with the plugin's address",
        )
    })?;
    let shrink = &config.planner.shrink;
    let defaults = GroupOptions {
        utilization_threshold: Some(shrink.utilization_threshold),
        gpu_utilization_threshold: Some(shrink.gpu_utilization_threshold),
        unneeded_time: Some(shrink.unneeded_time),
        unready_time: Some(shrink.unready_time),
        ignore_daemon_utilization: Some(shrink.ignore_daemon_utilization),
        max_provision_time: Some(config.planner.health.max_provision_time),
        max_startup_time: None,
    };
    let nodes = ClusterNodes {
        client: wiring.cluster.client().map_err(Error::usage)?,
        limiter: Limiter::of(config.kube.qps, config.kube.burst),
        names: Mutex::default(),
    };
    Ok(Arc::new(ExternalGrpcProvider::new(
        CloudConfig::read(path).map_err(Error::usage)?,
        defaults,
        Arc::new(nodes),
        Clock::System,
        wiring.fence.unwrap_or_else(Fence::closed),
    )))
}

/// The watched Nodes keep only the annotations that Plimsoll reads, and a plugin may need any.
struct ClusterNodes {
    client: kube::Client,
    limiter: Limiter,
    /// By provider id, from the last list. The API server cannot select by that.
    names: Mutex<HashMap<String, String>>,
}

/// The parts that are read of a Node, or of a list of them.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    metadata: Metadata,
    spec: Spec,
    items: Vec<Object>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    r#continue: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    #[serde(rename = "providerID")]
    provider_id: String,
}

impl From<Object> for Node {
    fn from(Object { metadata, spec, .. }: Object) -> Self {
        let mut node = Self::default();
        (node.name, node.provider_id) = (metadata.name, spec.provider_id);
        (node.labels, node.annotations) = (metadata.labels, metadata.annotations);
        node
    }
}

impl ClusterNodes {
    async fn get(&self, name: &str) -> Option<Node> {
        let request = Request::new(NODES).get(name, &GetParams::default()).ok()?;
        self.limiter.wait().await;
        Some(self.client.request::<Object>(request).await.ok()?.into())
    }

    async fn list(
        &self,
        wanted: &[&str],
        names: &mut HashMap<String, String>,
    ) -> kube::Result<Vec<Node>> {
        let (mut found, mut params) = (Vec::new(), ListParams::default().limit(500));
        names.clear();
        loop {
            let request = Request::new(NODES)
                .list(&params)
                .map_err(kube::Error::BuildRequest)?;
            self.limiter.wait().await;
            let page: Object = self.client.request(request).await?;
            for node in page.items.into_iter().map(Node::from) {
                names.insert(node.provider_id.clone(), node.name.clone());
                found.extend(wanted.contains(&node.provider_id.as_str()).then_some(node));
            }
            match page.metadata.r#continue.as_str() {
                "" => return Ok(found),
                token => params = params.continue_token(token),
            }
        }
    }
}

#[async_trait]
impl NodeLookup for ClusterNodes {
    async fn find(&self, provider_ids: &[&str]) -> Result<Vec<Node>, String> {
        let mut names = self.names.lock().await;
        if let [id] = provider_ids
            && let Some(name) = names.get(*id)
            && let Some(node) = self.get(name).await.filter(|it| it.provider_id == *id)
        {
            return Ok(vec![node]);
        }
        (self.list(provider_ids, &mut names).await).map_err(|error| with_causes(&error))
    }
}
