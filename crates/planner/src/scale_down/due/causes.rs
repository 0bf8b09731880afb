//! Which nodes are due for replacement, and why.

use std::{cmp::Reverse, collections::BTreeMap};

use plimsoll_model::{Effect, Interruption, Name, NodeEdit, ReplacementCause, Taint, Time, keys};

use crate::{context::Context, member::Phase, plan::Action, scale_down::View, state::ManagedNode};

/// Nodes that were added together expire over this share of `--max-node-age`.
const JITTER: f64 = 0.1;
/// The values of [`keys::INTERRUPTION_TAINT`].
const NOTICE_VALUES: [(Interruption, &str); 3] = [
    (Interruption::Spot, "spot"),
    (Interruption::Rebalance, "rebalance"),
    (Interruption::Maintenance, "maintenance"),
];

#[derive(Clone, Copy)]
pub(super) struct Due<'a> {
    pub managed: ManagedNode<'a>,
    pub cause: ReplacementCause,
    pub notice: Option<Interruption>,
}

impl Due<'_> {
    /// Whether its pods are about to lose it, whatever Plimsoll does.
    pub fn is_imminent(&self) -> bool {
        self.notice == Some(Interruption::Spot)
    }

    /// That is days away, so a group's nodes can go in turn.
    pub fn is_for_maintenance(&self) -> bool {
        self.notice == Some(Interruption::Maintenance)
    }

    pub fn is_dead(&self) -> bool {
        self.cause == ReplacementCause::Unhealthy && !self.managed.node.ready
    }

    pub fn is_replaced_by_cloud(&self, ctx: &Context<'_>) -> bool {
        let details = ctx.group_details.get(&self.managed.group.id);
        matches!(
            self.notice,
            Some(Interruption::Spot | Interruption::Rebalance)
        ) && details.is_some_and(|details| details.replaces_spot)
    }
}

#[derive(Default)]
pub(super) struct Causes {
    /// `None` before the first scan.
    unhealthy_since: Option<BTreeMap<Name, Time>>,
}

impl Causes {
    /// The most pressing first, and then the oldest of the zone that has most. Were the last of them
    /// all in one zone, nodes would have to be added to the others too.
    pub fn find<'a>(&mut self, view: View<'_, 'a>) -> Vec<Due<'a>> {
        let (ctx, settings) = (view.ctx, &view.ctx.options.replacement);
        let earlier = self.unhealthy_since.take();
        let unhealthy_since = self.unhealthy_since.insert(BTreeMap::new());
        let mut due = Vec::new();
        for managed in view.state.nodes.iter() {
            if matches!(managed.phase, Phase::Leaving | Phase::Suspended) {
                continue;
            }
            let mut is_beyond_waiting = false;
            if settings.repair && is_unhealthy(&managed) {
                let since = match &earlier {
                    Some(earlier) => earlier.get(managed.name()).copied(),
                    None => lost_at(&managed),
                };
                let since = since.unwrap_or(ctx.now);
                unhealthy_since.insert(managed.name().clone(), since);
                let wait = managed.group.options.unready_time;
                is_beyond_waiting =
                    ctx.has_come(since + wait.unwrap_or(ctx.settings.shrink.unready_time));
            }
            let notice = notice(ctx, &managed);
            let cause = if is_beyond_waiting {
                ReplacementCause::Unhealthy
            } else if notice.is_some() {
                ReplacementCause::Interrupted
            } else if settings.outdated && !managed.group.launched_as_now(managed.instance) {
                ReplacementCause::Outdated
            } else if expiry(ctx, &managed).is_some_and(|at| ctx.has_come(at)) {
                ReplacementCause::Expired
            } else {
                continue;
            };
            due.push(Due {
                managed,
                cause,
                notice,
            });
        }
        due.sort_by_key(|it| Reverse((it.managed.node.created, it.managed.id)));
        let mut younger = BTreeMap::<_, u32>::new();
        let rank = |due: Due<'a>| {
            let zone = (due.managed.group_index, due.managed.instance.zone.as_ref());
            let younger = younger.entry(zone).or_default();
            *younger += 1;
            (*younger, due)
        };
        let mut ranked: Vec<_> = due.into_iter().map(rank).collect();
        ranked.sort_by_key(|(younger, it)| {
            (
                !it.is_imminent(),
                it.cause,
                Reverse(*younger),
                it.managed.id,
            )
        });
        ranked.into_iter().map(|(_, due)| due).collect()
    }

    /// How many nodes the last scan found unhealthy, for however short a time.
    pub fn unhealthy(&self) -> u32 {
        self.unhealthy_since.as_ref().map_or(0, BTreeMap::len) as u32
    }
}

