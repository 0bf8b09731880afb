//! Prometheus metrics, under Cluster Autoscaler's names and labels wherever it has the same thing.

mod counters;
mod fleet;
mod gauges;
mod process;
mod taints;

use std::time::Duration;

pub use counters::MetricsRecorder;
pub use fleet::LatestFleet;
use plimsoll_driver::Monitor;
use plimsoll_flags::Config;
use prometheus_client::{
    metrics::{counter::Counter, family::Family, histogram::Histogram},
    registry::Registry,
};

type Labels = Vec<(&'static str, String)>;

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs
        .into_iter()
        .map(|(key, value)| (key, value.to_owned()))
        .collect()
}

/// How long calls to the cloud take, and what its queue has delivered.
#[derive(Clone, Debug)]
pub struct CloudCalls {
    durations: Family<Labels, Histogram>,
    messages: Family<Labels, Counter>,
}

impl Default for CloudCalls {
    fn default() -> Self {
        Self {
            durations: Family::new_with_constructor(|| {
                let tenths = (1..=10).map(|it| f64::from(it) / 10.0);
                Histogram::new(
                    [0.05]
                        .into_iter()
                        .chain(tenths)
                        .chain([2.0, 5.0, 10.0, 20.0, 30.0, 60.0]),
                )
            }),
            messages: Family::default(),
        }
    }
}

#[cfg_attr(not(feature = "aws"), expect(dead_code))]
impl CloudCalls {
    pub fn record(&self, endpoint: &str, status: &str, took: Duration) {
        let endpoint = match endpoint {
            "DescribeAutoScalingGroups" => "DescribeAutoScalingGroupsPages",
            same_in_cluster_autoscaler => same_in_cluster_autoscaler,
        };
        self.durations
            .get_or_create(&labels([("endpoint", endpoint), ("status", status)]))
            .observe(took.as_secs_f64());
    }

    pub fn count_messages(&self, outcome: &str, count: u64) {
        (self.messages.get_or_create(&labels([("outcome", outcome)]))).inc_by(count);
    }
}

/// The same series in Prometheus' own text format, which names a counter's family with its suffix.
pub fn classic(open_metrics: &str) -> String {
    let counters: Vec<_> = (open_metrics.lines())
        .filter_map(|line| line.strip_prefix("# TYPE ")?.strip_suffix(" counter"))
        .collect();
    let convert = |line: &str| match line.splitn(4, ' ').collect::<Vec<_>>()[..] {
        ["#", "EOF" | "UNIT", ..] => String::new(),
        ["#", word, name, rest] if counters.contains(&name) => {
            format!("# {word} {name}_total {rest}\n")
        }
        ["#", "TYPE", name, _] if counters::UNSUFFIXED.contains(&name) => {
            format!("# TYPE {name} counter\n")
        }
        _ => format!("{line}\n"),
    };
    open_metrics.lines().map(convert).collect()
}

pub fn registry(
    config: &Config,
    monitor: &Monitor,
    recorder: &MetricsRecorder,
    calls: &CloudCalls,
) -> Registry {
    let mut registry = Registry::default();
    recorder.register(&mut registry);
    registry.register(
        "cluster_autoscaler_aws_request_duration_seconds",
        "How long calls to AWS take",
        calls.durations.clone(),
    );
    registry.register(
        "plimsoll_interruption_messages",
        "Messages read from the interruption queue",
        calls.messages.clone(),
    );
    registry.register_collector(Box::new(gauges::Gauges::new(
        config,
        monitor,
        &recorder.fleet,
    )));
    registry
}
