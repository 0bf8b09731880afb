//! The objects of one resource: listed, and then kept current by a watch for as long as that works.
//!
//! A watch only saves lists. Whatever goes wrong with one, it is dropped and the next read lists.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::{AsyncBufReadExt, StreamExt};
use serde_json::Value;
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    api::{Api, CallError, Events, WATCH_SECONDS},
    json::Object,
    lock,
};

/// A watch can stay open and deliver nothing, so none is trusted for longer.
const WATCH_LIFETIME: Duration = Duration::from_mins(10);
/// How long a watch may take to deliver what a write or a fresh read has shown.
const CATCHING_UP: Duration = Duration::from_secs(2);
/// The server ends each request for a watch, so longer silence means a dead connection.
const SILENCE: Duration = Duration::from_secs(WATCH_SECONDS + 10);
/// How long an optional resource that is not served, or not permitted, is left alone.
const ABSENCE: Duration = Duration::from_secs(50);

type Keep<T> = Arc<dyn Fn(Value) -> Option<T> + Send + Sync>;
/// A namespace, or `None` for all.
type Scope = Option<String>;

pub(crate) struct Collection<T> {
    pub plural: &'static str,
    keep: Keep<T>,
    state: Mutex<State<T>>,
}

struct State<T> {
    watches: BTreeMap<Scope, Watch<T>>,
    /// By namespace, the newest resource version that is known from elsewhere than a watch.
    floors: BTreeMap<String, u64>,
    absent: BTreeMap<Scope, (Instant, CallError)>,
    watch_refusal: Option<String>,
}

struct Watch<T> {
    /// Closed once the watch has failed.
    mirror: watch::Receiver<Mirror<T>>,
    listed: Instant,
    _task: AbortOnDropHandle<()>,
}

impl<T> Watch<T> {
    fn is_alive(&self) -> bool {
        self.mirror.has_changed().is_ok()
    }
}

struct Mirror<T> {
    objects: BTreeMap<(String, String), Arc<T>>,
    version: String,
}

fn key(object: &Value) -> (String, String) {
    (object.namespace().into(), object.name().into())
}

