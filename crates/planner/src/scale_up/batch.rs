//! Which pending pods to serve now. New ones wait for a short quiet window, so that one pod is
//! answered within a second and a rollout is still packed as a whole.

use std::time::Duration;

use plimsoll_model::{
    Cluster, ObjectKey, Owner, OwnerKind, Placement, Pod, PodRole, Time, WaitReason,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{preemption::Preemptions, provisioning::OpenRequest};
use crate::{context::Context, inputs::Inputs, report::Reasons, settings::Settings};

const QUIET_AFTER_ONE: Duration = Duration::from_millis(400);
const QUIET_AFTER_MANY: Duration = Duration::from_secs(1);
/// Used while a controller is known to have more pods coming.
const QUIET_MID_ROLLOUT: Duration = Duration::from_secs(4);
const LONGEST_BATCH: Duration = Duration::from_secs(10);

/// The pods that one decision looks for nodes for.
pub(crate) struct Pending<'a> {
    pub pods: Vec<&'a Pod>,
    /// Pods that stand for headroom.
    pub headroom: &'a [Pod],
    pub requests: Vec<OpenRequest<'a>>,
    /// The reasons of all other pending pods.
    pub excused: Reasons,
    /// Some pods are waiting out the quiet window, as all do after a restart, so their needs are
    /// not known yet.
    pub gathering: bool,
}

impl Pending<'_> {
    /// The pods that are not in the cluster: those for headroom, and one of each set of a request.
    pub fn simulated_pods(&self) -> Vec<Pod> {
        let requested = self.requests.iter().flat_map(OpenRequest::samples);
        self.headroom.iter().chain(requested).cloned().collect()
    }
}

#[derive(Default)]
pub(crate) struct Batcher {
    released: FxHashSet<ObjectKey>,
    batch: Option<Batch>,
    preemptions: Preemptions,
}

#[derive(Clone, Copy)]
struct Batch {
    opened: Time,
    grew: Time,
    pods: usize,
}

impl Batcher {
    /// Returns the pods to serve, and gives every other pending pod its reason.
    pub fn admit<'a>(
        &mut self,
        ctx: &Context<'a>,
        headroom: &'a [Pod],
        inputs: &Inputs<'_>,
    ) -> Pending<'a> {
        let at_once = inputs.at_once;
        let (cluster, settings, now) = (ctx.cluster, ctx.settings, ctx.now);
        let mut reasons = Reasons::default();
        let mut slow = self.preemptions.review(ctx, at_once);
        let (mut admitted, mut new) = (Vec::new(), Vec::new());
        for &pod in ctx.unbound.iter().filter(|pod| is_pending(pod, settings)) {
            match excuse(ctx, pod, slow.has_slow_victims(pod)) {
                Some(reason) => reasons.give(reason, [pod.key.clone()]),
                None if self.released.contains(&pod.key) => admitted.push(pod),
                None => new.push(pod),
            }
        }
        if admitted.len() < self.released.len() {
            self.released = admitted.iter().map(|pod| pod.key.clone()).collect();
        }
        let closing = (!at_once).then(|| self.closing_time(cluster, &new, now - inputs.late_by));
        match closing.flatten().filter(|until| *until > now) {
            Some(until) => reasons.give(
                WaitReason::Delayed { until },
                new.iter().map(|pod| pod.key.clone()),
            ),
            None => {
                self.batch = None;
                self.released.extend(new.iter().map(|pod| pod.key.clone()));
                admitted.append(&mut new);
            }
        }
        let delays = reasons
            .0
            .iter()
            .filter_map(|waiting| waiting.reason.delayed_until());
        delays.for_each(|until| ctx.wake_at(until));
        Pending {
            pods: admitted,
            headroom,
            requests: Vec::new(),
            excused: reasons,
            gathering: self.batch.is_some(),
        }
    }

    /// `came` is when the newest of the pods may have come.
    fn closing_time(&mut self, cluster: &Cluster, new: &[&Pod], came: Time) -> Option<Time> {
        if new.is_empty() {
            return None;
        }
        let batch = self.batch.get_or_insert(Batch {
            opened: came,
            grew: came,
            pods: 0,
        });
        if new.len() > batch.pods {
            batch.grew = came;
        }
        batch.pods = new.len();
        let quiet = match new.len() {
            _ if has_siblings_coming(cluster, new) => QUIET_MID_ROLLOUT,
            1 => QUIET_AFTER_ONE,
            _ => QUIET_AFTER_MANY,
        };
        Some((batch.grew + quiet).min(batch.opened + LONGEST_BATCH))
    }
}

