//! Trying pods on nodes that do not exist.

use plimsoll_model::{Node, Pod, Quantity, keys};
use plimsoll_simulator::{ClassId, NodeId, Simulation};

use super::Context;
use crate::history::TemplateNode;

pub(super) struct FitSimulation<'c>(pub Simulation<'c>);

/// How much of a node to count on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Estimate {
    Exact,
    /// A little less than it has, as a careful prediction would say.
    Careful,
}

impl<'c> FitSimulation<'c> {
    pub fn new(context: &'c Context<'_>) -> Self {
        Self::knowing(context, &[])
    }

    /// `extra` are pods that the cluster does not have.
    pub fn knowing(context: &'c Context<'_>, extra: &[Pod]) -> Self {
        Self(Simulation::with_details(
            context.scene.cluster(),
            context.scene.details(),
            context.config.planner.expendable_cutoff,
            extra,
        ))
    }

    /// One pod of each class.
    pub fn classes<'p>(
        &mut self,
        pods: impl Iterator<Item = &'p Pod>,
    ) -> Vec<(ClassId, &'p Pod, u32)> {
        let mut classes: Vec<(ClassId, &Pod, u32)> = Vec::new();
        for pod in pods {
            let class = self.0.classify(pod);
            match classes.iter_mut().find(|(known, ..)| *known == class) {
                Some((.., count)) => *count += 1,
                None => classes.push((class, pod, 1)),
            }
        }
        classes
    }

    pub fn add(&mut self, template_node: &TemplateNode, estimate: Estimate) -> NodeId {
        let TemplateNode {
            node,
            drivers,
            details,
            ..
        } = template_node;
        match estimate {
            Estimate::Exact => self.0.add_detailed_node(node, drivers, details),
            Estimate::Careful => self
                .0
                .add_detailed_node(&diminished(node), drivers, details),
        }
    }

    /// Whether a pod would fit one more node of this kind.
    pub fn would_fit(
        &mut self,
        class: ClassId,
        template_node: &TemplateNode,
        estimate: Estimate,
    ) -> bool {
        let before = self.0.checkpoint();
        let node = self.add(template_node, estimate);
        let fits = self.0.fits(class, node);
        self.0.rollback(before);
        fits
    }

    /// Whether a pod would fit some of these kinds of node, and not all.
    pub fn fits_only_some(&mut self, class: ClassId, nodes: &[TemplateNode]) -> bool {
        let fitting = (nodes.iter()).filter(|it| self.would_fit(class, it, Estimate::Exact));
        (1..nodes.len()).contains(&fitting.count())
    }
}

/// A node with no more of anything than each of these has. `None` if there are none.
pub(super) fn least_of(nodes: &[TemplateNode]) -> Option<TemplateNode> {
    let mut least = nodes.first()?.clone();
    for (name, _) in nodes[0].node.allocatable.iter() {
        let amounts = nodes.iter().map(|it| it.node.allocatable.get(name));
        least.node.allocatable.set(name, amounts.min()?);
    }
    for driver in &mut least.drivers {
        let same = (nodes.iter().flat_map(|it| &it.drivers)).filter(|it| it.name == driver.name);
        driver.attach_limit = same.filter_map(|it| it.attach_limit).min();
    }
    Some(least)
}

fn diminished(node: &Node) -> Node {
    let mut node = node.clone();
    for (resource, percent) in [
        (keys::CPU, 97),
        (keys::MEMORY, 88),
        (keys::EPHEMERAL_STORAGE, 85),
    ] {
        let amount = node.allocatable.get(resource).millis() / 100 * percent;
        node.allocatable
            .set(&resource.into(), Quantity::from_millis(amount));
    }
    node
}
