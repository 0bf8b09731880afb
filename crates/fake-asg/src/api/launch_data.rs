//! Launch templates and launch configurations.

use std::time::Duration;

use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::Timestamp;

use super::{ApiError, ApiResult, Call, Xml, denial};
use crate::{
    spec::{Account, Bounds, InstanceRequirements, LaunchSpec, Versions},
    world::World,
};

/// The same for the same name, on every run.
pub(super) fn template_id(name: &str) -> String {
    let hash = name.bytes().fold(7u64, |hash, byte| {
        hash.wrapping_mul(1_000_003) ^ u64::from(byte)
    });
    format!("lt-0{hash:016x}")
}

/// When everything in the spec was made.
pub(super) fn created(world: &World) -> Timestamp {
    world.origin - Duration::from_secs(30 * 24 * 3600)
}

/// Writes a field that Auto Scaling and EC2 spell differently.
fn spelled(xml: &Xml, auto_scaling: &'static str, ec2: &'static str) -> &'static str {
    if xml.is_ec2() { ec2 } else { auto_scaling }
}

pub(super) fn write_requirements(xml: &mut Xml, wanted: &InstanceRequirements) {
    fn bounds(xml: &mut Xml, auto_scaling: &'static str, ec2: &'static str, bounds: Bounds) {
        let (min, max) = (spelled(xml, "Min", "min"), spelled(xml, "Max", "max"));
        xml.nest(spelled(xml, auto_scaling, ec2), |xml| {
            xml.field(min, bounds.min).optional(max, bounds.max);
        });
    }
    xml.nest(
        spelled(xml, "InstanceRequirements", "instanceRequirements"),
        |xml| {
            bounds(xml, "VCpuCount", "vCpuCount", wanted.vcpu_count);
            bounds(xml, "MemoryMiB", "memoryMiB", wanted.memory_mib);
            if let Some(count) = wanted.accelerator_count {
                bounds(xml, "AcceleratorCount", "acceleratorCount", count);
            }
            for (auto_scaling, ec2, types) in [
                (
                    "AllowedInstanceTypes",
                    "allowedInstanceTypeSet",
                    &wanted.allowed_instance_types,
                ),
                (
                    "ExcludedInstanceTypes",
                    "excludedInstanceTypeSet",
                    &wanted.excluded_instance_types,
                ),
            ] {
                if !types.is_empty() {
                    xml.strings(spelled(xml, auto_scaling, ec2), types);
                }
            }
        },
    );
}

/// What templates and configurations have in common.
fn write_launch(xml: &mut Xml, account: &Account, launch: &LaunchSpec, resolve_alias: bool) {
    let image = account.image(launch);
    let id = if resolve_alias {
        image.map(|(id, _)| id)
    } else {
        launch.image.as_deref()
    };
    let user_data = launch.user_data.as_ref().map(|text| STANDARD.encode(text));
    xml.optional(spelled(xml, "ImageId", "imageId"), id);
    xml.optional(
        spelled(xml, "InstanceType", "instanceType"),
        launch.instance_type.as_ref(),
    );
    xml.optional(spelled(xml, "UserData", "userData"), user_data);
    let disks = spelled(xml, "BlockDeviceMappings", "blockDeviceMappingSet");
    xml.list(disks, &launch.disks, |xml, disk| {
        let device = disk
            .device
            .as_deref()
            .or(image.map(|(_, image)| image.root_device()));
        xml.optional(spelled(xml, "DeviceName", "deviceName"), device);
        xml.nest(spelled(xml, "Ebs", "ebs"), |xml| {
            xml.field(spelled(xml, "VolumeSize", "volumeSize"), disk.size_gib);
        });
    });
}

