//! A group's scaling activities. AWS gives their meaning only as free text.

use plimsoll_model::{FailureKind, LaunchFailure, Name, Time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Activity {
    pub began: Time,
    /// When it ended or, until then, began.
    pub at: Time,
    pub status: String,
    pub description: String,
    pub cause: String,
    pub message: String,
    /// A JSON object.
    pub details: String,
}

const LONGEST_MESSAGE: usize = 400;

impl Activity {
    fn failed(&self) -> bool {
        matches!(self.status.as_str(), "Failed" | "Cancelled")
    }

    pub fn succeeded(&self) -> bool {
        self.status == "Successful"
    }

    pub fn is_in_progress(&self) -> bool {
        !self.succeeded() && !self.failed()
    }

    pub fn launch_failure(&self) -> Option<LaunchFailure> {
        let message = if self.message.is_empty() {
            &self.description
        } else {
            &self.message
        };
        (self.is_launch() && self.failed()).then(|| launch_failure(self.at, self.zone(), message))
    }

    fn zone(&self) -> Option<Name> {
        let details: serde_json::Value = serde_json::from_str(&self.details).unwrap_or_default();
        let in_message = || {
            Some(
                self.message
                    .split_once("Availability Zone")?
                    .1
                    .split_once('(')?
                    .1
                    .split_once(')')?
                    .0,
            )
        };
        let zone = details["Availability Zone"].as_str().or_else(in_message)?;
        (!zone.is_empty() && !zone.contains(' ')).then(|| zone.into())
    }

    /// The instance that it launches, unless it failed.
    pub fn launches(&self) -> Option<&str> {
        let instance = self
            .description
            .split([' ', ':', '.'])
            .find(|word| word.starts_with("i-"));
        instance.filter(|_| self.is_launch() && !self.failed())
    }

    pub fn is_launch(&self) -> bool {
        self.description.starts_with("Launching") && !self.description.contains("into warm pool")
    }

    pub fn is_refresh(&self) -> bool {
        self.cause.to_lowercase().contains("instance refresh")
    }

    pub fn terminates(&self, instance: &str) -> bool {
        !self.failed()
            && self.description.starts_with("Terminating")
            && self
                .description
                .split([' ', ':', '.'])
                .any(|word| word == instance)
    }
}

pub fn launch_failure(at: Time, zone: Option<Name>, message: &str) -> LaunchFailure {
    LaunchFailure {
        at,
        kind: failure_kind(message),
        zone,
        message: message.chars().take(LONGEST_MESSAGE).collect(),
    }
}

fn failure_kind(message: &str) -> FailureKind {
    // In this order, because the text of a full subnet or a quota also speaks of capacity.
    const SIGNS: [(FailureKind, &[&str]); 4] = [
        (
            FailureKind::Subnet,
            &["insufficientfreeaddresses", "free addresses"],
        ),
        (
            FailureKind::Quota,
            &[
                "limitexceeded",
                "countexceeded",
                "vcpu limit",
                "quota",
                "max spot instance count",
            ],
        ),
        (
            FailureKind::Capacity,
            &[
                "do not have sufficient",
                "insufficientinstancecapacity",
                "insufficient capacity",
                "no spot capacity",
                "spot request price",
                "spotmaxpricetoolow",
                "unfulfillablecapacity",
                "reservationcapacityexceeded",
                "not supported in your requested availability zone",
            ],
        ),
        (
            FailureKind::Configuration,
            &[
                "does not exist",
                "client.internalerror",
                "invalid",
                "not authorized",
                "not supported",
                "kms",
            ],
        ),
    ];
    let message = message.to_lowercase();
    let found = SIGNS
        .iter()
        .find(|(_, signs)| signs.iter().any(|sign| message.contains(sign)));
    found.map_or(FailureKind::Other, |(kind, _)| *kind)
}

pub fn is_active_refresh(status: &str) -> bool {
    matches!(
        status,
        "Pending" | "InProgress" | "Baking" | "Cancelling" | "RollbackInProgress"
    )
}
