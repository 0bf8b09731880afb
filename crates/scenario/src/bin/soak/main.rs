//! Plays random scenarios on the virtual rig, and keeps those that break a promise or never settle.

mod generate;

use std::{
    error::Error,
    num::NonZeroUsize,
    path::PathBuf,
    process::ExitCode,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::Instant,
};

use clap::Parser;
use plimsoll_scenario::{Coverage, Scenario, load, simulate};

/// The least share of purchases, and of terminations, that must be judged with no excuse.
const LEAST_JUDGED: f64 = 0.95;
/// With fewer of either than this, a handful of excuses could decide.
const LARGE_RUN: u64 = 500;

#[derive(Parser)]
#[command(about = "Play random scenarios in virtual time and check every promise")]
struct Args {
    /// How many seeds to play
    #[arg(long, default_value_t = 500)]
    seeds: u64,
    /// The first of them
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// How many to play at once [default: one for each core]
    #[arg(long)]
    jobs: Option<NonZeroUsize>,
    /// Where failing scenarios are saved
    #[arg(long, default_value = "target/soak")]
    out: PathBuf,
    /// Pass over the seeds whose situations and flags have none of these texts
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    /// Print the timeline of every run
    #[arg(long)]
    timelines: bool,
    /// Play these files under each seed, instead of random scenarios
    files: Vec<PathBuf>,
}

#[derive(Default)]
struct Tally {
    next: AtomicU64,
    runs: AtomicU64,
    failures: AtomicU64,
    cluster_seconds: AtomicU64,
    evictions: AtomicU64,
    aws_calls: AtomicU64,
    coverage: Mutex<Coverage>,
}

fn main() -> ExitCode {
    match soak(&Args::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

/// Returns whether every run passed, and enough of what they did was judged.
fn soak(args: &Args) -> Result<bool, Box<dyn Error>> {
    let given = args
        .files
        .iter()
        .map(|file| load(file))
        .collect::<Result<Vec<_>, _>>()?
        .concat();
    let (tally, began) = (Tally::default(), Instant::now());
    let jobs = args
        .jobs
        .or(thread::available_parallelism().ok())
        .map_or(1, NonZeroUsize::get);
    thread::scope(|scope| {
        for _ in 0..jobs {
            scope.spawn(|| work(args, &given, &tally));
        }
    });
    let failures = tally.failures.load(Relaxed);
    println!(
        "{} runs, {failures} failed: {} hours of cluster time, {} evictions and {} calls to AWS in {:.1?}",
        tally.runs.load(Relaxed),
        tally.cluster_seconds.load(Relaxed) / 3600,
        tally.evictions.load(Relaxed),
        tally.aws_calls.load(Relaxed),
        began.elapsed()
    );
    let coverage = (tally.coverage.into_inner()).unwrap_or_else(PoisonError::into_inner);
    println!("{coverage}");
    // Given files may be about nothing but a fault.
    let enough = !given.is_empty() || judges_enough(&coverage);
    if !enough {
        println!("failed: less than {}% was judged", LEAST_JUDGED * 100.0);
    }
    Ok(failures == 0 && enough)
}

fn judges_enough(coverage: &Coverage) -> bool {
    coverage.purchases.min(coverage.terminations) < LARGE_RUN
        || coverage.share_judged() >= LEAST_JUDGED
}

fn work(args: &Args, given: &[Scenario], tally: &Tally) {
    while let index = tally.next.fetch_add(1, Relaxed)
        && index < args.seeds
    {
        let seed = args.first.wrapping_add(index);
        let scenarios = if given.is_empty() {
            vec![generate::scenario(seed)]
        } else {
            given.to_vec()
        };
        for mut scenario in scenarios.into_iter().filter(|it| is_wanted(it, &args.only)) {
            scenario.seed = seed;
            tally.runs.fetch_add(1, Relaxed);
            if let Err(why) = play(&scenario, args, tally) {
                tally.failures.fetch_add(1, Relaxed);
                let saved =
                    save(&scenario, args).unwrap_or_else(|error| format!("not saved: {error}"));
                println!("seed {seed} failed ({saved})\n  {why}");
            }
        }
        if (index + 1).is_multiple_of(1000) {
            eprintln!(
                "{} of {} seeds, {} failed",
                index + 1,
                args.seeds,
                tally.failures.load(Relaxed)
            );
        }
    }
}

fn is_wanted(scenario: &Scenario, only: &[String]) -> bool {
    let mut texts = scenario.flags.iter().chain([&scenario.description]);
    only.is_empty() || texts.any(|text| only.iter().any(|it| text.contains(it)))
}

fn play(scenario: &Scenario, args: &Args, tally: &Tally) -> Result<(), String> {
    let run = std::panic::catch_unwind(|| simulate(scenario)).map_err(|_| "the rig panicked")?;
    let run = run.map_err(|error| error.to_string())?;
    if args.timelines {
        println!("{run}\n");
    }
    tally
        .cluster_seconds
        .fetch_add(run.figures.seconds as u64, Relaxed);
    tally.evictions.fetch_add(run.figures.evictions, Relaxed);
    tally.aws_calls.fetch_add(run.figures.aws_calls, Relaxed);
    (tally
        .coverage
        .lock()
        .unwrap_or_else(PoisonError::into_inner))
    .add(&run.coverage);
    run.verdict
        .failures
        .first()
        .map_or(Ok(()), |failure| Err(failure.to_string()))
}

fn save(scenario: &Scenario, args: &Args) -> Result<String, Box<dyn Error>> {
    let path = args.out.join(format!(
        "{}-{}.yaml",
        scenario.name.replace('/', "-"),
        scenario.seed
    ));
    std::fs::create_dir_all(&args.out)?;
    std::fs::write(&path, scenario.to_yaml()?)?;
    Ok(path.display().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seeds_can_be_picked_by_situation_or_flag() {
        let mut scenario = generate::scenario(0);
        scenario.description = "dead-zone slow-victim".into();
        scenario.flags = vec!["--max-node-age=1h".into()];
        let is_picked = |text: &str| is_wanted(&scenario, &["nothing".into(), text.into()]);
        assert!(is_picked("slow-victim") && is_picked("max-node-age"));
        assert!(!is_picked("dead-nodes"));
        assert!(is_wanted(&scenario, &[]));
    }

    #[test]
    fn a_large_run_fails_if_too_much_is_excused() {
        let judges = |all, purchases_excused, terminations_excused| {
            let mut coverage = Coverage::default();
            (coverage.purchases, coverage.terminations) = (all, all);
            coverage.purchases_excused = purchases_excused;
            coverage.terminations_excused = terminations_excused;
            judges_enough(&coverage)
        };
        assert!(judges(1000, 49, 49));
        assert!(!judges(1000, 51, 0));
        assert!(!judges(1000, 0, 51));
        assert!(judges(10, 1, 1));
    }
}
