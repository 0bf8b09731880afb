//! The removal of one node, from its taint to the end of its instance or to its undoing.

use std::{collections::BTreeSet, time::Duration};

use plimsoll_model::{
    KeepReason, Node, OwnerKind, Pod, PodRole, Removal, RemovalStep, Time, Uid, WriteError, keys,
};

use super::{
    drain::{DaemonStop, Drain, PATIENCE, RETRY},
    mark::{self, Mark, Owned},
    rules::Load,
    site::Site,
    trial::Trial,
};
use crate::{Action, Notice, Outcome, RemovalCause, Termination, account::Writes, round::Round};

/// How long a drained node waits for its group to take the termination, or to show it.
pub(super) const TERMINATION_TIMEOUT: Duration = Duration::from_mins(10);

pub(super) struct Departure {
    pub node_uid: Uid,
    pub step: Step,
    cause: RemovalCause,
    owned: Owned,
    /// When the node was tainted, if by an earlier leader or once that is known.
    closed: Option<Time>,
    /// The pods that it set out with. Any other stops it.
    expected: BTreeSet<Uid>,
    /// Whether it has evicted any of them.
    pub disrupted: bool,
}

pub(super) enum Step {
    Tainting(Call),
    Draining(Drain),
    /// Its pods have gone, and load balancers and `delay-deletion` annotations get their time.
    Lingering {
        since: Time,
        on: RemovalStep,
    },
    StoppingDaemons(DaemonStop),
    Ending {
        since: Time,
        call: Call,
    },
    /// The instance may have been ended. Nothing is done until reads can tell.
    Unsure {
        since: Time,
    },
    Ended {
        at: Time,
    },
    /// A call has failed for good, and the next round undoes the removal.
    Halted(Halt),
    Undoing(Call),
}

#[derive(Clone, Copy)]
pub(super) enum Call {
    Due(Time),
    InFlight,
    Done(Time),
}

#[derive(Clone)]
pub(super) enum Halt {
    /// Things changed, and the node is wanted after all.
    Needed(String),
    Failed(String),
}

impl From<KeepReason> for Halt {
    fn from(reason: KeepReason) -> Self {
        Self::Needed(reason.to_string())
    }
}

impl Departure {
    /// Closes a node that a [`Trial`] has admitted.
    pub fn begin(
        round: &mut Round<'_>,
        site: &Site<'_>,
        load: &Load<'_>,
        cause: RemovalCause,
    ) -> Self {
        let closed =
            mark::tainted_at(site.node, keys::TO_BE_DELETED_TAINT).map(|at| at.min(round.now));
        let (edits, owned) = mark::closing(
            site.node,
            closed.unwrap_or(round.now),
            &round.settings.shrink,
        );
        let node = site.name().clone();
        let pods = load.moving.iter().map(|pod| pod.key.clone()).collect();
        round.plan.notices.push(Notice::RemovalStarted {
            node: node.clone(),
            group: site.group.id.clone(),
            cause,
            pods,
        });
        round.plan.actions.push(Action::EditNode { node, edits });
        Self {
            node_uid: site.node.uid.clone(),
            step: Step::Tainting(Call::InFlight),
            cause,
            owned,
            closed,
            expected: load.pods().map(|pod| pod.uid.clone()).collect(),
            disrupted: false,
        }
    }

    /// Stands for a removal that an earlier leader began, and that is not to go on.
    pub fn inherited(node: &Node, step: Step) -> Self {
        Self {
            node_uid: node.uid.clone(),
            step,
            cause: RemovalCause::Empty,
            owned: Mark::read(node).removal.unwrap_or_default(),
            closed: None,
            expected: BTreeSet::new(),
            disrupted: false,
        }
    }

    /// Whether it counts against `--max-scale-down-parallelism`.
    pub fn is_active(&self) -> bool {
        !matches!(
            self.step,
            Step::Unsure { .. } | Step::Ended { .. } | Step::Halted(_) | Step::Undoing(_)
        )
    }

    /// Whether it counts against `--max-drain-parallelism`.
    pub fn is_draining(&self) -> bool {
        !self.expected.is_empty() && matches!(self.step, Step::Tainting(_) | Step::Draining(_))
    }

    /// Whether the cloud may have been told to end the instance.
    pub fn is_committed(&self) -> bool {
        matches!(
            self.step,
            Step::Ending {
                call: Call::InFlight,
                ..
            } | Step::Unsure { .. }
                | Step::Ended { .. }
        )
    }

