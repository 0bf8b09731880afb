//! What a group does by itself: meet its desired capacity, and keep its zones even.

use std::{cmp::Reverse, time::Duration};

use super::{GroupId, Instance, Timer, World};
use crate::{
    Chooser, LaunchCause, Writer,
    spec::{Process, TerminationPolicy},
};

impl World {
    pub(super) fn reconcile_if_due(&mut self, group: GroupId) {
        let now = self.now;
        if self.groups[group]
            .reconcile_at
            .take_if(|at| *at <= now)
            .is_none()
        {
            return;
        }
        let state = &self.groups[group].state;
        let may_launch = !state.is_suspended(Process::Launch);
        if !state.is_suspended(Process::Terminate) {
            self.scale_in(group);
        }
        if may_launch {
            if !(self.scale_out(group) && self.rebalance(group)) {
                self.retry_launch(group);
            }
            self.fill_warm_pool(group, now);
        }
    }

    fn retry_launch(&mut self, group: GroupId) {
        // An attempt that has zones left to try has set its own time.
        if self.groups[group].failed_zones.is_empty() {
            self.reconcile_within(group, self.account.timing.launch_retry.0);
        }
    }

    /// False if a launch failed.
    fn scale_out(&mut self, group: GroupId) -> bool {
        while self.groups[group].state.shortfall() > self.groups[group].slow_launches {
            if self.draw_from_pool(group) {
                continue;
            }
            if let Some(delay) = self.launch_delay(group) {
                self.groups[group].slow_launches += 1;
                self.schedule(self.now + delay, Timer::SlowLaunch(group));
            } else if !self.launch_balanced(group) {
                return false;
            }
        }
        self.groups[group].failed_zones.clear();
        true
    }

    fn launch_balanced(&mut self, group: GroupId) -> bool {
        let mut zones = self.zones_by_need(group);
        if self.groups[group].spec.balanced_only {
            zones.truncate(1);
        }
        zones.retain(|zone| !self.groups[group].failed_zones.contains(zone));
        for (zone, tried) in zones.iter().zip(1..) {
            if self.launch_in(group, zone, LaunchCause::Desired).is_ok() {
                // It was short until now, so any surplus is this launch's, and no earlier lowering's.
                self.groups[group].lowered_by = Writer::Other;
                return true;
            }
            if tried < zones.len()
                && let Some(delay) = self.zone_retry_delay(group)
            {
                self.groups[group].failed_zones.push(zone.clone());
                self.reconcile_within(group, delay);
                return false;
            }
        }
        self.groups[group].failed_zones.clear();
        false
    }

    pub(super) fn land_slow_launch(&mut self, group: GroupId) {
        self.groups[group].slow_launches -= 1;
        if self.groups[group].state.shortfall() > 0 && !self.launch_balanced(group) {
            self.retry_launch(group);
        }
    }

    fn scale_in(&mut self, group: GroupId) {
        loop {
            let owner = &self.groups[group];
            let surplus = owner.state.capacity().saturating_sub(owner.state.desired);
            let lowered_by = owner.lowered_by;
            let Some(victim) = self.choose_victim(group, surplus) else {
                return;
            };
            self.terminate(group, &victim, Chooser::ScaleIn { lowered_by });
        }
    }

    /// The termination policy: the fullest zone first, and no regard for what runs there.
    fn choose_victim(&mut self, group: GroupId, heaviest: u32) -> Option<Instance> {
        let group = &self.groups[group];
        let mut candidates: Vec<&Instance> = group
            .state
            .active()
            .filter(|it| !it.protected && it.weight <= heaviest)
            .collect();
        self.rng.shuffle(&mut candidates);
        let fill: Vec<(&String, u32)> = group
            .spec
            .zones
            .iter()
            .map(|zone| (zone, group.state.capacity_in(zone)))
            .collect();
        let rank = |instance: &&Instance| {
            let age = self
                .now
                .duration_since(instance.machine.launched_at)
                .as_secs();
            let version = i64::from(instance.template_version());
            let to_next_hour = 3600 - age % 3600;
            let by_policy = match group.spec.termination_policy {
                TerminationPolicy::Default => (version, to_next_hour),
                TerminationPolicy::OldestInstance => (0, -age),
                TerminationPolicy::NewestInstance => (0, age),
                TerminationPolicy::OldestLaunchTemplate => (version, 0),
                TerminationPolicy::ClosestToNextInstanceHour => (0, to_next_hour),
            };
            let zone = fill
                .iter()
                .find(|(zone, _)| **zone == instance.machine.zone);
            (Reverse(zone.map(|(_, capacity)| *capacity)), by_policy)
        };
        candidates.into_iter().min_by_key(rank).cloned()
    }

    /// Moves one instance from the fullest zone to the emptiest. False if the launch failed.
    fn rebalance(&mut self, group: GroupId) -> bool {
        let state = &self.groups[group].state;
        let busy = state
            .instances
            .iter()
            .any(|it| it.replaced.is_some() && it.state.is_active());
        if busy
            || state.shortfall() > 0
            || state.is_suspended(Process::AzRebalance)
            || state.is_suspended(Process::Terminate)
        {
            return true;
        }
        let Some(thin) = self.zones_by_need(group).into_iter().next() else {
            return true;
        };
        let Some(victim) = self.choose_victim(group, u32::MAX) else {
            return true;
        };
        let owner = &self.groups[group];
        // Measured in the heaviest instance, or a heavy replacement would tip the balance back.
        let offers = self.account.offers(&owner.spec);
        let unit = offers
            .iter()
            .map(|offer| offer.weight)
            .fold(victim.weight, u32::max);
        let tolerated = if self.account.quirks.lazy_rebalance {
            2 * unit
        } else {
            unit
        };
        if owner.state.capacity_in(&victim.machine.zone)
            <= owner.state.capacity_in(&thin) + tolerated
        {
            return true;
        }
        let overlap = self.account.timing.pending.0;
        self.replace(group, &victim, &thin, Chooser::Rebalance, overlap)
    }

    /// Launches first, and terminates the old instance `overlap` later. False if the launch failed.
    pub(super) fn replace(
        &mut self,
        group: GroupId,
        old: &Instance,
        zone: &str,
        by: Chooser,
        overlap: Duration,
    ) -> bool {
        let cause = if by == Chooser::Rebalance {
            LaunchCause::Rebalance
        } else {
            LaunchCause::Refresh
        };
        if by != Chooser::Rebalance {
            self.stir(group, Writer::Other);
        }
        let state = &self.groups[group].state;
        let surplus = state.capacity().saturating_sub(state.desired);
        let owes_scale_in = state.active().any(|it| it.weight <= surplus);
        if self.launch_in(group, zone, cause).is_err() {
            return false;
        }
        // A heavier replacement overshoots, which is no fault of whoever last lowered the group.
        if !owes_scale_in {
            self.groups[group].lowered_by = Writer::Other;
        }
        if let Some(old) = self.edit_instance(group, old.id()) {
            old.replaced = Some(by);
        }
        self.schedule(self.now + overlap, Timer::Retire(group, old.id().into()));
        true
    }

    pub(super) fn retire(&mut self, group: GroupId, id: &str) {
        let old = self.groups[group]
            .state
            .instance(id)
            .filter(|it| it.state.is_active())
            .cloned();
        if let Some(old) = old
            && let Some(by) = old.replaced
        {
            self.terminate(group, &old, by);
        }
    }
}
