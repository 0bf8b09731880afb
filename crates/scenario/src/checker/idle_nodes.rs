//! No empty or dead node stays for ever, unless a rule of the operator's keeps it.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use plimsoll_cluster::{Change, Object};
use plimsoll_fake_asg::{Chooser, Fact, spec::Process};
use plimsoll_model::{GoDuration, Name, Node, Pod, PodRole, Resources, SafeToEvict, Time, keys};
use plimsoll_planner::Headroom;

use super::{
    ACCELERATOR, Context, Findings, Invariant, NOT_FOR_EVER, Promise, ROUND, STRIKES,
    fit::FitSimulation, requests,
};
use crate::history::Event;

/// How long a pod that fits a node on paper may keep it.
const AWAITED: Duration = Duration::from_mins(25);

#[derive(Default)]
pub(super) struct IdleNodes {
    nodes: BTreeMap<Name, Idle>,
    /// When Plimsoll last terminated an instance or evicted a pod. Removals wait for one another.
    progressed: Time,
}

/// A node that no rule has kept at any look since `since`.
#[derive(Clone, Copy)]
struct Idle {
    since: Time,
    /// When a pod may last have been about to come to it.
    awaited: Time,
    accused: bool,
}

impl Invariant for IdleNodes {
    fn consider(&mut self, event: &Event, context: &Context<'_>, _: &mut Findings) {
        match event {
            Event::Evicted(_)
            | Event::Cloud(Fact::Terminating {
                chosen_by: Chooser::Client { .. },
                ..
            }) => self.progressed = context.now,
            // A pod may come and go between two looks.
            Event::Cluster(Change::Upsert(
                _,
                _,
                Object::Pod(pod) | Object::DetailedPod(pod, _),
            )) if pod.policy.role == PodRole::Workload => {
                if let Some(node) = pod.node() {
                    self.nodes.remove(node);
                }
            }
            _ => {}
        }
    }

    fn look(&mut self, context: &Context<'_>, findings: &mut Findings) -> bool {
        let earlier = std::mem::take(&mut self.nodes);
        if !may_shrink(context) {
            return false;
        }
        let mut nodes = idle_nodes(context);
        nodes.retain(|(node, group)| !is_kept(node, group, context));
        drop_reserved(&mut nodes, context);
        let newest_pods = newest_pods_for(&nodes, context);
        for (node, group) in nodes {
            let mut idle = earlier.get(&node.name).copied().unwrap_or(Idle {
                since: context.now,
                awaited: context.now,
                accused: false,
            });
            let is_fresh = |at: &Time| context.since(idle.since.max(*at)) < AWAITED;
            if newest_pods.get(&node.name).is_some_and(is_fresh) {
                idle.awaited = context.now;
            }
            if !idle.accused && context.now > self.deadline(node, group, idle.awaited, context) {
                let what = if node.ready { "empty" } else { "dead" };
                let message = format!(
                    "it has kept {} for {}, though it is {what} and no rule keeps it {NOT_FOR_EVER}",
                    node.name,
                    GoDuration(context.since(idle.since))
                );
                findings.accuse(context.now, (Promise::EveryWaitHasAReason, message));
                idle.accused = true;
            }
            self.nodes.insert(node.name.clone(), idle);
        }
        self.nodes.values().any(|it| !it.accused)
    }
}

impl IdleNodes {
    /// By when a node that has been idle since then must have gone, as things stand.
    fn deadline(&self, node: &Node, group: &str, since: Time, context: &Context<'_>) -> Time {
        let (shrink, declared) = (&context.config.planner.shrink, &context.groups[group]);
        let life = context.life(&node.name);
        let unneeded = (declared.duration("scaledownunneededtime")).unwrap_or(shrink.unneeded_time);
        let unready = (declared.duration("scaledownunreadytime")).unwrap_or(shrink.unready_time);
        let is_usable = context.unusable(group).all(|name| node.name != name);
        let timer = match is_usable && life.hurt.is_none() {
            true => unneeded,
            false => unneeded.max(unready),
        };
        let started = life.registered.unwrap_or(since) + declared.startup_time;
        let mut from = (since.max(started).max(self.progressed))
            .max(life.hurt.map_or(since, |(_, at)| at))
            .max(node.ready_changed);
        // A purchase puts off the removal only of nodes that could serve a pod.
        if node.ready && !node.cordoned {
            let pausing = (context.ledgers.iter())
                .filter(|(name, _)| *name == group || !shrink.delay_per_group);
            let purchased = pausing.filter_map(|(_, ledger)| ledger.purchased).max();
            from = from.max(purchased.map_or(from, |at| at + shrink.delay_after_add));
        }
        let retry = match life.removals {
            0 => Duration::ZERO,
            tries => shrink
                .recheck_timeout
                .max(ROUND)
                .saturating_mul(1 << tries.min(7)),
        };
        from + timer
            + retry
            + shrink.delay_after_delete.max(shrink.delay_after_failure)
            + shrink.delay_after_taint
            + shrink.load_balancer_drain_time
            + shrink.deletion_delay_timeout
            + context.config.planner.scan_interval
            + context.faults.clock_error
            + ROUND * STRIKES
    }
}

