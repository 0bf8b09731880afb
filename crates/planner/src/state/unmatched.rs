//! Nodes that may be running on instances that seem to have none.
//!
//! Only the provider ID ties a Node to its instance. Where that is missing, wrong or shared,
//! terminating the "unregistered" instance would end the Node's pods.

use std::collections::BTreeSet;

use plimsoll_model::{Instance, Name, Node, Pod, PodRole, Problem, ProviderId, Severity, keys};

use super::GroupState;
use crate::{context::Context, memory::Origin, plan::FreshCheck};

/// Karpenter launches its instances outside any group.
const KARPENTER_LABEL: &str = "karpenter.sh/nodepool";

/// Nodes that no instance claims, or whose provider ID another Node has too.
#[derive(Default)]
pub(crate) struct UnmatchedNodes<'a> {
    nodes: Vec<Unmatched<'a>>,
    /// Busy Nodes that name a terminating instance. One whose ID is a copy outlives that instance.
    leaving: Vec<Unmatched<'a>>,
}

pub(super) struct Unmatched<'a> {
    pub node: &'a Node,
    /// It runs pods that a mistake would end, or the scheduler has chosen it for one.
    pub busy: bool,
    pub shares_id: bool,
}

enum Likeness {
    None,
    /// Nothing rules it out.
    Possible,
    /// Something speaks for it.
    Likely,
}

impl<'a> UnmatchedNodes<'a> {
    pub(super) fn push(&mut self, unmatched: Unmatched<'a>) {
        self.nodes.push(unmatched);
    }

    pub(super) fn push_leaving(&mut self, node: &'a Node) {
        self.leaving.push(Unmatched {
            node,
            busy: true,
            shares_id: false,
        });
    }

    /// Whether to wait and see that a Node goes with the instance that it names, and is not this one's.
    pub fn awaits_leaving(
        &self,
        group: &GroupState<'_>,
        (instance, origin): (&Instance, &Origin),
    ) -> bool {
        (self.leaving.iter())
            .any(|it| matches!(it.likeness(group, instance, origin), Likeness::Likely))
    }

    /// Those of these instances that are likely to be running a Ready Node whose provider ID is missing,
    /// wrong or another's, and so will bring no other. No more than one for each such Node. One whose
    /// launch was seen is waited for until it `has_had_its_time`.
    pub fn hosts<'i>(
        &self,
        ctx: &Context<'_>,
        group: &GroupState<'_>,
        instances: impl Iterator<Item = (&'i Instance, &'i Origin)>,
        has_had_its_time: impl Fn(&Instance) -> bool,
    ) -> Vec<&'i Instance> {
        let mut old = instances
            .filter(|(it, origin)| {
                origin.launched_after.is_none() && !origin.requested || has_had_its_time(it)
            })
            .peekable();
        if old.peek().is_none() {
            return Vec::new();
        }
        // One of the Nodes that share an ID has a right to it.
        let mut ids = BTreeSet::new();
        let ready = || self.nodes.iter().filter(|it| it.node.ready);
        let copies = ready().filter(|it| it.shares_id && !ids.insert(&it.node.provider_id));
        let mut copies = copies.count();
        let mut others: Vec<_> = ready().filter(|it| !it.shares_id).collect();
        let launches = ctx.group_details.get(&group.id).map(|it| &it.launched);
        let provision_time = ctx.settings.health.provision_time(group);
        let mut is_host = |instance: &Instance, origin: &Origin| {
            let is_like = |it: &Unmatched<'_>| {
                matches!(it.likeness(group, instance, origin), Likeness::Likely)
            };
            if copies > 0 && ready().any(|it| it.shares_id && is_like(it)) {
                copies -= 1;
                return true;
            }
            // A Node of no group can look the same, so a new instance is still waited for.
            let launched = launches.and_then(|it| it.get(&instance.id));
            (has_had_its_time(instance)
                || launched.is_none_or(|at| ctx.now.since(*at) > provision_time))
                && (others.iter().position(|it| is_like(it)))
                    .map(|place| others.swap_remove(place))
                    .is_some()
        };
        (old.filter(|(instance, origin)| is_host(instance, origin)))
            .map(|(instance, _)| instance)
            .collect()
    }

    /// Fails if a pod might be running on the instance, or could be scheduled there at any moment.
    /// Otherwise says which Nodes a fresh read must show to be idle still.
    pub fn check(
        &self,
        ctx: &Context<'_>,
        group: &GroupState<'_>,
        (instance, origin): (&Instance, &Origin),
        orphans: &[&Pod],
    ) -> Result<FreshCheck, Problem> {
        let mut check = FreshCheck::default();
        for unmatched @ Unmatched { node, busy, .. } in &self.nodes {
            match unmatched.likeness(group, instance, origin) {
                Likeness::None => {}
                Likeness::Possible if !busy => check.idle_nodes.push(node.name.clone()),
                Likeness::Likely if !busy && !node.ready => {
                    check.idle_nodes.push(node.name.clone())
                }
                _ => return Err(unmatched_node(&node.name)),
            }
        }
        for (pod, node) in orphans.iter().filter_map(|pod| Some((pod, pod.node()?))) {
            let possible = match &origin.node {
                Some(had) => had == node,
                None => origin.launched_after.is_none() || is_named_after(node, instance),
            };
            if possible && is_work(ctx, pod) {
                return Err(deleted_node(node));
            }
        }
        let deleted = origin
            .node
            .iter()
            .filter(|node| !ctx.cluster.nodes.contains_key(node));
        check.idle_nodes.extend(deleted.cloned());
        if !check.idle_nodes.is_empty() {
            let abandoned = ctx.terminating.iter().filter(|pod| ctx.may_abandon(pod));
            check.abandoned = abandoned.map(|pod| pod.uid.clone()).collect();
        }
        Ok(check)
    }
}

