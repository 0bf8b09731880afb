//! Predicts a group's next node from what has been read. Nothing here does I/O.

mod defaults;
mod identity;
mod labels;
mod memory;
mod price_protection;
mod resolve;
mod resources;
mod tag_sense;
mod zones;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use plimsoll_model::{GroupOptions, Launch, Machine, Name, Price, Problem, Source, Template, keys};

use self::{
    identity::Identity,
    resolve::{Base, Candidate},
};
pub use self::{
    identity::stable_hash,
    resolve::{Resolved, running_types},
    zones::{EBS_ZONE, ZONE_ID},
};
use crate::{
    catalog::{Catalog, WindowsAddresses},
    prices::{Prices, Reserved},
    record::*,
    tags::Declared,
    user_data::{Bootstrap, Kubelet, KubeletDisk, System},
    warning,
};

/// Types whose memory differs by less are alike, as `c5.large` and `c4.large` are.
const ALIKE_MEMORY_PERCENT: u64 = 10;

#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    pub launch: Arc<Launch>,
    pub identity: Identity,
    pub options: GroupOptions,
    pub problems: Vec<Problem>,
    pub price_sources: BTreeMap<Name, &'static str>,
    pub reserved: Reserved,
    pub disk_unknown: bool,
}

/// All that is known of one machine.
struct MachineInputs<'a> {
    launch_settings: &'a LaunchSettings,
    base: Base<'a>,
    kind: &'a InstanceType,
    bootstrap: Option<Bootstrap>,
    kubelet: &'a Kubelet,
    declared: &'a Declared,
    /// The managed node group's own tags, of which only resources count.
    managed_tags: &'a Declared,
    windows_addresses: WindowsAddresses,
    prices: &'a Prices,
}

impl Prediction {
    pub fn new(asg: &Asg, catalog: &Catalog) -> Self {
        let launch_settings = &asg.launch_settings;
        let resolved = Resolved::new(asg, catalog);
        let mut declared = Declared::read(&launch_settings.tags);
        let managed_tags = resolved
            .base
            .node_group
            .map(|group| Declared::read(&group.tags))
            .unwrap_or_default();
        let mut problems: BTreeSet<_> = zones::drop_false_tags(&mut declared, launch_settings)
            .into_iter()
            .collect();
        let (mut machines, mut kinds, no_settings) = (Vec::new(), Vec::new(), Kubelet::default());
        let (mut price_sources, mut reserved) = (BTreeMap::new(), Reserved::default());
        for candidate in &resolved.candidates {
            let bootstrap = defaults::bootstrap(candidate.base, launch_settings);
            problems.extend(config_problems(candidate.base, bootstrap));
            let Some(kind) = catalog.instance_type(&candidate.type_name) else {
                problems.insert(unknown_type(&candidate.type_name));
                continue;
            };
            let inputs = MachineInputs {
                launch_settings,
                base: candidate.base,
                kind: &kind,
                bootstrap,
                kubelet: candidate
                    .base
                    .boot()
                    .map_or(&no_settings, |boot| &boot.kubelet),
                declared: &declared,
                managed_tags: &managed_tags,
                windows_addresses: catalog.windows_addresses(),
                prices: catalog.prices(),
            };
            let (machine, source) = inputs.machine(candidate);
            price_sources.extend(source.map(|source| (machine.machine_type.clone(), source)));
            // With several types, AWS need not pick the one that is reserved.
            if resolved.candidates.len() == 1
                && inputs.on_demand_percent() == 100
                && inputs.system().0 != Some(System::Windows)
            {
                reserved = catalog
                    .prices()
                    .reserved(&kind.name, &launch_settings.zones);
            }
            machines.push(machine);
            kinds.push(kind.into_owned());
        }
        problems.extend(unlike_types(&kinds, &machines));
        problems.extend(tag_sense::problems(&declared, &kinds));
        problems.extend(declared.problems.into_iter().chain(managed_tags.problems));
        let identity = Identity::new(&resolved);
        let launch = Launch {
            id: identity.id.clone(),
            machines,
            zones: zones::zones(launch_settings, catalog),
        };
        Self {
            launch: Arc::new(launch),
            identity,
            options: declared.options,
            problems: problems.into_iter().collect(),
            price_sources,
            reserved,
            disk_unknown: (resolved.candidates.iter().filter_map(|it| it.base.boot()))
                .any(|boot| boot.kubelet_disk == KubeletDisk::Unknown),
        }
    }

    /// For while a read that could change everything is still being retried.
    pub fn withheld(mut self) -> Self {
        Arc::make_mut(&mut self.launch).machines.clear();
        self
    }

    /// The prices of the types that the group still runs and no longer launches.
    pub fn former_prices(&self, asg: &Asg, catalog: &Catalog) -> BTreeMap<Name, Price> {
        let (settings, machines) = (&asg.launch_settings, &self.launch.machines);
        let running = asg
            .members
            .iter()
            .filter_map(|it| it.instance_type.as_deref());
        let former: BTreeSet<_> = running
            .filter(|name| machines.iter().all(|it| it.machine_type != *name))
            .collect();
        let priced = |name: &str| {
            let kind = catalog.instance_type(name)?;
            let on_demand = on_demand_percent(Resolved::new(asg, catalog).base, settings);
            let (price, _) = catalog.prices().of(&kind, &settings.zones, on_demand)?;
            Some((name.into(), price))
        };
        former.into_iter().filter_map(priced).collect()
    }

