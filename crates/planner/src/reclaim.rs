//! Tidying up after scale-ups that failed: instances that never joined, and demand never filled.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_model::{GroupId, InstanceState, Removal, Withdrawal};

use crate::{
    Action, RemovalCause, Termination,
    account::{Stage, Writes},
    ledger::Ledger,
    round::{AccountIndex, Round},
    strangers,
};

/// `needed` holds the groups that some pod with nowhere else to go would fit.
pub(crate) fn reclaim(
    round: &mut Round<'_>,
    ledgers: &BTreeMap<GroupId, Ledger>,
    needed: &BTreeSet<AccountIndex>,
) {
    for index in 0..round.accounts.len() {
        let account = &round.accounts[index];
        let Some(ledger) = ledgers.get(&account.group.id) else {
            continue;
        };
        if account.writes != Writes::Any || round.basket.count(index) > 0 {
            continue;
        }
        let needed = needed.contains(&index)
            || account
                .arriving
                .iter()
                .any(|node| round.awaited.contains(node));
        let returnable = if needed {
            0
        } else {
            ledger.returnable(account.group)
        };
        // Drained nodes may go beside a cull, or one instance that cannot be ended would hold them all.
        let (actions, writes_left) = match withdrawal(round, index, returnable) {
            Some(withdrawal) => (vec![Action::Withdraw(withdrawal)], Writes::None),
            None => (cull(round, index, ledger, returnable), Writes::Removals),
        };
        if !actions.is_empty() {
            round.accounts[index].writes = writes_left;
            round.plan.actions.extend(actions);
        }
    }
}

/// Lowering desired capacity races with a late launch, and the cloud then ends an instance of its
/// own choosing. So a gap is taken back only if there is no instance, or none that can be chosen.
fn withdrawal(round: &Round<'_>, index: AccountIndex, returnable: u32) -> Option<Withdrawal> {
    let account = &round.accounts[index];
    let (group, units) = (account.group, account.standing_gap.min(returnable));
    let safe =
        group.conditions.shields_withdrawal || group.active().all(|instance| instance.protected);
    (units > 0 && safe && !group.conditions.replacing).then(|| Withdrawal {
        group: group.id.clone(),
        units,
        idle: Vec::new(),
    })
}

/// Ends overdue instances by name. Desired capacity falls only for Plimsoll's own unneeded purchases.
fn cull(
    round: &mut Round<'_>,
    index: AccountIndex,
    ledger: &Ledger,
    mut returnable: u32,
) -> Vec<Action> {
    let account = &round.accounts[index];
    let group = account.group;
    if group.conditions.terminations_suspended {
        return Vec::new();
    }
    let nodeless = account.members.iter().filter(|member| {
        matches!(member.stage, Stage::Booting | Stage::Unregistered)
            && member.instance.state != InstanceState::Held
            && !(member.instance.protected && round.settings.shrink.honor_protection)
    });
    let timed: Vec<_> = nodeless
        .filter_map(|member| {
            Some((
                member.instance,
                ledger.roll.cull_time(member.instance, group, round)?,
            ))
        })
        .collect();
    let mut actions = Vec::new();
    for (instance, due) in timed {
        if due > round.now {
            round.wake_at(due);
            continue;
        }
        if let Some(node) =
            strangers::possible_node(&round.strangers, instance, ledger.roll.appeared(instance))
        {
            round.accounts[index].problem = Some(strangers::problem(node));
            continue;
        }
        let left = returnable.checked_sub(instance.weight);
        returnable = left.unwrap_or(returnable);
        actions.push(Action::Terminate(Termination {
            group: group.id.clone(),
            instance: instance.id.clone(),
            removal: if left.is_some() {
                Removal::Shrink
            } else {
                Removal::Replace
            },
            cause: RemovalCause::Unregistered,
            node: None,
            abandoned: Vec::new(),
        }));
    }
    actions
}
