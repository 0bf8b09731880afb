//! No pod waits for ever while some group's real next node would hold it within the limits.

use std::{collections::BTreeMap, time::Duration};

use plimsoll_fake_asg::spec::Process;
use plimsoll_model::{Name, Node, ObjectKey, Placement, Pod, PodRole, Quantity, Time, keys};
use plimsoll_simulator::ClassId;

use super::{
    ACCELERATOR, Context, Findings, Invariant, NOT_FOR_EVER, Promise, ROUND, STRIKES,
    fit::{Estimate, FitSimulation},
    groups::Hope,
    requests,
};
use crate::history::TemplateNode;

/// How long Plimsoll may go by a guess, a nomination or its own simulation before it tries a node.
const BENEFIT_OF_THE_DOUBT: Duration = Duration::from_mins(10);

/// How many nodes, one after another, a group may be given to show that it does not help.
const TRIES: u32 = 4;

#[derive(Default)]
pub(super) struct PendingPods(BTreeMap<ObjectKey, Suspect>);

/// A pod that some group could have helped at every look since `since`.
#[derive(Clone, Copy)]
struct Suspect {
    since: Time,
    /// At how many looks running nothing was on its way for it.
    strikes: u32,
    accused: bool,
}

/// A group that has room, and that nothing gives a reason to avoid.
struct Candidate<'c> {
    name: &'c str,
    room: u32,
    /// Each real next node, and what can be known of it.
    nodes: Vec<(&'c TemplateNode, TemplateNode)>,
    /// How long it may be left alone for what its nodes have done.
    hold: Duration,
    /// When a node last failed to help, if one has.
    missed: Option<Time>,
    /// Whether one of its nodes may have taught something false.
    misleads: bool,
}

impl Invariant for PendingPods {
    fn look(&mut self, context: &Context<'_>, findings: &mut Findings) -> bool {
        let earlier = std::mem::take(&mut self.0);
        let waiting = || context.pending().filter(|pod| is_due(pod, context));
        if waiting().next().is_none() || !context.is_at_work_for(ROUND) || !may_grow(context) {
            return false;
        }
        let groups = || context.scene.groups.keys().map(String::as_str);
        let candidates: Vec<_> = groups()
            .filter_map(|it| Candidate::new(it, context))
            .collect();
        if candidates.is_empty() {
            return false;
        }
        let delivering: Vec<_> = groups().filter(|it| context.is_delivering(it)).collect();
        let longest: Duration = groups()
            .map(|it| context.groups[it].arrival_deadline())
            .sum();
        let mut simulation = FitSimulation::new(context);
        for (class, pod, _) in simulation.classes(waiting()) {
            let Some(helper) =
                (candidates.iter()).find(|it| it.is_owed(class, pod, &mut simulation, context))
            else {
                continue;
            };
            let may_be_coming = delivering.iter().any(|name| {
                let (declared, ledger) = (&context.groups[name], context.ledger(name));
                declared.hope_for(pod, ledger) == Hope::Predicted
                    || (context.next_nodes(name).iter())
                        .any(|it| simulation.would_fit(class, it, Estimate::Exact))
            }) || groups().any(|name| may_get_label(name, pod, context));
            let mut suspect = earlier.get(&pod.key).copied().unwrap_or(Suspect {
                since: context.now,
                strikes: 0,
                accused: false,
            });
            suspect.strikes = if may_be_coming {
                0
            } else {
                suspect.strikes + 1
            };
            let is_starved = context.since(suspect.since) > longest * TRIES
                && simulation.0.is_independent(class);
            if (suspect.strikes >= STRIKES || is_starved) && !suspect.accused {
                suspect.accused = true;
                let message = format!(
                    "{} is left pending, though {} has room and its next node would fit it {NOT_FOR_EVER}",
                    pod.key, helper.name
                );
                let violation = match groups().find(|name| !context.is_sound(name)) {
                    Some(other) => (
                        Promise::TroubleStaysInItsGroup,
                        format!("with {other} in trouble, {message}"),
                    ),
                    None => (Promise::BuysWhatHelps, message),
                };
                findings.accuse(context.now, violation);
            }
            self.0.insert(pod.key.clone(), suspect);
        }
        self.0.values().any(|it| !it.accused)
    }
}

fn is_due(pod: &Pod, context: &Context<'_>) -> bool {
    let grow = &context.config.planner.grow;
    let delay = (grow.new_pod_delay).max(pod.policy.scale_up_delay.unwrap_or_default());
    let delay = match pod.placement {
        Placement::Unschedulable { .. } => delay,
        Placement::Nominated(_) => delay + BENEFIT_OF_THE_DOUBT,
        _ => return false,
    };
    pod.spec.scheduler.is_none()
        && !requests::consumes(pod, context)
        && (grow.allowed_schedulers.is_empty()
            || (grow.allowed_schedulers.iter()).any(|it| it == "default-scheduler"))
        && context.since(pod.created) > delay + context.faults.clock_error
}

