//! Consolidation: one move at a time, bought first and drained after.
//!
//! Every move that goes as planned lowers the cost, so moves alone cannot go round in a circle. What
//! could is a move that does not go as planned, and each of those makes Plimsoll wait longer.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use plimsoll_model::{Blocker, GroupId, InstanceId, KeepReason, Name, Owner, Placement, Time};
use serde::{Deserialize, Serialize};

use super::{
    bargain::{Bargain, Cursor, Replacement, Search},
    departure::has_come,
    departures::Departures,
    scan::Scan,
    site::Site,
    survey::Candidate,
};
use crate::{
    GrowCause, RemovalCause,
    account::{Stage, Writes},
    round::Round,
};

const HOUR: Duration = Duration::from_hours(1);
const LOOK_INTERVAL: Duration = Duration::from_mins(1);
/// How long after its last drain a move is watched for pods that found no room.
const AFTERMATH: Duration = Duration::from_mins(1);
/// How long a node waits for its turn to drain.
const MOVE_TIMEOUT: Duration = HOUR;
/// How long a node is left out after a move of it came to nothing.
const NODE_REST: Duration = Duration::from_hours(6);
const FIRST_BACKOFF: Duration = Duration::from_mins(30);
const MAX_BACKOFF_DOUBLINGS: u32 = 5;

#[derive(Default)]
pub(super) struct Consolidator {
    pub pace: Pace,
    current: Option<Move>,
    resting: BTreeMap<Name, Time>,
    looked: Option<Time>,
    cursor: Cursor,
    /// What to buy once the scan's what-ifs have been rolled back.
    order: Option<Order>,
}

/// What limits consolidation, and so must outlast a restart. A move itself need not: the node that
/// it bought turns up idle, and the next search finds the same bargain with it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Pace {
    /// When each node of the last hour began to drain.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    drains: Vec<Time>,
    /// How many moves left pods pending, less those since that did not.
    misses: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    paused_until: Option<Time>,
    /// The group of the last purchase, until that has arrived or failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    buying: Option<GroupId>,
}

struct Order {
    account: usize,
    nodes: u32,
    why: String,
}

struct Move {
    waiting: Vec<Name>,
    draining: Vec<Name>,
    bought: Option<Bought>,
    /// The workloads whose pods have been evicted.
    moved: BTreeSet<Owner>,
    /// When it last got somewhere.
    stirred: Time,
}

struct Bought {
    group: GroupId,
    nodes: u32,
    /// The group's instances before the purchase.
    earlier: BTreeSet<InstanceId>,
}

impl Consolidator {
    /// Takes the current move further. Its nodes, old and new, get their reasons.
    pub fn carry_on(&mut self, scan: &mut Scan<'_, '_>, departures: &mut Departures) {
        let Some(mut current) = self.current.take() else {
            return;
        };
        let now = scan.round.now;
        current
            .waiting
            .retain(|node| scan.sites.get(node).is_some() && !departures.contains(node));
        if current.left_pods_pending(scan.round) {
            self.pace.paused_until =
                Some(now + FIRST_BACKOFF * (1 << self.pace.misses.min(MAX_BACKOFF_DOUBLINGS)));
            self.pace.misses = self.pace.misses.saturating_add(1);
            return;
        }
        if current.draining.iter().any(|node| {
            matches!(
                departures.reason(node),
                Some(KeepReason::RemovalFailed { .. })
            )
        }) {
            return self.rest(current.draining.iter().chain(&current.waiting), now);
        }
        if !current.waiting.is_empty() {
            match current.delivery(scan) {
                Delivery::Coming => current.stirred = now,
                // The group backs off by itself, and is tried again after that.
                Delivery::Failed => return,
                Delivery::Usable if self.drain(scan, departures, &mut current).is_ok() => {}
                Delivery::Usable => return self.rest(current.waiting.iter(), now),
            }
        }
        if current
            .draining
            .iter()
            .any(|node| departures.is_active(node))
        {
            current.stirred = now;
        }
        for site in current
            .waiting
            .iter()
            .filter_map(|node| scan.sites.get(node))
        {
            let bought = current
                .bought
                .as_ref()
                .filter(|_| current.draining.is_empty());
            scan.keep(
                &site,
                bought.map_or(KeepReason::Queued, |bought| {
                    KeepReason::AwaitingReplacement {
                        group: bought.group.clone(),
                    }
                }),
            );
        }
        if !has_come(
            scan.round,
            current.stirred
                + if current.waiting.is_empty() {
                    AFTERMATH
                } else {
                    MOVE_TIMEOUT
                },
        ) {
            self.current = Some(current);
        } else if current.waiting.is_empty() {
            self.pace.misses = self.pace.misses.saturating_sub(1);
        } else {
            self.rest(current.waiting.iter(), now);
        }
    }

