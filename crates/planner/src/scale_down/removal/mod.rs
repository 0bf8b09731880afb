//! All removals under way, and the pauses that follow them.

mod backoff;
mod drain;
pub(super) mod marks;
mod pauses;
pub(super) mod release;
mod reopening;
mod steps;

use std::collections::BTreeMap;

pub(super) use backoff::WorkloadBackoff;
pub(super) use pauses::Pauses;
use plimsoll_model::{InstanceState, KeepReason, Name, Node, Time, keys};

use self::{
    backoff::rest_until,
    drain::PATIENCE,
    pauses::Recent,
    release::Strays,
    steps::{Call, Halt, NodeRemoval, Step, TERMINATION_TIMEOUT},
};
use super::{Scan, View, drainability::PodsToMove, eligibility, simulate::Urgency};
use crate::{
    context::{Context, Output},
    member::Phase,
    plan::{Action, Notice, Outcome, RemovalCause},
    state::ManagedNode,
};

#[derive(Default)]
pub(super) struct Removals {
    by_node: BTreeMap<Name, NodeRemoval>,
    /// Why each node's removal was given up, and until when it is left alone.
    given_up: BTreeMap<Name, (String, Time)>,
    /// How often each node's drain evicted pods for nothing.
    futile_drains: BTreeMap<Name, u32>,
    /// How each node's removal last failed.
    failures: BTreeMap<Name, Halt>,
    pub backoff: WorkloadBackoff,
    recent: Recent,
    strays: Strays,
}

impl Removals {
    pub fn is_empty(&self) -> bool {
        self.by_node.is_empty()
    }

    pub fn contains(&self, node: &Name) -> bool {
        self.by_node.contains_key(node)
    }

    pub fn is_active(&self, node: &Name) -> bool {
        self.by_node.get(node).is_some_and(NodeRemoval::is_active)
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Name> {
        self.by_node.keys()
    }

    /// Where the node's removal stands, if it has or lately had one.
    pub fn reason(&self, node: &Name) -> Option<KeepReason> {
        let step = self.by_node.get(node).and_then(NodeRemoval::progress);
        step.map(|step| KeepReason::Removing { step }).or_else(|| {
            let (why, until) = self.given_up.get(node)?;
            Some(KeepReason::RemovalFailed {
                why: why.clone(),
                until: *until,
            })
        })
    }

    /// Whether the limits on parallelism allow a removal with these pods to begin. None begins
    /// while the cloud cannot be read, as it could not end.
    pub fn has_slot(&self, ctx: &Context<'_>, pods: &PodsToMove<'_>) -> bool {
        if ctx.groups_unread_since.is_some() {
            ctx.wake_at(ctx.now + ctx.settings.scan_interval);
            return false;
        }
        let settings = &ctx.settings.shrink;
        let count = |test: fn(&NodeRemoval) -> bool| {
            self.by_node
                .values()
                .filter(|removal| test(removal))
                .count()
        };
        count(NodeRemoval::takes_slot) < settings.max_parallelism as usize
            && (pods.is_empty()
                || count(NodeRemoval::is_draining) < settings.max_drain_parallelism as usize)
    }

    pub fn pauses(&self, view: View<'_, '_>) -> Pauses {
        Pauses::new(view, &self.recent)
    }

    /// When a removal last began, in any group.
    pub fn last_begun(&self) -> Option<Time> {
        self.recent.removed.values().max().copied()
    }

    /// Puts the nodes that may yet stay back into load balancers.
    pub fn hand_over(&self) -> Vec<Action> {
        let edit = |(node, removal): (&Name, &NodeRemoval)| {
            let (node, edits) = (node.clone(), removal.handing_over()?);
            Some(Action::EditNode { node, edits })
        };
        self.by_node.iter().filter_map(edit).collect()
    }

    /// Begins to remove a node, if it can go beside those already going.
    pub fn begin<'a>(
        &mut self,
        ctx: &Context<'a>,
        scan: &mut Scan<'_, 'a>,
        managed: &ManagedNode<'a>,
        pods: &PodsToMove<'a>,
        (cause, urgency): (RemovalCause, Urgency),
    ) -> Result<(), KeepReason> {
        if urgency < Urgency::Imminent {
            pods.unfinished().map_or(Ok(()), Err)?;
        }
        let utilization = super::eligibility::utilization(ctx, scan.sim, managed).reported();
        (scan.simulated).admit(scan.sim, managed, &pods.moving, urgency)?;
        (scan.out.utilization).insert(managed.name().clone(), utilization);
        self.backoff.watch(managed.name(), &pods.moving, ctx.now);
        let mut removal = NodeRemoval::begin(ctx, scan.out, managed, pods, cause, urgency);
        removal.was_refused = matches!(self.failures.get(managed.name()), Some(Halt::Refused(_)));
        self.by_node.insert(managed.name().clone(), removal);
        self.recent
            .removed
            .insert(managed.group.id.clone(), ctx.now);
        Ok(())
    }

