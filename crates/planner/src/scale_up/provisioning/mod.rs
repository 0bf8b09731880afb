//! ProvisioningRequests: room for a set of pods that do not exist yet, all or nothing.
//!
//! A request's stage is read from its conditions, so a new leader carries on from them.

mod attempt;
mod booking;
mod record;

use std::{collections::BTreeMap, time::Duration};

pub(super) use attempt::Scene;
pub(super) use booking::book;
use plimsoll_model::{
    ConditionKind::{Accepted, BookingExpired, Failed, Provisioned},
    ObjectKey, Pod, ProvisioningRequest,
};
use plimsoll_simulator::Simulation;

use self::{
    attempt::Outcome,
    record::{Condition, Record},
};
use super::pod_groups::PodGroup;
use crate::{
    context::{Context, Output},
    settings::ProvisioningSettings,
    state::{ClusterState, ScaleUpResult},
    stored::hashes,
};

const CHECK_CAPACITY: &str = "check-capacity.autoscaling.x-k8s.io";
const ATOMIC_SCALE_UP: &str = "best-effort-atomic-scale-up.autoscaling.x-k8s.io";
/// The reason of `Provisioned=False` while nodes are on their way.
const PROVISIONING: &str = "CapacityIsProvisioning";
const BOOKING: Duration = Duration::from_mins(10);
/// How long a request is tried for, and then how long it is kept.
const LIFETIME: Duration = Duration::from_hours(7 * 24);
const MOST_PODS: u64 = 100_000;

const ACCEPTED: Condition<'_> = (
    Accepted,
    true,
    "Accepted",
    "Plimsoll has taken the request up",
);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// Its pods are to be fitted to the nodes that there are.
    Check,
    Provision,
    Booked,
}

/// A request that this decision books or tries.
pub(crate) struct OpenRequest<'a> {
    key: &'a ObjectKey,
    request: &'a ProvisioningRequest,
    stage: Stage,
    sets: Vec<(&'a Pod, u32)>,
}

impl<'a> OpenRequest<'a> {
    /// One pod of each set.
    pub fn samples(&self) -> impl Iterator<Item = &'a Pod> {
        self.sets.iter().map(|(pod, _)| *pod)
    }

    pub(super) fn pod_groups(
        &self,
        ctx: &Context<'_>,
        sim: &mut Simulation<'_>,
    ) -> Vec<PodGroup<'a>> {
        // What is bought for one request is not taken to serve another with the same pods.
        let salt = hashes::request(self.key);
        PodGroup::of_request(ctx.cluster_details, sim, &self.sets, salt)
    }
}

#[derive(Default)]
pub(crate) struct Requests(BTreeMap<ObjectKey, Record>);

impl Requests {
    /// Expires and deletes what is due. Returns the requests that need room, oldest first.
    pub fn review<'a>(&mut self, ctx: &Context<'a>, out: &mut Output) -> Vec<OpenRequest<'a>> {
        let all = &ctx.cluster_details.provisioning_requests;
        (self.0).retain(|key, record| all.get(key).is_some_and(|it| it.uid == record.uid));
        let mut open = Vec::new();
        for (key, request) in all.iter().filter(|(_, request)| !request.deleted) {
            let Some(stage) = first_stage(request, &ctx.options.provisioning) else {
                continue;
            };
            let record = (self.0.entry(key.clone())).or_insert_with(|| Record::new(key, request));
            let Some(stage) = advance(ctx, request, stage, record, out) else {
                continue;
            };
            match pod_sets(ctx, request) {
                Ok(mut sets) => {
                    if stage == Stage::Booked {
                        booking::take_consumed(ctx, key, &mut sets, &mut record.unused);
                    }
                    open.push(OpenRequest {
                        key,
                        request,
                        stage,
                        sets,
                    })
                }
                Err(_) if stage == Stage::Booked => {}
                Err(template) => {
                    let message = format!("waiting for PodTemplate {template}");
                    let waiting = (Provisioned, false, "PodTemplateNotFound", &*message);
                    record.set(ctx, request, &[ACCEPTED, waiting], out);
                }
            }
        }
        open.sort_by_key(|open| open.request.created);
        open
    }

    /// Tries each request that is not booked, and says what came of it.
    pub(super) fn serve(
        &mut self,
        mut scene: Scene<'_, '_>,
        open: &[(OpenRequest<'_>, Vec<PodGroup<'_>>)],
        up: &mut ScaleUpResult,
    ) {
        let ctx = scene.ctx;
        // Work comes before headroom, which is added again once the room is booked.
        let headroom = (up.headroom.iter().filter(|_| !open.is_empty()))
            .flat_map(|it| std::iter::repeat_n((it.class, it.node), it.count as usize));
        let headroom: Vec<_> = headroom.collect();
        (headroom.iter()).for_each(|(class, node)| scene.sim.unplace(*class, *node));
        for (open, pod_groups) in open.iter().filter(|(it, _)| it.stage != Stage::Booked) {
            let (request, Some(record)) = (open.request, self.0.get_mut(open.key)) else {
                continue;
            };
            // Pending pods come first, and may leave too little for it.
            if scene.gathering && !record.has_bought() {
                continue;
            }
            let tried = match open.stage {
                Stage::Check => attempt::check(&mut scene, pod_groups),
                _ => {
                    attempt::provision(&mut scene, pod_groups, &up.awaited, record.is_overdue(ctx))
                }
            };
            record.note(ctx, &tried);
            let no_retry =
                (request.parameters.get(&"noRetry".into())).is_some_and(|it| it == "true");
            let message;
            let condition = match tried.outcome {
                Outcome::Usable if record.has_bought() => (
                    Provisioned,
                    true,
                    "CapacityIsProvisioned",
                    "the nodes for all pods are usable",
                ),
                Outcome::Usable => (
                    Provisioned,
                    true,
                    "CapacityIsFound",
                    "all pods fit the cluster",
                ),
                Outcome::Coming => (Provisioned, false, PROVISIONING, "nodes are on their way"),
                Outcome::Undecided => {
                    record.set(ctx, request, &[ACCEPTED], scene.out);
                    continue;
                }
                Outcome::NoRoom(why) => {
                    let is_final = no_retry && open.stage == Stage::Check;
                    message = record.fail(ctx, why, is_final);
                    record::failure(&message, is_final)
                }
            };
            up.awaited.extend(tried.nodes);
            record.set(ctx, request, &[ACCEPTED, condition], scene.out);
        }
        (headroom.iter()).for_each(|(class, node)| scene.sim.place(*class, *node));
        self.give_back(ctx, scene.state, scene.sim, up);
    }

    fn give_back(
        &mut self,
        ctx: &Context<'_>,
        state: &ClusterState<'_>,
        sim: &Simulation<'_>,
        up: &mut ScaleUpResult,
    ) {
        for record in self.0.values_mut() {
            up.surplus.extend(record.surplus(ctx, state, sim));
        }
    }
}

