//! The search for nodes whose work would cost less elsewhere.

use std::cmp::Reverse;

use plimsoll_model::{Pod, Price, Resources};

use super::moves::{Charge, Moves};
use crate::{
    context::Context,
    scale_down::{Scan, View, simulate::RemovalSimulation, unneeded::Candidate},
    state::{GroupIndex, ManagedNode},
    writes::GroupWrites,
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
pub(super) enum Target<'a> {
    Nothing,
    /// Nodes of one group that would otherwise go as unneeded, such as those that the cloud delivered
    /// late or an earlier leader added.
    Idle([Option<ManagedNode<'a>>; MAX_NEW_NODES as usize]),
    New {
        group: GroupIndex,
        nodes: u32,
    },
}

pub(super) struct ConsolidationOption<'a> {
    pub old: Vec<ManagedNode<'a>>,
    pub target: Target<'a>,
    old_price: u64,
    new_price: u64,
    /// The share of the old nodes' CPU, or of their memory if that is less, that the new ones have.
    kept_share: f64,
    charge: Charge,
}

impl ConsolidationOption<'_> {
    fn saving(&self) -> u64 {
        self.old_price.saturating_sub(self.new_price)
    }

    fn net_saving(&self) -> u64 {
        let same_room = (self.old_price as f64 * self.kept_share.min(1.0)) as u64;
        let by_price = same_room.saturating_sub(self.new_price);
        (self.saving().saturating_sub(self.charge.for_room))
            .max(by_price.saturating_sub(self.charge.for_price))
    }

    /// Removing a node outright beats any replacement.
    fn is_free(&self) -> bool {
        matches!(self.target, Target::Nothing)
    }

    fn is_worthwhile(&self, ctx: &Context<'_>) -> bool {
        let enough = self.net_saving() > 0
            && self.saved_share() >= ctx.settings.shrink.consolidation.min_saving;
        !self.old.is_empty() && (self.is_free() || enough)
    }

    /// Of equal savings, the one that drains fewest nodes is better.
    fn merit(&self) -> impl Ord + use<> {
        (self.net_saving(), Reverse(self.old.len()))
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
    target: usize,
}

pub(super) struct Search<'m, 'a> {
    moves: &'m Moves,
    idle: Vec<ManagedNode<'a>>,
    at_most: usize,
    work: u64,
}

impl<'m, 'a> Search<'m, 'a> {
    pub fn new(
        view: View<'_, 'a>,
        moves: &'m Moves,
        mut idle: Vec<ManagedNode<'a>>,
        at_most: usize,
    ) -> Self {
        idle.sort_by_key(|managed| price(view, managed));
        Self {
            moves,
            idle,
            at_most: at_most.min(MAX_OLD_NODES),
            work: 0,
        }
    }

    /// Looks on from `cursor` for the option that saves most, among the nodes that are most expensive for
    /// the work they do. The cursor is back at the start once a sweep has ended with nothing.
    pub fn best(
        &mut self,
        view: View<'_, 'a>,
        scan: &mut Scan<'_, 'a>,
        mut candidates: Vec<Candidate<'a>>,
        cursor: &mut Cursor,
    ) -> Option<ConsolidationOption<'a>> {
        candidates.sort_by_cached_key(|Candidate { managed, share, .. }| {
            let cores_used =
                managed.node.allocatable.cpu().millis() as f64 / 1000.0 * share.max(0.01);
            Reverse(
                (price(view, managed).map_or(1, |price| price.0) as f64 / cores_used * 1000.0)
                    as u64,
            )
        });
        let targets = self.targets(view, scan.writes);
        for window in candidates.chunks(WINDOW).skip(cursor.window) {
            let destinations = &mut scan.simulated.destinations;
            destinations.work = 0;
            for pod in window.iter().flat_map(|candidate| &candidate.pods.moving) {
                destinations.shortlist(scan.sim, pod);
            }
            self.work += destinations.work;
            let mut best: Option<ConsolidationOption<'a>> = None;
            for &(target, cost) in targets.iter().skip(cursor.target) {
                let option = self.gather(view, scan, window, target, cost);
                cursor.target += 1;
                if option.is_worthwhile(view.ctx)
                    && best
                        .as_ref()
                        .is_none_or(|best| option.merit() > best.merit())
                {
                    best = Some(option);
                }
                if self.work > WORK_BUDGET
                    || best.as_ref().is_some_and(ConsolidationOption::is_free)
                {
                    break;
                }
            }
            if best.is_some() {
                cursor.target = 0;
                return best;
            }
            if self.work > WORK_BUDGET && cursor.target < targets.len() {
                return None;
            }
            *cursor = Cursor {
                window: cursor.window + 1,
                target: 0,
            };
        }
        *cursor = Cursor::default();
        None
    }

    fn targets(&self, view: View<'_, 'a>, writes: &GroupWrites) -> Vec<(Target<'a>, u64)> {
        let mut all = vec![(Target::Nothing, 0)];
        for (place, first) in self.idle.iter().enumerate().take(MAX_IDLE_TRIED) {
            let alike =
                (self.idle[place..].iter()).filter(|it| it.group_index == first.group_index);
            let priced = alike.map_while(|it| Some((*it, price(view, it)?.0)));
            let (mut nodes, mut total) = ([None; MAX_NEW_NODES as usize], 0u64);
            for (slot, (managed, price)) in (0..nodes.len()).zip(priced) {
                (nodes[slot], total) = (Some(managed), total.saturating_add(price));
                all.push((Target::Idle(nodes), total));
            }
        }
        for (index, group) in view.state.groups.iter().enumerate() {
            let quiet =
                writes.is_idle(index) && group.upcoming.is_empty() && !group.conditions.replacing;
            if !quiet || group.is_mostly_dead() || group.templates.price.is_none() {
                continue;
            }
            // An idle node of the group is tried instead of buying its twin.
            let room = writes
                .room(view.ctx, view.state, index)
                .ok()
                .filter(|_| self.idle.iter().all(|managed| managed.group_index != index));
            let mut totals = writes.totals();
            for nodes in 1..=room.unwrap_or(0).min(MAX_NEW_NODES) {
                if totals
                    .exceeded_by(&group.templates.largest, &view.ctx.settings.limits)
                    .is_some()
                {
                    break;
                }
                totals.add(&group.templates.largest, 1);
                all.push((
                    Target::New {
                        group: index,
                        nodes,
                    },
                    (group.price_of_next(view.ctx, nodes))
                        .map_or(0, |it| it.0.saturating_mul(nodes.into())),
                ));
            }
        }
        all
    }

    /// Empties as many nodes as the replacement allows, and leaves the simulation as it was.
    fn gather(
        &mut self,
        view: View<'_, 'a>,
        scan: &mut Scan<'_, 'a>,
        window: &[Candidate<'a>],
        target: Target<'a>,
        new_price: u64,
    ) -> ConsolidationOption<'a> {
        let checkpoint = scan.sim.checkpoint();
        let mut simulated = scan.simulated.clone();
        simulated.destinations.work = view.ctx.cluster.nodes.len() as u64;
        let target_group = open(view, scan, &mut simulated, target);
        let mut option = ConsolidationOption {
            old: Vec::new(),
            target,
            old_price: 0,
            new_price,
            kept_share: 0.0,
            charge: Charge::default(),
        };
        // Without a replacement to share, nothing is gained by moving several nodes at once.
        let at_most = if target_group.is_some() {
            self.at_most
        } else {
            1
        };
        for Candidate { managed, pods, .. } in window {
            if option.old.len() >= at_most || simulated.destinations.work > WORK_BUDGET {
                break;
            }
            simulated.minimums.settle(managed);
            let (old_price, charge) = (
                price(view, managed),
                self.moves.charge(view.ctx, &pods.moving),
            );
            let least = match target {
                Target::Nothing => charge.for_room,
                _ => charge.for_price,
            };
            if old_price.is_none_or(|price| price.0 > least)
                && target_group.is_none_or(|group| may_move(view, managed, group))
                && keeps_zone_spread(view, managed, &pods.moving, target)
                && simulated.minimums.check(managed).is_ok()
                && simulated.budgets.check(&pods.moving).is_ok()
                && simulated
                    .destinations
                    .scatter(scan.sim, managed.id, &pods.moving)
                    .is_ok()
            {
                simulated.minimums.take(managed);
                option.old.push(*managed);
                option.old_price =
                    (option.old_price).saturating_add(old_price.unwrap_or_default().0);
                option.charge = Charge {
                    for_room: option.charge.for_room.saturating_add(charge.for_room),
                    for_price: option.charge.for_price.saturating_add(charge.for_price),
                };
            }
        }
        option.kept_share = kept_share(view, &option);
        self.work += simulated.destinations.work;
        scan.sim.rollback(checkpoint);
        option
    }
}

