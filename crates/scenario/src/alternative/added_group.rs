//! An empty group of a given instance type, modelled on one that is there.

use std::cmp::Reverse;

use plimsoll_fake_asg::{CloudSpec, spec::*};
use plimsoll_model::keys;

use crate::Scenario;

const TAG: &str = "k8s.io/cluster-autoscaler/node-template/";
const LEAST_MAX: u32 = 100;
/// Labels that follow from the instance type.
const OF_TYPE: [&str; 4] = [
    keys::INSTANCE_TYPE,
    keys::BETA_INSTANCE_TYPE,
    keys::ARCH,
    keys::BETA_ARCH,
];

/// What the account or else the built-in table says of a type.
pub(crate) fn instance_type(aws: &CloudSpec, name: &str) -> Option<InstanceTypeSpec> {
    let launch = LaunchSpec {
        instance_type: Some(name.into()),
        ..LaunchSpec::default()
    };
    let naming = CloudSpec {
        launch_configurations: [(String::from("any"), launch)].into(),
        ..CloudSpec::default()
    };
    let built_in = || {
        Account::new(&naming)
            .ok()?
            .instance_types
            .get(name)
            .cloned()
    };
    aws.instance_types.get(name).cloned().or_else(built_in)
}

/// A group, with the first thing that it would launch.
struct Model<'a> {
    group: &'a GroupSpec,
    launch: &'a LaunchSpec,
    type_name: String,
    facts: &'a InstanceTypeSpec,
}

impl<'a> Model<'a> {
    fn of(account: &'a Account, group: &'a GroupSpec) -> Option<Self> {
        let offer = account.offers(group).into_iter().next()?;
        Some(Self {
            group,
            launch: account.launch_spec(&offer.source)?,
            facts: account.instance_types.get(&offer.instance_type)?,
            type_name: offer.instance_type,
        })
    }

    /// What boots, but for what the size of the type decides.
    fn node(&self) -> NodeSpec {
        let mut node = self.launch.node.clone();
        if let Some(of_type) = std::mem::take(&mut node.by_instance_type).remove(&self.type_name) {
            node.labels.extend(of_type.labels);
            node.taints.extend(of_type.taints);
            node.csi.extend(of_type.csi);
            node.allocatable.extend(of_type.allocatable);
        }
        node.labels
            .retain(|key, _| !OF_TYPE.contains(&key.as_str()));
        node.capacity.clear();
        node.allocatable
            .retain(|name, _| name == keys::EPHEMERAL_STORAGE);
        node.csi
            .iter_mut()
            .for_each(|driver| driver.attach_limit = None);
        node
    }

    fn taints(&self) -> usize {
        self.node().taints.len()
            + self
                .group
                .managed_node_group
                .as_ref()
                .map_or(0, |it| it.taints.len())
    }
}

/// `text` is `TYPE[,like=GROUP][,spot|on-demand][,max=COUNT][,name=NAME]`.
pub(super) fn add(scenario: &mut Scenario, text: &str) -> Result<(), String> {
    let mut parts = text.split(',').map(str::trim);
    let type_name = parts.next().unwrap_or_default();
    let facts = instance_type(&scenario.aws, type_name)
        .ok_or_else(|| format!("{type_name:?} is not an instance type such as m5.2xlarge"))?;
    let (mut like, mut spot, mut max, mut name) = (None, None, None, None);
    for part in parts {
        match part.split_once('=').unwrap_or((part, "")) {
            ("like", group) => like = Some(scenario.check_group(group).map(|()| group)?),
            ("spot", "") => spot = Some(true),
            ("on-demand", "") => spot = Some(false),
            ("max", count) => {
                max = Some(
                    count
                        .parse()
                        .map_err(|_| format!("max: {count:?} is not a whole number"))?,
                )
            }
            ("name", given) if !given.is_empty() => name = Some(given.to_owned()),
            _ => {
                return Err(format!(
                    "{part:?} is not one of like=GROUP, spot, on-demand, max=COUNT and name=NAME"
                ));
            }
        }
    }
    let account = Account::new(&scenario.aws).map_err(|error| error.to_string())?;
    let models = (account.groups.iter())
        .filter(|(name, _)| like.is_none_or(|like| like == *name))
        .filter_map(|(_, group)| Model::of(&account, group))
        .filter(|it| like.is_some() || (it.facts.gpus > 0) == (facts.gpus > 0));
    let model = models.min_by_key(|it| {
        let size = it.group.desired.unwrap_or(it.group.min);
        (
            it.facts.architecture != facts.architecture,
            it.taints(),
            Reverse(size),
        )
    });
    let (mut group, mut launch) = model.map(|it| copy(&it, &facts)).unwrap_or_default();
    launch.instance_type = Some(type_name.into());
    if let Some(spot) = spot {
        (launch.spot, group.mixed_instances_policy) = (spot, None);
    }
    if let Some(policy) = &mut group.mixed_instances_policy {
        policy.overrides = vec![Override {
            instance_type: Some(type_name.into()),
            ..Override::default()
        }];
    }
    let groups = &mut scenario.aws.groups;
    let market = if launch.spot { "-spot" } else { "" };
    let name = name.unwrap_or_else(|| format!("added-{}{market}", type_name.replace('.', "-")));
    if groups.contains_key(&name) {
        return Err(format!(
            "there is a group {name} already; give this one another with name=NAME"
        ));
    }
    group.max = max.unwrap_or(group.max.max(LEAST_MAX));
    group.launch_template = Some(launch.into());
    if plimsoll_flags::pairs(&scenario.flags)
        .0
        .iter()
        .any(|(flag, _)| *flag == "nodes")
    {
        scenario
            .flags
            .push(format!("--nodes=0:{}:{name}", group.max));
    }
    groups.insert(name, group);
    Ok(())
}

/// The model's zones, labels, taints, disks and market.
fn copy(model: &Model<'_>, facts: &InstanceTypeSpec) -> (GroupSpec, LaunchSpec) {
    let is_of_model = |key: &str| match key.strip_prefix(TAG).and_then(|it| it.split_once('/')) {
        Some(("resources", name)) => name != keys::EPHEMERAL_STORAGE,
        Some(("label", name)) => OF_TYPE.contains(&name),
        _ => ["plimsoll.io/hourly-price", "eks:nodegroup-name"].contains(&key),
    };
    let mut tags = model.group.tags.clone();
    tags.retain(|key, _| !is_of_model(key));
    let same_image = model.facts.architecture == facts.architecture;
    let managed = |it: ManagedNodeGroup| ManagedNodeGroup {
        name: None,
        ami_type: it.ami_type.filter(|_| same_image),
        ..it
    };
    let group = GroupSpec {
        max: model.group.max,
        zones: model.group.zones.clone(),
        tags,
        mixed_instances_policy: model.group.mixed_instances_policy.clone(),
        suspended_processes: (model.group.suspended_processes.iter().copied())
            .filter(|it| *it == Process::AzRebalance)
            .collect(),
        managed_node_group: model.group.managed_node_group.clone().map(managed),
        ..GroupSpec::default()
    };
    let launch = LaunchSpec {
        instance_requirements: None,
        image: model.launch.image.clone().filter(|_| same_image),
        node: model.node(),
        ..model.launch.clone()
    };
    (group, launch)
}
