//! Recent decisions, beside the explanation that they bear on.

use std::fmt;

use plimsoll_model::PastDecision;
use serde::Serialize;

use crate::Subject;

/// An answer, followed by the decisions about its subject, newest first.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Recalled<T> {
    #[serde(flatten)]
    answer: Option<T>,
    decisions: Vec<PastDecision>,
}

impl<T> Recalled<T> {
    /// `decisions` are oldest first. With no subject, all of them are kept.
    pub fn new(answer: Option<T>, subject: Option<&Subject>, decisions: &[PastDecision]) -> Self {
        let bears = |decision: &&PastDecision| subject.is_none_or(|it| is_about(decision, it));
        Self {
            answer,
            decisions: decisions.iter().rev().filter(bears).cloned().collect(),
        }
    }

    pub fn has_decisions(&self) -> bool {
        !self.decisions.is_empty()
    }
}

fn is_about(decision: &PastDecision, subject: &Subject) -> bool {
    match subject {
        Subject::Pod(key) => decision.pods.contains(&key.to_string()),
        Subject::Node(name) => decision.node.as_ref() == Some(name),
        Subject::Instance(id) => decision.text.split(' ').any(|word| word == id.as_str()),
        Subject::Group(id) => {
            decision.group.as_ref() == Some(id)
                || decision.passed_over.iter().any(|it| it.group == *id)
        }
    }
}

/// Groups that were passed over alike share a line.
pub(crate) fn passed_over(decision: &PastDecision) -> Vec<String> {
    let alike = decision.passed_over.chunk_by(|a, b| a.why == b.why);
    let line = |alike: &[plimsoll_model::PassedOver]| {
        let groups = crate::text::joined(alike.iter().map(|it| &it.group));
        format!("not {groups}: {}", alike[0].why)
    };
    alike.map(line).collect()
}

impl<T: fmt::Display> fmt::Display for Recalled<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const BESIDE_AN_ANSWER: usize = 5;
        let shown = match &self.answer {
            Some(answer) => {
                answer.fmt(f)?;
                if self.has_decisions() {
                    say!(f, "\nRecent decisions:")?;
                }
                BESIDE_AN_ANSWER
            }
            None if self.has_decisions() => say!(f, "Recent decisions:").map(|()| usize::MAX)?,
            None => {
                return say!(
                    f,
                    "No decision is on record. Plimsoll's leader keeps the last 50 in the status ConfigMap."
                );
            }
        };
        for decision in self.decisions.iter().take(shown) {
            say!(f, "  {}  {}", decision.at, decision.text)?;
            passed_over(decision)
                .iter()
                .try_for_each(|line| say!(f, "      {line}"))?;
        }
        Ok(())
    }
}
