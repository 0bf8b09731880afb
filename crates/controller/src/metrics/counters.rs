//! Counters and histograms, fed by the driver's records.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use plimsoll_driver::{Milestone, Observer, Record, failure_reason};
use plimsoll_model::{
    ClusterLimit, GroupId, Hindrance, KeepReason, Name, Time, WaitReason, WriteError,
    keys::{CPU, NVIDIA_GPU},
};
use plimsoll_planner::{Action, Notice, Outcome, RemovalCause};
use plimsoll_provider::Provider;
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets, exponential_buckets_range},
    },
    registry::Registry,
};

use super::{Labels, labels};

type Counters = Family<Labels, Counter>;

const CLOUD_ERROR: &str = "cloudProviderError";
const API_ERROR: &str = "apiCallError";
/// Cluster Autoscaler has these too, though nothing here is counted under them.
const OTHER_ERRORS: [&str; 5] = [
    "internalError",
    "transientError",
    "configurationError",
    "nodeGroupDoesNotExistError",
    "unexpectedScaleDownStateError",
];
const LIMITS: [&str; 2] = ["CpuResourceLimit", "MemoryResourceLimit"];
/// These only rise, but in OpenMetrics a counter's name would have to end in `_total`.
pub(super) const UNSUFFIXED: [&str; 2] = [
    "cluster_autoscaler_old_unregistered_nodes_removed_count",
    "cluster_autoscaler_skipped_scale_events_count",
];

/// A counter with GPU labels, and its deprecated twin that counts only GPU nodes.
#[derive(Default)]
struct NodeCounters {
    all: Counters,
    with_gpus: Counters,
}

impl NodeCounters {
    fn count(&self, mut labels: Labels, amount: u64) {
        count(&self.all, labels.clone(), amount);
        if !labels.contains(&("gpu_resource_name", String::new())) {
            labels.retain(|(key, _)| *key != "dra_drivers");
            count(&self.with_gpus, labels, amount);
        }
    }
}

pub struct MetricsRecorder {
    provider: Arc<dyn Provider>,
    pub fleet: super::LatestFleet,
    errors: Counters,
    scaled_up: NodeCounters,
    scaled_down: NodeCounters,
    failed_scale_ups: NodeCounters,
    failed_creations: Counters,
    evicted: Counters,
    unregistered_removed: Gauge,
    skipped: Family<Labels, Gauge>,
    /// When each unneeded node is due to go.
    due: Mutex<BTreeMap<Name, Time>>,
    removal_latency: Family<Labels, Histogram>,
    prediction_misses: Counters,
    comparisons: Counters,
    planning: Family<Labels, Histogram>,
    to_purchase: Histogram,
    to_bound: Histogram,
}

