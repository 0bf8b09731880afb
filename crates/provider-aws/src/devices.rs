//! The devices that DRA drivers publish on EC2 instances: NVIDIA's by type, and others by tags.

use std::collections::BTreeMap;

use plimsoll_model::{Attribute, DeclaredDevices, GpuModel, Name, Quantity};

const TAG_PREFIX: &str = "plimsoll.io/devices/";

/// As NVML names and measures each. A type that is not here gets only a count.
pub const GPU_MODELS: &[GpuModel] = &[
    GpuModel::new(&["g4dn."], "Tesla T4", "Turing", "7.5.0", 15_360),
    GpuModel::new(&["g5g."], "NVIDIA T4G", "Turing", "7.5.0", 15_360),
    GpuModel::new(&["g5."], "NVIDIA A10G", "Ampere", "8.6.0", 23_028),
    GpuModel::new(
        &["g6.", "gr6."],
        "NVIDIA L4",
        "Ada Lovelace",
        "8.9.0",
        23_034,
    ),
    GpuModel::new(&["g6e."], "NVIDIA L40S", "Ada Lovelace", "8.9.0", 46_068),
    GpuModel::new(&["p3."], "Tesla V100-SXM2-16GB", "Volta", "7.0.0", 16_384),
    GpuModel::new(&["p3dn."], "Tesla V100-SXM2-32GB", "Volta", "7.0.0", 32_768),
    GpuModel::new(
        &["p4d."],
        "NVIDIA A100-SXM4-40GB",
        "Ampere",
        "8.0.0",
        40_960,
    ),
    GpuModel::new(
        &["p4de."],
        "NVIDIA A100-SXM4-80GB",
        "Ampere",
        "8.0.0",
        81_920,
    ),
    GpuModel::new(&["p5."], "NVIDIA H100 80GB HBM3", "Hopper", "9.0.0", 81_559),
    GpuModel::new(
        &["p5e.", "p5en."],
        "NVIDIA H200",
        "Hopper",
        "9.0.0",
        143_771,
    ),
    GpuModel::new(&["p6-b200."], "NVIDIA B200", "Blackwell", "10.0.0", 183_359),
];

/// What a group's tags declare, by driver. [`take_tag`] reports the malformed ones.
pub fn declared(tags: &BTreeMap<String, String>) -> BTreeMap<Name, DeclaredDevices> {
    let mut all = BTreeMap::new();
    for (key, value) in tags {
        let _ = take_tag(&mut all, key, value);
    }
    all
}

/// Says whether the key declares devices or, as an error, what it takes.
pub fn take_tag(
    all: &mut BTreeMap<Name, DeclaredDevices>,
    key: &str,
    value: &str,
) -> Result<bool, &'static str> {
    const KEYS: &str = "a key that ends in DRIVER, DRIVER/attribute/NAME or DRIVER/capacity/NAME";
    let Some(rest) = key.strip_prefix(TAG_PREFIX) else {
        return Ok(false);
    };
    let parts: Vec<&str> = rest.splitn(3, '/').collect();
    if parts.contains(&"") {
        return Err(KEYS);
    }
    let mut declared = all.get(&Name::new(parts[0])).cloned().unwrap_or_default();
    match parts[1..] {
        [] => declared.count = Some(value.parse().map_err(|_| "a number of devices")?),
        ["attribute", name] => {
            let value = attribute(value)
                .ok_or("text, or a value such as int:8, bool:true or version:9.0.0")?;
            declared.device.attributes.insert(name.into(), value);
        }
        ["capacity", name] => {
            let amount = value
                .parse::<Quantity>()
                .ok()
                .filter(|it| *it >= Quantity::ZERO);
            let amount = amount.ok_or("a quantity such as 2 or 80Gi")?;
            declared.device.capacity.insert(name.into(), amount.into());
        }
        _ => return Err(KEYS),
    }
    all.insert(parts[0].into(), declared);
    Ok(true)
}

fn attribute(text: &str) -> Option<Attribute> {
    let is_version = |text: &str| {
        let numbers: Vec<_> = text
            .split(['-', '+'])
            .take(1)
            .flat_map(|it| it.split('.'))
            .collect();
        numbers.len() == 3 && numbers.iter().all(|it| it.parse::<u64>().is_ok())
    };
    match text.split_once(':') {
        Some(("int", value)) => value.parse().ok().map(Attribute::Int),
        Some(("bool", value)) => value.parse().ok().map(Attribute::Bool),
        Some(("version", value)) => is_version(value).then(|| Attribute::Version(value.into())),
        Some(("string", value)) => Some(Attribute::String(value.into())),
        _ => Some(Attribute::String(text.into())),
    }
}
