//! Finding other nodes for a node's pods.

use std::{cmp::Reverse, collections::BTreeSet, mem::discriminant, rc::Rc};

use plimsoll_model::{Effect, KeepReason, Node, Owner, Pod, Refusal, Taint, keys};
use plimsoll_simulator::{ClassId, NodeId, Simulation};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::scale_down::View;

/// What moving one pod costs in the work budget, in which one test of a node costs 1.
const MOVE_WORK: u64 = 8;
/// Among how many nodes [`Destinations::scatter`] chooses.
const SHORTLIST: usize = 32;
/// How many nodes are asked why they refuse a pod.
const REFUSAL_SAMPLE: usize = 16;

/// A pod that the simulation has put on a node where it is not.
#[derive(Clone, Copy)]
struct MovedPod<'a> {
    class: ClassId,
    /// `None` stands for headroom.
    pod: Option<&'a Pod>,
}

/// How far a class has looked. Nodes only fill up, so those before `next` need no second look,
/// except the ones in `revisit`, which refused while a simulation that may be undone had changed them.
#[derive(Clone, Default)]
struct Search {
    next: usize,
    revisit: SmallVec<[NodeId; 4]>,
}

/// It must be used with one simulation, and thrown away when that is rolled back.
#[derive(Clone)]
pub(crate) struct Destinations<'a> {
    /// The nodes that pods may move to. The fullest come first, as they are the likeliest to stay.
    order: Vec<NodeId>,
    open: Vec<bool>,
    moved_pods: FxHashMap<NodeId, Vec<MovedPod<'a>>>,
    searches: FxHashMap<ClassId, Search>,
    /// For each class, the nodes that took it, and how much of `order` there was to ask.
    shortlists: FxHashMap<ClassId, (Rc<[NodeId]>, usize)>,
    /// `ScaleUpResult::unsettled`, and the like among the pods for which room is held.
    pub unsettled: Rc<BTreeSet<Owner>>,
    removal_taint: Taint,
    cordon_taint: Option<Taint>,
    pub work: u64,
}

impl<'a> Destinations<'a> {
    /// Nodes that are `expected_to_go` are the last resort.
    pub(super) fn new(
        view: View<'_, 'a>,
        sim: &Simulation<'a>,
        expected_to_go: impl Fn(&Node) -> bool,
    ) -> Self {
        let View { ctx, state, up } = view;
        let mut order: Vec<NodeId> = ctx
            .cluster
            .nodes
            .values()
            .filter(|node| {
                node.ready
                    && node.deleted.is_none()
                    && node.taint(keys::TO_BE_DELETED_TAINT).is_none()
            })
            .filter_map(|node| sim.node_id(&node.name))
            .filter(|id| !state.not_yet_usable.contains(id))
            .collect();
        order.sort_by_cached_key(|&id| (expected_to_go(sim.node(id)), Reverse(fullness(sim, id))));
        let mut destinations = Self {
            order: Vec::new(),
            open: Vec::new(),
            moved_pods: FxHashMap::default(),
            searches: FxHashMap::default(),
            shortlists: FxHashMap::default(),
            unsettled: up.unsettled.clone(),
            removal_taint: Taint::new(keys::TO_BE_DELETED_TAINT, "", Effect::NoSchedule),
            cordon_taint: ctx
                .settings
                .shrink
                .cordon
                .then(|| Taint::new(keys::UNSCHEDULABLE_TAINT, "", Effect::NoSchedule)),
            work: 0,
        };
        order.into_iter().for_each(|id| destinations.offer(id));
        up.spare_nodes.iter().for_each(|&id| destinations.close(id));
        for placed in &up.headroom {
            let moved = MovedPod {
                class: placed.class,
                pod: None,
            };
            destinations
                .moved_pods
                .entry(placed.node)
                .or_default()
                .extend((0..placed.count).map(|_| moved));
        }
        destinations
    }

