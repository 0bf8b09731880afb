//! `--expander=cluster-cost`: what the cluster's pods would cost if all ran on one group's nodes.
//!
//! The smallest node that holds one pending pod leaves room that nothing else fits. The pods that
//! are here now stand for those that will come and go while the node lives.

use std::cmp::Reverse;

use plimsoll_model::{Node, Pod, PodRole, Resources, keys};

use super::{View, options::ExpansionOption};

/// In a larger cluster, every so many pods stand for the rest.
const MAX_PODS: usize = 1000;
/// A cluster's last node is half empty on average, which tells against large nodes in small clusters.
const SPARE_NODES: f64 = 0.5;

/// CPU, memory, accelerators and pod slots.
type Size = [i64; 4];

struct NodeType<'t> {
    node: &'t Node,
    /// What is left beside its DaemonSet pods.
    room: Size,
    price: f64,
}

/// One cost for each option. `None` if the pending pods each need a node of their own, or if a node
/// is paid for already, as the price for those pods alone then decides.
pub(super) fn of(view: View<'_, '_>, options: &[&ExpansionOption]) -> Option<Vec<Option<f64>>> {
    let served = options.iter().flat_map(|option| &option.assignments);
    let served: Vec<&Pod> = served
        .map(|it| view.pod_groups[it.pod_group].sample())
        .collect();
    let is_prepaid = |it: &&ExpansionOption| view.state.groups[it.group].prepaid(view.ctx) > 0;
    if served.iter().all(|pod| needs_own_node(pod)) || options.iter().any(is_prepaid) {
        return None;
    }
    let types: Vec<_> = options.iter().map(|it| node_type(view, it)).collect();
    // Plain pods must not justify a GPU node, nor pods with GPUs a plain one.
    let accelerated = served.iter().any(|pod| is_accelerated(pod));
    let mut pods: Vec<&Pod> = (view.ctx.cluster.pods.values().map(|pod| &**pod))
        .filter(|pod| pod.policy.role == PodRole::Workload && pod.deleted.is_none())
        .filter(|pod| !view.ctx.is_expendable(pod) && is_accelerated(pod) == accelerated)
        .collect();
    let step = pods.len().div_ceil(MAX_PODS).max(1);
    pods = pods.into_iter().step_by(step).collect();
    // A pod that a type cannot hold is charged what it costs on the type that suits it best.
    let cheapest = |pod: &Pod| {
        let costs = types.iter().flatten().filter_map(|it| it.cost_alone(pod));
        costs.reduce(f64::min)
    };
    let mut pods: Vec<(&Pod, f64)> = (pods.into_iter())
        .filter_map(|pod| Some((pod, cheapest(pod)?)))
        .collect();
    pods.sort_by_key(|(_, cost)| Reverse(*cost as u64));
    let cost = |it: &NodeType<'_>| it.cost(&pods) * step as f64 + it.price * SPARE_NODES;
    Some(types.iter().map(|it| it.as_ref().map(cost)).collect())
}

fn node_type<'t>(view: View<'t, '_>, option: &ExpansionOption) -> Option<NodeType<'t>> {
    let templates = &view.state.groups[option.group].templates;
    let node = &templates.zones.first()?.common.node;
    let mut room = size(&node.allocatable);
    room[3] = node.allocatable.get(keys::PODS).units();
    for daemons in view.ctx.cluster.daemon_sets.values() {
        if daemons.spec.selects(node) && daemons.spec.untolerated(&node.taints).is_none() {
            take(&mut room, size(&daemons.spec.requests));
        }
    }
    let price = templates.price?.0 as f64;
    Some(NodeType { node, room, price })
}

impl NodeType<'_> {
    /// The pod's share of a node that is full of pods like it.
    fn cost_alone(&self, pod: &Pod) -> Option<f64> {
        let needs = size(&pod.spec.requests).into_iter().zip(self.room);
        let copies = (needs
            .filter(|(need, _)| *need > 0)
            .map(|(need, room)| room / need))
        .min()?;
        let copies = if needs_own_node(pod) {
            copies.min(1)
        } else {
            copies
        };
        (copies > 0
            && pod.spec.selects(self.node)
            && pod.spec.untolerated(&self.node.taints).is_none())
        .then(|| self.price / copies as f64)
    }

    /// Packs the pods first-fit. Each comes with what it costs elsewhere.
    fn cost(&self, pods: &[(&Pod, f64)]) -> f64 {
        let (mut nodes, mut elsewhere) = (Vec::<(Size, bool)>::new(), 0.0);
        for (pod, cost) in pods {
            if self.cost_alone(pod).is_none() {
                elsewhere += cost;
                continue;
            }
            let (needs, is_alone) = (size(&pod.spec.requests), needs_own_node(pod));
            let fits = |(room, is_taken): &(Size, bool)| {
                !(is_alone && *is_taken) && room.iter().zip(needs).all(|(room, need)| need <= *room)
            };
            let place = nodes.iter().position(fits).unwrap_or_else(|| {
                nodes.push((self.room, false));
                nodes.len() - 1
            });
            take(&mut nodes[place].0, needs);
            nodes[place].1 |= is_alone;
        }
        nodes.len() as f64 * self.price + elsewhere
    }
}

fn size(resources: &Resources) -> Size {
    let accelerators = resources
        .iter()
        .filter(|(name, _)| keys::is_accelerator(name));
    let accelerators = accelerators.map(|(_, amount)| amount.millis()).max();
    [
        resources.cpu().millis(),
        resources.memory().millis(),
        accelerators.unwrap_or(0),
        1,
    ]
}

fn take(room: &mut Size, needs: Size) {
    (room.iter_mut().zip(needs)).for_each(|(room, need)| *room = room.saturating_sub(need));
}

fn is_accelerated(pod: &Pod) -> bool {
    size(&pod.spec.requests)[2] > 0
}

fn needs_own_node(pod: &Pod) -> bool {
    !pod.spec.host_ports.is_empty()
        || (pod.spec.anti_affinity.iter()).any(|term| term.topology_key == keys::HOSTNAME)
}
