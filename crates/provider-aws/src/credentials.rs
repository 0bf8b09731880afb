//! The SDK's chain of credentials, with `aws login` profiles and errors that say what to do.

use std::{
    error::Error,
    sync::atomic::{AtomicBool, Ordering},
};

use aws_config::credential_process::CredentialProcessProvider;
use aws_credential_types::{
    Credentials,
    provider::{
        self, ProvideCredentials, SharedCredentialsProvider, error::CredentialsError, future,
    },
};

/// The AWS CLI made the session, and can refresh it.
const EXPORT: &str = "aws configure export-credentials --format process";
/// How the SDK opens the reason of each source that had nothing.
const NOT_ENABLED: &str = "the credential provider was not enabled: ";

/// Why there are no credentials, whole: the SDK's layers above it add nothing.
#[derive(Debug, thiserror::Error)]
#[error("no AWS credentials: {0}")]
pub(crate) struct NoCredentials(String);

#[derive(Debug)]
pub(crate) struct Chain {
    sdk: SharedCredentialsProvider,
    /// The SDK reports a `login_session` only the first time that it is asked.
    is_login: AtomicBool,
}

impl Chain {
    pub fn new(sdk: SharedCredentialsProvider) -> Self {
        Self {
            sdk,
            is_login: false.into(),
        }
    }

    async fn credentials(&self) -> provider::Result {
        if !self.is_login.load(Ordering::Relaxed) {
            match self.sdk.provide_credentials().await {
                Err(error) if text(&error).contains("credentials-login") => {
                    self.is_login.store(true, Ordering::Relaxed);
                }
                result => return result.map_err(explained),
            }
        }
        let exported = CredentialProcessProvider::new(EXPORT.into());
        exported.provide_credentials().await.map_err(|error| {
            CredentialsError::provider_error(NoCredentials(format!(
                "the profile is from `aws login`, and `{EXPORT}` failed; have the AWS CLI on PATH, and log in again: {}",
                text(&error).rsplit("Stderr: ").next().unwrap_or_default()
            )))
        })
    }
}

impl ProvideCredentials for Chain {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(self.credentials())
    }

    fn fallback_on_interrupt(&self) -> Option<Credentials> {
        self.sdk.fallback_on_interrupt()
    }
}

/// The SDK's chain gives the reasons of its sources only as text.
fn text(error: &CredentialsError) -> String {
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    Vec::from_iter(causes.map(ToString::to_string)).join(": ")
}

/// Keeps the kind of error, by which the SDK decides whether to go on with expiring credentials.
fn explained(error: CredentialsError) -> CredentialsError {
    let text = text(&error);
    match error {
        CredentialsError::CredentialsNotLoaded(_) => {
            CredentialsError::not_loaded(NoCredentials(why_none(&text)))
        }
        CredentialsError::ProviderError(_) if text.contains("IMDS session token") => {
            CredentialsError::provider_error(NoCredentials(
                "instance metadata refused an IMDSv2 token, as it does when it is disabled or behind a proxy that knows only IMDSv1. Cluster Autoscaler falls back to IMDSv1, and Plimsoll does not. Enable IMDSv2, or use IRSA or EKS Pod Identity".into(),
            ))
        }
        other => other,
    }
}

/// `attempts` has a heading, and then a line for each source.
fn why_none(attempts: &str) -> String {
    let reason = |source: &str| {
        let mut lines = attempts.lines();
        let reason = lines.find_map(|line| line.trim().strip_prefix(source));
        reason.unwrap_or_default().replace(NOT_ENABLED, "")
    };
    let metadata = reason("Ec2InstanceMetadata: ");
    // The connection is made, and the reply alone is dropped on its way to the pod.
    if metadata.contains("read timeout") {
        return "instance metadata did not answer the request for an IMDSv2 token, as happens in a pod on a node whose hop limit is 1. Cluster Autoscaler falls back to IMDSv1, and Plimsoll does not. Set HttpPutResponseHopLimit to 2 on the instance and in its launch template, or use IRSA or EKS Pod Identity".into();
    }
    format!(
        "there are none in the environment, from IRSA or EKS Pod Identity, in a profile ({}) or from instance metadata ({metadata})",
        reason("Profile: ")
    )
}
