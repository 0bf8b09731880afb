//! Weighs the devices and the features that nodes came up with.

use std::{collections::BTreeSet, sync::Arc};

use plimsoll_model::{DevicePool, Name, PodRole};
use plimsoll_simulator::{NodeId, Simulation};

use super::{
    births::Birth,
    devices::{self, count},
    learn::Samples,
    learned::Learned,
    sample::Age,
};

/// Of so many of the newest nodes, the one with most devices is taken, as one may have failed.
const COMPARED: usize = 3;

/// The node's pools, without the devices that its DaemonSet pods take.
pub(super) fn offered(sim: &Simulation<'_>, node: NodeId) -> Vec<Arc<DevicePool>> {
    let own =
        (sim.pods_on(node).iter().copied()).filter(|pod| pod.policy.role != PodRole::Workload);
    let mut pools = sim.pools_left_by(node, own);
    pools.retain(|pool| !pool.devices.is_empty());
    pools
}

impl Samples<'_> {
    pub(super) fn learn_devices(&self, learned: &mut Learned) {
        let previous = self.previous;
        let drivers: BTreeSet<&Name> = (self.births.iter().flat_map(|birth| &birth.drivers))
            .chain(self.predicted.pools.keys())
            .chain(previous.pools.keys())
            .collect();
        let old = self.recent(|birth| birth.age == Age::Old);
        for driver in drivers {
            let has = |birth: &Birth| birth.drivers.contains(driver);
            let before = (previous.pools.get(driver))
                .filter(|pools| !pools.is_empty() || self.absences_stand());
            let lost = previous.lost_pools.get(driver);
            let pools = match self.agree(&old, |birth| !has(birth), has) {
                true => Some(Vec::new()),
                false => (self.newest_pools(driver).or_else(|| before.cloned()))
                    .or_else(|| lost.filter(|it| !it.is_empty()).cloned()),
            };
            let Some(pools) = pools else { continue };
            let best = before.into_iter().chain(lost).max_by_key(|it| count(it));
            let predicted = self.predicted.pools.get(driver).map_or(0, |it| count(it));
            if let Some(best) = best.filter(|it| count(it) > count(&pools)) {
                learned.lost_pools.insert(driver.clone(), best.clone());
            } else if predicted > count(&pools) {
                learned.lost_pools.insert(driver.clone(), Vec::new());
            }
            learned.pools.insert(driver.clone(), pools);
        }
        let declared = &self.ctx.cluster_details.declared_features;
        learned.features = (self.nodes.last())
            .map(|newest| declared.get(&newest.node.name).cloned().unwrap_or_default());
    }

    fn newest_pools(&self, driver: &Name) -> Option<Vec<Arc<DevicePool>>> {
        let of_driver = self.nodes.iter().rev().filter_map(|sample| {
            let mut pools = offered(self.sim, sample.id);
            pools.retain(|pool| pool.driver == *driver);
            (!pools.is_empty()).then_some(pools)
        });
        let best = (of_driver.take(COMPARED)).min_by_key(|it| std::cmp::Reverse(count(it)))?;
        Some(best.iter().map(|pool| devices::anonymous(pool)).collect())
    }

    /// Whether nodes have devices for an extended resource, and so do not list it as allocatable.
    pub(super) fn is_served_by_devices(&self, resource: &str, learned: &Learned) -> bool {
        let objects = &self.ctx.cluster_details.devices;
        (learned.pools.iter())
            .any(|(driver, pools)| !pools.is_empty() && objects.is_served_by(resource, driver))
    }
}
