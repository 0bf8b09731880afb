//! Version 1 of the stored format. Every name here is a key in someone's cluster: add keys with
//! defaults, and never rename or remove one.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_model::{GroupId, InstanceId, LaunchId, Name, Quantity, Setback, Taint, Time};
use serde::{Deserialize, Serialize};

/// An object's annotations may hold 256 KiB in all, and a purchase that cannot be saved is not made.
const MAX_LEASE_BYTES: usize = 200 << 10;
/// For each group. After a restart the other classes of pods are packed afresh.
pub(crate) const MAX_NOMINATIONS: usize = 32;
/// For each group. After a restart the other instances get a fresh wait.
pub(crate) const MAX_INSTANCES: usize = 20;
/// For each group. A new leader works out the others from what is outstanding, where it can.
pub(crate) const MAX_ORIGINS: usize = 100;

/// Attributes, capacities and counters, for each driver of a group's machine type.
pub(crate) const MAX_DEVICE_FACTS: usize = 600;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// An annotation on the Lease.
#[derive(Serialize, Deserialize)]
pub(crate) struct Lease {
    pub groups: BTreeMap<GroupId, Group>,
    #[serde(default)]
    pub pace: Pace,
}

impl Lease {
    /// Leaves out what matters least until it fits.
    pub fn into_text(mut self) -> String {
        let cuts: [fn(Group) -> Group; 3] = [|all| all, Group::purchases, Group::last_write];
        let mut text = String::new();
        for cut in cuts {
            self.groups = (self.groups.into_iter())
                .map(|(id, group)| (id, cut(group)))
                .filter(|(_, group)| !is_default(group))
                .collect();
            text = super::write(&self);
            if text.len() <= MAX_LEASE_BYTES {
                break;
            }
        }
        text
    }
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Group {
    #[serde(skip_serializing_if = "is_default")]
    pub writes: Writes,
    #[serde(skip_serializing_if = "is_default")]
    pub order: Option<Order>,
    #[serde(skip_serializing_if = "is_default")]
    pub promises: Promises,
    #[serde(skip_serializing_if = "is_default")]
    pub roll: Roll,
    #[serde(skip_serializing_if = "is_default")]
    pub gap: Gap,
    #[serde(skip_serializing_if = "is_default")]
    pub origins: Origins,
    #[serde(skip_serializing_if = "is_default")]
    pub backoffs: Vec<Backoff>,
    #[serde(skip_serializing_if = "is_default")]
    pub last_grown: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub protected: BTreeSet<InstanceId>,
    #[serde(skip_serializing_if = "is_default")]
    pub spares: Option<SpareMisses>,
}

/// Scale-ups in a row whose spare nodes were useless.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SpareMisses {
    pub launch: LaunchId,
    pub count: u32,
    /// When the last was noted. Nodes that were created before then have been counted.
    pub noted: Time,
    pub held_until: Time,
}

impl Group {
    /// What has been bought, and what became of it.
    fn purchases(self) -> Self {
        Self {
            writes: self.writes,
            order: self.order,
            gap: self.gap,
            origins: self.origins,
            last_grown: self.last_grown,
            ..Self::default()
        }
    }

