//! The writes that the driver makes, and its right to make them.

use std::{
    collections::BTreeMap,
    ops::RangeInclusive,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use async_trait::async_trait;
use plimsoll_model::{
    Name, Node, NodeEdit, ObjectKey, Pod, PodEdit, Problem, RequestUpdate, Time, Uid,
};
use tokio::sync::watch;

use crate::Kind;

/// The code of the [`Problem`] that stands while a watch or the election is failing.
pub const UNAVAILABLE: &str = "api-server-unavailable";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ApiError {
    /// The node or pod no longer exists, or another has taken its name.
    #[error("it no longer exists")]
    Gone,
    /// A disruption budget refused an eviction.
    #[error("{0}")]
    BudgetRefused(String),
    /// Nothing was sent.
    #[error("this replica may not write")]
    Fenced,
    #[error("{0}")]
    Failed(String),
}

/// Calls to the cluster. Each ends within a bounded time, and each write is fenced.
#[async_trait]
pub trait ClusterApi: Send + Sync {
    /// Makes all the edits in one update.
    async fn edit_node(&self, node: &Name, edits: &[NodeEdit]) -> Result<(), ApiError>;

    /// Asks once for the eviction of exactly this pod.
    async fn evict(&self, pod: &ObjectKey, uid: &Uid, grace: Duration) -> Result<(), ApiError>;

    /// Changes exactly this pod.
    async fn edit_pod(
        &self,
        _pod: &ObjectKey,
        _uid: &Uid,
        _edit: &PodEdit,
    ) -> Result<(), ApiError> {
        Err(ApiError::Failed("this client cannot change pods".into()))
    }

    /// The unfinished pods bound to a node, read afresh and past any cache.
    async fn pods_on(&self, node: &Name) -> Result<Vec<Pod>, ApiError>;

    /// Every Node, read afresh and past any cache. With `None`, the watch's word has to do.
    async fn nodes(&self) -> Result<Option<Vec<Node>>, ApiError> {
        Ok(None)
    }

    /// Sets the conditions of exactly this ProvisioningRequest, or deletes it.
    async fn update_request(&self, _update: &RequestUpdate) -> Result<(), ApiError> {
        Err(ApiError::Failed(
            "this cluster has no ProvisioningRequests".into(),
        ))
    }

    /// Never blocks. Repeats and floods are dropped.
    fn emit(&self, event: Event);

    /// The data of the status ConfigMap; empty if there is none.
    async fn read_status(&self) -> Result<BTreeMap<String, String>, ApiError>;

    async fn write_status(&self, status: &Status) -> Result<(), ApiError>;

    /// What is wrong with the connection or with permissions to write, each logged when it began. One
    /// of severity `Error` must fail the health check, on a standby too.
    fn problems(&self) -> Vec<Problem> {
        Vec::new()
    }

    /// Ends the watch of this kind, lists it again and watches on from there. It returns at once, and
    /// the list comes as [changes](crate::Change).
    fn relist(&self, _kind: Kind) {}

    /// Has later calls and watches open new connections, which may reach another API server.
    fn reconnect(&self) {}

    /// What the API server's clock can show at this instant, once a reply has told. It sends nothing.
    fn time(&self) -> Option<RangeInclusive<Time>> {
        None
    }
}

/// What the status ConfigMap is to hold.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// Keys that are not given are left as they are.
    pub data: BTreeMap<String, String>,
    /// The text of the `last-updated` annotation.
    pub last_updated: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub subject: Subject,
    pub event_type: EventType,
    pub reason: &'static str,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    /// `kubectl describe` finds a pod's events by its UID.
    Pod(ObjectKey, Uid),
    Node(Name),
    /// The status ConfigMap.
    Status,
    ConfigMap(ObjectKey),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventType {
    Normal,
    Warning,
}

/// One unbroken spell of leading. A later one has a higher number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Term(pub u64);

#[doc(alias = "LeaderElection")]
#[async_trait]
pub trait Leadership: Send + Sync {
    /// Whether a write may be sent at this instant. It turns false by the clock alone, so it holds
    /// for a process that has just been woken from a pause.
    fn may_write(&self) -> bool;

    /// The present term; `None` on a standby. A loss and a regain may show as one change of number.
    fn terms(&self) -> watch::Receiver<Option<Term>>;

    /// The state as last saved, by this leader or an earlier one.
    fn load_state(&self) -> Option<String>;

    /// Returns once the state would reach the next leader.
    async fn save_state(&self, state: &str) -> Result<(), ApiError>;

    /// Stops leading for good, and lets a standby take over at once.
    async fn release(&self);
}

/// Leadership with election switched off: one term from the start, and no state that outlives it.
#[derive(Debug)]
pub struct Unelected {
    writes: AtomicBool,
    term: watch::Sender<Option<Term>>,
}

impl Unelected {
    pub fn writing() -> Self {
        Self::new(true)
    }

    /// For a dry run: it leads, so that decisions are made, and may never write.
    pub fn read_only() -> Self {
        Self::new(false)
    }

    fn new(writes: bool) -> Self {
        Self {
            writes: writes.into(),
            term: watch::Sender::new(Some(Term(1))),
        }
    }
}

#[async_trait]
impl Leadership for Unelected {
    fn may_write(&self) -> bool {
        self.writes.load(Ordering::SeqCst)
    }

    fn terms(&self) -> watch::Receiver<Option<Term>> {
        self.term.subscribe()
    }

    fn load_state(&self) -> Option<String> {
        None
    }

    async fn save_state(&self, _state: &str) -> Result<(), ApiError> {
        Ok(())
    }

    async fn release(&self) {
        self.writes.store(false, Ordering::SeqCst);
        self.term.send_replace(None);
    }
}
