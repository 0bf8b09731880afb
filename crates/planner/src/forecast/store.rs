//! Keeps the lessons, and each group's forecast for as long as its sources stand.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{Hash, Hasher},
    sync::Arc,
    time::Duration,
};

use plimsoll_model::{Group, GroupId, Launch, Machine, Name, Quantity, Source, Template, keys};
use rustc_hash::FxHasher;
use serde::{Deserialize, Serialize};

use super::{
    Forecast,
    build::{self, Evidence},
    learn::{self, Age, Class, Teacher},
    lesson::{GroupLessons, Lesson},
    topology::Topology,
};
use crate::{
    Notice, RestoreError,
    account::{Member, Stage},
    round::Round,
    stored,
};

#[derive(Default)]
pub(crate) struct Forecaster {
    lessons: BTreeMap<GroupId, GroupLessons>,
    caches: BTreeMap<GroupId, Cache>,
}

#[derive(Default)]
struct Cache {
    /// A fingerprint of the nodes that last taught.
    taught_by: u64,
    hints: BTreeMap<Name, Lesson>,
    built: Option<(Arc<Launch>, Evidence, Arc<Forecast>)>,
}

#[derive(Serialize, Deserialize)]
struct Learned<Lessons> {
    groups: Lessons,
}

/// What all groups share in one round.
struct Shared {
    topology: Topology,
    daemons: u64,
}

impl Forecaster {
    pub fn stored(&self) -> String {
        stored::write(&Learned {
            groups: &self.lessons,
        })
    }

    pub fn restore(&mut self, text: &str) -> Result<(), RestoreError> {
        self.lessons = stored::read::<Learned<_>>(text)?.groups;
        self.caches.clear();
        Ok(())
    }

