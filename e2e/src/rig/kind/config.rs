//! The cluster's configuration.
//!
//! It has no network plugin, kube-proxy or DNS. Their pods would take room on the scenario's nodes,
//! and Plimsoll needs only an address of its own and a way to the API server.

use std::fs;

use anyhow::Result;
use serde_json::{Value, json};

use crate::rig::{Images, VOLUME_SYNC_PERIOD, repository};

/// Run on the node with its address, this stands in for the network plugin and kube-proxy.
pub(super) const NETWORK_SCRIPT: &str = r#"
mkdir -p /etc/cni/net.d
cat >/etc/cni/net.d/10-pods.conflist <<JSON
{"cniVersion": "0.3.1", "name": "pods", "plugins": [{"type": "ptp", "ipMasq": true, "ipam":
  {"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}
JSON
iptables -t nat -A PREROUTING -d 10.96.0.1 -p tcp --dport 443 -j DNAT --to-destination "$1:6443"
"#;

pub(super) fn render(images: Images) -> Result<String> {
    // Without an election, neither of them exits when a scenario stops the API server.
    let flags = json!({"leader-elect": "false", "kube-api-qps": "500", "kube-api-burst": "1000"});
    let mut controller_flags = flags.clone();
    controller_flags["pvclaimbinder-sync-period"] = VOLUME_SYNC_PERIOD.into();
    let mut patches = vec![
        json!({"kind": "InitConfiguration", "skipPhases": ["preflight", "addon/coredns", "addon/kube-proxy"]}),
        json!({
            "kind": "ClusterConfiguration",
            "scheduler": {"extraArgs": flags},
            "controllerManager": {"extraArgs": controller_flags},
        }),
    ];
    if images == Images::Local {
        let text = fs::read_to_string(repository("ci/images/node/kubeadm.yaml"))?;
        patches.extend(serde_saphyr::from_str::<Vec<Value>>(&text)?);
    }
    let config = json!({
        "apiVersion": "kind.x-k8s.io/v1alpha4",
        "kind": "Cluster",
        "networking": {"disableDefaultCNI": true, "kubeProxyMode": "none"},
        "kubeadmConfigPatches": patches.iter().map(Value::to_string).collect::<Vec<_>>(),
    });
    Ok(config.to_string())
}
