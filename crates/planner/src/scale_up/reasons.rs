//! Says, for every pod, what it waits for.

use std::collections::BTreeMap;

use plimsoll_model::{ClusterLimit, Hindrance, WaitReason};
use plimsoll_simulator::{NodeId, Simulation};

use super::{
    View,
    assignments::Progress,
    existing::{Awaiting, Nominated},
    feasibility::{self, Feasibility, Verdict},
    options::Expanded,
    pod_groups::PodGroupIndex,
};
use crate::{
    plan::GrowCause,
    report::Reasons,
    state::{GroupIndex, Placed, ScaleUpResult},
    writes::GroupWrites,
};

/// Explains the pods that have a node, and notes in `up` where they are. Returns how many pods of
/// each pod group that was.
pub(super) fn for_assigned(
    view: View<'_, '_>,
    (progress, awaiting): (&Progress, &Awaiting),
    sim: &Simulation<'_>,
    writes: &mut GroupWrites,
    reasons: &mut Reasons,
    up: &mut ScaleUpResult,
) -> Vec<usize> {
    let View {
        state, pod_groups, ..
    } = view;
    // Each node's group, and whether this decision adds it.
    let mut coming = BTreeMap::<NodeId, (GroupIndex, bool)>::new();
    for (index, group) in state
        .groups
        .iter()
        .enumerate()
        .filter(|_| !pod_groups.is_empty())
    {
        let maturing = (group.members.iter())
            .filter_map(|member| Some(member.node?.0))
            .filter(|node| state.not_yet_usable.contains(node));
        let earlier = group.upcoming.iter().copied().chain(maturing);
        coming.extend(earlier.map(|node| (node, (index, false))));
        coming.extend(writes.added_nodes(index).map(|node| (node, (index, true))));
    }
    let mut explained = vec![0; pod_groups.len()];
    let mut next_pods = |index: PodGroupIndex, count: u32| {
        explained[index] += count as usize;
        &pod_groups[index].pods[explained[index] - count as usize..explained[index]]
    };
    let node_coming = |group: GroupIndex| WaitReason::NodeComing {
        group: state.groups[group].id.clone(),
    };
    for (place, assignment) in progress.assignments.iter().enumerate() {
        let (pod_group, node) = (&pod_groups[assignment.pod_group], assignment.node);
        let pods = next_pods(assignment.pod_group, assignment.count);
        if pod_group.cause == GrowCause::Headroom {
            up.headroom.push(Placed {
                class: pod_group.class,
                node,
                count: assignment.count,
            });
            continue;
        }
        up.awaited.insert(node);
        let reason = match coming.get(&node) {
            Some(&(group, true)) if !writes.can_grow(group) => WaitReason::Queued,
            Some(&(group, added)) => {
                if added {
                    writes.dedicate(group, node, pods.iter().map(|pod| pod.key.clone()));
                }
                node_coming(group)
            }
            None if let Some(reason) = &pod_group.unbound => reason.clone(),
            None if awaiting.stopping.contains(&place) => WaitReason::PodsStopping {
                node: sim.node(node).name.clone(),
            },
            None => WaitReason::FitsExistingNode {
                node: sim.node(node).name.clone(),
            },
        };
        pod_group.give(reasons, pods, reason);
    }
    for &Nominated {
        pod_group,
        group,
        count,
    } in &awaiting.nominated
    {
        pod_groups[pod_group].give(reasons, next_pods(pod_group, count), node_coming(group));
    }
    explained
}

/// What is to be said of pods that have no node.
pub(super) struct Unmet {
    pub reason: WaitReason,
    /// Something stands in the way of every group.
    pub stuck: bool,
    pub at_max_nodes: bool,
    /// The groups that should go on trying to launch for them.
    pub needs: Vec<GroupIndex>,
}

pub(super) fn for_unmet(
    view: View<'_, '_>,
    pod_group: PodGroupIndex,
    feasibility: &[Feasibility],
    expanded: &Expanded,
    writes: &GroupWrites,
    sim: &mut Simulation<'_>,
) -> Unmet {
    let verdict = |group: GroupIndex| feasibility[group].verdict(pod_group);
    let hindrances: Option<Vec<Hindrance>> = (0..feasibility.len())
        .map(|group| {
            let is_trial = feasibility[group].trial(pod_group).is_some();
            match verdict(group).filter(|_| !expanded.unfinished)? {
                _ if is_trial && writes.room(view.ctx, view.state, group).is_ok() => Some(
                    expanded
                        .stopped
                        .get(&group)
                        .cloned()
                        .unwrap_or(Hindrance::OnTrial),
                ),
                verdict => hindrance(view, (group, pod_group), verdict, expanded, writes, sim),
            }
        })
        .collect();
    let limits: Vec<ClusterLimit> = (hindrances.iter().flatten())
        .filter_map(|hindrance| match hindrance {
            Hindrance::ClusterLimit { limit } => Some(*limit),
            _ => None,
        })
        .collect();
    let would_fit = |group: &GroupIndex| {
        matches!(
            verdict(*group),
            Some(Verdict::Fits(_) | Verdict::Hindered(Hindrance::BackedOff { .. }))
        )
    };
    let ids = view.state.groups.iter().map(|group| group.id.clone());
    let stuck = hindrances.map(|hindrances| WaitReason::NoGroupHelps {
        groups: ids.zip(hindrances).collect(),
    });
    Unmet {
        stuck: stuck.is_some(),
        reason: (view.pod_groups[pod_group].unbound.clone())
            .or(view.state.scale_up_bar.clone())
            .or(stuck)
            .unwrap_or(WaitReason::Queued),
        at_max_nodes: limits.contains(&ClusterLimit::Nodes),
        // Failed capacity that is given back makes room under a cluster limit for a group that works.
        needs: (0..feasibility.len())
            .filter(|_| limits.is_empty())
            .filter(would_fit)
            .collect(),
    }
}

/// What stands in the group's way, or `None` if it only has to wait its turn.
fn hindrance(
    view: View<'_, '_>,
    (index, pod_group): (GroupIndex, PodGroupIndex),
    verdict: &Verdict,
    expanded: &Expanded,
    writes: &GroupWrites,
    sim: &mut Simulation<'_>,
) -> Option<Hindrance> {
    if let Verdict::Hindered(hindrance) = verdict {
        return Some(hindrance.clone());
    }
    if let Err(hindrance) = writes.room(view.ctx, view.state, index) {
        return Some(hindrance);
    }
    let group = &view.state.groups[index];
    let by_zone: Vec<_> = (group.templates.zones.iter())
        .flat_map(|zone| feasibility::probe(sim, &zone.common, view.pod_groups, &[pod_group]))
        .collect();
    let closed: Option<Vec<&Hindrance>> = (0..by_zone.len())
        .filter(|zone| by_zone[*zone].is_none())
        .map(|zone| group.zone_obstacle(zone))
        .collect();
    match (verdict, closed.as_deref()) {
        (Verdict::SomeTypes { .. }, _) | (_, None) => expanded.stopped.get(&index).cloned(),
        (_, Some([hindrance, ..])) => Some((*hindrance).clone()),
        (_, Some([])) => feasibility::most_telling(by_zone.iter().flatten())
            .map(|refusal| Hindrance::Unfit { refusal }),
    }
}
