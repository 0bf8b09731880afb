//! Answer "why?": explanations, plans, findings and the status page.
//!
//! Everything here renders what the planner decided, and changes nothing. Each answer prints as
//! text and serializes as JSON.

#[macro_use]
mod text;

mod comparison;
mod cost;
mod doctor;
mod evidence;
mod find;
mod foreign;
mod group;
mod history;
mod keeper;
mod node;
mod outlook;
pub mod page;
mod pod;
mod replacements;
mod workload;

use std::sync::Arc;

pub use comparison::{Comparison, Outcome};
pub use cost::{Costs, GroupCost, Spending, WorkloadCost};
pub use doctor::{Diagnosis, Finding};
pub use find::{Finder, Subject};
pub use group::GroupExplanation;
pub use history::Recalled;
pub use node::{InstanceExplanation, NodeExplanation};
pub use outlook::Outlook;
use plimsoll_model::{Cluster, Conventions, Group};
use plimsoll_planner::{Plan, Report, Settings};
pub use pod::PodExplanation;
pub use replacements::Replacement;

/// One decision, with what it rested on.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub cluster: &'a Cluster,
    pub groups: &'a [Arc<Group>],
    pub settings: &'a Settings,
    pub conventions: &'a Conventions,
    pub plan: &'a Plan,
    pub report: &'a Report,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no {kind} {name}{}", did_you_mean(nearest))]
pub struct NotFound {
    kind: &'static str,
    name: String,
    nearest: Vec<String>,
}

fn did_you_mean(names: &[String]) -> String {
    match names {
        [] => String::new(),
        [only] => format!("; did you mean {only}?"),
        _ => format!("; did you mean one of {}?", text::few(names)),
    }
}

impl NotFound {
    fn among(
        kind: &'static str,
        name: impl ToString,
        known: impl Iterator<Item: ToString>,
    ) -> Self {
        let name = name.to_string();
        // A namespace that is the same, or left out, says nothing of how alike two names are.
        fn bare(name: &str) -> &str {
            name.rsplit('/').next().unwrap_or_default()
        }
        let (wanted, known) = (bare(&name), Vec::from_iter(known.map(|it| it.to_string())));
        let names = || known.iter().map(|it| bare(it));
        let nearest = plimsoll_input::nearest(wanted, names())
            .or_else(|| names().find(|it| wanted.len() > 2 && it.contains(wanted)))
            .and_then(|nearest| known.iter().find(|it| bare(it) == nearest).cloned());
        Self {
            kind,
            name,
            nearest: Vec::from_iter(nearest),
        }
    }
}
