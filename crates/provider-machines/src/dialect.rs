//! What differs between the two machine APIs.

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

    /// Whether a MachineDeployment, or a MachineSet that belongs to none, is a group to manage.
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
pub(crate) enum Kind {
    MachineDeployment,
    MachineSet,
}

impl Kind {
    pub fn plural(self) -> &'static str {
        match self {
            Self::MachineDeployment => "machinedeployments",
            Self::MachineSet => "machinesets",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Admitted {
    pub id: GroupId,
    pub min: u32,
    pub max: u32,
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
