//! A snapshot, and then the comings and goings of its workloads as steps.
//!
//! It records what was asked for, not what the autoscaler made of it: an evicted pod and its
//! replacement are one pod. It remembers only what exists, so its memory follows the size of the
//! cluster and not the length of the recording.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

use plimsoll_cluster::{Change, convert};
use plimsoll_model::{Group, GroupDetails, GroupId, ObjectKey};
use serde_json::Value;

use super::{
    Snapshot,
    fleet::Fleet,
    nodes::is_ready,
    pods::{self, Family, Unreadable},
    stand_in_for_priority_classes,
    trim::{self, items, text},
};
use crate::{Manifest, ObjectRef, Recorded, Scenario, Step, WorkloadName};

/// How long after its grace period an evicted pod may still be replaced.
const REPLACEMENT_TIME: Duration = Duration::from_secs(30);
const LONGEST_GRACE: u64 = 3600;

type FamilyId = u64;

#[derive(Debug)]
pub struct Recording {
    /// Until the recording has begun.
    snapshot: Option<Snapshot>,
    now: Duration,
    hasher: RandomState,
    /// By kind and UID.
    known: HashMap<String, HashMap<String, Known>>,
    /// The kinds that are being listed afresh.
    listing: BTreeSet<String>,
    demands: HashMap<FamilyId, Demand>,
    /// Families whose size may differ from what was written.
    stirred: BTreeSet<FamilyId>,
    /// Objects to apply, or else to delete.
    changed: BTreeMap<ObjectRef, Option<Value>>,
    /// Those of them that the scenario holds.
    written: BTreeSet<ObjectRef>,
    /// The names of the first workloads, with their kinds.
    first_names: BTreeMap<WorkloadName, String>,
    /// How many workloads have come since.
    serial: u64,
    /// By provider ID.
    ready_since: HashMap<String, Duration>,
    fleet: Fleet,
    unreadable: usize,
}

#[derive(Debug)]
struct Known {
    /// The list that is under way has yet to show it.
    unlisted: bool,
    what: What,
}

#[derive(Debug)]
enum What {
    Pod {
        family: FamilyId,
        gated: bool,
    },
    Node {
        provider_id: String,
    },
    Object {
        reference: ObjectRef,
        digest: u64,
    },
    /// It has no bearing on the scenario.
    Nothing,
}

#[derive(Debug)]
struct Demand {
    name: WorkloadName,
    family: Family,
    pods: u32,
    /// Until when each evicted pod still counts, unless it is replaced.
    evicted: Vec<Duration>,
    /// Its size in the scenario, which holds no workload of size 0.
    written: u32,
}

impl Recording {
    /// Of all ConfigMaps, it keeps only these.
    pub fn new(config_maps: Vec<ObjectKey>) -> Self {
        Self {
            snapshot: Some(Snapshot::new(config_maps)),
            now: Duration::ZERO,
            hasher: RandomState::new(),
            known: HashMap::new(),
            listing: BTreeSet::new(),
            demands: HashMap::new(),
            stirred: BTreeSet::new(),
            changed: BTreeMap::new(),
            written: BTreeSet::new(),
            first_names: BTreeMap::new(),
            serial: 0,
            ready_since: HashMap::new(),
            fleet: Fleet::default(),
            unreadable: 0,
        }
    }

    /// The scenario so far, from the objects that it has been given, each once. Time starts now.
    pub fn begin(&mut self, groups: &[Arc<Group>], flags: &[String]) -> Result<Scenario, String> {
        let snapshot = self.snapshot.take().ok_or("it has begun already")?;
        let mut draft = snapshot.draft("record", groups, flags)?;
        for (key, name) in std::mem::take(&mut draft.workloads) {
            if let Some(demand) = self.demands.get_mut(&self.hasher.hash_one(&key)) {
                (demand.name, demand.written) = (name, demand.pods);
            }
        }
        let mut scenario = draft.finish()?;
        scenario.name = "recording".into();
        for manifest in scenario.manifests() {
            match manifest.workload() {
                Some(name) => drop(self.first_names.insert(name, manifest.kind().into())),
                None => drop(self.written.insert(manifest.reference())),
            }
        }
        self.written
            .extend(std::mem::take(&mut self.changed).into_keys());
        self.unreadable = 0;
        Ok(scenario)
    }

    /// Sets how long after the beginning it is.
    pub fn advance(&mut self, now: Duration) {
        self.now = self.now.max(now);
    }

