//! Bringing the cluster to the state in which a scenario begins.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Result, bail};
use k8s_openapi::api::core::v1::{Node, PersistentVolumeClaim, Pod};
use kube::{Api, ResourceExt, api::ListParams};
use plimsoll_control_plane::wait_for;
use plimsoll_fake_asg::Kubelet;
use plimsoll_fake_kubelet::Fleet;
use plimsoll_scenario::{Manifest, Scenario, WorkloadName};
use tokio::time::{Instant, sleep};

use super::{Background, aws::Aws, objects::Objects};

const LIMIT: Duration = Duration::from_secs(90);
/// Longer than the scheduler's first backoff.
const QUIET: Duration = Duration::from_secs(2);

struct Nodes {
    aws: Aws,
    /// Those that the scenario gives as manifests.
    given: Vec<String>,
}

impl Fleet for Nodes {
    fn kubelets(&self) -> Vec<Kubelet> {
        self.aws.kubelets()
    }

    fn adopted(&self) -> Vec<String> {
        self.given.clone()
    }
}

/// Placed pods are made and bound before any node exists, so that the scheduler cannot get to
/// them first. The others are made once all nodes do, so that it has the whole choice.
pub(super) async fn populate(
    scenario: &Scenario,
    objects: &Objects,
    aws: &Aws,
    background: &mut Background,
) -> Result<()> {
    let is_node = |manifest: &&Manifest| manifest.kind() == "Node";
    let is_unplaced = |manifest: &&Manifest| {
        manifest.kind() != "DaemonSet"
            && manifest
                .workload()
                .is_some_and(|name| !scenario.placement.contains_key(&name))
    };
    objects
        .apply(
            scenario
                .objects
                .iter()
                .filter(|it| !is_node(it) && !is_unplaced(it)),
        )
        .await?;
    for (workload, counts) in &scenario.placement {
        place(objects, workload, counts).await?;
    }

    objects
        .apply(scenario.objects.iter().filter(is_node))
        .await?;
    let given = scenario
        .manifests()
        .filter(is_node)
        .map(|it| it.reference().name)
        .collect();
    let kubelet = plimsoll_fake_kubelet::run(
        objects.client.clone(),
        Nodes {
            aws: aws.clone(),
            given,
        },
    );
    background.spawn(async { match kubelet.await {} });
    wait_for("the first nodes to be open", LIMIT, || {
        nodes_are_open(objects, aws)
    })
    .await?;
    wait_for("the first claims to be bound", LIMIT, || {
        claims_are_bound(objects)
    })
    .await?;

    objects
        .apply(scenario.objects.iter().filter(is_unplaced))
        .await?;
    settle(objects).await
}

async fn place(
    objects: &Objects,
    workload: &WorkloadName,
    counts: &BTreeMap<String, u32>,
) -> Result<()> {
    let mut nodes: Vec<_> = counts
        .iter()
        .flat_map(|(node, count)| vec![node; *count as usize])
        .collect();
    nodes.reverse();
    while !nodes.is_empty() {
        let what = format!("a pod of {workload} to place");
        let unbound = wait_for(&what, LIMIT, || async {
            let mut pods = objects.pods_of(workload).await?;
            pods.retain(|pod| node_of(pod).is_none());
            Ok(Some(pods).filter(|pods| !pods.is_empty()))
        });
        for (pod, node) in unbound
            .await?
            .iter()
            .zip(std::iter::from_fn(|| nodes.pop()))
        {
            objects.bind(pod, node).await?;
        }
    }
    Ok(())
}

fn node_of(pod: &Pod) -> Option<&String> {
    pod.spec.as_ref()?.node_name.as_ref()
}

async fn nodes_are_open(objects: &Objects, aws: &Aws) -> Result<Option<()>> {
    let nodes = Api::<Node>::all(objects.client.clone())
        .list(&ListParams::default())
        .await?;
    let is_open = |node: &Node| {
        let mut taints = node
            .spec
            .iter()
            .flat_map(|spec| spec.taints.iter().flatten());
        taints.all(|taint| taint.key != "node.kubernetes.io/not-ready")
    };
    let open = |name: &str| {
        nodes
            .iter()
            .any(|node| node.name_any() == name && is_open(node))
    };
    Ok(aws
        .kubelets()
        .iter()
        .all(|it| !it.is_running() || open(it.node_name()))
        .then_some(()))
}

async fn claims_are_bound(objects: &Objects) -> Result<Option<()>> {
    let api = Api::<PersistentVolumeClaim>::all(objects.client.clone());
    let waits = |claim: &PersistentVolumeClaim| {
        claim
            .spec
            .as_ref()
            .is_some_and(|spec| spec.volume_name.is_some())
            && claim
                .status
                .as_ref()
                .and_then(|status| status.phase.as_deref())
                != Some("Bound")
    };
    Ok((!api.list(&ListParams::default()).await?.iter().any(waits)).then_some(()))
}

/// Waits until the scheduler has judged every pod, and the pods have stopped changing.
async fn settle(objects: &Objects) -> Result<()> {
    let api = Api::<Pod>::all(objects.client.clone());
    let (start, mut last, mut since) = (Instant::now(), Vec::new(), Instant::now());
    while start.elapsed() < LIMIT {
        let pods = api.list(&ListParams::default()).await?;
        let judged = pods.iter().all(|pod| {
            pod.status
                .as_ref()
                .is_some_and(|status| status.conditions.is_some())
        });
        let summary = |pod: &Pod| {
            (
                pod.uid(),
                node_of(pod).cloned(),
                pod.status.clone().map(|it| it.phase),
            )
        };
        let now: Vec<_> = pods.iter().map(summary).collect();
        if !judged || now != last {
            (last, since) = (now, Instant::now());
        } else if since.elapsed() >= QUIET {
            return Ok(());
        }
        sleep(QUIET / 4).await;
    }
    bail!(
        "the first pods were still changing after {} seconds",
        LIMIT.as_secs()
    )
}
