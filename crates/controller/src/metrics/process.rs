//! The `process_*` metrics that Prometheus' own clients give. Linux only: elsewhere they are left out.

use std::{fmt, fs};

use prometheus_client::metrics::MetricType;

use super::{Labels, gauges::Out};

/// The unit of times in `/proc`.
const TICKS: f64 = 100.0;

pub(super) fn encode(out: &mut Out<'_>) -> fmt::Result {
    let read = |file| fs::read_to_string(format!("/proc/{file}")).unwrap_or_default();
    let (status, limits, stat) = (read("self/status"), read("self/limits"), read("self/stat"));
    // The command's name comes before these, and may hold anything.
    let fields: Vec<_> = stat
        .rsplit_once(") ")
        .map_or("", |it| it.1)
        .split(' ')
        .collect();
    let seconds = |place: usize| Some(fields.get(place)?.parse::<f64>().ok()? / TICKS);
    let bytes = |key| number_after(&status, key).map(|kibibytes| kibibytes * 1024.0);
    let started = seconds(19).zip(number_after(&read("stat"), "btime "));
    let open = fs::read_dir("/proc/self/fd")
        .ok()
        .map(|it| it.count() as f64);
    for (name, help, value) in [
        ("resident_memory_bytes", "Resident memory", bytes("VmRSS:")),
        ("virtual_memory_bytes", "Virtual memory", bytes("VmSize:")),
        (
            "virtual_memory_max_bytes",
            "The limit on it",
            number_after(&limits, "Max address space"),
        ),
        ("open_fds", "Open file descriptors", open),
        (
            "max_fds",
            "The limit on them",
            number_after(&limits, "Max open files"),
        ),
        (
            "start_time_seconds",
            "When the process started",
            started.map(|(since, boot)| boot + since),
        ),
    ] {
        if let Some(value) = value {
            out.one(&format!("process_{name}"), help, value)?;
        }
    }
    if let Some((user, system)) = seconds(11).zip(seconds(12)) {
        let mut counter = (out.0).encode_descriptor(
            "process_cpu_seconds",
            "CPU time used",
            None,
            MetricType::Counter,
        )?;
        counter.encode_counter::<Labels, _, f64>(&(user + system), None)?;
    }
    Ok(())
}

fn number_after(text: &str, key: &str) -> Option<f64> {
    let rest = text.lines().find_map(|line| line.strip_prefix(key))?;
    match rest.split_whitespace().next()? {
        "unlimited" => Some(u64::MAX as f64),
        number => number.parse().ok(),
    }
}
