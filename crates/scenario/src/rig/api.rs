//! Plimsoll's view of the API server.

use std::{
    collections::BTreeMap,
    ops::RangeInclusive,
    sync::{Arc, MutexGuard},
    time::Duration,
};

use async_trait::async_trait;
use plimsoll_cluster::{ApiError, ClusterApi, Kind, Leadership, Status, Subject, Term};
use plimsoll_model::{Name, Node, NodeEdit, ObjectKey, Pod, PodEdit, RequestUpdate, Time, Uid};
use tokio::sync::watch;

use super::world::{State, World};
use crate::history::{Event, Inside};

const LATENCY: Duration = Duration::from_millis(5);

async fn reach(world: &World) -> Result<MutexGuard<'_, State>, ApiError> {
    tokio::time::sleep(LATENCY).await;
    let state = world.visit();
    if state.kube.api_up {
        Ok(state)
    } else {
        Err(ApiError::Failed("connection refused".into()))
    }
}

pub(super) struct Api {
    pub world: Arc<World>,
    pub leadership: Arc<dyn Leadership>,
}

impl Api {
    async fn write(&self, what: &'static str) -> Result<MutexGuard<'_, State>, ApiError> {
        let mut state = reach(&self.world).await?;
        if !self.leadership.may_write() {
            return Err(ApiError::Fenced);
        }
        state.kube.record(Event::Inside(Inside::Wrote(what)));
        Ok(state)
    }
}

#[async_trait]
impl ClusterApi for Api {
    async fn edit_node(&self, node: &Name, edits: &[NodeEdit]) -> Result<(), ApiError> {
        self.write("edited a node")
            .await?
            .kube
            .edit_node(node, edits)
            .ok_or(ApiError::Gone)
    }

    async fn evict(&self, pod: &ObjectKey, uid: &Uid, grace: Duration) -> Result<(), ApiError> {
        self.write("asked for an eviction")
            .await?
            .kube
            .evict(pod, uid, grace)
    }

    async fn edit_pod(&self, pod: &ObjectKey, uid: &Uid, edit: &PodEdit) -> Result<(), ApiError> {
        let kube = &mut self.write("edited a pod").await?.kube;
        kube.edit_pod(pod, uid, edit).ok_or(ApiError::Gone)
    }

    async fn update_request(&self, update: &RequestUpdate) -> Result<(), ApiError> {
        let kube = &mut self.write("updated a ProvisioningRequest").await?.kube;
        kube.update_request(update).ok_or(ApiError::Gone)
    }

    async fn pods_on(&self, node: &Name) -> Result<Vec<Pod>, ApiError> {
        let kube = &mut reach(&self.world).await?.kube;
        kube.record(Event::Inside(Inside::Listed(node.clone())));
        let pods = &kube.cluster().pods;
        Ok(kube
            .pods_of(node)
            .iter()
            .filter_map(|key| pods.get(key).map(|pod| Pod::clone(pod)))
            .collect())
    }

    async fn nodes(&self) -> Result<Option<Vec<Node>>, ApiError> {
        let kube = &mut reach(&self.world).await?.kube;
        kube.record(Event::Inside(Inside::Listed(Name::default())));
        Ok(Some(kube.cluster().nodes.values().cloned().collect()))
    }

    fn relist(&self, kind: Kind) {
        self.world.visit().kube.relist(kind);
    }

    fn time(&self) -> Option<RangeInclusive<Time>> {
        let now = self.world.clock.now();
        Some(now..=now)
    }

    fn emit(&self, event: plimsoll_cluster::Event) {
        let kube = &mut self.world.visit().kube;
        if kube.api_up && self.leadership.may_write() {
            let pod = match event.subject {
                Subject::Pod(key, _) => Some(key),
                _ => None,
            };
            kube.record(Event::Said {
                pod,
                text: format!("{}: {}", event.reason, event.message),
            });
        }
    }

    async fn read_status(&self) -> Result<BTreeMap<String, String>, ApiError> {
        Ok(reach(&self.world).await?.status.clone())
    }

    async fn write_status(&self, status: &Status) -> Result<(), ApiError> {
        self.write("wrote its status")
            .await?
            .status
            .extend(status.data.clone());
        Ok(())
    }
}

pub(super) struct Elected {
    pub world: Arc<World>,
    pub terms: watch::Receiver<Option<Term>>,
}

#[async_trait]
impl Leadership for Elected {
    fn may_write(&self) -> bool {
        self.terms.borrow().is_some()
    }

    fn terms(&self) -> watch::Receiver<Option<Term>> {
        self.terms.clone()
    }

    fn load_state(&self) -> Option<String> {
        self.world.visit().lease.state.clone()
    }

    async fn save_state(&self, text: &str) -> Result<(), ApiError> {
        let mut state = reach(&self.world).await?;
        if !self.may_write() {
            return Err(ApiError::Fenced);
        }
        state.lease.state = Some(text.into());
        Ok(())
    }

    async fn release(&self) {
        let mut state = self.world.visit();
        let (now, released) = (state.kube.now, state.kube.api_up);
        state.lease.withdraw(now, released);
    }
}
