//! The loads, and what is measured under each.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use plimsoll_fake_asg::{CloudEvent, Entry, Fact};
use serde_json::json;
use tokio::time::sleep;

use super::{
    Args, moving,
    objects::{self, Constraint, PENDING},
    process::{Process, Program},
    rig::{Answer, Rig, Session, Size, group_name},
    table::Column,
};

const SMALL: Size = Size {
    nodes: 6,
    groups: 3,
    unlike: false,
};
pub const ANSWER_LIMIT: Duration = Duration::from_secs(180);
/// Listing 150,000 pods takes the API server minutes.
const LIST_LIMIT: Duration = Duration::from_mins(30);
/// More than half a node, so that each such pod needs one.
const LARGE_POD: i64 = 12_000;
const CHURN_BATCH: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Experiment {
    /// In a small cluster: the time to answer one pod, and to fall back when a launch fails
    Reaction,
    /// In a small cluster: memory while pods come and go
    Churn,
    /// Memory and CPU while pods that all differ come and go, and then beside 3,000 stuck ones
    Moving,
    /// Peak memory at a cold start with 1,000 more pods that carry 200 KB of annotations
    LargePods,
    /// A cold start under a CPU limit of 100m; needs root
    Throttled,
    /// Memory, CPU and AWS calls while nothing happens
    Steady,
    /// Peak memory when every watch must list again
    Relist,
    /// CPU to answer thousands of pending pods
    Bursts,
}

/// Splits sorted experiments by the process that serves them. The last three share a cold start.
pub fn sessions(experiments: &[Experiment]) -> impl Iterator<Item = &[Experiment]> {
    experiments.chunk_by(|earlier, _| *earlier >= Experiment::Steady)
}

pub async fn run(
    experiments: &[Experiment],
    args: &Args,
    rig: &mut Rig,
    program: &Program,
    figures: &mut Column<'_>,
) -> Result<()> {
    let large = Size {
        nodes: args.nodes,
        groups: args.groups,
        unlike: matches!(experiments, [Experiment::Moving | Experiment::LargePods]),
    };
    match experiments {
        [Experiment::Reaction] => reaction(&mut rig.session(SMALL).await?, program, figures).await,
        [Experiment::Churn] => {
            churn(
                &mut rig.session(SMALL).await?,
                program,
                args.churn_pods as usize,
                figures,
            )
            .await
        }
        [Experiment::Moving] => {
            let session = &mut rig.session(large).await?;
            let process = &mut cold_start(session, program, "unlike pods: ", figures).await?;
            moving::run(session, process, args.pods_a_second as usize, figures).await
        }
        [Experiment::LargePods] => {
            let session = &mut rig.session(large).await?;
            for pod in objects::annotated(1000, &session.nodes) {
                session.rig.etcd.put([pod]).await?;
            }
            (cold_start(session, program, "large pods: ", figures).await).map(drop)
        }
        [Experiment::Throttled] => {
            throttled(&mut rig.session(large).await?, program, figures).await
        }
        _ => {
            let session = &mut rig.session(large).await?;
            let process = &mut cold_start(session, program, "", figures).await?;
            if experiments.contains(&Experiment::Steady) {
                steady(session, process, figures).await?;
            }
            if experiments.contains(&Experiment::Relist) {
                relist(session, process, figures).await?;
            }
            if experiments.contains(&Experiment::Bursts) {
                bursts(session, process, figures).await?;
            }
            Ok(())
        }
    }
}

pub async fn add_large_pod(session: &Session<'_>, name: &str) -> Result<()> {
    session
        .rig
        .etcd
        .put(objects::pending(name, 1, LARGE_POD, Constraint::None))
        .await
}

