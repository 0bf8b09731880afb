//! What Cluster API does that machine-controller-manager does not.

use anyhow::Result;
use serde_json::{Value, json};

use crate::{
    FakeMachines,
    rest::{annotation, is_deleting, name},
};

fn is_healthy(machine: &Value) -> bool {
    let status = &machine["status"];
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    !status["nodeRef"].is_null()
        && status["failureMessage"].is_null()
        && !conditions.any(|it| it["type"] == "NodeHealthy" && it["status"] == "False")
}

impl FakeMachines {
    /// The lowest goes first.
    pub(crate) fn cluster_api_rank(&self, machine: &Value) -> i64 {
        let is_marked = annotation(machine, "cluster.x-k8s.io/delete-machine").is_some();
        match () {
            () if is_deleting(machine) => 0,
            () if is_marked && !self.switches.unhealthy_ranks_level => 1,
            () if is_marked || !is_healthy(machine) => 2,
            () => 3,
        }
    }

    /// Whether the namespace's Cluster is paused, which later releases also write on each group.
    pub(crate) async fn note_pause(&self, namespace: &str, groups: &[Value]) -> Result<bool> {
        let clusters = self
            .management
            .list(&self.path(namespace, "Cluster"))
            .await?;
        let is_paused = clusters.iter().any(|it| it["spec"]["paused"] == true);
        let status = if is_paused { "True" } else { "False" };
        let mut status = json!({"conditions": [{"type": "Paused", "status": status}]});
        if self.switches.v1beta1 {
            status = json!({"v1beta2": status});
        }
        for group in groups
            .iter()
            .filter(|it| self.switches.reports_pause && it["status"] != status)
        {
            let path = self.path(namespace, group["kind"].as_str().unwrap_or_default());
            let patch = json!({"status": status});
            self.management
                .patch(&format!("{path}/{}", name(group)), &patch)
                .await?;
        }
        Ok(is_paused)
    }
}
