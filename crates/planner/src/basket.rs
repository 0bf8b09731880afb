//! What one decision buys, gathered so that each group gets one write.

use std::collections::BTreeMap;

use plimsoll_model::{Growth, Hindrance, ObjectKey};
use plimsoll_simulator::NodeId;

use crate::{
    Action, GrowCause, Purchase,
    account::Writes,
    round::{AccountIndex, Round},
};

/// By group, and by zone where one is named.
#[derive(Default)]
pub(crate) struct Basket(BTreeMap<(AccountIndex, Option<usize>), Item>);

struct Item {
    nodes: Vec<NodeId>,
    cause: GrowCause,
    why: String,
    pods: Vec<ObjectKey>,
}

/// A node that exists only in the simulation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NewNode {
    pub id: NodeId,
    pub account: AccountIndex,
    /// A place in the forecast's zones.
    pub zone: usize,
    pub aim: Aim,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Aim {
    /// The zone is where the cloud's balancing should put it.
    Expected,
    /// The zone is named in the request.
    Named,
}

impl Basket {
    pub fn nodes(&self, account: AccountIndex) -> impl Iterator<Item = NodeId> + '_ {
        self.0
            .range((account, None)..(account + 1, None))
            .flat_map(|(_, item)| item.nodes.iter().copied())
    }

    pub fn count(&self, account: AccountIndex) -> u32 {
        self.0
            .range((account, None)..(account + 1, None))
            .map(|(_, item)| item.nodes.len() as u32)
            .sum()
    }

    /// Notes the pods that wait for a node in the basket.
    pub fn dedicate(&mut self, node: &NewNode, pods: impl Iterator<Item = ObjectKey>) {
        if let Some(item) = self.0.get_mut(&node.key()) {
            item.pods.extend(pods);
        }
    }
}

impl NewNode {
    fn key(&self) -> (AccountIndex, Option<usize>) {
        (self.account, (self.aim == Aim::Named).then_some(self.zone))
    }
}

impl Round<'_> {
    /// How many more nodes the group may be asked for in this round, or why none. Cluster limits
    /// are checked for the first only.
    pub fn room(&self, index: AccountIndex) -> Result<u32, Hindrance> {
        let account = &self.accounts[index];
        if account.forecast.zones.is_empty() {
            return Err(Hindrance::NoTemplate);
        }
        if let Some(hindrance) = &account.closed {
            return Err(hindrance.clone());
        }
        let free_units = account
            .group
            .max
            .saturating_sub(account.target.saturating_add(self.overshoot(index)));
        let room = (free_units / account.forecast.weight).saturating_sub(self.basket.count(index));
        if room == 0 {
            return Err(Hindrance::AtMax {
                max: account.group.max,
            });
        }
        match self
            .totals
            .exceeded_by(&account.forecast.largest, &self.settings.limits)
        {
            Some(limit) => Err(Hindrance::ClusterLimit { limit }),
            None => Ok(room),
        }
    }

    /// Weighted instances can fill more than was asked for, and asking for that much launches nothing.
    fn overshoot(&self, index: AccountIndex) -> u32 {
        let account = &self.accounts[index];
        let (filled, heaviest) = account
            .group
            .active()
            .fold((0u32, 0), |(sum, most), instance| {
                (
                    sum.saturating_add(instance.weight),
                    most.max(instance.weight),
                )
            });
        filled
            .saturating_sub(account.target)
            .min(heaviest.saturating_sub(1))
    }

    /// Adds the node that the group would launch next to the simulation, and buys nothing.
    pub fn try_next_node(&mut self, index: AccountIndex) -> Option<NewNode> {
        let account = &self.accounts[index];
        let zone = *account.thinnest_zones(&account.zone_counts).first()?;
        let id = account.forecast.zones[zone].common.add_to(&mut self.sim);
        Some(NewNode {
            id,
            account: index,
            zone,
            aim: Aim::Expected,
        })
    }

    /// Buys a node that is in the simulation and stays there. Check [`Self::room`] first. If the
    /// group cannot take a write now, the purchase is dropped and a later round decides afresh.
    pub fn buy(&mut self, node: NewNode, cause: GrowCause, why: &str) {
        let account = &mut self.accounts[node.account];
        account.zone_counts[node.zone] += 1;
        self.totals.add(&account.forecast.largest, 1);
        self.provisional.insert(node.id);
        let new_item = || Item {
            nodes: Vec::new(),
            cause,
            why: why.to_owned(),
            pods: Vec::new(),
        };
        self.basket
            .0
            .entry(node.key())
            .or_insert_with(new_item)
            .nodes
            .push(node.id);
    }

    /// Turns the basket into actions.
    pub fn check_out(&mut self) {
        let mut asked = BTreeMap::<AccountIndex, u32>::new();
        for ((index, zone), item) in std::mem::take(&mut self.basket).0 {
            let account = &self.accounts[index];
            if account.writes != Writes::Any {
                continue;
            }
            let nodes = item.nodes.len() as u32;
            let earlier = asked.entry(index).or_default();
            let overshoot = if *earlier == 0 && zone.is_none() {
                self.overshoot(index)
            } else {
                0
            };
            let growth = Growth {
                group: account.group.id.clone(),
                from: account.group.desired + *earlier,
                units: nodes * account.forecast.weight + overshoot,
                zone: zone.and_then(|zone| account.forecast.zones[zone].name.clone()),
            };
            *earlier += growth.units;
            self.plan.actions.push(Action::Grow(Purchase {
                growth,
                nodes,
                max: account.group.max,
                cause: item.cause,
                why: item.why,
                pods: item.pods,
                node_size: account.forecast.size.clone(),
            }));
        }
    }
}
