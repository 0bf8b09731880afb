//! Repeating one read, so that a long list does not start over for a passing refusal.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::http::CallError;

/// As in client-go.
const MOST_RETRIES: u32 = 10;
/// No retry begins later than this after the first failure.
const PATIENCE: Duration = Duration::from_mins(1);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The failures of one read.
#[derive(Default)]
pub(super) struct Retries {
    made: u32,
    first_failure: Option<Instant>,
}

impl Retries {
    pub fn none() -> Self {
        Self {
            made: MOST_RETRIES,
            first_failure: None,
        }
    }

    /// Waits until the read may be repeated, or gives the error back. One that got no answer is
    /// repeated only if it `continues` a list, as otherwise nothing is lost by reporting it.
    pub async fn wait(&mut self, error: CallError, continues: bool) -> Result<(), CallError> {
        let is_passing =
            error.is_overload() || (continues && matches!(error, CallError::Unanswered(_)));
        let pause = (error.retry_after())
            .unwrap_or_else(|| (FIRST_PAUSE * 2u32.pow(self.made)).min(LONGEST_PAUSE));
        let since = *self.first_failure.get_or_insert_with(Instant::now);
        if !is_passing || self.made == MOST_RETRIES || since.elapsed() + pause > PATIENCE {
            return Err(error);
        }
        self.made += 1;
        tracing::debug!("repeating a read in {pause:?}: {error}");
        sleep(pause).await;
        Ok(())
    }
}
