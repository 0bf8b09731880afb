//! Drills in which the API server, the network or AWS fails.

use anyhow::{Result, ensure};
use plimsoll_fake_asg::Fact;

use super::{
    replica::{LEADING, LOST_LEASE},
    site::{PATIENCE, Site, throughout, until},
};

const API_DOWN: &str = "is unavailable:";
const API_BACK: &str = "is available again";

pub(super) async fn api_server_down(site: &mut Site) -> Result<()> {
    site.create_crowd("web").await?;
    site.disturb("slowLaunches: {delay: 30s}")?;
    site.plane.stop_api_server();
    let plimsoll = site.start("only", &[]).await?;
    throughout("it stays healthy", 30, async || plimsoll.is_healthy().await).await?;
    plimsoll.expect_logged(API_DOWN, 1)?;
    site.expect_purchases(&[])?;

    site.plane.start_api_server().await?;
    site.until_purchases(&[3]).await?;
    site.plane.stop_api_server();
    plimsoll.until_logged(LOST_LEASE, 1).await?;
    site.plane.start_api_server().await?;
    plimsoll.until_logged(LEADING, 2).await?;
    site.until_running("web", 9).await?;
    until("it to be healthy", PATIENCE, async || {
        plimsoll.is_healthy().await
    })
    .await?;
    // Only what the role really lacks: namespaces, CSI drivers and the kinds of DRA.
    plimsoll.until_logged("not permitted", 3).await?;
    plimsoll.expect_logged("not permitted", 3)?;
    site.expect_purchases(&[3])
}

/// Election is off, so that only the watches can make it right.
pub(super) async fn expired_watches(site: &mut Site) -> Result<()> {
    let plimsoll = site.start("only", &["--leader-elect=false"]).await?;
    site.create_large_pod("old").await?;
    site.until_running("old", 1).await?;
    plimsoll.line.cut();
    plimsoll.until_logged(API_DOWN, 1).await?;

    // If it missed the deletion it would buy for three pods, and if it missed the rest for none.
    site.delete_pods("old").await?;
    site.create_pods("new", 3, "1850m").await?;
    site.until_running("new", 1).await?;
    site.until_unschedulable("new", 2).await?;
    // A new API server remembers no history to resume from.
    site.plane.start_api_server().await?;
    plimsoll.line.fix();
    site.until_purchases(&[2, 4]).await?;
    plimsoll.until_logged(API_BACK, 1).await?;
    ensure!(
        plimsoll.logged("listing again")? > 0,
        "no watch had expired"
    );
    ensure!(
        site.holder().await?.is_empty(),
        "it took the lease although election is off"
    );
    Ok(())
}

pub(super) async fn dead_connections(site: &Site) -> Result<()> {
    let plimsoll = site.start_leader("only", &[]).await?;
    site.create_large_pod("first").await?;
    site.until_running("first", 1).await?;
    ensure!(
        plimsoll.line.silence() > 10,
        "the watches do not pass through the relay"
    );
    site.create_large_pod("second").await?;
    // Well before any watch would have given up by itself.
    until("the second purchase", 25, async || {
        Ok(site.purchases().len() == 2)
    })
    .await?;
    site.until_running("second", 1).await?;
    // Whichever call meets the silence first reports it: a renewal, or the save before the purchase.
    let reports =
        plimsoll.logged(API_DOWN)? + plimsoll.logged("could not save state on the Lease")?;
    ensure!(
        matches!(reports, 1..=3),
        "the silence was logged {reports} times"
    );
    plimsoll.expect_logged(LOST_LEASE, 0)?;
    site.expect_purchases(&[2, 3])
}

pub(super) async fn aws_down(site: &Site) -> Result<()> {
    let calls = || {
        site.facts()
            .filter(|fact| matches!(fact, Fact::Call { .. }))
            .count()
    };
    let plimsoll = site.start_leader("only", &[]).await?;
    site.create_large_pod("first").await?;
    site.until_running("first", 1).await?;
    site.disturb("outage: {for: 60s}")?;
    site.disturb("throttle: {perSecond: 0, burst: 0}")?;
    let (calls_before, warnings_before) = (calls(), plimsoll.warnings()?);
    site.create_large_pod("second").await?;
    throughout("it stays healthy", 120, async || {
        plimsoll.is_healthy().await
    })
    .await?;
    let (calls, warnings) = (
        calls() - calls_before,
        plimsoll.warnings()? - warnings_before,
    );
    ensure!(
        (2..=120).contains(&calls),
        "it made {calls} calls in two minutes"
    );
    ensure!(
        (1..=6).contains(&warnings),
        "it logged {warnings} warnings about two faults"
    );
    plimsoll.expect_logged(LOST_LEASE, 0)?;

    site.disturb("recover: {}")?;
    site.until_running("second", 1).await?;
    site.expect_purchases(&[2, 3])
}
