//! The live side against a scripted API server in memory, on a paused clock.

mod config;
mod lease;
mod real;
mod watch;
mod writes;

use std::{
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{Method, Request, Response};
use http_body_util::StreamBody;
use hyper::body::Frame;
use kube::{Client, client::Body};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Connection, http::Dialer, limiter::Rate, troubles::lock};

#[derive(Clone, Debug)]
struct Call {
    method: Method,
    uri: String,
    body: Value,
    at: Instant,
}

enum Reply {
    Json(u16, Value),
    /// These chunks, and then an end.
    Ending(Vec<String>),
    /// These chunks, and then silence.
    Stalling(Vec<String>),
    Silence,
    ConnectionRefused,
}

fn refusal(code: u16, message: &str) -> Reply {
    Reply::Json(
        code,
        json!({"kind": "Status", "code": code, "message": message}),
    )
}

fn rbac_refusal(verb: &str) -> Reply {
    refusal(
        403,
        &format!("it is forbidden: User \"u\" cannot {verb} resource \"r\""),
    )
}

#[derive(Clone, Default)]
struct Calls(Arc<Mutex<Vec<Call>>>);

impl Calls {
    fn to(&self, part: &str) -> Vec<Call> {
        let calls = lock(&self.0);
        calls
            .iter()
            .filter(|call| call.uri.contains(part))
            .cloned()
            .collect()
    }

    fn writes(&self) -> Vec<Call> {
        self.to("")
            .into_iter()
            .filter(|call| call.method != Method::GET)
            .collect()
    }
}

fn serve(script: impl FnMut(&Call) -> Reply + Send + 'static) -> (Connection, Calls) {
    let (script, calls) = (Arc::new(Mutex::new(script)), Calls::default());
    let log = calls.clone();
    let service = tower::service_fn(move |request: Request<Body>| {
        let (script, log) = (script.clone(), log.clone());
        async move {
            let (head, body) = request.into_parts();
            let body = serde_json::from_slice(&body.collect_bytes().await.unwrap());
            let call = Call {
                method: head.method,
                uri: head.uri.to_string(),
                body: body.unwrap_or_default(),
                at: Instant::now(),
            };
            let reply = lock(&script)(&call);
            lock(&log.0).push(call);
            let (code, chunks, stalls) = match reply {
                Reply::Json(code, value) => (code, vec![value.to_string()], false),
                Reply::Ending(chunks) => (200, chunks, false),
                Reply::Stalling(chunks) => (200, chunks, true),
                Reply::Silence => std::future::pending().await,
                Reply::ConnectionRefused => {
                    return Err(io::Error::from(io::ErrorKind::ConnectionRefused));
                }
            };
            let chunks = stream::iter(chunks).chain(stream::pending().take(stalls.into()));
            let frames = chunks.map(|chunk| Ok::<_, io::Error>(Frame::data(Bytes::from(chunk))));
            Ok(Response::builder()
                .status(code)
                .body(StreamBody::new(frames))
                .unwrap())
        }
    });
    let dialer = Dialer::new(move || Ok(Client::new(service.clone(), "default")));
    let connection = Connection::over(dialer, "mock".into(), Rate::new(5.0, 10));
    (connection.unwrap(), calls)
}

async fn pass(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}
