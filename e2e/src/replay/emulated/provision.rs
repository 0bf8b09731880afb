//! Creating a spec's launch templates and groups through the AWS API.

use anyhow::{Context, Result, ensure};
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_autoscaling::{
    config::{Credentials, SharedCredentialsProvider},
    types::{AutoScalingGroup, LaunchTemplateSpecification, Tag},
};
use aws_sdk_ec2::types::{
    Filter, LaunchTemplateBlockDeviceMappingRequest, LaunchTemplateEbsBlockDeviceRequest,
    RequestLaunchTemplateData,
};
use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::Timestamp;
use plimsoll_fake_asg::{
    CloudSpec, FakeCloud, GroupView,
    spec::{Account, Architecture, GroupSpec, ImageSpec, LaunchSpec, Platform},
};

/// Clients for an endpoint that is not AWS. They have dummy keys, and read no settings.
pub struct Admin {
    pub auto_scaling: aws_sdk_autoscaling::Client,
    pub ec2: aws_sdk_ec2::Client,
    pub config: SdkConfig,
}

impl Admin {
    pub fn new(url: &str, region: &str) -> Self {
        let keys = Credentials::new("test", "test", None, None, "dummy");
        let config = SdkConfig::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new(region.to_owned()))
            .endpoint_url(url)
            .credentials_provider(SharedCredentialsProvider::new(keys))
            .http_client(
                aws_smithy_http_client::Builder::new()
                    .tls_provider(super::proxy::TLS)
                    .build_https(),
            )
            .sleep_impl(aws_smithy_async::rt::sleep::TokioSleep::new())
            .build();
        Self {
            auto_scaling: aws_sdk_autoscaling::Client::new(&config),
            ec2: aws_sdk_ec2::Client::new(&config),
            config,
        }
    }

    pub async fn provision(&self, spec: &CloudSpec) -> Result<()> {
        let account = Account::new(spec)?;
        for (name, versions) in &account.launch_templates {
            for number in 1..=versions.0.len() {
                let added = self.add_version(&account, name, number).await;
                added.with_context(|| format!("cannot create launch template {name}"))?;
            }
        }
        for group in FakeCloud::new(spec, 0, Timestamp::now())?.groups() {
            let created = self
                .create_group(&group, &account.groups[&group.name])
                .await;
            created.with_context(|| format!("cannot create group {}", group.name))?;
        }
        Ok(())
    }

    /// Creates one of the account's template versions, which must be the next.
    pub async fn add_version(&self, account: &Account, name: &str, number: usize) -> Result<()> {
        let launch = &account.launch_templates[name].0[number - 1];
        let data = self.template_data(account, launch).await?;
        if number == 1 {
            let call = self.ec2.create_launch_template().launch_template_name(name);
            call.launch_template_data(data).send().await?;
            return Ok(());
        }
        let call = self
            .ec2
            .create_launch_template_version()
            .launch_template_name(name);
        call.launch_template_data(data).send().await?;
        if launch.default {
            let call = self.ec2.modify_launch_template().launch_template_name(name);
            call.default_version(number.to_string()).send().await?;
        }
        Ok(())
    }

    async fn template_data(
        &self,
        account: &Account,
        launch: &LaunchSpec,
    ) -> Result<RequestLaunchTemplateData> {
        let (_, image) = account.image(launch).context("it has no image")?;
        let instance_type = launch.instance_type.as_deref();
        let instance_type = instance_type.context("an emulator needs an instance type")?;
        let disks = launch.disks.iter().map(|disk| {
            let volume =
                LaunchTemplateEbsBlockDeviceRequest::builder().volume_size(disk.size_gib as i32);
            LaunchTemplateBlockDeviceMappingRequest::builder()
                .device_name(disk.device.as_deref().unwrap_or(image.root_device()))
                .ebs(volume.build())
                .build()
        });
        Ok(RequestLaunchTemplateData::builder()
            .image_id(self.image_like(image).await?)
            .instance_type(instance_type.into())
            .set_user_data(launch.user_data.as_ref().map(|text| STANDARD.encode(text)))
            .set_block_device_mappings(Some(disks.collect()).filter(|_| !launch.disks.is_empty()))
            .build())
    }

    /// One of the emulator's own images, as the API cannot register one for Windows.
    async fn image_like(&self, wanted: &ImageSpec) -> Result<String> {
        let architecture = if wanted.architecture == Architecture::Arm64 {
            "arm64"
        } else {
            "x86_64"
        };
        let filter = Filter::builder()
            .name("architecture")
            .values(architecture)
            .build();
        let listed = self
            .ec2
            .describe_images()
            .owners("amazon")
            .filters(filter)
            .send()
            .await?;
        let suitable = listed.images().iter().filter(|image| {
            let windows = image
                .platform()
                .is_some_and(|it| it.as_str().eq_ignore_ascii_case("windows"));
            windows == (wanted.platform == Platform::Windows)
        });
        let id = suitable
            .filter_map(|image| image.image_id())
            .min()
            .map(String::from);
        id.with_context(|| {
            format!(
                "the emulator has no {:?} image for {architecture}",
                wanted.platform
            )
        })
    }

    async fn create_group(&self, group: &GroupView, spec: &GroupSpec) -> Result<()> {
        let plain = spec.mixed_instances_policy.is_none()
            && spec.warm_pool.is_none()
            && spec.managed_node_group.is_none()
            && spec.launch_configuration.is_none()
            && spec.launch_hook.or(spec.terminate_hook).is_none();
        ensure!(
            plain,
            "an emulator can only play a group with one launch template; say `emulator: false`"
        );
        let template = LaunchTemplateSpecification::builder()
            .set_launch_template_name(spec.template_name().map(String::from))
            .version(&spec.launch_template_version.0);
        let tags = spec.tags.iter().map(|(key, value)| {
            Tag::builder()
                .key(key)
                .value(&value.0)
                .propagate_at_launch(false)
                .build()
        });
        self.auto_scaling
            .create_auto_scaling_group()
            .auto_scaling_group_name(&group.name)
            .min_size(group.min as i32)
            .max_size(group.max as i32)
            .desired_capacity(group.desired as i32)
            .vpc_zone_identifier(self.subnets(&group.zones).await?.join(","))
            .launch_template(template.build())
            .termination_policies(format!("{:?}", spec.termination_policy))
            .new_instances_protected_from_scale_in(spec.new_instances_protected_from_scale_in)
            .set_tags(Some(tags.collect()))
            .send()
            .await?;
        Ok(())
    }

    async fn subnets(&self, zones: &[String]) -> Result<Vec<String>> {
        let listed = self.ec2.describe_subnets().send().await?;
        let subnet_in = |zone: &String| {
            let subnet = listed
                .subnets()
                .iter()
                .find(|it| it.availability_zone() == Some(zone));
            let id = subnet.and_then(|subnet| subnet.subnet_id.clone());
            id.with_context(|| format!("the emulator has no subnet in {zone}"))
        };
        zones.iter().map(subnet_in).collect()
    }

    pub async fn groups(&self) -> Result<Vec<AutoScalingGroup>> {
        let pages = self
            .auto_scaling
            .describe_auto_scaling_groups()
            .into_paginator();
        Ok(pages.items().send().try_collect().await?)
    }

    pub async fn set_desired(&self, group: &str, desired: u32) -> Result<()> {
        let call = self
            .auto_scaling
            .set_desired_capacity()
            .auto_scaling_group_name(group);
        call.desired_capacity(desired as i32).send().await?;
        Ok(())
    }
}
