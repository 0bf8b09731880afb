//! DRA drivers, and the controller that makes each pod's resource claims.
//!
//! No allocation is written into a claim: a bound pod holds the first devices that suit it.

use plimsoll_cluster::{Change, Kind, Object};
use plimsoll_fake_asg::Kubelet;
use plimsoll_model::{Name, NodeScope, ObjectKey, PodClaim, PodDetails, ResourceClaim};
use serde_json::Value;

use super::{Kube, Timer};

impl Kube {
    /// For a node that has just registered.
    pub(super) fn start_dra_drivers(&mut self, kubelet: &Kubelet) {
        let node = Name::new(kubelet.node_name());
        let Some(registered) = self.cluster().nodes.get(&node).map(|it| it.created) else {
            return;
        };
        for driver in self.history.dra_drivers.clone() {
            if driver.group != kubelet.group() {
                continue;
            }
            let slice = driver.slice(&node);
            match (registered + driver.after.0).since(self.now) {
                wait if wait.is_zero() => self.publish(&node, &slice),
                wait => self.after(wait, Timer::Publish(node.clone(), slice)),
            }
        }
    }

    pub(super) fn publish(&mut self, node: &Name, slice: &Value) {
        if self.hosts.contains_key(node) {
            self.put_json(slice);
        }
    }

    pub(super) fn remove_slices(&mut self, node: &Name) {
        let own = Some(NodeScope::Node(node.clone()));
        let slices = self.details().devices.slices.iter();
        let keys: Vec<_> = (slices.filter(|(_, slice)| slice.nodes == own))
            .map(|(name, _)| ObjectKey::new("", name))
            .collect();
        for key in keys {
            self.commit(Change::Delete(Kind::ResourceSlice, key));
        }
    }

    /// Makes a claim from each template that the pod names, and that exists.
    pub(super) fn make_resource_claims(&mut self, pod: &ObjectKey, details: &mut PodDetails) {
        for (index, wanted) in details.claims.iter_mut().enumerate() {
            if let PodClaim::Template(template) = wanted
                && let Some(spec) = self.details().claim_templates.get(template)
            {
                let key = ObjectKey::new(&pod.namespace, &format!("{}-claim-{index}", pod.name));
                let mut claim = ResourceClaim::default();
                claim.spec = spec.clone();
                self.put(
                    Kind::ResourceClaim,
                    key.clone(),
                    Object::ResourceClaim(claim),
                );
                *wanted = PodClaim::Generated(key);
            }
        }
    }

    pub(super) fn remove_resource_claims(&mut self, details: Option<PodDetails>) {
        for claim in details.into_iter().flat_map(|it| it.claims) {
            if let PodClaim::Generated(key) = claim {
                self.commit(Change::Delete(Kind::ResourceClaim, key));
            }
        }
    }
}
