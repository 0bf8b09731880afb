//! The life of a pod.

use std::time::Duration;

use plimsoll_cluster::{Change, Kind, Object};
use plimsoll_fake_asg::PodBehaviour;
use plimsoll_model::{
    Name, ObjectKey, Placement, Pod, PodDetails, PodEdit, PodRole, Time, Uid, keys,
};

use super::{Kube, Timer};
use crate::{WorkloadName, history::Event};

/// What the rig knows of a pod beyond what the API server shows.
pub(super) struct Process {
    pub workload: WorkloadName,
    /// Of its workload's template.
    pub revision: u32,
    /// In order of creation.
    pub serial: u64,
    pub behaviour: PodBehaviour,
    pub deletion_cost: Option<i32>,
    pub bound: Option<Time>,
}

impl Kube {
    pub(super) fn create_pod(
        &mut self,
        mut pod: Pod,
        mut details: Option<PodDetails>,
        process: Process,
    ) {
        pod.uid = Uid(format!("pod-{}", process.serial).into());
        pod.created = self.now;
        let (key, node) = (pod.key.clone(), pod.node().cloned());
        if pod.policy.role == PodRole::Workload {
            self.demand_changes.push((pod.spec.clone(), 1));
        }
        if let Some(workload) = self.workloads.get_mut(&process.workload) {
            workload.pods.insert(key.clone());
        }
        self.processes.insert(key.clone(), process);
        self.pending.insert(key.clone());
        if let Some(details) = &mut details {
            self.make_resource_claims(&key, details);
        }
        self.put_pod(Box::new(pod), details);
        if let Some(node) = node {
            self.bind(&key, &node);
        }
    }

    pub(super) fn change_pod(&mut self, key: &ObjectKey, change: impl FnOnce(&mut Pod)) {
        let Some(mut pod) = self.cluster().pods.get(key).cloned() else {
            return;
        };
        change(&mut pod);
        self.put_pod(pod, self.details().pods.get(key).cloned());
        self.stir_workload_of(key);
    }

    fn put_pod(&mut self, pod: Box<Pod>, details: Option<PodDetails>) {
        let key = pod.key.clone();
        let object = match details {
            Some(details) => Object::DetailedPod(pod, Box::new(details)),
            None => Object::Pod(pod),
        };
        self.put(Kind::Pod, key, object);
    }

    /// `None` if there is no such pod.
    pub fn edit_pod(&mut self, key: &ObjectKey, uid: &Uid, edit: &PodEdit) -> Option<()> {
        self.cluster().pods.get(key).filter(|pod| pod.uid == *uid)?;
        let (from, to) = match edit {
            PodEdit::Release { .. } => (keys::POD_TEMPLATE_HASH, keys::RELEASED_LABEL),
            PodEdit::Restore => (keys::RELEASED_LABEL, keys::POD_TEMPLATE_HASH),
            PodEdit::SetDeletionCost(cost) => {
                (self.processes.get_mut(key)?.deletion_cost).get_or_insert(*cost);
                return Some(());
            }
            _ => return None,
        };
        self.change_pod(key, |pod| {
            let labels = pod.labels.iter().map(|(key, value)| {
                let key = if key == from { to } else { key.as_str() };
                (Name::new(key), value.clone())
            });
            pod.labels = labels.collect();
        });
        Some(())
    }

    pub(super) fn bind(&mut self, key: &ObjectKey, node: &Name) {
        let (Some(process), Some(pod)) = (self.processes.get(key), self.cluster().pods.get(key))
        else {
            return;
        };
        let (behaviour, uid) = (process.behaviour, pod.uid.clone());
        self.processes
            .entry(key.clone())
            .and_modify(|it| it.bound = Some(self.now));
        self.provision_for(key, node);
        self.pending.remove(key);
        let starts = self.hosts.get_mut(node).is_some_and(|host| {
            host.pods.insert(key.clone());
            host.running
        });
        self.change_pod(key, |pod| {
            pod.placement = Placement::Bound(node.clone());
            pod.ready = starts && behaviour.ready_after.is_zero();
        });
        if !behaviour.ready_after.is_zero() {
            self.after(
                behaviour.ready_after,
                Timer::Ready(key.clone(), uid.clone()),
            );
        }
        if let Some(run_time) = behaviour.run_time {
            self.after(run_time, Timer::Succeed(key.clone(), uid));
        }
    }

