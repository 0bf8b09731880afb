//! What a simulation can be told and asked about devices.

use std::sync::Arc;

use plimsoll_model::{CsiDriver, DevicePool, Name, Node, NodeDetails, Pod};

use super::{Simulation, what_if::Step};
use crate::{ClassId, NodeId, devices::Undo};

impl Simulation<'_> {
    /// [`Self::add_node`], for a node that will have devices or declare features.
    pub fn add_detailed_node(
        &mut self,
        node: &Node,
        drivers: &[CsiDriver],
        details: &NodeDetails,
    ) -> NodeId {
        let id = self.add_node(node, drivers);
        self.nodes[id.index()].features = Some(details.declared_features.clone());
        self.add_pools(id, &details.pools);
        id
    }

    /// Gives a node devices that it is expected to publish.
    pub fn add_pools(&mut self, id: NodeId, pools: &[Arc<DevicePool>]) {
        for pool in pools {
            let undo = (self.devices).add_pool(&self.nodes[id.index()].info.node.name, pool);
            self.log_devices([undo]);
        }
    }

    /// The node's own pools whose slices are all there.
    pub fn pools(&self, id: NodeId) -> impl Iterator<Item = &Arc<DevicePool>> {
        (self.devices.usable_pools(&self.node(id).name)).map(|(_, pool)| pool)
    }

    /// The same, without the devices that these pods of the cluster have to themselves.
    pub fn pools_left_by<'p>(
        &self,
        id: NodeId,
        pods: impl Iterator<Item = &'p Pod>,
    ) -> Vec<Arc<DevicePool>> {
        self.devices.pools_left_by(&self.node(id).name, pods)
    }

    /// For each of those pools, its driver and the share of it that these pods of the cluster hold.
    pub fn device_utilization<'p>(
        &self,
        id: NodeId,
        pods: impl Iterator<Item = &'p Pod>,
    ) -> Vec<(Name, f64)> {
        self.devices.utilization(&self.node(id).name, pods)
    }

    /// Whether the class has resource claims, or asks for a resource that a device class serves.
    pub fn needs_devices(&self, class: ClassId) -> bool {
        !self.classes[class.index()].devices.is_empty()
    }

    pub(super) fn shift_devices(&mut self, class: ClassId, node: NodeId, count: i32) {
        if !self.needs_devices(class) {
            return;
        }
        for _ in 0..count.unsigned_abs() {
            let pod = (class, &self.classes[class.index()].devices);
            let undo = match count > 0 {
                true => (self.devices).place(pod, (node, &self.nodes[node.index()].info.node)),
                false => self.devices.unplace(pod, node),
            };
            self.log_devices(undo);
        }
    }

    pub(super) fn log_devices(&mut self, undo: impl IntoIterator<Item = Undo>) {
        (self.log).extend(undo.into_iter().map(|undo| Step::Devices(Box::new(undo))));
    }
}
