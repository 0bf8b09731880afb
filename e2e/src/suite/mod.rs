//! `cargo xtask e2e`: choose the scenarios, play each on a rig, and report.

mod args;
mod case;
mod results;
mod selection;

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use futures::{StreamExt, stream};
use plimsoll_control_plane::tools::Toolset;

pub(crate) use self::case::Evidence;
pub use self::{args::Args, selection::UsageError};
use self::{
    args::{CONTRACT, RealRig},
    case::Case,
    results::Row,
    selection::Library,
};
use crate::contract;
use crate::plugin::Plugin;
use crate::replay::Outcome;
use crate::rig::{self, Deployment, Emulator, Engine, KindCluster, LocalStage};

/// It grows and shrinks a group, which is what a drop-in replacement must be seen to do.
const DROP_IN_SCENARIO: &str = "grow-and-shrink";
/// What `--all` plays a second time on the local rig, through a plugin.
const PLUGIN_SCENARIOS: [&str; 3] = [
    "expander-flip-flop",
    "expander-flip-flop/spot-delivers-six",
    "grow-and-shrink",
];

/// Does what `args` ask, and returns whether everything passed.
pub async fn run(args: Args) -> Result<bool> {
    let cases = choose(&args)?;
    if args.list {
        if args.wants_contract() {
            println!("{CONTRACT}");
        }
        cases.iter().for_each(|case| println!("{}", case.name()));
        return Ok(true);
    }
    let rig = plimsoll_scenario::Rig::from(args.rig).to_string();
    let folder = args
        .output
        .clone()
        .unwrap_or(beside_harness("../e2e")?)
        .join(&rig);
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    // A run that ends early must not leave the last one's verdict behind.
    let _ = fs::remove_file(folder.join("junit.xml"));
    let evidence = Evidence {
        root: folder.canonicalize()?,
        keep_passed: args.keep,
    };
    let rows = match args.rig {
        RealRig::Kind => on_kind(&args, &cases, &evidence).await?,
        RealRig::Local => on_local(&args, &cases, &evidence).await?,
    };
    Ok(args.prepare || report(&rig, &rows, &evidence)?)
}

/// Prints the table, writes junit.xml, and returns whether everything passed.
pub(crate) fn report(suite: &str, rows: &[Row], evidence: &Evidence) -> Result<bool> {
    fs::write(
        evidence.root.join("junit.xml"),
        results::junit(suite, rows)?,
    )?;
    println!("\n{}", results::table(rows));
    Ok(rows.iter().all(Row::passed))
}

fn choose(args: &Args) -> Result<Vec<Case>, UsageError> {
    let needs_kind =
        args.aws_image.is_some() || args.aws_endpoint.is_some() || args.deploy != Deployment::Chart;
    if needs_kind && args.rig != RealRig::Kind {
        return Err(UsageError(
            "--aws-image, --aws-endpoint and --deploy need the kind rig".into(),
        ));
    }
    if args.externalgrpc && args.rig != RealRig::Local {
        return Err(UsageError("--externalgrpc needs --rig local".into()));
    }
    let (library, rig) = (
        Library::load(&rig::repository("e2e/scenarios"))?,
        args.rig.into(),
    );
    let scenarios = if args.all {
        library.all(rig)
    } else {
        library.select(&args.scenario_words(), rig)?
    };
    let case = |scenario, deployment| Case {
        scenario,
        deployment,
        through_plugin: args.externalgrpc,
    };
    let mut cases: Vec<_> = scenarios
        .into_iter()
        .map(|scenario| case(scenario, args.deploy))
        .collect();
    if args.has_extra_rows() {
        let main_form = library.named(DROP_IN_SCENARIO, rig)?.swap_remove(0);
        cases.push(case(main_form, Deployment::DropIn));
    }
    if args.all && args.rig == RealRig::Local {
        for name in PLUGIN_SCENARIOS {
            cases.push(Case {
                through_plugin: true,
                ..case(library.named(name, rig)?.swap_remove(0), args.deploy)
            });
        }
    }
    Ok(cases)
}

async fn on_local(args: &Args, cases: &[Case], evidence: &Evidence) -> Result<Vec<Row>> {
    Toolset::ControlPlane.install().await?;
    if args.prepare {
        return Ok(Vec::new());
    }
    let binary = beside_harness("plimsoll")?;
    let plays = cases.iter().map(|case| {
        evidence.record(case.name(), async |folder| {
            let mut stage = LocalStage::new(&binary, folder).await?;
            if case.through_plugin {
                stage.use_plugin(Plugin::prepare(&case.scenario.aws, folder)?);
            }
            case.play(stage, evidence, folder).await
        })
    });
    let mut rows: Vec<Row> = stream::iter(plays)
        .buffer_unordered(args.jobs.get())
        .collect()
        .await;
    rows.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(rows)
}

async fn on_kind(args: &Args, cases: &[Case], evidence: &Evidence) -> Result<Vec<Row>> {
    let engine = Engine::start(args.images, &evidence.root).await?;
    let emulator = match (&args.aws_endpoint, &args.aws_image) {
        (Some(endpoint), _) => Emulator::Endpoint(endpoint.clone()),
        (None, Some(image)) => Emulator::pull(&engine, image).await?,
        (None, None) => Emulator::Image(args.images.emulator(&engine).await?),
    };
    if args.prepare {
        return KindCluster::prepare(&engine, args.images)
            .await
            .map(|_| Vec::new());
    }
    let mut rows = Vec::new();
    if args.wants_contract() {
        let attempt = async |folder: &Path| compare(&engine, &emulator, folder).await;
        rows.push(evidence.record(CONTRACT.into(), attempt).await);
    }
    if cases.is_empty() {
        return Ok(rows);
    }
    let cluster = KindCluster::create(&engine, args.images, &beside_harness("plimsoll")?).await?;
    for case in cases {
        let attempt = async |folder: &Path| {
            cluster.clear().await?;
            let play = async |url: Option<&str>| {
                let stage = cluster.stage(case.deployment, url, folder);
                Box::pin(case.play(stage, evidence, folder)).await
            };
            if !case.scenario.emulator {
                return play(None).await;
            }
            let served = async |url: &str| play(Some(url)).await;
            emulator
                .lend(&engine, &case.scenario.aws, folder, served)
                .await
        };
        rows.push(evidence.record(case.name(), attempt).await);
    }
    if args.keep {
        eprintln!("\nThe cluster is still running:\n{}", cluster.keep());
    }
    Ok(rows)
}

/// Checks the fake against something that we did not write.
async fn compare(engine: &Engine, emulator: &Emulator, folder: &Path) -> Result<Outcome> {
    let failures = emulator
        .lend(engine, &contract::spec()?, folder, contract::check)
        .await?;
    Ok(Outcome {
        failures,
        served_by: "both",
    })
}

/// xtask builds the controller into the same folder as this program.
pub(crate) fn beside_harness(name: &str) -> Result<PathBuf> {
    Ok(env::current_exe()?.with_file_name(name))
}
