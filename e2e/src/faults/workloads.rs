//! The pods of a drill. They are in the default namespace, and known by their `app` label.

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api,
    api::{DeleteParams, ListParams},
};
use serde_json::{Value, json};

use super::site::{PATIENCE, Site, until};

/// Three of these fill a node.
const THIRD: &str = "600m";

fn template(app: &str, cpu: &str) -> Value {
    let container =
        json!({"name": "main", "image": "none", "resources": {"requests": {"cpu": cpu}}});
    json!({"metadata": {"labels": {"app": app}}, "spec": {"containers": [container]}})
}

fn of(app: &str) -> ListParams {
    ListParams::default().labels(&format!("app={app}"))
}

fn has_condition(pod: &Pod, name: &str, status: &str) -> bool {
    let mut conditions = pod
        .status
        .iter()
        .flat_map(|status| status.conditions.iter().flatten());
    conditions.any(|condition| condition.type_ == name && condition.status == status)
}

pub(super) fn node_of(pod: &Pod) -> Option<&str> {
    pod.spec.as_ref()?.node_name.as_deref()
}

impl Site {
    fn pod_api(&self) -> Api<Pod> {
        Api::namespaced(self.client(), "default")
    }

    pub async fn pods(&self, app: &str) -> Result<Vec<Pod>> {
        Ok(self.pod_api().list(&of(app)).await?.items)
    }

    /// Pods without a controller.
    pub async fn create_pods(&self, app: &str, count: usize, cpu: &str) -> Result<()> {
        for index in 0..count {
            let mut pod = template(app, cpu);
            pod["metadata"]["name"] = format!("{app}-{index}").into();
            self.pod_api()
                .create(&Default::default(), &serde_json::from_value(pod)?)
                .await?;
        }
        Ok(())
    }

    /// One pod that only a whole new node holds, so that no timing can split its purchase in two.
    pub async fn create_large_pod(&self, app: &str) -> Result<()> {
        self.create_pods(app, 1, "1850m").await?;
        self.until_unschedulable(app, 1).await
    }

    /// Nine pods, of which three fit the first node and the rest need two more.
    pub async fn create_crowd(&self, app: &str) -> Result<()> {
        self.create_pods(app, 9, THIRD).await?;
        self.until_unschedulable(app, 6).await
    }

    /// A ReplicaSet of one small pod, which takes this long to stop.
    pub async fn create_movable_pod(&self, app: &str, shutdown: &str) -> Result<()> {
        let mut template = template(app, "200m");
        template["metadata"]["annotations"] = json!({"sim.plimsoll.dev/shutdown-time": shutdown});
        template["spec"]["terminationGracePeriodSeconds"] = 120.into();
        self.create(json!({
            "apiVersion": "apps/v1",
            "kind": "ReplicaSet",
            "metadata": {"namespace": "default", "name": app},
            "spec": {"selector": {"matchLabels": {"app": app}}, "template": template},
        }))
        .await
    }

    /// Fills the first node, so that a movable pod must wait for a second.
    pub async fn crowd_out(&self, app: &str, shutdown: &str) -> Result<()> {
        self.create_pods("filler", 1, "1700m").await?;
        self.until_running("filler", 1).await?;
        self.create_movable_pod(app, shutdown).await?;
        self.until_unschedulable(app, 1).await
    }

    pub async fn delete_pods(&self, app: &str) -> Result<()> {
        self.pod_api()
            .delete_collection(&DeleteParams::default().grace_period(0), &of(app))
            .await?;
        Ok(())
    }

    pub async fn until_running(&self, app: &str, count: usize) -> Result<()> {
        self.until_pods(app, count, "Ready", "True").await
    }

    pub async fn until_unschedulable(&self, app: &str, count: usize) -> Result<()> {
        self.until_pods(app, count, "PodScheduled", "False").await
    }

    async fn until_pods(
        &self,
        app: &str,
        count: usize,
        condition: &str,
        status: &str,
    ) -> Result<()> {
        until(
            &format!("{count} of {app} to have {condition}={status}"),
            PATIENCE,
            async || {
                let pods = self.pods(app).await?;
                let staying = pods
                    .iter()
                    .filter(|pod| pod.metadata.deletion_timestamp.is_none());
                Ok(staying
                    .filter(|pod| has_condition(pod, condition, status))
                    .count()
                    == count)
            },
        )
        .await
    }
}
