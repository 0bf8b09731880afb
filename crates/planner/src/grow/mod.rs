//! Scale-up: seat every pending pod on a node that exists, is coming, or is worth buying.

mod choose;
mod demand;
mod pack;
mod priorities;
mod reasons;
mod screen;
mod similar;

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_model::{GroupId, Hindrance, Pod, WaitReason};
use plimsoll_simulator::NodeId;
pub(crate) use priorities::PriorityConfig;
use rustc_hash::FxHashSet;

use self::{
    demand::{Progress, Want, WantIndex, may_pass},
    screen::Screening,
};
use crate::{
    GrowCause,
    account::Writes,
    basket::NewNode,
    ledger::{Ledger, Miss, Odds},
    report::Reasons,
    round::{AccountIndex, Round},
};

/// Fit checks that one decision may spend on finding room, and again on pricing new nodes.
const WORK_BUDGET: u64 = 20_000_000;

/// What scale-up remembers between decisions.
pub(crate) struct Grower {
    pub rng: fastrand::Rng,
    pub outside: Outside,
    /// When there are too many classes for one decision, those that nothing could be done for.
    tried: FxHashSet<plimsoll_model::ObjectKey>,
    at_max_nodes: bool,
}

/// Where things stand with the outside expander.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Outside {
    NotAsked,
    Asked,
    Answered(Vec<GroupId>),
}

/// One decision's scale-up.
struct ScaleUp<'s, 'a, 'w> {
    round: &'s mut Round<'a>,
    grower: &'s mut Grower,
    ledgers: Vec<&'s mut Ledger>,
    wants: Vec<Want<'w>>,
    progress: Progress,
    /// Pods that wait for a group although this round's packing found them no seat there.
    promised: Vec<(WantIndex, AccountIndex, u32)>,
    screenings: Vec<Screening>,
    /// Why a group stopped short in its last packing.
    stopped: BTreeMap<AccountIndex, Hindrance>,
    bought: BTreeMap<NodeId, NewNode>,
    /// Set if the decision ended before every want had its turn.
    unfinished: bool,
}

impl Grower {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: fastrand::Rng::with_seed(seed),
            outside: Outside::NotAsked,
            tried: FxHashSet::default(),
            at_max_nodes: false,
        }
    }

    /// Fills the basket and gives each pod its reason. Returns the groups that a pod with nowhere
    /// else to go would fit.
    pub fn serve<'w>(
        &mut self,
        round: &mut Round<'_>,
        ledgers: &mut BTreeMap<GroupId, Ledger>,
        pods: impl Iterator<Item = (&'w Pod, GrowCause)>,
        barred: Option<WaitReason>,
        reasons: &mut Reasons,
    ) -> BTreeSet<AccountIndex> {
        let mut ledgers: Vec<&mut Ledger> = ledgers
            .iter_mut()
            .filter(|(id, _)| round.account_index(id).is_some())
            .map(|(_, ledger)| ledger)
            .collect();
        let mut wants = Want::gather(&mut round.sim, pods);
        wants.retain(|want| match round.sim.obstacle(want.class) {
            Some(refusal) => {
                reasons::give(
                    reasons,
                    want,
                    &want.pods,
                    WaitReason::NoNodeHelps { refusal },
                );
                false
            }
            None => true,
        });
        if !round.gathering && ledgers.iter().any(|ledger| !ledger.promises.is_empty()) {
            let pending: BTreeSet<_> = wants
                .iter()
                .map(|want| want.fingerprint(round.cluster))
                .collect();

            ledgers
                .iter_mut()
                .for_each(|ledger| ledger.promises.keep_only(|class| pending.contains(&class)));
        }
        let rationed = self.ration(round, &mut wants, reasons);
        let progress = Progress::new(&wants);
        let mut scale_up = ScaleUp {
            round,
            grower: self,
            ledgers,
            wants,
            progress,
            promised: Vec::new(),
            screenings: Vec::new(),
            stopped: BTreeMap::new(),
            bought: BTreeMap::new(),
            unfinished: false,
        };
        if barred.is_none() && scale_up.round.settings.grow.enforce_min_size {
            scale_up.raise_to_minimums();
        }
        scale_up.seat_for_free();
        scale_up.screen();
        if barred.is_none() {
            scale_up.buy();
        }
        scale_up.make_promises();
        scale_up.close(barred, rationed, reasons)
    }

    /// Bounds a decision in which nearly every pod is different. Classes that nothing could be done
    /// for go to the back, so that each has its turn. Returns whether any had to wait.
    fn ration(
        &mut self,
        round: &Round<'_>,
        wants: &mut Vec<Want<'_>>,
        reasons: &mut Reasons,
    ) -> bool {
        let checks_per_class =
            round.cluster.nodes.len() + round.provisional.len() + 8 * round.accounts.len() + 4000;
        let most = (WORK_BUDGET as usize / checks_per_class).max(100);
        if wants.len() <= most {
            self.tried.clear();
            return false;
        }
        if wants
            .iter()
            .all(|want| self.tried.contains(&want.sample().key))
        {
            self.tried.clear();
        }
        wants.sort_by_key(|want| self.tried.contains(&want.sample().key));
        for want in wants.split_off(most) {
            reasons::give(reasons, &want, &want.pods, WaitReason::Queued);
        }
        wants.sort_by_key(Want::tier);
        true
    }
}

