//! From the names that people have at hand to the pod, node or group that they mean.

use std::collections::BTreeSet;

use plimsoll_model::{GroupId, InstanceId, Name, ObjectKey, Pod};
use plimsoll_planner::Inputs;

use crate::{NotFound, workload::Workload};

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Subject {
    Pod(ObjectKey),
    Node(Name),
    /// One that has no Node.
    Instance(InstanceId),
    Group(GroupId),
}

#[derive(Clone, Copy)]
pub struct Finder<'a>(Inputs<'a>);

impl<'a> Finder<'a> {
    pub fn new(inputs: Inputs<'a>) -> Self {
        Self(inputs)
    }

    /// A pod by its own name or its workload's, as `NAME` or `NAMESPACE/NAME`. Of a workload's pods
    /// it takes one that is pending. With no namespace it looks in `default`, and then in all.
    /// `kind` is that of the workload, if it is known.
    pub fn pod(
        self,
        kind: Option<&str>,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Subject, NotFound> {
        let (namespace, name) = name
            .split_once('/')
            .map_or((namespace, name), |(it, name)| (Some(it), name));
        let pods = || self.0.cluster.pods.values().map(|pod| &**pod);
        let is_named = |pod: &Pod| kind.is_none() && *pod.key.name == *name;
        let is_of_workload = |pod: &Pod| {
            let (workload, owner) = (Workload::of(pod), pod.policy.owner.as_ref());
            workload.name == name && kind.is_none_or(|kind| kind == workload.kind)
                || owner.is_some_and(|owner| {
                    owner.name == name && (kind.is_none() || workload.name != name)
                })
        };
        let mut found: Vec<_> = pods()
            .filter(|pod| is_named(pod) || is_of_workload(pod))
            .collect();
        let home = namespace.unwrap_or("default");
        let namespaces: BTreeSet<_> = found.iter().map(|pod| pod.key.namespace.as_str()).collect();
        let chosen = match Vec::from_iter(&namespaces)[..] {
            [only] if namespace.is_none() => only,
            _ => home,
        };
        found.retain(|pod| pod.key.namespace == chosen);
        found.sort_by_key(|pod| (!is_named(pod), pod.deleted.is_some(), pod.node().is_some()));
        if let Some(pod) = found.first() {
            return Ok(Subject::Pod(pod.key.clone()));
        }
        let workloads: BTreeSet<_> = pods().map(Workload::of).collect();
        let workloads = workloads
            .iter()
            .map(|it| format!("{}/{}", it.namespace, it.name));
        let known = workloads.chain(pods().map(|pod| pod.key.to_string()));
        let mut missing =
            NotFound::among("pending or running pod", format!("{home}/{name}"), known);
        let elsewhere: Vec<_> = namespaces.iter().map(|it| format!("{it}/{name}")).collect();
        if !elsewhere.is_empty() {
            missing.nearest = elsewhere;
        }
        Err(missing)
    }

    /// A node by its name, its name without the domain, its provider ID or its instance's id.
    pub fn node(self, name: &str) -> Result<Subject, NotFound> {
        let nodes = &self.0.cluster.nodes;
        let instances = || self.0.groups.iter().flat_map(|group| &group.instances);
        let instance = instances().find(|it| it.id.as_str() == name);
        let is_meant = |id: &plimsoll_model::ProviderId| {
            let tail = id.as_str().rsplit('/').next();
            id.as_str() == name
                || tail == Some(name)
                || instance.is_some_and(|it| it.provider_id.as_ref() == Some(id))
        };
        let node = (nodes.get(&name.into()))
            .or_else(|| {
                nodes
                    .values()
                    .find(|it| it.provider_id.as_ref().is_some_and(is_meant))
            })
            .or_else(|| {
                nodes
                    .values()
                    .find(|it| it.name.split('.').next() == Some(name))
            });
        match (node, instance) {
            (Some(node), _) => Ok(Subject::Node(node.name.clone())),
            (None, Some(instance)) => Ok(Subject::Instance(instance.id.clone())),
            (None, None) => {
                let known = nodes
                    .keys()
                    .map(Name::as_str)
                    .chain(instances().map(|it| it.id.as_str()));
                Err(NotFound::among("node", name, known))
            }
        }
    }

    /// A group by its name, its managed node group's, or the id of one of its instances.
    pub fn group(self, name: &str) -> Result<Subject, NotFound> {
        let groups = || self.0.groups.iter();
        let alias = |id| {
            self.0
                .group_details
                .get(id)
                .and_then(|it| it.alias.as_deref())
        };
        let group = (groups().find(|it| it.id.as_str() == name))
            .or_else(|| groups().find(|it| alias(&it.id) == Some(name)))
            .or_else(|| groups().find(|it| it.instances.iter().any(|it| it.id.as_str() == name)));
        let known = groups().flat_map(|it| alias(&it.id).into_iter().chain([it.id.as_str()]));
        (group.map(|it| Subject::Group(it.id.clone())))
            .ok_or_else(|| NotFound::among("group", name, known))
    }

    /// Whichever of those has the name.
    pub fn anything(self, namespace: Option<&str>, name: &str) -> Result<Subject, NotFound> {
        let mut nearest = Vec::new();
        let pod = self.pod(None, namespace, name);
        let mut tries = vec![self.node(name), self.group(name)];
        tries.insert(if namespace.is_some() { 0 } else { 2 }, pod);
        for found in tries {
            match found {
                Ok(subject) => return Ok(subject),
                Err(missing) => nearest.extend(missing.nearest),
            }
        }
        let (kind, name) = ("pod, workload, node or group", name.into());
        Err(NotFound {
            kind,
            name,
            nearest,
        })
    }
}
