//! The planner: one decision after another, and the memory between them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use plimsoll_model::{Cluster, Conventions, Group, GroupId, Pod, Time, WaitReason};
use plimsoll_simulator::Simulation;
use serde::{Deserialize, Serialize};

use crate::{
    Action, GroupReport, GrowCause, NodeCounts, Notice, Outcome, Plan, Report, RestoreError,
    Settings,
    basket::Basket,
    census::Census,
    forecast::Forecaster,
    grow::{Grower, Outside, PriorityConfig},
    ledger::Ledger,
    limits::Totals,
    pending::{Batcher, Batching},
    reclaim::reclaim,
    report::Reasons,
    round::Round,
    shrink::{Pace, Shrinker},
    stored,
};

/// An object's annotations may hold 256 KiB in all, and a purchase that cannot be saved is not made.
const MAX_INTENT_BYTES: usize = 200 << 10;

pub struct Planner {
    settings: Settings,
    conventions: Conventions,
    headroom: Vec<Pod>,
    priorities: PriorityConfig,
    batcher: Batcher,
    forecaster: Forecaster,
    ledgers: BTreeMap<GroupId, Ledger>,
    grower: Grower,
    shrinker: Shrinker,
    report: Report,
}

/// What goes on the Lease.
#[derive(Serialize, Deserialize)]
struct Intents<Ledgers> {
    groups: Ledgers,
    #[serde(default)]
    pace: Pace,
}

impl Planner {
    /// The seed breaks ties between equally good groups.
    pub fn new(mut settings: Settings, conventions: Conventions, seed: u64) -> Self {
        settings.taints.adopt(&conventions);
        let shrinker = Shrinker::default();
        Self {
            headroom: shrinker.headroom_pods(&settings),
            settings,
            conventions,
            priorities: PriorityConfig::default(),
            batcher: Batcher::default(),
            forecaster: Forecaster::default(),
            ledgers: BTreeMap::new(),
            grower: Grower::new(seed),
            shrinker,
            report: Report {
                healthy: true,
                ..Report::default()
            },
        }
    }

    /// Decides what to do. `groups` are sorted by id, and show every write whose outcome was recorded.
    pub fn plan(&mut self, cluster: &Cluster, groups: &[Arc<Group>], now: Time) -> Plan {
        self.decide(cluster, groups, now, Batching::On)
    }

    /// Decides without waiting for more pods or for an outside expander.
    pub fn plan_once(&mut self, cluster: &Cluster, groups: &[Arc<Group>], now: Time) -> Plan {
        self.answer(Vec::new());
        self.decide(cluster, groups, now, Batching::Off)
    }

    /// Tells the planner what came of an action.
    pub fn record(&mut self, action: &Action, outcome: &Outcome, now: Time) {
        if let Some(ledger) = action.group().and_then(|group| self.ledgers.get_mut(group)) {
            ledger.record(action, outcome, now);
        }
        self.shrinker.record(action, outcome, now);
    }

    /// Answers [`Plan::question`] with the groups to keep. Naming none keeps all.
    pub fn answer(&mut self, groups: Vec<GroupId>) {
        self.grower.outside = Outside::Answered(groups);
    }

    /// The state of things after the last decision.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Purchases, backoffs and the like. Store this before carrying out a plan's writes to groups.
    pub fn intents(&self) -> String {
        let write = |keep: fn(&Ledger) -> Ledger| {
            let kept = self.ledgers.iter().map(|(id, ledger)| (id, keep(ledger)));
            stored::write(&Intents {
                groups: kept
                    .filter(|(_, ledger)| *ledger != Ledger::default())
                    .collect::<BTreeMap<_, _>>(),
                pace: self.shrinker.pace().clone(),
            })
        };
        [Ledger::stored, Ledger::essentials]
            .into_iter()
            .map(write)
            .find(|text| text.len() <= MAX_INTENT_BYTES)
            .unwrap_or_else(|| write(Ledger::last_write))
    }

    /// Takes over from the leader that stored these [`Self::intents`].
    pub fn restore_intents(&mut self, text: &str, now: Time) -> Result<(), RestoreError> {
        let intents: Intents<BTreeMap<GroupId, Ledger>> = stored::read(text)?;
        self.ledgers = intents.groups;
        self.ledgers
            .values_mut()
            .for_each(|ledger| ledger.writes.inherit(now));
        self.shrinker.restore_pace(intents.pace);
        Ok(())
    }

    /// What real nodes have taught about each group.
    pub fn learned(&self) -> String {
        self.forecaster.stored()
    }

    pub fn restore_learned(&mut self, text: &str) -> Result<(), RestoreError> {
        self.forecaster.restore(text)
    }

