//! Calls that are rate-limited and, if they write, fenced.

use std::{future::poll_fn, pin::pin, sync::Arc, task::Poll};

use http::StatusCode;
use serde_json::Value;

use super::{
    Connection,
    http::{CALL_LIMIT, CallError, Http},
    limiter::Limiter,
    permissions::{Permission, Target, Verb},
    troubles::Troubles,
};
use crate::{ApiError, Leadership};

/// How often an update is tried when others keep changing the object.
const UPDATE_ATTEMPTS: u32 = 5;

#[derive(Debug)]
pub(super) enum Failure {
    Fenced,
    Call(CallError),
}

impl Failure {
    pub fn is(&self, code: StatusCode) -> bool {
        matches!(self, Self::Call(error) if error.is(code))
    }
}

impl From<Failure> for ApiError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Fenced => Self::Fenced,
            // A proxy's own 404 does not name the object.
            Failure::Call(error)
                if error.is(StatusCode::NOT_FOUND) && error.says("\" not found") =>
            {
                Self::Gone
            }
            Failure::Call(error) => Self::Failed(error.to_string()),
        }
    }
}

pub(super) struct Writer {
    pub http: Arc<Http>,
    pub troubles: Arc<Troubles>,
    pub limiter: Limiter,
    pub leadership: Arc<dyn Leadership>,
}

impl Writer {
    /// Each has a rate limit of its own.
    pub fn new(connection: &Connection, leadership: Arc<dyn Leadership>) -> Self {
        Self {
            http: connection.http.clone(),
            troubles: connection.troubles.clone(),
            limiter: Limiter::new(connection.rate),
            leadership,
        }
    }

    pub async fn get(&self, target: Target, path: &str) -> Result<Value, Failure> {
        self.limiter.wait().await;
        self.call(Permission(Verb::Get, target), path, None).await
    }

    pub async fn write(
        &self,
        permission: Permission,
        path: &str,
        body: &Value,
    ) -> Result<Value, Failure> {
        self.check()?;
        self.limiter.wait().await;
        self.check()?;
        // Connecting takes time too, so the fence is asked whenever the call is about to go further.
        let mut call = pin!(self.call(permission, path, Some(body)));
        poll_fn(|context| {
            if self.leadership.may_write() {
                return call.as_mut().poll(context);
            }
            let why = "leadership was lost during the call";
            Poll::Ready(Err(Failure::Call(CallError::Unanswered(why.into()))))
        })
        .await
    }

    /// Reads an object, lets `edit` say whether it changed it, and writes it back if no one else has.
    pub async fn update(
        &self,
        target: Target,
        path: &str,
        edit: impl Fn(&mut Value) -> bool,
    ) -> Result<Value, Failure> {
        self.update_through((target, path), (target, path), edit)
            .await
    }

    /// The same, where the object is written to a subresource.
    pub async fn update_through(
        &self,
        read: (Target, &str),
        (target, path): (Target, &str),
        edit: impl Fn(&mut Value) -> bool,
    ) -> Result<Value, Failure> {
        let mut attempts = 0;
        loop {
            self.check()?;
            let mut object = self.get(read.0, read.1).await?;
            if !edit(&mut object) {
                return Ok(object);
            }
            attempts += 1;
            match self
                .write(Permission(Verb::Update, target), path, &object)
                .await
            {
                Err(failure) if failure.is(StatusCode::CONFLICT) && attempts < UPDATE_ATTEMPTS => {}
                result => return result,
            }
        }
    }

    fn check(&self) -> Result<(), Failure> {
        self.leadership
            .may_write()
            .then_some(())
            .ok_or(Failure::Fenced)
    }

    async fn call(
        &self,
        permission: Permission,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Value, Failure> {
        let result = self
            .http
            .call(permission.0.method(), path, body, CALL_LIMIT)
            .await;
        self.troubles.learn(permission, &result);
        result.map_err(Failure::Call)
    }
}
