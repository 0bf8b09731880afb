use std::sync::Arc;

use plimsoll_model::GroupId;
use plimsoll_provider::{
    Fence, Provider, async_trait,
    conformance::{self, Fate, Rig, Sizes, Truth},
};
use plimsoll_provider_my_cloud::{
    Backend,
    cloud::{Cloud, Pool},
};

#[tokio::test]
async fn it_conforms() {
    conformance::check(&mut InMemory::default()).await.unwrap();
}

#[derive(Default)]
struct InMemory(Cloud);

#[async_trait]
impl Rig for InMemory {
    async fn new_group(&mut self, Sizes { min, desired, max }: Sizes) -> GroupId {
        self.0 = Cloud::default();
        let pool = Pool {
            min,
            max,
            desired,
            ..Pool::default()
        };
        self.0.model().pools.insert("workers".into(), pool);
        self.settle().await;
        "workers".into()
    }

    async fn start(&self, fence: Fence) -> Arc<dyn Provider> {
        Arc::new(Backend::new(self.0.clone(), fence))
    }

    async fn settle(&self) {
        for pool in self.0.model().pools.values_mut() {
            while pool.instances.len() < pool.desired as usize {
                let newest = pool.instances.last().map_or("", |id| id.as_str());
                pool.instances.insert(format!("{newest}i").as_str().into());
            }
            // Left to choose, it terminates the oldest.
            while pool.instances.len() > pool.desired as usize {
                pool.instances.pop_first();
            }
        }
    }

    async fn truth(&self, group: &GroupId) -> Truth {
        let pool = self.0.model().pools[group].clone();
        Truth {
            desired: pool.desired,
            instances: pool.instances,
        }
    }

    async fn set_desired(&self, group: &GroupId, desired: u32) {
        self.0.model().pools.get_mut(group).unwrap().desired = desired;
    }

    async fn break_next_write(&self, fate: Fate) {
        self.0.model().fault = Some(fate);
    }
}
