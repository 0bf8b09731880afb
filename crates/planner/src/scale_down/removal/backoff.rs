//! Drains that were followed by a purchase for the very pods they moved, or for pods that those preempted.
//!
//! The scheduler need not place pods where the simulation did. When that costs a new node, the new
//! node is soon underused and drained in its turn, so such a workload is left alone for longer each time.
//! So are all of a group's pods after a drain whose termination was refused.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use plimsoll_model::{Blocker, GroupId, KeepReason, Name, ObjectKey, Owner, Placement, Pod, Time};

use crate::{
    context::{Context, doubled},
    plan::{GrowCause, Purchase},
    state::ManagedNode,
};

/// How long after a drain a purchase is put down to it.
const AFTERMATH: Duration = Duration::from_mins(1);
const SHORTEST_REST: Duration = Duration::from_mins(1);
/// As a multiple of the first.
const LONGEST_REST: u32 = 128;
/// How long after its rest a workload's record is kept.
const MEMORY: Duration = Duration::from_hours(3);

/// When a pause that begins now ends, after this many earlier ones.
pub(super) fn rest_until(ctx: &Context<'_>, earlier: u32) -> Time {
    let first = ctx.settings.shrink.recheck_timeout.max(SHORTEST_REST);
    ctx.now + doubled(first, earlier, first.saturating_mul(LONGEST_REST))
}

#[derive(Default)]
pub(crate) struct WorkloadBackoff {
    drains: BTreeMap<Name, Watch>,
    /// Pods that nodes have been bought for since the last review.
    bought_for: Vec<ObjectKey>,
    /// Whether headroom has been bought since then. A moved pod may have taken it.
    bought_headroom: bool,
    records: BTreeMap<Owner, Record>,
    refusals: BTreeMap<GroupId, (Record, String)>,
}

struct Watch {
    moved: BTreeSet<Owner>,
    /// Those of them that have had to preempt other pods.
    preempting: BTreeSet<Owner>,
    began: Time,
    ended: Option<Time>,
}

struct Record {
    failures: u32,
    until: Time,
}

impl WorkloadBackoff {
    pub fn watch(&mut self, node: &Name, moving: &[&Pod], now: Time) {
        let moved: BTreeSet<_> = moving
            .iter()
            .filter_map(|pod| pod.policy.owner.clone())
            .collect();
        if !moved.is_empty() {
            self.drains.insert(
                node.clone(),
                Watch {
                    moved,
                    preempting: BTreeSet::new(),
                    began: now,
                    ended: None,
                },
            );
        }
    }

    pub fn note_purchase(&mut self, purchase: &Purchase) {
        if !self.drains.is_empty() {
            self.bought_for.extend_from_slice(&purchase.pods);
            self.bought_headroom |= purchase.cause == GrowCause::Headroom;
        }
    }

    pub fn note_refusal(&mut self, ctx: &Context<'_>, group: &GroupId, why: &str) {
        let earlier = self.refusals.get(group).map(|(record, _)| record);
        // Drains that ran side by side count once.
        if earlier.is_none_or(|it| ctx.now >= it.until) {
            let failures = earlier.map_or(0, |it| it.failures);
            let record = Record {
                failures: failures + 1,
                until: rest_until(ctx, failures),
            };
            (self.refusals).insert(group.clone(), (record, why.to_owned()));
        }
    }

    pub fn note_termination(&mut self, group: &GroupId) {
        self.refusals.remove(group);
    }

    pub fn review(&mut self, ctx: &Context<'_>, is_draining: impl Fn(&Name) -> bool) {
        let (cluster, now) = (ctx.cluster, ctx.now);
        if !self.drains.is_empty() {
            let nominated = ctx
                .unbound
                .iter()
                .filter(|pod| matches!(pod.placement, Placement::Nominated(_)));
            for owner in nominated.filter_map(|pod| pod.policy.owner.as_ref()) {
                for watch in self
                    .drains
                    .values_mut()
                    .filter(|watch| watch.moved.contains(owner))
                {
                    watch.preempting.insert(owner.clone());
                }
            }
        }
        let bought_headroom = std::mem::take(&mut self.bought_headroom);
        let bought = !self.bought_for.is_empty();
        let oldest = (self.bought_for.iter())
            .filter_map(|key| Some(cluster.pods.get(key)?.created))
            .min();
        let owners: BTreeSet<&Owner> = self
            .bought_for
            .drain(..)
            .filter_map(|key| cluster.pods.get(&key)?.policy.owner.as_ref())
            .collect();
        for (node, watch) in &mut self.drains {
            // A pod that was there before the drain, and needs a node only now, has lost its room to it.
            let took_room = bought_headroom || oldest.is_some_and(|at| at < watch.began);
            let is_to_blame = |owner: &Owner| {
                took_room || owners.contains(owner) || (bought && watch.preempting.contains(owner))
            };
            for owner in watch.moved.extract_if(.., is_to_blame) {
                let failures = self.records.get(&owner).map_or(0, |record| record.failures);
                self.records.insert(
                    owner,
                    Record {
                        failures: failures + 1,
                        until: rest_until(ctx, failures),
                    },
                );
            }
            if !is_draining(node) {
                watch.ended.get_or_insert(now);
            }
        }
        let is_over = |_: &Name, watch: &mut Watch| {
            watch.ended.is_some_and(|at| ctx.has_come(at + AFTERMATH))
        };
        // What is still listed moved without harm, which makes up for one time that it did not.
        for owner in self
            .drains
            .extract_if(.., is_over)
            .flat_map(|(_, watch)| watch.moved)
        {
            self.records
                .entry(owner)
                .and_modify(|record| record.failures = record.failures.saturating_sub(1));
        }
        self.records.retain(|_, record| now < record.until + MEMORY);
        (self.refusals).retain(|_, (record, _)| now < record.until + MEMORY);
    }

    /// Fails if the node's pods, or the workload of one, are being left alone.
    pub fn check(
        &self,
        ctx: &Context<'_>,
        managed: &ManagedNode<'_>,
        moving: &[&Pod],
    ) -> Result<(), KeepReason> {
        if let Some((Record { until, .. }, why)) = self.refusals.get(&managed.group.id)
            && !moving.is_empty()
            && !managed.is_unready()
            && !ctx.has_come(*until)
        {
            return Err(KeepReason::RemovalFailed {
                why: format!("a node of its group was drained, and {why}"),
                until: *until,
            });
        }
        for pod in moving {
            let record = pod
                .policy
                .owner
                .as_ref()
                .and_then(|owner| self.records.get(owner));
            if let Some(&Record { until, .. }) = record.filter(|record| !ctx.has_come(record.until))
            {
                return Err(KeepReason::Blocked {
                    pod: pod.key.clone(),
                    by: Blocker::Rebounded { until },
                });
            }
        }
        Ok(())
    }
}
