//! The facts that [`plimsoll_model::Group`] has no field for.

use std::collections::BTreeMap;

use plimsoll_model::{ClusterSign, GroupDetails, Interruption};

use crate::{catalog::Catalog, devices, predict::Prediction, record::Asg, tags};

/// What aws-node-termination-handler puts on a Node. Its taint for a termination hook is left out,
/// as the group is replacing that instance already.
const INTERRUPTION_TAINTS: &[(&str, Interruption)] = &[
    ("aws-node-termination-handler/spot-itn", Interruption::Spot),
    (
        "aws-node-termination-handler/rebalance-recommendation",
        Interruption::Rebalance,
    ),
    (
        "aws-node-termination-handler/scheduled-maintenance",
        Interruption::Maintenance,
    ),
];
const REBOOT_LABEL: &str = "aws-node-termination-handler/action";

pub fn of(asg: &Asg, catalog: &Catalog, prediction: Option<&Prediction>) -> GroupDetails {
    let mut details = GroupDetails::default();
    details.retries_same_zone = asg.balanced_only;
    if let Some(history) = catalog.history(&asg.name) {
        details.launched = history.launches.clone();
    }
    if let Some(prediction) = prediction {
        details.disk_unknown = prediction.disk_unknown;
        details.price_sources = prediction.price_sources.clone();
        details.former_prices = prediction.former_prices(asg, catalog);
        details.reservations.free = prediction.reserved.free;
        details.reservations.used = prediction.reserved.used;
    }
    details.cluster_signs = cluster_tags(&asg.launch_settings.tags);
    details.alias = asg.launch_settings.node_group().map(|group| group.name);
    details.interruption_taints = INTERRUPTION_TAINTS;
    details.gpu_models = devices::GPU_MODELS;
    details.declared_devices = devices::declared(&asg.launch_settings.tags);
    details.reboot_label = Some(REBOOT_LABEL);
    // EKS turns Capacity Rebalancing on in every managed Spot group.
    details.replaces_spot = asg.capacity_rebalance || asg.launch_settings.node_group().is_some();
    match tags::disruption_budget(&asg.launch_settings.tags) {
        Ok(budget) => details.disruption_budget = budget,
        Err(_) => details.disruption_budget_unreadable = true,
    }
    details
}

/// The tags in which EKS, eksctl, kOps and Terraform's modules name a group's cluster.
fn cluster_tags(tags: &BTreeMap<String, String>) -> Vec<ClusterSign> {
    let in_values = [
        ("eks:cluster-name", "the tag eks:cluster-name"),
        (
            "alpha.eksctl.io/cluster-name",
            "the tag alpha.eksctl.io/cluster-name",
        ),
        ("KubernetesCluster", "the tag KubernetesCluster"),
    ];
    let in_keys = [
        (
            "kubernetes.io/cluster/",
            "the tag kubernetes.io/cluster/NAME",
        ),
        (
            "k8s.io/cluster-autoscaler/",
            "the tag k8s.io/cluster-autoscaler/NAME",
        ),
    ];
    let in_values = (in_values.into_iter())
        .filter_map(|(key, source)| Some(ClusterSign::new(source, tags.get(key)?)));
    let in_keys = in_keys.into_iter().flat_map(|(prefix, source)| {
        (tags.iter().filter(|(_, value)| *value == "owned"))
            .filter_map(move |(key, _)| key.strip_prefix(prefix))
            .filter(|name| !name.contains('/') && *name != "enabled")
            .map(move |name| ClusterSign::new(source, name))
    });
    in_values.chain(in_keys).collect()
}
