//! Node edits, evictions, fresh pod lists and the status ConfigMap.

use std::{collections::BTreeMap, ops::RangeInclusive, sync::Arc, time::Duration};

use async_trait::async_trait;
use http::StatusCode;
use plimsoll_model::{
    Name, Node, NodeEdit, ObjectKey, Pod, PodEdit, Problem, RequestChange, RequestUpdate, Time, Uid,
};
use serde_json::{Value, json};

use super::{
    Connection,
    events::Recorder,
    http::{CALL_LIMIT, escaped},
    list,
    permissions::{Permission, Target, Verb},
    watch::Relists,
    writer::{Failure, Writer},
};
use crate::{
    ApiError, Change, ClusterApi, Event, Kind, Leadership, Object, Source, Status, Store,
    apply_edits, conditions,
    convert::Page,
    edit::{edit_pod, set},
};

const LAST_UPDATED: &str = "cluster-autoscaler.kubernetes.io/last-updated";

#[derive(Clone, Debug)]
pub struct ApiOptions {
    /// The status ConfigMap.
    pub status: ObjectKey,
    /// Record every event, however recently one like it was.
    pub record_duplicated_events: bool,
}

/// [`ClusterApi`] on a real cluster.
pub struct Api {
    writer: Writer,
    recorder: Recorder,
    relists: Arc<Relists>,
    status: ObjectKey,
}

impl Api {
    pub(super) fn new(
        connection: &Connection,
        leadership: Arc<dyn Leadership>,
        options: ApiOptions,
    ) -> Self {
        Self {
            // A flood of events must not use up the rate that drains need.
            recorder: Recorder::spawn(Writer::new(connection, leadership.clone()), &options),
            writer: Writer::new(connection, leadership),
            relists: connection.relists.clone(),
            status: options.status,
        }
    }

    /// The path of the status ConfigMap's collection, and its own.
    fn status_paths(&self) -> (String, String) {
        let all = format!(
            "/api/v1/namespaces/{}/configmaps",
            escaped(&self.status.namespace)
        );
        let own = format!("{all}/{}", escaped(&self.status.name));
        (all, own)
    }
}

#[async_trait]
impl ClusterApi for Api {
    /// By update, as Cluster Autoscaler's role has no `patch` on nodes.
    async fn edit_node(&self, node: &Name, edits: &[NodeEdit]) -> Result<(), ApiError> {
        let path = format!("/api/v1/nodes/{}", escaped(node));
        self.writer
            .update(Target::Node, &path, |node| apply_edits(node, edits))
            .await?;
        Ok(())
    }

