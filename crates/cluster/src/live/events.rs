//! Core `v1` events, which are the only ones that Cluster Autoscaler's role may write.

use std::{
    hash::Hash,
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use plimsoll_model::{ObjectKey, Time};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use tokio::{sync::mpsc, time::Instant};

use super::{
    LeaseOptions,
    api::ApiOptions,
    http::escaped,
    permissions::{Permission, Target, Verb},
    troubles::lock,
    writer::{Failure, Writer},
};
use crate::{Event, EventType, Subject};

/// What people's filters and alerts look for.
const COMPONENT: &str = "cluster-autoscaler";
const QUIET_PERIOD: Duration = Duration::from_secs(5 * 60);
/// How long the API server keeps an event by default, and so how long one can be counted up.
const EVENT_LIFE: Duration = Duration::from_secs(60 * 60);
const QUEUED: usize = 1000;
const REMEMBERED: usize = 8192;
/// Leaves room in an event's name for the suffix.
const LONGEST_STEM: usize = 200;

/// The subject, the reason and, where it tells two events apart, the message.
type EventKey = (Subject, &'static str, String);

/// A bounded map whose entries lapse.
struct Recent<K, V> {
    life: Duration,
    entries: FxHashMap<K, (Instant, V)>,
}

impl<K: Hash + Eq, V> Recent<K, V> {
    fn new(life: Duration) -> Self {
        Self {
            life,
            entries: FxHashMap::default(),
        }
    }

    fn get(&self, key: &K) -> Option<&V> {
        let (at, value) = self.entries.get(key)?;
        (at.elapsed() < self.life).then_some(value)
    }

    fn insert(&mut self, key: K, value: V) {
        if self.entries.len() >= REMEMBERED {
            let mut times: Vec<_> = self.entries.values().map(|(at, _)| *at).collect();
            let median = *times.select_nth_unstable(REMEMBERED / 2).1;
            self.entries.retain(|_, (at, _)| *at > median);
        }
        self.entries.insert(key, (Instant::now(), value));
    }
}

pub(super) struct Recorder {
    /// `None` when duplicates are wanted.
    recorded: Option<Mutex<Recent<EventKey, ()>>>,
    /// Pods come in thousands, so they queue apart and go last.
    of_pods: mpsc::Sender<Event>,
    of_others: mpsc::Sender<Event>,
    status_uid: Arc<Mutex<Value>>,
}

impl Recorder {
    /// Events are sent from a task that ends when the recorder has been dropped and they are all sent.
    pub fn spawn(writer: Writer, options: &ApiOptions) -> Self {
        let (of_pods, mut pods) = mpsc::channel(QUEUED);
        let (of_others, mut others) = mpsc::channel(QUEUED);
        let status_uid = Arc::<Mutex<Value>>::default();
        let mut sender = Sender {
            writer,
            status: options.status.clone(),
            status_uid: status_uid.clone(),
            sent: Recent::new(EVENT_LIFE),
            serial: 0,
        };
        tokio::spawn(async move {
            loop {
                let event = tokio::select! {
                    biased;
                    Some(event) = others.recv() => event,
                    Some(event) = pods.recv() => event,
                    else => break,
                };
                if let Err(failure) = sender.send(event).await {
                    tracing::debug!("an event was lost: {}", crate::ApiError::from(failure));
                }
            }
        });
        Self {
            recorded: (!options.record_duplicated_events).then(|| Recent::new(QUIET_PERIOD).into()),
            of_pods,
            of_others,
            status_uid,
        }
    }

    pub fn record(&self, event: Event) {
        let queue = match event.subject {
            Subject::Pod(..) => &self.of_pods,
            _ => &self.of_others,
        };
        // One that finds no room is not remembered, so that its next occurrence has a chance.
        let Ok(room) = queue.try_reserve() else {
            return;
        };
        if let Some(recorded) = &self.recorded {
            let message = match event.subject {
                Subject::Status => event.message.clone(),
                _ => String::new(),
            };
            let event_key = (event.subject.clone(), event.reason, message);
            let mut recorded = lock(recorded);
            if recorded.get(&event_key).is_some() {
                return;
            }
            recorded.insert(event_key, ());
        }
        room.send(event);
    }

    /// `kubectl describe` shows only the events that carry an object's UID.
    pub fn note_status(&self, config_map: &Value) {
        *lock(&self.status_uid) = config_map["metadata"]["uid"].clone();
    }
}

/// Records client-go's event on the Lease each time that this replica takes it.
pub(super) async fn announce_terms(writer: Writer, lease: LeaseOptions) {
    let (namespace, name) = (escaped(&lease.namespace), escaped(&lease.name));
    let path = format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{name}");
    let message = format!("{} became leader", lease.identity);
    let announce = async || {
        let stored = writer.get(Target::Lease, &path).await?;
        let object = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "namespace": lease.namespace,
            "name": lease.name,
            "uid": stored["metadata"]["uid"],
        });
        let (nanos, now) = wall_clock();
        let event = (EventType::Normal, "LeaderElection", message.as_str());
        create(&writer, &object, event, nanos, &now).await
    };
    let mut terms = writer.leadership.terms();
    terms.mark_changed();
    while terms.changed().await.is_ok() {
        let is_leading = terms.borrow_and_update().is_some();
        if is_leading && let Err(failure) = announce().await {
            tracing::debug!("an event was lost: {}", crate::ApiError::from(failure));
        }
    }
}