    fn decide(
        &mut self,
        cluster: &Cluster,
        groups: &[Arc<Group>],
        now: Time,
        batching: Batching,
    ) -> Plan {
        let mut plan = Plan::default();
        plan.notices
            .extend(self.priorities.follow(cluster, &self.settings.grow));
        let mut reasons = Reasons::default();
        let pending = self
            .batcher
            .admit(cluster, &self.settings, batching, now, &mut reasons);
        let mut round = Round {
            cluster,
            settings: &self.settings,
            conventions: &self.conventions,
            priorities: self.priorities.last_good.as_ref(),
            now,
            gathering: self.batcher.is_gathering(),
            sim: Simulation::new(cluster, self.settings.expendable_cutoff, &self.headroom),
            accounts: Vec::new(),
            healthy: true,
            totals: Totals::default(),
            provisional: BTreeSet::new(),
            awaited: BTreeSet::new(),
            strangers: Vec::new(),
            placed: Vec::new(),
            headroom: Vec::new(),
            basket: Basket::default(),
            plan,
        };
        let pods = pending
            .iter()
            .map(|pod| (*pod, GrowCause::PendingPods))
            .chain(self.headroom.iter().map(|pod| (pod, GrowCause::Headroom)));
        let wanted = wanted_resources(pods.clone().map(|(pod, _)| pod));
        let counts = Census {
            ledgers: &mut self.ledgers,
            forecaster: &mut self.forecaster,
            wanted,
        }
        .take(&mut round, groups);
        if self.report.healthy && !round.healthy {
            round.plan.notices.push(Notice::ClusterUnhealthy {
                unready: counts.unready,
                total: counts.registered(),
            });
        }
        let (totals, barred) = (round.totals, bar_to_growth(&round, counts));

        let needed = self
            .grower
            .serve(&mut round, &mut self.ledgers, pods, barred, &mut reasons);
        let delays: Vec<Time> = reasons
            .0
            .iter()
            .filter_map(|waiting| waiting.reason.delayed_until())
            .collect();
        // Until pods have been looked at, it is not known what they need.
        let needed = if round.gathering {
            (0..groups.len()).collect()
        } else {
            needed
        };
        delays.into_iter().for_each(|until| round.wake_at(until));
        reclaim(&mut round, &self.ledgers, &needed);
        self.shrinker.step(&mut round);

        let groups = group_reports(&round, &self.ledgers);
        round.check_out();
        for (action, group) in round
            .plan
            .actions
            .iter()
            .filter_map(|action| Some((action, action.group()?)))
        {
            self.ledgers
                .entry(group.clone())
                .or_default()
                .sent(action, now);
            round.plan.changing.insert(group.clone());
        }
        let (cores, memory_bytes) = (totals.cores, totals.memory_bytes);
        self.report = Report {
            at: now,
            healthy: round.healthy,
            counts,
            cores,
            memory_bytes,
            groups,
            waiting: reasons.0,
            kept: self.shrinker.kept(),
        };
        round.plan
    }
}

fn wanted_resources<'p>(
    pods: impl Iterator<Item = &'p Pod>,
) -> Option<BTreeSet<plimsoll_model::Name>> {
    let specs: rustc_hash::FxHashSet<_> = pods.map(|pod| &pod.spec).collect();
    (!specs.is_empty()).then(|| {
        specs
            .iter()
            .flat_map(|spec| spec.requests.iter())
            .map(|(resource, _)| resource.clone())
            .collect()
    })
}

fn bar_to_growth(round: &Round<'_>, counts: NodeCounts) -> Option<WaitReason> {
    if !round.healthy {
        Some(WaitReason::ClusterUnhealthy)
    } else {
        (counts.ready == 0 && !round.settings.grow.from_no_nodes)
            .then_some(WaitReason::NoReadyNodes)
    }
}

fn group_reports(round: &Round<'_>, ledgers: &BTreeMap<GroupId, Ledger>) -> Vec<GroupReport> {
    let report = |account: &crate::account::Account<'_>| GroupReport {
        id: account.group.id.clone(),
        min: account.group.min,
        max: account.group.max,
        desired: account.group.desired,
        healthy: account.healthy,
        counts: account.counts,
        arriving: account.arriving.len() as u32,
        unfilled: account.standing_gap,
        backoffs: ledgers
            .get(&account.group.id)
            .map(|ledger| ledger.backoffs(round.now))
            .unwrap_or_default(),
        templates: account.forecast.templates.clone(),
        problems: account
            .group
            .problems
            .iter()
            .chain(&account.forecast.problems)
            .chain(&account.problem)
            .cloned()
            .collect(),
    };
    round.accounts.iter().map(report).collect()
}
