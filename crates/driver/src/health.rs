//! Whether the process should be restarted, or at least looked at.

use std::time::Duration;

use plimsoll_flags::Liveness;
use plimsoll_model::GoDuration;
use plimsoll_provider::ObserveError;
use tokio::time::Instant;

#[derive(Clone, Debug)]
pub(crate) struct Health {
    pub limits: Liveness,
    pub started: Instant,
    /// The loop wakes by this time at the latest.
    pub next_turn: Instant,
    pub synced: bool,
    pub cluster_failure: Option<(String, Instant)>,
    /// The watch that has been stale longest, and since when.
    pub stale_watch: Option<(String, Instant)>,
    pub cloud_ever_read: bool,
    /// The latest error, and when the run of errors began.
    pub cloud_failure: Option<(ObserveError, Instant)>,
}

impl Health {
    pub fn new(limits: Liveness) -> Self {
        let now = Instant::now();
        Self {
            limits,
            started: now,
            next_turn: now,
            synced: false,
            cluster_failure: None,
            stale_watch: None,
            cloud_ever_read: false,
            cloud_failure: None,
        }
    }

    /// A standby fails only for what would also stop it from taking over and will not pass by
    /// itself: restarting it during an outage would cost its warm caches and fix nothing.
    pub fn check(&self, leading: bool) -> Result<(), String> {
        let over = |since: Instant, limit: Duration| {
            (since.elapsed() > limit).then_some(GoDuration(limit))
        };
        if let Some(limit) = over(self.next_turn, self.limits.max_inactivity) {
            return Err(format!("the loop has not turned for more than {limit}"));
        }
        if let Some(limit) = over(self.started, self.limits.max_startup).filter(|_| !self.synced) {
            return Err(format!(
                "the cluster has not been read within {limit} of starting"
            ));
        }
        if let Some((why, since)) = self
            .cluster_failure
            .as_ref()
            .filter(|_| leading && self.synced)
            && let Some(limit) = over(*since, self.limits.max_failing)
        {
            return Err(format!(
                "the cluster has been unreadable for more than {limit}: {why}"
            ));
        }
        if let Some((why, since)) = self.stale_watch.as_ref().filter(|_| leading)
            && let Some(limit) = over(*since, self.limits.max_failing)
        {
            return Err(format!("for more than {limit}, {why}"));
        }
        let patience = if self.cloud_ever_read {
            self.limits.max_failing
        } else {
            self.limits.max_startup
        };
        match &self.cloud_failure {
            Some((ObserveError::Forbidden(why), _)) => Err(why.clone()),
            Some((ObserveError::Unavailable(why), since)) if leading => over(*since, patience)
                .map_or(Ok(()), |limit| {
                    Err(format!(
                        "the node groups have been unreadable for more than {limit}: {why}"
                    ))
                }),
            _ => Ok(()),
        }
    }
}
