//! Workloads, and the pods made from their templates.

mod controllers;

use std::collections::BTreeSet;

use plimsoll_cluster::{Change, Kind, Object, convert};
use plimsoll_fake_asg::PodBehaviour;
use plimsoll_model::{Name, ObjectKey, Placement, Pod, PodDetails, keys};
use serde_json::{Value, json};

use super::{Kube, pods::Process};
use crate::{WorkloadName, file::merge_patch};

#[derive(Clone, Copy, PartialEq, Eq)]
enum WorkloadKind {
    /// A bare pod, which nothing replaces.
    Once,
    ReplicaSet,
    Deployment {
        recreates: bool,
    },
    StatefulSet {
        ordered: bool,
    },
    Job {
        completions: Option<u32>,
    },
    DaemonSet,
}

pub(super) struct Workload {
    kind: WorkloadKind,
    /// Replicas, or a Job's parallelism.
    pub size: u32,
    pub pods: BTreeSet<ObjectKey>,
    pub succeeded: u32,
    made: u32,
    /// Rises whenever `written` changes.
    revision: u32,
    written: Value,
    template: Template,
}

/// A pod template after admission.
struct Template {
    pod: Pod,
    details: Option<PodDetails>,
    behaviour: PodBehaviour,
    object: Value,
    /// A StatefulSet's `volumeClaimTemplates`.
    claims: Vec<Value>,
}

impl WorkloadKind {
    fn of(object: &Value) -> (Self, u32) {
        let spec = &object["spec"];
        let number = |field: &str| {
            spec[field]
                .as_u64()
                .and_then(|number| u32::try_from(number).ok())
        };
        let kind = match object["kind"].as_str().unwrap_or_default() {
            "Deployment" => Self::Deployment {
                recreates: spec["strategy"]["type"] == "Recreate",
            },
            "ReplicaSet" => Self::ReplicaSet,
            "StatefulSet" => Self::StatefulSet {
                ordered: spec["podManagementPolicy"] != "Parallel",
            },
            "Job" => Self::Job {
                completions: number("completions"),
            },
            "DaemonSet" => Self::DaemonSet,
            _ => Self::Once,
        };
        let size = number("replicas").or(number("parallelism")).unwrap_or(1);
        (kind, if spec["suspend"] == true { 0 } else { size })
    }

    /// The object that owns the pods of this revision.
    fn owner(self, name: &WorkloadName, revision: u32) -> Option<(Kind, ObjectKey)> {
        let (kind, owner) = match self {
            Self::Once => return None,
            Self::Deployment { .. } => (Kind::ReplicaSet, format!("{}-r{revision}", name.name)),
            Self::ReplicaSet => (Kind::ReplicaSet, name.name.clone()),
            Self::StatefulSet { .. } => (Kind::StatefulSet, name.name.clone()),
            Self::Job { .. } => (Kind::Job, name.name.clone()),
            Self::DaemonSet => (Kind::DaemonSet, name.name.clone()),
        };
        Some((kind, ObjectKey::new(&name.namespace, &owner)))
    }
}

impl Kube {
    pub(super) fn put_workload(
        &mut self,
        name: WorkloadName,
        object: &Value,
    ) -> Result<(), String> {
        let (kind, size) = WorkloadKind::of(object);
        let written = if kind == WorkloadKind::Once {
            object
        } else {
            &object["spec"]["template"]
        };
        if let Some(same) = self
            .workloads
            .get_mut(&name)
            .filter(|old| old.written == *written)
        {
            (same.kind, same.size) = (kind, size);
        } else {
            let revision = self.workloads.get(&name).map_or(1, |old| old.revision + 1);
            let claims = object["spec"]["volumeClaimTemplates"]
                .as_array()
                .cloned()
                .unwrap_or_default();
            let template = self.admit(&name, written, kind.owner(&name, revision), claims)?;
            let (pods, succeeded, made) = self
                .workloads
                .remove(&name)
                .map(|old| (old.pods, old.succeeded, old.made))
                .unwrap_or_default();
            let workload = Workload {
                kind,
                size,
                pods,
                succeeded,
                made,
                revision,
                written: written.clone(),
                template,
            };
            self.workloads.insert(name.clone(), workload);
        }
        let workload = &self.workloads[&name];
        match kind.owner(&name, workload.revision) {
            Some((Kind::DaemonSet, _)) => {
                let mut admitted = object.clone();
                admitted["spec"]["template"] = workload.template.object.clone();
                self.put_json(&admitted);
            }
            Some((kind, key)) => {
                let replicas = (kind != Kind::Job).then_some(size);
                let strategy = &object["spec"]["strategy"];
                let surges = strategy["type"] != "Recreate"
                    && ![json!(0), json!("0%")].contains(&strategy["rollingUpdate"]["maxSurge"]);
                let most = size.saturating_add(if surges { size.div_ceil(4) } else { 0 });
                let annotations = (object["kind"] == "Deployment").then(|| {
                    json!({
                        "deployment.kubernetes.io/desired-replicas": size.to_string(),
                        "deployment.kubernetes.io/max-replicas": most.to_string(),
                    })
                });
                self.put_json(&json!({
                    "kind": kind.name(),
                    "metadata": {"namespace": key.namespace.as_str(), "name": &*key.name, "annotations": annotations},
                    "spec": {"replicas": replicas, "template": workload.template.object},
                }));
            }
            None => {}
        }
        self.stirred.insert(name);
        self.stir();
        Ok(())
    }

