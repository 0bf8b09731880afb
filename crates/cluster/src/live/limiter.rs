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
pub(super) struct Limiter {
    rate: Rate,
    full_at: Mutex<Instant>,
}

impl Limiter {
    pub fn new(rate: Rate) -> Self {
        Self {
            rate,
            full_at: Mutex::new(Instant::now()),
        }
    }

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
