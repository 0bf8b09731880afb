//! Who is where: the counters behind pod affinity and topology spread.
//!
//! Pods that no selector can tell apart are one *peer*. A counter is made when a class first needs
//! it, from the placements of the peers it matches, and from then on follows every new one.

mod matcher;
mod partition;
mod rules;
mod selected;

use std::mem::take;

use plimsoll_model::{Cluster, Interned, Labels, Name, Node, Pod, PodSpec};
use rustc_hash::FxHashMap;

pub(crate) use self::rules::PeerRules;
use self::selected::Selected;
use self::{
    matcher::{Anchor, Matcher, Namespaces},
    partition::{Counts, Domains, Partition, Topology},
    selected::SelectedLabel,
};
use crate::{NodeId, simulation::NodeState};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct PeerId(u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct CounterId(u32);

/// A terminating pod still attracts and repels, but spread no longer counts it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Lifecycle {
    Running,
    Terminating,
}

#[derive(PartialEq, Eq, Hash)]
struct PeerKey {
    namespace: Name,
    labels: Vec<SelectedLabel>,
    lifecycle: Lifecycle,
    /// The counters of its own anti-affinity terms.
    carries: Vec<CounterId>,
}

struct Peer {
    namespace: Name,
    /// The labels of the first such pod, which stand for all.
    labels: Labels,
    lifecycle: Lifecycle,
    /// Every arrival and departure that has not been undone, in order.
    placements: Vec<(NodeId, i32)>,
    counted_by: Vec<CounterId>,
    /// The counters of other pods' anti-affinity terms that match this peer.
    anti_affinity_counters: Vec<CounterId>,
}

/// Which pods a counter counts.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Subject {
    /// Those that match all of these.
    Matching(Box<[Matcher]>),
    /// Those that match and are not terminating.
    Spreading(Matcher),
    /// Those that carry an anti-affinity term against the pods that match.
    AntiAffinity(Matcher),
}

impl Subject {
    fn matchers(&self) -> &[Matcher] {
        match self {
            Self::Matching(matchers) => matchers,
            Self::Spreading(matcher) | Self::AntiAffinity(matcher) => std::slice::from_ref(matcher),
        }
    }

    fn includes(&self, peer: &Peer, namespaces: Namespaces<'_>) -> bool {
        !matches!(
            (self, peer.lifecycle),
            (Self::Spreading(_), Lifecycle::Terminating)
        ) && self
            .matchers()
            .iter()
            .all(|matcher| matcher.matches(&peer.namespace, &peer.labels, namespaces))
    }
}

struct Counter {
    subject: Subject,
    partition: usize,
    counts: Counts,
}

#[derive(Default)]
struct Anchored {
    peers: Vec<PeerId>,
    counters: Vec<CounterId>,
}

/// The pod last asked about. Siblings come in runs, so this answers most questions.
struct LastPod {
    namespace: Name,
    labels: Labels,
    spec: Interned<PodSpec>,
    lifecycle: Lifecycle,
    peer: PeerId,
}

pub(crate) struct TopologyCounts<'c> {
    selected: Selected,
    namespaces: Namespaces<'c>,
    /// See [`Matcher::of_own_term`].
    widens_own_terms: bool,
    peers: Vec<Peer>,
    peer_ids: FxHashMap<PeerKey, PeerId>,
    last_pod: Option<LastPod>,
    counters: Vec<Counter>,
    counter_ids: FxHashMap<(Subject, usize), CounterId>,
    partitions: Vec<Partition>,
    partition_ids: FxHashMap<Topology, usize>,
    domains: Domains,
    anchored: FxHashMap<Anchor, Anchored>,
    /// The peers' placements again, by node.
    placements_by_node: Vec<Vec<(PeerId, i32)>>,
}