    /// Moves every removal on, and counts those that continue in the simulation.
    pub fn advance<'a>(&mut self, view: View<'_, 'a>, scan: &mut Scan<'_, 'a>) {
        let ctx = view.ctx;
        let cluster = ctx.cluster;
        self.given_up
            .retain(|node, (_, until)| cluster.nodes.contains_key(node) && !ctx.has_come(*until));
        self.futile_drains
            .retain(|node, _| cluster.nodes.contains_key(node));
        self.failures
            .retain(|node, _| cluster.nodes.contains_key(node));
        self.backoff.review(ctx, |node| {
            self.by_node.get(node).is_some_and(NodeRemoval::is_draining)
        });
        for name in self.by_node.keys() {
            scan.sim
                .node_id(name)
                .into_iter()
                .for_each(|id| scan.simulated.destinations.close(id));
        }
        reopening::for_pods(view, scan.sim, self.by_node.iter_mut());
        for (name, mut removal) in std::mem::take(&mut self.by_node) {
            let Some(node) = cluster
                .nodes
                .get(&name)
                .filter(|node| node.uid == removal.node_uid)
            else {
                continue;
            };
            let managed = view.state.nodes.get(&name);
            let undoing = matches!(removal.step, Step::Undoing(_));
            let halt = if undoing {
                None
            } else {
                carry_on(&mut removal, ctx, node, managed, scan).err()
            };
            if let Some(halt) = &halt {
                self.give_up(ctx, scan.out, &name, managed, halt, removal.disrupted);
            }
            if !((undoing || halt.is_some()) && removal.undo(ctx, scan.out, node)) {
                self.by_node.insert(name, removal);
            }
        }
    }

    fn give_up(
        &mut self,
        ctx: &Context<'_>,
        out: &mut Output,
        node: &Name,
        managed: Option<ManagedNode<'_>>,
        halt: &Halt,
        disrupted: bool,
    ) {
        if let (Halt::Refused(why), Some(managed)) = (halt, managed.filter(|_| disrupted)) {
            self.backoff.note_refusal(ctx, &managed.group.id, why);
        }
        let (why, mut until) = match halt {
            Halt::Needed(why) => (why, ctx.now + ctx.settings.scan_interval),
            Halt::Failed(why) | Halt::Refused(why) => {
                // One node that fails again and again would otherwise keep all the others.
                let is_first = self.failures.insert(node.clone(), halt.clone()).is_none();
                if let Some(managed) = managed.filter(|_| is_first) {
                    self.recent.failed.insert(managed.group.id.clone(), ctx.now);
                }
                (why, ctx.now + ctx.settings.shrink.recheck_timeout)
            }
        };
        if disrupted {
            // Two such nodes would otherwise pass their pods back and forth for ever.
            let futile_drains = self.futile_drains.entry(node.clone()).or_default();
            until = rest_until(ctx, *futile_drains);
            *futile_drains += 1;
        }
        ctx.wake_at(until);
        self.given_up.insert(node.clone(), (why.clone(), until));
        out.notices.push(Notice::RemovalAbandoned {
            node: node.clone(),
            why: why.clone(),
        });
    }

    /// Finishes or undoes the removals that an earlier leader began, be it Cluster Autoscaler.
    pub fn adopt<'a>(&mut self, view: View<'_, 'a>, scan: &mut Scan<'_, 'a>) {
        let ctx = view.ctx;
        let cluster = ctx.cluster;
        for node in cluster
            .nodes
            .values()
            .filter(|node| marks::shows_removal(node))
        {
            if self.contains(&node.name) {
                continue;
            }
            let Some(managed) = view.state.nodes.get(&node.name) else {
                if is_stranded(node, ctx) {
                    self.clean_up(ctx, scan.out, node);
                }
                continue;
            };
            if managed.phase == Phase::Leaving {
                continue;
            }
            let resumable = node.taint(keys::TO_BE_DELETED_TAINT).is_some()
                && eligibility::bar(view, &managed).is_none();
            // Plimsoll's own had their slots when they began.
            let is_own = marks::read(node).removal.is_some();
            let pods = scan
                .simulated
                .pods(ctx, scan.sim, &managed)
                .ok()
                .filter(|pods| resumable && (is_own || self.has_slot(ctx, pods)));
            let resumed = pods.is_some_and(|pods| {
                self.begin(
                    ctx,
                    scan,
                    &managed,
                    &pods,
                    (cause(&managed, &pods), Urgency::Ordinary),
                )
                .is_ok()
            });
            // Until reads can be trusted, the last leader may have terminated the instance.
            if !resumed && scan.writes.is_settled(managed.group_index) {
                self.clean_up(ctx, scan.out, node);
            }
        }
    }

    pub fn collect_released_pods(&mut self, ctx: &Context<'_>, out: &mut Output) {
        let is_active = |node: &Name| self.by_node.get(node).is_some_and(NodeRemoval::is_active);
        self.strays.collect(ctx, out, is_active);
    }

    fn clean_up(&mut self, ctx: &Context<'_>, out: &mut Output, node: &Node) {
        let mut removal = NodeRemoval::inherited(ctx, node, Step::Undoing(Call::Due(ctx.now)));
        removal.undo(ctx, out, node);
        self.by_node.insert(node.name.clone(), removal);
        let why = "an earlier leader began it, and it could not go on".into();
        self.given_up.insert(
            node.name.clone(),
            (why, ctx.now + ctx.settings.scan_interval),
        );
        out.notices.push(Notice::CleanedUp {
            node: node.name.clone(),
        });
    }

    pub fn record(&mut self, action: &Action, outcome: &Outcome, now: Time) {
        let node = match action {
            Action::EditNode { node, .. } | Action::Evict { node, .. } => Some(node),
            Action::Terminate(termination) => {
                if matches!(outcome, Outcome::Resized(_)) {
                    self.backoff.note_termination(&termination.group);
                }
                termination.node.as_ref()
            }
            Action::Grow(purchase) => return self.backoff.note_purchase(purchase),
            Action::Withdraw(_) => None,
        };
        if let Some(removal) = node.and_then(|node| self.by_node.get_mut(node)) {
            removal.record(action, outcome, now);
        }
    }
}

