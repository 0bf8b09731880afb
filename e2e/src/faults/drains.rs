//! Drills of evictions.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Node;
use kube::{Api, ResourceExt};
use plimsoll_cluster::{ApiError, ClusterApi, Unelected, live::ApiOptions};
use plimsoll_model::{NodeEdit, ObjectKey, Uid, keys};
use serde_json::json;

use super::{
    permissions::connect,
    replica::{LEADING, QUICK_SCALE_DOWN, STANDING_BY},
    site::{PATIENCE, Site, until},
    workloads::node_of,
};
use crate::rig::NAMESPACE;

const DRAINED: &str = "general-2";

pub(super) async fn killed_in_drain(site: &Site) -> Result<()> {
    // The pod is still stopping when the next leader takes over.
    site.crowd_out("web", "30s").await?;
    let leader = site.start_leader("first", &QUICK_SCALE_DOWN).await?;
    let standby = site.start("second", &QUICK_SCALE_DOWN).await?;
    standby.until_logged(STANDING_BY, 1).await?;
    site.until_running("web", 1).await?;
    site.delete_pods("filler").await?;
    until("the eviction", PATIENCE, async || {
        Ok(site
            .pods("web")
            .await?
            .iter()
            .any(|pod| pod.metadata.deletion_timestamp.is_some()))
    })
    .await?;
    drop(leader);

    let nodes = Api::<Node>::all(site.client());
    let taints = nodes
        .get(DRAINED)
        .await?
        .spec
        .and_then(|spec| spec.taints)
        .unwrap_or_default();
    ensure!(
        taints
            .iter()
            .any(|taint| taint.key == keys::TO_BE_DELETED_TAINT),
        "a pod was evicted from an untainted node"
    );
    site.until_running("web", 1).await?;
    nodes.cordon("general-1").await?;

    let is_occupied = async || {
        Ok::<_, anyhow::Error>(
            site.pods("web")
                .await?
                .iter()
                .any(|pod| node_of(pod) == Some(DRAINED)),
        )
    };
    standby.until_logged(LEADING, 1).await?;
    ensure!(
        is_occupied().await?,
        "the drain was over before the takeover, so this proves nothing"
    );
    until(
        "the next leader to finish the removal",
        PATIENCE,
        async || {
            let ended = site.ended() == [DRAINED];
            ensure!(
                !(ended && is_occupied().await?),
                "the node was terminated while its pod was stopping"
            );
            Ok(ended)
        },
    )
    .await?;
    until("the node to go", PATIENCE, async || {
        Ok(nodes.get_opt(DRAINED).await?.is_none())
    })
    .await?;
    let cordoned = nodes
        .get("general-1")
        .await?
        .spec
        .and_then(|spec| spec.unschedulable);
    ensure!(cordoned == Some(true), "a person's cordon was lifted");
    site.expect_purchases(&[2])
}

/// The scripted server of the unit tests gives the answers that were expected. These are the real ones.
pub(super) async fn api_answers(site: &Site) -> Result<()> {
    const MANY: usize = 600;
    let connection = connect(site).await?;
    let options = ApiOptions {
        status: ObjectKey::new(NAMESPACE, "unused"),
        record_duplicated_events: false,
    };
    let api = connection.api(Arc::new(Unelected::writing()), options);
    let evict = async |name: &str, uid: &str| {
        api.evict(
            &ObjectKey::new("default", name),
            &Uid(uid.into()),
            Duration::from_secs(5),
        )
        .await
    };
    site.create_pods("guarded", 1, "100m").await?;
    site.until_running("guarded", 1).await?;
    let uid = site
        .pods("guarded")
        .await?
        .pop()
        .and_then(|pod| pod.uid())
        .context("no pod")?;

    let namesake = evict("guarded-0", "that-of-an-earlier-pod").await;
    ensure!(
        namesake == Err(ApiError::Gone),
        "evicting a namesake gave {namesake:?}"
    );
    let absent = evict("absent", &uid).await;
    ensure!(
        absent == Err(ApiError::Gone),
        "evicting an absent pod gave {absent:?}"
    );
    site.create(json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"namespace": "default", "name": "guarded"},
        "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}},
    }))
    .await?;
    let guarded = evict("guarded-0", &uid).await;
    ensure!(
        matches!(guarded, Err(ApiError::BudgetRefused(_))),
        "evicting a guarded pod gave {guarded:?}"
    );
    let staying = api
        .pods_on(&"general-1".into())
        .await?
        .into_iter()
        .filter(|pod| pod.deleted.is_none())
        .count();
    ensure!(staying == 2, "{staying} pods stay on the node, not 2");
    let no_node = api.edit_node(&"absent".into(), &[NodeEdit::Cordon]).await;
    ensure!(
        no_node == Err(ApiError::Gone),
        "editing an absent node gave {no_node:?}"
    );

    let class = |index| json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": format!("c{index}")}, "provisioner": "none"});
    stream::iter(0..MANY)
        .map(Ok)
        .try_for_each_concurrent(8, |index| site.create(class(index)))
        .await?;
    let listed = connection
        .read_once(Vec::new())
        .await?
        .cluster()
        .storage_classes
        .len();
    ensure!(
        listed == MANY,
        "a list of several pages gave {listed} of {MANY} objects"
    );
    Ok(())
}
