//! One MachineDeployment or MachineSet with its Machines, as read, and as the planner is to see it.

use std::sync::Arc;

use plimsoll_model::{
    Conditions, Group, GroupOptions, Instance, InstanceId, InstanceState, Launch, LaunchId,
    Problem, ProviderId, Severity,
};
use serde_json::Value;

use crate::{
    dialect::{Admitted, Dialect, Kind, Phase},
    json::Object,
    mark::Mark,
    trigger,
};

#[derive(Clone, Debug)]
pub(crate) struct Machine {
    /// Its name.
    pub id: InstanceId,
    pub uid: String,
    pub version: u64,
    /// The UID of its MachineSet or MachinePool.
    pub owner: String,
    pub provider_id: Option<ProviderId>,
    pub node: Option<String>,
    pub phase: Phase,
    pub mark: Mark,
    /// Its MachineDeployment's trigger names it.
    pub named: bool,
    pub unhealthy: bool,
    /// The fingerprint of its MachineSet.
    pub launch: Option<LaunchId>,
}

impl Machine {
    pub fn read(dialect: &dyn Dialect, object: &Value) -> Option<Self> {
        let owner = object.owner("MachineSet").or(object.owner("MachinePool"))?;
        Some(Self {
            version: object.version(),
            owner: owner.into(),
            id: object.name().into(),
            uid: object.uid().into(),
            provider_id: object.text("/spec/providerID").map(ProviderId::new),
            node: dialect.node_name(object).map(String::from),
            phase: if object.is_deleting() {
                Phase::Leaving
            } else {
                dialect.phase(object)
            },
            mark: Mark::read(dialect, object),
            named: false,
            unhealthy: dialect.is_unhealthy(object),
            launch: None,
        })
    }

    /// Stands for an instance of a MachinePool that has no Machines.
    pub fn of_instance(provider_id: &str) -> Self {
        Self {
            id: provider_id.into(),
            uid: String::new(),
            version: 0,
            owner: String::new(),
            provider_id: Some(provider_id.into()),
            node: None,
            phase: Phase::Running,
            mark: Mark::None,
            named: false,
            unhealthy: false,
            launch: None,
        }
    }

    pub fn is_marked(&self) -> bool {
        self.named || self.mark != Mark::None
    }
}

/// What decides which Machine goes when replicas fall.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    /// Marked Machines go first.
    Mark,
    /// Marked and unhealthy Machines go first, in the order of their names.
    MarkOrHealth,
    /// The controller marks those that the [trigger] names, and they go first.
    Trigger,
    /// Nothing that Plimsoll can set, for this reason.
    Cloud(&'static str),
}

#[derive(Clone, Debug)]
pub(crate) struct Pool {
    pub admitted: Admitted,
    pub kind: Kind,
    /// Whole, so that an update drops no field.
    pub scalable: Value,
    pub replicas: u32,
    pub paused: bool,
    /// More than one MachineSet is in use, so the controller decides which of them shrinks.
    pub rolling: bool,
    pub choice: Choice,
    /// Sorted by name.
    pub machines: Vec<Machine>,
    pub launch: Arc<Launch>,
    pub options: GroupOptions,
    pub problems: Vec<Problem>,
}

impl Pool {
    /// The Machines that count towards replicas.
    pub fn live(&self) -> impl Iterator<Item = &Machine> {
        self.machines
            .iter()
            .filter(|machine| machine.phase != Phase::Leaving)
    }

    pub fn marked(&self) -> impl Iterator<Item = &Machine> {
        self.live().filter(|machine| machine.is_marked())
    }

    /// How many Machines the controller has yet to remove or, if negative, to create.
    pub fn surplus(&self) -> i64 {
        self.live().count() as i64 - i64::from(self.replicas)
    }

    /// Whether replicas have fallen far enough that every marked Machine will go.
    pub fn marked_are_doomed(&self) -> bool {
        !self.rolling && self.surplus() >= self.marked().count() as i64
    }

    /// The Machines that would go before a marked one that follows them by name, in that order.
    pub fn level_with_marked(&self) -> impl Iterator<Item = &Machine> {
        (self.live()).filter(|machine| self.choice == Choice::MarkOrHealth && machine.unhealthy)
    }

