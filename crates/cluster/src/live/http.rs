//! Single calls to the API server, with credentials that are loaded again when they are refused.

use std::{
    error::Error,
    ops::RangeInclusive,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderMap, Method, Request, Response, StatusCode, header};
use http_body_util::BodyExt;
use jiff::fmt::rfc2822::DateTimeParser;
use kube::{Client, client::Body};
use plimsoll_model::{ClockSkew, GoDuration, Time};
use serde_json::Value;
use tokio::{sync::watch, time::Instant};

use super::{ConnectError, credentials, retry::Retries, troubles::lock};

const USER_AGENT: &str = concat!("plimsoll/", env!("CARGO_PKG_VERSION"));
/// How long an ordinary call may take.
pub(super) const CALL_LIMIT: Duration = Duration::from_secs(15);
/// The least time between two loads of credentials that refusals cause. A load may run a plugin.
pub(super) const RELOAD_GAP: Duration = Duration::from_secs(5);
/// A server that asks for a longer pause is asked again after this one.
const LONGEST_RETRY_AFTER: Duration = Duration::from_mins(1);

type Dialed = Result<Client, ConnectError>;

/// Makes clients, and tells all their users when the connections they hold are suspect.
pub(super) struct Dialer {
    make_client: Box<dyn Fn() -> Dialed + Send + Sync>,
    generation: watch::Sender<u64>,
    last_date: Mutex<Option<Dated>>,
}

/// A reply's `Date` header.
#[derive(Clone, Copy)]
struct Dated {
    date: Time,
    sent: Instant,
    received: Instant,
}

impl Dialer {
    pub fn new(make_client: impl Fn() -> Dialed + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self {
            make_client: Box::new(make_client),
            generation: watch::Sender::new(0),
            last_date: Mutex::default(),
        })
    }

    fn client(&self) -> Dialed {
        (self.make_client)()
    }

    fn generation(&self) -> u64 {
        *self.generation.borrow()
    }

    /// What has silenced one connection has most likely silenced the others of its age. Lease renewals
    /// are frequent, so this is how a watch learns within seconds that it is dead.
    fn retire(&self, generation: u64) {
        self.generation.send_if_modified(|present| {
            let is_news = *present == generation;
            *present += u64::from(is_news);
            is_news
        });
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum CallError {
    #[error("{message} (HTTP {})", code.as_u16())]
    Refused {
        code: StatusCode,
        message: String,
        retry_after: Option<Duration>,
    },
    /// Nothing was sent.
    #[error("{0}")]
    NoCredentials(String),
    /// No usable answer came, so a write may or may not have been made.
    #[error("{0}")]
    Unanswered(String),
}

impl CallError {
    /// From a `Status` object, or from whatever a proxy sent in its place.
    pub fn refusal(code: StatusCode, status: &Value) -> Self {
        let causes = status["details"]["causes"].as_array().into_iter().flatten();
        let budget = causes.filter(|cause| cause["reason"] == "DisruptionBudget");
        let parts = [status].into_iter().chain(budget);
        let parts: Vec<_> = parts.filter_map(|part| part["message"].as_str()).collect();
        let message = match parts[..] {
            [] => code.canonical_reason().unwrap_or("refused").into(),
            _ => one_line(&parts.join(" ")),
        };
        let retry_after = status["details"]["retryAfterSeconds"].as_u64();
        Self::Refused {
            code,
            message,
            retry_after: retry_after.map(Duration::from_secs),
        }
    }

    async fn of_response(response: Response<Body>) -> Self {
        let (head, body) = response.into_parts();
        let status = match read_all(body).await {
            Ok(json) => serde_json::from_slice(&json).unwrap_or_default(),
            Err(error) => return error,
        };
        let mut error = Self::refusal(head.status, &status);
        if let Self::Refused { retry_after, .. } = &mut error {
            *retry_after = asked_pause(&head.headers).or(*retry_after);
        }
        error
    }

    /// How long the server asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Refused { retry_after, .. } => Some((*retry_after)?.min(LONGEST_RETRY_AFTER)),
            _ => None,
        }
    }

    pub fn is_overload(&self) -> bool {
        matches!(self, Self::Refused { code, .. } if is_overload(*code))
    }

    pub fn is_unauthenticated(&self) -> bool {
        self.is(StatusCode::UNAUTHORIZED) || matches!(self, Self::NoCredentials(_))
    }

    pub fn garbled(error: serde_json::Error) -> Self {
        Self::Unanswered(format!("its answer cannot be read: {error}"))
    }

    pub fn is(&self, expected: StatusCode) -> bool {
        matches!(self, Self::Refused { code, .. } if *code == expected)
    }

    pub fn says(&self, words: &str) -> bool {
        matches!(self, Self::Refused { message, .. } if message.contains(words))
    }

    pub fn is_forbidden(&self) -> bool {
        self.is(StatusCode::FORBIDDEN)
    }
}

