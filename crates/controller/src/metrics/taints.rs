//! Taints by Cluster Autoscaler's types, which keep the number of series small.

use plimsoll_model::{Name, keys};
use plimsoll_planner::TaintSettings;

/// Each of these is a type of its own.
const BY_KEY: [&str; 12] = [
    keys::TO_BE_DELETED_TAINT,
    keys::DELETION_CANDIDATE_TAINT,
    keys::NOT_READY_TAINT,
    keys::UNREACHABLE_TAINT,
    keys::UNSCHEDULABLE_TAINT,
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/pid-pressure",
    "node.cloudprovider.kubernetes.io/shutdown",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "NodeWithImpairedVolumes",
];
const IGNORE_PREFIX: &str = "ignore-taint.cluster-autoscaler.kubernetes.io/";
const STARTUP_PREFIX: &str = "startup-taint.cluster-autoscaler.kubernetes.io/";
const STATUS_PREFIX: &str = "status-taint.cluster-autoscaler.kubernetes.io/";

/// `None` for the taint that only stands for a condition, and that no Node has.
pub(super) fn type_of<'a>(key: &'a Name, flags: &TaintSettings) -> Option<&'a str> {
    let has = |prefix: &str| key.as_str().starts_with(prefix);
    Some(match key.as_str() {
        keys::UNHEALTHY_CONDITION => return None,
        _ if has(IGNORE_PREFIX) => IGNORE_PREFIX,
        known if BY_KEY.contains(&known) => known,
        _ if has(STARTUP_PREFIX)
            || flags.startup.contains(key)
            || flags.startup_prefixes.iter().any(|prefix| has(prefix)) =>
        {
            "startup-taint"
        }
        _ if has(STATUS_PREFIX) || flags.status.contains(key) => "status-taint",
        _ => "other",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_and_prefixes_decide_the_type() {
        let flags = TaintSettings {
            startup: vec!["booting".into()],
            startup_prefixes: vec!["cni.example/".into()],
            status: vec!["busy".into()],
        };
        for (key, expected) in [
            (keys::NOT_READY_TAINT, Some(keys::NOT_READY_TAINT)),
            ("booting", Some("startup-taint")),
            ("cni.example/wait", Some("startup-taint")),
            ("busy", Some("status-taint")),
            (keys::INTERRUPTION_TAINT, Some("status-taint")),
            (&format!("{IGNORE_PREFIX}x"), Some(IGNORE_PREFIX)),
            ("dedicated", Some("other")),
            (keys::UNHEALTHY_CONDITION, None),
        ] {
            assert_eq!(type_of(&key.into(), &flags), expected, "{key}");
        }
    }
}
