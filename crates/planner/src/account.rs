//! One group as a decision sees it: each instance with its node, and what is on its way.

use std::{collections::BTreeMap, sync::Arc};

use plimsoll_model::{Group, Hindrance, Instance, Name, Node, Problem, Time};
use plimsoll_simulator::NodeId;

use crate::{NodeCounts, forecast::Forecast};

pub(crate) struct Account<'a> {
    pub group: &'a Group,
    pub members: Vec<Member<'a>>,
    pub counts: NodeCounts,
    pub healthy: bool,
    pub forecast: Arc<Forecast>,
    /// Nodes on their way: asked for, booting or starting. What this round buys is in the basket.
    pub arriving: Vec<NodeId>,
    /// Instances in each of the forecast's zones, with those expected and those bought this round.
    /// A heavy one counts as several, since the cloud evens out units.
    pub zone_counts: Vec<u32>,
    /// Desired units, with purchases that reads do not show yet.
    pub target: u32,
    /// Desired units that the cloud has failed to fill.
    pub standing_gap: u32,
    /// Why it may not grow, apart from its size.
    pub closed: Option<Hindrance>,
    pub closed_zones: BTreeMap<Name, Hindrance>,
    pub writes: Writes,
    /// When Plimsoll last bought here, restarts included.
    pub last_grown: Option<Time>,
    /// When a scale-up last failed here.
    pub last_failed: Option<Time>,
    /// Nodes bought to reach one zone are still landing, and removing any would move the rest.
    pub reaching_zone: bool,
    /// What this decision found for the operator to mend.
    pub problem: Option<Problem>,
}

/// Which writes a group can take now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Writes {
    Any,
    /// Terminations are in flight. More may join them, and growth waits.
    Removals,
    /// Growth is in flight, or reads cannot be trusted yet. The planner wakes when that ends.
    None,
}

#[derive(Clone, Copy)]
pub(crate) struct Member<'a> {
    pub instance: &'a Instance,
    pub node: Option<(NodeId, &'a Node)>,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// It has no node yet, and still has time.
    Booting,
    /// It has no node, and is not expected to get one.
    Unregistered,
    /// Its node is not usable yet, and still has time.
    Starting,
    Ready,
    Unready,
    /// Its node has the taint of a removal, and the instance has not been told to end.
    Draining,
    /// The instance is ending, or a request to end it is in flight.
    Leaving,
    /// Warm or parked.
    Suspended,
}

impl Account<'_> {
    /// Units that may go before the group is at its minimum. Draining members are not yet taken off.
    pub fn units_above_min(&self) -> u32 {
        let in_flight = self
            .members
            .iter()
            .filter(|member| member.stage == Stage::Leaving && member.instance.state.is_active());
        let ending: u32 = in_flight.map(|member| member.instance.weight).sum();
        self.group
            .desired
            .saturating_sub(self.standing_gap)
            .saturating_sub(ending)
            .saturating_sub(self.group.min)
    }

    /// Whether a launch is expected that has no instance, and so no machine type, yet.
    pub fn has_unlaunched(&self) -> bool {
        self.target > self.group.desired || self.group.unfilled() > self.standing_gap
    }

    /// Whether the zone at this place in the forecast can take a launch.
    pub fn zone_hindrance(&self, zone: usize) -> Option<&Hindrance> {
        self.closed_zones
            .get(self.forecast.zones.get(zone)?.name.as_ref()?)
    }

    /// The zones in which the cloud may put the next instance: the open ones with fewest.
    pub fn thinnest_zones(&self, counts: &[u32]) -> Vec<usize> {
        let open = || (0..counts.len()).filter(|zone| self.zone_hindrance(*zone).is_none());
        let fewest = open().map(|zone| counts[zone]).min();
        open()
            .filter(|zone| Some(counts[*zone]) == fewest)
            .collect()
    }
}
