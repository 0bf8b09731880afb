//! An instance without a Node is ended only if it is this cluster's and has had its time to join,
//! and such terminations have a pace.

use plimsoll_fake_asg::{Chooser, Fact};
use plimsoll_model::{GoDuration, Time};
use plimsoll_planner::Limits;

use super::{COSTS_LITTLE, Context, Findings, Invariant, Promise};
use crate::history::Event;

/// The most terminations that may count at one time, for one group and for the cluster.
const PACE: (usize, usize) = (10, 20);

/// The instances without Nodes that this process has ended: until when each counts, and its group.
#[derive(Default)]
pub(super) struct Unregistered(Vec<(Time, String)>);

impl Invariant for Unregistered {
    fn consider(&mut self, event: &Event, context: &Context<'_>, findings: &mut Findings) {
        if matches!(event, Event::Running(true)) {
            self.0.clear();
        }
        if let Event::Cloud(Fact::Terminating {
            group,
            node,
            chosen_by: Chooser::Client { decrement },
            ..
        }) = event
            && context.node(node).is_none()
            && context.node(&format!("{node}-twin")).is_none()
            && let Some(why) = foreign(group, node, context)
                .or_else(|| early(group, node, *decrement, context))
                .or(self.hurried(group, node, context))
        {
            let message = format!("it terminated {node}, {why} {COSTS_LITTLE}");
            findings.accuse(context.now, (Promise::ActsOnlyWhenEntitled, message));
        }
    }
}

/// What AWS launches after a purchase may be for it, or may replace what was.
fn may_be_bought(group: &str, node: &str, context: &Context<'_>) -> bool {
    let instance = context.scene.instances.get(node);
    context.ledger(group).purchased.is_some()
        && instance.is_none_or(|it| it.launched > context.origin)
}

fn foreign(group: &str, node: &str, context: &Context<'_>) -> Option<String> {
    let is_forced = (context.scenario.flags.iter())
        .any(|it| it.contains("force-delete-unregistered-nodes") && !it.ends_with("=false"));
    let is_ours = context.ledger(group).has_shown_node || may_be_bought(group, node, context);
    (!is_ours && !is_forced).then(|| {
        format!("which it did not buy, though {group} has never shown a Node in this cluster")
    })
}

fn early(group: &str, node: &str, decrement: bool, context: &Context<'_>) -> Option<String> {
    let life = context.life(node);
    let launched = context.scene.instances.get(node)?.launched;
    let age = context.since(life.ordered.unwrap_or(launched));
    // Its own purchase may be taken back once no pod needs it, or if it lands beyond a limit.
    // Where the others fill desired capacity, nothing replaces it even without a decrement.
    let others = context.active(group).filter(|(name, _)| *name != node);
    let filled: u32 = others.map(|(_, it)| it.weight).sum();
    let is_taken_back = (decrement || filled >= context.scene.groups.get(group)?.desired)
        && context.ledger(group).purchased.is_some()
        && (context.pending().next().is_none()
            || context.config.planner.limits != Limits::default());
    let time = context.groups[group].provision_time;
    let is_outdated = context.groups[group].changed >= Some(launched);
    (age + context.delay() < time && launched > context.origin && !is_taken_back && !is_outdated)
        .then(|| {
            let (age, time) = (GoDuration(age), GoDuration(time));
            format!("which had had only {age} of its {time} to join")
        })
}

impl Unregistered {
    fn hurried(&mut self, group: &str, node: &str, context: &Context<'_>) -> Option<String> {
        let parts = if may_be_bought(group, node, context) {
            30
        } else {
            3
        };
        let counts_for = context.groups[group].provision_time / parts;
        self.0.retain(|(until, _)| context.now < *until);
        self.0.push((context.now + counts_for, group.into()));
        let own = self.0.iter().filter(|(_, it)| it == group).count();
        (own > PACE.0 || self.0.len() > PACE.1).then(|| {
            let (count, time) = (self.0.len(), GoDuration(counts_for));
            format!("which makes {count} instances without Nodes within {time}")
        })
    }
}
