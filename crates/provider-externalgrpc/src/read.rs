//! Reading the groups. Only `Refresh` and `NodeGroups` can fail them all.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, stream};
use plimsoll_model::{GroupId, GroupOptions, Launch};
use tokio::time::Instant;

use crate::{
    ExternalGrpcProvider,
    client::{CallError, ErrorKind},
    instance::Roster,
    messages::{
        GpuLabel, GroupRequest, Instances, NodeGroup, NodeGroups, NodePrice, OptionsRequest,
        OptionsResponse, TargetSize, TemplateNodeInfo,
    },
    options, problems, template,
    tracked::{Description, Tracked},
};

/// Enough that a slow group holds up no other, and few enough for a server that takes calls in turn.
const GROUPS_AT_ONCE: usize = 4;
/// How long a group that is no longer listed is remembered.
const UNLISTED_FOR: Duration = Duration::from_mins(10);

fn request(id: &GroupId) -> GroupRequest {
    GroupRequest { id: id.to_string() }
}

impl ExternalGrpcProvider {
    pub(crate) fn blame(&self, error: &CallError) -> String {
        format!("the plugin at {}: {error}", self.client.config.address())
    }

    /// Many servers answer from what they last refreshed.
    pub(crate) async fn refresh(&self) -> Result<(), CallError> {
        self.client.call("Refresh", ()).await
    }

    pub(crate) async fn read_all(&self) -> Result<(), CallError> {
        self.refresh().await?;
        let listed: NodeGroups = self.client.call("NodeGroups", ()).await?;
        let ids = self.take_list(listed.groups);
        tokio::join!(self.read_gpu_label(), self.read_each(ids, true));
        Ok(())
    }

    pub(crate) async fn read_some(&self, ids: BTreeSet<GroupId>) -> Result<(), CallError> {
        self.refresh().await?;
        self.read_each(ids, false).await;
        Ok(())
    }

    /// Returns the groups to manage.
    fn take_list(&self, listed: Vec<NodeGroup>) -> BTreeSet<GroupId> {
        let (mut state, mut ids) = (self.state(), BTreeSet::new());
        state.problems.clear();
        for group in listed {
            let id = GroupId::new(&group.id);
            let is_sound = !group.id.is_empty() && (0..=group.max).contains(&group.min);
            if !is_sound || !ids.insert(id.clone()) {
                state.problems.push(problems::bad_group(&group));
                continue;
            }
            let tracked = state.groups.entry(id.clone());
            let tracked = tracked.or_insert_with(|| Tracked::new(id));
            tracked.bounds = group.min.unsigned_abs()..=group.max.unsigned_abs();
            tracked.publish();
        }
        state.groups.retain(|id, tracked| {
            let since = tracked.unlisted.unwrap_or_else(Instant::now);
            tracked.unlisted = (!ids.contains(id)).then_some(since);
            since.elapsed() < UNLISTED_FOR || ids.contains(id)
        });
        ids
    }

    async fn read_gpu_label(&self) {
        if self.state().gpu_label.is_none() {
            let label = match self.client.call("GPULabel", ()).await {
                Ok(GpuLabel { label }) => label,
                Err(error) if error.kind == ErrorKind::Unimplemented => String::new(),
                Err(_) => return,
            };
            self.state().gpu_label = Some(label.into());
        }
    }

    async fn read_each(&self, ids: BTreeSet<GroupId>, describes: bool) {
        let read = |id: GroupId| async move {
            let Some(turn) = self.view(&id, |it| it.turn.clone()) else {
                return;
            };
            if describes {
                self.describe(&id).await;
            }
            // Whoever has the turn reads the group too, and may be slow.
            if let Ok(_turn) = turn.try_lock() {
                // A failure is shown on the group.
                let _ = self.read_group(&id).await;
            }
        };
        (stream::iter(ids).for_each_concurrent(GROUPS_AT_ONCE, read)).await;
        self.find_shared_instances();
    }

    /// The caller holds the group's turn. Returns the read as it came.
    pub(crate) async fn read_group(&self, id: &GroupId) -> Result<Roster, String> {
        let began = Instant::now();
        let answers = async {
            let target: TargetSize = self.client.call("NodeGroupTargetSize", request(id)).await?;
            let nodes: Instances = self.client.call("NodeGroupNodes", request(id)).await?;
            Ok::<_, CallError>((target.size, nodes.instances))
        };
        let read = (answers.await.map_err(|error| error.to_string()))
            .and_then(|(target, instances)| Roster::new(target, instances));
        self.edit(id, |tracked| match read.clone() {
            Ok(read) => tracked.take_read(read, began, self.clock.now()),
            Err(why) => tracked.take_failure(why, began),
        });
        read
    }

    /// The last good answer outlasts a failure.
    async fn describe(&self, id: &GroupId) {
        let Some(mut known) = self.view(id, |it| it.description.clone()) else {
            return;
        };
        let (launch, ()) = tokio::join!(
            self.launch(id, known.launch.clone()),
            self.options(id, &mut known)
        );
        known.template_error = launch.as_ref().err().cloned();
        // The planner knows an unchanged launch by its address.
        if let Some(launch) = launch.ok().filter(|it| *it != *known.launch) {
            known.launch = Arc::new(launch);
        }
        self.edit(id, |tracked| tracked.description = known);
    }

    async fn launch(&self, id: &GroupId, known: Arc<Launch>) -> Result<Launch, String> {
        let node = match self
            .client
            .call("NodeGroupTemplateNodeInfo", request(id))
            .await
        {
            Ok(TemplateNodeInfo { node, old_node }) => node.or(old_node),
            Err(error) if error.kind == ErrorKind::Unimplemented => None,
            Err(error) => return Err(error.to_string()),
        };
        let Some(node) = node else {
            return Ok(template::unknown());
        };
        let question = template::price_request(&node, self.clock.now());
        let price = match self.client.call("PricingNodePrice", question).await {
            Ok(NodePrice { price }) => template::price(price),
            Err(error) if error.kind == ErrorKind::Unimplemented => None,
            Err(_) => known.machines.first().and_then(|machine| machine.price),
        };
        template::launch(&node, price)
    }

    async fn options(&self, id: &GroupId, known: &mut Description) {
        let question = OptionsRequest {
            id: id.to_string(),
            defaults: options::encode(&self.defaults),
        };
        let answer = match self.client.call("NodeGroupGetOptions", question).await {
            Ok(OptionsResponse { options }) => options,
            Err(error) if error.kind == ErrorKind::Unanswered => return,
            // Early servers ask for the defaults with any error.
            Err(_) => None,
        };
        known.zero_or_max = answer.as_ref().is_some_and(|it| it.zero_or_max);
        known.options = answer.map_or_else(GroupOptions::default, |answer| {
            options::overrides(&answer, &self.defaults)
        });
    }

    fn find_shared_instances(&self) {
        let mut state = self.state();
        let mut homes = BTreeMap::<_, u32>::new();
        for id in state.listed().flat_map(|(_, it)| it.notes.keys()) {
            *homes.entry(id).or_default() += 1;
        }
        let shared = homes.into_iter().filter(|(_, homes)| *homes > 1);
        let shared = Vec::from_iter(shared.map(|(id, _)| id.clone()));
        for tracked in state.groups.values_mut() {
            let own = shared.iter().filter(|id| tracked.notes.contains_key(*id));
            let own = own.cloned().collect();
            if tracked.shared != own {
                tracked.shared = own;
                tracked.publish();
            }
        }
    }
}
