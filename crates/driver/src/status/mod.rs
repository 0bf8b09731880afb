//! When the status ConfigMap is written, and with what.

mod document;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use document::Document;
pub use document::failure_reason;
use plimsoll_cluster::Status;
use plimsoll_model::{Cluster, Group, Time};
use plimsoll_planner::Report;
use tokio::time::Instant;

/// The key that holds what real nodes have taught.
pub const LEARNED_KEY: &str = "plimsoll-learned";
/// The key that holds recent [`plimsoll_model::PastDecision`]s, as a JSON list.
pub const DECISIONS_KEY: &str = "plimsoll-decisions";
/// The key that holds the leader's flags, as a JSON list.
pub const FLAGS_KEY: &str = "plimsoll-flags";

const MIN_GAP: Duration = Duration::from_secs(10);
/// People alert on the status being old, so it is rewritten even when nothing changes.
const MAX_GAP: Duration = Duration::from_mins(1);
/// A ConfigMap holds 1 MiB, and the status must still fit.
const MAX_LEARNED_BYTES: usize = 700 * 1024;

#[derive(Default)]
pub(crate) struct StatusWriter {
    /// A decision has been made since the last look.
    dirty: bool,
    in_flight: bool,
    looked: Option<Instant>,
    /// What the ConfigMap is believed to hold, without times, and since when.
    written: Option<(Document, Instant)>,
    written_learned: Option<String>,
    written_extras: BTreeMap<String, String>,
    stamped: Option<Document>,
}

impl StatusWriter {
    pub fn planned(&mut self) {
        self.dirty = true;
    }

    pub fn due(&self) -> Option<Instant> {
        match (self.looked, &self.written) {
            _ if self.in_flight => None,
            (None, _) => self.dirty.then(Instant::now),
            (_, Some((_, written))) if !self.dirty => Some(*written + MAX_GAP),
            (Some(looked), _) => Some(looked + MIN_GAP),
        }
    }

    /// What to write, if anything. Without `learned` that key is left as it is.
    pub fn prepare(
        &mut self,
        (report, cluster, groups): (&Report, &Cluster, &[Arc<Group>]),
        learned: Option<String>,
        extras: BTreeMap<String, String>,
        now: Time,
    ) -> Result<Option<Status>, String> {
        (self.dirty, self.looked) = (false, Some(Instant::now()));
        let document = Document::new(report, cluster, groups);
        let taught = learned != self.written_learned;
        let has_news = taught || extras != self.written_extras;
        self.written
            .take_if(|(written, at)| has_news || *written != document || at.elapsed() >= MAX_GAP);
        if self.written.is_some() {
            return Ok(None);
        }
        let stamped = document.clone().stamped(self.stamped.as_ref(), now);
        let yaml = serde_saphyr::to_string(&stamped).map_err(|error| error.to_string())?;
        let mut status = Status {
            data: BTreeMap::from([("status".into(), yaml)]),
            last_updated: stamped.time().into(),
        };
        // It goes with every write, so that a ConfigMap that someone deleted comes back whole.
        if let Some(learned) = &learned {
            if learned.len() <= MAX_LEARNED_BYTES {
                status.data.insert(LEARNED_KEY.into(), learned.clone());
            } else if taught {
                tracing::warn!(
                    "what nodes have taught is too large for the status ConfigMap, and is kept in memory only"
                );
            }
        }
        status.data.extend(extras.clone());
        (self.written_learned, self.written_extras) = (learned, extras);
        (self.in_flight, self.written, self.stamped) =
            (true, Some((document, Instant::now())), Some(stamped));
        Ok(Some(status))
    }

    pub fn ended(&mut self, succeeded: bool) {
        self.in_flight = false;
        if !succeeded {
            self.written = None;
        }
    }
}
