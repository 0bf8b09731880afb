//! Holds Plimsoll's promises and a scenario's expectations against what really happened.
//!
//! It knows the flags and asks the simulator whether a pod fits a node, and shares nothing else with
//! the planner. Where right behaviour is a matter of opinion, it holds Plimsoll to a bound. What
//! breaks a bound is excused only by a named fault, and each excuse is counted.

mod context;
mod demand;
mod drains;
mod due;
mod faults;
mod fit;
mod grace;
mod groups;
mod idle_nodes;
mod instances;
mod leadership;
mod pending_pods;
mod reasons;
mod rebalances;
mod requests;
mod scale_ups;
mod spares;
mod unregistered;
mod verdict;
mod victims;
mod waste;

use std::time::Duration;

use jiff::Timestamp;
use plimsoll_model::Time;

pub use self::verdict::{Coverage, Failure, Promise, Verdict};
use self::{
    context::Context,
    verdict::{COSTS_LITTLE, Findings, NOT_FOR_EVER, Violation},
};
use crate::{History, Scenario, history::Event};

/// The time between two looks at how things stand.
const ROUND: Duration = Duration::from_mins(2);

/// While nothing changes and nothing is suspect, only every so many looks are taken.
const IDLE_ROUNDS: u32 = 8;

/// An omission must be seen this many times running. Any one look may catch Plimsoll about to act.
const STRIKES: u32 = 3;
/// The label that gives the type of a node's GPUs.
const ACCELERATOR: &str = "k8s.amazonaws.com/accelerator";

trait Invariant {
    /// Judges an event, which the context does not show yet.
    fn consider(&mut self, _event: &Event, _context: &Context<'_>, _findings: &mut Findings) {}

    /// Judges how things stand, and says whether something is suspect.
    fn look(&mut self, _context: &Context<'_>, _findings: &mut Findings) -> bool {
        false
    }
}

/// Judges a run that ended at `end`: the promises, the steps that were missed, and `expect`.
#[doc(alias = "check")]
pub fn judge(scenario: &Scenario, history: &History, end: Timestamp) -> Verdict {
    audit(scenario, history, end).0
}

/// As [`judge`], with how much was judged.
pub(crate) fn audit(scenario: &Scenario, history: &History, end: Timestamp) -> (Verdict, Coverage) {
    let end = Time::from(end);
    let mut findings = Findings::new(history.origin());
    if let Err(error) = review(scenario, history, end, &mut findings) {
        findings.add(end, None, error);
    }
    // A timeline that was cut short has not come to what `expect` describes.
    if findings
        .failures
        .iter()
        .all(|failure| failure.promise.is_some())
    {
        for message in history.unmet(end.timestamp(), &scenario.expect) {
            findings.add(end, None, format!("in the end, {message}"));
        }
    }
    let mut failures = findings.failures;
    failures.sort_by_key(|failure| failure.at.0);
    (Verdict { failures }, findings.coverage)
}

/// Shows each invariant every record of the history, and how things stood just before it.
fn review(
    scenario: &Scenario,
    history: &History,
    end: Time,
    findings: &mut Findings,
) -> Result<(), String> {
    let config = plimsoll_flags::parse(scenario.command_line())
        .map_err(|error| format!("flags: {error}"))?;
    let records = history.records();
    let sees_inside = records
        .iter()
        .any(|record| matches!(record.event, Event::Inside(_)));
    let mut context = Context::new(scenario, &config, history.origin(), sees_inside)?;
    let mut invariants: [Box<dyn Invariant>; 13] = [
        Box::new(victims::Victims::default()),
        Box::new(rebalances::Rebalances::default()),
        Box::new(scale_ups::ScaleUps::default()),
        Box::new(waste::Waste::default()),
        Box::new(spares::Spares::default()),
        Box::new(drains::Drains::default()),
        Box::new(grace::Grace::default()),
        Box::new(unregistered::Unregistered::default()),
        Box::new(leadership::Leadership::default()),
        Box::new(requests::Requests::default()),
        Box::new(reasons::Reasons::default()),
        Box::new(pending_pods::PendingPods::default()),
        Box::new(idle_nodes::IdleNodes::default()),
    ];
    let (mut next_look, mut skipped, mut changes_seen, mut suspect) =
        (history.origin() + ROUND, 0, 0, false);
    for record in records.into_iter().map(Some).chain([None]) {
        while next_look < record.map_or(end, |record| record.at) {
            (context.now, next_look) = (next_look, next_look + ROUND);
            skipped += 1;
            if suspect || context.scene.changes != changes_seen || skipped >= IDLE_ROUNDS {
                (skipped, changes_seen, suspect) = (0, context.scene.changes, false);
                for invariant in &mut invariants {
                    suspect |= invariant.look(&context, findings);
                }
            }
        }
        let Some(record) = record else { break };
        context.now = record.at;
        if let Event::Missed(message) = &record.event {
            findings.add(record.at, None, message.clone());
        }
        for invariant in &mut invariants {
            invariant.consider(&record.event, &context, findings);
        }
        context.apply(record);
    }
    Ok(())
}
