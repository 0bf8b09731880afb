//! What a message on the interruption queue says.

use plimsoll_model::Interruption;
use serde::Deserialize;

/// An EventBridge event, or an SNS notification that holds one.
#[derive(Deserialize)]
#[serde(untagged)]
enum Envelope {
    Event {
        source: String,
        #[serde(rename = "detail-type")]
        kind: String,
        detail: Detail,
    },
    Notification {
        #[serde(rename = "Message")]
        message: String,
    },
    /// What a lifecycle hook sends straight to a queue.
    Hook {
        #[serde(rename = "AutoScalingGroupName")]
        _group: String,
    },
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Detail {
    #[serde(rename = "instance-id")]
    instance: Option<String>,
    state: String,
    service: String,
    event_type_category: String,
    status_code: String,
    affected_entities: Vec<Entity>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entity {
    entity_value: String,
}

pub(super) enum Event {
    Notice(Interruption, Vec<String>),
    /// It is in order, and announces nothing that Plimsoll acts on.
    Other,
}

/// `None` if it is malformed.
pub(super) fn read(body: &str) -> Option<Event> {
    let (source, kind, detail) = match serde_json::from_str(body).ok()? {
        Envelope::Event {
            source,
            kind,
            detail,
        } => (source, kind, detail),
        Envelope::Notification { message } => return read(&message),
        Envelope::Hook { .. } => return Some(Event::Other),
    };
    let notice = match (source.as_str(), kind.as_str()) {
        (
            "aws.ec2",
            "EC2 Spot Instance Interruption Warning"
            | "EC2 Capacity Reservation Instance Interruption Warning",
        ) => Interruption::Spot,
        ("aws.ec2", "EC2 Instance State-change Notification")
            if detail.state == "shutting-down" =>
        {
            Interruption::Spot
        }
        ("aws.ec2", "EC2 Instance Rebalance Recommendation") => Interruption::Rebalance,
        ("aws.health", "AWS Health Event")
            if detail.service == "EC2"
                && detail.event_type_category == "scheduledChange"
                && detail.status_code != "closed" =>
        {
            let instances = detail
                .affected_entities
                .into_iter()
                .map(|it| it.entity_value);
            return Some(Event::Notice(
                Interruption::Maintenance,
                instances.collect(),
            ));
        }
        _ => return Some(Event::Other),
    };
    Some(Event::Notice(notice, vec![detail.instance?]))
}
