//! The [`Provider`] itself.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard},
};

use plimsoll_model::{
    Conventions, Group, GroupDetails, GroupId, Growth, InstanceId, ObjectKey, Problem, Removal,
    Resized, Withdrawal, WriteError,
};
use plimsoll_provider::{Clock, Fence, LastCheck, ObserveError, Provider, Scope, async_trait};
use tokio::time::Instant;

use crate::{
    Connection, Options,
    api::{Action, Api, Kind},
    catalog::WindowsAddresses,
    details, lock,
    notices::{MessageOutcome, Queue},
    predict::{EBS_ZONE, ZONE_ID},
    prices::PriceReads,
    state::{Presence, State, Tracked},
    warning,
    write::TemporaryProtection,
};

/// Node groups that are EC2 Auto Scaling groups.
#[derive(Debug)]
pub struct AwsProvider {
    pub(crate) api: Api,
    pub(crate) options: Options,
    pub(crate) clock: Clock,
    fence: Fence,
    state: Mutex<State>,
}

impl AwsProvider {
    /// What AWS and its users call things.
    pub const CONVENTIONS: Conventions = Conventions {
        declare_label: "tag the group k8s.io/cluster-autoscaler/node-template/label/{key}={value}",
        declare_resource: "tag the group k8s.io/cluster-autoscaler/node-template/resources/{key}={value}",
        resource_advice: &[
            (
                "vpc.amazonaws.com/pod-eni",
                "use Linux nodes of a type with ENI trunking, which t types and most before Nitro lack",
            ),
            (
                "vpc.amazonaws.com/PrivateIPv4Address",
                "use Windows nodes, with enable-windows-ipam on in ConfigMap kube-system/amazon-vpc-cni",
            ),
        ],
        per_node_labels: &[
            "alpha.eksctl.io/instance-id",
            "topology.k8s.aws/network-node-layer-",
            "k8s.amazonaws.com/eniConfig",
            "vpc.amazonaws.com/eniConfig",
            "vpc.amazonaws.com/has-trunk-attached",
        ],
        balancing_ignored_labels: &[
            EBS_ZONE,
            ZONE_ID,
            "eks.amazonaws.com/nodegroup",
            "eks.amazonaws.com/nodegroup-image",
            "eks.amazonaws.com/sourceLaunchTemplateId",
            "eks.amazonaws.com/sourceLaunchTemplateVersion",
            "alpha.eksctl.io/instance-id",
            "alpha.eksctl.io/nodegroup-name",
            "k8s.amazonaws.com/eniConfig",
            "lifecycle",
        ],
        startup_taints: &[],
        status_taints: &["NodeWithImpairedVolumes"],
        accelerator_label: Some("k8s.amazonaws.com/accelerator"),
    };

    /// Calls nothing until it is first observed.
    pub fn new(connection: &Connection, options: Options, clock: Clock, fence: Fence) -> Self {
        Self::with_api(
            Api::new(connection, fence.clone(), options.on_call.clone()),
            options,
            clock,
            fence,
        )
    }

    /// Has it take prices and capacity reservations from AWS, in place of the built-in table.
    pub fn with_live_prices(self) -> Self {
        self.state().price_reads = Some(PriceReads::default());
        self
    }

    /// Has it read interruption notices from the SQS queue of this name or URL while it is listened
    /// to. `count` hears of every message.
    pub fn with_interruption_queue(
        self,
        queue: &str,
        count: impl Fn(MessageOutcome) + Send + Sync + 'static,
    ) -> Self {
        self.state().queue = Some(Queue::new(queue, Arc::new(count)));
        self
    }

