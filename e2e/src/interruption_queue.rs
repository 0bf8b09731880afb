//! Has the AWS provider read notices from the emulator's SQS.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use aws_sdk_sqs::types::QueueAttributeName;
use plimsoll_model::Interruption;
use plimsoll_provider::{Clock, Fence, Provider, Scope};
use plimsoll_provider_aws::{AwsProvider, Connection, Options};
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::replay::emulated::Admin;

const QUEUE: &str = "plimsoll-notices";
const PROMPTLY: Duration = Duration::from_secs(10);

/// The group must have an instance.
pub async fn check(emulator: &Admin, group: &str) -> Result<()> {
    let sqs = aws_sdk_sqs::Client::new(&emulator.config);
    let created = sqs.create_queue().queue_name(QUEUE).send().await?;
    let url = created.queue_url().context("the queue has no URL")?;
    let connection = Connection::from_sdk_config(emulator.config.clone());
    let options = Options::parse(&[format!("0:100:{group}")], &[])?;
    let provider = AwsProvider::new(&connection, options, Clock::System, Fence::open())
        .with_interruption_queue(QUEUE, |_| {});
    provider.observe(Scope::All).await?;
    let groups = provider.groups();
    let instance = groups.iter().flat_map(|it| it.active()).next();
    let instance = &instance.context("the group has no instance")?.id;

    let notice = json!({
        "source": "aws.ec2",
        "detail-type": "EC2 Spot Instance Interruption Warning",
        "detail": {"instance-id": instance.as_str(), "instance-action": "terminate"},
    });
    for body in ["not JSON".to_owned(), notice.to_string()] {
        let message = sqs.send_message().queue_url(url).message_body(body);
        message.send().await?;
    }
    (timeout(PROMPTLY, provider.listen()).await).context("the notice was not heard")?;
    let details = provider.group_details();
    let heard = details.values().find_map(|it| it.notices.get(instance));
    ensure!(
        heard == Some(&Interruption::Spot),
        "it was read as {heard:?}"
    );

    let emptied = async {
        loop {
            let request = sqs.get_queue_attributes().queue_url(url);
            let reply = request
                .attribute_names(QueueAttributeName::All)
                .send()
                .await?;
            let mut counts = reply.attributes.into_iter().flatten();
            if counts.all(|(name, it)| !name.as_str().starts_with("Approximate") || it == "0") {
                return anyhow::Ok(());
            }
            sleep(Duration::from_millis(250)).await;
        }
    };
    tokio::select! {
        () = provider.listen() => anyhow::bail!("the notice was heard twice"),
        emptied = timeout(PROMPTLY, emptied) => emptied.context("messages were left on the queue")?,
    }
}
