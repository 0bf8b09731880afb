//! The AWS CLI's JSON, as records.

use serde_json::Value;

use crate::record::*;

pub fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> Option<String> {
    value
        .as_str()
        .filter(|text| !text.is_empty())
        .map(String::from)
}

fn texts(value: &Value) -> Vec<String> {
    list(value).filter_map(text).collect()
}

fn count(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

/// What an item needs, if a field that may be left out is there with another type. It would
/// otherwise read as empty.
pub fn misshapen(item: &Value) -> Option<&'static str> {
    type Shape = (&'static str, fn(&Value) -> bool, &'static str);
    const SHAPES: [Shape; 10] = [
        ("/Instances", Value::is_array, "Instances as a list"),
        (
            "/AvailabilityZones",
            Value::is_array,
            "AvailabilityZones as a list",
        ),
        (
            "/SuspendedProcesses",
            Value::is_array,
            "SuspendedProcesses as a list",
        ),
        (
            "/Tags",
            is_tags,
            "Tags as a list, with each Key and Value a string",
        ),
        (
            "/LaunchTemplate",
            Value::is_object,
            "LaunchTemplate as an object",
        ),
        (
            "/MixedInstancesPolicy",
            Value::is_object,
            "MixedInstancesPolicy as an object",
        ),
        (
            "/LaunchTemplateData",
            Value::is_object,
            "LaunchTemplateData as an object",
        ),
        (
            "/LaunchTemplateData/InstanceType",
            Value::is_string,
            "InstanceType as a string",
        ),
        ("/instanceTypes", Value::is_array, "instanceTypes as a list"),
        ("/taints", Value::is_array, "taints as a list"),
    ];
    let is_wrong = |(at, fits, _): &&Shape| {
        item.pointer(at)
            .is_some_and(|it| !it.is_null() && !fits(it))
    };
    SHAPES.iter().find(is_wrong).map(|(.., needs)| *needs)
}

fn is_tags(tags: &Value) -> bool {
    let is_tag = |tag: &Value| {
        tag["Key"].is_string() && (tag["Value"].is_string() || tag["Value"].is_null())
    };
    tags.is_array() && list(tags).all(is_tag)
}

pub fn group(group: &Value) -> Option<Asg> {
    let mut members: Vec<_> = list(&group["Instances"])
        .map(member)
        .collect::<Option<_>>()?;
    members.sort_by(|a, b| a.id.cmp(&b.id));
    Some(Asg {
        name: text(&group["AutoScalingGroupName"])?,
        min: count(&group["MinSize"])?,
        max: count(&group["MaxSize"])?,
        desired: count(&group["DesiredCapacity"])?,
        members,
        members_omitted: group["Instances"].is_null(),
        suspended: list(&group["SuspendedProcesses"])
            .filter_map(|it| Some((text(&it["ProcessName"])?, text(&it["SuspensionReason"]))))
            .collect(),
        capacity_rebalance: group["CapacityRebalance"] == true,
        balanced_only: group["AvailabilityZoneDistribution"]["CapacityDistributionStrategy"]
            == "balanced-only",
        warm_pool: group["WarmPoolConfiguration"]
            .is_object()
            .then(|| count(&group["WarmPoolSize"]).unwrap_or(0)),
        deleting: text(&group["Status"]).is_some_and(|status| status.starts_with("Delete")),
        launch_settings: launch_settings(group),
    })
}

fn launch_settings(group: &Value) -> LaunchSettings {
    let (mixed, split) = (
        &group["MixedInstancesPolicy"]["LaunchTemplate"],
        &group["MixedInstancesPolicy"]["InstancesDistribution"],
    );
    let type_override = |entry: &Value| Override {
        instance_type: text(&entry["InstanceType"]),
        requirements: requirements(&entry["InstanceRequirements"]),
        weight: parse_weight(entry["WeightedCapacity"].as_str()),
        config: template_ref(&entry["LaunchTemplateSpecification"]),
        image: text(&entry["ImageId"]),
    };
    LaunchSettings {
        config: template_ref(&mixed["LaunchTemplateSpecification"]).or_else(|| config_ref(group)),
        overrides: list(&mixed["Overrides"]).map(type_override).collect(),
        distribution: split.is_object().then(|| {
            Distribution::new(
                count(&split["OnDemandBaseCapacity"]),
                count(&split["OnDemandPercentageAboveBaseCapacity"]),
            )
        }),
        unit: CapacityUnit::parse(group["DesiredCapacityType"].as_str()),
        zones: texts(&group["AvailabilityZones"]),
        zone_ids: texts(&group["AvailabilityZoneIds"]),
        tags: list(&group["Tags"])
            .filter_map(|tag| Some((text(&tag["Key"])?, text(&tag["Value"]).unwrap_or_default())))
            .collect(),
    }
}

