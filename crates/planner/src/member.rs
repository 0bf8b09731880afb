//! An instance of a group, with its node and how far it has got.

use std::time::Duration;

use plimsoll_model::{Instance, Node};
use plimsoll_simulator::{NodeId, Simulation};

/// The nodes of one scale-up register within this of one another.
pub(crate) const SIBLINGS: Duration = Duration::from_mins(1);

#[derive(Clone, Copy)]
pub(crate) struct Member<'a> {
    pub instance: &'a Instance,
    pub node: Option<(NodeId, &'a Node)>,
    pub phase: Phase,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// It has no node yet, and still has time.
    Booting,
    /// It has no node, and is not expected to get one.
    Unregistered,
    /// Its node is not usable yet, and still has time.
    Starting,
    Ready,
    Unready,
    /// Its node has the taint of a removal, and the instance has not been told to terminate.
    Draining,
    /// The instance is terminating, or a request for that is in flight.
    Leaving,
    /// Warm or parked.
    Suspended,
}

/// Whether the node really runs nothing but DaemonSet and mirror pods.
pub(crate) fn is_empty(sim: &Simulation<'_>, node: NodeId) -> bool {
    !sim.has_workloads(node)
}
