//! Learned devices, to and from their stored form.

use std::{collections::BTreeMap, sync::Arc};

use plimsoll_model::{
    Attribute, CounterName, Device, DeviceCapacity, DevicePool, Interned, Name, Quantity,
};

use super::devices::Pools;
use crate::stored::v1;

/// A driver with too much to store is left out, and is learned again from the next node.
pub(super) fn store(pools: &Pools) -> BTreeMap<Name, Vec<v1::Pool>> {
    let size =
        |it: &Interned<Device>| 1 + it.attributes.len() + it.capacity.len() + it.consumes.len();
    let pool = |pool: &Arc<DevicePool>| v1::Pool {
        devices: pool.devices.iter().map(|it| store_device(it)).collect(),
        counters: store_counters(&pool.counters),
    };
    (pools.iter())
        .filter(|(_, pools)| {
            pools
                .iter()
                .flat_map(|it| &it.devices)
                .map(size)
                .sum::<usize>()
                <= v1::MAX_DEVICE_FACTS
        })
        .map(|(driver, pools)| (driver.clone(), pools.iter().map(pool).collect()))
        .collect()
}

fn store_counters(counters: &BTreeMap<CounterName, Quantity>) -> Vec<(Name, Name, Quantity)> {
    (counters
        .iter()
        .map(|((set, name), amount)| (set.clone(), name.clone(), *amount)))
    .collect()
}

fn store_device(device: &Device) -> v1::Device {
    let attribute = |(name, value): (&Name, &Attribute)| {
        let value = match value.clone() {
            Attribute::Bool(value) => v1::Attribute::Bool(value),
            Attribute::Int(value) => v1::Attribute::Int(value),
            Attribute::String(value) => v1::Attribute::String(value),
            Attribute::Version(value) => v1::Attribute::Version(value),
            _ => return None,
        };
        Some((name.clone(), value))
    };
    let capacity = |(name, it): (&Name, &DeviceCapacity)| {
        let stored = v1::Capacity {
            value: it.value,
            default: it.default,
            valid_values: it.valid_values.clone(),
            range: (it.min, it.max, it.step),
        };
        (name.clone(), stored)
    };
    v1::Device {
        name: device.name.clone(),
        attributes: device.attributes.iter().filter_map(attribute).collect(),
        capacity: device.capacity.iter().map(capacity).collect(),
        consumes: store_counters(&device.consumes),
        shareable: device.shareable,
    }
}

pub(super) fn restore(stored: BTreeMap<Name, Vec<v1::Pool>>) -> Pools {
    let of_driver = |(driver, pools): (Name, Vec<v1::Pool>)| {
        let pool = |stored: v1::Pool| {
            let mut pool = DevicePool::default();
            pool.driver = driver.clone();
            pool.devices = stored.devices.into_iter().map(restore_device).collect();
            pool.counters = restore_counters(stored.counters);
            Arc::new(pool)
        };
        (driver.clone(), pools.into_iter().map(pool).collect())
    };
    stored.into_iter().map(of_driver).collect()
}

fn restore_counters(stored: Vec<(Name, Name, Quantity)>) -> BTreeMap<CounterName, Quantity> {
    (stored
        .into_iter()
        .map(|(set, name, amount)| ((set, name), amount)))
    .collect()
}

fn restore_device(stored: v1::Device) -> Interned<Device> {
    let attribute = |(name, value)| {
        let value = match value {
            v1::Attribute::Bool(value) => Attribute::Bool(value),
            v1::Attribute::Int(value) => Attribute::Int(value),
            v1::Attribute::String(value) => Attribute::String(value),
            v1::Attribute::Version(value) => Attribute::Version(value),
        };
        (name, value)
    };
    let capacity = |(name, stored): (Name, v1::Capacity)| {
        let mut capacity = DeviceCapacity::from(stored.value);
        (capacity.default, capacity.valid_values) = (stored.default, stored.valid_values);
        (capacity.min, capacity.max, capacity.step) = stored.range;
        (name, capacity)
    };
    let mut device = Device::default();
    device.name = stored.name;
    device.attributes = stored.attributes.into_iter().map(attribute).collect();
    device.capacity = stored.capacity.into_iter().map(capacity).collect();
    device.consumes = restore_counters(stored.consumes);
    device.shareable = stored.shareable;
    Interned::new(device)
}
