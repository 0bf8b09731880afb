//! Controllers, DaemonSets and disruption budgets.

use plimsoll_model::{Budget, Controller, DaemonSet, Interned, Name, NodeSelector, NodeTerm, Test};
use serde::Deserialize;

use super::{
    pod::PodOutline,
    pod_spec::Spreading,
    selector::{LabelSelector, Unknown},
    wire::{List, Metadata, Text},
};
use crate::{Kind, Object};

#[derive(Default, Deserialize)]
pub(super) struct ControllerSpec<'a> {
    replicas: Option<u32>,
    #[serde(borrow)]
    template: Option<Template<'a>>,
}

#[derive(Deserialize)]
struct Template<'a> {
    #[serde(borrow)]
    spec: Option<TemplateSpec<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TemplateSpec<'a> {
    #[serde(borrow)]
    topology_spread_constraints: List<Spreading<'a>>,
}

impl ControllerSpec<'_> {
    pub fn convert(&self, kind: Kind, metadata: &Metadata<'_>) -> Object {
        let controller = Controller {
            replicas: (kind != Kind::Job).then(|| self.replicas.unwrap_or(1)),
        };
        let pod = self.template.as_ref().and_then(|it| it.spec.as_ref());
        let mut spread = pod
            .into_iter()
            .flat_map(|it| it.topology_spread_constraints.iter());
        // The Deployment controller notes its replicas here, and those plus its surge.
        let noted = |key| metadata.annotations.text(key);
        let most = noted("deployment.kubernetes.io/max-replicas").filter(|it| *it != "0");
        match spread.any(Spreading::prefers_zones) {
            prefers_zone_spread
                if most.is_some() && most == noted("deployment.kubernetes.io/desired-replicas") =>
            {
                Object::ControllerForbiddingSurge {
                    controller,
                    prefers_zone_spread,
                }
            }
            true => Object::ControllerPreferringZoneSpread(controller),
            false => Object::Controller(controller),
        }
    }
}

#[derive(Default, Deserialize)]
pub(super) struct DaemonSetSpec<'a> {
    #[serde(borrow)]
    template: Option<PodOutline<'a>>,
}

impl DaemonSetSpec<'_> {
    pub fn convert(self, namespace: &Name) -> DaemonSet {
        let (metadata, template, status) = self.template.map(PodOutline::parts).unwrap_or_default();
        let mut spec = template.convert(namespace, &metadata.labels, &status);
        if let Some(only_node) = template.node_name.non_empty() {
            let any_node = || NodeSelector([NodeTerm::default()].into());
            for term in &mut spec.node_affinity.get_or_insert_with(any_node).0 {
                let named = Test::In([only_node.clone()].into());
                term.name = term.name.iter().cloned().chain([named]).collect();
            }
        }
        DaemonSet {
            labels: metadata.labels.labels(),
            spec: Interned::new(spec),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct BudgetSpec<'a> {
    #[serde(borrow)]
    selector: Option<LabelSelector<'a>>,
    unhealthy_pod_eviction_policy: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct BudgetStatus {
    disruptions_allowed: Option<i32>,
    current_healthy: Option<i32>,
    desired_healthy: Option<i32>,
    observed_generation: Option<i64>,
}

pub(super) fn budget(
    metadata: &Metadata<'_>,
    spec: &BudgetSpec<'_>,
    status: &BudgetStatus,
) -> Result<Object, Unknown> {
    // The Eviction API refuses while the status is of an earlier spec.
    let stale = status
        .observed_generation
        .zip(metadata.generation)
        .is_some_and(|(seen, now)| seen < now);
    let allowed = status.disruptions_allowed.filter(|_| !stale).unwrap_or(0);
    let budget = Budget {
        selector: spec
            .selector
            .as_ref()
            .map(LabelSelector::convert)
            .transpose()?,
        disruptions_allowed: allowed.try_into().unwrap_or(0),
    };
    // As the Eviction API decides. Under a policy that it does not know, a client must not evict.
    let evicts_unready = match &*spec.unhealthy_pod_eviction_policy {
        "AlwaysAllow" => true,
        "" | "IfHealthyBudget" => {
            status.desired_healthy > Some(0) && status.current_healthy >= status.desired_healthy
        }
        _ => false,
    };
    Ok(if evicts_unready {
        Object::BudgetEvictingUnready(budget)
    } else {
        Object::Budget(budget)
    })
}
