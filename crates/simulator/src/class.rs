//! Pods that schedule alike.

use plimsoll_model::{Interned, Name, PodSpec, Refusal};

use crate::{
    devices::Demand,
    topology_counts::{PeerId, PeerRules},
    usage::PodUsage,
    volumes::{Attachments, VolumeRule},
};

/// A class of one [`Simulation`](crate::Simulation).
#[doc(alias = "PodEquivalenceGroup")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ClassId(pub(crate) u32);

impl ClassId {
    /// Ids are dense, so this can index a vector.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// All that can tell two pods apart for the scheduler.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct ClassKey {
    pub spec: Interned<PodSpec>,
    pub peer: PeerId,
    pub attachments: Attachments,
    pub volume_rules: Result<Vec<VolumeRule>, Refusal>,
    pub devices: Result<Demand, Refusal>,
    pub node_features: Vec<Name>,
    pub unreserved_ports: usize,
}

pub(crate) struct Class {
    pub spec: Interned<PodSpec>,
    pub pod_usage: PodUsage,
    pub volume_rules: Vec<VolumeRule>,
    pub peer_rules: PeerRules,
    pub devices: Demand,
    pub node_features: Vec<Name>,
    pub obstacle: Option<Refusal>,
}

impl Class {
    /// Whether, once one such pod fits a node, only resources limit how many more do.
    pub fn packs_by_division(&self) -> bool {
        self.spec.anti_affinity.is_empty()
            && self.spec.spread.is_empty()
            && self.pod_usage.ports.is_empty()
            && self.devices.is_empty()
            && self.pod_usage.attachments == Attachments::default()
    }
}
