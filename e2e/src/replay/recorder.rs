//! Feeding the history from the API server's watches and the cloud's journal.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result};
use jiff::Timestamp;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind},
};
use plimsoll_cluster::Kind;
use plimsoll_fake_kubelet::{Seen, follow};
use plimsoll_scenario::{History, Scenario};
use serde_json::{Value, json};
use tokio::{sync::oneshot, time::timeout};

use super::{Background, aws::Aws};

#[derive(Clone)]
pub(super) struct Recorder {
    aws: Aws,
    record: Arc<Mutex<Record>>,
}

struct Record {
    history: History,
    /// How much of the cloud's journal is in it.
    entries: usize,
}

impl Recorder {
    /// Returns once the history holds all that exists.
    pub async fn start(
        scenario: &Scenario,
        history: History,
        client: Client,
        aws: &Aws,
        background: &mut Background,
    ) -> Result<Self> {
        let record = Arc::new(Mutex::new(Record {
            history,
            entries: 0,
        }));
        let recorder = Self {
            aws: aws.clone(),
            record,
        };
        let is_used = |kind: &&Kind| scenario.manifests().any(|it| it.kind() == kind.name());
        let kinds = (Kind::WATCHED.iter().chain(&[Kind::ConfigMap]))
            .chain(Kind::OPTIONAL)
            .chain(Kind::ON_REQUEST.iter().filter(is_used));
        for (group, kind) in kinds
            .map(|kind| (kind.group(), kind.name()))
            .chain([("", "Event")])
        {
            let version = if kind == Kind::CapacityBuffer.name() {
                "v1beta1"
            } else {
                "v1"
            };
            let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
            let (listed, has_listed) = oneshot::channel();
            background.spawn(recorder.clone().watch(client.clone(), resource, listed));
            let waited = timeout(Duration::from_secs(60), has_listed).await;
            waited.with_context(|| format!("cannot list every {kind}"))??;
        }
        Ok(recorder)
    }

    async fn watch(self, client: Client, resource: ApiResource, listed: oneshot::Sender<()>) {
        let mut listed = Some(listed);
        // The items of a list do not say what they are.
        let whole = |object: &DynamicObject| {
            let mut value = serde_json::to_value(object).unwrap_or(Value::Null);
            value["apiVersion"] = json!(resource.api_version);
            value["kind"] = json!(resource.kind);
            value
        };
        let watching = follow(Api::all_with(client, &resource), |seen| match seen {
            Seen::Present(object) => self.with(|history, now| history.object(now, &whole(object))),
            Seen::Deleted(object) => {
                self.with(|history, now| history.object_deleted(now, &whole(object)));
            }
            Seen::Listed => drop(listed.take().map(|listed| listed.send(()))),
        });
        match watching.await {}
    }

    /// Lends the history, complete up to the time that comes with it.
    pub fn with<T>(&self, act: impl FnOnce(&mut History, Timestamp) -> T) -> T {
        let mut record: MutexGuard<'_, Record> =
            self.record.lock().unwrap_or_else(PoisonError::into_inner);
        for entry in self.aws.journal_from(record.entries) {
            record.entries += 1;
            record.history.cloud(entry);
        }
        act(&mut record.history, Timestamp::now())
    }
}