fn kept_share(view: View<'_, '_>, option: &ConsolidationOption<'_>) -> f64 {
    let (mut old, mut new) = (Resources::default(), Resources::default());
    option.old.iter().for_each(|it| old.add(&it.node.capacity));
    match option.target {
        Target::Nothing => {}
        Target::Idle(nodes) => (nodes.iter().flatten()).for_each(|it| new.add(&it.node.capacity)),
        Target::New { group, nodes } => {
            new.add_times(&view.state.groups[group].templates.size, nodes.into())
        }
    }
    (new.cpu().share_of(old.cpu())).min(new.memory().share_of(old.memory()))
}

/// What removing the node saves.
fn price(view: View<'_, '_>, managed: &ManagedNode<'_>) -> Option<Price> {
    let details = view.ctx.group_details.get(&managed.group.id);
    if details.is_some_and(|it| it.reservations.used > 0) {
        return Some(Price(0));
    }
    view.state.groups[managed.group_index].price_of_node(view.ctx, managed)
}

/// Makes the target a destination for pods, and returns its group.
fn open<'a>(
    view: View<'_, 'a>,
    scan: &mut Scan<'_, 'a>,
    simulated: &mut RemovalSimulation<'a>,
    target: Target<'a>,
) -> Option<GroupIndex> {
    match target {
        Target::Nothing => None,
        Target::Idle(nodes) => {
            (nodes.iter().flatten()).for_each(|it| simulated.destinations.offer(it.id));
            nodes[0].map(|it| it.group_index)
        }
        Target::New { group, nodes } => {
            let mut zone_counts = scan.writes.zone_counts(group).to_vec();
            for _ in 0..nodes {
                let Some((node, zone)) =
                    view.state.groups[group].simulate_next_node(scan.sim, &zone_counts)
                else {
                    break;
                };
                zone_counts[zone] += 1;
                simulated.destinations.offer(node);
            }
            Some(group)
        }
    }
}

