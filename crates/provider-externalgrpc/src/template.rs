//! The next node, from the Node that the server gives as a group's template.

use std::collections::BTreeMap;

use plimsoll_model::{
    Effect, Fact, Facts, Launch, Price, Quantity, Source, Taint, Template, Time, keys,
};
use plimsoll_provider::launch;

use crate::{
    Node, excerpt,
    messages::{self, KubeNode, NodePriceRequest, Seconds},
};

/// With no machine, so that only real nodes can teach.
pub(crate) fn unknown() -> Launch {
    launch::uniform("unknown".into(), Template::default(), None)
}

/// Fails with the first thing in it that Kubernetes would not accept.
pub(crate) fn launch(node: &KubeNode, price: Option<Price>) -> Result<Launch, String> {
    let mut template = Template {
        capacity: resources(&node.status.capacity)?,
        allocatable: resources(&node.status.allocatable)?,
        ..Template::default()
    };
    // Servers make up a new name for each answer.
    let name = &node.metadata.name;
    let is_own =
        |key: &str, value: &str| key == keys::HOSTNAME || (value == name && key.ends_with("name"));
    for (key, value) in (node.metadata.labels.iter()).filter(|(key, value)| !is_own(key, value)) {
        (template.labels).offer(key.as_str(), value.as_str().into(), Source::Group);
    }
    for messages::Taint { key, value, effect } in &node.spec.taints {
        let bad = || excerpt(&format!("the taint {key} has the effect {effect:?}"));
        template.taints.push(Fact {
            value: Taint::new(key, value, Effect::parse(effect).ok_or_else(bad)?),
            source: Source::Group,
        });
    }
    Ok(launch::uniform(
        launch::fingerprint(&identity(&template)),
        template,
        price,
    ))
}

fn resources(given: &BTreeMap<String, messages::Quantity>) -> Result<Facts<Quantity>, String> {
    let mut facts = Facts::default();
    for (name, messages::Quantity { text }) in given {
        match text.parse::<Quantity>() {
            Ok(amount) if amount.is_zero() => {}
            Ok(amount) if amount > Quantity::ZERO => {
                facts.offer(name.as_str(), amount, Source::MachineType)
            }
            _ => {
                return Err(excerpt(&format!(
                    "{name} is {text:?}, which is no quantity"
                )));
            }
        }
    }
    Ok(facts)
}

/// Without the zone, as a group of several may give any.
fn identity(template: &Template) -> String {
    let labels = (template
        .labels
        .values()
        .filter(|(key, _)| !key.contains("zone")))
    .map(|(key, value)| format!("{key}={value},"));
    let capacity =
        (template.capacity.values()).map(|(name, amount)| format!("{name}={},", amount.millis()));
    let taints = template.taints.iter().map(|it| format!("{},", it.value));
    labels.chain(capacity).chain(taints).collect()
}

/// Asks what the next hour costs.
pub(crate) fn price_request(node: &KubeNode, now: Time) -> NodePriceRequest {
    let [start, end] = [0, 3600].map(|later| Seconds {
        seconds: now.unix_seconds() + later,
        nanos: 0,
    });
    NodePriceRequest {
        node: Node {
            provider_id: node.spec.provider_id.clone(),
            name: node.metadata.name.clone(),
            labels: node.metadata.labels.clone(),
            annotations: node.metadata.annotations.clone(),
        },
        old_start: start,
        old_end: end,
        start,
        end,
    }
}

/// Servers that know no prices often answer zero. The upper bound keeps sums from overflowing.
pub(crate) fn price(hourly: f64) -> Option<Price> {
    (hourly > 0.0 && hourly < 1e7).then(|| Price((hourly * 1e6).round() as u64))
}
