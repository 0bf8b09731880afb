//! What nodes of another machine type, or of an earlier launch configuration, suggest of the next.

use plimsoll_model::{Fact, Machine, Name, Quantity, Source, Template, keys};

use super::{
    TemplateNode,
    build::Evidence,
    learned::{Lessons, is_device},
};

/// More than a prediction is ever off by, so the image or an add-on must be the cause.
const FAR_MORE: f64 = 1.25;

fn is_far_more(resource: &Name, real: Quantity, predicted: Quantity) -> bool {
    resource != keys::CPU && resource != keys::MEMORY && real.share_of(predicted) >= FAR_MORE
}

/// Where real nodes have far more than predicted, as with time-sliced GPUs or prefix delegation.
pub(super) struct Gain {
    resource: Name,
    real: Quantity,
    predicted: Quantity,
}

/// A group's machine types share their image and its settings, and a fallback type may never boot.
pub(super) fn gains(machines: &[Machine], lessons: &Lessons) -> Vec<Gain> {
    let mut seen = (machines.iter()).filter_map(|it| Some((it, lessons.get(&it.machine_type)?)));
    let Some((machine, learned)) = seen.next() else {
        return Vec::new();
    };
    let gain = |(resource, &real): (&Name, &Quantity)| {
        let predicted = machine.template.allocatable.0.get(resource)?.value;
        is_far_more(resource, real, predicted).then(|| Gain {
            resource: resource.clone(),
            real,
            predicted,
        })
    };
    learned.allocatable.iter().filter_map(gain).collect()
}

impl Gain {
    pub fn apply(&self, template: &mut Template) {
        let Some(fact) = template.allocatable.0.get_mut(&self.resource) else {
            return;
        };
        let value = match keys::is_accelerator(&self.resource) {
            true => fact.value * (self.real.share_of(self.predicted) as i64),
            false if is_device(&self.resource) => return,
            false => fact.value.max(self.real),
        };
        *fact = Fact {
            value,
            source: Source::Cluster,
        };
    }
}

impl Evidence {
    /// See [`GroupTemplates::as_before`](super::GroupTemplates::as_before).
    pub(super) fn as_before(&self, likely: &TemplateNode) -> Option<TemplateNode> {
        let hint = self.earlier.values().next()?;
        let mut before = likely.clone();
        let node = &mut before.node;
        for (resource, amount) in &hint.allocatable {
            let is_known = (self.learned.values()).any(|it| it.allocatable.contains_key(resource));
            if !is_known && is_far_more(resource, *amount, node.allocatable.get(resource)) {
                node.allocatable.set(resource, *amount);
            }
        }
        let taints = (hint.taints.iter().flatten()).filter(|it| !likely.node.taints.contains(it));
        node.taints.extend(taints.cloned());
        (before != *likely).then_some(before)
    }
}
