//! Nodes: what those of a group have in common, and where each differs from that.

use std::collections::BTreeMap;

use plimsoll_fake_asg::{
    CloudEvent, FakeCloud,
    spec::{CsiSpec, NodeSpec, Taint, Text},
};
use plimsoll_model::{Instance, Template, Time, keys};
use serde_json::{Map, Value, json};

use super::{
    Draft,
    groups::is_add_on,
    trim::{entries, items, text},
};
use crate::ObjectRef;

/// Labels that the fake gives each node for where and which it is.
const OF_PLACE: [&str; 6] = [
    keys::HOSTNAME,
    keys::ZONE,
    keys::BETA_ZONE,
    keys::REGION,
    keys::BETA_REGION,
    "topology.k8s.aws/zone-id",
];
/// The autoscaler's own, which mean nothing without its stored state.
const OUR_TAINTS: [&str; 2] = [keys::TO_BE_DELETED_TAINT, keys::DELETION_CANDIDATE_TAINT];

/// The fake names a group's nodes after the group, so each notes what it was called.
const REAL_NAME: &str = "sim.plimsoll.dev/real-name";

#[derive(Debug, Default)]
pub struct Nodes {
    by_name: BTreeMap<String, Value>,
    /// Names, by provider id.
    names: BTreeMap<String, String>,
    csi: BTreeMap<String, Value>,
}

