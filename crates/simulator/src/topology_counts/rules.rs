//! Pod affinity and topology spread, as questions put to counters.

use plimsoll_model::{AffinityTerm, Name, Node, PodSpec, Refusal, Spread, Unmodelled};

use super::{CounterId, Matcher, PeerId, Subject, Topology, TopologyCounts};
use crate::{NodeId, filters::FilterFailure, simulation::NodeState};

#[derive(Default)]
pub(crate) struct PeerRules {
    affinity: Vec<CounterId>,
    /// The pod matches all its own affinity terms, so it may be the first of its kind.
    self_affine: bool,
    anti_affinity: Vec<CounterId>,
    spread: Vec<SpreadRule>,
}

struct SpreadRule {
    counter: CounterId,
    /// How far above the minimum a domain may already be.
    slack: i64,
    min_domains: usize,
}

impl TopologyCounts<'_> {
    pub fn rules(
        &mut self,
        peer: PeerId,
        spec: &PodSpec,
        nodes: &[NodeState<'_>],
    ) -> Result<PeerRules, Unmodelled> {
        if !self.selected.covers(spec) {
            return Err(Unmodelled::Field(
                "a selector that was not declared to the simulation".into(),
            ));
        }
        let mut namespace_selectors = spec
            .affinity
            .iter()
            .chain(&spec.anti_affinity)
            .filter_map(|term| term.namespace_selector.as_ref());
        if !namespace_selectors.all(|selector| self.namespaces.can_judge(selector)) {
            return Err(Unmodelled::NamespaceLabels);
        }
        let own = match self.widens_own_terms {
            true => Matcher::of_own_term,
            false => Matcher::of_term,
        };
        // A pod satisfies an affinity term only if it matches all of them.
        let wanted = Subject::Matching(spec.affinity.iter().map(own).collect());
        let self_affine = wanted.includes(&self.peers[peer.0 as usize], self.namespaces);
        let mut count = |subject, term: &AffinityTerm| {
            self.counter(subject, Topology::of_every_node(&term.topology_key), nodes)
        };
        let avoided = |term| Subject::Matching([own(term)].into());
        Ok(PeerRules {
            affinity: spec
                .affinity
                .iter()
                .map(|term| count(wanted.clone(), term))
                .collect(),
            self_affine,
            anti_affinity: spec
                .anti_affinity
                .iter()
                .map(|term| count(avoided(term), term))
                .collect(),
            spread: spec
                .spread
                .iter()
                .map(|spread| self.spread_rule(peer, spec, spread, nodes))
                .collect(),
        })
    }

    fn spread_rule(
        &mut self,
        peer: PeerId,
        spec: &PodSpec,
        spread: &Spread,
        nodes: &[NodeState<'_>],
    ) -> SpreadRule {
        let peer = &self.peers[peer.0 as usize];
        let counts_itself = spread
            .selector
            .as_ref()
            .is_some_and(|selector| selector.matches(&peer.labels));
        let matcher = Matcher {
            // Here, unlike elsewhere, an empty selector counts no other pod.
            selector: spread
                .selector
                .clone()
                .filter(|selector| !selector.0.is_empty()),
            namespaces: [peer.namespace.clone()].into(),
            namespace_selector: None,
        };
        SpreadRule {
            counter: self.counter(
                Subject::Spreading(matcher),
                Topology::of_spread(spec, spread),
                nodes,
            ),
            slack: i64::from(spread.max_skew) - i64::from(counts_itself),
            min_domains: spread.min_domains as usize,
        }
    }

    /// The pods counted in `node`'s domain, if it is in one.
    fn beside(&self, counter: CounterId, node: NodeId) -> Option<i64> {
        let counter = &self.counters[counter.0 as usize];
        Some(
            counter
                .counts
                .get(self.partitions[counter.partition].domain(node)?),
        )
    }

    fn key(&self, counter: CounterId) -> &Name {
        &self.partitions[self.counters[counter.0 as usize].partition]
            .topology
            .key
    }

    fn minimum(&self, rule: &SpreadRule) -> i64 {
        let counter = &self.counters[rule.counter.0 as usize];
        let domain_count = self.partitions[counter.partition].domain_count();
        if domain_count < rule.min_domains {
            0
        } else {
            counter.counts.minimum(domain_count)
        }
    }
}

impl PeerRules {
    pub fn check_spread<V: FilterFailure>(
        &self,
        topology_counts: &TopologyCounts<'_>,
        id: NodeId,
        node: &Node,
    ) -> Result<(), V> {
        self.spread.iter().try_for_each(|rule| {
            let key = || topology_counts.key(rule.counter);
            match topology_counts.beside(rule.counter, id) {
                Some(count) => {
                    V::require(count - topology_counts.minimum(rule) <= rule.slack, || {
                        Refusal::Spread {
                            topology_key: key().clone(),
                        }
                    })
                }
                // A node that is left out for any other reason fails another filter.
                None => V::require(node.labels.get(key()).is_some(), || {
                    Refusal::SpreadLabelMissing {
                        topology_key: key().clone(),
                    }
                }),
            }
        })
    }

    pub fn check_affinity<V: FilterFailure>(
        &self,
        topology_counts: &TopologyCounts<'_>,
        peer: PeerId,
        node: NodeId,
    ) -> Result<(), V> {
        let key = |counter| topology_counts.key(counter).clone();
        let is_first = || {
            self.self_affine
                && self.affinity.iter().all(|counter| {
                    topology_counts.counters[counter.0 as usize]
                        .counts
                        .is_empty()
                })
        };
        for &counter in &self.affinity {
            let met = topology_counts
                .beside(counter, node)
                .is_some_and(|count| count > 0 || is_first());
            V::require(met, || Refusal::PodAffinity {
                topology_key: key(counter),
            })?;
        }
        let is_clear = |counter| {
            topology_counts
                .beside(counter, node)
                .is_none_or(|count| count <= 0)
        };
        for &counter in &self.anti_affinity {
            V::require(is_clear(counter), || Refusal::PodAntiAffinity {
                topology_key: key(counter),
            })?;
        }
        for &counter in &topology_counts.peers[peer.0 as usize].anti_affinity_counters {
            V::require(is_clear(counter), || Refusal::ExistingAntiAffinity {
                topology_key: key(counter),
            })?;
        }
        Ok(())
    }
}