/// A label that never comes cannot be told from a late one, until a node has had its time to start up.
fn may_get_label(group: &str, pod: &Pod, context: &Context<'_>) -> bool {
    let declared = &context.groups[group];
    let is_young = |at| at > context.origin && context.since(at) <= declared.startup_time;
    declared.promises_label_in_vain(pod)
        && (context.active(group)).any(|(it, _)| context.life(it).registered.is_some_and(is_young))
}

/// Whether nothing about the cluster as a whole forbids a purchase.
fn may_grow(context: &Context<'_>) -> bool {
    let mut nodes = context.scene.cluster().nodes.values();
    !context.config.dry_run
        && context.is_healthy()
        && (context.config.planner.grow.from_no_nodes || nodes.any(|node| node.ready))
}

/// How many more of the group's nodes the cluster's limits surely allow.
fn room_in_cluster(group: &str, context: &Context<'_>) -> u32 {
    let limits = &context.config.planner.limits;
    let largest = |group: &str, resource: &str| {
        let nodes = context.groups[group].all_nodes.iter();
        let amounts = nodes.map(|it| it.node.capacity.get(resource));
        amounts
            .max()
            .unwrap_or(Quantity::from_millis(i64::MAX >> 20))
    };
    let nodes = context.scene.cluster().nodes.values();
    let machines = nodes.filter(|it| {
        it.labels
            .value("type")
            .is_none_or(|it| it != "virtual-kubelet")
    });
    // Demand that AWS has long failed to fill is no node, and must not keep others from being one.
    let without_nodes: Vec<_> = (context.scene.groups.keys())
        .map(|name| {
            let launched = (context.scene.instances.iter()).filter(|(node, it)| {
                it.group == *name && it.leaving.is_none() && context.node(node).is_none()
            });
            let is_given_up = (context.ledger(name).short_since)
                .is_some_and(|at| context.since(at) > context.groups[name].arrival_deadline())
                && !context.is_delivering(name);
            let gap = if is_given_up { 0 } else { context.gap(name) };
            (name, launched.count() as i64 + i64::from(gap))
        })
        .filter(|(_, count)| *count > 0)
        .collect();
    let count = context.scene.cluster().nodes.len() as i64
        + without_nodes.iter().map(|(_, count)| count).sum::<i64>();
    let mut room = limits
        .max_nodes
        .map_or(i64::MAX, |max| i64::from(max) - count);
    // Limits count the advertised memory, which is more than a node's capacity.
    for (resource, most, percent) in [
        (keys::CPU, *limits.cores.end() as f64, 100.0),
        (
            keys::MEMORY,
            *limits.memory_gib.end() as f64 * f64::from(1 << 30),
            115.0,
        ),
    ] {
        let units = |amount: Quantity| amount.millis() as f64 * percent / 100_000.0;
        let present = machines.clone().map(|it| units(it.capacity.get(resource)));
        let coming = without_nodes.iter().map(|(name, count)| {
            match context.groups[name].all_nodes.is_empty() {
                true => units(largest(group, resource)) * 8.0 * *count as f64,
                false => units(largest(name, resource)) * *count as f64,
            }
        });
        let free = most - present.chain(coming).sum::<f64>();
        room = room.min((free / units(largest(group, resource))) as i64);
    }
    for limit in &context.config.planner_options.gpu_limits {
        let is_limited = |node: &Node| node.labels.value(ACCELERATOR) == Some(&limit.gpu_type);
        let gpus = |name: &str| match context
            .next_nodes(name)
            .iter()
            .any(|it| is_limited(&it.node))
        {
            true => {
                let pools = context
                    .next_nodes(name)
                    .iter()
                    .flat_map(|it| &it.details.pools);
                let published = pools.map(|it| it.devices.len() as i64);
                published.fold(largest(name, keys::NVIDIA_GPU).units(), i64::max)
            }
            false => 0,
        };
        let groups = context.scene.groups.iter();
        let all: i64 = groups
            .map(|(name, it)| gpus(name) * i64::from(it.desired))
            .sum();
        let most = i64::try_from(*limit.gpus.end()).unwrap_or(i64::MAX);
        room = room.min((most - all).checked_div(gpus(group)).unwrap_or(i64::MAX));
    }
    room.clamp(0, u32::MAX.into()) as u32
}

