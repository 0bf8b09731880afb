//! Pods that fit a node in the simulation, and that their scheduler does not bind.
//!
//! It may know of storage capacity, an extender or a queue's quota. After a while it is believed: the
//! pods no longer keep nodes, and new ones are tried for them at doubling intervals.

use std::{collections::BTreeMap, time::Duration};

use plimsoll_model::{
    GroupId, Hindrance, Name, ObjectKey, Pod, Refusal, Test, Time, Unmodelled, WaitReason, keys,
};
use plimsoll_simulator::{ClassId, NodeId, Simulation};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{View, assignments::Progress, existing::Awaiting, pod_groups::PodGroupIndex};
use crate::{
    context::{Context, doubled},
    member,
    memory::Fingerprint,
    plan::GrowCause,
    state::{ClusterState, GroupState},
    writes::GroupWrites,
};

/// How long a pod may fit before its scheduler is believed. It retries at least this often.
const PATIENCE: Duration = Duration::from_mins(5);
/// The same while others like it have no node, as a gang is bound whole or not at all.
const GANG_PATIENCE: Duration = Duration::from_mins(20);
/// After this the pods are served in full once more, as no single node helps a gang.
const LIFETIME: Duration = Duration::from_hours(6);
/// How long a node that has turned Ready is given to be chosen.
const NEW: Duration = Duration::from_mins(2);
/// Long enough for the node of one trial to go before the next.
const FIRST_WAIT: Duration = Duration::from_mins(20);
/// How many trials in a row, for whatever pods, may be in vain before all must wait.
const FREE_TRIALS: u32 = 3;

#[derive(Default)]
pub(super) struct Unbound {
    pods: FxHashMap<ObjectKey, Fitting>,
    trials: BTreeMap<Fingerprint, Trials>,
    /// Trials since one last helped, and when the last was made.
    in_vain: (u32, Time),
    /// The maximum of each group that was full when pods that lacked room were given up on.
    full: BTreeMap<GroupId, u32>,
}

struct Fitting {
    /// Tells the pod from a later one of the same name.
    created: Time,
    node: Name,
    since: Time,
    believed: Option<Time>,
    /// Others like it had no node then.
    lacked_room: bool,
    /// Its class, once it has been looked at as unbound.
    class: Option<Fingerprint>,
}

#[derive(Clone, Copy)]
struct Trials {
    nodes: u32,
    in_vain: u32,
    next: Time,
}

impl Unbound {
    /// Forgets pods that no longer wait. One that a trial has helped earns its class a larger one.
    pub fn review(&mut self, ctx: &Context<'_>, state: &ClusterState<'_>) {
        // They may be a gang for which there was too little room.
        let is_raised =
            |it: &GroupState<'_>| self.full.get(&it.id).is_some_and(|max| it.max > *max);
        if state.groups.iter().any(is_raised) || self.pods.is_empty() {
            self.pods.retain(|_, it| !it.lacked_room);
            self.full.clear();
        }
        self.pods.retain(|key, fitting| {
            let pod = (ctx.cluster.pods.get(key)).filter(|pod| pod.created == fitting.created);
            let Some(node) = pod.and_then(|pod| pod.node()) else {
                return pod.is_some()
                    && fitting
                        .believed
                        .is_none_or(|since| !ctx.has_come(since + LIFETIME));
            };
            let is_young = (ctx.cluster.nodes.get(node))
                .is_some_and(|node| ctx.now < node.ready_changed + FIRST_WAIT);
            let trials = fitting.class.and_then(|class| self.trials.get_mut(&class));
            if let Some(trials) = trials.filter(|trials| is_young && trials.in_vain > 0) {
                *trials = Trials {
                    nodes: trials.nodes.saturating_mul(2),
                    in_vain: 0,
                    next: ctx.now,
                };
                self.in_vain.0 = 0;
            }
            false
        });
        let classes: FxHashSet<u32> = (self
            .pods
            .values()
            .filter_map(|fitting| Some(fitting.class?.0)))
        .collect();
        self.trials.retain(|class, _| classes.contains(&class.0));
    }

