//! Asks the real kube-scheduler and the simulator the same questions, and compares the answers.
//!
//! A *case* is one pod tried against every node of one small cluster. Many cases share a cluster,
//! since loading one costs more than asking about a pod.

mod api;
mod coverage;
mod generate;
mod oracle;
mod record;
mod shrink;
mod simulate;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use plimsoll_control_plane::tools::OLDER_VERSIONS;
use serde_json::Value;

use self::{
    coverage::Coverage,
    oracle::Oracle,
    record::Record,
    simulate::{Disagreement, disagreements},
};

/// The minor version of the control plane that the rigs run.
const NEWEST: u32 = 34;
const CASES_PER_CLUSTER: u32 = 50;
/// Shrinking takes a minute or so, and further disagreements usually have the same cause.
const MOST_DISAGREEMENTS: usize = 3;
const RECORDS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/difftest");

#[derive(Debug, clap::Args)]
pub struct Args {
    /// How many pods to ask about. Each is judged on every node of its cluster.
    #[arg(long, default_value_t = 2000, value_parser = clap::value_parser!(u32).range(1..))]
    cases: u32,
    /// The same seed gives the same cases.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Give every pod resource claims, and every cluster devices.
    #[arg(long, conflicts_with = "kubernetes")]
    claims: bool,
    /// With --claims: devices that several claims share, by capacity.
    #[arg(long, requires = "claims")]
    shared_devices: bool,
    /// The release of Kubernetes to ask, from 1.30 to 1.34.
    #[arg(long, value_name = "VERSION", default_value = "1.34", value_parser = minor_version)]
    kubernetes: u32,
    /// Print every disagreement, and shrink none.
    #[arg(long)]
    no_shrink: bool,
    /// Write every cluster, with the scheduler's answers, into this folder.
    #[arg(long, value_name = "FOLDER")]
    record: Option<PathBuf>,
    /// Only check the simulator against the answers recorded in this folder.
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["cases", "seed", "record", "claims", "kubernetes"])]
    replay: Option<PathBuf>,
}

fn minor_version(text: &str) -> Result<u32, &'static str> {
    let minor = text.strip_prefix("1.").and_then(|it| it.parse().ok());
    let is_known = |minor: &u32| *minor == NEWEST || OLDER_VERSIONS.iter().any(|it| it.0 == *minor);
    minor.filter(is_known).ok_or("expected one of 1.30 to 1.34")
}

/// The control plane that is asked.
#[derive(Clone, Copy, PartialEq)]
struct Server {
    minor: u32,
    /// Whether the feature gates of DRA are on.
    claims: bool,
    /// Whether `DRAConsumableCapacity` is among them.
    shared_devices: bool,
}

/// The objects of a cluster, and the pods to try on it.
#[derive(Clone, Debug, PartialEq)]
struct Question {
    minor: u32,
    objects: Vec<Value>,
    probes: Vec<Value>,
}

impl Question {
    fn server(&self) -> Server {
        let text = Value::from(self.objects.clone()).to_string();
        let signs = [
            "allowMultipleAllocations",
            "distinctAttribute",
            r#""capacity":{"requests""#,
        ];
        Server {
            shared_devices: signs.iter().any(|sign| text.contains(sign)),
            minor: self.minor,
            claims: self
                .objects
                .iter()
                .any(|it| it["apiVersion"] == "resource.k8s.io/v1"),
        }
    }

    fn about(&self, probe: usize) -> Self {
        Self {
            minor: self.minor,
            objects: self.objects.clone(),
            probes: vec![self.probes[probe].clone()],
        }
    }
}

/// Returns whether the two agreed on everything.
pub async fn run(args: Args) -> Result<bool> {
    if let Some(folder) = &args.replay {
        let failures = replay(folder)?;
        failures.iter().for_each(|failure| println!("{failure}"));
        println!("{} disagreements with the recorded answers", failures.len());
        return Ok(failures.is_empty());
    }
    let server = Server {
        minor: args.kubernetes,
        claims: args.claims,
        shared_devices: args.shared_devices,
    };
    let mut oracle = Oracle::start(server).await?;
    let stale = recheck(&mut oracle, server, Path::new(RECORDS)).await?;
    let (mut coverage, mut found, mut unshrunk) = (Coverage::default(), 0, 0);
    coverage.claims = args.claims;
    let mut seeds = fastrand::Rng::with_seed(args.seed);
    for (index, first) in (0..args.cases)
        .step_by(CASES_PER_CLUSTER as usize)
        .enumerate()
    {
        let batch = generate::batch(
            seeds.fork(),
            CASES_PER_CLUSTER.min(args.cases - first),
            server,
        );
        let label = match server {
            Server {
                shared_devices: true,
                ..
            } => format!("shared-seed-{}-cluster-{index}", args.seed),
            Server { claims: true, .. } => format!("claims-seed-{}-cluster-{index}", args.seed),
            Server { minor: NEWEST, .. } => format!("seed-{}-cluster-{index}", args.seed),
            Server { minor, .. } => format!("v1-{minor}-seed-{}-cluster-{index}", args.seed),
        };
        let reply = ask_until_settled(&mut oracle, &batch.question, &mut coverage)
            .await
            .with_context(|| label.clone())?;
        if let Some(folder) = &args.record {
            reply
                .stored_record()
                .write(&folder.join(format!("{label}.yaml")))?;
        }
        coverage.add(&batch.features, &reply)?;
        let disagreements = reply.disagreements()?;
        if args.no_shrink {
            for disagreement in &disagreements {
                println!("{label}: {disagreement}");
            }
            unshrunk += disagreements.len();
        } else if let Some(disagreement) = disagreements.into_iter().next() {
            report(&mut oracle, &batch.question, &disagreement, &label).await?;
            found += 1;
        }
        if found == MOST_DISAGREEMENTS {
            break;
        }
        if index % 20 == 19 {
            eprintln!("{} of {} cases", coverage.cases, args.cases);
        }
    }
    println!("{coverage}");
    Ok(stale == 0 && found + unshrunk == 0)
}