    /// How many of the group's units an instance fills.
    pub fn weight_of(&self, member: &Member, unit: CapacityUnit, catalog: &Catalog) -> u32 {
        let by_type = || {
            let name = member.instance_type.as_deref()?;
            let listed = self
                .launch
                .machines
                .iter()
                .find(|machine| machine.machine_type == name);
            listed.map(|machine| machine.weight).or_else(|| match unit {
                CapacityUnit::Units => None,
                _ => Some(natural_weight(catalog.instance_type(name)?.as_ref(), unit)),
            })
        };
        member.weight.or_else(by_type).unwrap_or(1)
    }
}

fn natural_weight(kind: &InstanceType, unit: CapacityUnit) -> u32 {
    match unit {
        CapacityUnit::Units => 1,
        CapacityUnit::Vcpu => kind.vcpus.max(1),
        CapacityUnit::MemoryMib => kind.memory_mib.max(1),
    }
}

fn on_demand_percent(base: Base<'_>, settings: &LaunchSettings) -> u64 {
    let managed_spot =
        (base.node_group).is_some_and(|group| group.capacity_type.as_deref() == Some("SPOT"));
    match settings.distribution {
        _ if managed_spot || base.config.is_some_and(|config| config.spot) => 0,
        Some(split) => split.on_demand_percent.min(100).into(),
        None => 100,
    }
}

impl MachineInputs<'_> {
    /// With the source of its price.
    fn machine(&self, candidate: &Candidate<'_>) -> (Machine, Option<&'static str>) {
        let weight = candidate
            .weight
            .unwrap_or(natural_weight(self.kind, self.launch_settings.unit));
        let tagged = self
            .declared
            .price
            .map(|Price(each)| Price(each.saturating_mul(weight.into())));
        let zones = &self.launch_settings.zones;
        let (price, source) = (tagged.map(|price| (price, "the tag plimsoll.io/hourly-price")))
            .or_else(|| self.prices.of(self.kind, zones, self.on_demand_percent()))
            .unzip();
        let machine = Machine {
            machine_type: self.kind.name.as_str().into(),
            weight,
            price,
            template: Template {
                labels: self.labels(),
                taints: self.taints(),
                ..self.resources()
            },
        };
        (machine, source)
    }

    fn on_demand_percent(&self) -> u64 {
        on_demand_percent(self.base, self.launch_settings)
    }

    /// As the base says, unless only a tag knows that it is Windows.
    fn system(&self) -> (Option<System>, Source) {
        let tagged = [keys::OS, keys::BETA_OS]
            .iter()
            .find_map(|key| self.declared.labels.get(*key));
        match self.base.system() {
            (_, source) if source < Source::Tag && tagged.is_some_and(|os| os == "windows") => {
                (Some(System::Windows), Source::Tag)
            }
            known => known,
        }
    }
}

fn config_problems(base: Base<'_>, bootstrap: Option<Bootstrap>) -> Vec<Problem> {
    let Some(config) = base.config else {
        return Vec::new();
    };
    let boot = &config.boot;
    let joins_unseen =
        boot.runs_commands && boot.bootstrap.is_none() && bootstrap != Some(Bootstrap::Eks);
    let unseen = joins_unseen.then(|| {
        "nothing in it is known to start the kubelet, so the kubelet's own defaults are assumed"
            .into()
    });
    let unread = boot
        .unread
        .iter()
        .map(ToString::to_string)
        .chain(unseen)
        .map(|why| {
            warning(
                "unreadable-user-data",
                format!(
                    "the user data of {} is not fully understood: {why}",
                    config.identity
                ),
                "declare what pods select on with node-template tags; real nodes teach the rest",
            )
        });
    let alias = (config.aliased && base.image_id.is_none()).then(|| {
        warning(
            "unresolved-image",
            format!(
                "{} names its image by an SSM parameter that could not be resolved",
                config.identity
            ),
            "allow ssm:GetParameters on that parameter",
        )
    });
    unread.chain(alias).collect()
}

fn unknown_type(name: &str) -> Problem {
    warning(
        "unknown-instance-type",
        format!("instance type {name} is not in the built-in table, and EC2 has not described it"),
        "check its name, allow ec2:DescribeInstanceTypes, and leave --aws-use-static-instance-list off",
    )
}

/// Weights say that a difference in size is meant.
fn unlike_types(kinds: &[InstanceType], machines: &[Machine]) -> Option<Problem> {
    let weighted = machines
        .iter()
        .any(|machine| machine.weight != machines[0].weight);
    let first = kinds.first()?;
    let differs = |other: &&InstanceType| {
        let memory = u64::from(first.memory_mib.abs_diff(other.memory_mib)) * 100
            > u64::from(first.memory_mib) * ALIKE_MEMORY_PERCENT;
        first.architecture != other.architecture
            || (!weighted && (memory || first.vcpus != other.vcpus || first.gpus != other.gpus))
    };
    let other = kinds.iter().find(differs)?;
    Some(warning(
        "unlike-types",
        format!(
            "it may launch {} or {}, so only what both offer can be counted on",
            first.name, other.name
        ),
        "keep types of one size and architecture in a group",
    ))
}
