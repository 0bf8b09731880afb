use std::sync::Arc;

use plimsoll_model::GroupId;
use plimsoll_provider::{
    Fence, Provider, async_trait,
    conformance::{self, Fate, Sizes, Truth},
};
use plimsoll_provider_aws::{AwsProvider, Connection};

use crate::rig::*;

struct Account {
    rig: Rig,
    lags: bool,
}

#[async_trait]
impl conformance::Rig for Account {
    async fn new_group(&mut self, Sizes { min, desired, max }: Sizes) -> GroupId {
        self.rig = Rig::new(&format!(
            "groups: {{a: {{min: {min}, desired: {desired}, max: {max}}}}}"
        ))
        .await;
        if self.lags {
            self.rig.event("laggingReads: {lag: 30s}");
        }
        "a".into()
    }

    async fn start(&self, fence: Fence) -> Arc<dyn Provider> {
        let connection =
            Connection::in_process(self.rig.cloud.http_client(), "eu-central-1", self.rig.clock);
        Arc::new(AwsProvider::new(
            &connection,
            discovering(),
            self.rig.clock,
            fence,
        ))
    }

    async fn settle(&self) {
        pass(120).await;
    }

    async fn truth(&self, _: &GroupId) -> Truth {
        let group = self.rig.cloud.groups().remove(0);
        let active = group
            .instances
            .iter()
            .filter(|instance| instance.state.is_active());
        Truth {
            desired: group.desired,
            instances: active.map(|instance| instance.id.as_str().into()).collect(),
        }
    }

    async fn set_desired(&self, _: &GroupId, desired: u32) {
        self.rig
            .event(&format!("setDesired: {{group: a, to: {desired}}}"));
    }

    async fn break_next_write(&self, fate: Fate) {
        self.rig
            .event(&format!("writeTimesOut: {{lost: {}}}", fate == Fate::Lost));
    }
}

#[tokio::test(start_paused = true)]
async fn it_conforms_whether_or_not_reads_lag() {
    for lags in [false, true] {
        conformance::check(&mut Account {
            rig: Rig::new("{}").await,
            lags,
        })
        .await
        .unwrap();
    }
}