impl<'c> TopologyCounts<'c> {
    pub fn new(cluster: &'c Cluster, widens_own_terms: bool) -> Self {
        Self {
            selected: Selected::default(),
            namespaces: Namespaces(cluster.namespaces.as_ref()),
            widens_own_terms,
            peers: Vec::new(),
            peer_ids: FxHashMap::default(),
            last_pod: None,
            counters: Vec::new(),
            counter_ids: FxHashMap::default(),
            partitions: Vec::new(),
            partition_ids: FxHashMap::default(),
            domains: Domains::default(),
            anchored: FxHashMap::default(),
            placements_by_node: Vec::new(),
        }
    }

    /// Must come before the first call of [`Self::peer`].
    pub fn declare(&mut self, spec: &PodSpec) {
        self.selected.add(spec);
    }

    pub fn peer(&mut self, pod: &Pod, lifecycle: Lifecycle, nodes: &[NodeState<'_>]) -> PeerId {
        let namespace = &pod.key.namespace;
        if let Some(last) = &self.last_pod
            && (&last.namespace, &last.spec, last.lifecycle) == (namespace, &pod.spec, lifecycle)
            && self.selected.sees_alike(&last.labels, &pod.labels)
        {
            return last.peer;
        }
        let carries = pod.spec.anti_affinity.iter().map(|term| {
            let topology = Topology::of_every_node(&term.topology_key);
            self.counter(
                Subject::AntiAffinity(Matcher::of_term(term)),
                topology,
                nodes,
            )
        });
        let key = PeerKey {
            carries: carries.collect(),
            namespace: namespace.clone(),
            labels: self.selected.project(&pod.labels),
            lifecycle,
        };
        let peer = self
            .peer_ids
            .get(&key)
            .copied()
            .unwrap_or_else(|| self.new_peer(key, &pod.labels));
        self.last_pod = Some(LastPod {
            namespace: namespace.clone(),
            labels: pod.labels.clone(),
            spec: pod.spec.clone(),
            lifecycle,
            peer,
        });
        peer
    }

    fn new_peer(&mut self, key: PeerKey, labels: &Labels) -> PeerId {
        let id = PeerId(self.peers.len() as u32);
        self.peers.push(Peer {
            namespace: key.namespace.clone(),
            labels: labels.clone(),
            lifecycle: key.lifecycle,
            placements: Vec::new(),
            counted_by: key.carries.clone(),
            anti_affinity_counters: Vec::new(),
        });
        let by_label = key
            .labels
            .iter()
            .filter_map(|(key, value)| Some(Anchor::Label(key.clone(), value.clone()?)));
        for anchor in by_label.chain([Anchor::Namespace(key.namespace.clone()), Anchor::Anything]) {
            let anchored = self.anchored.entry(anchor).or_default();
            anchored.peers.push(id);
            for counter in anchored.counters.clone() {
                self.link(id, counter);
            }
        }
        self.peer_ids.insert(key, id);
        id
    }

    fn counter(
        &mut self,
        subject: Subject,
        topology: Topology,
        nodes: &[NodeState<'_>],
    ) -> CounterId {
        let key = (subject, self.partition(topology, nodes));
        if let Some(id) = self.counter_ids.get(&key) {
            return *id;
        }
        let (subject, partition) = key.clone();
        let id = CounterId(self.counters.len() as u32);
        self.counter_ids.insert(key, id);
        let anchors = self.rarest_anchors(&subject);
        let counts = match subject {
            Subject::Spreading(_) => Counts::with_minimum(),
            _ => Counts::default(),
        };
        self.counters.push(Counter {
            subject,
            partition,
            counts,
        });
        for anchor in anchors {
            let anchored = self.anchored.entry(anchor).or_default();
            anchored.counters.push(id);
            for peer in anchored.peers.clone() {
                self.link(peer, id);
            }
        }
        id
    }

    fn rarest_anchors(&self, subject: &Subject) -> Vec<Anchor> {
        let crowd = |anchors: &Vec<Anchor>| -> usize {
            let anchored = anchors
                .iter()
                .filter_map(|anchor| self.anchored.get(anchor));
            anchored
                .map(|anchored| anchored.peers.len() + anchored.counters.len())
                .sum()
        };
        subject
            .matchers()
            .iter()
            .flat_map(Matcher::anchor_sets)
            .min_by_key(crowd)
            .unwrap_or_default()
    }

    fn link(&mut self, peer: PeerId, id: CounterId) {
        let (peer, counter) = (
            &mut self.peers[peer.0 as usize],
            &mut self.counters[id.0 as usize],
        );
        if !counter.subject.includes(peer, self.namespaces) {
            return;
        }
        if let Subject::AntiAffinity(_) = counter.subject {
            peer.anti_affinity_counters.push(id);
            return;
        }
        peer.counted_by.push(id);
        for &(node, count) in &peer.placements {
            if let Some(domain) = self.partitions[counter.partition].domain(node) {
                counter.counts.add(domain, count.into());
            }
        }
    }

    fn partition(&mut self, topology: Topology, nodes: &[NodeState<'_>]) -> usize {
        *self
            .partition_ids
            .entry(topology)
            .or_insert_with_key(|topology| {
                let mut partition = Partition::new(topology.clone());
                for (index, state) in nodes.iter().enumerate() {
                    partition.join(NodeId(index as u32), &state.info.node, &mut self.domains);
                }
                self.partitions.push(partition);
                self.partitions.len() - 1
            })
    }

    /// Notes that `count` pods came to `node`, or left it if negative.
    pub fn record(&mut self, peer: PeerId, node: NodeId, count: i32) {
        self.peers[peer.0 as usize].placements.push((node, count));
        self.placements_by_node[node.index()].push((peer, count));
        self.count(peer, node, count);
    }

    /// Records one pod for each of these, as if before all that has been recorded so far.
    pub fn record_earlier(&mut self, placements: Vec<(PeerId, NodeId)>) {
        let by_peer: Vec<_> = (self.peers.iter_mut().map(|it| take(&mut it.placements))).collect();
        let by_node: Vec<_> = self.placements_by_node.iter_mut().map(take).collect();
        for (peer, node) in placements {
            self.record(peer, node, 1);
        }
        (self.peers.iter_mut().zip(by_peer)).for_each(|(it, later)| it.placements.extend(later));
        (self.placements_by_node.iter_mut().zip(by_node)).for_each(|(it, later)| it.extend(later));
    }

    /// Takes back the latest [`Self::record`], which was about `node`.
    pub fn retract(&mut self, node: NodeId) {
        if let Some((peer, count)) = self.placements_by_node[node.index()].pop() {
            self.peers[peer.0 as usize].placements.pop();
            self.count(peer, node, -count);
        }
    }

    fn count(&mut self, peer: PeerId, node: NodeId, more: i32) {
        for id in &self.peers[peer.0 as usize].counted_by {
            let counter = &mut self.counters[id.0 as usize];
            if let Some(domain) = self.partitions[counter.partition].domain(node) {
                counter.counts.add(domain, more.into());
            }
        }
    }

    /// Puts a node, with any pods it had when it left, into the domains that it belongs to.
    pub fn join(&mut self, id: NodeId, node: &Node) {
        if self.placements_by_node.len() <= id.index() {
            self.placements_by_node
                .resize_with(id.index() + 1, Vec::new);
        }
        for partition in &mut self.partitions {
            partition.join(id, node, &mut self.domains);
        }
        self.count_pods_on(id, 1);
    }

    pub fn leave(&mut self, id: NodeId) {
        self.count_pods_on(id, -1);
        for partition in &mut self.partitions {
            partition.leave(id);
        }
    }

    fn count_pods_on(&mut self, node: NodeId, sign: i32) {
        for index in 0..self.placements_by_node[node.index()].len() {
            let (peer, count) = self.placements_by_node[node.index()][index];
            self.count(peer, node, sign * count);
        }
    }
}