/// The scheduler watches each kind of object separately, and cannot be asked whether it has caught
/// up. So a disagreement counts only if it comes again when the scheduler is given longer.
async fn ask_until_settled(
    oracle: &mut Oracle,
    question: &Question,
    coverage: &mut Coverage,
) -> Result<oracle::Reply> {
    let reply = oracle.ask(question, oracle::Pace::Quick).await?;
    if reply.disagreements()?.is_empty() {
        return Ok(reply);
    }
    coverage.asked_again += 1;
    oracle.ask(question, oracle::Pace::Patient).await
}

async fn report(
    oracle: &mut Oracle,
    question: &Question,
    disagreement: &Disagreement,
    label: &str,
) -> Result<()> {
    eprintln!("{label}: {disagreement}\nshrinking it");
    let smallest = shrink::shrink(oracle, question.about(disagreement.probe)).await?;
    let Some(record) = smallest else {
        println!("{label}: {disagreement} (only beside the other pods, so no file was written)");
        return Ok(());
    };
    let path = Path::new(RECORDS).join(format!("{label}.yaml"));
    record.write(&path)?;
    println!("{}: {}", path.display(), record.about);
    Ok(())
}

/// Asks again what was recorded from such a server. Returns how many answers have changed.
async fn recheck(oracle: &mut Oracle, server: Server, folder: &Path) -> Result<usize> {
    let mut changed = 0;
    for path in files(folder)? {
        let record = Record::read(&path)?;
        if record.question().server() != server {
            continue;
        }
        let reply = oracle.ask(&record.question(), oracle::Pace::Patient).await;
        let reply = reply.with_context(|| path.display().to_string())?;
        for (probe, answer) in record.probes.iter().zip(&reply.answers) {
            if probe.fits != answer.fits {
                let (pod, recorded) = (api::name(&probe.pod), &probe.fits);
                println!(
                    "{}: {pod} is recorded to fit {recorded:?}, but the scheduler says: {}",
                    path.display(),
                    answer.message
                );
                changed += 1;
            }
        }
    }
    Ok(changed)
}

fn replay(folder: &Path) -> Result<Vec<String>> {
    let mut failures = Vec::new();
    for path in files(folder)? {
        let record = Record::read(&path)?;
        let found = disagreements(&record.question(), &record.answers())
            .with_context(|| path.display().to_string())?;
        failures.extend(
            found
                .iter()
                .map(|disagreement| format!("{}: {disagreement}", path.display())),
        );
    }
    Ok(failures)
}

fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries =
        fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut files = entries
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    files.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "yaml")
    });
    anyhow::ensure!(
        !files.is_empty(),
        "{} holds no .yaml file",
        folder.display()
    );
    files.sort();
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_simulator_gives_the_recorded_answers() {
        assert_eq!(replay(Path::new(RECORDS)).unwrap(), Vec::<String>::new());
    }

    #[test]
    fn a_seed_always_gives_the_same_cases() {
        for claims in [false, true] {
            let server = Server {
                minor: NEWEST,
                claims,
                shared_devices: false,
            };
            let question =
                |seed| generate::batch(fastrand::Rng::with_seed(seed), 20, server).question;
            assert_eq!(question(7), question(7));
            assert_ne!(question(7), question(8));
        }
    }

    #[test]
    fn a_wrong_answer_is_a_disagreement() {
        let record = Record::read(&files(Path::new(RECORDS)).unwrap()[0]).unwrap();
        let mut answers = record.answers();
        let probe = answers
            .iter()
            .position(|answer| !answer.fits.is_empty())
            .unwrap();
        answers[probe].fits.pop_first();
        let found = disagreements(&record.question(), &answers).unwrap();
        assert_eq!(
            found.iter().map(|each| each.probe).collect::<Vec<_>>(),
            [probe]
        );
    }
}