impl<T: Send + Sync + 'static> Collection<T> {
    /// It holds only what `keep` makes of each object.
    pub fn new(
        plural: &'static str,
        keep: impl Fn(Value) -> Option<T> + Send + Sync + 'static,
    ) -> Self {
        let state = State {
            watches: BTreeMap::new(),
            floors: BTreeMap::new(),
            absent: BTreeMap::new(),
            watch_refusal: None,
        };
        Self {
            plural,
            keep: Arc::new(keep),
            state: state.into(),
        }
    }

    /// Whether no watch has failed or been refused, so that reading all objects again is free.
    pub fn is_followed(&self) -> bool {
        let state = lock(&self.state);
        state.watch_refusal.is_none() && state.watches.values().all(Watch::is_alive)
    }

    pub fn watch_refusal(&self) -> Option<String> {
        lock(&self.state).watch_refusal.clone()
    }

    /// Keeps later reads from showing anything older than this version of an object.
    pub fn expect(&self, namespace: &str, version: u64) {
        let mut state = lock(&self.state);
        let floor = state.floors.entry(namespace.into()).or_default();
        *floor = version.max(*floor);
    }

    /// Takes in an object that has been read afresh.
    pub fn read(&self, object: Value) -> Option<Arc<T>> {
        self.expect(object.namespace(), object.version());
        (self.keep)(object).map(Arc::new)
    }

    /// The objects that a selector matches, read afresh.
    pub async fn select(
        &self,
        api: &Api,
        path: &str,
        selector: (&str, &str),
    ) -> Result<Vec<Arc<T>>, CallError> {
        Ok(api.list(path, Some(selector), |it| self.read(it)).await?.0)
    }

    /// Every object in a scope, whose collection is at `path`. With `follow`, a list starts a watch.
    pub async fn all(
        &self,
        api: &Api,
        (scope, path): (&Scope, &str),
        follow: bool,
    ) -> Result<Vec<Arc<T>>, CallError> {
        if let Some(objects) = self.watched(scope).await {
            return Ok(objects);
        }
        // The list is newer than these, even if etcd has been restored to lower versions.
        (lock(&self.state).floors).retain(|namespace, _| !covers(scope, namespace));
        let keyed = |object: Value| Some((key(&object), Arc::new((self.keep)(object)?)));
        let (objects, version) = api.list(path, None, keyed).await?;
        let listed = objects.iter().map(|(_, it)| it.clone()).collect();
        if follow {
            let objects = objects.into_iter().collect();
            self.follow(api, (scope, path), Mirror { objects, version })
                .await;
        }
        Ok(listed)
    }

    /// Runs a read of a resource that the cluster or the role may lack, unless it lately did. The
    /// inner error says which.
    pub async fn unless_absent(
        &self,
        scope: &Scope,
        read: impl Future<Output = Result<Vec<Arc<T>>, CallError>>,
    ) -> Result<Result<Vec<Arc<T>>, CallError>, CallError> {
        let known = lock(&self.state).absent.get(scope).cloned();
        if let Some((_, error)) = known.filter(|(since, _)| since.elapsed() < ABSENCE) {
            return Ok(Err(error));
        }
        match read.await {
            Err(error @ (CallError::NotFound(_) | CallError::Forbidden(_))) => {
                let mut state = lock(&self.state);
                state.watches.remove(scope);
                (state.absent).insert(scope.clone(), (Instant::now(), error.clone()));
                Ok(Err(error))
            }
            result => result.map(Ok),
        }
    }

    async fn watched(&self, scope: &Scope) -> Option<Vec<Arc<T>>> {
        let (mut mirror, floor) = {
            let state = lock(&self.state);
            let watch = state.watches.get(scope)?;
            if !watch.is_alive() || watch.listed.elapsed() > WATCH_LIFETIME {
                return None;
            }
            let floors = state.floors.iter().filter(|(it, _)| covers(scope, it));
            (watch.mirror.clone(), floors.map(|(_, it)| *it).max())
        };
        let caught_up = mirror.wait_for(|it| Some(it.version.parse().unwrap_or(0)) >= floor);
        let mirror = timeout(CATCHING_UP, caught_up).await.ok()?.ok()?;
        Some(mirror.objects.values().cloned().collect())
    }

    async fn follow(&self, api: &Api, (scope, path): (&Scope, &str), mirror: Mirror<T>) {
        let opened = api.watch(path, &mirror.version).await;
        let mut state = lock(&self.state);
        state.watch_refusal = match &opened {
            Err(CallError::Forbidden(why)) => Some(why.clone()),
            _ => None,
        };
        let (sender, receiver) = watch::channel(mirror);
        let (api, path, keep) = (api.clone(), path.to_owned(), self.keep.clone());
        let opened = opened.ok().map(|events| (events, sender));
        let task = tokio::spawn(async move {
            if let Some((events, mirror)) = opened {
                keep_current(&api, &path, &keep, events, &mirror).await;
            }
        });
        let watch = Watch {
            mirror: receiver,
            listed: Instant::now(),
            _task: AbortOnDropHandle::new(task),
        };
        state.watches.insert(scope.clone(), watch);
    }
}

fn covers(scope: &Scope, namespace: &str) -> bool {
    scope.as_deref().is_none_or(|only| only == namespace)
}

/// Returns when something may have been missed.
async fn keep_current<T>(
    api: &Api,
    path: &str,
    keep: &Keep<T>,
    mut events: Events,
    mirror: &watch::Sender<Mirror<T>>,
) -> Option<()> {
    loop {
        let (opened, mut lines) = (Instant::now(), events.lines());
        while let Some(line) = timeout(SILENCE, lines.next()).await.ok()? {
            let mut event: Value = serde_json::from_str(&line.ok()?).ok()?;
            let object = event.get_mut("object")?.take();
            let (key, version) = (key(&object), object.text("/metadata/resourceVersion"));
            let version = version?.to_owned();
            let kept = match event.text("/type")? {
                "ADDED" | "MODIFIED" => keep(object),
                // A bookmark has no name, so it removes nothing.
                "DELETED" | "BOOKMARK" => None,
                _ => return None,
            };
            mirror.send_modify(|mirror| {
                mirror.version = version;
                match kept {
                    Some(kept) => mirror.objects.insert(key, Arc::new(kept)),
                    None => mirror.objects.remove(&key),
                };
            });
        }
        // One that is closed at once must not be opened again at once.
        (opened.elapsed() > CATCHING_UP).then_some(())?;
        let version = mirror.borrow().version.clone();
        events = api.watch(path, &version).await.ok()?;
    }
}
