//! Putting a group's templates together from their sources.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_model::{
    CsiDriver, Fact, Facts, Launch, Machine, Name, Node, NodeDetails, Price, Problem, Quantity,
    Resources, Severity, Source, Template, Zone, keys,
};

use super::{
    GroupTemplates, MachineType, Startup, TemplateNode, ZoneNodes,
    devices::{self, Pools},
    hints::{self, Gain},
    learned::{Learned, Lessons},
    topology::Topology,
};
use crate::{report::ZoneTemplate, settings::TaintSettings};

/// Everything but the prediction that templates rest on. While it is unchanged, so are they.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Evidence {
    pub learned: Lessons,
    /// From nodes of an earlier launch configuration that still run. They only fill gaps.
    pub hints: Lessons,
    /// From such nodes that have gone. They are worth one node.
    pub earlier: Lessons,
    pub disk_unknown: bool,
    /// Real allocatable memory by machine type, from other groups that were predicted the same.
    pub memory: BTreeMap<Name, Quantity>,
    pub topology: Topology,
    pub daemons: u64,
    /// Predicted, by machine type.
    pub devices: BTreeMap<Name, Pools>,
    /// Extended resources, each with a driver whose devices serve it.
    pub served: BTreeSet<(Name, Name)>,
}

/// `untested` is what is learned, less what is due for a test.
pub(super) fn templates(
    launch: &Launch,
    evidence: &Evidence,
    untested: Lessons,
    taints: &TaintSettings,
) -> GroupTemplates {
    let machines = machines(launch, evidence);
    let zones: Vec<Option<&Zone>> = match (machines.is_empty(), launch.zones.is_empty()) {
        (true, _) => Vec::new(),
        (false, true) => vec![None],
        (false, false) => launch.zones.iter().map(Some).collect(),
    };
    let hopeful = Evidence {
        learned: untested,
        ..evidence.clone()
    };
    let (mut zone_nodes, mut hoped, mut templates) = (Vec::new(), Vec::new(), Vec::new());
    let mut largest = Resources::default();
    let gains = hints::gains(&machines, &evidence.learned);
    for zone in zones {
        let name = zone.map(|zone| zone.name.clone());
        let nodes = |evidence: &Evidence, on_trial: bool| {
            let (each, details): (Vec<Template>, Vec<NodeDetails>) = (machines.iter())
                .map(|it| {
                    (
                        evidence.template((it, &gains), zone, taints, on_trial),
                        evidence.details(it, on_trial),
                    )
                })
                .unzip();
            let template = common(each.iter());
            let nodes = ZoneNodes {
                name: name.clone(),
                common: evidence.node(&template, devices::common(details.iter())),
                machines: (each.iter().zip(details))
                    .map(|(template, details)| evidence.node(template, details))
                    .collect(),
            };
            (nodes, template)
        };
        let (likely, template) = nodes(evidence, false);
        (likely.machines.iter()).for_each(|machine| largest.raise_to(&machine.node.capacity));
        zone_nodes.push(likely);
        hoped.push(nodes(&hopeful, true).0);
        templates.push(ZoneTemplate {
            zone: name,
            template,
        });
    }
    let mut startup = Startup::default();
    for learned in evidence.learned.values() {
        startup
            .taints
            .extend(learned.startup.taints.iter().cloned());
        startup
            .labels
            .extend(learned.startup.labels.iter().cloned());
        startup.takes = startup.takes.max(learned.startup.takes);
    }
    let weight = machines
        .iter()
        .map(|machine| machine.weight)
        .min()
        .unwrap_or(1)
        .max(1);
    let unit_price = |machine: &Machine| {
        Some(Price(
            machine.price?.0.saturating_mul(weight.into()) / u64::from(machine.weight.max(1)),
        ))
    };
    GroupTemplates {
        as_before: (zone_nodes.first()).and_then(|zone| evidence.as_before(&zone.common)),
        size: zone_nodes
            .first()
            .map(|zone| zone.common.node.capacity.clone())
            .unwrap_or_default(),
        zones: zone_nodes,
        hoped,
        startup,
        machines: machines
            .iter()
            .map(|machine| MachineType {
                machine_type: machine.machine_type.clone(),
                price: machine.price,
            })
            .collect(),
        weight,
        largest,
        price: machines
            .iter()
            .map(unit_price)
            .collect::<Option<Vec<_>>>()
            .and_then(|prices| prices.into_iter().max()),
        predicted: common(machines.iter().map(|machine| &machine.template)),
        reported: templates.into(),
        problems: contradicted_tags(launch, evidence),
    }
}