    /// The class to look for nodes with, and the pod's reason if the simulation is not to be believed.
    pub fn doubt(
        &self,
        sim: &mut Simulation<'_>,
        pod: &Pod,
        class: ClassId,
    ) -> (ClassId, Option<WaitReason>) {
        // A pool's nodes may each bring a volume of their own.
        if let Some(
            refusal @ Refusal::Unmodelled {
                what: Unmodelled::StaticBinding,
            },
        ) = sim.obstacle(class)
            && selects_a_pool(pod)
        {
            let stand_in = Pod {
                claims: Box::default(),
                ..pod.clone()
            };
            return (
                sim.classify(&stand_in),
                Some(WaitReason::NoNodeHelps { refusal }),
            );
        }
        let believed = self
            .pods
            .get(&pod.key)
            .filter(|fitting| fitting.believed.is_some());
        let node = believed.map(|fitting| fitting.node.clone());
        (class, node.map(|node| WaitReason::NotBound { node }))
    }

    /// How many nodes may be tried for unbound pods now.
    pub fn allowance(
        &self,
        view: View<'_, '_>,
        progress: &Progress,
        index: PodGroupIndex,
    ) -> Result<u32, Hindrance> {
        let pods = &view.pod_groups[index];
        if (progress.left[index] as usize) < pods.pods.len() {
            return Err(Hindrance::OnTrial);
        }
        let trials = self.trials.get(&pods.fingerprint(view.ctx.cluster));
        let for_all = (self.in_vain.0 >= FREE_TRIALS).then_some(self.in_vain.1 + FIRST_WAIT);
        match trials.map(|trials| trials.next).max(for_all) {
            Some(until) if !view.ctx.has_come(until) => Err(Hindrance::DidNotHelp { until }),
            _ => Ok((trials.filter(|trials| trials.in_vain == 0)).map_or(1, |trials| trials.nodes)),
        }
    }

    /// Notes which pods fit a usable node now, and for which this decision tries one.
    pub fn note(
        &mut self,
        view: View<'_, '_>,
        progress: &Progress,
        awaiting: &Awaiting,
        writes: &GroupWrites,
        sim: &Simulation<'_>,
    ) {
        let mut places = vec![Vec::new(); view.pod_groups.len()];
        for (place, assignment) in progress.assignments.iter().enumerate() {
            let is_usable = assignment.node.index() < view.ctx.cluster.nodes.len()
                && !view.state.not_yet_usable.contains(&assignment.node)
                && !awaiting.stopping.contains(&place);
            places[assignment.pod_group].push((assignment.node, assignment.count, is_usable));
        }
        let added: FxHashSet<NodeId> = (0..view.state.groups.len())
            .filter(|group| writes.can_grow(*group))
            .flat_map(|group| writes.added_nodes(group))
            .collect();
        let mut tried = false;
        for (index, places) in places.iter().enumerate() {
            let pods = &view.pod_groups[index];
            if pods.unbound.is_some() {
                let is_tried = places.iter().any(|(node, ..)| added.contains(node));
                self.note_unbound(view, index, is_tried);
                tried |= is_tried;
            } else if pods.cause == GrowCause::PendingPods {
                self.note_fitting(view, (index, progress.left[index] > 0), places, sim);
            }
        }
        if tried {
            self.in_vain = (self.in_vain.0.saturating_add(1), view.ctx.now);
        }
    }

    fn note_unbound(&mut self, view: View<'_, '_>, index: PodGroupIndex, is_tried: bool) {
        let (ctx, pods) = (view.ctx, &view.pod_groups[index]);
        let class = pods.fingerprint(ctx.cluster);
        for pod in &pods.pods {
            let fitting = self.pods.entry(pod.key.clone());
            fitting
                .or_insert_with(|| Fitting::new(pod, Name::default(), ctx.now))
                .class = Some(class);
        }
        if is_tried {
            self.count_trial(ctx, class);
        }
    }

    fn count_trial(&mut self, ctx: &Context<'_>, class: Fingerprint) {
        let earlier = self.trials.get(&class).copied();
        let in_vain = earlier.map_or(0, |trials| trials.in_vain);
        let trials = Trials {
            nodes: earlier
                .filter(|_| in_vain == 0)
                .map_or(1, |trials| trials.nodes),
            in_vain: in_vain.saturating_add(1),
            next: ctx.now + doubled(FIRST_WAIT, in_vain, ctx.settings.health.backoff_reset),
        };
        self.trials.insert(class, trials);
    }