    /// Learns from each group's members, and returns each group's forecast.
    pub fn update(
        &mut self,
        round: &mut Round<'_>,
        groups: &[Arc<Group>],
        members: &[Vec<Member<'_>>],
    ) -> Vec<Arc<Forecast>> {
        let mut hasher = FxHasher::default();
        round
            .cluster
            .daemon_sets
            .keys()
            .for_each(|key| (key.namespace.as_str(), &*key.name).hash(&mut hasher));
        let shared = Shared {
            topology: Topology::of(round.cluster, groups),
            daemons: hasher.finish(),
        };
        let lifetime = round
            .settings
            .grow
            .learned_lifetime
            .max(Duration::from_hours(1));
        let exists = |id: &GroupId| groups.binary_search_by(|group| group.id.cmp(id)).is_ok();
        // A group can drop out of one listing, so its lessons outlast it for a while.
        self.lessons.retain(|id, lessons| {
            round.now.since(lessons.seen)
                <= if exists(id) {
                    lifetime
                } else {
                    Duration::from_hours(24 * 30)
                }
        });
        self.caches.retain(|id, _| exists(id));
        for (group, members) in groups.iter().zip(members) {
            self.learn(round, group, members, &shared);
        }
        let memory = self.real_memory(groups);
        groups
            .iter()
            .map(|group| self.forecast(round, group, &shared, &memory))
            .collect()
    }

    fn learn(
        &mut self,
        round: &mut Round<'_>,
        group: &Group,
        members: &[Member<'_>],
        shared: &Shared,
    ) {
        // A launch that cannot be read says nothing against the one that was.
        if !group.launch.machines.is_empty()
            && self
                .lessons
                .get(&group.id)
                .is_some_and(|lessons| lessons.launch != group.launch.id)
        {
            self.lessons.remove(&group.id);
        }
        let classes = teachers(round, group, members);
        if let Some(lessons) = self.lessons.get_mut(&group.id) {
            let untaught = group.launch.machines.iter().filter(|machine| {
                !classes.contains_key(&(Vintage::Current, machine.machine_type.clone()))
            });
            untaught.for_each(|machine| lapse_absences(round, lessons, machine));
        }
        let overheads: Vec<_> = classes
            .values()
            .map(|teachers| overhead_of(round, teachers))
            .collect();
        let mut hasher = FxHasher::default();
        (
            Arc::as_ptr(&group.launch),
            &group.launch.id,
            &shared.topology,
            shared.daemons,
            &overheads,
            round.now.unix_seconds() / 3600,
        )
            .hash(&mut hasher);
        for Teacher { node, age, .. } in classes.values().flatten() {
            (
                &node.name,
                &node.labels,
                &node.taints,
                &node.allocatable,
                node.cordoned,
                age,
                round.cluster.csi_nodes.get(&node.name),
            )
                .hash(&mut hasher);
        }
        let cache = self.caches.entry(group.id.clone()).or_default();
        if std::mem::replace(&mut cache.taught_by, hasher.finish()) == hasher.finish() {
            return;
        }
        cache.hints.clear();
        let zonal = zonal_keys(&group.launch, &shared.topology);
        let nothing = Template::default();
        for (((vintage, machine_type), teachers), overhead) in classes.iter().zip(&overheads) {
            let machine = group
                .launch
                .machines
                .iter()
                .find(|machine| machine.machine_type == *machine_type);
            let previous = self
                .lessons
                .get(&group.id)
                .and_then(|lessons| lessons.machines.get(machine_type));
            let class = Class {
                teachers,
                predicted: machine.map_or(&nothing, |machine| &machine.template),
                zonal: &zonal,
                previous: previous.filter(|_| *vintage == Vintage::Current),
                overhead,
                per_node_labels: round.conventions.per_node_labels,
                cluster: round.cluster,
                settings: round.settings,
                daemons: shared.daemons,
                now: round.now,
            };
            let lesson = class.lesson();
            if *vintage == Vintage::Outdated {
                cache.hints.insert(machine_type.clone(), lesson);
                continue;
            }
            round
                .plan
                .notices
                .extend(surprise(&group.id, &class, &lesson));
            let fresh = || GroupLessons {
                launch: group.launch.id.clone(),
                seen: round.now,
                machines: BTreeMap::new(),
            };
            let lessons = self.lessons.entry(group.id.clone()).or_insert_with(fresh);
            if round.now.since(lessons.seen) >= Duration::from_hours(1) {
                lessons.seen = round.now;
            }
            lessons.machines.insert(machine_type.clone(), lesson);
        }
    }

    /// Real allocatable memory by machine type and predicted amount. What the kernel keeps is the
    /// same in every group, and no API tells it.
    fn real_memory(&self, groups: &[Arc<Group>]) -> BTreeMap<(Name, Quantity), Quantity> {
        let mut real = BTreeMap::new();
        for (group, lessons) in groups
            .iter()
            .filter_map(|group| Some((group, self.lessons.get(&group.id)?)))
        {
            for machine in &group.launch.machines {
                let learned = lessons
                    .machines
                    .get(&machine.machine_type)
                    .and_then(|lesson| lesson.allocatable.get(&keys::MEMORY.into()));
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

    fn forecast(
        &mut self,
        round: &Round<'_>,
        group: &Group,
        shared: &Shared,
        memory: &BTreeMap<(Name, Quantity), Quantity>,
    ) -> Arc<Forecast> {
        let cache = self.caches.entry(group.id.clone()).or_default();
        let borrowed = group.launch.machines.iter().filter_map(|machine| {
            let real = memory.get(&(
                machine.machine_type.clone(),
                predicted_memory(&machine.template)?,
            ))?;
            Some((machine.machine_type.clone(), *real))
        });
        let evidence = Evidence {
            lessons: self
                .lessons
                .get(&group.id)
                .map(|lessons| lessons.machines.clone())
                .unwrap_or_default(),
            hints: cache.hints.clone(),
            memory: borrowed.collect(),
            topology: shared.topology.clone(),
            daemons: shared.daemons,
        };
        match &cache.built {
            Some((launch, rested_on, forecast))
                if (Arc::ptr_eq(launch, &group.launch) || *launch == group.launch)
                    && *rested_on == evidence =>
            {
                forecast.clone()
            }
            _ => {
                let forecast = Arc::new(build::forecast(
                    &group.launch,
                    &evidence,
                    &round.settings.taints,
                ));
                cache.built = Some((group.launch.clone(), evidence, forecast.clone()));
                forecast
            }
        }
    }
}

/// With no node left to show that a resource is back, only another purchase can.
fn lapse_absences(round: &mut Round<'_>, lessons: &mut GroupLessons, machine: &Machine) {
    let Some(Lesson { absent, .. }) = lessons.machines.get_mut(&machine.machine_type) else {
        return;
    };
    match absent
        .noted
        .map(|noted| noted + round.settings.health.backoff_reset)
    {
        Some(due) if due <= round.now => absent.lapse(&machine.template),
        Some(due) => round.wake_at(due),
        None => {}
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Vintage {
    Current,
    Outdated,
}

/// The nodes that can teach, by machine type and oldest first.
fn teachers<'a>(
    round: &mut Round<'_>,
    group: &Group,
    members: &[Member<'a>],
) -> BTreeMap<(Vintage, Name), Vec<Teacher<'a>>> {
    let startup = round.settings.health.startup_time(group);
    let mut classes = BTreeMap::<_, Vec<_>>::new();
    for &Member {
        instance,
        node,
        stage,
    } in members
    {
        let Some((_, node)) = node.filter(|(_, node)| {
            matches!(stage, Stage::Starting | Stage::Ready) && !node.allocatable.cpu().is_zero()
        }) else {
            continue;
        };
        let (age, changes) = Age::of(node, stage, startup, round.now);
        changes.into_iter().for_each(|time| round.wake_at(time));
        let current = group.launched_as_now(instance);
        let machine_type = match group.launch.machines.as_slice() {
            [only] if current => Some(&only.machine_type),
            _ => instance
                .machine_type
                .as_ref()
                .or(node.labels.value(keys::INSTANCE_TYPE)),
        };
        let vintage = if current {
            Vintage::Current
        } else {
            Vintage::Outdated
        };
        classes
            .entry((vintage, machine_type.cloned().unwrap_or_default()))
            .or_default()
            .push(Teacher {
                node,
                instance,
                age,
            });
    }
    classes
        .values_mut()
        .for_each(|teachers| teachers.sort_by_key(|teacher| teacher.node.created));
    classes
}

/// Taken from the newest node that has had time to start its own pods.
fn overhead_of(round: &Round<'_>, teachers: &[Teacher<'_>]) -> plimsoll_model::Resources {
    let teacher = teachers
        .iter()
        .rfind(|teacher| teacher.age > Age::Fresh)
        .or(teachers.first());
    let node = teacher.and_then(|teacher| round.sim.node_id(&teacher.node.name));
    node.map(|node| learn::overhead(round.cluster, round.sim.pods_on(node)))
        .unwrap_or_default()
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
fn surprise(group: &GroupId, class: &Class<'_>, lesson: &Lesson) -> Option<Notice> {
    let texts = |lesson| {
        build::differences(class.predicted, lesson)
            .into_iter()
            .map(|difference| difference.text)
    };
    let known: Vec<String> = class.previous.into_iter().flat_map(texts).collect();
    let differences: Vec<String> = texts(lesson).filter(|text| !known.contains(text)).collect();
    let node = class.teachers.last()?.node.name.clone();
    (!differences.is_empty()).then(|| Notice::PredictionMissed {
        group: group.clone(),
        node,
        differences,
    })
}
