//! `explain node`: what keeps it, or when it will go.

use std::fmt;

use plimsoll_model::{
    GroupId, Instance, InstanceId, InstanceState, KeepReason, Name, PodRole, Resources, keys,
};
use serde::Serialize;

use crate::{
    NotFound, Situation,
    text::{amount, counted, field},
};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NodeExplanation {
    node: Name,
    group: Option<GroupId>,
    reason: KeepReason,
    summary: String,
    fix: Option<String>,
    /// Without DaemonSet and static pods.
    pods: usize,
    /// Their requests count too.
    daemon_or_static_pods: usize,
    requested: Resources,
    allocatable: Resources,
    /// Its group would now launch from another template version or image.
    outdated: bool,
}

impl NodeExplanation {
    pub fn of(situation: Situation<'_>, name: &Name) -> Result<Self, NotFound> {
        let cluster = situation.cluster;
        let node = cluster
            .nodes
            .get(name)
            .ok_or_else(|| NotFound::among("node", name, cluster.nodes.keys()))?;
        let member = (situation.groups.iter())
            .flat_map(|group| group.instances.iter().map(move |it| (group, it)))
            .find(|(_, it)| node.provider_id.is_some() && it.provider_id == node.provider_id);
        let reason = situation
            .report
            .kept
            .get(name)
            .cloned()
            .unwrap_or(KeepReason::NotExamined);
        let (mut pods, mut daemon_or_static_pods, mut requested) = (0, 0, Resources::default());
        for pod in cluster.pods.values().filter(|pod| pod.node() == Some(name)) {
            match pod.policy.role {
                PodRole::Workload => pods += 1,
                PodRole::Daemon | PodRole::Mirror => daemon_or_static_pods += 1,
            }
            requested.add(&pod.spec.requests);
        }
        Ok(Self {
            node: name.clone(),
            group: member.map(|(group, _)| group.id.clone()),
            outdated: member.is_some_and(|(group, instance)| !group.launched_as_now(instance)),
            summary: reason.to_string(),
            fix: reason.fix(),
            reason,
            pods,
            daemon_or_static_pods,
            requested,
            allocatable: node.allocatable.clone(),
        })
    }
}

impl fmt::Display for NodeExplanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        say!(f, "Node {}: {}.", self.node, self.summary)?;
        let share = |resource| {
            format!(
                "{resource} {} of {}",
                amount(resource, self.requested.get(resource)),
                amount(resource, self.allocatable.get(resource))
            )
        };
        let mut pods = counted(self.pods, "pod");
        if self.daemon_or_static_pods > 0 {
            pods = format!(
                "{pods} and {}",
                counted(self.daemon_or_static_pods, "DaemonSet or static pod")
            );
        }
        field(f, "group", self.group.as_ref())?;
        field(
            f,
            "runs",
            Some(format!(
                "{pods}; {}, {}",
                share(keys::CPU),
                share(keys::MEMORY)
            )),
        )?;
        let outdated =
            "it is outdated: its group now launches from another template version or image";
        field(f, "note", self.outdated.then_some(outdated))?;
        field(f, "fix", self.fix.as_ref())
    }
}

/// An instance that has no Node.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct InstanceExplanation {
    instance: Instance,
    group: GroupId,
    summary: &'static str,
    fix: Option<&'static str>,
}

impl InstanceExplanation {
    pub fn of(situation: Situation<'_>, id: &InstanceId) -> Result<Self, NotFound> {
        let all = || {
            (situation.groups.iter())
                .flat_map(|group| group.instances.iter().map(move |it| (group, it)))
        };
        let (group, instance) = (all().find(|(_, it)| it.id == *id))
            .ok_or_else(|| NotFound::among("instance", id, all().map(|(_, it)| &it.id)))?;
        let (summary, fix) = match instance.state {
            InstanceState::Starting => ("it is still being launched", None),
            InstanceState::Leaving => ("it is being terminated", None),
            InstanceState::Warm => ("it is in the warm pool", None),
            InstanceState::Held | InstanceState::Parked => {
                ("it is on standby or under repair", None)
            }
            InstanceState::Running => (
                "it is running, and has not joined the cluster",
                Some(crate::evidence::setback_fix(
                    &plimsoll_model::Setback::NotRegistering,
                )),
            ),
        };
        Ok(Self {
            instance: instance.clone(),
            group: group.id.clone(),
            summary,
            fix,
        })
    }
}

impl fmt::Display for InstanceExplanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        say!(
            f,
            "Instance {} has no Node: {}.",
            self.instance.id,
            self.summary
        )?;
        field(f, "group", Some(&self.group))?;
        field(
            f,
            "fix",
            self.fix.map(|fix| format!("if this lasts, {fix}")),
        )
    }
}
