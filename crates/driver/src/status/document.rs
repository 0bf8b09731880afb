//! The YAML under the status ConfigMap's `status` key, in Cluster Autoscaler's form.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use plimsoll_model::{Cluster, Group, Setback, Time};
use plimsoll_planner::{GroupReport, NodeCounts, Report};
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Document {
    time: String,
    autoscaler_status: &'static str,
    cluster_wide: Conditions,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    node_groups: Vec<Conditions>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Conditions {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    health: Condition,
    scale_up: Condition,
    scale_down: Condition,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Condition {
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    node_counts: Option<Counts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cloud_provider_target: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    min_size: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_size: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    backoff_info: Option<Backoff>,
    #[serde(skip_serializing_if = "is_zero")]
    candidates: u32,
    last_probe_time: String,
    last_transition_time: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    registered: Registered,
    long_unregistered: u32,
    unregistered: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Registered {
    total: u32,
    ready: u32,
    not_started: u32,
    suspended: u32,
    #[serde(skip_serializing_if = "is_zero")]
    being_deleted: u32,
    unready: Unready,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Unready {
    total: u32,
    /// A node that still lacks a device counts as not started, so this is always zero.
    resource_unready: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Backoff {
    error_code: &'static str,
    error_message: String,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

impl Document {
    /// The document without its times, so that two can be compared.
    pub fn new(report: &Report, cluster: &Cluster, groups: &[Arc<Group>]) -> Self {
        let unneeded: Vec<_> = report
            .kept
            .iter()
            .filter(|(_, reason)| reason.is_unneeded())
            .collect();
        let ids: HashSet<_> = unneeded
            .iter()
            .filter_map(|(name, _)| cluster.nodes.get(*name)?.provider_id.as_ref())
            .collect();
        let candidates: HashMap<_, _> = groups
            .iter()
            .map(|group| {
                let instances = group
                    .instances
                    .iter()
                    .filter_map(|instance| instance.provider_id.as_ref());
                (&group.id, instances.filter(|id| ids.contains(id)).count())
            })
            .collect();
        let of_group = |group: &GroupReport| Conditions {
            name: Some(group.id.to_string()),
            health: Condition {
                cloud_provider_target: Some(group.desired),
                min_size: Some(group.min),
                max_size: Some(group.max),
                ..health(group.healthy, &group.counts)
            },
            scale_up: group_scale_up(group),
            scale_down: scale_down(candidates.get(&group.id).copied().unwrap_or(0)),
        };
        Self {
            time: String::new(),
            autoscaler_status: "Running",
            cluster_wide: Conditions {
                name: None,
                health: health(report.healthy, &report.counts),
                scale_up: scale_up(report.groups.iter().any(|group| group.arriving > 0)),
                scale_down: scale_down(unneeded.len()),
            },
            node_groups: report.groups.iter().map(of_group).collect(),
        }
    }

    /// Fills in the times. A condition keeps its transition time while its status lasts.
    pub fn stamped(mut self, previous: Option<&Self>, now: Time) -> Self {
        // As Go prints a time.
        self.time = now
            .timestamp()
            .strftime("%Y-%m-%d %H:%M:%S%.f +0000 UTC")
            .to_string();
        let now = now.to_string();
        let before: HashMap<_, _> = previous
            .into_iter()
            .flat_map(|previous| previous.node_groups.iter().chain([&previous.cluster_wide]))
            .map(|old| (&old.name, [&old.health, &old.scale_up, &old.scale_down]))
            .collect();
        for new in self.node_groups.iter_mut().chain([&mut self.cluster_wide]) {
            let old = before.get(&new.name);
            for (index, condition) in [&mut new.health, &mut new.scale_up, &mut new.scale_down]
                .into_iter()
                .enumerate()
            {
                let lasting = old
                    .map(|old| old[index])
                    .filter(|old| old.status == condition.status);
                condition.last_transition_time = lasting
                    .map_or(&now, |old| &old.last_transition_time)
                    .clone();
                condition.last_probe_time = now.clone();
            }
        }
        self
    }

    pub fn time(&self) -> &str {
        &self.time
    }
}

fn condition(status: &'static str) -> Condition {
    Condition {
        status,
        ..Condition::default()
    }
}

fn health(healthy: bool, counts: &NodeCounts) -> Condition {
    let registered = Registered {
        total: counts.registered(),
        ready: counts.ready,
        not_started: counts.not_started,
        suspended: counts.suspended,
        being_deleted: counts.being_deleted,
        unready: Unready {
            total: counts.unready,
            resource_unready: 0,
        },
    };
    Condition {
        node_counts: Some(Counts {
            registered,
            long_unregistered: counts.long_unregistered,
            unregistered: counts.unregistered,
        }),
        ..condition(if healthy { "Healthy" } else { "Unhealthy" })
    }
}

fn scale_up(in_progress: bool) -> Condition {
    condition(if in_progress {
        "InProgress"
    } else {
        "NoActivity"
    })
}

fn group_scale_up(group: &GroupReport) -> Condition {
    match group.backoffs.first() {
        _ if !group.healthy => condition("Unhealthy"),
        Some(backoff) => Condition {
            backoff_info: Some(Backoff {
                error_code: failure_reason(&backoff.cause),
                error_message: backoff.cause.to_string(),
            }),
            ..condition("Backoff")
        },
        None => scale_up(group.arriving > 0),
    }
}

fn scale_down(candidates: usize) -> Condition {
    Condition {
        candidates: candidates as u32,
        ..condition(if candidates > 0 {
            "CandidatesPresent"
        } else {
            "NoCandidates"
        })
    }
}

/// Cluster Autoscaler's name for a kind of failed scale-up, in its status and its metrics.
pub fn failure_reason(setback: &Setback) -> &'static str {
    match setback {
        Setback::LaunchFailed { .. } => "placeholder-cannot-be-fulfilled",
        Setback::TimedOut | Setback::NotRegistering | Setback::NotStarting => "timeout",
        _ => "cloudProviderError",
    }
}
