//! Made-up Jobs: a few sizes that are common, lengths with a long tail, and arrivals one at a time.

use super::load::{Load, Requests, WARM_UP_GAP};

/// Millicores and MiB.
const SIZES: [(u64, u64); 8] = [
    (800, 1400),
    (1000, 6000),
    (2000, 7600),
    (2800, 12_000),
    (3000, 4000),
    (3000, 11_500),
    (4000, 8000),
    (4500, 16_000),
];
const LONG_JOBS: u64 = 60;
const JOBS_AN_HOUR: u64 = 30;

pub fn jobs(seed: u64, hours: u64) -> Load {
    let mut rng = fastrand::Rng::with_seed(seed);
    let warm_up = LONG_JOBS * WARM_UP_GAP;
    let mut load = Load {
        seconds: warm_up + hours * 3600,
        ..Load::default()
    };
    for index in 0..LONG_JOBS + hours * JOBS_AN_HOUR {
        let (millicores, mebibytes) = SIZES[rng.usize(..SIZES.len())];
        let requests = Requests {
            millicores,
            mebibytes,
            gpus: 0,
        };
        let (at, seconds) = match index < LONG_JOBS {
            true => (index * WARM_UP_GAP, rng.u64(2..48) * 3600),
            false => (
                rng.u64(warm_up..load.seconds),
                (60.0 * 300f64.powf(rng.f64())) as u64,
            ),
        };
        load.add_job(at, &format!("job-{index}"), requests, seconds);
    }
    load
}
