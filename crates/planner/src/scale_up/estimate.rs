//! One group's part in a packing: how many nodes it may add, and how it reaches a zone.

use plimsoll_model::{Hindrance, ZoneChoice};

use super::View;
use crate::{memory::Certainty, state::GroupIndex, writes::GroupWrites};

/// The most nodes risked at once on the cloud's choice of machine type.
const TYPE_GAMBLE_NODES: u32 = 3;

pub(super) struct Estimate {
    pub group: GroupIndex,
    /// A machine that is hoped for, instead of what all of them offer.
    pub machine: Option<usize>,
    /// Whether the next node is taken at its best.
    pub guess: bool,
    /// Whether it is in doubt that its nodes help.
    pub is_trial: bool,
    /// How many more nodes that take pods it may add, apart from its room.
    pub allowance: u32,
    pub steering: Steering,
    pub zone_counts: Vec<u32>,
    pub room: u32,
    pub earlier_misses: u32,
    pub misses_left: u32,
    /// Whether it may add nodes that reach a zone only if the cloud breaks ties well, and has.
    pub may_gamble: bool,
    pub gambled: bool,
    /// Why it stopped while a pod still fitted.
    pub hindrance: Option<Hindrance>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Steering {
    /// Any zone will do.
    Indifferent,
    Named,
    /// Named, in a group where the cloud would undo a launch that leaves the zones uneven.
    NamedEvenly,
    /// The cloud picks among the thinnest zones, and is assumed to pick the worst.
    Pessimistic,
}

impl Estimate {
    /// `certainty` is the least among the pods to be packed. `earlier_misses` are the nodes on their
    /// way that only serve to reach a zone.
    pub fn new(
        view: View<'_, '_>,
        writes: &GroupWrites,
        index: GroupIndex,
        certainty: Certainty,
        machine: Option<usize>,
        earlier_misses: u32,
    ) -> Result<Self, Hindrance> {
        let (group, settings) = (&view.state.groups[index], &view.ctx.settings.grow);
        let mut room = (writes.room(view.ctx, view.state, index)?).min(
            settings
                .max_nodes_per_scale_up
                .saturating_sub(writes.added(index)),
        );
        if machine.is_some() {
            room = room.min(TYPE_GAMBLE_NODES);
        }
        let steering = match (certainty, group.zone_choice) {
            _ if group.zone_counts.len() == 1 => Steering::Indifferent,
            (Certainty::Sure | Certainty::MachineType, _) => Steering::Indifferent,
            // A zone that is backed off cannot be kept level, so the cloud is left to try it.
            (Certainty::Zone, ZoneChoice::Named) if group.conditions.rebalances_zones => {
                if group.closed_zones.is_empty() {
                    Steering::NamedEvenly
                } else {
                    Steering::Pessimistic
                }
            }
            (Certainty::Zone, ZoneChoice::Named) => Steering::Named,
            (Certainty::Zone, ZoneChoice::Balanced) => Steering::Pessimistic,
        };
        Ok(Self {
            group: index,
            machine,
            guess: false,
            is_trial: false,
            allowance: u32::MAX,
            steering,
            zone_counts: writes.zone_counts(index).to_vec(),
            room,
            earlier_misses,
            misses_left: settings.max_zone_misses.saturating_sub(earlier_misses),
            may_gamble: group.upcoming.is_empty()
                && !group.was_just_written
                && writes.added(index) == 0
                && group.failing_zones.is_empty(),
            gambled: false,
            hindrance: None,
        })
    }

    pub fn size(&self) -> u32 {
        self.zone_counts.iter().sum()
    }
}