/// Work moves only to another group, and never to one that the operator ranks lower: scale-up would
/// put it straight back.
fn may_move(view: View<'_, '_>, managed: &ManagedNode<'_>, target: GroupIndex) -> bool {
    let rank = |group: GroupIndex| {
        view.ctx
            .priorities
            .and_then(|priorities| priorities.of(&view.state.groups[group].id))
    };
    managed.group_index != target
        && price(view, managed).is_some()
        && rank(target) >= rank(managed.group_index)
}

/// Whether pods that prefer to be spread over zones get their new room in the zone that they leave.
fn keeps_zone_spread(
    view: View<'_, '_>,
    managed: &ManagedNode<'_>,
    moving: &[&Pod],
    target: Target<'_>,
) -> bool {
    let (ctx, zone) = (view.ctx, managed.node.zone());
    let minds_zones = (moving.iter().filter_map(|pod| pod.policy.owner.as_ref())).any(|owner| {
        ctx.cluster_details.preferring_zone_spread.contains(owner)
            && (ctx.cluster.controllers.get(owner)).is_some_and(|it| it.replicas > Some(1))
    });
    let is_in_zone = |it: ManagedNode<'_>| it.node.zone() == zone;
    !minds_zones
        || match target {
            Target::Nothing => view.state.nodes.iter().all(is_in_zone),
            Target::Idle(nodes) => nodes.into_iter().flatten().all(is_in_zone),
            Target::New { group, .. } => {
                (view.state.groups[group].templates.zones.iter()).all(|it| it.name.as_ref() == zone)
            }
        }
}
