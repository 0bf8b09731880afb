//! The simulator's side: objects go through the controller's own converter and store.

use std::fmt;

use anyhow::{Context, Result, bail};
use plimsoll_cluster::{Change, Store, convert};
use plimsoll_model::{Name, Refusal};
use plimsoll_simulator::Simulation;

use super::{Question, api::name, oracle::Answer};

/// What the simulator says of one probe on one node.
pub struct Verdict {
    pub node: Name,
    pub fits: bool,
    pub refusals: Vec<Refusal>,
}

/// For each probe, a verdict on each node.
pub fn verdicts(question: &Question) -> Result<Vec<Vec<Verdict>>> {
    let mut store = Store::default();
    for object in question.objects.iter().chain(&question.probes) {
        match convert::value(object)
            .with_context(|| format!("{} is of no known kind", name(object)))?
        {
            Change::Unreadable { why, .. } => bail!("cannot read {}: {why}", name(object)),
            change => store.apply(change),
        };
    }
    for change in Change::all_listed() {
        store.apply(change);
    }
    let mut simulation = Simulation::new(store.cluster(), i32::MIN, &[]);
    let judge = |probe| {
        let class = simulation.classify(&convert::pod(probe)?);
        let verdict = |node| Verdict {
            node: simulation.node(node).name.clone(),
            fits: simulation.fits(class, node),
            refusals: simulation.refusals(class, node).collect(),
        };
        Ok(simulation.node_ids().map(verdict).collect())
    };
    question.probes.iter().map(judge).collect()
}

pub struct Disagreement {
    pub probe: usize,
    description: String,
}

impl fmt::Display for Disagreement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}

/// The first disagreement about each probe that has one.
pub fn disagreements(question: &Question, answers: &[Answer]) -> Result<Vec<Disagreement>> {
    let compare = |(probe, (verdicts, answer)): (usize, (Vec<Verdict>, &Answer))| {
        let wrong = verdicts
            .iter()
            .find(|verdict| !verdict.agrees_with(answer))?;
        let ours = wrong
            .refusals
            .first()
            .map_or("it fits".into(), Refusal::to_string);
        let theirs = match answer.message.as_str() {
            "" => format!("it fits {:?}", answer.fits),
            message => message.to_owned(),
        };
        let (pod, node) = (name(&question.probes[probe]), &wrong.node);
        let description =
            format!("Of {pod} on {node} the simulator says: {ours}. The scheduler says: {theirs}");
        Some(Disagreement { probe, description })
    };
    Ok(verdicts(question)?
        .into_iter()
        .zip(answers)
        .enumerate()
        .filter_map(compare)
        .collect())
}

impl Verdict {
    fn agrees_with(&self, answer: &Answer) -> bool {
        self.fits == answer.fits.contains(self.node.as_str())
            && self.fits == self.refusals.is_empty()
            && self
                .refusals
                .first()
                .is_none_or(|refusal| is_among_reasons(refusal, &answer.message))
    }
}

/// The scheduler's message counts nodes by their first objection, without saying which had which.
fn is_among_reasons(refusal: &Refusal, message: &str) -> bool {
    let counted = message
        .split_once("are available: ")
        .is_some_and(|(_, rest)| rest.starts_with(char::is_numeric));
    // Nodes that `matchFields` rules out are never shown to the filters.
    let narrowed = message.contains("didn't satisfy plugin(s)");
    // For an ephemeral claim the scheduler notices this only node by node, and in other words.
    let reworded = matches!(refusal, Refusal::VolumeMissing { .. });
    let words = refusal.to_string();
    let gist = words
        .split(" {")
        .next()
        .and_then(|words| words.split(" (").next());
    !counted || narrowed || reworded || gist.is_some_and(|gist| message.contains(gist))
}