fn is_unhealthy(managed: &ManagedNode<'_>) -> bool {
    managed.is_unready() || managed.node.taint(keys::UNHEALTHY_CONDITION).is_some()
}

/// Since when the Ready condition itself has failed, which a restart need not forget.
fn lost_at(managed: &ManagedNode<'_>) -> Option<Time> {
    let node = managed.node;
    (node.taint(keys::UNREACHABLE_TAINT))
        .or(node.taint(keys::NOT_READY_TAINT))
        .map(|_| node.ready_changed)
}

/// Whether the cloud is about to take the node.
pub(in crate::scale_down) fn is_imminent(ctx: &Context<'_>, managed: &ManagedNode<'_>) -> bool {
    notice(ctx, managed) == Some(Interruption::Spot)
}

pub(super) fn notice(ctx: &Context<'_>, managed: &ManagedNode<'_>) -> Option<Interruption> {
    let node = managed.node;
    if !ctx.options.replacement.interrupted {
        return None;
    }
    let details = ctx.group_details.get(&managed.group.id)?;
    let reboots = || (details.reboot_label).is_some_and(|key| node.labels.value(key).is_some());
    (details.interruption_taints.iter())
        .filter(|(key, _)| node.taint(key).is_some())
        .map(|(_, notice)| *notice)
        .filter(|notice| !(*notice == Interruption::Maintenance && reboots()))
        .chain(details.notices.get(&managed.instance.id).copied())
        .chain(kept_notice(managed))
        .min()
}

fn kept_notice(managed: &ManagedNode<'_>) -> Option<Interruption> {
    let value = &managed.node.taint(keys::INTERRUPTION_TAINT)?.value;
    let known = NOTICE_VALUES.iter().find(|(_, name)| value == name);
    known.map(|(notice, _)| *notice)
}

/// The edit that keeps the provider's notice on the Node, for the scheduler and the next leader.
pub(super) fn keep_notice(ctx: &Context<'_>, managed: &ManagedNode<'_>) -> Option<Action> {
    let details = ctx.group_details.get(&managed.group.id)?;
    let notice = (details.notices.get(&managed.instance.id))
        .filter(|notice| kept_notice(managed).is_none_or(|kept| kept > **notice))?;
    let (_, value) = NOTICE_VALUES.iter().find(|(it, _)| it == notice)?;
    let taint = Taint::new(keys::INTERRUPTION_TAINT, value, Effect::NoSchedule);
    Some(Action::EditNode {
        node: managed.name().clone(),
        edits: vec![NodeEdit::AddTaint(taint)],
    })
}

fn expiry(ctx: &Context<'_>, managed: &ManagedNode<'_>) -> Option<Time> {
    let age = ctx.options.replacement.max_age?;
    // From the name, so that every leader draws the same.
    let seed = (managed.name().bytes()).fold(0u64, |seed, byte| {
        seed.wrapping_mul(31).wrapping_add(byte.into())
    });
    let jitter = age.mul_f64(JITTER * fastrand::Rng::with_seed(seed).f64());
    Some(managed.node.created + age + jitter)
}
