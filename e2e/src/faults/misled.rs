//! Drills in which Plimsoll is told something false: by a watch, by discovery or by its clock.

use std::fs;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Node;
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use plimsoll_control_plane::tools::Toolset;
use plimsoll_fake_asg::Fact;
use serde_json::json;

use super::{
    replica::{LEADING, QUICK_SCALE_DOWN, Surroundings},
    site::{PATIENCE, Site, throughout, until},
    stale_proxy::StaleProxy,
    workloads::node_of,
};

/// Its instances never show as Nodes here.
pub(super) const FOREIGN_GROUP: &str =
    "  theirs: {min: 3, max: 3, launchTemplate: {node: {neverRegisters: true}}}";
/// Less than it takes to notice a stale watch, and more than a boot.
const SHORT_PROVISION_TIME: &str = "--max-node-provision-time=15s";

async fn label_node(site: &Site, value: &str) -> Result<()> {
    let patch = json!({"metadata": {"labels": {"drill": value}}});
    Api::<Node>::all(site.client())
        .patch("general-1", &PatchParams::default(), &Patch::Merge(patch))
        .await?;
    Ok(())
}

fn expect_none_ended(site: &Site) -> Result<()> {
    let ended = site.ended();
    ensure!(ended.is_empty(), "it terminated {ended:?}");
    Ok(())
}

pub(super) async fn stale_watch(site: &Site) -> Result<()> {
    let proxy = StaleProxy::to(plimsoll_control_plane::connect(&site.kubeconfig).await?).await?;
    let surroundings = Surroundings {
        proxy: Some(proxy.address),
        ..Surroundings::default()
    };
    let flags = [SHORT_PROVISION_TIME, "--max-failing-time=10s"];
    let plimsoll = site.start_in("only", &flags, surroundings).await?;
    plimsoll.until_logged(LEADING, 1).await?;

    proxy.set_stale(true);
    site.create_large_pod("web").await?;
    site.until_running("web", 1).await?;
    plimsoll
        .until_logged("the watch of nodes was open but missed changes", 1)
        .await?;
    label_node(site, "missed").await?;
    plimsoll
        .until_it_complains_of("the watch of nodes is stale")
        .await?;
    expect_none_ended(site)?;

    proxy.set_stale(false);
    until("it to be healthy", PATIENCE, async || {
        // A change can fall between a watch and a list, so one may not be enough.
        label_node(site, &fastrand::u32(..).to_string()).await?;
        plimsoll.is_healthy().await
    })
    .await?;
    expect_none_ended(site)?;
    site.expect_purchases(&[2])
}

pub(super) async fn foreign_group(site: &Site) -> Result<()> {
    let plimsoll = site.start_leader("only", &[SHORT_PROVISION_TIME]).await?;
    throughout("nothing is terminated", 35, async || {
        Ok(site.ended().is_empty())
    })
    .await?;
    site.create_large_pod("web").await?;
    site.until_running("web", 1).await?;
    expect_none_ended(site)?;
    site.expect_purchases(&[2])?;
    plimsoll.check()?;

    let mut doctor = site.command(&["doctor"]);
    doctor.arg(format!("--kubeconfig={}", site.kubeconfig.display()));
    let output = tokio::process::Command::from(doctor).output().await?;
    let said = String::from_utf8_lossy(&output.stdout);
    ensure!(
        output.status.code() == Some(1)
            && said.contains("error: group theirs: it has 3 instances in service and no Node here")
            && !said.contains("error: group general"),
        "doctor said ({}):\n{said}",
        output.status
    );
    Ok(())
}

pub(super) async fn wrong_clock(site: &Site) -> Result<()> {
    let library = (Toolset::FakeTime.install().await?).join("../lib/faketime/libfaketimeMT.so.1");
    let offset = site.folder.join("clock-offset");
    // More than the pod's grace period, and the overtime after it.
    fs::write(&offset, "+5m")?;
    let surroundings = Surroundings {
        environment: vec![
            ("LD_PRELOAD", library.into()),
            ("FAKETIME_TIMESTAMP_FILE", offset.clone().into()),
            ("FAKETIME_CACHE_DURATION", "1".into()),
            ("DONT_FAKE_MONOTONIC", "1".into()),
        ],
        ..Surroundings::default()
    };
    site.crowd_out("web", "15s").await?;
    let plimsoll = site
        .start_in("only", &QUICK_SCALE_DOWN, surroundings)
        .await?;
    plimsoll
        .until_logged("ahead of the API server's", 1)
        .await?;

    until("a launch", PATIENCE, async || {
        Ok(site
            .facts()
            .any(|fact| matches!(fact, Fact::Launched { node, .. } if node == "general-2")))
    })
    .await?;
    // Past the provision time. The lease lapses with the jump, which shows that it took place.
    fs::write(&offset, "+45m")?;
    plimsoll.until_logged(LEADING, 2).await?;
    site.until_running("web", 1).await?;
    expect_none_ended(site)?;

    site.delete_pods("filler").await?;
    until("the removal", PATIENCE, async || {
        let ended = !site.ended().is_empty();
        let pods = site.pods("web").await?;
        ensure!(
            !(ended && pods.iter().any(|pod| node_of(pod) == Some("general-2"))),
            "the node was terminated while its pod was stopping"
        );
        Ok(ended)
    })
    .await?;
    site.expect_purchases(&[2])
}
