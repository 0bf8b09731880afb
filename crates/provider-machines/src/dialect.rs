//! What differs between the two machine APIs.

use std::ops::RangeInclusive;

use plimsoll_model::{Conventions, GroupId, GroupOptions, LaunchFailure, Problem};
use serde_json::Value;

use crate::facts::Facts;

/// Either API can run on any cloud, whose disk driver copies the zone to a label of its own.
pub(crate) const CLOUD_ZONE_LABELS: &[&str] = &[
    "topology.ebs.csi.aws.com/zone",
    "topology.disk.csi.azure.com/zone",
    "topology.gke.io/zone",
];

/// What those clouds put on a node that is in trouble.
pub(crate) const CLOUD_STATUS_TAINTS: &[&str] = &[
    "NodeWithImpairedVolumes",
    "cloud.google.com/impending-node-termination",
];

pub(crate) trait Dialect: Send + Sync {
    fn api_group(&self) -> &str;

    /// The namespaces to look in; `None` for all.
    fn namespaces(&self) -> Option<Vec<&str>>;

    fn has_machine_pools(&self) -> bool {
        false
    }

    /// Whether a MachineDeployment, a MachinePool, or a MachineSet that belongs to none, is a group
    /// to manage.
    fn admit(&self, kind: Kind, scalable: &Value) -> Result<Option<Admitted>, Problem>;

    /// Groups that the operator has named, and that should therefore exist.
    fn expected(&self) -> Vec<GroupId> {
        Vec::new()
    }

    /// The parts of a MachineDeployment or MachineSet that decide what its nodes look like.
    fn launch_fields(&self) -> &'static [&'static str];

    /// The object that describes the group's machines.
    fn class(&self, scalable: &Value) -> Option<ClassRef>;

    fn predict(&self, scalable: &Value, class: &Value, facts: &mut Facts);

    fn options(&self, scalable: &Value, problems: &mut Vec<Problem>) -> GroupOptions;

    fn is_paused(&self, scalable: &Value) -> bool;

    /// The Cluster that can pause a group, if the group's own status may not show that.
    fn pausing_cluster<'s>(&self, _scalable: &'s Value) -> Option<&'s str> {
        None
    }

    /// Whether the group's controller is, or may be, of a release that shows no pause in its status
    /// and that ranks an unhealthy Machine level with a marked one.
    fn may_be_early(&self, _scalable: &Value) -> bool {
        false
    }

    /// By that controller's measure.
    fn is_unhealthy(&self, _machine: &Value) -> bool {
        false
    }

    /// The controller's own Deployment, if its later releases take a [trigger](crate::trigger).
    fn triggered_controller(&self) -> Option<&'static str> {
        None
    }

    /// What is wrong with the options.
    fn problems(&self) -> Vec<Problem> {
        Vec::new()
    }

    fn phase(&self, machine: &Value) -> Phase;

    /// The node to take the provider id from, where the Machine's own may be written differently.
    fn node_name<'m>(&self, _machine: &'m Value) -> Option<&'m str> {
        None
    }

    /// The annotation and value that make the controller remove a Machine before any other.
    fn mark(&self) -> (&str, &'static str);

    /// Whether that annotation, with this value, would compete with Plimsoll's mark.
    fn counts_as_mark(&self, value: &str) -> bool;

    fn conventions(&self) -> Conventions;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::enum_variant_names, reason = "group ids spell them so")]
pub(crate) enum Kind {
    MachineDeployment,
    MachineSet,
    MachinePool,
}

impl Kind {
    pub fn plural(self) -> &'static str {
        match self {
            Self::MachineDeployment => "machinedeployments",
            Self::MachineSet => "machinesets",
            Self::MachinePool => "machinepools",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Admitted {
    pub id: GroupId,
    pub min: u32,
    pub max: u32,
}

impl Admitted {
    pub fn bounds(&self) -> RangeInclusive<u32> {
        self.min..=self.max
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ClassRef {
    pub group: String,
    /// `None` for any that has it.
    pub version: Option<String>,
    pub plural: String,
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Starting,
    /// It counts towards replicas, but no instance could be made for it.
    Failing(LaunchFailure),
    Running,
    /// The controller would pass it over, or its state is not known.
    Held,
    Leaving,
}
