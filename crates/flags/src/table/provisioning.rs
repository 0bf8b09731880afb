//! ProvisioningRequests and CapacityBuffers.

use super::{Flag, honoured};
use crate::value::{Kind::*, set, set_positive};

#[rustfmt::skip]
pub(super) const PROVISIONING: &[Flag] = &[
    honoured("enable-provisioning-requests", Bool, "false",
        "Answer ProvisioningRequests, as Kueue makes them.",
        |c, v| set(&mut c.planner_options.provisioning.requests, v)),
    honoured("provisioning-request-initial-backoff-time", Duration, "1m",
        "How long a request that found no room waits for its next try. It doubles each time.",
        |c, v| set_positive(&mut c.planner_options.provisioning.initial_backoff, v)),
    honoured("provisioning-request-max-backoff-time", Duration, "10m",
        "The longest such wait.",
        |c, v| set(&mut c.planner_options.provisioning.max_backoff, v)),
    honoured("check-capacity-processor-instance", Text, "",
        "Answer only the check-capacity requests that name this instance.",
        |c, v| set(&mut c.planner_options.provisioning.instance, v)),
    honoured("capacity-buffer-pod-injection-enabled", Bool, "false",
        "Keep the room that CapacityBuffers ask for, as headroom.",
        |c, v| set(&mut c.planner_options.provisioning.buffers, v)),
    honoured("capacity-buffer-controller-enabled", Bool, "false",
        "Work out each buffer from its spec, not from the status that another controller writes. No status is written.",
        |c, v| set(&mut c.planner_options.provisioning.resolve_buffers, v)),
];
