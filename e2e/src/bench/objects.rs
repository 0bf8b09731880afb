//! The pods and controllers of the benchmark's cluster.

use plimsoll_model::keys;
use serde_json::{Map, Value, json};

use super::etcd::Stored;

pub const RUNNING: &str = "default";
/// Listed last, so that a pod in it is seen only once a list is complete.
pub const PENDING: &str = "waiting";
pub const PODS_PER_NODE: usize = 30;
const PODS_PER_REPLICA_SET: usize = 100;
const LONG_AGO: &str = "2024-01-01T00:00:00Z";

/// What tells pending pods apart for an autoscaler.
#[derive(Clone, Copy)]
pub enum Constraint {
    None,
    OnePerHost,
    ZoneSpread,
}

/// A pod's JSON with gaps, which are filled as text because that is quick.
struct Mould {
    namespace: &'static str,
    json: String,
}

impl Mould {
    fn new(namespace: &'static str, pod: &Value) -> Self {
        Self {
            namespace,
            json: pod.to_string(),
        }
    }

    fn cast(&self, app: &str, index: usize, node: &str) -> Stored {
        let (name, number) = (format!("{app}-{index:07}"), format!("{index:07}"));
        let fill = |(place, part)| match (place % 2, part) {
            (1, "name") => name.as_str(),
            (1, "number") => &number,
            (1, "app") => app,
            (1, "node") => node,
            _ => part,
        };
        Stored {
            key: format!("pods/{}/{name}", self.namespace),
            json: self.json.split('%').enumerate().map(fill).collect(),
        }
    }
}

fn container(millicores: i64) -> Value {
    let setting = |index| json!({"name": format!("SERVICE_SETTING_{index}"), "value": format!("https://backend-{index}.default.svc.cluster.local:8443/v1")});
    let probe = json!({"httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10, "timeoutSeconds": 1});
    json!({
        "name": "main",
        "image": "registry.example.com/team/%app%:1.24.3",
        "env": (0..14).map(setting).collect::<Value>(),
        "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
        "resources": {"requests": {"cpu": format!("{millicores}m"), "memory": "1Gi"}, "limits": {"memory": "2Gi"}},
        "livenessProbe": probe,
        "readinessProbe": probe,
        "volumeMounts": [{"name": "token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "readOnly": true}],
    })
}

/// The `managedFields` entry of whoever wrote this part of an object.
fn managed(manager: &str, part: &Value) -> Value {
    fn fields(value: &Value) -> Value {
        let mut owned = Map::from_iter([(".".into(), json!({}))]);
        match value {
            Value::Object(all) => owned.extend(
                all.iter()
                    .map(|(key, value)| (format!("f:{key}"), fields(value))),
            ),
            Value::Array(all) => owned.extend(
                all.iter()
                    .enumerate()
                    .map(|(index, item)| (format!("i:{index}"), fields(item))),
            ),
            _ => owned.clear(),
        }
        owned.into()
    }
    json!({"manager": manager, "operation": "Update", "apiVersion": "v1", "time": LONG_AGO, "fieldsType": "FieldsV1", "fieldsV1": fields(part)})
}

fn pod(namespace: &str, spec: Value, status: Value) -> Value {
    let managed_fields = [
        managed("kube-controller-manager", &json!({"spec": spec})),
        managed("kubelet", &json!({"status": status})),
    ];
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": "%name%",
            "namespace": namespace,
            "uid": "uid-of-%name%",
            "creationTimestamp": LONG_AGO,
            "labels": {"app": "%app%", "pod-template-hash": "7d9f8b6c54", "app.kubernetes.io/managed-by": "Helm", "team": "platform"},
            "annotations": {"prometheus.io/scrape": "true", "prometheus.io/port": "8080", "checksum/config": "0123456789abcdef".repeat(4)},
            "ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "%app%", "uid": "uid-of-%app%", "controller": true}],
            "managedFields": managed_fields,
        },
        "spec": spec,
        "status": status,
    })
}

fn spec(millicores: i64) -> Value {
    let tolerate = |key| json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
    let sources = json!([
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
    ]);
    json!({
        "containers": [container(millicores)],
        "volumes": [{"name": "token", "projected": {"sources": sources, "defaultMode": 420}}],
        "tolerations": [tolerate(keys::NOT_READY_TAINT), tolerate(keys::UNREACHABLE_TAINT)],
        "serviceAccountName": "default",
        "priority": 0,
    })
}

fn running_status() -> Value {
    let holds = |kind| json!({"type": kind, "status": "True", "lastTransitionTime": LONG_AGO});
    let digest = "0123456789abcdef".repeat(4);
    json!({
        "phase": "Running",
        "conditions": (["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"].map(holds)),
        "hostIP": "10.0.1.1",
        "podIP": "10.0.2.2",
        "startTime": LONG_AGO,
        "qosClass": "Burstable",
        "containerStatuses": [{
            "name": "main",
            "state": {"running": {"startedAt": LONG_AGO}},
            "ready": true,
            "restartCount": 0,
            "image": "registry.example.com/team/%app%:1.24.3",
            "imageID": format!("registry.example.com/team/%app%@sha256:{digest}"),
            "containerID": format!("containerd://{digest}"),
        }],
    })
}

fn replica_set(namespace: &str, app: &str, replicas: usize) -> Stored {
    let labels = json!({"app": app});
    let mut spec = spec(500);
    spec["containers"][0]["image"] = json!(app);
    let set = json!({
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": {"name": app, "namespace": namespace, "uid": format!("uid-of-{app}"), "creationTimestamp": LONG_AGO},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}},
        "status": {"replicas": replicas},
    });
    Stored::new("replicasets", &set)
}

/// Gives each pod of this form its own label and memory request.
fn make_unlike(pod: &mut Value) {
    pod["metadata"]["labels"]["instance"] = json!("%name%");
    pod["spec"]["containers"][0]["resources"]["requests"]["memory"] = json!("10%number%0");
}

fn unschedulable() -> Value {
    let verdict = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "lastTransitionTime": LONG_AGO});
    json!({"phase": "Pending", "conditions": [verdict]})
}

