//! The provider: the pools as last read, and one careful writer for each.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use http::Method;
use plimsoll_model::{
    Conventions, Group, GroupDetails, GroupId, Growth, InstanceId, Problem, Removal, Resized,
    Severity, Withdrawal, WriteError,
};
use plimsoll_provider::{Clock, Fence, ObserveError, Provider, Scope, async_trait};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::{
    Backend, OptionError, Options,
    api::CallError,
    capi::ClusterApi,
    dialect::{Dialect, Phase},
    json::{self, Object},
    lock,
    mark::{self, Annotations},
    mcm::Mcm,
    pool::Pool,
    read::Reader,
    steps::{self, Step},
    trigger,
};

/// The controller watches Machines and replicas apart, and must see a mark before it sees them fall.
const MARK_SETTLES: Duration = Duration::from_secs(1);
/// How long a write waits for the controller, or retries against other writers, without progress.
const PATIENCE: Duration = Duration::from_secs(8);
const LOOK_AGAIN: Duration = Duration::from_millis(300);
/// How long after a refusal to delete a Machine none is tried.
const DELETION_REFUSED: Duration = Duration::from_mins(10);

/// Neither may repeat a write by itself.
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
    deletion_refused: Option<Instant>,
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

/// For a read that a write rests on.
fn unread(error: CallError) -> WriteError {
    WriteError::Unavailable(error.to_string())
}

/// For a write that changes no size, after which there is nothing to settle.
fn sizeless(error: WriteError) -> WriteError {
    match error {
        WriteError::Unknown(why) => WriteError::Unavailable(why),
        other => other,
    }
}

impl MachinesProvider {
    /// It calls nothing until it is first asked to observe.
    pub fn open(
        backend: Backend<'_>,
        clients: Clients,
        fence: Fence,
        options: Options,
    ) -> Result<Self, OptionError> {
        let dialect: Arc<dyn Dialect> = match backend {
            Backend::ClusterApi {
                api_group,
                discovery,
            } => {
                let mut dialect = ClusterApi::new(api_group, discovery)?;
                dialect.default_architecture = options.default_architecture.clone();
                Arc::new(dialect)
            }
            Backend::Mcm { nodes } => Arc::new(Mcm::new(nodes)?),
        };
        Ok(Self {
            reader: Reader::new(dialect, clients, options),
            fence,
            state: Mutex::default(),
        })
    }

    /// [`Self::open`] for [`Backend::ClusterApi`], with the default options.
    pub fn cluster_api(
        clients: Clients,
        api_group: &str,
        discovery: &[String],
        fence: Fence,
    ) -> Result<Self, OptionError> {
        let backend = Backend::ClusterApi {
            api_group,
            discovery,
        };
        Self::open(backend, clients, fence, Options::default())
    }

    /// [`Self::open`] for [`Backend::Mcm`], with the default options.
    pub fn mcm(clients: Clients, nodes: &[String], fence: Fence) -> Result<Self, OptionError> {
        Self::open(Backend::Mcm { nodes }, clients, fence, Options::default())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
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
        lowers: bool,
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
            let read = self.read_one(id).await.map_err(unread)?;
            let mut pool = read.ok_or_else(unmanaged)?;
            if lowers {
                self.reader.check_trigger(&mut pool).await.map_err(unread)?;
            }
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
            Step::Trigger(to, machines) => self.trigger(&mut pool, *to, machines).await,
            Step::Untrigger(machine) => return self.untrigger(&pool, machine).await.map(|()| None),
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
        let path = self.reader.path(Some(pool.scalable.namespace()), plural);
        Ok(format!("{}/{name}", path.await.map_err(unread)?))
    }

    async fn put(&self, path: &str, object: &Value) -> Result<Value, WriteError> {
        let written = (self.reader.management).write((Method::PUT, path), object, &self.fence);
        written.await?.map_err(CallError::of_write)
    }

    /// `scalable` is the pool's, changed.
    async fn put_scalable(&self, pool: &Pool, scalable: &Value) -> Result<(), WriteError> {
        let path = self.path(pool, pool.kind.plural(), scalable.name()).await?;
        let written = self.put(&path, scalable).await?;
        (self.reader.owners(pool.kind)).expect(written.namespace(), written.version());
        Ok(())
    }

    async fn set_replicas(&self, pool: &mut Pool, to: u32) -> Result<(), WriteError> {
        self.resize(pool, pool.scalable.clone(), to).await
    }

