//! All removals under way, and the pauses that follow them.

use std::collections::BTreeMap;

use plimsoll_model::{GroupId, InstanceState, KeepReason, Name, Node, Pause, Time, keys};

use super::{
    departure::{Call, Departure, Halt, Step, TERMINATION_TIMEOUT, has_come},
    drain::PATIENCE,
    mark::{self, Mark},
    rebound::{Rebounds, rest_until},
    rules::Load,
    site::{Site, Sites},
    trial::Trial,
};
use crate::{
    Action, Notice, Outcome, RemovalCause,
    account::{Account, Stage, Writes},
    round::Round,
};

#[derive(Default)]
pub(super) struct Departures {
    by_node: BTreeMap<Name, Departure>,
    /// Why each node's removal was given up, and until when it is left alone.
    setbacks: BTreeMap<Name, (String, Time)>,
    /// How often each node's drain evicted pods for nothing.
    strikes: BTreeMap<Name, u32>,
    pub rebounds: Rebounds,
    last_removed: BTreeMap<GroupId, Time>,
    last_failed: BTreeMap<GroupId, Time>,
}

impl Departures {
    pub fn is_empty(&self) -> bool {
        self.by_node.is_empty()
    }

    pub fn contains(&self, node: &Name) -> bool {
        self.by_node.contains_key(node)
    }

    pub fn is_active(&self, node: &Name) -> bool {
        self.by_node.get(node).is_some_and(Departure::is_active)
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Name> {
        self.by_node.keys()
    }

    /// Where the node's removal stands, if it has or lately had one.
    pub fn reason(&self, node: &Name) -> Option<KeepReason> {
        let step = self.by_node.get(node).and_then(Departure::progress);
        step.map(|step| KeepReason::Removing { step }).or_else(|| {
            let (why, until) = self.setbacks.get(node)?;
            Some(KeepReason::RemovalFailed {
                why: why.clone(),
                until: *until,
            })
        })
    }

    /// Whether the limits on parallelism allow a removal with this load to begin.
    pub fn has_slot(&self, round: &Round<'_>, load: &Load<'_>) -> bool {
        let settings = &round.settings.shrink;
        let count = |test: fn(&Departure) -> bool| {
            self.by_node
                .values()
                .filter(|departure| test(departure))
                .count()
        };
        count(Departure::is_active) < settings.max_parallelism as usize
            && (load.is_empty()
                || count(Departure::is_draining) < settings.max_drain_parallelism as usize)
    }

    /// The pause in force for each group, in the order of the accounts.
    pub fn pauses(&self, round: &Round<'_>) -> Vec<Option<(Time, Pause)>> {
        let settings = &round.settings.shrink;
        let latest = |pauses: &mut dyn Iterator<Item = (Time, Pause)>| {
            pauses
                .filter(|(until, _)| *until > round.now)
                .max_by_key(|(until, _)| *until)
        };
        let of = |account: &Account<'_>| {
            let pauses = [
                (account.last_grown, settings.delay_after_add, Pause::ScaleUp),
                (
                    self.last_removed.get(&account.group.id).copied(),
                    settings.delay_after_delete,
                    Pause::Removal,
                ),
                (
                    self.last_failed.get(&account.group.id).copied(),
                    settings.delay_after_failure,
                    Pause::FailedRemoval,
                ),
            ];
            latest(
                &mut pauses
                    .into_iter()
                    .filter_map(|(at, delay, after)| Some((at? + delay, after))),
            )
        };
        let own: Vec<_> = round.accounts.iter().map(of).collect();
        if settings.delay_per_group {
            own
        } else {
            vec![latest(&mut own.iter().flatten().copied()); own.len()]
        }
    }

