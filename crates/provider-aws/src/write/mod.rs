//! Writes. A group has one writer at a time, which reads, writes once, and reads back.

mod grow;
mod remove;
mod withdraw;

use std::{sync::Arc, time::Duration};

use plimsoll_model::{Group, GroupId, Resized, WriteError};
use tokio::{sync::OwnedMutexGuard, time::Instant};

pub use self::withdraw::TemporaryProtection;
use crate::{
    AwsProvider,
    api::{Action, Failure, Priority, Span},
    expectations::{InstanceChange, LAG, Write},
    record::Activity,
    state::Tracked,
};

/// How long after a gap opens AWS may still be about to fill it.
const REACTION: Duration = Duration::from_secs(60);
/// The same while no launch has failed, as AWS may then be merely slow.
const SLOW_LAUNCH: Duration = Duration::from_mins(5);

/// The sole right to write to one group.
pub struct Writer<'p> {
    provider: &'p AwsProvider,
    name: String,
    last_read: OwnedMutexGuard<Option<Instant>>,
    /// On the wire. If the writer is dropped meanwhile, its outcome is unknown.
    in_flight: Option<Write>,
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        if let Some(write) = self.in_flight.take() {
            self.edit(|tracked| {
                tracked
                    .expectations
                    .record_unconfirmed(write, Instant::now())
            });
        }
    }
}

impl AwsProvider {
    pub(crate) async fn writer(&self, id: &GroupId) -> Result<Writer<'_>, WriteError> {
        self.check_fence()?;
        let lock = self
            .state()
            .groups
            .get(id.as_str())
            .map(|tracked| tracked.writer.clone());
        let last_read = lock
            .ok_or_else(|| unmanaged(id.as_str()))?
            .lock_owned()
            .await;
        Ok(Writer {
            provider: self,
            name: id.to_string(),
            last_read,
            in_flight: None,
        })
    }
}

fn unmanaged(name: &str) -> WriteError {
    WriteError::Refused(format!("{name} is not a managed Auto Scaling group"))
}

