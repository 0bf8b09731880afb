//! The removal of one node, from its taint to the end of its instance or to its undoing.

use std::{collections::BTreeSet, time::Duration};

use plimsoll_model::{
    KeepReason, Node, NodeEdit, OwnerKind, Pod, PodRole, Removal, RemovalStep, Time, Uid,
    WriteError, keys,
};

use super::{
    drain::{DaemonStop, Drain, PATIENCE, RETRY},
    marks, release,
};
use crate::{
    context::{Context, Output},
    plan::{Action, FreshCheck, Notice, Outcome, RemovalCause, Termination},
    scale_down::{Scan, drainability::PodsToMove, due, eligibility, simulate::Urgency},
    state::ManagedNode,
    stored::v1::Owned,
};

/// How long a drained node waits for its group to take the termination, or to show it.
pub(super) const TERMINATION_TIMEOUT: Duration = Duration::from_mins(10);

pub(super) struct NodeRemoval {
    pub node_uid: Uid,
    pub step: Step,
    cause: RemovalCause,
    urgency: Urgency,
    /// What is to become of desired capacity, as of the last check.
    removal: Removal,
    owned: Owned,
    /// When the node was tainted, if by an earlier leader or once that is known.
    closed: Option<Time>,
    /// An earlier leader tainted the node, so no taint of this one's has shown that the watch of Nodes works.
    is_resumed: bool,
    /// The pods that it set out with. Any other stops it.
    expected: BTreeSet<Uid>,
    /// Whether it has evicted any of them.
    pub disrupted: bool,
    /// The cloud refused to terminate the instance the last time.
    pub was_refused: bool,
}

pub(super) enum Step {
    Tainting(Call),
    /// The taint keeps further Jobs away meanwhile.
    AwaitingJobs,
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
    /// The termination itself was refused.
    Refused(String),
}

impl From<KeepReason> for Halt {
    fn from(reason: KeepReason) -> Self {
        Self::Needed(reason.to_string())
    }
}

impl NodeRemoval {
    /// Closes a node that the simulation has admitted.
    pub fn begin(
        ctx: &Context<'_>,
        out: &mut Output,
        managed: &ManagedNode<'_>,
        pods: &PodsToMove<'_>,
        cause: RemovalCause,
        urgency: Urgency,
    ) -> Self {
        let closed =
            marks::tainted_at(managed.node, keys::TO_BE_DELETED_TAINT).map(|at| at.min(ctx.now));
        let is_resumed = managed.node.taint(keys::TO_BE_DELETED_TAINT).is_some();
        let (edits, owned) = marks::closing(
            managed.node,
            closed.unwrap_or(ctx.now),
            &ctx.settings.shrink,
        );
        // Load balancers get their time from when the node has both the taint and the label.
        let closed = closed.filter(|_| !owned.exclusion || marks::is_excluded(managed.node));
        let node = managed.name().clone();

        out.notices.push(Notice::RemovalStarted {
            node: node.clone(),
            group: managed.group.id.clone(),
            cause,
            pods: pods.moving.iter().map(|pod| pod.key.clone()).collect(),
        });
        out.actions.push(Action::EditNode { node, edits });
        Self {
            node_uid: managed.node.uid.clone(),
            step: Step::Tainting(Call::InFlight),
            cause,
            urgency,
            removal: Removal::Shrink,
            owned,
            closed,
            is_resumed,
            expected: pods.pods().map(|pod| pod.uid.clone()).collect(),
            disrupted: false,
            was_refused: false,
        }
    }

    /// Stands for a removal that an earlier leader began, and that is not to go on.
    pub fn inherited(ctx: &Context<'_>, node: &Node, step: Step) -> Self {
        Self {
            node_uid: node.uid.clone(),
            step,
            cause: RemovalCause::Empty,
            urgency: Urgency::Ordinary,
            removal: Removal::Shrink,
            owned: marks::inherited(node, &ctx.settings.shrink),
            closed: None,
            is_resumed: true,
            expected: BTreeSet::new(),
            disrupted: false,
            was_refused: false,
        }
    }

