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
        match convert::detailed_value(object)
            .with_context(|| format!("{} is of no known kind", name(object)))?
        {
            Change::Unreadable { why, .. } => bail!("cannot read {}: {why}", name(object)),
            change => store.apply(change),
        };
    }
    for change in Change::all_listed() {
        store.apply(change);
    }
    store.apply(Change::ServerVersion(question.minor));
    let mut simulation = Simulation::with_details(store.cluster(), store.details(), i32::MIN, &[]);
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
        // A selector that fails on one node ends the scheduler's attempt for all of them.
        let fails = |it: &Verdict| matches!(it.refusals[..], [Refusal::DeviceSelector { .. }]);
        if answer.message.contains("CEL runtime error") {
            let description = format!(
                "The simulator finds no selector of {} to fail. The scheduler says: {}",
                name(&question.probes[probe]),
                answer.message
            );
            return (!verdicts.iter().any(fails)).then_some(Disagreement { probe, description });
        }
        // Before 1.32 the message leaves out the nodes that `matchFields` rules out.
        let omits_nodes =
            question.minor < 32 && question.probes[probe].to_string().contains("matchFields");
        let wrong = verdicts
            .iter()
            .find(|verdict| !verdict.agrees_with(answer, omits_nodes))?;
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
    fn agrees_with(&self, answer: &Answer, omits_nodes: bool) -> bool {
        let is_affinity = |refusal| matches!(refusal, &Refusal::NodeAffinity { .. });
        let is_omitted = omits_nodes && self.refusals.iter().any(is_affinity);
        self.fits == answer.fits.contains(self.node.as_str())
            && self.fits == self.refusals.is_empty()
            && self
                .refusals
                .first()
                .is_none_or(|refusal| is_omitted || is_among_reasons(refusal, &answer.message))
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
    let earlier = (EARLIER_WORDS.iter()).find(|(now, _)| words.starts_with(now));
    !counted
        || narrowed
        || reworded
        || gist.is_some_and(|gist| message.contains(gist))
        || earlier.is_some_and(|(_, then)| message.contains(then))
}

/// How two reasons begin now, and what 1.30 says for them.
const EARLIER_WORDS: [(&str, &str); 2] = [
    (
        "node(s) didn't match PersistentVolume's node affinity",
        "had volume node affinity conflict",
    ),
    (
        "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod",
        "PersistentVolumeClaim with the same name and ReadWriteOncePod",
    ),
];