impl Writer<'_> {
    /// The group is not forgotten while it has a writer.
    fn inspect<T>(&self, look: impl FnOnce(&Tracked) -> T) -> T {
        look(
            self.provider
                .state()
                .groups
                .entry(self.name.clone())
                .or_default(),
        )
    }

    fn edit(&self, change: impl FnOnce(&mut Tracked)) {
        let mut state = self.provider.state();
        change(state.groups.entry(self.name.clone()).or_default());
        self.provider.show(&mut state, &self.name);
    }

    fn shown(&self) -> Result<Arc<Group>, WriteError> {
        self.inspect(|tracked| tracked.shown.clone())
            .ok_or_else(|| unmanaged(&self.name))
    }

    /// Whether unfilled demand may land at any moment, or has landed and reads hide it.
    fn is_launching(&self, group: &Group) -> bool {
        let patience = if group.failures.is_empty() {
            SLOW_LAUNCH
        } else {
            REACTION
        };
        group.unfilled() > 0
            && self.inspect(|tracked| {
                tracked.read.desired < group.desired
                    || (tracked.demanded_at).is_some_and(|at| at.elapsed() < patience)
            })
    }

    /// Refuses an absolute size that could be below the real one.
    fn check_floor(&self, size: u32) -> Result<(), WriteError> {
        let floor = self.inspect(|tracked| tracked.expectations.floor().max(tracked.read.desired));
        if size < floor {
            Err(reads_disagree(floor))
        } else {
            Ok(())
        }
    }

    /// The group as a fresh read shows it, if it may be written to.
    async fn read(&mut self) -> Result<Arc<Group>, WriteError> {
        self.read_at(Priority::BeforeWrite).await?;
        self.writable()
    }

    async fn read_at(&mut self, priority: Priority) -> Result<(), WriteError> {
        let began = Instant::now();
        *self.last_read = None;
        if self
            .provider
            .read(std::slice::from_ref(&self.name), priority)
            .await?
            == 0
        {
            return Err(WriteError::Unavailable(format!(
                "AWS did not describe {} as a managed group",
                self.name
            )));
        }
        *self.last_read = Some(began);
        Ok(())
    }

    fn writable(&self) -> Result<Arc<Group>, WriteError> {
        let group = self.shown()?;
        if group.conditions.writes_frozen {
            return Err(WriteError::Unavailable(
                "the outcome of an earlier write is not yet known".into(),
            ));
        }
        Ok(group)
    }

    /// As [`Self::read`], unless activities show that it lags and hides new instances.
    async fn read_with_latest_launches(&mut self) -> Result<Arc<Group>, WriteError> {
        self.read_hiding_at_most(|_| 0).await
    }

    async fn read_hiding_at_most(
        &mut self,
        most: fn(&Group) -> u32,
    ) -> Result<Arc<Group>, WriteError> {
        let (activities, now) = (self.activities().await?, self.provider.clock.now());
        let group = self.read().await?;
        let hidden = (activities.iter())
            .filter(|activity| now.since(activity.at) < LAG)
            .filter_map(Activity::launches)
            .filter(|id| group.instances.iter().all(|it| it.id.as_str() != *id));
        if hidden.count() > most(&group) as usize {
            return Err(WriteError::Unavailable(
                "reads have yet to show an instance that was just launched".into(),
            ));
        }
        Ok(group)
    }

    /// A second witness for what a lagging read hides. Empty if IAM does not allow it.
    async fn activities(&self) -> Result<Vec<Activity>, WriteError> {
        if self.provider.api.is_denied(Action::ACTIVITIES) {
            return Ok(Vec::new());
        }
        // Twice the lag, as an activity is dated before its instance is listed.
        let span = Span::Since(self.provider.clock.now() - 2 * LAG);
        match (self.provider)
            .activities(&self.name, span, Priority::BeforeWrite)
            .await
        {
            Err(failure) if failure.is_lasting() => Ok(Vec::new()),
            result => Ok(result?),
        }
    }

    /// The expectations already show the write, so this can be spared when calls are scarce.
    async fn read_back(&mut self) {
        if !self.provider.api.is_backing_off()
            && let Err(error) = self.read_at(Priority::BeforeWrite).await
        {
            tracing::debug!(group = self.name, %error, "could not read back a write");
        }
    }

    /// Sends `call`. If its outcome is unknown it stays in flight, for [`Self::settle`].
    async fn send<T>(
        &mut self,
        write: &Write,
        call: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        self.in_flight = Some(write.clone());
        let result = call.await;
        if !result.as_ref().is_err_and(Failure::is_uncertain) {
            self.in_flight = None;
        }
        if result.is_err() {
            *self.last_read = None;
        }
        result
    }

    async fn conclude(
        &mut self,
        write: Write,
        result: Result<(), Failure>,
    ) -> Result<Resized, WriteError> {
        let resized = Resized {
            from: write.from,
            to: write.to,
            shortfall: None,
        };
        match result {
            Ok(()) => self.edit(|tracked| tracked.expectations.record(write, Instant::now())),
            Err(failure) if failure.is_uncertain() => self.settle(write, &failure).await?,
            Err(failure) => return Err(failure.into()),
        }
        Ok(resized)
    }

    /// Freezes the group, and succeeds if a read at once shows that the write took effect.
    async fn settle(&mut self, write: Write, failure: &Failure) -> Result<(), WriteError> {
        self.in_flight = None;
        self.edit(|tracked| {
            tracked
                .expectations
                .record_unconfirmed(write.clone(), Instant::now())
        });
        self.read_back().await;
        if self.inspect(|tracked| {
            !tracked.expectations.has_unconfirmed_write()
                && tracked.expectations.has_recorded(&write)
        }) {
            return Ok(());
        }
        Err(WriteError::Unknown(failure.to_string()))
    }

    /// Raises desired capacity to what the instances already fill, which launches nothing.
    async fn raise_to_filled(&mut self) -> Result<u32, WriteError> {
        let group = self.writable()?;
        let filled = level(&group)?;
        if filled > group.desired {
            self.check_floor(filled)?;
            self.set_desired(group.desired, filled).await?;
        }
        Ok(filled)
    }

    async fn set_desired(&mut self, from: u32, to: u32) -> Result<Resized, WriteError> {
        self.provider.check_fence()?;
        let (write, name) = (
            Write {
                from,
                to,
                instance_change: InstanceChange::None,
            },
            self.name.clone(),
        );
        let result = self
            .send(&write, self.provider.api.set_desired(&name, to))
            .await;
        let answered = result.is_ok();
        let resized = self.conclude(write, result).await?;
        if answered {
            self.read_back().await;
        }
        Ok(resized)
    }
}

fn has_unlike_weights(group: &Group) -> bool {
    let listed = group.launch.machines.iter().map(|machine| machine.weight);
    let mut weights = listed.chain(group.active().map(|instance| instance.weight));
    let first = weights.next();
    weights.any(|weight| Some(weight) != first)
}

/// Whether weights explain its surplus. A greater one is a refresh, a rebalance or a scale-in.
fn has_overshot(group: &Group) -> bool {
    let surplus = group.surplus();
    surplus > 0 && group.active().any(|instance| instance.weight > surplus)
}

/// The size that its instances fill. At any less, the next change lets AWS terminate a light one.
fn level(group: &Group) -> Result<u32, WriteError> {
    let filled = group.desired.saturating_add(group.surplus());
    if filled <= group.max {
        return Ok(filled);
    }
    Err(WriteError::Refused(format!(
        "a heavy instance has taken the group past its maximum size, so AWS could terminate a \
         light one too; raise the maximum by {}",
        filled - group.max
    )))
}

fn reads_disagree(read: u32) -> WriteError {
    WriteError::Unavailable(format!(
        "desired capacity was just read as {read}, and reads may lag"
    ))
}
