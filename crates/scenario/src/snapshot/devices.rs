//! Device classes, resource claims, and the DRA drivers of each group.

use std::collections::BTreeMap;

use plimsoll_model::{Group, keys};
use serde_json::{Value, json};

use super::{
    Draft,
    nodes::Nodes,
    trim::{items, pick, text},
};
use crate::{DraDriver, ObjectRef};

pub const KINDS: [&str; 4] = [
    "DeviceClass",
    "ResourceSlice",
    "ResourceClaim",
    "ResourceClaimTemplate",
];
/// Without `config`, which only a driver reads and which may hold anything.
const CLAIM_SPEC: &[&str] = &["devices.requests", "devices.constraints"];
const DEVICE: &[&str] = &["attributes", "capacity", "allowMultipleAllocations"];

#[derive(Debug, Default)]
pub struct Devices {
    objects: BTreeMap<ObjectRef, Value>,
    /// The specs of the claims that were made for one pod each.
    generated: BTreeMap<ObjectRef, Value>,
    /// For each template, a claim that was made from it. Most roles may not read templates.
    made_from: BTreeMap<ObjectRef, ObjectRef>,
    /// By node and driver.
    published: BTreeMap<String, BTreeMap<String, Vec<Value>>>,
    /// Whether a slice is of no single node.
    has_network_devices: bool,
}

fn reference(kind: &str, beside: &Value, name: &Value) -> ObjectRef {
    ObjectRef::new(kind, beside["metadata"]["namespace"].as_str(), text(name))
}

impl Devices {
    pub fn add(&mut self, object: &Value) {
        let (kind, metadata, spec) = (text(&object["kind"]), &object["metadata"], &object["spec"]);
        let own = reference(kind, object, &metadata["name"]);
        let spec = match kind {
            "DeviceClass" => pick(spec, &["selectors", "extendedResourceName"]),
            "ResourceClaimTemplate" => json!({"spec": pick(&spec["spec"], CLAIM_SPEC)}),
            "ResourceClaim"
                if items(&metadata["ownerReferences"]).any(|it| it["kind"] == "Pod") =>
            {
                return drop(self.generated.insert(own, pick(spec, CLAIM_SPEC)));
            }
            "ResourceClaim" => pick(spec, CLAIM_SPEC),
            _ => return self.add_slice(spec),
        };
        self.keep(own, spec);
    }

    fn keep(&mut self, reference: ObjectRef, spec: Value) {
        let mut metadata = json!({"name": reference.name});
        if let Some(namespace) = &reference.namespace {
            metadata["namespace"] = json!(namespace);
        }
        let object = json!({"kind": reference.kind, "metadata": metadata, "spec": spec});
        self.objects.entry(reference).or_insert(object);
    }

    fn add_slice(&mut self, spec: &Value) {
        let Some(node) = spec["nodeName"].as_str() else {
            return self.has_network_devices = true;
        };
        let drivers = self.published.entry(node.into()).or_default();
        (drivers.entry(text(&spec["driver"]).into()).or_default())
            .extend(items(&spec["devices"]).map(|device| pick(device, DEVICE)));
    }

    pub fn add_pod(&mut self, pod: &Value) {
        for claim in items(&pod["spec"]["resourceClaims"]) {
            let mut statuses = items(&pod["status"]["resourceClaimStatuses"]);
            if let Some(status) = statuses.find(|it| it["name"] == claim["name"]) {
                self.made_from.insert(
                    reference(
                        "ResourceClaimTemplate",
                        pod,
                        &claim["resourceClaimTemplateName"],
                    ),
                    reference("ResourceClaim", pod, &status["resourceClaimName"]),
                );
            }
        }
    }

    /// The drivers of the group's node with most devices or, if it has no node, the predicted one.
    pub fn write_drivers(&self, group: &Group, nodes: &Nodes, draft: &mut Draft) {
        let joined: Vec<_> = group.active().filter_map(|it| nodes.of(it)).collect();
        let fullest = (joined.iter())
            .filter_map(|node| self.published.get(text(&node["metadata"]["name"])))
            .max_by_key(|drivers| drivers.values().map(Vec::len).sum::<usize>());
        let predicted = self.predicted(group).filter(|_| joined.is_empty());
        for (driver, devices) in fullest.or(predicted.as_ref()).into_iter().flatten() {
            draft.scenario.dra_drivers.push(DraDriver {
                group: group.id.to_string(),
                driver: driver.clone(),
                count: devices.len().try_into().unwrap_or(u8::MAX),
                device: shared_by(devices),
                after: Default::default(),
            });
        }
    }

    fn predicted(&self, group: &Group) -> Option<BTreeMap<String, Vec<Value>>> {
        let mut classes = self
            .objects
            .values()
            .filter(|it| it["kind"] == "DeviceClass");
        classes.find(|it| it.to_string().contains(keys::NVIDIA_DRA_DRIVER))?;
        let allocatable = &group.launch.machines.first()?.template.allocatable;
        let count = u8::try_from(allocatable.get(keys::NVIDIA_GPU)?.value.units()).ok()?;
        let device = json!({"attributes": {"type": {"string": "gpu"}}});
        Some([(keys::NVIDIA_DRA_DRIVER.into(), vec![device; count.into()])].into())
    }

    pub fn write(mut self, draft: &mut Draft, notes: &mut Vec<String>) -> Result<(), String> {
        if self.has_network_devices {
            notes.push("Devices that belong to no single node are left out.".into());
        }
        for (template, claim) in std::mem::take(&mut self.made_from) {
            if let Some(spec) = self.generated.get(&claim) {
                self.keep(template, json!({"spec": spec}));
            }
        }
        (self.objects.into_values()).try_for_each(|object| draft.add(object))
    }
}

/// A scenario's driver publishes like devices, so they get what all the real ones have.
fn shared_by(devices: &[Value]) -> serde_json::Map<String, Value> {
    let first = devices.first().and_then(Value::as_object);
    let mut shared = first.cloned().unwrap_or_default();
    for (field, facts) in &mut shared {
        if let Value::Object(facts) = facts {
            facts.retain(|name, value| devices.iter().all(|it| it[field][name] == *value));
        }
    }
    shared
}
