//! The scheduler's filters.

use plimsoll_model::{Labels, NodeSelector, Preemption, Refusal, Requirement};

use crate::{
    ClassId, NodeId, Simulation,
    class::Class,
    simulation::NodeState,
    usage::{NodeUsage, ResourceId, ResourceTable},
};

/// What a failed filter yields: a [`Refusal`], or `()` on the hot path, where none is built.
pub(crate) trait FilterFailure: Sized {
    fn refuse(why: impl FnOnce() -> Refusal) -> Self;

    fn require(holds: bool, otherwise: impl FnOnce() -> Refusal) -> Result<(), Self> {
        if holds {
            Ok(())
        } else {
            Err(Self::refuse(otherwise))
        }
    }
}

impl FilterFailure for () {
    fn refuse(_: impl FnOnce() -> Refusal) {}
}

impl FilterFailure for Refusal {
    fn refuse(why: impl FnOnce() -> Refusal) -> Self {
        why()
    }
}

/// What is missing for the term that comes closest to matching.
pub(crate) fn first_unmet(selector: &NodeSelector, labels: &Labels) -> Option<Requirement> {
    let terms = selector.0.iter().map(|term| &term.labels);
    let closest = terms.min_by_key(|term| {
        term.0
            .iter()
            .filter(|wanted| !wanted.matches(labels))
            .count()
    })?;
    closest.first_unmet(labels).cloned()
}

/// One class of pod tried against one node.
pub(crate) struct FilterRun<'s> {
    simulation: &'s Simulation<'s>,
    class: &'s Class,
    id: NodeId,
    node: &'s NodeState<'s>,
}

type Filter<'s> = fn(&FilterRun<'s>) -> Result<(), Refusal>;

impl<'s> FilterRun<'s> {
    pub fn new(simulation: &'s Simulation<'s>, class: ClassId, id: NodeId) -> Self {
        Self {
            simulation,
            class: &simulation.classes[class.index()],
            id,
            node: &simulation.nodes[id.index()],
        }
    }

    /// Runs the filters that most often refuse first.
    pub fn passes(&self) -> Result<(), ()> {
        self.resources()?;
        self.spread()?;
        self.pod_affinity()?;
        self.obstacle()?;
        self.cordon()?;
        self.taints()?;
        self.node_affinity()?;
        self.host_ports()?;
        self.single_pod_claims()?;
        self.attach_limits()?;
        self.volume_rules()?;
        self.node_features()?;
        self.devices()
    }