async fn reaction(
    session: &mut Session<'_>,
    program: &Program,
    figures: &mut Column<'_>,
) -> Result<()> {
    let preferred = group_name(0);
    session
        .rig
        .etcd
        .put([objects::priorities(&preferred)])
        .await?;
    add_large_pod(session, "warm-up").await?;
    let process = &mut session.start(program, &["--expander=priority,least-waste"], None)?;
    session.await_purchase(process, 1, ANSWER_LIMIT).await?;
    let mut delays = Vec::new();
    for sample in 0..7 {
        // Out of step with any fixed scan interval.
        sleep(Duration::from_millis(370 * sample)).await;
        let marked = session.cloud.now();
        add_large_pod(session, &format!("sample-{sample}")).await?;
        let answer = session.await_purchase(process, 1, ANSWER_LIMIT).await?;
        delays.push(answer.writes[0].1.duration_since(marked).as_secs_f64());
    }
    delays.sort_by(f64::total_cmp);
    figures.put(
        "one pod marked unschedulable to the resize, median of 7, s",
        delays[delays.len() / 2],
    );

    let shortage: CloudEvent = serde_json::from_value(json!({"noCapacity": {"group": preferred}}))?;
    session.cloud.apply(&shortage)?;
    add_large_pod(session, "refused").await?;
    let answer = session.await_purchase(process, 2, ANSWER_LIMIT).await?;
    let (_, fell_back) = answer
        .writes
        .iter()
        .find(|(group, _)| *group != preferred)
        .context("no other group was tried")?;
    let journal = session.cloud.journal_from(0);
    let failure = journal
        .iter()
        .find(|entry| matches!(entry.fact, Fact::LaunchFailed { .. }))
        .context("no launch failed")?;
    figures.put(
        "a launch fails to the resize of another group, s",
        fell_back.duration_since(failure.at).as_secs_f64(),
    );
    Ok(())
}

async fn cold_start(
    session: &mut Session<'_>,
    program: &Program,
    load: &str,
    figures: &mut Column<'_>,
) -> Result<Process> {
    add_large_pod(session, "first").await?;
    let mut process = session.start(program, &[], None)?;
    let answer = session.await_purchase(&mut process, 1, LIST_LIMIT).await?;
    figures.put(
        &format!("{load}cold start to first resize, CPU s"),
        answer.cpu_seconds,
    );
    figures.put(
        &format!("{load}peak memory after the cold start, MiB"),
        process.peak_mib()?,
    );
    session.settle().await?;
    Ok(process)
}

async fn steady(
    session: &mut Session<'_>,
    process: &mut Process,
    figures: &mut Column<'_>,
) -> Result<()> {
    // Long enough for the reads that follow a purchase to end.
    sleep(Duration::from_secs(75)).await;
    session.news();
    let before = process.cpu_seconds()?;
    sleep(Duration::from_mins(1)).await;
    process.check()?;
    figures.put("idle CPU per minute, s", process.cpu_seconds()? - before);
    let action = |entry: Entry| match entry.fact {
        Fact::Call { action, .. } => Some(action),
        _ => None,
    };
    let calls: Vec<_> = session.news().into_iter().filter_map(action).collect();
    eprintln!("idle calls: {}", calls.join(", "));
    figures.put("idle AWS calls per minute", calls.len() as f64);
    figures.put("steady resident memory, MiB", process.resident_mib()?);
    Ok(())
}

/// The pods come while the API server is down and history is forgotten, so only a list can show them.
async fn relist(
    session: &mut Session<'_>,
    process: &mut Process,
    figures: &mut Column<'_>,
) -> Result<()> {
    session.rig.plane.stop_api_server();
    // The node bought at the cold start takes one.
    session
        .rig
        .etcd
        .put(objects::pending("relisted", 2, LARGE_POD, Constraint::None))
        .await?;
    session.rig.etcd.compact().await?;
    session.rig.plane.start_api_server().await?;
    session.await_purchase(process, 1, LIST_LIMIT).await?;
    figures.put("peak memory after a relist, MiB", process.peak_mib()?);
    session.settle().await
}

