//! Scale-down: which nodes can go, and seeing them out.
//!
//! Removals under way are checked afresh and moved on in every round. Once in a scan interval every
//! node is looked at, and those that have been unneeded for long enough begin to go. All what-ifs
//! are rolled back, so the steps after this one see the simulation as it was.

mod bargain;
mod consolidate;
mod departure;
mod departures;
mod drain;
mod floors;
mod headroom;
mod homes;
mod ledger;
mod mark;
mod rebound;
mod rules;
mod scan;
pub(crate) mod settings;
mod site;
mod survey;
mod timers;
mod trial;

use std::sync::Arc;

pub(crate) use consolidate::Pace;
use plimsoll_model::{Pod, Time};
use settings::{Headroom, ShrinkSettings};

use self::{
    consolidate::Consolidator,
    departure::has_come,
    departures::Departures,
    scan::Scan,
    site::Sites,
    survey::{Backlog, Reasons},
    timers::Timers,
    trial::Trial,
};
use crate::{Action, Outcome, Settings, round::Round};

#[derive(Default)]
pub(crate) struct Shrinker {
    departures: Departures,
    timers: Timers,
    backlog: Backlog,
    consolidator: Consolidator,
    scanned: Option<Time>,
    kept: Arc<Reasons>,
}

impl Shrinker {
    pub fn headroom_pods(&self, settings: &Settings) -> Vec<Pod> {
        headroom::pods(&settings.shrink.headroom)
    }

    pub fn step(&mut self, round: &mut Round<'_>) {
        let spares = headroom::keep_spare_nodes(round, &self.departures);
        // A round that comes too soon asks for another, as whatever caused it may matter here.
        let scan_due = self
            .scanned
            .is_none_or(|at| round.now < at || has_come(round, at + round.settings.scan_interval));
        if !scan_due && self.departures.is_empty() {
            return;
        }
        if self.scanned.is_none() {
            self.timers.restore(round);
        }

        let sites = Sites::new(round);
        let checkpoint = round.sim.checkpoint();
        let mut trial = Trial::new(round, |node| self.timers.since(&node.name).is_some());
        spares.iter().for_each(|&node| trial.homes.close(node));
        self.departures.advance(round, &sites, &mut trial);
        if scan_due {
            let pauses = self.departures.pauses(round);
            let mut scan = Scan {
                round,
                sites: &sites,
                trial,
                spares: &spares,
                pauses,
                reasons: Reasons::new(),
            };
            self.scan(&mut scan);
            self.kept = Arc::new(scan.reasons);
            self.scanned = Some(round.now);
        }
        round.sim.rollback(checkpoint);
        self.consolidator.buy(round);

        for node in self.departures.nodes() {
            if let Some(reason) = self
                .departures
                .reason(node)
                .filter(|reason| self.kept.get(node) != Some(reason))
            {
                Arc::make_mut(&mut self.kept).insert(node.clone(), reason);
            }
        }
    }

    pub fn record(&mut self, action: &Action, outcome: &Outcome, now: Time) {
        self.departures.record(action, outcome, now);
    }

    /// Why each node is still here.
    pub fn kept(&self) -> Arc<Reasons> {
        self.kept.clone()
    }

    /// What is to be saved with the planner's intents.
    pub fn pace(&self) -> &Pace {
        &self.consolidator.pace
    }

    pub fn restore_pace(&mut self, pace: Pace) {
        self.consolidator.pace = pace;
    }
}