pub(super) fn describe_configurations(world: &mut World, call: &Call, xml: &mut Xml) -> ApiResult {
    let names = call.list("LaunchConfigurationNames", 50)?;
    let all = world.account.launch_configurations.iter();
    let wanted = all.filter(|(name, _)| names.is_empty() || names.contains(&name.as_str()));
    let page = call.page(wanted, 50, 100)?;
    xml.list("LaunchConfigurations", page.items, |xml, (name, launch)| {
        xml.field("LaunchConfigurationName", name)
            .field("CreatedTime", created(world))
            .optional("SpotPrice", launch.spot.then_some("1.0"));
        write_launch(xml, &world.account, launch, true);
    });
    xml.optional("NextToken", page.next_token);
    Ok(())
}

pub(super) fn describe_template_versions(
    world: &mut World,
    call: &Call,
    xml: &mut Xml,
) -> ApiResult {
    let account = &world.account;
    let resolve_alias = call.optional("ResolveAlias")?.unwrap_or(false);
    let asked = call.list("LaunchTemplateVersion", 200)?;
    let mut found = Vec::new();
    for (name, versions) in templates_asked_for(account, call, &asked)? {
        let numbers = version_numbers(name, versions, &asked)?;
        found.extend(
            numbers
                .into_iter()
                .map(|n| (name, versions, n, &versions.0[n as usize - 1])),
        );
    }
    let page = call.page(found, 200, 200)?;
    let is_alias =
        |launch: &LaunchSpec| launch.image.iter().any(|it| it.starts_with("resolve:ssm:"));
    if resolve_alias
        && account.quirks.resolve_alias_denied
        && page.items.iter().any(|it| is_alias(it.3))
    {
        return Err(denial(call, "ssm:GetParameters"));
    }
    xml.list(
        "launchTemplateVersionSet",
        page.items,
        |xml, (name, versions, number, launch)| {
            xml.field("launchTemplateId", template_id(name))
                .field("launchTemplateName", name)
                .field("versionNumber", number)
                .field("createTime", created(world))
                .field(
                    "defaultVersion",
                    versions.number("$Default") == Some(number),
                );
            xml.nest("launchTemplateData", |xml| {
                write_launch(xml, account, launch, resolve_alias);
                if let Some(wanted) = &launch.instance_requirements {
                    write_requirements(xml, wanted);
                }
                if launch.spot {
                    xml.nest("instanceMarketOptions", |xml| {
                        xml.field("marketType", "spot");
                    });
                }
            });
        },
    );
    xml.optional("nextToken", page.next_token);
    Ok(())
}

fn templates_asked_for<'a>(
    account: &'a Account,
    call: &Call,
    versions: &[&str],
) -> ApiResult<Vec<(&'a String, &'a Versions)>> {
    let mut all = account.launch_templates.iter();
    let missing =
        |code, name| ApiError::new(code, format!("Launch template {name} does not exist"));
    let one = match (call.get("LaunchTemplateId"), call.get("LaunchTemplateName")) {
        (Some(id), None) => (all.find(|(name, _)| template_id(name) == id))
            .ok_or_else(|| missing("InvalidLaunchTemplateId.NotFound", id))?,
        (None, Some(wanted)) => (all.find(|(name, _)| *name == wanted))
            .ok_or_else(|| missing("InvalidLaunchTemplateName.NotFoundException", wanted))?,
        (None, None) if !versions.is_empty() && versions.iter().all(|it| it.starts_with('$')) => {
            return Ok(all.collect());
        }
        _ => {
            let message = "Give a launch template's id or its name, but not both";
            return Err(ApiError::new("InvalidParameterCombination", message));
        }
    };
    Ok(vec![one])
}

fn version_numbers(name: &str, versions: &Versions, asked: &[&str]) -> ApiResult<Vec<u32>> {
    if asked.is_empty() {
        return Ok((1..=versions.0.len() as u32).rev().collect());
    }
    let number = |version: &&str| {
        versions.number(version).ok_or_else(|| {
            let message = format!("Launch template {name} has no version {version}");
            ApiError::new("InvalidLaunchTemplateId.VersionNotFound", message)
        })
    };
    asked.iter().map(number).collect()
}
