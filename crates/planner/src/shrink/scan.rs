//! One look at every node: what keeps it, and which removals begin.

use std::{collections::BTreeSet, time::Duration};

use plimsoll_model::{Blocker, KeepReason, Pause, Placement, RemovalStep, Time};
use plimsoll_simulator::NodeId;

use super::{
    Shrinker,
    departure::has_come,
    departures::cause,
    mark,
    rebound::Rebounds,
    rules::OVERTIME,
    site::{Site, Sites},
    survey::{self, Candidate, Reasons},
    trial::Trial,
};
use crate::{account::Stage, round::Round};

/// How long room is held for a pod on which no scheduler has given a verdict.
const UNJUDGED_HOLD: Duration = Duration::from_mins(1);

/// What the parts of one scan share.
pub(super) struct Scan<'s, 'a> {
    pub round: &'s mut Round<'a>,
    pub sites: &'s Sites<'a>,
    /// Holds the removals that are under way or certain to follow.
    pub trial: Trial<'a>,
    pub spares: &'s BTreeSet<NodeId>,
    /// The pause in force for each account.
    pub pauses: Vec<Option<(Time, Pause)>>,
    pub reasons: Reasons,
}

impl<'a> Scan<'_, 'a> {
    pub fn keep(&mut self, site: &Site<'_>, reason: KeepReason) {
        self.reasons.insert(site.name().clone(), reason);
    }

    /// Checks everything about a node but its utilization and where its pods would go.
    pub fn candidate(
        &mut self,
        site: Site<'a>,
        share: f64,
        rebounds: &Rebounds,
    ) -> Result<Candidate<'a>, KeepReason> {
        self.trial.floors.check_sizes(&site)?;
        let load = self.trial.load(self.round, &site)?;
        rebounds.check(self.round, &load.moving)?;
        Ok(Candidate { site, load, share })
    }

    /// The scheduler is about to place these, among them the replacements of pods just evicted.
    fn hold_room_for_new_pods(&mut self) {
        let (cluster, cutoff) = (self.round.cluster, self.round.settings.expendable_cutoff);
        for pod in cluster.pods.values() {
            match &pod.placement {
                Placement::Unjudged
                    if pod.spec.priority >= cutoff
                        && pod.deleted.is_none()
                        && !has_come(self.round, pod.created + UNJUDGED_HOLD) =>
                {
                    self.trial.homes.hold(&mut self.round.sim, pod);
                }
                Placement::Nominated(node) => self.reasons.extend(
                    self.sites
                        .get(node)
                        .map(|_| (node.clone(), KeepReason::Awaited)),
                ),
                _ => {}
            }
        }
    }
}

impl Shrinker {
    pub(super) fn scan<'a>(&mut self, scan: &mut Scan<'_, 'a>) {
        scan.hold_room_for_new_pods();
        self.departures
            .adopt(scan.round, scan.sites, &mut scan.trial);
        self.consolidator.carry_on(scan, &mut self.departures);

        let candidates = self.screen(scan);
        let unneeded = survey::unneeded(
            scan.round,
            &scan.trial,
            candidates,
            &self.timers,
            &mut self.backlog,
            &mut scan.reasons,
        );
        self.stop_timers(scan);
        let mut waiting = Vec::new();
        for candidate in unneeded {
            if let Err(reason) = self.remove_if_due(scan, &candidate) {
                scan.keep(&candidate.site, reason);
                waiting.push(candidate);
            }
        }
        self.consolidator.look(scan, &mut self.departures, &waiting);

