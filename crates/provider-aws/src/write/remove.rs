//! Ending one named instance, once.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use plimsoll_model::{Group, Instance, InstanceId, InstanceState, Removal, Resized, WriteError};
use plimsoll_provider::LastCheck;

use super::{Writer, has_overshot, has_unlike_weights, level};
use crate::{
    balance,
    expectations::{InstanceChange, LAG, Write},
};

/// Removals come in bursts, and write no absolute size, so those in one burst share a read.
const SHARED_READ: Duration = Duration::from_secs(1);

/// How to terminate an instance so that AWS finds no surplus to end others for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum TerminationMode {
    KeepSize,
    Decrement,
    /// First raise desired capacity to what the instances already fill.
    LevelAt(u32),
}

impl Writer<'_> {
    pub async fn remove(
        &mut self,
        id: &InstanceId,
        removal: Removal,
        last_check: LastCheck<'_>,
    ) -> Result<Resized, WriteError> {
        let group = self.read_for_removal().await?;
        let unchanged = Resized {
            from: group.desired,
            to: group.desired,
            shortfall: None,
        };
        let instance = match group.instances.iter().find(|instance| instance.id == *id) {
            None if self
                .inspect(|tracked| tracked.read.members_omitted && tracked.read.desired > 0) =>
            {
                return Err(WriteError::Unavailable(
                    "AWS did not list the group's instances".into(),
                ));
            }
            Some(instance) if instance.state != InstanceState::Leaving => instance,
            _ => return Ok(unchanged),
        };
        self.writable()?;
        if has_unlike_weights(&group) && self.is_launching(&group) {
            return Err(WriteError::Unavailable(
                "a launch is under way that may overshoot desired capacity".into(),
            ));
        }
        let mut protected = self.temporarily_protected();
        let to_protect = to_protect(&group, instance, removal, &protected);
        protected.extend(to_protect.iter().cloned());
        let termination_mode = termination_mode(&group, instance, removal, &protected)?;
        if self.ended_by_last_leader(id).await? {
            return Err(WriteError::Unavailable(format!(
                "{id} is already being terminated, and reads have yet to show it"
            )));
        }
        if !to_protect.is_empty() {
            self.protect(&to_protect).await?;
        }
        let (from, decrement) = match termination_mode {
            TerminationMode::KeepSize => (group.desired, false),
            TerminationMode::Decrement => (group.desired, true),
            TerminationMode::LevelAt(filled) => {
                self.check_floor(filled)?;
                self.set_desired(group.desired, filled).await?;
                (filled, true)
            }
        };
        // While AWS throttles, the calls above can take long enough for a node to join and get a pod.
        last_check.await?;
        let mut to = self.terminate(instance, from, decrement).await?;
        if !to_protect.is_empty() {
            // If this fails, it is done before the protection is lifted.
            to = self.raise_to_filled().await.unwrap_or(to);
        }
        Ok(Resized { to, ..unchanged })
    }

    async fn read_for_removal(&mut self) -> Result<Arc<Group>, WriteError> {
        let shown = self.shown()?;
        if has_unlike_weights(&shown) || balance::is_due_to_rebalance(&shown) {
            // An instance that the read hides may have overshot, or be AZRebalance's.
            return self.read_with_latest_launches().await;
        }
        if (self.last_read).is_some_and(|began| began.elapsed() < SHARED_READ) {
            return Ok(shown);
        }
        // One that fills no demand is a refresh's, and the group is above its desired capacity.
        self.read_hiding_at_most(Group::unfilled).await
    }

    /// Gives the desired capacity afterwards.
    async fn terminate(
        &mut self,
        instance: &Instance,
        from: u32,
        decrement: bool,
    ) -> Result<u32, WriteError> {
        self.provider.check_fence()?;
        let to = from.saturating_sub(if decrement { instance.weight } else { 0 });
        let write = Write {
            from,
            to,
            instance_change: InstanceChange::Ended(instance.id.to_string()),
        };
        let result = self
            .send(
                &write,
                self.provider.api.terminate(instance.id.as_str(), decrement),
            )
            .await;
        if result
            .as_ref()
            .is_err_and(|failure| failure.message.contains("No managed instance found"))
        {
            return Ok(self.conclude(Write { to: from, ..write }, Ok(())).await?.to);
        }
        self.conclude(write, result).await?;
        if decrement && instance.weight > 1 {
            // AWS does not say whether desired capacity falls by the weight or by one.
            self.read_back().await;
            return Ok(self.shown().map_or(to, |group| group.desired));
        }
        Ok(to)
    }

    /// The expectations lack another process's last writes, and reads may not show them yet.
    async fn ended_by_last_leader(&self, id: &InstanceId) -> Result<bool, WriteError> {
        let settled = self
            .provider
            .state()
            .writable_since
            .is_some_and(|since| since.elapsed() >= LAG);
        Ok(!settled
            && self
                .activities()
                .await?
                .iter()
                .any(|activity| activity.terminates(id.as_str())))
    }
}

/// Past its maximum a group's desired capacity cannot be raised to what is filled. Where that is
/// allowed, the light instances that AWS could terminate for the surplus are protected instead.
fn to_protect(
    group: &Group,
    instance: &Instance,
    removal: Removal,
    temporarily_protected: &BTreeSet<String>,
) -> Vec<String> {
    let surplus = group.surplus();
    if !group.conditions.shields_withdrawal
        || removal == Removal::Replace
        || instance.weight <= surplus
        || level(group).is_ok()
    {
        return Vec::new();
    }
    (group.active())
        .filter(|it| it.weight <= surplus && it.state == InstanceState::Running && !it.protected)
        .map(|it| it.id.to_string())
        .filter(|id| !temporarily_protected.contains(id))
        .collect()
}

fn termination_mode(
    group: &Group,
    instance: &Instance,
    removal: Removal,
    temporarily_protected: &BTreeSet<String>,
) -> Result<TerminationMode, WriteError> {
    let refuse = |why: String| Err(WriteError::Refused(why));
    if !matches!(
        instance.state,
        InstanceState::Starting | InstanceState::Running
    ) {
        return refuse(format!(
            "{} is on standby, in a warm pool or under repair",
            instance.id
        ));
    }
    let surplus = group.surplus();
    let keeps_size = removal == Removal::Replace || surplus >= instance.weight;
    let left = if keeps_size {
        surplus.saturating_sub(instance.weight)
    } else {
        surplus
    };
    let exposed = |surplus| {
        group.active().any(|other| {
            other.id != instance.id
                && !other.protected
                && !temporarily_protected.contains(other.id.as_str())
                && other.weight <= surplus
        })
    };
    if exposed(surplus) && !has_overshot(group) {
        return Err(WriteError::Unavailable(
            "the group has more instances than it desires, and AWS is adjusting it".into(),
        ));
    }
    let from = if exposed(left) {
        level(group)?
    } else {
        group.desired
    };
    if keeps_size && from == group.desired {
        Ok(TerminationMode::KeepSize)
    } else if from <= group.min || from.saturating_sub(instance.weight) < group.min {
        refuse(format!(
            "the group would fall below its minimum size, {}",
            group.min
        ))
    } else if from == group.desired {
        Ok(TerminationMode::Decrement)
    } else {
        Ok(TerminationMode::LevelAt(from))
    }
}
