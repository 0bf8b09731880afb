//! Disruption budgets and the Eviction API.

use std::{collections::BTreeSet, time::Duration};

use plimsoll_cluster::{ApiError, Kind, Object};
use plimsoll_model::{Budget, ObjectKey, Pod, Uid};
use serde_json::Value;

use super::Kube;
use crate::{ObjectRef, history::Event};

impl Kube {
    pub fn evict(&mut self, key: &ObjectKey, uid: &Uid, grace: Duration) -> Result<(), ApiError> {
        let pod = self
            .cluster()
            .pods
            .get(key)
            .filter(|pod| pod.uid == *uid)
            .ok_or(ApiError::Gone)?;
        if pod.deleted.is_some() {
            return Ok(());
        }
        let mut budgets = self
            .cluster()
            .budgets
            .iter()
            .filter(|(name, budget)| covers(name, budget, pod));
        match (budgets.next(), budgets.next()) {
            (Some(_), Some(_)) => {
                return Err(ApiError::Failed(
                    "This pod has more than one PodDisruptionBudget".into(),
                ));
            }
            // A pod that is not ready takes nothing from a budget that is met.
            (Some((name, budget)), None) if self.slack(name, budget) < i64::from(pod.ready) => {
                return Err(ApiError::BudgetRefused(format!(
                    "The disruption budget {} allows none",
                    name.name
                )));
            }
            _ => {}
        }
        self.record(Event::Evicted(key.clone()));
        self.delete_pod(key, Some(grace));
        self.refresh_budgets();
        Ok(())
    }

    pub(super) fn refresh_budgets(&mut self) {
        for (name, mut budget) in self.cluster().budgets.clone() {
            budget.disruptions_allowed = self.slack(&name, &budget).try_into().unwrap_or(0);
            self.put(Kind::Budget, name, Object::Budget(budget));
        }
    }

    /// How many more healthy pods there are than the budget needs.
    fn slack(&self, name: &ObjectKey, budget: &Budget) -> i64 {
        let (mut healthy, mut workloads) = (0, BTreeSet::new());
        for pod in self
            .cluster()
            .pods
            .values()
            .filter(|pod| covers(name, budget, pod))
        {
            healthy += i64::from(pod.ready);
            workloads.extend(
                self.processes
                    .get(&pod.key)
                    .map(|process| &process.workload),
            );
        }
        let sizes = workloads
            .into_iter()
            .filter_map(|workload| self.workloads.get(workload));
        let expected: i64 = sizes.map(|workload| i64::from(workload.size)).sum();
        let reference = ObjectRef::new("PodDisruptionBudget", Some(&name.namespace), &name.name);
        let spec = self
            .manifests
            .get(&reference)
            .map_or(&Value::Null, |manifest| &manifest["spec"]);
        let needed = match share(&spec["maxUnavailable"], expected) {
            Some(unavailable) => (expected - unavailable).max(0),
            None => share(&spec["minAvailable"], expected).unwrap_or(0),
        };
        healthy - needed
    }
}

fn covers(name: &ObjectKey, budget: &Budget, pod: &Pod) -> bool {
    name.namespace == pod.key.namespace
        && budget
            .selector
            .as_ref()
            .is_some_and(|it| it.matches(&pod.labels))
}

/// A number, or a percentage of `whole` rounded up.
fn share(amount: &Value, whole: i64) -> Option<i64> {
    let percent = || amount.as_str()?.strip_suffix('%')?.parse::<u16>().ok();
    amount
        .as_u64()
        .map(|count| count.min(u32::MAX.into()) as i64)
        .or_else(|| Some((whole * i64::from(percent()?) + 99) / 100))
}
