//! Every form of every file under `e2e/scenarios` passes on the virtual rig.

use std::{fs, path::PathBuf};

use super::scenarios;
use crate::{Rig, example, examples, load, simulate};

fn entries(folder: PathBuf) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    paths
}

fn play_folder(folder: &str) {
    let files = entries(scenarios().join(folder));
    assert!(!files.is_empty());
    let mut failed = Vec::new();
    for file in files {
        let forms = load(&file).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(
            Some(forms[0].name.as_ref()),
            file.file_stem(),
            "a file is named after its scenario"
        );
        for form in forms {
            assert!(
                form.runs_on(Rig::Virtual),
                "{} would go untested",
                form.name
            );
            let run = simulate(&form).unwrap_or_else(|error| panic!("{error}"));
            if !run.verdict.passed() {
                println!("{run}\n");
                failed.push(form.name);
            }
        }
    }
    assert!(failed.is_empty(), "failed: {failed:#?}");
}

macro_rules! folders {
    ($($folder:ident),*) => {
        $(#[test] fn $folder() { play_folder(stringify!($folder)); })*

        #[test]
        fn every_folder_is_played() {
            let played = [$(scenarios().join(stringify!($folder))),*];
            assert_eq!(entries(scenarios()), played);
        }
    };
}

folders![
    basics, cost, devices, flags, founding, grow, predict, production, replace, shrink
];

#[test]
fn every_founding_scenario_ships_and_runs_everywhere() {
    for file in entries(scenarios().join("founding")) {
        let forms = load(&file).unwrap();
        let main = &forms[0];
        assert!(
            main.emulator && main.runs_on(Rig::Local) && main.runs_on(Rig::Kind),
            "{}",
            main.name
        );
        assert_eq!(example(&main.name).as_ref(), Some(&forms));
    }
    assert!(examples().all(|name| example(name).is_some()));
}

#[test]
fn consolidation_lowers_the_cost_of_a_day() {
    let forms = load(&scenarios().join("shrink/day-of-load.yaml")).unwrap();
    let cost = |name: &str| {
        let form = forms.iter().find(|form| form.name == name).unwrap();
        simulate(form).unwrap().figures.cost
    };
    for (without, with, least_saved) in [
        ("day-of-load", "day-of-load/consolidated", 0.2),
        (
            "day-of-load/on-demand",
            "day-of-load/on-demand-consolidated",
            0.1,
        ),
    ] {
        let saved = 1.0 - cost(with) / cost(without);
        assert!(saved >= least_saved, "{with} saves {saved:.2}");
    }
}