fn template_ref(spec: &Value) -> Option<ConfigRef> {
    let version = spec["VersionNumber"]
        .as_u64()
        .map(|number| number.to_string())
        .or(text(&spec["Version"]));
    TemplateRef::new(
        spec["LaunchTemplateId"].as_str(),
        spec["LaunchTemplateName"].as_str(),
        version.as_deref(),
    )
    .map(ConfigRef::Template)
}

fn config_ref(owner: &Value) -> Option<ConfigRef> {
    template_ref(&owner["LaunchTemplate"])
        .or_else(|| text(&owner["LaunchConfigurationName"]).map(ConfigRef::Legacy))
}

pub fn member(instance: &Value) -> Option<Member> {
    Some(Member {
        id: text(&instance["InstanceId"])?,
        state: instance_state(instance["LifecycleState"].as_str().unwrap_or_default()),
        zone: text(&instance["AvailabilityZone"]),
        zone_id: text(&instance["AvailabilityZoneId"]),
        instance_type: text(&instance["InstanceType"]),
        weight: parse_weight(instance["WeightedCapacity"].as_str()),
        protected: instance["ProtectedFromScaleIn"] == true,
        config: config_ref(instance),
        image: text(&instance["ImageId"]),
    })
}

fn requirements(given: &Value) -> Option<Requirements> {
    let mut wanted = Requirements::default();
    for (name, value) in given.as_object()? {
        match value {
            Value::Object(_) => drop(wanted.ranges.insert(
                name.clone(),
                Range::new(value["Min"].as_f64(), value["Max"].as_f64()),
            )),
            Value::Array(_) => drop(wanted.lists.insert(name.clone(), texts(value))),
            Value::String(word) => drop(wanted.words.insert(name.clone(), word.clone())),
            _ => wanted
                .numbers
                .extend(count(value).map(|number| (name.clone(), number))),
        }
    }
    Some(wanted)
}

fn disks(owner: &Value) -> Disks {
    let volumes = list(&owner["BlockDeviceMappings"]).filter(|mapping| mapping["Ebs"].is_object());
    volumes
        .filter_map(|mapping| {
            Some((
                text(&mapping["DeviceName"])?,
                count(&mapping["Ebs"]["VolumeSize"]),
            ))
        })
        .collect()
}

/// A version of a launch template, or a launch configuration: their fields are named alike.
pub fn launch_config(item: &Value) -> Option<LaunchConfig> {
    let data = item.get("LaunchTemplateData").unwrap_or(item);
    let identity = template_ref(item).or_else(|| config_ref(item))?;
    let efa = list(&data["NetworkInterfaces"]).filter(|interface| {
        text(&interface["InterfaceType"]).is_some_and(|kind| kind.starts_with("efa"))
    });
    Some(LaunchConfig {
        instance_type: text(&data["InstanceType"]),
        requirements: requirements(&data["InstanceRequirements"]),
        disks: disks(data),
        spot: data["InstanceMarketOptions"]["MarketType"] == "spot"
            || text(&data["SpotPrice"]).is_some(),
        vcpus: count(&data["CpuOptions"]["CoreCount"])
            .and_then(|cores| cores.checked_mul(count(&data["CpuOptions"]["ThreadsPerCore"])?)),
        interfaces: list(&data["NetworkInterfaces"]).count().max(1) as u32,
        efa_interfaces: efa.count() as u32,
        ..LaunchConfig::new(
            identity,
            data["ImageId"].as_str(),
            data["UserData"].as_str(),
        )
    })
}

pub fn image(image: &Value) -> Option<(String, Image)> {
    let found = Image {
        name: text(&image["Name"]).unwrap_or_default(),
        windows: text(&image["Platform"])
            .is_some_and(|platform| platform.eq_ignore_ascii_case("windows")),
        architecture: image["Architecture"]
            .as_str()
            .and_then(Architecture::from_aws),
        root_device: text(&image["RootDeviceName"]),
        disks: disks(image),
    };
    Some((text(&image["ImageId"])?, found))
}

