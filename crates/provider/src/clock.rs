//! The one place where the time of day is read.

use std::time::{Duration, SystemTime};

use plimsoll_model::Time;
use tokio::time::Instant;

#[derive(Clone, Copy, Debug)]
pub enum Clock {
    System,
    /// Follows tokio's clock, which a simulation pauses.
    Virtual {
        origin: Time,
        started: Instant,
    },
}

impl Clock {
    pub fn starting_at(origin: Time) -> Self {
        Self::Virtual {
            origin,
            started: Instant::now(),
        }
    }

    pub fn now(&self) -> Time {
        match self {
            Self::System => {
                Time::default() + SystemTime::UNIX_EPOCH.elapsed().unwrap_or(Duration::ZERO)
            }
            Self::Virtual { origin, started } => *origin + started.elapsed(),
        }
    }

    pub async fn sleep_until(&self, time: Time) {
        tokio::time::sleep(time.since(self.now())).await;
    }
}
