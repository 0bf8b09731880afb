//! Turns pods back into workloads, so that an evicted one comes back.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_cluster::convert;
use plimsoll_model::ObjectKey;
use serde_json::{Value, json};

use super::{
    Draft,
    trim::{self, items, text},
};
use crate::WorkloadName;

/// Namespace, name and template: pods of one owner can differ, as a StatefulSet's do.
pub type FamilyKey = (String, String, String);

#[derive(Debug, Default)]
pub struct Pods {
    families: BTreeMap<FamilyKey, (Family, Places)>,
    pub unreadable: usize,
}

/// Pods that one workload of a scenario stands for.
#[derive(Debug)]
pub struct Family {
    pub kind: &'static str,
    template: Value,
}

#[derive(Debug, Default)]
struct Places {
    /// How many are on each node.
    bound: BTreeMap<String, u32>,
    waiting: u32,
}

pub struct Unreadable;

/// Whether the pod has finished, or is about to and has been written off by its controller.
pub fn has_ended(pod: &Value) -> bool {
    !pod["metadata"]["deletionTimestamp"].is_null()
        || matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed")
}

impl Family {
    /// `None` for a pod that has ended, or is a DaemonSet's.
    pub fn of(pod: &Value) -> Result<Option<(FamilyKey, Self)>, Unreadable> {
        let metadata = &pod["metadata"];
        if has_ended(pod) {
            return Ok(None);
        }
        let owner = items(&metadata["ownerReferences"])
            .find(|owner| owner["controller"] == true)
            .unwrap_or(&Value::Null);
        let built_in = matches!(text(&owner["apiVersion"]), "v1" | "apps/v1" | "batch/v1");
        let mut template = trim::template(pod);
        let (kind, name) = match text(&owner["kind"]) {
            "DaemonSet" if built_in => return Ok(None),
            "ReplicaSet" | "ReplicationController" if built_in => ("ReplicaSet", &owner["name"]),
            "StatefulSet" if built_in => ("ReplicaSet", &metadata["name"]),
            "Job" if built_in => ("Job", &owner["name"]),
            "" => ("Pod", &metadata["name"]),
            kind => {
                let reference = json!({"apiVersion": owner["apiVersion"], "kind": kind, "name": owner["name"], "controller": true});
                template["metadata"]["ownerReferences"] = json!([reference]);
                ("Pod", &metadata["name"])
            }
        };
        let namespace = metadata["namespace"].as_str().unwrap_or("default");
        if text(name).is_empty()
            || convert::template(ObjectKey::new(namespace, text(name)), &template).is_err()
        {
            return Err(Unreadable);
        }
        let key = (namespace.into(), text(name).into(), template.to_string());
        Ok(Some((key, Self { kind, template })))
    }
}

impl Pods {
    pub fn add(&mut self, pod: &Value) {
        let (key, family) = match Family::of(pod) {
            Ok(Some(found)) => found,
            Ok(None) => return,
            Err(Unreadable) => return self.unreadable += 1,
        };
        let (_, places) = self
            .families
            .entry(key)
            .or_insert((family, Places::default()));
        match text(&pod["spec"]["nodeName"]) {
            "" => places.waiting += 1,
            node => *places.bound.entry(node.into()).or_default() += 1,
        }
    }

    /// Pods that wait come in the timeline, once the nodes are as they were found.
    pub fn write(self, draft: &mut Draft) -> Result<(), String> {
        let mut taken: BTreeSet<_> = draft
            .scenario
            .objects
            .iter()
            .filter_map(|object| object.workload())
            .collect();
        for (key, (family, places)) in self.families {
            let (namespace, name, _) = &key;
            let named = |name| WorkloadName {
                namespace: namespace.clone(),
                name,
            };
            let (mut workload, mut suffix) = (named(name.clone()), 1);
            while !taken.insert(workload.clone()) {
                suffix += 1;
                workload = named(format!("{name}-v{suffix}"));
            }
            draft.workloads.insert(key, workload.clone());
            let all = places.waiting + places.bound.values().sum::<u32>();
            let renamed = places
                .bound
                .iter()
                .filter_map(|(node, count)| Some((draft.node_names.get(node)?.clone(), *count)));
            let placed: BTreeMap<_, _> = renamed.collect();
            let running = placed.values().sum();
            if running == 0 {
                let manifest = draft.manifest(family.manifest(&workload, all))?;
                draft.arriving.push(manifest);
                continue;
            }
            draft.add(family.manifest(&workload, running))?;
            if all > running {
                draft.growing.insert(workload.clone(), all);
            }
            draft.scenario.placement.insert(workload, placed);
        }
        Ok(())
    }
}

impl Family {
    pub fn manifest(&self, name: &WorkloadName, size: u32) -> Value {
        let mut manifest = match self.kind {
            "Pod" => self.template.clone(),
            "Job" => json!({"spec": {"parallelism": size, "template": self.template}}),
            _ => json!({"spec": {"replicas": size, "template": self.template}}),
        };
        manifest["kind"] = self.kind.into();
        manifest["metadata"]["name"] = name.name.as_str().into();
        manifest["metadata"]["namespace"] = name.namespace.as_str().into();
        manifest
    }
}
