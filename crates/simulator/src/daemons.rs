//! The pods that DaemonSets put on a node.

use plimsoll_model::{
    DaemonSet, Effect, Node, ObjectKey, OwnerKind, Pod, PodSpec, Toleration, keys,
};

const ALWAYS_TOLERATED: [(&str, Effect); 6] = [
    (keys::NOT_READY_TAINT, Effect::NoExecute),
    (keys::UNREACHABLE_TAINT, Effect::NoExecute),
    ("node.kubernetes.io/disk-pressure", Effect::NoSchedule),
    ("node.kubernetes.io/memory-pressure", Effect::NoSchedule),
    ("node.kubernetes.io/pid-pressure", Effect::NoSchedule),
    (keys::UNSCHEDULABLE_TAINT, Effect::NoSchedule),
];
const TOLERATED_ON_HOST_NETWORK: (&str, Effect) =
    ("node.kubernetes.io/network-unavailable", Effect::NoSchedule);

/// A DaemonSet's template with the tolerations that its controller adds.
pub fn daemon_pod_spec(template: &PodSpec) -> PodSpec {
    let added = ALWAYS_TOLERATED
        .into_iter()
        .chain(template.host_network.then_some(TOLERATED_ON_HOST_NETWORK))
        .map(|(key, effect)| Toleration {
            key: Some(key.into()),
            value: None,
            effect: Some(effect),
        });
    PodSpec {
        tolerations: template.tolerations.iter().cloned().chain(added).collect(),
        ..template.clone()
    }
}

/// A DaemonSet, as the pod it would make.
pub(crate) struct Daemon(pub Pod);

impl Daemon {
    pub fn new(key: &ObjectKey, set: &DaemonSet) -> Self {
        Self(Pod {
            labels: set.labels.clone(),
            ..Pod::new(key.clone(), daemon_pod_spec(&set.spec))
        })
    }

    /// Whether the controller would make a pod for `node`, and the node could ever hold it.
    pub fn would_run_on(&self, node: &Node) -> bool {
        let spec = &self.0.spec;
        spec.selects(node)
            && spec.untolerated(&node.taints).is_none()
            && spec
                .requests
                .iter()
                .all(|(resource, amount)| amount <= node.allocatable.get(resource))
    }

    pub fn owns(&self, pod: &Pod) -> bool {
        let key = &self.0.key;
        pod.policy.owner.as_ref().is_some_and(|owner| {
            owner.kind == OwnerKind::DaemonSet
                && owner.namespace == key.namespace
                && owner.name == *key.name
        })
    }
}
