//! Ways to make Plimsoll misbehave from outside, by what it is shown and what its calls do.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use aws_sdk_autoscaling::{
    Client, Config,
    config::{BehaviorVersion, Credentials, Region},
};
use plimsoll_cluster::{
    ApiError, Change, ClusterApi, Event, Leadership, Object, Status, Unelected,
};
use plimsoll_fake_asg::FakeCloud;
use plimsoll_model::{
    Conventions, Group, GroupId, Growth, InstanceId, InstanceState, Name, NodeEdit, ObjectKey, Pod,
    Removal, Resized, Uid, Volume, WriteError,
};
use plimsoll_provider::{ObserveError, Provider, Scope};
use tokio::sync::mpsc::{self, Receiver};

use crate::{
    Run, Scenario,
    rig::{Wiring, simulate_with},
};

#[derive(Clone, Copy, Default)]
pub struct Sabotage {
    /// Alters the groups that the planner is shown.
    pub groups: Option<fn(&mut [Group], &FakeCloud)>,
    pub writes: Writes,
    /// Alters each pod that the watch delivers, or drops it.
    pub pods: Option<fn(Pod) -> Option<Pod>>,
    /// Volumes do not show their CSI driver, so they tell nothing of the labels that it sets.
    pub driverless_volumes: bool,
    /// Each ProvisioningRequest seems to be for a single pod.
    pub shrinks_requests: bool,
    /// A node's pods are never really listed.
    pub blind: bool,
    pub ignores_lease: bool,
    /// Evictions give pods this long to stop.
    pub grace: Option<Duration>,
    /// Made in Plimsoll's name, each so many seconds after it starts.
    pub calls: &'static [(u64, Call)],
}

