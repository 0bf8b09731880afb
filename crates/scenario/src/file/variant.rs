//! Variants: other forms of a scenario, written as their differences from it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    Condition, DraDriver, Entry, KubernetesSpec, Manifest, ObjectRef, Rig, Scenario, WorkloadName,
    flag_name,
};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Variant {
    description: String,
    /// Not inherited: a variant runs on the virtual rig only, and on no emulator, unless it says so.
    rigs: Option<Vec<Rig>>,
    emulator: bool,
    seed: Option<u64>,
    /// These replace the flags of the same name, and add to the rest.
    flags: Vec<String>,
    /// A JSON merge patch.
    aws: Option<Map<String, Value>>,
    kubernetes: Option<KubernetesSpec>,
    /// Each is a JSON merge patch to the object of its name, or else a new object.
    #[serde(deserialize_with = "super::manifest::opening_lists")]
    objects: Vec<Manifest>,
    without: Vec<ObjectRef>,
    placement: Option<BTreeMap<WorkloadName, BTreeMap<String, u32>>>,
    unpredictable: Option<Vec<String>>,
    foreign: Option<Vec<String>>,
    dra_drivers: Option<Vec<DraDriver>>,
    /// Steps that go before the timeline.
    first: Vec<Entry>,
    timeline: Option<Vec<Entry>>,
    expect: Option<Condition>,
}

impl Variant {
    pub(super) fn applied_to(self, main: &Scenario, name: &str) -> Result<Scenario, String> {
        let mut form = main.clone();
        form.name = format!("{}/{name}", main.name);
        form.description = self.description;
        form.rigs = self.rigs.unwrap_or_else(Rig::only_virtual);
        form.emulator = self.emulator;
        form.seed = self.seed.unwrap_or(form.seed);
        form.flags.retain(|old| {
            self.flags
                .iter()
                .all(|new| flag_name(new) != flag_name(old))
        });
        form.flags.extend(self.flags);
        if let Some(patch) = self.aws {
            let mut aws = serde_json::to_value(&form.aws).map_err(|error| error.to_string())?;
            merge_patch(&mut aws, &Value::Object(patch));
            form.aws =
                serde_path_to_error::deserialize(aws).map_err(|error| format!("aws.{error}"))?;
        }
        form.kubernetes = self.kubernetes.unwrap_or(form.kubernetes);
        let position = |objects: &[Manifest], wanted: &ObjectRef| {
            objects
                .iter()
                .position(|object| object.reference() == *wanted)
        };
        for unwanted in &self.without {
            let index = position(&form.objects, unwanted);
            form.objects
                .remove(index.ok_or_else(|| format!("without: there is no {unwanted}"))?);
        }
        for patch in self.objects {
            match position(&form.objects, &patch.reference()) {
                Some(index) => merge_patch(&mut form.objects[index].0, &patch.0),
                None => form.objects.push(patch),
            }
        }
        form.placement = self.placement.unwrap_or(form.placement);
        form.unpredictable = self.unpredictable.unwrap_or(form.unpredictable);
        form.foreign = self.foreign.unwrap_or(form.foreign);
        form.dra_drivers = self.dra_drivers.unwrap_or(form.dra_drivers);
        form.set_entries([self.first, self.timeline.unwrap_or_else(|| main.entries())].concat());
        form.expect = self.expect.unwrap_or(form.expect);
        Ok(form)
    }
}

/// RFC 7386: maps merge, `null` removes, and anything else replaces.
pub(crate) fn merge_patch(target: &mut Value, patch: &Value) {
    let Value::Object(changes) = patch else {
        *target = patch.clone();
        return;
    };
    let mut fields = match target.take() {
        Value::Object(fields) => fields,
        _ => Map::new(),
    };
    for (key, change) in changes {
        if change.is_null() {
            fields.remove(key);
        } else {
            merge_patch(fields.entry(key).or_insert(Value::Null), change);
        }
    }
    *target = Value::Object(fields);
}
