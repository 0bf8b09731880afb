//! How Gardener's autoscaler removes Machines: it names them on their MachineDeployment, in the
//! update that lowers replicas.
//!
//! Marking the Machine first will not do. Several releases of machine-controller-manager delete a
//! marked Machine at once, and make another.

use plimsoll_model::{InstanceId, Time};
use serde_json::Value;

use crate::json::Object;

pub(crate) const NAMES: &str = "node.machine.sapcloud.io/trigger-deletion-by-mcm";
/// From 0.61.3 the controller dates each name by this, and deletes the Machine once its MachineSet
/// has caught up with that date.
const CHANGED: &str = "machine.sapcloud.io/last-deployment-replica-change-by-scaler-time";
/// The first release that reads the names.
const FIRST_RELEASE: (u32, u32) = (0, 56);

/// Each is `NAME` or, as the controller rewrites it from 0.61.3, `NAME~TIME`. Earlier releases know
/// only the first form.
fn entries(deployment: &Value) -> impl Iterator<Item = &str> {
    let entries = deployment.annotation(NAMES).unwrap_or_default().split(',');
    entries.filter(|entry| !entry.is_empty())
}

fn name_of(entry: &str) -> &str {
    entry.split_once('~').map_or(entry, |(name, _)| name)
}

pub(crate) fn names(deployment: &Value, machine: &InstanceId) -> bool {
    entries(deployment).any(|entry| name_of(entry) == machine.as_str())
}

pub(crate) fn add(deployment: &mut Value, machines: &[InstanceId], now: Time) {
    let new = machines.iter().filter(|it| !names(deployment, it));
    let all = Vec::from_iter(entries(deployment).chain(new.map(InstanceId::as_str))).join(",");
    if let Some(annotations) = crate::json::annotations(deployment) {
        annotations.insert(NAMES.into(), all.into());
        annotations.insert(CHANGED.into(), now.to_string().into());
    }
}

pub(crate) fn take_back(deployment: &mut Value, machine: &InstanceId) {
    let others = entries(deployment).filter(|entry| name_of(entry) != machine.as_str());
    let others = Vec::from_iter(others).join(",");
    if let Some(annotations) = crate::json::annotations(deployment) {
        match others.is_empty() {
            true => annotations.remove(NAMES),
            false => annotations.insert(NAMES.into(), others.into()),
        };
    }
}

/// Whether the image of the controller's own Deployment is of a release that ignores the names.
pub(crate) fn predates(containers: &[Value], controller: &str) -> bool {
    let release = || {
        let container = containers.iter().find(|it| it["name"] == controller)?;
        let image = container.text("/image")?.split('@').next()?;
        let mut numbers = image.rsplit_once(":v")?.1.split('.').map(str::parse);
        Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
    };
    release().is_some_and(|release| release < FIRST_RELEASE)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names_are_added_plain_and_found_in_either_form() {
        let dated = "a~2026-01-01T00:00:00Z";
        let mut deployment = json!({"metadata": {"annotations": {NAMES: dated}}});
        add(&mut deployment, &["a".into(), "b".into()], Time::default());
        assert_eq!(deployment.annotation(NAMES), Some(&*format!("{dated},b")));
        assert_eq!(deployment.annotation(CHANGED), Some("1970-01-01T00:00:00Z"));
        take_back(&mut deployment, &"a".into());
        assert_eq!(deployment.annotation(NAMES), Some("b"));
    }

    #[test]
    fn only_a_readable_old_tag_counts_as_old() {
        for (image, is_old) in [
            ("registry:5000/mcm:v0.55.1", true),
            ("mcm:v0.9.0@sha256:00", true),
            ("mcm:v0.56.0", false),
            ("mcm:v1.0.0", false),
            ("mcm@sha256:00", false),
            ("mcm:latest", false),
        ] {
            let provider = json!({"name": "provider", "image": "provider:v0.20.0"});
            let containers = [provider, json!({"name": "mcm", "image": image})];
            assert_eq!(predates(&containers, "mcm"), is_old, "{image}");
        }
    }
}
