//! Evicting the pods of one node.

use std::{collections::BTreeMap, time::Duration};

use plimsoll_model::{Pod, PodRole, SafeToEvict, Time, Uid};

use plimsoll_simulator::Simulation;

use super::release::{self, Release};
use crate::{
    context::{Context, OVERTIME, Output},
    plan::{Action, Outcome},
    scale_down::drainability::{self, PodsToMove},
    state::ManagedNode,
};

pub(super) const RETRY: Duration = Duration::from_secs(10);
/// How long the watch has to show a change before it is made again or given up.
pub(super) const PATIENCE: Duration = Duration::from_mins(1);

enum Eviction {
    InFlight,
    Accepted(Time),
    Refused { at: Time, why: String },
}

/// The eviction of a node's workload, band by band.
pub(super) struct Drain {
    evictions: BTreeMap<Uid, Eviction>,
    /// `None` where there is no time to start new pods first.
    releases: Option<BTreeMap<Uid, Release>>,
    /// Refusals are retried for a set time from this.
    progressed: Time,
    /// Or from this, when a successor was last found to be still starting. `None` if that is no reason to wait.
    prolonged: Option<Time>,
    began: Time,
}

impl Drain {
    /// A node that is due for replacement must go in the end, so its drain waits for slow successors.
    pub fn new(now: Time, may_surge: bool, is_replacement: bool) -> Self {
        Self {
            evictions: BTreeMap::new(),
            releases: may_surge.then(BTreeMap::new),
            progressed: now,
            prolonged: is_replacement.then_some(now),
            began: now,
        }
    }

    pub fn stop_surging(&mut self) {
        self.releases = None;
    }

    pub fn has_evicted(&self, pod: &Pod) -> bool {
        matches!(
            self.evictions.get(&pod.uid),
            Some(Eviction::InFlight | Eviction::Accepted(_))
        )
    }

    /// Evicts what is due. Fails when a pod has been refused for too long.
    pub fn advance(
        &mut self,
        ctx: &Context<'_>,
        out: &mut Output,
        managed: &ManagedNode<'_>,
        pods: &PodsToMove<'_>,
    ) -> Result<(), String> {
        let (now, settings) = (ctx.now, ctx.settings);
        let band = |pod: &Pod| settings.shrink.drain_bands.of(pod.spec.priority).0;
        for end in pods.leaving.iter().filter_map(|pod| ctx.abandon_time(pod)) {
            // A budget may refill only once this pod has gone.
            self.progressed = now;
            ctx.wake_at(end);
        }
        let lowest = pods
            .moving
            .iter()
            .chain(&pods.leaving)
            .copied()
            .map(band)
            .min();
        let in_band = || {
            pods.moving
                .iter()
                .copied()
                .filter(|pod| Some(band(pod)) == lowest)
        };
        // Larger pods go first, as they did in the simulation: small ones would scatter and spoil their room.
        let unsettled = in_band().find(|pod| {
            !matches!(self.evictions.get(&pod.uid), Some(Eviction::Accepted(_)))
                && !release::is_released(pod)
        });
        let smallest = unsettled.map(drainability::size).unwrap_or_default();
        for pod in in_band().take_while(|pod| drainability::size(pod) >= smallest) {
            if let Some(releases) = &mut self.releases
                && !self.evictions.contains_key(&pod.uid)
                && release::surges(ctx, pod)
            {
                let release = releases.entry(pod.uid.clone());
                let release = release.or_insert_with(|| Release::begin(ctx, out, pod));
                if !release.is_over(ctx, pod)? {
                    self.progressed = now;
                    continue;
                }
            }
            let due = match self.evictions.get(&pod.uid) {
                None => {
                    self.progressed = now;
                    now
                }
                Some(Eviction::InFlight) => continue,
                Some(Eviction::Accepted(at)) => *at + PATIENCE,
                Some(Eviction::Refused { at, why })
                    if *at
                        > self.progressed.max(self.prolonged.unwrap_or_default())
                            + settings.shrink.max_eviction_time =>
                {
                    if self.prolonged.is_none()
                        || now > self.progressed + release::START_TIMEOUT
                        || !self.awaits_successor(ctx, pod)
                    {
                        return Err(format!("pod {} could not be evicted: {why}", pod.key));
                    }
                    self.prolonged = Some(now);
                    *at + RETRY
                }
                Some(Eviction::Refused { at, .. }) => *at + RETRY,
            };
            ctx.wake_at(due);
            if now >= due {
                self.evictions.insert(pod.uid.clone(), Eviction::InFlight);
                evict(ctx, out, managed, pod);
            }
        }
        Ok(())
    }

