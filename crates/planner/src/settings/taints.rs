//! Taints that come and go, and so say nothing about a group's next node.

use plimsoll_model::{Conventions, Name, Node, Taint, keys};

use super::TaintSettings;

/// Set at registration or while an instance is stopped, and removed by Kubernetes or a well-known add-on.
const STARTUP: [&str; 7] = [
    keys::NOT_READY_TAINT,
    keys::UNREACHABLE_TAINT,
    "node.cloudprovider.kubernetes.io/shutdown",
    "node.cloudprovider.kubernetes.io/uninitialized",
    keys::NETWORK_UNAVAILABLE_TAINT,
    keys::DISK_PRESSURE_TAINT,
    "cni.istio.io/not-ready",
];
const STARTUP_PREFIXES: [&str; 2] = [
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
];
/// The convention of Cilium and of the CSI drivers that have a start-up taint.
const STARTUP_SUFFIX: &str = "/agent-not-ready";

/// Kubernetes' own are listed one by one, as people set lasting taints under its prefixes too.
const STATUS: [&str; 7] = [
    keys::UNHEALTHY_CONDITION,
    keys::TO_BE_DELETED_TAINT,
    keys::DELETION_CANDIDATE_TAINT,
    keys::UNSCHEDULABLE_TAINT,
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/out-of-service",
];
const STATUS_PREFIX: &str = "status-taint.cluster-autoscaler.kubernetes.io/";

impl TaintSettings {
    /// Adds the taints that the provider knows to pass.
    pub(crate) fn adopt(&mut self, conventions: &Conventions) {
        let names = |keys: &'static [&str]| keys.iter().copied().map(Name::from);
        self.startup.extend(names(conventions.startup_taints));
        self.status.extend(names(conventions.status_taints));
    }

    /// A node with this taint has not finished starting.
    pub(crate) fn is_startup(&self, taint: &Taint) -> bool {
        let key = taint.key.as_str();
        STARTUP.contains(&key)
            || key.ends_with(STARTUP_SUFFIX)
            || self.startup.contains(&taint.key)
            || STARTUP_PREFIXES
                .iter()
                .any(|prefix| key.starts_with(prefix))
            || self
                .startup_prefixes
                .iter()
                .any(|prefix| key.starts_with(prefix))
    }

    pub(crate) fn is_passing(&self, taint: &Taint) -> bool {
        let key = taint.key.as_str();
        self.is_startup(taint)
            || STATUS.contains(&key)
            || self.status.contains(&taint.key)
            || key.starts_with(STATUS_PREFIX)
    }

    pub(crate) fn is_usable(&self, node: &Node) -> bool {
        node.ready && !node.taints.iter().any(|taint| self.is_startup(taint))
    }
}