    /// Begins to remove a node, if it can go beside those already going.
    pub fn begin<'a>(
        &mut self,
        round: &mut Round<'a>,
        trial: &mut Trial<'a>,
        site: &Site<'a>,
        load: &Load<'a>,
        cause: RemovalCause,
    ) -> Result<(), KeepReason> {
        load.unfinished().map_or(Ok(()), Err)?;
        trial.admit(round, site, &load.moving)?;
        self.rebounds.watch(site.name(), &load.moving);
        self.by_node.insert(
            site.name().clone(),
            Departure::begin(round, site, load, cause),
        );
        self.last_removed.insert(site.group.id.clone(), round.now);
        Ok(())
    }

    /// Moves every removal on, and counts those that continue in `trial`.
    pub fn advance<'a>(&mut self, round: &mut Round<'a>, sites: &Sites<'a>, trial: &mut Trial<'a>) {
        let cluster = round.cluster;
        self.setbacks.retain(|node, (_, until)| {
            cluster.nodes.contains_key(node) && !has_come(round, *until)
        });
        self.strikes
            .retain(|node, _| cluster.nodes.contains_key(node));
        self.rebounds.review(round, |node| {
            self.by_node.get(node).is_some_and(Departure::is_draining)
        });
        for name in self.by_node.keys() {
            round
                .sim
                .node_id(name)
                .into_iter()
                .for_each(|id| trial.homes.close(id));
        }
        for (name, mut departure) in std::mem::take(&mut self.by_node) {
            let Some(node) = cluster
                .nodes
                .get(&name)
                .filter(|node| node.uid == departure.node_uid)
            else {
                continue;
            };
            let site = sites.get(&name);
            let undoing = matches!(departure.step, Step::Undoing(_));
            let halt = if undoing {
                None
            } else {
                carry_on(&mut departure, round, node, site, trial).err()
            };
            if let Some(halt) = &halt {
                self.give_up(round, &name, site, halt, departure.disrupted);
            }
            if !((undoing || halt.is_some()) && departure.undo(round, node)) {
                self.by_node.insert(name, departure);
            }
        }
    }

    fn give_up(
        &mut self,
        round: &mut Round<'_>,
        node: &Name,
        site: Option<Site<'_>>,
        halt: &Halt,
        disrupted: bool,
    ) {
        let (why, mut until) = match halt {
            Halt::Needed(why) => (why, round.now + round.settings.scan_interval),
            Halt::Failed(why) => {
                self.last_failed
                    .extend(site.map(|site| (site.group.id.clone(), round.now)));
                (why, round.now + round.settings.shrink.recheck_timeout)
            }
        };
        if disrupted {
            // Two such nodes would otherwise pass their pods back and forth for ever.
            let strikes = self.strikes.entry(node.clone()).or_default();
            until = rest_until(round, *strikes);
            *strikes += 1;
        }
        round.wake_at(until);
        self.setbacks.insert(node.clone(), (why.clone(), until));
        round.plan.notices.push(Notice::RemovalAbandoned {
            node: node.clone(),
            why: why.clone(),
        });
    }

    /// Finishes or undoes the removals that an earlier leader began, be it Cluster Autoscaler.
    pub fn adopt<'a>(&mut self, round: &mut Round<'a>, sites: &Sites<'a>, trial: &mut Trial<'a>) {
        let cluster = round.cluster;
        for node in cluster
            .nodes
            .values()
            .filter(|node| mark::shows_removal(node))
        {
            if self.contains(&node.name) {
                continue;
            }
            let Some(site) = sites.get(&node.name) else {
                if is_stranded(node, round) {
                    self.clean_up(round, node);
                }
                continue;
            };
            if site.stage == Stage::Leaving {
                continue;
            }
            let resumable =
                node.taint(keys::TO_BE_DELETED_TAINT).is_some() && site.bar(round).is_none();
            let load = trial.load(round, &site).ok().filter(|_| resumable);
            let resumed = load.is_some_and(|load| {
                self.begin(round, trial, &site, &load, cause(&site, &load))
                    .is_ok()
            });
            // Until reads can be trusted, the last leader may have ended the instance.
            if !resumed && round.accounts[site.account].writes != Writes::None {
                self.clean_up(round, node);
            }
        }
    }

    fn clean_up(&mut self, round: &mut Round<'_>, node: &Node) {
        let mut departure = Departure::inherited(node, Step::Undoing(Call::Due(round.now)));
        departure.undo(round, node);
        self.by_node.insert(node.name.clone(), departure);
        let why = "an earlier leader began it, and it could not go on".into();
        self.setbacks.insert(
            node.name.clone(),
            (why, round.now + round.settings.scan_interval),
        );
        round.plan.notices.push(Notice::CleanedUp {
            node: node.name.clone(),
        });
    }

    pub fn record(&mut self, action: &Action, outcome: &Outcome, now: Time) {
        let node = match action {
            Action::EditNode { node, .. } | Action::Evict { node, .. } => Some(node),
            Action::Terminate(termination) => termination.node.as_ref(),
            Action::Grow(purchase) => return self.rebounds.note_purchase(&purchase.pods),
            Action::Withdraw(_) => None,
        };
        if let Some(departure) = node.and_then(|node| self.by_node.get_mut(node)) {
            departure.record(action, outcome, now);
        }
    }
}

