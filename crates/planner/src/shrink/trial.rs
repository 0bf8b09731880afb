//! Removals tried one after another, so that no two count on the same room, budget or margin.

use plimsoll_model::{KeepReason, Node, Pod};

use super::{floors::Floors, homes::Homes, ledger::Ledger, rules::Load, site::Site};
use crate::round::Round;

/// A what-if is a clone of this, used under a checkpoint of the simulation.
#[derive(Clone)]
pub(super) struct Trial<'a> {
    pub homes: Homes<'a>,
    pub ledger: Ledger<'a>,
    pub floors: Floors<'a>,
}

impl<'a> Trial<'a> {
    pub fn new(round: &Round<'a>, expected_to_go: impl Fn(&Node) -> bool) -> Self {
        Self {
            homes: Homes::new(round, expected_to_go),
            ledger: Ledger::new(round),
            floors: Floors::new(round),
        }
    }

    pub fn load(&mut self, round: &Round<'a>, site: &Site<'a>) -> Result<Load<'a>, KeepReason> {
        Load::of(round, site.id, &mut self.ledger)
    }

    /// Counts the node as being removed now, beside the others. On failure nothing changes.
    pub fn admit(
        &mut self,
        round: &mut Round<'a>,
        site: &Site<'a>,
        moving: &[&'a Pod],
    ) -> Result<(), KeepReason> {
        self.floors.check(site)?;
        self.ledger.check(moving)?;
        self.homes.vacate(&mut round.sim, site.id, moving)?;
        self.floors.take(site);
        self.ledger.claim(moving);
        Ok(())
    }

    /// Counts the node as removed some time after the others, by when budgets will have refilled.
    pub fn foresee(
        &mut self,
        round: &mut Round<'a>,
        site: &Site<'a>,
        moving: &[&'a Pod],
    ) -> Result<(), KeepReason> {
        self.floors.settle(site);
        self.floors.check(site)?;
        self.ledger.check(moving)?;
        self.homes.vacate(&mut round.sim, site.id, moving)?;
        self.floors.take(site);
        Ok(())
    }
}
