//! What keeps a node whatever becomes of its pods.

use std::borrow::Cow;

use plimsoll_model::{InstanceState, KeepReason, Pod, PodRole, Quantity, RemovalStep, keys};
use plimsoll_simulator::Simulation;

use super::View;
use crate::{context::Context, member::Phase, state::ManagedNode};

/// The share of a node's most requested resource, and the most that lets it go.
#[derive(Clone)]
pub(super) struct Utilization<'a> {
    /// Or a DRA driver.
    resource: Cow<'a, str>,
    pub share: f64,
    threshold: f64,
}

impl Utilization<'_> {
    pub fn reported(&self) -> crate::plan::Utilization {
        crate::plan::Utilization {
            resource: (*self.resource).into(),
            percent: (self.share * 100.0).round() as u32,
        }
    }

    pub fn excess(&self) -> Option<KeepReason> {
        (self.share > self.threshold).then(|| {
            let threshold = (self.threshold * 100.0).round() as u32;
            let percent = ((self.share * 100.0).round() as u32).max(threshold.saturating_add(1));
            KeepReason::Busy {
                resource: (*self.resource).into(),
                percent,
                threshold,
            }
        })
    }
}

/// What forbids beginning to remove the node.
pub(super) fn bar(view: View<'_, '_>, managed: &ManagedNode<'_>) -> Option<KeepReason> {
    let (ctx, settings) = (view.ctx, &view.ctx.settings.shrink);
    match managed.phase {
        Phase::Leaving => Some(KeepReason::Removing {
            step: RemovalStep::Terminating,
        }),
        _ if !settings.enabled => Some(KeepReason::ScaleDownOff),
        _ if let Some(reason) = veto(ctx, managed) => Some(reason),
        Phase::Unready if !settings.unready_enabled => Some(KeepReason::UnreadyKept),
        _ => unsettled(view, managed),
    }
}

/// What makes this a bad time to drain the node.
pub(super) fn unsettled(view: View<'_, '_>, managed: &ManagedNode<'_>) -> Option<KeepReason> {
    let View { state, up, .. } = view;
    // Removing unready nodes is what makes the cluster healthy again.
    if !state.healthy && !managed.is_unready() {
        Some(KeepReason::ClusterUnhealthy)
    } else if managed.phase == Phase::Starting {
        Some(KeepReason::Starting)
    } else {
        let moves_launches = up.reaching_zone.contains(&managed.group_index)
            && (!managed.is_unready() || state.groups[managed.group_index].has_unlaunched());
        (up.awaited.contains(&managed.id) || moves_launches).then_some(KeepReason::Awaited)
    }
}

/// What stops even a removal that is under way.
pub(super) fn veto(ctx: &Context<'_>, managed: &ManagedNode<'_>) -> Option<KeepReason> {
    let conditions = managed.group.conditions;
    if managed.node.scale_down_disabled {
        Some(KeepReason::Annotated)
    } else if let Some(twin) = managed.twin {
        Some(KeepReason::SharedInstance {
            node: twin.name.clone(),
        })
    } else if managed.selected && !managed.is_unready() {
        Some(KeepReason::Awaited)
    } else if matches!(
        managed.instance.state,
        InstanceState::Held | InstanceState::Parked | InstanceState::Warm
    ) {
        Some(KeepReason::SetAside)
    } else if managed.instance.protected && ctx.settings.shrink.honor_protection {
        Some(KeepReason::Protected)
    } else if conditions.replacing {
        Some(KeepReason::GroupUpdating)
    } else {
        conditions
            .terminations_suspended
            .then_some(KeepReason::TerminationsSuspended)
    }
}