fn may_shrink(context: &Context<'_>) -> bool {
    let terminate = "autoscaling:TerminateInstanceInAutoScalingGroup";
    context.config.planner.shrink.enabled
        && !context.config.dry_run
        && !context.groups.account().denies(terminate)
        && context.is_at_work_for(ROUND)
        && context.is_healthy()
        && context.faults.slowing_calls(context.now - ROUND).is_none()
        && (context.faults.since(None, context.now)).all(|it| it.name != "denyActions")
}

/// The groups' nodes that have no pod to wait for or to move, and that are not kept by what their
/// DaemonSets request.
fn idle_nodes<'c>(context: &'c Context<'_>) -> Vec<(&'c Node, &'c str)> {
    let (settings, cluster) = (&context.config.planner, context.scene.cluster());
    let mut busy: BTreeSet<&Name> = (cluster.claims.values())
        .filter_map(|it| it.selected_node.as_ref().filter(|_| it.volume.is_none()))
        .collect();
    let mut requested = BTreeMap::<&Name, Resources>::new();
    for pod in context.scene.pods() {
        let Some(node) = pod.node() else { continue };
        let is_expendable = pod.spec.priority < settings.expendable_cutoff
            && matches!(pod.policy.safe_to_evict, None | Some(SafeToEvict::Yes));
        if pod.policy.role != PodRole::Workload {
            requested.entry(node).or_default().add(&pod.spec.requests);
        } else if !is_expendable && pod.deleted.is_none_or(|at| at > context.now) {
            busy.insert(node);
        }
    }
    let idle = cluster.nodes.values().filter(|it| !busy.contains(&it.name));
    let managed = idle.filter_map(|node| {
        let instance = context.scene.instances.get(node.name.as_str())?;
        let declared = &context.groups[&instance.group];
        let threshold = |name, flag| declared.option::<f64>(name).unwrap_or(flag);
        let shrink = &settings.shrink;
        let threshold = threshold(
            "scaledownutilizationthreshold",
            shrink.utilization_threshold,
        )
        .min(threshold(
            "scaledowngpuutilizationthreshold",
            shrink.gpu_utilization_threshold,
        ));
        let mut requests = requested
            .get(&node.name)
            .into_iter()
            .flat_map(|it| it.iter());
        let is_loaded = node.ready
            && requests.any(|(name, it)| it.share_of(node.allocatable.get(name)) >= threshold);
        (instance.leaving.is_none() && !is_loaded).then_some((node, instance.group.as_str()))
    });
    managed.collect()
}