    async fn evict(&self, pod: &ObjectKey, uid: &Uid, grace: Duration) -> Result<(), ApiError> {
        let (namespace, name) = (escaped(&pod.namespace), escaped(&pod.name));
        let path = format!("/api/v1/namespaces/{namespace}/pods/{name}/eviction");
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": pod.namespace, "name": pod.name},
            "deleteOptions": {"gracePeriodSeconds": grace.as_secs(), "preconditions": {"uid": uid}},
        });
        let permission = Permission(Verb::Create, Target::Eviction);
        match self.writer.write(permission, &path, &eviction).await {
            Ok(_) => Ok(()),
            Err(Failure::Call(error)) if error.is(StatusCode::CONFLICT) && error.says("UID") => {
                Err(ApiError::Gone)
            }
            // An overloaded server answers 429 as well.
            Err(Failure::Call(error))
                if error.is(StatusCode::TOO_MANY_REQUESTS) && error.says("disruption budget") =>
            {
                Err(ApiError::BudgetRefused(error.to_string()))
            }
            Err(failure) => Err(failure.into()),
        }
    }

    async fn edit_pod(&self, pod: &ObjectKey, uid: &Uid, edit: &PodEdit) -> Result<(), ApiError> {
        let (namespace, name) = (escaped(&pod.namespace), escaped(&pod.name));
        let path = format!("/api/v1/namespaces/{namespace}/pods/{name}");
        let edit = |pod: &mut Value| pod["metadata"]["uid"] == json!(uid) && edit_pod(pod, edit);
        self.writer.update(Target::Pod, &path, edit).await?;
        Ok(())
    }

    async fn pods_on(&self, node: &Name) -> Result<Vec<Pod>, ApiError> {
        let failed = |why: &dyn std::fmt::Display| {
            ApiError::Failed(format!("listing the pods on {node}: {why}"))
        };
        let path = format!(
            "/api/v1/pods?fieldSelector=spec.nodeName%3D{}",
            escaped(node)
        );
        self.writer.limiter.wait().await;
        let json = self.writer.http.get_bytes(&path, CALL_LIMIT).await;
        let json = json.map_err(|error| failed(&error))?;
        let page = Page::read(Kind::Pod, &json).map_err(|error| failed(&error))?;
        let pods = page.changes.into_iter().filter_map(|change| match change {
            Change::Upsert(_, _, Object::Pod(pod) | Object::DetailedPod(pod, _))
            | Change::Unreadable {
                stand_in: Some(Object::Pod(pod)),
                ..
            } => Some(Ok(*pod)),
            Change::Unreadable { why, .. } => Some(Err(failed(&why))),
            _ => None,
        });
        pods.collect()
    }

    async fn nodes(&self) -> Result<Option<Vec<Node>>, ApiError> {
        self.writer.limiter.wait().await;
        let mut store = Store::default();
        list::into_store(&self.writer.http, &Source::All(Kind::Node), &mut store)
            .await
            .map_err(|error| ApiError::Failed(format!("listing nodes: {error}")))?;
        Ok(Some(store.into_cluster().nodes.into_values().collect()))
    }

    async fn update_request(&self, update: &RequestUpdate) -> Result<(), ApiError> {
        let (kind, key, uid) = (Kind::ProvisioningRequest, &update.request, &update.uid);
        let (namespace, name) = (escaped(&key.namespace), escaped(&key.name));
        let path = format!(
            "{}/namespaces/{namespace}/{}/{name}",
            kind.api_path(),
            kind.resource()
        );
        let written = match &update.change {
            RequestChange::Conditions(new) => {
                let edit =
                    |it: &mut Value| it["metadata"]["uid"] == *uid.0 && conditions::apply(it, new);
                let status = format!("{path}/status");
                (self.writer.update_through(
                    (Target::Request, &path),
                    (Target::RequestStatus, &status),
                    edit,
                ))
                .await
            }
            RequestChange::Delete => {
                let options = json!({"preconditions": {"uid": uid}});
                (self
                    .writer
                    .write(Permission(Verb::Delete, Target::Request), &path, &options))
                .await
            }
            other => return Err(ApiError::Failed(format!("{other:?} is not known"))),
        };
        Ok(written.map(drop)?)
    }

    fn emit(&self, event: Event) {
        if self.writer.leadership.may_write() {
            self.recorder.record(event);
        }
    }

    async fn read_status(&self) -> Result<BTreeMap<String, String>, ApiError> {
        let config_map = match self
            .writer
            .get(Target::Status, &self.status_paths().1)
            .await
        {
            Err(failure) if failure.is(StatusCode::NOT_FOUND) => return Ok(BTreeMap::new()),
            result => result?,
        };
        self.recorder.note_status(&config_map);
        let data = config_map["data"].as_object().into_iter().flatten();
        Ok(data
            .filter_map(|(key, text)| Some((key.clone(), text.as_str()?.into())))
            .collect())
    }

    async fn write_status(&self, status: &Status) -> Result<(), ApiError> {
        let edit = |config_map: &mut Value| {
            let stamp = status.last_updated.as_str().into();
            let mut changed = set(
                config_map,
                &["metadata", "annotations"],
                LAST_UPDATED,
                stamp,
            );
            for (key, text) in &status.data {
                changed |= set(config_map, &["data"], key, text.as_str().into());
            }
            changed
        };
        let (all, own) = self.status_paths();
        let written = match self.writer.update(Target::Status, &own, edit).await {
            Err(failure) if failure.is(StatusCode::NOT_FOUND) => {
                let metadata =
                    json!({"namespace": self.status.namespace, "name": self.status.name});
                let mut new =
                    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
                edit(&mut new);
                self.writer
                    .write(Permission(Verb::Create, Target::Status), &all, &new)
                    .await?
            }
            result => result?,
        };
        self.recorder.note_status(&written);
        Ok(())
    }

    fn problems(&self) -> Vec<Problem> {
        self.writer.troubles.problems()
    }

    fn relist(&self, kind: Kind) {
        self.relists.of(&Source::All(kind)).notify_one();
    }

    fn reconnect(&self) {
        self.writer.http.reconnect();
    }

    fn time(&self) -> Option<RangeInclusive<Time>> {
        self.writer.http.time()
    }
}