    fn rest<'n>(&mut self, nodes: impl Iterator<Item = &'n Name>, now: Time) {
        self.resting
            .extend(nodes.map(|node| (node.clone(), now + NODE_REST)));
    }

    /// Begins the drains that can begin. Fails if a node can no longer go.
    fn drain(
        &mut self,
        scan: &mut Scan<'_, '_>,
        departures: &mut Departures,
        current: &mut Move,
    ) -> Result<(), KeepReason> {
        while let Some(site) = current
            .waiting
            .first()
            .and_then(|node| scan.sites.get(node))
        {
            site.bar(scan.round).map_or(Ok(()), Err)?;
            let load = scan.trial.load(scan.round, &site)?;
            // Each drain waits for the pods of the last to have been placed.
            if !departures.has_slot(scan.round, &load)
                || current
                    .draining
                    .iter()
                    .any(|node| departures.is_active(node))
            {
                break;
            }
            match departures.begin(
                scan.round,
                &mut scan.trial,
                &site,
                &load,
                RemovalCause::Consolidated,
            ) {
                Ok(()) => {}
                Err(KeepReason::Blocked {
                    by: Blocker::Budget { .. } | Blocker::SoleReplica,
                    ..
                }) => break,
                Err(reason) => return Err(reason),
            }
            self.pace.drains.push(scan.round.now);
            current.moved.extend(
                load.moving
                    .iter()
                    .filter_map(|pod| pod.policy.owner.clone()),
            );
            current.draining.push(current.waiting.remove(0));
        }
        Ok(())
    }

    /// Begins a move, if one is allowed and worth making. `unneeded` are the nodes that ordinary
    /// scale-down will take in its own time.
    pub fn look<'a>(
        &mut self,
        scan: &mut Scan<'_, 'a>,
        departures: &mut Departures,
        unneeded: &[Candidate<'a>],
    ) {
        let Some(allowance) = self.allowance(scan.round) else {
            return;
        };
        self.looked = Some(scan.round.now);
        let candidates = self.candidates(scan, departures);

        let (checkpoint, before) = (scan.round.sim.checkpoint(), scan.trial.clone());
        let mut idle = Vec::new();
        for Candidate { site, load, .. } in unneeded {
            if load.is_empty()
                && site.stage == Stage::Ready
                && !scan.trial.homes.has_guests(site.id)
            {
                idle.push(*site);
                scan.trial.homes.close(site.id);
            } else if scan.trial.foresee(scan.round, site, &load.moving).is_err() {
                scan.trial.homes.close(site.id);
            }
        }
        let bargain = Search::new(scan.round, idle, allowance).best(
            scan.round,
            &mut scan.trial,
            candidates,
            &mut self.cursor,
        );
        scan.round.sim.rollback(checkpoint);
        scan.trial = before;

        if let Some(bargain) = bargain {
            self.begin(scan, departures, &bargain);
        } else if self.cursor != Cursor::default() {
            scan.round.wake_at(scan.round.now + LOOK_INTERVAL);
        }
    }

    /// How many nodes a new move may drain, if one may begin now.
    fn allowance(&mut self, round: &mut Round<'_>) -> Option<usize> {
        let settings = round.settings;
        let limits = &settings.shrink.consolidation;
        if !limits.enabled || self.current.is_some() {
            return None;
        }
        self.resting.retain(|node, until| {
            round.cluster.nodes.contains_key(node) && !has_come(round, *until)
        });
        self.pace.drains.retain(|at| !has_come(round, *at + HOUR));
        self.pace
            .paused_until
            .take_if(|until| has_come(round, *until));
        self.pace.buying.take_if(|group| {
            let account = round
                .account_index(group)
                .map(|index| &round.accounts[index]);
            account
                .is_none_or(|account| account.arriving.is_empty() && account.writes != Writes::None)
        });
        let allowance = (limits.max_nodes_per_hour as usize).saturating_sub(self.pace.drains.len());
        let due = allowance > 0
            && self.pace.paused_until.is_none()
            && self.pace.buying.is_none()
            && self
                .looked
                .is_none_or(|at| has_come(round, at + LOOK_INTERVAL));
        due.then_some(allowance)
    }

    /// The nodes that only their load keeps.
    fn candidates<'a>(
        &self,
        scan: &mut Scan<'_, 'a>,
        departures: &Departures,
    ) -> Vec<Candidate<'a>> {
        let min_age = scan.round.settings.shrink.consolidation.min_node_age;
        let mut candidates = Vec::new();
        for site in scan.sites.iter() {
            let loaded = matches!(
                scan.reasons.get(site.name()),
                Some(KeepReason::Busy { .. } | KeepReason::NoRoom { .. })
            );
            if !loaded
                || site.stage != Stage::Ready
                || self.resting.contains_key(site.name())
                || departures.contains(site.name())
            {
                continue;
            }
            let pause = scan.pauses[site.account].map(|(until, _)| until);
            if has_come(
                scan.round,
                pause.unwrap_or_default().max(site.node.created + min_age),
            ) {
                let share = site.usage(scan.round).share;
                candidates.extend(
                    scan.candidate(site, share, &departures.rebounds)
                        .ok()
                        .filter(|candidate| candidate.load.finishing.is_empty()),
                );
            }
        }
        candidates
    }

    fn begin(
        &mut self,
        scan: &mut Scan<'_, '_>,
        departures: &mut Departures,
        bargain: &Bargain<'_>,
    ) {
        let waiting: Vec<Name> = bargain.old.iter().map(|site| site.name().clone()).collect();
        let mut current = Move {
            waiting,
            draining: Vec::new(),
            bought: None,
            moved: BTreeSet::new(),
            stirred: scan.round.now,
        };
        if let Replacement::New { account, nodes } = bargain.replacement {
            let group = scan.round.accounts[account].group;
            let earlier = group
                .instances
                .iter()
                .map(|instance| instance.id.clone())
                .collect();
            current.bought = Some(Bought {
                group: group.id.clone(),
                nodes,
                earlier,
            });
            bargain.old.iter().for_each(|site| {
                scan.keep(
                    site,
                    KeepReason::AwaitingReplacement {
                        group: group.id.clone(),
                    },
                )
            });
            let names = current
                .waiting
                .iter()
                .map(Name::as_str)
                .collect::<Vec<_>>()
                .join(", ");
            let why = format!("{:.0}% cheaper than {names}", bargain.saved_share() * 100.0);
            self.pace.buying = Some(group.id.clone());
            self.order = Some(Order {
                account,
                nodes,
                why,
            });
            self.current = Some(current);
        } else {
            self.current = Some(current);
            self.carry_on(scan, departures);
        }
    }

    /// Puts the new move's purchase in the basket.
    pub fn buy(&mut self, round: &mut Round<'_>) {
        let Some(order) = self.order.take() else {
            return;
        };
        for _ in 0..order.nodes {
            let Some(node) = round.try_next_node(order.account) else {
                break;
            };
            round.buy(node, GrowCause::Consolidation, &order.why);
        }
    }
}

