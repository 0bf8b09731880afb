//! How many GPUs of each type the cluster has, against `--gpu-total`.

use plimsoll_model::{Labels, Name, Resources, keys};

use super::{GroupIndex, GroupState, ManagedNode, ManagedNodes};
use crate::{context::Context, member::Phase, settings::GpuLimit};

/// With what is on its way and without what is leaving. Empty unless a limit is set.
#[derive(Clone, Default)]
pub(crate) struct GpuTotals {
    types: Vec<(GpuLimit, u64)>,
    label: &'static str,
    /// For each group, the most that its next node adds.
    next: Vec<Option<Gpus>>,
}

/// So many GPUs of the type at this place in the list.
#[derive(Clone, Copy)]
struct Gpus {
    gpu_type: usize,
    count: u64,
}

impl GpuTotals {
    pub(super) fn of(
        ctx: &Context<'_>,
        groups: &[GroupState<'_>],
        managed: &ManagedNodes<'_>,
    ) -> Self {
        let limits = &ctx.options.gpu_limits;
        let Some(label) = (ctx.conventions.accelerator_label).filter(|_| !limits.is_empty()) else {
            return Self::default();
        };
        let mut totals = Self {
            types: limits.iter().map(|limit| (limit.clone(), 0)).collect(),
            label,
            next: Vec::new(),
        };
        for group in groups {
            let templates = &group.templates;
            let mut machines = templates.zones.iter().flat_map(|zone| &zone.machines);
            let next = machines.find_map(|it| totals.gpus(&it.node.labels, &templates.largest));
            totals.next.push(next);
            let unfilled =
                (group.active()).fold(group.target, |left, it| left.saturating_sub(it.weight));
            let unlaunched =
                (unfilled.saturating_sub(group.failed_units)).div_ceil(templates.weight);
            totals.add(next, unlaunched.into());
            for member in &group.members {
                let instance = member.instance;
                let expected = templates.expected(
                    instance.zone.as_ref(),
                    instance.machine_type.as_ref(),
                    false,
                );
                let expected =
                    expected.and_then(|it| totals.gpus(&it.node.labels, &it.node.capacity));
                // A node lists none before its plugin starts, or if DRA serves them.
                let listed = member
                    .node
                    .and_then(|(_, it)| totals.gpus(&it.labels, &it.capacity));
                let stays = !matches!(member.phase, Phase::Leaving | Phase::Suspended);
                totals.add(listed.or(expected), stays.into());
            }
        }
        for node in (ctx.cluster.nodes.values()).filter(|node| managed.get(&node.name).is_none()) {
            totals.add(totals.gpus(&node.labels, &node.capacity), 1);
        }
        totals
    }

    fn gpus(&self, labels: &Labels, capacity: &Resources) -> Option<Gpus> {
        let name = labels.value(self.label)?;
        let count = (capacity
            .iter()
            .filter(|(resource, _)| keys::is_accelerator(resource) && !resource.contains("/mig-")))
        .map(|(_, amount)| amount.units())
        .min()?;
        Some(Gpus {
            gpu_type: self.types.iter().position(|(it, _)| it.gpu_type == *name)?,
            count: count.try_into().ok().filter(|count| *count > 0)?,
        })
    }

    fn add(&mut self, gpus: Option<Gpus>, nodes: u64) {
        if let Some(gpus) = gpus {
            let total = &mut self.types[gpus.gpu_type].1;
            *total = total.saturating_add(gpus.count.saturating_mul(nodes));
        }
    }

    fn next(&self, group: GroupIndex) -> Option<Gpus> {
        *self.next.get(group)?
    }

    pub fn add_node(&mut self, group: GroupIndex) {
        self.add(self.next(group), 1);
    }

    /// If a limit applies to the group: its type, and how many more nodes it allows.
    pub fn room(&self, group: GroupIndex) -> Option<(&Name, u32)> {
        let next = self.next(group)?;
        let (limit, total) = &self.types[next.gpu_type];
        let nodes = limit.gpus.end().saturating_sub(*total) / next.count;
        Some((&limit.gpu_type, nodes.try_into().unwrap_or(u32::MAX)))
    }

    fn on(&self, managed: &ManagedNode<'_>) -> Option<Gpus> {
        (self.gpus(&managed.node.labels, &managed.node.capacity)).or(self.next(managed.group_index))
    }

    /// The type whose minimum forbids removing the node.
    pub fn minimum(&self, managed: &ManagedNode<'_>) -> Option<&Name> {
        let gpus = self.on(managed)?;
        let (limit, total) = &self.types[gpus.gpu_type];
        (total.saturating_sub(gpus.count) < *limit.gpus.start()).then_some(&limit.gpu_type)
    }

    pub fn remove(&mut self, managed: &ManagedNode<'_>) {
        if let Some(gpus) = self.on(managed) {
            let total = &mut self.types[gpus.gpu_type].1;
            *total = total.saturating_sub(gpus.count);
        }
    }
}
