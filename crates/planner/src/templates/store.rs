//! Keeps what is learned, and each group's templates for as long as their sources stand.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{Hash, Hasher},
    sync::Arc,
    time::Duration,
};

use plimsoll_model::{
    CsiDriver, Group, GroupId, Launch, Name, Node, NodeDetails, Quantity, Source, Template, Time,
    keys,
};
use plimsoll_simulator::Simulation;
use rustc_hash::FxHasher;

use super::{
    GroupTemplates,
    births::Births,
    build::{self, Evidence},
    devices::{self, Pools},
    learn::Samples,
    learn_devices,
    learned::{GroupLearned, Learned, Lessons, Predicted},
    overhead, retest,
    sample::{self, Age, SampleNode, Vintage},
    topology::Topology,
};
use crate::{
    context::{Context, Output},
    member::{self, Member},
    plan::Notice,
    report::LearnedFact,
    settings::HealthSettings,
    stored::{hashes, v1},
};

#[derive(Default)]
pub(crate) struct TemplateStore {
    learned: BTreeMap<GroupId, GroupLearned>,
    caches: BTreeMap<GroupId, Cache>,
}

#[derive(Default)]
struct Cache {
    /// A fingerprint of the nodes last learned from.
    sampled: u64,
    births: Births,
    /// A fingerprint of the DaemonSets under which those came up.
    daemons: u64,
    hints: Lessons,
    /// Predicted, by machine type.
    devices: BTreeMap<Name, Pools>,
    built: Option<Built>,
}

struct Built {
    launch: Arc<Launch>,
    evidence: Evidence,
    /// When a learned fact next falls due for a test.
    until: Option<Time>,
    templates: Arc<GroupTemplates>,
}

/// What all groups share in one decision.
struct Shared {
    topology: Topology,
    daemons: u64,
}

impl TemplateStore {
    pub fn to_stored(&self) -> v1::Learned {
        let groups = (self.learned.iter()).map(|(id, learned)| (id.clone(), learned.to_stored()));
        v1::Learned {
            groups: groups.collect(),
        }
    }

    pub fn from_stored(stored: v1::Learned) -> Self {
        let groups =
            (stored.groups.into_iter()).map(|(id, stored)| (id, GroupLearned::from_stored(stored)));
        Self {
            learned: groups.collect(),
            caches: BTreeMap::new(),
        }
    }

    pub fn facts(&self, group: &GroupId, health: &HealthSettings) -> Vec<LearnedFact> {
        let built = self
            .caches
            .get(group)
            .and_then(|cache| cache.built.as_ref());
        built.map_or_else(Vec::new, |built| {
            retest::report(&built.launch, &built.evidence.learned, health)
        })
    }

    pub fn next_nodes(&self, group: &GroupId) -> Vec<(Node, Vec<CsiDriver>, NodeDetails)> {
        let built = self.caches.get(group).and_then(|it| it.built.as_ref());
        (built.iter().flat_map(|built| &built.templates.zones))
            .map(|zone| zone.common.clone())
            .map(|next| (next.node, next.drivers, next.details))
            .collect()
    }

