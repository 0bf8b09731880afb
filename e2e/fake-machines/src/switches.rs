//! What differs between releases of the real controllers, as read in their source.

use crate::Flavour;

#[derive(Clone, Copy, Debug)]
pub struct Switches {
    pub flavour: Flavour,
    /// One that behaves so.
    pub release: &'static str,
    /// A Machine that is being deleted counts towards replicas until it is gone.
    pub counts_deleting: bool,
    /// Cluster API: an unhealthy Machine ranks level with a marked one.
    pub unhealthy_ranks_level: bool,
    /// Cluster API: the newest version that is served is v1beta1.
    pub v1beta1: bool,
    /// Cluster API: a group's status has a `Paused` condition.
    pub reports_pause: bool,
    /// Gardener: what becomes of `node.machine.sapcloud.io/trigger-deletion-by-mcm`.
    pub trigger: Trigger,
    /// Gardener: a Machine of priority 1 is deleted whatever replicas say.
    pub deletes_marked_at_once: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    Ignored,
    /// It lists names.
    Plain,
    /// It lists `NAME~TIME`, and a Machine goes once its MachineSet has caught up with that time.
    Dated,
}

impl Switches {
    pub const CLUSTER_API_1_8: Self = Self {
        flavour: Flavour::ClusterApi,
        release: "v1.8.12",
        counts_deleting: true,
        unhealthy_ranks_level: true,
        v1beta1: true,
        reports_pause: false,
        trigger: Trigger::Ignored,
        deletes_marked_at_once: false,
    };
    /// And 1.10.
    pub const CLUSTER_API_1_9: Self = Self {
        release: "v1.9.0",
        unhealthy_ranks_level: false,
        reports_pause: true,
        ..Self::CLUSTER_API_1_8
    };
    /// And later.
    pub const CLUSTER_API_1_11: Self = Self {
        release: "v1.11.0",
        v1beta1: false,
        ..Self::CLUSTER_API_1_9
    };

    /// And earlier.
    pub const MCM_0_55: Self = Self {
        flavour: Flavour::Mcm,
        release: "v0.55.1",
        counts_deleting: false,
        unhealthy_ranks_level: false,
        v1beta1: false,
        reports_pause: false,
        trigger: Trigger::Ignored,
        deletes_marked_at_once: false,
    };
    /// Up to 0.57.0.
    pub const MCM_0_56: Self = Self {
        release: "v0.56.0",
        trigger: Trigger::Plain,
        ..Self::MCM_0_55
    };
    /// Up to 0.60.2, and 0.61.0 and 0.61.1.
    pub const MCM_0_57_1: Self = Self {
        release: "v0.57.1",
        deletes_marked_at_once: true,
        ..Self::MCM_0_56
    };
    /// And 0.60.3.
    pub const MCM_0_61_2: Self = Self {
        release: "v0.61.2",
        counts_deleting: true,
        ..Self::MCM_0_56
    };
    /// 0.61.3 has the same trigger.
    pub const MCM_0_62: Self = Self {
        release: "v0.62.1",
        trigger: Trigger::Dated,
        ..Self::MCM_0_56
    };

    pub const ALL: [Self; 8] = [
        Self::CLUSTER_API_1_8,
        Self::CLUSTER_API_1_9,
        Self::CLUSTER_API_1_11,
        Self::MCM_0_55,
        Self::MCM_0_56,
        Self::MCM_0_57_1,
        Self::MCM_0_61_2,
        Self::MCM_0_62,
    ];
}
