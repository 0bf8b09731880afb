//! Kubernetes manifests, and the names by which a scenario refers to them.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

/// Kind, API version, and whether it lives in a namespace.
const KINDS: [(&str, &str, bool); 22] = [
    ("Pod", "v1", true),
    ("Deployment", "apps/v1", true),
    ("ReplicaSet", "apps/v1", true),
    ("StatefulSet", "apps/v1", true),
    ("DaemonSet", "apps/v1", true),
    ("Job", "batch/v1", true),
    ("PodDisruptionBudget", "policy/v1", true),
    ("PersistentVolumeClaim", "v1", true),
    ("ConfigMap", "v1", true),
    ("PersistentVolume", "v1", false),
    ("StorageClass", "storage.k8s.io/v1", false),
    ("CSINode", "storage.k8s.io/v1", false),
    ("PriorityClass", "scheduling.k8s.io/v1", false),
    ("Namespace", "v1", false),
    ("Node", "v1", false),
    ("DeviceClass", "resource.k8s.io/v1", false),
    ("ResourceSlice", "resource.k8s.io/v1", false),
    ("ResourceClaim", "resource.k8s.io/v1", true),
    ("ResourceClaimTemplate", "resource.k8s.io/v1", true),
    ("PodTemplate", "v1", true),
    ("ProvisioningRequest", "autoscaling.x-k8s.io/v1", true),
    ("CapacityBuffer", "autoscaling.x-k8s.io/v1beta1", true),
];

const WORKLOADS: [&str; 6] = [
    "Pod",
    "Deployment",
    "ReplicaSet",
    "StatefulSet",
    "DaemonSet",
    "Job",
];

fn known(kind: &str) -> Option<(&'static str, bool)> {
    let (_, version, namespaced) = KINDS.iter().find(|(name, ..)| *name == kind)?;
    Some((version, *namespaced))
}

/// An ordinary manifest, which may leave out what has no bearing on scheduling.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Manifest(pub(super) Value);

impl TryFrom<Value> for Manifest {
    type Error = &'static str;

    fn try_from(object: Value) -> Result<Self, Self::Error> {
        let named = |value: &Value| value.as_str().is_some_and(|text| !text.is_empty());
        if named(&object["kind"]) && named(&object["metadata"]["name"]) {
            Ok(Self(object))
        } else {
            Err("a manifest needs `kind` and `metadata.name`")
        }
    }
}

/// Reads manifests, among which a `List` stands for its items.
pub(super) fn opening_lists<'de, D: Deserializer<'de>>(
    source: D,
) -> Result<Vec<Manifest>, D::Error> {
    #[derive(Deserialize)]
    #[serde(try_from = "Value")]
    struct Entry(Vec<Manifest>);

    impl TryFrom<Value> for Entry {
        type Error = &'static str;

        fn try_from(value: Value) -> Result<Self, Self::Error> {
            let objects = plimsoll_input::flatten(value).into_iter();
            objects
                .map(Manifest::try_from)
                .collect::<Result<_, _>>()
                .map(Self)
        }
    }

    let entries = Vec::<Entry>::deserialize(source)?;
    Ok(entries.into_iter().flat_map(|entry| entry.0).collect())
}

impl Manifest {
    pub fn kind(&self) -> &str {
        self.0["kind"].as_str().unwrap_or_default()
    }

    /// Whether this kind has any bearing on a scenario. Rigs pass over the others.
    pub fn is_known(&self) -> bool {
        known(self.kind()).is_some()
    }

    pub fn reference(&self) -> ObjectRef {
        let metadata = &self.0["metadata"];
        let name = metadata["name"].as_str().unwrap_or_default();
        ObjectRef::new(self.kind(), metadata["namespace"].as_str(), name)
    }

    /// Its name, if it is a Pod or makes them.
    pub fn workload(&self) -> Option<WorkloadName> {
        self.reference().workload()
    }

    /// The object as an API server accepts it. Left out, the API version and namespace, a
    /// workload's label `app: NAME` and selector, and containers' names and images are filled in.
    pub fn completed(&self) -> Value {
        let mut object = self.0.clone();
        let ObjectRef {
            kind,
            namespace,
            name,
        } = self.reference();
        if let Some((version, _)) = known(&kind) {
            fill(&mut object, &["apiVersion"], json!(version));
        }
        if let Some(namespace) = namespace {
            fill(&mut object, &["metadata", "namespace"], json!(namespace));
        }
        if kind == "Pod" {
            complete_pod(&mut object);
        } else if kind == "PodTemplate" {
            (fill(&mut object, &["template"], json!({})).into_iter()).for_each(complete_pod);
        } else if WORKLOADS.contains(&kind.as_str()) {
            complete_workload(&mut object, &kind, &name);
        }
        object
    }
}

