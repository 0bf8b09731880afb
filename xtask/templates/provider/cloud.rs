//! The calls that the provider makes. They reach a model in memory: put the real client here, and
//! move the model to the tests.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use plimsoll_model::{GroupId, InstanceId};
use plimsoll_provider::conformance::Fate;

#[derive(Clone, Debug, Default)]
pub struct Pool {
    pub min: u32,
    pub max: u32,
    pub desired: u32,
    pub instances: BTreeSet<InstanceId>,
}

#[derive(Debug, Default)]
pub struct Model {
    pub pools: BTreeMap<GroupId, Pool>,
    /// The next write gets no reply.
    pub fault: Option<Fate>,
}

/// A write may or may not have been made.
#[derive(Debug)]
pub struct NoReply;

#[derive(Clone, Debug, Default)]
pub struct Cloud(Arc<Mutex<Model>>);

impl Cloud {
    pub fn model(&self) -> MutexGuard<'_, Model> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn pools(&self) -> BTreeMap<GroupId, Pool> {
        self.model().pools.clone()
    }

    /// Sets the size and, in the same call, terminates an instance.
    pub async fn resize(
        &self,
        id: &GroupId,
        desired: u32,
        ending: Option<&InstanceId>,
    ) -> Result<(), NoReply> {
        let mut model = self.model();
        let fault = model.fault.take();
        if let Some(pool) = model.pools.get_mut(id)
            && fault != Some(Fate::Lost)
        {
            pool.desired = desired;
            pool.instances.retain(|instance| Some(instance) != ending);
        }
        fault.map_or(Ok(()), |_| Err(NoReply))
    }
}
