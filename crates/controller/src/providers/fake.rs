//! `--cloud-provider=fake`: the AWS provider over a model of Auto Scaling in this process, whose
//! instances join the cluster as Nodes that run nothing.

use std::sync::Arc;

use plimsoll_fake_asg::{CloudSpec, FakeCloud};
use plimsoll_provider::{Clock, Fence};
use plimsoll_provider_aws::{AwsProvider, Connection, TagFilter};

use super::{Connected, Wiring, aws, fake_view::FakeView};
use crate::error::Error;

/// The fake gives every group this tag.
const DISCOVERY_TAG: &str = "k8s.io/cluster-autoscaler/enabled";

pub(super) async fn connect(wiring: Wiring<'_>) -> Connected {
    let path = wiring.config.cloud.config_file.as_deref().ok_or_else(|| {
        Error::usage(
            "--cloud-provider=fake needs --cloud-config=FILE, a file that describes the groups",
        )
    })?;
    let spec: CloudSpec = plimsoll_input::read(path).map_err(Error::usage)?;
    let cloud = FakeCloud::new(&spec, 0, jiff::Timestamp::now())
        .map_err(|error| Error::Usage(format!("{}: {error}", path.display())))?;
    cloud.stop_journal();
    let mut options = aws::options(&wiring)?;
    if options.named.is_empty() && options.discovery.is_empty() {
        options.discovery.push(TagFilter {
            key: DISCOVERY_TAG.into(),
            value: None,
        });
    }
    let connection = Connection::in_process(cloud.http_client(), &spec.region, Clock::System);
    let client = wiring.cluster.client().map_err(Error::usage)?;
    let provider = |fence| AwsProvider::new(&connection, options, Clock::System, fence);
    let Some(fence) = wiring.fence else {
        return Ok(Arc::new(FakeView::new(provider(Fence::closed()), client)));
    };
    let provider = provider(fence.clone());
    tokio::spawn(async move {
        // Nodes are writes like any other, so they wait for the lease.
        while fence.check().is_err() {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
        plimsoll_fake_kubelet::run(client, cloud).await
    });
    Ok(Arc::new(provider))
}
