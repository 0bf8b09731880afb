//! When to plan next.

use std::time::Duration;

use tokio::time::Instant;

/// Long enough for a burst of changes to arrive together.
pub(crate) const SOON: Duration = Duration::from_millis(20);
/// After a failure, so that one that comes back at once cannot spin the loop.
pub(crate) const AFTER_FAILURE: Duration = Duration::from_secs(1);

/// The rest after a decision, as a multiple of its length. That leaves most of a small CPU limit
/// to the watches.
const REST_FACTOR: u32 = 3;
const MAX_REST: Duration = Duration::from_secs(10);
/// While changes stream in, as during a rollout, each decision would mostly repeat the last. This
/// longer rest stays below the planner's quiet window for a batch of pods.
const STREAM_REST_FACTOR: u32 = 40;
const MAX_STREAM_REST: Duration = Duration::from_millis(900);
/// Over time, pods that keep coming and the planner's own timers get one part in so many of a core,
const SUSTAINED_REST_FACTOR: u32 = 100;
/// after a burst of decisions that would have earned this much rest.
const BURST: Duration = Duration::from_secs(30);
/// Keeps a far-off time within what an `Instant` can hold.
const MAX_SLEEP: Duration = Duration::from_hours(24);

pub(crate) struct Debounce {
    wanted: Option<Instant>,
    rested: Instant,
    rested_for_changes: Instant,
    /// When the decisions so far will have been paid for at the sustained rate.
    paid: Instant,
    /// When a decision was first wanted that had to wait for that.
    put_off: Option<Instant>,
}

impl Debounce {
    pub fn at_once() -> Self {
        let now = Instant::now();
        Self {
            wanted: Some(now),
            rested: now,
            rested_for_changes: now,
            paid: now,
            put_off: None,
        }
    }

    pub fn plan_within(&mut self, delay: Duration) {
        let at = Instant::now() + delay.min(MAX_SLEEP);
        self.wanted = Some(self.wanted.map_or(at, |wanted| wanted.min(at)));
    }

    /// For an urgent change in the cluster.
    pub fn plan_for_change(&mut self) {
        let rest = self
            .rested_for_changes
            .saturating_duration_since(Instant::now());
        self.plan_within(rest.max(SOON));
    }

    /// For a change to a pending pod. In a large cluster there is no end of those.
    pub fn plan_for_pods(&mut self) {
        let rest = (self.rested_for_changes).saturating_duration_since(Instant::now());
        self.plan_at_sustained_rate(rest.max(SOON));
    }

    /// No sooner than `delay`, and at most [`MAX_REST`] later.
    pub fn plan_at_sustained_rate(&mut self, delay: Duration) {
        let now = Instant::now();
        let owed = self.paid.saturating_duration_since(now + BURST);
        if owed > delay {
            self.put_off.get_or_insert(now + delay);
        }
        self.plan_within(delay.max(owed));
    }

    /// For how long the decision that is due has been put off.
    pub fn lateness(&self) -> Duration {
        self.put_off.map_or(Duration::ZERO, |at| at.elapsed())
    }

    pub fn planned(&mut self, took: Duration) {
        let (now, cost) = (Instant::now(), (took * SUSTAINED_REST_FACTOR).min(MAX_REST));
        self.paid = self.paid.clamp(now, now + BURST) + cost;
        self.put_off = None;
        self.rested_for_changes = Instant::now() + (took * STREAM_REST_FACTOR).min(MAX_STREAM_REST);
        self.wanted = None;
        self.rested = Instant::now() + (took * REST_FACTOR).clamp(SOON, MAX_REST);
    }

    pub fn due(&self) -> Option<Instant> {
        self.wanted.map(|wanted| wanted.max(self.rested))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_change_waits_only_when_it_follows_a_decision_closely() {
        let mut debounce = Debounce::at_once();
        for (since_decision, wait) in [(100, 300), (1000, 20)] {
            debounce.planned(Duration::from_millis(10));
            tokio::time::advance(Duration::from_millis(since_decision)).await;
            debounce.plan_for_change();
            assert_eq!(
                debounce.due(),
                Some(Instant::now() + Duration::from_millis(wait))
            );
        }
    }

    #[tokio::test(start_paused = true)]
    async fn pods_that_never_stop_coming_get_a_hundredth_of_a_core_and_nodes_do_not_wait() {
        let (mut debounce, mut waits) = (Debounce::at_once(), Vec::new());
        for _ in 0..30 {
            debounce.planned(Duration::from_millis(40));
            debounce.plan_for_pods();
            let wait = debounce.due().unwrap() - Instant::now();
            waits.push(wait.as_millis());
            tokio::time::advance(wait).await;
        }
        assert_eq!((waits[0], waits[5], waits[29]), (900, 900, 4000));
        assert_eq!(debounce.lateness(), Duration::from_millis(3100));

        debounce.planned(Duration::from_millis(40));
        debounce.plan_for_change();
        assert_eq!(debounce.due(), Some(Instant::now() + MAX_STREAM_REST));
    }

    #[tokio::test(start_paused = true)]
    async fn the_earliest_request_wins_but_a_slow_decision_earns_a_rest() {
        let (mut debounce, now) = (Debounce::at_once(), Instant::now());
        debounce.planned(Duration::from_secs(1));
        assert_eq!(debounce.due(), None);
        debounce.plan_within(Duration::from_secs(5));
        debounce.plan_within(Duration::MAX);
        assert_eq!(debounce.due(), Some(now + Duration::from_secs(5)));
        debounce.plan_within(SOON);
        assert_eq!(debounce.due(), Some(now + Duration::from_secs(3)));
    }
}
