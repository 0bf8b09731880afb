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

#[derive(Debug, Default)]
pub struct Pods {
    /// By namespace, name and template: pods of one owner can differ, as a StatefulSet's do.
    families: BTreeMap<(String, String, String), Family>,
    pub unreadable: usize,
}

#[derive(Debug)]
struct Family {
    kind: &'static str,
    template: Value,
    /// How many are on each node.
    bound: BTreeMap<String, u32>,
    waiting: u32,
}

impl Pods {
    pub fn add(&mut self, pod: &Value) {
        let metadata = &pod["metadata"];
        if !metadata["deletionTimestamp"].is_null()
            || matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed")
        {
            return;
        }
        let owner = items(&metadata["ownerReferences"])
            .find(|owner| owner["controller"] == true)
            .unwrap_or(&Value::Null);
        let built_in = matches!(text(&owner["apiVersion"]), "v1" | "apps/v1" | "batch/v1");
        let mut template = trim::template(pod);
        let (kind, name) = match text(&owner["kind"]) {
            "DaemonSet" if built_in => return,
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
            self.unreadable += 1;
            return;
        }
        let key = (namespace.into(), text(name).into(), template.to_string());
        let family = self.families.entry(key).or_insert(Family {
            kind,
            template,
            bound: BTreeMap::new(),
            waiting: 0,
        });
        match text(&pod["spec"]["nodeName"]) {
            "" => family.waiting += 1,
            node => *family.bound.entry(node.into()).or_default() += 1,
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
        for ((namespace, name, _), family) in self.families {
            let named = |name| WorkloadName {
                namespace: namespace.clone(),
                name,
            };
            let (mut workload, mut suffix) = (named(name.clone()), 1);
            while !taken.insert(workload.clone()) {
                suffix += 1;
                workload = named(format!("{name}-v{suffix}"));
            }
            let all = family.waiting + family.bound.values().sum::<u32>();
            let renamed = family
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
    fn manifest(&self, name: &WorkloadName, size: u32) -> Value {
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