/// Nanoseconds for an event's name, and the time as its fields have it.
fn wall_clock() -> (u128, String) {
    let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let now = Time::default() + since_epoch;
    (since_epoch.as_nanos(), now.to_string())
}

fn namespace_of(object: &Value) -> &str {
    object["namespace"].as_str().unwrap_or("default")
}

fn collection(object: &Value) -> String {
    format!(
        "/api/v1/namespaces/{}/events",
        escaped(namespace_of(object))
    )
}

/// Returns the new event's name.
async fn create(
    writer: &Writer,
    object: &Value,
    (event_type, reason, message): (EventType, &str, &str),
    serial: u128,
    now: &str,
) -> Result<String, Failure> {
    let stem = object["name"].as_str().unwrap_or_default().chars();
    let stem: String = stem.take(LONGEST_STEM).collect();
    let name = format!("{}.{serial:x}", stem.trim_end_matches(['.', '-']));
    let new = json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"namespace": namespace_of(object), "name": name},
        "involvedObject": object,
        "type": match event_type {
            EventType::Normal => "Normal",
            EventType::Warning => "Warning",
        },
        "reason": reason,
        "message": message,
        "source": {"component": COMPONENT},
        "reportingComponent": COMPONENT,
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    });
    let permission = Permission(Verb::Create, Target::Event);
    writer.write(permission, &collection(object), &new).await?;
    Ok(name)
}

struct Sender {
    writer: Writer,
    status: ObjectKey,
    status_uid: Arc<Mutex<Value>>,
    /// The name of each event and its count.
    sent: Recent<EventKey, (String, u32)>,
    serial: u128,
}

impl Sender {
    async fn send(&mut self, event: Event) -> Result<(), Failure> {
        let (nanos, now) = wall_clock();
        let object = self.reference(&event.subject);
        let event_key = (event.subject, event.reason, event.message);

        if let Some((name, count)) = self.sent.get(&event_key).cloned() {
            let count = count.saturating_add(1);
            let patch = json!({"count": count, "lastTimestamp": now});
            let (permission, path) = (
                Permission(Verb::Patch, Target::Event),
                format!("{}/{}", collection(&object), escaped(&name)),
            );
            if self.writer.write(permission, &path, &patch).await.is_ok() {
                self.sent.insert(event_key, (name, count));
                return Ok(());
            }
        }
        self.serial = nanos.max(self.serial + 1);
        let event = (event.event_type, event.reason, event_key.2.as_str());
        let name = create(&self.writer, &object, event, self.serial, &now).await?;
        self.sent.insert(event_key, (name, 1));
        Ok(())
    }

    fn reference(&self, subject: &Subject) -> Value {
        let namespaced = |kind: &str, key: &ObjectKey, uid: Value| json!({"apiVersion": "v1", "kind": kind, "namespace": key.namespace, "name": key.name, "uid": uid});
        match subject {
            Subject::Pod(key, uid) => namespaced("Pod", key, json!(uid)),
            // `kubectl describe node` also takes the name for a UID, as kubelets write it so.
            Subject::Node(name) => {
                json!({"apiVersion": "v1", "kind": "Node", "name": name, "uid": name})
            }
            Subject::Status => {
                namespaced("ConfigMap", &self.status, lock(&self.status_uid).clone())
            }
            Subject::ConfigMap(key) => namespaced("ConfigMap", key, Value::Null),
        }
    }
}
