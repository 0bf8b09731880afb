//! Mistakes that the shape of a file does not show: names that match nothing, and the like.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_cluster::{Change, convert};
use plimsoll_fake_asg::{CloudFault, Defect, PodBehaviour};
use plimsoll_model::ObjectKey;
use serde_json::{Value, json};

use super::{Condition, Entry, Fault, Manifest, Rig, Scenario, Step, WorkloadName};

/// The most pods that one workload may ask for: twice what a cluster can hold.
const MAX_REPLICAS: u64 = 300_000;

impl Scenario {
    /// Says where the first mistake is, and what it is.
    pub(crate) fn check(&self) -> Result<(), String> {
        let at = |place: &'static str| move |message| format!("{place}: {message}");
        if self.rigs.is_empty() {
            return Err("rigs: name at least one".into());
        }
        plimsoll_flags::parse(self.command_line()).map_err(|error| format!("flags: {error}"))?;
        self.aws.check().map_err(|error| format!("aws: {error}"))?;
        let mut seen = BTreeSet::new();
        for object in &self.objects {
            check_manifest(object).map_err(at("objects"))?;
            if !seen.insert(object.reference()) {
                return Err(format!("objects: {} is given twice", object.reference()));
            }
        }
        self.check_workload_names()?;
        self.placement
            .keys()
            .try_for_each(|name| self.check_workload(name))
            .map_err(at("placement"))?;
        self.unpredictable
            .iter()
            .try_for_each(|name| self.check_group(name))
            .map_err(at("unpredictable"))?;
        self.foreign
            .iter()
            .try_for_each(|name| self.check_fault(&Fault::ForeignGroup(name.clone())))
            .map_err(at("foreign"))?;
        let kinds = (self.manifests())
            .filter_map(|it| Some((it.workload()?, it.kind())))
            .collect();
        self.dra_drivers
            .iter()
            .try_for_each(|it| {
                self.check_group(&it.group)?;
                check_object(&it.slice("node"))
            })
            .map_err(at("draDrivers"))?;
        for (entry, number) in self.entries().iter().zip(1..) {
            let checked = match entry {
                Entry::Step(step) => self.check_step(step, &kinds),
                Entry::Fault(fault) => self.check_fault(fault),
            };
            checked.map_err(|message| format!("timeline, step {number}: {message}"))?;
        }
        self.check_condition(&self.expect).map_err(at("expect"))
    }

    fn check_workload_names(&self) -> Result<(), String> {
        let references: BTreeSet<_> = self.manifests().map(Manifest::reference).collect();
        let mut names = BTreeSet::new();
        match references
            .iter()
            .filter_map(|it| it.workload())
            .find(|name| !names.insert(name.clone()))
        {
            Some(name) => Err(format!(
                "workloads of two kinds are named {name}; rename one"
            )),
            None => Ok(()),
        }
    }

    fn check_step(&self, step: &Step, kinds: &BTreeMap<WorkloadName, &str>) -> Result<(), String> {
        match step {
            Step::Wait(_) | Step::At(_) | Step::Plimsoll(_) | Step::ApiServer(_) => Ok(()),
            Step::Patch(_) | Step::Delete(_) => Ok(()),
            Step::Until { condition, .. }
            | Step::Hold { condition, .. }
            | Step::Expect(condition) => self.check_condition(condition),
            Step::Apply(manifests) => manifests.iter().try_for_each(check_manifest),
            Step::Scale(sizes) => {
                sizes
                    .iter()
                    .try_for_each(|(name, size)| match kinds.get(name).copied() {
                        None => self.check_workload(name),
                        Some(kind @ ("Pod" | "DaemonSet")) => {
                            Err(format!("{name} is a {kind}, which has no scale"))
                        }
                        _ => check_size(u64::from(*size)),
                    })
            }
            Step::Cloud(event) => self
                .aws
                .check_event(event)
                .map_err(|error| error.to_string()),
            Step::Lease(_) => self.check_only_virtual("`lease`"),
            Step::BindLate(late) if late.pod.workload().is_none() => {
                Err("`pod` must be a Pod or a workload".into())
            }
            Step::BindLate(late) => {
                check_manifest(&late.pod).and(self.check_only_virtual("`bindLate`"))
            }
        }
    }

