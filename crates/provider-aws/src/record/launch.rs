//! Launch templates, launch configurations, images and managed node groups.

use std::collections::BTreeMap;

use plimsoll_model::{Effect, Taint};

use super::{ConfigRef, Requirements};
use crate::user_data::Boot;

/// One version of a launch template, or a launch configuration.
#[derive(Clone, Debug, PartialEq)]
pub struct LaunchConfig {
    /// With its version as a number.
    pub identity: ConfigRef,
    pub instance_type: Option<String>,
    pub requirements: Option<Requirements>,
    /// An id, or an alias that could not be resolved.
    pub image: Option<String>,
    /// The image is named by an SSM parameter, and so changes without a new version.
    pub aliased: bool,
    /// What its user data says. The user data itself is not kept.
    pub boot: Boot,
    pub disks: Disks,
    pub spot: bool,
    /// Set by CPU options.
    pub vcpus: Option<u32>,
    pub interfaces: u32,
    pub efa_interfaces: u32,
}

impl LaunchConfig {
    pub fn new(identity: ConfigRef, image: Option<&str>, user_data: Option<&str>) -> Self {
        Self {
            identity,
            instance_type: None,
            requirements: None,
            image: image.map(String::from),
            aliased: image.is_some_and(is_alias),
            boot: user_data.map(Boot::from_base64).unwrap_or_default(),
            disks: Disks::new(),
            spot: false,
            vcpus: None,
            interfaces: 1,
            efa_interfaces: 0,
        }
    }
}

pub fn is_alias(image: &str) -> bool {
    image.starts_with("resolve:")
}

/// EBS volumes by device name, with their size in GiB where it is given.
pub type Disks = BTreeMap<String, Option<u32>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Image {
    pub name: String,
    pub windows: bool,
    pub architecture: Option<super::Architecture>,
    pub root_device: Option<String>,
    pub disks: Disks,
}

/// An EKS managed node group.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeGroup {
    pub updating: bool,
    /// Such as `AL2023_x86_64_STANDARD`.
    pub ami_type: String,
    pub kubernetes_version: Option<String>,
    pub capacity_type: Option<String>,
    pub instance_types: Vec<String>,
    pub disk_gib: Option<u32>,
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
    pub tags: BTreeMap<String, String>,
    /// The id and version of the operator's own launch template.
    pub source_template: Option<(String, String)>,
}

impl NodeGroup {
    pub fn taint(key: Option<&str>, value: Option<&str>, effect: Option<&str>) -> Option<Taint> {
        let effect = match effect? {
            "NO_SCHEDULE" => Effect::NoSchedule,
            "NO_EXECUTE" => Effect::NoExecute,
            "PREFER_NO_SCHEDULE" => Effect::PreferNoSchedule,
            _ => return None,
        };
        Some(Taint::new(key?, value.unwrap_or_default(), effect))
    }

    /// Whether EKS picked the image, and so also writes the bootstrap data.
    pub fn has_stock_image(&self) -> bool {
        !matches!(self.ami_type.as_str(), "" | "CUSTOM")
    }
}