fn complete_workload(object: &mut Value, kind: &str, name: &str) {
    let Some(template) = fill(object, &["spec", "template"], json!({})) else {
        return;
    };
    complete_pod(template);
    let labels = fill(template, &["metadata", "labels"], json!({"app": name})).cloned();
    if kind == "Job" {
        fill(template, &["spec", "restartPolicy"], json!("Never"));
    } else {
        fill(
            object,
            &["spec", "selector"],
            json!({"matchLabels": labels}),
        );
    }
}

fn complete_pod(pod: &mut Value) {
    fill(pod, &["spec", "containers"], json!([{}]));
    for (list, prefix) in [
        ("/spec/containers", "main"),
        ("/spec/initContainers", "init"),
    ] {
        let containers = pod.pointer_mut(list).and_then(Value::as_array_mut);
        for (index, container) in containers.into_iter().flatten().enumerate() {
            fill(container, &["name"], json!(format!("{prefix}-{index}")));
            fill(container, &["image"], json!("registry.k8s.io/pause:3.10"));
        }
    }
}

/// The value at `path`, set to `default` if it had none. `None` if something else is in the way.
fn fill<'v>(mut value: &'v mut Value, path: &[&str], default: Value) -> Option<&'v mut Value> {
    for key in path {
        if value.is_null() {
            *value = json!({});
        }
        value = value.as_object_mut()?.entry(*key).or_insert(Value::Null);
    }
    if value.is_null() {
        *value = default;
    }
    Some(value)
}

/// `Kind/name` or `Kind/namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ObjectRef {
    pub kind: String,
    /// `None` for kinds that have none.
    pub namespace: Option<String>,
    pub name: String,
}

impl ObjectRef {
    pub fn new(kind: &str, namespace: Option<&str>, name: &str) -> Self {
        let namespaced = known(kind).is_none_or(|(_, namespaced)| namespaced);
        Self {
            kind: kind.into(),
            namespace: namespaced.then(|| namespace.unwrap_or("default").into()),
            name: name.into(),
        }
    }

    /// `None` for a kind that scenarios do not know.
    pub fn api_version(&self) -> Option<&'static str> {
        known(&self.kind).map(|(version, _)| version)
    }

    pub fn workload(&self) -> Option<WorkloadName> {
        let namespace = self
            .namespace
            .clone()
            .filter(|_| WORKLOADS.contains(&self.kind.as_str()))?;
        Some(WorkloadName {
            namespace,
            name: self.name.clone(),
        })
    }
}

impl TryFrom<String> for ObjectRef {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.split('/').collect::<Vec<_>>()[..] {
            [kind, name] if known(kind).is_some() => Ok(Self::new(kind, None, name)),
            [kind, namespace, name] if known(kind).is_some() => {
                Ok(Self::new(kind, Some(namespace), name))
            }
            _ => Err(format!(
                "`{text}` does not name an object as Deployment/web or Job/batch/report do"
            )),
        }
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_deref() {
            None | Some("default") => write!(f, "{}/{}", self.kind, self.name),
            Some(namespace) => write!(f, "{}/{namespace}/{}", self.kind, self.name),
        }
    }
}

impl From<ObjectRef> for String {
    fn from(reference: ObjectRef) -> Self {
        reference.to_string()
    }
}

/// A Pod, Deployment, ReplicaSet, StatefulSet, DaemonSet or Job: `name` or `namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct WorkloadName {
    pub namespace: String,
    pub name: String,
}

impl From<&str> for WorkloadName {
    fn from(text: &str) -> Self {
        let (namespace, name) = text.split_once('/').unwrap_or(("default", text));
        Self {
            namespace: namespace.into(),
            name: name.into(),
        }
    }
}

impl From<String> for WorkloadName {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl fmt::Display for WorkloadName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "default" => f.write_str(&self.name),
            namespace => write!(f, "{namespace}/{}", self.name),
        }
    }
}

impl From<WorkloadName> for String {
    fn from(name: WorkloadName) -> Self {
        name.to_string()
    }
}
