//! The sizes below which groups, zones and the cluster may not fall.

use plimsoll_model::{ClusterLimit, KeepReason, Removal, keys};

use super::Urgency;
use crate::{
    context::Context,
    member::Phase,
    scale_down::View,
    settings::Limits,
    state::{GpuTotals, GroupState, ManagedNode, Totals, ZoneBalance},
};

#[derive(Clone)]
pub(crate) struct Minimums<'a> {
    limits: &'a Limits,
    totals: Totals,
    gpus: GpuTotals,
    groups: Vec<GroupMinimum<'a>>,
}

#[derive(Clone)]
struct GroupMinimum<'a> {
    spare_units: u32,
    /// The same, counting instances that have no node yet.
    spare_desired: u32,
    zones: ZoneBalance<'a>,
    can_replace: bool,
    /// Set while no instance that is heavier than this can go.
    heaviest_to_go: Option<u32>,
}

impl<'a> GroupMinimum<'a> {
    fn new(ctx: &Context<'_>, group: &GroupState<'a>) -> Self {
        // An instance with no node must not let a working node go.
        let registered = (group.members.iter())
            .filter(|member| member.node.is_some() && member.phase != Phase::Leaving)
            .filter(|member| member.instance.state.is_active())
            .fold(0u32, |sum, member| {
                sum.saturating_add(member.instance.weight)
            });
        let spare_units = match group.min {
            // A heavy instance can fill more than is desired, and must still be able to go.
            0 => registered,
            min => group.units_above_min().min(registered.saturating_sub(min)),
        };
        Self {
            spare_units,
            spare_desired: group.units_above_min(),
            zones: ZoneBalance::of(group),
            can_replace: ctx.can_replace(&group.id),
            heaviest_to_go: group.surplus_past_max().map(|_| group.surplus()),
        }
    }
}

impl<'a> Minimums<'a> {
    pub(super) fn new(view: View<'_, 'a>, totals: Totals) -> Self {
        let settings = view.ctx.settings;
        Self {
            limits: &settings.limits,
            totals,
            groups: (view.state.groups.iter())
                .map(|group| GroupMinimum::new(view.ctx, group))
                .collect(),
            gpus: view.state.gpus.clone(),
        }
    }

    pub fn check(&self, managed: &ManagedNode<'_>) -> Result<(), KeepReason> {
        self.check_sizes(managed)?;
        let zones = &self.groups[managed.group_index].zones;
        (zones.check(managed.instance))
            .map_err(|zone| KeepReason::ZoneBalance { zone: zone.clone() })
    }

    /// How the node can go. An unready one that its zone cannot spare is replaced there.
    pub fn removal(
        &self,
        managed: &ManagedNode<'_>,
        urgency: Urgency,
    ) -> Result<Removal, KeepReason> {
        let group = &self.groups[managed.group_index];
        let is_replaced_already = || {
            group.spare_desired >= managed.instance.weight
                && group.zones.check(managed.instance).is_ok()
        };
        match self.check(managed) {
            Err(KeepReason::GroupMinimum { .. })
                if urgency > Urgency::Ordinary && is_replaced_already() =>
            {
                Ok(Removal::Shrink)
            }
            Err(reason) if !group.can_replace => Err(reason),
            Err(_) if urgency > Urgency::Ordinary => Ok(Removal::Replace),
            Err(KeepReason::ZoneBalance { .. }) if managed.is_unready() => Ok(Removal::Replace),
            checked => checked.map(|()| Removal::Shrink),
        }
    }

    /// Whether the cluster is above a maximum, even without the nodes that are on their way out.
    pub fn is_over_limit(&self) -> bool {
        self.totals.exceeded(self.limits).is_some()
    }

    pub fn check_sizes(&self, managed: &ManagedNode<'_>) -> Result<(), KeepReason> {
        if self.groups[managed.group_index].spare_units < managed.instance.weight {
            return Err(KeepReason::GroupMinimum {
                group: managed.group.id.clone(),
                min: managed.group.min,
            });
        }
        let heaviest = self.groups[managed.group_index].heaviest_to_go;
        if !managed.is_unready() && heaviest.is_some_and(|it| managed.instance.weight > it) {
            let group = managed.group.id.clone();
            return Err(KeepReason::PastMaximum { group });
        }
        if let Some(resource) = self.gpus.minimum(managed).cloned() {
            return Err(KeepReason::ClusterMinimum { resource });
        }
        self.totals
            .without(&managed.node.capacity, self.limits)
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
    pub fn take(&mut self, managed: &ManagedNode<'a>) {
        let group = &mut self.groups[managed.group_index];
        group.spare_units = group.spare_units.saturating_sub(managed.instance.weight);
        group.spare_desired = group.spare_desired.saturating_sub(managed.instance.weight);
        group.zones.take(managed.instance);
        self.gpus.remove(managed);
        self.totals = self
            .totals
            .without(&managed.node.capacity, self.limits)
            .unwrap_or_default();
    }

    /// Looks ahead to when what was taken from the node's group has gone.
    pub fn settle(&mut self, managed: &ManagedNode<'_>) {
        self.groups[managed.group_index].zones.settle();
    }
}
