//! Taking back demand that no instance fills.
//!
//! A launch can land between the read and the write. The group is then above its desired capacity
//! and AWS terminates an instance of its own choosing, so every busy one must be out of its reach.

use std::{collections::BTreeSet, time::Duration};

use plimsoll_model::{Group, Instance, InstanceId, InstanceState, Resized, Withdrawal, WriteError};
use tokio::time::Instant;

use super::{Writer, has_unlike_weights, level, reads_disagree};
use crate::{AwsProvider, api::Action, record::Asg, state::Tracked};

/// Long enough for a launch under way to land, and for reads to show it.
const PROTECTION_LASTS: Duration = Duration::from_secs(120);

/// Instances that Plimsoll protected from scale-in, and must release.
#[derive(Clone, Debug)]
pub struct TemporaryProtection {
    instances: BTreeSet<String>,
    until: Instant,
}

impl TemporaryProtection {
    pub fn new(instances: impl IntoIterator<Item = String>) -> Self {
        Self {
            instances: instances.into_iter().collect(),
            until: Instant::now() + PROTECTION_LASTS,
        }
    }

    pub fn instances(&self) -> impl Iterator<Item = InstanceId> {
        self.instances.iter().map(|id| id.as_str().into())
    }

    /// It is not the operator's protection, and must not be taken for a wish to keep them.
    pub fn hide(&self, asg: &mut Asg) {
        asg.members
            .iter_mut()
            .for_each(|member| member.protected &= !self.instances.contains(&member.id));
    }
}

impl Tracked {
    fn note_protected(&mut self, instances: impl IntoIterator<Item = String>) {
        let earlier = self.protection.take().into_iter();
        let all = earlier.flat_map(|it| it.instances).chain(instances);
        self.protection = Some(TemporaryProtection::new(all));
    }
}

impl Writer<'_> {
    pub async fn withdraw(&mut self, withdrawal: &Withdrawal) -> Result<Resized, WriteError> {
        let mut group = self.read_with_latest_launches().await?;
        let exposed = self.exposed(&group, withdrawal)?;
        if !exposed.is_empty() {
            self.protect(&exposed).await?;
            group = self.read().await?;
            if self
                .exposed(&group, withdrawal)?
                .iter()
                .any(|id| !exposed.contains(id))
            {
                return Err(WriteError::Stale);
            }
        }
        self.set_desired(group.desired, group.desired - withdrawal.units)
            .await
    }

    /// The instances that Plimsoll protected, which the group shows as unprotected.
    pub(super) fn temporarily_protected(&self) -> BTreeSet<String> {
        self.inspect(|tracked| {
            let protected = tracked
                .read
                .members
                .iter()
                .filter(|member| member.protected);
            let ours = |id: &String| {
                tracked
                    .protection
                    .as_ref()
                    .is_some_and(|protection| protection.instances.contains(id))
            };
            protected
                .map(|member| member.id.clone())
                .filter(ours)
                .collect()
        })
    }

    /// The busy instances that must first be protected, if the withdrawal can be made at all.
    fn exposed(&self, group: &Group, withdrawal: &Withdrawal) -> Result<Vec<String>, WriteError> {
        let refuse = |why: &str| Err(WriteError::Refused(why.into()));
        let (floor, read, omitted) = self.inspect(|tracked| {
            (
                tracked.expectations.floor(),
                tracked.read.desired,
                tracked.read.members_omitted,
            )
        });
        if omitted {
            return Err(WriteError::Unavailable(
                "AWS did not list the group's instances".into(),
            ));
        }
        if group.unfilled() < withdrawal.units {
            return Err(WriteError::Stale);
        }
        if floor > group.desired || read != group.desired {
            return Err(reads_disagree(floor.max(read)));
        }
        if group.desired - withdrawal.units < group.min {
            return refuse("the group would fall below its minimum size");
        }
        let exposed: Vec<_> = group
            .active()
            .filter(|instance| !instance.protected && !withdrawal.idle.contains(&instance.id))
            .collect();
        if exposed.is_empty() {
            return Ok(Vec::new());
        }
        if !group.conditions.shields_withdrawal {
            return refuse(
                "AWS could terminate a busy instance, as not all are protected from scale-in",
            );
        }
        if group.conditions.terminations_suspended {
            return refuse(
                "AWS could terminate a busy instance when its Terminate process is resumed",
            );
        }
        if exposed
            .iter()
            .any(|instance| instance.state != InstanceState::Running)
        {
            return Err(WriteError::Unavailable(
                "an instance cannot be protected until it is in service".into(),
            ));
        }
        Ok(exposed
            .iter()
            .map(|instance| instance.id.to_string())
            .collect())
    }

    pub(super) async fn protect(&mut self, instances: &[String]) -> Result<(), WriteError> {
        self.provider.check_fence()?;
        // Noted first, as a call that fails may have protected some.
        self.edit(|tracked| tracked.note_protected(instances.iter().cloned()));
        let result = self.provider.api.protect(&self.name, instances, true).await;
        if self.provider.api.is_denied(Action::PROTECT) {
            self.edit(|tracked| tracked.protection = None);
        }
        Ok(result?)
    }

    async fn unprotect(&mut self) -> Result<(), WriteError> {
        let group = self.read().await?;
        let Some(protection) = self
            .inspect(|tracked| tracked.protection.clone())
            .filter(|protection| protection.until <= Instant::now())
        else {
            return Ok(());
        };
        let light = || group.active().filter(|it| it.weight <= group.surplus());
        if light().next().is_some() {
            // What a heavy instance's termination left stays, until desired capacity meets it.
            let is_held =
                |it: &Instance| it.protected || protection.instances.contains(it.id.as_str());
            if !has_unlike_weights(&group) || !light().all(is_held) || level(&group).is_err() {
                return Ok(());
            }
            self.raise_to_filled().await?;
        }
        let in_service = group
            .instances
            .iter()
            .filter(|instance| instance.state == InstanceState::Running);
        let held: Vec<_> = in_service
            .map(|instance| instance.id.to_string())
            .filter(|id| protection.instances.contains(id))
            .collect();
        self.provider.api.protect(&self.name, &held, false).await?;
        // Until reads show this, they would pass the instances off as protected.
        self.edit(|tracked| {
            tracked.released.add(held, Instant::now());
            tracked.protection = None;
        });
        Ok(())
    }
}

impl AwsProvider {
    fn adopt_protection(&self, name: &str) {
        let state = &mut *self.state();
        if let Some(tracked) = state.groups.get_mut(name)
            && let Some(inherited) = state.inherited_protection.remove(name)
        {
            tracked.note_protected(inherited.instances);
        }
    }

    pub(crate) async fn unprotect_expired(&self, names: &[String]) {
        for name in names {
            self.adopt_protection(name);
            let expired = self
                .state()
                .groups
                .get(name)
                .and_then(|tracked| tracked.protection.as_ref())
                .is_some_and(|protection| protection.until <= Instant::now());
            if expired
                && let Ok(mut writer) = self.writer(&name.as_str().into()).await
                && let Err(error) = writer.unprotect().await
            {
                tracing::warn!(group = name, %error, "could not yet lift scale-in protection");
            }
        }
    }
}
