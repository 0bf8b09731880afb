//! After a purchase that does not help, a few more nodes are bought for the same pods, and then
//! only after doubling waits.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use plimsoll_fake_asg::CloudEvent;
use plimsoll_model::{Pod, Time, Uid};

use super::{
    COSTS_LITTLE, Context, Findings, Invariant, Promise,
    demand::Demand,
    fit::{Estimate, FitSimulation},
};
use crate::{Step, history::Event};

/// How many more nodes may be tried at once, and after each wait.
pub(super) const MORE: u32 = 3;

#[derive(Default)]
pub(super) struct Waste(BTreeMap<String, Streak>);

/// One group's purchases since one last helped.
struct Streak {
    began: Time,
    /// When the pods were last served in full.
    served: Time,
    /// Every pod that they can have been for.
    pods: BTreeSet<Uid>,
    /// Those that were for the same pods again, and whose nodes are not all judged yet.
    repeats: Vec<Repeat>,
    wasted: BTreeSet<String>,
}

struct Repeat {
    at: Time,
    pods: BTreeSet<Uid>,
    /// The most wasted nodes that there may be with this purchase's.
    allowed: u32,
}

impl Invariant for Waste {
    fn consider(&mut self, event: &Event, context: &Context<'_>, findings: &mut Findings) {
        if let Event::TemplateNodes { group, .. } = event {
            self.0.remove(group);
        }
        // A gang may have been waiting for a higher maximum.
        if let Event::Step(step) = event
            && let Step::Cloud(CloudEvent::SetLimits { group, .. }) = &**step
            && self.0.contains_key(group)
            && is_unbound(group, context)
        {
            self.0.remove(group);
        }
        let Some((group, units)) = context.purchase(event) else {
            return;
        };
        self.end_if_helped(group, context);
        let streak = self.0.entry(group.into()).or_insert_with(|| Streak {
            began: context.now,
            served: context.now,
            pods: BTreeSet::new(),
            repeats: Vec::new(),
            wasted: BTreeSet::new(),
        });
        let (known, new): (Vec<&Pod>, Vec<&Pod>) =
            (context.pending()).partition(|pod| streak.pods.contains(&pod.uid));
        let pods: BTreeSet<_> = context.pending().map(|pod| pod.uid.clone()).collect();
        streak.pods.extend(pods.iter().cloned());
        let Some(first) = bought(group, streak.began, context)
            .filter_map(|node| context.life(node).registered)
            .min()
        else {
            return;
        };
        // Once a node has had its time to start up, more pods like those that it failed are not news.
        let is_judged = context.since(first) > context.groups[group].startup_time + context.slack();
        let is_news = |pod: &&Pod| !is_judged || known.iter().all(|it| it.spec != pod.spec);
        // Unless the node did fit them. They may be the rest of a gang that its scheduler waits for.
        let are_for_new = new.len() as u32 * context.groups[group].heaviest >= units;
        let demand = Demand::new(context, context.slack());
        if pods.is_empty()
            || are_for_new && is_unbound(group, context)
            || new.iter().any(is_news)
            || demand.pods().count() > pods.len()
            || demand.other_causes(group, 0, context) > 0
        {
            return;
        }
        let each = attempt_size(group, context);
        // Pods that start only all together are never helped by a few nodes.
        let is_large = units / context.groups[group].heaviest.max(1) > each;
        let is_due = context.since(streak.served) >= context.doubling_wait(u32::MAX);
        let forgot = context.interrupted > streak.served && is_unbound(group, context);
        if is_large && is_due || forgot {
            if is_large && !is_due {
                findings.excuse_purchase("restart");
            }
            streak.served = context.now;
            return;
        }
        let allowed = each.saturating_mul(1 + waits_in(context.since(streak.began), context));
        streak.repeats.push(Repeat {
            at: context.now,
            pods,
            allowed,
        });
    }

