//! Puts the same calls to `fake-asg` and to an emulator, so that the fake is checked by something
//! that was written elsewhere.
//!
//! It leaves out what moto is known not to model: zone balance, size limits, scaling activities,
//! mixed policies and the time that things take.

use std::{fmt::Debug, time::Duration};

use anyhow::{Context, Result};
use aws_sdk_autoscaling::{
    error::ProvideErrorMetadata,
    types::{AutoScalingGroup, Filter},
};
use aws_sdk_ec2::types::{InstanceType, InstanceTypeInfo};
use jiff::Timestamp;
use plimsoll_fake_asg::{CloudSpec, FakeCloud, spec::Account};
use tokio::{net::TcpListener, task::JoinSet};

use crate::replay::emulated::Admin;

const SPEC: &str = "
timing: {reaction: 0s, pending: 0s, terminating: 0s}
deniedActions: []
groups:
  contract-linux:
    min: 1
    max: 6
    tags: {team: red}
    # moto cannot launch from a later version that has user data.
    launchTemplate:
      - {instanceType: m5.large, userData: 'echo <hello> & goodbye'}
      - {instanceType: c5.xlarge, disks: [{sizeGiB: 80}]}
  contract-windows:
    tags: {team: blue}
    launchTemplateVersion: $Default
    launchTemplate: {instanceType: m5.xlarge, image: ami-windows}
  contract-untagged:
    discoverable: false
";
const GROUP: &str = "contract-linux";
const UNKNOWN_TO_MOTO: &str = "dl1.24xlarge";

/// What [`check`] creates in the emulator.
pub fn spec() -> Result<CloudSpec> {
    Ok(serde_saphyr::from_str(SPEC)?)
}

/// Each question to which the two gave different answers.
pub async fn check(emulator_url: &str) -> Result<Vec<String>> {
    let spec = spec()?;
    let emulator = Admin::new(emulator_url, &spec.region);
    Box::pin(emulator.provision(&spec)).await?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let fake = Admin::new(&format!("http://{}", listener.local_addr()?), &spec.region);
    let mut server = JoinSet::new();
    server.spawn(FakeCloud::new(&spec, 0, Timestamp::now())?.serve(listener));

    let ours = Box::pin(Interview::hold(fake, &spec))
        .await
        .context("fake-asg failed")?;
    let theirs = Box::pin(Interview::hold(emulator, &spec))
        .await
        .context("the emulator failed")?;
    let emulator = Admin::new(emulator_url, &spec.region);
    Box::pin(crate::interruption_queue::check(&emulator, GROUP))
        .await
        .context("the interruption queue failed")?;
    let differences = ours
        .iter()
        .zip(&theirs)
        .filter(|(ours, theirs)| ours != theirs);
    Ok(differences
        .map(|((question, ours), (_, theirs))| {
            format!("{question}: fake-asg says {ours}, the emulator {theirs}")
        })
        .collect())
}

struct Interview {
    aws: Admin,
    answers: Vec<(String, String)>,
}

impl Interview {
    /// The questions are the same, and in the same order, whatever the answers.
    async fn hold(aws: Admin, spec: &CloudSpec) -> Result<Vec<(String, String)>> {
        let mut interview = Self {
            aws,
            answers: Vec::new(),
        };
        interview.discovery().await?;
        interview.templates().await?;
        interview.instance_types(&Account::new(spec)?).await?;
        interview.resizing().await?;
        Ok(interview.answers)
    }

    fn note(&mut self, question: impl Into<String>, answer: impl Debug) {
        self.answers.push((question.into(), format!("{answer:?}")));
    }

    async fn discovery(&mut self) -> Result<()> {
        for (name, value) in [
            ("tag-key", "k8s.io/cluster-autoscaler/demo"),
            ("tag:team", "blue"),
            ("tag:team", "Blue"),
        ] {
            let filter = Filter::builder().name(name).values(value).build();
            let call = self
                .aws
                .auto_scaling
                .describe_auto_scaling_groups()
                .filters(filter);
            let groups = call
                .max_records(1)
                .into_paginator()
                .items()
                .send()
                .try_collect()
                .await?;
            let mut groups: Vec<_> = groups.iter().map(outline).collect();
            groups.sort();
            self.note(format!("groups with {name}={value}, one to a page"), groups);
        }
        let call = self.aws.auto_scaling.describe_auto_scaling_groups();
        let reply = call
            .auto_scaling_group_names("contract-missing")
            .send()
            .await?;
        self.note(
            "groups of an unknown name",
            reply.auto_scaling_groups().len(),
        );
        Ok(())
    }

