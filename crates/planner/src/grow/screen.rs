//! Which wants a group's next node could take, whatever else gets placed.

use plimsoll_model::{Hindrance, Name, Refusal};

use super::demand::{Want, WantIndex, may_pass};
use crate::{
    forecast::Expected,
    ledger::{Odds, Promises},
    round::{AccountIndex, Round},
};

/// One group's answer to each want that was screened.
pub(super) struct Screening(Vec<Option<Verdict>>);

#[derive(Clone)]
pub(super) enum Verdict {
    /// It fits whichever machine arrives, in at least one open zone.
    Fits(Odds),
    /// It fits only these machines, by their place in the forecast.
    SomeTypes {
        machines: Vec<usize>,
        /// Whether the zone matters as well.
        place: Odds,
    },
    Hindered(Hindrance),
}

impl Screening {
    pub fn verdict(&self, want: WantIndex) -> Option<&Verdict> {
        self.0[want].as_ref()
    }

    pub fn odds(&self, want: WantIndex) -> Option<Odds> {
        match self.verdict(want)? {
            Verdict::Fits(odds) => Some(*odds),
            Verdict::SomeTypes { .. } => Some(Odds::MachineType),
            Verdict::Hindered(_) => None,
        }
    }

    pub fn of(
        round: &mut Round<'_>,
        index: AccountIndex,
        wants: &[Want<'_>],
        unmet: &[WantIndex],
    ) -> Self {
        let forecast = round.accounts[index].forecast.clone();
        let by_zone: Vec<_> = forecast
            .zones
            .iter()
            .map(|zone| probe(round, &zone.common, wants, unmet))
            .collect();
        let mut verdicts = vec![None; wants.len()];
        for (position, &want) in unmet.iter().enumerate() {
            let refusals: Vec<_> = by_zone
                .iter()
                .map(|zone| zone[position].as_ref().filter(|refusal| !may_pass(refusal)))
                .collect();
            verdicts[want] = Some(judge(round, index, &wants[want], &refusals));
        }
        let mut screening = Self(verdicts);
        if forecast.machines.len() > 1 {
            screening.try_each_machine(round, index, wants, unmet);
        }
        screening
    }

    fn try_each_machine(
        &mut self,
        round: &mut Round<'_>,
        index: AccountIndex,
        wants: &[Want<'_>],
        unmet: &[WantIndex],
    ) {
        let forecast = round.accounts[index].forecast.clone();
        let unfit: Vec<_> = unmet
            .iter()
            .copied()
            .filter(|want| {
                matches!(
                    self.0[*want],
                    Some(Verdict::Hindered(Hindrance::Unfit { .. }))
                )
            })
            .collect();
        if unfit.is_empty() {
            return;
        }
        for machine in 0..forecast.machines.len() {
            let by_zone: Vec<_> = forecast
                .zones
                .iter()
                .map(|zone| probe(round, &zone.machines[machine], wants, &unfit))
                .collect();
            for (position, &want) in unfit.iter().enumerate() {
                let fitting = by_zone
                    .iter()
                    .filter(|zone| zone[position].is_none())
                    .count();
                match &mut self.0[want] {
                    _ if fitting == 0 => {}
                    Some(Verdict::SomeTypes { machines, .. }) => machines.push(machine),
                    other => {
                        *other = Some(Verdict::SomeTypes {
                            machines: vec![machine],
                            place: zone_odds(&wants[want], fitting, by_zone.len()),
                        })
                    }
                }
            }
        }
    }

    /// Overrules a good verdict while an earlier purchase that missed is held against the group.
    pub fn apply_hold(
        &mut self,
        round: &mut Round<'_>,
        index: AccountIndex,
        promises: &Promises,
        want: &Want<'_>,
        position: WantIndex,
    ) {
        let machines = match &self.0[position] {
            Some(Verdict::SomeTypes { machines, .. }) => machines.as_slice(),
            Some(Verdict::Fits(_)) => &[],
            _ => return,
        };
        let known = &round.accounts[index].forecast.machines;
        let fitting = || {
            machines
                .iter()
                .map(|machine| known[*machine].machine_type.clone())
                .collect::<Vec<Name>>()
        };
        if let Some((until, hindrance)) =
            promises.hold(want.fingerprint(round.cluster), fitting, round.now)
        {
            round.wake_at(until);
            self.0[position] = Some(Verdict::Hindered(hindrance));
        }
    }
}

/// What one new node would say to each of these wants.
pub(super) fn probe(
    round: &mut Round<'_>,
    node: &Expected,
    wants: &[Want<'_>],
    which: &[WantIndex],
) -> Vec<Option<Refusal>> {
    let before = round.sim.checkpoint();
    let id = node.add_to(&mut round.sim);
    let refusals = which
        .iter()
        .map(|want| round.sim.refusal(wants[*want].class, id))
        .collect();
    round.sim.rollback(before);
    refusals
}

fn judge(
    round: &Round<'_>,
    index: AccountIndex,
    want: &Want<'_>,
    by_zone: &[Option<&Refusal>],
) -> Verdict {
    let account = &round.accounts[index];
    let fitting = || (0..by_zone.len()).filter(|zone| by_zone[*zone].is_none());
    if fitting().any(|zone| account.zone_hindrance(zone).is_none()) {
        return Verdict::Fits(zone_odds(want, fitting().count(), by_zone.len()));
    }
    let closed = fitting()
        .find_map(|zone| account.zone_hindrance(zone))
        .cloned();
    let unfit = || {
        most_telling(by_zone.iter().flatten().copied()).map(|refusal| Hindrance::Unfit { refusal })
    };
    Verdict::Hindered(closed.or_else(unfit).unwrap_or(Hindrance::NoTemplate))
}

fn zone_odds(want: &Want<'_>, fitting_zones: usize, zones: usize) -> Odds {
    if fitting_zones == zones && (zones == 1 || !want.minds_zones()) {
        Odds::Sure
    } else {
        Odds::Zone
    }
}

/// The wrong zones all refuse alike, so the rarest refusal is that of the zone that came closest.
pub(super) fn most_telling<'r>(
    refusals: impl Iterator<Item = &'r Refusal> + Clone,
) -> Option<Refusal> {
    let is_about_place = |refusal: &Refusal| {
        matches!(
            refusal,
            Refusal::NodeAffinity { .. }
                | Refusal::VolumeNodeAffinity { .. }
                | Refusal::VolumeZone { .. }
                | Refusal::NoVolumeToBind { .. }
        )
    };
    let rank = |refusal: &&Refusal| {
        (
            refusals.clone().filter(|other| other == refusal).count(),
            is_about_place(refusal),
        )
    };
    refusals.clone().min_by_key(rank).cloned()
}
