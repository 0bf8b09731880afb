//! How things stand after some part of a history.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use plimsoll_cluster::{Change, Kind, Object, Store};
use plimsoll_fake_asg::{Chooser, CloudEvent, Fact, LaunchCause};
use plimsoll_model::{Cluster, ClusterDetails, ObjectKey, OwnerKind, Pod, PodRole, Time};
use plimsoll_planner::Report;

use super::{Event, Inside, Record, TemplateNode};
use crate::{Manifest, Scenario, Step, WorkloadName};

pub(crate) struct Scene {
    store: Store,
    deployments: BTreeSet<WorkloadName>,
    pub groups: BTreeMap<String, GroupState>,
    /// By node name, those that have gone included.
    pub instances: BTreeMap<String, InstanceState>,
    pub ends: BTreeMap<WorkloadName, PodEnds>,
    pub calls: BTreeMap<String, u64>,
    /// Every Kubernetes Event, and every condition that a ProvisioningRequest has had.
    pub said: BTreeSet<String>,
    /// The last Event by which Plimsoll explained a pod.
    pub explained: BTreeMap<ObjectKey, String>,
    pub report: Option<Arc<Report>>,
    /// When Plimsoll last resized a group, terminated an instance or evicted a pod.
    pub last_acted: Time,
    /// Rises with every change to the cluster or to a group.
    pub changes: usize,
}

#[derive(Default)]
pub(crate) struct GroupState {
    pub min: u32,
    pub max: u32,
    pub desired: u32,
    pub highest_desired: u32,
    pub lowest_desired: u32,
    pub scale_ups: u64,
    pub bought: u64,
    pub launched: u64,
    pub removed: u64,
    pub ended_by_cloud: u64,
    pub template_nodes: Arc<[TemplateNode]>,
}

pub(crate) struct InstanceState {
    pub group: String,
    pub zone: String,
    pub weight: u32,
    pub launched: Time,
    pub leaving: Option<Chooser>,
}

/// How a workload's pods have ended.
#[derive(Clone, Copy, Default)]
pub(crate) struct PodEnds {
    pub succeeded: u64,
    pub evicted: u64,
    pub lost: u64,
}

impl Scene {
    pub fn new(scenario: &Scenario, origin: Time) -> Self {
        let deployments = scenario
            .manifests()
            .filter(|manifest| manifest.kind() == "Deployment");
        Self::knowing(deployments.filter_map(Manifest::workload).collect(), origin)
    }

    /// As it was before anything happened.
    pub fn emptied(&self, origin: Time) -> Self {
        Self::knowing(self.deployments.clone(), origin)
    }

    fn knowing(deployments: BTreeSet<WorkloadName>, origin: Time) -> Self {
        Self {
            store: Store::default(),
            deployments,
            groups: BTreeMap::new(),
            instances: BTreeMap::new(),
            ends: BTreeMap::new(),
            calls: BTreeMap::new(),
            said: BTreeSet::new(),
            explained: BTreeMap::new(),
            report: None,
            last_acted: origin,
            changes: 0,
        }
    }

    pub fn cluster(&self) -> &Cluster {
        self.store.cluster()
    }

    pub fn details(&self) -> &ClusterDetails {
        self.store.details()
    }

