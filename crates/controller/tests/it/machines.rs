//! Founding failures replayed on the machine backends, with the real scheduler as the judge.

use plimsoll_control_plane::{ControlPlane, Options};
use plimsoll_fake_machines::{Boots, FakeMachines, Pool, Rest, Switches};
use serde_json::{Value, json};

use crate::process::{Controller, eventually};

const PODS: &str = "/api/v1/namespaces/default/pods";
const QUICK: &str = "--leader-elect=false --scan-interval=1s --scale-down-unneeded-time=2s --scale-down-delay-after-add=0 --node-delete-delay-after-taint=1s";

async fn with_scheduler() -> ControlPlane {
    ControlPlane::start(Options {
        scheduler: true,
        ..Options::default()
    })
    .await
    .unwrap()
}

fn pod(name: &str, mut spec: Value) -> Value {
    spec["containers"] =
        json!([{"name": "main", "image": "none", "resources": {"requests": {"cpu": "100m"}}}]);
    json!({"metadata": {"name": name, "labels": {"app": "test"}}, "spec": spec})
}

/// The node of each pod, by the pods' names, once all are bound.
async fn all_bound(cluster: &Rest, controller: &Controller) -> Vec<String> {
    eventually(async || {
        let pods = cluster.list(PODS).await.unwrap();
        pods.iter()
            .map(|pod| {
                pod["spec"]["nodeName"]
                    .as_str()
                    .map(String::from)
                    .ok_or_else(|| controller.log())
            })
            .collect()
    })
    .await
}

/// A pod whose volume is in one zone, under a key that only a CSI driver sets, moves to a larger
/// worker pool that is at zero.
#[tokio::test]
async fn a_pod_follows_its_volume_to_a_worker_pool_at_zero() {
    let (plane, home) = (with_scheduler().await, tempfile::tempdir().unwrap());
    let fake = FakeMachines::install(Switches::MCM_0_57_1, plane.client(), plane.client())
        .await
        .unwrap();
    for (shoot, driver) in [("aws", "ebs.csi.aws.com"), ("azure", "disk.csi.azure.com")] {
        let pool = |name, cores, zone| Pool {
            cores,
            zone,
            csi_driver: Some(driver),
            ..Pool::new(shoot, name)
        };
        let pools = [
            Pool {
                replicas: 1,
                ..pool("small-b", 2, "zone-b")
            },
            pool("large-a", 8, "zone-a"),
            pool("large-b", 8, "zone-b"),
        ];
        for pool in &pools {
            fake.create(pool).await.unwrap();
        }
        fake.reconcile(shoot).await.unwrap();
        let stand_in = tokio::spawn(fake.clone().run(shoot));
        bound_volume(&fake.workload, shoot, driver).await;
        let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": shoot}}]);
        let spec = json!({"nodeSelector": {"node.kubernetes.io/instance-type": "cores-8"}, "volumes": volumes});
        fake.workload
            .create(PODS, &pod("database", spec))
            .await
            .unwrap();

        let named: Vec<_> = pools
            .iter()
            .map(|pool| format!("--nodes=0:3:{shoot}.{}", pool.name))
            .collect();
        let flags = format!(
            "{QUICK} --kubeconfig={} --cloud-provider=mcm --control-apiserver-qps=20 --min-resync-period=1h {}",
            plane.kubeconfig().display(),
            named.join(" ")
        );
        let mut controller = Controller::start(home.path(), &flags).await;
        assert!(all_bound(&fake.workload, &controller).await[0].starts_with("large-b"));
        controller
            .logs(&format!("of {shoot}.small-b (node small-b"))
            .await;
        fake.workload
            .delete(&format!("{PODS}/database"))
            .await
            .unwrap();
        let log = controller
            .logs(&format!("of {shoot}.large-b (node large-b"))
            .await;
        assert_eq!(log.matches("] grew ").count(), 1, "{log}");
        for pool in &pools {
            assert_eq!(fake.replicas(pool).await.unwrap(), 0, "{log}");
        }
        eventually(async || {
            fake.workload
                .list("/api/v1/nodes")
                .await
                .unwrap()
                .first()
                .map_or(Ok(()), |node| Err(node.to_string()))
        })
        .await;
        stand_in.abort();
    }
}

