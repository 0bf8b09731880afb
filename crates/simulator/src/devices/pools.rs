//! Slices put together into pools, and what has been taken from each.

use std::{collections::BTreeMap, sync::Arc};

use plimsoll_model::{
    AllocatedDevice, CounterName, Device, DevicePool, Name, Node, NodeScope, Quantity,
    ResourceSlice,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// A place in the list of pools.
pub(super) type PoolId = usize;

pub(super) struct Pool {
    pub content: Arc<DevicePool>,
    pub location: Location,
    /// All its slices are there, and they agree. The scheduler allocates from no other.
    pub is_usable: bool,
    usage: PoolUsage,
}

pub(super) enum Location {
    /// All its devices are on this node.
    Local(Name),
    /// For each device, the nodes that can use it.
    Network(Vec<Option<NodeScope>>),
}

/// One device in an allocation.
#[derive(Clone)]
pub(super) struct Pick {
    pub pool: PoolId,
    pub device: usize,
    pub admin_access: bool,
    /// What it takes of each capacity, in their order, if it is only a share.
    pub share: Option<Vec<Quantity>>,
}

#[derive(Default)]
pub(super) struct PoolUsage {
    /// Empty until something is taken.
    devices: Vec<DeviceUsage>,
    counters: FxHashMap<CounterName, i128>,
}

#[derive(Clone, Default)]
struct DeviceUsage {
    whole: i32,
    shares: i32,
    taken: Vec<i128>,
}

/// Each pool in its latest generation, by driver and name.
pub(super) fn gather<'c>(
    slices: impl Iterator<Item = &'c ResourceSlice>,
) -> impl Iterator<Item = ((Name, Name), Pool)> {
    let mut pools = BTreeMap::<(&Name, &Name), Vec<&ResourceSlice>>::new();
    for slice in slices {
        let same = (pools.entry((&slice.content.driver, &slice.pool))).or_default();
        same.retain(|other| other.generation >= slice.generation);
        if same
            .iter()
            .all(|other| other.generation == slice.generation)
        {
            same.push(slice);
        }
    }
    (pools.into_iter())
        .map(|((driver, name), slices)| ((driver.clone(), name.clone()), Pool::of(&slices)))
}

impl Pool {
    pub fn local(content: Arc<DevicePool>, node: Name) -> Self {
        Self {
            content,
            location: Location::Local(node),
            is_usable: true,
            usage: PoolUsage::default(),
        }
    }

    /// `slices` is not empty.
    fn of(slices: &[&ResourceSlice]) -> Self {
        let mut content = slices[0].content.clone();
        for slice in &slices[1..] {
            let whole = Arc::make_mut(&mut content);
            whole.devices.extend_from_slice(&slice.content.devices);
            whole.counters.extend(slice.content.counters.clone());
        }
        let scopes = || {
            slices.iter().flat_map(|slice| {
                (slice.content.devices.iter()).map(|it| slice.nodes.as_ref().or(it.nodes.as_ref()))
            })
        };
        let location = match scopes().next().unwrap_or(slices[0].nodes.as_ref()) {
            first @ Some(NodeScope::Node(node)) if scopes().all(|scope| scope == first) => {
                Location::Local(node.clone())
            }
            _ => Location::Network(scopes().map(Option::<&_>::cloned).collect()),
        };
        let mut names = FxHashSet::default();
        let is_sound = |device: &Device| {
            names.insert(device.name.clone())
                && (device.consumes.keys()).all(|name| content.counters.contains_key(name))
        };
        Self {
            is_usable: slices.len() == slices[0].slice_count as usize
                && content.devices.iter().map(|it| &**it).all(is_sound),
            content,
            location,
            usage: PoolUsage::default(),
        }
    }

    pub fn reaches(&self, device: usize, node: &Node) -> bool {
        match &self.location {
            Location::Local(name) => *name == node.name,
            Location::Network(scopes) => {
                scopes[device].as_ref().is_some_and(|it| it.includes(node))
            }
        }
    }