    /// The least that keeps a new leader from repeating a write.
    fn last_write(self) -> Self {
        Self {
            writes: self.writes,
            ..Self::default()
        }
    }
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Writes {
    pub last: Option<LastWrite>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct LastWrite {
    pub at: Time,
    pub target: Option<u32>,
    #[serde(default)]
    pub in_flight: bool,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Order {
    pub units: u32,
    pub floor: u32,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Promises {
    /// By [`pod_class`](super::hashes::pod_class).
    pub classes: BTreeMap<u32, Promise>,
    pub launch: Option<LaunchId>,
    pub intact: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub faulty: Option<FaultyNode>,
}

/// What a scheduler reads of the last node that refused its pods.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct FaultyNode {
    pub created: Time,
    pub cordoned: bool,
    pub taints: Vec<Taint>,
    pub labels: BTreeMap<Name, Name>,
    pub allocatable: BTreeMap<Name, Quantity>,
    pub misses: u32,
    pub refused: Time,
    pub held_until: Time,
    #[serde(default, skip_serializing_if = "is_default")]
    pub zonal: bool,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Promise {
    pub pods: u32,
    pub odds: Odds,
    pub bought: Option<Time>,
    pub misses: u32,
    pub held_until: Option<Time>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub guess: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub refused: Option<Time>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Odds {
    Sure,
    Zone,
    MachineType,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Roll {
    pub unregistered: BTreeMap<InstanceId, Time>,
    pub failing: Option<Failing>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub waking: BTreeMap<InstanceId, Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub zones: Option<Zones>,
}

/// Kept only while some zone's instances fail.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Zones {
    pub launch: LaunchId,
    pub worked: BTreeMap<Name, Time>,
    pub failures: BTreeMap<Name, ZoneFailure>,
    pub failed_by_chance: Option<Time>,
    pub counted: BTreeSet<InstanceId>,
}

/// Those in a row in one zone.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ZoneFailure {
    pub instances: u32,
    pub occasions: u32,
    /// When the first of them was launched, at the earliest.
    pub since: Time,
    pub last: Time,
    pub until: Time,
    pub cause: Setback,
    /// The cloud fills the zone with the fewest instances, so replacements land here again.
    pub gets_replacements: bool,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Origins {
    pub joined: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub asked: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub instances: BTreeMap<InstanceId, Origin>,
    #[serde(skip_serializing_if = "is_default")]
    pub launch: Option<LaunchId>,
    #[serde(skip_serializing_if = "is_default")]
    pub retries: Option<Retries>,
}

/// Instances without a Node that were chosen for termination, although Plimsoll did not ask for them.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Retries {
    /// Those that are still there.
    pub chosen: BTreeSet<InstanceId>,
    pub count: u32,
    pub last: Time,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Origin {
    pub requested: bool,
    pub launched_after: Option<Time>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Failing {
    pub launch: LaunchId,
    pub noted: Time,
    pub generations: u32,
    pub until: Time,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Gap {
    pub open: Option<OpenGap>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct OpenGap {
    pub since: Time,
    pub progressed: Time,
    pub units: u32,
    pub state: GapState,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum GapState {
    Filling,
    Doubted { until: Time },
    Standing,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Backoff {
    pub zone: Option<Name>,
    pub launch: LaunchId,
    pub failed: Time,
    pub until: Time,
    pub strikes: u32,
    pub cause: Setback,
}

/// Consolidation's limits.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Pace {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drains: Vec<Time>,
    pub misses: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paused_until: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buying: Option<GroupId>,
}

/// A key of the status ConfigMap.
#[derive(Serialize, Deserialize)]
pub(crate) struct Learned {
    pub groups: BTreeMap<GroupId, GroupLessons>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct GroupLessons {
    pub launch: LaunchId,
    pub seen: Time,
    pub machines: BTreeMap<Name, Lesson>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub earlier: BTreeMap<Name, Lesson>,
    /// Whether `earlier` has been put to the test under this launch configuration.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tested: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Lesson {
    pub labels: BTreeMap<Name, Name>,
    pub zone_keys: BTreeSet<Name>,
    pub taints: Option<BTreeSet<Taint>>,
    pub capacity: BTreeMap<Name, Quantity>,
    pub allocatable: BTreeMap<Name, Quantity>,
    pub attach_limits: BTreeMap<Name, u32>,
    pub absent: Absent,
    #[serde(skip_serializing_if = "is_default")]
    pub lost_labels: BTreeMap<Name, Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub lost_devices: BTreeMap<Name, Quantity>,
    #[serde(skip_serializing_if = "is_default")]
    pub startup_taints: BTreeSet<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub startup_seconds: u64,
    pub supports: Option<Supports>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub pools: BTreeMap<Name, Vec<Pool>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub lost_pools: BTreeMap<Name, Vec<Pool>>,
    #[serde(skip_serializing_if = "is_default")]
    pub features: BTreeSet<Name>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Pool {
    pub devices: Vec<Device>,
    /// Each as its set, its name and its amount.
    #[serde(skip_serializing_if = "is_default")]
    pub counters: Vec<(Name, Name, Quantity)>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Device {
    pub name: Name,
    pub attributes: BTreeMap<Name, Attribute>,
    pub capacity: BTreeMap<Name, Capacity>,
    #[serde(skip_serializing_if = "is_default")]
    pub consumes: Vec<(Name, Name, Quantity)>,
    #[serde(skip_serializing_if = "is_default")]
    pub shareable: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Attribute {
    Bool(bool),
    Int(i64),
    String(Name),
    Version(Name),
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Capacity {
    pub value: Quantity,
    #[serde(skip_serializing_if = "is_default")]
    pub default: Option<Quantity>,
    #[serde(skip_serializing_if = "is_default")]
    pub valid_values: Vec<Quantity>,
    /// The least, the most and the step.
    #[serde(skip_serializing_if = "is_default")]
    pub range: (Option<Quantity>, Option<Quantity>, Option<Quantity>),
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Supports {
    /// Of every fact that is not listed.
    pub usual: Support,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub resources: BTreeMap<Name, Support>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub taints: BTreeMap<Name, Support>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<Name, Support>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub drivers: BTreeMap<Name, Support>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Support {
    pub nodes: u32,
    pub launches: u32,
    pub newest: Time,
    pub confirmed: Time,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Absent {
    pub labels: BTreeSet<Name>,
    pub resources: BTreeSet<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub noted: Option<Time>,
    pub taints: BTreeSet<Name>,
    /// By [`daemon_sets`](super::hashes::daemon_sets).
    pub daemons: u64,
}

/// The annotation on a Node.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct NodeState {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unneeded_since: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub removal: Option<Owned>,
}

/// What a removal set, and so may take off again. What was there before is someone else's.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Owned {
    pub cordon: bool,
    pub exclusion: bool,
    /// The value of the removal's taint, in Unix seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tainted: Option<i64>,
}
