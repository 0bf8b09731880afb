//! The devices that DRA drivers publish on a group's next node, and the features that it declares.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use plimsoll_model::{
    Attribute, Device, DevicePool, Group, GroupDetails, Interned, Machine, Name, NodeDetails, keys,
};

use super::{build::Evidence, learned::Lessons};
use crate::context::Context;

/// The most devices of one driver that are predicted for a node. A tag can say any number.
const MOST_DEVICES: u32 = 1024;

/// By driver. No pools means that the driver publishes nothing.
pub(super) type Pools = BTreeMap<Name, Vec<Arc<DevicePool>>>;

pub(super) fn count(pools: &[Arc<DevicePool>]) -> usize {
    pools.iter().map(|pool| pool.devices.len()).sum()
}

/// What the instance types and the operator say, by machine type.
pub(super) fn predicted(ctx: &Context<'_>, group: &Group) -> BTreeMap<Name, Pools> {
    let objects = &ctx.cluster_details.devices;
    if objects.classes.is_empty() || objects.unknown {
        return BTreeMap::new();
    }
    let no_details = GroupDetails::default();
    let details = ctx.group_details.get(&group.id).unwrap_or(&no_details);
    let has_nvidia = objects.has_class_of(keys::NVIDIA_DRA_DRIVER);
    let pools = |machine: &Machine| {
        let mut kinds = BTreeMap::<Name, (u32, Device)>::new();
        let gpus = nvidia_gpus(machine, details).filter(|_| has_nvidia);
        kinds.extend(gpus.map(|gpus| (keys::NVIDIA_DRA_DRIVER.into(), gpus)));
        for (driver, declared) in &details.declared_devices {
            let (count, device) = kinds.entry(driver.clone()).or_default();
            *count = declared.count.unwrap_or(*count);
            device.attributes.extend(declared.device.attributes.clone());
            device.capacity.extend(declared.device.capacity.clone());
        }
        (kinds.into_iter().filter(|(_, (count, _))| *count > 0))
            .map(|(driver, (count, device))| (driver.clone(), vec![pool(driver, count, device)]))
            .collect()
    };
    (group.launch.machines.iter())
        .map(|machine| (machine.machine_type.clone(), pools(machine)))
        .collect()
}

fn nvidia_gpus(machine: &Machine, details: &GroupDetails) -> Option<(u32, Device)> {
    let template = &machine.template;
    let count = (template.allocatable.get(keys::NVIDIA_GPU))?.value.units();
    let text = |name: &str, value: &str| (name.into(), Attribute::String(value.into()));
    let mut device = Device::default();
    device.attributes.extend([text("type", "gpu")]);
    let model = details.gpu_models.iter().find(|model| {
        (model.machine_prefixes.iter()).any(|prefix| machine.machine_type.starts_with(prefix))
    });
    if let Some(model) = model {
        let capability = Attribute::Version(model.compute_capability.into());
        device.attributes.extend([
            text("productName", model.product_name),
            text("architecture", model.architecture),
            ("cudaComputeCapability".into(), capability),
        ]);
        device.capacity.insert("memory".into(), model.memory.into());
    }
    Some((count.try_into().ok()?, device))
}

/// A GPU that can be partitioned may be published as devices of the type `mig`, each a part of it.
fn allow_for_mig(held: &mut Interned<Device>) {
    let capability = held.attributes.get(&"cudaComputeCapability".into());
    let can_partition = |version: &Name| {
        ["8.0.", "9.", "10."]
            .iter()
            .any(|it| version.starts_with(it))
    };
    if matches!(capability, Some(Attribute::Version(version)) if can_partition(version)) {
        let mut device = (**held).clone();
        device.attributes.remove(&"type".into());
        *held = Interned::new(device);
    }
}

/// No selector can read a device's name, so all are one.
fn pool(driver: Name, count: u32, device: Device) -> Arc<DevicePool> {
    let mut pool = DevicePool::default();
    pool.driver = driver;
    pool.devices = vec![Interned::new(device); count.min(MOST_DEVICES) as usize];
    Arc::new(pool)
}

/// A real node's pool as the next node would have it: without taints, and with UUIDs of its own.
pub(super) fn anonymous(pool: &DevicePool) -> Arc<DevicePool> {
    let mut pool = pool.clone();
    let mut uuids = Vec::new();
    for held in &mut pool.devices {
        let mut device = (**held).clone();
        device.taints.clear();
        device.nodes = None;
        for (name, value) in &mut device.attributes {
            if name.to_ascii_lowercase().ends_with("uuid") {
                // Those that are equal stay so, as partitions are matched by their parent's.
                let place = uuids.iter().position(|it| it == value).unwrap_or_else(|| {
                    uuids.push(value.clone());
                    uuids.len() - 1
                });
                *value = Attribute::String(format!("new-{place}").into());
            }
        }
        *held = Interned::new(device);
    }
    Arc::new(pool)
}