    fn note_fitting(
        &mut self,
        view: View<'_, '_>,
        (index, some_unmet): (PodGroupIndex, bool),
        places: &[(NodeId, u32, bool)],
        sim: &Simulation<'_>,
    ) {
        let (ctx, pods) = (view.ctx, &view.pod_groups[index]);
        let all_usable = places.iter().all(|(.., is_usable)| *is_usable);
        let patience = if all_usable && !some_unmet {
            PATIENCE
        } else {
            GANG_PATIENCE
        };
        let mut nodes = (places.iter()).flat_map(|&(node, count, is_usable)| {
            std::iter::repeat_n(is_usable.then_some(node), count as usize)
        });
        let mut passed_over = None;
        for pod in &pods.pods {
            let Some(id) = nodes.next().flatten() else {
                if !self.pods.is_empty() {
                    self.pods.remove(&pod.key);
                }
                continue;
            };
            let node = sim.node(id);
            let fitting = (self.pods.entry(pod.key.clone()))
                .or_insert_with(|| Fitting::new(pod, node.name.clone(), ctx.now));
            if !ctx.has_come(fitting.since + patience) || is_new(view, sim, id) {
                continue;
            }
            let class = Fingerprint(!pods.fingerprint(ctx.cluster).0);
            (fitting.node, fitting.believed, fitting.class) =
                (node.name.clone(), Some(ctx.now), Some(class));
            ctx.wake_at(ctx.now + Duration::from_secs(1));
            fitting.lacked_room = some_unmet;
            let full = (view.state.groups.iter()).filter(|it| some_unmet && it.target >= it.max);
            self.full.extend(full.map(|it| (it.id.clone(), it.max)));
            passed_over = Some((node, class));
            // A node that came for the pod and stands empty was a trial already.
            if node.created > pod.created
                && member::is_empty(sim, id)
                && !self.trials.contains_key(&class)
            {
                self.count_trial(ctx, class);
            }
        }
        // The others would each keep that node in turn. A gang may only lack nodes that are failing to come.
        let is_failing = |it: &GroupState<'_>| it.closed.is_some() || !it.closed_zones.is_empty();
        if let Some((node, class)) = passed_over
            && all_usable
            && !view.state.groups.iter().any(is_failing)
        {
            let placed: u32 = places.iter().map(|(_, count, _)| count).sum();
            let others = pods.pods.iter().skip(placed as usize);
            for pod in others.filter(|it| ctx.now >= it.created + PATIENCE) {
                let fitting = Fitting {
                    believed: Some(ctx.now),
                    lacked_room: true,
                    class: Some(class),
                    ..Fitting::new(pod, node.name.clone(), ctx.now)
                };
                self.pods.insert(pod.key.clone(), fitting);
            }
        }
    }
}

impl Fitting {
    fn new(pod: &Pod, node: Name, now: Time) -> Self {
        Self {
            created: pod.created,
            node,
            since: now,
            believed: None,
            lacked_room: false,
            class: None,
        }
    }
}

/// Whether the scheduler has yet to have its say on this node.
pub(super) fn is_new(view: View<'_, '_>, sim: &Simulation<'_>, id: NodeId) -> bool {
    let node = sim.node(id);
    let is_young = view.ctx.now < node.created + view.ctx.settings.health.max_startup_time;
    is_young
        && (view.state.not_yet_usable.contains(&id) || !view.ctx.has_come(node.ready_changed + NEW))
}

/// Whether the pod asks for more of its node than a platform or a place.
fn selects_a_pool(pod: &Pod) -> bool {
    const GENERAL: [&str; 9] = [
        keys::OS,
        keys::BETA_OS,
        keys::ARCH,
        keys::BETA_ARCH,
        keys::ZONE,
        keys::BETA_ZONE,
        keys::REGION,
        keys::BETA_REGION,
        keys::HOSTNAME,
    ];
    let terms = pod
        .spec
        .node_affinity
        .iter()
        .flat_map(|affinity| &affinity.0);
    (pod.spec.node_selector.0.iter())
        .chain(terms.flat_map(|term| &term.labels.0))
        .any(|requirement| {
            matches!(requirement.test, Test::In(_) | Test::Exists)
                && !GENERAL.contains(&requirement.key.as_str())
        })
}
