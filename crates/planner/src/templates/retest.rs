//! The next node at its best: without what is only guessed, or is due to be tested again.

use std::{sync::Arc, time::Duration};

use plimsoll_model::{Fact, Launch, Machine, Name, Quantity, Source, Template, Time, keys};

use super::{
    build::{Evidence, fill_gap},
    devices,
    learned::{Learned, Lessons, is_device},
    support::FactKey,
};
use crate::{report::LearnedFact, settings::HealthSettings};

/// How much more memory than predicted, in hundredths, a machine type may turn out to have.
const MEMORY_MARGIN: i64 = 4;
/// As large as an EBS volume can be.
const LARGEST_DISK: Quantity = Quantity::from_mebibytes(64 << 20);
const HUGE_PAGES: [&str; 2] = ["hugepages-2Mi", "hugepages-1Gi"];
/// How long one node's word closes a group to pods that have other groups to go to.
const ONE_NODES_WORD: Duration = Duration::from_hours(24);

/// The facts that could keep a pod waiting.
fn limits(launch: &Launch, machine_type: &Name, learned: &Learned) -> Vec<FactKey> {
    let nothing = Template::default();
    let predicted = (launch.machines.iter())
        .find(|machine| machine.machine_type == *machine_type)
        .map_or(&nothing, |machine| &machine.template);
    (learned.facts().into_iter())
        .filter(|fact| learned.is_limit(fact, predicted))
        .collect()
}

/// The lessons less the limits that are due for a test, and when the next falls due.
pub(super) fn without_due(
    launch: &Launch,
    lessons: &Lessons,
    health: &HealthSettings,
    now: Time,
) -> (Lessons, Option<Time>) {
    let (mut hoped, mut later) = ((**lessons).clone(), Vec::new());
    for (machine_type, learned) in &mut hoped {
        for fact in limits(launch, machine_type, learned) {
            match learned.supports.get(&fact).next_test(health) {
                due if due <= now => learned.retract(&fact),
                due => later.push(due),
            }
        }
    }
    (Arc::new(hoped), later.into_iter().min())
}

/// Drops the taints and absences that a single node showed long ago. Returns whether there were any.
pub(super) fn lapse(
    launch: &Launch,
    machine_type: &Name,
    learned: &mut Learned,
    now: Time,
) -> bool {
    let mut lapsed = limits(launch, machine_type, learned);
    lapsed.retain(|fact| {
        let support = learned.supports.get(fact);
        support.nodes == 1
            && now.since(support.confirmed) > ONE_NODES_WORD
            && !matches!(fact, FactKey::Resource(name) if !is_device(name))
    });
    lapsed.iter().for_each(|fact| learned.retract(fact));
    !lapsed.is_empty()
}

impl Evidence {
    /// Adds what earlier launch configurations had, and gives guesses the benefit of the doubt.
    pub(super) fn hope(&self, template: &mut Template, machine: &Machine, zone: Option<&Name>) {
        let same_type = self.earlier.get(&machine.machine_type);
        if let Some(earlier) = same_type.or(self.earlier.values().next()) {
            (earlier.labels_in(zone))
                .for_each(|(key, value)| fill_gap(&mut template.labels, key, value));
        }
        // A script may set a taint only under a condition, and earlier nodes may have shown that it does not.
        let was_absent = |key: &Name| {
            self.earlier
                .values()
                .any(|it| it.absent.taints.contains(key))
        };
        template.taints.retain(|it| {
            it.source == Source::Learned
                || !(it.source == Source::Assumed || was_absent(&it.value.key))
        });
        let seen = self.learned.contains_key(&machine.machine_type);
        if self.disk_unknown && !seen {
            raise_guess(template, keys::EPHEMERAL_STORAGE, LARGEST_DISK);
        }
        for (resource, amount) in same_type
            .into_iter()
            .flat_map(|earlier| &earlier.allocatable)
        {
            if !seen || is_device(resource) {
                raise_guess(template, resource, *amount);
            }
        }
        let predicted = |resource: &str| machine.template.allocatable.get(resource);
        let Some(memory) = predicted(keys::MEMORY).filter(|_| !seen) else {
            return;
        };
        let most = Quantity::from_millis(
            (memory.value.millis() / 100).saturating_mul(100 + MEMORY_MARGIN),
        );
        if !self.memory.contains_key(&machine.machine_type) {
            raise_guess(template, keys::MEMORY, most);
        }
        // No API tells whether an image sets huge pages aside.
        for size in HUGE_PAGES.into_iter().filter(|_| self.learned.is_empty()) {
            fill_gap(&mut template.allocatable, &size.into(), &memory.value);
        }
    }
}

/// A tag is declared, and so is no guess.
fn raise_guess(template: &mut Template, resource: &str, value: Quantity) {
    let held = template.allocatable.get(resource);
    if held.is_none_or(|held| held.source != Source::Tag && held.value < value) {
        let source = Source::Assumed;
        (template.allocatable.0).insert(resource.into(), Fact { value, source });
    }
}

/// Each fact of the lessons, with its evidence.
pub(super) fn report(
    launch: &Launch,
    lessons: &Lessons,
    health: &HealthSettings,
) -> Vec<LearnedFact> {
    let mut facts = Vec::new();
    for (machine_type, learned) in lessons.iter() {
        let limits = limits(launch, machine_type, learned);
        for fact in learned.facts() {
            let (kind, name, value) = match &fact {
                FactKey::Resource(name) => {
                    let amount = learned.allocatable.get(name);
                    ("allocatable", name, amount.map(ToString::to_string))
                }
                FactKey::Driver(name) => {
                    let count = learned.pools.get(name).map(|pools| devices::count(pools));
                    (
                        "devices",
                        name,
                        count.filter(|it| *it > 0).map(|it| it.to_string()),
                    )
                }
                FactKey::Taint(key) => {
                    let taint = learned.taints_with(key).next();
                    let text = taint.map(|taint| format!("{}:{:?}", taint.value, taint.effect));
                    ("taint", key, text)
                }
                FactKey::Label(key) if learned.zone_keys.contains(key) => {
                    ("label", key, Some("(its zone)".into()))
                }
                FactKey::Label(key) => (
                    "label",
                    key,
                    learned.labels.get(key).map(ToString::to_string),
                ),
            };
            let support = learned.supports.get(&fact);
            facts.push(LearnedFact {
                machine_type: machine_type.clone(),
                kind,
                name: name.clone(),
                value,
                nodes: Some(support.nodes).filter(|nodes| *nodes > 0),
                next_test: limits.contains(&fact).then(|| support.next_test(health)),
            });
        }
    }
    facts
}
