//! Plays several scenarios side by side, and shows how far they are.

use std::{
    io::{IsTerminal, Write},
    num::NonZeroUsize,
    sync::{
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use plimsoll_scenario::{Measured, Scenario};

use crate::error::Error;

const STACK_BYTES: usize = 16 << 20;
const REDRAW: Duration = Duration::from_millis(250);

/// Plays `make(0)` up to `make(count - 1)`, each about `length` long, and returns their results in
/// that order. Only those that are being played are in memory.
pub fn play(
    (count, length): (usize, Duration),
    jobs: NonZeroUsize,
    make: impl Fn(usize) -> Result<Scenario, Error> + Sync,
) -> Result<Vec<Measured>, Error> {
    let (next, played) = (
        AtomicUsize::new(0),
        Vec::from_iter((0..count).map(|_| AtomicU64::new(0))),
    );
    let length = length.as_secs().max(1);
    let (sender, results) = mpsc::channel();
    let work = |sender: mpsc::Sender<_>| {
        while let Some((place, played)) =
            Some(next.fetch_add(1, Relaxed)).and_then(|it| Some((it, played.get(it)?)))
        {
            let result = make(place)
                .and_then(|it| plimsoll_scenario::measure(&it, played).map_err(Error::usage));
            played.store(length, Relaxed);
            if result.is_err() {
                next.store(count, Relaxed);
            }
            let _ = sender.send((place, result));
        }
    };
    let mut done = Vec::new();
    thread::scope(|scope| {
        for sender in vec![sender; jobs.get().min(count)] {
            let started = thread::Builder::new()
                .stack_size(STACK_BYTES)
                .spawn_scoped(scope, || work(sender));
            started.map_err(|error| Error::Failed(format!("cannot start threads: {error}")))?;
        }
        loop {
            match results.recv_timeout(REDRAW) {
                Ok(result) => done.push(result),
                Err(RecvTimeoutError::Timeout) => {
                    let seconds: u64 = played.iter().map(|it| it.load(Relaxed).min(length)).sum();
                    let percent = seconds * 100 / (length * count as u64);
                    show(&format!(
                        "playing: {percent}%, {} of {count} runs done",
                        done.len()
                    ));
                }
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
        }
    })?;
    show("");
    done.sort_by_key(|(place, _)| *place);
    done.into_iter().map(|(_, result)| result).collect()
}

/// Replaces the terminal's last line.
fn show(text: &str) {
    let mut terminal = std::io::stderr();
    if terminal.is_terminal() {
        let _ = write!(terminal, "\r\x1b[K{text}");
    }
}
