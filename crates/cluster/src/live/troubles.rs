//! What is wrong at present, with each thing logged when it starts and when it ends.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use plimsoll_model::{Problem, Severity};
use tokio::time::Instant;

use super::{http::CallError, permissions::Permission};
use crate::{Source, UNAVAILABLE};

/// An API server that has just started refuses everyone until it has read the roles.
const STARTING_UP: Duration = Duration::from_secs(15);
/// Time for credentials to be loaded again several times, and for their files to be rewritten.
const REFUSALS_LAST: Duration = Duration::from_secs(30);

/// Nothing in this crate leaves data half changed under a lock, so poison can be ignored.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Something that keeps calling until it succeeds.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Caller {
    Watch(Source),
    Election,
}

pub(super) struct Troubles {
    server: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each with since when it has not been authenticated, if that is why it fails.
    failing: BTreeMap<Caller, Option<Instant>>,
    /// Stands from when that has lasted until no caller fails for it.
    unauthenticated: Option<Problem>,
    /// Stands from the first caller's failure to the last one's recovery.
    outage: Option<Problem>,
    denied: BTreeMap<Permission, Problem>,
    last_unanswered: Option<Instant>,
}

impl State {
    fn note_authentication(&mut self) {
        if self.failing.values().all(Option::is_none) {
            self.unauthenticated = None;
        }
    }

    fn may_be_starting(&self) -> bool {
        self.last_unanswered
            .is_some_and(|at| at.elapsed() < STARTING_UP)
    }
}

impl Troubles {
    pub fn new(server: String) -> Self {
        Self {
            server,
            state: Mutex::default(),
        }
    }

    pub fn server(&self) -> &str {
        &self.server
    }

    pub fn problems(&self) -> Vec<Problem> {
        let state = lock(&self.state);
        state
            .denied
            .values()
            .chain(&state.unauthenticated)
            .chain(&state.outage)
            .cloned()
            .collect()
    }

    /// Whether the server was away so lately that its refusals mean nothing.
    pub fn may_be_starting(&self) -> bool {
        lock(&self.state).may_be_starting()
    }

    pub fn failed(&self, caller: &Caller, error: &CallError) {
        let mut state = lock(&self.state);
        let since = state.failing.entry(caller.clone()).or_default();
        *since = (error.is_unauthenticated()).then(|| since.unwrap_or_else(Instant::now));
        if since.is_some_and(|since| since.elapsed() >= REFUSALS_LAST) {
            state.unauthenticated.get_or_insert_with(|| {
                let problem = Problem {
                    severity: Severity::Error,
                    code: "credentials-refused",
                    message: format!(
                        "there are no credentials that the API server at {} accepts: {error}",
                        self.server
                    ),
                    fix: "renew the token, certificate or kubeconfig, or fix the credential plugin; no restart is needed".into(),
                };
                crate::log_problem(&problem);
                problem
            });
        }
        state.note_authentication();
        if matches!(error, CallError::Unanswered(_)) {
            state.last_unanswered = Some(Instant::now());
        }
        state.outage.get_or_insert_with(|| {
            let problem = Problem {
                severity: Severity::Warning,
                code: UNAVAILABLE,
                message: format!("the API server at {} is unavailable: {error}", self.server),
                fix: "calls are being retried; if it lasts, check the address and credentials"
                    .into(),
            };
            crate::log_problem(&problem);
            problem
        });
    }

    /// Says whether this caller had been failing.
    pub fn answered(&self, caller: &Caller) -> bool {
        let mut state = lock(&self.state);
        let was_failing = state.failing.remove(caller).is_some();
        state.note_authentication();
        if state.failing.is_empty() && state.outage.take().is_some() {
            tracing::info!("the API server at {} is available again", self.server);
        }
        was_failing
    }

    /// Takes note of what the result of a call says about the permission that it needed.
    pub fn learn<T>(&self, permission: Permission, result: &Result<T, CallError>) {
        let mut state = lock(&self.state);
        match result {
            Err(error) if error.is_forbidden() && state.may_be_starting() => {}
            // Admission and terminating namespaces also answer 403, in other words than RBAC's.
            Err(error) if error.is_forbidden() && error.says(&permission.denial()) => {
                state.denied.entry(permission).or_insert_with(|| {
                    let problem = permission.missing();
                    crate::log_problem(&problem);
                    problem
                });
            }
            Err(error @ CallError::Refused { code, .. })
                if code.is_server_error() || error.is(http::StatusCode::UNAUTHORIZED) => {}
            Err(CallError::Unanswered(_) | CallError::NoCredentials(_)) => {}
            _ => {
                if state.denied.remove(&permission).is_some() {
                    tracing::info!("now permitted to {permission}");
                }
            }
        }
    }
}
