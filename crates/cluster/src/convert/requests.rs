//! What a pod requests, by kube-scheduler's arithmetic and the API server's defaults.

use std::ops::Add;

use plimsoll_model::{Quantity, Resources, keys};
use serde::{Deserialize, Deserializer, de};

use super::{
    pod::PodStatus,
    pod_spec::{Container, Spec},
    wire::{Map, Text},
};

/// Unlike [`Resources`] it keeps zeros, since a request of zero stops a limit from standing in.
#[derive(Clone, Default)]
pub(super) struct Amounts<'a>(Map<'a, Quantity>);

impl<'de: 'a, 'a> Deserialize<'de> for Amounts<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let amounts = Map::<Quantity>::deserialize(deserializer)?;
        if let Some((name, _)) = amounts.iter().find(|(_, amount)| amount.millis() < 0) {
            return Err(de::Error::custom(format_args!("{name} is negative")));
        }
        Ok(Self(amounts))
    }
}

impl<'a> Amounts<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.0.is_empty()
    }

    /// The scheduler counts CPU in thousandths and everything else in whole units.
    pub fn resources(&self) -> Resources {
        let counted = self.0.iter().map(|(name, amount)| match name {
            keys::CPU => (name, *amount),
            _ => (name, Quantity::from_units(amount.units())),
        });
        counted.collect()
    }

    fn merge(&mut self, other: &Self, combine: fn(Quantity, Quantity) -> Quantity) {
        for (name, amount) in &other.0.0 {
            match self.0.0.iter_mut().find(|(held, _)| held == name) {
                Some((_, held)) => *held = combine(*held, *amount),
                None => self.0.0.push((name.clone(), *amount)),
            }
        }
    }

    fn add(&mut self, other: &Self) {
        self.merge(other, Add::add);
    }

    fn raise_to(&mut self, other: &Self) {
        self.merge(other, Ord::max);
    }

    fn fill_from(&mut self, other: &Self) {
        self.merge(other, |held, _| held);
    }

    fn only(&self, keep: impl Fn(&str) -> bool) -> Self {
        let kept = self.0.0.iter().filter(|(name, _)| keep(name));
        Self(Map(kept.cloned().collect()))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Requirements<'a> {
    #[serde(borrow)]
    requests: Amounts<'a>,
    limits: Amounts<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ContainerStatus<'a> {
    #[serde(borrow)]
    name: Text<'a>,
    resources: Option<Requirements<'a>>,
    allocated_resources: Amounts<'a>,
}

pub(super) fn of<'a>(spec: &Spec<'a>, status: &PodStatus<'a>) -> Resources {
    let mut total = of_containers(spec, status);
    if let Some(whole_pod) = &spec.resources {
        let wanted = pod_level(whole_pod, &total);
        if !wanted.is_empty() {
            let held = status.resources.as_ref();
            let counted = resized(wanted, held, &status.allocated_resources, status);
            total.merge(&counted.only(may_be_pod_level), |_, pod| pod);
        }
    }
    total.add(&spec.overhead);
    total.resources()
}

/// The most that is needed at any one time. Sidecars run beside the init containers after them and
/// beside the main containers.
fn of_containers<'a>(spec: &Spec<'a>, status: &PodStatus<'a>) -> Amounts<'a> {
    let mut running = Amounts::default();
    let mut starting = Amounts::default();
    for container in spec.init_containers.iter() {
        if container.is_sidecar() {
            running.add(&of_running(
                container,
                &status.init_container_statuses,
                status,
            ));
        } else {
            let mut step = declared(container);
            step.add(&running);
            starting.raise_to(&step);
        }
    }
    for container in spec.containers.iter() {
        running.add(&of_running(container, &status.container_statuses, status));
    }
    running.raise_to(&starting);
    running
}

fn declared<'a>(container: &Container<'a>) -> Amounts<'a> {
    let Some(resources) = &container.resources else {
        return Amounts::default();
    };
    let mut requests = resources.requests.clone();
    requests.fill_from(&resources.limits);
    requests
}

fn of_running<'a>(
    container: &Container<'a>,
    statuses: &[ContainerStatus<'a>],
    pod: &PodStatus<'a>,
) -> Amounts<'a> {
    let wanted = declared(container);
    match statuses.iter().find(|status| status.name == container.name) {
        Some(own) => resized(
            wanted,
            own.resources.as_ref(),
            &own.allocated_resources,
            pod,
        ),
        None => wanted,
    }
}

/// During an in-place resize the larger of old and new counts, unless the new can never be had.
fn resized<'a>(
    wanted: Amounts<'a>,
    held: Option<&Requirements<'a>>,
    allocated: &Amounts<'a>,
    pod: &PodStatus<'a>,
) -> Amounts<'a> {
    let Some(held) = held else { return wanted };
    let pending = pod.conditions.named("PodResizePending");
    let infeasible = pending.is_some_and(|condition| condition.reason == "Infeasible");
    let mut counted = if infeasible {
        Amounts::default()
    } else {
        wanted
    };
    counted.raise_to(&held.requests);
    counted.raise_to(allocated);
    counted
}

fn is_huge_pages(resource: &str) -> bool {
    resource.starts_with("hugepages-")
}

fn may_be_pod_level(resource: &str) -> bool {
    resource == keys::CPU || resource == keys::MEMORY || is_huge_pages(resource)
}

/// A pod-level limit stands in for its request unless containers ask for that resource; one on huge
/// pages always does.
fn pod_level<'a>(whole_pod: &Requirements<'a>, containers: &Amounts<'a>) -> Amounts<'a> {
    let mut requests = whole_pod.requests.clone();
    let stands_in = |name: &str| is_huge_pages(name) || containers.0.get(name).is_none();
    requests.fill_from(&whole_pod.limits.only(stands_in));
    requests
}
