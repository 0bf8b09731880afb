mod faults;
mod figures;
mod files;
mod format;
mod founding;
mod liveness;
mod promises;
mod purchases;
mod requests;
mod rig;
mod sabotage;
mod terminations;

use std::path::{Path, PathBuf};

use crate::{Promise, Run, Scenario, load, parse};

fn scenarios() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../e2e/scenarios")
}

/// The main form of a file under `e2e/scenarios`.
fn on_file(name: &str) -> Scenario {
    load(&scenarios().join(format!("{name}.yaml")))
        .unwrap()
        .remove(0)
}

/// A scenario from the body of a file.
fn written(body: &str) -> Scenario {
    parse("test", &format!("version: 1\nname: test\n{body}"))
        .unwrap_or_else(|error| panic!("{error}"))
        .remove(0)
}

#[track_caller]
fn assert_broke(run: &Run, promise: Promise, how: &str) {
    let mut failures = run.verdict.failures.iter();
    assert!(
        failures.any(|it| it.promise == Some(promise) && it.message.contains(how)),
        "{run}"
    );
}

#[track_caller]
fn assert_missed(run: &Run, what: &str) {
    let mut failures = run.verdict.failures.iter();
    assert!(
        failures.any(|it| it.promise.is_none() && it.message.contains(what)),
        "{run}"
    );
}
