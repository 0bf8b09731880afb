//! What is known of the things that groups refer to.

use std::{borrow::Cow, collections::BTreeMap};

pub use crate::history::History;
use crate::{prices::Prices, record::*};

/// A read that a group needs beyond its own description.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lookup {
    Config(ConfigRef),
    NodeGroup(NodeGroupRef),
    Image(String),
    Type(String),
    Matches(Requirements, Architecture),
    Activities(String),
    Refresh(String),
    WarmPool(String),
}

impl Lookup {
    pub fn shapes_nodes(&self) -> bool {
        !matches!(
            self,
            Self::Activities(_) | Self::Refresh(_) | Self::WarmPool(_)
        )
    }
}

impl std::fmt::Display for Lookup {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Config(config) => config.fmt(f),
            Self::NodeGroup(group) => write!(f, "managed node group {}", group.name),
            Self::Image(id) => write!(f, "image {id}"),
            Self::Type(name) => write!(f, "instance type {name}"),
            Self::Matches(..) => f.write_str("the types that match its instance requirements"),
            Self::Activities(_) => f.write_str("its scaling activities"),
            Self::Refresh(_) => f.write_str("its instance refreshes"),
            Self::WarmPool(_) => f.write_str("its warm pool"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Found {
    Config(Box<LaunchConfig>),
    NodeGroup(Box<NodeGroup>),
    Image(Image),
    Type(InstanceType),
    Matches(Vec<String>),
    History(History),
    Refresh(bool),
    WarmPool(Vec<Member>),
}

/// The switches in ConfigMap `kube-system/amazon-vpc-cni`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WindowsAddresses {
    /// Also where the ConfigMap says nothing or cannot be read.
    #[default]
    Single,
    Prefixes,
    Off,
}

impl WindowsAddresses {
    pub fn from_config_map(data: &BTreeMap<String, String>) -> Self {
        let switch = |key: &str| data.get(key).and_then(|value| crate::tags::go_bool(value));
        match (
            switch("enable-windows-ipam"),
            switch("enable-windows-prefix-delegation"),
        ) {
            (Some(false), _) => Self::Off,
            (_, Some(true)) => Self::Prefixes,
            _ => Self::Single,
        }
    }
}

#[derive(Debug, Default)]
pub struct Catalog {
    found: BTreeMap<Lookup, Found>,
    /// A zone's name stands for the same id throughout an account.
    zone_ids: BTreeMap<String, String>,
    windows_addresses: WindowsAddresses,
    prices: Prices,
    /// Rises whenever a prediction may have changed.
    revision: u64,
}

macro_rules! getter {
    ($name:ident($key:ty) -> $value:ty, $lookup:ident => $found:ident) => {
        pub fn $name(&self, key: &$key) -> Option<&$value> {
            match self.found.get(&Lookup::$lookup(key.to_owned()))? {
                Found::$found(value) => Some(value),
                _ => None,
            }
        }
    };
}

impl Catalog {
    getter!(config(ConfigRef) -> LaunchConfig, Config => Config);
    getter!(node_group(NodeGroupRef) -> NodeGroup, NodeGroup => NodeGroup);
    getter!(image(str) -> Image, Image => Image);
    getter!(described_type(str) -> InstanceType, Type => Type);
    getter!(history(str) -> History, Activities => History);
    getter!(refreshing(str) -> bool, Refresh => Refresh);
    getter!(warm_pool(str) -> [Member], WarmPool => WarmPool);

    pub fn instance_type(&self, name: &str) -> Option<Cow<'_, InstanceType>> {
        self.described_type(name)
            .map(Cow::Borrowed)
            .or_else(|| InstanceType::built_in(name).map(Cow::Owned))
    }

    pub fn get(&self, lookup: &Lookup) -> Option<&Found> {
        self.found.get(lookup)
    }

    pub fn insert(&mut self, lookup: Lookup, found: Found) {
        self.revision +=
            u64::from(lookup.shapes_nodes() && self.found.get(&lookup) != Some(&found));
        self.found.insert(lookup, found);
    }

    pub fn retain(&mut self, keep: impl Fn(&Lookup) -> bool) {
        self.found.retain(|lookup, _| keep(lookup));
    }

    pub fn zone_id(&self, zone: &str) -> Option<&str> {
        self.zone_ids.get(zone).map(String::as_str)
    }

    pub fn learn_zone_ids(&mut self, asg: &Asg) {
        let only_zone = match (
            &asg.launch_settings.zones[..],
            &asg.launch_settings.zone_ids[..],
        ) {
            ([zone], [id]) => Some((zone, id)),
            _ => None,
        };
        let of_members = asg
            .members
            .iter()
            .filter_map(|member| member.zone.as_ref().zip(member.zone_id.as_ref()));
        for (zone, id) in of_members.chain(only_zone) {
            if !self.zone_ids.contains_key(zone) {
                self.zone_ids.insert(zone.clone(), id.clone());
                self.revision += 1;
            }
        }
    }

    pub fn windows_addresses(&self) -> WindowsAddresses {
        self.windows_addresses
    }

    pub fn set_windows_addresses(&mut self, mode: WindowsAddresses) {
        self.revision += u64::from(self.windows_addresses != mode);
        self.windows_addresses = mode;
    }

    pub fn prices(&self) -> &Prices {
        &self.prices
    }

    /// Says whether that was a change.
    pub fn set_prices(&mut self, prices: Prices) -> bool {
        let changed = self.prices != prices;
        self.revision += u64::from(changed);
        self.prices = prices;
        changed
    }

    pub fn revision(&self) -> u64 {
        self.revision
    }
}