    fn check_fault(&self, fault: &Fault) -> Result<(), String> {
        self.check_only_virtual(&format!("`{}`", fault.name()))?;
        match fault {
            Fault::Cloud(fault) => {
                let checked = self.aws.check_fault(fault);
                checked.map_err(|error| error.to_string())?;
                check_amounts(fault)
            }
            Fault::StaleWatch(stale) => stale.watched_kinds().map(drop),
            Fault::Clock(offset) if !offset.ahead.min(offset.behind).0.is_zero() => {
                Err("a clock is `ahead` or `behind`, and not both".into())
            }
            Fault::Clock(_) => Ok(()),
            Fault::ForeignGroup(name) => self.check_group(name),
        }
    }

    fn check_condition(&self, condition: &Condition) -> Result<(), String> {
        condition
            .groups
            .keys()
            .try_for_each(|name| self.check_group(name))?;
        condition
            .pods
            .keys()
            .try_for_each(|name| self.check_workload(name))?;
        if condition.needs_virtual_rig() {
            self.check_only_virtual("the `reason` of a group or node")?;
        }
        Ok(())
    }

    fn check_only_virtual(&self, what: &str) -> Result<(), String> {
        match self.rigs.iter().find(|rig| **rig != Rig::Virtual) {
            Some(rig) => Err(format!(
                "{what} needs the virtual rig, but `rigs` lists {rig}"
            )),
            None => Ok(()),
        }
    }

    pub(crate) fn check_group(&self, name: &str) -> Result<(), String> {
        if self.aws.groups.contains_key(name) {
            return Ok(());
        }
        Err(no_such(
            "group",
            name,
            self.aws.groups.keys().cloned().collect(),
        ))
    }

    fn check_workload(&self, name: &WorkloadName) -> Result<(), String> {
        if self.workload(name).is_some() {
            return Ok(());
        }
        let names = self
            .manifests()
            .filter_map(Manifest::workload)
            .map(String::from);
        Err(no_such("workload", &name.to_string(), names.collect()))
    }
}

fn no_such(what: &str, name: &str, names: Vec<String>) -> String {
    match plimsoll_input::nearest(name, names.iter().map(String::as_str)) {
        Some(nearest) => format!("there is no {what} `{name}`; did you mean `{nearest}`?"),
        None => format!("there is no {what} `{name}`"),
    }
}

fn check_count(field: &str, value: &Value) -> Result<(), String> {
    match value.as_u64() {
        Some(size) if field != "completions" => check_size(size),
        None if !value.is_null() => Err(format!("spec.{field}: {value} is not a whole number")),
        _ => Ok(()),
    }
}

fn check_size(size: u64) -> Result<(), String> {
    if size > MAX_REPLICAS {
        return Err(format!(
            "{size} pods are more than the limit of {MAX_REPLICAS}"
        ));
    }
    Ok(())
}

/// The fake passes quantities on as text.
fn check_amounts(fault: &CloudFault) -> Result<(), String> {
    let (CloudFault::BadBoots { defect, .. } | CloudFault::HurtNodes { defect, .. }) = fault else {
        return Ok(());
    };
    let Defect::Allocatable(amounts) = defect else {
        return Ok(());
    };
    let node =
        json!({"kind": "Node", "metadata": {"name": "hurt"}, "status": {"allocatable": amounts}});
    match convert::value(&node) {
        Some(Change::Unreadable { why, .. }) => Err(format!("allocatable: {why}")),
        _ => Ok(()),
    }
}

fn check_manifest(manifest: &Manifest) -> Result<(), String> {
    let object = manifest.completed();
    let checked = match (manifest.workload(), manifest.kind()) {
        (Some(name), "Pod") => check_pod(&name, &object),
        (Some(name), _) => ["replicas", "parallelism", "completions"]
            .into_iter()
            .try_for_each(|field| check_count(field, &object["spec"][field]))
            .and_then(|()| check_pod(&name, &object["spec"]["template"])),
        (None, _) => check_object(&object),
    };
    checked.map_err(|why| format!("{}: {why}", manifest.reference()))
}

fn check_object(object: &Value) -> Result<(), String> {
    match convert::detailed_value(object) {
        Some(Change::Unreadable { why, .. }) => Err(why),
        _ => Ok(()),
    }
}

fn check_pod(name: &WorkloadName, pod: &Value) -> Result<(), String> {
    convert::template(ObjectKey::new(&name.namespace, &name.name), pod)
        .map_err(|error| error.to_string())?;
    PodBehaviour::from_annotations(|key| pod["metadata"]["annotations"][key].as_str()).map(drop)
}
