use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use plimsoll_model::Interruption;
use plimsoll_provider::{Fence, Provider, Scope};
use plimsoll_provider_aws::AwsProvider;
use serde_json::{Value, json};

use crate::{rig::*, scripted};

#[derive(Default)]
struct Queue {
    unread: Vec<String>,
    deleted: usize,
    outcomes: Vec<&'static str>,
    is_missing: bool,
}

async fn listener(rig: &Rig, fence: Fence) -> (AwsProvider, Arc<Mutex<Queue>>) {
    let queue = Arc::<Mutex<Queue>>::default();
    let (served, counted) = (queue.clone(), queue.clone());
    let provider = scripted::provider(rig, fence, move |call, body| {
        let mut queue = served.lock().unwrap();
        let reply = match call {
            "GetQueueUrl" if queue.is_missing => {
                let error = json!({"__type": "com.amazonaws.sqs#QueueDoesNotExist", "message": "no such queue"});
                return Some((400, error.to_string()));
            }
            "GetQueueUrl" => json!({"QueueUrl": "http://aws.invalid/1/notices"}),
            "ReceiveMessage" => {
                let messages = queue
                    .unread
                    .drain(..)
                    .map(|it| json!({"Body": it, "ReceiptHandle": "r"}));
                json!({"Messages": messages.collect::<Vec<_>>()})
            }
            "DeleteMessageBatch" => {
                let request: Value = serde_json::from_str(body).unwrap();
                queue.deleted += request["Entries"].as_array().unwrap().len();
                json!({"Successful": [], "Failed": []})
            }
            _ => return None,
        };
        Some((200, reply.to_string()))
    });
    let provider = provider.with_interruption_queue("notices", move |it| {
        counted.lock().unwrap().outcomes.push(it.name())
    });
    provider.observe(Scope::All).await.unwrap();
    (provider, queue)
}

async fn hears(provider: &AwsProvider, seconds: u64) -> bool {
    let heard = tokio::time::timeout(Duration::from_secs(seconds), provider.listen());
    heard.await.is_ok()
}

fn event(kind: &str, instance: &str) -> String {
    json!({"source": "aws.ec2", "detail-type": kind, "detail": {"instance-id": instance}})
        .to_string()
}

const SPOT: &str = "EC2 Spot Instance Interruption Warning";
const REBALANCE: &str = "EC2 Instance Rebalance Recommendation";

#[tokio::test(start_paused = true)]
async fn notices_reach_their_instances_and_other_messages_are_dropped_and_counted() {
    let rig = Rig::new("groups: {a: {desired: 3}}").await;
    let (provider, queue) = listener(&rig, Fence::open()).await;
    let ids = rig.ids();
    let entities = [
        json!({"entityValue": ids[2].as_str()}),
        json!({"entityValue": "i-other"}),
    ];
    let maintenance = json!({
        "source": "aws.health", "detail-type": "AWS Health Event",
        "detail": {"service": "EC2", "eventTypeCategory": "scheduledChange", "affectedEntities": entities},
    });
    let messages = [
        (event(REBALANCE, ids[0].as_str()), "accepted"),
        (event(SPOT, ids[0].as_str()), "accepted"),
        (event(REBALANCE, ids[0].as_str()), "repeated"),
        (
            json!({"Message": event(REBALANCE, ids[1].as_str())}).to_string(),
            "accepted",
        ),
        (maintenance.to_string(), "accepted"),
        (event(SPOT, "i-elsewhere"), "foreign"),
        (event("EC2 AMI State Change", ids[1].as_str()), "ignored"),
        ("{\"detail\": ".into(), "malformed"),
        (
            json!({"source": "aws.ec2", "detail-type": SPOT, "detail": {}}).to_string(),
            "malformed",
        ),
    ];
    queue.lock().unwrap().unread = messages.iter().map(|it| it.0.clone()).collect();

    assert!(hears(&provider, 1).await);
    let notices = provider.group_details().pop_first().unwrap().1.notices;
    let expected = [
        Interruption::Spot,
        Interruption::Rebalance,
        Interruption::Maintenance,
    ];
    assert_eq!(notices, ids.into_iter().zip(expected).collect());
    assert_eq!(queue.lock().unwrap().outcomes, messages.map(|it| it.1));

    // A leader that is killed now leaves the four notices to the next.
    assert!(!hears(&provider, 1).await);
    assert_eq!(queue.lock().unwrap().deleted, 5);
    assert!(!hears(&provider, 10).await);
    assert_eq!(queue.lock().unwrap().deleted, 9);
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_may_not_write_takes_nothing_off_the_queue() {
    let rig = Rig::new("groups: {a: {desired: 1}}").await;
    let (provider, queue) = listener(&rig, Fence::closed()).await;
    (queue.lock().unwrap().unread).push(event(SPOT, rig.ids()[0].as_str()));
    assert!(!hears(&provider, 60).await);
    assert_eq!(queue.lock().unwrap().unread.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_missing_queue_is_a_problem_until_it_exists() {
    let rig = Rig::new("groups: {a: {desired: 1}}").await;
    let (provider, queue) = listener(&rig, Fence::open()).await;
    queue.lock().unwrap().is_missing = true;
    assert!(!hears(&provider, 30).await);
    assert!(provider.problems()[0].message.contains("no such queue"));
    queue.lock().unwrap().is_missing = false;
    assert!(!hears(&provider, 30).await);
    assert_eq!(provider.problems(), []);
}
