//! The fake's groups for a process that only reads. The instances live in the controller's own
//! process, so here each is known by its Node.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
};

use k8s_openapi::api::core::v1::Node;
use kube::{Api, Client, ResourceExt};
use plimsoll_fake_asg::spec::node_name;
use plimsoll_model::{
    Conventions, Group, GroupDetails, GroupId, Growth, Instance, InstanceId, InstanceState, Name,
    ObjectKey, Problem, Removal, Resized, WriteError, keys,
};
use plimsoll_provider::{LastCheck, ObserveError, Provider, Scope, async_trait};
use plimsoll_provider_aws::AwsProvider;

use crate::error::with_causes;

pub(super) struct FakeView {
    /// Its account is as the file has it, and nothing ever happens there.
    configured: AwsProvider,
    nodes: Api<Node>,
    groups: Mutex<Vec<Arc<Group>>>,
}

impl FakeView {
    pub fn new(configured: AwsProvider, client: Client) -> Self {
        Self {
            configured,
            nodes: Api::all(client),
            groups: Mutex::default(),
        }
    }
}

fn instance(group: &Group, node: &Node) -> Option<Instance> {
    let name = node.name_any();
    let number = name.rsplit_once('-')?.1.parse().ok()?;
    let is_member = name == node_name(group.id.as_str(), number)
        && node.annotations().contains_key(plimsoll_fake_kubelet::MARK);
    let provider_id = node
        .spec
        .as_ref()?
        .provider_id
        .as_deref()
        .filter(|_| is_member)?;
    let label = |key| node.labels().get(key).map(|value| Name::new(value));
    let machine_type = label(keys::INSTANCE_TYPE);
    let machine =
        (group.launch.machines.iter()).find(|it| Some(&it.machine_type) == machine_type.as_ref());
    Some(Instance {
        id: provider_id.rsplit('/').next()?.into(),
        provider_id: Some(provider_id.into()),
        state: InstanceState::Running,
        zone: label(keys::ZONE),
        weight: machine.map_or(1, |it| it.weight),
        machine_type,
        launch: Some(group.launch.id.clone()),
        protected: false,
    })
}

#[async_trait]
impl Provider for FakeView {
    async fn observe(&self, scope: Scope) -> Result<(), ObserveError> {
        self.configured.observe(scope).await?;
        let nodes = self.nodes.list(&Default::default()).await;
        let nodes = nodes.map_err(|error| ObserveError::Unavailable(with_causes(&error)))?;
        let populated = |group: Arc<Group>| {
            let instances: Vec<_> = nodes
                .iter()
                .filter_map(|node| instance(&group, node))
                .collect();
            Arc::new(Group {
                desired: instances.iter().map(|it| it.weight).sum(),
                instances,
                ..Arc::unwrap_or_clone(group)
            })
        };
        let groups = self
            .configured
            .groups()
            .into_iter()
            .map(populated)
            .collect();
        *self.groups.lock().unwrap_or_else(PoisonError::into_inner) = groups;
        Ok(())
    }

    fn groups(&self) -> Vec<Arc<Group>> {
        self.groups
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    fn group_details(&self) -> BTreeMap<GroupId, GroupDetails> {
        self.configured.group_details()
    }

    async fn grow(&self, growth: &Growth) -> Result<Resized, WriteError> {
        self.configured.grow(growth).await
    }

    async fn remove(
        &self,
        group: &GroupId,
        instance: &InstanceId,
        removal: Removal,
    ) -> Result<Resized, WriteError> {
        self.configured.remove(group, instance, removal).await
    }

    async fn remove_checked(
        &self,
        group: &GroupId,
        instance: &InstanceId,
        removal: Removal,
        last_check: LastCheck<'_>,
    ) -> Result<Resized, WriteError> {
        (self.configured)
            .remove_checked(group, instance, removal, last_check)
            .await
    }

    fn conventions(&self) -> Conventions {
        self.configured.conventions()
    }

    fn problems(&self) -> Vec<Problem> {
        self.configured.problems()
    }

    async fn probe(&self) -> Vec<Problem> {
        self.configured.probe().await
    }

    fn config_maps(&self) -> Vec<ObjectKey> {
        self.configured.config_maps()
    }

    fn configure(&self, config_map: &ObjectKey, data: &BTreeMap<String, String>) {
        self.configured.configure(config_map, data);
    }
}
