//! Raising desired capacity, in any zone or in a named one.

use std::time::Duration;

use plimsoll_model::{Group, Growth, Launch, Name, Resized, WriteError, ZoneChoice};
use tokio::time::Instant;

use super::{Writer, has_overshot, level};
use crate::{
    api::{Failure, Kind, Launched},
    balance,
    expectations::{InstanceChange, Write},
    predict::stable_hash,
    record::launch_failure,
    schedule::Trigger,
};

/// A purchase waits no longer than this for EC2 or EKS to confirm what the group launches.
const CONFIRM_WITHIN: Duration = Duration::from_secs(2);
const NO_NAMED_ZONE_FOR: Duration = Duration::from_secs(3600);
const INSTANCES_PER_LAUNCH: u32 = 100;
const RESEND_PAUSE: Duration = Duration::from_millis(500);

impl Writer<'_> {
    pub async fn grow(&mut self, growth: &Growth) -> Result<Resized, WriteError> {
        let planned = self.shown()?.launch.clone();
        self.confirm_launch().await;
        let group = self.read().await?;
        if !self.inspect(|tracked| tracked.is_predicted()) {
            self.confirm_launch().await;
            return Err(WriteError::Stale);
        }
        if group.desired != growth.from || !launches_alike(&group.launch, &planned) {
            return Err(WriteError::Stale);
        }
        let to = group.desired.saturating_add(growth.units);
        if to > group.max {
            return Err(WriteError::Refused(format!(
                "{to} is above the maximum size, {}",
                group.max
            )));
        }
        if group.conditions.launches_suspended {
            return Err(WriteError::Refused(
                "the group's launches are suspended".into(),
            ));
        }

        match &growth.zone {
            _ if growth.units == 0 => Ok(Resized {
                from: to,
                to,
                shortfall: None,
            }),
            Some(zone) if group.launch.zones.iter().all(|known| known.name != *zone) => Err(
                WriteError::Refused(format!("the group does not launch in {zone}")),
            ),
            Some(zone) if group.zone_choice == ZoneChoice::Named => {
                self.launch(&group, growth.units, zone).await
            }
            Some(_) if group.launch.zones.len() > 1 => Err(WriteError::Stale),
            _ => {
                let to = if has_overshot(&group) && growth.units < group.surplus() {
                    level(&group)?
                } else {
                    to
                };
                self.check_floor(to)?;
                self.set_desired(group.desired, to).await
            }
        }
    }

    /// A template can change with no sign in its group. If it cannot be checked, what is known stands.
    async fn confirm_launch(&self) {
        let confirm = self
            .provider
            .look_up(std::slice::from_ref(&self.name), Trigger::ScaleUp);
        if tokio::time::timeout(CONFIRM_WITHIN, confirm).await.is_err() {
            self.provider
                .predict(&mut self.provider.state(), &self.name);
        }
    }

    async fn launch(
        &mut self,
        group: &Group,
        units: u32,
        zone: &Name,
    ) -> Result<Resized, WriteError> {
        self.provider.check_fence()?;
        // Whole instances only: part of one would leave the group above its desired capacity.
        let weight = weight_of(group);
        let room = (group.max - group.desired) / weight;
        let units = units.div_ceil(weight).min(room).min(INSTANCES_PER_LAUNCH) * weight;
        if units == 0 {
            return Err(WriteError::Refused(
                "a whole instance would take the group above its maximum size".into(),
            ));
        }
        if balance::would_unbalance(group, zone, (units, weight), self.is_launching(group)) {
            return Err(WriteError::Stale);
        }
        let asked = Write {
            from: group.desired,
            to: group.desired + units,
            instance_change: InstanceChange::None,
        };
        match self.send_launch(&asked, zone).await {
            Ok(Launched {
                members,
                error: Some(error),
            }) if members.is_empty() && is_denial(&error) => Err(self.give_up_zones(&error)),
            Ok(launched) => self.count_launched(group, &asked, zone, launched).await,
            Err(
                failure @ Failure {
                    kind: Kind::Garbled,
                    ..
                },
            ) => {
                self.in_flight = None;
                self.edit(|tracked| tracked.expectations.suspect(asked.to, Instant::now()));
                self.read_back().await;
                Err(self.give_up_zones(&failure.to_string()))
            }
            Err(Failure {
                kind: Kind::Denied, ..
            }) => {
                let mut state = self.provider.state();
                let names: Vec<_> = state.groups.keys().cloned().collect();
                names
                    .iter()
                    .for_each(|name| self.provider.show(&mut state, name));
                Err(WriteError::Stale)
            }
            Err(
                failure @ Failure {
                    kind: Kind::Rejected,
                    ..
                },
            ) => Err(self.give_up_zones(&failure.to_string())),
            Err(failure) => {
                let result = self.conclude(asked, Err(failure)).await;
                if let Err(unknown @ WriteError::Unknown(_)) = &result {
                    self.give_up_zones(&unknown.to_string());
                }
                result
            }
        }
    }

    /// Unlike the other writes this one has a token, so it can be sent again to learn its outcome.
    async fn send_launch(&mut self, asked: &Write, zone: &str) -> Result<Launched, Failure> {
        let (api, name) = (&self.provider.api, self.name.clone());
        let serial = self.provider.state().stamp().serial;
        let hash = stable_hash([name.clone(), zone.into(), serial.to_string()]);
        let token = format!(
            "plimsoll-{}-{hash:016x}",
            self.provider.clock.now().unix_millis()
        );
        let launch = || api.launch(&name, asked.to - asked.from, zone, &token);
        let first = match self.send(asked, launch()).await {
            Err(failure) if failure.is_uncertain() => failure,
            certain => return certain,
        };
        tokio::time::sleep(RESEND_PAUSE).await;
        // A refusal of the second says nothing about the first.
        let launched = launch().await.or(Err(first))?;
        self.in_flight = None;
        Ok(launched)
    }

    async fn count_launched(
        &mut self,
        group: &Group,
        asked: &Write,
        zone: &Name,
        launched: Launched,
    ) -> Result<Resized, WriteError> {
        let filled = launched
            .members
            .iter()
            .fold(asked.from, |sum, _| sum.saturating_add(weight_of(group)));
        let to = filled.min(asked.to);
        let shortfall = (to < asked.to).then(|| {
            let message = launched
                .error
                .as_deref()
                .unwrap_or("fewer instances were launched than were asked for");
            launch_failure(self.provider.clock.now(), Some(zone.clone()), message)
        });
        if let Some(witness) = launched.members.first().map(|member| member.id.clone()) {
            let write = Write {
                to,
                instance_change: InstanceChange::Launched(launched.members),
                ..*asked
            };
            self.edit(|tracked| tracked.expectations.record(write, Instant::now()));
            self.read_back().await;
            match self
                .inspect(|tracked| tracked.read.member(&witness).map(|_| tracked.read.desired))
            {
                // AWS does not say whether a partial launch raises desired capacity in part or in full,
                None => self.edit(|tracked| tracked.expectations.suspect(asked.to, Instant::now())),
                // nor in so many words that it raises it at all. If not, it would end other instances.
                Some(desired) if desired == asked.from => {
                    drop(self.set_desired(desired, to).await?)
                }
                Some(_) => {}
            }
        }
        Ok(Resized {
            from: asked.from,
            to,
            shortfall,
        })
    }

    fn give_up_zones(&self, why: &str) -> WriteError {
        self.edit(|tracked| {
            if tracked
                .no_named_zone_until
                .replace(Instant::now() + NO_NAMED_ZONE_FOR)
                .is_none()
            {
                tracing::warn!(
                    group = self.name,
                    "cannot launch into a named zone, so AWS will pick the zone: {why}"
                );
            }
        });
        WriteError::Stale
    }
}

/// A zone's labels do not count: the first launch there teaches its id.
fn launches_alike(a: &Launch, b: &Launch) -> bool {
    let zones = |launch: &Launch| -> Vec<Name> {
        launch.zones.iter().map(|zone| zone.name.clone()).collect()
    };
    a.id == b.id && a.machines == b.machines && zones(a) == zones(b)
}

/// A zone is named only in a group whose machines all weigh the same.
fn weight_of(group: &Group) -> u32 {
    group
        .launch
        .machines
        .first()
        .map_or(1, |machine| machine.weight)
}

/// The fleet behind the call needs permissions of its own.
fn is_denial(error: &str) -> bool {
    ["Unauthorized", "AccessDenied", "not authorized"]
        .iter()
        .any(|sign| error.contains(sign))
}
