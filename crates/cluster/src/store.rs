//! The cluster as the watches have shown it so far.

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

use plimsoll_model::{
    Cluster, ClusterDetails, Name, ObjectKey, Owner, Placement, Pod, PodDetails, Problem, Severity,
    keys,
};

use crate::{Change, Kind, Object, Source};

/// How many unreadable objects are named, in the log and as problems.
const MOST_NAMED: usize = 20;

/// How soon a change should be planned on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relevance {
    /// Nothing that is kept has changed.
    None,
    /// At the next scan.
    Routine,
    Urgent,
}

impl Relevance {
    fn when(self, changed: bool) -> Self {
        if changed { self } else { Self::None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Progress {
    FirstList,
    Listed,
    Behind,
    Forbidden,
    Unserved,
}

#[derive(Debug, Default)]
pub struct Store {
    cluster: Cluster,
    details: ClusterDetails,
    progress: BTreeMap<Source, Progress>,
    /// For each list under way, the objects that it has yet to mention.
    unconfirmed: BTreeMap<Source, BTreeSet<ObjectKey>>,
    unreadable: BTreeMap<(Kind, ObjectKey), String>,
}

impl Store {
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    pub fn details(&self) -> &ClusterDetails {
        &self.details
    }

    pub fn into_cluster(self) -> Cluster {
        self.cluster
    }

    /// Whether decisions may rest on it: everything has been listed, and no watch is known to be
    /// behind. Optional things that cannot be read do not count.
    pub fn synced(&self) -> bool {
        let begun = |kind| self.progress.contains_key(&Source::All(kind));
        Kind::WATCHED.into_iter().all(begun)
            && self
                .progress
                .iter()
                .all(|(source, progress)| match progress {
                    Progress::FirstList => false,
                    Progress::Listed => true,
                    Progress::Behind | Progress::Forbidden | Progress::Unserved => {
                        !source.kind().is_required()
                    }
                })
    }

    /// Missing permissions and unreadable objects. Each was logged when it was first seen.
    pub fn problems(&self) -> Vec<Problem> {
        let unreadable = self.unreadable.iter().take(MOST_NAMED);
        let mut problems = self.missing_permissions();
        problems.extend(unreadable.map(|((kind, key), why)| unreadable_problem(*kind, key, why)));
        problems
    }

    fn missing_permissions(&self) -> Vec<Problem> {
        let mut problems: Vec<Problem> = (self.progress.iter())
            .filter(|(_, progress)| **progress == Progress::Forbidden)
            .map(|(source, _)| source.forbidden())
            .collect();
        // The kinds for devices share one.
        problems.dedup();
        problems
    }

    pub fn apply(&mut self, change: Change) -> Relevance {
        let is_progress = !matches!(change, Change::Upsert(..) | Change::Delete(..));
        let relevance = self.take(change);
        if is_progress {
            self.details.devices.unknown = (self.progress.iter()).any(|(source, progress)| {
                source.kind().is_for_devices()
                    && matches!(progress, Progress::Forbidden | Progress::Unserved)
            });
        }
        relevance
    }

    fn take(&mut self, change: Change) -> Relevance {
        match change {
            Change::Upsert(kind, key, object) => self.put(kind, key, Some(object)),
            Change::Delete(kind, key) => self.put(kind, key, None),
            Change::Unreadable {
                kind,
                key,
                why,
                stand_in,
            } => {
                let id = (kind, key.clone());
                if !self.unreadable.contains_key(&id) && self.unreadable.len() < MOST_NAMED {
                    crate::log_problem(&unreadable_problem(kind, &key, &why));
                }
                let relevance = self.put(kind, key, stand_in);
                self.unreadable.insert(id, why);
                relevance
            }
            Change::ListStarted(source) => {
                self.unconfirmed.insert(source.clone(), self.keys(&source));
                self.progress.entry(source).or_insert(Progress::FirstList);
                Relevance::None
            }
            Change::ListEnded(source) => {
                let gone = self.unconfirmed.remove(&source).unwrap_or_default();
                let swept = self.sweep(source.kind(), gone);
                let before = self.progress.insert(source, Progress::Listed);
                swept.max(Relevance::Urgent.when(before != Some(Progress::Listed)))
            }
            Change::Interrupted(source) => {
                self.advance(&source, Progress::Listed, Progress::Behind);
                // A custom resource whose conversion webhook is down must not stop all scaling.
                let is_custom = matches!(
                    source.kind(),
                    Kind::ProvisioningRequest | Kind::CapacityBuffer
                );
                Relevance::Urgent
                    .when(is_custom && self.advance(&source, Progress::FirstList, Progress::Behind))
            }
            Change::Resumed(source) => {
                Relevance::Urgent.when(self.advance(&source, Progress::Behind, Progress::Listed))
            }
            Change::Forbidden(source) => self.forbid(source),
            Change::Unserved(source) => {
                self.unconfirmed.remove(&source);
                self.sweep(source.kind(), self.keys(&source));
                let before = self.progress.insert(source, Progress::Unserved);
                Relevance::Urgent.when(before != Some(Progress::Unserved))
            }
            Change::ServerVersion(minor) => {
                Relevance::Urgent.when(self.details.minor_version.replace(minor) != Some(minor))
            }
        }
    }

    fn advance(&mut self, source: &Source, from: Progress, to: Progress) -> bool {
        let progress = self
            .progress
            .get_mut(source)
            .filter(|progress| **progress == from);
        progress.map(|progress| *progress = to).is_some()
    }

    fn forbid(&mut self, source: Source) -> Relevance {
        self.unconfirmed.remove(&source);
        // What can no longer be kept up to date is not acted on.
        if !source.kind().is_required() {
            self.sweep(source.kind(), self.keys(&source));
        }
        if source.kind() == Kind::Namespace {
            self.cluster.namespaces = None;
        }
        let problem = source.forbidden();
        let is_told = self.missing_permissions().contains(&problem);
        let new = self.progress.insert(source, Progress::Forbidden) != Some(Progress::Forbidden);
        if !is_told {
            crate::log_problem(&problem);
        }
        Relevance::Urgent.when(new)
    }

    fn sweep(&mut self, kind: Kind, gone: BTreeSet<ObjectKey>) -> Relevance {
        let each = gone.into_iter().map(|key| self.put(kind, key, None));
        each.max().unwrap_or(Relevance::None)
    }

    /// Stores an object, or with `None` removes it.
    fn put(&mut self, kind: Kind, key: ObjectKey, object: Option<Object>) -> Relevance {
        let source = match kind {
            Kind::ConfigMap => Source::ConfigMap(key.clone()),
            _ => Source::All(kind),
        };
        if let Some(unconfirmed) = self.unconfirmed.get_mut(&source) {
            unconfirmed.remove(&key);
        }
        if !self.unreadable.is_empty() {
            self.unreadable.remove(&(kind, key.clone()));
        }
        macro_rules! put {
            ($map:expr, $key:expr, $variant:ident($value:ident) => $kept:expr) => {
                match object {
                    Some(Object::$variant($value)) => set($map, $key, Some($kept)),
                    _ => set($map, $key, None),
                }
            };
        }
        let (cluster, details) = (&mut self.cluster, &mut self.details);
        let name = || Name::new(&key.name);
        let changed = match kind {
            Kind::Pod => {
                return match object {
                    Some(Object::Pod(pod)) => self.put_pod(pod, None),
                    Some(Object::DetailedPod(pod, details)) => self.put_pod(pod, Some(*details)),
                    _ => self.remove_pod(&key),
                };
            }
            Kind::Node => {
                let (node, features) = match object {
                    Some(Object::Node(node)) => (Some(*node), None),
                    Some(Object::DetailedNode(node, features)) => (Some(*node), Some(features)),
                    _ => (None, None),
                };
                set(&mut cluster.nodes, name(), node)
                    | set(&mut details.declared_features, name(), features)
            }
            Kind::CsiDriver => match object {
                Some(Object::CsiDriver(true)) => details.required_csi_drivers.insert(name()),
                _ => details.required_csi_drivers.remove(&name()),
            },
            Kind::ResourceSlice => {
                put!(&mut details.devices.slices, name(), ResourceSlice(it) => it)
            }
            Kind::DeviceClass => put!(&mut details.devices.classes, name(), DeviceClass(it) => it),
            Kind::ResourceClaim => put!(&mut details.devices.claims, key, ResourceClaim(it) => it),
            Kind::ResourceClaimTemplate => {
                put!(&mut details.claim_templates, key, ResourceClaimTemplate(it) => it)
            }
            Kind::PodTemplate => put!(&mut details.pod_templates, key, PodTemplate(it) => *it),
            Kind::ProvisioningRequest => {
                put!(&mut details.provisioning_requests, key, ProvisioningRequest(it) => *it)
            }
            Kind::CapacityBuffer => {
                put!(&mut details.capacity_buffers, key, CapacityBuffer(it) => *it)
            }
            Kind::CsiNode => put!(&mut cluster.csi_nodes, name(), CsiNode(drivers) => drivers),
            Kind::Volume => put!(&mut cluster.volumes, name(), Volume(volume) => volume),
            Kind::StorageClass => {
                put!(&mut cluster.storage_classes, name(), StorageClass(class) => class)
            }
            Kind::Namespace => {
                put!(cluster.namespaces.get_or_insert_default(), name(), Namespace(labels) => labels)
            }
            Kind::Claim => put!(&mut cluster.claims, key, Claim(claim) => claim),
            Kind::DaemonSet => put!(&mut cluster.daemon_sets, key, DaemonSet(daemons) => daemons),
            Kind::Budget => {
                let evicting = &mut details.budgets_evicting_unready;
                let (budget, changed) = match object {
                    Some(Object::BudgetEvictingUnready(budget)) => {
                        (Some(budget), evicting.insert(key.clone()))
                    }
                    Some(Object::Budget(budget)) => (Some(budget), evicting.remove(&key)),
                    _ => (None, evicting.remove(&key)),
                };
                set(&mut cluster.budgets, key, budget) || changed
            }
            Kind::ConfigMap => put!(&mut cluster.config_maps, key, ConfigMap(data) => data),
            Kind::ReplicaSet | Kind::ReplicationController | Kind::StatefulSet | Kind::Job => {
                kind.as_owner().is_some_and(|kind| {
                    let namespace = key.namespace.clone();
                    let owner = Owner {
                        kind,
                        namespace,
                        name: name(),
                    };
                    let (controller, prefers, forbids) = match object {
                        Some(Object::Controller(it)) => (Some(it), false, false),
                        Some(Object::ControllerPreferringZoneSpread(it)) => (Some(it), true, false),
                        Some(Object::ControllerForbiddingSurge {
                            controller,
                            prefers_zone_spread,
                        }) => (Some(controller), prefers_zone_spread, true),
                        _ => (None, false, false),
                    };
                    let note = |owners: &mut BTreeSet<Owner>, is_one| match is_one {
                        true => owners.insert(owner.clone()),
                        false => owners.remove(&owner),
                    };
                    let changed = note(&mut details.preferring_zone_spread, prefers)
                        | note(&mut details.forbidding_surge, forbids);
                    set(&mut cluster.controllers, owner, controller) || changed
                })
            }
        };
        let routine = matches!(kind, Kind::Budget | Kind::Namespace)
            || (kind.as_owner().is_some() && kind != Kind::DaemonSet);
        if routine {
            Relevance::Routine
        } else {
            Relevance::Urgent
        }
        .when(changed)
    }

    fn put_pod(&mut self, mut pod: Box<Pod>, details: Option<PodDetails>) -> Relevance {
        let details_changed = set(&mut self.details.pods, pod.key.clone(), details);
        let before = match self.cluster.pods.get(&pod.key) {
            Some(old) if *old == pod && !details_changed => return Relevance::None,
            Some(old) => {
                // The map keeps its first key; sharing that one holds the name once.
                pod.key = old.key.clone();
                self.relevance_of(old)
            }
            None => Relevance::None,
        };
        let relevance = before.max(self.relevance_of(&pod));
        self.cluster.pods.insert(pod.key.clone(), pod);
        relevance
    }

    fn remove_pod(&mut self, key: &ObjectKey) -> Relevance {
        self.details.pods.remove(key);
        let old = self.cluster.pods.remove(key);
        old.map_or(Relevance::None, |old| self.relevance_of(&old))
    }

    fn relevance_of(&self, pod: &Pod) -> Relevance {
        let draining = |node| {
            let node = self.cluster.nodes.get(node);
            node.is_some_and(|node| node.taint(keys::TO_BE_DELETED_TAINT).is_some())
        };
        match &pod.placement {
            Placement::Unschedulable { .. } => Relevance::Urgent,
            Placement::Bound(node) if draining(node) => Relevance::Urgent,
            _ => Relevance::Routine,
        }
    }

    /// Every object of a source that is held, readable or not.
    fn keys(&self, source: &Source) -> BTreeSet<ObjectKey> {
        fn by_name<V>(map: &BTreeMap<Name, V>) -> BTreeSet<ObjectKey> {
            map.keys().map(|name| ObjectKey::new("", name)).collect()
        }
        fn by_key<V>(map: &BTreeMap<ObjectKey, V>) -> BTreeSet<ObjectKey> {
            map.keys().cloned().collect()
        }
        let kind = match source {
            Source::ConfigMap(key) => return [key.clone()].into(),
            Source::All(kind) => *kind,
        };
        let (cluster, details) = (&self.cluster, &self.details);
        let mut keys = match kind {
            Kind::CsiDriver => (details.required_csi_drivers.iter())
                .map(|name| ObjectKey::new("", name))
                .collect(),
            Kind::ResourceSlice => by_name(&details.devices.slices),
            Kind::DeviceClass => by_name(&details.devices.classes),
            Kind::ResourceClaim => by_key(&details.devices.claims),
            Kind::ResourceClaimTemplate => by_key(&details.claim_templates),
            Kind::PodTemplate => by_key(&details.pod_templates),
            Kind::ProvisioningRequest => by_key(&details.provisioning_requests),
            Kind::CapacityBuffer => by_key(&details.capacity_buffers),
            Kind::Pod => by_key(&cluster.pods),
            Kind::Claim => by_key(&cluster.claims),
            Kind::DaemonSet => by_key(&cluster.daemon_sets),
            Kind::Budget => by_key(&cluster.budgets),
            Kind::ConfigMap => by_key(&cluster.config_maps),
            Kind::Node => by_name(&cluster.nodes),
            Kind::CsiNode => by_name(&cluster.csi_nodes),
            Kind::Volume => by_name(&cluster.volumes),
            Kind::StorageClass => by_name(&cluster.storage_classes),
            Kind::Namespace => cluster.namespaces.as_ref().map(by_name).unwrap_or_default(),
            Kind::ReplicaSet | Kind::ReplicationController | Kind::StatefulSet | Kind::Job => {
                let owners = cluster.controllers.keys();
                owners
                    .filter(|owner| Some(&owner.kind) == kind.as_owner().as_ref())
                    .map(|owner| ObjectKey::new(&owner.namespace, &owner.name))
                    .collect()
            }
        };
        let unreadable = self.unreadable.keys().filter(|(held, _)| *held == kind);
        keys.extend(unreadable.map(|(_, key)| key.clone()));
        keys
    }
}

/// Sets or removes an entry, and says whether that was a change.
fn set<K: Ord, V: PartialEq>(map: &mut BTreeMap<K, V>, key: K, value: Option<V>) -> bool {
    match (map.entry(key), value) {
        (Entry::Occupied(mut held), Some(value)) => held.insert(value) != *held.get(),
        (Entry::Occupied(held), None) => {
            held.remove();
            true
        }
        (Entry::Vacant(place), Some(value)) => {
            place.insert(value);
            true
        }
        (Entry::Vacant(_), None) => false,
    }
}

fn unreadable_problem(kind: Kind, key: &ObjectKey, why: &str) -> Problem {
    let name = if kind.is_namespaced() {
        key.to_string()
    } else {
        key.name.to_string()
    };
    let meanwhile = match kind {
        Kind::Pod => "until then it keeps its node, and no node is added for it",
        Kind::Node => "until then it is not removed, and no pod counts on it",
        Kind::Budget => "until then no pod of its namespace is evicted",
        _ => "until then it is skipped",
    };
    Problem {
        severity: Severity::Warning,
        code: "unreadable-object",
        message: format!("{kind} {name} cannot be read: {why}"),
        fix: format!("correct the field, or upgrade Plimsoll if it is valid; {meanwhile}"),
    }
}
