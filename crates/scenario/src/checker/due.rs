//! The nodes that the flags ask to have replaced, and how many may be bought for them.

use std::time::Duration;

use plimsoll_model::{Node, keys};

use super::Context;
use crate::history::InstanceState;

/// The longest that a quiet group goes unread.
const READ_INTERVAL: Duration = Duration::from_mins(1);
const NOTICES: &str = "aws-node-termination-handler/";

/// Whether AWS has given its two minutes' warning, so that a drain need not wait for room.
pub(super) fn is_being_taken_back(node: &Node, context: &Context<'_>) -> bool {
    context.config.planner_options.replacement.interrupted
        && node.taint(&format!("{NOTICES}spot-itn")).is_some()
}

/// How many more nodes of the group may be bought, with `arriving` on their way.
pub(super) fn nodes_allowed(group: &str, arriving: u32, context: &Context<'_>) -> u32 {
    let settings = &context.config.planner_options.replacement;
    let is_failing = |node: &Node| {
        let has_notice = node.taints.iter().any(|it| it.key.starts_with(NOTICES));
        settings.interrupted && has_notice
            || settings.repair
                && (node.taint(keys::UNHEALTHY_CONDITION).is_some()
                    || context.life(&node.name).hurt.is_some())
    };
    let is_old = |node: &Node, instance: &InstanceState| {
        let age = context.since(node.created) + context.faults.clock_error;
        let is_outdated = context.groups[instance.group.as_str()]
            .may_be_outdated(instance.launched, context.origin);
        settings.outdated && is_outdated || settings.max_age.is_some_and(|it| age >= it)
    };
    let due = (context.scene.instances.iter()).filter(|(name, instance)| {
        // Plimsoll cannot know yet of one that AWS has taken since the group was last read.
        let life = context.life(name);
        let is_just_taken = life.removals == 0
            && life
                .ended
                .is_some_and(|at| context.since(at) <= READ_INTERVAL + context.slack());
        let node = context
            .node(name)
            .filter(|_| instance.leaving.is_none() || is_just_taken);
        node.is_some_and(|node| {
            is_failing(node) || instance.group == group && is_old(node, instance)
        })
    });
    // Each pod may need a node, and AWS may pick the other zones first.
    let detour = context.groups[group].zones.len().saturating_sub(1);
    let needed = due.map(|(name, _)| context.work_on(name).count().max(1) + detour);
    // The pods of another group's node that is being drained, or is due to be, take these nodes too.
    let is_going = |name: &str, instance: &InstanceState| {
        (context.node(name))
            .is_some_and(|it| it.taint(keys::TO_BE_DELETED_TAINT).is_some() || is_old(it, instance))
    };
    let moving = (context.scene.instances.iter())
        .filter(|(name, instance)| instance.group != group && is_going(name, instance))
        .flat_map(|(name, _)| context.work_on(name));
    let unclaimed = arriving.saturating_sub((context.pending().count() + moving.count()) as u32);
    (needed.sum::<usize>() as u32).saturating_sub(unclaimed)
}
