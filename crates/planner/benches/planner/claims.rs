//! A cluster whose GPUs a DRA driver publishes.

use std::sync::Arc;

use plimsoll_model::*;

use crate::world::{World, cpu, group};

const DRIVER: &str = "gpu.nvidia.com";

/// Nodes of eight GPUs, each with a UUID, of which six are claimed. Every pending pod claims one.
pub fn load(nodes: u32, pending: u32) -> (World, ClusterDetails) {
    let mut world = World::new([group("gpu", 96, &["a"])]);
    world.group("gpu").max = 1000;
    let mut details = ClusterDetails::default();
    let mut class = DeviceClass::default();
    class.selectors = vec![format!("device.driver == '{DRIVER}'").into()];
    details.devices.classes.insert(DRIVER.into(), class);

    let mut request = DeviceRequest::default();
    (request.class, request.count) = (DRIVER.into(), Some(1));
    let enough = format!("device.capacity['{DRIVER}'].memory.isGreaterThan(quantity('40Gi'))");
    request.selectors = vec![enough.into()];
    let mut wanted = ClaimSpec::default();
    wanted.requests = vec![vec![request]];
    let wanted = Interned::new(wanted);

    let spec = PodSpec {
        unmodelled: Some(Unmodelled::ResourceClaims),
        ..cpu("1")
    };
    world.pend("train", nodes * 6 + pending, spec);
    let mut places = Vec::new();
    for _ in 0..nodes {
        world.group("gpu").desired += 1;
        let node = world.join("gpu", "a").name.clone();
        details.devices.slices.insert(node.clone(), slice(&node));
        places.extend((0..6).map(|index| (node.clone(), index)));
    }
    for (key, pod) in &mut world.cluster.pods {
        let mut claim = ResourceClaim::default();
        claim.spec = wanted.clone();
        if let Some((node, index)) = places.pop() {
            pod.placement = Placement::Bound(node.clone());
            (claim.allocation, claim.reserved) = (Some(allocation(node, index)), 1);
        }
        details.devices.claims.insert(key.clone(), claim);
        let own = details.pods.entry(key.clone()).or_default();
        own.claims = vec![PodClaim::Generated(key.clone())];
    }
    world.wait(3600);
    (world, details)
}

fn slice(node: &Name) -> ResourceSlice {
    let device = |index| {
        let mut device = Device::default();
        device.name = format!("gpu-{index}").into();
        let uuid = Attribute::String(format!("{node}-{index}").into());
        device.attributes.insert("uuid".into(), uuid);
        (device.capacity).insert("memory".into(), Quantity::from_mebibytes(81_559).into());
        Interned::new(device)
    };
    let mut pool = DevicePool::default();
    (pool.driver, pool.devices) = (DRIVER.into(), (0..8).map(device).collect());
    let mut slice = ResourceSlice::default();
    (slice.pool, slice.slice_count) = (node.clone(), 1);
    (slice.nodes, slice.content) = (Some(NodeScope::Node(node.clone())), Arc::new(pool));
    slice
}

fn allocation(node: Name, index: u32) -> Allocation {
    let mut device = AllocatedDevice::default();
    (device.driver, device.pool) = (DRIVER.into(), node.clone());
    device.device = format!("gpu-{index}").into();
    let mut allocation = Allocation::default();
    (allocation.devices, allocation.nodes) = (vec![device], NodeScope::Node(node));
    allocation
}
