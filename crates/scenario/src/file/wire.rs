//! A scenario as its file has it, where one list holds both steps and faults.

use std::collections::BTreeMap;

use plimsoll_fake_asg::CloudSpec;
use serde::{Deserialize, Serialize};

use super::{
    Condition, DraDriver, Entry, KubernetesSpec, Manifest, Recorded, Rig, WorkloadName,
    variant::Variant,
};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Scenario {
    version: u32,
    name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    description: String,
    #[serde(default = "Rig::only_virtual")]
    rigs: Vec<Rig>,
    #[serde(default)]
    emulator: bool,
    #[serde(default)]
    seed: u64,
    #[serde(default)]
    flags: Vec<String>,
    #[serde(default)]
    aws: CloudSpec,
    #[serde(default)]
    kubernetes: KubernetesSpec,
    #[serde(default, deserialize_with = "super::manifest::opening_lists")]
    objects: Vec<Manifest>,
    #[serde(default)]
    placement: BTreeMap<WorkloadName, BTreeMap<String, u32>>,
    #[serde(default)]
    unpredictable: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    foreign: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    dra_drivers: Vec<DraDriver>,
    #[serde(default)]
    timeline: Vec<Entry>,
    #[serde(default)]
    expect: Condition,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    recorded: Option<Recorded>,
    #[serde(default, skip_serializing)]
    variants: BTreeMap<String, Variant>,
}

impl From<Scenario> for super::Scenario {
    fn from(file: Scenario) -> Self {
        let mut scenario = Self {
            version: file.version,
            name: file.name,
            description: file.description,
            rigs: file.rigs,
            emulator: file.emulator,
            seed: file.seed,
            flags: file.flags,
            aws: file.aws,
            kubernetes: file.kubernetes,
            objects: file.objects,
            placement: file.placement,
            unpredictable: file.unpredictable,
            foreign: file.foreign,
            dra_drivers: file.dra_drivers,
            timeline: Vec::new(),
            faults: Vec::new(),
            expect: file.expect,
            recorded: file.recorded,
            variants: file.variants,
        };
        if let Some(recorded) = file.recorded {
            recorded.fill(&mut scenario.aws.timing);
        }
        scenario.set_entries(file.timeline);
        scenario
    }
}

impl From<super::Scenario> for Scenario {
    fn from(scenario: super::Scenario) -> Self {
        Self {
            timeline: scenario.entries(),
            version: scenario.version,
            name: scenario.name,
            description: scenario.description,
            rigs: scenario.rigs,
            emulator: scenario.emulator,
            seed: scenario.seed,
            flags: scenario.flags,
            aws: scenario.aws,
            kubernetes: scenario.kubernetes,
            objects: scenario.objects,
            placement: scenario.placement,
            unpredictable: scenario.unpredictable,
            foreign: scenario.foreign,
            dra_drivers: scenario.dra_drivers,
            expect: scenario.expect,
            recorded: scenario.recorded,
            variants: scenario.variants,
        }
    }
}
