//! The sizes below which groups, zones and the cluster may not fall.

use std::collections::BTreeMap;

use plimsoll_model::{ClusterLimit, KeepReason, Name, keys};

use super::site::Site;
use crate::{
    Limits,
    account::{Account, Stage},
    limits::Totals,
    round::Round,
};

#[derive(Clone)]
pub(super) struct Floors<'a> {
    limits: &'a Limits,
    totals: Totals,
    groups: Vec<GroupFloor<'a>>,
}

#[derive(Clone)]
struct GroupFloor<'a> {
    spare_units: u32,
    /// Empty unless the cloud rebalances the group's zones.
    zones: BTreeMap<&'a Name, ZoneCount>,
}

#[derive(Clone, Copy, Default)]
struct ZoneCount {
    present: u32,
    /// Those present that are not being removed.
    staying: u32,
}

impl<'a> GroupFloor<'a> {
    fn new(account: &Account<'a>) -> Self {
        let mut zones = BTreeMap::<_, ZoneCount>::new();
        let mut registered = 0u32;
        for member in &account.members {
            let instance = member.instance;
            if member.stage == Stage::Leaving || !instance.state.is_active() {
                continue;
            }
            // An instance with no node must not let a working node go.
            if member.node.is_some() {
                registered = registered.saturating_add(instance.weight);
            }
            if let Some(zone) = instance
                .zone
                .as_ref()
                .filter(|_| account.group.conditions.rebalances_zones)
            {
                let count = zones.entry(zone).or_default();
                count.present += 1;
                count.staying += 1;
            }
        }
        let spare_units = match account.group.min {
            // A heavy instance can fill more than is desired, and must still be able to go.
            0 => registered,
            min => account
                .units_above_min()
                .min(registered.saturating_sub(min)),
        };
        Self { spare_units, zones }
    }
}

impl<'a> Floors<'a> {
    pub fn new(round: &Round<'a>) -> Self {
        let settings = round.settings;
        Self {
            limits: &settings.limits,
            totals: round.totals,
            groups: round.accounts.iter().map(GroupFloor::new).collect(),
        }
    }

    pub fn check(&self, site: &Site<'_>) -> Result<(), KeepReason> {
        self.check_sizes(site)?;
        let zones = &self.groups[site.account].zones;
        let Some((&zone, own)) = site
            .instance
            .zone
            .as_ref()
            .and_then(|zone| zones.get_key_value(zone))
        else {
            return Ok(());
        };
        // Removals end in any order, so those elsewhere are not counted on.
        if zones
            .iter()
            .any(|(other, count)| *other != zone && count.present > own.staying)
        {
            return Err(KeepReason::ZoneBalance { zone: zone.clone() });
        }
        Ok(())
    }

    pub fn check_sizes(&self, site: &Site<'_>) -> Result<(), KeepReason> {
        if self.groups[site.account].spare_units < site.instance.weight {
            return Err(KeepReason::GroupMinimum {
                group: site.group.id.clone(),
                min: site.group.min,
            });
        }
        self.totals
            .without(&site.node.capacity, self.limits)
            .map(drop)
            .map_err(|limit| {
                let resource = if limit == ClusterLimit::Cpu {
                    keys::CPU
                } else {
                    keys::MEMORY
                };
                KeepReason::ClusterMinimum {
                    resource: resource.into(),
                }
            })
    }

    /// Counts the node as on its way out.
    pub fn take(&mut self, site: &Site<'a>) {
        let group = &mut self.groups[site.account];
        group.spare_units = group.spare_units.saturating_sub(site.instance.weight);
        if let Some(count) = site
            .instance
            .zone
            .as_ref()
            .and_then(|zone| group.zones.get_mut(zone))
        {
            count.staying = count.staying.saturating_sub(1);
        }
        self.totals = self
            .totals
            .without(&site.node.capacity, self.limits)
            .unwrap_or_default();
    }

    /// Looks ahead to when what was taken from the site's group has gone.
    pub fn settle(&mut self, site: &Site<'_>) {
        for count in self.groups[site.account].zones.values_mut() {
            count.present = count.staying;
        }
    }
}
