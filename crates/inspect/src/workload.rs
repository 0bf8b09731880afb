//! The workload that a pod belongs to, by the name that its author gave it.

use std::fmt;

use plimsoll_model::{OwnerKind, Pod};

/// A CronJob names each Job after the minute since 1970 that it is for.
const SCHEDULE_DIGITS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Workload<'a> {
    pub kind: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
}

impl<'a> Workload<'a> {
    /// Deployments and CronJobs are not read, so they are known by how they name what they make.
    pub fn of(pod: &'a Pod) -> Self {
        let (kind, name) = match &pod.policy.owner {
            None => ("Pod", &*pod.key.name),
            Some(owner) => match (&owner.kind, owner.name.rsplit_once('-')) {
                (OwnerKind::ReplicaSet, Some((stem, _)))
                    if pod.labels.value("pod-template-hash").is_some() || has_hash(&owner.name) =>
                {
                    ("Deployment", stem)
                }
                (OwnerKind::Job, Some((stem, minute)))
                    if minute.len() == SCHEDULE_DIGITS
                        && minute.bytes().all(|it| it.is_ascii_digit()) =>
                {
                    ("CronJob", stem)
                }
                (kind, _) => (kind.name(), owner.name.as_str()),
            },
        };
        Self {
            kind,
            namespace: &pod.key.namespace,
            name,
        }
    }
}

/// Whether the name ends in a template's hash, which is drawn from these characters.
fn has_hash(name: &str) -> bool {
    let hash = name.rsplit('-').next().unwrap_or_default();
    (5..=10).contains(&hash.len()) && hash.chars().all(|c| "456789bcdf".contains(c))
}

impl fmt::Display for Workload<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}