    pub fn progress(&self) -> Option<RemovalStep> {
        match self.step {
            Step::Tainting(_) => Some(RemovalStep::Tainting),
            Step::Draining(_) => Some(RemovalStep::Draining),
            Step::Lingering { on, .. } => Some(on),
            Step::StoppingDaemons(_) => Some(RemovalStep::StoppingDaemons),
            Step::Ending { .. } | Step::Unsure { .. } | Step::Ended { .. } => {
                Some(RemovalStep::Terminating)
            }
            Step::Halted(_) | Step::Undoing(_) => None,
        }
    }

    /// Checks afresh that the node can go, counts it in `trial`, and takes every step that is due.
    pub fn advance<'a>(
        &mut self,
        round: &mut Round<'a>,
        site: &Site<'a>,
        trial: &mut Trial<'a>,
    ) -> Result<(), Halt> {
        if round.settings.shrink.honor_protection {
            // Protection may be set at any moment, and only frequent reads show it in time.
            round.plan.changing.insert(site.group.id.clone());
        }
        let load = self.vet(round, site, trial)?;
        while let Some(next) = self.next_step(round, site, &load)? {
            self.step = next;
        }
        Ok(())
    }

    fn vet<'a>(
        &self,
        round: &mut Round<'a>,
        site: &Site<'a>,
        trial: &mut Trial<'a>,
    ) -> Result<Load<'a>, Halt> {
        let tainting = matches!(self.step, Step::Tainting(_));
        if !tainting && site.node.taint(keys::TO_BE_DELETED_TAINT).is_none() {
            return Err(Halt::Failed("someone took its taint off".into()));
        }
        site.veto(round).map_or(Ok(()), Err)?;
        let load = trial.load(round, site)?;
        if let Some(pod) = load.pods().find(|pod| !self.expected.contains(&pod.uid)) {
            let why = format!("pod {} arrived", pod.key);
            // One that comes this late tolerates the taint, and would come back after every drain.
            return Err(if tainting {
                Halt::Needed(why)
            } else {
                Halt::Failed(why)
            });
        }
        load.unfinished().map_or(Ok(()), Err)?;
        trial.floors.check(site)?;
        if tainting {
            trial.ledger.check(&load.moving)?;
        }
        let (evicted, waiting): (Vec<&Pod>, Vec<&Pod>) = load
            .moving
            .iter()
            .partition(|pod| matches!(&self.step, Step::Draining(drain) if drain.has_evicted(pod)));
        trial.homes.vacate(&mut round.sim, site.id, &waiting)?;
        trial.floors.take(site);
        trial.ledger.claim(&load.moving);
        // Room is held for every pod whose replacement does not exist yet.
        let replaced_late = |pod: &&Pod| {
            pod.policy
                .owner
                .as_ref()
                .is_some_and(|owner| owner.kind == OwnerKind::StatefulSet)
        };
        for pod in load
            .leaving
            .iter()
            .copied()
            .filter(replaced_late)
            .chain(evicted)
        {
            round.sim.evict(pod);
            trial.homes.hold(&mut round.sim, pod);
        }
        Ok(load)
    }

    /// Does what the current step has due, and returns the next step once it is over.
    fn next_step(
        &mut self,
        round: &mut Round<'_>,
        site: &Site<'_>,
        load: &Load<'_>,
    ) -> Result<Option<Step>, Halt> {
        let (now, settings) = (round.now, round.settings);
        let settings = &settings.shrink;
        Ok(match &mut self.step {
            Step::Tainting(Call::Done(at))
                if site.node.taint(keys::TO_BE_DELETED_TAINT).is_none() =>
            {
                if has_come(round, *at + PATIENCE) {
                    return Err(Halt::Failed("its taint did not show".into()));
                }
                None
            }
            Step::Tainting(Call::Done(at)) => has_come(round, *at + settings.delay_after_taint)
                .then(|| Step::Draining(Drain::new(now))),
            Step::Draining(drain) => {
                drain.advance(round, site, load).map_err(Halt::Failed)?;
                load.is_empty().then_some(Step::Lingering {
                    since: now,
                    on: RemovalStep::LeavingLoadBalancers,
                })
            }
            Step::Lingering { since, on } => {
                if !has_come(
                    round,
                    self.closed.unwrap_or(*since) + settings.load_balancer_drain_time,
                ) {
                    return Ok(None);
                }
                *on = RemovalStep::Delayed;
                if site.node.deletion_delayed
                    && !has_come(round, *since + settings.deletion_delay_timeout)
                {
                    return Ok(None);
                }
                let evict = if self.expected.is_empty() {
                    settings.evict_daemons_when_empty
                } else {
                    settings.evict_daemons_when_occupied
                };
                Some(Step::StoppingDaemons(DaemonStop::begin(round, site, evict)))
            }
            Step::StoppingDaemons(stop) => {
                let over = stop
                    .deadline(round, site)
                    .is_none_or(|deadline| has_come(round, deadline));
                over.then_some(Step::Ending {
                    since: now,
                    call: Call::Due(now),
                })
            }
            Step::Ending {
                since,
                call: call @ Call::Due(_),
            } => {
                if has_come(round, *since + TERMINATION_TIMEOUT) {
                    return Err(Halt::Failed(format!(
                        "{} did not take the termination in time",
                        site.group.id
                    )));
                }
                if matches!(*call, Call::Due(due) if has_come(round, due)) {
                    *call = terminate(round, site, self.cause);
                }
                None
            }
            _ => None,
        })
    }

    /// Takes the removal's marks off the node. Returns whether the watch has shown that.
    pub fn undo(&mut self, round: &mut Round<'_>, node: &Node) -> bool {
        let due = match self.step {
            Step::Undoing(Call::InFlight) => return false,
            Step::Undoing(_) if !mark::shows_removal(node) => return true,
            Step::Undoing(Call::Done(at)) => at + PATIENCE,
            Step::Undoing(Call::Due(due)) => due,
            _ => round.now,
        };
        if has_come(round, due) {
            round.plan.actions.push(Action::EditNode {
                node: node.name.clone(),
                edits: mark::reopening(self.owned),
            });
            self.step = Step::Undoing(Call::InFlight);
        }
        false
    }

    pub fn record(&mut self, action: &Action, outcome: &Outcome, now: Time) {
        self.disrupted |= matches!((action, outcome), (Action::Evict { .. }, Outcome::Done));
        match (action, &mut self.step) {
            (Action::EditNode { edits, .. }, Step::Tainting(call)) if mark::closes(edits) => {
                match outcome {
                    Outcome::Failed(why) => {
                        self.step =
                            Step::Halted(Halt::Failed(format!("it could not be tainted: {why}")))
                    }
                    _ => {
                        *call = Call::Done(now);
                        self.closed.get_or_insert(now);
                    }
                }
            }
            (Action::EditNode { edits, .. }, Step::Undoing(call)) if mark::reopens(edits) => {
                *call = if matches!(outcome, Outcome::Failed(_)) {
                    Call::Due(now + RETRY)
                } else {
                    Call::Done(now)
                };
            }
            (Action::Evict { uid, .. }, Step::Draining(drain)) => drain.record(uid, outcome, now),
            (Action::Evict { uid, .. }, Step::StoppingDaemons(stop)) => stop.record(uid, outcome),
            (Action::Terminate(_), Step::Ending { since, .. }) => {
                self.step = after_termination(outcome, *since, now)
            }
            _ => {}
        }
    }
}

