//! What each group's configuration declares, and so what Plimsoll can know of its next node.

use std::{collections::BTreeMap, ops::Index, str::FromStr, time::Duration};

use plimsoll_fake_asg::spec::{Account, GroupSpec, LaunchSpec, NodeSpec};
use plimsoll_flags::Config;
use plimsoll_model::{Effect, GoDuration, Name, Pod, Quantity, Taint, Time, keys};

use super::instances::Ledger;
use crate::{Scenario, history::TemplateNode};

const TAG: &str = "k8s.io/cluster-autoscaler/node-template/";

/// Labels that follow from the group's zones and instance types.
const CERTAIN_LABELS: [&str; 3] = [keys::ZONE, keys::ARCH, keys::INSTANCE_TYPE];

/// Without any of these, Plimsoll cannot know a group.
const READS: [&str; 3] = [
    "autoscaling:DescribeAutoScalingGroups",
    "autoscaling:DescribeLaunchConfigurations",
    "ec2:DescribeLaunchTemplateVersions",
];

pub(super) struct Groups {
    account: Account,
    by_name: BTreeMap<String, Declared>,
    unknown: Declared,
}

#[derive(Default)]
pub(super) struct Declared {
    /// `None` if only a read of the group can tell, as discovery is by the scenario's own tags.
    pub discovered: Option<bool>,
    /// The minimum and maximum that `--nodes` gives.
    pub limits: Option<(u32, u32)>,
    pub zones: Vec<String>,
    pub provision_time: Duration,
    pub startup_time: Duration,
    /// In capacity units.
    pub heaviest: u32,
    /// How long after it registers a node may still gain something.
    pub settles_after: Duration,
    /// When its launch template last gained a version.
    pub changed: Option<Time>,
    /// Some of its first instances are of a version that the scenario names.
    began_mixed: bool,
    has_warm_pool: bool,
    /// Its price is not simply that of one instance type.
    pub has_own_price: bool,
    /// Every node that it would launch or would have launched. Plimsoll may still expect any.
    pub all_nodes: Vec<TemplateNode>,
    /// The `node-template` tags, without that prefix, and a managed node group's labels as such.
    tags: BTreeMap<String, String>,
    user_data: String,
    /// What the scenario says of its booted nodes, which no API shows.
    stated: Vec<NodeSpec>,
}

/// How much a pod can justify buying from a group whose real nodes do not fit it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hope {
    /// Its instance types or zones rule the pod out.
    None,
    /// Nothing suggests that it fits, but one node may be tried.
    Trial,
    /// A prediction could say that it fits.
    Predicted,
}

impl Index<&str> for Groups {
    type Output = Declared;

    fn index(&self, name: &str) -> &Declared {
        self.by_name.get(name).unwrap_or(&self.unknown)
    }
}

impl Groups {
    pub fn new(scenario: &Scenario, config: &Config) -> Result<Self, String> {
        let account = Account::new(&scenario.aws).map_err(|error| error.to_string())?;
        let by_name = account.groups.iter().map(|(name, spec)| {
            let mut group = Declared::new(name, spec, scenario, config);
            group.read_launch(spec, &account);
            if READS.iter().any(|action| account.denies(action)) {
                group.discovered = Some(false);
            }
            (name.clone(), group)
        });
        Ok(Self {
            by_name: by_name.collect(),
            account,
            unknown: Declared::default(),
        })
    }

    pub fn account(&self) -> &Account {
        &self.account
    }

    pub fn add_version(&mut self, group: &str, launch: &LaunchSpec, now: Time) {
        if self.account.add_version(group, launch).is_ok()
            && let Some(declared) = self.by_name.get_mut(group)
        {
            declared.changed = Some(now);
            declared.read_launch(&self.account.groups[group], &self.account);
        }
    }

    pub fn add_next_nodes(&mut self, group: &str, nodes: &[TemplateNode]) {
        if let Some(declared) = self.by_name.get_mut(group) {
            declared.all_nodes.extend_from_slice(nodes);
        }
    }
}

