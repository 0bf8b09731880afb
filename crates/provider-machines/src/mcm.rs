//! Gardener's machine-controller-manager.

use std::collections::BTreeMap;

use plimsoll_model::{
    Conventions, FailureKind, GroupId, GroupOptions, LaunchFailure, Problem, Source, keys,
};
use serde_json::Value;

use crate::{
    OptionError,
    dialect::{Admitted, CLOUD_STATUS_TAINTS, CLOUD_ZONE_LABELS, ClassRef, Dialect, Kind, Phase},
    facts::{self, Facts},
    json::Object,
};

const GROUP: &str = "machine.sapcloud.io";
/// The Machines of lowest priority go first. The default is 3.
const PRIORITY: &str = "machinepriority.machine.sapcloud.io";

/// The groups that were named, by namespace and name.
pub(crate) struct Mcm(BTreeMap<(String, String), Admitted>);

impl Mcm {
    pub fn new(nodes: &[String]) -> Result<Self, OptionError> {
        let read = |spec: &str| {
            let [min, max, id] = spec.splitn(3, ':').collect::<Vec<_>>().try_into().ok()?;
            let (namespace, name) = id
                .split_once('.')
                .filter(|(namespace, name)| !namespace.is_empty() && !name.is_empty())?;
            let admitted = Admitted {
                id: id.into(),
                min: min.parse().ok()?,
                max: max.parse().ok()?,
            };
            (admitted.min <= admitted.max).then(|| ((namespace.into(), name.into()), admitted))
        };
        let bad = |spec| {
            OptionError::new(
                "nodes",
                spec,
                "expected MIN:MAX:NAMESPACE.NAME, with MIN at most MAX",
            )
        };
        nodes
            .iter()
            .map(|spec| read(spec).ok_or_else(|| bad(spec)))
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

impl Dialect for Mcm {
    fn api_group(&self) -> &str {
        GROUP
    }

    fn namespaces(&self) -> Option<Vec<&str>> {
        Some(
            self.0
                .keys()
                .map(|(namespace, _)| namespace.as_str())
                .collect(),
        )
    }

    fn admit(&self, kind: Kind, scalable: &Value) -> Result<Option<Admitted>, Problem> {
        let named = self
            .0
            .get(&(scalable.namespace().into(), scalable.name().into()));
        Ok(named.filter(|_| kind == Kind::MachineDeployment).cloned())
    }

    fn expected(&self) -> Vec<GroupId> {
        self.0.values().map(|named| named.id.clone()).collect()
    }

    fn launch_fields(&self) -> &'static [&'static str] {
        &[
            "/spec/template/spec/class/name",
            "/spec/template/spec/nodeTemplate/metadata/labels",
            "/spec/template/spec/nodeTemplate/spec/taints",
        ]
    }

    fn class(&self, scalable: &Value) -> Option<ClassRef> {
        Some(ClassRef {
            group: GROUP.into(),
            version: None,
            plural: "machineclasses".into(),
            namespace: scalable.namespace().into(),
            name: scalable.text("/spec/template/spec/class/name")?.into(),
        })
    }

    fn predict(&self, scalable: &Value, class: &Value, facts: &mut Facts) {
        let machine = class.at("/nodeTemplate");
        for (name, amount) in machine
            .pairs("/capacity")
            .chain(machine.pairs("/virtualCapacity"))
        {
            facts.resource(
                if name == "gpu" {
                    keys::NVIDIA_GPU
                } else {
                    name
                },
                amount,
                Source::MachineType,
            );
        }
        for (key, field) in [
            (keys::INSTANCE_TYPE, "/instanceType"),
            (keys::BETA_INSTANCE_TYPE, "/instanceType"),
            (keys::ARCH, "/architecture"),
            (keys::REGION, "/region"),
            (keys::ZONE, "/zone"),
        ] {
            let value = machine.text(field).filter(|value| *value != "no-zone");
            value
                .into_iter()
                .for_each(|value| facts.label(key, value, Source::MachineType));
        }
        let node = scalable.at("/spec/template/spec/nodeTemplate");
        node.strings("/metadata/labels")
            .for_each(|(key, value)| facts.label(key, value, Source::Group));
        node.items("/spec/taints")
            .iter()
            .for_each(|taint| facts.taint_object(taint, Source::Group));
    }

    fn options(&self, scalable: &Value, problems: &mut Vec<Problem>) -> GroupOptions {
        facts::options(
            scalable,
            |flag| format!("autoscaler.gardener.cloud/{flag}"),
            problems,
        )
    }

    fn is_paused(&self, scalable: &Value) -> bool {
        scalable.at("/metadata/labels/freeze") == "True"
    }

    fn phase(&self, machine: &Value) -> Phase {
        let last = machine.at("/status/lastOperation");
        match machine.text("/status/currentStatus/phase") {
            _ if machine
                .text("/status/currentStatus/preserveExpiryTime")
                .is_some() =>
            {
                Phase::Held
            }
            // The controller replaces a failed Machine by itself.
            Some("Terminating" | "Failed") => Phase::Leaving,
            Some("CrashLoopBackOff") => Phase::Failing(LaunchFailure {
                at: last.time("/lastUpdateTime").unwrap_or_default(),
                kind: if last.at("/errorCode") == "ResourceExhausted" {
                    FailureKind::Capacity
                } else {
                    FailureKind::Other
                },
                zone: None,
                message: last
                    .text("/description")
                    .unwrap_or("the machine could not be created")
                    .into(),
            }),
            None | Some("Pending" | "Available") => Phase::Starting,
            Some("Running" | "Unknown") => Phase::Running,
            Some(_) => Phase::Held,
        }
    }

    /// On some clouds a Machine's provider id is not written as its node's is.
    fn node_name<'m>(&self, machine: &'m Value) -> Option<&'m str> {
        machine.text("/metadata/labels/node")
    }

    fn triggered_controller(&self) -> Option<&'static str> {
        Some("machine-controller-manager")
    }

    fn mark(&self) -> (&str, &'static str) {
        (PRIORITY, "1")
    }

    fn counts_as_mark(&self, value: &str) -> bool {
        value.parse::<i64>().is_ok_and(|priority| priority <= 1)
    }

    fn conventions(&self) -> Conventions {
        Conventions {
            declare_label: "give the worker pool the label {key}={value}",
            declare_resource: "add {key}: {value} to the worker pool's nodeTemplate capacity",
            resource_advice: &[],
            per_node_labels: &["node.gardener.cloud/machine-name"],
            balancing_ignored_labels: CLOUD_ZONE_LABELS,
            startup_taints: &[
                "node.gardener.cloud/critical-components-not-ready",
                "node.machine.sapcloud.io/instance-not-ready",
            ],
            status_taints: CLOUD_STATUS_TAINTS,
            accelerator_label: Some("gardener.cloud/accelerator"),
        }
    }
}
