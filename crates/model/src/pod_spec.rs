//! What the scheduler reads in a pod's spec.

use std::{fmt, net::IpAddr};

use serde::Serialize;

use crate::{Name, NodeSelector, Resources, Selector, Toleration};

/// The part of a pod that its siblings share and that decides where it may run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodSpec {
    /// What the scheduler counts, with init containers, sidecars, overhead and resizes worked in.
    /// The pod's own slot is not listed.
    pub requests: Resources,
    pub priority: i32,
    pub preemption: Preemption,
    /// `None` for the default scheduler.
    pub scheduler: Option<Name>,
    pub node_selector: Selector,
    pub node_affinity: Option<NodeSelector>,
    pub tolerations: Box<[Toleration]>,
    pub host_network: bool,
    pub host_ports: Box<[HostPort]>,
    pub affinity: Box<[AffinityTerm]>,
    pub anti_affinity: Box<[AffinityTerm]>,
    /// Only constraints that say `DoNotSchedule`.
    pub spread: Box<[Spread]>,
    pub unmodelled: Option<Unmodelled>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Preemption {
    #[default]
    LowerPriority,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Protocol {
    Tcp,
    Udp,
    Sctp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct HostPort {
    pub port: u16,
    pub protocol: Protocol,
    /// `None` for `0.0.0.0` or no address.
    pub address: Option<IpAddr>,
}

/// A required affinity or anti-affinity term, with `matchLabelKeys` and `mismatchLabelKeys` merged
/// into its selector.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AffinityTerm {
    pub selector: Option<Selector>,
    /// Holds the pod's own namespace when the term names none and has no namespace selector.
    pub namespaces: Box<[Name]>,
    pub namespace_selector: Option<Selector>,
    pub topology_key: Name,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Inclusion {
    Honor,
    Ignore,
}

/// A hard topology spread constraint, with `matchLabelKeys` merged into its selector.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spread {
    pub selector: Option<Selector>,
    pub topology_key: Name,
    pub max_skew: u32,
    pub min_domains: u32,
    pub node_affinity: Inclusion,
    pub node_taints: Inclusion,
}

/// Something that bears on scheduling and that the simulator cannot judge.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Unmodelled {
    ResourceClaims,
    /// A field, operator or value that is newer than this program, or that could not be read.
    Field(Name),
}

impl fmt::Display for Unmodelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ResourceClaims => f.write_str("resource claims"),
            Self::Field(field) => field.fmt(f),
        }
    }
}
