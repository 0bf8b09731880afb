//! Room that is kept free without placeholder pods.

use std::collections::BTreeSet;

use plimsoll_model::{ObjectKey, Placement, Pod, PodRole, PodSpec, Requirement, Time, Toleration};
use plimsoll_simulator::NodeId;

use super::{Headroom, departures::Departures, rules};
use crate::{
    GrowCause,
    account::Stage,
    round::{AccountIndex, Round},
};

/// One pending pod for each place that is to be kept free. They exist only in the simulation.
pub(super) fn pods(headroom: &[Headroom]) -> Vec<Pod> {
    let mut pods = Vec::new();
    for (index, headroom) in headroom.iter().enumerate() {
        let Headroom::Pods {
            count,
            requests,
            select,
            tolerate,
        } = headroom
        else {
            continue;
        };
        let spec = PodSpec {
            requests: requests.clone(),
            node_selector: select
                .iter()
                .map(|(key, value)| Requirement::equals(key.clone(), value.clone()))
                .collect(),
            tolerations: tolerate
                .iter()
                .map(|key| Toleration {
                    key: Some(key.clone()),
                    ..Toleration::default()
                })
                .collect(),
            ..PodSpec::default()
        };
        let mut pod = Pod::new(ObjectKey::new("", &format!("headroom-{}", index + 1)), spec);
        pod.placement = Placement::Unschedulable {
            since: Time::default(),
        };
        pods.extend(std::iter::repeat_n(pod, *count as usize));
    }
    pods
}

/// Buys what spare nodes each group lacks, and returns the real nodes that serve as spares.
pub(super) fn keep_spare_nodes(round: &mut Round<'_>, departures: &Departures) -> BTreeSet<NodeId> {
    let settings = round.settings;
    let mut spares = BTreeSet::new();
    for headroom in &settings.shrink.headroom {
        let Headroom::Nodes { count, group } = headroom else {
            continue;
        };
        let Some(index) = round.account_index(group) else {
            continue;
        };
        let wanted = *count as usize;
        let free: Vec<_> = free_nodes(round, index, departures)
            .filter(|node| !spares.contains(node))
            .take(wanted)
            .collect();
        let why = format!("to keep {count} spare");
        for _ in free.len()..wanted {
            if !round.healthy || round.room(index).is_err() {
                break;
            }
            let Some(node) = round.try_next_node(index) else {
                break;
            };
            round.buy(node, GrowCause::Headroom, &why);
            spares.insert(node.id);
        }
        spares.extend(free);
    }
    spares
}

/// The group's nodes that nothing uses or waits for: real ones first, then those on their way.
fn free_nodes<'r>(
    round: &'r Round<'_>,
    index: AccountIndex,
    departures: &'r Departures,
) -> impl Iterator<Item = NodeId> + 'r {
    let account = &round.accounts[index];
    let ready = account
        .members
        .iter()
        .filter(|member| member.stage == Stage::Ready)
        .filter_map(|member| member.node);
    let real = ready
        .filter(|(_, node)| !node.cordoned && !departures.contains(&node.name))
        .map(|(id, _)| id);
    real.chain(account.arriving.iter().copied())
        .chain(round.basket.nodes(index))
        .filter(|&node| is_unused(round, node))
}

/// Expendable pods do not count: they take any spare at once, and give way to any other pod.
fn is_unused(round: &Round<'_>, node: NodeId) -> bool {
    let needs_room =
        |pod: &&Pod| pod.policy.role == PodRole::Workload && !rules::is_expendable(pod, round);
    !round.awaited.contains(&node) && !round.sim.pods_on(node).iter().any(needs_room)
}