impl Declared {
    fn new(name: &str, spec: &GroupSpec, scenario: &Scenario, config: &Config) -> Self {
        let limits = config.cloud.nodes.iter().find_map(|entry| {
            let (min, rest) = entry.split_once(':')?;
            let (max, group) = rest.split_once(':')?;
            (group == name).then_some((min.parse().ok()?, max.parse().ok()?))
        });
        let own_discovery = (scenario.flags.iter()).any(|it| it.contains("auto-discovery"));
        let tags = (spec.tags.iter())
            .filter_map(|(key, value)| Some((key.strip_prefix(TAG)?.into(), value.0.clone())));
        let managed = spec.managed_node_group.iter().flat_map(|it| &it.labels);
        let managed = managed.map(|(key, value)| (format!("label/{key}"), value.0.clone()));
        let mut group = Self {
            discovered: (limits.is_some() || !own_discovery)
                .then(|| limits.is_some() || config.cloud.nodes.is_empty() && spec.discoverable),
            limits,
            zones: spec.zones.clone(),
            has_warm_pool: spec.warm_pool.is_some(),
            began_mixed: (spec.instances.iter()).any(|it| it.launch_template_version.is_some()),
            has_own_price: spec.mixed_instances_policy.is_some()
                || spec.tags.contains_key("plimsoll.io/hourly-price"),
            tags: managed.chain(tags).collect(),
            ..Self::default()
        };
        let health = &config.planner.health;
        let time = |name, flag| {
            let tagged = group.duration(name).filter(|time| !time.is_zero());
            tagged.unwrap_or(flag)
        };
        (group.provision_time, group.startup_time) = (
            time("maxnodeprovisiontime", health.max_provision_time),
            time("maxnodestartuptime", health.max_startup_time),
        );
        group
    }

    fn read_launch(&mut self, spec: &GroupSpec, account: &Account) {
        let offers = account.offers(spec);
        self.heaviest = (offers.iter().map(|it| it.weight)).fold(self.heaviest.max(1), u32::max);
        (self.stated, self.user_data) = Default::default();
        let mut sources: Vec<_> = offers.iter().map(|offer| &offer.source).collect();
        sources.dedup();
        for launch in sources.iter().filter_map(|it| account.launch_spec(it)) {
            self.user_data += launch.user_data.as_deref().unwrap_or_default();
            self.stated.push(launch.node.clone());
            (self.stated).extend(launch.node.by_instance_type.values().cloned());
        }
        let late = self.stated.iter().flat_map(|node| &node.late);
        self.settles_after = late.map(|it| it.after.0).max().unwrap_or_default();
    }

    pub fn may_be_outdated(&self, launched: Time, origin: Time) -> bool {
        self.changed
            .is_some_and(|at| launched <= at || self.has_warm_pool)
            || self.began_mixed && launched <= origin
    }

    /// How long a node may take from its purchase until it is usable.
    pub fn arrival_deadline(&self) -> Duration {
        self.provision_time + self.startup_time
    }

    /// An `autoscaling-options` tag.
    pub fn option<T: FromStr>(&self, name: &str) -> Option<T> {
        let text = self.tags.get(&format!("autoscaling-options/{name}"))?;
        text.parse().ok()
    }

    pub fn duration(&self, name: &str) -> Option<Duration> {
        self.option::<GoDuration>(name).map(|time| time.0)
    }

