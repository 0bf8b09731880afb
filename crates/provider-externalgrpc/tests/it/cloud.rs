//! A cloud in memory, which can misbehave as real plugins do. No write is idempotent.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard},
};

use plimsoll_fake_plugin::{Answer, Cloud, Node, Overrides, State, Status, async_trait};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quirk {
    /// Reads show the last `Refresh`.
    Caches,
    /// Reads show the last time that it settled.
    Lags,
    /// Instances have no status, so a deleted one looks like any other until it is gone.
    GivesNoStatus,
}

#[derive(Clone, Debug)]
pub enum WriteFault {
    /// The write is made, or not, and this is the answer.
    Answers { applied: bool, answer: Answer<()> },
    /// It buys one instance, and then fails.
    RunsOut,
    /// It deletes the instance and keeps the size.
    Replaces,
}

#[derive(Clone, Debug, Default)]
pub struct Pool {
    pub min: i32,
    pub max: i32,
    pub target: i32,
    pub instances: Vec<(String, State)>,
    pub hangs: bool,
}

#[derive(Default)]
pub struct World {
    pub quirk: Option<Quirk>,
    pub pools: BTreeMap<String, Pool>,
    snapshot: BTreeMap<String, Pool>,
    launched: u32,
    pub next_write: Option<WriteFault>,
    /// Each write that arrived.
    pub writes: Vec<String>,
    pub deleted: Vec<Node>,
    pub disowns: bool,
    pub template: Option<Value>,
    pub overrides: Option<Overrides>,
}

pub fn template() -> Value {
    json!({
        "metadata": {"name": "template-1", "labels": {
            "kubernetes.io/hostname": "template-1",
            "node.kubernetes.io/instance-type": "large",
            "topology.kubernetes.io/zone": "north",
        }},
        "spec": {"taints": [{"key": "team", "value": "red", "effect": "NoSchedule"}]},
        "status": {
            "capacity": {"cpu": "4", "memory": "16Gi", "pods": "58", "nvidia.com/gpu": "0"},
            "allocatable": {"cpu": "3920m"},
        },
    })
}

impl World {
    /// Left to choose, it terminates the oldest instances.
    pub fn settle(&mut self) {
        for pool in self.pools.values_mut() {
            pool.instances.retain(|it| it.1 != State::Deleting);
            let surplus = pool.instances.len().saturating_sub(pool.target as usize);
            pool.instances.drain(..surplus);
            while pool.instances.len() < pool.target as usize {
                self.launched += 1;
                pool.instances
                    .push((format!("toy://{:04}", self.launched), State::Running));
            }
        }
        self.snapshot = self.pools.clone();
    }

    pub fn pool(&mut self, id: &str) -> &mut Pool {
        self.pools.get_mut(id).unwrap()
    }

    fn write(&mut self, id: &str, what: &str, delta: i32, nodes: Vec<Node>) -> Answer<()> {
        self.writes.push(format!("{what} {delta}"));
        let (delta, answer) = match self.next_write.take() {
            None => (delta, Ok(())),
            Some(WriteFault::Answers {
                applied: true,
                answer,
            }) => (delta, answer),
            Some(WriteFault::Answers { answer, .. }) => return answer,
            Some(WriteFault::RunsOut) => (1, Err(Status::unknown("over quota"))),
            Some(WriteFault::Replaces) => (0, Ok(())),
        };
        let pool = self.pool(id);
        pool.target += delta;
        for (id, state) in &mut pool.instances {
            if nodes.iter().any(|node| node.provider_id == *id) {
                *state = State::Deleting;
            }
        }
        self.deleted.extend(nodes);
        answer
    }
}

#[derive(Default)]
pub struct Toy(Mutex<World>);

impl Toy {
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap()
    }

    async fn read(&self, id: &str) -> Answer<Pool> {
        let pool = {
            let world = self.world();
            match world.quirk {
                Some(Quirk::Caches | Quirk::Lags) => world.snapshot.get(id).cloned(),
                _ => world.pools.get(id).cloned(),
            }
        };
        match pool {
            Some(pool) if pool.hangs => std::future::pending().await,
            pool => pool.ok_or_else(|| Status::unknown("no such group")),
        }
    }
}

#[async_trait]
impl Cloud for Toy {
    async fn refresh(&self) -> Answer<()> {
        let mut world = self.world();
        if world.quirk == Some(Quirk::Caches) {
            world.snapshot = world.pools.clone();
        }
        Ok(())
    }

    async fn groups(&self) -> Answer<Vec<(String, i32, i32)>> {
        let world = self.world();
        Ok(Vec::from_iter(
            world
                .pools
                .iter()
                .map(|(id, it)| (id.clone(), it.min, it.max)),
        ))
    }

    async fn group_of(&self, node: Node) -> Answer<Option<String>> {
        let world = self.world();
        let has = |pool: &Pool| {
            !world.disowns && pool.instances.iter().any(|it| it.0 == node.provider_id)
        };
        Ok(world
            .pools
            .iter()
            .find(|it| has(it.1))
            .map(|it| it.0.clone()))
    }

    async fn target_size(&self, group: &str) -> Answer<i32> {
        Ok(self.read(group).await?.target)
    }

    async fn instances(&self, group: &str) -> Answer<Vec<(String, State)>> {
        let mut instances = self.read(group).await?.instances;
        if self.world().quirk == Some(Quirk::GivesNoStatus) {
            instances
                .iter_mut()
                .for_each(|it| it.1 = State::Unspecified);
        }
        Ok(instances)
    }

    async fn increase(&self, group: &str, delta: i32) -> Answer<()> {
        self.world().write(group, "increase", delta, Vec::new())
    }

    async fn decrease(&self, group: &str, delta: i32) -> Answer<()> {
        self.world().write(group, "decrease", delta, Vec::new())
    }

    async fn delete(&self, group: &str, nodes: Vec<Node>) -> Answer<()> {
        self.world()
            .write(group, "delete", -(nodes.len() as i32), nodes)
    }

    async fn template(&self, _: &str) -> Answer<Value> {
        (self.world().template.clone()).ok_or_else(|| Status::unimplemented("no templates"))
    }

    async fn overrides(&self, _: &str) -> Answer<Overrides> {
        (self.world().overrides.clone())
            .ok_or_else(|| Status::unknown("GetOptions not implemented"))
    }

    async fn hourly_price(&self, node: Node) -> Answer<f64> {
        let is_large = node.labels.values().any(|value| value == "large");
        Ok(if is_large { 0.25 } else { 0.0 })
    }

    async fn gpu_label(&self) -> Answer<String> {
        Ok("toy/gpu".into())
    }
}
