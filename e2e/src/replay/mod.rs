//! Plays one scenario on a real cluster, in real time, and judges what happened.

mod aws;
pub mod emulated;
mod extensions;
mod objects;
mod recorder;
mod setup;
mod timeline;

use std::{fmt::Write, fs, path::Path};

use anyhow::{Context, Result};
use jiff::Timestamp;
use plimsoll_scenario::{History, Scenario, judge};
use tokio::{net::TcpListener, task::JoinSet};

use self::{aws::Aws, objects::Objects, recorder::Recorder, timeline::Player};
use crate::stage::{Launch, Stage};

/// How a scenario that could be played turned out.
#[derive(Debug)]
pub struct Outcome {
    /// Empty if it passed.
    pub failures: Vec<String>,
    /// What stood in for AWS.
    pub served_by: &'static str,
}

/// Everything that runs beside the timeline. Dropping it stops them all.
type Background = JoinSet<()>;

/// Writes the timeline and the cloud's journal into `artifacts`, whatever the outcome.
pub async fn play(scenario: &Scenario, stage: &mut dyn Stage, artifacts: &Path) -> Result<Outcome> {
    let mut background = Background::new();
    let origin = Timestamp::now();
    let history = History::new(scenario, origin)?;
    let emulator = stage.emulator().filter(|_| scenario.emulator);
    // Boxed, because the SDK's futures nest too deeply for the compiler to lay them out in place.
    let aws = Box::pin(Aws::start(scenario, origin, emulator)).await?;
    let listener = TcpListener::bind((stage.host_address(), 0)).await;
    let listener = listener.context("cannot listen for Plimsoll's calls to AWS")?;
    let launch = Launch {
        flags: scenario.command_line(),
        region: scenario.aws.region.clone(),
        aws_endpoint: format!("http://{}", listener.local_addr()?),
    };
    background.spawn(aws.clone().serve(listener));

    let objects = Objects::new(stage.client());
    extensions::define_custom_resources(scenario, &objects).await?;
    for driver in &scenario.dra_drivers {
        background.spawn(extensions::dra_driver(driver.clone(), &objects, &aws)?);
    }
    setup::populate(scenario, &objects, &aws, &mut background).await?;
    let recorder =
        Recorder::start(scenario, history, stage.client(), &aws, &mut background).await?;
    let played = Player {
        stage,
        launch,
        objects,
        aws: &aws,
        recorder: &recorder,
    }
    .play(&scenario.timeline)
    .await;

    let (verdict, timeline) =
        recorder.with(|history, now| (judge(scenario, history, now), history.timeline()));
    save(&artifacts.join("timeline.txt"), timeline)?;
    let journal: Result<Vec<_>, _> = aws
        .journal_from(0)
        .iter()
        .map(serde_json::to_string)
        .collect();
    save(&artifacts.join("cloud-calls.jsonl"), journal?)?;
    played?;
    let failures = verdict.failures.iter().map(ToString::to_string).collect();
    Ok(Outcome {
        failures,
        served_by: aws.name(),
    })
}

fn save(path: &Path, lines: Vec<impl std::fmt::Display>) -> Result<()> {
    let mut text = String::new();
    lines.iter().try_for_each(|line| writeln!(text, "{line}"))?;
    fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}