        let settled = |site: &Site<'_>| {
            site.stage != Stage::Leaving
                && !self.departures.contains(site.name())
                && !mark::shows_removal(site.node)
        };
        // The scheduler favours empty nodes, and a drained pod that took the reserve would have it bought again.
        let is_reserve = |site: &Site<'_>| {
            scan.spares.contains(&site.id)
                || scan.reasons.get(site.name()) == Some(&KeepReason::Headroom)
        };
        let shown = scan
            .sites
            .iter()
            .filter(settled)
            .map(|site| (site, is_reserve(&site)));
        self.timers.publish(scan.round, shown);
    }

    /// Returns the nodes that may go if their pods find room, and gives every other its reason.
    fn screen<'a>(&self, scan: &mut Scan<'_, 'a>) -> Vec<Candidate<'a>> {
        let mut candidates = Vec::new();
        for node in scan.round.cluster.nodes.keys() {
            let verdict = match (self.departures.reason(node), scan.sites.get(node)) {
                (Some(reason), _) => Err(reason),
                (None, None) => Err(KeepReason::Unmanaged),
                (None, Some(_)) if scan.reasons.contains_key(node) => continue,
                (None, Some(_)) if self.departures.contains(node) => Err(KeepReason::NotExamined),
                (None, Some(site)) => screen_site(scan, site, &self.departures.rebounds),
            };
            match verdict {
                Ok(candidate) => candidates.push(candidate),
                Err(reason) => drop(scan.reasons.insert(node.clone(), reason)),
            }
        }
        candidates
    }

    /// Stops the timers of the nodes that have been given a reason to stay.
    fn stop_timers(&mut self, scan: &mut Scan<'_, '_>) {
        for (node, reason) in &scan.reasons {
            match reason {
                // Each drain empties budgets for a while, and that must not send its neighbours back to the start.
                KeepReason::Blocked {
                    by: Blocker::Budget { .. } | Blocker::SoleReplica,
                    ..
                }
                | KeepReason::NotExamined => self.timers.doubt(node, scan.round),
                KeepReason::Unmanaged => self.timers.disown(node, scan.round),
                KeepReason::Blocked {
                    by: Blocker::SystemPod { until },
                    ..
                } => {
                    scan.round.wake_at(*until);
                    self.timers.stop(node);
                }
                _ => self.timers.stop(node),
            }
        }
    }

    fn remove_if_due<'a>(
        &mut self,
        scan: &mut Scan<'_, 'a>,
        candidate: &Candidate<'a>,
    ) -> Result<(), KeepReason> {
        let Candidate { site, load, .. } = candidate;
        let (settings, options) = (scan.round.settings, &site.group.options);
        let since = self.timers.confirm(site.name(), scan.round.now);
        let (until, early) = if site.stage == Stage::Ready {
            let until = since
                + options
                    .unneeded_time
                    .unwrap_or(settings.shrink.unneeded_time);
            (until, KeepReason::Unneeded { since, until })
        } else {
            let until = since + options.unready_time.unwrap_or(settings.shrink.unready_time);
            (until, KeepReason::Unready { since, until })
        };
        if !has_come(scan.round, until) {
            return Err(early);
        }
        if let Some((until, after)) = scan.pauses[site.account] {
            scan.round.wake_at(until);
            return Err(KeepReason::Cooldown { after, until });
        }
        load.unfinished().map_or(Ok(()), Err)?;
        if !self.departures.has_slot(scan.round, load) {
            return Err(KeepReason::Queued);
        }
        // The survey found that it can go, so a refusal here means only that others must go first.
        self.departures
            .begin(scan.round, &mut scan.trial, site, load, cause(site, load))
            .map_err(|_| KeepReason::Queued)?;
        self.timers.stop(site.name());
        Ok(())
    }
}

fn screen_site<'a>(
    scan: &mut Scan<'_, 'a>,
    site: Site<'a>,
    rebounds: &Rebounds,
) -> Result<Candidate<'a>, KeepReason> {
    site.bar(scan.round).map_or(Ok(()), Err)?;
    if mark::shows_removal(site.node) {
        return Err(KeepReason::Removing {
            step: RemovalStep::Tainting,
        });
    }
    if scan.spares.contains(&site.id) {
        return Err(KeepReason::Headroom);
    }
    // A pod that is stuck shutting down stops counting at a time that no watch announces.
    let now = scan.round.now;
    let overdue = scan
        .round
        .sim
        .pods_on(site.id)
        .iter()
        .filter_map(|pod| Some(pod.deleted? + OVERTIME))
        .filter(|at| *at > now)
        .min();
    overdue.into_iter().for_each(|at| scan.round.wake_at(at));
    let usage = site.usage(scan.round);
    usage.excess().map_or(Ok(()), Err)?;
    scan.candidate(site, usage.share, rebounds)
}
