//! Disruption budgets and the Eviction API.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use plimsoll_cluster::ApiError;
use plimsoll_model::{Budget, ObjectKey, OwnerKind, Pod, PodRole, Uid};
use serde_json::{Value, json};

use super::Kube;
use crate::{ObjectRef, WorkloadName, history::Event};

/// Counts of the pods that a budget covers.
struct Health {
    current: i64,
    desired: i64,
    expected: i64,
}

/// Pods of one namespace with the same labels: one of them, how many are Ready, and their workloads.
type Alike<'k> = (&'k Pod, i64, BTreeSet<&'k WorkloadName>);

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
            (Some((name, budget)), None) if !self.lets_go(name, budget, pod) => {
                return Err(ApiError::BudgetRefused(format!(
                    "The disruption budget {} allows none",
                    name.name
                )));
            }
            _ => {}
        }
        let is_job = (pod.policy.owner.as_ref()).is_some_and(|it| it.kind == OwnerKind::Job);
        self.pods_moved += u64::from(pod.policy.role == PodRole::Workload);
        if let Some(bound) = self
            .processes
            .get(key)
            .and_then(|it| it.bound)
            .filter(|_| is_job)
        {
            self.work_discarded += self.now.since(bound);
        }
        self.record(Event::Evicted(key.clone()));
        self.delete_pod(key, Some(grace));
        self.refresh_budgets();
        Ok(())
    }

    /// Writes each budget's status, as the disruption controller does.
    pub(super) fn refresh_budgets(&mut self) {
        if self.cluster().budgets.is_empty() {
            return;
        }
        let pods = self.pods_by_labels();
        let healths: Vec<_> = (self.cluster().budgets.iter())
            .map(|(name, budget)| (name.clone(), self.health(name, budget, &pods)))
            .collect();
        for (name, health) in healths {
            let status = json!({
                "currentHealthy": health.current,
                "desiredHealthy": health.desired,
                "expectedPods": health.expected,
                "disruptionsAllowed": (health.current - health.desired).max(0),
            });
            if let Some(manifest) = self.manifests.get_mut(&reference(&name))
                && manifest["status"] != status
            {
                manifest["status"] = status;
                let manifest = manifest.clone();
                self.put_json(&manifest);
            }
        }
    }

    fn lets_go(&self, name: &ObjectKey, budget: &Budget, pod: &Pod) -> bool {
        let Health {
            current, desired, ..
        } = self.health(name, budget, &self.pods_by_labels());
        // A pod that is not Ready takes nothing from a budget that asks for some pods and has them.
        let is_free = self.spec_of(name)["unhealthyPodEvictionPolicy"] == "AlwaysAllow"
            || (desired > 0 && current >= desired);
        current > desired || (!pod.ready && is_free)
    }

    fn spec_of(&self, budget: &ObjectKey) -> &Value {
        self.manifests
            .get(&reference(budget))
            .map_or(&Value::Null, |manifest| &manifest["spec"])
    }

    fn pods_by_labels(&self) -> Vec<Alike<'_>> {
        let mut alike = HashMap::<_, Alike<'_>>::new();
        for pod in self.cluster().pods.values() {
            let entry = alike.entry((&pod.key.namespace, &pod.labels));
            let (_, ready, workloads) = entry.or_insert((pod, 0, BTreeSet::new()));
            *ready += i64::from(pod.ready);
            workloads.extend(self.processes.get(&pod.key).map(|it| &it.workload));
        }
        alike.into_values().collect()
    }

    fn health(&self, name: &ObjectKey, budget: &Budget, pods: &[Alike<'_>]) -> Health {
        let (mut healthy, mut workloads) = (0, BTreeSet::<&WorkloadName>::new());
        for (_, ready, theirs) in pods.iter().filter(|it| covers(name, budget, it.0)) {
            healthy += ready;
            workloads.extend(theirs);
        }
        let sizes = workloads
            .into_iter()
            .filter_map(|workload| self.workloads.get(workload));
        let expected: i64 = sizes.map(|workload| i64::from(workload.size)).sum();
        let spec = self.spec_of(name);
        let desired = match share(&spec["maxUnavailable"], expected) {
            Some(unavailable) => (expected - unavailable).max(0),
            None => share(&spec["minAvailable"], expected).unwrap_or(0),
        };
        Health {
            current: healthy,
            desired,
            expected,
        }
    }
}

fn reference(budget: &ObjectKey) -> ObjectRef {
    ObjectRef::new("PodDisruptionBudget", Some(&budget.namespace), &budget.name)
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{History, parse, rig::ORIGIN};

    /// Whether a pod may be evicted that is not Ready, beside one that is.
    fn evicts_unready(budget: &str) -> bool {
        let text = format!(
            "
version: 1
name: test
objects:
  - {{kind: Node, metadata: {{name: a}}, status: {{capacity: {{pods: '9'}}}}}}
  - {{kind: Pod, metadata: {{name: well, labels: {{app: x}}}}}}
  - {{kind: Pod, metadata: {{name: stuck, labels: {{app: x}}, annotations: {{sim.plimsoll.dev/ready-after: 1h}}}}}}
  - {{kind: PodDisruptionBudget, metadata: {{name: x}}, spec: {{selector: {{matchLabels: {{app: x}}}}, {budget}}}}}"
        );
        let scenario = parse("test", &text).unwrap().remove(0);
        let history = History::new(&scenario, ORIGIN.timestamp()).unwrap();
        let mut kube = Kube::new(history, scenario.kubernetes);
        kube.populate(&scenario).unwrap();
        let key = ObjectKey::new("default", "stuck");
        let uid = kube.cluster().pods.get(&key).unwrap().uid.clone();
        kube.evict(&key, &uid, Duration::ZERO).is_ok()
    }

    #[test]
    fn a_pod_that_is_not_ready_goes_if_its_budget_is_met_or_always_allows_it() {
        assert!(evicts_unready("minAvailable: 1"));
        assert!(!evicts_unready("minAvailable: 2"));
        assert!(evicts_unready(
            "minAvailable: 2, unhealthyPodEvictionPolicy: AlwaysAllow"
        ));
    }
}
