//! The trait a backend implements, its conformance suite, and the parts that backends share.

pub mod bounds;
mod clock;
pub mod conformance;
pub mod expectations;
mod fence;
pub mod launch;

use std::{
    collections::{BTreeMap, BTreeSet},
    pin::Pin,
    sync::Arc,
};

pub use async_trait::async_trait;
pub use clock::Clock;
pub use fence::Fence;
use plimsoll_model::{
    Conventions, Group, GroupDetails, GroupId, Growth, InstanceId, ObjectKey, Problem, Removal,
    Resized, Withdrawal, WriteError,
};

/// Reads the cluster afresh when it is awaited, and fails if an instance must not be terminated.
pub type LastCheck<'a> = Pin<Box<dyn Future<Output = Result<(), WriteError>> + Send + 'a>>;

/// Which groups to read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Every group, and with that discovery.
    All,
    /// Only these, which are changing.
    Groups(BTreeSet<GroupId>),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ObserveError {
    /// Unreachable or throttled; worth retrying.
    #[error("{0}")]
    Unavailable(String),
    /// A permission that nothing works without is missing. The text names it.
    #[error("{0}")]
    Forbidden(String),
}

/// A source of node groups.
///
/// Calls may overlap. A backend makes one write to a group at a time, each resting on a fresh read,
/// and asks its [`Fence`] just before sending it.
#[doc(alias = "CloudProvider")]
#[async_trait]
pub trait Provider: Send + Sync {
    /// Reads groups from the backend. Trouble with one group is reported on that group.
    #[doc(alias = "Refresh")]
    async fn observe(&self, scope: Scope) -> Result<(), ObserveError>;

    /// The groups as last read, sorted by id, with every write that has returned already shown in
    /// them, however far the backend's reads lag.
    #[doc(alias = "NodeGroups")]
    fn groups(&self) -> Vec<Arc<Group>>;

    /// What it knows of those groups that [`Group`] has no field for.
    fn group_details(&self) -> BTreeMap<GroupId, GroupDetails> {
        BTreeMap::new()
    }

    /// Raises desired capacity. It never writes less than a fresh read or an earlier write of its own.
    #[doc(alias("IncreaseSize", "scale_up"))]
    async fn grow(&self, growth: &Growth) -> Result<Resized, WriteError>;

    /// Ends exactly this instance. If it is already leaving or gone that is success and changes
    /// nothing, so a removal can be repeated after a restart. A group whose details say that it
    /// [cannot replace](GroupDetails::cannot_replace) refuses [`Removal::Replace`].
    #[doc(alias("DeleteNodes", "scale_down"))]
    async fn remove(
        &self,
        group: &GroupId,
        instance: &InstanceId,
        removal: Removal,
    ) -> Result<Resized, WriteError>;

    /// As [`Self::remove`], unless `last_check` fails. A backend that may wait before its write, for a
    /// read or a rate limit, awaits the check after that.
    async fn remove_checked(
        &self,
        group: &GroupId,
        instance: &InstanceId,
        removal: Removal,
        last_check: LastCheck<'_>,
    ) -> Result<Resized, WriteError> {
        last_check.await?;
        self.remove(group, instance, removal).await
    }

    /// Takes back desired capacity that no instance fills, if that can cost no busy instance.
    #[doc(alias = "DecreaseTargetSize")]
    async fn withdraw(&self, _withdrawal: &Withdrawal) -> Result<Resized, WriteError> {
        Err(WriteError::Refused(
            "this provider cannot withdraw unfilled demand".into(),
        ))
    }

    /// Hands a new leader what the last one showed as [`GroupDetails::temporarily_protected`], so that it
    /// lifts the protection in its place. The group may not have been read yet.
    fn inherit_protection(&self, _group: &GroupId, _instances: &BTreeSet<InstanceId>) {}

    /// Waits for news that the backend sends by itself, such as an interruption notice, and returns
    /// once [`Self::group_details`] shows it. Only the leader calls it, and may drop it at any time.
    async fn listen(&self) {
        std::future::pending().await
    }

    fn conventions(&self) -> Conventions {
        Conventions::default()
    }

    /// Problems that belong to no one group, such as a missing optional permission.
    fn problems(&self) -> Vec<Problem> {
        Vec::new()
    }

    /// What is wrong with its permissions and the like, found by reading only. It is asked after an
    /// observation, and may repeat [`Self::problems`].
    async fn probe(&self) -> Vec<Problem> {
        Vec::new()
    }

    /// ConfigMaps that change what its nodes look like.
    fn config_maps(&self) -> Vec<ObjectKey> {
        Vec::new()
    }

    /// Hands over the data of one of [`Self::config_maps`], empty if it does not exist.
    fn configure(&self, _config_map: &ObjectKey, _data: &BTreeMap<String, String>) {}
}