    /// An object was listed, added or modified. It must carry its `kind`.
    pub fn put(&mut self, object: &Value) {
        if let Some(snapshot) = &mut self.snapshot {
            snapshot.add(object);
        }
        let (kind, uid) = (text(&object["kind"]), text(&object["metadata"]["uid"]));
        let before = self
            .known
            .get_mut(kind)
            .and_then(|it| it.remove(uid))
            .map(|it| it.what);
        let what = match kind {
            "Pod" => self.put_pod(object, before),
            "Node" => {
                let provider_id = text(&object["spec"]["providerID"]).to_owned();
                if is_ready(object) {
                    self.ready_since
                        .entry(provider_id.clone())
                        .or_insert(self.now);
                }
                What::Node { provider_id }
            }
            "CSINode" | "ConfigMap" => return,
            _ => self.put_object(object, before),
        };
        let known = Known {
            unlisted: false,
            what,
        };
        self.known
            .entry(kind.into())
            .or_default()
            .insert(uid.into(), known);
    }

    /// An object was deleted, and last looked like this.
    pub fn remove(&mut self, object: &Value) {
        let (kind, uid) = (text(&object["kind"]), text(&object["metadata"]["uid"]));
        if let Some(known) = self.known.get_mut(kind).and_then(|it| it.remove(uid)) {
            self.forget(known.what, object);
        }
    }

    /// Every object of the kind is about to be given again.
    pub fn list_started(&mut self, kind: &str) {
        self.listing.insert(kind.into());
        (self.known.get_mut(kind).into_iter().flatten())
            .for_each(|(_, known)| known.unlisted = true);
    }

    /// Those that were not given have gone.
    pub fn list_ended(&mut self, kind: &str) {
        self.listing.remove(kind);
        let known = self.known.entry(kind.into()).or_default();
        let gone: Vec<_> = known
            .extract_if(|_, it| it.unlisted)
            .map(|(_, it)| it.what)
            .collect();
        for what in gone {
            // One of the same name may have taken its place.
            let is_namesake = |other: &Known| matches!((&what, &other.what), (What::Object { reference: a, .. }, What::Object { reference: b, .. }) if a == b);
            if !matches!(what, What::Object { .. }) || !self.known[kind].values().any(is_namesake) {
                self.forget(what, &Value::Null);
            }
        }
    }

    /// The groups were read.
    pub fn see_groups(&mut self, groups: &[Arc<Group>], details: &BTreeMap<GroupId, GroupDetails>) {
        (self.fleet).see(self.now, groups, details, |id| {
            self.ready_since.get(id).copied()
        });
    }

    pub fn measured(&self) -> Recorded {
        self.fleet.measured(self.now)
    }

    /// How many objects have been left out since the beginning, as they could not be read.
    pub fn unreadable(&self) -> usize {
        self.unreadable
    }

    /// What has changed since it was last asked.
    pub fn steps(&mut self) -> Vec<Step> {
        // Halfway through a list, the pods that came are counted and those that went still are.
        if self.listing.contains("Pod") {
            return Vec::new();
        }
        let (mut applied, mut scaled, mut deleted) = (Vec::new(), BTreeMap::new(), Vec::new());
        let mut objects = BTreeMap::new();
        for (reference, object) in std::mem::take(&mut self.changed) {
            match object {
                Some(object) => drop(objects.insert(reference, object)),
                None => deleted.extend(self.written.take(&reference)),
            }
        }
        stand_in_for_priority_classes(&mut objects);
        for (reference, object) in objects {
            let is_new = self.written.insert(reference);
            applied.extend((is_new || object["kind"] != "PriorityClass").then_some(object));
        }
        for id in std::mem::take(&mut self.stirred) {
            let Some(demand) = self.demands.get_mut(&id) else {
                continue;
            };
            demand.evicted.retain(|until| *until > self.now);
            self.stirred
                .extend((!demand.evicted.is_empty()).then_some(id));
            let size = demand.pods + demand.evicted.len() as u32;
            let name = &mut demand.name;
            match (std::mem::replace(&mut demand.written, size), size) {
                (before, 0) => {
                    let reference =
                        ObjectRef::new(demand.family.kind, Some(&name.namespace), &name.name);
                    deleted.extend((before > 0).then_some(reference));
                    self.demands.remove(&id);
                }
                (0, _) => {
                    // A number that only rises keeps names apart without remembering those that went.
                    let stem = std::mem::take(&mut name.name);
                    while name.name.is_empty() || self.first_names.contains_key(name) {
                        self.serial += 1;
                        name.name = format!("{stem}-r{}", self.serial);
                    }
                    applied.push(demand.family.manifest(name, size));
                }
                (before, _) if before != size => drop(scaled.insert(name.clone(), size)),
                _ => {}
            }
        }
        let applied: Vec<_> = applied.into_iter().flat_map(Manifest::try_from).collect();
        let steps = [
            (!deleted.is_empty()).then_some(Step::Delete(deleted)),
            (!scaled.is_empty()).then_some(Step::Scale(scaled)),
            (!applied.is_empty()).then_some(Step::Apply(applied)),
        ];
        steps.into_iter().flatten().collect()
    }

