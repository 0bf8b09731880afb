//! The search for nodes whose work would cost less elsewhere.

use std::cmp::Reverse;

use plimsoll_model::Price;

use super::{scan::Scan, site::Site, survey::Candidate, trial::Trial};
use crate::{
    account::Writes,
    round::{AccountIndex, Round},
};

/// The work that one search may do, in tests of a pod against a node.
const WORK_BUDGET: u64 = 2_000_000;
const MAX_OLD_NODES: usize = 5;
const MAX_NEW_NODES: u32 = 3;
/// How many idle nodes are tried as replacements, cheapest first.
const MAX_IDLE_TRIED: usize = 5;

/// What takes over the work that other nodes have no room for.
#[derive(Clone, Copy)]
pub(super) enum Replacement<'a> {
    Nothing,
    /// A node that would otherwise go as unneeded, such as one that the cloud delivered late.
    Idle(Site<'a>),
    New {
        account: AccountIndex,
        nodes: u32,
    },
}

pub(super) struct Bargain<'a> {
    pub old: Vec<Site<'a>>,
    pub replacement: Replacement<'a>,
    old_price: u64,
    new_price: u64,
}

impl Bargain<'_> {
    fn saving(&self) -> u64 {
        self.old_price.saturating_sub(self.new_price)
    }

    /// The saving as a share of the old nodes' price.
    pub fn saved_share(&self) -> f64 {
        self.saving() as f64 / self.old_price.max(1) as f64
    }
}

pub(super) struct Search<'c, 'a> {
    /// The dearest for the work that they do come first.
    candidates: Vec<&'c Candidate<'a>>,
    idle: Vec<Site<'a>>,
    at_most: usize,
    work: u64,
}