    /// Why replicas may not be lowered for these Machines or, with none, for any.
    pub fn obstacle(&self, chosen: &[&Machine]) -> Option<Problem> {
        let problem = |severity, code, message, fix: &str| Problem {
            severity,
            code,
            message,
            fix: fix.into(),
        };
        // A controller that reads the trigger marks the Machine before it removes any.
        let passed_over = (self.live())
            .find(|it| it.named && it.mark == Mark::None)
            .filter(|_| self.choice == Choice::Trigger && self.surplus() <= 0 && !self.rolling);
        if let Choice::Cloud(why) = self.choice {
            let message =
                format!("{why}, so no node can be chosen for removal and none is removed");
            let fix = "use a MachineDeployment, or the autoscaler provider of the cloud itself";
            Some(problem(
                Severity::Warning,
                "no-removal-by-name",
                message,
                fix,
            ))
        } else if let Some(Machine { id, .. }) = passed_over {
            let message = format!(
                "the controller has passed over Machine {id}, which {} names, so no node is removed",
                trigger::NAMES
            );
            let fix = "upgrade machine-controller-manager to 0.56 or later, or let Plimsoll get its Deployment; then remove that annotation";
            Some(problem(
                Severity::Error,
                "deletion-trigger-ignored",
                message,
                fix,
            ))
        } else {
            let Machine { id, .. } = (self.marked())
                .filter(|it| it.mark == Mark::Foreign && !it.named)
                .find(|it| chosen.iter().all(|ours| ours.id != it.id))
                .filter(|_| !self.marked_are_doomed())?;
            let message = format!(
                "Machine {id} is marked for deletion by someone else, so no other can be removed"
            );
            let fix = "remove that Machine or its mark";
            Some(problem(
                Severity::Warning,
                "foreign-deletion-mark",
                message,
                fix,
            ))
        }
    }

    /// The Machines that stand for unfilled demand.
    pub fn failing(&self) -> impl Iterator<Item = &Machine> {
        let doomed = self.marked_are_doomed();
        self.live().filter(move |machine| {
            matches!(machine.phase, Phase::Failing(_)) && !(doomed && machine.is_marked())
        })
    }

    pub fn group(&self) -> Group {
        let Admitted { id, min, max } = self.admitted.clone();
        let doomed = self.marked_are_doomed();
        let mut failures: Vec<_> = self
            .machines
            .iter()
            .filter_map(|machine| match &machine.phase {
                Phase::Failing(failure) => Some(failure.clone()),
                _ => None,
            })
            .collect();
        failures.sort_by_key(|failure| failure.at);
        let obstacle = self.obstacle(&[]);
        let first_level = self.level_with_marked().next();
        let outranks = |first: &&Machine| self.live().any(|it| it.id.as_str() > first.id.as_str());
        let unhealthy = (first_level.filter(|it| it.phase == Phase::Running).filter(outranks))
            .map(|machine| Problem {
                severity: Severity::Warning,
                code: "unhealthy-machine-goes-first",
                message: format!(
                    "Cluster API up to 1.8 would remove the unhealthy Machine {} in place of any that follows it by name, so those are kept",
                    machine.id
                ),
                fix: "fix or remove that Machine, or upgrade Cluster API to 1.9".into(),
            });
        Group {
            desired: self.replicas,
            instances: self
                .machines
                .iter()
                .filter_map(|machine| self.instance(machine, doomed, first_level))
                .collect(),
            conditions: Conditions {
                launches_suspended: self.paused,
                terminations_suspended: self.paused || obstacle.is_some() || self.surplus() < 0,
                replacing: self.rolling,
                shields_withdrawal: self.surplus() >= 0
                    && obstacle.is_none()
                    && self.failing().next().is_some(),
                ..Conditions::default()
            },
            failures,
            options: self.options.clone(),
            problems: self
                .problems
                .iter()
                .cloned()
                .chain(obstacle)
                .chain(unhealthy)
                .collect(),
            ..Group::new(id, min, max, self.launch.clone())
        }
    }

    fn instance(
        &self,
        machine: &Machine,
        marked_are_doomed: bool,
        first_level: Option<&Machine>,
    ) -> Option<Instance> {
        let is_outranked = first_level.is_some_and(|first| first.id.as_str() < machine.id.as_str());
        let state = match machine.phase {
            Phase::Failing(_) => return None,
            _ if marked_are_doomed && machine.is_marked() => InstanceState::Leaving,
            Phase::Starting => InstanceState::Starting,
            Phase::Running if is_outranked => InstanceState::Held,
            Phase::Running => InstanceState::Running,
            Phase::Held => InstanceState::Held,
            Phase::Leaving => InstanceState::Leaving,
        };
        let current =
            Some(&*self.launch).filter(|launch| machine.launch.as_ref() == Some(&launch.id));
        Some(Instance {
            id: machine.id.clone(),
            provider_id: machine.provider_id.clone(),
            state,
            zone: current
                .and_then(|launch| launch.zones.first())
                .map(|zone| zone.name.clone()),
            machine_type: current
                .and_then(|launch| launch.machines.first())
                .map(|machine| machine.machine_type.clone()),
            weight: 1,
            launch: machine.launch.clone(),
            protected: false,
        })
    }
}
