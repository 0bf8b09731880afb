//! The scenarios that ship in the binary.

use crate::{Scenario, parse};

// The files are links into `e2e/scenarios`, which `cargo package` follows.
macro_rules! shipped {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../shipped/", $name, ".yaml")))),*]
    };
}

const EXAMPLES: &[(&str, &str)] = shipped![
    "grow-and-shrink",
    "ebs-zone-affinity",
    "windows-eni",
    "unregistered-capacity-drain",
    "expander-flip-flop"
];

/// The names of the built-in scenarios.
pub fn examples() -> impl Iterator<Item = &'static str> {
    EXAMPLES.iter().map(|(name, _)| *name)
}

/// The file of a built-in scenario, to start one's own from.
pub fn example_text(name: &str) -> Option<&'static str> {
    EXAMPLES
        .iter()
        .find(|(known, _)| *known == name)
        .map(|(_, text)| *text)
}

/// The forms of a built-in scenario, the main one first.
pub fn example(name: &str) -> Option<Vec<Scenario>> {
    parse(name, example_text(name)?).ok()
}