pub fn instance_type(info: &Value) -> Option<InstanceType> {
    let network = &info["NetworkInfo"];
    let card = list(&network["NetworkCards"])
        .find(|card| card["NetworkCardIndex"] == network["DefaultNetworkCardIndex"]);
    let (gpus, neurons) = (
        &info["GpuInfo"]["Gpus"],
        &info["NeuronInfo"]["NeuronDevices"],
    );
    let cores =
        |device: &Value| count(&device["Count"])?.checked_mul(count(&device["CoreInfo"]["Count"])?);
    let found = InstanceType {
        name: text(&info["InstanceType"])?,
        architecture: list(&info["ProcessorInfo"]["SupportedArchitectures"])
            .find_map(|name| Architecture::from_aws(name.as_str()?))?,
        vcpus: count(&info["VCpuInfo"]["DefaultVCpus"])?,
        memory_mib: count(&info["MemoryInfo"]["SizeInMiB"])?,
        enis: count(&card.unwrap_or(network)["MaximumNetworkInterfaces"])?,
        ips_per_eni: count(&network["Ipv4AddressesPerInterface"])?,
        nitro: info["Hypervisor"] != "xen",
        ebs_attachments: count(&info["EbsInfo"]["MaximumEbsAttachments"]),
        ebs_shared: info["EbsInfo"]["AttachmentLimitType"] == "shared",
        local_disk_gb: count(&info["InstanceStorageInfo"]["TotalSizeInGB"]).unwrap_or(0),
        nvme_disks: list(&info["InstanceStorageInfo"]["Disks"])
            .filter(|_| info["InstanceStorageInfo"]["NvmeSupport"] != "unsupported")
            .filter_map(|disk| count(&disk["Count"]))
            .fold(0, u32::saturating_add),
        gpus: list(gpus)
            .map(|gpu| count(&gpu["Count"]).unwrap_or(0).max(1))
            .fold(0, u32::saturating_add),
        gpu_maker: text(&gpus[0]["Manufacturer"])
            .unwrap_or_default()
            .to_lowercase(),
        neuron_devices: list(neurons)
            .filter_map(|device| count(&device["Count"]))
            .fold(0, u32::saturating_add),
        neuron_cores: list(neurons).filter_map(cores).fold(0, u32::saturating_add),
        efa_interfaces: count(&network["EfaInfo"]["MaximumEfaInterfaces"]).unwrap_or(0),
        branch_interfaces: 0,
        price: None,
        traits: Traits::default(),
    };
    Some(found.completed())
}

pub fn node_group(group: &Value) -> Option<(NodeGroupRef, NodeGroup)> {
    let pairs = |map: &Value| {
        let entries = map.as_object().into_iter().flatten();
        entries
            .map(|(key, value)| (key.clone(), text(value).unwrap_or_default()))
            .collect()
    };
    let taint = |taint: &Value| {
        NodeGroup::taint(
            taint["key"].as_str(),
            taint["value"].as_str(),
            taint["effect"].as_str(),
        )
    };
    let found = NodeGroup {
        updating: group["status"] == "UPDATING",
        ami_type: text(&group["amiType"]).unwrap_or_default(),
        kubernetes_version: text(&group["version"]),
        capacity_type: text(&group["capacityType"]),
        instance_types: texts(&group["instanceTypes"]),
        disk_gib: count(&group["diskSize"]),
        labels: pairs(&group["labels"]),
        taints: list(&group["taints"]).filter_map(taint).collect(),
        tags: pairs(&group["tags"]),
        source_template: text(&group["launchTemplate"]["id"])
            .zip(text(&group["launchTemplate"]["version"])),
    };
    Some((
        NodeGroupRef {
            cluster: text(&group["clusterName"])?,
            name: text(&group["nodegroupName"])?,
        },
        found,
    ))
}

pub fn activity(activity: &Value) -> Option<Activity> {
    let field = |name: &str| text(&activity[name]).unwrap_or_default();
    let time = |name: &str| serde_json::from_value(activity.get(name)?.clone()).ok();
    let at = time("EndTime").or_else(|| time("StartTime"))?;
    Some(Activity {
        began: time("StartTime").unwrap_or(at),
        at,
        status: field("StatusCode"),
        description: field("Description"),
        cause: field("Cause"),
        message: field("StatusMessage"),
        details: field("Details"),
    })
}
