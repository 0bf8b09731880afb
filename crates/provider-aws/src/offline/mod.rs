//! Groups from saved output of the AWS CLI, predicted as live ones are.

mod json;
mod provider;

use std::{collections::BTreeMap, sync::Arc};

use plimsoll_model::{Group, InstanceState, Problem, Time};
use serde_json::Value;

pub use self::provider::OfflineProvider;
use crate::{
    Options,
    catalog::{Catalog, Found, History, Lookup, WindowsAddresses},
    describe,
    predict::{Prediction, Resolved},
    record::*,
    warning,
};

/// The output of any number of `describe-*` commands, in any order.
#[derive(Debug, Default)]
pub struct Dump {
    groups: BTreeMap<String, Asg>,
    /// With whether each is its template's default version.
    configs: Vec<(LaunchConfig, bool)>,
    activities: BTreeMap<String, Vec<Activity>>,
    warm: BTreeMap<String, Vec<Member>>,
    found: BTreeMap<Lookup, Found>,
    windows_addresses: WindowsAddresses,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DumpError {
    #[error(
        "this is not the output of describe-auto-scaling-groups, -auto-scaling-instances, -scaling-activities, \
         -instance-refreshes, -launch-configurations, -launch-template-versions, -images, -instance-types or -nodegroup"
    )]
    Unrecognised,
    #[error("{list}[{index}]: it needs {needs}")]
    Incomplete {
        list: &'static str,
        index: usize,
        needs: &'static str,
    },
}

type Take = fn(&mut Dump, &Value) -> Option<()>;

/// Each list's key, how to take one item of it, and the fields that an item must have.
const LISTS: [(&str, Take, &str); 9] = [
    (
        "AutoScalingGroups",
        Dump::take_group,
        "AutoScalingGroupName, an InstanceId for each instance, and MinSize, MaxSize and DesiredCapacity as numbers",
    ),
    (
        "AutoScalingInstances",
        Dump::take_instance,
        "AutoScalingGroupName and InstanceId",
    ),
    (
        "Activities",
        Dump::take_activity,
        "AutoScalingGroupName and a StartTime",
    ),
    (
        "InstanceRefreshes",
        Dump::take_refresh,
        "AutoScalingGroupName and Status",
    ),
    (
        "LaunchConfigurations",
        Dump::take_config,
        "LaunchConfigurationName",
    ),
    (
        "LaunchTemplateVersions",
        Dump::take_config,
        "LaunchTemplateId or LaunchTemplateName",
    ),
    ("Images", Dump::take_image, "ImageId"),
    (
        "InstanceTypes",
        Dump::take_type,
        "InstanceType, ProcessorInfo, VCpuInfo, MemoryInfo and NetworkInfo",
    ),
    (
        "nodegroup",
        Dump::take_node_group,
        "clusterName and nodegroupName",
    ),
];

impl Dump {
    /// Takes one command's JSON. Its user data is read and not kept.
    pub fn add(&mut self, output: &Value) -> Result<(), DumpError> {
        let mut result = Err(DumpError::Unrecognised);
        for (list, take, needs) in LISTS {
            let Some(value) = output.get(list) else {
                continue;
            };
            let items = value
                .as_array()
                .map_or(std::slice::from_ref(value), Vec::as_slice);
            for (index, item) in items.iter().enumerate() {
                if let Some(needs) = json::misshapen(item) {
                    return Err(DumpError::Incomplete { list, index, needs });
                }
                take(self, item).ok_or(DumpError::Incomplete { list, index, needs })?;
            }
            result = Ok(());
        }
        result
    }

    /// The groups that `options` select, sorted by id; all of them if it names and discovers none.
    pub fn groups(&self, options: &Options, now: Time) -> Vec<Arc<Group>> {
        let catalog = self.catalog();
        let takes_all = options.named.is_empty() && options.discovery.is_empty();
        let selected = |asg: &&Asg| {
            takes_all
                || options.named(&asg.name).is_some()
                || options.discovers(&asg.launch_settings.tags)
        };
        let present = self.groups.values().filter(selected).map(|asg| {
            let mut group = describe::group(
                asg,
                &Prediction::new(asg, &catalog),
                &catalog,
                options.named(&asg.name),
                now,
            );
            let needs = Resolved::new(asg, &catalog).needs;
            group.problems.extend(
                needs
                    .iter()
                    .filter(|lookup| catalog.get(lookup).is_none())
                    .filter_map(not_dumped),
            );
            group
        });
        let absent = options
            .named
            .iter()
            .filter(|named| !self.groups.contains_key(&named.name));
        let absent = absent.map(|named| {
            describe::missing(
                &named.name,
                Prediction::new(&Asg::default(), &catalog).launch,
            )
        });
        let mut groups: Vec<_> = present.chain(absent).map(Arc::new).collect();
        groups.sort_by(|a, b| a.id.cmp(&b.id));
        groups
    }

