//! What really happened, for judging a client.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::FailureCause;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub at: Timestamp,
    pub fact: Fact,
}

/// A call's effects come before its `Call`. Sizes are in capacity units.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Fact {
    Call {
        /// Such as `SetDesiredCapacity`.
        action: String,
        /// As on the wire.
        arguments: BTreeMap<String, String>,
        outcome: CallOutcome,
    },
    /// The client read a group. The two numbers differ while reads lag.
    DesiredRead {
        group: String,
        returned: u32,
        actual: u32,
    },
    /// Desired capacity was written, perhaps with the value it had.
    DesiredWritten {
        group: String,
        from: u32,
        to: u32,
        by: Writer,
    },
    /// An instance began to count towards desired capacity.
    Launched {
        group: String,
        instance: String,
        node: String,
        zone: String,
        instance_type: String,
        weight: u32,
        cause: LaunchCause,
    },
    LaunchFailed {
        group: String,
        zone: String,
        instance_type: String,
        cause: FailureCause,
    },
    /// An instance was picked to leave its group.
    Terminating {
        group: String,
        instance: String,
        node: String,
        chosen_by: Chooser,
    },
    /// The client terminated an instance that was already leaving.
    TerminatedAgain {
        group: String,
        instance: String,
        node: String,
        decrement: bool,
    },
    /// The instance is gone.
    Terminated {
        group: String,
        instance: String,
        node: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CallOutcome {
    Ok,
    /// Refused with this error code.
    Error(String),
    /// The client got no reply.
    TimedOut {
        applied: bool,
    },
}

/// Who wrote a desired capacity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Writer {
    /// The client, by SetDesiredCapacity.
    ClientSet,
    /// The client, by terminating an instance with a decrement.
    ClientTerminate,
    /// The client, by LaunchInstances.
    ClientLaunch,
    /// A person or another controller.
    Other,
    ManagedUpdate,
}

impl Writer {
    pub fn is_client(self) -> bool {
        matches!(
            self,
            Self::ClientSet | Self::ClientTerminate | Self::ClientLaunch
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum LaunchCause {
    /// It was there from the start.
    Initial,
    /// The group was short of its desired capacity.
    Desired,
    LaunchInstances,
    Rebalance,
    Refresh,
}

/// Who picked the instance that leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Chooser {
    /// The client named it.
    Client {
        decrement: bool,
    },
    /// The termination policy, because the group was above the desired capacity last lowered by
    /// this writer, or had overshot when they changed it.
    ScaleIn {
        lowered_by: Writer,
    },
    Rebalance,
    SpotInterruption,
    Refresh,
    ManagedUpdate,
}
