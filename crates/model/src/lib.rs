//! The vocabulary: resources, pod shapes, nodes, groups, templates and reasons.
//!
//! Everything here is small, plain data. Values that many objects share are interned, and freed
//! with their last user. Nothing here does I/O or knows of kube or of any one cloud.

mod cluster;
mod details;
mod disruption;
mod group;
mod history;
mod keep;
pub mod keys;
mod labels;
mod name;
mod node;
mod pod;
mod pod_edit;
mod pod_spec;
mod printable;
mod quantity;
mod refusal;
mod replacement;
mod resources;
mod selector;
mod skew;
mod taint;
mod template;
mod time;
mod volume;
mod wait;
mod workload;

pub use cluster::*;
pub use details::{ClusterDetails, ClusterSign, GroupDetails, Reservations};
pub use disruption::{BadDisruptionBudget, DisruptionBudget, DisruptionWindow, NodeBudget};
pub use group::*;
pub use history::{PassedOver, PastDecision};
pub use keep::*;
pub use labels::*;
pub use name::*;
pub use node::*;
pub use pod::*;
pub use pod_edit::PodEdit;
pub use pod_spec::*;
pub use printable::Printable;
pub use quantity::*;
pub use refusal::*;
pub use replacement::{Interruption, ReplacementCause, ReplacementHold};
pub use resources::*;
pub use selector::*;
pub use skew::ClockSkew;
pub use taint::*;
pub use template::*;
pub use time::*;
pub use volume::*;
pub use wait::*;
pub use workload::*;
