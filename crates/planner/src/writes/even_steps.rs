//! Launches into named zones, in a group whose zones the cloud keeps level by terminating instances.
//!
//! Any write can be the last: the next may fail, or the leader may die. So each leaves the zones level.

use std::collections::BTreeMap;

use super::Addition;

/// Beyond this many writes, the cloud's own balancing is quicker and comes to nearly the same.
const MOST_STEPS: usize = 12;

/// The additions as writes in order. `counts` are the zones' sizes once all have been made.
pub(super) fn of(
    mut additions: BTreeMap<Option<usize>, Addition>,
    mut counts: Vec<u32>,
) -> Vec<(Option<usize>, Addition)> {
    let unnamed = additions.remove_entry(&None);
    let mut named: Vec<_> = (additions.into_iter())
        .filter_map(|(zone, addition)| Some((zone?, addition)))
        .collect();
    for (zone, addition) in &named {
        counts[*zone] -= addition.nodes.len() as u32;
    }
    let mut steps = Vec::new();
    while let Some((zone, left)) = (named.iter_mut())
        .filter(|(_, left)| !left.nodes.is_empty())
        .min_by_key(|(zone, _)| counts[*zone])
    {
        let others = (0..counts.len()).filter(|other| other != zone);
        let thinnest = others.map(|other| counts[other]).min().unwrap_or(u32::MAX);
        let room = thinnest.saturating_add(1).saturating_sub(counts[*zone]);
        let count = left.nodes.len().min(room.max(1) as usize);
        counts[*zone] += count as u32;
        let step = Addition {
            nodes: left.nodes.drain(..count).collect(),
            why: left.why.clone(),
            pods: std::mem::take(&mut left.pods),
            ..*left
        };
        steps.push((Some(*zone), step));
    }
    if steps.len() > MOST_STEPS {
        // The first still names its zone. If that is not permitted, the decision is made afresh.
        for (_, step) in steps.split_off(2) {
            steps[1].1.nodes.extend(step.nodes);
            steps[1].1.pods.extend(step.pods);
        }
        steps[1].0 = None;
    }
    unnamed.into_iter().chain(steps).collect()
}
