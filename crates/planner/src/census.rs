//! Opens a round: joins instances to nodes, and puts what is on its way into the simulation.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use plimsoll_model::{
    Effect, Group, GroupId, Hindrance, Instance, Name, Node, ProviderId, Taint, keys,
};
use plimsoll_simulator::NodeId;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    HealthSettings, NodeCounts,
    account::{Account, Member, Stage},
    forecast::{Forecast, Forecaster, Maturing},
    ledger::{Ledger, Odds},
    round::Round,
    strangers,
};

/// More unfilled units than this are not simulated one by one. Desired capacity comes from outside.
const MAX_EXPECTED_NODES: u32 = 10_000;

pub(crate) struct Census<'p> {
    pub ledgers: &'p mut BTreeMap<GroupId, Ledger>,
    pub forecaster: &'p mut Forecaster,
    /// The resources that pending pods ask for; `None` if no pod is pending.
    pub wanted: Option<BTreeSet<Name>>,
}

impl Census<'_> {
    /// Fills in the round's accounts, totals and health, and counts all nodes.
    pub fn take<'a>(&mut self, round: &mut Round<'a>, groups: &'a [Arc<Group>]) -> NodeCounts {
        let cluster = round.cluster;
        let nodes: Vec<(NodeId, &'a Node)> =
            round.sim.node_ids().zip(cluster.nodes.values()).collect();
        let by_provider_id = by_provider_id(&nodes);
        let node_of =
            |instance: &Instance| by_provider_id.get(instance.provider_id.as_ref()?).copied();

        self.ledgers.retain(|id, ledger| {
            ledger.writes.is_recent() || groups.binary_search_by(|group| group.id.cmp(id)).is_ok()
        });
        let mut members = Vec::new();
        for group in groups {
            let ledger = self.ledgers.entry(group.id.clone()).or_default();
            ledger.review_writes(round, group);
            members.push(ledger.call_roll(round, group, node_of));
            ledger.watch_gap(round, group);
            ledger.tidy(round, group);
        }
        let forecasts = self.forecaster.update(round, groups, &members);
        for ((group, members), forecast) in groups.iter().zip(members).zip(forecasts) {
            let account = self.open_account(round, group, members, forecast);
            round.accounts.push(account);
        }

        let mut counts = round
            .accounts
            .iter()
            .fold(NodeCounts::default(), |sum, account| sum + account.counts);
        let managed: FxHashSet<NodeId> = round
            .accounts
            .iter()
            .flat_map(|account| &account.members)
            .filter_map(|member| Some(member.node?.0))
            .collect();
        for (id, node) in nodes.into_iter().filter(|(id, _)| !managed.contains(id)) {
            let stage = unmanaged_stage(round, node);
            counts.add_stage(stage, true);
            if strangers::is_at_stake(round, id, node) {
                round.strangers.push(node);
            }
            enter_node(round, id, node, stage);
        }
        round.healthy = round
            .settings
            .health
            .tolerates(counts.unready, counts.registered() - counts.suspended);
        counts
    }

    fn open_account<'a>(
        &mut self,
        round: &mut Round<'a>,
        group: &'a Group,
        members: Vec<Member<'a>>,
        forecast: Arc<Forecast>,
    ) -> Account<'a> {
        let ledger = self.ledgers.entry(group.id.clone()).or_default();
        let mut counts = NodeCounts::default();
        members
            .iter()
            .for_each(|member| counts.add_stage(member.stage, member.node.is_some()));
        let healthy = round.settings.health.tolerates(
            counts.unready + counts.long_unregistered,
            group.active().count() as u32,
        );
        let (closed, closed_zones) = ledger.closures(group, round.now);
        let mut account = Account {
            group,
            members,
            counts,
            healthy,
            zone_counts: vec![0; forecast.zones.len()],
            forecast,
            arriving: Vec::new(),
            target: ledger.writes.expected(group).unwrap_or(group.desired),
            standing_gap: ledger.standing_gap(group),
            closed: closed.or((!healthy).then_some(Hindrance::Unhealthy)),
            closed_zones,
            writes: ledger.writes.allowed(group),
            last_grown: ledger.last_grown,
            last_failed: ledger.last_failed(),
            reaching_zone: false,
            problem: None,
        };
        for member in account.members.clone() {
            enter_member(round, &mut account, member, self.wanted.as_ref());
        }
        expect_launches(round, &mut account, ledger);
        ledger
            .promises
            .review(&group.launch.id, account.arriving.len() as u32);
        account.reaching_zone = ledger.promises.is_awaiting(Odds::Zone);
        let booting = account
            .members
            .iter()
            .any(|member| member.stage == Stage::Booting && member.instance.zone.is_none());
        if booting
            || account.target > group.desired
            || group.unfilled() > 0
            || group.conditions.writes_frozen
            || ledger.writes.is_recent()
        {
            round.plan.changing.insert(group.id.clone());
        }
        account
    }
}

/// A kubelet that registers under a new name leaves a dead Node with the same provider ID. Taking
/// that one for the instance's would have the live one ended undrained.
fn by_provider_id<'a>(
    nodes: &[(NodeId, &'a Node)],
) -> FxHashMap<&'a ProviderId, (NodeId, &'a Node)> {
    let mut liveliest = FxHashMap::default();
    for &(id, node) in nodes {
        let Some(provider_id) = &node.provider_id else {
            continue;
        };
        let held = liveliest.entry(provider_id).or_insert((id, node));
        if (node.ready, node.created) > (held.1.ready, held.1.created) {
            *held = (id, node);
        }
    }
    liveliest
}