impl<'c> Candidate<'c> {
    fn new(name: &'c str, context: &'c Context<'_>) -> Option<Self> {
        let (declared, ledger) = (&context.groups[name], context.ledger(name));
        let (group, real) = (context.scene.groups.get(name)?, context.next_nodes(name));
        let max = declared.limits.map_or(group.max, |it| it.1.min(group.max));
        let room =
            max.saturating_sub(group.desired.max(context.filled(name))) / declared.heaviest.max(1);
        let nodes = || context.active(name).map(|(node, _)| context.node(node));
        let unready = nodes().flatten().filter(|node| !node.ready).count();
        if room == 0
            || real.is_empty()
            || !declared.discovered.unwrap_or(ledger.was_read)
            || context.scenario.unpredictable.iter().any(|it| it == name)
            || ledger.suspended.contains(&Process::Launch)
            || (declared.changed).is_some_and(|at| context.since(at) < BENEFIT_OF_THE_DOUBT / 2)
            || context.gap(name) > 0
            || nodes().any(|node| node.is_none_or(|node| !context.names_its_instance(node)))
            || !context.tolerates(unready, nodes().count())
            || !context.is_sound(name)
            || real.iter().any(|it| declared.may_declare_false_taint(it))
        {
            return None;
        }
        let room = room.min(room_in_cluster(name, context));
        let mut candidate = Self {
            name,
            room,
            nodes: (real.iter().map(|it| (it, declared.knowable(it, ledger)))).collect(),
            hold: Duration::ZERO,
            missed: None,
            misleads: false,
        };
        let mut misses = 0;
        for (node, instance) in (context.scene.instances.iter()).filter(|it| it.1.group == name) {
            let life = context.life(node);
            let is_miss = instance.launched > context.origin && !life.worked && !life.unwanted;
            if is_miss || life.hurt.is_some() {
                misses += 1;
                let hurt = life.hurt.map(|(_, at)| at);
                let last = [Some(instance.launched), life.registered, life.ended, hurt];
                candidate.missed = last.into_iter().fold(candidate.missed, Option::max);
                candidate.misleads |= hurt.is_some();
            }
        }
        candidate.hold = declared.arrival_deadline()
            + context.doubling_wait(misses)
            + context.faults.clock_error;
        (room > 0).then_some(candidate)
    }

    /// Whether the group's next node would hold the pod, and there has been time to try one.
    fn is_owed(
        &self,
        class: ClassId,
        pod: &Pod,
        simulation: &mut FitSimulation<'_>,
        context: &Context<'_>,
    ) -> bool {
        // The wait before a learned fact is tested again may begin only when a pod is held by it.
        let held_from = self.missed.map(|at| match self.misleads {
            true => at.max(pod.created),
            false => at,
        });
        if held_from.is_some_and(|at| context.since(at) < self.hold) {
            return false;
        }
        let is_patient = context.since(pod.created) > BENEFIT_OF_THE_DOUBT;
        let has_room_on_paper =
            (simulation.0.node_ids()).any(|node| simulation.0.fits(class, node));
        if has_room_on_paper && !is_patient {
            return false;
        }
        let is_tight = is_patient
            && pod.spec.requests.get(keys::EPHEMERAL_STORAGE).is_zero()
            && context.groups[self.name].has_stock_size()
            && (context.scene.pods()).all(|pod| pod.policy.role != PodRole::Mirror);
        let estimate = if is_tight {
            Estimate::Exact
        } else {
            Estimate::Careful
        };
        // For each zone, whether every type would fit there.
        let mut zones = BTreeMap::new();
        for (real, known) in &self.nodes {
            let fits = zones.entry(real.node.zone()).or_insert(true);
            *fits = *fits
                && simulation.would_fit(class, real, estimate)
                && simulation.would_fit(class, known, estimate);
        }
        zones.values().all(|fits| *fits) || self.owes_attempt(&zones, pod, context)
    }

    /// Where AWS picks the zone, an attempt is owed if it would reach one that fits within bounds,
    /// and again after the longest wait.
    fn owes_attempt(
        &self,
        zones: &BTreeMap<Option<&Name>, bool>,
        pod: &Pod,
        context: &Context<'_>,
    ) -> bool {
        let size = |zone: &Option<&Name>| {
            let instances = context.active(self.name);
            let here =
                instances.filter(|(_, it)| zone.is_some_and(|zone| *zone == it.zone.as_str()));
            here.count()
        };
        let misses = |target| {
            let others = zones.keys().filter(|zone| *zone != target);
            others
                .map(|zone| (size(target) + 1).saturating_sub(size(zone)))
                .sum::<usize>()
        };
        let cap = context.config.planner.grow.max_zone_misses.min(self.room) as usize;
        let longest = self.hold + context.doubling_wait(u32::MAX);
        let attempted = (context.ledger(self.name).purchased)
            .is_some_and(|at| at >= pod.created && context.since(at) < longest);
        !attempted && zones.iter().any(|(zone, fits)| *fits && misses(zone) < cap)
    }
}