    /// A pod stays in the family that it was first seen in, unless it was gated then.
    fn put_pod(&mut self, pod: &Value, before: Option<What>) -> What {
        let gated = items(&pod["spec"]["schedulingGates"]).next().is_some();
        match before {
            Some(What::Nothing) => return What::Nothing,
            Some(what @ What::Pod { gated: was, .. }) if was == gated && !pods::has_ended(pod) => {
                return what;
            }
            Some(what) => self.forget(what, pod),
            None => {}
        }
        // A static pod comes and goes with its node.
        if pod["metadata"]["annotations"]["kubernetes.io/config.mirror"].is_string() {
            return What::Nothing;
        }
        let (key, family) = match Family::of(pod) {
            Ok(Some(found)) => found,
            Ok(None) => return What::Nothing,
            Err(Unreadable) => {
                self.unreadable += 1;
                return What::Nothing;
            }
        };
        let (id, (namespace, name, _)) = (self.hasher.hash_one(&key), key);
        let demand = self.demands.entry(id).or_insert(Demand {
            name: WorkloadName { namespace, name },
            family,
            pods: 0,
            evicted: Vec::new(),
            written: 0,
        });
        demand.pods += 1;
        demand.evicted.pop();
        self.stirred.insert(id);
        What::Pod { family: id, gated }
    }

    fn put_object(&mut self, object: &Value, before: Option<What>) -> What {
        let kind = text(&object["kind"]);
        // A replay provisions a claim where its own pod lands, and makes an ephemeral volume's itself.
        if kind == "PersistentVolumeClaim" {
            let is_ephemeral =
                items(&object["metadata"]["ownerReferences"]).any(|it| it["kind"] == "Pod");
            match before {
                Some(what) => return what,
                None if is_ephemeral => return What::Nothing,
                None => {}
            }
        }
        let is_readable = !matches!(
            convert::value(object),
            Some(Change::Unreadable { .. }) | None
        );
        let Some(mut kept) = trim::object(object).filter(|_| is_readable) else {
            self.unreadable += usize::from(before.is_none());
            return before.unwrap_or(What::Nothing);
        };
        let mut reference = ObjectRef::new(
            kind,
            object["metadata"]["namespace"].as_str(),
            text(&object["metadata"]["name"]),
        );
        let namesake = reference
            .workload()
            .and_then(|name| self.first_names.get(&name));
        if namesake.is_some_and(|other| other != kind) {
            reference.name.push_str("-daemon");
            kept["metadata"]["name"] = reference.name.as_str().into();
        }
        let digest = self.hasher.hash_one(kept.to_string());
        if !matches!(before, Some(What::Object { digest: old, .. }) if old == digest) {
            self.changed.insert(reference.clone(), Some(kept));
        }
        What::Object { reference, digest }
    }

    /// `last` is how it last looked, if that is known.
    fn forget(&mut self, what: What, last: &Value) {
        match what {
            What::Pod { family, .. } => {
                let Some(demand) = self.demands.get_mut(&family) else {
                    return;
                };
                demand.pods -= 1;
                let is_evicted = items(&last["status"]["conditions"])
                    .any(|it| it["type"] == "DisruptionTarget" && it["status"] == "True");
                if is_evicted && demand.family.kind != "Pod" {
                    let grace = last["spec"]["terminationGracePeriodSeconds"]
                        .as_u64()
                        .unwrap_or(30);
                    (demand.evicted).push(
                        self.now + Duration::from_secs(grace.min(LONGEST_GRACE)) + REPLACEMENT_TIME,
                    );
                }
                self.stirred.insert(family);
            }
            What::Node { provider_id } => drop(self.ready_since.remove(&provider_id)),
            What::Object { reference, .. } => drop(self.changed.insert(reference, None)),
            What::Nothing => {}
        }
    }
}

#[cfg(test)]
mod tests;
