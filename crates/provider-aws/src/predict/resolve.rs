//! Follows a group's references to the machines that it may launch.

use std::{borrow::Cow, collections::BTreeSet};

use plimsoll_model::Source;

use super::price_protection::PriceProtection;
use crate::{
    catalog::{Catalog, Found, Lookup},
    record::*,
    user_data::{Boot, System},
};

/// What an instance is launched from, but for its type.
#[derive(Clone, Copy, Debug)]
pub struct Base<'a> {
    pub reference: Option<&'a ConfigRef>,
    pub config: Option<&'a LaunchConfig>,
    pub image_id: Option<&'a str>,
    pub image: Option<&'a Image>,
    pub node_group: Option<&'a NodeGroup>,
}

#[derive(Debug)]
pub struct Candidate<'a> {
    pub base: Base<'a>,
    pub type_name: Cow<'a, str>,
    pub weight: Option<u32>,
}

#[derive(Debug)]
pub struct Resolved<'a> {
    /// Without any override.
    pub base: Base<'a>,
    pub candidates: Vec<Candidate<'a>>,
    /// Every reference that could be followed so far, whether or not the catalog has it.
    pub needs: BTreeSet<Lookup>,
}

impl<'a> Resolved<'a> {
    pub fn new(asg: &'a Asg, catalog: &'a Catalog) -> Self {
        let launch_settings = &asg.launch_settings;
        let base = Base::new(launch_settings, None, catalog);
        let needs = launch_settings
            .configs()
            .cloned()
            .map(Lookup::Config)
            .chain(launch_settings.node_group().map(Lookup::NodeGroup));
        let mut resolved = Self {
            base,
            candidates: Vec::new(),
            needs: needs.collect(),
        };
        for entry in &launch_settings.overrides {
            let names = entry.instance_type.as_deref();
            resolved.add(
                Base::new(launch_settings, Some(entry), catalog),
                names,
                entry.requirements.as_ref(),
                entry.weight,
                asg,
                catalog,
            );
        }
        if launch_settings.overrides.is_empty() {
            let requirements = base.config.and_then(|config| config.requirements.as_ref());
            resolved.add(
                base,
                base.listed_types(asg),
                requirements,
                None,
                asg,
                catalog,
            );
        }
        resolved
    }

    fn add(
        &mut self,
        base: Base<'a>,
        names: impl IntoIterator<Item = &'a str>,
        requirements: Option<&Requirements>,
        weight: Option<u32>,
        asg: &Asg,
        catalog: &'a Catalog,
    ) {
        self.needs
            .extend(base.image_id.map(|id| Lookup::Image(id.into())));
        let mut names: Vec<Cow<str>> = names.into_iter().map(Cow::Borrowed).collect();
        if let Some(wanted) = requirements {
            let lookup = Lookup::Matches(wanted.clone(), base.architecture());
            names = match catalog.get(&lookup) {
                Some(Found::Matches(names)) => names.iter().map(Cow::from).collect(),
                _ => wanted
                    .built_in_matches(base.architecture())
                    .into_iter()
                    .map(|kind| kind.name.into())
                    .collect(),
            };
            self.needs.insert(lookup);
            let known: Vec<_> = (names.iter())
                .filter_map(|name| InstanceType::built_in(name))
                .collect();
            let is_spot = base.config.is_some_and(|config| config.spot);
            if let Some(protection) =
                PriceProtection::new(wanted, &known, &asg.launch_settings, is_spot)
            {
                // Prices differ by region and by day, and an instance shows what AWS does launch.
                let running = running_types(asg);
                let too_expensive: BTreeSet<_> = (known.iter())
                    .filter(|kind| !protection.admits(kind))
                    .map(|kind| kind.name.as_str())
                    .collect();
                names.retain(|name| {
                    !too_expensive.contains(name.as_ref()) || running.contains(name.as_ref())
                });
            }
        }
        for type_name in names {
            if self.needs.insert(Lookup::Type(type_name.to_string())) {
                self.candidates.push(Candidate {
                    base,
                    type_name,
                    weight,
                });
            }
        }
    }
}

impl<'a> Base<'a> {
    fn new(
        launch_settings: &'a LaunchSettings,
        entry: Option<&'a Override>,
        catalog: &'a Catalog,
    ) -> Self {
        let reference = entry
            .and_then(|entry| entry.config.as_ref())
            .or(launch_settings.config.as_ref());
        let config = reference.and_then(|reference| catalog.config(reference));
        let named = entry
            .and_then(|entry| entry.image.as_deref())
            .or(config.and_then(|config| config.image.as_deref()));
        let image_id = named.filter(|image| !is_alias(image));
        let node_group = launch_settings
            .node_group()
            .and_then(|group| catalog.node_group(&group));
        Self {
            reference,
            config,
            image_id,
            image: image_id.and_then(|id| catalog.image(id)),
            node_group,
        }
    }

    /// The template's type or, where that cannot be read, the next best evidence.
    fn listed_types(self, asg: &'a Asg) -> BTreeSet<&'a str> {
        match (
            self.config
                .and_then(|config| config.instance_type.as_deref()),
            self.node_group,
        ) {
            (Some(name), _) => [name].into(),
            (None, Some(group)) if !group.instance_types.is_empty() => {
                group.instance_types.iter().map(String::as_str).collect()
            }
            _ => running_types(asg),
        }
    }

    pub fn boot(self) -> Option<&'a Boot> {
        self.config.map(|config| &config.boot)
    }

    pub fn ami_type(self) -> Option<&'a str> {
        self.node_group
            .filter(|group| group.has_stock_image())
            .map(|group| group.ami_type.as_str())
    }

    fn architecture(self) -> Architecture {
        let managed = self
            .ami_type()
            .is_some_and(|kind| kind.contains("ARM_64"))
            .then_some(Architecture::Arm64);
        self.image
            .and_then(|image| image.architecture)
            .or(managed)
            .unwrap_or_default()
    }

    /// The system that boots, where it is not an ordinary Linux, and how that is known.
    pub fn system(self) -> (Option<System>, Source) {
        let booted = self.boot().and_then(|boot| boot.system);
        match (self.ami_type(), self.image) {
            (Some(kind), _) if kind.starts_with("WINDOWS") => {
                (Some(System::Windows), Source::ManagedGroup)
            }
            (Some(kind), _) => (
                kind.starts_with("BOTTLEROCKET")
                    .then_some(System::Bottlerocket),
                Source::ManagedGroup,
            ),
            (_, Some(image)) if image.windows => (Some(System::Windows), Source::Image),
            (_, Some(image)) => {
                let bottlerocket =
                    image.name.starts_with("bottlerocket") || booted == Some(System::Bottlerocket);
                (bottlerocket.then_some(System::Bottlerocket), Source::Image)
            }
            _ if booted.is_some() => (booted, Source::UserData),
            _ => (None, Source::Assumed),
        }
    }
}

pub fn running_types(asg: &Asg) -> BTreeSet<&str> {
    let active = asg.members.iter().filter(|member| member.state.is_active());
    active
        .filter_map(|member| member.instance_type.as_deref())
        .collect()
}
