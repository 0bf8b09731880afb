//! Counts a file's bytes as they are read: against its limit, and for a line on the terminal.

use std::{
    io::{self, IsTerminal, Read, Write, stderr},
    time::{Duration, Instant},
};

const QUIET_START: Duration = Duration::from_secs(1);
const REFRESH: Duration = Duration::from_millis(200);
const ERASE_LINE: &str = "\r\x1b[K";

pub(crate) struct Metered<R> {
    bytes: R,
    file: String,
    length: Option<u64>,
    limit: u64,
    taken: u64,
    /// When to show progress next; `None` when standard error is not a terminal.
    due: Option<Instant>,
    shown: bool,
}

impl<R> Metered<R> {
    pub fn new(bytes: R, file: &str, length: Option<u64>, limit: u64) -> Self {
        Self {
            bytes,
            file: file.into(),
            length,
            limit,
            taken: 0,
            due: stderr().is_terminal().then(|| Instant::now() + QUIET_START),
            shown: false,
        }
    }

    fn show_progress(&mut self) {
        if self.due.is_none_or(|due| Instant::now() < due) {
            return;
        }
        (self.due, self.shown) = (Some(Instant::now() + REFRESH), true);
        let whole = (self.length)
            .map(|total| format!(" of {}", total >> 20))
            .unwrap_or_default();
        let (file, done) = (&self.file, self.taken >> 20);
        let _ = write!(stderr(), "{ERASE_LINE}reading {file}: {done}{whole} MiB");
    }
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.taken += count as u64;
        if self.taken.max(self.length.unwrap_or(0)) > self.limit {
            let why = format!("it is larger than the limit of {} MiB", self.limit >> 20);
            return Err(io::Error::other(why));
        }
        self.show_progress();
        Ok(count)
    }
}

impl<R> Drop for Metered<R> {
    fn drop(&mut self) {
        if self.shown {
            let _ = write!(stderr(), "{ERASE_LINE}");
        }
    }
}