/// Why an unneeded node goes.
pub(super) fn cause(site: &Site<'_>, load: &Load<'_>) -> RemovalCause {
    if site.stage == Stage::Unready || !site.node.ready {
        RemovalCause::Unready
    } else if load.is_empty() {
        RemovalCause::Empty
    } else {
        RemovalCause::Underutilized
    }
}

/// Whether a node in no managed group is alive and has long borne a removal of Plimsoll's own.
fn is_stranded(node: &Node, round: &mut Round<'_>) -> bool {
    let since = mark::tainted_at(node, keys::TO_BE_DELETED_TAINT).unwrap_or_default();
    node.ready
        && Mark::read(node).removal.is_some()
        && has_come(round, since + 3 * TERMINATION_TIMEOUT)
}

/// Squares a removal with what the cloud shows of its instance, and advances it if that is still due.
fn carry_on<'a>(
    departure: &mut Departure,
    round: &mut Round<'a>,
    node: &Node,
    site: Option<Site<'a>>,
    trial: &mut Trial<'a>,
) -> Result<(), Halt> {
    let Some(site) = site else {
        return match departure.step {
            Step::Ended { at } | Step::Unsure { since: at }
                if node.ready && has_come(round, at + TERMINATION_TIMEOUT) =>
            {
                Err(Halt::Failed(
                    "its instance left the group and is still running".into(),
                ))
            }
            _ if departure.is_committed() => Ok(()),
            _ => Err(Halt::Needed(
                "its instance is no longer in a managed group".into(),
            )),
        };
    };
    match departure.step {
        // Its Node will serve again when the instance is next started.
        _ if site.instance.state == InstanceState::Warm => Err(Halt::Needed(
            "its instance is being kept warm for later use".into(),
        )),
        Step::Ending {
            call: Call::InFlight,
            ..
        } => Ok(()),
        _ if site.instance.state == InstanceState::Leaving => {
            departure.step = Step::Ended { at: round.now };
            Ok(())
        }
        _ if site.stage == Stage::Leaving => Ok(()),
        Step::Ended { at } if has_come(round, at + TERMINATION_TIMEOUT) => {
            Err(Halt::Failed("its instance is still running".into()))
        }
        Step::Unsure { since }
            if has_come(round, since + PATIENCE) && !site.group.conditions.writes_frozen =>
        {
            departure.step = Step::Ending {
                since: round.now,
                call: Call::Due(round.now),
            };
            departure.advance(round, &site, trial)
        }
        Step::Ended { .. } | Step::Unsure { .. } => {
            trial.floors.take(&site);
            Ok(())
        }
        Step::Halted(ref halt) => Err(halt.clone()),
        _ => departure.advance(round, &site, trial),
    }
}