    pub fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.cluster().pods.values().map(|pod| &**pod)
    }

    pub fn pods_on<'s>(&'s self, node: &'s str) -> impl Iterator<Item = &'s Pod> {
        self.pods()
            .filter(move |pod| pod.node().is_some_and(|name| name == node))
    }

    /// The instances that fill a group's desired capacity, with their nodes' names.
    pub fn active<'s>(
        &'s self,
        group: &'s str,
    ) -> impl Iterator<Item = (&'s String, &'s InstanceState)> {
        self.instances
            .iter()
            .filter(move |(_, it)| it.group == group && it.leaving.is_none())
    }

    /// The name of the workload that a pod belongs to, in the pod's namespace.
    pub fn workload_of<'p>(&self, pod: &'p Pod) -> &'p str {
        let Some(owner) = &pod.policy.owner else {
            return &pod.key.name;
        };
        let is_deployment = |name: &str| {
            self.deployments
                .iter()
                .any(|it| it.name == name && pod.key.namespace == it.namespace.as_str())
        };
        match owner.name.rsplit_once('-') {
            Some((stem, _)) if owner.kind == OwnerKind::ReplicaSet && is_deployment(stem) => stem,
            _ => &owner.name,
        }
    }

    pub fn apply(&mut self, record: &Record) {
        match &record.event {
            Event::Group {
                name,
                min,
                max,
                desired,
            } => {
                let group = self.groups.entry(name.clone()).or_default();
                (group.min, group.max) = (*min, *max);
                (group.desired, group.highest_desired, group.lowest_desired) =
                    (*desired, *desired, *desired);
            }
            Event::TemplateNodes { group, nodes } => {
                self.group(group).template_nodes = nodes.clone()
            }
            Event::Step(step) => {
                if let Step::Cloud(CloudEvent::SetLimits { group, min, max }) = &**step {
                    let group = self.group(group);
                    (group.min, group.max) = (min.unwrap_or(group.min), max.unwrap_or(group.max));
                }
            }
            Event::Cloud(fact) => self.apply_fact(record.at, fact),
            Event::Cluster(change) => self.apply_change(change),
            Event::Evicted(pod) => {
                self.last_acted = record.at;
                self.count_end(pod, |ends| ends.evicted += 1);
            }
            Event::Succeeded(pod) => self.count_end(pod, |ends| ends.succeeded += 1),
            Event::Said { pod, text } => {
                let reason = text.split(':').next();
                if let (Some(pod), Some("TriggeredScaleUp" | "NotTriggerScaleUp")) = (pod, reason) {
                    self.explained.insert(pod.clone(), text.clone());
                }
                self.said.insert(text.clone());
            }
            Event::Inside(Inside::Reported(report)) => self.report = Some(report.clone()),
            Event::Running(false) => self.report = None,
            Event::Running(true) | Event::Missed(_) | Event::Inside(_) => {}
            Event::Fault(_) | Event::Struck(_) => {}
        }
    }

    fn group(&mut self, name: &str) -> &mut GroupState {
        self.changes += 1;
        self.groups.entry(name.into()).or_default()
    }

    fn apply_change(&mut self, change: &Change) {
        if let Change::Delete(Kind::Node, node) = change {
            let lost = self
                .pods_on(&node.name)
                .filter(|pod| pod.policy.role == PodRole::Workload);
            for pod in lost.map(|pod| pod.key.clone()).collect::<Vec<_>>() {
                self.count_end(&pod, |ends| ends.lost += 1);
            }
        }
        if let Change::Upsert(_, key, Object::ProvisioningRequest(request)) = change {
            self.said.extend(request.conditions.iter().map(|it| {
                let status = if it.status { "True" } else { "False" };
                format!("{key} {:?}={status} {}: {}", it.kind, it.reason, it.message)
            }));
        }
        self.changes += 1;
        self.store.apply(change.clone());
    }

    fn count_end(&mut self, pod: &ObjectKey, count: impl FnOnce(&mut PodEnds)) {
        if let Some(pod) = self.cluster().pods.get(pod) {
            let name = WorkloadName {
                namespace: pod.key.namespace.to_string(),
                name: self.workload_of(pod).into(),
            };
            count(self.ends.entry(name).or_default());
        }
    }

    fn apply_fact(&mut self, at: Time, fact: &Fact) {
        match fact {
            Fact::Call { action, .. } => *self.calls.entry(action.clone()).or_default() += 1,
            Fact::DesiredWritten {
                group,
                from,
                to,
                by,
            } => {
                if by.is_client() {
                    self.last_acted = at;
                }
                let group = self.group(group);
                group.desired = *to;
                group.highest_desired = group.highest_desired.max(*to);
                group.lowest_desired = group.lowest_desired.min(*to);
                if by.is_client() && to > from {
                    group.scale_ups += 1;
                    group.bought += u64::from(to - from);
                }
            }
            Fact::Launched {
                group,
                node,
                zone,
                weight,
                cause,
                ..
            } => {
                self.group(group).launched += u64::from(*cause != LaunchCause::Initial);
                let instance = InstanceState {
                    group: group.clone(),
                    zone: zone.clone(),
                    weight: *weight,
                    launched: at,
                    leaving: None,
                };
                self.instances.insert(node.clone(), instance);
            }
            Fact::Terminating {
                group,
                node,
                chosen_by,
                ..
            } => {
                if let Chooser::Client { .. } = chosen_by {
                    self.last_acted = at;
                    self.group(group).removed += 1;
                } else {
                    self.group(group).ended_by_cloud += 1;
                }
                if let Some(instance) = self.instances.get_mut(node) {
                    instance.leaving = Some(*chosen_by);
                }
            }
            Fact::DesiredRead { .. }
            | Fact::LaunchFailed { .. }
            | Fact::TerminatedAgain { .. }
            | Fact::Terminated { .. } => {}
        }
    }
}
