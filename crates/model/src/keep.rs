//! Why a node is still here.

use std::fmt;

use serde::Serialize;

use crate::Time;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum KeepReason {
    /// It belongs to no group that Plimsoll manages.
    Unmanaged,
    /// It is not needed, and goes at this time if that lasts.
    Unneeded { since: Time, until: Time },
}

impl fmt::Display for KeepReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unmanaged => f.write_str("it is in no managed group"),
            Self::Unneeded { since, until } => {
                write!(f, "unneeded since {since}; it goes at {until}")
            }
        }
    }
}