enum Delivery {
    Coming,
    Usable,
    Failed,
}

impl Move {
    /// How the purchase stands. What has come of it is kept for the pods that are to move.
    fn delivery(&self, scan: &mut Scan<'_, '_>) -> Delivery {
        let Some(bought) = &self.bought else {
            return Delivery::Usable;
        };
        let is_new = |site: &Site<'_>| {
            site.group.id == bought.group
                && site.stage == Stage::Ready
                && !bought.earlier.contains(&site.instance.id)
        };
        let new: Vec<_> = scan
            .sites
            .iter()
            .filter(is_new)
            .take(bought.nodes as usize)
            .collect();
        new.iter()
            .for_each(|site| scan.keep(site, KeepReason::Awaited));
        let account = scan
            .round
            .account_index(&bought.group)
            .map(|index| &scan.round.accounts[index]);
        if new.len() == bought.nodes as usize {
            Delivery::Usable
        } else if account.is_some_and(|account| !account.arriving.is_empty()) {
            Delivery::Coming
        } else {
            Delivery::Failed
        }
    }

    fn left_pods_pending(&self, round: &Round<'_>) -> bool {
        !self.moved.is_empty()
            && round.cluster.pods.values().any(|pod| {
                matches!(pod.placement, Placement::Unschedulable { .. })
                    && pod
                        .policy
                        .owner
                        .as_ref()
                        .is_some_and(|owner| self.moved.contains(owner))
            })
    }
}