/// The predicted machines or, where nothing is predicted, the types that real nodes have had.
fn machines(launch: &Launch, evidence: &Evidence) -> Vec<Machine> {
    if !launch.machines.is_empty() {
        return launch.machines.clone();
    }
    let seen = if evidence.learned.is_empty() {
        &evidence.hints
    } else {
        &evidence.learned
    };
    seen.keys()
        .map(|name| Machine {
            machine_type: name.clone(),
            weight: 1,
            price: None,
            template: Template::default(),
        })
        .collect()
}

impl Evidence {
    fn node(&self, template: &Template, details: NodeDetails) -> TemplateNode {
        let mut node = TemplateNode {
            details,
            ..expected(template)
        };
        // A device is offered by a plugin or by a DRA driver. Until nodes show which, it counts once.
        for (resource, driver) in &self.served {
            let is_guess =
                (template.allocatable.get(resource)).is_some_and(|it| it.source != Source::Learned);
            if is_guess && node.details.pools.iter().any(|pool| pool.driver == *driver) {
                node.node.allocatable.set(resource, Quantity::ZERO);
            }
        }
        for name in &self.topology.required_drivers {
            if node.drivers.iter().all(|driver| driver.name != *name) {
                node.drivers.push(CsiDriver {
                    name: name.clone(),
                    attach_limit: None,
                    topology_keys: Vec::new(),
                });
            }
        }
        node
    }

    fn template(
        &self,
        (machine, gains): (&Machine, &[Gain]),
        zone: Option<&Zone>,
        taints: &TaintSettings,
        on_trial: bool,
    ) -> Template {
        let mut template = machine.template.clone();
        let zone_name = zone.map(|zone| &zone.name);
        if let Some(zone) = zone {
            for (key, fact) in &zone.labels.0 {
                template
                    .labels
                    .offer(key.clone(), fact.value.clone(), fact.source);
            }
            for key in &self.topology.zone_keys {
                fill_gap(&mut template.labels, key, &zone.name);
            }
        }
        match self.learned.get(&machine.machine_type) {
            Some(learned) => {
                learned.correct_size(&mut template, self.daemons);
                learned.correct_labels(&mut template.labels, zone_name, self.daemons);
                learned.correct_taints(&mut template.taints, on_trial);
            }
            None => {
                gains.iter().for_each(|gain| gain.apply(&mut template));
                self.borrow(&mut template, machine, zone_name, on_trial)
            }
        }
        if on_trial {
            self.hope(&mut template, machine, zone_name);
        }
        for (driver, limit) in &self.topology.attach_limits {
            fill_gap(&mut template.attach_limits, driver, limit);
        }
        template
            .taints
            .retain(|taint| !taints.is_passing(&taint.value));
        template
    }

    /// For a machine type that has had no node: the nearest evidence there is.
    fn borrow(
        &self,
        template: &mut Template,
        machine: &Machine,
        zone: Option<&Name>,
        on_trial: bool,
    ) {
        if let Some(memory) = self.memory.get(&machine.machine_type) {
            template.allocatable.0.insert(
                keys::MEMORY.into(),
                Fact {
                    value: *memory,
                    source: Source::Cluster,
                },
            );
        }
        if let Some(sibling) = self.learned.values().next() {
            let of_type: Vec<_> = template
                .labels
                .0
                .iter()
                .filter(|(_, fact)| fact.source == Source::MachineType)
                .map(|(key, fact)| (key.clone(), fact.clone()))
                .collect();
            sibling.correct_labels(&mut template.labels, zone, self.daemons);
            sibling.correct_taints(&mut template.taints, on_trial);
            template.labels.0.extend(of_type);
        } else if let Some(hint) = self
            .hints
            .get(&machine.machine_type)
            .or(self.hints.values().next())
        {
            hint.labels_in(zone)
                .for_each(|(key, value)| fill_gap(&mut template.labels, key, value));
        }
        if let Some(hint) = self.hints.get(&machine.machine_type) {
            hint.allocatable.iter().for_each(|(resource, amount)| {
                fill_gap(&mut template.allocatable, resource, amount)
            });
            hint.capacity
                .iter()
                .for_each(|(resource, amount)| fill_gap(&mut template.capacity, resource, amount));
        }
    }
}

pub(super) fn fill_gap<T: Clone>(facts: &mut Facts<T>, key: &Name, value: &T) {
    facts.0.entry(key.clone()).or_insert_with(|| Fact {
        value: value.clone(),
        source: Source::Cluster,
    });
}

