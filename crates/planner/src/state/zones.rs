//! Which instances can go without the cloud then launching and terminating others to even out zones.

use std::collections::BTreeMap;

use plimsoll_model::{Group, Instance, Name, Removal};

use super::GroupState;
use crate::{member::Phase, plan::Termination};

/// A group's units in each zone. Empty unless the cloud rebalances the group.
#[derive(Clone)]
pub(crate) struct ZoneBalance<'a> {
    zones: BTreeMap<&'a Name, Units>,
    /// Zones that differ by no more than the heaviest instance cannot be made more even.
    tolerance: u32,
}

#[derive(Clone, Copy, Default)]
struct Units {
    present: u32,
    /// Those present that are not being removed.
    staying: u32,
}

impl<'a> ZoneBalance<'a> {
    pub fn of(group: &GroupState<'a>) -> Self {
        let mut balance = Self::as_read(group.group);
        // A termination that the cloud has not taken yet may fail.
        (group.members.iter())
            .filter(|it| it.phase == Phase::Leaving && it.instance.state.is_active())
            .for_each(|it| balance.take(it.instance));
        balance
    }

    pub fn as_read(group: &'a Group) -> Self {
        let (mut zones, mut tolerance) = (BTreeMap::<_, Units>::new(), 1);
        for instance in group.active().filter(|_| group.conditions.rebalances_zones) {
            if let Some(zone) = &instance.zone {
                let units = zones.entry(zone).or_default();
                units.present = units.present.saturating_add(instance.weight);
                units.staying = units.present;
                tolerance = tolerance.max(instance.weight);
            }
        }
        Self { zones, tolerance }
    }

    /// Fails with the instance's zone if that would be left short.
    pub fn check(&self, instance: &Instance) -> Result<(), &'a Name> {
        let own = instance
            .zone
            .as_ref()
            .and_then(|zone| self.zones.get_key_value(zone));
        let Some((&zone, own)) = own else {
            return Ok(());
        };
        let most = (own.staying.saturating_sub(instance.weight)).saturating_add(self.tolerance);
        // Removals end in any order, so those elsewhere are not counted on.
        let mut others = self.zones.iter().filter(|(other, _)| **other != zone);
        if others.any(|(_, units)| units.present > most) {
            return Err(zone);
        }
        Ok(())
    }

    /// Counts the instance as on its way out.
    pub fn take(&mut self, instance: &Instance) {
        if let Some(units) = self.units_of(instance) {
            units.staying = units.staying.saturating_sub(instance.weight);
        }
    }

    /// Counts the instance as gone before any other goes.
    pub fn remove(&mut self, instance: &Instance) {
        self.take(instance);
        if let Some(units) = self.units_of(instance) {
            units.present = units.present.saturating_sub(instance.weight);
        }
    }

    /// Looks ahead to when what was taken has gone.
    pub fn settle(&mut self) {
        for units in self.zones.values_mut() {
            units.present = units.staying;
        }
    }

    fn units_of(&mut self, instance: &Instance) -> Option<&mut Units> {
        self.zones.get_mut(instance.zone.as_ref()?)
    }
}

impl Termination {
    /// Whether the cloud would rebalance the group's zones if it were made now. It was decided on an
    /// earlier read, and perhaps beside others that have since failed.
    pub fn would_unbalance(&self, group: &Group) -> bool {
        let instance = group.active().find(|it| it.id == self.instance);
        self.removal == Removal::Shrink
            && instance.is_some_and(|it| ZoneBalance::as_read(group).check(it).is_err())
    }
}