/// The extended resources that a class serves, each with a driver of this group that it names.
pub(super) fn served(ctx: &Context<'_>, evidence: &Evidence) -> BTreeSet<(Name, Name)> {
    let objects = &ctx.cluster_details.devices;
    let lessons = evidence.learned.values().chain(evidence.hints.values());
    let drivers =
        (evidence.devices.values().chain(lessons.map(|it| &it.pools))).flat_map(BTreeMap::keys);
    let resources = || (objects.classes.values()).filter_map(|it| it.extended_resource.as_ref());
    (drivers.flat_map(|driver| resources().map(move |resource| (resource, driver))))
        .filter(|(resource, driver)| objects.is_served_by(resource, driver))
        .map(|(resource, driver)| (resource.clone(), driver.clone()))
        .collect()
}

impl Evidence {
    pub(super) fn details(&self, machine: &Machine, on_trial: bool) -> NodeDetails {
        let machine_type = &machine.machine_type;
        let mut pools = self.devices.get(machine_type).cloned().unwrap_or_default();
        for pool in pools.values_mut().flatten().filter(|_| on_trial) {
            let pool = Arc::make_mut(pool);
            pool.hoped = true;
            pool.devices.iter_mut().for_each(allow_for_mig);
        }
        let earlier = self.earlier.get(machine_type).filter(|_| on_trial);
        for hint in earlier.into_iter().chain(self.hints.get(machine_type)) {
            pools.extend(
                hint.pools
                    .clone()
                    .into_iter()
                    .filter(|(_, it)| !it.is_empty()),
            );
        }
        if let Some(learned) = self.learned.get(machine_type) {
            // A new DaemonSet may be the missing driver.
            let stand = learned.absent.daemons == self.daemons;
            let lost = learned.lost_pools.iter().filter(|_| !stand);
            let shown = learned.pools.iter().chain(lost);
            let shown = shown.filter(|(_, it)| stand || !it.is_empty());
            pools.extend(shown.map(|(driver, it)| (driver.clone(), it.clone())));
        }
        // They follow from the kubelet, which is the same on every machine type.
        let features = |lessons: &Lessons| lessons.values().find_map(|it| it.features.clone());
        let all = || Interned::new(keys::NODE_FEATURES.iter().map(|it| Name::new(it)).collect());
        let mut details = NodeDetails::default();
        details.pools = pools.into_values().flatten().collect();
        details.declared_features = (features(&self.learned))
            .or_else(|| on_trial.then(all))
            .or_else(|| features(&self.hints))
            .unwrap_or_default();
        details
    }
}

/// What holds whichever of these arrives.
pub(super) fn common<'d>(mut all: impl Iterator<Item = &'d NodeDetails>) -> NodeDetails {
    let mut shared = all.next().cloned().unwrap_or_default();
    for other in all {
        let mut theirs: Vec<&Arc<DevicePool>> = other.pools.iter().collect();
        shared.pools.retain_mut(|ours| {
            let is_alike =
                |it: &&Arc<DevicePool>| it.driver == ours.driver && it.counters == ours.counters;
            let Some(pool) = theirs
                .iter()
                .position(is_alike)
                .map(|place| theirs.remove(place))
            else {
                return false;
            };
            if pool != ours {
                let devices = ours.devices.iter().zip(&pool.devices);
                let devices = devices.filter_map(|(a, b)| common_device(a, b)).collect();
                let ours = Arc::make_mut(ours);
                // What they disagree on is left to the choice of type, and is no guess.
                (ours.devices, ours.hoped) = (devices, false);
            }
            true
        });
    }
    shared
}

fn common_device(ours: &Device, theirs: &Device) -> Option<Interned<Device>> {
    let mut device = ours.clone();
    (device.attributes).retain(|name, value| theirs.attributes.get(name) == Some(value));
    device.capacity.retain(|name, capacity| {
        let other = theirs.capacity.get(name);
        if let Some(less) = other.filter(|other| other.value < capacity.value) {
            *capacity = less.clone();
        }
        other.is_some()
    });
    device.shareable &= theirs.shareable;
    (ours.consumes == theirs.consumes).then(|| Interned::new(device))
}
