//! Everything that is known of a cluster.

use std::collections::BTreeMap;

use crate::{
    Budget, Claim, Controller, CsiDriver, DaemonSet, Labels, Name, Node, ObjectKey, Owner, Pod,
    StorageClass, Volume,
};

/// The maps are ordered so that the same cluster always gives the same decision.
#[derive(Clone, Debug, Default)]
pub struct Cluster {
    pub nodes: BTreeMap<Name, Node>,
    pub pods: BTreeMap<ObjectKey, Box<Pod>>,
    pub daemon_sets: BTreeMap<ObjectKey, DaemonSet>,
    pub controllers: BTreeMap<Owner, Controller>,
    pub budgets: BTreeMap<ObjectKey, Budget>,
    pub claims: BTreeMap<ObjectKey, Claim>,
    pub volumes: BTreeMap<Name, Volume>,
    pub storage_classes: BTreeMap<Name, StorageClass>,
    /// Each CSINode's drivers, by node name.
    pub csi_nodes: BTreeMap<Name, Vec<CsiDriver>>,
    /// Each namespace's labels; `None` when namespaces may not be read.
    pub namespaces: Option<BTreeMap<Name, Labels>>,
    /// The data of the few ConfigMaps that are watched.
    pub config_maps: BTreeMap<ObjectKey, BTreeMap<String, String>>,
}
