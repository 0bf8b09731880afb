//! A scenario without the values that a reader would fill in.

use plimsoll_fake_asg::{CloudSpec, spec::*};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Scenario;

/// `None` if that would not read back the same.
pub(super) fn of(scenario: &Scenario) -> Option<Value> {
    let mut file = serde_json::to_value(scenario).ok()?;
    let mut blank = json!(Scenario::new(""));
    (blank["version"], blank["name"]) = (Value::Null, Value::Null);
    let launch = "aws.groups.*.launchTemplate.*";
    let (node, of_type) = (
        format!("{launch}.node"),
        format!("{launch}.node.byInstanceType.*"),
    );
    // An object goes whole if it equals its default, so the outer ones come first.
    for (path, usual) in [
        ("", blank),
        ("aws", json!(CloudSpec::default())),
        ("aws.timing", json!(Timing::default())),
        ("aws.quirks", json!(Quirks::default())),
        ("aws.instanceTypes.*", json!(InstanceTypeSpec::default())),
        ("aws.groups.*", json!(GroupSpec::default())),
        (
            "aws.groups.*.instances.*",
            json!(InitialInstance::default()),
        ),
        (
            "aws.groups.*.mixedInstancesPolicy",
            json!(MixedInstancesPolicy::default()),
        ),
        (
            "aws.groups.*.mixedInstancesPolicy.overrides.*",
            json!(Override::default()),
        ),
        (launch, json!(LaunchSpec::default())),
        (&node, json!(NodeSpec::default())),
        (&of_type, json!(NodeSpec::default())),
        (&format!("{of_type}.csi.*"), json!(CsiSpec::default())),
    ] {
        prune(&mut file, path, &usual);
    }
    (Scenario::deserialize(&file).ok()? == *scenario).then_some(file)
}

/// Removes the fields that equal `usual`'s from each object at the path, in which `*` is any item.
fn prune(value: &mut Value, path: &str, usual: &Value) {
    let (step, rest) = path.split_once('.').unwrap_or((path, ""));
    match (step, value) {
        ("", Value::Object(fields)) => fields.retain(|key, field| usual.get(key) != Some(field)),
        ("*", Value::Object(fields)) => fields.values_mut().for_each(|it| prune(it, rest, usual)),
        ("*", Value::Array(items)) => items.iter_mut().for_each(|it| prune(it, rest, usual)),
        (key, value) => value
            .get_mut(key)
            .into_iter()
            .for_each(|it| prune(it, rest, usual)),
    }
}