impl MetricsRecorder {
    pub fn new(provider: Arc<dyn Provider>) -> Self {
        let recorder = Self {
            provider,
            fleet: Default::default(),
            errors: Counters::default(),
            scaled_up: NodeCounters::default(),
            scaled_down: NodeCounters::default(),
            failed_scale_ups: NodeCounters::default(),
            failed_creations: Counters::default(),
            evicted: Counters::default(),
            unregistered_removed: Gauge::default(),
            skipped: Family::default(),
            due: Mutex::default(),
            removal_latency: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(1.0, 1.5, 19))
            }),
            prediction_misses: Counters::default(),
            comparisons: Counters::default(),
            planning: Family::new_with_constructor(|| {
                // Most decisions take less than Cluster Autoscaler's first bucket.
                let own = exponential_buckets(0.001, 2.0, 7);
                Histogram::new(own.chain(exponential_buckets_range(0.1, 1800.0, 150)))
            }),
            to_purchase: Histogram::new(exponential_buckets(0.5, 2.0, 13)),
            to_bound: Histogram::new([
                5.0, 15.0, 30.0, 45.0, 60.0, 90.0, 120.0, 180.0, 300.0, 600.0, 1200.0, 3600.0,
            ]),
        };
        recorder.start_at_zero();
        recorder
    }

    /// A series that first appears at 1 shows no increase, so an alert would miss it.
    fn start_at_zero(&self) {
        let add = |counters: &Counters, labels: Labels| counters.get_or_create(&labels).inc_by(0);
        add(&self.scaled_up.all, gpu_labels(None, "", ""));
        for (direction, reason) in ["up", "down"]
            .into_iter()
            .flat_map(|it| LIMITS.map(|limit| (it, limit)))
        {
            self.skip(direction, reason, 0);
        }
        for kind in [CLOUD_ERROR, API_ERROR].into_iter().chain(OTHER_ERRORS) {
            add(&self.errors, labels([("type", kind)]));
        }
        for reason in ["empty", "underutilized", "unready"] {
            add(&self.scaled_down.all, gpu_labels(Some(reason), "", ""));
        }
        for reason in [
            CLOUD_ERROR,
            API_ERROR,
            "timeout",
            "placeholder-cannot-be-fulfilled",
        ] {
            add(&self.failed_scale_ups.all, gpu_labels(Some(reason), "", ""));
            add(&self.failed_creations, labels([("reason", reason)]));
        }
        for result in ["succeeded", "failed"] {
            add(&self.evicted, labels([("eviction_result", result)]));
        }
        for result in ["agreed", "differed"] {
            add(&self.comparisons, labels([("result", result)]));
        }
    }

    pub(super) fn register(&self, registry: &mut Registry) {
        for (name, help, counters) in [
            (
                "cluster_autoscaler_errors",
                "Failed calls to the cloud and the API server",
                &self.errors,
            ),
            (
                "cluster_autoscaler_scaled_up_nodes",
                "Nodes added",
                &self.scaled_up.all,
            ),
            (
                "cluster_autoscaler_scaled_down_nodes",
                "Nodes removed",
                &self.scaled_down.all,
            ),
            (
                "cluster_autoscaler_failed_scale_ups",
                "Scale-ups that failed",
                &self.failed_scale_ups.all,
            ),
            (
                "cluster_autoscaler_scaled_up_gpu_nodes",
                "GPU nodes added",
                &self.scaled_up.with_gpus,
            ),
            (
                "cluster_autoscaler_scaled_down_gpu_nodes",
                "GPU nodes removed",
                &self.scaled_down.with_gpus,
            ),
            (
                "cluster_autoscaler_failed_gpu_scale_ups",
                "Scale-ups of GPU nodes that failed",
                &self.failed_scale_ups.with_gpus,
            ),
            (
                "cluster_autoscaler_failed_node_creations",
                "Nodes that failed scale-ups did not add",
                &self.failed_creations,
            ),
            (
                "cluster_autoscaler_evicted_pods",
                "Evictions",
                &self.evicted,
            ),
            (
                "plimsoll_prediction_misses",
                "Nodes that were not as predicted",
                &self.prediction_misses,
            ),
            (
                "plimsoll_dry_run_comparisons",
                "A dry run's decisions, held against the resizes that it saw",
                &self.comparisons,
            ),
        ] {
            registry.register(name, help, counters.clone());
        }
        for (name, help, histogram) in [
            (
                "plimsoll_pending_to_purchase_seconds",
                "From a pod being unschedulable to a node being added for it",
                &self.to_purchase,
            ),
            (
                "plimsoll_pending_to_bound_seconds",
                "From a pod being unschedulable to its being bound",
                &self.to_bound,
            ),
        ] {
            registry.register(name, help, histogram.clone());
        }
        registry.register(
            "cluster_autoscaler_function_duration_seconds",
            "How long a decision takes",
            self.planning.clone(),
        );
        registry.register(
            "cluster_autoscaler_node_removal_latency_seconds",
            "From a node being due to go until its instance is terminated",
            self.removal_latency.clone(),
        );
        registry.register(
            UNSUFFIXED[1],
            "Times that a limit on cores or memory held pods or a node",
            self.skipped.clone(),
        );
        registry.register(
            UNSUFFIXED[0],
            "Instances terminated for never registering",
            self.unregistered_removed.clone(),
        );
    }

    fn group_labels(&self, reason: Option<&str>, group: &GroupId) -> Labels {
        let groups = self.provider.groups();
        let machine = groups
            .iter()
            .find(|known| known.id == *group)
            .and_then(|group| group.launch.machines.first());
        let Some(machine) =
            machine.filter(|machine| machine.template.capacity.get(NVIDIA_GPU).is_some())
        else {
            return gpu_labels(reason, "", "");
        };
        let model = self
            .provider
            .conventions()
            .accelerator_label
            .and_then(|key| machine.template.labels.get(key));
        gpu_labels(
            reason,
            NVIDIA_GPU,
            model.map_or("generic", |fact| fact.value.as_str()),
        )
    }

    fn acted(&self, action: &Action, outcome: &Outcome) {
        match (action, outcome) {
            (Action::Grow(purchase), Outcome::Resized(size)) => {
                let granted =
                    u64::from(size.to.saturating_sub(size.from).min(purchase.growth.units));
                let nodes = (u64::from(purchase.nodes) * granted)
                    .div_ceil(purchase.growth.units.max(1).into());
                self.scaled_up
                    .count(self.group_labels(None, &purchase.growth.group), nodes);
            }
            (Action::Terminate(ending), Outcome::Resized(_)) if ending.node.is_none() => {
                self.unregistered_removed.inc();
            }
            (Action::Terminate(ending), Outcome::Resized(_)) => {
                let reason = match ending.cause {
                    RemovalCause::Empty => "empty",
                    RemovalCause::Unready => "unready",
                    RemovalCause::Interrupted => "interrupted",
                    RemovalCause::Outdated => "outdated",
                    RemovalCause::Expired => "expired",
                    _ => "underutilized",
                };
                self.scaled_down
                    .count(self.group_labels(Some(reason), &ending.group), 1);
            }
            (Action::Evict { .. }, Outcome::Done) => {
                count(&self.evicted, labels([("eviction_result", "succeeded")]), 1)
            }
            (Action::Evict { .. }, Outcome::BudgetRefused(_) | Outcome::Failed(_)) => {
                count(&self.evicted, labels([("eviction_result", "failed")]), 1);
            }
            (_, Outcome::WriteFailed(WriteError::Stale)) => {}
            (_, Outcome::WriteFailed(_)) => self.error(CLOUD_ERROR),
            (_, Outcome::Failed(_)) => self.error(API_ERROR),
            _ => {}
        }
    }

    fn skip(&self, direction: &str, reason: &str, count: i64) {
        let labels = labels([("direction", direction), ("reason", reason)]);
        self.skipped.get_or_create(&labels).inc_by(count);
    }

    fn follow_limits(&self, record: &Record) {
        match record {
            Record::Waiting {
                reason: WaitReason::NoGroupHelps { groups },
                ..
            } => {
                for (limit, name) in [ClusterLimit::Cpu, ClusterLimit::Memory]
                    .into_iter()
                    .zip(LIMITS)
                {
                    let is_held = groups
                        .values()
                        .any(|it| *it == Hindrance::ClusterLimit { limit });
                    self.skip("up", name, is_held.into());
                }
            }
            Record::Kept {
                reason: KeepReason::ClusterMinimum { resource },
                ..
            } => self.skip("down", LIMITS[usize::from(*resource != CPU)], 1),
            _ => {}
        }
    }

    fn follow_removal(&self, now: Time, record: &Record) {
        let (Some(node), Ok(mut due)) = (record.node(), self.due.lock()) else {
            return;
        };
        match record {
            Record::Kept {
                reason: KeepReason::Unneeded { until, .. } | KeepReason::Unready { until, .. },
                ..
            } => {
                // Nothing tells of a node that is needed again, or that the cloud takes.
                due.retain(|_, at| now.since(*at) < Duration::from_hours(24));
                due.insert(node.clone(), *until);
            }
            Record::Acted {
                action: Action::Terminate(it),
                outcome: Outcome::Resized(_),
            } => {
                let was_unneeded = matches!(
                    it.cause,
                    RemovalCause::Empty | RemovalCause::Underutilized | RemovalCause::Unready
                );
                if let Some(at) = due.remove(node).filter(|_| was_unneeded) {
                    (self
                        .removal_latency
                        .get_or_create(&labels([("deleted", "true")])))
                    .observe(now.since(at).as_secs_f64());
                }
            }
            _ => {}
        }
    }

    fn error(&self, kind: &str) {
        count(&self.errors, labels([("type", kind)]), 1);
    }
}

