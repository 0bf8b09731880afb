//! Edits to a ProvisioningRequest's JSON.

use plimsoll_model::RequestCondition;
use serde_json::{Value, json};

use crate::edit::set;

/// Sets the conditions and says whether that changed anything.
///
/// A decision may rest on a watch that has yet to show an earlier write, so a request that has
/// failed is left alone, and one that is provisioned stays so.
pub(crate) fn apply(request: &mut Value, conditions: &[RequestCondition]) -> bool {
    let mut all = (request["status"]["conditions"].as_array().cloned()).unwrap_or_default();
    let holds = |all: &[Value], kind: &str| {
        all.iter()
            .any(|it| it["type"] == kind && it["status"] == "True")
    };
    let (is_provisioned, has_failed) = (holds(&all, "Provisioned"), holds(&all, "Failed"));
    let mut changed = false;
    for condition in conditions {
        let kind = json!(condition.kind);
        if has_failed || is_provisioned && (kind == "Provisioned" || kind == "Failed") {
            continue;
        }
        let mut new = json!({
            "type": kind,
            "status": if condition.status { "True" } else { "False" },
            "reason": condition.reason,
            "message": condition.message,
            "lastTransitionTime": condition.changed.to_string(),
            "observedGeneration": request["metadata"]["generation"].as_i64().unwrap_or(0),
        });
        let Some(held) = all.iter_mut().find(|it| it["type"] == kind) else {
            all.push(new);
            changed = true;
            continue;
        };
        if held["status"] == new["status"] {
            new["lastTransitionTime"] = held["lastTransitionTime"].clone();
        }
        changed |= *held != new;
        *held = new;
    }
    changed && set(request, &["status"], "conditions", all.into())
}

#[cfg(test)]
mod tests {
    use plimsoll_model::{ConditionKind, Time};

    use super::*;

    #[test]
    fn a_late_write_does_not_take_back_provisioned() {
        let provisioned = |status, reason, seconds| {
            let at = Time::from_unix_seconds(seconds);
            [RequestCondition::new(
                ConditionKind::Provisioned,
                status,
                reason,
                "",
                at,
            )]
        };
        let mut request = json!({"status": {"conditions": [{"type": "Theirs", "status": "True"}]}});
        assert!(apply(&mut request, &provisioned(false, "A", 0)));
        assert!(!apply(&mut request, &provisioned(false, "A", 1)));
        assert!(apply(&mut request, &provisioned(true, "B", 60)));
        assert!(!apply(&mut request, &provisioned(false, "C", 120)));
        let conditions = &request["status"]["conditions"];
        assert_eq!(conditions[0]["type"], "Theirs");
        assert_eq!(conditions[1]["reason"], "B");
        assert_eq!(conditions[1]["lastTransitionTime"], "1970-01-01T00:01:00Z");
    }
}
