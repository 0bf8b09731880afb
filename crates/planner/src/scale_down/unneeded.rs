//! Which nodes are unneeded: those that could all go, one after another.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use plimsoll_model::{KeepReason, Time};

use plimsoll_simulator::Simulation;

use super::{
    KeepReasons, Scan,
    drainability::PodsToMove,
    removal::WorkloadBackoff,
    simulate::{RemovalSimulation, Urgency},
    timers::Timers,
    unfit::Unfit,
};
use crate::{context::Context, member::Phase, state::ManagedNode};

/// The work that one scan may do, in tests of a pod against a node.
const WORK_BUDGET: u64 = 4_000_000;

/// A node that nothing forbids removing, if its pods find room.
pub(super) struct Candidate<'a> {
    pub managed: ManagedNode<'a>,
    pub pods: PodsToMove<'a>,
    /// Its utilization.
    pub share: f64,
    pub unfit: Option<Unfit>,
    /// It is unready or in the way, and its zone cannot spare it, so it goes without lowering desired capacity.
    pub replaced: bool,
}

impl<'a> Candidate<'a> {
    /// Checks everything about a node but its utilization and where its pods would go.
    pub fn new(
        ctx: &Context<'a>,
        scan: &mut Scan<'_, 'a>,
        managed: ManagedNode<'a>,
        share: f64,
        backoff: &WorkloadBackoff,
    ) -> Result<Self, KeepReason> {
        scan.simulated.minimums.check_sizes(&managed)?;
        let pods = scan.simulated.pods(ctx, scan.sim, &managed)?;
        backoff.check(ctx, &managed, &pods.moving)?;
        Ok(Self {
            managed,
            pods,
            share,
            unfit: None,
            replaced: false,
        })
    }
}

/// Nodes found to have no room for their pods, remembered only while scans run out of budget so
/// that each gets further than the last.
#[derive(Default)]
pub(super) struct Backlog(KeepReasons);

/// Returns the unneeded candidates in the order in which they should go, and gives the others
/// their reasons. The simulation is left as it was.
pub(super) fn find<'a>(
    ctx: &Context<'a>,
    sim: &mut Simulation<'a>,
    simulated: &RemovalSimulation<'a>,
    mut candidates: Vec<Candidate<'a>>,
    timers: &Timers,
    backlog: &mut Backlog,
    reasons: &mut KeepReasons,
) -> Vec<Candidate<'a>> {
    candidates.sort_by_cached_key(|candidate| turn(candidate, timers));
    let checkpoint = sim.checkpoint();
    let mut simulated = simulated.clone();
    simulated.destinations.work = 0;
    let mut refused = KeepReasons::new();
    let mut found = Vec::new();
    let mut queue: BTreeSet<usize> = (0..candidates.len()).collect();
    // A node that would unbalance its zones waits, without losing its place, for others of its group to go.
    let mut deferred = BTreeMap::<_, BTreeMap<_, BTreeSet<usize>>>::new();
    while let Some(place) = queue.pop_first() {
        let Candidate { managed, pods, .. } = &candidates[place];
        let verdict = match backlog.0.get(managed.name()) {
            Some(reason) => Err(reason.clone()),
            None if simulated.destinations.work > WORK_BUDGET => Err(KeepReason::NotExamined),
            None => simulated.foresee(sim, managed, &pods.moving),
        };
        let zones = deferred.entry(managed.group_index).or_default();
        if let Err(KeepReason::ZoneBalance { zone }) = &verdict {
            zones.entry(zone.clone()).or_default().insert(place);
        } else {
            queue.extend(zones.values_mut().filter_map(BTreeSet::pop_first));
        }
        match verdict {
            Ok(()) => {
                refused.remove(managed.name());
                found.push(place);
            }
            Err(reason) => drop(refused.insert(managed.name().clone(), reason)),
        }
    }
    let held = deferred
        .into_values()
        .flat_map(BTreeMap::into_values)
        .flatten();
    for place in held {
        let Candidate {
            managed,
            pods,
            replaced,
            unfit,
            ..
        } = &mut candidates[place];
        if !managed.is_unready() && *unfit != Some(Unfit::InTheWay) && !*replaced {
            continue;
        }
        match simulated.admit(sim, managed, &pods.moving, Urgency::MayReplace) {
            Ok(()) => {
                *replaced = true;
                refused.remove(managed.name());
                found.push(place);
            }
            Err(reason) => drop(refused.insert(managed.name().clone(), reason)),
        }
    }
    sim.rollback(checkpoint);

    backlog.0.clear();
    if refused
        .values()
        .any(|reason| *reason == KeepReason::NotExamined)
    {
        let without_room = refused
            .iter()
            .filter(|(_, reason)| matches!(reason, KeepReason::NoRoom { .. }));
        backlog
            .0
            .extend(without_room.map(|(node, reason)| (node.clone(), reason.clone())));
        ctx.wake_at(ctx.now + ctx.settings.scan_interval);
    }
    reasons.append(&mut refused);
    let mut candidates: Vec<_> = candidates.into_iter().map(Some).collect();
    found
        .into_iter()
        .filter_map(|place| candidates[place].take())
        .collect()
}

/// Nodes that cost nothing to lose come first. After that a running timer keeps its place, so that
/// two nodes of which only one can go do not take turns for ever.
fn turn(candidate: &Candidate<'_>, timers: &Timers) -> impl Ord + use<> {
    let Candidate {
        managed,
        pods,
        share,
        ..
    } = candidate;
    let working = managed.phase == Phase::Ready;
    (
        !pods.finishing.is_empty(),
        working,
        !pods.moving.is_empty(),
        timers
            .since(managed.name())
            .unwrap_or(Time::from_unix_millis(i64::MAX)),
        (share * 1e6) as u32,
        Reverse((managed.node.created, managed.id)),
    )
}
