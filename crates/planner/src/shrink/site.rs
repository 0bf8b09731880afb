//! A managed node with its instance and group, and what keeps it whatever its pods are.

use plimsoll_model::{
    Group, Instance, InstanceState, KeepReason, Name, Node, PodRole, Quantity, RemovalStep, keys,
};
use plimsoll_simulator::NodeId;
use rustc_hash::FxHashMap;

use super::rules;
use crate::{
    account::Stage,
    round::{AccountIndex, Round},
};

const GPUS: [&str; 3] = [keys::NVIDIA_GPU, "amd.com/gpu", "habana.ai/gaudi"];

#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub id: NodeId,
    pub node: &'a Node,
    pub instance: &'a Instance,
    pub stage: Stage,
    pub group: &'a Group,
    pub account: AccountIndex,
}

/// Every managed node, in the order of their names.
pub(super) struct Sites<'a> {
    all: Vec<Site<'a>>,
    places: FxHashMap<&'a Name, usize>,
}

impl<'a> Sites<'a> {
    pub fn new(round: &Round<'a>) -> Self {
        let mut all = Vec::new();
        for (index, account) in round.accounts.iter().enumerate() {
            all.extend(account.members.iter().filter_map(|member| {
                let (id, node) = member.node?;
                Some(Site {
                    id,
                    node,
                    instance: member.instance,
                    stage: member.stage,
                    group: account.group,
                    account: index,
                })
            }));
        }
        all.sort_by_key(|site| site.id);
        let places = all
            .iter()
            .enumerate()
            .map(|(place, site)| (&site.node.name, place))
            .collect();
        Self { all, places }
    }

    pub fn get(&self, node: &Name) -> Option<Site<'a>> {
        self.places.get(node).map(|place| self.all[*place])
    }

    pub fn iter(&self) -> impl Iterator<Item = Site<'a>> + '_ {
        self.all.iter().copied()
    }
}

/// The share of a node's most requested resource, and the most that lets it go.
#[derive(Clone, Copy)]
pub(super) struct Usage {
    resource: &'static str,
    pub share: f64,
    threshold: f64,
}

impl Usage {
    pub fn excess(self) -> Option<KeepReason> {
        (self.share > self.threshold).then(|| {
            let threshold = (self.threshold * 100.0).round() as u32;
            let percent = ((self.share * 100.0).round() as u32).max(threshold.saturating_add(1));
            KeepReason::Busy {
                resource: self.resource.into(),
                percent,
                threshold,
            }
        })
    }
}

impl Site<'_> {
    pub fn name(&self) -> &Name {
        &self.node.name
    }

    /// What forbids beginning to remove the node.
    pub fn bar(&self, round: &Round<'_>) -> Option<KeepReason> {
        let settings = &round.settings.shrink;
        match self.stage {
            Stage::Leaving => Some(KeepReason::Removing {
                step: RemovalStep::Terminating,
            }),
            _ if !settings.enabled => Some(KeepReason::ScaleDownOff),
            _ if let Some(reason) = self.veto(round) => Some(reason),
            _ if !round.healthy => Some(KeepReason::ClusterUnhealthy),
            Stage::Starting => Some(KeepReason::Starting),
            Stage::Unready if !settings.unready_enabled => Some(KeepReason::UnreadyKept),
            _ if round.awaited.contains(&self.id) || round.accounts[self.account].reaching_zone => {
                Some(KeepReason::Awaited)
            }
            _ => None,
        }
    }

    /// What stops even a removal that is under way.
    pub fn veto(&self, round: &Round<'_>) -> Option<KeepReason> {
        let conditions = self.group.conditions;
        if self.node.scale_down_disabled {
            Some(KeepReason::Annotated)
        } else if matches!(
            self.instance.state,
            InstanceState::Held | InstanceState::Parked | InstanceState::Warm
        ) {
            Some(KeepReason::SetAside)
        } else if self.instance.protected && round.settings.shrink.honor_protection {
            Some(KeepReason::Protected)
        } else if conditions.replacing {
            Some(KeepReason::GroupUpdating)
        } else {
            conditions
                .terminations_suspended
                .then_some(KeepReason::TerminationsSuspended)
        }
    }

    /// A node with GPUs is measured by them alone, any other by CPU or memory.
    pub fn usage(&self, round: &Round<'_>) -> Usage {
        let (settings, options) = (&round.settings.shrink, &self.group.options);
        let labelled = round
            .conventions
            .accelerator_label
            .is_some_and(|key| self.node.labels.value(key).is_some());
        let gpu = GPUS
            .into_iter()
            .find(|gpu| !self.node.allocatable.get(gpu).is_zero());
        if let Some(resource) = gpu.or(labelled.then_some(keys::NVIDIA_GPU)) {
            let threshold = options
                .gpu_utilization_threshold
                .unwrap_or(settings.gpu_utilization_threshold);
            return Usage {
                resource,
                share: self.share(round, resource),
                threshold,
            };
        }
        let (cpu, memory) = (
            self.share(round, keys::CPU),
            self.share(round, keys::MEMORY),
        );
        Usage {
            resource: if cpu >= memory {
                keys::CPU
            } else {
                keys::MEMORY
            },
            share: cpu.max(memory),
            threshold: options
                .utilization_threshold
                .unwrap_or(settings.utilization_threshold),
        }
    }

    fn share(&self, round: &Round<'_>, resource: &str) -> f64 {
        let settings = &round.settings.shrink;
        let ignore_daemons = self
            .group
            .options
            .ignore_daemon_utilization
            .unwrap_or(settings.ignore_daemon_utilization);
        let (mut counted, mut ignored) = (Quantity::ZERO, Quantity::ZERO);
        for pod in round.sim.pods_on(self.id) {
            if rules::is_expendable(pod, round) || rules::is_overdue(pod, round.now) {
                continue;
            }
            let sum = match pod.policy.role {
                PodRole::Daemon if ignore_daemons => &mut ignored,
                PodRole::Mirror if settings.ignore_mirror_utilization => &mut ignored,
                _ => &mut counted,
            };
            *sum = *sum + pod.spec.requests.get(resource);
        }
        counted.share_of(self.node.allocatable.get(resource) - ignored)
    }
}