/// A node with accelerators is measured by the most requested kind of them, any other by CPU, memory
/// or its fullest pool of other devices.
pub(super) fn utilization<'a>(
    ctx: &Context<'_>,
    sim: &Simulation<'_>,
    managed: &ManagedNode<'a>,
) -> Utilization<'a> {
    let (settings, options) = (&ctx.settings.shrink, &managed.group.options);
    let details = ctx.group_details.get(&managed.group.id);
    let labelled = (details.and_then(|details| details.accelerator_label.as_deref()))
        .or(ctx.conventions.accelerator_label)
        .is_some_and(|key| managed.node.labels.value(key).is_some());
    let pods = (sim.pods_on(managed.id).iter().copied()).filter(|pod| {
        pod.policy.role == PodRole::Workload
            && !(ctx.is_expendable(pod) || ctx.is_overdue(pod))
            && (pod.ready || !managed.is_unready())
    });
    let (gpu_pools, other_pools): (Vec<_>, Vec<_>) =
        (sim.device_utilization(managed.id, pods).into_iter())
            .map(|(driver, share)| (Cow::from(driver.to_string()), share))
            .partition(|(driver, _)| keys::is_accelerator_driver(driver));
    let accelerators = (managed.node.allocatable.iter())
        .filter(|(resource, amount)| keys::is_accelerator(resource) && !amount.is_zero())
        .map(|(resource, _)| resource.as_str())
        .chain((labelled && gpu_pools.is_empty()).then_some(keys::NVIDIA_GPU))
        .map(|resource| (resource.into(), share(ctx, sim, managed, resource)))
        .chain(gpu_pools);
    if let Some((resource, share)) = accelerators.max_by(|a, b| a.1.total_cmp(&b.1)) {
        let threshold = options
            .gpu_utilization_threshold
            .unwrap_or(settings.gpu_utilization_threshold);
        return Utilization {
            resource,
            share,
            threshold,
        };
    }
    let [cpu, memory] =
        [keys::CPU, keys::MEMORY].map(|it| (Cow::from(it), share(ctx, sim, managed, it)));
    let others = [memory].into_iter().chain(other_pools);
    let (resource, share) = others.fold(cpu, |most, it| if it.1 > most.1 { it } else { most });
    Utilization {
        resource,
        share,
        threshold: options
            .utilization_threshold
            .unwrap_or(settings.utilization_threshold),
    }
}

fn share(
    ctx: &Context<'_>,
    sim: &Simulation<'_>,
    managed: &ManagedNode<'_>,
    resource: &str,
) -> f64 {
    // On an unready node, requests keep nothing unless some workload is still served there.
    let serves =
        |pod: &&Pod| pod.policy.role == PodRole::Workload && pod.ready && pod.deleted.is_none();
    if managed.is_unready() && !sim.pods_on(managed.id).iter().any(serves) {
        return 0.0;
    }
    let settings = &ctx.settings.shrink;
    let ignore_daemons = managed
        .group
        .options
        .ignore_daemon_utilization
        .unwrap_or(settings.ignore_daemon_utilization);
    let (mut counted, mut ignored) = (Quantity::ZERO, Quantity::ZERO);
    let running = [PodRole::Workload, PodRole::Daemon, PodRole::Mirror]
        .map(|role| (role, sim.requested_by(managed.id, role, resource)));
    let terminating = (sim.terminating_on(managed.id).iter())
        .filter(|pod| !(ctx.is_expendable(pod) || ctx.is_overdue(pod)))
        .map(|pod| (pod.policy.role, pod.spec.requests.get(resource)));
    for (role, amount) in running.into_iter().chain(terminating) {
        let sum = match role {
            PodRole::Daemon if ignore_daemons => &mut ignored,
            PodRole::Mirror if settings.ignore_mirror_utilization => &mut ignored,
            _ => &mut counted,
        };
        *sum = *sum + amount;
    }
    let allocatable = managed.node.allocatable.get(resource);
    // The node does not report it, or DRA serves it, so it is not known how much is free.
    if allocatable.is_zero() && !counted.is_zero() {
        return 1.0;
    }
    counted.share_of(allocatable - ignored)
}