/// What holds whichever of these arrives.
fn common<'t>(mut templates: impl Iterator<Item = &'t Template>) -> Template {
    let mut all = templates.next().cloned().unwrap_or_default();
    for other in templates {
        all.labels.0.retain(|key, fact| {
            other
                .labels
                .0
                .get(key)
                .is_some_and(|theirs| theirs.value == fact.value)
        });
        for (ours, theirs) in [
            (&mut all.capacity, &other.capacity),
            (&mut all.allocatable, &other.allocatable),
        ] {
            ours.0.retain(|resource, _| theirs.0.contains_key(resource));
            lower(ours, theirs);
        }
        lower(&mut all.attach_limits, &other.attach_limits);
        for taint in &other.taints {
            if all.taints.iter().all(|held| held.value != taint.value) {
                all.taints.push(taint.clone());
            }
        }
    }
    all
}

fn lower<T: Clone + Ord>(ours: &mut Facts<T>, theirs: &Facts<T>) {
    for (key, fact) in ours.0.iter_mut() {
        if let Some(less) = theirs.0.get(key).filter(|other| other.value < fact.value) {
            *fact = less.clone();
        }
    }
}

fn amounts(facts: &Facts<Quantity>) -> Resources {
    facts
        .values()
        .map(|(resource, amount)| (resource.clone(), *amount))
        .collect()
}

pub(crate) fn expected(template: &Template) -> TemplateNode {
    let node = Node {
        labels: template
            .labels
            .values()
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect(),
        taints: template
            .taints
            .iter()
            .map(|taint| taint.value.clone())
            .collect(),
        capacity: amounts(&template.capacity),
        allocatable: amounts(&template.allocatable),
        ready: true,
        ..Node::default()
    };
    let driver = |(name, limit): (&Name, &u32)| CsiDriver {
        name: name.clone(),
        attach_limit: Some(*limit),
        topology_keys: Vec::new(),
    };
    TemplateNode {
        node,
        drivers: template.attach_limits.values().map(driver).collect(),
        details: NodeDetails::default(),
    }
}

/// A fact that real nodes showed to be otherwise.
pub(super) struct Difference {
    pub source: Source,
    pub text: String,
}

pub(super) fn differences(predicted: &Template, learned: &Learned) -> Vec<Difference> {
    let mut found = Vec::new();
    let mut note = |source, text| found.push(Difference { source, text });
    for (key, Fact { value, source }) in &predicted.labels.0 {
        match learned.labels.get(key) {
            Some(real) if real != value => {
                note(*source, format!("label {key} is {real}, not {value}"))
            }
            None if learned.absent.labels.contains(key) => {
                note(*source, format!("label {key}={value} is missing"))
            }
            _ => {}
        }
    }
    for (resource, Fact { value, source }) in &predicted.allocatable.0 {
        // What an optional add-on would bring is no surprise by its absence.
        let missed = *source > Source::Assumed && learned.absent.resources.contains(resource);
        let real = learned
            .allocatable
            .get(resource)
            .copied()
            .or(missed.then_some(Quantity::ZERO));
        // Memory and disk are never predicted to the byte.
        if let Some(real) = real.filter(|real| real.share_of(*value) < 0.95 && !value.is_zero()) {
            note(
                *source,
                format!("allocatable {resource} is {real}, not {value}"),
            );
        }
    }
    for (driver, _) in learned.pools.iter().filter(|(_, pools)| pools.is_empty()) {
        note(
            Source::Assumed,
            format!("driver {driver} publishes no devices"),
        );
    }
    for taint in predicted
        .taints
        .iter()
        .filter(|taint| learned.absent.taints.contains(&taint.value.key))
    {
        note(taint.source, format!("taint {} is missing", taint.value));
    }
    for taint in learned
        .taints
        .iter()
        .flatten()
        .filter(|real| predicted.taints.iter().all(|taint| taint.value != **real))
    {
        note(Source::Assumed, format!("it has taint {taint}"));
    }
    found
}

fn contradicted_tags(launch: &Launch, evidence: &Evidence) -> Vec<Problem> {
    let sampled = launch
        .machines
        .iter()
        .filter_map(|machine| Some((machine, evidence.learned.get(&machine.machine_type)?)));
    let mut problems: Vec<Problem> = sampled
        .flat_map(|(machine, learned)| differences(&machine.template, learned))
        .filter(|difference| difference.source == Source::Tag)
        .map(|difference| Problem {
            severity: Severity::Warning,
            code: "contradicted-tag",
            message: format!("real nodes contradict a tag: {}", difference.text),
            fix: "correct or remove the tag; Plimsoll goes by the real nodes".into(),
        })
        .collect();
    problems.sort();
    problems.dedup();
    problems
}