    fn tagged<'s>(&'s self, kind: &'s str) -> impl Iterator<Item = (&'s str, &'s str)> {
        (self.tags.iter()).filter_map(move |(key, value)| Some((key.strip_prefix(kind)?, &**value)))
    }

    fn has_tag(&self, kind: &str, key: &str) -> bool {
        self.tagged(kind).any(|(it, _)| it == key)
    }

    fn tagged_taints(&self) -> impl Iterator<Item = Taint> {
        self.tagged("taint/").filter_map(|(key, text)| {
            let (value, effect) = text.rsplit_once(':')?;
            Some(Taint::new(key, value, Effect::parse(effect)?))
        })
    }

    fn stated_resources(&self) -> impl Iterator<Item = &String> {
        self.stated.iter().flat_map(|node| {
            let late = node.late.iter().flat_map(|it| it.resources.keys());
            late.chain(node.capacity.keys())
                .chain(node.allocatable.keys())
        })
    }

    /// Whether its nodes' room follows from their instance type and a stock image.
    pub fn has_stock_size(&self) -> bool {
        self.stated_resources().next().is_none() && self.user_data.is_empty()
    }

    pub fn has_tagged_size(&self) -> bool {
        self.tagged("resources/").next().is_some()
    }

    /// Whether its user data may tell of a taint that its real nodes do not have.
    pub fn may_declare_false_taint(&self, real: &TemplateNode) -> bool {
        let told = ["NoSchedule", "NoExecute"].map(|it| self.user_data.matches(it).count());
        told.iter().sum::<usize>() > real.node.taints.len()
    }

    /// A real node as far as it can be known: without what nothing declares and no node has shown,
    /// and with what tags hold against it.
    pub fn knowable(&self, real: &TemplateNode, ledger: &Ledger) -> TemplateNode {
        let mut known = real.clone();
        let node = &mut known.node;
        let is_stated = |key: &str| {
            self.stated.iter().any(|node| {
                node.labels.contains_key(key)
                    || node.late.iter().any(|it| it.labels.contains_key(key))
            })
        };
        let is_known = |(key, value): &(Name, Name)| {
            !is_stated(key)
                || ledger.labels_shown.contains(&(key.clone(), value.clone()))
                || self.user_data.contains("node-labels")
                    && self.user_data.contains(&format!("{key}={value}"))
        };
        let labels = (node.labels.iter()).map(|(key, value)| (key.clone(), value.clone()));
        let tagged = (self.tagged("label/"))
            .filter(|(key, _)| *key != keys::ZONE)
            .map(|(key, value)| (key.into(), value.into()));
        node.labels = labels.filter(is_known).chain(tagged).collect();
        node.taints.extend(self.tagged_taints());
        for name in self.stated_resources() {
            let is_device = name.contains('/') || name.starts_with("hugepages-");
            if is_device && !ledger.has_shown_node && !self.has_tag("resources/", name) {
                node.allocatable.set(&Name::new(name), Quantity::ZERO);
            }
        }
        for (name, amount) in self.tagged("resources/") {
            if let Ok(amount) = amount.parse::<Quantity>() {
                let least = node.allocatable.get(name).min(amount);
                node.allocatable.set(&Name::new(name), least);
            }
        }
        known
    }

    /// Whether a tag promises a label that the pod selects, and that its nodes never get.
    pub fn promises_label_in_vain(&self, pod: &Pod) -> bool {
        pod.spec.node_selector.0.iter().any(|wanted| {
            self.has_tag("label/", &wanted.key)
                && (self.all_nodes.iter()).all(|it| it.node.labels.get(&wanted.key).is_none())
        })
    }

    pub fn hope_for(&self, pod: &Pod, ledger: &Ledger) -> Hope {
        let of_node = |it: &TemplateNode| {
            let (node, requests) = (&it.node, &pod.spec.requests);
            let unmet = |test: &dyn Fn(&str) -> bool| {
                pod.spec.node_selector.0.iter().any(|wanted| {
                    !wanted.matches(&node.labels)
                        && !self.has_tag("label/", &wanted.key)
                        && !self.user_data.contains(wanted.key.as_str())
                        && test(&wanted.key)
                })
            };
            let exceeds = |name: &str| {
                requests.get(name) > node.capacity.get(name)
                    && !self.has_tag("resources/", name)
                    && self.stated_resources().all(|it| it != name)
            };
            // A key with a prefix may be one that a cloud or an add-on is known to set.
            let is_unheard_of =
                |key: &str| !key.contains('/') && ledger.labels_shown.iter().all(|it| it.0 != key);
            if exceeds(keys::CPU) || unmet(&|key| CERTAIN_LABELS.contains(&key)) {
                Hope::None
            } else if exceeds(keys::NVIDIA_GPU) || unmet(&is_unheard_of) {
                Hope::Trial
            } else {
                Hope::Predicted
            }
        };
        let best = self.all_nodes.iter().map(of_node).max();
        best.unwrap_or(Hope::Predicted)
    }
}
