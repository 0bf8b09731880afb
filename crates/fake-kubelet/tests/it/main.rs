//! The fake kubelet against a real API server. No controller runs, so all that happens is its doing.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::{
    coordination::v1::Lease,
    core::v1::{Node, Pod},
    storage::v1::CSINode,
};
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
};
use plimsoll_control_plane::{ControlPlane, Options, wait_for};
use plimsoll_fake_asg::FakeCloud;
use serde_json::{Value, from_value, json, to_value};
use tokio::time::Instant;

struct Cluster {
    client: Client,
    nodes: Api<Node>,
    pods: Api<Pod>,
}

/// Waits until the named object, or `null` if there is none, has this value at this pointer.
async fn until<K>(api: &Api<K>, name: &str, pointer: &str, wanted: Value)
where
    K: Clone + std::fmt::Debug + serde::Serialize + serde::de::DeserializeOwned,
{
    let what = format!("{name}{pointer} to be {wanted}");
    let probe = async || {
        let object = to_value(api.get_opt(name).await?)?;
        Ok((*object.pointer(pointer).unwrap_or(&Value::Null) == wanted).then_some(()))
    };
    wait_for(&what, Duration::from_secs(60), probe)
        .await
        .unwrap();
}

impl Cluster {
    async fn add_node(&self, name: &str, annotations: Value) {
        let node = from_value(json!({"metadata": {"name": name, "annotations": annotations}}));
        self.nodes
            .create(&Default::default(), &node.unwrap())
            .await
            .unwrap();
    }

    async fn add_pod(&self, name: &str, node: &str, annotations: Value) {
        let pod = from_value(json!({
            "metadata": {"name": name, "annotations": annotations},
            "spec": {"nodeName": node, "containers": [{"name": "c", "image": "i"}]},
        }));
        self.pods
            .create(&Default::default(), &pod.unwrap())
            .await
            .unwrap();
    }

    async fn nodes_register_and_leftovers_go(&self) {
        until(
            &self.nodes,
            "pool-1",
            "/status/allocatable/cpu",
            json!("1930m"),
        )
        .await;
        until(&self.nodes, "pool-1", "/spec/taints", Value::Null).await;
        let csi_nodes = Api::<CSINode>::all(self.client.clone());
        until(
            &csi_nodes,
            "pool-1",
            "/spec/drivers/0/allocatable/count",
            json!(26),
        )
        .await;
        let leases = Api::<Lease>::namespaced(self.client.clone(), "kube-node-lease");
        until(&leases, "pool-1", "/spec/holderIdentity", json!("pool-1")).await;
        until(&self.nodes, "leftover", "", Value::Null).await;
    }

    async fn pods_follow_their_annotations(&self) {
        self.add_pod("job", "pool-1", json!({"sim.plimsoll.dev/run-time": "1s"}))
            .await;
        self.add_pod(
            "slow",
            "pool-1",
            json!({"sim.plimsoll.dev/shutdown-time": "2s"}),
        )
        .await;
        until(&self.pods, "job", "/status/phase", json!("Succeeded")).await;
        until(&self.pods, "slow", "/status/phase", json!("Running")).await;
        let deleted = Instant::now();
        self.pods.delete("slow", &Default::default()).await.unwrap();
        until(&self.pods, "slow", "", Value::Null).await;
        assert!(deleted.elapsed() >= Duration::from_secs(2));
    }

    async fn a_node_that_was_given_up_comes_back(&self) {
        let lost = json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}});
        self.nodes
            .patch_status("pool-1", &PatchParams::default(), &Patch::Merge(lost))
            .await
            .unwrap();
        until(
            &self.nodes,
            "pool-1",
            "/status/conditions/0/status",
            json!("True"),
        )
        .await;
    }

    async fn an_ended_instance_takes_its_node_and_pods(&self, cloud: &FakeCloud) {
        self.add_pod("doomed", "pool-1", json!({})).await;
        cloud
            .apply(&from_value(json!({"spotInterruption": {"instance": "pool-1"}})).unwrap())
            .unwrap();
        until(&self.nodes, "pool-1", "", Value::Null).await;
        until(&self.pods, "doomed", "", Value::Null).await;
    }
}

#[tokio::test]
async fn it_tends_its_own_nodes_and_no_others() {
    let plane = ControlPlane::start(Options::default()).await.unwrap();
    let client = plane.client();
    let cluster = Cluster {
        nodes: Api::all(client.clone()),
        pods: Api::namespaced(client.clone(), "default"),
        client,
    };
    cluster
        .add_node("leftover", json!({"sim.plimsoll.dev/fake": "true"}))
        .await;
    // A real node that happens to have the name of the second instance's.
    cluster.add_node("pool-2", json!({})).await;
    cluster.add_pod("foreign", "pool-2", json!({})).await;
    let spec = json!({
        "timing": {"terminating": "0s"},
        "groups": {"pool": {"desired": 2, "launchTemplate": {"node": {"csi": [{}]}}}},
    });
    let cloud = FakeCloud::new(&from_value(spec).unwrap(), 0, Timestamp::now()).unwrap();
    tokio::spawn(plimsoll_fake_kubelet::run(plane.client(), cloud.clone()));

    cluster.nodes_register_and_leftovers_go().await;
    cluster.pods_follow_their_annotations().await;
    cluster.a_node_that_was_given_up_comes_back().await;
    cluster
        .an_ended_instance_takes_its_node_and_pods(&cloud)
        .await;

    assert_eq!(
        cluster
            .nodes
            .get("pool-2")
            .await
            .unwrap()
            .spec
            .unwrap()
            .provider_id,
        None
    );
    let foreign = cluster.pods.get("foreign").await.unwrap();
    assert_eq!(foreign.status.unwrap().phase.as_deref(), Some("Pending"));
}
