//! Managed node groups.

use http::StatusCode;
use serde_json::json;

use super::{ApiError, ApiResult, Call};
use crate::{
    spec::{Architecture, Platform, TaintEffect},
    world::{Group, RolloutKind, World},
};

/// The cluster and node group that a DescribeNodegroup path names.
pub(super) fn node_group_in(path: &str) -> Option<(String, String)> {
    let (cluster, group) = path
        .strip_prefix("/clusters/")?
        .split_once("/node-groups/")?;
    Some((cluster.into(), group.into()))
}

pub(super) fn describe_node_group(world: &World, call: &Call) -> ApiResult<String> {
    let (cluster, name) = (&world.account.cluster_name, call.get("nodegroupName"));
    let found = world.groups.iter().find_map(|group| {
        let managed = group.spec.managed_node_group.as_ref()?;
        (managed.name.as_deref() == name && call.get("clusterName") == Some(cluster))
            .then_some((group, managed))
    });
    let (group, managed) = found.ok_or_else(|| {
        let message = format!(
            "No node group found for name: {}.",
            name.unwrap_or_default()
        );
        ApiError::new("ResourceNotFoundException", message).with_status(StatusCode::NOT_FOUND)
    })?;
    let taints = managed.taints.iter().map(|taint| {
        let effect = match taint.effect {
            TaintEffect::NoSchedule => "NO_SCHEDULE",
            TaintEffect::PreferNoSchedule => "PREFER_NO_SCHEDULE",
            TaintEffect::NoExecute => "NO_EXECUTE",
        };
        json!({"key": taint.key, "value": taint.value, "effect": effect})
    });
    let offers = world.account.offers(&group.spec);
    let spot = offers
        .first()
        .is_some_and(|offer| world.is_spot(group, offer));
    let updating = group
        .rollout()
        .is_some_and(|it| it.kind == RolloutKind::ManagedUpdate);
    let state = &group.state;
    let node_group = json!({
        "nodegroupName": name,
        "clusterName": cluster,
        "status": if updating { "UPDATING" } else { "ACTIVE" },
        "capacityType": if spot { "SPOT" } else { "ON_DEMAND" },
        "amiType": managed.ami_type.as_deref().or_else(|| stock_ami_type(world, group)),
        "instanceTypes": offers.iter().map(|offer| &offer.instance_type).collect::<Vec<_>>(),
        "labels": managed.labels,
        "taints": taints.collect::<Vec<_>>(),
        "scalingConfig": {"minSize": state.min, "maxSize": state.max, "desiredSize": state.desired},
        "resources": {"autoScalingGroups": [{"name": group.name}]},
    });
    Ok(json!({"nodegroup": node_group}).to_string())
}

fn stock_ami_type(world: &World, group: &Group) -> Option<&'static str> {
    let offer = world.account.offers(&group.spec).into_iter().next()?;
    let (_, image) = world
        .account
        .image(world.account.launch_spec(&offer.source)?)?;
    Some(match (image.platform, image.architecture) {
        (Platform::Windows, _) => "WINDOWS_CORE_2022_x86_64",
        (Platform::Linux, Architecture::Arm64) => "AL2023_ARM_64_STANDARD",
        (Platform::Linux, Architecture::X86_64) => "AL2023_x86_64_STANDARD",
    })
}
