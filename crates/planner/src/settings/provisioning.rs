//! Settings for GPUs, and for capacity that is asked for ahead of its pods.

use std::{ops::RangeInclusive, time::Duration};

use plimsoll_model::Name;

/// `--gpu-total`
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GpuLimit {
    /// The value of the provider's accelerator label.
    pub gpu_type: Name,
    pub gpus: RangeInclusive<u64>,
}

impl GpuLimit {
    pub fn new(gpu_type: Name, gpus: RangeInclusive<u64>) -> Self {
        Self { gpu_type, gpus }
    }
}

/// Each field names its flag.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProvisioningSettings {
    /// `--enable-provisioning-requests`
    pub requests: bool,
    /// `--provisioning-request-initial-backoff-time`
    pub initial_backoff: Duration,
    /// `--provisioning-request-max-backoff-time`
    pub max_backoff: Duration,
    /// `--check-capacity-processor-instance`
    pub instance: String,
    /// `--capacity-buffer-pod-injection-enabled`
    pub buffers: bool,
    /// `--capacity-buffer-controller-enabled`
    pub resolve_buffers: bool,
}

impl Default for ProvisioningSettings {
    fn default() -> Self {
        Self {
            requests: false,
            initial_backoff: Duration::from_mins(1),
            max_backoff: Duration::from_mins(10),
            instance: String::new(),
            buffers: false,
            resolve_buffers: false,
        }
    }
}
