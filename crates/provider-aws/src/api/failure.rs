//! How a call to AWS can fail, sorted by what the caller may conclude.

use std::{error::Error, io};

use aws_smithy_runtime_api::client::{orchestrator::HttpResponse, result::SdkError};
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use plimsoll_model::WriteError;

use super::Action;
use crate::credentials::NoCredentials;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub action: Action,
    pub kind: Kind,
    /// AWS's error code.
    pub code: Option<String>,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Throttled,
    /// IAM forbids it.
    Denied,
    /// AWS did not act, and may on another try.
    Busy,
    /// AWS did not act, and will not on the same request.
    Rejected,
    /// The request never left, or its credentials were not accepted.
    Unsent,
    /// An error from which it cannot be told whether AWS acted.
    Broken,
    /// A server error that is not in AWS's format, as an emulator gives for a call that it lacks.
    Garbled,
    TimedOut,
}

const LONGEST_MESSAGE: usize = 400;

impl Failure {
    pub fn new(action: Action, kind: Kind, message: impl Into<String>) -> Self {
        Self {
            action,
            kind,
            code: None,
            message: message.into(),
        }
    }

    pub fn from_sdk<E>(action: Action, error: &SdkError<E, HttpResponse>) -> Self
    where
        E: ProvideErrorMetadata + Error + 'static,
    {
        let status = error
            .raw_response()
            .map(|response| response.status().as_u16());
        let code = error.as_service_error().and_then(E::code);
        let (kind, message) = match (status, code) {
            (Some(status), Some(code)) => (
                kind_of(code, status),
                error
                    .as_service_error()
                    .and_then(E::message)
                    .unwrap_or_default()
                    .to_owned(),
            ),
            // The parser's complaint could quote the reply, and a reply can hold user data.
            (Some(status), None) => {
                let kind = if matches!(status, 500 | 501) {
                    Kind::Garbled
                } else {
                    kind_of("", status)
                };
                (
                    kind,
                    format!("an unreadable reply with HTTP status {status}"),
                )
            }
            (None, _) => {
                let causes = || std::iter::successors(error.source(), |cause| (*cause).source());
                let unsent = matches!(error, SdkError::ConstructionFailure(_))
                    || causes().any(precedes_sending);
                let first = causes().position(|cause| cause.is::<NoCredentials>());
                let text: Vec<_> = (causes().skip(first.unwrap_or(0)))
                    .map(ToString::to_string)
                    .collect();
                (
                    if unsent { Kind::Unsent } else { Kind::Broken },
                    text.join(": "),
                )
            }
        };
        let message = message.split_whitespace().collect::<Vec<_>>().join(" ");
        Self {
            action,
            kind,
            code: code.map(String::from),
            message: message.chars().take(LONGEST_MESSAGE).collect(),
        }
    }

    /// Whether a write that failed so may have taken effect.
    pub fn is_uncertain(&self) -> bool {
        matches!(self.kind, Kind::Broken | Kind::Garbled | Kind::TimedOut)
    }

    /// Whether asking again soon would get the same answer.
    pub fn is_lasting(&self) -> bool {
        matches!(self.kind, Kind::Denied | Kind::Rejected)
    }
}

fn precedes_sending(cause: &(dyn Error + 'static)) -> bool {
    cause.is::<WriteError>()
        || cause.is::<aws_credential_types::provider::error::CredentialsError>()
        || cause
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
}

fn kind_of(code: &str, status: u16) -> Kind {
    match code {
        "Throttling"
        | "ThrottlingException"
        | "RateExceeded"
        | "RequestLimitExceeded"
        | "TooManyRequestsException" => Kind::Throttled,
        "ExpiredToken"
        | "ExpiredTokenException"
        | "RequestExpired"
        | "InvalidClientTokenId"
        | "AuthFailure"
        | "SignatureDoesNotMatch"
        | "UnrecognizedClientException" => Kind::Unsent,
        "AccessDenied" | "AccessDeniedException" | "UnauthorizedOperation" => Kind::Denied,
        "ScalingActivityInProgress" | "ResourceContention" | "InvalidNextToken" => Kind::Busy,
        _ => match status {
            429 => Kind::Throttled,
            403 if code.is_empty() => Kind::Unsent,
            403 => Kind::Denied,
            408 => Kind::Broken,
            400..500 => Kind::Rejected,
            _ => Kind::Broken,
        },
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.code, self.kind) {
            (_, Kind::Denied) => write!(f, "IAM does not allow {}: {}", self.action, self.message),
            (Some(code), _) => write!(f, "{}: {code}: {}", self.action, self.message),
            (None, _) => write!(f, "{}: {}", self.action, self.message),
        }
    }
}

/// For a failure after which nothing can have been written.
impl From<Failure> for WriteError {
    fn from(failure: Failure) -> Self {
        if failure.is_lasting() {
            Self::Refused(failure.to_string())
        } else {
            Self::Unavailable(failure.to_string())
        }
    }
}
