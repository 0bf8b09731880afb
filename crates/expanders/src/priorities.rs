//! The priority expander's configuration.

use std::collections::BTreeMap;

use plimsoll_model::GroupId;
use regex::Regex;
use serde_saphyr::DuplicateKeyPolicy;

/// Cluster Autoscaler never lets a lower priority win, and configurations rely on that.
const LOWEST_THAT_WINS: i64 = -1;

/// Unanchored patterns on group names, highest priority first.
#[derive(Clone, Debug)]
pub struct Priorities(Vec<(i64, Regex)>);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PriorityError {
    #[error("it gives no priorities")]
    Empty,
    #[error("it is not a map from whole numbers to lists of patterns: {0}")]
    Malformed(String),
    #[error("pattern {pattern:?} of priority {priority} is not a regular expression: {cause}")]
    Pattern {
        priority: i64,
        pattern: String,
        cause: String,
    },
}

impl Priorities {
    /// Reads the `priorities` key of the ConfigMap, such as `{20: [spot], 10: [".*"]}`.
    pub fn parse(yaml: &str) -> Result<Self, PriorityError> {
        let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins, with_snippet: false };
        let levels: Option<BTreeMap<i64, Option<Vec<String>>>> =
            serde_saphyr::from_str_with_options(yaml, options)
                .map_err(|error| PriorityError::Malformed(error.to_string()))?;
        let mut patterns = Vec::new();
        for (priority, level) in levels.ok_or(PriorityError::Empty)?.into_iter().rev() {
            for pattern in level.unwrap_or_default() {
                patterns.push((priority, compile(priority, pattern)?));
            }
        }
        Ok(Self(patterns))
    }

    /// The highest priority whose patterns match the group. A group with none never wins.
    pub fn of(&self, group: &GroupId) -> Option<i64> {
        let (priority, _) = self
            .0
            .iter()
            .find(|(_, pattern)| pattern.is_match(group.as_str()))?;
        (*priority >= LOWEST_THAT_WINS).then_some(*priority)
    }

    /// The patterns that match none of these groups, each with its priority.
    pub fn unmatched<'g>(&self, groups: impl IntoIterator<Item = &'g GroupId>) -> Vec<(i64, &str)> {
        let groups: Vec<_> = groups.into_iter().collect();
        self.0
            .iter()
            .filter(|(_, pattern)| !groups.iter().any(|group| pattern.is_match(group.as_str())))
            .map(|(priority, pattern)| (*priority, pattern.as_str()))
            .collect()
    }
}

fn compile(priority: i64, pattern: String) -> Result<Regex, PriorityError> {
    Regex::new(&pattern).map_err(|error| {
        // The lines before the last only draw the pattern.
        let message = error.to_string();
        let cause = message
            .lines()
            .last()
            .unwrap_or_default()
            .trim_start_matches("error: ")
            .to_owned();
        PriorityError::Pattern {
            priority,
            pattern,
            cause,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_takes_the_highest_priority_that_matches_anywhere_in_its_name() {
        let priorities = Priorities::parse("10:\n  - .*\n50:\n  - spot\n  - ^gpu$\n5:\n").unwrap();
        assert_eq!(priorities.of(&"eks-spot-a".into()), Some(50));
        assert_eq!(priorities.of(&"gpu-large".into()), Some(10));
        assert_eq!(
            priorities.unmatched([&"eks-spot-a".into()]),
            [(50, "^gpu$")]
        );
    }

    #[test]
    fn priorities_below_minus_one_never_win() {
        let priorities = Priorities::parse("{-1: [a], -2: [b]}").unwrap();
        assert_eq!(priorities.of(&"a".into()), Some(-1));
        assert_eq!(priorities.of(&"b".into()), None);
    }

    #[test]
    fn a_repeated_priority_keeps_its_last_list() {
        let priorities = Priorities::parse("10: [a]\n10: [b]\n").unwrap();
        assert_eq!(priorities.of(&"a".into()), None);
        assert_eq!(priorities.of(&"b".into()), Some(10));
    }

    #[test]
    fn a_broken_configuration_gets_one_line_that_names_the_cause() {
        for (yaml, cause) in [
            ("", "no priorities"),
            ("high: [a]", "whole numbers"),
            ("- a", "whole numbers"),
            ("10: ['(spot']", "unclosed group"),
        ] {
            let message = Priorities::parse(yaml).unwrap_err().to_string();
            assert!(
                message.contains(cause) && !message.contains('\n'),
                "{yaml:?}: {message}"
            );
        }
    }
}
