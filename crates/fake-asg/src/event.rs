//! What can happen to an account while a test runs.

use serde::{Deserialize, Serialize};

use crate::{
    GoDuration,
    spec::{LaunchSpec, Process},
};

/// An event or a fault. A fault lasts `for` a while or, without that, until `recover`.
/// An `instance` is named by its id or by its node's name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    deny_unknown_fields,
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum CloudEvent {
    /// Launches fail.
    NoCapacity(Shortage),
    /// Launches succeed, but each only after `delay`, with no sign of it until then.
    SlowLaunches {
        group: Option<String>,
        delay: GoDuration,
        #[serde(rename = "for")]
        lasts: Option<GoDuration>,
    },
    /// Up to `count` of the launches that the group is short of succeed, whatever the shortage.
    LateLaunch {
        group: String,
        #[serde(default = "one")]
        count: u32,
        #[serde(default)]
        when: Moment,
    },
    /// Instances launched from now on never join the cluster.
    NeverRegister {
        group: Option<String>,
        #[serde(rename = "for")]
        lasts: Option<GoDuration>,
    },
    /// Instances that start terminating stay listed for `delay`.
    SlowTermination {
        group: Option<String>,
        delay: GoDuration,
        #[serde(rename = "for")]
        lasts: Option<GoDuration>,
    },
    /// Ends the faults that name this group or, without a group, all faults.
    Recover {
        group: Option<String>,
    },
    /// Adds a version to the group's launch template.
    NewTemplateVersion {
        group: String,
        template: Box<LaunchSpec>,
    },
    /// AWS takes back one instance, or `count` of a group's at random, and replaces them.
    SpotInterruption {
        group: Option<String>,
        instance: Option<String>,
        #[serde(default = "one")]
        count: u32,
    },
    /// The instance's kubelet stops; AWS notices nothing.
    KubeletStops {
        instance: String,
    },
    /// DescribeAutoScalingGroups shows the groups as they were `lag` ago.
    LaggingReads {
        lag: GoDuration,
        #[serde(rename = "for")]
        lasts: Option<GoDuration>,
    },
    /// Auto Scaling calls share a bucket of `burst` tokens that refills by `perSecond`.
    Throttle {
        #[serde(default)]
        per_second: f64,
        #[serde(default)]
        burst: u32,
        #[serde(rename = "for")]
        lasts: Option<GoDuration>,
    },
    /// Calls fail with HTTP 503: those listed (`SetDesiredCapacity`), or all.
    Outage {
        #[serde(default)]
        actions: Vec<String>,
        #[serde(rename = "for")]
        lasts: Option<GoDuration>,
    },
    /// The next `count` writes get no reply, although they take effect unless `lost`.
    WriteTimesOut {
        group: Option<String>,
        #[serde(default = "one")]
        count: u32,
        #[serde(default)]
        lost: bool,
    },
    /// Someone else sets desired capacity `to` a number, or changes it `by` one, within the limits.
    SetDesired {
        group: String,
        to: Option<u32>,
        by: Option<i32>,
        #[serde(default)]
        when: Moment,
    },
    /// Someone else changes the group's limits.
    SetLimits {
        group: String,
        min: Option<u32>,
        max: Option<u32>,
    },
    /// Replaces each instance in turn, launching first and terminating the old one `warmup` later.
    InstanceRefresh {
        group: String,
        warmup: Option<GoDuration>,
    },
    /// As EKS does it: raises maximum and desired capacity, cordons and replaces each old node
    /// `pace` apart, and lowers both again.
    ManagedUpdate {
        group: String,
        pace: Option<GoDuration>,
    },
    /// Parks an instance and lowers desired capacity to match.
    EnterStandby {
        instance: String,
    },
    ExitStandby {
        instance: String,
    },
    Protect {
        instance: String,
    },
    Unprotect {
        instance: String,
    },
    Suspend {
        group: String,
        processes: Vec<Process>,
    },
    /// Resuming `AZRebalance` on an uneven group starts a rebalance.
    Resume {
        group: String,
        processes: Vec<Process>,
    },
    /// Replaces the list of IAM actions that the caller lacks.
    DenyActions {
        actions: Vec<String>,
    },
}

impl CloudEvent {
    /// The group that the event names, if it names one.
    pub fn group(&self) -> Option<&str> {
        use CloudEvent::*;
        match self {
            NoCapacity(Shortage { group, .. })
            | SlowLaunches { group, .. }
            | NeverRegister { group, .. }
            | SlowTermination { group, .. }
            | Recover { group }
            | SpotInterruption { group, .. }
            | WriteTimesOut { group, .. } => group.as_deref(),
            LateLaunch { group, .. }
            | NewTemplateVersion { group, .. }
            | SetDesired { group, .. }
            | SetLimits { group, .. }
            | InstanceRefresh { group, .. }
            | ManagedUpdate { group, .. }
            | Suspend { group, .. }
            | Resume { group, .. } => Some(group),
            KubeletStops { .. }
            | LaggingReads { .. }
            | Throttle { .. }
            | Outage { .. }
            | EnterStandby { .. }
            | ExitStandby { .. }
            | Protect { .. }
            | Unprotect { .. }
            | DenyActions { .. } => None,
        }
    }
}

fn one() -> u32 {
    1
}

/// Launches that match every given field fail.
#[doc(alias = "InsufficientInstanceCapacity")]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Shortage {
    pub group: Option<String>,
    pub zone: Option<String>,
    pub instance_type: Option<String>,
    /// This many still succeed first.
    pub after_launching: u32,
    pub cause: FailureCause,
    pub status: FailureStatus,
    #[serde(rename = "for")]
    pub lasts: Option<GoDuration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FailureCause {
    /// Worded for On-Demand or Spot, as fits the launch.
    #[default]
    Capacity,
    SpotPrice,
    Quota,
    SubnetFull,
    UnsupportedInZone,
    Configuration,
    /// No activity is recorded: the instance just does not come.
    Silent,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailureStatus {
    #[default]
    Failed,
    Cancelled,
}

/// When an event strikes, so that races can be staged exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Moment {
    #[default]
    Now,
    /// Just before the client next reads the group.
    BeforeNextRead,
    /// Just after the client next reads the group, so that what it read is already stale.
    AfterNextRead,
    /// Between the client's last read of the group and its next write to it.
    BeforeNextWrite,
}
