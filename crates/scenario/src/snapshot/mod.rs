//! Writes a real cluster and its groups as a scenario, so that a bug report can be replayed.

mod devices;
mod fleet;
mod groups;
mod nodes;
mod pods;
mod recording;
#[cfg(test)]
mod tests;
mod trim;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use plimsoll_cluster::{Change, convert};
use plimsoll_fake_asg::CloudEvent;
use plimsoll_model::{Group, ObjectKey};
use serde_json::Value;

pub use self::recording::Recording;
use self::{
    devices::Devices,
    nodes::Nodes,
    pods::{FamilyKey, Pods},
    trim::text,
};
use crate::{Manifest, ObjectRef, Scenario, Step, WorkloadName};

/// Long enough for a scale-up and then a scale-down under the default flags.
const PLAYS_FOR: Duration = Duration::from_mins(30);
/// Flags that say where things are. A scenario has its own cluster and cloud, and no expander to call.
const OF_PLACE: [&str; 8] = [
    "kubeconfig",
    "kubernetes",
    "cloud-provider",
    "cloud-config",
    "nodes",
    "node-group-auto-discovery",
    "grpc-expander-url",
    "grpc-expander-cert",
];

/// Collects a cluster's objects, keeping only what decisions rest on: no images, commands,
/// environment values, secrets or foreign annotations. Names and labels are kept.
#[derive(Debug)]
pub struct Snapshot {
    config_maps: Vec<ObjectKey>,
    nodes: Nodes,
    pods: Pods,
    devices: Devices,
    others: BTreeMap<ObjectRef, Value>,
    unreadable: usize,
}

/// A scenario in the making.
struct Draft {
    scenario: Scenario,
    /// What each node, and its hostname, is called in the scenario.
    node_names: BTreeMap<String, String>,
    patches: BTreeMap<ObjectRef, Value>,
    events: Vec<CloudEvent>,
    arriving: Vec<Manifest>,
    growing: BTreeMap<WorkloadName, u32>,
    /// What each family of pods is called.
    workloads: BTreeMap<FamilyKey, WorkloadName>,
}

impl Snapshot {
    /// Of all ConfigMaps, it keeps only these.
    pub fn new(config_maps: Vec<ObjectKey>) -> Self {
        Self {
            config_maps,
            nodes: Nodes::default(),
            pods: Pods::default(),
            devices: Devices::default(),
            others: BTreeMap::new(),
            unreadable: 0,
        }
    }

    pub fn add(&mut self, object: &Value) {
        let (kind, name) = (text(&object["kind"]), text(&object["metadata"]["name"]));
        let reference = ObjectRef::new(kind, object["metadata"]["namespace"].as_str(), name);
        let key = ObjectKey::new(reference.namespace.as_deref().unwrap_or_default(), name);
        let change = match devices::KINDS.contains(&kind) {
            true => convert::detailed_value(object),
            false => convert::value(object),
        };
        match (kind, change) {
            (_, Some(Change::Unreadable { .. })) => self.unreadable += 1,
            ("ConfigMap", _) if !self.config_maps.contains(&key) => {}
            ("Pod", Some(_)) => {
                self.pods.add(object);
                self.devices.add_pod(object);
            }
            (_, Some(_)) if devices::KINDS.contains(&kind) => self.devices.add(object),
            ("Node" | "CSINode", Some(_)) => trim::object(object)
                .into_iter()
                .for_each(|node| self.nodes.add(node)),
            ("PriorityClass", _) | (_, Some(_)) => self
                .others
                .extend(trim::object(object).map(|kept| (reference, kept))),
            _ => {}
        }
    }

    /// `flags` are the controller's. What had to be left out is said in the description.
    pub fn into_scenario(
        self,
        groups: &[Arc<Group>],
        flags: &[String],
    ) -> Result<Scenario, String> {
        let mut scenario = self.draft("snapshot", groups, flags)?.finish()?;
        scenario.timeline.push(Step::Wait(PLAYS_FOR));
        Ok(scenario)
    }

