//! Dynamic resource allocation (DRA): devices, their classes and the claims on them.

use std::{collections::BTreeMap, sync::Arc};

use crate::{Interned, Name, Node, NodeSelector, ObjectKey, Quantity, Taint, Time, Toleration};

/// The prefix of the extended resource that every class serves under its own name.
const IMPLICIT_RESOURCE: &str = "deviceclass.resource.kubernetes.io/";

/// The objects of `resource.k8s.io`.
#[doc(alias = "DRA")]
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct DeviceObjects {
    pub slices: BTreeMap<Name, ResourceSlice>,
    pub classes: BTreeMap<Name, DeviceClass>,
    pub claims: BTreeMap<ObjectKey, ResourceClaim>,
    /// One of the three kinds is not served or may not be read, so no claim can be judged.
    pub unknown: bool,
}

impl DeviceObjects {
    pub const fn new() -> Self {
        Self {
            slices: BTreeMap::new(),
            classes: BTreeMap::new(),
            claims: BTreeMap::new(),
            unknown: false,
        }
    }

    /// The class that serves an extended resource on nodes that have none of it allocatable.
    pub fn class_for(&self, resource: &str) -> Option<(&Name, &DeviceClass)> {
        if self.unknown || self.classes.is_empty() {
            return None;
        }
        if let Some(name) = resource.strip_prefix(IMPLICIT_RESOURCE) {
            return self.classes.get_key_value(&name.into());
        }
        // The newest wins, and then the first by name.
        (self.classes.iter().rev())
            .filter(|(_, class)| class.extended_resource.as_deref() == Some(resource))
            .max_by_key(|(_, class)| class.created)
    }

    /// Whether a class that names this driver serves the extended resource.
    pub fn is_served_by(&self, resource: &str, driver: &str) -> bool {
        (self.class_for(resource)).is_some_and(|class| names_driver(class, driver))
    }

    /// Whether some class names this driver, which shows that it is installed.
    pub fn has_class_of(&self, driver: &str) -> bool {
        !self.unknown && (self.classes.iter()).any(|class| names_driver(class, driver))
    }
}

fn names_driver((name, class): (&Name, &DeviceClass), driver: &str) -> bool {
    name == driver || class.selectors.iter().any(|it| it.contains(driver))
}

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct DeviceClass {
    pub created: Time,
    /// CEL expressions, which a device must all pass.
    pub selectors: Vec<Name>,
    pub extended_resource: Option<Name>,
}

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ResourceSlice {
    pub pool: Name,
    pub generation: i64,
    /// How many slices the pool has in this generation.
    pub slice_count: u32,
    /// `None` if each device says for itself.
    pub nodes: Option<NodeScope>,
    /// This slice's part of the pool.
    pub content: Arc<DevicePool>,
}

/// The nodes from which a device can be used.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NodeScope {
    #[default]
    All,
    Node(Name),
    Selector(NodeSelector),
}

impl NodeScope {
    pub fn includes(&self, node: &Node) -> bool {
        match self {
            Self::All => true,
            Self::Node(name) => *name == node.name,
            Self::Selector(selector) => selector.matches(&node.name, &node.labels),
        }
    }
}

/// A counter set's name and a counter's.
pub type CounterName = (Name, Name);

/// Devices of one driver, and the counters that its partitions share.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct DevicePool {
    pub driver: Name,
    pub devices: Vec<Interned<Device>>,
    pub counters: BTreeMap<CounterName, Quantity>,
    /// Its devices are predicted and taken at their best: an attribute that they lack may turn out
    /// to be whatever a claim asks for.
    pub hoped: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Device {
    pub name: Name,
    /// By name as published. One without a domain is in the driver's.
    pub attributes: BTreeMap<Name, Attribute>,
    pub capacity: BTreeMap<Name, DeviceCapacity>,
    pub consumes: BTreeMap<CounterName, Quantity>,
    /// Only those that keep claims away.
    pub taints: Vec<Taint>,
    /// `allowMultipleAllocations`
    pub shareable: bool,
    pub binds_to_node: bool,
    /// Set only in a slice with `perDeviceNodeSelection`.
    pub nodes: Option<NodeScope>,
}

