//! The [`Launch`] of a group whose nodes are all alike.

use plimsoll_model::{
    Fact, Facts, Launch, LaunchId, Machine, Price, Quantity, Source, Template, Zone, keys,
};

/// The kubelet's default.
const MAX_PODS: i64 = 110;

/// Fills the template's gaps with the usual defaults, takes capacity for what is allocatable where
/// that is not given, and the zone from its label. Without CPU and memory it predicts no machine.
pub fn uniform(id: LaunchId, mut template: Template, price: Option<Price>) -> Launch {
    let labels = &mut template.labels;
    for (key, alias, usual) in [
        (keys::OS, keys::BETA_OS, "linux"),
        (keys::ARCH, keys::BETA_ARCH, "amd64"),
    ] {
        let known = labels.get(key).or(labels.get(alias)).cloned();
        let Fact { value, source } = known.unwrap_or(Fact {
            value: usual.into(),
            source: Source::Assumed,
        });
        labels.offer(key, value.clone(), source);
        labels.offer(alias, value, source);
    }
    let zone = labels.0.remove(&keys::ZONE.into()).map(|fact| Zone {
        name: fact.value.clone(),
        labels: Facts([(keys::ZONE.into(), fact)].into()),
    });
    let machine_type =
        (labels.get(keys::INSTANCE_TYPE)).map_or("machine".into(), |fact| fact.value.clone());

    fill(&mut template.capacity, &template.allocatable);
    let usual_pods = Quantity::from_units(MAX_PODS);
    template
        .capacity
        .offer(keys::PODS, usual_pods, Source::Assumed);
    fill(&mut template.allocatable, &template.capacity);
    let is_sized = [keys::CPU, keys::MEMORY].map(|name| template.capacity.get(name).is_some());
    let machine = (is_sized == [true; 2]).then_some(Machine {
        machine_type,
        weight: 1,
        price,
        template,
    });
    Launch {
        id,
        machines: machine.into_iter().collect(),
        zones: zone.into_iter().collect(),
    }
}

fn fill(gaps: &mut Facts<Quantity>, from: &Facts<Quantity>) {
    for (name, fact) in &from.0 {
        gaps.0.entry(name.clone()).or_insert_with(|| fact.clone());
    }
}

/// An id for the configuration that `text` spells out. It is FNV-1a, as ids are stored and must come
/// out the same in every release.
pub fn fingerprint(text: &str) -> LaunchId {
    let hash = text.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    LaunchId::new(&format!("{hash:016x}"))
}