    async fn templates(&mut self) -> Result<()> {
        for (name, version) in [
            (GROUP, "$Latest"),
            (GROUP, "$Default"),
            (GROUP, "2"),
            ("contract-windows", "1"),
        ] {
            let call = self
                .aws
                .ec2
                .describe_launch_template_versions()
                .launch_template_name(name);
            let reply = call.versions(version).send().await?;
            let found = reply
                .launch_template_versions()
                .first()
                .context("no such version")?;
            let data = found.launch_template_data().context("no template data")?;
            let disks = data.block_device_mappings().iter();
            let disks: Vec<_> = disks
                .map(|it| (it.device_name(), it.ebs().map(|ebs| ebs.volume_size())))
                .collect();
            let answer = (
                found.version_number(),
                data.instance_type(),
                data.user_data(),
                disks,
            );
            self.note(format!("template {name} at {version}"), answer);

            let call = self
                .aws
                .ec2
                .describe_images()
                .image_ids(data.image_id().unwrap_or_default());
            let reply = call.send().await?;
            let image = reply.images().first().context("no such image")?;
            let platform = image
                .platform()
                .map(|it| it.as_str())
                .filter(|it| !it.is_empty());
            self.note(
                format!("the image of {name} at {version}"),
                (platform, image.architecture()),
            );
        }
        let call = self.aws.ec2.describe_launch_template_versions();
        let refusal = call
            .launch_template_name("contract-missing")
            .send()
            .await
            .err();
        self.note(
            "an unknown template",
            refusal.as_ref().map(|error| error.code()),
        );
        Ok(())
    }

    /// The emulator's figures are copied from AWS, so this checks the fake's catalogue.
    async fn instance_types(&mut self, account: &Account) -> Result<()> {
        let wanted: Vec<InstanceType> = account
            .instance_types
            .keys()
            .filter(|it| *it != UNKNOWN_TO_MOTO)
            .map(|it| it.as_str().into())
            .collect();
        let call = self
            .aws
            .ec2
            .describe_instance_types()
            .set_instance_types(Some(wanted.clone()));
        let found = call.into_paginator().items().send().try_collect().await?;
        for name in wanted {
            let info = found
                .iter()
                .find(|info| info.instance_type() == Some(&name));
            self.note(format!("instance type {name}"), info.and_then(figures));
        }
        Ok(())
    }

    async fn resizing(&mut self) -> Result<()> {
        self.aws.set_desired(GROUP, 4).await?;
        let instances = self.note_group("after growing to 4").await?;
        for (id, decrement) in instances.iter().zip([true, false]) {
            let call = self
                .aws
                .auto_scaling
                .terminate_instance_in_auto_scaling_group()
                .instance_id(id);
            call.should_decrement_desired_capacity(decrement)
                .send()
                .await?;
            let left = self
                .note_group(&format!("after terminating, with decrement {decrement}"))
                .await?;
            self.note("whether the named instance is left", left.contains(id));
        }
        self.aws.set_desired(GROUP, 2).await?;
        let instances = self.note_group("after shrinking to 2").await?;
        let call = self
            .aws
            .auto_scaling
            .set_instance_protection()
            .auto_scaling_group_name(GROUP);
        call.set_instance_ids(Some(instances))
            .protected_from_scale_in(true)
            .send()
            .await?;
        self.aws.set_desired(GROUP, 1).await?;
        self.note_group("after shrinking with every instance protected")
            .await
            .map(drop)
    }

    /// Returns its instances' ids.
    async fn note_group(&mut self, when: &str) -> Result<Vec<String>> {
        tokio::time::sleep(Duration::from_millis(100)).await;
        let groups = self.aws.groups().await?;
        let group = groups
            .iter()
            .find(|it| it.auto_scaling_group_name() == Some(GROUP));
        let group = group.context("the group is gone")?;
        self.note(format!("the group {when}"), outline(group));
        Ok(group
            .instances()
            .iter()
            .filter_map(|it| it.instance_id.clone())
            .collect())
    }
}

/// A group without its ids and times.
fn outline(group: &AutoScalingGroup) -> String {
    let template = group
        .launch_template()
        .map(|it| (it.launch_template_name(), it.version()));
    let mut tags: Vec<_> = group
        .tags()
        .iter()
        .map(|tag| (tag.key(), tag.value()))
        .collect();
    tags.sort();
    let instances: Vec<_> = (group.instances().iter())
        .map(|it| {
            (
                it.instance_type(),
                it.availability_zone(),
                it.lifecycle_state(),
                it.protected_from_scale_in(),
            )
        })
        .collect();
    let sizes = (group.min_size(), group.desired_capacity(), group.max_size());
    format!(
        "{:?}",
        (
            group.auto_scaling_group_name(),
            sizes,
            group.availability_zones(),
            template,
            tags,
            instances
        )
    )
}

fn figures(info: &InstanceTypeInfo) -> Option<String> {
    let network = info.network_info()?;
    let gpus = info.gpu_info().and_then(|it| it.gpus().first());
    Some(format!(
        "{} vCPUs, {} MiB, {}, {} interfaces of {} addresses, burstable {}, GPUs {:?}",
        info.v_cpu_info()?.default_v_cpus()?,
        info.memory_info()?.size_in_mib()?,
        info.processor_info()?.supported_architectures().last()?,
        network
            .network_cards()
            .first()?
            .maximum_network_interfaces()?,
        network.ipv4_addresses_per_interface()?,
        info.burstable_performance_supported()?,
        gpus.map(|gpu| (gpu.count(), gpu.manufacturer(), gpu.name())),
    ))
}