    pub(super) fn remove_workload(&mut self, name: &WorkloadName) {
        let Some(workload) = self.workloads.remove(name) else {
            return;
        };
        for (kind, key) in
            (1..=workload.revision).filter_map(|revision| workload.kind.owner(name, revision))
        {
            self.commit(Change::Delete(kind, key));
        }
        for pod in &workload.pods {
            if !self
                .cluster()
                .pods
                .get(pod)
                .is_some_and(|pod| is_orphan(pod))
            {
                self.delete_pod(pod, None);
            }
        }
    }

    pub(super) fn stir_daemon_sets(&mut self) {
        let sets = self
            .workloads
            .iter()
            .filter(|(_, workload)| workload.kind == WorkloadKind::DaemonSet);
        self.stirred.extend(sets.map(|(name, _)| name.clone()));
    }

    pub(super) fn first_pending(&self, name: &WorkloadName) -> Option<ObjectKey> {
        let waiting = self
            .workloads
            .get(name)?
            .pods
            .iter()
            .filter(|pod| self.pending.contains(pod));
        waiting
            .min_by_key(|pod| self.processes.get(pod).map(|process| process.serial))
            .cloned()
    }

    /// Gives a template its owner and its priority.
    fn admit(
        &self,
        name: &WorkloadName,
        written: &Value,
        owner: Option<(Kind, ObjectKey)>,
        claims: Vec<Value>,
    ) -> Result<Template, String> {
        let mut object = written.clone();
        if let Some((kind, key)) = owner {
            let reference = json!({"apiVersion": format!("{}/v1", kind.group()), "kind": kind.name(), "name": key.name, "controller": true});
            merge_patch(
                &mut object,
                &json!({"metadata": {"ownerReferences": [reference]}}),
            );
            if let Some(hash) = key.name.strip_prefix(&format!("{}-", name.name)) {
                merge_patch(
                    &mut object,
                    &json!({"metadata": {"labels": {"pod-template-hash": hash}}}),
                );
            }
        }
        if object["spec"]["priority"].is_null() {
            let priority = self.priority(object["spec"]["priorityClassName"].as_str())?;
            merge_patch(&mut object, &json!({"spec": priority}));
        }
        let key = ObjectKey::new(&name.namespace, &name.name);
        Ok(Template {
            details: details_of(&key, &object),
            pod: convert::template(key, &object).map_err(|error| error.to_string())?,
            behaviour: PodBehaviour::from_annotations(|key| {
                object["metadata"]["annotations"][key].as_str()
            })?,
            object,
            claims,
        })
    }

    /// The fields of a pod's spec that its class sets.
    fn priority(&self, wanted: Option<&str>) -> Result<Value, String> {
        let found = self
            .manifests_of("PriorityClass")
            .find(|(reference, class)| match wanted {
                Some(name) => reference.name == name,
                None => class["globalDefault"] == true,
            });
        match (found, wanted) {
            (Some((_, class)), _) if class["preemptionPolicy"].is_null() => {
                Ok(json!({"priority": class["value"]}))
            }
            (Some((_, class)), _) => Ok(
                json!({"priority": class["value"], "preemptionPolicy": class["preemptionPolicy"]}),
            ),
            (None, Some("system-node-critical")) => Ok(json!({"priority": 2_000_001_000})),
            (None, Some("system-cluster-critical")) => Ok(json!({"priority": 2_000_000_000})),
            (None, Some(name)) => Err(format!("there is no PriorityClass {name}")),
            (None, None) => Ok(json!({})),
        }
    }