    /// Learns from each group's members, and returns each group's templates.
    pub fn update(
        &mut self,
        ctx: &Context<'_>,
        sim: &Simulation<'_>,
        out: &mut Output,
        groups: &[Arc<Group>],
        members: &[Vec<Member<'_>>],
    ) -> Vec<Arc<GroupTemplates>> {
        let shared = Shared {
            topology: Topology {
                required_drivers: ctx.cluster_details.required_csi_drivers.clone(),
                ..Topology::of(ctx.cluster, groups)
            },
            daemons: hashes::daemon_sets(ctx.cluster),
        };
        let lifetime = ctx
            .settings
            .grow
            .learned_lifetime
            .max(Duration::from_hours(1));
        let exists = |id: &GroupId| groups.binary_search_by(|group| group.id.cmp(id)).is_ok();
        // A group can drop out of one listing, so what was learned outlasts it for a while.
        self.learned.retain(|id, learned| {
            ctx.now.since(learned.seen)
                <= if exists(id) {
                    lifetime
                } else {
                    Duration::from_hours(24 * 30)
                }
        });
        self.caches.retain(|id, _| exists(id));
        for (group, members) in groups.iter().zip(members) {
            self.learn(ctx, sim, out, group, members, &shared);
        }
        let memory = self.real_memory(groups);
        groups
            .iter()
            .map(|group| self.templates(ctx, group, &shared, &memory))
            .collect()
    }

    fn learn(
        &mut self,
        ctx: &Context<'_>,
        sim: &Simulation<'_>,
        out: &mut Output,
        group: &Group,
        members: &[Member<'_>],
        shared: &Shared,
    ) {
        let cache = self.caches.entry(group.id.clone()).or_default();
        // A launch that cannot be read says nothing against the one that was.
        if let Some(known) = self.learned.get_mut(&group.id)
            && !group.launch.machines.is_empty()
            && known.launch != group.launch.id
        {
            known.relaunch(&group.launch.id);
            cache.births.forget_departed();
        }
        if std::mem::replace(&mut cache.daemons, shared.daemons) != shared.daemons {
            cache.births.forget_departed();
        }
        let classes = sample::of_group(ctx, group, members);
        let overheads: Vec<_> = (classes.values())
            .map(|samples| overhead::of(ctx.cluster, sim, samples))
            .collect();
        cache.devices = devices::predicted(ctx, group);
        let mut hasher = FxHasher::default();
        let device_classes = ctx.cluster_details.devices.classes.values();
        device_classes.for_each(|class| class.extended_resource.hash(&mut hasher));
        cache.devices.hash(&mut hasher);
        (
            Arc::as_ptr(&group.launch),
            &group.launch.id,
            &shared.topology,
            shared.daemons,
            &overheads,
            ctx.now.unix_seconds() / 3600,
        )
            .hash(&mut hasher);
        for SampleNode { id, node, age, .. } in classes.values().flatten() {
            (
                (&node.name, &node.labels, &node.taints, &node.allocatable),
                (node.cordoned, age),
                *age == Age::Fresh && member::is_empty(sim, *id),
                ctx.cluster.csi_nodes.get(&node.name),
                learn_devices::offered(sim, *id),
            )
                .hash(&mut hasher);
        }
        if std::mem::replace(&mut cache.sampled, hasher.finish()) == hasher.finish() {
            return;
        }
        let zonal = zonal_keys(&group.launch, &shared.topology);
        let (unpredicted, unlearned) = (Template::default(), Learned::default());
        let mut hints = BTreeMap::new();
        cache.births.mark_absent();
        for ((class, samples), overhead) in classes.iter().zip(&overheads) {
            let (vintage, machine_type) = class;
            let template = (group.launch.machines.iter())
                .find(|machine| machine.machine_type == *machine_type)
                .map_or(&unpredicted, |machine| &machine.template);
            let known = (self.learned.entry(group.id.clone()))
                .or_insert_with(|| GroupLearned::new(&group.launch.id, ctx.now));
            let mut pools = cache.devices.get(machine_type).cloned().unwrap_or_default();
            for hints in [&known.untested(), &cache.hints] {
                let hint = hints
                    .get(machine_type)
                    .filter(|_| *vintage == Vintage::Current);
                let shown = hint.into_iter().flat_map(|hint| hint.pools.clone());
                pools.extend(shown.filter(|(_, pools)| !pools.is_empty()));
            }
            let predicted = Predicted {
                template,
                zonal: &zonal,
                pools: &pools,
            };
            let previous =
                (known.machines.get(machine_type)).filter(|_| *vintage == Vintage::Current);
            (cache.births).observe(ctx, sim, (class, samples), predicted, previous);
            let births = cache.births.of_class(class);
            let weighed = Samples {
                ctx,
                sim,
                nodes: samples,
                births: &births,
                predicted,
                previous: previous.unwrap_or(&unlearned),
                earlier: &known.earlier,
                overhead,
                daemons: shared.daemons,
            };
            let learned = weighed.learned();
            if *vintage == Vintage::Outdated {
                if known.machines.is_empty() {
                    known.keep_as_hint(machine_type, &learned);
                }
                hints.insert(machine_type.clone(), learned);
            } else {
                out.notices.extend(surprise(&group.id, &weighed, &learned));
                known.tested |=
                    !known.earlier.is_empty() && births.iter().any(|birth| birth.age == Age::Old);
                known.refute_taints(|taint| {
                    (births.iter())
                        .any(|it| (it.taints_final || it.used) && !it.has_taint(&taint.key))
                });
                Arc::make_mut(&mut known.machines).insert(machine_type.clone(), learned);
            }
            if ctx.now.since(known.seen) >= Duration::from_hours(1) {
                known.seen = ctx.now;
            }
        }
        cache.hints = Arc::new(hints);
        cache.births.prune();
        let Some(known) = self.learned.get_mut(&group.id) else {
            return;
        };
        for (machine_type, before) in known.machines.clone().iter() {
            if classes.contains_key(&(Vintage::Current, machine_type.clone())) {
                continue;
            }
            let mut learned = before.clone();
            if retest::lapse(&group.launch, machine_type, &mut learned, ctx.now) {
                cache.births.forget_departed();
                known.keep_as_hint(machine_type, before);
                known.tested = false;
                Arc::make_mut(&mut known.machines).insert(machine_type.clone(), learned);
            }
        }
    }

    /// Real allocatable memory by machine type and predicted amount. What the kernel keeps is the
    /// same in every group, and no API tells it.
    fn real_memory(&self, groups: &[Arc<Group>]) -> BTreeMap<(Name, Quantity), Quantity> {
        let mut real = BTreeMap::new();
        for (group, learned) in groups
            .iter()
            .filter_map(|group| Some((group, self.learned.get(&group.id)?)))
        {
            for machine in &group.launch.machines {
                let learned = learned
                    .machines
                    .get(&machine.machine_type)
                    .and_then(|learned| learned.allocatable.get(&keys::MEMORY.into()));
                if let Some((learned, predicted)) = learned.zip(predicted_memory(&machine.template))
                    // A larger difference is that group's own doing.
                    && (0.95..1.05).contains(&learned.share_of(predicted))
                {
                    real.insert((machine.machine_type.clone(), predicted), *learned);
                }
            }
        }
        real
    }

    fn templates(
        &mut self,
        ctx: &Context<'_>,
        group: &Group,
        shared: &Shared,
        memory: &BTreeMap<(Name, Quantity), Quantity>,
    ) -> Arc<GroupTemplates> {
        let cache = self.caches.entry(group.id.clone()).or_default();
        let borrowed = group.launch.machines.iter().filter_map(|machine| {
            let real = memory.get(&(
                machine.machine_type.clone(),
                predicted_memory(&machine.template)?,
            ))?;
            Some((machine.machine_type.clone(), *real))
        });
        let known = self.learned.get(&group.id);
        let mut evidence = Evidence {
            learned: known
                .map(|known| known.machines.clone())
                .unwrap_or_default(),
            hints: cache.hints.clone(),
            earlier: known.map(GroupLearned::untested).unwrap_or_default(),
            disk_unknown: (ctx.group_details.get(&group.id)).is_some_and(|it| it.disk_unknown),
            memory: borrowed.collect(),
            topology: shared.topology.clone(),
            daemons: shared.daemons,
            devices: cache.devices.clone(),
            served: BTreeSet::new(),
        };
        evidence.served = devices::served(ctx, &evidence);
        let mut built = (cache.built.take())
            .filter(|built| {
                (Arc::ptr_eq(&built.launch, &group.launch) || built.launch == group.launch)
                    && built.evidence == evidence
                    && built.until.is_none_or(|until| ctx.now < until)
            })
            .unwrap_or_else(|| {
                let (launch, settings) = (group.launch.clone(), ctx.settings);
                let (untested, until) =
                    retest::without_due(&launch, &evidence.learned, &settings.health, ctx.now);
                Built {
                    templates: Arc::new(build::templates(
                        &launch,
                        &evidence,
                        untested,
                        &settings.taints,
                    )),
                    launch,
                    evidence: Evidence::default(),
                    until,
                }
            });
        // The same lessons at the same address are compared at no cost.
        built.evidence = evidence;
        built.until.into_iter().for_each(|until| ctx.wake_at(until));
        cache.built.insert(built).templates.clone()
    }
}

fn zonal_keys(launch: &Launch, topology: &Topology) -> BTreeSet<Name> {
    let drivers = topology
        .zone_keys
        .iter()
        .filter(|_| !launch.zones.is_empty());
    launch
        .zones
        .iter()
        .flat_map(|zone| zone.labels.0.keys())
        .chain(drivers)
        .cloned()
        .collect()
}

fn predicted_memory(template: &Template) -> Option<Quantity> {
    template
        .allocatable
        .get(keys::MEMORY)
        .filter(|fact| fact.source < Source::Tag)
        .map(|fact| fact.value)
}

/// Says what differs from the prediction, unless it was known already.
fn surprise(group: &GroupId, class: &Samples<'_>, learned: &Learned) -> Option<Notice> {
    let texts = |learned| {
        build::differences(class.predicted.template, learned)
            .into_iter()
            .map(|difference| difference.text)
    };
    let known: Vec<String> = texts(class.previous).collect();
    let differences: Vec<String> = texts(learned)
        .filter(|text| !known.contains(text))
        .collect();
    let node = class.nodes.last()?.node.name.clone();
    (!differences.is_empty()).then(|| Notice::PredictionMissed {
        group: group.clone(),
        node,
        differences,
    })
}
