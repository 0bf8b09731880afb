//! Claims, volumes, storage classes and CSINodes.

use plimsoll_model::{
    BindingMode, Claim, CsiDriver, Interned, Name, NodeSelector, NodeTerm, Requirement,
    StorageClass, Test, Volume, keys,
};
use serde::Deserialize;

use super::{
    selector::{NodeTerms, Unknown, names},
    wire::{List, Metadata, Present, Text},
};

const BIND_COMPLETED: &str = "pv.kubernetes.io/bind-completed";
const BETA_CLASS: &str = "volume.beta.kubernetes.io/storage-class";
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
const ZONE_LABELS: [&str; 4] = [keys::BETA_ZONE, keys::BETA_REGION, keys::ZONE, keys::REGION];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ClaimSpec<'a> {
    #[serde(borrow)]
    volume_name: Text<'a>,
    storage_class_name: Text<'a>,
    access_modes: List<Text<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ClaimStatus<'a> {
    #[serde(borrow)]
    phase: Text<'a>,
}

pub(super) fn claim(
    metadata: &Metadata<'_>,
    spec: &ClaimSpec<'_>,
    status: &ClaimStatus<'_>,
) -> Claim {
    let annotations = &metadata.annotations;
    let volume = spec.volume_name.non_empty();
    let complete = annotations.get(BIND_COMPLETED).is_some() || status.phase == "Bound";
    // A claim that names its volume waits for the volume controller, whatever its class says.
    let prebound = volume.is_some() && !complete;
    let class = annotations
        .get(BETA_CLASS)
        .map_or_else(|| spec.storage_class_name.non_empty(), Text::non_empty);
    Claim {
        volume: volume.filter(|_| complete),
        class: class.filter(|_| !prebound),
        selected_node: annotations.get(SELECTED_NODE).and_then(Text::non_empty),
        single_pod: spec
            .access_modes
            .iter()
            .any(|mode| *mode == "ReadWriteOncePod"),
        deleted: metadata.deletion_timestamp.is_some(),
    }
}

/// The CSI driver that has taken over from an in-tree plugin; any other name is a driver's already.
fn migrated(plugin: &str) -> Name {
    Name::new(match plugin {
        "kubernetes.io/aws-ebs" => "ebs.csi.aws.com",
        "kubernetes.io/gce-pd" => "pd.csi.storage.gke.io",
        "kubernetes.io/azure-disk" => "disk.csi.azure.com",
        "kubernetes.io/azure-file" => "file.csi.azure.com",
        "kubernetes.io/cinder" => "cinder.csi.openstack.org",
        "kubernetes.io/vsphere-volume" => "csi.vsphere.vmware.com",
        "kubernetes.io/portworx-volume" => "pxd.portworx.com",
        other => other,
    })
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct VolumeSpec<'a> {
    #[serde(borrow)]
    csi: Option<CsiSource<'a>>,
    node_affinity: Option<VolumeAffinity<'a>>,
    aws_elastic_block_store: Present,
    gce_persistent_disk: Present,
    azure_disk: Present,
    azure_file: Present,
    cinder: Present,
    vsphere_volume: Present,
    portworx_volume: Present,
}

#[derive(Deserialize)]
struct CsiSource<'a> {
    #[serde(borrow)]
    driver: Text<'a>,
}

#[derive(Deserialize)]
struct VolumeAffinity<'a> {
    #[serde(borrow)]
    required: Option<NodeTerms<'a>>,
}

impl VolumeSpec<'_> {
    fn migrated_zone_key(&self) -> Option<&'static str> {
        let ebs = self
            .aws_elastic_block_store
            .map(|_| "topology.ebs.csi.aws.com/zone");
        ebs.or(self.gce_persistent_disk.map(|_| "topology.gke.io/zone"))
            .or(self
                .cinder
                .map(|_| "topology.cinder.csi.openstack.org/zone"))
    }

    fn driver(&self) -> Option<Name> {
        let in_tree = [
            (self.aws_elastic_block_store, "kubernetes.io/aws-ebs"),
            (self.gce_persistent_disk, "kubernetes.io/gce-pd"),
            (self.azure_disk, "kubernetes.io/azure-disk"),
            (self.azure_file, "kubernetes.io/azure-file"),
            (self.cinder, "kubernetes.io/cinder"),
            (self.vsphere_volume, "kubernetes.io/vsphere-volume"),
            (self.portworx_volume, "kubernetes.io/portworx-volume"),
        ];
        match &self.csi {
            Some(csi) => csi.driver.non_empty(),
            None => in_tree
                .into_iter()
                .find_map(|(present, plugin)| present.map(|_| migrated(plugin))),
        }
    }
}

