//! One write to one group: read afresh, check, call once, and read back.

use std::{ops::RangeInclusive, time::Duration};

use plimsoll_model::{FailureKind, GroupId, Growth, LaunchFailure, Resized, WriteError};
use plimsoll_provider::{
    bounds,
    expectations::{InstanceChange, Write},
};
use tokio::{sync::OwnedMutexGuard, time::Instant};

use crate::{
    ExternalGrpcProvider, Node,
    client::{CallError, ErrorKind},
    doubt::Direction,
    instance::{Member, Roster},
    messages::{DeleteNodesRequest, GroupForNode, GroupForNodeRequest, ResizeRequest},
    problems,
    tracked::Tracked,
};

/// How long instances beyond the target size are taken to be on their way out.
const SURPLUS_PATIENCE: Duration = Duration::from_mins(5);

pub(crate) struct Writer<'p> {
    provider: &'p ExternalGrpcProvider,
    id: &'p GroupId,
    /// Just read, and corrected.
    roster: Roster,
    bounds: RangeInclusive<u32>,
    _turn: OwnedMutexGuard<()>,
}

fn unmanaged(id: &GroupId) -> WriteError {
    WriteError::Refused(format!("{id} is not a managed group"))
}

impl<'p> Writer<'p> {
    pub async fn begin(
        provider: &'p ExternalGrpcProvider,
        id: &'p GroupId,
    ) -> Result<Self, WriteError> {
        let turn = provider.view(id, |it| it.turn.clone());
        let turn = turn.ok_or_else(|| unmanaged(id))?.lock_owned().await;
        (provider.refresh().await)
            .map_err(|error| WriteError::Unavailable(provider.blame(&error)))?;
        (provider.read_group(id).await).map_err(WriteError::Unavailable)?;
        let begin = |tracked: &Tracked| {
            if tracked.expectations.has_unconfirmed_write() {
                let why = "the outcome of the last write is not yet known";
                Err(WriteError::Unavailable(why.into()))
            } else if tracked.description.zero_or_max {
                Err(WriteError::Refused(problems::zero_or_max().message))
            } else {
                Ok(Self {
                    provider,
                    id,
                    roster: tracked.roster(),
                    bounds: tracked.bounds.clone(),
                    _turn: turn,
                })
            }
        };
        provider.view(id, begin).ok_or_else(|| unmanaged(id))?
    }

    pub async fn grow(self, growth: &Growth) -> Result<Resized, WriteError> {
        let to = bounds::raised(self.roster.target, growth, self.bounds.clone())?;
        self.check_trust(Direction::Up)?;
        self.resize("NodeGroupIncreaseSize", to).await
    }

    pub async fn remove(self, instance: &str) -> Result<Resized, WriteError> {
        if !self.roster.has_active(instance) {
            return Ok(self.resized(self.roster.target));
        }
        // Some servers list a deleted instance as running, and lower the size for each call.
        if (self.view(|it| it.surplus_since)?).is_some_and(|at| at.elapsed() < SURPLUS_PATIENCE) {
            let why = "the plugin lists more instances than the target size, so this one may be leaving already";
            return Err(WriteError::Unavailable(why.into()));
        }
        let to = bounds::lowered(self.roster.target, 1, self.bounds.clone())?;
        self.check_trust(Direction::Down)?;
        let node = self.find_nodes(&[instance]).await?.pop();
        let node = node.unwrap_or_else(|| Node::placeholder(instance, "unregistered"));
        self.delete(vec![node], to).await
    }

    /// Instances that cannot be created go first, by name. Any rest is left for the next call.
    pub async fn withdraw(self, units: u32) -> Result<Resized, WriteError> {
        let (failing, real): (Vec<_>, Vec<_>) =
            self.roster.active().partition(|it| it.error.is_some());
        if real.len() + units as usize > self.roster.target as usize {
            return Err(WriteError::Stale);
        }
        self.check_trust(Direction::Down)?;
        let failing = Vec::from_iter(failing.iter().take(units as usize).map(|it| it.id.as_str()));
        if failing.is_empty() {
            let to = bounds::lowered(self.roster.target, units, self.bounds.clone())?;
            return self.resize("NodeGroupDecreaseTargetSize", to).await;
        }
        let to = bounds::lowered(
            self.roster.target,
            failing.len() as u32,
            self.bounds.clone(),
        )?;
        let joined = self.find_nodes(&failing).await?;
        if !joined.is_empty() {
            self.edit(|tracked| {
                for node in joined {
                    tracked
                        .notes
                        .entry(node.provider_id)
                        .or_default()
                        .has_joined = true;
                }
            });
            return Err(WriteError::Stale);
        }
        let nodes = failing
            .iter()
            .map(|id| Node::placeholder(id, "create-error"));
        self.delete(nodes.collect(), to).await
    }

    fn view<T>(&self, view: impl FnOnce(&Tracked) -> T) -> Result<T, WriteError> {
        self.provider
            .view(self.id, view)
            .ok_or_else(|| unmanaged(self.id))
    }

    fn edit(&self, edit: impl FnOnce(&mut Tracked)) {
        self.provider.edit(self.id, edit);
    }

