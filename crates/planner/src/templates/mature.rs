//! A young node as it will be once its drivers, plugins and add-ons have caught up.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use plimsoll_model::{
    CsiDriver, DevicePool, Name, Node, Pod, PodSpec, Taint, Time, Unmodelled, keys,
};
use plimsoll_simulator::{NodeId, Simulation};
use rustc_hash::FxHashSet;

use super::{GroupTemplates, Startup, TemplateNode, learned::comes_in_steps, sample::Age};
use crate::{context::Context, member::Phase, settings::TaintSettings};

/// What the pods that need a node ask of one. A Ready node is not waited on for anything else.
#[derive(Default)]
pub(crate) struct Wanted {
    resources: BTreeSet<Name>,
    labels: BTreeSet<Name>,
    /// Those of them that some group should have had, and has been seen not to.
    missing_elsewhere: BTreeSet<Name>,
    /// A volume may ask for any label or CSI driver.
    volumes: bool,
    /// A claim may ask for the devices of any driver.
    devices: bool,
}

impl Wanted {
    /// `None` if there is no pod.
    pub fn of<'p>(
        ctx: &Context<'p>,
        pods: impl Iterator<Item = &'p Pod>,
        templates: &[Arc<GroupTemplates>],
    ) -> Option<Self> {
        let (mut wanted, mut specs) = (Self::default(), FxHashSet::default());
        for pod in pods {
            wanted.volumes |= !pod.claims.is_empty();
            specs.insert(&pod.spec);
        }
        if specs.is_empty() {
            return None;
        }
        for spec in specs {
            (wanted.resources).extend(spec.requests.iter().map(|(name, _)| name.clone()));
            wanted.labels.extend(label_keys(spec).cloned());
            wanted.devices |= spec.unmodelled == Some(Unmodelled::ResourceClaims);
        }
        let objects = &ctx.cluster_details.devices;
        wanted.devices |= (wanted.resources.iter()).any(|it| objects.class_for(it).is_some());
        // A DaemonSet that follows a late label takes room too.
        let daemons = ctx.cluster.daemon_sets.values();
        (wanted.labels).extend(daemons.flat_map(|it| label_keys(&it.spec)).cloned());
        let is_missing = |key: &&Name| {
            templates.iter().any(|it| {
                it.predicted.labels.get(key).is_some()
                    && (it.zones.first()).is_some_and(|it| it.common.node.labels.get(key).is_none())
            })
        };
        wanted.missing_elsewhere = wanted.labels.iter().filter(is_missing).cloned().collect();
        Some(wanted)
    }
}

fn label_keys(spec: &PodSpec) -> impl Iterator<Item = &Name> {
    let terms = spec.node_affinity.iter().flat_map(|it| &it.0);
    let selectors = terms.map(|term| &term.labels).chain([&spec.node_selector]);
    let peers = spec.affinity.iter().chain(&spec.anti_affinity);
    (selectors.flat_map(|it| &it.0).map(|it| &it.key))
        .chain(peers.map(|term| &term.topology_key))
        .chain(spec.spread.iter().map(|it| &it.topology_key))
}

pub(crate) struct Maturing<'a> {
    pub taints: &'a TaintSettings,
    pub wanted: &'a Wanted,
    pub seen: &'a Startup,
    pub phase: Phase,
    pub startup: Duration,
    pub now: Time,
}

impl Maturing<'_> {
    /// `None` if the node already is all that is wanted of it.
    pub fn apply(
        &self,
        node: &Node,
        drivers: &[CsiDriver],
        expected: Option<&TemplateNode>,
    ) -> Option<TemplateNode> {
        let (age, _) = Age::of(node, self.phase, self.startup, self.now);
        if age == Age::Old {
            return None;
        }
        let mut mature = TemplateNode {
            node: Node {
                ready: true,
                ..node.clone()
            },
            drivers: drivers.to_vec(),
            details: Default::default(),
        };
        // A start-up taint need not be a well-known one, so any surprise gets time to go.
        let surprising = |taint: &Taint| {
            (age == Age::Fresh || self.seen.taints.contains(&taint.key))
                && !self.taints.is_passing(taint)
                && expected.is_some_and(|expected| !expected.node.taints.contains(taint))
        };
        mature
            .node
            .taints
            .retain(|taint| !self.taints.is_startup(taint) && !surprising(taint));
        if let Some(expected) = expected {
            self.complete(&mut mature, expected);
        }
        // Groups often share a wrong tag, and each would cost a pod the whole start-up time.
        let is_given_up = |key: &Name| {
            self.wanted.missing_elsewhere.contains(key)
                && node.labels.get(key).is_none()
                && !self.seen.labels.contains(key)
        };
        if age != Age::Fresh && self.wanted.missing_elsewhere.iter().any(is_given_up) {
            let labels = mature
                .node
                .labels
                .iter()
                .filter(|(key, _)| !is_given_up(key));
            mature.node.labels = labels.map(|(key, it)| (key.clone(), it.clone())).collect();
        }
        let matters = self.phase == Phase::Starting
            || self.wanted.volumes
            || mature.node.taints != node.taints
            || mature.node.allocatable != node.allocatable
            || (self.wanted.labels.iter())
                .any(|key| mature.node.labels.get(key) != node.labels.get(key));
        (matters && (mature.node != *node || mature.drivers != drivers)).then_some(mature)
    }

    /// The pools that the node's drivers have yet to publish, if a pod may be waiting for them.
    pub fn missing_pools(
        &self,
        ctx: &Context<'_>,
        sim: &Simulation<'_>,
        (id, node): (NodeId, &Node),
        expected: Option<&TemplateNode>,
    ) -> Vec<Arc<DevicePool>> {
        let age = || Age::of(node, self.phase, self.startup, self.now).0;
        let Some(expected) = expected.filter(|_| self.wanted.devices && age() < Age::Old) else {
            return Vec::new();
        };
        let is_missing = |pool: &&Arc<DevicePool>| {
            // A device plugin that has taken the devices leaves none to the driver.
            let has_plugin = (node.allocatable.iter()).any(|(resource, _)| {
                let is_nvidia =
                    resource == keys::NVIDIA_GPU && pool.driver == keys::NVIDIA_DRA_DRIVER;
                (is_nvidia && age() > Age::Fresh)
                    || (ctx.cluster_details.devices).is_served_by(resource, &pool.driver)
            });
            !has_plugin
                && sim
                    .pools(id)
                    .all(|it| it.driver != pool.driver || it.devices.is_empty())
        };
        expected
            .details
            .pools
            .iter()
            .filter(is_missing)
            .cloned()
            .collect()
    }

    /// What the node is learned to lack for good is no longer in `expected`.
    fn complete(&self, mature: &mut TemplateNode, expected: &TemplateNode) {
        let real = mature
            .node
            .labels
            .iter()
            .filter(|(key, _)| {
                !self.seen.labels.contains(*key) || expected.node.labels.get(key).is_none()
            })
            .map(|(key, value)| (key.clone(), value.clone()));
        mature.node.labels = expected.node.labels.with(real);
        let unreported = mature.node.allocatable.is_empty();
        for (resource, amount) in expected.node.allocatable.iter() {
            let reported = mature.node.allocatable.get(resource);
            if (reported.is_zero() || comes_in_steps(resource) && reported < amount)
                && (unreported || self.wanted.resources.contains(resource))
            {
                mature.node.allocatable.set(resource, amount);
            }
        }
        for driver in &expected.drivers {
            if mature.drivers.iter().all(|real| real.name != driver.name) {
                mature.drivers.push(driver.clone());
            }
        }
    }
}
