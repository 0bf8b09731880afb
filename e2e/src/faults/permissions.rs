//! Drills of RBAC.

use anyhow::{Result, ensure};
use k8s_openapi::api::{
    core::v1::{ConfigMap, Event},
    rbac::v1::ClusterRole,
};
use kube::{Api, ResourceExt, api::ListParams};
use plimsoll_cluster::live::{ConnectOptions, Connection, Needs};
use plimsoll_model::ObjectKey;

use super::{
    replica::{QUICK_SCALE_DOWN, Replica},
    site::{NAME, PATIENCE, Site, until},
};
use crate::rig::NAMESPACE;

const STATUS: &str = "cluster-autoscaler-status";
const NOT_PERMITTED: &str = "not permitted to";

/// What Plimsoll has reported in the cluster: `Kind/Reason` for each event, and the status's version.
pub(super) async fn reported(site: &Site) -> Result<Vec<String>> {
    let ours = ListParams::default().fields(&format!("source={NAME}"));
    let events = Api::<Event>::all(site.client()).list(&ours).await?;
    let events = events.into_iter().map(|event| {
        format!(
            "{}/{}",
            event.involved_object.kind.unwrap_or_default(),
            event.reason.unwrap_or_default()
        )
    });
    let status = Api::<ConfigMap>::namespaced(site.client(), NAMESPACE)
        .get_opt(STATUS)
        .await?;
    Ok(events
        .chain(status.and_then(|status| status.resource_version()))
        .collect())
}

pub(super) async fn connect(site: &Site) -> Result<Connection> {
    let options = ConnectOptions {
        kubeconfig: Some(site.kubeconfig.clone()),
        ..ConnectOptions::default()
    };
    Ok(Connection::open(&options).await?)
}

/// What the API server says that the service account lacks.
async fn lacking(site: &Site) -> Result<Vec<String>> {
    let needs = Needs {
        lease: Some(ObjectKey::new(NAMESPACE, NAME)),
        status: Some(ObjectKey::new(NAMESPACE, STATUS)),
    };
    let problems = connect(site).await?.missing_permissions(&needs).await?;
    Ok(problems
        .into_iter()
        .map(|problem| problem.message)
        .collect())
}

pub(super) async fn old_role(site: &Site) -> Result<()> {
    let newer = ["namespaces", "csidrivers", "resourceslices"];
    let lacking = lacking(site).await?;
    ensure!(
        lacking.len() == newer.len()
            && (lacking.iter().zip(newer)).all(|(said, it)| said.contains(it)),
        "it is said to lack {lacking:?}"
    );
    let plimsoll = whole_cycle(site).await?;
    for resource in newer {
        plimsoll.expect_logged(&format!("not permitted to list and watch {resource}"), 1)?;
    }
    plimsoll.expect_logged(NOT_PERMITTED, newer.len())
}

pub(super) async fn chart_role(site: &Site) -> Result<()> {
    site.grant("chart-role.yaml").await?;
    until("nothing to be lacking", PATIENCE, async || {
        Ok(lacking(site).await?.is_empty())
    })
    .await?;
    whole_cycle(site).await?.expect_logged(NOT_PERMITTED, 0)
}

/// Uses every permission: it leads, buys, taints, evicts, terminates and reports.
async fn whole_cycle(site: &Site) -> Result<Replica> {
    site.crowd_out("web", "0s").await?;
    let flags = [&QUICK_SCALE_DOWN[..], &["--expander=priority"]].concat();
    let plimsoll = site.start_leader("only", &flags).await?;
    site.until_running("web", 1).await?;
    site.delete_pods("filler").await?;
    until("the second node to go", PATIENCE, async || {
        Ok(site.ended() == ["general-2"])
    })
    .await?;
    site.until_running("web", 1).await?;
    for event in [
        "Lease/LeaderElection",
        "Pod/TriggeredScaleUp",
        "ConfigMap/ScaledUpGroup",
        "Pod/ScaleDown",
        "Node/ScaleDown",
    ] {
        until(event, PATIENCE, async || {
            Ok(reported(site).await?.iter().any(|seen| seen == event))
        })
        .await?;
    }
    let status = Api::<ConfigMap>::namespaced(site.client(), NAMESPACE)
        .get(STATUS)
        .await?;
    ensure!(
        status.data.is_some_and(|data| data.contains_key("status")),
        "the status ConfigMap has no status"
    );
    ensure!(plimsoll.is_healthy().await?, "it failed its health check");
    site.expect_purchases(&[2])?;
    Ok(plimsoll)
}

/// Sets the role to `whole` less these verbs on these resources.
async fn withhold(site: &Site, whole: &ClusterRole, withheld: &[(&str, &str)]) -> Result<()> {
    let mut role = whole.clone();
    role.metadata.resource_version = None;
    for rule in role.rules.iter_mut().flatten() {
        for (verb, resource) in withheld {
            if rule
                .resources
                .iter()
                .flatten()
                .any(|named| named == resource)
            {
                rule.verbs.retain(|granted| granted != verb);
            }
        }
    }
    Api::all(site.client())
        .replace(NAME, &Default::default(), &role)
        .await?;
    Ok(())
}

pub(super) async fn missing(site: &Site) -> Result<()> {
    let whole = Api::<ClusterRole>::all(site.client()).get(NAME).await?;
    let withheld = [
        ("update", "nodes"),
        ("create", "events"),
        ("watch", "poddisruptionbudgets"),
        ("get", "leases"),
    ];
    withhold(site, &whole, &withheld).await?;
    site.create_large_pod("web").await?;
    let plimsoll = site.start("only", &QUICK_SCALE_DOWN).await?;
    plimsoll.until_it_complains_of("get leases").await?;
    plimsoll
        .until_it_complains_of("watch poddisruptionbudgets")
        .await?;

    withhold(site, &whole, &withheld[..3]).await?;
    until("it to lead", PATIENCE, async || {
        Ok(!site.holder().await?.is_empty())
    })
    .await?;
    site.nothing_is_bought_for(4).await?;

    withhold(site, &whole, &withheld[..2]).await?;
    site.until_running("web", 1).await?;
    site.delete_pods("web").await?;
    plimsoll.until_it_complains_of("update nodes").await?;
    ensure!(
        site.ended().is_empty(),
        "it terminated a node that it could not taint"
    );

    withhold(site, &whole, &withheld[1..2]).await?;
    until("it to be healthy without events", PATIENCE, async || {
        plimsoll.is_healthy().await
    })
    .await?;
    for (verb, resource) in withheld {
        let verb = verb.replace("watch", "list and watch");
        plimsoll.expect_logged(&format!("{NOT_PERMITTED} {verb} {resource}"), 1)?;
    }
    Ok(())
}
