//! Asks every group what it would do for the pods left, lets the expanders choose, and repeats.

use std::collections::BTreeSet;

use plimsoll_expanders::{Choice, Context, Offer};
use plimsoll_model::{Resources, Time};

use super::{
    Outside, ScaleUp, WORK_BUDGET,
    demand::{Seating, WantIndex},
    pack::{Lane, Packer},
    screen::Verdict,
    similar::Comparison,
};
use crate::{AskedOffer, Notice, Question, basket::Aim, ledger::Odds, round::AccountIndex};

/// One way to grow.
struct Quote {
    account: AccountIndex,
    route: Route,
    rank: Rank,
    offer: Offer,
    /// What the new nodes would hold.
    seatings: Vec<Seating>,
}

#[derive(Clone)]
struct Route {
    wants: Vec<WantIndex>,
    odds: Odds,
    machine: Option<usize>,
}

/// Only quotes of the lowest rank go to the expanders.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// A group that has failed these pods comes after every other, the longest ago first.
    failed: Option<Time>,
    means: Means,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Means {
    Plain,
    NamedZone,
    ZoneDetour,
    TypeGamble,
}

impl ScaleUp<'_, '_, '_> {
    pub(super) fn buy(&mut self) {
        let mut tiers: Vec<_> = self
            .unmet()
            .iter()
            .map(|want| self.wants[*want].tier())
            .collect();
        tiers.dedup();
        self.progress.work = 0;
        for tier in tiers {
            let wants: Vec<WantIndex> = self
                .unmet()
                .into_iter()
                .filter(|want| self.wants[*want].tier() == tier)
                .collect();
            let mut quotes: Vec<Quote> = (0..self.round.accounts.len())
                .filter_map(|index| self.quote(index, &wants))
                .collect();
            while let Some((chosen, why)) = self.choose(&quotes) {
                let touched = self.accept(&quotes[chosen], &why);
                if self.progress.work > WORK_BUDGET {
                    self.unfinished = true;
                    return;
                }
                quotes = self.requote(quotes, &wants, &touched);
            }
            if self.unfinished {
                return;
            }
        }
    }

    /// A quote stands unless pods that it would serve have been seated, or could now go elsewhere.
    fn requote(
        &mut self,
        quotes: Vec<Quote>,
        wants: &[WantIndex],
        touched: &BTreeSet<WantIndex>,
    ) -> Vec<Quote> {
        let wants: Vec<WantIndex> = wants
            .iter()
            .copied()
            .filter(|want| self.progress.left[*want] > 0)
            .collect();
        let limited = self.round.settings.limits != crate::Limits::default();
        let stands = |quote: &Quote| {
            !limited
                && quote
                    .route
                    .wants
                    .iter()
                    .all(|want| self.wants[*want].independent && !touched.contains(want))
        };
        let mut standing: Vec<Quote> = quotes.into_iter().filter(stands).collect();
        let quoted: BTreeSet<AccountIndex> = standing.iter().map(|quote| quote.account).collect();
        standing.extend(
            (0..self.round.accounts.len())
                .filter(|index| !quoted.contains(index))
                .filter_map(|index| self.quote(index, &wants)),
        );
        standing.sort_by_key(|quote| quote.account);
        standing
    }

    fn quote(&mut self, index: AccountIndex, wants: &[WantIndex]) -> Option<Quote> {
        let screening = &self.screenings[index];
        let fitting: Vec<WantIndex> = wants
            .iter()
            .copied()
            .filter(|want| matches!(screening.verdict(*want), Some(Verdict::Fits(_))))
            .collect();
        let plain = fitting
            .iter()
            .filter_map(|want| screening.odds(*want))
            .max()
            .map(|odds| Route {
                wants: fitting,
                odds,
                machine: None,
            });
        let anywhere = plain
            .as_ref()
            .filter(|route| route.odds == Odds::Zone)
            .map(|route| Route {
                wants: route
                    .wants
                    .iter()
                    .copied()
                    .filter(|want| screening.odds(*want) == Some(Odds::Sure))
                    .collect(),
                odds: Odds::Sure,
                machine: None,
            });
        // One gamble is seen through before the next, and so is any launch whose type is not yet known.
        let may_gamble = !self.round.accounts[index].has_unlaunched()
            && self.round.basket.count(index) == 0
            && !self.ledgers[index].promises.is_awaiting(Odds::MachineType);
        let gambles = wants.iter().filter(|_| may_gamble).filter_map(|want| {
            match screening.verdict(*want)? {
                Verdict::SomeTypes { machines, place } => Some(Route {
                    wants: vec![*want],
                    odds: *place,
                    machine: machines.first().copied(),
                }),
                _ => None,
            }
        });
        let routes: Vec<Route> = plain.into_iter().chain(anywhere).chain(gambles).collect();
        routes
            .into_iter()
            .find_map(|route| self.try_route(index, route))
    }

    fn try_route(&mut self, index: AccountIndex, route: Route) -> Option<Quote> {
        let mut lanes = [Lane::open(self.round, index, route.odds, route.machine).ok()?];
        let (before, mut trial) = (self.round.sim.checkpoint(), self.progress.trial());
        let packing = Packer {
            round: self.round,
            wants: &self.wants,
            progress: &mut trial,
            which: route.wants.clone(),
        }
        .pack(&mut lanes);
        self.round.sim.rollback(before);
        self.progress.work += trial.work;
        let [lane] = lanes;
        self.stopped
            .extend(lane.hindrance.map(|hindrance| (index, hindrance)));

        let first = packing.nodes.first()?;
        let seatings: Vec<Seating> = trial
            .seatings
            .into_iter()
            .filter(|seating| seating.node >= first.id)
            .collect();
        let mut requested = Resources::default();
        seatings.iter().for_each(|seating| {
            requested.add_times(
                &self.wants[seating.want].sample().spec.requests,
                seating.count.into(),
            )
        });
        let account = &self.round.accounts[index];
        let waiting_since = seatings
            .iter()
            .map(|seating| self.wants[seating.want].since())
            .min()?;
        let means = match (route.machine, packing.misses, first.aim) {
            (Some(_), ..) => Means::TypeGamble,
            (None, 1.., _) => Means::ZoneDetour,
            (None, 0, Aim::Named)
                if route.wants.iter().any(|want| self.wants[*want].independent) =>
            {
                Means::NamedZone
            }
            (None, 0, _) => Means::Plain,
        };
        let offer = Offer {
            group: account.group.id.clone(),
            nodes: packing.nodes.len() as u32,
            pods: seatings.iter().map(|seating| seating.count).sum(),
            requested,
            node_size: account.forecast.size.clone(),
            price: account.forecast.price,
        };
        let rank = Rank {
            failed: account
                .last_failed
                .filter(|failed| *failed >= waiting_since),
            means,
        };
        Some(Quote {
            account: index,
            route,
            rank,
            offer,
            seatings,
        })
    }

    fn choose(&mut self, quotes: &[Quote]) -> Option<(usize, String)> {
        let best = quotes.iter().map(|quote| quote.rank).min()?;
        let shortlist: Vec<usize> = (0..quotes.len())
            .filter(|quote| quotes[*quote].rank == best)
            .collect();
        let offers: Vec<Offer> = shortlist
            .iter()
            .map(|quote| quotes[*quote].offer.clone())
            .collect();
        let outside = match &self.grower.outside {
            Outside::Answered(groups) => Some(groups.as_slice()),
            Outside::NotAsked | Outside::Asked => None,
        };
        let context = Context {
            priorities: self.round.priorities,
            outside,
            rng: &mut self.grower.rng,
        };
        match plimsoll_expanders::choose(&self.round.settings.grow.expanders, &offers, context)? {
            Choice::Chosen {
                index,
                why,
                priority_unmatched,
            } => {
                if priority_unmatched
                    && !self
                        .round
                        .plan
                        .notices
                        .contains(&Notice::PriorityMatchedNothing)
                {
                    self.round.plan.notices.push(Notice::PriorityMatchedNothing);
                }
                let note = match best {
                    Rank {
                        means: Means::TypeGamble,
                        ..
                    } => "; only some of its instance types fit, and the cloud chooses",
                    Rank {
                        means: Means::ZoneDetour,
                        ..
                    } => "; the cloud keeps its zones even, so thinner ones get nodes too",
                    Rank {
                        failed: Some(_), ..
                    } => "; every group that fits has failed, and this one longest ago",
                    _ => "",
                };
                Some((shortlist[index], format!("{why}{note}")))
            }
            Choice::Ask(left) => {
                self.ask(left.iter().map(|offer| &quotes[shortlist[*offer]]));
                None
            }
        }
    }

    fn ask<'q>(&mut self, quotes: impl Iterator<Item = &'q Quote>) {
        self.unfinished = true;
        if std::mem::replace(&mut self.grower.outside, Outside::Asked) == Outside::Asked {
            return;
        }
        let describe = |quote: &Quote| {
            let mut counts = std::collections::BTreeMap::<WantIndex, usize>::new();
            quote.seatings.iter().for_each(|seating| {
                *counts.entry(seating.want).or_default() += seating.count as usize
            });
            let pods = counts
                .into_iter()
                .flat_map(|(want, count)| self.wants[want].pods.iter().rev().take(count))
                .map(|pod| (*pod).clone());
            let node = self.round.accounts[quote.account].forecast.zones[0]
                .common
                .node
                .clone();
            AskedOffer {
                offer: quote.offer.clone(),
                pods: pods.collect(),
                node,
            }
        };
        self.round.plan.question = Some(Question {
            offers: quotes.map(describe).collect(),
        });
    }

    /// Packs for real, over the chosen group and its peers. Returns the wants that got seats.
    fn accept(&mut self, quote: &Quote, why: &str) -> BTreeSet<WantIndex> {
        let route = &quote.route;
        let accounts = std::iter::once(quote.account).chain(self.peers(quote));
        let mut lanes: Vec<Lane> = accounts
            .filter_map(|index| Lane::open(self.round, index, route.odds, route.machine).ok())
            .collect();
        let seated_before = self.progress.seatings.len();
        let packing = Packer {
            round: self.round,
            wants: &self.wants,
            progress: &mut self.progress,
            which: route.wants.clone(),
        }
        .pack(&mut lanes);
        let cause = self.wants[route.wants[0]].cause;
        for &node in &packing.nodes {
            let shared = (node.account != quote.account)
                .then(|| format!("balanced with {}: {why}", quote.offer.group));
            self.round
                .buy(node, cause, shared.as_deref().unwrap_or(why));
            self.round.accounts[node.account].reaching_zone |= packing.misses > 0;
            self.bought.insert(node.id, node);
        }
        // Other pods may ride along. Those that the packing was for have seen these nodes already.
        let unmet = self.unmet();
        for &want in unmet
            .iter()
            .filter(|want| route.wants.binary_search(want).is_err())
        {
            self.progress.offer(
                &mut self.round.sim,
                &self.wants,
                want,
                packing.nodes.iter().map(|node| node.id),
            );
        }
        self.progress
            .sweep(&mut self.round.sim, &self.wants, &unmet);
        let seated = &self.progress.seatings[seated_before..];
        self.round
            .awaited
            .extend(seated.iter().map(|seating| seating.node));
        // The route's own wants count even if unseated, so that a spent quote never stands.
        seated
            .iter()
            .map(|seating| seating.want)
            .chain([route.wants[0]])
            .collect()
    }

    /// Similar groups that take the same pods as surely.
    fn peers(&self, quote: &Quote) -> Vec<AccountIndex> {
        let Some(settings) = self
            .round
            .settings
            .grow
            .balance
            .as_ref()
            .filter(|_| quote.rank.means == Means::Plain)
        else {
            return Vec::new();
        };
        let (comparison, accounts) = (
            Comparison {
                settings,
                conventions: self.round.conventions,
            },
            &self.round.accounts,
        );
        let waiting_since = quote
            .seatings
            .iter()
            .map(|seating| self.wants[seating.want].since())
            .min();
        let takes_them = |index: AccountIndex| {
            quote.seatings.iter().all(|seating| {
                self.screenings[index]
                    .odds(seating.want)
                    .is_some_and(|odds| odds <= quote.route.odds)
            })
        };
        (0..accounts.len())
            .filter(|&index| {
                index != quote.account
                    && accounts[index].last_failed < waiting_since
                    && takes_them(index)
            })
            .filter(|&index| comparison.holds(&accounts[quote.account], &accounts[index]))
            .collect()
    }
}