    fn draft(
        self,
        command: &str,
        groups: &[Arc<Group>],
        flags: &[String],
    ) -> Result<Draft, String> {
        let mut draft = Draft {
            scenario: Scenario::new("snapshot"),
            node_names: BTreeMap::new(),
            patches: BTreeMap::new(),
            events: Vec::new(),
            arriving: Vec::new(),
            growing: BTreeMap::new(),
            workloads: BTreeMap::new(),
        };
        let mut notes = vec![format!("Written by plimsoll {command}.")];
        for group in groups {
            if group.launch.machines.is_empty() {
                notes.push(format!(
                    "Group {} is left out, as what it launches is not known.",
                    group.id
                ));
            } else {
                groups::write(group, groups, &self.nodes, &mut draft);
                self.devices.write_drivers(group, &self.nodes, &mut draft);
            }
        }
        match self.unreadable + self.pods.unreadable {
            0 => {}
            count => notes.push(format!(
                "Objects that could not be read are left out: {count}."
            )),
        }
        self.nodes.write(&mut draft)?;
        self.devices.write(&mut draft, &mut notes)?;
        let mut others = self.others;
        stand_in_for_priority_classes(&mut others);
        others
            .into_values()
            .try_for_each(|object| draft.add(object))?;
        self.pods.write(&mut draft)?;
        (draft.scenario.description, draft.scenario.flags) = (notes.join(" "), portable(flags));
        Ok(draft)
    }
}

/// Pods carry their priority, but a DaemonSet only names its class, which the role may not read.
fn stand_in_for_priority_classes(objects: &mut BTreeMap<ObjectRef, Value>) {
    let named = objects
        .values()
        .filter_map(|object| object["spec"]["template"]["spec"]["priorityClassName"].as_str());
    for name in named
        .filter(|name| !name.is_empty() && !name.starts_with("system-"))
        .map(String::from)
        .collect::<Vec<_>>()
    {
        let class =
            serde_json::json!({"kind": "PriorityClass", "metadata": {"name": name}, "value": 0});
        objects
            .entry(ObjectRef::new("PriorityClass", None, &name))
            .or_insert(class);
    }
}

impl Draft {
    /// Local volumes and pinned pods name their nodes.
    fn manifest(&self, mut object: Value) -> Result<Manifest, String> {
        let places = [
            "/spec/nodeAffinity",
            "/spec/affinity",
            "/spec/nodeSelector",
            "/spec/template/spec/affinity",
            "/spec/template/spec/nodeSelector",
        ];
        for place in places {
            object
                .pointer_mut(place)
                .into_iter()
                .for_each(|selector| self.rename_nodes(selector));
        }
        Ok(object.try_into()?)
    }

    fn rename_nodes(&self, value: &mut Value) {
        match value {
            Value::String(name) => self
                .node_names
                .get(name)
                .into_iter()
                .for_each(|new_name| name.clone_from(new_name)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.rename_nodes(item)),
            Value::Object(fields) => fields
                .values_mut()
                .for_each(|field| self.rename_nodes(field)),
            _ => {}
        }
    }

    fn add(&mut self, object: Value) -> Result<(), String> {
        let manifest = self.manifest(object)?;
        self.scenario.objects.push(manifest);
        Ok(())
    }

    fn finish(mut self) -> Result<Scenario, String> {
        let timeline = &mut self.scenario.timeline;
        timeline.extend((!self.patches.is_empty()).then_some(Step::Patch(self.patches)));
        timeline.extend(self.events.into_iter().map(Step::Cloud));
        timeline.extend((!self.arriving.is_empty()).then_some(Step::Apply(self.arriving)));
        timeline.extend((!self.growing.is_empty()).then_some(Step::Scale(self.growing)));
        self.scenario.check().map(|()| self.scenario)
    }
}

fn portable(flags: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut flags = flags.iter();
    while let Some(flag) = flags.next() {
        let (name, attached) = flag
            .split_once('=')
            .map_or((flag.as_str(), None), |(name, value)| (name, Some(value)));
        let name = name.trim_start_matches('-').replace('_', "-");
        if name != "expander" && !OF_PLACE.contains(&name.as_str()) {
            kept.push(flag.clone());
            continue;
        }
        let value = attached
            .or_else(|| flags.next().map(String::as_str))
            .unwrap_or_default();
        let chain: Vec<_> = value
            .split(',')
            .filter(|expander| *expander != "grpc")
            .collect();
        kept.extend(
            (name == "expander" && !chain.is_empty())
                .then(|| format!("--expander={}", chain.join(","))),
        );
    }
    kept
}