/// Each burst's pods stay pending, and its nodes on their way, during the later ones.
async fn bursts(
    session: &mut Session<'_>,
    process: &mut Process,
    figures: &mut Column<'_>,
) -> Result<()> {
    // A node holds 31 of these pods, and the nodes that were bought before may take some.
    for (app, what, pods, constraint, fewest_nodes) in [
        ("plain", "3,000 plain pods", 3000, Constraint::None, 94),
        (
            "spread",
            "1,000 pods with zone spread",
            1000,
            Constraint::ZoneSpread,
            30,
        ),
        (
            "apart",
            "1,000 pods with hostname anti-affinity",
            1000,
            Constraint::OnePerHost,
            860,
        ),
    ] {
        let before = process.cpu_seconds()?;
        session
            .rig
            .etcd
            .put(objects::pending(app, pods, 500, constraint))
            .await?;
        let answer = session
            .await_purchase(process, fewest_nodes, ANSWER_LIMIT)
            .await
            .context(what)?;
        figures.put(&format!("{what}: CPU s"), answer.cpu_seconds - before);
        figures.put(&format!("{what}: nodes added"), answer.nodes.into());
        let writes_to = |group| {
            answer
                .writes
                .iter()
                .filter(|(written, _)| written == group)
                .count()
        };
        let most = answer
            .writes
            .iter()
            .map(|(group, _)| writes_to(group))
            .max();
        figures.put(
            &format!("{what}: most writes to a group"),
            most.unwrap_or(0) as f64,
        );
    }
    figures.put("peak memory after the bursts, MiB", process.peak_mib()?);
    Ok(())
}

async fn churn(
    session: &mut Session<'_>,
    program: &Program,
    pods: usize,
    figures: &mut Column<'_>,
) -> Result<()> {
    let process = &mut session.start(program, &[], None)?;
    let (nodes, batches) = (session.nodes.clone(), pods / CHURN_BATCH);
    let mut empty_nodes = 0;
    for batch in 1..=batches {
        session
            .rig
            .etcd
            .put(objects::transients(
                (batch - 1) * CHURN_BATCH..batch * CHURN_BATCH,
                &nodes,
            ))
            .await?;
        session.rig.etcd.clear(&format!("pods/{PENDING}")).await?;
        if batch % (batches / 10) != 0 {
            continue;
        }
        // A purchase shows that every earlier event has been taken in.
        empty_nodes += 1;
        session
            .rig
            .etcd
            .put(objects::pending(
                "marker",
                empty_nodes,
                LARGE_POD,
                Constraint::None,
            ))
            .await?;
        session.await_purchase(process, 1, LIST_LIMIT).await?;
        figures.put(
            &format!(
                "resident memory after {} pods came and went, MiB",
                batch * CHURN_BATCH
            ),
            process.resident_mib()?,
        );
        session.rig.etcd.compact().await?;
        session.settle().await?;
    }
    Ok(())
}

/// Probes as the kubelet would, until a minute after the first resize.
async fn throttled(
    session: &mut Session<'_>,
    program: &Program,
    figures: &mut Column<'_>,
) -> Result<()> {
    add_large_pod(session, "first").await?;
    let leases = kube::Api::<Lease>::namespaced(session.rig.plane.client(), "kube-system");
    let (started, process) = (
        session.cloud.now(),
        &mut session.start(program, &[], Some(100))?,
    );
    let (mut answer, mut probes, mut renewals) =
        (Answer::default(), Vec::new(), Vec::<Timestamp>::new());
    let mut deadline = Instant::now() + LIST_LIMIT;
    while Instant::now() < deadline {
        sleep(Duration::from_millis(500)).await;
        probes.push(process.is_healthy().await?);
        let lease = leases
            .get_opt("cluster-autoscaler")
            .await?
            .and_then(|lease| lease.spec);
        renewals.extend(lease.and_then(|lease| lease.renew_time).map(|time| time.0));
        if session.note_resizes(process, &mut answer)? {
            deadline = Instant::now() + Duration::from_mins(1);
        }
    }
    let (_, resized) = answer.writes.first().context("nothing was bought")?;
    ensure!(
        !renewals.is_empty() && probes.contains(&true),
        "it never held the lease, or was never healthy"
    );
    renewals.push(Timestamp::now());
    let gaps = renewals
        .windows(2)
        .map(|pair| pair[1].duration_since(pair[0]).as_secs_f64());
    let failed = probes
        .iter()
        .skip_while(|healthy| !**healthy)
        .filter(|healthy| !**healthy)
        .count();
    figures.put(
        "at 100m: cold start to first resize, s",
        resized.duration_since(started).as_secs_f64(),
    );
    figures.put(
        "at 100m: longest gap between lease renewals, s",
        gaps.fold(0.0, f64::max),
    );
    figures.put(
        "at 100m: health checks before the first success",
        probes.iter().take_while(|healthy| !**healthy).count() as f64,
    );
    figures.put("at 100m: failed health checks after that", failed as f64);
    Ok(())
}
