//! The tags by which an operator describes a group. A bad one costs only its own fact.

use std::collections::BTreeMap;

use plimsoll_input::nearest;
pub use plimsoll_model::keys::{is_label_key, is_label_value};
use plimsoll_model::{
    BadDisruptionBudget, DisruptionBudget, Effect, GoDuration, GroupOptions, Price, Problem,
    Quantity, Taint,
};

use crate::warning;

const PREFIX: &str = "k8s.io/cluster-autoscaler/node-template/";
const PRICE: &str = "plimsoll.io/hourly-price";
const DISRUPTION_BUDGET: &str = "plimsoll.io/disruption-budget";
const DISRUPTION_WINDOW: &str = "plimsoll.io/disruption-window";
const KINDS: [&str; 4] = ["label", "taint", "resources", "autoscaling-options"];
const OPTIONS: [&str; 7] = [
    "scaledownutilizationthreshold",
    "scaledowngpuutilizationthreshold",
    "scaledownunneededtime",
    "scaledownunreadytime",
    "ignoredaemonsetsutilization",
    "maxnodeprovisiontime",
    "maxnodestartuptime",
];

#[derive(Debug, Default)]
pub struct Declared {
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
    pub resources: BTreeMap<String, Quantity>,
    pub options: GroupOptions,
    /// For one of the group's units.
    pub price: Option<Price>,
    pub problems: Vec<Problem>,
}

impl Declared {
    pub fn read(tags: &BTreeMap<String, String>) -> Self {
        let mut declared = Self::default();
        for (key, value) in tags {
            match declared.take(key, value) {
                Ok(true) => {}
                Ok(false) => declared.problems.extend(meant(key).map(|meant| {
                    warning(
                        "misspelt-tag",
                        format!("tag {key:?} has no effect"),
                        format!("rename it to {meant}"),
                    )
                })),
                Err(expected) => declared.problems.push(warning(
                    "malformed-tag",
                    format!("tag {key} with value {value:?} is ignored"),
                    format!("give it {expected}"),
                )),
            }
        }
        declared
            .problems
            .extend(disruption_budget(tags).err().map(|(key, error)| {
                warning(
                    "malformed-tag",
                    format!(
                        "in tag {key}, {error}, so no node of the group is replaced voluntarily"
                    ),
                    "correct or remove the tag",
                )
            }));
        declared
    }

