//! Turns node groups into groups of the fake account.
//!
//! Tags carry what was predicted, whatever its source had been. What boots is what the group's
//! real nodes have in common or, where it has none, the prediction.

use std::{collections::BTreeMap, sync::Arc};

use plimsoll_fake_asg::{CloudEvent, FailureCause, Moment, Shortage, spec::*};
use plimsoll_model::{
    FailureKind, GoDuration, Group, Instance, Machine, Price, Source, Template, keys,
};
use serde_json::Value;

use super::{Draft, nodes::Nodes, trim::text};

const TAG: &str = "k8s.io/cluster-autoscaler/node-template";
const HEAVIEST_WEIGHT: u32 = 999;
/// Of the On-Demand price, as both the AWS provider and the fake have it.
const SPOT_SHARE: f64 = 0.35;

pub fn write(group: &Group, all: &[Arc<Group>], nodes: &Nodes, draft: &mut Draft) {
    let (name, machines) = (group.id.as_str(), &group.launch.machines);
    let zones: Vec<_> = group
        .launch
        .zones
        .iter()
        .map(|zone| zone.name.to_string())
        .collect();
    let mut joined: Vec<_> = group
        .active()
        .filter_map(|instance| Some((instance, nodes.of(instance)?)))
        .collect();
    joined.sort_by_key(|(_, node)| {
        (
            text(&node["metadata"]["creationTimestamp"]),
            text(&node["metadata"]["name"]),
        )
    });
    let machine_of = |instance: &Instance| {
        machines
            .iter()
            .find(|machine| instance.machine_type.as_ref() == Some(&machine.machine_type))
    };
    let mut instances = Vec::new();
    let mut filled = 0;
    for ((instance, node), number) in joined.iter().zip(1..) {
        let machine = machine_of(instance).unwrap_or(&machines[0]);
        filled += machine.weight;
        draft.node_names.insert(
            text(&node["metadata"]["name"]).into(),
            node_name(name, number),
        );
        instances.push(InitialInstance {
            zone: instance
                .zone
                .as_ref()
                .map(ToString::to_string)
                .filter(|zone| zones.contains(zone)),
            instance_type: Some(machine.machine_type.to_string()),
            launch_template_version: (!is_current(instance, group)
                || machine_of(instance).is_none())
            .then_some(1),
            protected_from_scale_in: instance.protected,
        });
    }
    let mut launch = launch_spec(group, &joined, nodes);
    let on_demand = on_demand_percent(machines);
    let is_nearer_spot = |machine: &Machine| {
        let prices = machine.price.zip(on_demand_price(machine, all));
        prices.is_some_and(|(own, full)| own.dollars() < full * (1.0 + SPOT_SHARE) / 2.0)
    };
    launch.spot = on_demand.map_or_else(|| machines.iter().all(is_nearer_spot), |it| it == 0);
    let is_mixed_market = on_demand.is_some_and(|percent| (1..100).contains(&percent));
    let versions = 1 + usize::from(
        instances
            .iter()
            .any(|instance| instance.launch_template_version.is_some()),
    );
    let by_memory = machines
        .iter()
        .any(|machine| machine.weight > HEAVIEST_WEIGHT);
    let weighted = !by_memory && machines.iter().any(|machine| machine.weight > 1);
    let overrides = machines.iter().map(|machine| Override {
        instance_type: Some(machine.machine_type.to_string()),
        weighted_capacity: weighted.then_some(machine.weight),
        ..Override::default()
    });
    let spec = GroupSpec {
        min: group.min.min(filled),
        max: group.max.max(filled),
        desired: Some(filled),
        tags: tags(group),
        launch_template: Some(TemplateRef::Inline(Versions(vec![launch; versions]))),
        mixed_instances_policy: (machines.len() > 1 || weighted || is_mixed_market).then(|| {
            MixedInstancesPolicy {
                overrides: overrides.collect(),
                on_demand_percentage_above_base_capacity: on_demand.unwrap_or(100),
                ..Default::default()
            }
        }),
        desired_capacity_type: if by_memory {
            CapacityUnit::MemoryMib
        } else {
            CapacityUnit::Units
        },
        instances,
        suspended_processes: suspended(group),
        zones,
        ..GroupSpec::default()
    };
    draft.events.extend(demand(group, filled));
    let account = &mut draft.scenario.aws;
    if let Some(region) = group
        .launch
        .zones
        .iter()
        .find_map(|zone| zone.labels.get(keys::REGION))
    {
        account.region = region.value.to_string();
    }
    account.zones.extend(spec.zones.iter().cloned());
    account.zones.sort();
    account.zones.dedup();
    for machine in machines {
        let spec = (account
            .instance_types
            .entry(machine.machine_type.to_string()))
        .or_insert_with(|| instance_type(machine));
        spec.hourly_price = on_demand_price(machine, all).unwrap_or(spec.hourly_price);
    }
    account.groups.insert(name.into(), spec);
}