fn unmanaged_stage(round: &Round<'_>, node: &Node) -> Stage {
    if node.deleted.is_some() || node.taint(keys::TO_BE_DELETED_TAINT).is_some() {
        Stage::Draining
    } else if round.settings.taints.is_usable(node) {
        Stage::Ready
    } else if round.now < node.created + round.settings.health.max_startup_time {
        Stage::Starting
    } else {
        Stage::Unready
    }
}

/// Counts a real node, and keeps simulated pods off it if it will not be there for them.
fn enter_node(round: &mut Round<'_>, id: NodeId, node: &Node, stage: Stage) {
    if !matches!(stage, Stage::Leaving | Stage::Suspended) {
        round.totals.add(&node.capacity, 1);
    }
    let key = match stage {
        Stage::Draining | Stage::Leaving | Stage::Suspended => keys::TO_BE_DELETED_TAINT,
        _ if !node.ready => keys::NOT_READY_TAINT,
        _ => return,
    };
    if node.taint(key).is_none() {
        round
            .sim
            .taint_node(id, Taint::new(key, "", Effect::NoSchedule));
    }
}

fn enter_member(
    round: &mut Round<'_>,
    account: &mut Account<'_>,
    member: Member<'_>,
    wanted: Option<&BTreeSet<Name>>,
) {
    let (instance, forecast) = (member.instance, account.forecast.clone());
    let counted = !matches!(member.stage, Stage::Leaving | Stage::Suspended);
    if let Some(zone) = forecast
        .zone_index(instance.zone.as_ref())
        .filter(|_| counted)
    {
        account.zone_counts[zone] += instance.weight.div_ceil(forecast.weight);
    }
    let expected = forecast.expected(instance.zone.as_ref(), instance.machine_type.as_ref());
    let Some((id, node)) = member.node else {
        if counted {
            round.totals.add(
                expected.map_or(&forecast.largest, |expected| &expected.node.capacity),
                1,
            );
        }
        if let Some(expected) = expected.filter(|_| member.stage == Stage::Booting) {
            let id = expected.add_to(&mut round.sim);
            round.provisional.insert(id);
            account.arriving.push(id);
        }
        return;
    };
    enter_node(round, id, node, member.stage);
    if member.stage == Stage::Starting {
        account.arriving.push(id);
    }
    let Some(wanted) = wanted.filter(|_| matches!(member.stage, Stage::Starting | Stage::Ready))
    else {
        return;
    };
    let maturing = Maturing {
        taints: &round.settings.taints,
        wanted,
        stage: member.stage,
        startup: round.settings.health.startup_time(account.group),
        now: round.now,
    };
    let drivers = round
        .cluster
        .csi_nodes
        .get(&node.name)
        .map_or(&[][..], Vec::as_slice);
    let is_current = account.group.launched_as_now(instance);
    if let Some(mature) = maturing.apply(
        node,
        drivers,
        expected.filter(|_| is_current || member.stage == Stage::Starting),
    ) {
        round.sim.mature_node(id, mature.node, &mature.drivers);
        round.provisional.insert(id);
    }
}

/// Adds the nodes that have been asked for and have no instance yet.
fn expect_launches(round: &mut Round<'_>, account: &mut Account<'_>, ledger: &Ledger) {
    let (group, forecast) = (account.group, account.forecast.clone());
    let nodes = |units: u32| units.div_ceil(forecast.weight).min(MAX_EXPECTED_NODES);
    let unfilled = group.active().fold(account.target, |left, instance| {
        left.saturating_sub(instance.weight)
    });
    // A standing gap can be filled at any moment, so it counts against the cluster's limits.
    round.totals.add(&forecast.largest, nodes(unfilled));
    if !ledger.roll.is_trusted() {
        return;
    }
    let mut named = ledger.writes.named_zones().iter();
    for _ in 0..nodes(unfilled.saturating_sub(account.standing_gap)) {
        let named = named
            .next()
            .and_then(|zone| forecast.zone_index(Some(zone)));
        let balanced = || {
            account
                .thinnest_zones(&account.zone_counts)
                .first()
                .copied()
        };
        let Some(zone) = named
            .or_else(balanced)
            .or((!forecast.zones.is_empty()).then_some(0))
        else {
            return;
        };
        account.zone_counts[zone] += 1;
        let id = forecast.zones[zone].common.add_to(&mut round.sim);
        round.provisional.insert(id);
        account.arriving.push(id);
    }
}

impl HealthSettings {
    fn tolerates(&self, unready: u32, total: u32) -> bool {
        unready <= self.ok_unready_count
            || f64::from(unready) <= f64::from(total) * self.max_unready_percentage / 100.0
    }
}

impl NodeCounts {
    fn add_stage(&mut self, stage: Stage, registered: bool) {
        *match stage {
            Stage::Booting => &mut self.unregistered,
            Stage::Unregistered => &mut self.long_unregistered,
            _ if !registered => return,
            Stage::Starting => &mut self.not_started,
            Stage::Ready => &mut self.ready,
            Stage::Unready => &mut self.unready,
            Stage::Draining | Stage::Leaving => &mut self.being_deleted,
            Stage::Suspended => &mut self.suspended,
        } += 1;
    }
}

impl std::ops::Add for NodeCounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            ready: self.ready + other.ready,
            not_started: self.not_started + other.not_started,
            unready: self.unready + other.unready,
            suspended: self.suspended + other.suspended,
            being_deleted: self.being_deleted + other.being_deleted,
            unregistered: self.unregistered + other.unregistered,
            long_unregistered: self.long_unregistered + other.long_unregistered,
        }
    }
}
