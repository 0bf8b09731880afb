//! Notices a watch that is open, reports no error and delivers nothing.
//!
//! Silence alone proves nothing, as a cluster can be quiet. So a kind whose watch has been silent is
//! listed again. That restarts the watch and brings the store up to date, and if the list changes
//! anything, the watch had missed it.

use std::{collections::BTreeMap, time::Duration};

use plimsoll_cluster::{Change, ClusterApi, Kind, Relevance, Source, Store};
use plimsoll_model::{Problem, Severity};
use tokio::time::Instant;

/// The silence after which nodes and pods are listed again,
const SILENCE: Duration = Duration::from_secs(30);
/// the other kinds,
const LONG_SILENCE: Duration = Duration::from_mins(5);
/// and a kind whose watch is stale.
const WHILE_STALE: Duration = Duration::from_secs(5);
/// The least time between two lists, for each object in them. It bounds the load on the API server.
const PER_OBJECT: Duration = Duration::from_millis(10);
/// That time is this much longer while nothing shows that the kind changes at all.
const IDLE_FACTOR: u32 = 10;
/// How long a watch that a restart did not fix is distrusted after it last missed something.
const DISTRUST: Duration = Duration::from_mins(2);

pub(crate) struct Watches(BTreeMap<Kind, Watch>);

struct Watch {
    /// When it last delivered, or was last restarted.
    heard: Instant,
    listed: Instant,
    /// In the last list.
    objects: u32,
    is_asked: bool,
    /// While a list is under way, whether it has changed anything.
    list: Option<bool>,
    /// It has delivered since the last list, or that list changed something.
    is_lively: bool,
    /// Since it last delivered.
    misses: Option<Misses>,
}

#[derive(Clone, Copy)]
struct Misses {
    count: u32,
    first: Instant,
    last: Instant,
}

/// What a change says about the watch that it came by.
#[derive(Clone, Copy)]
pub(crate) enum Sign {
    Object(Kind),
    ListStarted(Kind),
    ListEnded(Kind),
    Interrupted(Kind),
}

impl Sign {
    pub fn of(change: &Change) -> Option<Self> {
        Some(match *change {
            Change::Upsert(kind, ..)
            | Change::Delete(kind, _)
            | Change::Unreadable { kind, .. } => Self::Object(kind),
            Change::ListStarted(Source::All(kind)) => Self::ListStarted(kind),
            Change::ListEnded(Source::All(kind)) => Self::ListEnded(kind),
            Change::Interrupted(Source::All(kind)) => Self::Interrupted(kind),
            _ => return None,
        })
    }
}

impl Watch {
    fn is_stale(&self) -> bool {
        self.misses.is_some_and(|misses| {
            self.is_lively || (misses.count > 1 && self.listed - misses.last < DISTRUST)
        })
    }

    /// Says whether the watch had missed something.
    fn list_ended(&mut self, swept: bool) -> bool {
        let now = Instant::now();
        let differed = self.list.take() == Some(true) || swept;
        let missed = std::mem::take(&mut self.is_asked) && differed;
        (self.heard, self.listed, self.is_lively) = (now, now, missed);
        if missed {
            let (count, first) = self.misses.map_or((0, now), |it| (it.count, it.first));
            self.misses = Some(Misses {
                count: count.saturating_add(1),
                first,
                last: now,
            });
        }
        missed
    }
}

impl Watches {
    pub fn new() -> Self {
        let watch = || Watch {
            heard: Instant::now(),
            listed: Instant::now(),
            objects: 0,
            is_asked: false,
            list: None,
            is_lively: false,
            misses: None,
        };
        let required = Kind::WATCHED.into_iter().filter(|kind| kind.is_required());
        Self(required.map(|kind| (kind, watch())).collect())
    }

    /// Takes note of a change that the store has taken in, and of a watch that it shows to be stale.
    pub fn note(&mut self, sign: Sign, effect: Relevance, api: &dyn ClusterApi) -> Option<Problem> {
        let (Sign::Object(kind)
        | Sign::ListStarted(kind)
        | Sign::ListEnded(kind)
        | Sign::Interrupted(kind)) = sign;
        let (watch, changed) = (self.0.get_mut(&kind)?, effect != Relevance::None);
        match (sign, &mut watch.list) {
            (Sign::Object(_), Some(differs)) => {
                *differs |= changed;
                watch.objects = watch.objects.saturating_add(1);
            }
            (Sign::Object(_), None) => {
                (watch.heard, watch.is_lively, watch.misses) = (Instant::now(), true, None);
                watch.is_asked = false;
            }
            (Sign::ListStarted(_), _) => (watch.list, watch.objects) = (Some(false), 0),
            (Sign::Interrupted(_), _) => (watch.list, watch.is_asked) = (None, false),
            (Sign::ListEnded(_), _) => {
                let missed = watch.list_ended(changed);
                let count = watch.misses.filter(|_| missed)?.count;
                // This restarts the sound watches too, so it is done ever less often.
                if count > 1 && count.is_power_of_two() {
                    api.reconnect();
                }
                return Some(problem(kind, count)).filter(|_| count <= 2);
            }
        }
        None
    }

    /// Has the kinds listed that are due, and says when the next will be.
    pub fn check(&mut self, store: &Store, api: &dyn ClusterApi) -> Option<Instant> {
        let any_stale = self.is_stale();
        let due = |kind: Kind, watch: &Watch| {
            let (silence, held) = match kind {
                Kind::Pod => (SILENCE, store.cluster().pods.len()),
                Kind::Node => (SILENCE, store.cluster().nodes.len()),
                _ if any_stale => (SILENCE, 0),
                _ => (LONG_SILENCE, 0),
            };
            let silence = if watch.is_stale() {
                WHILE_STALE
            } else {
                silence
            };
            let objects = watch.objects.max(held.try_into().unwrap_or(u32::MAX));
            let factor = if watch.is_lively || watch.is_stale() {
                1
            } else {
                IDLE_FACTOR
            };
            (watch.heard + silence).max(watch.listed + PER_OBJECT * factor * objects)
        };
        let now = Instant::now();
        for (kind, watch) in &mut self.0 {
            if due(*kind, watch) <= now {
                (watch.heard, watch.listed, watch.is_asked) = (now, now, true);
                api.relist(*kind);
            }
        }
        self.0.iter().map(|(kind, watch)| due(*kind, watch)).min()
    }

    /// Whether the cluster may be changing unseen between lists.
    pub fn is_stale(&self) -> bool {
        self.0.values().any(Watch::is_stale)
    }

    /// The watches that a restart did not fix and that have delivered nothing since, each with when
    /// it first missed something.
    pub fn lasting(&self) -> impl Iterator<Item = (Problem, Instant)> {
        self.0.iter().filter_map(|(kind, watch)| {
            let misses = watch.misses.filter(|misses| misses.count > 1)?;
            Some((problem(*kind, misses.count), misses.first))
        })
    }
}

fn problem(kind: Kind, misses: u32) -> Problem {
    let resource = kind.resource();
    let (message, fix) = match misses {
        1 => (
            format!("the watch of {resource} was open but missed changes, and has been restarted"),
            "none needed unless it goes on",
        ),
        _ => (
            format!(
                "the watch of {resource} is stale although it was restarted, so they are polled, and no node is removed while they change"
            ),
            "check the API server's watch cache, and any proxy in front of it",
        ),
    };
    Problem {
        severity: Severity::Warning,
        code: "stale-watch",
        message,
        fix: fix.into(),
    }
}