/// The fake has one price for a type. Where a tag or AWS gave others than the table's, it is the highest.
fn on_demand_price(machine: &Machine, groups: &[Arc<Group>]) -> Option<f64> {
    let implied = |group: &Arc<Group>| {
        let machines = &group.launch.machines;
        let same = (machines.iter()).find(|it| it.machine_type == machine.machine_type)?;
        match on_demand_percent(machines) {
            Some(_) => Some(listed(same)?.hourly_price),
            None => same.price.map(Price::dollars),
        }
    };
    groups.iter().filter_map(implied).reduce(f64::max)
}

/// The share of On-Demand instances that gives these machines their prices, if there is one.
fn on_demand_percent(machines: &[Machine]) -> Option<u32> {
    let percent = |machine: &Machine| {
        let share = machine.price?.dollars() / listed(machine)?.hourly_price;
        let exact = (share - SPOT_SHARE) / (1.0 - SPOT_SHARE) * 100.0;
        ((exact - exact.round()).abs() < 0.05 && (-0.5..100.5).contains(&exact))
            .then_some(exact.round() as u32)
    };
    let first = percent(machines.first()?)?;
    machines
        .iter()
        .all(|it| percent(it) == Some(first))
        .then_some(first)
}

fn listed(machine: &Machine) -> Option<InstanceTypeSpec> {
    crate::alternative::instance_type(&CloudSpec::default(), &machine.machine_type)
}

fn is_current(instance: &Instance, group: &Group) -> bool {
    instance.launch.as_ref() == Some(&group.launch.id)
}

fn suspended(group: &Group) -> Vec<Process> {
    let conditions = group.conditions;
    let processes = [
        (Process::Launch, conditions.launches_suspended),
        (Process::Terminate, conditions.terminations_suspended),
        (Process::AzRebalance, !conditions.rebalances_zones),
    ];
    processes
        .into_iter()
        .filter(|(_, suspended)| *suspended)
        .map(|(process, _)| process)
        .collect()
}

/// Asks again for what had no node yet. If launches were failing, they go on failing.
fn demand(group: &Group, filled: u32) -> Vec<CloudEvent> {
    let name = group.id.to_string();
    let mut events = Vec::new();
    if let Some(failure) = group.failures.last().filter(|_| group.unfilled() > 0) {
        let cause = match failure.kind {
            FailureKind::Capacity => FailureCause::Capacity,
            FailureKind::Quota => FailureCause::Quota,
            FailureKind::Subnet => FailureCause::SubnetFull,
            FailureKind::Configuration | FailureKind::Other => FailureCause::Configuration,
        };
        events.push(CloudEvent::NoCapacity(Shortage {
            group: Some(name.clone()),
            cause,
            ..Shortage::default()
        }));
    }
    if group.desired > filled {
        events.push(CloudEvent::SetDesired {
            group: name.clone(),
            to: Some(group.desired),
            by: None,
            when: Moment::Now,
        });
    }
    if group.min > filled {
        events.push(CloudEvent::SetLimits {
            group: name,
            min: Some(group.min),
            max: None,
        });
    }
    events
}

fn has_label(template: &Template, key: &str, value: &str) -> bool {
    template
        .labels
        .get(key)
        .is_some_and(|fact| fact.value == value)
}

