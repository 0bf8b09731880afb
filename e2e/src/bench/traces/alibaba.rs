//! Two files of Alibaba's Cluster Trace Program (<https://github.com/alibaba/clusterdata>) as loads.
//!
//! Pods that were running when the day began arrive one by one before it.

use std::{collections::BTreeMap, ops::Range, path::Path};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, json};

use super::load::{Load, Requests, WARM_UP_GAP};

const DAY: u64 = 86_400;
/// Larger services are left out.
const MOST_REPLICAS: usize = 60;
const SERVICE_DIVISOR: f64 = 32.0;

/// A row of `openb_pod_list_default.csv`.
#[derive(Deserialize)]
struct Task {
    cpu_milli: u64,
    memory_mib: u64,
    /// A share of a GPU counts as one.
    num_gpu: u64,
    creation_time: u64,
    scheduled_time: Option<u64>,
    deletion_time: u64,
}

/// A row of `disaggregated_DLRM_trace.csv`.
#[derive(Deserialize)]
struct Instance {
    role: String,
    app_name: String,
    cpu_request: f64,
    /// In GiB.
    memory_request: f64,
    creation_time: Option<f64>,
    deletion_time: Option<f64>,
}

fn rows<T: DeserializeOwned>(file: &Path) -> Result<Vec<T>> {
    let rows = csv::Reader::from_path(file).and_then(|it| it.into_deserialize().collect());
    rows.with_context(|| format!("cannot read {}", file.display()))
}

/// The days are laid over one another. Only at full size do pods keep their GPUs.
pub fn jobs(file: &Path, days: Range<u32>, divisor: u64) -> Result<Load> {
    let (has_gpus, mut earlier, mut later) = (divisor == 1, Vec::new(), Vec::new());
    for task in rows::<Task>(file)? {
        let requests = Requests {
            millicores: task.cpu_milli / divisor,
            mebibytes: task.memory_mib / divisor,
            gpus: if has_gpus { task.num_gpu } else { 0 },
        };
        let Some(began) = (task.scheduled_time).filter(|_| requests.fit_a_group(has_gpus)) else {
            continue;
        };
        for start in days.clone().map(|day| u64::from(day) * DAY) {
            let Some(left) = task.deletion_time.checked_sub(start.max(began)) else {
                continue;
            };
            match task.creation_time.checked_sub(start) {
                _ if left == 0 => {}
                None => earlier.push((start - task.creation_time, requests, left)),
                Some(at) if at < DAY => later.push((at, requests, left)),
                Some(_) => {}
            }
        }
    }
    ensure!(!later.is_empty(), "no pod of the trace began on that day");
    earlier.sort_by_key(|(age, ..)| std::cmp::Reverse(*age));
    let warm_up = WARM_UP_GAP * earlier.len() as u64;
    let mut load = Load {
        has_gpus,
        seconds: warm_up + DAY,
        ..Load::default()
    };
    for (index, (_, requests, left)) in earlier.into_iter().enumerate() {
        let (at, name) = (WARM_UP_GAP * index as u64, format!("earlier-{index}"));
        load.add_job(at, &name, requests, left.saturating_add(warm_up - at));
    }
    for (index, (at, requests, seconds)) in later.into_iter().enumerate() {
        load.add_job(warm_up + at, &format!("job-{index}"), requests, seconds);
    }
    Ok(load)
}

/// Each CPU service is a Deployment with a disruption budget, scaled once a minute.
pub fn services(file: &Path, day: u32) -> Result<Load> {
    let mut services = BTreeMap::<_, Vec<Range<f64>>>::new();
    for row in rows::<Instance>(file)? {
        let requests = Requests {
            millicores: (row.cpu_request * 1000.0 / SERVICE_DIVISOR) as u64,
            mebibytes: (row.memory_request * 1024.0 / SERVICE_DIVISOR) as u64,
            gpus: 0,
        };
        let life = row.creation_time.unwrap_or(0.0)..row.deletion_time.unwrap_or(f64::INFINITY);
        if row.role == "CN" {
            (services.entry((row.app_name, requests)).or_default()).push(life);
        }
    }
    let (mut load, mut first) = (Load::default(), Vec::new());
    let mut changes = BTreeMap::<u64, Map<_, _>>::new();
    for (index, ((_, requests), lives)) in services.into_iter().enumerate() {
        let minutes = (0..DAY / 60).map(|minute| (u64::from(day) * DAY + minute * 60) as f64);
        let replicas: Vec<usize> = minutes
            .map(|at| lives.iter().filter(|life| life.contains(&at)).count())
            .collect();
        if !(1..=MOST_REPLICAS).contains(replicas.iter().max().unwrap_or(&0)) {
            continue;
        }
        let name = format!("service-{index}");
        let template = requests.template(json!({"sim.plimsoll.dev/ready-after": "30s"}));
        let budget = json!({"maxUnavailable": "25%", "selector": {"matchLabels": {"app": name}}});
        load.objects.extend([
            json!({"kind": "Deployment", "metadata": {"name": name}, "spec": {"replicas": 0, "template": template}}),
            json!({"kind": "PodDisruptionBudget", "metadata": {"name": name}, "spec": budget}),
        ]);
        first.extend((replicas[0] > 0).then(|| json!({"scale": {&name: replicas[0]}})));
        for (minute, pair) in (1..).zip(replicas.windows(2)) {
            if pair[0] != pair[1] {
                (changes.entry(minute * 60).or_default()).insert(name.clone(), json!(pair[1]));
            }
        }
    }
    ensure!(!first.is_empty(), "no service of the trace ran on that day");
    let warm_up = WARM_UP_GAP * first.len() as u64;
    let first = (0..).map(|place| WARM_UP_GAP * place).zip(first);
    let changes = (changes.into_iter()).map(|(at, sizes)| (warm_up + at, json!({"scale": sizes})));
    load.steps = (first.chain(changes).map(|(at, step)| (at, vec![step]))).collect();
    load.seconds = warm_up + DAY;
    Ok(load)
}
