//! A line on the terminal while a long file is read.

use std::{
    io::{IsTerminal, Write, stderr},
    time::{Duration, Instant},
};

const QUIET_START: Duration = Duration::from_secs(1);
const REFRESH: Duration = Duration::from_millis(200);
const ERASE_LINE: &str = "\r\x1b[K";

pub(crate) struct Progress {
    /// `None` when standard error is not a terminal.
    due: Option<Instant>,
    shown: bool,
}

impl Progress {
    pub fn new() -> Self {
        Self {
            due: stderr().is_terminal().then(|| Instant::now() + QUIET_START),
            shown: false,
        }
    }

    pub fn advance(&mut self, file: &str, done: u64, total: Option<u64>) {
        if self.due.is_none_or(|due| Instant::now() < due) {
            return;
        }
        (self.due, self.shown) = (Some(Instant::now() + REFRESH), true);
        let whole = total
            .map(|total| format!(" of {}", total >> 20))
            .unwrap_or_default();
        let _ = write!(
            stderr(),
            "{ERASE_LINE}reading {file}: {}{whole} MiB",
            done >> 20
        );
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.shown {
            let _ = write!(stderr(), "{ERASE_LINE}");
        }
    }
}
