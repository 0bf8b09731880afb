//! A node as the filters see it.

use std::{borrow::Cow, collections::BTreeSet};

use plimsoll_model::{CsiDriver, Name, Node};
use smallvec::SmallVec;

use crate::ClassId;

/// A node of one [`Simulation`](crate::Simulation).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub(crate) u32);

impl NodeId {
    /// Ids are dense, so this can index a vector.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What holds of a node whichever pods are placed on it.
#[derive(Clone)]
pub(crate) struct NodeInfo<'c> {
    pub node: Cow<'c, Node>,
    attach_limits: SmallVec<[(Name, u32); 1]>,
    /// The CSI drivers that it lacks, and without which the scheduler gives it no volume of theirs.
    pub missing_drivers: Vec<Name>,
    /// The DaemonSet pods that were assumed because the real ones are not there yet.
    pub assumed_daemons: Vec<ClassId>,
}

impl<'c> NodeInfo<'c> {
    pub fn new(node: Cow<'c, Node>, drivers: &[CsiDriver], required: &BTreeSet<Name>) -> Self {
        let attach_limits = drivers
            .iter()
            .filter_map(|driver| Some((driver.name.clone(), driver.attach_limit?)))
            .collect();
        Self {
            node,
            attach_limits,
            missing_drivers: (required.iter())
                .filter(|name| drivers.iter().all(|driver| driver.name != **name))
                .cloned()
                .collect(),
            assumed_daemons: Vec::new(),
        }
    }

    pub fn attach_limits(&self) -> &[(Name, u32)] {
        &self.attach_limits
    }
}
