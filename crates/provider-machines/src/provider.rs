//! The provider: the pools as last read, and one careful writer for each.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use http::Method;
use plimsoll_model::{
    Conventions, Group, GroupId, Growth, InstanceId, Problem, Removal, Resized, Severity,
    Withdrawal, WriteError,
};
use plimsoll_provider::{Fence, ObserveError, Provider, Scope, async_trait};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::{
    OptionError,
    api::{Api, CallError},
    capi::ClusterApi,
    dialect::{Dialect, Phase},
    json::Object,
    mark::{self, Annotations},
    mcm::Mcm,
    pool::Pool,
    read::Reader,
    steps::{self, Step},
};

/// The controller watches Machines and replicas apart, and must see a mark before it sees them fall.
const MARK_SETTLES: Duration = Duration::from_secs(1);
/// How long a write waits for the controller, or retries against other writers, without progress.
const PATIENCE: Duration = Duration::from_secs(8);
const LOOK_AGAIN: Duration = Duration::from_millis(300);

/// Neither may retry by itself.
pub struct Clients {
    /// The cluster that holds the Machines.
    pub management: kube::Client,
    /// The cluster that their nodes join.
    pub workload: kube::Client,
}

pub struct MachinesProvider {
    reader: Reader,
    fence: Fence,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Orders reads and writes, so that a slow read cannot undo what a later one showed.
    ticks: u64,
    entries: BTreeMap<GroupId, Entry>,
    problems: Vec<Problem>,
}

struct Entry {
    tick: u64,
    pool: Arc<Pool>,
    group: Arc<Group>,
    writer: Arc<tokio::sync::Mutex<()>>,
}

impl State {
    fn tick(&mut self) -> u64 {
        self.ticks += 1;
        self.ticks
    }

    fn store(&mut self, pool: Pool, tick: u64) {
        let old = self.entries.get(&pool.admitted.id);
        if old.is_none_or(|old| old.tick < tick) {
            let writer = old.map(|old| old.writer.clone()).unwrap_or_default();
            let entry = Entry {
                tick,
                group: Arc::new(pool.group()),
                pool: Arc::new(pool),
                writer,
            };
            self.entries.insert(entry.group.id.clone(), entry);
        }
    }
}

impl MachinesProvider {
    /// Manages the MachineDeployments and MachineSets that have size annotations and match one of the
    /// `--node-group-auto-discovery` values, if there are any. `api_group` is usually `cluster.x-k8s.io`.
    pub fn cluster_api(
        clients: Clients,
        api_group: &str,
        discovery: &[String],
        fence: Fence,
    ) -> Result<Self, OptionError> {
        Ok(Self::new(
            Box::new(ClusterApi::new(api_group, discovery)?),
            clients,
            fence,
        ))
    }

    /// Manages the MachineDeployments that the `--nodes` values name.
    pub fn mcm(clients: Clients, nodes: &[String], fence: Fence) -> Result<Self, OptionError> {
        Ok(Self::new(Box::new(Mcm::new(nodes)?), clients, fence))
    }