    /// `grace` overrides the pod's own grace period.
    pub(super) fn delete_pod(&mut self, key: &ObjectKey, grace: Option<Duration>) {
        let (Some(process), Some(pod)) = (self.processes.get(key), self.cluster().pods.get(key))
        else {
            return;
        };
        if pod.node().is_none() {
            return self.forget_pod(key);
        }
        if pod.deleted.is_some() {
            return;
        }
        let grace = grace.unwrap_or(pod.policy.grace);
        let (stopping, uid) = (process.behaviour.shutdown_time.min(grace), pod.uid.clone());
        let deadline = self.now + grace;
        self.change_pod(key, |pod| {
            (pod.deleted, pod.ready) = (Some(deadline), false)
        });
        self.after(stopping + super::REACTION, Timer::Stopped(key.clone(), uid));
    }

    pub(super) fn forget_pod(&mut self, key: &ObjectKey) {
        let Some(pod) = self.cluster().pods.get(key).cloned() else {
            return;
        };
        self.stir_workload_of(key);
        if let Some(workload) = self
            .processes
            .remove(key)
            .and_then(|it| self.workloads.get_mut(&it.workload))
        {
            workload.pods.remove(key);
        }
        if let Some(host) = pod.node().and_then(|node| self.hosts.get_mut(node)) {
            host.pods.remove(key);
        }
        if pod.policy.role == PodRole::Workload {
            self.demand_changes.push((pod.spec.clone(), -1));
        }
        self.pending.remove(key);
        let details = self.details().pods.get(key).cloned();
        self.commit(Change::Delete(Kind::Pod, key.clone()));
        self.remove_resource_claims(details);
        for claim in pod.claims.iter().filter(|claim| claim.ephemeral) {
            self.commit(Change::Delete(Kind::Claim, claim.claim.clone()));
        }
    }

    /// Its kubelet is back, and catches up on what it missed.
    pub(super) fn resume_pod(&mut self, key: &ObjectKey) {
        let (Some(process), Some(pod)) = (self.processes.get(key), self.cluster().pods.get(key))
        else {
            return;
        };
        let (behaviour, uid) = (process.behaviour, pod.uid.clone());
        if pod.deleted.is_some() {
            return self.forget_pod(key);
        }
        if let Some(run_time) = behaviour.run_time {
            self.after(run_time, Timer::Succeed(key.clone(), uid.clone()));
        }
        self.after(behaviour.ready_after, Timer::Ready(key.clone(), uid));
    }

    pub(super) fn become_ready(&mut self, key: &ObjectKey, uid: &Uid) {
        if self
            .tended(key, uid)
            .is_some_and(|pod| pod.deleted.is_none())
        {
            self.change_pod(key, |pod| pod.ready = true);
        }
    }

    pub(super) fn succeed(&mut self, key: &ObjectKey, uid: &Uid) {
        if self
            .tended(key, uid)
            .is_none_or(|pod| pod.deleted.is_some())
        {
            return;
        }
        if let Some(workload) = self
            .processes
            .get(key)
            .and_then(|it| self.workloads.get_mut(&it.workload))
        {
            workload.succeeded += 1;
        }
        self.record(Event::Succeeded(key.clone()));
        self.forget_pod(key);
    }

    pub(super) fn finish_stopping(&mut self, key: &ObjectKey, uid: &Uid) {
        if self.tended(key, uid).is_some() {
            self.forget_pod(key);
        }
    }

    /// Exactly this pod, if a kubelet is looking after it.
    fn tended(&self, key: &ObjectKey, uid: &Uid) -> Option<&Pod> {
        let pod = self.cluster().pods.get(key).filter(|pod| pod.uid == *uid)?;
        self.hosts.get(pod.node()?)?.running.then_some(pod)
    }

    fn stir_workload_of(&mut self, pod: &ObjectKey) {
        if let Some(process) = self
            .processes
            .get(pod)
            .filter(|it| !self.stirred.contains(&it.workload))
        {
            self.stirred.insert(process.workload.clone());
        }
    }
}