    /// Runs the filters in the scheduler's order.
    pub fn refusals(self) -> impl Iterator<Item = Refusal> + 's {
        let filters: [Filter<'s>; 13] = [
            Self::obstacle,
            Self::cordon,
            Self::taints,
            Self::node_affinity,
            Self::host_ports,
            Self::resources,
            Self::single_pod_claims,
            Self::attach_limits,
            Self::volume_rules,
            Self::spread,
            Self::pod_affinity,
            Self::devices,
            Self::node_features,
        ];
        filters
            .into_iter()
            .filter_map(move |filter| filter(&self).err())
    }

    pub fn shortfalls(self) -> impl Iterator<Item = Refusal> + 's {
        (self.class.pod_usage.demand.iter())
            .filter_map(move |&(id, wanted)| self.resource(id, wanted.into()).err())
    }

    /// How many of these pods the node's free resources would hold.
    pub fn room(&self) -> u32 {
        let demand = self.class.pod_usage.demand.iter();
        let room = demand
            .map(|(id, wanted)| self.free(*id) / i128::from(*wanted))
            .min();
        room.unwrap_or(0).clamp(0, u32::MAX.into()) as u32
    }

    /// Expendable pods make way only for a pod that may preempt them.
    fn usages(&self) -> impl Iterator<Item = &'s NodeUsage> {
        let stays = self
            .node
            .expendable
            .as_deref()
            .filter(|_| self.class.spec.preemption == Preemption::Never);
        [&self.node.usage].into_iter().chain(stays)
    }

    fn free(&self, id: ResourceId) -> i128 {
        self.node.allocatable.get(id) - self.usages().map(|usage| usage.used.get(id)).sum::<i128>()
    }

    fn obstacle<V: FilterFailure>(&self) -> Result<(), V> {
        self.class
            .obstacle
            .as_ref()
            .map_or(Ok(()), |obstacle| Err(V::refuse(|| obstacle.clone())))
    }

    fn cordon<V: FilterFailure>(&self) -> Result<(), V> {
        let barred = self.node.info.node.cordoned
            && self.simulation.cordon.repels(&self.class.spec.tolerations);
        V::require(!barred, || Refusal::Cordoned)
    }

    fn taints<V: FilterFailure>(&self) -> Result<(), V> {
        let untolerated = self.class.spec.untolerated(&self.node.info.node.taints);
        untolerated.map_or(Ok(()), |taint| {
            Err(V::refuse(|| Refusal::Taint {
                taint: taint.clone(),
            }))
        })
    }

    fn node_affinity<V: FilterFailure>(&self) -> Result<(), V> {
        let (spec, node) = (&self.class.spec, &self.node.info.node);
        V::require(spec.selects(node), || {
            let by_selector = spec.node_selector.first_unmet(&node.labels).cloned();
            let unmet =
                by_selector.or_else(|| first_unmet(spec.node_affinity.as_ref()?, &node.labels));
            Refusal::NodeAffinity { unmet }
        })
    }

    fn host_ports<V: FilterFailure>(&self) -> Result<(), V> {
        self.class.pod_usage.ports.iter().try_for_each(|port| {
            V::require(!self.usages().any(|usage| usage.blocks(port)), || {
                Refusal::HostPort { port: *port }
            })
        })
    }

    fn resources<V: FilterFailure>(&self) -> Result<(), V> {
        (self.class.pod_usage.demand.iter())
            .try_for_each(|&(id, wanted)| self.resource(id, wanted.into()))
    }

    fn resource<V: FilterFailure>(&self, id: ResourceId, wanted: i128) -> Result<(), V> {
        let free = self.free(id);
        let is_for_devices = || {
            self.node.allocatable.get(id) == 0
                && self
                    .class
                    .devices
                    .serves(self.simulation.resources.name(id))
        };
        V::require(wanted <= free || is_for_devices(), || {
            Refusal::Insufficient {
                resource: self.simulation.resources.name(id).clone(),
                wanted: ResourceTable::quantity(id, wanted),
                free: ResourceTable::quantity(id, free),
            }
        })
    }

    fn single_pod_claims<V: FilterFailure>(&self) -> Result<(), V> {
        self.class
            .pod_usage
            .attachments
            .contested
            .iter()
            .try_for_each(|claim| {
                let holders = self
                    .simulation
                    .claim_holders
                    .get(claim)
                    .copied()
                    .unwrap_or(0);
                V::require(holders <= 0, || Refusal::ClaimInUse {
                    claim: claim.clone(),
                })
            })
    }

    fn attach_limits<V: FilterFailure>(&self) -> Result<(), V> {
        let volumes = &self.class.pod_usage.attachments.volumes;
        for driver in &self.node.info.missing_drivers {
            V::require(volumes.iter().all(|it| it.driver != *driver), || {
                Refusal::CsiDriverMissing {
                    driver: driver.clone(),
                }
            })?;
        }
        self.node
            .info
            .attach_limits()
            .iter()
            .try_for_each(|(driver, limit)| {
                let is_attached = |volume| self.usages().any(|usage| usage.has_shared(volume));
                let new = volumes
                    .iter()
                    .filter(|volume| {
                        volume.driver == *driver
                            && !volume.shared_as.as_ref().is_some_and(is_attached)
                    })
                    .count() as i64;
                let attached = || {
                    self.usages()
                        .map(|usage| usage.attached(driver))
                        .sum::<i64>()
                };
                V::require(new == 0 || attached() + new <= i64::from(*limit), || {
                    Refusal::AttachLimit {
                        driver: driver.clone(),
                        limit: *limit,
                    }
                })
            })
    }

    fn volume_rules<V: FilterFailure>(&self) -> Result<(), V> {
        self.class
            .volume_rules
            .iter()
            .try_for_each(|rule| rule.check(&self.node.info.node))
    }

    fn devices<V: FilterFailure>(&self) -> Result<(), V> {
        if self.class.devices.is_empty() {
            return Ok(());
        }
        (self
            .simulation
            .devices
            .check(&self.class.devices, &self.node.info.node))
        .map_err(|refusal| V::refuse(|| refusal))
    }

    fn node_features<V: FilterFailure>(&self) -> Result<(), V> {
        self.class.node_features.iter().try_for_each(|feature| {
            let is_declared = self
                .node
                .features
                .as_ref()
                .is_some_and(|it| it.contains(feature));
            V::require(is_declared, || Refusal::NodeFeature {
                feature: feature.clone(),
            })
        })
    }

    fn spread<V: FilterFailure>(&self) -> Result<(), V> {
        self.class.peer_rules.check_spread(
            &self.simulation.topology_counts,
            self.id,
            &self.node.info.node,
        )
    }

    fn pod_affinity<V: FilterFailure>(&self) -> Result<(), V> {
        self.class.peer_rules.check_affinity(
            &self.simulation.topology_counts,
            self.class.pod_usage.peer,
            self.id,
        )
    }
}
