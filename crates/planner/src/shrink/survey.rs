//! Which nodes are unneeded: those that could all go, one after another.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use plimsoll_model::{KeepReason, Name, Time};

use super::{rules::Load, site::Site, timers::Timers, trial::Trial};
use crate::{account::Stage, round::Round};

/// The work that one survey may do, in tests of a pod against a node.
const WORK_BUDGET: u64 = 4_000_000;

pub(super) type Reasons = BTreeMap<Name, KeepReason>;

/// A node that nothing forbids removing, if its pods find room.
pub(super) struct Candidate<'a> {
    pub site: Site<'a>,
    pub load: Load<'a>,
    /// Its utilization.
    pub share: f64,
}

/// Nodes found to have no room for their pods, remembered only while surveys run out of budget so
/// that each gets further than the last.
#[derive(Default)]
pub(super) struct Backlog(Reasons);

/// Returns the unneeded candidates in the order in which they should go, and gives the others
/// their reasons. The simulation is left as it was.
pub(super) fn unneeded<'a>(
    round: &mut Round<'a>,
    trial: &Trial<'a>,
    mut candidates: Vec<Candidate<'a>>,
    timers: &Timers,
    backlog: &mut Backlog,
    reasons: &mut Reasons,
) -> Vec<Candidate<'a>> {
    candidates.sort_by_cached_key(|candidate| turn(candidate, timers));
    let checkpoint = round.sim.checkpoint();
    let mut trial = trial.clone();
    trial.homes.work = 0;
    let mut refused = Reasons::new();
    let mut found = Vec::new();
    let mut queue: BTreeSet<usize> = (0..candidates.len()).collect();
    // A node that would unbalance its zones waits, without losing its place, for others of its group to go.
    let mut deferred = BTreeMap::<_, BTreeMap<_, BTreeSet<usize>>>::new();
    while let Some(place) = queue.pop_first() {
        let Candidate { site, load, .. } = &candidates[place];
        let verdict = match backlog.0.get(site.name()) {
            Some(reason) => Err(reason.clone()),
            None if trial.homes.work > WORK_BUDGET => Err(KeepReason::NotExamined),
            None => trial.foresee(round, site, &load.moving),
        };
        let zones = deferred.entry(site.account).or_default();
        if let Err(KeepReason::ZoneBalance { zone }) = &verdict {
            zones.entry(zone.clone()).or_default().insert(place);
        } else {
            queue.extend(zones.values_mut().filter_map(BTreeSet::pop_first));
        }
        match verdict {
            Ok(()) => {
                refused.remove(site.name());
                found.push(place);
            }
            Err(reason) => drop(refused.insert(site.name().clone(), reason)),
        }
    }
    round.sim.rollback(checkpoint);

    backlog.0.clear();
    if refused
        .values()
        .any(|reason| *reason == KeepReason::NotExamined)
    {
        let homeless = refused
            .iter()
            .filter(|(_, reason)| matches!(reason, KeepReason::NoRoom { .. }));
        backlog
            .0
            .extend(homeless.map(|(node, reason)| (node.clone(), reason.clone())));
        round.wake_at(round.now + round.settings.scan_interval);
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
    let Candidate { site, load, share } = candidate;
    let working = site.stage == Stage::Ready;
    (
        !load.finishing.is_empty(),
        working,
        !load.moving.is_empty(),
        timers
            .since(site.name())
            .unwrap_or(Time::from_unix_millis(i64::MAX)),
        (share * 1e6) as u32,
        Reverse((site.node.created, site.id)),
    )
}
