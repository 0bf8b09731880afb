//! One pipeline for every kind: list by pages, watch, convert, and start over when that fails.

use std::{
    collections::BTreeMap,
    ops::RangeInclusive,
    pin::pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use bytes::{Bytes, BytesMut};
use http::StatusCode;
use kube::client::Body;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use tokio::{
    sync::{Notify, Semaphore, mpsc},
    time::{Instant, sleep},
};

use super::{
    discovery,
    http::{CallError, Http},
    list,
    retry::Retries,
    troubles::{Caller, Troubles, lock},
};
use crate::{Change, Source, convert};

const CHANGES_QUEUED: usize = 2048;
/// Across all kinds. With the page size, this bounds the memory that a list takes.
const PAGES_IN_FLIGHT: usize = 2;
/// The server is asked to end each watch after about this long, so longer silence means a dead line.
const WATCH_SECONDS: RangeInclusive<u64> = 30..=40;
const SILENCE_MARGIN: Duration = Duration::from_secs(10);
/// Far more than etcd will store in one object.
const LONGEST_EVENT: usize = 32 << 20;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
const LONGEST_FORBIDDEN_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_UNSERVED_PAUSE: Duration = Duration::from_mins(1);
/// A resumed watch has by then sent what was missed, or said that it cannot.
const CATCHING_UP: Duration = Duration::from_secs(1);
/// Behind a load balancer, a server that has yet to read the roles can appear without any outage.
const REFUSALS_BORNE: u32 = 4;

/// By which each watch is asked to list again.
#[derive(Default)]
pub(super) struct Relists(Mutex<BTreeMap<Source, Arc<Notify>>>);

impl Relists {
    pub fn of(&self, source: &Source) -> Arc<Notify> {
        lock(&self.0).entry(source.clone()).or_default().clone()
    }
}

pub(super) fn spawn(
    http: &Arc<Http>,
    troubles: &Arc<Troubles>,
    relists: &Relists,
    sources: Vec<Source>,
) -> mpsc::Receiver<Change> {
    let (changes, receiver) = mpsc::channel(CHANGES_QUEUED + sources.len());
    // Named before anything else arrives, so that the store waits for all of them.
    for source in &sources {
        let _ = changes.try_send(Change::ListStarted(source.clone()));
    }
    tokio::spawn(discovery::follow_version(http.clone(), changes.clone()));
    let pages = Arc::new(Semaphore::new(PAGES_IN_FLIGHT));
    for source in sources {
        let watcher = Watcher {
            http: http.clone(),
            troubles: troubles.clone(),
            pages: pages.clone(),
            changes: changes.clone(),
            caller: Caller::Watch(source.clone()),
            relist: relists.of(&source),
            source,
            step: Step::List,
            is_behind: false,
            failures: 0,
            refusals: REFUSALS_BORNE,
        };
        let changes = changes.clone();
        tokio::spawn(async move {
            tokio::select! {
                biased;
                () = changes.closed() => {}
                () = watcher.run() => {}
            }
        });
    }
    receiver
}

#[derive(Clone)]
enum Step {
    List,
    /// From this resource version.
    Watch(String),
    /// A list that only checks the watch. If it fails, the watch goes on from this resource version.
    Relist(String),
    /// Watching has been forbidden. Listing, which may still be allowed, would only look like health.
    AwaitPermission,
}

struct Watcher {
    http: Arc<Http>,
    troubles: Arc<Troubles>,
    pages: Arc<Semaphore>,
    changes: mpsc::Sender<Change>,
    source: Source,
    caller: Caller,
    relist: Arc<Notify>,
    step: Step,
    /// The store has been told of an interruption, and not yet of its end.
    is_behind: bool,
    /// Since a watch last ran well.
    failures: u32,
    /// Since a watch was last allowed. Until one has been, the first refusal is believed.
    refusals: u32,
}

impl Watcher {
    async fn run(mut self) {
        loop {
            let result = match self.step.clone() {
                Step::List => self.list().await,
                Step::Watch(version) => self.watch(&version).await,
                Step::Relist(version) => {
                    if let Err(error) = self.list().await {
                        let resource = self.source.kind().resource();
                        tracing::debug!("{resource}: the watch could not be checked: {error}");
                        self.step = Step::Watch(version);
                    }
                    Ok(())
                }
                Step::AwaitPermission => self.open("", 1).await.map(|_| self.step = Step::List),
            };
            if let Err(error) = result {
                let longest = self.recover(&error).await;
                let asked = sleep(error.retry_after().unwrap_or_default());
                tokio::join!(self.pause(longest), asked);
            }
        }
    }

    /// Chooses the next step, and returns the longest that it should be put off.
    async fn recover(&mut self, error: &CallError) -> Duration {
        if !std::mem::replace(&mut self.is_behind, true) {
            self.send(Change::Interrupted(self.source.clone())).await;
        }
        if discovery::is_unserved(&self.http, self.source.kind(), error).await {
            self.troubles.answered(&self.caller);
            self.send(Change::Unserved(self.source.clone())).await;
            (self.step, self.failures) = (Step::List, self.failures.saturating_add(3));
            return LONGEST_UNSERVED_PAUSE;
        }
        if error.is_forbidden() && self.troubles.may_be_starting() {
            // Once a second, however long the outage before it was.
            self.failures = 2;
            return LONGEST_PAUSE;
        }
        if error.is_forbidden() {
            self.troubles.answered(&self.caller);
            self.refusals = self.refusals.saturating_add(1);
            if self.refusals > REFUSALS_BORNE {
                self.send(Change::Forbidden(self.source.clone())).await;
                self.step = Step::AwaitPermission;
            }
            return LONGEST_FORBIDDEN_PAUSE;
        }
        // The second is what a server says whose etcd has been restored from a backup.
        if error.is(StatusCode::GONE) || error.says("Too large resource version") {
            tracing::debug!("{}: listing again: {error}", self.source.kind().resource());
            if self.troubles.answered(&self.caller) {
                // The outage is over, and its long pauses would only hold up the list.
                self.failures = 0;
            }
            self.step = Step::List;
        } else {
            self.troubles.failed(&self.caller, error);
        }
        LONGEST_PAUSE
    }

    async fn pause(&mut self, longest: Duration) {
        let pause = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(self.failures));
        self.failures = self.failures.saturating_add(1);
        sleep(pause.min(longest).mul_f64(1.0 - fastrand::f64() / 4.0)).await;
    }

    async fn send(&self, change: Change) {
        // Once the receiver has gone, this task is ended from outside.
        let _ = self.changes.send(change).await;
    }

    async fn list(&mut self) -> Result<(), CallError> {
        let (mut token, mut size) = (String::new(), list::PageSize::default());
        let version = loop {
            let retries = match self.step {
                // The watch stands still during this list, and has nothing to lose by going on.
                Step::Relist(_) if token.is_empty() => Retries::none(),
                _ => Retries::default(),
            };
            let next = (token.as_str(), &mut size);
            let (page, _in_flight) =
                list::patient_page(&self.http, &self.source, next, &self.pages, retries).await?;
            if token.is_empty() {
                self.send(Change::ListStarted(self.source.clone())).await;
            }
            for change in page.changes {
                self.send(change).await;
            }
            token = page.metadata.next;
            if token.is_empty() {
                break page.metadata.resource_version;
            }
        };
        self.send(Change::ListEnded(self.source.clone())).await;
        (self.step, self.is_behind) = (Step::Watch(version), false);
        Ok(())
    }

    async fn open(&self, version: &str, seconds: u64) -> Result<Body, CallError> {
        let path = format!(
            "{}watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={}",
            list::path(&self.source),
            super::http::escaped(version),
        );
        self.http.open(&path).await
    }

    async fn watch(&mut self, version: &str) -> Result<(), CallError> {
        let seconds = fastrand::u64(WATCH_SECONDS);
        let mut retired = pin!(self.http.retirement());
        let body = tokio::select! {
            biased;
            body = self.open(version, seconds) => body?,
            () = &mut retired => return Ok(()),
        };
        self.refusals = 0;
        let (opened, mut last_event) = (Instant::now(), None);
        let silence = Duration::from_secs(seconds) + SILENCE_MARGIN;
        let (changes, source, mut is_behind) =
            (self.changes.clone(), self.source.clone(), self.is_behind);
        let (troubles, caller) = (self.troubles.clone(), self.caller.clone());
        let announce = async {
            sleep(CATCHING_UP).await;
            troubles.answered(&caller);
            if is_behind {
                is_behind = changes.send(Change::Resumed(source)).await.is_err();
            }
            retired.await;
        };
        let (relist, mut is_asked) = (self.relist.clone(), false);
        let result = tokio::select! {
            biased;
            result = self.follow(body, silence, &mut last_event) => result,
            () = relist.notified() => {
                is_asked = true;
                Ok(())
            }
            () = announce => Ok(()),
        };
        self.is_behind = is_behind;
        // Only the last event's version is needed, which saves a pass over all the others.
        if let (Some(line), Step::Watch(version)) = (last_event, &mut self.step) {
            match serde_json::from_slice::<Event<Identity>>(&line) {
                Ok(event) => *version = event.object.metadata.resource_version,
                Err(_) => self.step = Step::List,
            }
        }
        if let (true, Step::Watch(version)) = (is_asked, &self.step) {
            self.step = Step::Relist(version.clone());
        }
        if is_asked || opened.elapsed() > LONGEST_PAUSE {
            self.failures = 0;
        } else if result.is_ok() {
            self.pause(LONGEST_PAUSE).await;
        }
        result
    }

    async fn follow(
        &mut self,
        mut body: Body,
        silence: Duration,
        last_event: &mut Option<Bytes>,
    ) -> Result<(), CallError> {
        let mut partial = BytesMut::new();
        while let Some(chunk) = self.http.next_chunk(&mut body, silence).await? {
            for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
                partial.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    let line = partial.split().freeze();
                    if !line.trim_ascii().is_empty() {
                        self.take(&line).await?;
                        *last_event = Some(line);
                    }
                }
            }
            if partial.len() > LONGEST_EVENT {
                self.step = Step::List;
                return Err(CallError::Unanswered("a watch event has no end".into()));
            }
        }
        Ok(())
    }

    async fn take(&mut self, line: &[u8]) -> Result<(), CallError> {
        let kind = self.source.kind();
        let change = match read_event(kind, line) {
            Ok(outcome) => outcome?,
            Err(error) => {
                // Something was missed, and watching on from before it would only meet it again.
                self.step = Step::List;
                return Err(CallError::garbled(error));
            }
        };
        if let Some(change) = change {
            self.send(change).await;
        }
        Ok(())
    }
}

