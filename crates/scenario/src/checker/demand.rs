//! What a purchase can be for, and what is already on its way.

use std::{collections::BTreeSet, time::Duration};

use plimsoll_model::{
    Node, ObjectKey, Placement, Pod, PodRole, PodSpec, Requirement, Time, Toleration, keys,
};
use plimsoll_planner::Headroom;

use super::{Context, due, fit::FitSimulation, groups::Hope, requests};

/// A Ready node that still lacks something may be judged soon after this.
const SURELY_STARTING: Duration = Duration::from_mins(2);

/// The pods that need a node, as far as Plimsoll can tell.
pub(super) struct Demand<'c> {
    /// Those that are pending, and those on nodes that are being drained.
    real: Vec<&'c Pod>,
    /// Those that were pending a moment ago, one for each place of headroom that is missing, and
    /// those of ProvisioningRequests and CapacityBuffers.
    pub extra: Vec<Pod>,
    /// Whether the room that is free now is what Plimsoll takes it to be.
    is_settled: bool,
}

impl<'c> Demand<'c> {
    /// `delay` is how far Plimsoll may trail the truth.
    pub fn new(context: &'c Context<'_>, delay: Duration) -> Self {
        let is_draining = |pod: &Pod| {
            let node = pod
                .node()
                .and_then(|it| context.scene.cluster().nodes.get(it));
            node.is_some_and(|node| node.taint(keys::TO_BE_DELETED_TAINT).is_some())
        };
        let real: Vec<_> = (context.scene.pods())
            .filter(|pod| context.matters(pod) && (pod.node().is_none() || is_draining(pod)))
            .collect();
        let relieved = (context.relieved.iter()).filter(|(at, _)| context.since(*at) <= delay);
        let mut demand = Self {
            is_settled: context.since(context.stirred) > delay
                && (real.iter())
                    .all(|pod| matches!(pod.placement, Placement::Unschedulable { .. })),
            real,
            extra: relieved.map(|(_, pod)| pod.clone()).collect(),
        };
        demand.add_headroom(context);
        let ahead = requests::unmet(context, delay).chain(requests::buffered(context));
        demand.extra.extend(ahead.cloned());
        demand
    }

    pub fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.real.iter().copied().chain(&self.extra)
    }

    fn add_headroom(&mut self, context: &Context<'_>) {
        let reservations = &context.config.planner.shrink.headroom;
        for headroom in reservations {
            let Headroom::Pods {
                count,
                requests,
                select,
                tolerate,
            } = headroom
            else {
                continue;
            };
            let tolerating = |key: &_| Toleration {
                key: Some(Clone::clone(key)),
                ..Toleration::default()
            };
            let spec = PodSpec {
                requests: requests.clone(),
                node_selector: (select.iter())
                    .map(|(key, value)| Requirement::equals(key.clone(), value.clone()))
                    .collect(),
                tolerations: tolerate.iter().map(tolerating).collect(),
                ..PodSpec::default()
            };
            let pod = Pod::new(ObjectKey::new("", "headroom"), spec);
            let mut missing = *count;
            // Several reservations compete for the same room, in an order that is Plimsoll's to choose.
            let mut booked = requests::awaited(context).chain(requests::buffered(context));
            if self.is_settled && reservations.len() == 1 && booked.next().is_none() {
                let mut simulation = FitSimulation::new(context);
                let class = simulation.0.classify(&pod);
                for id in simulation.0.node_ids() {
                    if is_open(simulation.0.node(id), context) {
                        missing -= simulation.0.fill(class, id, missing);
                    }
                }
            }
            (self.extra).extend(std::iter::repeat_n(pod, missing as usize));
        }
    }

    /// How many nodes the group may be bought for no pod: as spares, to reach its minimum, to
    /// level its zones before AWS does, or to replace nodes. `arriving` of its nodes are on their way.
    pub fn other_causes(&self, group: &str, arriving: u32, context: &Context<'_>) -> u32 {
        let (settings, declared) = (&context.config.planner, &context.groups[group]);
        let nodes = || {
            let nodes = context.active(group);
            nodes.filter_map(|(name, it)| Some((context.node(name)?, it.weight)))
        };
        let mut spares = wanted_spares(group, context);
        if spares > 0 {
            let ledger = context.ledger(group);
            let takers = (self.pods().chain(requests::awaited(context)))
                .filter(|pod| declared.hope_for(pod, ledger) > Hope::None);
            // One that is stopping still has its room.
            let takes_room = |pod: &Pod| {
                pod.policy.role == PodRole::Workload
                    && pod.spec.priority >= settings.expendable_cutoff
            };
            let is_spare = |(node, _): &(&Node, u32)| {
                self.is_settled
                    && is_open(node, context)
                    && !context.scene.pods_on(&node.name).any(takes_room)
            };
            let free = nodes().filter(is_spare).count() + arriving as usize;
            spares = spares.saturating_sub(free.saturating_sub(takers.count()) as u32);
        }

        let mut below_minimum = 0;
        if settings.grow.enforce_min_size {
            let own = context.scene.groups.get(group).map_or(0, |it| it.min);
            let held: u32 = nodes().map(|(_, weight)| weight).sum();
            let min = declared.limits.map_or(own, |(min, _)| min);
            below_minimum = min.saturating_sub(held + arriving);
        }

        let zones = context.balanced_zones(group);
        let fullest = zones.values().max().copied().unwrap_or(0);
        let uneven = zones.values().map(|it| (fullest - it).saturating_sub(1));
        // A node that comes as a spare replaces none.
        let unclaimed = arriving.saturating_sub(wanted_spares(group, context));
        spares + below_minimum + uneven.sum::<u32>() + due::nodes_allowed(group, unclaimed, context)
    }
}

