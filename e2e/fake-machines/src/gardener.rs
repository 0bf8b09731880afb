//! What machine-controller-manager does that Cluster API does not.

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    FakeMachines, Trigger,
    rest::{annotation, is_deleting, name},
};

const TRIGGER: &str = "node.machine.sapcloud.io/trigger-deletion-by-mcm";
const PRIORITY: &str = "machinepriority.machine.sapcloud.io";
const MARKED_AT: &str = "machine.sapcloud.io/marked-for-deletion-time";
pub(crate) const SCALED_AT: &str =
    "machine.sapcloud.io/last-deployment-replica-change-by-scaler-time";

fn time(object: &Value, key: &str) -> Option<Timestamp> {
    annotation(object, key)?.parse().ok()
}

/// The lowest goes first. A Machine with no phase yet ranks with one that is terminating.
pub(crate) fn rank(machine: &Value) -> (i64, usize) {
    let priority = annotation(machine, PRIORITY).and_then(|text| text.parse().ok());
    let phases = [
        "Failed",
        "CrashLoopBackOff",
        "Unknown",
        "Pending",
        "Available",
        "Running",
    ];
    let phase = &machine["status"]["currentStatus"]["phase"];
    let place = phases
        .iter()
        .position(|it| phase == it && !is_deleting(machine));
    (priority.unwrap_or(3), place.map_or(0, |place| place + 1))
}

impl FakeMachines {
    /// Whether a Machine is deleted even if its MachineSet has no surplus.
    pub(crate) fn is_stale(&self, machine: &Value, set: &Value) -> bool {
        let is_due = || {
            (time(machine, MARKED_AT).zip(time(set, SCALED_AT)))
                .is_some_and(|(marked, scaled)| marked <= scaled)
        };
        annotation(machine, PRIORITY) == Some("1")
            && (self.switches.deletes_marked_at_once
                || (self.switches.trigger == Trigger::Dated && is_due()))
    }

    /// Marks the Machines that a MachineDeployment names, and drops the names of those that are going.
    pub(crate) async fn follow_trigger(&self, namespace: &str, deployment: &Value) -> Result<()> {
        let is_dated = self.switches.trigger == Trigger::Dated;
        let listed = annotation(deployment, TRIGGER);
        let Some(listed) = listed.filter(|_| self.switches.trigger != Trigger::Ignored) else {
            return Ok(());
        };
        let machines = self.path(namespace, "Machine");
        let present = self.management.list(&machines).await?;
        let scaled_at = time(deployment, SCALED_AT).unwrap_or_else(Timestamp::now);
        let mut kept = Vec::new();
        for entry in listed.split(',') {
            let entry = match is_dated && !entry.contains('~') {
                true => format!("{entry}~{scaled_at:.0}"),
                false => entry.to_owned(),
            };
            let (machine, at) = match entry.split_once('~').filter(|_| is_dated) {
                Some((machine, at)) => (machine, Some(at)),
                None => (&*entry, None),
            };
            if present
                .iter()
                .any(|it| name(it) == machine && !is_deleting(it))
            {
                let mark = json!({"metadata": {"annotations": {PRIORITY: "1", MARKED_AT: at}}});
                (self
                    .management
                    .patch(&format!("{machines}/{machine}"), &mark))
                .await?;
                kept.push(entry.clone());
            }
        }
        let kept = kept.join(",");
        if kept != listed {
            let patch = json!({"metadata": {
                "resourceVersion": deployment["metadata"]["resourceVersion"],
                "annotations": {TRIGGER: Some(kept).filter(|kept| !kept.is_empty())},
            }});
            let path = self.path(namespace, "MachineDeployment");
            // After a conflict the next pass does it.
            let _ = (self
                .management
                .patch(&format!("{path}/{}", name(deployment)), &patch))
            .await;
        }
        Ok(())
    }
}
