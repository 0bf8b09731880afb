//! It never lets the cloud choose a busy victim.

use std::{collections::BTreeMap, time::Duration};

use plimsoll_fake_asg::{Chooser, Fact, Writer};

use super::{Context, Findings, Invariant, Promise, Violation};
use crate::history::Event;

/// An instance this old shows in any read that does not lag.
const SEEN_BY_NOW: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Victims(BTreeMap<String, Reads>);

/// What Plimsoll has been shown of one group's desired capacity.
#[derive(Default)]
struct Reads {
    last: Option<u32>,
    /// Someone else has written, and no read has shown it.
    overtaken: bool,
    /// Plimsoll's last write crossed someone else's, which without compare-and-set nobody can help.
    crossed: bool,
}

impl Invariant for Victims {
    fn consider(&mut self, event: &Event, context: &Context<'_>, findings: &mut Findings) {
        if let Some(violation) = self.violation(event, context, findings) {
            findings.accuse(context.now, violation);
        }
    }
}

impl Victims {
    fn violation(
        &mut self,
        event: &Event,
        context: &Context<'_>,
        findings: &mut Findings,
    ) -> Option<Violation> {
        let Event::Cloud(fact) = event else {
            return None;
        };
        let message = match fact {
            Fact::DesiredRead {
                group,
                returned,
                actual,
            } => {
                let reads = self.0.entry(group.clone()).or_default();
                reads.last = Some(*returned);
                reads.overtaken &= returned != actual;
                None
            }
            Fact::DesiredWritten {
                group,
                from,
                to,
                by,
            } => {
                let reads = self.0.entry(group.clone()).or_default();
                reads.crossed = reads.overtaken && by.is_client();
                reads.overtaken |= !by.is_client();
                (*by == Writer::ClientSet && to < from && !reads.crossed)
                    .then(|| lowering(group, *from, *to, reads, context))?
            }
            Fact::Terminating {
                group,
                node,
                chosen_by: Chooser::ScaleIn { lowered_by },
                ..
            } if lowered_by.is_client() => {
                findings.coverage.terminations += 1;
                let pod = context.work_on(node).next()?;
                if self.0.get(group).is_some_and(|reads| reads.crossed) {
                    findings.excuse_termination("setDesired");
                    return None;
                }
                Some(format!(
                    "it lowered {group}, and AWS chose to terminate {node}, which was running {}",
                    pod.key
                ))
            }
            Fact::Terminating {
                chosen_by: Chooser::Client { .. },
                ..
            } => {
                findings.coverage.terminations += 1;
                None
            }
            Fact::TerminatedAgain { node, .. } => {
                let first = context.scene.instances.get(node)?.leaving?;
                matches!(first, Chooser::Client { .. })
                    .then(|| format!("it terminated {node} a second time"))
            }
            _ => None,
        };
        Some((Promise::NoBusyVictim, message?))
    }
}

/// Taking back demand that nothing fills is the only good reason to write a lower number.
fn lowering(
    group: &str,
    from: u32,
    to: u32,
    reads: &Reads,
    context: &Context<'_>,
) -> Option<String> {
    if let Some(read) = reads.last.filter(|read| to > *read) {
        return Some(format!(
            "it raised {group} from a stale {read} to {to}, when it was at {from}"
        ));
    }
    let known = context.active(group).filter(|(node, instance)| {
        instance.launched <= context.origin
            || context.since(instance.launched)
                > SEEN_BY_NOW + context.faults.read_lag + context.slack()
            || context.work_on(node).next().is_some()
    });
    let filled: u32 = known.map(|(_, instance)| instance.weight).sum();
    (to < filled.min(from))
        .then(|| format!("it set {group} from {from} to {to}, with {filled} in service"))
}
