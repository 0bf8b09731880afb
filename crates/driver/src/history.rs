//! Recent scale-ups and removals, with what each rested on.

use std::collections::{BTreeMap, VecDeque};

use plimsoll_model::{GroupId, Name, PassedOver, PastDecision, Time};
use plimsoll_planner::{Action, Decision, Notice, RemovalCause, Utilization};

use crate::Record;

const MAX_DECISIONS: usize = 50;
const MAX_PODS: usize = 20;
const MAX_PASSED_OVER: usize = 20;
/// The status ConfigMap has other things to hold.
const MAX_STORED_BYTES: usize = 64 * 1024;

/// What the planner said of its latest choices, until their outcomes are told.
#[derive(Default)]
pub(crate) struct Grounds {
    passed_over: BTreeMap<GroupId, Vec<PassedOver>>,
    utilization: BTreeMap<Name, Utilization>,
}

impl Grounds {
    pub fn note(&mut self, decision: &mut Decision) {
        self.utilization = std::mem::take(&mut decision.utilization);
        for action in &decision.plan.actions {
            if let Action::Grow(purchase) = action {
                let group = &purchase.growth.group;
                let passed = decision.passed_over.get(group).into_iter().flatten();
                (self.passed_over).insert(
                    group.clone(),
                    passed.take(MAX_PASSED_OVER).cloned().collect(),
                );
            }
        }
    }

    /// The record's log line.
    pub fn text(&self, record: &Record) -> String {
        let utilization = match record {
            Record::Noticed(Notice::RemovalStarted { node, cause, .. })
            | Record::WouldRemove { node, cause, .. }
                if *cause != RemovalCause::Empty =>
            {
                self.utilization.get(node)
            }
            _ => None,
        };
        match utilization {
            Some(it) => format!(
                "{record}; {}% of its {} is requested",
                it.percent, it.resource
            ),
            None => record.to_string(),
        }
    }

    /// `None` for a record that is no scale-up or removal, nor the failure of one.
    pub fn decision(&self, record: &Record, at: Time) -> Option<PastDecision> {
        let mut decision = PastDecision::default();
        let pods = match record {
            Record::Acted { action, .. } | Record::WouldAct(action) => match action {
                Action::Grow(purchase) => {
                    let passed = self.passed_over.get(&purchase.growth.group);
                    decision.passed_over = passed.cloned().unwrap_or_default();
                    &purchase.pods[..]
                }
                Action::Terminate(_) | Action::Withdraw(_) => &[],
                Action::EditNode { .. } | Action::Evict { .. } => return None,
            },
            Record::Noticed(Notice::RemovalStarted { pods, .. }) => pods,
            Record::Noticed(Notice::ScaleUpFailed { .. } | Notice::RemovalAbandoned { .. })
            | Record::WouldRemove { .. } => &[],
            _ => return None,
        };
        decision.pods = pods
            .iter()
            .take(MAX_PODS)
            .map(ToString::to_string)
            .collect();
        (decision.at, decision.kind, decision.text) = (at, record.code().into(), self.text(record));
        (decision.group, decision.node) = (record.group().cloned(), record.node().cloned());
        Some(decision)
    }
}

/// Oldest first.
#[derive(Default)]
pub(crate) struct History(VecDeque<PastDecision>);

impl History {
    pub fn push(&mut self, decision: PastDecision) {
        self.0.push_back(decision);
        self.0.drain(..self.0.len().saturating_sub(MAX_DECISIONS));
    }

    pub fn to_vec(&self) -> Vec<PastDecision> {
        self.0.iter().cloned().collect()
    }

    /// As many of the newest as fit, as JSON.
    pub fn stored(&self) -> String {
        let mut bytes = 0;
        let texts = self
            .0
            .iter()
            .rev()
            .filter_map(|it| serde_json::to_string(it).ok());
        let mut fitting: Vec<_> = texts
            .take_while(|text| {
                bytes += text.len();
                bytes <= MAX_STORED_BYTES
            })
            .collect();
        fitting.reverse();
        format!("[{}]", fitting.join(",\n"))
    }

    /// Takes in what earlier leaders stored.
    pub fn restore(&mut self, text: &str) -> serde_json::Result<()> {
        let mut all: Vec<PastDecision> = serde_json::from_str(text)?;
        all.retain(|stored| !self.0.contains(stored));
        all.extend(self.0.drain(..));
        all.sort_by_key(|decision| decision.at);
        all.into_iter().for_each(|decision| self.push(decision));
        Ok(())
    }
}
