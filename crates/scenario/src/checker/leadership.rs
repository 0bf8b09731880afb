//! It changes nothing without the lease, before its watches have synced, or in a dry run. Before
//! terminating a node it taints it, waits, and lists its pods afresh.

use std::{collections::BTreeMap, time::Duration};

use plimsoll_cluster::{Change, Object};
use plimsoll_fake_asg::{Chooser, Fact};
use plimsoll_model::{GoDuration, Name, Time, keys};

use super::{Context, Findings, Invariant, Promise, Violation};
use crate::history::{Event, Inside};

/// A real rig sees a taint a little after it is set.
const WATCH_DELAY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Leadership {
    tainted: BTreeMap<Name, Time>,
    listed: BTreeMap<Name, Time>,
}

impl Invariant for Leadership {
    fn consider(&mut self, event: &Event, context: &Context<'_>, findings: &mut Findings) {
        if let Some(violation) = self.violation(event, context) {
            findings.accuse(context.now, violation);
        }
    }
}

impl Leadership {
    fn violation(&mut self, event: &Event, context: &Context<'_>) -> Option<Violation> {
        let message = match event {
            Event::Cluster(Change::Upsert(
                _,
                _,
                Object::Node(node) | Object::DetailedNode(node, _),
            )) => {
                if node.taint(keys::TO_BE_DELETED_TAINT).is_some() {
                    self.tainted.entry(node.name.clone()).or_insert(context.now);
                } else {
                    self.tainted.remove(&node.name);
                }
                None
            }
            Event::Inside(Inside::Listed(node)) => {
                self.listed.insert(node.clone(), context.now).and(None)
            }
            Event::Inside(Inside::Wrote(what)) => unentitled(what, Duration::ZERO, context),
            Event::Evicted(pod) if !context.sees_inside => {
                unentitled(&format!("evicted {pod}"), WATCH_DELAY, context)
            }
            Event::Cloud(Fact::DesiredWritten { group, by, .. }) if by.is_client() => {
                unentitled(&format!("resized {group}"), in_flight(context), context)
            }
            Event::Cloud(Fact::Terminating {
                node,
                chosen_by: Chooser::Client { .. },
                ..
            }) => unentitled(&format!("terminated {node}"), in_flight(context), context)
                .or_else(|| self.hasty(node, context)),
            _ => None,
        };
        Some((Promise::ActsOnlyWhenEntitled, message?))
    }
}

/// How long a call that was sent in good faith may take to reach AWS.
fn in_flight(context: &Context<'_>) -> Duration {
    if context.sees_inside {
        context.scenario.aws.timing.call.0 + Duration::from_millis(2)
    } else {
        WATCH_DELAY
    }
}

fn unentitled(what: &str, in_flight: Duration, context: &Context<'_>) -> Option<String> {
    let why = match context {
        Context { config, .. } if config.dry_run => "in a dry run",
        _ if context.since(context.interrupted) < in_flight => return None,
        Context { running: false, .. } => "after it had stopped",
        Context { leading: false, .. } => "without the lease",
        Context { synced: false, .. } => "before its watches had synced",
        _ => return None,
    };
    Some(format!("it {what} {why}"))
}

impl Leadership {
    fn hasty(&self, node: &str, context: &Context<'_>) -> Option<String> {
        let node = &context.known_node(node)?.name;
        let Some(tainted) = self.tainted.get(node) else {
            return Some(format!("it terminated {node} without tainting it"));
        };
        // A taint's value tells its time only to the second.
        let allowance = if context.sees_inside {
            Duration::from_secs(1)
        } else {
            WATCH_DELAY
        };
        let due = *tainted
            + context
                .config
                .planner
                .shrink
                .delay_after_taint
                .saturating_sub(allowance);
        if context.now < due {
            return Some(format!(
                "it terminated {node} only {} after tainting it",
                GoDuration(context.since(*tainted))
            ));
        }
        let looked =
            !context.sees_inside || self.listed.get(node).is_some_and(|listed| *listed >= due);
        (!looked).then(|| format!("it terminated {node} without listing its pods after the wait"))
    }
}
