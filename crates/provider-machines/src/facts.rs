//! Gathers what is declared about a group's next node. What cannot be read becomes a problem.

use std::str::FromStr;

use plimsoll_model::{
    Fact, GoDuration, GroupOptions, Launch, LaunchId, Problem, Quantity, Severity, Source, Taint,
    Template,
};
use plimsoll_provider::launch;
use serde_json::Value;

use crate::json::Object;

#[derive(Default)]
pub(crate) struct Facts {
    pub template: Template,
    pub problems: Vec<Problem>,
}

pub(crate) fn malformed(what: &str, text: &str, expected: &str) -> Problem {
    let text: String = text.chars().take(100).collect();
    Problem {
        severity: Severity::Warning,
        code: "malformed-annotation",
        message: format!("{what} holds {text:?}, which is ignored"),
        fix: format!("write {expected}"),
    }
}

impl Facts {
    pub fn label(&mut self, key: &str, value: &str, source: Source) {
        self.template.labels.offer(key, value.into(), source);
    }

    pub fn resource(&mut self, name: &str, amount: &Value, source: Source) {
        let text = amount
            .as_str()
            .map_or_else(|| amount.to_string(), String::from);
        match text.parse::<Quantity>() {
            Ok(amount) if amount.is_zero() => {}
            Ok(amount) if amount > Quantity::ZERO => {
                self.template.capacity.offer(name, amount, source)
            }
            _ => self.problems.push(malformed(
                &format!("the capacity of {name}"),
                &text,
                "a quantity such as 4 or 16Gi",
            )),
        }
    }

    /// It replaces an earlier one of the same key and effect.
    pub fn taint(&mut self, taint: Taint, source: Source) {
        self.template
            .taints
            .retain(|old| (&old.value.key, old.value.effect) != (&taint.key, taint.effect));
        self.template.taints.push(Fact {
            value: taint,
            source,
        });
    }

    pub fn taint_object(&mut self, taint: &Value, source: Source) {
        match serde_json::from_value(taint.clone()) {
            Ok(taint) => self.taint(taint, source),
            Err(_) => self.problems.push(malformed(
                "a taint",
                &taint.to_string(),
                "a key and an effect",
            )),
        }
    }

    pub fn into_launch(self, id: LaunchId) -> (Launch, Vec<Problem>) {
        (launch::uniform(id, self.template, None), self.problems)
    }
}

pub(crate) fn fingerprint(scalable: &Value, fields: &[&str]) -> LaunchId {
    let values = fields.iter().map(|field| scalable.at(field).to_string());
    launch::fingerprint(&values.collect::<String>())
}

/// Reads a group's overrides from annotations. `key` gives each one's from the flag that it overrides.
pub(crate) fn options(
    scalable: &Value,
    key: impl Fn(&str) -> String,
    problems: &mut Vec<Problem>,
) -> GroupOptions {
    fn read<T: FromStr>(
        scalable: &Value,
        key: &str,
        expected: &str,
        problems: &mut Vec<Problem>,
    ) -> Option<T> {
        let text = scalable.annotation(key).filter(|text| !text.is_empty())?;
        let value = text.to_lowercase().parse().ok();
        problems.extend(
            value
                .is_none()
                .then(|| malformed(&format!("the annotation {key}"), text, expected)),
        );
        value
    }
    let mut time = |flag| {
        read(scalable, &key(flag), "a duration such as 10m", problems)
            .map(|time: GoDuration| time.0)
    };
    let mut times = GroupOptions {
        unneeded_time: time("scale-down-unneeded-time"),
        unready_time: time("scale-down-unready-time"),
        max_provision_time: time("max-node-provision-time"),
        max_startup_time: time("max-node-startup-time"),
        ..GroupOptions::default()
    };
    // With none, every machine would be ended while it boots.
    if (times
        .max_provision_time
        .take_if(|time| time.as_millis() == 0))
    .is_some()
    {
        let key = key("max-node-provision-time");
        problems.push(malformed(
            &format!("the annotation {key}"),
            scalable.annotation(&key).unwrap_or_default(),
            "a duration above zero, such as 15m",
        ));
    }
    let mut share = |flag| {
        read(scalable, &key(flag), "a number such as 0.5", problems)
            .filter(|share: &f64| share.is_finite())
    };
    GroupOptions {
        utilization_threshold: share("scale-down-utilization-threshold"),
        gpu_utilization_threshold: share("scale-down-gpu-utilization-threshold"),
        ..times
    }
}