/// Pods that take all of the nodes' CPU, and their ReplicaSets.
pub fn residents(
    nodes: &[String],
    millicores_per_node: i64,
    unlike: bool,
) -> impl Iterator<Item = Stored> {
    let mut spec = spec(millicores_per_node / PODS_PER_NODE as i64);
    spec["nodeName"] = json!("%node%");
    let mut pod = pod(RUNNING, spec, running_status());
    if unlike {
        make_unlike(&mut pod);
    }
    let mould = Mould::new(RUNNING, &pod);
    let (count, app) = (nodes.len() * PODS_PER_NODE, |set: usize| {
        format!("service-{set}")
    });
    let sets = (0..count.div_ceil(PODS_PER_REPLICA_SET))
        .map(move |set| replica_set(RUNNING, &app(set), PODS_PER_REPLICA_SET));
    sets.chain((0..count).map(move |index| {
        mould.cast(
            &app(index / PODS_PER_REPLICA_SET),
            index,
            &nodes[index % nodes.len()],
        )
    }))
}

/// A ReplicaSet, and its pods as the scheduler leaves them when they fit nowhere.
pub fn pending(
    app: &str,
    count: usize,
    millicores: i64,
    constraint: Constraint,
) -> impl Iterator<Item = Stored> {
    let (mut spec, selector) = (spec(millicores), json!({"matchLabels": {"app": app}}));
    match constraint {
        Constraint::None => {}
        Constraint::OnePerHost => {
            spec["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
                json!([{"labelSelector": selector, "topologyKey": keys::HOSTNAME}]);
        }
        Constraint::ZoneSpread => {
            spec["topologySpreadConstraints"] = json!([{"labelSelector": selector, "topologyKey": keys::ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]);
        }
    }
    let mould = Mould::new(PENDING, &pod(PENDING, spec, unschedulable()));
    [replica_set(PENDING, app, count)]
        .into_iter()
        .chain((0..count).map(move |index| mould.cast(app, index, "")))
}

/// Small pods of which no two have the same name, labels, owner or spec, so that anything kept of
/// a pod after it has gone shows as growth. Every tenth is pending, and fits no group.
pub fn transients(
    indices: std::ops::Range<usize>,
    nodes: &[String],
) -> impl Iterator<Item = Stored> {
    let mut pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": "%name%",
            "namespace": PENDING,
            "uid": "uid-of-%name%",
            "creationTimestamp": LONG_AGO,
            "labels": {"job": "%name%"},
            "ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": "%name%", "uid": "job-%name%", "controller": true}],
        },
        "spec": {"nodeName": "%node%", "containers": [{"name": "main", "image": "job"}], "tolerations": [{"key": "%name%", "operator": "Exists"}]},
    });
    let bound = Mould::new(PENDING, &pod);
    pod["spec"]["nodeSelector"] = json!({"pool": "none"});
    pod["status"] = json!({"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]});
    let unplaced = Mould::new(PENDING, &pod);
    indices.map(move |index| match index % 10 {
        0 => unplaced.cast("job", index, ""),
        _ => bound.cast("job", index, &nodes[index % nodes.len()]),
    })
}

/// The forms that a pod passes through on a cluster that moves. It requests no CPU, so it fits.
pub struct Passing([Mould; 2]);

impl Passing {
    pub fn new() -> Self {
        let mut bound = spec(0);
        bound["nodeName"] = json!("%node%");
        let forms = [(spec(0), unschedulable()), (bound, running_status())];
        Self(forms.map(|(spec, status)| {
            let mut pod = pod(PENDING, spec, status);
            make_unlike(&mut pod);
            Mould::new(PENDING, &pod)
        }))
    }

    pub fn pending(&self, index: usize) -> Stored {
        self.0[0].cast("passing", index, "")
    }

    pub fn running(&self, index: usize, nodes: &[String]) -> Stored {
        self.0[1].cast("passing", index, &nodes[index % nodes.len()])
    }
}

/// Pending pods that all differ, and fit no group.
pub fn stuck(count: usize) -> impl Iterator<Item = Stored> {
    let mut pod = pod(PENDING, spec(0), unschedulable());
    pod["spec"]["nodeSelector"] = json!({"pool": "none"});
    make_unlike(&mut pod);
    let mould = Mould::new(PENDING, &pod);
    (0..count).map(move |index| mould.cast("stuck", index, ""))
}

/// Running pods with 200 KB of annotations each.
pub fn annotated(count: usize, nodes: &[String]) -> impl Iterator<Item = Stored> {
    let mut pod = pod(PENDING, spec(0), running_status());
    pod["spec"]["nodeName"] = json!("%node%");
    pod["metadata"]["annotations"]["example.com/state"] = json!("0123456789".repeat(20_000));
    let mould = Mould::new(PENDING, &pod);
    (0..count).map(move |index| mould.cast("annotated", index, &nodes[index % nodes.len()]))
}

pub fn daemon_set(index: usize) -> Stored {
    let (name, mut spec) = (format!("agent-{index}"), spec(10));
    let labels = json!({"app": name});
    spec["containers"][0]["image"] = json!(name);
    spec["containers"][0]["resources"]["requests"]["memory"] = json!("50Mi");
    let set = json!({
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "namespace": RUNNING, "uid": format!("uid-of-{name}"), "creationTimestamp": LONG_AGO},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}},
    });
    Stored::new("daemonsets", &set)
}

pub fn namespace(name: &str) -> Stored {
    let metadata =
        json!({"name": name, "uid": format!("uid-of-{name}"), "creationTimestamp": LONG_AGO});
    Stored::new(
        "namespaces",
        &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata, "status": {"phase": "Active"}}),
    )
}

pub fn priorities(first: &str) -> Stored {
    let metadata = json!({"name": "cluster-autoscaler-priority-expander", "namespace": "kube-system", "uid": "uid-of-priorities"});
    let data = json!({"priorities": format!("20: ['{first}']\n10: ['.*']\n")});
    Stored::new(
        "configmaps",
        &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resident_is_about_7_kb_and_thirty_fill_a_node() {
        let stored = residents(&["n1".into()], 15_000, false).last().unwrap();
        assert!(
            (6500..8000).contains(&stored.json.len()),
            "{} bytes",
            stored.json.len()
        );
        let pod =
            plimsoll_cluster::convert::pod(&serde_json::from_str(&stored.json).unwrap()).unwrap();
        assert_eq!(
            (
                pod.node().unwrap().as_str(),
                pod.spec.requests.cpu().millis()
            ),
            ("n1", 500)
        );
        assert_eq!(stored.key, format!("pods/{}", pod.key));
    }
}