async fn bound_volume(cluster: &Rest, name: &str, driver: &str) {
    let zones = [
        format!("topology.{driver}/zone"),
        "topology.kubernetes.io/zone".into(),
    ];
    let zones = zones.map(|key| json!({"key": key, "operator": "In", "values": ["zone-b"]}));
    let (size, modes) = (json!({"storage": "1Gi"}), json!(["ReadWriteOnce"]));
    let volume = json!({"metadata": {"name": name}, "spec": {
        "capacity": size, "accessModes": modes, "csi": {"driver": driver, "volumeHandle": name},
        "claimRef": {"namespace": "default", "name": name},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": zones}]}},
    }});
    let claim = json!({
        "metadata": {"name": name, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
        "spec": {"accessModes": modes, "resources": {"requests": size}, "volumeName": name},
    });
    cluster
        .create("/api/v1/persistentvolumes", &volume)
        .await
        .unwrap();
    cluster
        .create("/api/v1/namespaces/default/persistentvolumeclaims", &claim)
        .await
        .unwrap();
}

/// Ten pods each need a node of their own, and the priority expander prefers Spot. The Machines are
/// in a management cluster, under Cluster Autoscaler's role.
#[tokio::test]
async fn slow_nodes_are_bought_once_and_removed_by_name() {
    let (workload, management) =
        tokio::join!(with_scheduler(), ControlPlane::start(Options::default()));
    let (management, home) = (management.unwrap(), tempfile::tempdir().unwrap());
    let fake = FakeMachines::install(
        Switches::CLUSTER_API_1_11,
        management.client(),
        workload.client(),
    )
    .await
    .unwrap();
    let spot = Pool {
        boots: Boots::AfterSeconds(8),
        ..Pool::new("fleet", "spot")
    };
    let (on_demand, sold_out) = (
        Pool::new("fleet", "on-demand"),
        Pool {
            boots: Boots::Never,
            ..Pool::new("fleet", "sold-out")
        },
    );
    for pool in [&spot, &on_demand, &sold_out] {
        fake.create(pool).await.unwrap();
    }
    tokio::spawn(fake.clone().run("fleet"));
    let priorities = json!({"priorities": "{30: [sold-out], 20: [spot], 10: [on-demand]}"});
    let priorities =
        json!({"metadata": {"name": "cluster-autoscaler-priority-expander"}, "data": priorities});
    fake.workload
        .create("/api/v1/namespaces/kube-system/configmaps", &priorities)
        .await
        .unwrap();
    let apart = json!([{"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "test"}}}]);
    for number in 0..10 {
        let spec = json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}}});
        fake.workload
            .create(PODS, &pod(&format!("runner-{number}"), spec))
            .await
            .unwrap();
    }
    eventually(async || {
        let pods = fake.workload.list(PODS).await.unwrap();
        pods.iter()
            .find(|pod| pod["status"]["conditions"].is_null())
            .map_or(Ok(()), |pod| Err(pod.to_string()))
    })
    .await;

    grant_cluster_autoscalers_role(&fake.management).await;
    let flags =
        format!(
        "{QUICK} --kubeconfig={} --cloud-config={} --cloud-provider=clusterapi --expander=priority
         --node-group-auto-discovery=clusterapi:namespace=fleet,clusterName=test",
        workload.kubeconfig().display(),
        management.service_account_kubeconfig("fleet", "autoscaler").await.unwrap().display(),
    );
    let mut controller = Controller::start(home.path(), &flags).await;
    let nodes = all_bound(&fake.workload, &controller).await;
    let log = controller
        .logs("took back unfilled demand of MachineDeployment/fleet/sold-out; size 10 to 0")
        .await;
    assert!(
        log.contains("grew MachineDeployment/fleet/spot from 0 to 10")
            && log.matches("] grew ").count() == 2,
        "{log}"
    );

    // Left to choose, the stand-in would remove the oldest, which stays busy.
    let mut kept = fake.machines(&spot).await.unwrap();
    for idle in kept.split_off(8) {
        let number = nodes.iter().position(|node| *node == idle).unwrap();
        fake.workload
            .delete(&format!("{PODS}/runner-{number}"))
            .await
            .unwrap();
    }
    eventually(async || {
        (fake.machines(&spot).await.unwrap() == kept)
            .then_some(())
            .ok_or_else(|| controller.log())
    })
    .await;
    assert_eq!(
        (
            fake.replicas(&spot).await.unwrap(),
            fake.replicas(&on_demand).await.unwrap()
        ),
        (8, 0)
    );
}

async fn grant_cluster_autoscalers_role(cluster: &Rest) {
    let rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/fleet";
    let metadata = json!({"name": "autoscaler"});
    let rules = json!([
        {"apiGroups": ["cluster.x-k8s.io"], "resources": ["machinedeployments", "machinesets", "machines", "machinepools"], "verbs": ["get", "list", "update", "watch"]},
        {"apiGroups": ["infrastructure.cluster.x-k8s.io"], "resources": ["*"], "verbs": ["get"]},
    ]);
    let subjects = json!([{"kind": "ServiceAccount", "namespace": "fleet", "name": "autoscaler"}]);
    let binding = json!({"metadata": metadata, "subjects": subjects, "roleRef": {"kind": "Role", "name": "autoscaler"}});
    cluster
        .create(
            &format!("{rbac}/roles"),
            &json!({"metadata": metadata, "rules": rules}),
        )
        .await
        .unwrap();
    cluster
        .create(&format!("{rbac}/rolebindings"), &binding)
        .await
        .unwrap();
}
