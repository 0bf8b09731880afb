//! How a pod behaves on a node that runs no containers.

use std::time::Duration;

use crate::GoDuration;

/// Read from the pod's annotations, each a duration such as `90s`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PodBehaviour {
    /// `sim.plimsoll.dev/run-time`: the pod succeeds this long after it starts.
    pub run_time: Option<Duration>,
    /// `sim.plimsoll.dev/shutdown-time`: how long it takes to stop, within its grace period.
    pub shutdown_time: Duration,
    /// `sim.plimsoll.dev/ready-after`: how long it runs before it is Ready.
    pub ready_after: Duration,
}

impl PodBehaviour {
    /// The error names the annotation that is not a duration.
    pub fn from_annotations<'a>(get: impl Fn(&str) -> Option<&'a str>) -> Result<Self, String> {
        let read = |key: &str| {
            let parsed = get(key).map(str::parse::<GoDuration>).transpose();
            parsed
                .map(|found| found.map(Duration::from))
                .map_err(|error| format!("{key}: {error}"))
        };
        Ok(Self {
            run_time: read("sim.plimsoll.dev/run-time")?,
            shutdown_time: read("sim.plimsoll.dev/shutdown-time")?.unwrap_or_default(),
            ready_after: read("sim.plimsoll.dev/ready-after")?.unwrap_or_default(),
        })
    }
}
