//! Pending pods in groups that schedule alike.

use std::{cell::OnceCell, cmp::Reverse, collections::BTreeMap};

use plimsoll_model::{Cluster, ClusterDetails, Placement, Pod, Time, WaitReason, keys};
use plimsoll_simulator::{ClassId, Simulation};

use super::unbound::Unbound;
use crate::{memory::Fingerprint, plan::GrowCause, report::Reasons, stored::hashes};

/// Pods that schedule alike.
pub(super) struct PodGroup<'a> {
    pub class: ClassId,
    /// Oldest first, and not empty.
    pub pods: Vec<&'a Pod>,
    pub cause: GrowCause,
    /// Where it does not fit now, it never will in this decision.
    pub independent: bool,
    /// Set if the simulation cannot be believed of these pods, with the reason that they then have.
    pub unbound: Option<WaitReason>,
    /// What tells these pods from others with the same spec.
    salt: u32,
    fingerprint: OnceCell<Fingerprint>,
}

/// A place in the list of pod groups.
pub(super) type PodGroupIndex = usize;

impl<'a> PodGroup<'a> {
    /// Highest priority first and then largest first, which packs tightly. Headroom comes last.
    /// Pods that no node can help get their reason, and are left out.
    pub fn gather(
        details: &ClusterDetails,
        sim: &mut Simulation<'_>,
        pending: &[&'a Pod],
        headroom: &'a [Pod],
        unbound: &Unbound,
        reasons: &mut Reasons,
    ) -> Vec<Self> {
        let pods = (pending.iter().map(|pod| (*pod, GrowCause::PendingPods)))
            .chain(headroom.iter().map(|pod| (pod, GrowCause::Headroom)));
        let mut classes = BTreeMap::<(bool, i32, ClassId, bool), Self>::new();
        for (pod, cause) in pods {
            if let Placement::Nominated(_) = pod.placement {
                sim.evict(pod);
            }
            let class = sim.classify(pod);
            let (class, unbound) = unbound.doubt(sim, pod, class);
            let key = (
                cause == GrowCause::Headroom,
                pod.spec.priority,
                class,
                unbound.is_some(),
            );
            let new = || Self {
                class,
                pods: Vec::new(),
                cause,
                independent: sim.is_independent(class),
                unbound,
                salt: hashes::pod_details(pod, details),
                fingerprint: OnceCell::new(),
            };
            classes.entry(key).or_insert_with(new).pods.push(pod);
        }
        let mut pod_groups: Vec<Self> = classes.into_values().collect();
        pod_groups
            .iter_mut()
            .for_each(|pod_group| pod_group.pods.sort_by_key(|pod| pod.created));
        pod_groups.sort_by_key(|pod_group| {
            (
                pod_group.tier(),
                !pod_group.shares_a_node(),
                Reverse(pod_group.size()),
            )
        });
        pod_groups.retain(|pod_group| {
            let Some(refusal) = sim.obstacle(pod_group.class) else {
                return true;
            };
            pod_group.give(
                reasons,
                &pod_group.pods,
                WaitReason::NoNodeHelps { refusal },
            );
            false
        });
        pod_groups
    }

    /// The sets of a ProvisioningRequest, largest pods first.
    pub fn of_request(
        details: &ClusterDetails,
        sim: &mut Simulation<'_>,
        sets: &[(&'a Pod, u32)],
        salt: u32,
    ) -> Vec<Self> {
        let mut classes = BTreeMap::<ClassId, Self>::new();
        for &(pod, count) in sets.iter().filter(|(_, count)| *count > 0) {
            let class = sim.classify(pod);
            let new = || Self {
                class,
                pods: Vec::new(),
                cause: GrowCause::ProvisioningRequest,
                independent: sim.is_independent(class),
                unbound: None,
                salt: salt ^ hashes::pod_details(pod, details),
                fingerprint: OnceCell::new(),
            };
            let pods = std::iter::repeat_n(pod, count as usize);
            classes.entry(class).or_insert_with(new).pods.extend(pods);
        }
        let mut pod_groups: Vec<Self> = classes.into_values().collect();
        pod_groups.sort_by_key(|it| (it.tier(), !it.shares_a_node(), Reverse(it.size())));
        pod_groups
    }

    /// Gives some of its pods a reason. Headroom stands for no real pod, so it needs none.
    pub fn give(&self, reasons: &mut Reasons, pods: &[&Pod], reason: WaitReason) {
        if self.cause != GrowCause::Headroom {
            reasons.give(reason, pods.iter().map(|pod| pod.key.clone()));
        }
    }

    pub fn sample(&self) -> &'a Pod {
        self.pods[0]
    }

    /// A lower tier is served first.
    pub fn tier(&self) -> (bool, Reverse<i32>) {
        (
            self.cause == GrowCause::Headroom,
            Reverse(self.sample().spec.priority),
        )
    }

    /// A core weighs as much as 4 GiB, as it does on general-purpose machines.
    fn size(&self) -> i64 {
        let requests = &self.sample().spec.requests;
        requests
            .cpu()
            .millis()
            .saturating_add(requests.memory().millis() / (4 << 30))
    }

    /// Whether only a node that its scheduler has not seen yet can help. While a pod waits for its
    /// victims the scheduler goes on trying every node, and preempts nobody else.
    pub fn is_refused_by_scheduler(&self) -> bool {
        self.unbound.is_some()
            || (self.pods.iter()).all(|pod| matches!(pod.placement, Placement::Nominated(_)))
    }

    /// Whether another pod can make a node fit it.
    pub fn minds_peers(&self) -> bool {
        let spec = &self.sample().spec;
        !spec.affinity.is_empty() || !spec.spread.is_empty()
    }

    /// Whether where it fits can turn on which zones other pods are in.
    pub fn minds_zones(&self) -> bool {
        let spec = &self.sample().spec;
        !spec.affinity.is_empty()
            || spec
                .spread
                .iter()
                .any(|spread| spread.topology_key != keys::HOSTNAME)
    }

    /// Whether it must join other pods on a node, so that where the first goes decides for the rest.
    pub fn shares_a_node(&self) -> bool {
        (self.sample().spec.affinity.iter()).any(|term| term.topology_key == keys::HOSTNAME)
    }

    pub fn since(&self) -> Time {
        self.sample().created
    }

    pub fn fingerprint(&self, cluster: &Cluster) -> Fingerprint {
        *self.fingerprint.get_or_init(|| {
            let hash = hashes::pod_class(self.sample(), cluster) ^ self.salt;
            // What fails for unbound pods is not held against their siblings.
            Fingerprint(if self.unbound.is_some() { !hash } else { hash })
        })
    }
}
