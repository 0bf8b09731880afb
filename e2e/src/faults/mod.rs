//! `cargo xtask faults`: drills that put the built binary through trouble on a local control plane.
//!
//! A scenario says what the cluster and the cloud do. A drill reaches what a scenario cannot: roles,
//! several replicas, signals and the network. Each has a control plane and a fake AWS of its own, and
//! runs with the default lease timings.

mod credentials;
mod drains;
mod leadership;
mod misled;
mod outages;
mod permissions;
mod relay;
mod replica;
mod site;
mod stale_proxy;
mod workloads;

use std::{
    fs,
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::ValueEnum;
use futures::{FutureExt, StreamExt, future::LocalBoxFuture, stream};
use plimsoll_control_plane::tools::Toolset;

use self::site::Site;
use crate::{
    replay::Outcome,
    suite::{Evidence, beside_harness, report},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// [default: all]
    drills: Vec<Drill>,
    /// How many run at once
    #[arg(long, default_value = "4")]
    jobs: NonZeroUsize,
    /// Keep the logs of drills that pass
    #[arg(long)]
    keep: bool,
    /// Where junit.xml and the logs go, in a folder named faults [default: target/e2e]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
}

/// The longest come first.
#[derive(Clone, Copy, Debug, ValueEnum)]
enum Drill {
    /// AWS is down for a minute and then throttles every call for another
    AwsDown,
    /// The API server is down at the start, and again during a scale-up
    ApiServerDown,
    /// The watch of Nodes stays open and delivers nothing, while a new node takes a pod
    StaleWatch,
    /// The machine's clock is ahead through a drain, and jumps while an instance boots
    WrongClock,
    /// The token is revoked, and the kubeconfig later rewritten with a new one
    RevokedCredentials,
    /// The leader is paused, and later cut off, while it has a reason to buy
    StaleLeader,
    /// The Lease passes to and from a client-go program, as in a rollout and a rollback
    Handover,
    /// The leader is killed in the middle of a drain
    KilledInDrain,
    /// Every open connection to the API server goes silent
    DeadConnections,
    /// Discovery matches a group of another cluster
    ForeignGroup,
    /// Required permissions are missing, and are then granted
    MissingPermissions,
    /// The leader is killed just after it has bought
    KilledInScaleUp,
    /// The cluster changes while the watches are cut, and they have expired when they come back
    ExpiredWatches,
    /// A whole cycle under Cluster Autoscaler 1.18's role
    OldRole,
    /// A whole cycle under the role of Cluster Autoscaler's chart
    ChartRole,
    /// What the API server really answers to evictions and long lists
    ApiAnswers,
}

impl Drill {
    fn name(self) -> String {
        self.to_possible_value()
            .map(|value| value.get_name().into())
            .unwrap_or_default()
    }

    fn play(self, site: &mut Site) -> LocalBoxFuture<'_, Result<()>> {
        match self {
            Self::AwsDown => outages::aws_down(site).boxed_local(),
            Self::ApiServerDown => outages::api_server_down(site).boxed_local(),
            Self::StaleWatch => misled::stale_watch(site).boxed_local(),
            Self::WrongClock => misled::wrong_clock(site).boxed_local(),
            Self::ForeignGroup => misled::foreign_group(site).boxed_local(),
            Self::RevokedCredentials => credentials::revoked(site).boxed_local(),
            Self::StaleLeader => leadership::stale_leader(site).boxed_local(),
            Self::Handover => leadership::handover(site).boxed_local(),
            Self::KilledInDrain => drains::killed_in_drain(site).boxed_local(),
            Self::DeadConnections => outages::dead_connections(site).boxed_local(),
            Self::MissingPermissions => permissions::missing(site).boxed_local(),
            Self::KilledInScaleUp => leadership::killed_in_scale_up(site).boxed_local(),
            Self::ExpiredWatches => outages::expired_watches(site).boxed_local(),
            Self::OldRole => permissions::old_role(site).boxed_local(),
            Self::ChartRole => permissions::chart_role(site).boxed_local(),
            Self::ApiAnswers => drains::api_answers(site).boxed_local(),
        }
    }

    async fn attempt(self, folder: &Path) -> Result<Outcome> {
        let more_groups = match self {
            Self::ForeignGroup => misled::FOREIGN_GROUP,
            _ => "",
        };
        let mut site = Site::new(beside_harness("plimsoll")?, folder, more_groups).await?;
        let played = self.play(&mut site).await.and_then(|()| site.check());
        let mut failures: Vec<_> = played
            .err()
            .iter()
            .map(|error| format!("{error:#}"))
            .collect();
        if !failures.is_empty() {
            let saved = site.save_evidence().await;
            failures.extend(
                saved
                    .err()
                    .map(|error| format!("not all evidence was saved: {error:#}")),
            );
        }
        Ok(Outcome {
            failures,
            served_by: "fake",
        })
    }
}

/// Runs the drills, and returns whether all passed.
pub async fn run(args: Args) -> Result<bool> {
    Toolset::ControlPlane.install().await?;
    let folder = args
        .output
        .unwrap_or(beside_harness("../e2e")?)
        .join("faults");
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let evidence = Evidence {
        root: folder.canonicalize()?,
        keep_passed: args.keep,
    };
    let drills = if args.drills.is_empty() {
        Drill::value_variants()
    } else {
        &args.drills
    };
    let plays = drills.iter().map(|drill| {
        evidence.record(drill.name(), async |folder| {
            drill.attempt(folder).boxed_local().await
        })
    });
    let mut rows: Vec<_> = stream::iter(plays)
        .buffer_unordered(args.jobs.get())
        .collect()
        .await;
    rows.sort_by(|a, b| a.name.cmp(&b.name));
    report("faults", &rows, &evidence)
}
