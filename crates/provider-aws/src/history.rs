//! What a group's scaling activities show, gathered read by read and dated by this process's clock.

use std::{collections::BTreeMap, time::Duration};

use plimsoll_model::{InstanceId, LaunchFailure, Time};

use crate::{
    AwsProvider,
    api::{Failure, Priority, Span},
    expectations::LAG,
    record::Activity,
};

/// How long a refresh is taken to go on after its last activity,
const REFRESH_PAUSE: Duration = Duration::from_mins(15);
/// and how long if no instance is older than it.
const LAST_WARM_UP: Duration = Duration::from_mins(5);
const FAILURES_KEPT: usize = 30;
const LAUNCHES_KEPT: Duration = Duration::from_hours(1);
/// How far back a read is sure to go when there is no recent one to carry on from.
const FIRST_SPAN: Duration = Duration::from_mins(5);
/// Failures further apart than this are not one run: AWS was not trying in between.
const LONGEST_RETRY: Duration = Duration::from_hours(1);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    /// Oldest first.
    pub failures: Vec<LaunchFailure>,
    /// The first and the latest failure since a launch last succeeded.
    pub failing: Option<(Time, Time)>,
    /// The instances launched within an hour of the latest.
    pub launches: BTreeMap<InstanceId, Time>,
    /// The last sign of an instance refresh.
    pub refreshed_at: Option<Time>,
    /// The first sign of the same refresh.
    refresh_began: Option<Time>,
    /// When a launch last succeeded.
    launched_at: Option<Time>,
    read_at: Option<Time>,
    /// When the oldest activity began whose end is still to be seen.
    unfinished: Option<Time>,
}

impl History {
    pub fn of(activities: &[Activity]) -> Self {
        let mut history = Self::default();
        history.take(activities);
        history
    }

    /// For where AWS cannot be asked. A refresh may pause for long, but not once it has replaced
    /// every instance.
    pub fn seems_refreshing<'i>(
        &self,
        mut instances: impl Iterator<Item = &'i str>,
        now: Time,
    ) -> bool {
        let (Some(began), Some(last)) = (self.refresh_began, self.refreshed_at) else {
            return false;
        };
        let is_replaced = |id: &str| self.launches.get(&id.into()).is_some_and(|at| *at >= began);
        now.since(last) < REFRESH_PAUSE
            && (now.since(last) < LAST_WARM_UP || !instances.all(is_replaced))
    }

    /// Reads overlap, so taking an activity twice is the same as once.
    fn take(&mut self, activities: &[Activity]) {
        let times = |wanted: fn(&Activity) -> bool| {
            activities
                .iter()
                .filter(move |it| wanted(it))
                .map(|it| it.at)
        };
        let mut signs: Vec<_> = activities.iter().filter(|it| it.is_refresh()).collect();
        // By its end, a termination that a lifecycle hook has held would seem to begin another refresh.
        signs.sort_by_key(|sign| sign.began);
        for sign in signs {
            if (self.refreshed_at).is_none_or(|last| sign.began.since(last) >= LAST_WARM_UP) {
                self.refresh_began = Some(sign.began);
            }
            self.refreshed_at = self.refreshed_at.max(Some(sign.at));
        }
        self.launched_at =
            (self.launched_at).max(times(|it| it.is_launch() && it.succeeded()).max());
        self.unfinished =
            times(|it| it.is_in_progress() && (it.is_launch() || it.is_refresh())).min();

        let launches = activities
            .iter()
            .filter_map(|it| Some((it.launches()?.into(), it.at)));
        self.launches.extend(launches);
        let latest = self.launches.values().copied().max().unwrap_or_default();
        self.launches
            .retain(|_, at| latest.since(*at) < LAUNCHES_KEPT);

        let read = activities.iter().rev().filter_map(Activity::launch_failure);
        let new: Vec<_> = read.filter(|it| !self.failures.contains(it)).collect();
        self.failures.extend(new);
        self.failures.sort_by_key(|failure| failure.at);
        let since_launch = |at: &Time| Some(*at) > self.launched_at;
        self.failing = (self.failures.iter().map(|failure| failure.at))
            .filter(since_launch)
            .fold(
                self.failing.filter(|(first, _)| since_launch(first)),
                |run, at| match run {
                    Some((first, last)) if at.since(last) < LONGEST_RETRY => {
                        Some((first, last.max(at)))
                    }
                    _ => Some((at, at)),
                },
            );
        self.failures
            .drain(..self.failures.len().saturating_sub(FAILURES_KEPT));
    }

    /// What must be read to bring it up to date.
    fn unread(&self, now: Time) -> Span {
        match self.read_at.filter(|at| now.since(*at) < FIRST_SPAN) {
            Some(at) => Span::Since(
                self.unfinished
                    .map_or(at - LAG, |began| began.min(at - LAG)),
            ),
            None => Span::AtLeastSince(now - FIRST_SPAN),
        }
    }
}

impl AwsProvider {
    pub(crate) async fn read_history(&self, group: &str) -> Result<History, Failure> {
        let known = || {
            self.state()
                .catalog
                .history(group)
                .cloned()
                .unwrap_or_default()
        };
        let now = self.clock.now();
        let span = known().unread(now);
        let activities = self.activities(group, span, Priority::Background).await?;
        let mut history = known();
        history.take(&activities);
        history.read_at = Some(now);
        Ok(history)
    }

    /// Times are by this process's clock, both ways.
    pub(crate) async fn activities(
        &self,
        group: &str,
        span: Span,
        priority: Priority,
    ) -> Result<Vec<Activity>, Failure> {
        let skew = {
            let skew = &mut self.state().skew;
            if let Some(theirs) = self.api.time() {
                skew.observe(self.clock.now(), theirs);
            }
            *skew
        };
        let span = span.map(|time| skew.to_remote(time));
        let mut activities = self.api.activities(group, span, priority).await?;
        for activity in &mut activities {
            activity.began = skew.to_local(activity.began);
            activity.at = skew.to_local(activity.at);
        }
        Ok(activities)
    }
}
