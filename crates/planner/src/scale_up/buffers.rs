//! CapacityBuffers, as headroom.

use std::collections::BTreeSet;

use plimsoll_model::{CapacityBuffer, Name, ObjectKey, Owner, OwnerKind, Pod};

use crate::context::Context;

/// For one buffer. Its size comes from outside.
const MOST_PODS: u32 = 10_000;

/// One pod for each place that a buffer keeps free.
pub(crate) fn pods(ctx: &Context<'_>) -> Vec<Pod> {
    let settings = &ctx.options.provisioning;
    let buffers = ctx.cluster_details.capacity_buffers.iter();
    (buffers.filter(|(_, buffer)| settings.buffers && buffer.active))
        .filter_map(|(key, buffer)| match settings.resolve_buffers {
            true => resolve(ctx, key, buffer),
            false => {
                let (template, count) = buffer.resolved.as_ref()?;
                Some((template_pod(ctx, template)?, *count))
            }
        })
        .flat_map(|(pod, count)| std::iter::repeat_n(pod, count.min(MOST_PODS) as usize))
        .collect()
}

fn template_pod(ctx: &Context<'_>, template: &ObjectKey) -> Option<Pod> {
    Some(ctx.cluster_details.pod_templates.get(template)?.pod.clone())
}

/// As in Cluster Autoscaler, the count is the least that any of the buffer's bounds allows.
fn resolve(ctx: &Context<'_>, key: &ObjectKey, buffer: &CapacityBuffer) -> Option<(Pod, u32)> {
    let (pod, replicas) = match (&buffer.pod_template, &buffer.workload) {
        (Some(template), _) => (template_pod(ctx, template)?, None),
        (None, Some(workload)) => sample(ctx, &key.namespace, workload)?,
        (None, None) => return None,
    };
    let share = (buffer.percentage.zip(replicas))
        .map(|(percent, replicas)| replicas.saturating_mul(percent) / 100);
    let within_limits = buffer.limits.iter().filter_map(|(resource, limit)| {
        let each = pod.spec.requests.get(resource).millis();
        Some(
            limit
                .millis()
                .checked_div(each)?
                .try_into()
                .unwrap_or(u32::MAX),
        )
    });
    let count = within_limits.chain(buffer.replicas).chain(share).min()?;
    Some((pod, count))
}

/// The workload's newest running pod, and how many replicas it wants.
fn sample(
    ctx: &Context<'_>,
    namespace: &Name,
    workload: &(Name, Name),
) -> Option<(Pod, Option<u32>)> {
    let pods: Vec<&Pod> = (ctx.cluster.pods.values().map(|pod| &**pod))
        .filter(|pod| pod.key.namespace == *namespace && belongs_to(pod, workload))
        .filter(|pod| pod.deleted.is_none())
        .collect();
    let owners: BTreeSet<&Owner> = pods
        .iter()
        .filter_map(|it| it.policy.owner.as_ref())
        .collect();
    let replicas = (owners.into_iter())
        .filter_map(|owner| ctx.cluster.controllers.get(owner)?.replicas)
        .reduce(u32::saturating_add);
    let newest = (pods.iter().filter(|pod| pod.node().is_some())).max_by_key(|pod| pod.created)?;
    let pod = Pod {
        claims: Box::default(),
        ..(*newest).clone()
    };
    Some((pod, replicas.or(Some(pods.len() as u32))))
}

fn belongs_to(pod: &Pod, (kind, name): &(Name, Name)) -> bool {
    let Some(owner) = &pod.policy.owner else {
        return false;
    };
    // A Deployment names each of its ReplicaSets after itself and the hash of its template.
    if owner.kind == OwnerKind::ReplicaSet && kind == "Deployment" {
        let hash = pod.labels.value("pod-template-hash");
        return hash.is_some_and(|hash| owner.name == *format!("{name}-{hash}"));
    }
    kind == owner.kind.name() && owner.name == *name
}