    fn look(&mut self, context: &Context<'_>, findings: &mut Findings) -> bool {
        let suspects = self.0.iter().filter(|(_, it)| !it.repeats.is_empty());
        for group in suspects.map(|(it, _)| it.clone()).collect::<Vec<_>>() {
            self.end_if_helped(&group, context);
            let Some(streak) = self.0.get_mut(&group) else {
                continue;
            };
            if let Some(wasted) = streak.excess(&group, context) {
                let message = format!(
                    "it bought {wasted} more nodes of {group} for the same pods, though none had helped {COSTS_LITTLE}"
                );
                findings.accuse(context.now, (Promise::BuysWhatHelps, message));
                self.0.remove(&group);
            }
        }
        false
    }
}

impl Waste {
    fn end_if_helped(&mut self, group: &str, context: &Context<'_>) {
        let helped =
            |it: &Streak| bought(group, it.began, context).any(|it| context.life(it).worked);
        if self.0.get(group).is_some_and(helped) {
            self.0.remove(group);
        }
    }
}

impl Streak {
    /// How many nodes have been wasted, if that is too many.
    fn excess(&mut self, group: &str, context: &Context<'_>) -> Option<usize> {
        let pending: BTreeSet<_> = context.pending().map(|pod| &pod.uid).collect();
        (self.repeats).retain(|it| it.pods.iter().all(|pod| pending.contains(pod)));
        let startup_time = context.groups[group].startup_time;
        for repeat in &self.repeats {
            let wasted = bought(group, repeat.at, context).filter(|node| {
                let life = context.life(node);
                let had_its_time = |at| life.ended.is_some() || context.since(at) > startup_time;
                life.ordered == Some(repeat.at) && life.registered.is_some_and(had_its_time)
            });
            let before = self.wasted.len();
            self.wasted.extend(wasted.map(String::from));
            if self.wasted.len() > before.max(repeat.allowed as usize) {
                return Some(self.wasted.len());
            }
        }
        None
    }
}

/// The group's instances that Plimsoll has bought since then.
pub(super) fn bought<'c>(
    group: &'c str,
    since: Time,
    context: &'c Context<'_>,
) -> impl Iterator<Item = &'c str> {
    (context.scene.instances.iter())
        .filter(move |(node, it)| it.group == group && context.life(node).ordered >= Some(since))
        .map(|(node, _)| node.as_str())
}

/// Whether a pod waits although the group's nodes fit it, which only its scheduler can explain.
fn is_unbound(group: &str, context: &Context<'_>) -> bool {
    let mut simulation = FitSimulation::new(context);
    let classes = simulation.classes(context.pending().filter(|it| it.spec.scheduler.is_some()));
    classes.into_iter().any(|(class, ..)| {
        (context.next_nodes(group).iter())
            .any(|it| simulation.would_fit(class, it, Estimate::Exact))
    })
}

/// How many nodes one attempt may waste. Where AWS picks the zone, it may put them all elsewhere.
fn attempt_size(group: &str, context: &Context<'_>) -> u32 {
    let (nodes, zones) = (context.next_nodes(group), &context.groups[group].zones);
    let mut simulation = FitSimulation::new(context);
    let mut size = 0u32;
    for (class, pod, count) in simulation.classes(context.pending()) {
        if zones.len() > 1
            && (simulation.fits_only_some(class, nodes) || !pod.spec.spread.is_empty())
        {
            size += count;
        }
    }
    match size {
        0 => MORE,
        size => MORE.max(size.saturating_add(context.config.planner.grow.max_zone_misses)),
    }
}

/// How many waits fit in this time, if they double from the ordinary backoff up to its maximum.
pub(super) fn waits_in(mut time: Duration, context: &Context<'_>) -> u32 {
    let health = &context.config.planner.health;
    let longest = health.max_backoff.min(health.backoff_reset);
    let mut waits = 0;
    while let wait = context.doubling_wait(waits).min(longest)
        && let Some(rest) = time.checked_sub(wait.max(Duration::from_secs(1)))
    {
        (time, waits) = (rest, waits + 1);
    }
    waits
}
