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
};

#[derive(Clone, Debug)]
pub(crate) struct Machine {
    /// Its name.
    pub id: InstanceId,
    pub uid: String,
    pub provider_id: Option<ProviderId>,
    pub node: Option<String>,
    pub phase: Phase,
    pub mark: Mark,
    /// The fingerprint of its MachineSet.
    pub launch: Option<LaunchId>,
}

impl Machine {
    pub fn read(dialect: &dyn Dialect, object: &Value, launch: &LaunchId) -> Self {
        Self {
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
            launch: Some(launch.clone()),
        }
    }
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
        self.live().filter(|machine| machine.mark != Mark::None)
    }

    /// How many Machines the controller has yet to remove or, if negative, to create.
    pub fn surplus(&self) -> i64 {
        self.live().count() as i64 - i64::from(self.replicas)
    }

    /// Whether replicas have fallen far enough that every marked Machine will go.
    pub fn marked_are_doomed(&self) -> bool {
        !self.rolling && self.surplus() >= self.marked().count() as i64
    }

    /// A Machine that someone else has marked, and that the next fall in replicas would remove.
    pub fn rival(&self) -> Option<&Machine> {
        self.marked()
            .find(|machine| machine.mark == Mark::Foreign)
            .filter(|_| !self.marked_are_doomed())
    }

    /// The Machines that stand for unfilled demand.
    pub fn failing(&self) -> impl Iterator<Item = &Machine> {
        let doomed = self.marked_are_doomed();
        self.live().filter(move |machine| {
            matches!(machine.phase, Phase::Failing(_)) && !(doomed && machine.mark != Mark::None)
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
        let rival = self.rival().map(|machine| Problem {
            severity: Severity::Warning,
            code: "foreign-deletion-mark",
            message: format!(
                "Machine {} is marked for deletion by someone else, so no other can be removed",
                machine.id
            ),
            fix: "remove that Machine or its mark".into(),
        });
        Group {
            desired: self.replicas,
            instances: self
                .machines
                .iter()
                .filter_map(|machine| self.instance(machine, doomed))
                .collect(),
            conditions: Conditions {
                launches_suspended: self.paused,
                terminations_suspended: self.paused || rival.is_some() || self.surplus() < 0,
                replacing: self.rolling,
                shields_withdrawal: self.surplus() >= 0
                    && rival.is_none()
                    && self.failing().next().is_some(),
                ..Conditions::default()
            },
            failures,
            options: self.options.clone(),
            problems: self.problems.iter().cloned().chain(rival).collect(),
            ..Group::new(id, min, max, self.launch.clone())
        }
    }

    fn instance(&self, machine: &Machine, marked_are_doomed: bool) -> Option<Instance> {
        let state = match machine.phase {
            Phase::Failing(_) => return None,
            _ if marked_are_doomed && machine.mark != Mark::None => InstanceState::Leaving,
            Phase::Starting => InstanceState::Starting,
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