    /// Whether it counts against `--max-scale-down-parallelism`. A Job may run for days.
    pub fn takes_slot(&self) -> bool {
        self.is_active() && !matches!(self.step, Step::AwaitingJobs)
    }

    /// Whether the node is sound, and can still be kept.
    pub fn may_reopen(&self) -> bool {
        use RemovalCause::{Consolidated, Empty, Underutilized};
        self.is_active()
            && !self.is_committed()
            && !matches!(self.step, Step::Tainting(Call::InFlight))
            && matches!(self.cause, Empty | Underutilized | Consolidated)
            && self.urgency == Urgency::Ordinary
    }

    pub fn is_being_undone(&self) -> bool {
        matches!(self.step, Step::Halted(_) | Step::Undoing(_))
    }

    /// Whether undoing it leaves the node with no cordon. Someone else's stays.
    pub fn would_uncordon(&self, node: &Node) -> bool {
        self.owned.cordon || !node.cordoned
    }

    /// Whether it is under way, and the instance not yet terminated.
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

    /// Whether the cloud may have been told to terminate the instance.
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

    /// The edits to make as this leader stops, if the node may yet stay.
    pub fn handing_over(&self) -> Option<Vec<NodeEdit>> {
        match self.step {
            Step::Undoing(Call::Done(_)) => None,
            Step::Halted(_) | Step::Undoing(_) => Some(marks::reopening(self.owned)),
            _ if self.is_committed() => None,
            _ => marks::readmitting(self.owned),
        }
    }

    pub fn progress(&self) -> Option<RemovalStep> {
        match self.step {
            Step::Tainting(_) => Some(RemovalStep::Tainting),
            Step::AwaitingJobs => Some(RemovalStep::AwaitingJobs),
            Step::Draining(_) => Some(RemovalStep::Draining),
            Step::Lingering { on, .. } => Some(on),
            Step::StoppingDaemons(_) => Some(RemovalStep::StoppingDaemons),
            Step::Ending { .. } | Step::Unsure { .. } | Step::Ended { .. } => {
                Some(RemovalStep::Terminating)
            }
            Step::Halted(_) | Step::Undoing(_) => None,
        }
    }