    /// Says whether the key is one of ours or, as an error, what it takes.
    fn take(&mut self, key: &str, value: &str) -> Result<bool, &'static str> {
        if [DISRUPTION_BUDGET, DISRUPTION_WINDOW].contains(&key) {
            return Ok(true);
        }
        if crate::devices::take_tag(&mut BTreeMap::new(), key, value)? {
            return Ok(true);
        }
        if key == PRICE {
            let price = value
                .parse()
                .ok()
                .filter(|price| (0.0..1e6).contains(price));
            let price: f64 = price.ok_or("a price such as 0.096")?;
            self.price = Some(Price((price * 1e6).round() as u64));
            return Ok(true);
        }
        match key
            .strip_prefix(PREFIX)
            .and_then(|rest| rest.split_once('/'))
        {
            Some(("label" | "taint" | "resources", name)) if !is_label_key(name) => {
                return Err(
                    "a key that ends in a Kubernetes name, such as pool or example.com/pool",
                );
            }
            Some(("label", _)) if !is_label_value(value) => {
                return Err("a label value: up to 63 letters, digits, '-', '_' and '.'");
            }
            Some(("label", name)) => drop(self.labels.insert(name.into(), value.into())),
            Some(("taint", name)) => {
                let taint = value.split_once(':').and_then(|(value, effect)| {
                    Some(Taint::new(name, value, Effect::parse(effect)?))
                });
                self.taints
                    .push(taint.ok_or("a value such as true:NoSchedule or :NoExecute")?);
            }
            Some(("resources", name)) => {
                let amount = value
                    .parse()
                    .ok()
                    .filter(|amount| *amount >= Quantity::ZERO);
                self.resources.insert(
                    name.into(),
                    amount.ok_or("a quantity such as 2, 500m or 100Gi")?,
                );
            }
            Some(("autoscaling-options", name)) => return self.take_option(name, value),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn take_option(&mut self, name: &str, value: &str) -> Result<bool, &'static str> {
        let share = || {
            value
                .parse()
                .ok()
                .filter(|share: &f64| share.is_finite() && *share >= 0.0)
                .ok_or("a share such as 0.5")
        };
        let time = || {
            value
                .parse()
                .map(|GoDuration(time)| time)
                .or(Err("a duration such as 90s or 10m"))
        };
        let options = &mut self.options;
        match name {
            "scaledownutilizationthreshold" => options.utilization_threshold = Some(share()?),
            "scaledowngpuutilizationthreshold" => {
                options.gpu_utilization_threshold = Some(share()?)
            }
            "scaledownunneededtime" => options.unneeded_time = Some(time()?),
            "scaledownunreadytime" => options.unready_time = Some(time()?),
            "maxnodeprovisiontime" => {
                // With none, every instance would be ended while it boots.
                let positive = time().ok().filter(|time| time.as_millis() > 0);
                options.max_provision_time =
                    Some(positive.ok_or("a duration above zero, such as 15m")?)
            }
            "maxnodestartuptime" => options.max_startup_time = Some(time()?),
            "ignoredaemonsetsutilization" => {
                options.ignore_daemon_utilization = Some(go_bool(value).ok_or("true or false")?)
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// Fails with the key of the tag that cannot be read.
pub fn disruption_budget(
    tags: &BTreeMap<String, String>,
) -> Result<DisruptionBudget, (&'static str, BadDisruptionBudget)> {
    let mut budget = DisruptionBudget::default();
    let nodes = tags.get(DISRUPTION_BUDGET).map(|text| text.parse());
    budget.nodes = nodes
        .transpose()
        .map_err(|error| (DISRUPTION_BUDGET, error))?;
    let windows = tags
        .get(DISRUPTION_WINDOW)
        .into_iter()
        .flat_map(|text| text.split(';'));
    budget.windows = (windows.map(str::parse).collect::<Result<_, _>>())
        .map_err(|error| (DISRUPTION_WINDOW, error))?;
    Ok(budget)
}

/// The key that an unknown one was probably meant to be.
fn meant(key: &str) -> Option<String> {
    let is_near = |given: &str, known| nearest(given.trim(), [known]).is_some();
    let (domain, rest) = key.split_once('/')?;
    if is_near(domain, "plimsoll.io") {
        let own = [PRICE, DISRUPTION_BUDGET, DISRUPTION_WINDOW];
        let names = own.iter().filter_map(|tag| tag.rsplit('/').next());
        return nearest(rest.trim(), names).map(|name| format!("plimsoll.io/{name}"));
    }
    let (program, rest) = rest.split_once('/')?;
    if !is_near(program, "cluster-autoscaler")
        || !(is_near(domain, "k8s.io") || domain == "kubernetes.io")
    {
        return None;
    }
    let (first, after) = rest.split_once('/')?;
    let (kind, name) = match after.split_once('/') {
        _ if KINDS.contains(&first) => (first, after),
        Some(parts) if is_near(first, "node-template") => parts,
        None if first == "node-template" => ("label", after),
        _ => return None,
    };
    Some(match nearest(kind, KINDS) {
        Some(kind @ "autoscaling-options") => match nearest(name.trim(), OPTIONS) {
            Some(option) => format!("{PREFIX}{kind}/{option}"),
            None => format!("{PREFIX}{kind}/ and one of {}", OPTIONS.join(", ")),
        },
        Some(kind) => format!("{PREFIX}{kind}/{name}"),
        // Most often `label` is missing before a key that has a domain.
        None => format!("{PREFIX}label/{after}"),
    })
}

pub fn label_tag(key: &str) -> String {
    format!("{PREFIX}label/{key}")
}

pub fn go_bool(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slips_are_told_from_other_programs_tags() {
        for (key, expected) in [
            ("plimsol.io/hourly_price", PRICE.into()),
            (
                "k8s.io/cluster-autoscaler/node-template/example.com/team",
                label_tag("example.com/team"),
            ),
        ] {
            assert_eq!(meant(key), Some(expected));
        }
        for key in [
            "example.io/hourly-price",
            "kubernetes.io/cluster/prod",
            "k8s.io/cluster-autoscaler/enabled",
        ] {
            assert_eq!(meant(key), None, "{key}");
        }
    }
}
