//! The control plane, against its real components.

use std::net::TcpStream;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Node, Pod, ServiceAccount};
use kube::Api;
use plimsoll_control_plane::{ControlPlane, Options, connect, wait_for};
use serde_json::{from_value, json};

#[tokio::test]
async fn it_enforces_rbac_schedules_restarts_and_cleans_up() {
    let limit = Duration::from_secs(120);
    let mut plane = ControlPlane::start(Options::full()).await.unwrap();

    let kubeconfig = plane
        .service_account_kubeconfig("kube-system", "nobody")
        .await
        .unwrap();
    let nodes: Api<Node> = Api::all(connect(&kubeconfig).await.unwrap());
    let refusal = nodes
        .list(&Default::default())
        .await
        .unwrap_err()
        .to_string();
    assert!(
        refusal.contains("system:serviceaccount:kube-system:nobody"),
        "{refusal}"
    );

    let pods: Api<Pod> = Api::namespaced(plane.client(), "default");
    let pod =
        json!({"metadata": {"name": "p"}, "spec": {"containers": [{"name": "c", "image": "i"}]}});
    pods.create(&Default::default(), &from_value(pod).unwrap())
        .await
        .unwrap();
    let verdict = async || {
        Ok(pods
            .get("p")
            .await?
            .status
            .and_then(|status| status.conditions))
    };
    let conditions = wait_for("the scheduler's verdict", limit, verdict)
        .await
        .unwrap();
    assert_eq!(conditions[0].reason.as_deref(), Some("Unschedulable"));

    let accounts: Api<ServiceAccount> = Api::namespaced(plane.client(), "default");
    let account = async || Ok(accounts.get_opt("default").await?);
    wait_for("the controller manager's first account", limit, || {
        account()
    })
    .await
    .unwrap();

    plane.stop_api_server();
    let address = plane.url().replace("https://", "");
    assert!(TcpStream::connect(&address).is_err());
    plane.start_api_server().await.unwrap();
    pods.get("p").await.unwrap();

    drop(plane);
    assert!(TcpStream::connect(&address).is_err());
    assert!(!kubeconfig.exists());
}