    /// Makes a pod. Without a name it gets the next number.
    fn spawn(&mut self, name: &WorkloadName, pod_name: Option<String>, node: Option<Name>) {
        let serial = self.next_serial();
        let Some(workload) = self.workloads.get_mut(name) else {
            return;
        };
        workload.made += 1;
        let numbered = || format!("{}-{}", name.name, workload.made);
        let mut pod_name = pod_name.unwrap_or_else(numbered);
        if self
            .processes
            .contains_key(&ObjectKey::new(&name.namespace, &pod_name))
        {
            // A namesake from a deleted workload is still shutting down.
            pod_name = format!("{pod_name}-{serial}");
        }
        let (mut pod, claims) = workload
            .template
            .instance(ObjectKey::new(&name.namespace, &pod_name));
        let process = Process {
            workload: name.clone(),
            revision: workload.revision,
            serial,
            behaviour: workload.template.behaviour,
            deletion_cost: workload.template.object["metadata"]["annotations"]
                [keys::POD_DELETION_COST]
                .as_str()
                .and_then(|cost| cost.parse().ok()),
            bound: None,
        };
        let details = workload.template.details.clone();
        if let Some(node) = node {
            pod.placement = Placement::Bound(node);
        }
        for (key, spec) in claims {
            if !self.cluster().claims.contains_key(&key) {
                self.put_claim(json!({"metadata": {"namespace": key.namespace, "name": key.name}, "spec": spec}));
            }
        }
        self.create_pod(pod, details, process);
    }
}

fn details_of(key: &ObjectKey, template: &Value) -> Option<PodDetails> {
    let mut pod = template.clone();
    let metadata = json!({"namespace": key.namespace, "name": key.name});
    merge_patch(&mut pod, &json!({"kind": "Pod", "metadata": metadata}));
    match convert::detailed_value(&pod)? {
        Change::Upsert(.., Object::DetailedPod(_, details)) => Some(*details),
        _ => None,
    }
}

/// Whether a Deployment's pod has lost the label that its ReplicaSet selects it by.
fn is_orphan(pod: &Pod) -> bool {
    pod.labels.value(keys::RELEASED_LABEL).is_some()
        && pod.labels.value(keys::POD_TEMPLATE_HASH).is_none()
}

impl Template {
    /// A pod, and the spec of each claim that is made for it alone.
    fn instance(&self, key: ObjectKey) -> (Pod, Vec<(ObjectKey, Value)>) {
        if self.claims.is_empty() && !self.pod.claims.iter().any(|claim| claim.ephemeral) {
            return (
                Pod {
                    key,
                    ..self.pod.clone()
                },
                Vec::new(),
            );
        }
        let mut volumes = self.object["spec"]["volumes"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        let mut claims = Vec::new();
        let mut claim = |name: &str, spec: &Value| {
            claims.push((ObjectKey::new(&key.namespace, name), spec.clone()))
        };
        for volume in volumes
            .iter()
            .filter(|volume| !volume["ephemeral"].is_null())
        {
            let name = format!(
                "{}-{}",
                key.name,
                volume["name"].as_str().unwrap_or_default()
            );
            claim(&name, &volume["ephemeral"]["volumeClaimTemplate"]["spec"]);
        }
        for template in &self.claims {
            let volume = template["metadata"]["name"].as_str().unwrap_or_default();
            let name = format!("{volume}-{}", key.name);
            claim(&name, &template["spec"]);
            volumes.push(json!({"name": volume, "persistentVolumeClaim": {"claimName": name}}));
        }
        let mut object = self.object.clone();
        merge_patch(&mut object, &json!({"spec": {"volumes": volumes}}));
        let pod = convert::template(key.clone(), &object).unwrap_or_else(|_| Pod {
            key,
            ..self.pod.clone()
        });
        (pod, claims)
    }
}
