//! A ProvisioningRequest is answered, and is called provisioned only when all its pods have room.

use std::{collections::BTreeSet, iter::repeat_n, time::Duration};

use plimsoll_cluster::{Change, Object};
use plimsoll_model::{
    ConditionKind::{Accepted, Failed, Provisioned},
    ObjectKey, Pod, ProvisioningRequest, Uid,
};

use super::{Context, Findings, Invariant, Promise, ROUND, STRIKES, fit::FitSimulation};
use crate::history::Event;

const ATOMIC: &str = "best-effort-atomic-scale-up.autoscaling.x-k8s.io";
const MOST_BUFFERED: u32 = 10_000;
const BOOKING: Duration = Duration::from_mins(10);

/// The requests that have been found unanswered.
#[derive(Default)]
pub(super) struct Requests(BTreeSet<Uid>);

impl Invariant for Requests {
    fn consider(&mut self, event: &Event, context: &Context<'_>, findings: &mut Findings) {
        let Event::Cluster(Change::Upsert(_, key, Object::ProvisioningRequest(request))) = event
        else {
            return;
        };
        let before = context.scene.details().provisioning_requests.get(key);
        if request.true_since(Provisioned).is_none()
            || before.is_none_or(|it| it.true_since(Provisioned).is_some())
        {
            return;
        }
        let pods: Vec<Pod> = pods_of(request, context).cloned().collect();
        let mut simulation = FitSimulation::knowing(context, &pods);
        // Plimsoll cannot know yet of the pods that have only just taken room.
        let is_unheard = |at| context.since(at) <= context.slack();
        for (_, pod) in context.relieved.iter().filter(|(at, _)| is_unheard(*at)) {
            if let Some(bound) = context.scene.cluster().pods.get(&pod.key) {
                simulation.0.evict(bound);
            }
        }
        for (class, _, mut left) in simulation.classes(pods.iter()) {
            // Each set is tried alone, as how they are packed together is a matter of opinion.
            let before = simulation.0.checkpoint();
            while let placed @ 1.. = (simulation.0.node_ids()).fold(0, |placed, id| {
                placed + simulation.0.fill(class, id, left - placed)
            }) {
                left -= placed;
            }
            simulation.0.rollback(before);
            if left > 0 {
                let message =
                    format!("it called {key} provisioned, though {left} of its pods have no node");
                findings.accuse(context.now, (Promise::PodsHaveSomewhereToGo, message));
            }
        }
    }

    fn look(&mut self, context: &Context<'_>, findings: &mut Findings) -> bool {
        let patience = ROUND * STRIKES;
        if context.config.dry_run
            || !context.is_at_work_for(patience)
            || !context.is_calm_for(None, patience)
        {
            return false;
        }
        for (key, request) in &context.scene.details().provisioning_requests {
            if is_for_nodes(request, context)
                && request
                    .true_since(Accepted)
                    .or(request.true_since(Failed))
                    .is_none()
                && context.since(request.created) > patience
                && self.0.insert(request.uid.clone())
            {
                let message = format!("it gives no answer to ProvisioningRequest {key}");
                findings.accuse(context.now, (Promise::EveryWaitHasAReason, message));
            }
        }
        false
    }
}

fn is_for_nodes(request: &ProvisioningRequest, context: &Context<'_>) -> bool {
    let settings = &context.config.planner_options.provisioning;
    settings.requests && settings.instance.is_empty() && request.class == ATOMIC
}

fn pods_of<'c>(
    request: &'c ProvisioningRequest,
    context: &'c Context<'_>,
) -> impl Iterator<Item = &'c Pod> {
    let templates = &context.scene.details().pod_templates;
    (request.pod_sets.iter())
        .filter_map(|(key, count)| Some(repeat_n(&templates.get(key)?.pod, *count as usize)))
        .flatten()
}

/// The pods of the requests that nodes may be bought for, by a decision of up to `delay` ago.
pub(super) fn unmet<'c>(
    context: &'c Context<'_>,
    delay: Duration,
) -> impl Iterator<Item = &'c Pod> {
    (context.scene.details().provisioning_requests.values())
        .filter(move |it| is_unmet(it, context, delay))
        .flat_map(|it| pods_of(it, context))
}

/// Those of one request, as of now.
pub(super) fn unmet_of<'c>(
    key: &ObjectKey,
    context: &'c Context<'_>,
) -> impl Iterator<Item = &'c Pod> {
    let request = context.scene.details().provisioning_requests.get(key);
    (request.filter(|it| is_unmet(it, context, Duration::ZERO)))
        .into_iter()
        .flat_map(|it| pods_of(it, context))
}

fn is_unmet(request: &ProvisioningRequest, context: &Context<'_>, delay: Duration) -> bool {
    let answered = request
        .true_since(Provisioned)
        .or(request.true_since(Failed));
    is_for_nodes(request, context) && answered.is_none_or(|at| context.since(at) <= delay)
}

/// The pods that may keep an empty node: those of a request that is booked, or whose nodes are said
/// to be on their way.
pub(super) fn awaited<'c>(context: &'c Context<'_>) -> impl Iterator<Item = &'c Pod> {
    let is_awaited = |request: &&ProvisioningRequest| {
        request
            .condition(Provisioned)
            .is_some_and(|it| match it.status {
                true => context.since(it.changed) <= BOOKING,
                false => it.reason == "CapacityIsProvisioning",
            })
    };
    (context.scene.details().provisioning_requests.values())
        .filter(is_awaited)
        .flat_map(|it| pods_of(it, context))
}

/// The most pods that the CapacityBuffers can stand for.
pub(super) fn buffered<'c>(context: &'c Context<'_>) -> impl Iterator<Item = &'c Pod> {
    let details = context.scene.details();
    (details.capacity_buffers.values())
        .filter(|_| context.config.planner_options.provisioning.buffers)
        .filter_map(|buffer| {
            let members = || {
                let is_named = |pod: &&Pod| {
                    (buffer.workload.as_ref())
                        .is_some_and(|(_, name)| name == context.scene.workload_of(pod))
                };
                context.scene.pods().filter(is_named)
            };
            let pod = match &buffer.pod_template {
                Some(template) => &details.pod_templates.get(template)?.pod,
                None => members().last()?,
            };
            let replicas = |pod: &Pod| {
                context
                    .scene
                    .cluster()
                    .controllers
                    .get(pod.policy.owner.as_ref()?)?
                    .replicas
            };
            let size = members()
                .filter_map(replicas)
                .fold(members().count() as u32, u32::max);
            let share = buffer.percentage.map(|it| size.saturating_mul(it) / 100);
            let limits = buffer.limits.iter().filter_map(|(name, limit)| {
                let each = pod.spec.requests.get(name);
                (!each.is_zero()).then(|| limit.share_of(each) as u32)
            });
            let count = limits.chain(share).chain(buffer.replicas).min()?;
            Some(repeat_n(pod, count.min(MOST_BUFFERED) as usize))
        })
        .flatten()
}

/// Whether the pod is to use a request's capacity, so that no node is owed to it.
pub(super) fn consumes(pod: &Pod, context: &Context<'_>) -> bool {
    context.config.planner_options.provisioning.requests
        && (context.scene.details().pods.get(&pod.key))
            .is_some_and(|it| it.provisioning_request.is_some())
}