    /// Lets pods move to this node when no other has room.
    pub fn offer(&mut self, node: NodeId) {
        self.open
            .resize(self.open.len().max(node.index() + 1), false);
        self.open[node.index()] = true;
        self.order.push(node);
    }

    pub fn close(&mut self, node: NodeId) {
        if let Some(open) = self.open.get_mut(node.index()) {
            *open = false;
        }
    }

    pub fn has_moved_pods(&self, node: NodeId) -> bool {
        self.moved_pods
            .get(&node)
            .is_some_and(|moved_pods| !moved_pods.is_empty())
    }

    /// Holds room for a pod that is about to need it, if there is any.
    pub fn hold(&mut self, sim: &mut Simulation<'a>, pod: &'a Pod) {
        let class = sim.classify(pod);
        if let Some(destination) = self.find(sim, class, None, &[]) {
            sim.place(class, destination);
            if !(pod.spec.spread.is_empty() && pod.spec.affinity.is_empty()) {
                Rc::make_mut(&mut self.unsettled).extend(pod.policy.owner.clone());
            }
            self.moved_pods
                .entry(destination)
                .or_default()
                .push(MovedPod {
                    class,
                    pod: Some(pod),
                });
        }
    }

    /// Moves `pods`, and whatever was counting on the node, to other nodes, and leaves it present
    /// and tainted, as the scheduler will see it. On failure nothing changes.
    pub fn vacate(
        &mut self,
        sim: &mut Simulation<'a>,
        node: NodeId,
        pods: &[&'a Pod],
    ) -> Result<(), KeepReason> {
        self.vacate_by(sim, node, pods, |destinations, sim, class, changed| {
            destinations.find(sim, class, Some(node), changed)
        })
    }

    /// The same, but placing each pod on the emptiest node that takes it, as the scheduler tends to.
    /// That wastes room which [`Self::vacate`] counts on.
    pub fn scatter(
        &mut self,
        sim: &mut Simulation<'a>,
        node: NodeId,
        pods: &[&'a Pod],
    ) -> Result<(), KeepReason> {
        self.vacate_by(sim, node, pods, |destinations, sim, class, _| {
            let takers = destinations.takers(sim, class, Some(node));
            takers
                .into_iter()
                .min_by_key(|&destination| fullness(sim, destination))
        })
    }

    /// Notes which nodes take the pod now, so that many what-ifs from here need not each ask them all.
    pub fn shortlist(&mut self, sim: &mut Simulation<'a>, pod: &Pod) {
        let class = sim.classify(pod);
        if sim.is_independent(class) && !self.shortlists.contains_key(&class) {
            let mut takers = self.takers(sim, class, None);
            takers.reverse();
            self.shortlists
                .insert(class, (takers.into(), self.order.len()));
        }
    }

    /// Some of the emptiest nodes that take the class.
    fn takers(
        &mut self,
        sim: &Simulation<'a>,
        class: ClassId,
        source: Option<NodeId>,
    ) -> Vec<NodeId> {
        let (listed, asked) = self
            .shortlists
            .get(&class)
            .map_or((&[][..], 0), |(listed, asked)| (listed, *asked));
        let takes = |node: &NodeId| {
            self.work += 1;
            self.open[node.index()] && Some(*node) != source && sim.fits(class, *node)
        };
        listed
            .iter()
            .chain(&self.order[asked..])
            .rev()
            .copied()
            .filter(takes)
            .take(SHORTLIST)
            .collect()
    }

    fn vacate_by(
        &mut self,
        sim: &mut Simulation<'a>,
        node: NodeId,
        pods: &[&'a Pod],
        mut find: impl FnMut(&mut Self, &Simulation<'a>, ClassId, &[NodeId]) -> Option<NodeId>,
    ) -> Result<(), KeepReason> {
        let mut movers: Vec<_> = pods
            .iter()
            .map(|&pod| MovedPod {
                class: sim.classify(pod),
                pod: Some(pod),
            })
            .collect();
        movers.extend(self.moved_pods.get(&node).into_iter().flatten());
        self.work += MOVE_WORK * (1 + movers.len() as u64);

        let checkpoint = sim.checkpoint();
        for taint in self.cordon_taint.iter().chain([&self.removal_taint]) {
            sim.taint_node(node, taint.clone());
        }
        pods.iter().for_each(|pod| sim.evict(pod));
        movers[pods.len()..]
            .iter()
            .for_each(|moved| sim.unplace(moved.class, node));
        let mut found = Vec::with_capacity(movers.len());
        for (place, mover) in movers.iter().enumerate() {
            let obstacle = sim.obstacle(mover.class);
            let Some(destination) = obstacle
                .is_none()
                .then(|| find(self, sim, mover.class, &found))
                .flatten()
            else {
                let reason = match mover.pod {
                    Some(pod) if place < pods.len() => {
                        let refusal =
                            obstacle.or_else(|| self.usual_refusal(sim, mover.class, node));
                        KeepReason::NoRoom {
                            pod: pod.key.clone(),
                            refusal,
                        }
                    }
                    Some(_) => KeepReason::Awaited,
                    None => KeepReason::Headroom,
                };
                sim.rollback(checkpoint);
                return Err(reason);
            };
            sim.place(mover.class, destination);
            found.push(destination);
        }

        self.close(node);
        self.moved_pods.remove(&node);
        for (mover, destination) in movers.into_iter().zip(found) {
            self.moved_pods.entry(destination).or_default().push(mover);
        }
        Ok(())
    }

    /// The first node with room. `source` and `changed` are the nodes that the current simulation has touched.
    fn find(
        &mut self,
        sim: &Simulation<'a>,
        class: ClassId,
        source: Option<NodeId>,
        changed: &[NodeId],
    ) -> Option<NodeId> {
        let Self {
            order,
            open,
            searches,
            work,
            ..
        } = self;
        let search = searches.entry(class).or_default();
        let mut takes = |node: NodeId| {
            *work += 1;
            open[node.index()] && Some(node) != source && sim.fits(class, node)
        };
        if !sim.is_independent(class) {
            // Any placement can change any answer, so all that carries over is where to start.
            search.next = (search.next..order.len())
                .chain(0..search.next)
                .find(|&place| takes(order[place]))?;
            return Some(order[search.next]);
        }
        let in_trial = |node: NodeId| Some(node) == source || changed.contains(&node);
        if let Some(&node) = search.revisit.iter().find(|&&node| takes(node)) {
            return Some(node);
        }
        search.revisit.retain(|node| in_trial(*node));
        while let Some(&node) = order.get(search.next) {
            if takes(node) {
                return Some(node);
            }
            if in_trial(node) {
                search.revisit.push(node);
            }
            search.next += 1;
        }
        None
    }

    fn others(&self, node: NodeId) -> impl DoubleEndedIterator<Item = NodeId> + '_ {
        self.order
            .iter()
            .copied()
            .filter(move |&other| other != node && self.open[other.index()])
    }

    /// The kind of refusal that the emptiest nodes give most often.
    fn usual_refusal(
        &self,
        sim: &Simulation<'a>,
        class: ClassId,
        source: NodeId,
    ) -> Option<Refusal> {
        let refusals: Vec<_> = self
            .others(source)
            .rev()
            .take(REFUSAL_SAMPLE)
            .filter_map(|node| sim.refusal(class, node))
            .collect();
        let votes = |refusal: &&Refusal| {
            refusals
                .iter()
                .filter(|other| discriminant(*other) == discriminant(*refusal))
                .count()
        };
        refusals.iter().rev().max_by_key(votes).cloned()
    }
}

/// The requested shares of CPU and memory together, in millionths.
fn fullness(sim: &Simulation<'_>, node: NodeId) -> u32 {
    let (requested, allocatable) = (sim.requested(node), &sim.node(node).allocatable);
    ((requested.cpu().share_of(allocatable.cpu())
        + requested.memory().share_of(allocatable.memory()))
        * 1e6) as u32
}
