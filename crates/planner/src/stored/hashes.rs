//! The hashes that are stored. Their values are part of the format, and tests hold them to the
//! release's, as a change to `rustc-hash` or to a `Debug` form in the model would move them.
//!
//! Names hash by address, which a restart changes, so all hash text.

use std::hash::{Hash, Hasher};

use plimsoll_model::{Cluster, ClusterDetails, ObjectKey, Pod, PodClaim};
use rustc_hash::FxHasher;

/// The same for all pods that schedule as this one does.
pub(crate) fn pod_class(pod: &Pod, cluster: &Cluster) -> u32 {
    let volumes = pod.claims.iter().filter_map(|used| {
        cluster
            .volumes
            .get(cluster.claims.get(&used.claim)?.volume.as_ref()?)
    });
    let mut hasher = FxHasher::default();
    format!(
        "{} {:?} {:?}",
        pod.key.namespace,
        *pod.spec,
        volumes.collect::<Vec<_>>()
    )
    .hash(&mut hasher);
    (hasher.finish() >> 16) as u32
}

/// What a pod's details add to [`pod_class`], by exclusive or. It is zero for most pods.
pub(crate) fn pod_details(pod: &Pod, details: &ClusterDetails) -> u32 {
    let own = (details.of_pod(&pod.key))
        .filter(|it| !it.claims.is_empty() || !it.node_features.is_empty());
    let Some(own) = own else { return 0 };
    let claims = own.claims.iter().filter_map(|claim| match claim {
        PodClaim::Named(name) | PodClaim::Generated(name) => {
            Some(&*details.devices.claims.get(name)?.spec)
        }
        _ => None,
    });
    let mut hasher = FxHasher::default();
    format!("{:?} {:?}", claims.collect::<Vec<_>>(), own.node_features).hash(&mut hasher);
    (hasher.finish() >> 16) as u32
}

/// What a ProvisioningRequest adds to the classes of its pods, in the same way.
pub(crate) fn request(key: &ObjectKey) -> u32 {
    let mut hasher = FxHasher::default();
    key.to_string().hash(&mut hasher);
    (hasher.finish() >> 16) as u32
}

/// Changes when a DaemonSet comes or goes.
pub(crate) fn daemon_sets(cluster: &Cluster) -> u64 {
    let mut hasher = FxHasher::default();
    for key in cluster.daemon_sets.keys() {
        (key.namespace.as_str(), &*key.name).hash(&mut hasher);
    }
    hasher.finish()
}
