//! The kubelet's settings that shape a node.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_model::{Effect, Quantity, Taint};

use super::Unread;
use crate::tags::{is_label_key, is_label_value};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Kubelet {
    pub labels: BTreeMap<String, String>,
    pub taints: BTreeSet<Taint>,
    pub max_pods: Option<u32>,
    pub kube_reserved: BTreeMap<String, Quantity>,
    pub system_reserved: BTreeMap<String, Quantity>,
    /// Hard eviction thresholds, by the resource that they hold back.
    pub eviction: BTreeMap<&'static str, Threshold>,
    pub(super) unread: BTreeSet<Unread>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Threshold {
    Amount(Quantity),
    /// In the kubelet's own precision.
    Share(f32),
}

impl Threshold {
    pub fn of(self, capacity: Quantity) -> Quantity {
        match self {
            Self::Amount(amount) => amount,
            Self::Share(share) => {
                Quantity::from_units((capacity.units() as f64 * f64::from(share)) as i64)
            }
        }
    }
}

/// A kubelet flag that holds a list of entries.
#[derive(Clone, Copy, Debug)]
pub(super) enum Setting {
    Labels,
    Taints,
    KubeReserved,
    SystemReserved,
    Eviction,
}

impl Setting {
    pub(super) const ALL: [Self; 5] = [
        Self::Labels,
        Self::Taints,
        Self::KubeReserved,
        Self::SystemReserved,
        Self::Eviction,
    ];

    pub(super) fn flag(self) -> &'static str {
        match self {
            Self::Labels => "node-labels",
            Self::Taints => "register-with-taints",
            Self::KubeReserved => "kube-reserved",
            Self::SystemReserved => "system-reserved",
            Self::Eviction => "eviction-hard",
        }
    }
}

impl Kubelet {
    pub(super) fn extend(&mut self, stronger: Self) {
        self.labels.extend(stronger.labels);
        if !stronger.taints.is_empty() {
            self.taints = stronger.taints;
        }
        self.max_pods = stronger.max_pods.or(self.max_pods);
        self.kube_reserved.extend(stronger.kube_reserved);
        self.system_reserved.extend(stronger.system_reserved);
        self.eviction.extend(stronger.eviction);
        self.unread.extend(stronger.unread);
    }

    pub(super) fn set_max_pods(&mut self, text: &str) {
        match text.parse() {
            Ok(limit) => self.max_pods = Some(limit),
            Err(_) => drop(self.unread.insert(Unread::Setting("max-pods"))),
        }
    }

    /// Takes a flag's value, such as `a=b,c=d`.
    pub(super) fn set_list(&mut self, setting: Setting, list: &str) {
        for entry in list.split(',').filter(|entry| !entry.is_empty()) {
            match (setting, entry.split_once(['=', '<'])) {
                (_, Some((key, value))) => self.set(setting, key, value),
                (Setting::Taints, None) => {
                    let (key, effect) = entry.split_at(entry.find(':').unwrap_or(0));
                    self.set(setting, key, effect);
                }
                (_, None) => self.set(setting, "", ""),
            }
        }
    }

    /// A taint's value is `VALUE:EFFECT`.
    pub(super) fn set(&mut self, setting: Setting, key: &str, value: &str) {
        if self.try_set(setting, key, value).is_none() {
            self.unread.insert(Unread::Setting(setting.flag()));
        }
    }

    fn try_set(&mut self, setting: Setting, key: &str, value: &str) -> Option<()> {
        let key = Some(key).filter(|key| is_label_key(key))?;
        let amount = || {
            value
                .parse()
                .ok()
                .filter(|amount| *amount >= Quantity::ZERO)
        };
        match setting {
            Setting::Labels => drop(
                self.labels
                    .insert(key.into(), is_label_value(value).then(|| value.into())?),
            ),
            Setting::Taints => {
                let (value, effect) = value
                    .split_once(':')
                    .filter(|(value, _)| is_label_value(value))?;
                self.taints
                    .insert(Taint::new(key, value, Effect::parse(effect)?));
            }
            Setting::KubeReserved => drop(self.kube_reserved.insert(key.into(), amount()?)),
            Setting::SystemReserved => drop(self.system_reserved.insert(key.into(), amount()?)),
            Setting::Eviction => {
                let resource = match key {
                    "memory.available" => plimsoll_model::keys::MEMORY,
                    "nodefs.available" => plimsoll_model::keys::EPHEMERAL_STORAGE,
                    _ => return Some(()),
                };
                let threshold = match value.strip_suffix('%') {
                    // The kubelet takes 100% to switch the threshold off.
                    Some("100") => Threshold::Share(0.0),
                    Some(percent) => Threshold::Share(
                        percent
                            .parse::<f32>()
                            .ok()
                            .filter(|p| (0.0..100.0).contains(p))?
                            / 100.0,
                    ),
                    None => Threshold::Amount(amount()?),
                };
                self.eviction.insert(resource, threshold);
            }
        }
        Some(())
    }
}
