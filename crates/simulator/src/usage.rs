//! What pods take from a node, and what a node has given.

use plimsoll_model::{HostPort, Name, Quantity, Resources, keys};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{topology_counts::PeerId, volumes::Attachments};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ResourceId(u32);

const PODS: ResourceId = ResourceId(0);
const CPU: ResourceId = ResourceId(1);

/// Amounts as the scheduler counts them: CPU in thousandths, all else in whole units.
pub(crate) type Amounts = SmallVec<[(ResourceId, i64); 3]>;

/// Gives each resource name a dense id.
pub(crate) struct ResourceTable {
    names: Vec<Name>,
    ids: FxHashMap<Name, ResourceId>,
}

impl ResourceTable {
    pub fn new() -> Self {
        let mut table = Self {
            names: Vec::new(),
            ids: FxHashMap::default(),
        };
        for name in [keys::PODS, keys::CPU, keys::MEMORY] {
            table.id(&name.into());
        }
        table
    }

    fn id(&mut self, name: &Name) -> ResourceId {
        if let Some(id) = self.ids.get(name) {
            return *id;
        }
        let id = ResourceId(self.names.len() as u32);
        self.names.push(name.clone());
        self.ids.insert(name.clone(), id);
        id
    }

    pub fn name(&self, id: ResourceId) -> &Name {
        &self.names[id.0 as usize]
    }

    pub fn amounts(&mut self, resources: &Resources) -> Amounts {
        resources
            .iter()
            .map(|(name, amount)| match self.id(name) {
                CPU => (CPU, amount.millis()),
                id => (id, amount.units()),
            })
            .filter(|(_, amount)| *amount > 0)
            .collect()
    }

    /// What one pod with these requests takes, with its own slot unless they name slots.
    pub fn demand(&mut self, requests: &Resources) -> Amounts {
        let mut demand = self.amounts(requests);
        if demand.iter().all(|(id, _)| *id != PODS) {
            demand.insert(0, (PODS, 1));
        }
        demand
    }

    pub fn quantity(id: ResourceId, amount: i128) -> Quantity {
        let amount = amount.clamp(0, i64::MAX.into()) as i64;
        match id {
            CPU => Quantity::from_millis(amount),
            _ => Quantity::from_units(amount),
        }
    }

    pub fn amount(&self, totals: &Totals, resource: &str) -> Quantity {
        let place = self.names.iter().position(|name| name == resource);
        (place.map(|place| ResourceId(place as u32)))
            .map_or(Quantity::ZERO, |id| Self::quantity(id, totals.get(id)))
    }

    /// `totals` by name, without the pod count.
    pub fn requests(&self, totals: &Totals) -> Resources {
        (0..self.names.len() as u32)
            .map(ResourceId)
            .filter(|id| *id != PODS && totals.get(*id) > 0)
            .map(|id| (self.name(id).clone(), Self::quantity(id, totals.get(id))))
            .collect()
    }
}

/// A sum for each resource, wide enough that no request can overflow it, so that undoing is exact.
#[derive(Clone, Default)]
pub(crate) struct Totals(SmallVec<[i128; 3]>);

impl Totals {
    pub fn of(amounts: &Amounts) -> Self {
        let mut totals = Self::default();
        totals.add(amounts, 1);
        totals
    }

    pub fn get(&self, id: ResourceId) -> i128 {
        self.0.get(id.0 as usize).copied().unwrap_or(0)
    }

    pub fn add(&mut self, amounts: &Amounts, times: i64) {
        for (id, amount) in amounts {
            let index = id.0 as usize;
            if self.0.len() <= index {
                self.0.resize(index + 1, 0);
            }
            self.0[index] += i128::from(*amount) * i128::from(times);
        }
    }
}

/// Everything that one pod changes by being on a node.
#[derive(Clone)]
pub(crate) struct PodUsage {
    pub demand: Amounts,
    pub ports: Box<[HostPort]>,
    pub attachments: Attachments,
    pub peer: PeerId,
}

/// What a set of pods holds on one node.
#[derive(Default)]
pub(crate) struct NodeUsage {
    pub used: Totals,
    ports: RefCounts<HostPort>,
    /// Attached volumes by driver.
    attached: RefCounts<Name>,
    /// The pods here that use each volume which several pods share.
    sharers: RefCounts<Name>,
}

impl NodeUsage {
    /// Adds `count` pods, or takes them away if it is negative.
    pub fn add(&mut self, pod: &PodUsage, count: i64) {
        self.used.add(&pod.demand, count);
        for port in &pod.ports {
            self.ports.add(port, count);
        }
        for attachment in &pod.attachments.volumes {
            let more = match &attachment.shared_as {
                None => count,
                Some(volume) => {
                    let now = self.sharers.add(volume, count);
                    i64::from(now > 0) - i64::from(now - count > 0)
                }
            };
            self.attached.add(&attachment.driver, more);
        }
    }

    pub fn blocks(&self, port: &HostPort) -> bool {
        self.ports
            .0
            .iter()
            .any(|(held, _)| held.conflicts_with(port))
    }

    pub fn attached(&self, driver: &Name) -> i64 {
        self.attached.get(driver)
    }

    pub fn has_shared(&self, volume: &Name) -> bool {
        self.sharers.get(volume) > 0
    }
}

/// Counts of a handful of things. Zeros are not kept.
struct RefCounts<T>(Vec<(T, i64)>);

impl<T> Default for RefCounts<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Clone + PartialEq> RefCounts<T> {
    fn get(&self, item: &T) -> i64 {
        self.0
            .iter()
            .find(|(held, _)| held == item)
            .map_or(0, |(_, count)| *count)
    }

    /// Returns the new count.
    fn add(&mut self, item: &T, more: i64) -> i64 {
        let index = self
            .0
            .iter()
            .position(|(held, _)| held == item)
            .unwrap_or_else(|| {
                self.0.push((item.clone(), 0));
                self.0.len() - 1
            });
        self.0[index].1 += more;
        let count = self.0[index].1;
        if count == 0 {
            self.0.swap_remove(index);
        }
        count
    }
}