impl Device {
    /// Finds an attribute by its name with a domain.
    pub fn attribute(&self, driver: &str, name: &Name) -> Option<&Attribute> {
        self.attributes.get(name).or_else(|| {
            let own = name.strip_prefix(driver)?.strip_prefix('/')?;
            (self.attributes.iter()).find_map(|(name, value)| (name == own).then_some(value))
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Attribute {
    Bool(bool),
    Int(i64),
    String(Name),
    Version(Name),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct DeviceCapacity {
    pub value: Quantity,
    /// What a request that names no amount takes. Without it, that is all.
    pub default: Option<Quantity>,
    /// The amounts that may be taken, ascending. Empty allows any.
    pub valid_values: Vec<Quantity>,
    pub min: Option<Quantity>,
    pub max: Option<Quantity>,
    pub step: Option<Quantity>,
}

impl From<Quantity> for DeviceCapacity {
    fn from(value: Quantity) -> Self {
        Self {
            value,
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ResourceClaim {
    pub spec: Interned<ClaimSpec>,
    pub allocation: Option<Allocation>,
    /// How many consumers it is reserved for.
    pub reserved: u32,
    pub deleted: bool,
}

/// What the claims that are made from one template share.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ClaimSpec {
    /// Each request's alternatives, the preferred first.
    pub requests: Vec<Vec<DeviceRequest>>,
    pub constraints: Vec<DeviceConstraint>,
    /// A field or value that is newer than this program.
    pub unknown: Option<Name>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct DeviceRequest {
    /// `REQUEST`, or `REQUEST/SUBREQUEST`.
    pub name: Name,
    pub class: Name,
    pub selectors: Vec<Name>,
    /// `None` asks for all the devices that match.
    pub count: Option<u32>,
    pub admin_access: bool,
    pub tolerations: Vec<Toleration>,
    pub capacity: BTreeMap<Name, Quantity>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct DeviceConstraint {
    /// Empty for all requests.
    pub requests: Vec<Name>,
    pub attribute: Name,
    /// `distinctAttribute`, and not `matchAttribute`.
    pub distinct: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Allocation {
    pub devices: Vec<AllocatedDevice>,
    pub nodes: NodeScope,
}

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct AllocatedDevice {
    pub driver: Name,
    pub pool: Name,
    pub device: Name,
    pub admin_access: bool,
    /// What it takes of each capacity, if it is only a share of the device.
    pub share: Option<BTreeMap<Name, Quantity>>,
}

/// One of a pod's resource claims.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PodClaim {
    /// It outlives the pod, and others may use it too.
    Named(ObjectKey),
    /// It was made for this pod from a template, and a replacement gets a new one.
    Generated(ObjectKey),
    /// The scheduler made it for the pod's extended resources.
    Extended(ObjectKey),
    /// It is still to be made from this template.
    Template(ObjectKey),
}

/// What an operator says of the devices that one driver publishes on a group's nodes.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct DeclaredDevices {
    pub count: Option<u32>,
    /// What each of them has.
    pub device: Device,
}

/// What NVIDIA's driver publishes of the GPUs in some machine types.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct GpuModel {
    /// How those types' names begin.
    pub machine_prefixes: &'static [&'static str],
    pub product_name: &'static str,
    pub architecture: &'static str,
    pub compute_capability: &'static str,
    pub memory: Quantity,
}

impl GpuModel {
    pub const fn new(
        machine_prefixes: &'static [&'static str],
        product_name: &'static str,
        architecture: &'static str,
        compute_capability: &'static str,
        mebibytes: i64,
    ) -> Self {
        Self {
            machine_prefixes,
            product_name,
            architecture,
            compute_capability,
            memory: Quantity::from_mebibytes(mebibytes),
        }
    }
}
