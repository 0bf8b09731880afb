//! Auto Scaling groups as a plugin shows them. Like Cluster Autoscaler's own AWS provider, it answers
//! from its last refresh, and lists a placeholder for each unit that has no instance.

use std::collections::BTreeMap;

use aws_sdk_autoscaling::{Client, error::DisplayErrorContext, types::AutoScalingGroup};
use plimsoll_fake_plugin::{Answer, Cloud, Node, State, Status, async_trait};
use serde_json::Value;
use tokio::sync::Mutex;

pub(super) struct AutoScaling {
    client: Client,
    templates: BTreeMap<String, Option<Value>>,
    groups: Mutex<BTreeMap<String, Group>>,
}

#[derive(Clone)]
struct Group {
    bounds: (i32, i32),
    desired: i32,
    instances: Vec<(String, State)>,
}

fn failed(error: impl std::error::Error) -> Status {
    Status::unknown(DisplayErrorContext(error).to_string())
}

fn no_group(name: &str) -> Status {
    Status::unknown(format!("there is no group {name}"))
}

impl AutoScaling {
    pub fn new(client: Client, templates: BTreeMap<String, Option<Value>>) -> Self {
        Self {
            client,
            templates,
            groups: Mutex::default(),
        }
    }

    async fn group(&self, name: &str) -> Answer<Group> {
        let groups = self.groups.lock().await;
        groups.get(name).cloned().ok_or_else(|| no_group(name))
    }

    async fn convert(&self, name: &str, asg: &AutoScalingGroup) -> Answer<Group> {
        let mut instances = Vec::from_iter(asg.instances().iter().map(|instance| {
            let zone = instance.availability_zone().unwrap_or_default();
            let id = instance.instance_id().unwrap_or_default();
            let state = match instance.lifecycle_state().map_or("", |it| it.as_str()) {
                "InService" => State::Running,
                state if state.starts_with("Pending") => State::Creating,
                _ => State::Deleting,
            };
            (format!("aws:///{zone}/{id}"), state)
        }));
        let desired = asg.desired_capacity().unwrap_or_default();
        let filled = instances
            .iter()
            .filter(|it| it.1 != State::Deleting)
            .count() as i32;
        if filled < desired {
            let activities = self.client.describe_scaling_activities();
            let activities = activities.auto_scaling_group_name(name).send().await;
            let state = match activities.map_err(failed)?.activities().first() {
                Some(last) if last.status_code().is_some_and(|it| it.as_str() == "Failed") => {
                    State::OutOfResources(last.status_message().unwrap_or_default().into())
                }
                _ => State::Creating,
            };
            let placeholder = |place| (format!("placeholder://{name}/{place}"), state.clone());
            instances.extend((filled..desired).map(placeholder));
        }
        Ok(Group {
            bounds: (
                asg.min_size().unwrap_or_default(),
                asg.max_size().unwrap_or_default(),
            ),
            desired,
            instances,
        })
    }

    async fn resize(&self, name: &str, delta: i32) -> Answer<()> {
        let mut groups = self.groups.lock().await;
        let group = groups.get_mut(name).ok_or_else(|| no_group(name))?;
        let call = self
            .client
            .set_desired_capacity()
            .auto_scaling_group_name(name);
        call.desired_capacity(group.desired + delta)
            .send()
            .await
            .map_err(failed)?;
        group.desired += delta;
        Ok(())
    }
}

#[async_trait]
impl Cloud for AutoScaling {
    async fn refresh(&self) -> Answer<()> {
        let mut groups = self.groups.lock().await;
        for name in self.templates.keys() {
            let call = self.client.describe_auto_scaling_groups();
            let reply = call
                .auto_scaling_group_names(name)
                .send()
                .await
                .map_err(failed)?;
            match reply.auto_scaling_groups().first() {
                Some(asg) => groups.insert(name.clone(), self.convert(name, asg).await?),
                None => groups.remove(name),
            };
        }
        Ok(())
    }

    async fn groups(&self) -> Answer<Vec<(String, i32, i32)>> {
        let groups = self.groups.lock().await;
        Ok(Vec::from_iter(groups.iter().map(|(name, it)| {
            (name.clone(), it.bounds.0, it.bounds.1)
        })))
    }

    async fn group_of(&self, node: Node) -> Answer<Option<String>> {
        let groups = self.groups.lock().await;
        let has = |group: &Group| group.instances.iter().any(|it| it.0 == node.provider_id);
        Ok(groups.iter().find(|it| has(it.1)).map(|it| it.0.clone()))
    }

    async fn target_size(&self, group: &str) -> Answer<i32> {
        Ok(self.group(group).await?.desired)
    }

    async fn instances(&self, group: &str) -> Answer<Vec<(String, State)>> {
        Ok(self.group(group).await?.instances)
    }

    async fn increase(&self, group: &str, delta: i32) -> Answer<()> {
        self.resize(group, delta).await
    }

    async fn decrease(&self, group: &str, delta: i32) -> Answer<()> {
        self.resize(group, delta).await
    }

    async fn delete(&self, group: &str, nodes: Vec<Node>) -> Answer<()> {
        for node in nodes {
            let Some((_, id)) = node
                .provider_id
                .strip_prefix("aws:///")
                .and_then(|it| it.split_once('/'))
            else {
                self.resize(group, -1).await?;
                continue;
            };
            // Many plugins go by the Node, so one that is sent bare would be of no use to them.
            let is_real = node.labels.get("kubernetes.io/hostname") == Some(&node.name);
            if !is_real
                && !node
                    .annotations
                    .contains_key("k8s.io/cluster-autoscaler/fake-node-reason")
            {
                return Err(Status::unknown(format!(
                    "{node:?} is neither a Node nor a placeholder"
                )));
            }
            let call = self
                .client
                .terminate_instance_in_auto_scaling_group()
                .instance_id(id);
            call.should_decrement_desired_capacity(true)
                .send()
                .await
                .map_err(failed)?;
        }
        self.refresh().await
    }

    async fn template(&self, group: &str) -> Answer<Value> {
        let template = self.templates.get(group).cloned().flatten();
        template.ok_or_else(|| Status::unimplemented("its nodes never register"))
    }
}