fn instance_type(machine: &Machine) -> InstanceTypeSpec {
    let template = &machine.template;
    let count = |name: &str| {
        template
            .capacity
            .get(name)
            .map_or(0, |fact| fact.value.units())
    };
    let number = |count: i64| u32::try_from(count).unwrap_or(u32::MAX);
    let addresses = count("vpc.amazonaws.com/PrivateIPv4Address");
    let stock = listed(machine).unwrap_or_default();
    InstanceTypeSpec {
        vcpus: number(count(keys::CPU)).max(1),
        memory_mib: number(count(keys::MEMORY) >> 20).max(512),
        architecture: if has_label(template, keys::ARCH, "arm64") {
            Architecture::Arm64
        } else {
            Architecture::X86_64
        },
        // One interface with as many addresses as give the same pod limit.
        enis: 1,
        ips_per_eni: number(if addresses > 0 {
            addresses + 1
        } else {
            count(keys::PODS) - 1
        })
        .clamp(1, 1000),
        gpus: if stock.gpus > 0 {
            stock.gpus
        } else {
            number(count(keys::NVIDIA_GPU))
        },
        ebs_attachments: template
            .attach_limits
            .values()
            .next()
            .map_or(stock.ebs_attachments, |(_, limit)| limit + 1),
        ..stock
    }
}

fn launch_spec(group: &Group, joined: &[(&Instance, &Value)], nodes: &Nodes) -> LaunchSpec {
    let first = &group.launch.machines[0];
    let booted = group.launch.machines.iter().map(|machine| {
        let alike = joined.iter().filter(|(instance, _)| {
            is_current(instance, group)
                && instance.machine_type.as_ref() == Some(&machine.machine_type)
        });
        let alike: Vec<_> = alike.map(|(_, node)| *node).collect();
        (
            machine.machine_type.to_string(),
            nodes.booted(&machine.template, &alike),
        )
    });
    LaunchSpec {
        instance_type: Some(first.machine_type.to_string()),
        image: has_label(&first.template, keys::OS, "windows").then(|| "ami-windows".into()),
        node: NodeSpec {
            by_instance_type: booted.collect(),
            ..NodeSpec::default()
        },
        ..LaunchSpec::default()
    }
}

fn tags(group: &Group) -> BTreeMap<String, Text> {
    let machines = &group.launch.machines;
    let first = &machines[0].template;
    let mut tags = BTreeMap::new();
    let mut tag = |kind: &str, key: &str, value: String| {
        tags.insert(format!("{TAG}/{kind}/{key}"), Text(value))
    };
    for (key, fact) in first
        .labels
        .0
        .iter()
        .filter(|(_, fact)| fact.source >= Source::UserData)
    {
        if machines
            .iter()
            .all(|machine| has_label(&machine.template, key, &fact.value))
        {
            tag("label", key, fact.value.to_string());
        }
    }
    for taint in first.taints.iter().map(|fact| &fact.value) {
        tag(
            "taint",
            &taint.key,
            format!("{}:{:?}", taint.value, taint.effect),
        );
    }
    // A tag speaks for every type, so it can say only what all offer.
    let alike = machines
        .iter()
        .all(|machine| machine.weight == machines[0].weight);
    for (name, fact) in first.allocatable.0.iter().filter(|_| alike) {
        let follows_type =
            (*name == keys::CPU && fact.source < Source::UserData) || is_add_on(name, fact.source);
        let offered = machines
            .iter()
            .map(|machine| {
                machine
                    .template
                    .allocatable
                    .get(name)
                    .map(|fact| fact.value)
            })
            .min()
            .flatten();
        if let Some(amount) = offered.filter(|_| !follows_type) {
            tag("resources", name, amount.to_string());
        }
    }
    let (options, time) = (&group.options, |time| GoDuration(time).to_string());
    let options = [
        (
            "scaledownutilizationthreshold",
            options.utilization_threshold.map(|share| share.to_string()),
        ),
        (
            "scaledowngpuutilizationthreshold",
            options
                .gpu_utilization_threshold
                .map(|share| share.to_string()),
        ),
        ("scaledownunneededtime", options.unneeded_time.map(time)),
        ("scaledownunreadytime", options.unready_time.map(time)),
        (
            "ignoredaemonsetsutilization",
            options
                .ignore_daemon_utilization
                .map(|ignore| ignore.to_string()),
        ),
        ("maxnodeprovisiontime", options.max_provision_time.map(time)),
        ("maxnodestartuptime", options.max_startup_time.map(time)),
    ];
    for (name, value) in options {
        value.map(|value| tag("autoscaling-options", name, value));
    }
    tags
}

/// An extended resource that is there only if something is installed.
pub fn is_add_on(name: &str, source: Source) -> bool {
    source == Source::Assumed && name.contains('/')
}
