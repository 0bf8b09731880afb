//! Reads scaling activities.
//!
//! AWS lists those in progress first and then the rest, the latest to start first. A page may be short
//! or empty, so no one page is sure to hold the latest failure.

use std::sync::atomic::Ordering;

use aws_sdk_autoscaling::types as sdk;
use aws_smithy_types::DateTime;
use plimsoll_model::Time;

use super::{Action, Api, Failure, Kind, Priority};
use crate::record::Activity;

/// Which activities to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    /// Those that began at this time or later.
    Since(Time),
    /// The same, all that are in progress, and the older ones that come on the same pages.
    AtLeastSince(Time),
}

impl Span {
    pub fn map(self, convert: impl FnOnce(Time) -> Time) -> Self {
        match self {
            Self::Since(time) => Self::Since(convert(time)),
            Self::AtLeastSince(time) => Self::AtLeastSince(convert(time)),
        }
    }
}

impl Api {
    /// Times are by AWS's clock, both ways.
    pub async fn activities(
        &self,
        group: &str,
        span: Span,
        priority: Priority,
    ) -> Result<Vec<Activity>, Failure> {
        let (Span::Since(since) | Span::AtLeastSince(since)) = span;
        if span != Span::Since(since) || self.refuses_filter.load(Ordering::Relaxed) {
            return self.activity_pages(group, since, None, priority).await;
        }
        let filter = sdk::Filter::builder()
            .name("StartTimeLowerBound")
            .values(since.to_string())
            .build();
        match self
            .activity_pages(group, since, Some(vec![filter]), priority)
            .await
        {
            // The filter is recent, and only saves pages.
            Err(Failure {
                kind: Kind::Rejected,
                ..
            }) => {
                let activities = self.activity_pages(group, since, None, priority).await?;
                self.refuses_filter.store(true, Ordering::Relaxed);
                Ok(activities)
            }
            result => result,
        }
    }

    async fn activity_pages(
        &self,
        group: &str,
        since: Time,
        filters: Option<Vec<sdk::Filter>>,
        priority: Priority,
    ) -> Result<Vec<Activity>, Failure> {
        let request = self
            .scaling
            .describe_scaling_activities()
            .auto_scaling_group_name(group)
            .set_filters(filters);
        self.pages(
            Action::ACTIVITIES,
            priority,
            |token| request.clone().set_next_token(token).send(),
            |page| {
                let read: Vec<_> = page.activities().iter().filter_map(activity).collect();
                let is_past_it =
                    (read.last()).is_some_and(|last| last.began < since && !last.is_in_progress());
                (read, page.next_token.filter(|_| !is_past_it))
            },
        )
        .await
    }
}

fn activity(activity: &sdk::Activity) -> Option<Activity> {
    let time = |time: Option<DateTime>| Some(Time::from_unix_millis(time?.to_millis().ok()?));
    let text = |text: Option<&str>| text.unwrap_or_default().to_owned();
    let at = time(activity.end_time.or(activity.start_time))?;
    Some(Activity {
        began: time(activity.start_time).unwrap_or(at),
        at,
        status: activity.status_code()?.as_str().into(),
        description: text(activity.description()),
        cause: text(activity.cause()),
        message: text(activity.status_message()),
        details: text(activity.details()),
    })
}