#[derive(Deserialize)]
struct Event<T> {
    #[serde(rename = "type")]
    what: What,
    object: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum What {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

#[derive(Deserialize)]
struct Identity {
    metadata: IdentityFields,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct IdentityFields {
    #[serde(default)]
    namespace: String,
    #[serde(default)]
    name: String,
    resource_version: String,
}

/// The inner error is one that the server reported.
fn read_event(
    kind: crate::Kind,
    line: &[u8],
) -> serde_json::Result<Result<Option<Change>, CallError>> {
    let event: Event<&RawValue> = serde_json::from_slice(line)?;
    let object = event.object.get();
    Ok(match event.what {
        What::Added | What::Modified => Ok(Some(convert::detailed_bytes(kind, object.as_bytes()))),
        What::Deleted => {
            let Identity { metadata } = serde_json::from_str(object)?;
            let key = convert::key(kind, &metadata.namespace, &metadata.name);
            Ok(Some(Change::Delete(kind, key)))
        }
        What::Bookmark => Ok(None),
        What::Error => {
            let status: Value = serde_json::from_str(object)?;
            let code = status["code"]
                .as_u64()
                .and_then(|code| u16::try_from(code).ok());
            let code = code.and_then(|code| StatusCode::from_u16(code).ok());
            Err(CallError::refusal(
                code.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR),
                &status,
            ))
        }
    })
}
