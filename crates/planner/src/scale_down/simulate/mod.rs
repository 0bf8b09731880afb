//! Removals tried one after another, so that no two count on the same room, budget or margin.

mod budgets;
mod destinations;
mod minimums;

pub(super) use budgets::RemainingBudgets;
pub(super) use destinations::Destinations;
use plimsoll_model::{KeepReason, Node, Pod, Removal};
use plimsoll_simulator::Simulation;

use self::minimums::Minimums;
use super::{View, drainability::PodsToMove};
use crate::{
    context::Context,
    state::{ManagedNode, Totals},
};

/// What a removal may pass over. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Urgency {
    Ordinary,
    /// Minimum sizes and zone balance: the cloud launches another instance in its place.
    MayReplace,
    /// Room for its pods, which do not run anyway.
    Dead,
    /// Waiting for disruption budgets to allow a first eviction. The Eviction API still holds to them.
    Imminent,
}

/// A what-if is a clone of this, used under a checkpoint of the simulation.
#[derive(Clone)]
pub(super) struct RemovalSimulation<'a> {
    pub destinations: Destinations<'a>,
    pub budgets: RemainingBudgets<'a>,
    pub minimums: Minimums<'a>,
}

impl<'a> RemovalSimulation<'a> {
    pub fn new(
        view: View<'_, 'a>,
        sim: &Simulation<'a>,
        totals: Totals,
        expected_to_go: impl Fn(&Node) -> bool,
    ) -> Self {
        Self {
            destinations: Destinations::new(view, sim, expected_to_go),
            budgets: RemainingBudgets::new(view.ctx),
            minimums: Minimums::new(view, totals),
        }
    }

    pub fn pods(
        &mut self,
        ctx: &Context<'a>,
        sim: &Simulation<'a>,
        managed: &ManagedNode<'a>,
    ) -> Result<PodsToMove<'a>, KeepReason> {
        PodsToMove::of(ctx, sim, managed.id, &mut self.budgets)
    }

    /// Counts the node as being removed now, beside the others. On failure nothing changes.
    pub fn admit(
        &mut self,
        sim: &mut Simulation<'a>,
        managed: &ManagedNode<'a>,
        moving: &[&'a Pod],
        urgency: Urgency,
    ) -> Result<(), KeepReason> {
        let removal = self.minimums.removal(managed, urgency)?;
        let mut owners = moving.iter().filter_map(|pod| pod.policy.owner.as_ref());
        if urgency < Urgency::Dead
            && owners.any(|owner| self.destinations.unsettled.contains(owner))
        {
            return Err(KeepReason::Queued);
        }
        if urgency < Urgency::Imminent {
            self.budgets.check(moving)?;
        }
        self.vacate(sim, managed, moving, urgency)?;
        if removal == Removal::Shrink {
            self.minimums.take(managed);
        }
        self.budgets.claim(moving);
        Ok(())
    }

    /// Finds room for the pods, which an urgent removal can do without.
    pub fn vacate(
        &mut self,
        sim: &mut Simulation<'a>,
        managed: &ManagedNode<'a>,
        moving: &[&'a Pod],
        urgency: Urgency,
    ) -> Result<(), KeepReason> {
        let vacated = self.destinations.vacate(sim, managed.id, moving);
        if urgency < Urgency::Dead {
            return vacated;
        }
        self.destinations.close(managed.id);
        Ok(())
    }

    /// Counts the node as removed some time after the others, by when budgets will have refilled.
    pub fn foresee(
        &mut self,
        sim: &mut Simulation<'a>,
        managed: &ManagedNode<'a>,
        moving: &[&'a Pod],
    ) -> Result<(), KeepReason> {
        self.minimums.settle(managed);
        self.minimums.check(managed)?;
        self.budgets.check(moving)?;
        self.destinations.vacate(sim, managed.id, moving)?;
        self.minimums.take(managed);
        Ok(())
    }
}