pub fn is_ready(node: &Value) -> bool {
    items(&node["status"]["conditions"])
        .any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

fn taints(node: &Value) -> impl Iterator<Item = Taint> {
    let lasting =
        items(&node["spec"]["taints"]).filter(|taint| !OUR_TAINTS.contains(&text(&taint["key"])));
    lasting.filter_map(|taint| {
        format!(
            "{}={}:{}",
            text(&taint["key"]),
            text(&taint["value"]),
            text(&taint["effect"])
        )
        .try_into()
        .ok()
    })
}

fn texts(map: &Value) -> BTreeMap<String, Text> {
    entries(map)
        .map(|(key, value)| {
            (
                key.clone(),
                value
                    .as_str()
                    .map_or_else(|| value.to_string().into(), Text::from),
            )
        })
        .collect()
}

impl Nodes {
    pub fn add(&mut self, mut object: Value) {
        let name = text(&object["metadata"]["name"]).to_owned();
        if object["kind"] == "CSINode" {
            self.csi.insert(name, object);
        } else {
            if let Some(Value::String(id)) = object
                .get_mut("spec")
                .and_then(|spec| spec.as_object_mut()?.remove("providerID"))
            {
                self.names.insert(id, name.clone());
            }
            self.by_name.insert(name, object);
        }
    }

    pub fn of(&self, instance: &Instance) -> Option<&Value> {
        self.by_name
            .get(self.names.get(instance.provider_id.as_ref()?.as_str())?)
    }

    fn drivers(&self, node: &Value) -> impl Iterator<Item = &Value> {
        self.csi
            .get(text(&node["metadata"]["name"]))
            .into_iter()
            .flat_map(|csi| items(&csi["spec"]["drivers"]))
    }

    /// What a new node turns out to be, given real ones of its kind if there are any.
    pub fn booted(&self, predicted: &Template, alike: &[&Value]) -> NodeSpec {
        let settled: Vec<_> = alike
            .iter()
            .filter(|node| is_ready(node) && node["spec"]["unschedulable"] != true)
            .collect();
        let Some(first) = settled.first() else {
            return self.as_predicted(predicted);
        };
        let csi = self.csi_specs(first, |driver| {
            driver["allocatable"]["count"].as_u64()?.try_into().ok()
        });
        let mut labels = texts(&first["metadata"]["labels"]);
        labels.retain(|key, value| {
            let zonal = OF_PLACE.contains(&key.as_str())
                || csi.iter().any(|driver| driver.topology_keys.contains(key));
            !zonal
                && settled
                    .iter()
                    .all(|node| node["metadata"]["labels"][key] == *value.0)
        });
        NodeSpec {
            labels,
            taints: taints(first)
                .filter(|taint| {
                    settled
                        .iter()
                        .all(|node| taints(node).any(|other| other == *taint))
                })
                .collect(),
            capacity: texts(&first["status"]["capacity"]),
            allocatable: texts(&first["status"]["allocatable"]),
            csi,
            ..NodeSpec::default()
        }
    }

    /// It is taken to run the CSI drivers that the best equipped node does.
    fn as_predicted(&self, predicted: &Template) -> NodeSpec {
        let equipped = self
            .by_name
            .values()
            .max_by_key(|node| self.drivers(node).count());
        let limit = |driver: &Value| {
            predicted
                .attach_limits
                .get(text(&driver["name"]))
                .map(|fact| fact.value)
        };
        let exists = |name: &str| {
            self.by_name
                .values()
                .any(|node| !node["status"]["allocatable"][name].is_null())
        };
        let resources = predicted
            .allocatable
            .0
            .iter()
            .filter(|(name, fact)| !is_add_on(name, fact.source) || exists(name));
        NodeSpec {
            labels: predicted
                .labels
                .values()
                .map(|(key, value)| (key.to_string(), value.as_str().into()))
                .collect(),
            taints: predicted
                .taints
                .iter()
                .filter_map(|fact| fact.value.to_string().try_into().ok())
                .collect(),
            allocatable: resources
                .map(|(name, fact)| (name.to_string(), fact.value.to_string().into()))
                .collect(),
            csi: equipped
                .map(|node| self.csi_specs(node, limit))
                .unwrap_or_default(),
            ..NodeSpec::default()
        }
    }

    fn csi_specs(&self, node: &Value, limit: impl Fn(&Value) -> Option<u32>) -> Vec<CsiSpec> {
        let labels = &node["metadata"]["labels"];
        let spec = |driver: &Value| CsiSpec {
            driver: text(&driver["name"]).into(),
            // The fake fills every topology key with the zone.
            topology_keys: items(&driver["topologyKeys"])
                .map(text)
                .filter(|key| labels[*key] == labels[keys::ZONE])
                .map(String::from)
                .collect(),
            attach_limit: limit(driver),
            ..CsiSpec::default()
        };
        self.drivers(node).map(spec).collect()
    }

    /// Writes nodes of no group as they are, and patches the others to what they were.
    pub fn write(mut self, draft: &mut Draft) -> Result<(), String> {
        let cloud = FakeCloud::new(
            &draft.scenario.aws,
            0,
            Time::from_unix_seconds(1 << 30).timestamp(),
        )
        .map_err(|error| error.to_string())?;
        let booted: BTreeMap<_, _> = cloud
            .kubelets()
            .iter()
            .map(|kubelet| (kubelet.node_name().to_owned(), kubelet.node()))
            .collect();
        for (name, mut node) in self.by_name {
            node["metadata"]
                .as_object_mut()
                .map(|metadata| metadata.remove("creationTimestamp"));
            let Some((new_name, fake)) = draft
                .node_names
                .get(&name)
                .and_then(|new_name| booted.get_key_value(new_name))
            else {
                draft.node_names.insert(name.clone(), name.clone());
                draft.add(node)?;
                self.csi
                    .remove(&name)
                    .map_or(Ok(()), |csi| draft.add(csi))?;
                continue;
            };
            if let Some(hostname) = node["metadata"]["labels"][keys::HOSTNAME].as_str() {
                draft.node_names.insert(hostname.into(), new_name.clone());
            }
            node["metadata"]["annotations"][REAL_NAME] = name.into();
            if !is_ready(&node) {
                draft.events.push(CloudEvent::KubeletStops {
                    instance: new_name.clone(),
                });
            }
            if let Some(patch) = difference(&comparable(fake), &comparable(&node)) {
                draft
                    .patches
                    .insert(ObjectRef::new("Node", None, new_name), patch);
            }
        }
        Ok(())
    }
}

fn comparable(node: &Value) -> Value {
    let mut labels = texts(&node["metadata"]["labels"]);
    labels.remove(keys::HOSTNAME);
    let draining =
        items(&node["spec"]["taints"]).any(|taint| taint["key"] == keys::TO_BE_DELETED_TAINT);
    let taints: Vec<_> = taints(node)
        .map(|taint| json!({"key": taint.key, "value": taint.value, "effect": taint.effect}))
        .collect();
    json!({
        "metadata": {"labels": labels, "annotations": texts(&node["metadata"]["annotations"])},
        "spec": {"taints": taints, "unschedulable": node["spec"]["unschedulable"] == true && !draining},
        "status": {"capacity": texts(&node["status"]["capacity"]), "allocatable": texts(&node["status"]["allocatable"])},
    })
}

/// The JSON merge patch that turns one into the other.
fn difference(from: &Value, to: &Value) -> Option<Value> {
    if from == to {
        return None;
    }
    if !(from.is_object() && to.is_object()) {
        return Some(to.clone());
    }
    let keys = entries(from).chain(entries(to)).map(|(key, _)| key);
    Some(
        keys.filter_map(|key| Some((key.clone(), difference(&from[key], &to[key])?)))
            .collect::<Map<_, _>>()
            .into(),
    )
}
