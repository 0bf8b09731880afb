//! The changes that Plimsoll makes to pods, each behind a flag of its own.

use crate::Name;

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PodEdit {
    /// Takes the pod out of this ReplicaSet by label, so that the ReplicaSet starts another.
    Release { replica_set: Name },
    /// Undoes that.
    Restore,
    /// Sets `controller.kubernetes.io/pod-deletion-cost`, unless the pod has it.
    SetDeletionCost(i32),
}