pub(super) fn volume(metadata: &Metadata<'_>, spec: &VolumeSpec<'_>) -> Result<Volume, Unknown> {
    let required = spec
        .node_affinity
        .as_ref()
        .and_then(|affinity| affinity.required.as_ref());
    // A regional disk lists its zones as `a__b`. The scheduler skips a label with an empty one.
    let zone_labels = ZONE_LABELS.into_iter().filter_map(|key| {
        let values = metadata.labels.text(key)?.split("__").map(str::trim);
        let values = values.map(|value| (!value.is_empty()).then(|| Name::new(value)));
        Some((Name::new(key), values.collect::<Option<_>>()?))
    });
    let zone_labels: Box<[_]> = zone_labels.collect();
    let mut affinity = required.map(NodeTerms::convert).transpose()?;
    if let Some(driver_key) = spec.migrated_zone_key() {
        affinity = migrated_affinity(affinity, &zone_labels, driver_key);
    }
    Ok(Volume {
        driver: spec.driver(),
        affinity: affinity.map(Interned::new),
        zone_labels,
    })
}

/// The scheduler reads an in-tree volume's zone as its CSI driver's topology key: the zone in its
/// affinity if there is one, or else that in its labels.
fn migrated_affinity(
    affinity: Option<NodeSelector>,
    zone_labels: &[(Name, Box<[Name]>)],
    driver_key: &str,
) -> Option<NodeSelector> {
    let mut terms = affinity.map_or(Vec::new(), |affinity| affinity.0.into_vec());
    let zone_keys = [keys::ZONE, keys::BETA_ZONE];
    let is_required = |key: &&str| {
        terms
            .iter()
            .flat_map(|term| &term.labels.0)
            .any(|wanted| wanted.key == *key)
    };
    let labelled = |key| zone_labels.iter().find(|(label, _)| *label == key);
    let zone_key = if let Some(key) = zone_keys.into_iter().find(is_required) {
        rename(&mut terms, key, driver_key);
        key
    } else if let Some((key, zones)) = zone_keys.into_iter().find_map(labelled) {
        terms.resize_with(terms.len().max(1), NodeTerm::default);
        for term in &mut terms {
            let zone = Requirement {
                key: driver_key.into(),
                test: Test::In(zones.clone()),
            };
            term.labels = term.labels.0.iter().cloned().chain([zone]).collect();
        }
        key
    } else {
        keys::ZONE
    };
    if zone_key == keys::BETA_ZONE {
        rename(&mut terms, keys::BETA_REGION, keys::REGION);
    }
    (!terms.is_empty()).then(|| NodeSelector(terms.into()))
}

fn rename(terms: &mut [NodeTerm], old_key: &str, new_key: &str) {
    let requirements = terms.iter_mut().flat_map(|term| &mut term.labels.0);
    for requirement in requirements.filter(|requirement| requirement.key == old_key) {
        requirement.key = new_key.into();
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Class<'a> {
    #[serde(borrow)]
    pub metadata: Metadata<'a>,
    provisioner: Text<'a>,
    volume_binding_mode: Text<'a>,
    allowed_topologies: List<Topology<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Topology<'a> {
    #[serde(borrow)]
    match_label_expressions: List<TopologyLabel<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TopologyLabel<'a> {
    #[serde(borrow)]
    key: Text<'a>,
    values: List<Text<'a>>,
}

impl Topology<'_> {
    fn convert(&self) -> NodeTerm {
        let labels = self
            .match_label_expressions
            .iter()
            .map(|label| Requirement {
                key: label.key.name(),
                test: Test::In(names(&label.values)),
            });
        NodeTerm {
            labels: labels.collect(),
            name: Box::default(),
        }
    }
}

impl Class<'_> {
    pub fn convert(&self) -> Result<StorageClass, Unknown> {
        let topologies = &self.allowed_topologies;
        Ok(StorageClass {
            provisioner: migrated(&self.provisioner),
            binding: match &*self.volume_binding_mode {
                "" | "Immediate" => BindingMode::Immediate,
                "WaitForFirstConsumer" => BindingMode::WaitForFirstConsumer,
                other => return Err(Unknown(format!("volumeBindingMode {other:?}"))),
            },
            allowed_topologies: (!topologies.is_empty())
                .then(|| NodeSelector(topologies.iter().map(Topology::convert).collect()))
                .map(Interned::new),
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CsiDriverSpec {
    pub prevent_pod_scheduling_if_missing: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct CsiNodeSpec<'a> {
    #[serde(borrow)]
    drivers: List<Driver<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Driver<'a> {
    #[serde(borrow)]
    name: Text<'a>,
    allocatable: Option<Allocatable>,
    topology_keys: List<Text<'a>>,
}

#[derive(Clone, Copy, Deserialize)]
struct Allocatable {
    count: Option<u32>,
}

impl CsiNodeSpec<'_> {
    /// Sorted, as drivers are listed in whatever order they happened to start.
    pub fn convert(&self) -> Vec<CsiDriver> {
        let drivers = self.drivers.iter().map(|driver| {
            let mut topology_keys = names(&driver.topology_keys).into_vec();
            topology_keys.sort();
            CsiDriver {
                name: driver.name.name(),
                attach_limit: driver.allocatable.and_then(|limit| limit.count),
                topology_keys,
            }
        });
        let mut drivers: Vec<_> = drivers.collect();
        drivers.sort_by(|a, b| a.name.cmp(&b.name));
        drivers
    }
}
