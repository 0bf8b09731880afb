//! The provider, and the state that its reads and writes share.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
};

use plimsoll_model::{
    Conventions, Group, GroupDetails, GroupId, GroupOptions, Growth, InstanceId, Name, Problem,
    Removal, Resized, Withdrawal, WriteError,
};
use plimsoll_provider::{Clock, Fence, ObserveError, Provider, Scope, async_trait};

use crate::{
    CloudConfig, NodeLookup, client::Client, lock, problems, tracked::Tracked, write::Writer,
};

pub struct ExternalGrpcProvider {
    pub(crate) client: Client,
    pub(crate) defaults: GroupOptions,
    pub(crate) nodes: Arc<dyn NodeLookup>,
    pub(crate) clock: Clock,
    pub(crate) fence: Fence,
    state: Mutex<State>,
}

#[derive(Default)]
pub(crate) struct State {
    pub groups: BTreeMap<GroupId, Tracked>,
    pub problems: Vec<Problem>,
    /// `None` until the server has answered, and empty if it has none.
    pub gpu_label: Option<Name>,
}

impl State {
    pub fn listed(&self) -> impl Iterator<Item = (&GroupId, &Tracked)> {
        self.groups.iter().filter(|(_, it)| it.unlisted.is_none())
    }
}

impl ExternalGrpcProvider {
    /// `defaults` are the flags' values, which the server may override for each group. Nothing is
    /// called until it is first asked to observe.
    pub fn new(
        config: CloudConfig,
        defaults: GroupOptions,
        nodes: Arc<dyn NodeLookup>,
        clock: Clock,
        fence: Fence,
    ) -> Self {
        Self {
            client: Client::new(config),
            defaults,
            nodes,
            clock,
            fence,
            state: Mutex::default(),
        }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// `None` if there is no such group.
    pub(crate) fn view<T>(&self, id: &GroupId, view: impl FnOnce(&Tracked) -> T) -> Option<T> {
        let state = self.state();
        state
            .groups
            .get(id)
            .filter(|it| it.unlisted.is_none())
            .map(view)
    }

    pub(crate) fn edit(&self, id: &GroupId, edit: impl FnOnce(&mut Tracked)) {
        if let Some(tracked) = self.state().groups.get_mut(id) {
            edit(tracked);
            tracked.publish();
        }
    }
}

#[async_trait]
impl Provider for ExternalGrpcProvider {
    async fn observe(&self, scope: Scope) -> Result<(), ObserveError> {
        let result = match scope {
            Scope::All => self.read_all().await,
            Scope::Groups(ids) => self.read_some(ids).await,
        };
        result.map_err(|error| ObserveError::Unavailable(self.blame(&error)))
    }

    fn groups(&self) -> Vec<Arc<Group>> {
        self.state()
            .listed()
            .map(|(_, it)| it.shown.clone())
            .collect()
    }

    fn group_details(&self) -> BTreeMap<GroupId, GroupDetails> {
        let (state, mut details) = (self.state(), GroupDetails::default());
        details.cannot_replace = true;
        details.accelerator_label = state.gpu_label.clone().filter(|it| !it.is_empty());
        state
            .listed()
            .map(|(id, _)| (id.clone(), details.clone()))
            .collect()
    }

    async fn grow(&self, growth: &Growth) -> Result<Resized, WriteError> {
        Writer::begin(self, &growth.group).await?.grow(growth).await
    }

    async fn remove(
        &self,
        group: &GroupId,
        instance: &InstanceId,
        removal: Removal,
    ) -> Result<Resized, WriteError> {
        if removal == Removal::Replace {
            let why = "a plugin cannot terminate an instance without shrinking its group";
            return Err(WriteError::Refused(why.into()));
        }
        Writer::begin(self, group)
            .await?
            .remove(instance.as_str())
            .await
    }

    async fn withdraw(&self, withdrawal: &Withdrawal) -> Result<Resized, WriteError> {
        let writer = Writer::begin(self, &withdrawal.group).await?;
        writer.withdraw(withdrawal.units).await
    }

    fn conventions(&self) -> Conventions {
        Conventions {
            declare_label: "add the label {key}={value} to the plugin's template of the group",
            declare_resource: "add {key}: {value} to the capacity in the plugin's template of the group",
            ..Conventions::default()
        }
    }

    fn problems(&self) -> Vec<Problem> {
        let keys = self.client.config.unknown_keys().map(problems::unknown_key);
        keys.chain(self.state().problems.clone()).collect()
    }
}