impl ScaleUp<'_, '_, '_> {
    fn unmet(&self) -> Vec<WantIndex> {
        (0..self.wants.len())
            .filter(|want| self.progress.left[*want] > 0)
            .collect()
    }

    fn raise_to_minimums(&mut self) {
        for index in 0..self.round.accounts.len() {
            let account = &self.round.accounts[index];
            for _ in 0..account
                .group
                .min
                .saturating_sub(account.target)
                .div_ceil(account.forecast.weight)
            {
                let Some(node) = self
                    .round
                    .room(index)
                    .ok()
                    .and_then(|_| self.round.try_next_node(index))
                else {
                    break;
                };
                self.round.buy(
                    node,
                    GrowCause::MinimumSize,
                    "the group is below its minimum size",
                );
                self.bought.insert(node.id, node);
            }
        }
    }

    /// Seats pods where the scheduler will: on usable nodes, then on the arrivals that were bought
    /// for them, then on any other arrival.
    fn seat_for_free(&mut self) {
        if self.wants.is_empty() {
            return;
        }
        let round = &mut *self.round;
        let coming: BTreeSet<NodeId> = round
            .accounts
            .iter()
            .flat_map(|account| account.arriving.iter().copied())
            .chain(self.bought.keys().copied())
            .collect();
        let present: Vec<NodeId> = round
            .sim
            .node_ids()
            .filter(|node| !coming.contains(node))
            .collect();
        let all: Vec<WantIndex> = (0..self.wants.len()).collect();
        for &want in &all {
            self.progress
                .offer(&mut round.sim, &self.wants, want, present.iter().copied());
        }
        self.progress.sweep(&mut round.sim, &self.wants, &all);
        let unkept = self.seat_promised();
        for &want in &all {
            self.progress.offer(
                &mut self.round.sim,
                &self.wants,
                want,
                coming.iter().copied(),
            );
        }
        self.progress.sweep(&mut self.round.sim, &self.wants, &all);
        self.hold_promised(unkept);
    }

    /// Returns how many pods of each want each group was promised.
    fn seat_promised(&mut self) -> Vec<(WantIndex, AccountIndex, u32)> {
        let mut promised = Vec::new();
        for (index, ledger) in self
            .ledgers
            .iter()
            .enumerate()
            .filter(|(_, ledger)| !ledger.promises.is_empty())
        {
            for want in 0..self.wants.len() {
                let mut owed = ledger
                    .promises
                    .pods(self.wants[want].fingerprint(self.round.cluster));
                promised.extend((owed > 0).then_some((want, index, owed)));
                for &node in &self.round.accounts[index].arriving {
                    if owed == 0 || self.progress.left[want] == 0 {
                        break;
                    }
                    owed -= self
                        .progress
                        .seat(&mut self.round.sim, &self.wants, want, node, owed);
                }
            }
        }
        promised
    }

    /// While a purchase is all still on its way, the pods it was made for cause no other.
    fn hold_promised(&mut self, promised: Vec<(WantIndex, AccountIndex, u32)>) {
        let mut seated: Vec<u32> = self
            .wants
            .iter()
            .zip(&self.progress.left)
            .map(|(want, left)| want.pods.len() as u32 - left)
            .collect();
        for (want, index, pods) in promised {
            let covered = pods.min(seated[want]);
            seated[want] -= covered;
            let held = (pods - covered).min(self.progress.left[want]);
            let (account, promises) = (&self.round.accounts[index], &self.ledgers[index].promises);
            // Pods that hope for a machine type have no seat until it shows, whatever else has landed.
            let undecided = promises.is_awaiting(Odds::MachineType) && account.has_unlaunched();
            if held > 0 && (promises.is_intact() || undecided) {
                self.progress.left[want] -= held;
                self.promised.push((want, index, held));
            }
        }
        self.round
            .awaited
            .extend(self.progress.seatings.iter().map(|seating| seating.node));
    }

    fn screen(&mut self) {
        let unmet = self.unmet();
        if unmet.is_empty() {
            return;
        }
        for index in 0..self.round.accounts.len() {
            let mut screening = Screening::of(self.round, index, &self.wants, &unmet);
            if !self.ledgers[index].promises.is_empty() {
                let hopeful: Vec<_> = unmet
                    .iter()
                    .copied()
                    .filter(|want| screening.odds(*want).is_some())
                    .collect();
                self.judge_purchases(index, &hopeful);
                for want in hopeful {
                    screening.apply_hold(
                        self.round,
                        index,
                        &self.ledgers[index].promises,
                        &self.wants[want],
                        want,
                    );
                }
            }
            self.screenings.push(screening);
        }
    }

    /// A node bought for pods that stands idle while they wait did not help them, though the
    /// forecast still says that it would.
    fn judge_purchases(&mut self, index: AccountIndex, unmet: &[WantIndex]) {
        let (round, promises) = (&*self.round, &mut self.ledgers[index].promises);
        let account = &round.accounts[index];
        if !account.arriving.is_empty() {
            return;
        }
        let usable = account
            .members
            .iter()
            .filter(|member| member.stage == crate::account::Stage::Ready)
            .filter_map(|member| Some((member.node?, member.instance)));
        let Some(((idle, node), instance)) = usable
            .filter(|((id, node), _)| round.is_idle(*id) && !node.cordoned)
            .max_by_key(|((_, node), _)| node.created)
        else {
            return;
        };
        for want in unmet.iter().map(|want| &self.wants[*want]) {
            let class = want.fingerprint(round.cluster);
            if promises
                .unjudged(class)
                .is_some_and(|bought| node.created.unix_seconds() >= bought.unix_seconds())
            {
                let miss = match round.sim.refusal(want.class, idle) {
                    Some(refusal) if may_pass(&refusal) => Miss::Passing,
                    // A warm pool goes on handing out what it launched before.
                    _ if !account.group.launched_as_now(instance) => Miss::Passing,
                    _ => Miss::Lasting,
                };
                promises.missed(class, miss, &round.settings.health, round.now);
            }
        }
    }

    fn make_promises(&mut self) {
        let is_written = |index: AccountIndex| self.round.accounts[index].writes == Writes::Any;
        let buying =
            |index: &AccountIndex| self.round.basket.count(*index) > 0 && is_written(*index);
        for index in (0..self.round.accounts.len()).filter(buying) {
            let promises = &mut self.ledgers[index].promises;
            if !promises.is_intact() {
                let arriving: FxHashSet<_> = self.round.accounts[index].arriving.iter().collect();
                let seated = self
                    .progress
                    .seatings
                    .iter()
                    .filter(|seating| arriving.contains(&seating.node));
                promises.recount(seated.map(|seating| {
                    (
                        self.wants[seating.want].fingerprint(self.round.cluster),
                        seating.count,
                    )
                }));
            }
        }
        for seating in &self.progress.seatings {
            let Some(node) = self
                .bought
                .get(&seating.node)
                .filter(|node| is_written(node.account))
            else {
                continue;
            };
            let odds = self
                .screenings
                .get(node.account)
                .and_then(|screening| screening.odds(seating.want))
                .unwrap_or(Odds::Sure);
            self.ledgers[node.account].promises.make(
                self.wants[seating.want].fingerprint(self.round.cluster),
                seating.count,
                odds,
                self.round.now,
            );
        }
        for index in (0..self.round.accounts.len()).filter(buying) {
            let account = &self.round.accounts[index];
            let arriving = account.arriving.len() as u32 + self.round.basket.count(index);
            self.ledgers[index]
                .promises
                .seal(&account.group.launch.id, arriving);
        }
    }
}
