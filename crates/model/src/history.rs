//! Decisions that were made, as they are kept for people to read later.

use serde::{Deserialize, Serialize};

use crate::{GroupId, Name, Time};

/// A scale-up or a removal, or the failure of one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PastDecision {
    pub at: Time,
    /// The `kind` of its log line, such as `grow`.
    pub kind: String,
    pub text: String,
    pub group: Option<GroupId>,
    pub node: Option<Name>,
    /// The first few that it was for or that it moved, as `NAMESPACE/NAME`.
    pub pods: Vec<String>,
    /// The nearest rivals first.
    pub passed_over: Vec<PassedOver>,
}

/// A group that a scale-up did not choose.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PassedOver {
    pub group: GroupId,
    pub why: String,
    /// It might have been chosen, had its launches not failed.
    #[serde(default)]
    pub failed: bool,
}

impl PassedOver {
    pub fn new(group: GroupId, why: String, failed: bool) -> Self {
        Self { group, why, failed }
    }
}
