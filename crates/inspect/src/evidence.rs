//! What lies behind a hindrance: what the pod wants, what the node would have, and the fix.

use std::collections::BTreeSet;

use plimsoll_model::{
    Conventions, Hindrance, Name, Quantity, Refusal, Requirement, Setback, Source, Template, Test,
    keys,
};
use plimsoll_planner::GroupReport;
use serde::Serialize;

use crate::text::{amount, joined};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Evidence {
    pub hindrance: Hindrance,
    pub wants: Option<String>,
    pub has: Option<String>,
    pub source: Option<Source>,
    pub fix: String,
}

/// Labels that the machine or its image decides, and that no declaration can make true.
const INHERENT: [&str; 6] = [
    keys::OS,
    keys::BETA_OS,
    keys::ARCH,
    keys::BETA_ARCH,
    keys::INSTANCE_TYPE,
    keys::BETA_INSTANCE_TYPE,
];

pub(crate) struct Explainer<'a> {
    pub group: &'a GroupReport,
    /// The template of the zone that comes closest.
    pub template: &'a Template,
    pub conventions: &'a Conventions,
}

impl Explainer<'_> {
    pub fn explain(&self, hindrance: Hindrance) -> Evidence {
        let plain = |has: Option<String>, fix: &str| Evidence {
            hindrance: hindrance.clone(),
            wants: None,
            has,
            source: None,
            fix: fix.into(),
        };
        match &hindrance {
            Hindrance::Unfit { refusal } => self.refusal(
                refusal,
                plain(
                    None,
                    "loosen the pod's constraints, or add a group that meets them",
                ),
            ),
            Hindrance::NoTemplate => {
                let problem = self.group.problems.first();
                plain(
                    problem.map(|problem| problem.message.clone()),
                    problem.map_or(
                        "start one node by hand, so that it can be learned from",
                        |problem| &problem.fix,
                    ),
                )
            }
            Hindrance::AtMax { max } => plain(
                Some(format!("{} desired", self.group.desired)),
                &format!("raise the group's maximum above {max}"),
            ),
            Hindrance::ClusterLimit { limit } => {
                plain(None, &format!("raise {}", limit_flag(*limit)))
            }
            Hindrance::GpuLimit { .. } => plain(None, "raise --gpu-total"),
            Hindrance::BackedOff { until, cause } => {
                plain(Some(format!("until {until}, {cause}")), setback_fix(cause))
            }
            Hindrance::Unfilled { units } => plain(
                Some(format!("{units} desired and never launched")),
                "wait for the cloud, which is still trying, or add a group to fall back on",
            ),
            Hindrance::Unhealthy => plain(
                Some(format!(
                    "{} unready",
                    self.group.counts.unready + self.group.counts.long_unregistered
                )),
                "fix or remove its unready nodes",
            ),
            Hindrance::LaunchesSuspended => plain(None, "resume launches in the group"),
            Hindrance::ZoneOutOfReach { zone, .. } => plain(
                None,
                &format!(
                    "add a group for {zone} alone, or raise the group's maximum or --max-zone-misses"
                ),
            ),
            Hindrance::OnTrial => plain(None, "wait for the nodes that are starting"),
            Hindrance::SomeTypesOnly { fitting } => plain(
                None,
                &format!("add a group that launches only {}", joined(fitting)),
            ),
            _ => plain(
                None,
                "compare the pod's FailedScheduling event with the group's idle node",
            ),
        }
    }

    fn refusal(&self, refusal: &Refusal, plain: Evidence) -> Evidence {
        match refusal {
            Refusal::NodeAffinity { unmet: Some(unmet) }
            | Refusal::VolumeNodeAffinity { unmet: Some(unmet) }
            | Refusal::NoVolumeToBind { unmet: Some(unmet) }
            | Refusal::VolumeZone { unmet } => self.label(unmet, plain),
            Refusal::SpreadLabelMissing { topology_key } => self.label(
                &Requirement {
                    key: topology_key.clone(),
                    test: Test::Exists,
                },
                plain,
            ),
            Refusal::Insufficient {
                resource,
                wanted,
                free,
            } => self.resource(resource, *wanted, *free, plain),
            Refusal::Taint { taint } => Evidence {
                has: Some(format!("taint {taint}")),
                source: self
                    .template
                    .taints
                    .iter()
                    .find(|fact| fact.value == *taint)
                    .map(|fact| fact.source),
                fix: format!(
                    "if the pod belongs here, give it a toleration for {}",
                    taint.key
                ),
                ..plain
            },
            Refusal::AttachLimit { driver, limit } => Evidence {
                has: Some(format!("room for {limit} volumes of {driver}")),
                source: self
                    .template
                    .attach_limits
                    .get(driver)
                    .map(|fact| fact.source),
                fix: "use fewer volumes, or an instance type that attaches more".into(),
                ..plain
            },
            Refusal::NoDevices { class } => Evidence {
                wants: Some(format!("devices of class {class}")),
                fix: "loosen the claim, or use a group whose nodes publish such devices; \
                      if this group's do, declare them on it or start one node by hand"
                    .into(),
                ..plain
            },
            Refusal::DeviceSelector { .. } => Evidence {
                fix: "correct the selector, or declare on the group what it reads".into(),
                ..plain
            },
            Refusal::NodeFeature { feature } => Evidence {
                wants: Some(format!("the declared feature {feature}")),
                fix: "use a group whose kubelets declare it".into(),
                ..plain
            },
            Refusal::HostPort { port } => Evidence {
                wants: Some(format!("host port {}", port.port)),
                fix: "use a port that no DaemonSet holds".into(),
                ..plain
            },
            Refusal::Spread { topology_key }
            | Refusal::PodAffinity { topology_key }
            | Refusal::PodAntiAffinity { topology_key }
            | Refusal::ExistingAntiAffinity { topology_key } => Evidence {
                wants: Some(format!("another {topology_key}")),
                has: self.values(topology_key),
                ..plain
            },
            _ => plain,
        }
    }

    /// The label's values over all the group's zones.
    fn values(&self, key: &Name) -> Option<String> {
        let values: BTreeSet<_> = self
            .group
            .templates
            .iter()
            .filter_map(|zone| zone.template.labels.get(key))
            .map(|fact| &fact.value)
            .collect();
        (!values.is_empty()).then(|| joined(values))
    }

    fn label(&self, unmet: &Requirement, plain: Evidence) -> Evidence {
        let (key, fact) = (&unmet.key, self.template.labels.get(&unmet.key));
        let wanted = match &unmet.test {
            Test::In(values) => values.first().map_or("VALUE", Name::as_str),
            _ => "VALUE",
        };
        let is_zone = |value: &Name| {
            self.group
                .templates
                .iter()
                .any(|zone| zone.zone.as_ref() == Some(value))
        };
        let fix = match fact {
            Some(fact) if is_zone(&fact.value) => {
                format!("add {wanted} to this group's zones, or add a group there")
            }
            _ if INHERENT.contains(&key.as_str()) => {
                format!("use a group whose nodes have {unmet}")
            }
            // The label is set already, on purpose, to something else.
            Some(fact) if fact.source >= Source::UserData => {
                format!("use a group whose nodes have {unmet}")
            }
            _ if !matches!(unmet.test, Test::In(_) | Test::Exists) => {
                format!("use a group whose nodes have {unmet}")
            }
            _ => declare(self.conventions.declare_label, key, wanted),
        };
        let has = self.values(key).unwrap_or_else(|| "no such label".into());
        Evidence {
            wants: Some(unmet.to_string()),
            has: Some(has),
            source: fact.map(|fact| fact.source),
            fix,
            ..plain
        }
    }

    fn resource(
        &self,
        resource: &Name,
        wanted: Quantity,
        free: Quantity,
        plain: Evidence,
    ) -> Evidence {
        let (fact, show) = (self.template.allocatable.get(resource), |quantity| {
            amount(resource, quantity)
        });
        let (has, fix) = match fact {
            None => {
                let mut advice = self.conventions.resource_advice.iter();
                let fix = match advice.find(|(name, _)| resource == *name) {
                    Some((_, fix)) => (*fix).into(),
                    None if resource == keys::NVIDIA_GPU => {
                        "use a group whose instance type has a GPU".into()
                    }
                    // No tag makes a device, unless it is another name for one that is there.
                    None if keys::is_accelerator(resource)
                        && !self
                            .template
                            .allocatable
                            .values()
                            .any(|(name, _)| keys::is_accelerator(name)) =>
                    {
                        format!("use a group whose instance type has {resource}")
                    }
                    None => declare(self.conventions.declare_resource, resource, "AMOUNT"),
                };
                ("none".into(), fix)
            }
            Some(fact) if fact.value.is_zero() && fact.source == Source::Learned => (
                "none, though it was predicted".into(),
                format!("run the plugin or controller that gives nodes {resource}"),
            ),
            Some(fact) => {
                let daemons = if free < fact.value {
                    format!(", of which DaemonSets leave {}", show(free))
                } else {
                    String::new()
                };
                (
                    format!("{}{daemons}", show(fact.value)),
                    format!(
                        "request at most {}, or add a group with larger nodes",
                        show(free.max(Quantity::ZERO))
                    ),
                )
            }
        };
        Evidence {
            wants: Some(format!("{} of {resource}", show(wanted))),
            has: Some(has),
            source: fact.map(|fact| fact.source),
            fix,
            ..plain
        }
    }
}

