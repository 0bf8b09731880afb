//! Plays the kubelet, on a real API server, for instances that do not exist.
//!
//! It registers each instance's Node and CSINode, renews the node's lease, reports bound pods as
//! running, completes and deletes them as their [annotations](plimsoll_fake_asg::PodBehaviour) say,
//! and deletes the Node when the instance ends. It touches no other node, nor the pods on one.

mod follow;
mod nodes;
mod pods;

pub use nodes::MARK;

use std::{collections::BTreeMap, convert::Infallible, future::Future, time::Duration};

use futures::{StreamExt, stream};
use kube::Client;
use plimsoll_fake_asg::{FakeCloud, Kubelet};
use tokio::{sync::watch, time::Instant};

pub use self::follow::{Seen, follow};

/// How often the fleet and the pods' timers are looked at. A look makes no calls by itself.
const TICK: Duration = Duration::from_millis(200);
const CALL_LIMIT: Duration = Duration::from_secs(10);
const AFTER_FAILURE: Duration = Duration::from_secs(1);

/// Where the instances come from.
pub trait Fleet: Send + Sync {
    /// One for each Node that should exist now.
    fn kubelets(&self) -> Vec<Kubelet>;

    /// Nodes made by someone else, whose leases and pods need tending too.
    fn adopted(&self) -> Vec<String> {
        Vec::new()
    }
}

impl Fleet for FakeCloud {
    fn kubelets(&self) -> Vec<Kubelet> {
        FakeCloud::kubelets(self)
    }
}

/// What the pods on a node can expect.
#[derive(Clone, Copy, PartialEq)]
enum Host {
    Running,
    GoneSince(Instant),
}

/// By node name. A node whose kubelet is silent is left out.
type Hosts = BTreeMap<String, Host>;

/// Runs until dropped. Calls that fail are logged and tried again.
pub async fn run(client: Client, fleet: impl Fleet) -> Infallible {
    let (publish, hosts) = watch::channel(Hosts::new());
    tokio::select! {
        biased;
        never = nodes::run(client.clone(), fleet, publish) => never,
        never = pods::run(client, hosts) => never,
    }
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Api(#[from] kube::Error),
    #[error("the object is not valid: {0}")]
    Invalid(#[from] serde_json::Error),
    #[error("a node of that name exists and is not a fake one")]
    Foreign,
    #[error("the API server did not answer")]
    TimedOut,
}

/// Treats an object that is not there as a success.
fn unless_gone<T>(result: kube::Result<T>) -> Result<(), Error> {
    match result {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
        other => Ok(other.map(drop)?),
    }
}

/// Makes the calls a few at a time, and returns the names of those that succeeded.
async fn attempt_all<F>(doing: &str, calls: Vec<(String, F)>) -> Vec<String>
where
    F: Future<Output = Result<(), Error>>,
{
    let count = calls.len();
    let mut attempts = Vec::new();
    for (name, call) in calls {
        attempts.push(async { (name, tokio::time::timeout(CALL_LIMIT, call).await) });
    }
    let results: Vec<_> = stream::iter(attempts).buffered(16).collect().await;
    let (mut done, mut failure) = (Vec::new(), None);
    for (name, result) in results {
        match result.unwrap_or(Err(Error::TimedOut)) {
            Ok(()) => done.push(name),
            Err(error) => failure = Some((name, error)),
        }
    }
    if let Some((name, error)) = failure {
        let failed = count - done.len();
        tracing::warn!(failed, "the fake kubelet could not {doing} {name}: {error}");
        tokio::time::sleep(AFTER_FAILURE).await;
    }
    done
}