/// How many empty nodes `--headroom` asks of the group.
pub(super) fn wanted_spares(group: &str, context: &Context<'_>) -> u32 {
    let wanted = (context.config.planner.shrink.headroom.iter()).map(|it| match it {
        Headroom::Nodes { count, group: of } if of.as_str() == group => *count,
        _ => 0,
    });
    wanted.sum()
}

/// Whether Plimsoll has no reason to doubt the node's free room.
fn is_open(node: &Node, context: &Context<'_>) -> bool {
    let life = context.life(&node.name);
    let instance = context.scene.instances.get(node.name.as_str());
    node.ready
        && !node.cordoned
        && node.taint(keys::TO_BE_DELETED_TAINT).is_none()
        && life.hurt.is_none()
        && instance.is_some_and(|it| {
            it.leaving.is_none()
                && !life.standby
                && context.unusable(&it.group).all(|name| node.name != name)
        })
}

/// One group's empty nodes that Plimsoll bought, and that it has no reason to give up on.
pub(super) struct Arriving<'c> {
    pub group: &'c str,
    pub nodes: u32,
    /// When the first and the last of them were bought.
    pub bought: (Time, Time),
}

pub(super) fn arriving<'c>(context: &'c Context<'_>) -> Vec<Arriving<'c>> {
    let bound: BTreeSet<_> = (context.scene.pods())
        .filter(|pod| context.matters(pod))
        .filter_map(|pod| Some(pod.node()?.as_str()))
        .collect();
    let of_group = |group: &'c String| {
        let (declared, ledger) = (&context.groups[group], context.ledger(group));
        ledger.purchased?;
        let deadline = declared.provision_time.min(declared.startup_time);
        let is_in_time = |at| context.since(at) + context.delay() < deadline;
        let orders = (ledger.orders.iter())
            .filter(|(at, _)| is_in_time(*at) && !context.is_gap_in_doubt(group))
            .map(|(at, units)| (*at, units / declared.heaviest.max(1)));
        let booting = context.unusable(group).filter_map(|node| {
            let life = context.life(node);
            let ordered = life.ordered?;
            // A launch after a failure counts once Plimsoll has been shown it.
            let is_known = !life.late && ledger.launch_failed < Some(ordered)
                || (life.read).is_some_and(|at| context.since(at) > context.delay());
            // A launch into a named zone is recorded before the purchase that it belongs to.
            let counts = ordered < context.now
                && is_in_time(ordered)
                && is_known
                && !bound.contains(node)
                && (life.first_ready).is_none_or(|at| context.since(at) < SURELY_STARTING);
            counts.then_some((ordered, 1))
        });
        let all: Vec<_> = orders.chain(booting).filter(|it| it.1 > 0).collect();
        let times = all.iter().map(|(at, _)| *at);
        Some(Arriving {
            group,
            nodes: all.iter().map(|(_, nodes)| nodes).sum(),
            bought: (times.clone().min()?, times.max()?),
        })
    };
    let mut all: Vec<_> = context.scene.groups.keys().filter_map(of_group).collect();
    // The scheduler fills those that have just become Ready before any other.
    let is_ready = |node| context.life(node).first_ready.is_some();
    all.sort_by_key(|it| !context.unusable(it.group).any(is_ready));
    all
}
