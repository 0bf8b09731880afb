//! Replacing all of a group's instances: an instance refresh, or an EKS managed update.

use std::time::Duration;

use jiff::Timestamp;

use super::{GroupId, Instance, Timer, World};
use crate::{Chooser, SpecError, Writer};

pub(crate) struct Rollout {
    pub kind: RolloutKind,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    /// The ids of the instances that were there at the start.
    old: Vec<String>,
    pace: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RolloutKind {
    Refresh,
    ManagedUpdate,
}

impl World {
    pub(super) fn start_rollout(
        &mut self,
        group: GroupId,
        kind: RolloutKind,
        pace: Duration,
    ) -> Result<(), SpecError> {
        let owner = &mut self.groups[group];
        if owner.rollout().is_some() {
            let problem = "a refresh or an update is already under way";
            return Err(SpecError::at(format!("groups.{}", owner.name), problem));
        }
        let old = owner
            .state
            .active()
            .map(|instance| instance.id().into())
            .collect();
        let pace = pace.max(Duration::from_secs(1));
        owner.rollouts.push(Rollout {
            kind,
            started: self.now,
            ended: None,
            old,
            pace,
        });
        match kind {
            RolloutKind::Refresh => self.continue_rollout(group),
            RolloutKind::ManagedUpdate => {
                let surge = self.surge(group);
                self.edit(group).max += surge;
                let desired = self.groups[group].state.desired + surge;
                self.write_desired(group, desired, Writer::ManagedUpdate);
                self.schedule(self.now + pace, Timer::Rollout(group));
            }
        }
        Ok(())
    }

    fn surge(&self, group: GroupId) -> u32 {
        2 * self.groups[group].spec.zones.len() as u32
    }

    pub(super) fn continue_rollout(&mut self, group: GroupId) {
        let owner = &self.groups[group];
        let Some(rollout) = owner.rollout() else {
            return;
        };
        let (kind, pace) = (rollout.kind, rollout.pace);
        let is_old = |instance: &&Instance| rollout.old.iter().any(|id| id == instance.id());
        let old: Vec<Instance> = owner.state.active().filter(is_old).cloned().collect();
        let Some(first) = old.first() else {
            return self.finish_rollout(group, kind);
        };
        match kind {
            // A refresh waits on protected instances.
            RolloutKind::Refresh => {
                if let Some(next) = old.iter().find(|instance| !instance.protected) {
                    self.replace(group, next, &next.machine.zone, Chooser::Refresh, pace);
                }
            }
            RolloutKind::ManagedUpdate => {
                for instance in &old {
                    if let Some(instance) = self.edit_instance(group, instance.id()) {
                        instance.cordoned = true;
                    }
                }
                self.terminate(group, first, Chooser::ManagedUpdate);
            }
        }
        self.schedule(self.now + pace, Timer::Rollout(group));
    }

    fn finish_rollout(&mut self, group: GroupId, kind: RolloutKind) {
        if let Some(rollout) = self.groups[group].rollouts.last_mut() {
            rollout.ended = Some(self.now);
        }
        if kind == RolloutKind::ManagedUpdate {
            let surge = self.surge(group);
            let state = self.edit(group);
            state.max = state.max.saturating_sub(surge).max(state.min);
            let desired = state
                .desired
                .saturating_sub(surge)
                .clamp(state.min, state.max);
            self.write_desired(group, desired, Writer::ManagedUpdate);
        }
    }
}