/// Whether a ReplicaSet of these pods has more that are yet to be made or judged. Other controllers
/// may wait for one pod to run before they make the next.
fn has_siblings_coming(cluster: &Cluster, pods: &[&Pod]) -> bool {
    let owners = pods
        .iter()
        .filter_map(|pod| pod.policy.owner.as_ref())
        .filter(|owner| owner.kind == OwnerKind::ReplicaSet);
    let mut missing = FxHashMap::<&Owner, u32>::default();
    for owner in owners {
        missing.entry(owner).or_insert_with(|| {
            cluster
                .controllers
                .get(owner)
                .and_then(|controller| controller.replicas)
                .unwrap_or(0)
        });
    }
    if missing.is_empty() {
        return false;
    }
    for pod in cluster
        .pods
        .values()
        .filter(|pod| pod.deleted.is_none() && pod.placement != Placement::Unjudged)
    {
        if let Some(count) = pod
            .policy
            .owner
            .as_ref()
            .and_then(|owner| missing.get_mut(owner))
        {
            *count = count.saturating_sub(1);
        }
    }
    missing.values().any(|count| *count > 0)
}

fn scheduler_name(pod: &Pod) -> &str {
    pod.spec.scheduler.as_deref().unwrap_or("default-scheduler")
}

fn is_pending(pod: &Pod, settings: &Settings) -> bool {
    pod.deleted.is_none()
        && match pod.placement {
            Placement::Bound(_) => false,
            Placement::Unjudged => settings
                .grow
                .bypassed_schedulers
                .iter()
                .any(|name| name == scheduler_name(pod)),
            Placement::Gated | Placement::Unschedulable { .. } | Placement::Nominated(_) => true,
        }
}

/// Why no node is looked for.
fn excuse(ctx: &Context<'_>, pod: &Pod, slow_victims: bool) -> Option<WaitReason> {
    let (settings, now) = (ctx.settings, ctx.now);
    let is_provisioning_on = |node| {
        let mut claims = (pod.claims.iter()).filter_map(|it| ctx.cluster.claims.get(&it.claim));
        claims.any(|claim| claim.volume.is_none() && claim.selected_node.as_ref() == Some(node))
    };
    let (allowed, scheduler) = (&settings.grow.allowed_schedulers, scheduler_name(pod));
    let delay = settings
        .grow
        .new_pod_delay
        .max(pod.policy.scale_up_delay.unwrap_or_default());
    match &pod.placement {
        Placement::Gated => Some(WaitReason::Gated),
        // From Kubernetes 1.35 the scheduler nominates a pod while it binds it, too.
        Placement::Nominated(node) if is_provisioning_on(node) => {
            Some(WaitReason::AwaitingVolume { node: node.clone() })
        }
        Placement::Nominated(node) if !slow_victims => {
            Some(WaitReason::Nominated { node: node.clone() })
        }
        _ if pod.policy.role != PodRole::Workload => Some(WaitReason::Daemon),
        _ if ctx.options.provisioning.requests
            && let Some(details) = ctx.cluster_details.pods.get(&pod.key)
            && let Some(request) = details.provisioning_request.clone() =>
        {
            Some(WaitReason::ProvisioningRequest { request })
        }
        _ if pod.spec.priority < settings.expendable_cutoff => Some(WaitReason::Expendable {
            priority: pod.spec.priority,
            cutoff: settings.expendable_cutoff,
        }),
        _ if !allowed.is_empty() && !allowed.iter().any(|name| name == scheduler) => {
            Some(WaitReason::OtherScheduler {
                scheduler: scheduler.into(),
            })
        }
        _ if !delay.is_zero() && now < pod.created + delay => Some(WaitReason::Delayed {
            until: pod.created + delay,
        }),
        _ => None,
    }
}