impl<'c, 'a> Search<'c, 'a> {
    pub fn new(
        round: &Round<'a>,
        candidates: &'c [Candidate<'a>],
        mut idle: Vec<Site<'a>>,
        at_most: usize,
    ) -> Self {
        let mut candidates: Vec<_> = candidates.iter().collect();
        candidates.sort_by_cached_key(|Candidate { site, share, .. }| {
            let cores_used = site.node.allocatable.cpu().millis() as f64 / 1000.0 * share.max(0.01);
            Reverse(
                (price(round, site).map_or(1, |price| price.0) as f64 / cores_used * 1000.0) as u64,
            )
        });
        idle.sort_by_key(|site| price(round, site));
        Self {
            candidates,
            idle,
            at_most: at_most.min(MAX_OLD_NODES),
            work: 0,
        }
    }

    pub fn is_exhausted(&self) -> bool {
        self.work > WORK_BUDGET
    }

    /// The bargain that saves most. Removing a node outright beats buying anything. `offset` says
    /// where to start, so that searches which run out of budget do not all look at the same things.
    pub fn best(&mut self, scan: &mut Scan<'_, 'a>, offset: usize) -> Option<Bargain<'a>> {
        let mut trial = scan.trial.clone();
        self.idle.iter().for_each(|site| trial.homes.close(site.id));
        if let Some(bargain) = self.gather(scan.round, &trial, Replacement::Nothing, 0) {
            return Some(bargain);
        }
        let mut replacements = self.replacements(scan.round);
        let start = offset % replacements.len().max(1);
        replacements.rotate_left(start);
        let mut best: Option<Bargain<'a>> = None;
        for (replacement, cost) in replacements {
            let Some(bargain) = self.gather(scan.round, &trial, replacement, cost) else {
                continue;
            };
            // Of equal savings, the one that moves and buys least.
            let merit = |bargain: &Bargain<'_>| {
                (
                    bargain.saving(),
                    Reverse(bargain.old.len()),
                    matches!(bargain.replacement, Replacement::Idle(_)),
                )
            };
            if bargain.saving() > 0
                && bargain.saved_share() >= scan.round.settings.shrink.consolidation.min_saving
                && best
                    .as_ref()
                    .is_none_or(|best| merit(&bargain) > merit(best))
            {
                best = Some(bargain);
            }
        }
        best
    }

    fn replacements(&self, round: &Round<'a>) -> Vec<(Replacement<'a>, u64)> {
        let priced = self
            .idle
            .iter()
            .filter_map(|site| Some((Replacement::Idle(*site), price(round, site)?.0)));
        let mut all: Vec<_> = priced.take(MAX_IDLE_TRIED).collect();
        for (index, account) in round.accounts.iter().enumerate() {
            let quiet = account.writes == Writes::Any
                && account.arriving.is_empty()
                && round.basket.count(index) == 0;
            let Some(price) = account
                .forecast
                .price
                .filter(|_| quiet && !account.group.conditions.replacing)
            else {
                continue;
            };
            // An idle node of the group is tried instead of buying its twin.
            let room = round
                .room(index)
                .ok()
                .filter(|_| self.idle.iter().all(|site| site.account != index));
            let mut totals = round.totals;
            for nodes in 1..=room.unwrap_or(0).min(MAX_NEW_NODES) {
                if totals
                    .exceeded_by(&account.forecast.largest, &round.settings.limits)
                    .is_some()
                {
                    break;
                }
                totals.add(&account.forecast.largest, 1);
                all.push((
                    Replacement::New {
                        account: index,
                        nodes,
                    },
                    price.0.saturating_mul(nodes.into()),
                ));
            }
        }
        all
    }

    /// Empties as many nodes as the replacement allows, and leaves the simulation as it was.
    fn gather(
        &mut self,
        round: &mut Round<'a>,
        base: &Trial<'a>,
        replacement: Replacement<'a>,
        new_price: u64,
    ) -> Option<Bargain<'a>> {
        if self.is_exhausted() {
            return None;
        }
        let checkpoint = round.sim.checkpoint();
        let mut trial = base.clone();
        trial.homes.work = round.cluster.nodes.len() as u64;
        let target = stand_in(round, &mut trial, replacement);
        let mut bargain = Bargain {
            old: Vec::new(),
            replacement,
            old_price: 0,
            new_price,
        };
        // Without a purchase to share, nothing is gained by moving several nodes at once.
        let at_most = if target.is_some() { self.at_most } else { 1 };
        let budget = if target.is_some() {
            WORK_BUDGET - self.work
        } else {
            WORK_BUDGET / 2
        };
        for Candidate { site, load, .. } in &self.candidates {
            if bargain.old.len() >= at_most || trial.homes.work > budget {
                break;
            }
            if target.is_some_and(|target| !may_move(round, site, target)) {
                continue;
            }
            trial.floors.settle(site);
            if trial.floors.check(site).is_ok()
                && trial.ledger.check(&load.moving).is_ok()
                && trial
                    .homes
                    .scatter(&mut round.sim, site.id, &load.moving)
                    .is_ok()
            {
                trial.floors.take(site);
                bargain.old.push(*site);
                bargain.old_price = bargain
                    .old_price
                    .saturating_add(price(round, site).unwrap_or_default().0);
            }
        }
        self.work += trial.homes.work;
        round.sim.rollback(checkpoint);
        (!bargain.old.is_empty()).then_some(bargain)
    }
}

fn price(round: &Round<'_>, site: &Site<'_>) -> Option<Price> {
    round.accounts[site.account]
        .forecast
        .price_of(site.instance.machine_type.as_ref())
}

/// Makes the replacement a home for pods, and returns its group.
fn stand_in<'a>(
    round: &mut Round<'a>,
    trial: &mut Trial<'a>,
    replacement: Replacement<'a>,
) -> Option<AccountIndex> {
    match replacement {
        Replacement::Nothing => None,
        Replacement::Idle(site) => {
            trial.homes.offer(site.id);
            Some(site.account)
        }
        Replacement::New { account, nodes } => {
            let zone_counts = round.accounts[account].zone_counts.clone();
            for _ in 0..nodes {
                let Some(node) = round.try_next_node(account) else {
                    break;
                };
                round.accounts[account].zone_counts[node.zone] += 1;
                trial.homes.offer(node.id);
            }
            round.accounts[account].zone_counts = zone_counts;
            Some(account)
        }
    }
}

/// Work moves only to another group, and never to one that the operator ranks lower: scale-up would
/// put it straight back.
fn may_move(round: &Round<'_>, site: &Site<'_>, target: AccountIndex) -> bool {
    let rank = |account: AccountIndex| {
        round
            .priorities
            .and_then(|priorities| priorities.of(&round.accounts[account].group.id))
    };
    site.account != target && price(round, site).is_some() && rank(target) >= rank(site.account)
}
