//! How much disruption each workload can still take.

use std::rc::Rc;

use plimsoll_model::{
    Blocker, Budget, Cluster, ClusterDetails, KeepReason, Labels, Name, ObjectKey, Owner,
    OwnerKind, Pod, SafeToEvict, Uid,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{context::Context, scale_down::removal::release};

#[derive(Clone, Copy)]
enum Cover<'a> {
    None,
    One(&'a ObjectKey, &'a Budget),
    Several,
}

#[derive(Clone)]
pub(crate) struct RemainingBudgets<'a> {
    cluster: &'a Cluster,
    details: &'a ClusterDetails,
    covers: FxHashMap<(&'a Name, &'a Labels), Cover<'a>>,
    /// Evictions that other drains have yet to make, by budget.
    claimed: FxHashMap<&'a ObjectKey, u32>,
    /// Ready replicas that no drain has claimed. Empty unless sole replicas are spared.
    ready: FxHashMap<&'a Owner, u32>,
    /// The pods that go only once another is Ready, and so take nothing from anything.
    surging: Rc<FxHashSet<&'a Uid>>,
}

impl<'a> RemainingBudgets<'a> {
    pub fn new(ctx: &Context<'a>) -> Self {
        let mut ready = FxHashMap::default();
        if ctx.settings.shrink.spare_sole_replicas {
            for owner in ctx.cluster.pods.values().filter_map(|pod| serving(pod)) {
                *ready.entry(owner).or_default() += 1;
            }
        }
        let pods = (ctx.cluster.pods.values()).take_while(|_| ctx.options.surge_before_eviction);
        let surging = pods.filter(|pod| release::surges(ctx, pod));
        Self {
            surging: Rc::new(surging.map(|pod| &pod.uid).collect()),
            cluster: ctx.cluster,
            details: ctx.cluster_details,
            covers: FxHashMap::default(),
            claimed: FxHashMap::default(),
            ready,
        }
    }

    /// Whether any disruption budget selects the pod.
    pub fn covers(&mut self, pod: &'a Pod) -> bool {
        !matches!(self.cover(pod), Cover::None)
    }

    /// The budget that the pod's eviction takes a disruption from.
    fn guard(&mut self, pod: &'a Pod) -> Cover<'a> {
        match self.cover(pod) {
            Cover::One(..) if self.surging.contains(&pod.uid) => Cover::None,
            Cover::One(key, _)
                if !pod.ready && self.details.budgets_evicting_unready.contains(key) =>
            {
                Cover::None
            }
            cover => cover,
        }
    }

    fn cover(&mut self, pod: &'a Pod) -> Cover<'a> {
        let (budgets, namespace) = (&self.cluster.budgets, &pod.key.namespace);
        if budgets.is_empty() {
            return Cover::None;
        }
        *self
            .covers
            .entry((namespace, &pod.labels))
            .or_insert_with(|| {
                let first = ObjectKey {
                    namespace: namespace.clone(),
                    name: "".into(),
                };
                let mut selecting = budgets
                    .range(first..)
                    .take_while(|(key, _)| key.namespace == *namespace)
                    .filter(|(_, budget)| {
                        budget
                            .selector
                            .as_ref()
                            .is_some_and(|selector| selector.matches(&pod.labels))
                    });
                match (selecting.next(), selecting.next()) {
                    (None, _) => Cover::None,
                    (Some((key, budget)), None) => Cover::One(key, budget),
                    _ => Cover::Several,
                }
            })
    }

    /// Whether one node's pods may be evicted beside the drains already claimed. A drain that has a
    /// budget to itself needs only one disruption, as it can take its pods one after another.
    pub fn check(&mut self, pods: &[&'a Pod]) -> Result<(), KeepReason> {
        let mut wanted = FxHashMap::<&ObjectKey, u32>::default();
        let mut replicas = FxHashMap::<&Owner, u32>::default();
        for &pod in pods {
            let blocked = |by| {
                Err(KeepReason::Blocked {
                    pod: pod.key.clone(),
                    by,
                })
            };
            match self.guard(pod) {
                Cover::None => {}
                Cover::Several => return blocked(Blocker::SeveralBudgets),
                Cover::One(key, budget) => {
                    let needed = self
                        .claimed
                        .get(key)
                        .map_or(1, |claimed| claimed + count(&mut wanted, key));
                    if needed > budget.disruptions_allowed {
                        return blocked(Blocker::Budget {
                            budget: key.clone(),
                        });
                    }
                }
            }
            if let Some((owner, ready)) =
                serving(pod).and_then(|owner| self.ready.get_key_value(owner))
                && count(&mut replicas, *owner) >= *ready
                && pod.policy.safe_to_evict != Some(SafeToEvict::Yes)
                && !self.surging.contains(&pod.uid)
            {
                return blocked(Blocker::SoleReplica);
            }
        }
        Ok(())
    }

    pub fn claim(&mut self, pods: &[&'a Pod]) {
        for &pod in pods {
            if let Cover::One(key, _) = self.guard(pod) {
                count(&mut self.claimed, key);
            }
            if let Some(ready) = serving(pod).and_then(|owner| self.ready.get_mut(owner)) {
                *ready = ready.saturating_sub(1);
            }
        }
    }
}

/// Counts one more and returns the count.
fn count<K: std::hash::Hash + Eq>(counts: &mut FxHashMap<K, u32>, key: K) -> u32 {
    let count = counts.entry(key).or_default();
    *count += 1;
    *count
}

/// The workload of which this is a ready replica. A Job's pods are not replicas.
fn serving(pod: &Pod) -> Option<&Owner> {
    let owner = pod.policy.owner.as_ref()?;
    (pod.ready && pod.deleted.is_none() && owner.kind != OwnerKind::Job).then_some(owner)
}
