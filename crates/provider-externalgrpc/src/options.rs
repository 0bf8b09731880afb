//! A group's overrides. The server is sent the defaults, and answers with all of them, changed or not.

use std::time::Duration;

use plimsoll_model::GroupOptions;

use crate::messages::{Nanoseconds, Options, Seconds};

pub(crate) fn encode(defaults: &GroupOptions) -> Options {
    let old = |time: Option<Duration>| {
        time.map(|time| Nanoseconds {
            nanos: time.as_nanos().try_into().unwrap_or(i64::MAX),
        })
    };
    let new = |time: Option<Duration>| {
        time.map(|time| Seconds {
            seconds: time.as_secs().try_into().unwrap_or(i64::MAX),
            nanos: time.subsec_nanos().cast_signed(),
        })
    };
    Options {
        utilization_threshold: defaults.utilization_threshold.unwrap_or_default(),
        gpu_utilization_threshold: defaults.gpu_utilization_threshold.unwrap_or_default(),
        ignore_daemon_utilization: defaults.ignore_daemon_utilization.unwrap_or_default(),
        zero_or_max: false,
        old_unneeded: old(defaults.unneeded_time),
        old_unready: old(defaults.unready_time),
        old_provision: old(defaults.max_provision_time),
        unneeded: new(defaults.unneeded_time),
        unready: new(defaults.unready_time),
        provision: new(defaults.max_provision_time),
    }
}

/// What the answer changes.
pub(crate) fn overrides(answer: &Options, defaults: &GroupOptions) -> GroupOptions {
    let share =
        |given: f64, default| Some(given).filter(|it| it.is_finite() && Some(*it) != default);
    // A server that edits the defaults also sends back, unchanged, the form that it does not know.
    let time = |new: Option<Seconds>, old: Option<Nanoseconds>, default| {
        let new = new.and_then(|it| {
            it.seconds
                .checked_mul(1_000_000_000)?
                .checked_add(it.nanos.into())
        });
        let given = [new, old.map(|it| it.nanos)].into_iter().flatten();
        (given
            .filter_map(|nanos| nanos.try_into().ok())
            .map(Duration::from_nanos))
        .find(|time| Some(*time) != default)
    };
    let ignores_daemons = Some(answer.ignore_daemon_utilization);
    GroupOptions {
        utilization_threshold: share(answer.utilization_threshold, defaults.utilization_threshold),
        gpu_utilization_threshold: share(
            answer.gpu_utilization_threshold,
            defaults.gpu_utilization_threshold,
        ),
        ignore_daemon_utilization: ignores_daemons
            .filter(|_| ignores_daemons != defaults.ignore_daemon_utilization),
        unneeded_time: time(answer.unneeded, answer.old_unneeded, defaults.unneeded_time),
        unready_time: time(answer.unready, answer.old_unready, defaults.unready_time),
        // With none, every instance would be ended while it boots.
        max_provision_time: time(
            answer.provision,
            answer.old_provision,
            defaults.max_provision_time,
        )
        .filter(|time| time.as_millis() > 0),
        max_startup_time: None,
    }
}
