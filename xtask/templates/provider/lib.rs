//! Node groups on my-cloud.

pub mod cloud;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use cloud::{Cloud, NoReply, Pool};
use plimsoll_model::{
    Group, GroupId, Growth, Instance, InstanceId, InstanceState, Launch, Machine, Quantity,
    Removal, Resized, Source, Template, WriteError, keys,
};
use plimsoll_provider::{Fence, ObserveError, Provider, Scope, async_trait, bounds};

pub struct Backend {
    cloud: Cloud,
    fence: Fence,
    groups: Mutex<BTreeMap<GroupId, Arc<Group>>>,
    /// Held through each read and write, so that a slow read cannot hide a later write. With slow
    /// calls, keep one for each group instead.
    turn: tokio::sync::Mutex<()>,
}

impl Backend {
    pub fn new(cloud: Cloud, fence: Fence) -> Self {
        Self {
            cloud,
            fence,
            groups: Mutex::default(),
            turn: Default::default(),
        }
    }

    fn shown(&self) -> MutexGuard<'_, BTreeMap<GroupId, Arc<Group>>> {
        self.groups.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn read(&self) -> BTreeMap<GroupId, Pool> {
        let pools = self.cloud.pools().await;
        let groups = pools.iter().map(|(id, pool)| (id.clone(), group(id, pool)));
        *self.shown() = groups.collect();
        pools
    }

    /// One write. `size` gives the new size from a fresh read, or `None` if there is nothing to do.
    async fn write(
        &self,
        id: &GroupId,
        ending: Option<&InstanceId>,
        size: impl FnOnce(&Pool) -> Result<Option<u32>, WriteError>,
    ) -> Result<Resized, WriteError> {
        let _turn = self.turn.lock().await;
        let pool = self.read().await.remove(id);
        let mut pool = pool.ok_or_else(|| WriteError::Refused(format!("{id} does not exist")))?;
        let from = pool.desired;
        if let Some(to) = size(&pool)? {
            self.fence.check()?;
            if let Err(NoReply) = self.cloud.resize(id, to, ending).await {
                if let Some(group) = self.shown().get_mut(id) {
                    Arc::make_mut(group).conditions.writes_frozen = true;
                }
                return Err(WriteError::Unknown("there was no reply".into()));
            }
            pool.desired = to;
            pool.instances.retain(|instance| Some(instance) != ending);
            self.shown().insert(id.clone(), group(id, &pool));
        }
        Ok(Resized {
            from,
            to: pool.desired,
            shortfall: None,
        })
    }
}

#[async_trait]
impl Provider for Backend {
    async fn observe(&self, _scope: Scope) -> Result<(), ObserveError> {
        let _turn = self.turn.lock().await;
        self.read().await;
        Ok(())
    }

    fn groups(&self) -> Vec<Arc<Group>> {
        self.shown().values().cloned().collect()
    }

    async fn grow(&self, growth: &Growth) -> Result<Resized, WriteError> {
        let size =
            |pool: &Pool| bounds::raised(pool.desired, growth, pool.min..=pool.max).map(Some);
        self.write(&growth.group, None, size).await
    }

    async fn remove(
        &self,
        group: &GroupId,
        instance: &InstanceId,
        removal: Removal,
    ) -> Result<Resized, WriteError> {
        let size = |pool: &Pool| match removal {
            _ if !pool.instances.contains(instance) => Ok(None),
            Removal::Shrink => bounds::lowered(pool.desired, 1, pool.min..=pool.max).map(Some),
            Removal::Replace => Ok(Some(pool.desired)),
        };
        self.write(group, Some(instance), size).await
    }
}

fn group(id: &GroupId, pool: &Pool) -> Arc<Group> {
    let launch = Arc::new(launch());
    let instance = |id: &InstanceId| Instance {
        id: id.clone(),
        // This must equal the Node's `spec.providerID`, or the instance seems never to register.
        provider_id: Some(format!("my-cloud://{id}").as_str().into()),
        state: InstanceState::Running,
        zone: None,
        machine_type: None,
        weight: 1,
        launch: Some(launch.id.clone()),
        protected: false,
    };
    Arc::new(Group {
        desired: pool.desired,
        instances: pool.instances.iter().map(instance).collect(),
        ..Group::new(id.clone(), pool.min, pool.max, launch.clone())
    })
}

/// What a group's next node will look like.
fn launch() -> Launch {
    let mut template = Template::default();
    for (resource, amount) in [
        (keys::CPU, Quantity::from_units(2)),
        (keys::MEMORY, Quantity::from_mebibytes(8192)),
        (keys::PODS, Quantity::from_units(110)),
    ] {
        template.capacity.offer(resource, amount, Source::Assumed);
    }
    template.allocatable = template.capacity.clone();
    let machine = Machine {
        machine_type: "standard".into(),
        weight: 1,
        price: None,
        template,
    };
    Launch {
        id: "standard".into(),
        machines: vec![machine],
        zones: Vec::new(),
    }
}
