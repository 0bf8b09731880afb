//! Tidying up after scale-ups that failed: instances that never joined, and demand never filled.

mod unregistered;

use std::time::Duration;

use plimsoll_model::Withdrawal;

use self::unregistered::Search;
use crate::{
    context::{Context, Output},
    memory::{Memory, Retry},
    state::{ClusterState, GroupState, ScaleUpResult},
    writes::GroupWrites,
};

/// By when the launches of a scale-up have usually begun or failed.
const LANDING: Duration = Duration::from_secs(30);
/// So few instances cost little if their group turns out to have moved to another cluster.
const LAST_FEW: usize = 3;

pub(crate) fn run(
    ctx: &Context<'_>,
    state: &ClusterState<'_>,
    memory: &mut Memory,
    up: &ScaleUpResult,
    writes: &mut GroupWrites,
    out: &mut Output,
) {
    let mut search = Search::new(ctx, state, writes.totals());
    for (index, group) in state.groups.iter().enumerate() {
        let memory = memory.of(&group.id);
        let is_wanted = up.needed.contains(&index);
        // Until pods have been looked at, it is not known what they need.
        let needed = is_wanted
            || up.gathering
            || group.upcoming.iter().any(|node| up.awaited.contains(node));
        let mut returnable = if needed { 0 } else { memory.returnable(group) };
        // Once a group of this cluster has no node, what it lost to the cloud is not wanted back either.
        let has_only_failed = (memory.registrations.fails_again()
            || memory.origins.is_retried_in_vain())
            && group.members.iter().all(|it| it.node.is_none());
        let is_deserted = !needed
            && memory.origins.has_joined()
            && group.last_scale_up.is_some()
            && (group.active().next().is_none() || has_only_failed);
        if is_deserted {
            returnable = group.desired.saturating_sub(group.min);
        }
        if let Some(withdrawal) = withdrawal(group, returnable) {
            writes.withdraw(index, withdrawal, out);
        }
        if needed && memory.registrations.fails_again() && !memory.registrations.is_zonal(group) {
            // One instance is enough to show when they join again.
            returnable = (memory.returnable(group)).saturating_sub(group.templates.weight);
        }
        // Its zones cannot be kept even before it is known where new instances land.
        let is_landing = group.conditions.rebalances_zones
            && group.has_unlaunched()
            && (group.last_scale_up).is_some_and(|at| !ctx.has_come(at + LANDING));
        if is_landing {
            continue;
        }
        let is_at_limit =
            || !up.waiting.is_empty() && writes.is_at_cluster_limit(ctx, state, index);
        let retry = if is_deserted && returnable > 0 && group.active().count() <= LAST_FEW {
            Retry::All
        } else if is_wanted || group.counts.ready > 0 || is_at_limit() {
            Retry::AfterWaits
        } else {
            Retry::Few
        };
        search.examine(index, memory, (returnable, retry), out);
    }
    search.terminate(memory, writes, out);
}

/// Lowering desired capacity races with a late launch, and the cloud then terminates an instance of
/// its own choosing. So failed units are taken back only if there is no instance, or none that can
/// be chosen.
fn withdrawal(group: &GroupState<'_>, returnable: u32) -> Option<Withdrawal> {
    let units = group.failed_units.min(returnable);
    let safe =
        group.conditions.shields_withdrawal || group.active().all(|instance| instance.protected);
    (units > 0 && safe && !group.conditions.replacing).then(|| Withdrawal {
        group: group.id.clone(),
        units,
        idle: Vec::new(),
    })
}
