//! Starting, completing and deleting the pods on fake nodes.

use std::{collections::BTreeMap, convert::Infallible, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, Preconditions},
};
use plimsoll_fake_asg::PodBehaviour;
use serde_json::json;
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep},
};

use crate::{Error, Host, Hosts, Seen, TICK, attempt_all, follow, unless_gone};

/// Lets every watcher see a node go before its pods do.
const ORPHANED_FOR: Duration = Duration::from_secs(1);

/// A pod only ever moves down this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Bound,
    Running,
    Ready,
    Finished,
    Deleted,
}

struct BoundPod {
    namespace: String,
    name: String,
    node: String,
    behaviour: PodBehaviour,
    phase: Phase,
    started: Option<Instant>,
    /// When its shutdown ends, once it is being deleted.
    stopped: Option<Instant>,
}

/// By UID.
type Pods = BTreeMap<String, BoundPod>;

/// A pod's UID, with the pod unless it is gone.
type Update = (String, Option<Pod>);

pub(crate) async fn run(client: Client, hosts: watch::Receiver<Hosts>) -> Infallible {
    let (send, updates) = mpsc::unbounded_channel();
    let watching = follow(Api::<Pod>::all(client.clone()), move |seen| {
        let (pod, present) = match seen {
            Seen::Present(pod) => (pod, true),
            Seen::Deleted(pod) => (pod, false),
            Seen::Listed => return,
        };
        if pod
            .spec
            .as_ref()
            .is_some_and(|spec| spec.node_name.is_some())
        {
            let _ = send.send((pod.uid().unwrap_or_default(), present.then(|| pod.clone())));
        }
    });
    tokio::select! {
        biased;
        never = watching => never,
        never = tend(client, hosts, updates) => never,
    }
}

async fn tend(
    client: Client,
    hosts: watch::Receiver<Hosts>,
    mut updates: mpsc::UnboundedReceiver<Update>,
) -> Infallible {
    let mut pods = Pods::new();
    loop {
        while let Ok((uid, pod)) = updates.try_recv() {
            let known = pods.remove(&uid);
            if let Some(pod) = pod {
                pods.insert(
                    uid,
                    known.unwrap_or_else(|| BoundPod::new(&pod)).updated(&pod),
                );
            }
        }
        let due = due(&mut pods, &hosts.borrow());
        advance(&client, &mut pods, due).await;
        sleep(TICK).await;
    }
}

fn due(pods: &mut Pods, hosts: &Hosts) -> BTreeMap<String, Phase> {
    let now = Instant::now();
    pods.iter_mut()
        .filter_map(|(uid, pod)| {
            let phase = pod.phase_at(now, *hosts.get(&pod.node)?);
            (phase > pod.phase).then(|| (uid.clone(), phase))
        })
        .collect()
}

async fn advance(client: &Client, pods: &mut Pods, due: BTreeMap<String, Phase>) {
    let mut calls = Vec::new();
    for (uid, phase) in &due {
        calls.push((uid.clone(), pods[uid].report(client, uid, *phase)));
    }
    for uid in attempt_all("update pod", calls).await {
        if let Some(pod) = pods.get_mut(&uid) {
            pod.phase = due[&uid];
        }
    }
}

impl BoundPod {
    fn new(pod: &Pod) -> Self {
        let annotation = |key: &str| pod.annotations().get(key).map(String::as_str);
        let behaviour = PodBehaviour::from_annotations(annotation).unwrap_or_else(|problem| {
            tracing::warn!(
                "pod {} runs as if it had no annotations: {problem}",
                pod.name_any()
            );
            PodBehaviour::default()
        });
        Self {
            namespace: pod.namespace().unwrap_or_default(),
            name: pod.name_any(),
            node: pod
                .spec
                .as_ref()
                .and_then(|spec| spec.node_name.clone())
                .unwrap_or_default(),
            behaviour,
            phase: Phase::Bound,
            started: None,
            stopped: None,
        }
    }

    fn updated(mut self, pod: &Pod) -> Self {
        let phase = pod
            .status
            .as_ref()
            .and_then(|status| status.phase.as_deref());
        if matches!(phase, Some("Succeeded" | "Failed")) {
            self.phase = self.phase.max(Phase::Finished);
        }
        let mut conditions = pod
            .status
            .iter()
            .flat_map(|status| status.conditions.iter().flatten());
        // The controller manager does this to the pods of a node that it has given up.
        if self.phase == Phase::Ready
            && conditions.any(|it| it.type_ == "Ready" && it.status == "False")
        {
            self.phase = Phase::Running;
        }
        if let Some(grace) = pod.metadata.deletion_grace_period_seconds {
            let grace = Duration::from_secs(grace.unsigned_abs());
            let stops = Instant::now() + self.behaviour.shutdown_time.min(grace);
            self.stopped = Some(self.stopped.map_or(stops, |earlier| earlier.min(stops)));
        }
        self
    }

    fn phase_at(&mut self, now: Instant, host: Host) -> Phase {
        let deleted = match host {
            Host::GoneSince(since) => Some(since + ORPHANED_FOR),
            Host::Running => self.stopped,
        };
        if let Some(deleted) = deleted {
            return if now >= deleted {
                Phase::Deleted
            } else {
                self.phase
            };
        }
        let age = now - *self.started.get_or_insert(now);
        if self
            .behaviour
            .run_time
            .is_some_and(|run_time| age >= run_time)
        {
            Phase::Finished
        } else if age >= self.behaviour.ready_after {
            Phase::Ready
        } else {
            Phase::Running
        }
    }

    async fn report(&self, client: &Client, uid: &str, phase: Phase) -> Result<(), Error> {
        let api = Api::<Pod>::namespaced(client.clone(), &self.namespace);
        if phase == Phase::Deleted {
            let same_pod = Preconditions {
                uid: Some(uid.into()),
                resource_version: None,
            };
            let at_once = DeleteParams::default()
                .grace_period(0)
                .preconditions(same_pod);
            return unless_gone(api.delete(&self.name, &at_once).await);
        }
        let now = format!("{:.0}", Timestamp::now());
        let condition = |name: &str, holds: bool| {
            let status = if holds { "True" } else { "False" };
            json!({"type": name, "status": status, "lastTransitionTime": now})
        };
        let ready = phase == Phase::Ready;
        let mut status = json!({
            "phase": if phase == Phase::Finished { "Succeeded" } else { "Running" },
            "conditions": [
                condition("PodScheduled", true),
                condition("Initialized", true),
                condition("ContainersReady", ready),
                condition("Ready", ready),
            ],
        });
        if self.phase == Phase::Bound {
            status["startTime"] = json!(now);
        }
        let patch = Patch::Strategic(json!({"metadata": {"uid": uid}, "status": status}));
        unless_gone(
            api.patch_status(&self.name, &PatchParams::default(), &patch)
                .await,
        )
    }
}