#[derive(Clone, Copy)]
pub enum Call {
    /// Raises a group's desired capacity by so much.
    Grow(&'static str, u32),
    /// Terminates, with a decrement, the instances whose nodes' names end like this.
    Shrink(&'static str),
    /// The same with no decrement, for the names that start like this.
    Replace(&'static str),
}

impl Call {
    async fn make(self, aws: &Client, cloud: &FakeCloud) {
        for group in cloud.groups() {
            if let Self::Grow(name, by) = self
                && name == group.name
            {
                let call = aws.set_desired_capacity().auto_scaling_group_name(name);
                let desired = (group.desired + by) as i32;
                call.desired_capacity(desired).send().await.unwrap();
            }
            for instance in group.instances {
                let decrement = match self {
                    Self::Shrink(end) if instance.node.ends_with(end) => true,
                    Self::Replace(start) if instance.node.starts_with(start) => false,
                    _ => continue,
                };
                let call = aws.terminate_instance_in_auto_scaling_group();
                (call.instance_id(instance.id))
                    .should_decrement_desired_capacity(decrement)
                    .send()
                    .await
                    .unwrap();
            }
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Writes {
    #[default]
    Faithful,
    /// A node is removed by lowering desired capacity.
    Unnamed,
    /// Cluster Autoscaler's way: terminate with a decrement, again for as long as the instance is
    /// listed, count a cached size down each time, and scale up from that.
    FromCache,
}

impl Sabotage {
    pub fn play(self, scenario: &Scenario) -> Run {
        simulate_with(scenario, &self).unwrap()
    }
}

impl Wiring for Sabotage {
    fn provider(&self, real: Arc<dyn Provider>, cloud: &FakeCloud) -> Arc<dyn Provider> {
        let config = Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new("eu-central-1"))
            .credentials_provider(Credentials::new("test", "test", None, None, "test"))
            .endpoint_url("http://127.0.0.1")
            .http_client(cloud.http_client());
        let aws = Client::from_conf(config.build());
        for (seconds, call) in self.calls {
            let (aws, cloud) = (aws.clone(), cloud.clone());
            tokio::spawn(async move {
                tokio::time::sleep(Duration::from_secs(*seconds)).await;
                call.make(&aws, &cloud).await;
            });
        }
        Arc::new(Crooked {
            real,
            cloud: cloud.clone(),
            aws,
            sabotage: *self,
            cached: Mutex::default(),
        })
    }

    fn api(&self, api: Arc<dyn ClusterApi>) -> Arc<dyn ClusterApi> {
        if self.blind || self.grace.is_some() {
            Arc::new(Careless(api, *self))
        } else {
            api
        }
    }

    fn leadership(&self, leadership: Arc<dyn Leadership>) -> Arc<dyn Leadership> {
        if self.ignores_lease {
            Arc::new(Unelected::writing())
        } else {
            leadership
        }
    }

    fn changes(&self, mut changes: Receiver<Change>) -> Receiver<Change> {
        let (alter, driverless_volumes) = (self.pods.unwrap_or(Some), self.driverless_volumes);
        let shrinks_requests = self.shrinks_requests;
        let (sender, receiver) = mpsc::channel(1024);
        tokio::spawn(async move {
            while let Some(change) = changes.recv().await {
                let altered = match change {
                    Change::Upsert(kind, key, Object::Pod(pod)) => {
                        alter(*pod).map(|pod| Change::Upsert(kind, key, Object::Pod(Box::new(pod))))
                    }
                    Change::Upsert(kind, key, Object::Volume(volume)) if driverless_volumes => {
                        Some(Change::Upsert(
                            kind,
                            key,
                            Object::Volume(Volume {
                                driver: None,
                                ..volume
                            }),
                        ))
                    }
                    Change::Upsert(kind, key, Object::ProvisioningRequest(mut request))
                        if shrinks_requests =>
                    {
                        request.pod_sets.iter_mut().for_each(|set| set.1 = 1);
                        Some(Change::Upsert(
                            kind,
                            key,
                            Object::ProvisioningRequest(request),
                        ))
                    }
                    other => Some(other),
                };
                if let Some(change) = altered
                    && sender.send(change).await.is_err()
                {
                    break;
                }
            }
        });
        receiver
    }
}

struct Crooked {
    real: Arc<dyn Provider>,
    cloud: FakeCloud,
    aws: Client,
    sabotage: Sabotage,
    cached: Mutex<BTreeMap<GroupId, u32>>,
}

impl Crooked {
    fn desired(&self, group: &GroupId) -> u32 {
        self.real
            .groups()
            .iter()
            .find(|it| it.id == *group)
            .unwrap()
            .desired
    }

    fn change_cached(&self, group: &GroupId, by: i32) -> Resized {
        let mut cached = self.cached.lock().unwrap();
        let size = cached
            .entry(group.clone())
            .or_insert_with(|| self.desired(group));
        let from = std::mem::replace(size, size.saturating_add_signed(by));
        Resized {
            from,
            to: *size,
            shortfall: None,
        }
    }

    async fn set_desired(&self, group: &GroupId, size: Resized) -> Result<Resized, WriteError> {
        let call = self
            .aws
            .set_desired_capacity()
            .auto_scaling_group_name(group.as_str());
        call.desired_capacity(size.to as i32)
            .send()
            .await
            .map_err(|error| WriteError::Refused(error.to_string()))?;
        Ok(size)
    }
}

#[async_trait]
impl Provider for Crooked {
    async fn observe(&self, scope: Scope) -> Result<(), ObserveError> {
        self.real.observe(scope).await
    }

    fn groups(&self) -> Vec<Arc<Group>> {
        let mut groups: Vec<_> = self
            .real
            .groups()
            .iter()
            .map(|group| Group::clone(group))
            .collect();
        for group in groups
            .iter_mut()
            .filter(|_| self.sabotage.writes == Writes::FromCache)
        {
            group.desired = self
                .cached
                .lock()
                .unwrap()
                .get(&group.id)
                .copied()
                .unwrap_or(group.desired);
            group
                .instances
                .retain(|instance| instance.state != InstanceState::Leaving);
        }
        if let Some(alter) = self.sabotage.groups {
            alter(&mut groups, &self.cloud);
        }
        groups.into_iter().map(Arc::new).collect()
    }

    async fn grow(&self, growth: &Growth) -> Result<Resized, WriteError> {
        if self.sabotage.writes == Writes::FromCache {
            return self
                .set_desired(
                    &growth.group,
                    self.change_cached(&growth.group, growth.units as i32),
                )
                .await;
        }
        self.real
            .grow(&Growth {
                from: self.desired(&growth.group),
                ..growth.clone()
            })
            .await
    }

    async fn remove(
        &self,
        group: &GroupId,
        instance: &InstanceId,
        removal: Removal,
    ) -> Result<Resized, WriteError> {
        match self.sabotage.writes {
            Writes::Faithful => self.real.remove(group, instance, removal).await,
            Writes::Unnamed => self.set_desired(group, self.change_cached(group, -1)).await,
            Writes::FromCache => {
                let terminate = self
                    .aws
                    .terminate_instance_in_auto_scaling_group()
                    .instance_id(instance.as_str());
                for _ in 0..2 {
                    let _ = terminate
                        .clone()
                        .should_decrement_desired_capacity(true)
                        .send()
                        .await;
                    self.change_cached(group, -1);
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
                Ok(self.change_cached(group, 0))
            }
        }
    }

    fn conventions(&self) -> Conventions {
        self.real.conventions()
    }
}

struct Careless(Arc<dyn ClusterApi>, Sabotage);

#[async_trait]
impl ClusterApi for Careless {
    async fn edit_node(&self, node: &Name, edits: &[NodeEdit]) -> Result<(), ApiError> {
        self.0.edit_node(node, edits).await
    }

    async fn evict(&self, pod: &ObjectKey, uid: &Uid, grace: Duration) -> Result<(), ApiError> {
        self.0.evict(pod, uid, self.1.grace.unwrap_or(grace)).await
    }

    async fn pods_on(&self, node: &Name) -> Result<Vec<Pod>, ApiError> {
        if self.1.blind {
            return Ok(Vec::new());
        }
        self.0.pods_on(node).await
    }

    fn emit(&self, event: Event) {
        self.0.emit(event);
    }

    async fn read_status(&self) -> Result<BTreeMap<String, String>, ApiError> {
        self.0.read_status().await
    }

    async fn write_status(&self, status: &Status) -> Result<(), ApiError> {
        self.0.write_status(status).await
    }
}
