//! `--set-pod-deletion-cost`: having every ReplicaSet that scales in take its pods from the same nodes.
//!
//! Left alone, each thins all nodes alike, and only evictions then free one. A pod's cost follows from
//! its node's age, which never changes, so it is written once.

use std::cmp::Reverse;

use plimsoll_model::{Node, OwnerKind, Pod, PodEdit, Uid};
use rustc_hash::FxHashSet;

use super::{Scan, View};

/// Each takes two calls, which drains must not have to wait for.
const EDITS_PER_SCAN: usize = 10;

#[derive(Default)]
pub(super) struct DeletionCosts {
    sent: FxHashSet<Uid>,
}

impl DeletionCosts {
    pub fn publish(&mut self, view: View<'_, '_>, scan: &mut Scan<'_, '_>) {
        let ctx = view.ctx;
        if !ctx.options.set_pod_deletion_cost {
            return;
        }
        let is_replica = |pod: &&&Pod| {
            let owner = pod.policy.owner.as_ref();
            pod.deleted.is_none() && owner.is_some_and(|it| it.kind == OwnerKind::ReplicaSet)
        };
        let (earlier, mut due) = (std::mem::take(&mut self.sent), Vec::new());
        for managed in view.state.nodes.iter() {
            for pod in scan.sim.pods_on(managed.id).iter().filter(is_replica) {
                match earlier.contains(&pod.uid) {
                    true => drop(self.sent.insert(pod.uid.clone())),
                    false => due.push((*pod, cost(managed.node))),
                }
            }
        }
        // After a restart the older pods have theirs already.
        due.sort_by_key(|(pod, _)| Reverse(pod.created));
        if due.len() > EDITS_PER_SCAN {
            ctx.wake_at(ctx.now + ctx.settings.scan_interval);
        }
        for (pod, cost) in due.into_iter().take(EDITS_PER_SCAN) {
            self.sent.insert(pod.uid.clone());
            scan.out.edit_pod(pod, PodEdit::SetDeletionCost(cost));
        }
    }
}

/// Lower for a newer node. Nodes of the same few minutes are told apart by name. It is above zero,
/// so that a pod that is too new to have a cost goes first.
fn cost(node: &Node) -> i32 {
    const PERIOD: i64 = 300;
    const SLOTS: i64 = 100;
    let name = (node.name.bytes()).fold(0, |sum, byte| (sum * 31 + i64::from(byte)) % SLOTS);
    let rank = node.created.unix_seconds().max(0) / PERIOD * SLOTS + name;
    (i64::from(i32::MAX) - rank).max(1) as i32
}
