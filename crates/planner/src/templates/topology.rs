//! What the cluster's storage says about any new node.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use plimsoll_model::{Cluster, Group, Name, Test, keys};
use rustc_hash::FxHashSet;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Topology {
    /// Labels that CSI drivers set to the node's zone.
    pub zone_keys: BTreeSet<Name>,
    /// The highest attach limit seen for each driver, for want of a better figure.
    pub attach_limits: BTreeMap<Name, u32>,
    /// The drivers without which the scheduler refuses a node. A new node is expected to get them.
    pub required_drivers: BTreeSet<Name>,
}

impl Topology {
    pub fn of(cluster: &Cluster, groups: &[Arc<Group>]) -> Self {
        let mut topology = Self::default();
        topology.read_nodes(cluster);
        topology.read_volumes(cluster, groups);
        topology
            .zone_keys
            .retain(|key| key != keys::ZONE && key != keys::BETA_ZONE);
        topology
    }

    fn read_nodes(&mut self, cluster: &Cluster) {
        for (name, drivers) in &cluster.csi_nodes {
            for driver in drivers {
                if let Some(limit) = driver.attach_limit {
                    let highest = self.attach_limits.entry(driver.name.clone()).or_default();
                    *highest = limit.max(*highest);
                }
                for key in &driver.topology_keys {
                    let mirrors_zone = |node: &plimsoll_model::Node| {
                        node.zone().is_some() && node.labels.get(key) == node.zone()
                    };
                    if !self.zone_keys.contains(key)
                        && cluster.nodes.get(name).is_some_and(mirrors_zone)
                    {
                        self.zone_keys.insert(key.clone());
                    }
                }
            }
        }
    }

    /// With every group at zero no CSINode is left, but volumes still name the driver's key.
    fn read_volumes(&mut self, cluster: &Cluster, groups: &[Arc<Group>]) {
        let zones: FxHashSet<&Name> = groups
            .iter()
            .flat_map(|group| &group.launch.zones)
            .map(|zone| &zone.name)
            .collect();
        let of_volumes = cluster
            .volumes
            .values()
            .filter(|volume| volume.driver.is_some())
            .filter_map(|volume| volume.affinity.as_ref());
        let of_classes = cluster
            .storage_classes
            .values()
            .filter_map(|class| class.allowed_topologies.as_ref());
        let terms = of_volumes
            .chain(of_classes)
            .flat_map(|selector| &selector.0);
        for requirement in terms.flat_map(|term| &term.labels.0) {
            if matches!(&requirement.test, Test::In(values) if values.iter().any(|value| zones.contains(value)))
            {
                self.zone_keys.insert(requirement.key.clone());
            }
        }
    }
}
