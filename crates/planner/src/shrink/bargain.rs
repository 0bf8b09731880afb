//! The search for nodes whose work would cost less elsewhere.

use std::cmp::Reverse;

use plimsoll_model::Price;

use super::{site::Site, survey::Candidate, trial::Trial};
use crate::{
    account::Writes,
    round::{AccountIndex, Round},
};

/// The work that one search may do, in tests of a pod against a node.
const WORK_BUDGET: u64 = 2_000_000;
/// How many nodes are considered together.
const WINDOW: usize = 64;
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

    /// Removing a node outright beats any replacement.
    fn is_free(&self) -> bool {
        matches!(self.replacement, Replacement::Nothing)
    }

    fn is_worthwhile(&self, round: &Round<'_>) -> bool {
        let enough = self.saving() > 0
            && self.saved_share() >= round.settings.shrink.consolidation.min_saving;
        !self.old.is_empty() && (self.is_free() || enough)
    }

    /// Of equal savings, the one that drains fewest nodes is better.
    fn merit(&self) -> impl Ord + use<> {
        (self.saving(), Reverse(self.old.len()))
    }

    /// The saving as a share of the old nodes' price.
    pub fn saved_share(&self) -> f64 {
        self.saving() as f64 / self.old_price.max(1) as f64
    }
}

/// Where a sweep over all nodes and replacements has got to. In a large cluster it takes many searches.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Cursor {
    window: usize,
    replacement: usize,
}

pub(super) struct Search<'a> {
    idle: Vec<Site<'a>>,
    at_most: usize,
    work: u64,
}

impl<'a> Search<'a> {
    pub fn new(round: &Round<'a>, mut idle: Vec<Site<'a>>, at_most: usize) -> Self {
        idle.sort_by_key(|site| price(round, site));
        Self {
            idle,
            at_most: at_most.min(MAX_OLD_NODES),
            work: 0,
        }
    }

    /// Looks on from `cursor` for the bargain that saves most, among the nodes that are dearest for
    /// the work they do. The cursor is back at the start once a sweep has ended with nothing.
    pub fn best(
        &mut self,
        round: &mut Round<'a>,
        trial: &mut Trial<'a>,
        mut candidates: Vec<Candidate<'a>>,
        cursor: &mut Cursor,
    ) -> Option<Bargain<'a>> {
        candidates.sort_by_cached_key(|Candidate { site, share, .. }| {
            let cores_used = site.node.allocatable.cpu().millis() as f64 / 1000.0 * share.max(0.01);
            Reverse(
                (price(round, site).map_or(1, |price| price.0) as f64 / cores_used * 1000.0) as u64,
            )
        });
        let replacements = self.replacements(round);
        for window in candidates.chunks(WINDOW).skip(cursor.window) {
            trial.homes.work = 0;
            for pod in window.iter().flat_map(|candidate| &candidate.load.moving) {
                trial.homes.shortlist(&mut round.sim, pod);
            }
            self.work += trial.homes.work;
            let mut best: Option<Bargain<'a>> = None;
            for &(replacement, cost) in replacements.iter().skip(cursor.replacement) {
                let bargain = self.gather(round, trial, window, replacement, cost);
                cursor.replacement += 1;
                if bargain.is_worthwhile(round)
                    && best
                        .as_ref()
                        .is_none_or(|best| bargain.merit() > best.merit())
                {
                    best = Some(bargain);
                }
                if self.work > WORK_BUDGET || best.as_ref().is_some_and(Bargain::is_free) {
                    break;
                }
            }
            if best.is_some() {
                cursor.replacement = 0;
                return best;
            }
            if self.work > WORK_BUDGET && cursor.replacement < replacements.len() {
                return None;
            }
            *cursor = Cursor {
                window: cursor.window + 1,
                replacement: 0,
            };
        }
        *cursor = Cursor::default();
        None
    }

    fn replacements(&self, round: &Round<'a>) -> Vec<(Replacement<'a>, u64)> {
        let priced = self
            .idle
            .iter()
            .filter_map(|site| Some((Replacement::Idle(*site), price(round, site)?.0)));
        let mut all = vec![(Replacement::Nothing, 0)];
        all.extend(priced.take(MAX_IDLE_TRIED));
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
        window: &[Candidate<'a>],
        replacement: Replacement<'a>,
        new_price: u64,
    ) -> Bargain<'a> {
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
        // Without a replacement to share, nothing is gained by moving several nodes at once.
        let at_most = if target.is_some() { self.at_most } else { 1 };
        for Candidate { site, load, .. } in window {
            if bargain.old.len() >= at_most || trial.homes.work > WORK_BUDGET {
                break;
            }
            trial.floors.settle(site);
            if target.is_none_or(|target| may_move(round, site, target))
                && trial.floors.check(site).is_ok()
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
        bargain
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
