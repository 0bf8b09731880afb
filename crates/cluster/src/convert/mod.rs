//! From an object's JSON to the little that is kept of it.
//!
//! Only the fields that matter are decoded. Defaults that the API server would fill in are filled in
//! here too, so a manifest reads the same as the object made from it.

mod devices;
mod node;
mod page;
mod pod;
mod pod_details;
mod pod_spec;
mod provisioning;
mod requests;
mod selector;
mod stand_in;
mod storage;
mod wire;
mod workload;

pub(crate) use page::Page;
use plimsoll_model::{ObjectKey, Pod, PodDetails, Unmodelled};
use serde::{
    Deserialize, Deserializer,
    de::{self, IgnoredAny},
};
use serde_json::Value;

use self::{
    pod::PodOutline,
    selector::Unknown,
    wire::{Metadata, Outline, Texts},
};
use crate::{Change, Kind, Object};

/// The path of the field that could not be read, and why.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConvertError(String);

impl From<serde_path_to_error::Error<serde_json::Error>> for ConvertError {
    fn from(error: serde_path_to_error::Error<serde_json::Error>) -> Self {
        Self(error.to_string())
    }
}

/// Converts an object as the API server sent it.
pub fn bytes(kind: Kind, json: &[u8]) -> Change {
    without_details(detailed_bytes(kind, json))
}

/// The same, with what a [`Store`](crate::Store) keeps as the cluster's details.
pub fn detailed_bytes(kind: Kind, json: &[u8]) -> Change {
    decode(kind, &mut serde_json::Deserializer::from_slice(json)).unwrap_or_else(|_| {
        // Reading it again, whole, is slow but finds the field at fault and what can be saved.
        match serde_json::from_slice(json) {
            Ok(object) => with_diagnosis(kind, &object),
            Err(error) => unreadable(kind, &outline_of(json), error.to_string()),
        }
    })
}

/// Converts an object that says what kind it is. `None` if that is not a kind that matters.
pub fn value(object: &Value) -> Option<Change> {
    kind_of(object).filter(|kind| !is_detail(*kind))?;
    detailed_value(object).map(without_details)
}

/// The same, with what a [`Store`](crate::Store) keeps as the cluster's details.
pub fn detailed_value(object: &Value) -> Option<Change> {
    let kind = kind_of(object)?;
    Some(decode(kind, object).unwrap_or_else(|_| with_diagnosis(kind, object)))
}

/// The change that deleting this object is.
pub fn deletion(object: &Value) -> Option<Change> {
    let kind = kind_of(object)?;
    Some(Change::Delete(kind, key_of(kind, object)))
}

/// Converts a pod, even one that has finished.
pub fn pod(object: &Value) -> Result<Pod, ConvertError> {
    template(key_of(Kind::Pod, object), object)
}

/// The pod that a template, with its `metadata` and `spec`, would become under this name.
pub fn template(key: ObjectKey, template: &Value) -> Result<Pod, ConvertError> {
    let outline: PodOutline<'_> = serde_path_to_error::deserialize(template)?;
    let (metadata, spec, status) = outline.parts();
    Ok(pod::convert(key, &metadata, &spec, &status))
}

/// The minor version in a text such as `v1.33.4-eks-113cf36`.
pub fn minor_version(text: &str) -> Option<u32> {
    text.strip_prefix("v1.")?.split('.').next()?.parse().ok()
}

pub(crate) fn key(kind: Kind, namespace: &str, name: &str) -> ObjectKey {
    wire::key(kind, namespace, name)
}

fn without_details(change: Change) -> Change {
    match change {
        Change::Upsert(kind, key, Object::BudgetEvictingUnready(budget)) => {
            Change::Upsert(kind, key, Object::Budget(budget))
        }
        Change::Upsert(
            kind,
            key,
            Object::ControllerPreferringZoneSpread(controller)
            | Object::ControllerForbiddingSurge { controller, .. },
        ) => Change::Upsert(kind, key, Object::Controller(controller)),
        Change::Upsert(kind, key, Object::DetailedPod(pod, _)) => {
            Change::Upsert(kind, key, Object::Pod(pod))
        }
        Change::Upsert(kind, key, Object::DetailedNode(node, _)) => {
            Change::Upsert(kind, key, Object::Node(node))
        }
        other => other,
    }
}