    /// Whether a pod of the same workload that came during this drain is starting. The budget
    /// refills once that is Ready.
    fn awaits_successor(&self, ctx: &Context<'_>, refused: &Pod) -> bool {
        ctx.cluster.pods.values().any(|pod| {
            pod.policy.owner == refused.policy.owner
                && pod.created + PATIENCE >= self.began
                && pod.node().is_some()
                && pod.deleted.is_none()
                && !pod.ready
        })
    }

    pub fn record(&mut self, pod: &Uid, outcome: &Outcome, now: Time) {
        let Some(eviction) = self.evictions.get_mut(pod) else {
            return;
        };
        *eviction = match outcome {
            Outcome::BudgetRefused(why) | Outcome::Failed(why) => Eviction::Refused {
                at: now,
                why: why.clone(),
            },
            _ => {
                self.progressed = now;
                Eviction::Accepted(now)
            }
        };
    }
}

/// The eviction of a node's DaemonSet pods. It is a courtesy: each is asked once, none can keep
/// the node, and those that their DaemonSet puts back are left.
pub(super) struct DaemonStop(BTreeMap<Uid, Time>);

impl DaemonStop {
    pub fn begin(
        ctx: &Context<'_>,
        sim: &Simulation<'_>,
        out: &mut Output,
        managed: &ManagedNode<'_>,
        by_default: bool,
    ) -> Self {
        let wanted = |pod: &&Pod| {
            let policy = &pod.policy;
            policy.role == PodRole::Daemon
                && pod.deleted.is_none()
                && policy.safe_to_evict != Some(SafeToEvict::No)
                && policy.daemon_eviction.unwrap_or(by_default)
        };
        let pods: Vec<&Pod> = sim
            .pods_on(managed.id)
            .iter()
            .copied()
            .filter(wanted)
            .collect();
        // An earlier leader may have evicted these.
        let stopping = (sim.terminating_on(managed.id).iter())
            .filter(|pod| pod.policy.role == PodRole::Daemon);
        let mut deadlines: BTreeMap<_, _> = stopping
            .filter_map(|pod| {
                let stopped = (pod.deleted?).min(ctx.now + drainability::grace(pod, ctx));
                Some((pod.uid.clone(), stopped + OVERTIME))
            })
            .collect();
        for pod in pods {
            deadlines.insert(
                pod.uid.clone(),
                ctx.now + drainability::grace(pod, ctx) + OVERTIME,
            );
            evict(ctx, out, managed, pod);
        }
        Self(deadlines)
    }

    /// Until when some pod is still worth waiting for.
    pub fn deadline(
        &self,
        ctx: &Context<'_>,
        sim: &Simulation<'_>,
        managed: &ManagedNode<'_>,
    ) -> Option<Time> {
        // A silent kubelet never reports that a pod has stopped.
        let pods = sim
            .pods_on(managed.id)
            .iter()
            .filter(|_| managed.node.ready);
        pods.filter_map(|pod| self.0.get(&pod.uid).copied())
            .max()
            .filter(|deadline| ctx.now < *deadline)
    }

    pub fn record(&mut self, pod: &Uid, outcome: &Outcome) {
        if *outcome != Outcome::Done {
            self.0.remove(pod);
        }
    }
}

fn evict(ctx: &Context<'_>, out: &mut Output, managed: &ManagedNode<'_>, pod: &Pod) {
    let grace = drainability::grace(pod, ctx);
    out.actions.push(Action::Evict {
        pod: pod.key.clone(),
        uid: pod.uid.clone(),
        node: managed.name().clone(),
        grace,
    });
}