/// Whether a flag, a tag, an annotation or a setting of the group keeps the node, or doubt about
/// which instance it runs on.
fn is_kept(node: &Node, group: &str, context: &Context<'_>) -> bool {
    let settings = &context.config.planner;
    let (declared, ledger) = (&context.groups[group], context.ledger(group));
    let (life, state) = (context.life(&node.name), &context.scene.groups[group]);
    let instance = &context.scene.instances[node.name.as_str()];
    let nodes = || context.scene.cluster().nodes.values();
    let is_usable = || context.unusable(group).all(|name| node.name != name);

    let at_minimum = || {
        let min = declared.limits.map_or(state.min, |it| it.0.max(state.min));
        let registered = (context.active(group)).filter(|(name, _)| {
            context
                .node(name)
                .is_some_and(|it| context.names_its_instance(it))
        });
        let registered: u32 = registered.map(|(_, it)| it.weight).sum();
        registered.min(state.desired) < min + instance.weight
    };
    let is_updating = |began| context.active(group).any(|(_, it)| it.launched <= began);
    let is_in_thin_zone = || {
        let count = |zone: &str| context.active(group).filter(|it| it.1.zone == zone).count();
        let zones = context.balanced_zones(group);
        let own = zones.get(&*instance.zone);
        (zones.iter()).any(|(zone, size)| Some(size) > own || count(zone) > count(&instance.zone))
    };
    let is_headroom = |it: &Headroom| match it {
        Headroom::Pods { .. } => true,
        Headroom::Nodes { count, group: of } => {
            let is_empty = |name: &str| context.work_on(name).next().is_none();
            let spares = context.active(group).filter(|(name, _)| {
                context
                    .node(name)
                    .is_some_and(|it| it.ready && !it.cordoned)
                    && is_empty(name)
            });
            of.as_str() == group && spares.count() <= *count as usize
        }
    };
    // Past the maximum, its going leaves a surplus for which AWS may terminate a lighter instance.
    let exposes_another = || {
        let filled: u32 = context.active(group).map(|(_, it)| it.weight).sum();
        let surplus = filled.saturating_sub(state.desired);
        let mut lighter = context.active(group).filter(|it| it.1.weight <= surplus);
        filled > declared.limits.map_or(state.max, |it| it.1.min(state.max))
            && instance.weight > surplus
            && lighter.any(|(name, _)| !context.life(name).protected)
            && (!context.config.cloud.aws.protect_during_withdrawal
                || (context.groups.account()).denies("autoscaling:SetInstanceProtection"))
    };
    let shares_its_id = |it: &Node| it.name != node.name && it.provider_id == node.provider_id;

    !declared.discovered.unwrap_or(ledger.was_read)
        || at_minimum()
        || node.scale_down_disabled
        || life.standby
        || life.protected && settings.shrink.honor_protection
        || ledger.suspended.contains(&Process::Terminate)
        || ledger.rollout.is_some_and(is_updating)
        || *settings.limits.cores.start() > 0
        || is_at_gpu_minimum(node, context)
        || *settings.limits.memory_gib.start() > 0
        || !settings.shrink.unready_enabled && (!is_usable() || life.hurt.is_some())
        || node.ready && (is_in_thin_zone() || exposes_another())
        || node.ready && !node.cordoned && settings.shrink.headroom.iter().any(is_headroom)
        // A group that is growing to reach a zone is not shrunk.
        || node.ready && declared.zones.len() > 1 && context.is_delivering(group)
        || !context.names_its_instance(node)
        || nodes().any(shares_its_id)
        || (context.faults.since(Some(group), context.now - ROUND)).any(|it| it.name == "omitGroup")
}

fn is_at_gpu_minimum(node: &Node, context: &Context<'_>) -> bool {
    context
        .config
        .planner_options
        .gpu_limits
        .iter()
        .any(|limit| {
            let is_of_type = |it: &&Node| it.labels.value(ACCELERATOR) == Some(&limit.gpu_type);
            let others = (context.scene.cluster().nodes.values()).filter(|it| it.name != node.name);
            let gpus = others
                .filter(is_of_type)
                .map(|it| it.capacity.get(keys::NVIDIA_GPU).units());
            is_of_type(&node) && gpus.sum::<i64>().unsigned_abs() < *limit.gpus.start()
        })
}

/// Leaves out the nodes that a ProvisioningRequest or a CapacityBuffer may be keeping: for each of
/// its pods, one that the pod fits.
fn drop_reserved(nodes: &mut Vec<(&Node, &str)>, context: &Context<'_>) {
    let pods = requests::awaited(context).chain(requests::buffered(context));
    let pods: Vec<Pod> = pods.cloned().collect();
    if pods.is_empty() {
        return;
    }
    let mut simulation = FitSimulation::knowing(context, &pods);
    for (class, _, mut left) in simulation.classes(pods.iter()) {
        nodes.retain(|(node, _)| {
            let id = simulation.0.node_id(&node.name);
            let is_reserved = left > 0 && id.is_some_and(|id| simulation.0.fits(class, id));
            left -= u32::from(is_reserved);
            !is_reserved
        });
    }
}

/// For each of these nodes that a pending or moving pod fits, when the last such pod came to need one.
fn newest_pods_for(nodes: &[(&Node, &str)], context: &Context<'_>) -> BTreeMap<Name, Time> {
    let is_moving = |name: &Name| {
        (context.node(name)).is_some_and(|it| it.taint(keys::TO_BE_DELETED_TAINT).is_some())
    };
    let pods = (context.scene.pods()).filter(|pod| {
        !nodes.is_empty() && context.matters(pod) && pod.node().is_none_or(is_moving)
    });
    let mut pods: Vec<_> = pods.collect();
    if pods.is_empty() {
        return BTreeMap::new();
    }
    let since = |pod: &Pod| pod.node().map_or(pod.created, |_| context.now);
    pods.sort_by_key(|pod| Reverse(since(pod)));
    let mut simulation = FitSimulation::new(context);
    let classes = simulation.classes(pods.into_iter());
    let newest = |(node, _): &(&Node, &str)| {
        let id = simulation.0.node_id(&node.name)?;
        let (_, pod, _) = classes.iter().find(|it| simulation.0.fits(it.0, id))?;
        Some((node.name.clone(), since(pod)))
    };
    nodes.iter().filter_map(newest).collect()
}
