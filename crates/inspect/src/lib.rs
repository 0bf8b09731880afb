//! Answer "why?": explanations, plans, findings and the status page.
//!
//! Everything here renders what the planner decided, and changes nothing. Each answer prints as
//! text and serializes as JSON.

mod doctor;
mod evidence;
mod foreign;
mod group;
mod node;
mod outlook;
pub mod page;
mod pod;
mod text;

use std::sync::Arc;

pub use doctor::{Diagnosis, Finding};
pub use group::GroupExplanation;
pub use node::NodeExplanation;
pub use outlook::Outlook;
use plimsoll_model::{Cluster, Conventions, Group};
use plimsoll_planner::{Plan, Report, Settings};
pub use pod::PodExplanation;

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
#[error("there is no {kind} {name}{}", nearest.as_ref().map(|name| format!("; did you mean {name}?")).unwrap_or_default())]
pub struct NotFound {
    kind: &'static str,
    name: String,
    nearest: Option<String>,
}

impl NotFound {
    fn among(
        kind: &'static str,
        name: impl ToString,
        known: impl Iterator<Item: ToString>,
    ) -> Self {
        let name = name.to_string();
        let known: Vec<_> = known.map(|known| known.to_string()).collect();
        let nearest = plimsoll_input::nearest(&name, known.iter().map(String::as_str));
        let nearest = nearest.map(Into::into);
        Self {
            kind,
            name,
            nearest,
        }
    }
}