fn is_overload(code: StatusCode) -> bool {
    code == StatusCode::TOO_MANY_REQUESTS || code.is_server_error()
}

/// Like client-go, it reads only the form in seconds.
fn asked_pause(headers: &HeaderMap) -> Option<Duration> {
    let seconds = headers.get(header::RETRY_AFTER)?.to_str().ok()?;
    seconds.parse().ok().map(Duration::from_secs)
}

pub(super) struct Http {
    dialer: Arc<Dialer>,
    held: Arc<tokio::sync::Mutex<Held>>,
}

struct Held {
    client: Client,
    generation: u64,
    /// Set when this client's credentials or trust have failed.
    is_refused: Arc<AtomicBool>,
    reloaded: Option<Instant>,
    /// Why the last try at a new client failed.
    failure: Option<ConnectError>,
}

impl Held {
    fn is_stale(&self, generation: u64) -> bool {
        // A certificate from a credential plugin is fetched only when a client is made.
        let expired = (self.client.valid_until()).is_some_and(|end| end <= jiff::Timestamp::now());
        let is_due = self.reloaded.is_none_or(|at| at.elapsed() >= RELOAD_GAP);
        let needs_credentials = expired || self.is_refused.load(Ordering::Relaxed);
        (is_due && needs_credentials)
            || (self.generation != generation && (is_due || self.failure.is_none()))
    }

    fn reload(&mut self, dialer: &Dialer) {
        let generation = dialer.generation();
        match dialer.client() {
            Ok(client) => {
                (self.client, self.generation) = (client, generation);
                (self.is_refused, self.failure) = (Arc::default(), None);
            }
            Err(error) => {
                if self.failure.as_ref() != Some(&error) {
                    tracing::warn!("the credentials could not be loaded again: {error}");
                }
                self.failure = Some(error);
            }
        }
        self.reloaded = Some(Instant::now());
    }
}

impl Http {
    pub fn new(dialer: Arc<Dialer>) -> Result<Self, ConnectError> {
        let held = Held {
            generation: dialer.generation(),
            client: dialer.client()?,
            is_refused: Arc::default(),
            reloaded: None,
            failure: None,
        };
        Ok(Self {
            held: Arc::new(held.into()),
            dialer,
        })
    }

    /// Ends when the connections that are open now have become suspect.
    pub fn retirement(&self) -> impl Future<Output = ()> + use<> {
        let mut generations = self.dialer.generation.subscribe();
        async move { drop(generations.changed().await) }
    }

    pub fn reconnect(&self) {
        self.dialer.retire(self.dialer.generation());
    }

    /// What the server's clock can show now.
    pub fn time(&self) -> Option<RangeInclusive<Time>> {
        let last = (*lock(&self.dialer.last_date))?;
        Some(ClockSkew::bounds(
            last.date,
            last.sent.elapsed(),
            last.received.elapsed(),
        ))
    }