/// Whether objects of the kind are kept only as the cluster's details.
fn is_detail(kind: Kind) -> bool {
    Kind::OPTIONAL.contains(&kind) || Kind::ON_REQUEST.contains(&kind)
}

fn kind_of(object: &Value) -> Option<Kind> {
    Kind::named(object["apiVersion"].as_str(), object["kind"].as_str()?)
}

fn key_of(kind: Kind, object: &Value) -> ObjectKey {
    let text = |field| object["metadata"][field].as_str().unwrap_or_default();
    key(kind, text("namespace"), text("name"))
}

fn with_diagnosis(kind: Kind, object: &Value) -> Change {
    let mut track = serde_path_to_error::Track::new();
    match decode(
        kind,
        serde_path_to_error::Deserializer::new(object, &mut track),
    ) {
        Ok(change) => change,
        Err(error) => match track.path() {
            path if path.iter().len() == 0 => unreadable(kind, object, error.to_string()),
            path => unreadable(kind, object, format!("{path}: {error}")),
        },
    }
}

/// The name and place of an object that is too deep or odd for a [`Value`]; skipping has no limits.
fn outline_of(json: &[u8]) -> Value {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Few {
        name: Value,
        namespace: Value,
        node_name: Value,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Parts {
        metadata: Few,
        spec: Few,
    }
    let Parts { metadata, spec } = serde_json::from_slice(json).unwrap_or_default();
    serde_json::json!({
        "metadata": {"name": metadata.name, "namespace": metadata.namespace},
        "spec": {"nodeName": spec.node_name},
    })
}

fn unreadable(kind: Kind, object: &Value, why: String) -> Change {
    let key = key_of(kind, object);
    if kind == Kind::Pod
        && object["status"]["phase"]
            .as_str()
            .is_some_and(pod::is_finished)
    {
        return Change::Delete(kind, key);
    }
    let stand_in = stand_in::of(kind, &key, object).filter(|_| !key.name.is_empty());
    Change::Unreadable {
        kind,
        key,
        why,
        stand_in,
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ConfigMap<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
    data: Texts<'a>,
}

fn parts<'de, D, Spec, Status>(json: D) -> Result<(Metadata<'de>, Spec, Status), D::Error>
where
    D: Deserializer<'de>,
    Spec: Deserialize<'de> + Default,
    Status: Deserialize<'de> + Default,
{
    Outline::deserialize(json).map(Outline::parts)
}

fn decode<'de, D: Deserializer<'de>>(kind: Kind, json: D) -> Result<Change, D::Error> {
    let (key, object) = match kind {
        Kind::Pod => {
            let (metadata, spec, status) = PodOutline::deserialize(json)?.parts();
            let key = metadata.key(kind);
            if pod::is_finished(&status.phase) {
                return Ok(Change::Delete(kind, key));
            }
            let pod = pod::convert(key.clone(), &metadata, &spec, &status);
            let details = pod_details::of(&key, &metadata, &spec, &status);
            if details == PodDetails::default()
                && pod.spec.unmodelled != Some(Unmodelled::ResourceClaims)
            {
                (key, Object::Pod(Box::new(pod)))
            } else {
                (key, Object::DetailedPod(Box::new(pod), Box::new(details)))
            }
        }
        _ => {
            let (metadata, object) = decode_other(kind, json)?;
            let unknown = |Unknown(what)| de::Error::custom(format_args!("unknown {what}"));
            (metadata.key(kind), object.map_err(unknown)?)
        }
    };
    if key.name.is_empty() {
        return Err(de::Error::custom("metadata.name is missing"));
    }
    Ok(Change::Upsert(kind, key, object))
}

fn decode_other<'de, D: Deserializer<'de>>(
    kind: Kind,
    json: D,
) -> Result<(Metadata<'de>, Result<Object, Unknown>), D::Error> {
    let metadata;
    let object = match kind {
        Kind::Node => {
            let (spec, status);
            (metadata, spec, status) = parts(json)?;
            let node = Box::new(node::convert(&metadata, &spec, &status));
            Ok(match status.declared_features() {
                Some(features) => Object::DetailedNode(node, features),
                None => Object::Node(node),
            })
        }
        Kind::CsiDriver => {
            let spec: storage::CsiDriverSpec;
            (metadata, spec, IgnoredAny) = parts(json)?;
            Ok(Object::CsiDriver(
                spec.prevent_pod_scheduling_if_missing == Some(true),
            ))
        }
        Kind::ResourceSlice => {
            let spec: devices::SliceSpec<'_>;
            (metadata, spec, IgnoredAny) = parts(json)?;
            spec.convert().map(Object::ResourceSlice)
        }
        Kind::DeviceClass => {
            let spec: devices::ClassSpec<'_>;
            (metadata, spec, IgnoredAny) = parts(json)?;
            spec.convert(&metadata).map(Object::DeviceClass)
        }
        Kind::ResourceClaim => {
            let (spec, status);
            (metadata, spec, status) = parts(json)?;
            devices::claim(&metadata, &spec, &status).map(Object::ResourceClaim)
        }
        Kind::ResourceClaimTemplate => {
            let spec: devices::TemplateSpec<'_>;
            (metadata, spec, IgnoredAny) = parts(json)?;
            Ok(Object::ResourceClaimTemplate(spec.spec.convert()))
        }
        Kind::PodTemplate => {
            let template;
            provisioning::Template { metadata, template } = Deserialize::deserialize(json)?;
            Ok(provisioning::template(&metadata, template))
        }
        Kind::ProvisioningRequest => {
            let (spec, status);
            (metadata, spec, status) = parts(json)?;
            Ok(provisioning::request(&metadata, &spec, &status))
        }
        Kind::CapacityBuffer => {
            let (spec, status);
            (metadata, spec, status) = parts(json)?;
            Ok(provisioning::buffer(&metadata, &spec, &status))
        }
        Kind::Budget => {
            let (spec, status);
            (metadata, spec, status) = parts(json)?;
            workload::budget(&metadata, &spec, &status)
        }
        Kind::Claim => {
            let (spec, status);
            (metadata, spec, status) = parts(json)?;
            Ok(Object::Claim(storage::claim(&metadata, &spec, &status)))
        }
        Kind::Volume => {
            let spec;
            (metadata, spec, IgnoredAny) = parts(json)?;
            storage::volume(&metadata, &spec).map(Object::Volume)
        }
        Kind::CsiNode => {
            let spec: storage::CsiNodeSpec<'_>;
            (metadata, spec, IgnoredAny) = parts(json)?;
            Ok(Object::CsiNode(spec.convert()))
        }
        Kind::DaemonSet => {
            let spec: workload::DaemonSetSpec<'_>;
            (metadata, spec, IgnoredAny) = parts(json)?;
            Ok(Object::DaemonSet(
                spec.convert(&metadata.key(kind).namespace),
            ))
        }
        Kind::Namespace => {
            (metadata, IgnoredAny, IgnoredAny) = parts(json)?;
            let own_name = [("kubernetes.io/metadata.name", &*metadata.name)];
            Ok(Object::Namespace(metadata.labels.labels().with(own_name)))
        }
        Kind::StorageClass => {
            let class = storage::Class::deserialize(json)?;
            let object = class.convert().map(Object::StorageClass);
            metadata = class.metadata;
            object
        }
        Kind::ConfigMap => {
            let data;
            ConfigMap { metadata, data } = ConfigMap::deserialize(json)?;
            let data = data
                .iter()
                .map(|(key, value)| (key.into(), value.to_string()));
            Ok(Object::ConfigMap(data.collect()))
        }
        _ => {
            let spec: workload::ControllerSpec<'_>;
            (metadata, spec, IgnoredAny) = parts(json)?;
            Ok(spec.convert(kind, &metadata))
        }
    };
    Ok((metadata, object))
}
