//! Ending one named instance, once.

use std::time::Duration;

use plimsoll_model::{Group, Instance, InstanceId, InstanceState, Removal, Resized, WriteError};

use super::Writer;
use crate::{
    api::Priority,
    ledger::{LAG, Trace, Write},
};

/// Removals come in bursts, and write no absolute size, so those in one burst share a read.
const SHARED_READ: Duration = Duration::from_secs(1);

impl Writer<'_> {
    pub async fn remove(
        &mut self,
        id: &InstanceId,
        removal: Removal,
    ) -> Result<Resized, WriteError> {
        if self
            .last_read
            .is_none_or(|began| began.elapsed() >= SHARED_READ)
        {
            self.read_at(Priority::BeforeWrite).await?;
        }
        let group = self.shown()?;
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
        check(&group, instance, removal)?;
        if self.ended_by_last_leader(id).await? {
            return Err(WriteError::Unavailable(format!(
                "{id} is already being terminated, and reads have yet to show it"
            )));
        }
        self.provider.check_fence()?;
        let shrinks = removal == Removal::Shrink;
        let to = group
            .desired
            .saturating_sub(if shrinks { instance.weight } else { 0 });
        let write = Write {
            from: group.desired,
            to,
            trace: Trace::Ended(id.to_string()),
        };
        let result = self
            .send(&write, self.provider.api.terminate(id.as_str(), shrinks))
            .await;
        if result
            .as_ref()
            .is_err_and(|failure| failure.message.contains("No managed instance found"))
        {
            self.conclude(
                Write {
                    to: group.desired,
                    ..write
                },
                Ok(()),
            )
            .await?;
            return Ok(unchanged);
        }
        let resized = self.conclude(write, result).await?;
        if shrinks && instance.weight > 1 {
            // AWS does not say whether desired capacity falls by the weight or by one.
            self.read_back().await;
            return Ok(Resized {
                to: self.shown().map_or(to, |group| group.desired),
                ..resized
            });
        }
        Ok(resized)
    }

    /// The ledger knows nothing of another process's last writes, and reads may not show them yet.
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

fn check(group: &Group, instance: &Instance, removal: Removal) -> Result<(), WriteError> {
    if !matches!(
        instance.state,
        InstanceState::Starting | InstanceState::Running
    ) {
        return Err(WriteError::Refused(format!(
            "{} is on standby, in a warm pool or under repair",
            instance.id
        )));
    }
    if removal == Removal::Replace {
        return Ok(());
    }
    if group.desired <= group.min || group.desired.saturating_sub(instance.weight) < group.min {
        return Err(WriteError::Refused(format!(
            "the group would fall below its minimum size, {}",
            group.min
        )));
    }
    // AWS is about to pick a victim, and after a decrement it still would, perhaps not this one.
    let filled: u64 = group
        .active()
        .map(|instance| u64::from(instance.weight))
        .sum();
    let heaviest = group
        .active()
        .map(|instance| instance.weight)
        .max()
        .unwrap_or(1);
    let exposed = group
        .active()
        .any(|other| !other.protected && other.id != instance.id);
    if exposed && filled >= u64::from(group.desired) + u64::from(heaviest) {
        return Err(WriteError::Unavailable(
            "the group has more instances than it desires, and AWS is adjusting it".into(),
        ));
    }
    Ok(())
}