/// Why an unneeded node goes.
pub(super) fn cause(managed: &ManagedNode<'_>, pods: &PodsToMove<'_>) -> RemovalCause {
    if managed.phase == Phase::Unready || !managed.node.ready {
        RemovalCause::Unready
    } else if pods.is_empty() {
        RemovalCause::Empty
    } else {
        RemovalCause::Underutilized
    }
}

/// Whether a node in no managed group is alive and has long borne a removal of Plimsoll's own.
fn is_stranded(node: &Node, ctx: &Context<'_>) -> bool {
    let since = marks::tainted_at(node, keys::TO_BE_DELETED_TAINT).unwrap_or_default();
    node.ready
        && marks::read(node).removal.is_some()
        && ctx.has_come(since + 3 * TERMINATION_TIMEOUT)
}

/// Squares a removal with what the cloud shows of its instance, and advances it if that is still due.
fn carry_on<'a>(
    removal: &mut NodeRemoval,
    ctx: &Context<'a>,
    node: &Node,
    managed: Option<ManagedNode<'a>>,
    scan: &mut Scan<'_, 'a>,
) -> Result<(), Halt> {
    let Some(managed) = managed else {
        return match removal.step {
            Step::Ended { at } | Step::Unsure { since: at }
                if node.ready && ctx.has_come(at + TERMINATION_TIMEOUT) =>
            {
                Err(Halt::Failed(
                    "its instance left the group and is still running".into(),
                ))
            }
            _ if removal.is_committed() => Ok(()),
            _ => Err(Halt::Needed(
                "its instance is no longer in a managed group".into(),
            )),
        };
    };
    match removal.step {
        // Its Node will serve again when the instance is next started.
        _ if managed.instance.state == InstanceState::Warm => Err(Halt::Needed(
            "its instance is being kept warm for later use".into(),
        )),
        Step::Ending {
            call: Call::InFlight,
            ..
        } => Ok(()),
        _ if managed.instance.state == InstanceState::Leaving => {
            removal.step = Step::Ended { at: ctx.now };
            Ok(())
        }
        _ if managed.phase == Phase::Leaving => Ok(()),
        Step::Ended { at } if ctx.has_come(at + TERMINATION_TIMEOUT) => {
            Err(Halt::Failed("its instance is still running".into()))
        }
        Step::Unsure { since }
            if ctx.has_come(since + PATIENCE) && !managed.group.conditions.writes_frozen =>
        {
            removal.step = Step::Ending {
                since: ctx.now,
                call: Call::Due(ctx.now),
            };
            removal.advance(ctx, scan, &managed)
        }
        Step::Ended { .. } | Step::Unsure { .. } => {
            scan.simulated.minimums.take(&managed);
            Ok(())
        }
        Step::Halted(ref halt) => Err(halt.clone()),
        _ => removal.advance(ctx, scan, &managed),
    }
}
