//! Cuts an object down to what decisions rest on. Fields are kept by name, so that one that is new
//! or unknown, and might hold a secret, is left out.

use serde_json::{Map, Value};

const METADATA: &[&str] = &[
    "kind",
    "metadata.name",
    "metadata.namespace",
    "metadata.labels",
    "metadata.annotations",
];
const ANNOTATIONS: &[&str] = &[
    "cluster-autoscaler.kubernetes.io/",
    "delay-deletion.cluster-autoscaler.kubernetes.io/",
    "kubernetes.io/config.mirror",
    "storageclass.kubernetes.io/is-default-class",
    "volume.beta.kubernetes.io/storage-class",
];
const CONTAINER: &[&str] = &[
    "resources",
    "restartPolicy",
    "ports.hostPort",
    "ports.hostIP",
    "ports.containerPort",
    "ports.protocol",
];
const POD_SPEC: &[&str] = &[
    "resources",
    "overhead",
    "priority",
    "priorityClassName",
    "preemptionPolicy",
    "schedulerName",
    "schedulingGates",
    "nodeSelector",
    "affinity",
    "tolerations",
    "topologySpreadConstraints",
    "hostNetwork",
    "terminationGracePeriodSeconds",
    "resourceClaims.name",
    "resourceClaims.resourceClaimName",
    "resourceClaims.resourceClaimTemplateName",
    "workloadRef.name",
    "schedulingGroup",
];
const VOLUME: &[&str] = &[
    "name",
    "persistentVolumeClaim.claimName",
    "hostPath.type",
    "emptyDir.medium",
    "ephemeral.volumeClaimTemplate.spec.storageClassName",
    "ephemeral.volumeClaimTemplate.spec.accessModes",
];
/// Sources of which only the kind matters.
const DISKS: &[&str] = &[
    "awsElasticBlockStore.fsType",
    "gcePersistentDisk.fsType",
    "azureDisk.fsType",
    "azureFile.readOnly",
    "cinder.fsType",
    "vsphereVolume.fsType",
    "portworxVolume.fsType",
    "iscsi.fsType",
    "rbd.fsType",
];

/// `None` for a kind that a snapshot does not hold.
pub fn object(object: &Value) -> Option<Value> {
    let fields: &[&str] = match object["kind"].as_str()? {
        "Namespace" | "DaemonSet" | "Pod" => &[],
        "Node" => &[
            "metadata.creationTimestamp",
            "spec.providerID",
            "spec.taints",
            "spec.unschedulable",
            "status.capacity",
            "status.allocatable",
            "status.conditions.type",
            "status.conditions.status",
        ],
        "CSINode" => &[
            "spec.drivers.name",
            "spec.drivers.topologyKeys",
            "spec.drivers.allocatable",
        ],
        "StorageClass" => &["provisioner", "volumeBindingMode", "allowedTopologies"],
        "PersistentVolume" => &["spec.csi.driver", "spec.nodeAffinity"],
        "PersistentVolumeClaim" => &[
            "spec.volumeName",
            "spec.storageClassName",
            "spec.accessModes",
        ],
        "PodDisruptionBudget" => &[
            "spec.selector",
            "spec.minAvailable",
            "spec.maxUnavailable",
            "spec.unhealthyPodEvictionPolicy",
        ],
        "PriorityClass" => &["value", "preemptionPolicy", "globalDefault"],
        "ConfigMap" => &["data"],
        _ => return None,
    };
    let mut kept = pick(object, &[METADATA, fields].concat());
    trim_annotations(&mut kept);
    match object["kind"].as_str()? {
        "Pod" => kept["spec"] = pod_spec(&object["spec"]),
        "DaemonSet" => kept["spec"]["template"] = template(&object["spec"]["template"]),
        "PersistentVolume" => {
            kept["spec"] = pick(
                &object["spec"],
                &[&["csi.driver", "nodeAffinity"], DISKS].concat(),
            )
        }
        _ => {}
    }
    Some(kept)
}

pub fn template(pod: &Value) -> Value {
    let mut kept = pick(pod, &["metadata.labels", "metadata.annotations"]);
    trim_annotations(&mut kept);
    // Newer API servers copy these from the node at binding, which would tell replicas apart.
    if let Some(Value::Object(labels)) = kept
        .pointer_mut("/metadata/labels")
        .filter(|_| pod["spec"]["nodeName"].is_string())
    {
        labels.retain(|key, _| {
            key != plimsoll_model::keys::ZONE && key != plimsoll_model::keys::REGION
        });
    }
    kept["spec"] = pod_spec(&pod["spec"]);
    kept
}

fn pod_spec(spec: &Value) -> Value {
    let mut kept = pick(spec, POD_SPEC);
    for list in ["containers", "initContainers"] {
        if spec[list].is_array() {
            kept[list] = pick(&spec[list], CONTAINER);
        }
    }
    // Secrets, ConfigMaps and tokens leave only a name, which differs from pod to pod.
    let volumes = items(&spec["volumes"]).map(|volume| pick(volume, &[VOLUME, DISKS].concat()));
    let volumes: Vec<_> = volumes
        .filter(|volume| volume.as_object().is_some_and(|fields| fields.len() > 1))
        .collect();
    if !volumes.is_empty() {
        kept["volumes"] = volumes.into();
    }
    kept
}

fn trim_annotations(object: &mut Value) {
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else {
        return;
    };
    if let Some(Value::Object(mut annotations)) = metadata.remove("annotations") {
        annotations.retain(|key, _| ANNOTATIONS.iter().any(|prefix| key.starts_with(prefix)));
        if !annotations.is_empty() {
            metadata.insert("annotations".into(), annotations.into());
        }
    }
}

/// The fields at these dotted paths. A path goes through each item of a list.
pub fn pick(value: &Value, paths: &[&str]) -> Value {
    if let Value::Array(items) = value {
        return items.iter().map(|item| pick(item, paths)).collect();
    }
    let mut kept = Map::new();
    for (key, inner) in entries(value).filter(|(_, inner)| !inner.is_null()) {
        let below: Vec<_> = paths
            .iter()
            .filter_map(|path| path.strip_prefix(key.as_str())?.strip_prefix('.'))
            .collect();
        if paths.contains(&key.as_str()) {
            kept.insert(key.clone(), inner.clone());
        } else if !below.is_empty() {
            kept.insert(key.clone(), pick(inner, &below));
        }
    }
    kept.into()
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
