//! What a group's next node will look like, fact by fact.

use std::{collections::BTreeMap, fmt};

use serde::Serialize;

use crate::{LaunchId, Name, Quantity, Taint};

/// Where a fact came from, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Source {
    /// A usual default, for want of anything better.
    Assumed,
    MachineType,
    Image,
    /// The group's own settings, such as its zones and disks.
    Group,
    /// What other nodes and volumes in the cluster show, such as a CSI key that mirrors the zone.
    Cluster,
    UserData,
    /// A tag or annotation that the operator put on the group.
    Tag,
    ManagedGroup,
    /// Settled real nodes of the same launch configuration.
    Learned,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Assumed => "a default",
            Self::MachineType => "the instance type",
            Self::Image => "the image",
            Self::Group => "the group's settings",
            Self::Cluster => "the cluster's other objects",
            Self::UserData => "user data",
            Self::Tag => "a tag",
            Self::ManagedGroup => "the managed node group",
            Self::Learned => "real nodes",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Fact<T> {
    pub value: T,
    pub source: Source,
}

/// Facts by key, in which a weaker source only fills gaps.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Facts<T>(pub BTreeMap<Name, Fact<T>>);

impl<T> Default for Facts<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Facts<T> {
    /// Sets the fact unless a stronger source already has.
    pub fn offer(&mut self, key: impl Into<Name>, value: T, source: Source) {
        let key = key.into();
        if self.0.get(&key).is_none_or(|held| held.source <= source) {
            self.0.insert(key, Fact { value, source });
        }
    }

    pub fn get(&self, key: &str) -> Option<&Fact<T>> {
        self.0.get(&Name::new(key))
    }

    pub fn values(&self) -> impl Iterator<Item = (&Name, &T)> {
        self.0.iter().map(|(key, fact)| (key, &fact.value))
    }
}

/// A node once it has settled, before DaemonSet pods take their share.
#[doc(alias("TemplateNodeInfo", "NodeTemplate"))]
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Template {
    pub labels: Facts<Name>,
    pub taints: Vec<Fact<Taint>>,
    /// The advertised size, on which groups are compared and cluster limits counted.
    pub capacity: Facts<Quantity>,
    pub allocatable: Facts<Quantity>,
    /// How many volumes each CSI driver may attach.
    pub attach_limits: Facts<u32>,
}

/// An hourly price in millionths of a unit. Only its ratio to other prices matters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Price(pub u64);

impl Price {
    /// In whole units, which are US dollars wherever a provider has prices.
    pub fn dollars(self) -> f64 {
        self.0 as f64 / 1e6
    }
}

/// One kind of machine that a group may launch.
#[doc(alias = "InstanceType")]
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Machine {
    pub machine_type: Name,
    /// How many of the group's units it fills; at least 1.
    pub weight: u32,
    pub price: Option<Price>,
    /// Without the labels that depend on the zone.
    pub template: Template,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Zone {
    pub name: Name,
    /// The labels that a node gets for being here.
    pub labels: Facts<Name>,
}

/// What a group would launch now: any of its machines, in any of its zones.
#[doc(alias("LaunchTemplate", "NodeGroupTemplate"))]
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Launch {
    pub id: LaunchId,
    /// Empty when nothing can be predicted, so that only real nodes can teach.
    pub machines: Vec<Machine>,
    /// Empty when the provider does not know, or has no zones.
    pub zones: Vec<Zone>,
}

/// What a provider's users and nodes call things, so that the core need not know the cloud.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Conventions {
    /// How to declare a label on a group, with `{key}` and `{value}` to fill in.
    pub declare_label: &'static str,
    /// How to declare a resource on a group, with `{key}` and `{value}` to fill in.
    pub declare_resource: &'static str,
    /// Resources that no declaration can give a node, each with what does.
    pub resource_advice: &'static [(&'static str, &'static str)],
    /// Prefixes of labels that belong to one node, and so are never learned.
    pub per_node_labels: &'static [&'static str],
    /// Labels in which similar groups may differ.
    pub balancing_ignored_labels: &'static [&'static str],
    /// Taints that its nodes carry only while they start.
    pub startup_taints: &'static [&'static str],
    /// Taints that tell of a node's passing state, and so say nothing about the next node.
    pub status_taints: &'static [&'static str],
    /// The label that marks a node with accelerators.
    pub accelerator_label: Option<&'static str>,
}
