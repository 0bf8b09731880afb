//! The permissions that the controller uses, and what becomes of it without each.

use std::fmt;

use http::Method;
use plimsoll_model::{ObjectKey, Problem, Severity};
use serde_json::{Value, json};

use super::{
    discovery,
    http::{CALL_LIMIT, CallError, Http},
};
use crate::{Kind, Source};

/// The named objects that the controller keeps; `None` for one that is switched off.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    pub lease: Option<ObjectKey>,
    pub status: Option<ObjectKey>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verb {
    Get,
    Create,
    Update,
    Patch,
    Delete,
}

impl Verb {
    pub fn method(self) -> Method {
        match self {
            Self::Get => Method::GET,
            Self::Create => Method::POST,
            Self::Update => Method::PUT,
            Self::Patch => Method::PATCH,
            Self::Delete => Method::DELETE,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::Create => "create",
            Self::Update => "update",
            Self::Patch => "patch",
            Self::Delete => "delete",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Target {
    Node,
    Pod,
    Eviction,
    Event,
    Status,
    Lease,
    Request,
    RequestStatus,
}

impl Target {
    fn group(self) -> &'static str {
        match self {
            Self::Lease => "coordination.k8s.io",
            Self::Request | Self::RequestStatus => Kind::ProvisioningRequest.group(),
            _ => "",
        }
    }

    fn resource(self) -> &'static str {
        match self {
            Self::Node => "nodes",
            Self::Pod => "pods",
            Self::Eviction => "pods/eviction",
            Self::Event => "events",
            Self::Status => "configmaps",
            Self::Lease => "leases",
            Self::Request => "provisioningrequests",
            Self::RequestStatus => "provisioningrequests/status",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Permission(pub Verb, pub Target);

impl Permission {
    /// The words by which an authorizer refuses it.
    pub fn denial(self) -> String {
        format!("cannot {} resource", self.0.name())
    }

    pub fn missing(self) -> Problem {
        let (severity, effect) = match self.1 {
            Target::Node => (Severity::Error, "no node can be tainted or removed"),
            Target::Eviction => (Severity::Error, "no node can be drained"),
            Target::Lease => (Severity::Error, "this replica cannot lead"),
            Target::Pod => (
                Severity::Warning,
                "--surge-before-eviction and --set-pod-deletion-cost cannot work",
            ),
            Target::Request if self.0 == Verb::Delete => (Severity::Warning, "old ones are kept"),
            Target::Request | Target::RequestStatus => {
                (Severity::Warning, "no request is answered")
            }
            Target::Event => (Severity::Warning, "events are lost"),
            Target::Status => (Severity::Warning, "the status ConfigMap is not kept"),
        };
        Problem {
            severity,
            code: crate::MISSING_PERMISSION,
            message: format!("not permitted to {self}, so {effect}"),
            fix: format!("let Plimsoll's service account {self}"),
        }
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.0.name(), self.1.resource())?;
        match self.1.group() {
            "" => Ok(()),
            group => write!(f, ".{group}"),
        }
    }
}

pub(super) async fn missing(
    http: &Http,
    needs: &Needs,
    requested: &[Kind],
) -> Result<Vec<Problem>, CallError> {
    let mut problems = Vec::new();
    for kind in super::kinds(requested) {
        let may = |verb| allowed(http, attributes(verb, kind.group(), kind.resource()));
        if !(may("list").await? && may("watch").await? || discovery::lacks(http, kind).await) {
            problems.push(Source::All(kind).forbidden());
        }
    }
    problems.dedup();
    let everywhere = [
        Permission(Verb::Get, Target::Node),
        Permission(Verb::Update, Target::Node),
        Permission(Verb::Create, Target::Eviction),
        Permission(Verb::Create, Target::Event),
        Permission(Verb::Patch, Target::Event),
    ];
    let mut writes: Vec<_> = everywhere.map(|permission| (permission, None)).into();
    if requested.contains(&Kind::ProvisioningRequest) {
        writes.push((Permission(Verb::Get, Target::Request), None));
        writes.push((Permission(Verb::Update, Target::RequestStatus), None));
    }
    for (target, object) in [
        (Target::Lease, &needs.lease),
        (Target::Status, &needs.status),
    ] {
        if let Some(object) = object {
            let verbs = [Verb::Get, Verb::Create, Verb::Update];
            writes.extend(verbs.map(|verb| (Permission(verb, target), Some(object))));
        }
    }
    for (permission @ Permission(verb, target), object) in writes {
        let mut asked = attributes(verb.name(), target.group(), target.resource());
        if let Some(object) = object {
            asked["namespace"] = json!(object.namespace);
            // An object has no name until it has been created.
            if verb != Verb::Create {
                asked["name"] = json!(object.name);
            }
        }
        if !allowed(http, asked).await? {
            problems.push(permission.missing());
        }
    }
    Ok(problems)
}

fn attributes(verb: &str, group: &str, resource: &str) -> Value {
    let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    json!({"verb": verb, "group": group, "resource": resource, "subresource": subresource})
}

/// A review is a question: the API server stores nothing.
async fn allowed(http: &Http, attributes: Value) -> Result<bool, CallError> {
    let review = json!({
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": attributes},
    });
    let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
    let answer = http
        .call(Method::POST, path, Some(&review), CALL_LIMIT)
        .await?;
    Ok(answer["status"]["allowed"] == true)
}
