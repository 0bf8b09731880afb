//! Closes a scale-up by saying, for every pod, what it waits for.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use plimsoll_model::{ClusterLimit, Hindrance, Pod, WaitReason};
use plimsoll_simulator::NodeId;

use super::{
    Outside, ScaleUp,
    demand::{Want, WantIndex},
    screen::{self, Verdict},
};
use crate::{
    GrowCause, Notice,
    account::Writes,
    report::Reasons,
    round::{AccountIndex, Placed},
};

/// The pause before a decision that ran out of budget goes on.
const BREATHER: Duration = Duration::from_millis(250);

/// Headroom stands for no real pod, so it needs no reason.
pub(super) fn give(reasons: &mut Reasons, want: &Want<'_>, pods: &[&Pod], reason: WaitReason) {
    if want.cause != GrowCause::Headroom {
        reasons.give(reason, pods.iter().map(|pod| pod.key.clone()));
    }
}

impl ScaleUp<'_, '_, '_> {
    pub(super) fn close(
        mut self,
        barred: Option<WaitReason>,
        rationed: bool,
        reasons: &mut Reasons,
    ) -> BTreeSet<AccountIndex> {
        let explained = self.explain_seated(reasons);
        let (mut needed, mut at_max_nodes) = (BTreeSet::new(), false);
        for want in self.unmet() {
            let hindrances = self.hindrances(want).filter(|_| !self.unfinished);
            let limits: Vec<_> = hindrances
                .iter()
                .flatten()
                .filter(|hindrance| matches!(hindrance, Hindrance::ClusterLimit { .. }))
                .collect();
            at_max_nodes |= limits.contains(&&Hindrance::ClusterLimit {
                limit: ClusterLimit::Nodes,
            });
            // Failed capacity that is given back makes room under a cluster limit for a group that works.
            if limits.is_empty() {
                needed.extend(
                    (0..self.screenings.len()).filter(|index| self.would_fit(*index, want)),
                );
            }
            let ids = self
                .round
                .accounts
                .iter()
                .map(|account| account.group.id.clone());
            let stuck = hindrances.map(|hindrances| WaitReason::NoGroupHelps {
                groups: ids.zip(hindrances).collect(),
            });
            let (want, explained) = (&self.wants[want], explained[want]);
            if rationed && stuck.is_some() {
                self.grower.tried.insert(want.sample().key.clone());
            }
            give(
                reasons,
                want,
                &want.pods[explained..],
                barred.clone().or(stuck).unwrap_or(WaitReason::Queued),
            );
        }
        if let Some(max) = self
            .round
            .settings
            .limits
            .max_nodes
            .filter(|_| at_max_nodes && !self.grower.at_max_nodes)
        {
            self.round
                .plan
                .notices
                .push(Notice::MaxNodesReached { max });
        }
        self.grower.at_max_nodes = at_max_nodes;
        if self.unfinished && self.grower.outside != Outside::Asked {
            self.round.wake_at(self.round.now + BREATHER);
        } else if rationed {
            self.round
                .wake_at(self.round.now + self.round.settings.scan_interval);
        }
        if self.grower.outside != Outside::Asked {
            self.grower.outside = Outside::NotAsked;
        }
        needed
    }

    fn would_fit(&self, index: AccountIndex, want: WantIndex) -> bool {
        matches!(
            self.screenings[index].verdict(want),
            Some(Verdict::Fits(_) | Verdict::Hindered(Hindrance::BackedOff { .. }))
        )
    }

    /// Returns how many pods of each want have been given a reason.
    fn explain_seated(&mut self, reasons: &mut Reasons) -> Vec<usize> {
        let round = &mut *self.round;
        let mut coming = BTreeMap::<NodeId, AccountIndex>::new();
        for (index, account) in round
            .accounts
            .iter()
            .enumerate()
            .filter(|_| !self.wants.is_empty())
        {
            let maturing = account
                .members
                .iter()
                .filter_map(|member| Some(member.node?.0))
                .filter(|node| round.provisional.contains(node));
            coming.extend(
                account
                    .arriving
                    .iter()
                    .copied()
                    .chain(maturing)
                    .chain(round.basket.nodes(index))
                    .map(|node| (node, index)),
            );
        }
        let mut explained = vec![0; self.wants.len()];
        let mut next_pods = |want: WantIndex, count: u32| {
            explained[want] += count as usize;
            &self.wants[want].pods[explained[want] - count as usize..explained[want]]
        };
        for seating in &self.progress.seatings {
            let (want, pods) = (
                &self.wants[seating.want],
                next_pods(seating.want, seating.count),
            );
            let placed = Placed {
                class: want.class,
                node: seating.node,
                count: seating.count,
            };
            if want.cause == GrowCause::Headroom {
                round.headroom.push(placed);
                continue;
            }
            round.placed.push(placed);
            let bought = self.bought.get(&seating.node);
            bought.into_iter().for_each(|node| {
                round
                    .basket
                    .dedicate(node, pods.iter().map(|pod| pod.key.clone()))
            });
            let reason = match coming
                .get(&seating.node)
                .map(|index| &round.accounts[*index])
            {
                Some(account) if bought.is_some() && account.writes != Writes::Any => {
                    WaitReason::Queued
                }
                Some(account) => WaitReason::NodeComing {
                    group: account.group.id.clone(),
                },
                None => WaitReason::FitsExistingNode {
                    node: round.node_name(seating.node),
                },
            };
            give(reasons, want, pods, reason);
        }
        for &(want, index, count) in &self.promised {
            give(
                reasons,
                &self.wants[want],
                next_pods(want, count),
                WaitReason::NodeComing {
                    group: round.accounts[index].group.id.clone(),
                },
            );
        }
        round.awaited = round.placed.iter().map(|placed| placed.node).collect();
        explained
    }

    /// What stands in each group's way, or `None` if one of them only has to wait its turn.
    fn hindrances(&mut self, want: WantIndex) -> Option<Vec<Hindrance>> {
        (0..self.screenings.len())
            .map(|index| self.hindrance(index, want))
            .collect()
    }

    fn hindrance(&mut self, index: AccountIndex, want: WantIndex) -> Option<Hindrance> {
        if let Verdict::Hindered(hindrance) = self.screenings[index].verdict(want)? {
            return Some(hindrance.clone());
        }
        if let Err(hindrance) = self.round.room(index) {
            return Some(hindrance);
        }
        let forecast = self.round.accounts[index].forecast.clone();
        let by_zone: Vec<_> = forecast
            .zones
            .iter()
            .flat_map(|zone| screen::probe(self.round, &zone.common, &self.wants, &[want]))
            .collect();
        let fitting: Vec<usize> = (0..by_zone.len())
            .filter(|zone| by_zone[*zone].is_none())
            .collect();
        let closed: Option<Vec<&Hindrance>> = fitting
            .iter()
            .map(|zone| self.round.accounts[index].zone_hindrance(*zone))
            .collect();
        match (self.screenings[index].verdict(want)?, closed.as_deref()) {
            (Verdict::SomeTypes { .. }, _) | (_, None) => self.stopped.get(&index).cloned(),
            (_, Some([hindrance, ..])) => Some((*hindrance).clone()),
            (_, Some([])) => screen::most_telling(by_zone.iter().flatten())
                .map(|refusal| Hindrance::Unfit { refusal }),
        }
    }
}
