//! How a Ready node can be unlike what its group should launch.

use plimsoll_model::{Name, Node, Taint, keys};
use plimsoll_simulator::{NodeId, Simulation};

use super::GroupState;
use crate::member::{self, Phase};

impl<'a> GroupState<'a> {
    /// The Ready nodes of its launch configuration that run workloads' pods.
    pub fn working_nodes(&self, sim: &Simulation<'_>) -> impl Iterator<Item = (NodeId, &'a Node)> {
        (self.members.iter())
            .filter(|it| it.phase == Phase::Ready && self.launched_as_now(it.instance))
            .filter_map(|it| it.node)
            .filter(|(id, _)| !member::is_empty(sim, *id))
    }

    /// Whether the taint repels pods, and nothing declares it.
    pub fn is_undeclared(&self, taint: &Taint) -> bool {
        let mut declared = self.templates.predicted.taints.iter();
        taint.repels(&[]) && declared.all(|it| it.value.key != taint.key)
    }

    /// The accelerators that the node should offer, and offers none of.
    pub fn lost_accelerators<'s>(
        &'s self,
        sim: &'s Simulation<'_>,
        node: NodeId,
    ) -> impl Iterator<Item = &'s Name> {
        let is_lost = move |name: &Name| {
            keys::is_accelerator(name)
                && sim.node(node).allocatable.get(name).is_zero()
                && (sim.pools(node)).all(|it| !keys::is_accelerator_driver(&it.driver))
        };
        (self.templates.predicted.allocatable.values())
            .filter(move |(name, amount)| !amount.is_zero() && is_lost(name))
            .map(|(name, _)| name)
    }
}
