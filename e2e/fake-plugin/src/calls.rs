//! Each call of the protocol, field by field.

use serde_json::Value;

use crate::{Answer, Cloud, Form, Node, Overrides, State, Status, wire::Message};

const SERVICE: &str = "/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/";

fn new() -> Message {
    Message::default()
}

pub(crate) async fn answer(
    cloud: &dyn Cloud,
    form: Form,
    path: &str,
    request: &Message,
) -> Answer<Message> {
    let is_old = form == Form::Before1_35;
    let done = |()| new();
    Ok(match path.strip_prefix(SERVICE).unwrap_or_default() {
        "Refresh" => done(cloud.refresh().await?),
        "NodeGroups" => {
            let group = |(id, min, max): (String, i32, i32)| {
                new()
                    .with_text(1, &id)
                    .with_int(2, min.into())
                    .with_int(3, max.into())
                    .with_text(4, "debug")
            };
            new().with_messages(1, cloud.groups().await?.into_iter().map(group))
        }
        "NodeGroupForNode" => {
            let id = cloud.group_of(node(request.required(1)?)).await?;
            new().with_messages(1, id.map(|id| new().with_text(1, &id)))
        }
        "GPULabel" => new().with_text(1, &cloud.gpu_label().await?),
        "NodeGroupTargetSize" => {
            new().with_int(1, cloud.target_size(&request.text(1)).await?.into())
        }
        "NodeGroupNodes" => {
            let instances = cloud.instances(&request.text(1)).await?;
            new().with_messages(1, instances.into_iter().map(instance))
        }
        "NodeGroupIncreaseSize" => match request.int(1) as i32 {
            delta @ 1.. => done(cloud.increase(&request.text(2), delta).await?),
            _ => return Err(Status::unknown("size increase must be positive")),
        },
        "NodeGroupDecreaseTargetSize" => match request.int(1) as i32 {
            delta @ ..0 => done(cloud.decrease(&request.text(2), delta).await?),
            _ => return Err(Status::unknown("size decrease must be negative")),
        },
        "NodeGroupDeleteNodes" => {
            let nodes = request.messages(1).map(node).collect();
            done(cloud.delete(&request.text(2), nodes).await?)
        }
        "NodeGroupTemplateNodeInfo" => {
            let template = cloud.template(&request.text(1)).await?;
            new().with_messages(if is_old { 1 } else { 2 }, [kube_node(&template)])
        }
        "NodeGroupGetOptions" => {
            let overrides = cloud.overrides(&request.text(1)).await?;
            new().with_messages(1, [options(request.required(2)?, &overrides, is_old)?])
        }
        "PricingNodePrice" => {
            let (start, end) = if is_old { (2, 3) } else { (4, 5) };
            let seconds = request.required(end)?.int(1) - request.required(start)?.int(1);
            let hourly = cloud.hourly_price(node(request.required(1)?)).await?;
            new().with_double(1, hourly * seconds as f64 / 3600.0)
        }
        _ => return Err(Status::unimplemented(path)),
    })
}

fn node(message: Message) -> Node {
    Node {
        provider_id: message.text(1),
        name: message.text(2),
        labels: message.strings(3),
        annotations: message.strings(4),
    }
}

fn instance((id, state): (String, State)) -> Message {
    let status = match state {
        State::Unspecified => None,
        State::Running => Some(new().with_int(1, 1)),
        State::Creating => Some(new().with_int(1, 2).with_messages(2, [new()])),
        State::OutOfResources(why) => {
            let error = new()
                .with_text(1, "OutOfStock")
                .with_text(2, &why)
                .with_int(3, 1);
            Some(new().with_int(1, 2).with_messages(2, [error]))
        }
        State::Deleting => Some(new().with_int(1, 3)),
    };
    new().with_text(1, &id).with_messages(2, status)
}

/// Edits the defaults, so fields that this form lacks go back as they came. Go servers do the same.
fn options(mut options: Message, overrides: &Overrides, is_old: bool) -> Answer<Message> {
    if let Some(threshold) = overrides.utilization_threshold {
        options = options.with_double(1, threshold);
    }
    let times = [
        (overrides.unneeded_time, 3, 8),
        (None, 4, 9),
        (overrides.provision_time, 5, 10),
    ];
    for (time, old_number, new_number) in times {
        let number = if is_old { old_number } else { new_number };
        options.required(number)?;
        if let Some(time) = time {
            let count = if is_old {
                time.as_nanos() as i64
            } else {
                time.as_secs() as i64
            };
            options = options.with_messages(number, [new().with_int(1, count)]);
        }
    }
    Ok(options.with_int(6, overrides.zero_or_max.into()))
}

fn kube_node(node: &Value) -> Message {
    fn text(value: &Value) -> &str {
        value.as_str().unwrap_or_default()
    }
    let map = |object: &Value, with_value: fn(Message, &str) -> Message| {
        let entries = object.as_object().into_iter().flatten();
        Vec::from_iter(entries.map(|(key, value)| with_value(new().with_text(1, key), text(value))))
    };
    let quantities = |object| {
        map(object, |entry, it| {
            entry.with_messages(2, [new().with_text(1, it)])
        })
    };
    let labels = map(&node["metadata"]["labels"], |entry, it| {
        entry.with_text(2, it)
    });
    let taints = node["spec"]["taints"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|it| {
            new()
                .with_text(1, text(&it["key"]))
                .with_text(2, text(&it["value"]))
                .with_text(3, text(&it["effect"]))
        });
    let metadata = new()
        .with_text(1, text(&node["metadata"]["name"]))
        .with_messages(11, labels);
    let status = new()
        .with_messages(1, quantities(&node["status"]["capacity"]))
        .with_messages(2, quantities(&node["status"]["allocatable"]));
    new()
        .with_messages(1, [metadata])
        .with_messages(2, [new().with_messages(5, taints)])
        .with_messages(3, [status])
}
