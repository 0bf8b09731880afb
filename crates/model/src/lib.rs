//! The vocabulary: resources, pod shapes, nodes, groups, templates and reasons.
//!
//! Everything here is small, plain data. Values that many objects share are interned, and freed
//! with their last user. Nothing here does I/O or knows of kube or of any one cloud.

mod cluster;
mod details;
mod devices;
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
mod provisioning;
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

pub use cluster::Cluster;
pub use details::{
    ClusterDetails, ClusterSign, GroupDetails, NodeDetails, PodDetails, Reservations,
};
pub use devices::{
    AllocatedDevice, Allocation, Attribute, ClaimSpec, CounterName, DeclaredDevices, Device,
    DeviceCapacity, DeviceClass, DeviceConstraint, DeviceObjects, DevicePool, DeviceRequest,
    GpuModel, NodeScope, PodClaim, ResourceClaim, ResourceSlice,
};
pub use disruption::{BadDisruptionBudget, DisruptionBudget, DisruptionWindow, NodeBudget};
pub use group::{
    Conditions, FailureKind, Group, GroupOptions, Growth, Instance, InstanceState, LaunchFailure,
    Problem, Removal, Resized, Severity, Withdrawal, WriteError, ZoneChoice,
};
pub use history::{PassedOver, PastDecision};
pub use keep::{Blocker, KeepReason, Pause, RemovalStep};
pub use labels::Labels;
pub use name::{GroupId, InstanceId, Interned, LaunchId, Name, ObjectKey, ProviderId, Uid};
pub use node::{Node, NodeEdit};
pub use pod::{ClaimUse, Placement, Pod, PodPolicy, PodRole, SafeToEvict};
pub use pod_edit::PodEdit;
pub use pod_spec::{
    AffinityTerm, HostPort, Inclusion, PodSpec, Preemption, Protocol, Spread, Unmodelled,
};
pub use printable::Printable;
pub use provisioning::{
    CapacityBuffer, ConditionKind, PodTemplate, ProvisioningRequest, RequestChange,
    RequestCondition, RequestUpdate,
};
pub use quantity::{BadQuantity, Quantity};
pub use refusal::Refusal;
pub use replacement::{Interruption, ReplacementCause, ReplacementHold};
pub use resources::Resources;
pub use selector::{NodeSelector, NodeTerm, Requirement, Selector, Test};
pub use skew::ClockSkew;
pub use taint::{Effect, Taint, Toleration};
pub use template::{Conventions, Fact, Facts, Launch, Machine, Price, Source, Template, Zone};
pub use time::{BadDuration, GoDuration, Time};
pub use volume::{BindingMode, Claim, CsiDriver, StorageClass, Volume};
pub use wait::{ClusterLimit, Hindrance, Setback, WaitReason};
pub use workload::{Budget, Controller, DaemonSet, Owner, OwnerKind};
