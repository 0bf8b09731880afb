//! The interruption queue.

use std::time::Duration;

use aws_sdk_sqs::{Client, types::DeleteMessageBatchRequestEntry};

use super::{Action, Api, Failure, Kind, Priority::Background};

/// The most that SQS gives or deletes in one call.
pub const BATCH: usize = 10;
/// After this a message that was not deleted is delivered again, as to the next leader.
const VISIBILITY_SECONDS: i32 = 20;

pub struct Message {
    pub body: String,
    pub receipt: String,
}

impl Api {
    fn sqs(&self) -> &Client {
        self.sqs.get_or_init(|| {
            Client::from_conf(client_config!(aws_sdk_sqs, "sqs", self.connection).build())
        })
    }

    pub async fn queue_url(&self, name: &str) -> Result<String, Failure> {
        let request = self.sqs().get_queue_url().queue_name(name).send();
        let reply = self.call(Action::QUEUE_URL, Background, Box::pin(request));
        (reply.await?.queue_url)
            .ok_or_else(|| Failure::new(Action::QUEUE_URL, Kind::Broken, "no URL"))
    }

    /// Returns as soon as there is a message, or else after `wait`.
    pub async fn receive(&self, url: &str, wait: Duration) -> Result<Vec<Message>, Failure> {
        let request = (self.sqs().receive_message().queue_url(url))
            .max_number_of_messages(BATCH as i32)
            .visibility_timeout(VISIBILITY_SECONDS)
            .wait_time_seconds(wait.as_secs() as i32);
        let reply = self.call(Action::RECEIVE, Background, Box::pin(request.send()));
        let messages = reply.await?.messages.into_iter().flatten();
        Ok(messages
            .map(|it| Message {
                body: it.body.unwrap_or_default(),
                receipt: it.receipt_handle.unwrap_or_default(),
            })
            .collect())
    }

    /// A message that stays is delivered again, and then counts as repeated.
    pub async fn delete(&self, url: &str, receipts: &[String]) -> Result<(), Failure> {
        let entry = |(id, receipt): (usize, &String)| {
            let entry = DeleteMessageBatchRequestEntry::builder().id(id.to_string());
            entry.receipt_handle(receipt).build().ok()
        };
        let entries = receipts.iter().enumerate().filter_map(entry).collect();
        let request = self.sqs().delete_message_batch().queue_url(url);
        let request = Box::pin(request.set_entries(Some(entries)).send());
        self.call(Action::DELETE, Background, request)
            .await
            .map(drop)
    }
}