fn declare(how: &str, key: &str, value: &str) -> String {
    let how = if how.is_empty() {
        "declare {key}={value} on the group"
    } else {
        how
    };
    format!(
        "if its nodes really get it, {}",
        how.replace("{key}", key).replace("{value}", value)
    )
}

fn limit_flag(limit: plimsoll_model::ClusterLimit) -> &'static str {
    use plimsoll_model::ClusterLimit::{Cpu, Memory, Nodes};
    match limit {
        Nodes => "--max-nodes-total",
        Cpu => "--cores-total",
        Memory => "--memory-total",
    }
}

pub(crate) fn setback_fix(cause: &Setback) -> &'static str {
    use plimsoll_model::FailureKind::{Capacity, Quota, Subnet};
    match cause {
        Setback::LaunchFailed { failure } => match failure.kind {
            Capacity => "add instance types or zones to the group, or add a group to fall back on",
            Quota => "raise the account's quota",
            Subnet => "free addresses in the subnet, or add one",
            _ => "fix what the message names in the group's launch configuration",
        },
        Setback::NotRegistering => {
            "read the kubelet's log on one of its instances; check its user data, node role and route to the API server"
        }
        Setback::NotStarting => {
            "describe one of its new nodes; its network plugin or a start-up taint is stuck"
        }
        Setback::WriteRefused { .. } => {
            "fix what the message names; `plimsoll doctor` checks permissions"
        }
        Setback::ZoneMissed => "use one group for each zone",
        _ => "look at the group's recent activity in the cloud",
    }
}