/// `None` if the request is for another autoscaler.
fn first_stage(request: &ProvisioningRequest, settings: &ProvisioningSettings) -> Option<Stage> {
    let instance = settings.instance.as_str();
    let asked = (request.parameters.get(&"processorInstance".into())).map_or("", |it| it.as_str());
    match request.class.strip_suffix(CHECK_CAPACITY) {
        _ if !settings.requests => None,
        Some("") => (asked == instance).then_some(Stage::Check),
        Some(prefix) => (asked.is_empty() && prefix == instance).then_some(Stage::Check),
        None => {
            (request.class == ATOMIC_SCALE_UP && instance.is_empty()).then_some(Stage::Provision)
        }
    }
}

/// Makes the changes that time alone brings. Returns the request's stage, if it needs room now.
fn advance(
    ctx: &Context<'_>,
    request: &ProvisioningRequest,
    first: Stage,
    record: &mut Record,
    out: &mut Output,
) -> Option<Stage> {
    let (failed, provisioned) = (request.true_since(Failed), request.true_since(Provisioned));
    let is_over = failed.is_some() || request.true_since(BookingExpired).is_some();
    let pods: u64 = (request.pod_sets.iter().map(|(_, count)| u64::from(*count))).sum();
    let condition = match provisioned {
        _ if is_over => {
            if failed
                .max(provisioned)
                .is_some_and(|since| ctx.has_come(since + LIFETIME))
            {
                record.delete(ctx, out);
            }
            return None;
        }
        Some(since) if !ctx.has_come(since + BOOKING) => {
            return (pods <= MOST_PODS).then_some(Stage::Booked);
        }
        Some(_) => (
            BookingExpired,
            true,
            "CapacityReservationTimeExpired",
            "the capacity is no longer kept",
        ),
        None if ctx.has_come(request.created + LIFETIME) => (
            Failed,
            true,
            "Expired",
            "no capacity was found in seven days",
        ),
        None if !(1..=MOST_PODS).contains(&pods) => (
            Failed,
            true,
            "FailedToCreatePods",
            "a request must have from 1 to 100,000 pods",
        ),
        None => match record.backoff(ctx) {
            Some((message, is_final)) => {
                record.set(
                    ctx,
                    request,
                    &[ACCEPTED, record::failure(&message, is_final)],
                    out,
                );
                return None;
            }
            None => return Some(first),
        },
    };
    record.set(ctx, request, &[condition], out);
    None
}

/// Fails with a template that is missing.
fn pod_sets<'a>(
    ctx: &Context<'a>,
    request: &'a ProvisioningRequest,
) -> Result<Vec<(&'a Pod, u32)>, &'a ObjectKey> {
    let templates = &ctx.cluster_details.pod_templates;
    (request.pod_sets.iter())
        .map(|(key, count)| Ok((&templates.get(key).ok_or(key)?.pod, *count)))
        .collect()
}
