//! The `--kube-client-qps` limit.

use std::{sync::Mutex, time::Duration};

use tokio::time::Instant;

use super::troubles::lock;

#[derive(Clone, Copy, Debug)]
pub(super) struct Rate {
    interval: Duration,
    burst: u32,
}

impl Rate {
    /// With client-go's meanings for zero and for a negative rate.
    pub fn new(qps: f64, burst: u32) -> Self {
        let qps = if qps == 0.0 { 5.0 } else { qps };
        Self {
            interval: Duration::try_from_secs_f64((1.0 / qps).min(3600.0)).unwrap_or_default(),
            burst: if burst == 0 { 10 } else { burst },
        }
    }
}

/// A token bucket that serves callers in the order they came.
pub struct Limiter {
    rate: Rate,
    full_at: Mutex<Instant>,
}

impl Limiter {
    /// As in client-go, zero means 5 a second and a burst of 10, and a negative rate means no limit.
    pub fn of(qps: f64, burst: u32) -> Self {
        Self::new(Rate::new(qps, burst))
    }

    pub(super) fn new(rate: Rate) -> Self {
        Self {
            rate,
            full_at: Mutex::new(Instant::now()),
        }
    }

    /// Returns when one more call may go.
    pub async fn wait(&self) {
        let now = Instant::now();
        let owed = {
            let mut full_at = lock(&self.full_at);
            *full_at = now.max(*full_at) + self.rate.interval;
            *full_at - now
        };
        let wait = owed.saturating_sub(self.rate.interval.saturating_mul(self.rate.burst));
        if !wait.is_zero() {
            tokio::time::sleep(wait).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How long after the first of `calls` the last one may go.
    async fn time_for(calls: u32, limiter: &Limiter) -> Duration {
        let start = Instant::now();
        for _ in 0..calls {
            limiter.wait().await;
        }
        start.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_goes_at_once_and_the_rest_at_the_rate() {
        for (qps, burst, calls, seconds) in [
            (2.0, 4, 4, 0),
            (2.0, 4, 10, 3),
            (0.0, 0, 20, 2),
            (-1.0, 1, 1000, 0),
        ] {
            let limiter = Limiter::new(Rate::new(qps, burst));
            let expected = Duration::from_secs(seconds);
            assert_eq!(time_for(calls, &limiter).await, expected, "{qps} a second");
            // A long pause saves up no more than the burst.
            tokio::time::sleep(Duration::from_secs(3600)).await;
            assert_eq!(
                time_for(calls, &limiter).await,
                expected,
                "{qps} a second, after a pause"
            );
        }
    }
}