    /// Checks afresh that the node can go, counts it in the simulation, and takes every step that is due.
    pub fn advance<'a>(
        &mut self,
        ctx: &Context<'a>,
        scan: &mut Scan<'_, 'a>,
        managed: &ManagedNode<'a>,
    ) -> Result<(), Halt> {
        if ctx.settings.shrink.honor_protection {
            // Protection may be set at any moment, and only frequent reads show it in time.
            scan.out.changing.insert(managed.group.id.clone());
        }
        let pods = self.vet(ctx, scan, managed)?;
        while let Some(next) = self.next_step(ctx, scan, managed, &pods)? {
            self.step = next;
        }
        Ok(())
    }

    fn vet<'a>(
        &mut self,
        ctx: &Context<'a>,
        scan: &mut Scan<'_, 'a>,
        managed: &ManagedNode<'a>,
    ) -> Result<PodsToMove<'a>, Halt> {
        let (sim, simulated) = (&mut *scan.sim, &mut scan.simulated);
        let tainting = matches!(self.step, Step::Tainting(_));
        if !tainting && managed.node.taint(keys::TO_BE_DELETED_TAINT).is_none() {
            return Err(Halt::Failed("someone took its taint off".into()));
        }
        eligibility::veto(ctx, managed).map_or(Ok(()), Err)?;
        if self.urgency < Urgency::Imminent && due::is_imminent(ctx, managed) {
            self.urgency = Urgency::Imminent;
            (self.expected).extend(sim.pods_on(managed.id).iter().map(|pod| pod.uid.clone()));
            if let Step::Draining(drain) = &mut self.step {
                drain.stop_surging();
            }
        }
        let pods = match self.urgency {
            Urgency::Imminent => {
                PodsToMove::as_far_as_allowed(ctx, sim, managed.id, &mut simulated.budgets)
            }
            _ => simulated.pods(ctx, sim, managed)?,
        };
        if let Some(pod) = pods.pods().find(|pod| !self.expected.contains(&pod.uid)) {
            let why = format!("pod {} arrived", pod.key);
            // One that comes this late tolerates the taint, and would come back after every drain.
            return Err(if tainting {
                Halt::Needed(why)
            } else {
                Halt::Failed(why)
            });
        }
        if self.urgency < Urgency::Imminent {
            pods.unfinished().map_or(Ok(()), Err)?;
        }
        self.removal = simulated.minimums.removal(managed, self.urgency)?;
        // A group that cannot shrink may still replace, and a dead node holds its StatefulSet pods.
        if self.was_refused && managed.is_unready() && ctx.can_replace(&managed.group.id) {
            self.removal = Removal::Replace;
        }
        if tainting && self.urgency < Urgency::Imminent {
            simulated.budgets.check(&pods.moving)?;
        }
        // A released pod's successor exists, and has room of its own.
        self.disrupted |= pods.moving.iter().any(|pod| release::is_released(pod));
        let (evicted, waiting): (Vec<&Pod>, Vec<&Pod>) = (pods.moving.iter())
            .filter(|pod| !release::is_released(pod))
            .partition(|pod| matches!(&self.step, Step::Draining(drain) if drain.has_evicted(pod)));
        simulated.vacate(sim, managed, &waiting, self.urgency)?;
        if self.removal == Removal::Shrink {
            simulated.minimums.take(managed);
        }
        simulated.budgets.claim(&pods.moving);
        // Room is held for every pod whose replacement does not exist yet.
        let replaced_late = |pod: &&Pod| {
            pod.policy
                .owner
                .as_ref()
                .is_some_and(|owner| owner.kind == OwnerKind::StatefulSet)
        };
        for pod in pods
            .leaving
            .iter()
            .copied()
            .filter(replaced_late)
            .chain(evicted)
        {
            sim.evict(pod);
            simulated.destinations.hold(sim, pod);
        }
        Ok(pods)
    }

    /// Does what the current step has due, and returns the next step once it is over.
    fn next_step(
        &mut self,
        ctx: &Context<'_>,
        scan: &mut Scan<'_, '_>,
        managed: &ManagedNode<'_>,
        pods: &PodsToMove<'_>,
    ) -> Result<Option<Step>, Halt> {
        let (now, settings) = (ctx.now, ctx.settings);
        let settings = &settings.shrink;
        Ok(match &mut self.step {
            Step::Tainting(Call::Done(at))
                if managed.node.taint(keys::TO_BE_DELETED_TAINT).is_none() =>
            {
                if ctx.has_come(*at + PATIENCE) {
                    return Err(Halt::Failed("its taint did not show".into()));
                }
                None
            }
            Step::Tainting(Call::Done(at)) => ctx
                .has_come(*at + settings.delay_after_taint)
                .then_some(Step::AwaitingJobs),
            // On a broken node a Job may never finish.
            Step::AwaitingJobs => (self.urgency >= Urgency::Dead
                || self.cause == RemovalCause::Unready
                || !pods.has_jobs_to_wait_for(ctx))
            .then(|| {
                use RemovalCause::{Expired, Interrupted, Outdated};
                let is_replacement = matches!(self.cause, Outdated | Expired | Interrupted);
                Step::Draining(Drain::new(
                    now,
                    self.urgency < Urgency::Dead,
                    is_replacement,
                ))
            }),
            Step::Draining(drain) => {
                drain
                    .advance(ctx, scan.out, managed, pods)
                    .map_err(Halt::Failed)?;
                pods.is_empty().then_some(Step::Lingering {
                    since: now,
                    on: RemovalStep::LeavingLoadBalancers,
                })
            }
            Step::Lingering { since, on } => {
                if !ctx.has_come(self.closed.unwrap_or(*since) + settings.load_balancer_drain_time)
                {
                    return Ok(None);
                }
                *on = RemovalStep::Delayed;
                if managed.node.deletion_delayed
                    && !ctx.has_come(*since + settings.deletion_delay_timeout)
                {
                    return Ok(None);
                }
                let evict = if self.expected.is_empty() {
                    settings.evict_daemons_when_empty
                } else {
                    settings.evict_daemons_when_occupied
                };
                Some(Step::StoppingDaemons(DaemonStop::begin(
                    ctx, scan.sim, scan.out, managed, evict,
                )))
            }
            Step::StoppingDaemons(stop) => {
                let over = stop
                    .deadline(ctx, scan.sim, managed)
                    .is_none_or(|deadline| ctx.has_come(deadline));
                over.then_some(Step::Ending {
                    since: now,
                    call: Call::Due(now),
                })
            }
            Step::Ending {
                since,
                call: call @ Call::Due(_),
            } => {
                if ctx.has_come(*since + TERMINATION_TIMEOUT) {
                    return Err(Halt::Failed(format!(
                        "{} did not take the termination in time",
                        managed.group.id
                    )));
                }
                if matches!(*call, Call::Due(due) if ctx.has_come(due)) {
                    *call = terminate(ctx, scan, managed, self.cause, self.removal);
                    if self.is_resumed && matches!(call, Call::InFlight) {
                        let check = FreshCheck {
                            known_nodes: ctx.known_nodes(),
                            ..FreshCheck::default()
                        };
                        (scan.out.fresh_checks).insert(managed.instance.id.clone(), check);
                    }
                }
                None
            }
            _ => None,
        })
    }

    /// Takes the removal's marks off the node. Returns whether the watch has shown that.
    pub fn undo(&mut self, ctx: &Context<'_>, out: &mut Output, node: &Node) -> bool {
        let due = match self.step {
            Step::Undoing(Call::InFlight) => return false,
            Step::Undoing(_) if !marks::shows_removal(node) => return true,
            Step::Undoing(Call::Done(at)) => at + PATIENCE,
            Step::Undoing(Call::Due(due)) => due,
            _ => ctx.now,
        };
        if ctx.has_come(due) {
            out.actions.push(Action::EditNode {
                node: node.name.clone(),
                edits: marks::reopening(self.owned),
            });
            self.step = Step::Undoing(Call::InFlight);
        }
        false
    }

    pub fn record(&mut self, action: &Action, outcome: &Outcome, now: Time) {
        self.disrupted |= matches!((action, outcome), (Action::Evict { .. }, Outcome::Done));
        match (action, &mut self.step) {
            (Action::EditNode { edits, .. }, Step::Tainting(call)) if marks::closes(edits) => {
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
            (Action::EditNode { edits, .. }, Step::Undoing(call)) if marks::reopens(edits) => {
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

fn terminate(
    ctx: &Context<'_>,
    scan: &mut Scan<'_, '_>,
    managed: &ManagedNode<'_>,
    cause: RemovalCause,
    removal: Removal,
) -> Call {
    // The drain is over, so what work is left is expendable or past its grace period.
    let left = scan
        .sim
        .pods_on(managed.id)
        .iter()
        .filter(|pod| pod.policy.role == PodRole::Workload);
    let abandoned = left.map(|pod| pod.uid.clone()).collect();
    let termination = Termination {
        group: managed.group.id.clone(),
        instance: managed.instance.id.clone(),
        removal,
        cause,
        node: Some(managed.name().clone()),
        abandoned,
    };
    if scan
        .writes
        .terminate(managed.group_index, termination, scan.out)
    {
        return Call::InFlight;
    }
    ctx.wake_at(ctx.now + RETRY);
    Call::Due(ctx.now)
}

fn after_termination(outcome: &Outcome, since: Time, now: Time) -> Step {
    match outcome {
        Outcome::Resized(_) | Outcome::Done => Step::Ended { at: now },
        Outcome::WriteFailed(WriteError::Unknown(_)) => Step::Unsure { since: now },
        Outcome::WriteFailed(WriteError::Refused(why)) => Step::Halted(Halt::Refused(format!(
            "its instance could not be terminated: {why}"
        ))),
        Outcome::Occupied(pod) => Step::Halted(Halt::Needed(format!("pod {pod} arrived"))),
        _ => Step::Ending {
            since,
            call: Call::Due(now + RETRY),
        },
    }
}
