//! Checks that a backend keeps the promises of [`Provider`].
//!
//! Implement [`Rig`] over the backend or a stand-in for it, and call [`check`] from a test.

mod checks;

use std::{collections::BTreeSet, fmt, sync::Arc};

use async_trait::async_trait;
use plimsoll_model::{GroupId, InstanceId};

use crate::{Fence, Provider};

/// The backend, reached without the provider. Its methods may panic if the rig itself fails.
#[doc(alias = "TestHarness")]
#[async_trait]
pub trait Rig: Send + Sync {
    /// Makes a settled group of machines that weigh 1, whose next node the provider can predict, and
    /// disarms any fault. Earlier groups are not used again.
    async fn new_group(&mut self, sizes: Sizes) -> GroupId;

    /// A provider that manages the newest group and remembers nothing, as after a restart.
    async fn start(&self, fence: Fence) -> Arc<dyn Provider>;

    /// Returns once the backend has done all it was asked to and its reads show that. It is also
    /// called while a write is under way.
    async fn settle(&self);

    async fn truth(&self, group: &GroupId) -> Truth;

    /// Changes desired capacity as a person would.
    async fn set_desired(&self, group: &GroupId, desired: u32);

    /// Makes the provider's next write end with no answer, or with a server error.
    async fn break_next_write(&self, fate: Fate);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizes {
    pub min: u32,
    pub desired: u32,
    pub max: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Truth {
    pub desired: u32,
    /// Those that are neither gone nor on their way out.
    pub instances: BTreeSet<InstanceId>,
}

/// What becomes of a write whose sender hears nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Applied,
    Lost,
}

/// The checks that failed, by name, with what each saw.
#[derive(Clone, PartialEq, Eq)]
pub struct Failures(pub Vec<(&'static str, String)>);

impl fmt::Display for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .try_for_each(|(check, saw)| write!(f, "\n{check}: {saw}"))
    }
}

/// As [`fmt::Display`], so that `unwrap` prints a line for each.
impl fmt::Debug for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Failures {}

/// Runs every check, each on groups of its own.
pub async fn check(rig: &mut dyn Rig) -> Result<(), Failures> {
    let results = [
        ("template at zero", checks::template_at_zero(rig).await),
        ("growth", checks::growth(rig).await),
        ("bounds", checks::bounds(rig).await),
        ("another writer", checks::another_writer(rig).await),
        ("named removal", checks::named_removal(rig).await),
        (
            "a successful removal has lowered the size",
            checks::removal_lowers_size(rig).await,
        ),
        ("replacement", checks::replacement(rig).await),
        ("repeated removal", checks::repeated_removal(rig).await),
        (
            "interrupted removal",
            checks::interrupted_removal(rig).await,
        ),
        ("unknown outcome", checks::unknown_outcome(rig).await),
        ("withdrawal", checks::withdrawal(rig).await),
        ("fence", checks::fence(rig).await),
    ];
    let failed: Vec<_> = results
        .into_iter()
        .filter_map(|(name, result)| Some((name, result.err()?)))
        .collect();
    if failed.is_empty() {
        Ok(())
    } else {
        Err(Failures(failed))
    }
}