    pub(crate) fn with_api(api: Api, options: Options, clock: Clock, fence: Fence) -> Self {
        Self {
            api,
            options,
            clock,
            fence,
            state: Mutex::default(),
        }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(crate) fn check_fence(&self) -> Result<(), WriteError> {
        let result = self.fence.check();
        let since = &mut self.state().writable_since;
        *since = result.is_ok().then(|| since.unwrap_or_else(Instant::now));
        result
    }
}

pub fn vpc_cni_config_map() -> ObjectKey {
    ObjectKey::new("kube-system", "amazon-vpc-cni")
}

pub fn missing_permission(action: Action) -> Problem {
    warning(
        "missing-permission",
        format!("IAM does not allow {action}, so {}", action.loss()),
        format!("allow {action}"),
    )
}

#[async_trait]
impl Provider for AwsProvider {
    async fn observe(&self, scope: Scope) -> Result<(), ObserveError> {
        // Reading needs no leave; this only dates a change of leader.
        let _ = self.check_fence();
        let result = match scope {
            Scope::All => self.discover().await,
            Scope::Groups(ids) => self.poll(&ids).await,
        };
        result.map_err(|failure| match failure.kind {
            Kind::Denied => ObserveError::Forbidden(failure.to_string()),
            _ => ObserveError::Unavailable(failure.to_string()),
        })
    }

    fn groups(&self) -> Vec<Arc<Group>> {
        self.state()
            .groups
            .values()
            .filter_map(|tracked| tracked.shown.clone())
            .collect()
    }

    fn group_details(&self) -> BTreeMap<GroupId, GroupDetails> {
        let state = self.state();
        let shown = state.groups.iter().filter(|(_, it)| it.shown.is_some());
        let of = |tracked: &Tracked| {
            let mut details = details::of(&tracked.read, &state.catalog, tracked.prediction());
            details.unread = tracked.presence != Presence::Listed;
            if let Some(queue) = &state.queue {
                let members = tracked.read.members.iter();
                details.notices = members.filter_map(|it| queue.notice(&it.id)).collect();
            }
            let inherited = state.inherited_protection.get(&tracked.read.name);
            let protections = tracked.protection.iter().chain(inherited);
            details.temporarily_protected = protections.flat_map(|it| it.instances()).collect();
            details
        };
        shown
            .map(|(name, it)| (GroupId::new(name), of(it)))
            .collect()
    }

    fn inherit_protection(&self, group: &GroupId, instances: &BTreeSet<InstanceId>) {
        let protection = TemporaryProtection::new(instances.iter().map(ToString::to_string));
        (self.state().inherited_protection).insert(group.to_string(), protection);
    }

    async fn listen(&self) {
        self.await_notice().await
    }

    async fn grow(&self, growth: &Growth) -> Result<Resized, WriteError> {
        self.writer(&growth.group).await?.grow(growth).await
    }

    async fn remove(
        &self,
        group: &GroupId,
        instance: &InstanceId,
        removal: Removal,
    ) -> Result<Resized, WriteError> {
        self.remove_checked(group, instance, removal, Box::pin(async { Ok(()) }))
            .await
    }

    async fn remove_checked(
        &self,
        group: &GroupId,
        instance: &InstanceId,
        removal: Removal,
        last_check: LastCheck<'_>,
    ) -> Result<Resized, WriteError> {
        let mut writer = self.writer(group).await?;
        writer.remove(instance, removal, last_check).await
    }

    async fn withdraw(&self, withdrawal: &Withdrawal) -> Result<Resized, WriteError> {
        self.writer(&withdrawal.group)
            .await?
            .withdraw(withdrawal)
            .await
    }

    fn conventions(&self) -> Conventions {
        Self::CONVENTIONS
    }

    fn problems(&self) -> Vec<Problem> {
        let mut problems: Vec<_> = self
            .api
            .denied()
            .into_iter()
            .map(missing_permission)
            .collect();
        let state = self.state();
        problems.extend(state.queue.iter().filter_map(Queue::problem));
        problems.extend(state.price_reads.iter().flat_map(PriceReads::problems));
        if self.options.named.is_empty() && self.options.discovery.is_empty() {
            problems.push(warning(
                "no-groups",
                "no Auto Scaling group is named or discovered",
                "pass --node-group-auto-discovery or --nodes",
            ));
        }
        problems
    }

    async fn probe(&self) -> Vec<Problem> {
        self.probe_reads().await
    }

    fn config_maps(&self) -> Vec<ObjectKey> {
        vec![vpc_cni_config_map()]
    }

    fn configure(&self, config_map: &ObjectKey, data: &BTreeMap<String, String>) {
        if *config_map == vpc_cni_config_map() {
            let mut state = self.state();
            state
                .catalog
                .set_windows_addresses(WindowsAddresses::from_config_map(data));
            self.predict_all(&mut state);
        }
    }
}