    async fn resize(
        &self,
        pool: &mut Pool,
        mut scalable: Value,
        to: u32,
    ) -> Result<(), WriteError> {
        let spec = scalable.get_mut("spec").and_then(Value::as_object_mut);
        spec.ok_or_else(|| WriteError::Refused("the object has no spec".into()))?
            .insert("replicas".into(), to.into());
        self.put_scalable(pool, &scalable).await?;
        pool.replicas = to;
        Ok(())
    }

    async fn trigger(
        &self,
        pool: &mut Pool,
        to: u32,
        ids: &[InstanceId],
    ) -> Result<(), WriteError> {
        let mut scalable = pool.scalable.clone();
        trigger::add(&mut scalable, ids, Clock::System.now());
        self.resize(pool, scalable, to).await?;
        for machine in &mut pool.machines {
            machine.named |= ids.contains(&machine.id);
        }
        Ok(())
    }

    /// The name goes first, or the controller would mark the Machine again.
    async fn untrigger(&self, pool: &Pool, id: &InstanceId) -> Result<(), WriteError> {
        let mut scalable = pool.scalable.clone();
        trigger::take_back(&mut scalable, id);
        self.put_scalable(pool, &scalable).await.map_err(sizeless)?;
        self.annotate(pool, id, mark::lift).await
    }

    async fn delete(&self, pool: &mut Pool, id: &InstanceId) -> Result<(), WriteError> {
        let path = self.path(pool, "machines", id.as_str()).await?;
        let machine = pool
            .machines
            .iter_mut()
            .find(|machine| machine.id == *id)
            .ok_or(WriteError::Stale)?;
        let body = json!({"preconditions": {"uid": machine.uid}});
        let deleted = (self.reader.management).write((Method::DELETE, &path), &body, &self.fence);
        let deleted = deleted.await?;
        if let Err(CallError::Forbidden(_)) = deleted {
            self.state().deletion_refused = Some(Instant::now());
        }
        deleted.map_err(CallError::of_write)?;
        (self.reader.machines).expect(pool.scalable.namespace(), machine.version.saturating_add(1));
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
        let read = self.reader.management.get(&path).await.map_err(unread)?;
        let mut machine = read.ok_or(WriteError::Stale)?;
        let annotations = json::annotations(&mut machine).ok_or(WriteError::Stale)?;
        change(&*self.reader.dialect, annotations);
        let written = self.put(&path, &machine).await.map_err(sizeless)?;
        (self.reader.machines).expect(written.namespace(), written.version());
        Ok(())
    }
}

#[async_trait]
impl Provider for MachinesProvider {
    async fn observe(&self, scope: Scope) -> Result<(), ObserveError> {
        let is_frozen = self.groups().iter().any(|it| it.conditions.writes_frozen);
        let ids = match scope {
            // A watch cannot show that a write was not made.
            Scope::Groups(ids) if is_frozen || !self.reader.is_following() => ids,
            _ => return self.read_all().await.map_err(CallError::of_read),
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

    /// Cluster Autoscaler's role may not delete Machines.
    fn group_details(&self) -> BTreeMap<GroupId, GroupDetails> {
        let (state, mut details) = (self.state(), GroupDetails::default());
        details.cannot_replace =
            (state.deletion_refused).is_some_and(|at| at.elapsed() < DELETION_REFUSED);
        let ids = state.entries.keys();
        ids.map(|id| (id.clone(), details.clone())).collect()
    }

    async fn grow(&self, growth: &Growth) -> Result<Resized, WriteError> {
        self.change(&growth.group, false, |pool| steps::grow(pool, growth))
            .await
    }

    async fn remove(
        &self,
        group: &GroupId,
        instance: &InstanceId,
        removal: Removal,
    ) -> Result<Resized, WriteError> {
        self.change(group, removal == Removal::Shrink, |pool| {
            steps::remove(pool, instance, removal)
        })
        .await
    }

    async fn withdraw(&self, withdrawal: &Withdrawal) -> Result<Resized, WriteError> {
        self.change(&withdrawal.group, true, |pool| {
            steps::withdraw(pool, withdrawal)
        })
        .await
    }

    fn conventions(&self) -> Conventions {
        self.reader.dialect.conventions()
    }

    fn problems(&self) -> Vec<Problem> {
        self.state().problems.clone()
    }
}