    fn catalog(&self) -> Catalog {
        let mut catalog = Catalog::default();
        catalog.set_windows_addresses(self.windows_addresses);
        self.found
            .iter()
            .for_each(|(lookup, found)| catalog.insert(lookup.clone(), found.clone()));
        for (name, activities) in &self.activities {
            catalog.insert(
                Lookup::Activities(name.clone()),
                Found::History(History::of(activities)),
            );
        }
        for (name, pool) in &self.warm {
            catalog.insert(
                Lookup::WarmPool(name.clone()),
                Found::WarmPool(pool.clone()),
            );
        }
        for asg in self.groups.values() {
            catalog.learn_zone_ids(asg);
            for wanted in asg.launch_settings.configs() {
                if let Some(config) = self.config(wanted) {
                    catalog.insert(
                        Lookup::Config(wanted.clone()),
                        Found::Config(Box::new(config.clone())),
                    );
                }
            }
        }
        catalog
    }

    /// `$Latest` is the highest version in the dump.
    fn config(&self, wanted: &ConfigRef) -> Option<&LaunchConfig> {
        let fitting = self.configs.iter().filter_map(|(config, is_default)| {
            match (wanted, &config.identity) {
                (ConfigRef::Template(wanted), ConfigRef::Template(found)) => {
                    let fits = match wanted.version {
                        Version::Latest => true,
                        Version::Default => *is_default,
                        number => number == found.version,
                    };
                    (fits && wanted.same_template(found)).then_some((Some(found.version), config))
                }
                (wanted, found) => (wanted == found).then_some((None, config)),
            }
        });
        fitting
            .max_by_key(|(version, _)| *version)
            .map(|(_, config)| config)
    }

    fn take_group(&mut self, item: &Value) -> Option<()> {
        let asg = json::group(item)?;
        self.groups.insert(asg.name.clone(), asg);
        Some(())
    }

    fn take_instance(&mut self, item: &Value) -> Option<()> {
        let pool = self
            .warm
            .entry(json::text(&item["AutoScalingGroupName"])?)
            .or_default();
        let member = json::member(item)?;
        if member.state == InstanceState::Warm && !pool.contains(&member) {
            pool.push(member);
        }
        Some(())
    }

    fn take_activity(&mut self, item: &Value) -> Option<()> {
        self.activities
            .entry(json::text(&item["AutoScalingGroupName"])?)
            .or_default()
            .push(json::activity(item)?);
        Some(())
    }

    fn take_refresh(&mut self, item: &Value) -> Option<()> {
        let known = self
            .found
            .entry(Lookup::Refresh(json::text(&item["AutoScalingGroupName"])?))
            .or_insert(Found::Refresh(false));
        if is_active_refresh(item["Status"].as_str()?) {
            *known = Found::Refresh(true);
        }
        Some(())
    }

    fn take_config(&mut self, item: &Value) -> Option<()> {
        self.configs
            .push((json::launch_config(item)?, item["DefaultVersion"] == true));
        Some(())
    }

    fn take_image(&mut self, item: &Value) -> Option<()> {
        let (id, image) = json::image(item)?;
        self.found.insert(Lookup::Image(id), Found::Image(image));
        Some(())
    }

    fn take_type(&mut self, item: &Value) -> Option<()> {
        let kind = json::instance_type(item)?;
        self.found
            .insert(Lookup::Type(kind.name.clone()), Found::Type(kind));
        Some(())
    }

    fn take_node_group(&mut self, item: &Value) -> Option<()> {
        let (name, group) = json::node_group(item)?;
        self.found
            .insert(Lookup::NodeGroup(name), Found::NodeGroup(Box::new(group)));
        Some(())
    }
}

/// The built-in table stands in for instance types.
fn not_dumped(lookup: &Lookup) -> Option<Problem> {
    let command = match lookup {
        Lookup::Config(ConfigRef::Template(TemplateRef { id: Some(id), .. })) => {
            format!("ec2 describe-launch-template-versions --launch-template-id {id}")
        }
        Lookup::Config(ConfigRef::Template(TemplateRef { name, .. })) => format!(
            "ec2 describe-launch-template-versions --launch-template-name {}",
            name.as_ref()?
        ),
        Lookup::Config(ConfigRef::Legacy(name)) => format!(
            "autoscaling describe-launch-configurations --launch-configuration-names {name}"
        ),
        Lookup::NodeGroup(NodeGroupRef { cluster, name }) => {
            format!("eks describe-nodegroup --cluster-name {cluster} --nodegroup-name {name}")
        }
        Lookup::Image(id) => format!("ec2 describe-images --image-ids {id}"),
        _ => return None,
    };
    Some(warning(
        "not-in-dump",
        format!("{lookup} is not in the files, so the prediction is weaker"),
        format!("add the output of: aws {command}"),
    ))
}