    /// Sends a request and reads its whole answer as JSON.
    pub async fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
        limit: Duration,
    ) -> Result<Value, CallError> {
        let answer = async { read_all(self.send(method, path, body).await?).await };
        serde_json::from_slice(&self.within(limit, answer).await?).map_err(CallError::garbled)
    }

    pub async fn get_bytes(&self, path: &str, limit: Duration) -> Result<Vec<u8>, CallError> {
        let answer = async { read_all(self.send(Method::GET, path, None).await?).await };
        self.within(limit, answer).await
    }

    /// `None` as soon as the answer is longer than `bytes`.
    pub async fn get_at_most(
        &self,
        path: &str,
        bytes: usize,
        limit: Duration,
    ) -> Result<Option<Vec<u8>>, CallError> {
        let answer = async { read_at_most(self.send(Method::GET, path, None).await?, bytes).await };
        self.within(limit, answer).await
    }

    /// Starts an answer that goes on, to be read with [`Self::next_chunk`].
    pub async fn open(&self, path: &str) -> Result<Body, CallError> {
        self.within(CALL_LIMIT, self.send(Method::GET, path, None))
            .await
    }

    pub async fn next_chunk(
        &self,
        body: &mut Body,
        limit: Duration,
    ) -> Result<Option<Bytes>, CallError> {
        self.within(limit, next_chunk(body)).await
    }

    async fn within<T>(
        &self,
        limit: Duration,
        call: impl Future<Output = Result<T, CallError>>,
    ) -> Result<T, CallError> {
        let generation = self.dialer.generation();
        tokio::time::timeout(limit, call).await.unwrap_or_else(|_| {
            self.dialer.retire(generation);
            Err(CallError::Unanswered(format!(
                "no answer in {}",
                GoDuration(limit)
            )))
        })
    }

    /// The client to use now, and the flag by which to report that it was refused.
    async fn client(&self) -> Result<(Client, Arc<AtomicBool>), CallError> {
        let mut held = self.held.clone().lock_owned().await;
        if held.is_stale(self.dialer.generation()) {
            let dialer = self.dialer.clone();
            // A credential plugin blocks, and may take longer than this call may.
            let reload = tokio::task::spawn_blocking(move || {
                held.reload(&dialer);
                held
            });
            held = reload.await.map_err(unanswered)?;
        }
        Ok((held.client.clone(), held.is_refused.clone()))
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Body, CallError> {
        let content_type = match method {
            Method::PATCH => "application/merge-patch+json",
            _ => "application/json",
        };
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::USER_AGENT, USER_AGENT)
            .header(header::ACCEPT, "application/json")
            .header(header::CONTENT_TYPE, content_type)
            .body(body.map_or_else(Body::empty, |body| body.to_string().into_bytes().into()))
            .map_err(unanswered)?;
        let response = self.exchange(request).await?;
        match response.status().is_success() {
            true => Ok(response.into_body()),
            false => Err(CallError::of_response(response).await),
        }
    }

    /// Sends a request that someone else has built, and repeats it only if it is a read.
    pub async fn forward(&self, request: Request<Body>) -> Result<Response<Body>, CallError> {
        let (head, body) = request.into_parts();
        if head.method != Method::GET {
            return self.exchange(Request::from_parts(head, body)).await;
        }
        let continues = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes())
            .any(|(key, value)| key == "continue" && !value.is_empty());
        let mut retries = Retries::default();
        loop {
            let request = Request::from_parts(head.clone(), Body::empty());
            let error = match self.exchange(request).await {
                Ok(response) if is_overload(response.status()) => {
                    CallError::of_response(response).await
                }
                Ok(response) => return Ok(response),
                Err(error) => error,
            };
            retries.wait(error, continues).await?;
        }
    }

    async fn exchange(&self, request: Request<Body>) -> Result<Response<Body>, CallError> {
        let (client, is_refused) = self.client().await?;
        let sent = Instant::now();
        let response = client.send(request).await.map_err(|error| {
            if credentials::are_missing(&error) || credentials::failed_handshake(&error) {
                is_refused.store(true, Ordering::Relaxed);
            }
            unanswered(error)
        })?;
        if response.status() == StatusCode::UNAUTHORIZED {
            is_refused.store(true, Ordering::Relaxed);
        }
        if response.status().is_success() {
            // An error may come from a proxy, which has a clock of its own.
            let date = response.headers().get(header::DATE);
            if let Some(Ok(date)) = date.map(|date| DateTimeParser::new().parse_timestamp(date)) {
                let (date, received) = (date.into(), Instant::now());
                *lock(&self.dialer.last_date) = Some(Dated {
                    date,
                    sent,
                    received,
                });
            }
        }
        Ok(response)
    }
}

async fn next_chunk(body: &mut Body) -> Result<Option<Bytes>, CallError> {
    let frame = body.frame().await.transpose().map_err(unanswered)?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

async fn read_all(body: Body) -> Result<Vec<u8>, CallError> {
    Ok(read_at_most(body, usize::MAX).await?.unwrap_or_default())
}

async fn read_at_most(mut body: Body, bytes: usize) -> Result<Option<Vec<u8>>, CallError> {
    let mut all = Vec::new();
    while let Some(chunk) = next_chunk(&mut body).await? {
        if all.len() + chunk.len() > bytes {
            return Ok(None);
        }
        all.extend_from_slice(&chunk);
    }
    Ok(Some(all))
}

fn unanswered(error: impl Error + 'static) -> CallError {
    match (
        credentials::are_missing(&error),
        credentials::explain(&error),
    ) {
        (true, why) => return CallError::NoCredentials(why.unwrap_or_else(|| describe(&error))),
        (false, Some(why)) => return CallError::Unanswered(why),
        (false, None) => {}
    }
    // The outer layers say only that a service or client failed.
    let root = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    let why = root.last().map(describe).unwrap_or_default();
    // rustls ends one of its messages with a link to its manual.
    CallError::Unanswered(
        why.split(": https://docs.rs")
            .next()
            .unwrap_or_default()
            .into(),
    )
}

/// An error and its causes on one line, each said once.
pub(super) fn describe(error: &dyn Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| (*cause).source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    one_line(&text)
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Escapes a name for use in a path or a query.
pub(super) fn escaped(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
