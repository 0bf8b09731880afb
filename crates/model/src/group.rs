//! Node groups as a provider sees them.

use std::{fmt, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{GroupDetails, GroupId, InstanceId, Launch, LaunchId, Name, Price, ProviderId, Time};

/// Sizes are in the group's units, which are instances unless its machines have weights.
#[doc(alias = "NodeGroup")]
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Group {
    pub id: GroupId,
    pub min: u32,
    pub max: u32,
    pub desired: u32,
    pub instances: Vec<Instance>,
    pub launch: Arc<Launch>,
    pub zone_choice: ZoneChoice,
    /// Recent failed launches, oldest first.
    pub failures: Vec<LaunchFailure>,
    pub conditions: Conditions,
    pub options: GroupOptions,
    pub problems: Vec<Problem>,
}

impl Group {
    /// An empty group with nothing the matter.
    pub fn new(id: GroupId, min: u32, max: u32, launch: Arc<Launch>) -> Self {
        Self {
            id,
            min,
            max,
            desired: 0,
            instances: Vec::new(),
            launch,
            zone_choice: ZoneChoice::Balanced,
            failures: Vec::new(),
            conditions: Conditions::default(),
            options: GroupOptions::default(),
            problems: Vec::new(),
        }
    }

    /// The instances that fill desired capacity.
    pub fn active(&self) -> impl Iterator<Item = &Instance> {
        self.instances
            .iter()
            .filter(|instance| instance.state.is_active())
    }

    /// Whether nothing shows that the instance came from an earlier launch configuration.
    pub fn launched_as_now(&self, instance: &Instance) -> bool {
        instance
            .launch
            .as_ref()
            .is_none_or(|launch| *launch == self.launch.id)
    }

    /// Of one machine of this type or, where the type is not known, of the most expensive that it launches.
    pub fn price_of(
        &self,
        machine_type: Option<&Name>,
        details: Option<&GroupDetails>,
    ) -> Option<Price> {
        let mut machines = self.launch.machines.iter();
        let Some(name) = machine_type else {
            return machines.filter_map(|machine| machine.price).max();
        };
        match machines.find(|machine| machine.machine_type == *name) {
            Some(machine) => machine.price,
            None => details?.former_prices.get(name).copied(),
        }
    }

    /// Desired units for which there is no instance.
    pub fn unfilled(&self) -> u32 {
        self.active().fold(self.desired, |left, instance| {
            left.saturating_sub(instance.weight)
        })
    }

    /// Units that instances fill beyond desired capacity.
    pub fn surplus(&self) -> u32 {
        let filled = (self.active().map(|it| it.weight)).fold(0, u32::saturating_add);
        filled.saturating_sub(self.desired)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Instance {
    pub id: InstanceId,
    /// `None` until the provider knows it.
    pub provider_id: Option<ProviderId>,
    pub state: InstanceState,
    pub zone: Option<Name>,
    pub machine_type: Option<Name>,
    pub weight: u32,
    /// Equals the group's [`Launch::id`] if it was launched from what the group would launch now.
    pub launch: Option<LaunchId>,
    /// The cloud will not pick it when the group shrinks.
    pub protected: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum InstanceState {
    Starting,
    /// Says nothing about its kubelet.
    Running,
    /// Fills desired capacity but is not to be ended: under repair, or in a state not known.
    Held,
    /// On its way out, by anyone's doing.
    Leaving,
    /// Set aside by a person.
    Parked,
    /// Waiting in a pool; neither capacity nor a failure.
    Warm,
}

impl InstanceState {
    pub fn is_active(self) -> bool {
        matches!(self, Self::Starting | Self::Running | Self::Held)
    }
}

/// Who picks the zone of a new instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ZoneChoice {
    /// The cloud does: the zone with fewest instances.
    Balanced,
    /// The caller may name it.
    Named,
}

#[doc(alias = "InstanceErrorInfo")]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaunchFailure {
    pub at: Time,
    pub kind: FailureKind,
    pub zone: Option<Name>,
    pub message: String,
}

#[doc(alias = "InstanceErrorClass")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    Capacity,
    Quota,
    Subnet,
    Configuration,
    Other,
}

impl fmt::Display for FailureKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Capacity => "no capacity",
            Self::Quota => "over quota",
            Self::Subnet => "subnet full",
            Self::Configuration => "bad configuration",
            Self::Other => "launch failed",
        })
    }
}

/// Independent things that may be true of a group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Conditions {
    pub launches_suspended: bool,
    pub terminations_suspended: bool,
    /// An update or refresh is replacing its instances.
    pub replacing: bool,
    /// The cloud ends and launches instances by itself to even out zones.
    pub rebalances_zones: bool,
    /// A write's outcome is unknown, and no other is made until a read settles it.
    pub writes_frozen: bool,
    /// The provider can lower desired capacity without the cloud ending a running instance.
    pub shields_withdrawal: bool,
}

/// Settings that a group overrides.
#[doc(alias = "NodeGroupAutoscalingOptions")]
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct GroupOptions {
    pub utilization_threshold: Option<f64>,
    pub gpu_utilization_threshold: Option<f64>,
    pub unneeded_time: Option<Duration>,
    pub unready_time: Option<Duration>,
    pub ignore_daemon_utilization: Option<bool>,
    pub max_provision_time: Option<Duration>,
    pub max_startup_time: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Warning,
    Error,
}

/// Something that an operator should fix.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Problem {
    pub severity: Severity,
    /// A stable name for the kind of problem, such as `malformed-tag`.
    pub code: &'static str,
    pub message: String,
    pub fix: String,
}

/// What becomes of desired capacity when an instance is terminated.
#[doc(alias = "ShouldDecrementDesiredCapacity")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Removal {
    /// It falls by the instance's weight.
    Shrink,
    /// It stays, so the cloud launches another.
    Replace,
}

/// A request for more units.
#[doc(alias("ScaleUp", "IncreaseSize"))]
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Growth {
    pub group: GroupId,
    /// The desired capacity that the decision rested on. If a fresh read shows more, someone else
    /// has bought, and the request is refused as stale.
    pub from: u32,
    pub units: u32,
    /// Only for a group whose zone can be [named](ZoneChoice::Named).
    pub zone: Option<Name>,
}

/// A request to take back desired units that no instance fills.
#[doc(alias = "DecreaseTargetSize")]
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Withdrawal {
    pub group: GroupId,
    pub units: u32,
    /// Instances that hold no work. Every other one must be out of the cloud's reach during the
    /// write, or it is refused.
    pub idle: Vec<InstanceId>,
}

/// Desired capacity before and after a write.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Resized {
    pub from: u32,
    pub to: u32,
    /// Why fewer units were granted than asked for, where the cloud says so at once.
    pub shortfall: Option<LaunchFailure>,
}

/// Why a write to a group did not certainly succeed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum WriteError {
    /// Nothing was written. Decide again from the group as it now is.
    #[error("the group changed since it was read")]
    Stale,
    /// Nothing was written, through no fault of the group: throttled, unreachable, or not leading.
    #[error("not written for now: {0}")]
    Unavailable(String),
    /// Nothing was written, and trying again soon will not help.
    #[error("refused: {0}")]
    Refused(String),
    /// It may or may not have been written.
    #[error("outcome unknown: {0}")]
    Unknown(String),
}
