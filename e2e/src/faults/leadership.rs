//! Drills of the Lease.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use kube::ResourceExt;
use plimsoll_model::keys;
use rustix::process::Signal;

use super::{
    permissions::reported,
    replica::{LEADING, LOST_LEASE, STANDING_BY},
    site::{PATIENCE, Site, throughout, until},
};

const LEASE_SECONDS: u64 = 15;
/// A standby looks every two seconds, and needs a moment to act.
const SLACK_SECONDS: u64 = 5;

pub(super) async fn handover(site: &Site) -> Result<()> {
    let stand_in = site.start_stand_in()?;
    until("the stand-in to lead", PATIENCE, async || {
        site.stand_in_leads().await
    })
    .await?;
    site.create_crowd("web").await?;
    let plimsoll = site.start("new", &[]).await?;
    plimsoll.until_logged(STANDING_BY, 1).await?;
    site.nothing_is_bought_for(LEASE_SECONDS + SLACK_SECONDS)
        .await?;
    ensure!(
        plimsoll.is_healthy().await?,
        "a standby failed its health check"
    );
    ensure!(
        reported(site).await?.is_empty(),
        "a standby wrote events or its status"
    );

    drop(stand_in);
    site.until_purchases(&[3]).await?;
    let _stand_in = site.start_stand_in()?;
    throughout(
        "Plimsoll keeps the lease",
        LEASE_SECONDS + SLACK_SECONDS,
        async || Ok(!site.stand_in_leads().await?),
    )
    .await?;
    site.until_running("web", 9).await?;

    plimsoll.stop().await?;
    // Without a release it would wait out the whole lease.
    until(
        "the stand-in to take the released lease",
        LEASE_SECONDS - SLACK_SECONDS,
        async || site.stand_in_leads().await,
    )
    .await?;
    site.expect_purchases(&[3])
}

pub(super) async fn killed_in_scale_up(site: &Site) -> Result<()> {
    site.create_crowd("web").await?;
    // The next leader will find the pods pending, no new instances, and the old desired capacity.
    site.disturb("slowLaunches: {delay: 30s}")?;
    site.disturb("laggingReads: {lag: 25s, for: 40s}")?;
    let leader = site
        .start_leader("first", &["--new-pod-scale-up-delay=5s"])
        .await?;
    let standby = site.start("second", &[]).await?;
    standby.until_logged(STANDING_BY, 1).await?;
    site.until_purchases(&[3]).await?;
    drop(leader);

    let killed = Instant::now();
    let lease = site.lease().await?;
    ensure!(
        lease.annotations().contains_key(keys::STATE_ANNOTATION),
        "the purchase was not recorded on the lease first"
    );
    standby.until_logged(LEADING, 1).await?;
    let took = killed.elapsed();
    ensure!(
        took < Duration::from_secs(LEASE_SECONDS + SLACK_SECONDS),
        "the takeover took {took:?}"
    );
    site.until_running("web", 9).await?;
    site.expect_purchases(&[3])
}

pub(super) async fn stale_leader(site: &Site) -> Result<()> {
    // The delay ends after the renew deadline, so the wish to buy comes when the right has gone.
    let leader = site
        .start_leader("leader", &["--new-pod-scale-up-delay=14s"])
        .await?;
    until("the first status", PATIENCE, async || {
        Ok((reported(site).await?.iter()).any(|seen| seen != "Lease/LeaderElection"))
    })
    .await?;
    let stand_in = site.start_stand_in()?;
    site.create_large_pod("first").await?;
    site.nothing_is_bought_for(1).await?;
    leader.signal(Signal::STOP)?;
    until("the stand-in to lead", PATIENCE, async || {
        site.stand_in_leads().await
    })
    .await?;
    let before = reported(site).await?;
    leader.signal(Signal::CONT)?;
    site.nothing_is_bought_for(6).await?;
    ensure!(
        reported(site).await? == before,
        "it wrote events or its status after a pause"
    );
    ensure!(
        site.stand_in_leads().await?,
        "it took back a lease that was in use"
    );
    leader.expect_logged(LOST_LEASE, 1)?;

    drop(stand_in);
    site.until_purchases(&[2]).await?;
    // Or the second pod might take the first one's node.
    site.until_running("first", 1).await?;
    site.create_large_pod("second").await?;
    site.nothing_is_bought_for(1).await?;
    leader.line.cut();
    site.nothing_is_bought_for(20).await?;
    leader.expect_logged(LOST_LEASE, 2)?;
    leader.line.fix();
    site.until_running("second", 1).await?;
    site.expect_purchases(&[2, 3])
}