/// Whether the pod must not be ended with its instance. The planner is woken when that changes.
pub(super) fn is_work(ctx: &Context<'_>, pod: &Pod) -> bool {
    pod.policy.role == PodRole::Workload
        && !ctx.abandon_time(pod).is_some_and(|at| ctx.has_come(at))
}

impl Unmatched<'_> {
    fn likeness(&self, group: &GroupState<'_>, instance: &Instance, origin: &Origin) -> Likeness {
        let (node, id) = (self.node, self.node.provider_id.as_ref());
        if origin.node.as_ref() == Some(&node.name)
            || is_named_after(&node.name, instance)
            || id.is_some_and(|id| id.as_str().rsplit('/').next() == Some(instance.id.as_str()))
        {
            return Likeness::Likely;
        }
        // A kubelet that takes over an old Node makes it Ready again.
        let is_older = |launch| node.created.max(node.ready_changed) <= launch;
        let is_other_kind = |key| node.labels.value(key).is_some();
        if origin.launched_after.is_some_and(is_older)
            || [keys::CONTROL_PLANE, KARPENTER_LABEL]
                .into_iter()
                .any(is_other_kind)
        {
            return Likeness::None;
        }
        let names_another = !self.shares_id
            && id.is_some_and(|id| Some(scheme(id)) == instance.provider_id.as_ref().map(scheme));
        match (looks_like(node, group, instance), names_another) {
            (true, _) => Likeness::Likely,
            (false, false) => Likeness::Possible,
            (false, true) => Likeness::None,
        }
    }
}

/// Whether the Node has the instance's zone and type, and each label that the group both promises
/// and has given all its nodes.
fn looks_like(node: &Node, group: &GroupState<'_>, instance: &Instance) -> bool {
    let agrees = |label: Option<&Name>, own: &Option<Name>| {
        label.is_some_and(|label| own.as_ref().is_none_or(|own| own == label))
    };
    let has = |node: &Node, key: &Name, value: &Name| node.labels.value(key) == Some(value);
    let siblings = || {
        group
            .members
            .iter()
            .filter_map(|member| Some(member.node?.1))
    };
    agrees(node.zone(), &instance.zone)
        && agrees(
            node.labels.value(keys::INSTANCE_TYPE),
            &instance.machine_type,
        )
        && (siblings().next().is_none()
            || !group.launched_as_now(instance)
            || (group.templates.predicted.labels.values()).all(|(key, value)| {
                has(node, key, value) || !siblings().all(|sibling| has(sibling, key, value))
            }))
}

/// As with EC2's resource-based host names.
fn is_named_after(node: &Name, instance: &Instance) -> bool {
    node.split('.').next() == Some(instance.id.as_str())
}

fn scheme(id: &ProviderId) -> &str {
    id.as_str().split_once("://").unwrap_or_default().0
}

fn unmatched_node(node: &Name) -> Problem {
    Problem {
        severity: Severity::Error,
        code: "unmatched-node",
        message: format!(
            "instances without a node are not terminated, as one may be the node {node}, whose provider ID is missing, wrong or not its alone"
        ),
        fix: "have the kubelet or the cloud controller manager set spec.providerID, or terminate the instances yourself".into(),
    }
}

fn deleted_node(node: &Name) -> Problem {
    Problem {
        severity: Severity::Warning,
        code: "pods-without-node",
        message: format!(
            "instances without a node are not terminated, as one may still run the pods of the deleted node {node}"
        ),
        fix: "delete those pods, or wait for Kubernetes to collect them".into(),
    }
}