impl Observer for MetricsRecorder {
    fn decided(&self, inputs: plimsoll_planner::Inputs<'_>, report: &plimsoll_planner::Report) {
        self.fleet.update(inputs, report);
    }

    fn observe(&self, now: Time, record: &Record) {
        self.follow_limits(record);
        self.follow_removal(now, record);
        match record {
            Record::Acted { action, outcome } => self.acted(action, outcome),
            Record::Noticed(Notice::ScaleUpFailed {
                group,
                nodes,
                cause,
                ..
            }) => {
                let reason = failure_reason(cause);
                self.failed_scale_ups
                    .count(self.group_labels(Some(reason), group), 1);
                count(
                    &self.failed_creations,
                    labels([("reason", reason)]),
                    (*nodes).into(),
                );
            }
            Record::Noticed(Notice::PredictionMissed { group, .. }) => {
                count(
                    &self.prediction_misses,
                    labels([("node_group", group.as_str())]),
                    1,
                );
            }
            Record::Managing(groups) => {
                for group in groups {
                    count(
                        &self.prediction_misses,
                        labels([("node_group", group.as_str())]),
                        0,
                    );
                }
            }
            Record::Compared { decided, seen, .. } => {
                count(
                    &self.comparisons,
                    labels([(
                        "result",
                        if decided == seen {
                            "agreed"
                        } else {
                            "differed"
                        },
                    )]),
                    1,
                );
            }
            Record::Waited {
                until: Milestone::Purchase,
                time,
            } => self.to_purchase.observe(time.as_secs_f64()),
            Record::Waited {
                until: Milestone::Binding,
                time,
            } => self.to_bound.observe(time.as_secs_f64()),
            Record::Planned { took } => self
                .planning
                .get_or_create(&labels([("function", "main")]))
                .observe(took.as_secs_f64()),
            Record::CloudUnreadable(_) => self.error(CLOUD_ERROR),
            Record::Failed { .. } => self.error(API_ERROR),
            _ => {}
        }
    }
}

fn count(counters: &Counters, labels: Labels, amount: u64) {
    counters.get_or_create(&labels).inc_by(amount);
}

fn gpu_labels(reason: Option<&str>, resource: &str, model: &str) -> Labels {
    let mut labels = labels([
        ("gpu_resource_name", resource),
        ("gpu_name", model),
        ("dra_drivers", ""),
    ]);
    labels.extend(reason.map(|reason| ("reason", reason.to_owned())));
    labels
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_gpu_nodes_reach_the_deprecated_counter() {
        let counters = NodeCounters::default();
        counters.count(gpu_labels(None, "", ""), 2);
        counters.count(gpu_labels(None, NVIDIA_GPU, "a10g"), 3);
        let of_gpus = |resource, model| {
            let labels = labels([("gpu_resource_name", resource), ("gpu_name", model)]);
            counters.with_gpus.get(&labels).map(|counter| counter.get())
        };
        assert_eq!(
            (of_gpus(NVIDIA_GPU, "a10g"), of_gpus("", "")),
            (Some(3), None)
        );
    }
}
