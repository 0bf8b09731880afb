//! The next node of each group: the provider's prediction, corrected by real nodes.

mod births;
mod build;
mod devices;
mod hints;
mod learn;
mod learn_devices;
mod learned;
mod mature;
mod overhead;
mod retest;
mod sample;
mod store;
mod stored_pools;
mod support;
mod topology;

pub(crate) use learned::Startup;
pub(crate) use mature::{Maturing, Wanted};
use plimsoll_model::{CsiDriver, Name, Node, NodeDetails, Price, Problem, Resources, Template};
use plimsoll_simulator::{NodeId, Simulation};
use std::sync::Arc;
pub(crate) use store::TemplateStore;

use crate::report::ZoneTemplate;

pub(crate) struct GroupTemplates {
    /// Empty if nothing is known. A group without zones has one, unnamed.
    pub zones: Vec<ZoneNodes>,
    /// The same at their best, for a purchase of one node that tests a guess or a learned fact.
    pub hoped: Vec<ZoneNodes>,
    /// The first zone's node as earlier launch configurations had it, if that had a taint or far more
    /// room, and no new node has settled the matter.
    pub as_before: Option<TemplateNode>,
    pub startup: Startup,
    /// The machine types, in the order of [`ZoneNodes::machines`].
    pub machines: Vec<MachineType>,
    /// The units to ask for to be sure of one node's worth: the lightest machine's weight.
    pub weight: u32,
    /// The advertised size that every machine has.
    pub size: Resources,
    /// The most that one node may add to the cluster.
    pub largest: Resources,
    /// What one node's worth costs at most, if every machine has a price.
    pub price: Option<Price>,
    /// The provider's own word, so that groups with and without nodes compare on equal terms.
    pub predicted: Template,
    pub reported: Arc<[ZoneTemplate]>,
    /// Tags that real nodes contradict.
    pub problems: Vec<Problem>,
}

pub(crate) struct MachineType {
    pub machine_type: Name,
    pub price: Option<Price>,
}

pub(crate) struct ZoneNodes {
    pub name: Option<Name>,
    /// What every machine type offers.
    pub common: TemplateNode,
    pub machines: Vec<TemplateNode>,
}

/// A node that does not exist yet.
#[derive(Clone, PartialEq)]
pub(crate) struct TemplateNode {
    pub node: Node,
    pub drivers: Vec<CsiDriver>,
    pub details: NodeDetails,
}

impl TemplateNode {
    pub fn add_to(&self, sim: &mut Simulation<'_>) -> NodeId {
        sim.add_detailed_node(&self.node, &self.drivers, &self.details)
    }
}

impl ZoneTemplate {
    /// The template as the node and CSI drivers that the simulator is given.
    pub fn node(&self) -> (Node, Vec<CsiDriver>) {
        let TemplateNode { node, drivers, .. } = build::expected(&self.template);
        (node, drivers)
    }
}

impl GroupTemplates {
    pub fn zone_index(&self, zone: Option<&Name>) -> Option<usize> {
        self.zones
            .iter()
            .position(|known| known.name.is_none() || known.name.as_ref() == zone)
    }

    fn machine_index(&self, machine_type: Option<&Name>) -> Option<usize> {
        self.machines
            .iter()
            .position(|machine| Some(&machine.machine_type) == machine_type)
    }

    pub fn nodes(&self, hoped: bool) -> &[ZoneNodes] {
        if hoped { &self.hoped } else { &self.zones }
    }

    /// The node that an instance of this zone and type should become.
    pub fn expected(
        &self,
        zone: Option<&Name>,
        machine_type: Option<&Name>,
        hoped: bool,
    ) -> Option<&TemplateNode> {
        let zone = self.nodes(hoped).get(self.zone_index(zone).unwrap_or(0))?;
        Some(
            self.machine_index(machine_type)
                .map_or(&zone.common, |machine| &zone.machines[machine]),
        )
    }

    /// A node of a type that the group no longer launches costs less than the next if it is smaller.
    pub fn price_of(&self, machine_type: Option<&Name>, node: &Node) -> Option<Price> {
        if let Some(machine) = self.machine_index(machine_type) {
            return self.machines[machine].price;
        }
        let share = node.capacity.cpu().share_of(self.size.cpu()).min(1.0);
        (self.price).map(|Price(price)| Price((price as f64 * share) as u64))
    }
}