/// Whether `time` has come. If not, the planner is woken then.
pub(super) fn has_come(round: &mut Round<'_>, time: Time) -> bool {
    round.wake_at(time);
    round.now >= time
}

fn terminate(round: &mut Round<'_>, site: &Site<'_>, cause: RemovalCause) -> Call {
    if round.accounts[site.account].writes == Writes::None || round.basket.count(site.account) > 0 {
        round.wake_at(round.now + RETRY);
        return Call::Due(round.now);
    }
    // The drain is over, so what work is left is expendable or past its grace period.
    let left = round
        .sim
        .pods_on(site.id)
        .iter()
        .filter(|pod| pod.policy.role == PodRole::Workload);
    let abandoned = left.map(|pod| pod.uid.clone()).collect();
    round.plan.actions.push(Action::Terminate(Termination {
        group: site.group.id.clone(),
        instance: site.instance.id.clone(),
        removal: Removal::Shrink,
        cause,
        node: Some(site.name().clone()),
        abandoned,
    }));
    Call::InFlight
}

fn after_termination(outcome: &Outcome, since: Time, now: Time) -> Step {
    match outcome {
        Outcome::Resized(_) | Outcome::Done => Step::Ended { at: now },
        Outcome::WriteFailed(WriteError::Unknown(_)) => Step::Unsure { since: now },
        Outcome::WriteFailed(WriteError::Refused(why)) => Step::Halted(Halt::Failed(format!(
            "its instance could not be ended: {why}"
        ))),
        Outcome::Occupied(pod) => Step::Halted(Halt::Needed(format!("pod {pod} arrived"))),
        _ => Step::Ending {
            since,
            call: Call::Due(now + RETRY),
        },
    }
}
