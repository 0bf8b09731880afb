//! Reads from EKS.

use aws_sdk_eks::types as sdk;

use super::{Action, Api, Failure, Priority, count, owned};
use crate::record::{NodeGroup, NodeGroupRef};

impl Api {
    pub async fn node_group(&self, wanted: &NodeGroupRef) -> Result<Option<NodeGroup>, Failure> {
        let request = self
            .eks
            .describe_nodegroup()
            .cluster_name(&wanted.cluster)
            .nodegroup_name(&wanted.name);
        let reply = self
            .read(Action::NODE_GROUP, Priority::Background, || {
                request.clone().send()
            })
            .await?;
        Ok(reply.nodegroup.map(node_group))
    }
}

fn node_group(group: sdk::Nodegroup) -> NodeGroup {
    let taint = |taint: &sdk::Taint| {
        NodeGroup::taint(
            taint.key(),
            taint.value(),
            taint.effect().map(|effect| effect.as_str()),
        )
    };
    NodeGroup {
        updating: group.status() == Some(&sdk::NodegroupStatus::Updating),
        ami_type: group.ami_type().map_or("", |kind| kind.as_str()).into(),
        kubernetes_version: owned(group.version()),
        capacity_type: owned(group.capacity_type().map(|kind| kind.as_str())),
        instance_types: group.instance_types().to_vec(),
        disk_gib: count(group.disk_size),
        taints: group.taints().iter().filter_map(taint).collect(),
        source_template: group
            .launch_template()
            .and_then(|template| owned(template.id()).zip(owned(template.version()))),
        labels: group.labels.into_iter().flatten().collect(),
        tags: group.tags.into_iter().flatten().collect(),
    }
}
