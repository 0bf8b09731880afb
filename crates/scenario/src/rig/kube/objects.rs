//! What a scenario does to objects, as `kubectl` would.

use std::collections::BTreeMap;

use plimsoll_cluster::convert;
use plimsoll_model::{Name, ObjectKey};
use serde_json::{Value, json};

use super::{Kube, Timer};
use crate::{LateBinding, Manifest, ObjectRef, Scenario, WorkloadName, file::merge_patch};

impl Kube {
    /// Creates a scenario's objects and places their first pods.
    pub fn populate(&mut self, scenario: &Scenario) -> Result<(), String> {
        for namespace in ["default", "kube-system"] {
            self.ensure_namespace(namespace);
        }
        self.apply(&scenario.objects)?;
        for (workload, nodes) in &scenario.placement {
            self.place_first_pods(workload, nodes)
                .map_err(|why| format!("placement: {why}"))?;
        }
        self.reconcile();
        Ok(())
    }

    pub fn apply(&mut self, manifests: &[Manifest]) -> Result<(), String> {
        let mut known: Vec<_> = manifests
            .iter()
            .filter(|manifest| manifest.is_known())
            .collect();
        // Pods are admitted against classes and bound to nodes, wherever the file lists those.
        known.sort_by_key(|manifest| {
            (
                manifest.workload().is_some(),
                manifest.kind() == "PersistentVolumeClaim",
            )
        });
        known
            .into_iter()
            .try_for_each(|manifest| self.store(manifest.reference(), manifest.completed()))
    }

    pub fn patch(&mut self, target: &ObjectRef, patch: &Value) -> Result<(), String> {
        if target.kind == "Node" {
            let patched =
                self.change_node(&Name::new(&target.name), |node| merge_patch(node, patch));
            return patched.ok_or_else(|| format!("there is no {target}"));
        }
        let mut object = self
            .manifests
            .get(target)
            .ok_or_else(|| format!("there is no {target}"))?
            .clone();
        merge_patch(&mut object, patch);
        self.store(target.clone(), object)
    }

    pub fn scale(&mut self, name: &WorkloadName, size: u32) -> Result<(), String> {
        let mut targets = self.manifests.keys();
        let target =
            targets.find(|it| it.name == name.name && it.workload().as_ref() == Some(name));
        let target = target
            .ok_or_else(|| format!("there is no workload {name}"))?
            .clone();
        let field = if target.kind == "Job" {
            "parallelism"
        } else {
            "replicas"
        };
        self.patch(&target, &json!({"spec": {field: size}}))
    }

    pub fn delete(&mut self, target: &ObjectRef) -> Result<(), String> {
        let manifest = self.manifests.remove(target);
        let pod = ObjectKey::new(
            target.namespace.as_deref().unwrap_or_default(),
            &target.name,
        );
        match (manifest, target.workload()) {
            _ if target.kind == "Node" && self.hosts.contains_key(&Name::new(&target.name)) => {
                self.remove_node(&Name::new(&target.name));
            }
            (Some(_), Some(workload)) => self.remove_workload(&workload),
            (Some(object), None) => convert::deletion(&object)
                .into_iter()
                .for_each(|change| self.commit(change)),
            (None, _) if target.kind == "Pod" && self.processes.contains_key(&pod) => {
                self.delete_pod(&pod, None)
            }
            (None, _) => return Err(format!("there is no {target}")),
        }
        Ok(())
    }

    pub fn expect_late_binding(&mut self, late: LateBinding) {
        self.late_bindings.push_back(late);
    }

    pub(super) fn spring_late_binding(&mut self, node: &Name) {
        if let Some(late) = self.late_bindings.pop_front() {
            self.after(late.after.0, Timer::BindLate(late, node.clone()));
        }
    }

    pub(super) fn bind_late(&mut self, late: &LateBinding, node: &Name) {
        if !self.hosts.contains_key(node) {
            // The cloud took it meanwhile, so the pod waits for the next node to be tainted.
            return self.late_bindings.push_front(late.clone());
        }
        let placed = self.apply(std::slice::from_ref(&late.pod)).and_then(|()| {
            let mut workloads = late.pod.workload().into_iter();
            workloads.try_for_each(|workload| {
                self.place_first_pods(&workload, &[(node.to_string(), 1)].into())
            })
        });
        if let Err(why) = placed {
            self.record(crate::history::Event::Missed(format!("bindLate: {why}")));
        }
    }

    fn place_first_pods(
        &mut self,
        workload: &WorkloadName,
        nodes: &BTreeMap<String, u32>,
    ) -> Result<(), String> {
        for (node, count) in nodes {
            let node = Name::new(node);
            if !self.hosts.contains_key(&node) {
                return Err(format!("there is no node {node}"));
            }
            for _ in 0..*count {
                self.reconcile_workloads();
                let pod = self
                    .first_pending(workload)
                    .ok_or_else(|| format!("{workload} has too few pods"))?;
                self.bind(&pod, &node);
            }
        }
        Ok(())
    }

    fn store(&mut self, reference: ObjectRef, mut object: Value) -> Result<(), String> {
        if reference.kind == "ProvisioningRequest" && object["metadata"]["uid"].is_null() {
            let uid = format!("request-{}", self.next_serial());
            let given = json!({"uid": uid, "creationTimestamp": self.now.to_string()});
            merge_patch(&mut object, &json!({"metadata": given}));
        }
        if let Some(namespace) = &reference.namespace {
            self.ensure_namespace(namespace);
        }
        match (reference.workload(), reference.kind.as_str()) {
            (Some(name), _) => self
                .put_workload(name, &object)
                .map_err(|why| format!("{reference}: {why}"))?,
            (None, "Node") => self.put_unmanaged_node(object.clone()),
            (None, "PersistentVolumeClaim") => self.put_claim(object.clone()),
            (None, _) => self.put_json(&object),
        }
        self.manifests.insert(reference, object);
        Ok(())
    }

    fn ensure_namespace(&mut self, name: &str) {
        let reference = ObjectRef::new("Namespace", None, name);
        if !self.manifests.contains_key(&reference) {
            let labels = json!({"kubernetes.io/metadata.name": name});
            let namespace =
                json!({"kind": "Namespace", "metadata": {"name": name, "labels": labels}});
            self.put_json(&namespace);
            self.manifests.insert(reference, namespace);
        }
    }

    pub(super) fn put_json(&mut self, object: &Value) {
        if let Some(change) = convert::detailed_value(object) {
            self.commit(change);
        }
    }

    pub(super) fn manifests_of<'k>(
        &'k self,
        kind: &'k str,
    ) -> impl Iterator<Item = (&'k ObjectRef, &'k Value)> {
        self.manifests
            .iter()
            .filter(move |(reference, _)| reference.kind == kind)
    }
}
