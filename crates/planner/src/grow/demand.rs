//! Pending pods in classes, and the placing of them on nodes that need not be bought.

use std::{
    cell::OnceCell,
    cmp::Reverse,
    collections::BTreeMap,
    hash::{Hash, Hasher},
    rc::Rc,
};

use plimsoll_model::{Cluster, Pod, Refusal, Time, keys};
use plimsoll_simulator::{ClassId, NodeId, Simulation};
use rustc_hash::FxHasher;

use crate::{GrowCause, ledger::Fingerprint};

/// Pods that schedule alike.
pub(super) struct Want<'a> {
    pub class: ClassId,
    /// Oldest first, and not empty.
    pub pods: Vec<&'a Pod>,
    pub cause: GrowCause,
    /// Where it does not fit now, it never will in this round.
    pub independent: bool,
    fingerprint: OnceCell<Fingerprint>,
}

/// A place in the list of wants.
pub(super) type WantIndex = usize;

impl<'a> Want<'a> {
    /// Highest priority first and then largest first, which packs tightly. Headroom comes last.
    pub fn gather(
        sim: &mut Simulation<'_>,
        pods: impl Iterator<Item = (&'a Pod, GrowCause)>,
    ) -> Vec<Self> {
        let mut classes = BTreeMap::<(bool, i32, ClassId), Self>::new();
        for (pod, cause) in pods {
            let class = sim.classify(pod);
            let new = || Self {
                class,
                pods: Vec::new(),
                cause,
                independent: sim.is_independent(class),
                fingerprint: OnceCell::new(),
            };
            classes
                .entry((cause == GrowCause::Headroom, pod.spec.priority, class))
                .or_insert_with(new)
                .pods
                .push(pod);
        }
        let mut wants: Vec<Self> = classes.into_values().collect();
        wants
            .iter_mut()
            .for_each(|want| want.pods.sort_by_key(|pod| pod.created));
        wants.sort_by_key(|want| (want.tier(), Reverse(want.size())));
        wants
    }

    pub fn sample(&self) -> &'a Pod {
        self.pods[0]
    }

    /// Wants of a lower tier are served first.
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

    /// Whether where it fits can turn on which zones other pods are in.
    pub fn minds_zones(&self) -> bool {
        let spec = &self.sample().spec;
        !spec.affinity.is_empty()
            || spec
                .spread
                .iter()
                .any(|spread| spread.topology_key != keys::HOSTNAME)
    }

    pub fn since(&self) -> Time {
        self.sample().created
    }

    pub fn fingerprint(&self, cluster: &Cluster) -> Fingerprint {
        *self.fingerprint.get_or_init(|| {
            let pod = self.sample();
            let volumes = pod.claims.iter().filter_map(|used| {
                cluster
                    .volumes
                    .get(cluster.claims.get(&used.claim)?.volume.as_ref()?)
            });
            // Names hash by address, which a restart changes, so their text is hashed instead.
            let mut hasher = FxHasher::default();
            format!(
                "{} {:?} {:?}",
                pod.key.namespace,
                *pod.spec,
                volumes.collect::<Vec<_>>()
            )
            .hash(&mut hasher);
            Fingerprint((hasher.finish() >> 16) as u32)
        })
    }
}

/// Whether placing other pods, or adding other nodes, could lift this refusal.
pub(super) fn may_pass(refusal: &Refusal) -> bool {
    matches!(
        refusal,
        Refusal::Spread { .. } | Refusal::PodAffinity { .. }
    )
}

#[derive(Clone, Copy)]
pub(super) struct Seating {
    pub want: WantIndex,
    pub node: NodeId,
    pub count: u32,
}

/// How far the wants have been met. A trial works on a copy.
#[derive(Clone)]
pub(super) struct Progress {
    pub left: Vec<u32>,
    /// For each want that depends on other pods, the nodes that may yet take more of it.
    open: Vec<Rc<Vec<NodeId>>>,
    pub seatings: Vec<Seating>,
    /// Fit checks made, which the work budget counts.
    pub work: u64,
}

impl Progress {
    pub fn new(wants: &[Want<'_>]) -> Self {
        let left = wants.iter().map(|want| want.pods.len() as u32).collect();
        Self {
            left,
            open: vec![Rc::default(); wants.len()],
            seatings: Vec::new(),
            work: 0,
        }
    }

    pub fn trial(&self) -> Self {
        Self {
            left: self.left.clone(),
            open: self.open.clone(),
            seatings: Vec::new(),
            work: 0,
        }
    }

    /// Places up to `at_most` of a want on the node, and returns how many.
    pub fn seat(
        &mut self,
        sim: &mut Simulation<'_>,
        wants: &[Want<'_>],
        want: WantIndex,
        node: NodeId,
        at_most: u32,
    ) -> u32 {
        self.work += 1;
        let count = sim.fill(wants[want].class, node, at_most.min(self.left[want]));
        if count > 0 {
            self.left[want] -= count;
            self.seatings.push(Seating { want, node, count });
        }
        count
    }

    /// Offers a want some nodes that it has not seen, and keeps those worth another try.
    pub fn offer(
        &mut self,
        sim: &mut Simulation<'_>,
        wants: &[Want<'_>],
        want: WantIndex,
        nodes: impl Iterator<Item = NodeId>,
    ) -> u32 {
        let mut placed = 0;
        for node in nodes {
            if self.left[want] == 0 {
                break;
            }
            placed += self.seat(sim, wants, want, node, u32::MAX);
            if !wants[want].independent
                && self.left[want] > 0
                && sim
                    .refusal(wants[want].class, node)
                    .as_ref()
                    .is_none_or(may_pass)
            {
                Rc::make_mut(&mut self.open[want]).push(node);
            }
        }
        placed
    }

    /// Goes over the open nodes of these wants until no more pods fit.
    pub fn sweep(&mut self, sim: &mut Simulation<'_>, wants: &[Want<'_>], which: &[WantIndex]) {
        loop {
            let mut placed = 0;
            for &want in which {
                if self.left[want] > 0 && !self.open[want].is_empty() {
                    let nodes = std::mem::take(&mut self.open[want]);
                    placed += self.offer(sim, wants, want, nodes.iter().copied());
                }
            }
            if placed == 0 {
                return;
            }
        }
    }
}
