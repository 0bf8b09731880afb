//! Passes Plimsoll's calls to the emulator, and records them.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;
use aws_smithy_http_client::{Connector, tls};
use aws_smithy_runtime_api::client::http::HttpConnector;
use aws_smithy_types::{body::SdkBody, byte_stream::ByteStream};
use axum::{
    body::Bytes,
    extract::State,
    response::{IntoResponse, Response},
};
use http::{StatusCode, header::HOST, request::Parts};
use jiff::Timestamp;
use plimsoll_fake_asg::{CallOutcome, Fact, Writer};

use super::{Cause, Emulated};

pub(super) const TLS: tls::Provider = tls::Provider::Rustls(tls::rustls_provider::CryptoMode::Ring);

pub(super) struct Upstream {
    url: String,
    connector: Connector,
}

type Reply = (StatusCode, String);

impl Upstream {
    pub fn new(url: &str) -> Self {
        Self {
            url: url.into(),
            connector: Connector::builder().tls_provider(TLS).build(),
        }
    }

    async fn send(&self, mut head: Parts, body: Bytes) -> Result<Reply> {
        head.uri = format!("{}{}", self.url, head.uri.path()).parse()?;
        head.headers.remove(HOST);
        let request = http::Request::from_parts(head, SdkBody::from(body));
        let response = self.connector.call(request.try_into()?).await?;
        let status = StatusCode::from_u16(response.status().as_u16())?;
        let body = ByteStream::new(response.into_body()).collect().await?;
        Ok((status, String::from_utf8(body.to_vec())?))
    }
}

/// In a task of its own, so that a write is recorded even if Plimsoll is killed while it waits.
pub(super) async fn relay(
    State(cloud): State<Arc<Emulated>>,
    head: Parts,
    body: Bytes,
) -> Response {
    let exchange = tokio::spawn(async move {
        exchange(&cloud, head, body).await.unwrap_or_else(|error| {
            let problem = cloud.broken.get_or_init(|| format!("{error:#}"));
            (StatusCode::BAD_GATEWAY, problem.clone())
        })
    });
    exchange
        .await
        .unwrap_or((StatusCode::BAD_GATEWAY, String::new()))
        .into_response()
}

async fn exchange(cloud: &Emulated, head: Parts, body: Bytes) -> Result<Reply> {
    let mut arguments: BTreeMap<String, String> =
        form_urlencoded::parse(&body).into_owned().collect();
    let action = arguments
        .remove("Action")
        .unwrap_or_else(|| head.uri.path().into());
    let is_ec2 = arguments
        .remove("Version")
        .is_some_and(|version| version == "2016-11-15");
    let permission = format!("{}:{action}", if is_ec2 { "ec2" } else { "autoscaling" });
    let denied = cloud.mirror().account.denies(&permission);

    let _turn = if is_ec2 {
        None
    } else {
        Some(cloud.turn.lock().await)
    };
    let at = Timestamp::now();
    let (status, reply) = if denied {
        denial(&permission, is_ec2)
    } else {
        cloud.upstream.send(head, body).await?
    };
    if let Some(cause) = cause_of(&action, &arguments) {
        cloud.mirror().record_if_repeated(&cause, at);
        if status.is_success() {
            cloud.read_back(&cause, at).await?;
        }
    } else if action == "DescribeAutoScalingGroups" {
        cloud.mirror().record_reads(&reply, at);
    }
    let outcome = if status.is_success() {
        CallOutcome::Ok
    } else {
        let code = reply
            .split_once("<Code>")
            .and_then(|(_, rest)| rest.split('<').next());
        CallOutcome::Error(code.unwrap_or(status.as_str()).into())
    };
    cloud.mirror().record(
        at,
        Fact::Call {
            action,
            arguments,
            outcome,
        },
    );
    Ok((status, reply))
}

fn cause_of(action: &str, arguments: &BTreeMap<String, String>) -> Option<Cause> {
    match action {
        "SetDesiredCapacity" => Some(Cause::Set {
            group: arguments.get("AutoScalingGroupName")?.clone(),
            by: Writer::ClientSet,
        }),
        "TerminateInstanceInAutoScalingGroup" => Some(Cause::Terminate {
            instance: arguments.get("InstanceId")?.clone(),
            decrement: arguments.get("ShouldDecrementDesiredCapacity")? == "true",
        }),
        _ => None,
    }
}

/// Emulators do not enforce IAM, so the proxy does.
fn denial(permission: &str, is_ec2: bool) -> Reply {
    let error = |code| {
        format!(
            "<Error><Code>{code}</Code><Message>not authorized to perform: {permission}</Message></Error>"
        )
    };
    let body = if is_ec2 {
        format!(
            "<Response><Errors>{}</Errors></Response>",
            error("UnauthorizedOperation")
        )
    } else {
        format!("<ErrorResponse>{}</ErrorResponse>", error("AccessDenied"))
    };
    (StatusCode::FORBIDDEN, body)
}
