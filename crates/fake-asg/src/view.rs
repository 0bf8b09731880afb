//! The true state of groups and instances, whatever the API currently shows.

use jiff::Timestamp;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GroupView {
    pub name: String,
    pub min: u32,
    pub max: u32,
    pub desired: u32,
    pub zones: Vec<String>,
    /// Oldest first, with leaving, parked and warm instances.
    pub instances: Vec<InstanceView>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct InstanceView {
    pub id: String,
    pub node: String,
    pub zone: String,
    pub instance_type: String,
    pub weight: u32,
    pub spot: bool,
    /// In US dollars.
    pub hourly_price: f64,
    pub state: Lifecycle,
    pub protected: bool,
    pub launched_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Lifecycle {
    Pending,
    PendingWait,
    InService,
    Standby,
    TerminatingWait,
    Terminating,
    WarmedPending,
    WarmedStopped,
}

impl Lifecycle {
    /// Whether an instance in this state fills desired capacity.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Pending | Self::PendingWait | Self::InService)
    }

    pub fn is_leaving(self) -> bool {
        matches!(self, Self::TerminatingWait | Self::Terminating)
    }

    pub fn is_warm(self) -> bool {
        matches!(self, Self::WarmedPending | Self::WarmedStopped)
    }

    /// As AWS spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "Pending",
            Self::PendingWait => "Pending:Wait",
            Self::InService => "InService",
            Self::Standby => "Standby",
            Self::TerminatingWait => "Terminating:Wait",
            Self::Terminating => "Terminating",
            Self::WarmedPending => "Warmed:Pending",
            Self::WarmedStopped => "Warmed:Stopped",
        }
    }
}