    fn resized(&self, to: u32) -> Resized {
        Resized {
            from: self.roster.target,
            to,
            shortfall: None,
        }
    }

    fn check_trust(&self, direction: Direction) -> Result<(), WriteError> {
        let doubt = self.view(|it| it.overdue(direction))?;
        doubt.map_or(Ok(()), |it| Err(WriteError::Refused(it.problem().message)))
    }

    async fn find_nodes(&self, ids: &[&str]) -> Result<Vec<Node>, WriteError> {
        let found = self.provider.nodes.find(ids).await;
        found.map_err(|why| WriteError::Unavailable(format!("the Nodes cannot be read: {why}")))
    }

    /// Cluster Autoscaler deletes only what `NodeGroupForNode` puts in the group, and servers rely on that.
    async fn check_owner(&self, node: &Node) -> Result<(), WriteError> {
        let instance = &node.provider_id;
        if !self.view(|it| it.is_disputed(instance))? {
            let question = GroupForNodeRequest { node: node.clone() };
            match self
                .provider
                .client
                .call("NodeGroupForNode", question)
                .await
            {
                Ok(GroupForNode { group }) if group.id == self.id.as_str() => return Ok(()),
                Ok(_) => self.edit(|tracked| {
                    tracked.notes.entry(instance.clone()).or_default().disowned =
                        Some(Instant::now());
                }),
                Err(error) => return Err(WriteError::Unavailable(error.to_string())),
            }
        }
        Err(WriteError::Refused(problems::disputed(instance).message))
    }

    async fn resize(&self, method: &'static str, to: u32) -> Result<Resized, WriteError> {
        // Both came from the server as an int32, or lie between two that did.
        let delta = to.cast_signed() - self.roster.target.cast_signed();
        if delta == 0 {
            return Ok(self.resized(to));
        }
        let id = self.id.to_string();
        self.provider.fence.check()?;
        let answer = self
            .provider
            .client
            .call(method, ResizeRequest { delta, id });
        self.conclude(answer.await, to, &[]).await
    }

    async fn delete(&self, nodes: Vec<Node>, to: u32) -> Result<Resized, WriteError> {
        for node in &nodes {
            self.check_owner(node).await?;
        }
        let ended = Vec::from_iter(nodes.iter().map(|node| node.provider_id.clone()));
        let id = self.id.to_string();
        self.provider.fence.check()?;
        let answer =
            (self.provider.client).call("NodeGroupDeleteNodes", DeleteNodesRequest { nodes, id });
        self.conclude(answer.await, to, &ended).await
    }

    async fn conclude(
        &self,
        answer: Result<(), CallError>,
        to: u32,
        ended: &[String],
    ) -> Result<Resized, WriteError> {
        let error = match answer {
            Ok(()) => {
                self.record(to, ended);
                // Before anyone else can write, this shows that the server did as it said. Failing
                // that, a later read must.
                let _ = self.provider.read_group(self.id).await;
                return Ok(self.resized(to));
            }
            Err(error) => error,
        };
        if error.kind != ErrorKind::Unanswered
            && self.provider.refresh().await.is_ok()
            && let Ok(read) = self.provider.read_group(self.id).await
        {
            return self.salvage(&error, &read, to, ended);
        }
        let from = self.roster.target;
        self.edit(|tracked| {
            let write = write(from, to, ended.first());
            tracked
                .expectations
                .record_unconfirmed(write, Instant::now());
            if to > from {
                tracked.expect_move(Direction::Up, from);
            }
        });
        Err(WriteError::Unknown(error.to_string()))
    }

    /// A server that reports an error may have done some of the work, or all.
    fn salvage(
        &self,
        error: &CallError,
        read: &Roster,
        wanted: u32,
        ended: &[String],
    ) -> Result<Resized, WriteError> {
        let from = self.roster.target;
        let gone = Vec::from_iter(ended.iter().filter(|id| !read.has_active(id)).cloned());
        let to = match ended {
            [] => (self.view(|it| it.roster().target)?).clamp(from.min(wanted), from.max(wanted)),
            _ => from - gone.len() as u32,
        };
        if to == from {
            return Err(WriteError::Refused(error.to_string()));
        }
        self.record(to, &gone);
        let shortfall = (to < wanted).then(|| LaunchFailure {
            at: self.provider.clock.now(),
            kind: FailureKind::Other,
            zone: None,
            message: error.to_string(),
        });
        Ok(Resized {
            shortfall,
            ..self.resized(to)
        })
    }

    fn record(&self, to: u32, ended: &[String]) {
        let (from, now) = (self.roster.target, Instant::now());
        self.edit(|tracked| {
            if ended.is_empty() {
                tracked.expectations.record(write(from, to, None), now);
            }
            for (size, id) in (to..from).rev().zip(ended) {
                tracked
                    .expectations
                    .record(write(size + 1, size, Some(id)), now);
            }
            let direction = if to > from {
                Direction::Up
            } else {
                Direction::Down
            };
            tracked.expect_move(direction, from);
        });
    }
}

fn write(from: u32, to: u32, ended: Option<&String>) -> Write<Member> {
    Write {
        from,
        to,
        instance_change: ended.map_or(InstanceChange::None, |id| InstanceChange::Ended(id.clone())),
    }
}