    fn new(dialect: Box<dyn Dialect>, clients: Clients, fence: Fence) -> Self {
        Self {
            reader: Reader::new(dialect, Api(clients.management), Api(clients.workload)),
            fence,
            state: Mutex::default(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn read_all(&self) -> Result<(), CallError> {
        let tick = self.state().tick();
        let (pools, mut problems) = self.reader.all().await?;
        let mut state = self.state();
        pools.into_iter().for_each(|pool| state.store(pool, tick));
        state.entries.retain(|_, entry| entry.tick >= tick);
        let missing = self
            .reader
            .dialect
            .expected()
            .into_iter()
            .filter(|id| !state.entries.contains_key(id));
        problems.extend(missing.map(|id| Problem {
            severity: Severity::Error,
            code: "group-not-found",
            message: format!("--nodes names {id}, and there is no such MachineDeployment"),
            fix: "correct the name, which is NAMESPACE.NAME".into(),
        }));
        state.problems = problems;
        Ok(())
    }

    async fn read_one(&self, id: &GroupId) -> Result<Option<Pool>, CallError> {
        let (tick, known) = {
            let mut state = self.state();
            (
                state.tick(),
                state.entries.get(id).map(|entry| entry.pool.clone()),
            )
        };
        let Some(known) = known else {
            return Ok(None);
        };
        let pool = self.reader.again(&known).await?;
        match &pool {
            Some(pool) => self.state().store(pool.clone(), tick),
            None => drop(self.state().entries.remove(id)),
        }
        Ok(pool)
    }

    /// Reads afresh and takes the next step, until the last one is taken.
    async fn change(
        &self,
        id: &GroupId,
        next: impl Fn(&Pool) -> Result<Step, WriteError> + Sync,
    ) -> Result<Resized, WriteError> {
        let unmanaged = || WriteError::Refused(format!("{id} is not a managed group"));
        let writer = self
            .state()
            .entries
            .get(id)
            .map(|entry| entry.writer.clone())
            .ok_or_else(unmanaged)?;
        let _turn = writer.lock().await;
        let (mut deadline, mut settled, mut taken) = (Instant::now() + PATIENCE, false, Vec::new());
        loop {
            let read = self
                .read_one(id)
                .await
                .map_err(|error| WriteError::Unavailable(error.to_string()))?;
            let pool = read.ok_or_else(unmanaged)?;
            let step = next(&pool)?;
            let obstacle = match step {
                Step::Done => {
                    return Ok(Resized {
                        from: pool.replicas,
                        to: pool.replicas,
                        shortfall: None,
                    });
                }
                Step::Wait(why) => why,
                Step::SetReplicas(to) if to < pool.replicas && !settled => {
                    sleep(MARK_SETTLES).await;
                    settled = true;
                    continue;
                }
                _ if taken.contains(&step) => "someone else keeps undoing a mark",
                _ => match self.take(pool, &step).await {
                    Ok(Some(resized)) => return Ok(resized),
                    Ok(None) => {
                        (deadline, settled) = (Instant::now() + PATIENCE, false);
                        taken.push(step);
                        continue;
                    }
                    Err(WriteError::Stale) => "the group keeps changing",
                    Err(error) => return Err(error),
                },
            };
            if Instant::now() >= deadline {
                return Err(WriteError::Unavailable(obstacle.into()));
            }
            sleep(LOOK_AGAIN).await;
        }
    }

    /// Makes one write, on the condition that its object is as it was read. The last step has a result.
    async fn take(&self, mut pool: Pool, step: &Step) -> Result<Option<Resized>, WriteError> {
        let from = pool.replicas;
        let written = match step {
            Step::SetReplicas(to) => self.set_replicas(&mut pool, *to).await,
            Step::Delete(machine) => self.delete(&mut pool, machine).await,
            Step::Mark(machine) => {
                return self
                    .annotate(&pool, machine, mark::put)
                    .await
                    .map(|()| None);
            }
            Step::Unmark(machine) => {
                return self
                    .annotate(&pool, machine, mark::lift)
                    .await
                    .map(|()| None);
            }
            Step::Done | Step::Wait(_) => return Ok(None),
        };
        let (mut state, id, to) = (self.state(), pool.admitted.id.clone(), pool.replicas);
        let tick = state.tick();
        state.store(pool, tick);
        if let (Err(WriteError::Unknown(_)), Some(entry)) = (&written, state.entries.get_mut(&id)) {
            // The next read settles it. Should the write land later still, it or the next one conflicts.
            Arc::make_mut(&mut entry.group).conditions.writes_frozen = true;
        }
        written.map(|()| {
            Some(Resized {
                from,
                to,
                shortfall: None,
            })
        })
    }

    async fn path(&self, pool: &Pool, plural: &str, name: &str) -> Result<String, WriteError> {
        let path = self
            .reader
            .path(Some(pool.scalable.namespace()), plural)
            .await;
        Ok(format!(
            "{}/{name}",
            path.map_err(|error| WriteError::Unavailable(error.to_string()))?
        ))
    }

    async fn write(&self, method: Method, path: &str, body: &Value) -> Result<(), WriteError> {
        self.fence.check()?;
        self.reader
            .management
            .call(method, path, Some(body))
            .await
            .map(drop)
            .map_err(CallError::of_write)
    }

    async fn set_replicas(&self, pool: &mut Pool, to: u32) -> Result<(), WriteError> {
        let path = self
            .path(pool, pool.kind.plural(), pool.scalable.name())
            .await?;
        let mut scalable = pool.scalable.clone();
        let spec = scalable.get_mut("spec").and_then(Value::as_object_mut);
        spec.ok_or_else(|| WriteError::Refused("the object has no spec".into()))?
            .insert("replicas".into(), to.into());
        self.write(Method::PUT, &path, &scalable).await?;
        pool.replicas = to;
        Ok(())
    }

    async fn delete(&self, pool: &mut Pool, id: &InstanceId) -> Result<(), WriteError> {
        let path = self.path(pool, "machines", id.as_str()).await?;
        let machine = pool
            .machines
            .iter_mut()
            .find(|machine| machine.id == *id)
            .ok_or(WriteError::Stale)?;
        self.write(
            Method::DELETE,
            &path,
            &json!({"preconditions": {"uid": machine.uid}}),
        )
        .await?;
        machine.phase = Phase::Leaving;
        Ok(())
    }

    /// By an update, as Cluster Autoscaler's role grants no patch.
    async fn annotate(
        &self,
        pool: &Pool,
        id: &InstanceId,
        change: fn(&dyn Dialect, &mut Annotations),
    ) -> Result<(), WriteError> {
        let path = self.path(pool, "machines", id.as_str()).await?;
        let read = self
            .reader
            .management
            .get(&path)
            .await
            .map_err(|error| WriteError::Unavailable(error.to_string()))?;
        let mut machine = read.ok_or(WriteError::Stale)?;
        let metadata = machine
            .get_mut("metadata")
            .and_then(Value::as_object_mut)
            .ok_or(WriteError::Stale)?;
        let annotations = metadata
            .entry("annotations")
            .or_insert(json!({}))
            .as_object_mut()
            .ok_or(WriteError::Stale)?;
        change(&*self.reader.dialect, annotations);
        match self.write(Method::PUT, &path, &machine).await {
            // A mark alone changes no size, so there is nothing to settle.
            Err(WriteError::Unknown(why)) => Err(WriteError::Unavailable(why)),
            result => result,
        }
    }
}

#[async_trait]
impl Provider for MachinesProvider {
    async fn observe(&self, scope: Scope) -> Result<(), ObserveError> {
        let Scope::Groups(ids) = scope else {
            return self.read_all().await.map_err(CallError::of_read);
        };
        let mut result = Ok(());
        for id in ids {
            result = result.and(self.read_one(&id).await.map(drop));
        }
        result.map_err(CallError::of_read)
    }

    fn groups(&self) -> Vec<Arc<Group>> {
        self.state()
            .entries
            .values()
            .map(|entry| entry.group.clone())
            .collect()
    }

    async fn grow(&self, growth: &Growth) -> Result<Resized, WriteError> {
        self.change(&growth.group, |pool| steps::grow(pool, growth))
            .await
    }

    async fn remove(
        &self,
        group: &GroupId,
        instance: &InstanceId,
        removal: Removal,
    ) -> Result<Resized, WriteError> {
        self.change(group, |pool| steps::remove(pool, instance, removal))
            .await
    }

    async fn withdraw(&self, withdrawal: &Withdrawal) -> Result<Resized, WriteError> {
        self.change(&withdrawal.group, |pool| steps::withdraw(pool, withdrawal))
            .await
    }

    fn conventions(&self) -> Conventions {
        self.reader.dialect.conventions()
    }

    fn problems(&self) -> Vec<Problem> {
        self.state().problems.clone()
    }
}
