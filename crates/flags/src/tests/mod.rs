mod settings;
mod syntax;

use std::{collections::BTreeSet, fs};

use crate::{Config, flags, parse};

fn config(line: &str) -> Config {
    parse(line.split_whitespace()).unwrap_or_else(|error| panic!("{line}: {error}"))
}

fn error(line: &str) -> String {
    parse(line.split_whitespace()).expect_err(line).to_string()
}

#[test]
fn each_of_cluster_autoscalers_flags_is_listed_once() {
    let names: BTreeSet<_> = flags().map(|flag| flag.name).collect();
    assert_eq!(names.len(), flags().count());
    assert_eq!(flags().filter(|flag| !flag.own).count(), 179);
}

#[test]
fn the_documented_defaults_are_the_real_ones() {
    for flag in flags().filter(|flag| !flag.default.is_empty()) {
        let arg = format!("--{}={}", flag.name, flag.default);
        assert_eq!(config(&arg), Config::default(), "{arg}");
    }
}

#[test]
fn help_names_every_flag_within_its_width() {
    let help = crate::help();
    let words: BTreeSet<_> = help.split([' ', '\n', '=']).collect();
    for flag in flags() {
        assert!(
            words.contains(format!("--{}", flag.name).as_str()),
            "{}",
            flag.name
        );
    }
    assert!(help.lines().all(|line| line.len() <= 100));
}

#[test]
fn the_manual_is_current() {
    const MARK: &str =
        "<!-- Generated from crates/flags/src/table by its tests, with UPDATE_DOCS=1. -->\n";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/flags.md");
    let page = fs::read_to_string(path).unwrap();
    let (introduction, _) = page.split_once(MARK).unwrap();
    let current = format!("{introduction}{MARK}{}", crate::markdown());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, &current).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == current,
        "docs/flags.md is stale: run this test with UPDATE_DOCS=1"
    );
}