    /// Where a claim can be used once it has been given this device for a pod on `node`.
    pub fn scope(&self, device: usize, node: &Node) -> NodeScope {
        match &self.location {
            Location::Network(scopes) if !self.content.devices[device].binds_to_node => {
                scopes[device].clone().unwrap_or_default()
            }
            _ => NodeScope::Node(node.name.clone()),
        }
    }

    pub fn pick_of(&self, pool: PoolId, result: &AllocatedDevice) -> Option<Pick> {
        let devices = &self.content.devices;
        let device = devices.iter().position(|it| it.name == result.device)?;
        let share = result.share.as_ref().map(|taken| {
            (devices[device].capacity.keys())
                .map(|name| taken.get(name).copied().unwrap_or_default())
                .collect()
        });
        Some(Pick {
            pool,
            device,
            admin_access: result.admin_access,
            share,
        })
    }

    pub fn usage(&self) -> &PoolUsage {
        &self.usage
    }

    /// Takes the device, or with a `sign` of -1 gives it back.
    pub fn take(&mut self, pick: &Pick, sign: i32) {
        self.usage.take(&self.content, pick, sign);
    }
}

impl PoolUsage {
    pub fn take(&mut self, pool: &DevicePool, pick: &Pick, sign: i32) {
        if pick.admin_access {
            return;
        }
        (self.devices).resize_with(pool.devices.len(), DeviceUsage::default);
        let was_used = self.is_used(pick.device);
        let usage = &mut self.devices[pick.device];
        match &pick.share {
            None => usage.whole += sign,
            Some(amounts) => {
                usage.shares += sign;
                usage.taken.resize(amounts.len(), 0);
                for (taken, amount) in usage.taken.iter_mut().zip(amounts) {
                    *taken += i128::from(amount.millis()) * i128::from(sign);
                }
            }
        }
        if was_used != self.is_used(pick.device) {
            for (name, amount) in &pool.devices[pick.device].consumes {
                *self.counters.entry(name.clone()).or_default() +=
                    i128::from(amount.millis()) * i128::from(sign);
            }
        }
    }

    fn is_used(&self, device: usize) -> bool {
        self.is_taken_whole(device) || self.is_shared(device)
    }

    pub fn is_taken_whole(&self, device: usize) -> bool {
        self.devices.get(device).is_some_and(|it| it.whole > 0)
    }

    pub fn is_shared(&self, device: usize) -> bool {
        self.devices.get(device).is_some_and(|it| it.shares > 0)
    }

    /// In thousandths, as is the next.
    pub fn capacity_taken(&self, device: usize, capacity: usize) -> i128 {
        (self
            .devices
            .get(device)
            .and_then(|it| it.taken.get(capacity)))
        .map_or(0, |it| *it)
    }

    pub fn counter_taken(&self, name: &CounterName) -> i128 {
        self.counters.get(name).copied().unwrap_or(0)
    }

    /// The mean over the pool's units, each a counter set or a device that is part of none. A unit
    /// is as used as its fullest counter or capacity.
    pub fn utilization(&self, pool: &DevicePool) -> f64 {
        let share = |taken: i128, all: Quantity| match all.millis() {
            ..=0 => 0.0,
            all => (taken as f64 / all as f64).min(1.0),
        };
        let mut sets = BTreeMap::<&Name, f64>::new();
        for (name, all) in &pool.counters {
            let fullest = sets.entry(&name.0).or_default();
            *fullest = fullest.max(share(self.counter_taken(name), *all));
        }
        let whole = (pool.devices.iter().enumerate())
            .filter(|(_, device)| device.consumes.is_empty())
            .map(|(index, device)| {
                let shares = (device.capacity.values().enumerate())
                    .map(|(place, it)| share(self.capacity_taken(index, place), it.value));
                match self.is_taken_whole(index) {
                    true => 1.0,
                    false => shares.fold(0.0, f64::max),
                }
            });
        let units: Vec<f64> = whole.chain(sets.into_values()).collect();
        units.iter().sum::<f64>() / units.len().max(1) as f64
    }
}
