//! A cluster in which pods never stop coming and going.

use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::time::{Instant, interval};

use super::{
    experiments::{ANSWER_LIMIT, add_large_pod},
    objects::{self, Passing},
    process::Process,
    rig::{Answer, Session},
    table::Column,
};

const STUCK_PODS: usize = 3000;
/// A pod is unschedulable for one second, and then runs for this many.
const LIFETIME: usize = 20;
/// Long enough for any allowance for a burst of decisions to be spent.
const WARM_UP: usize = 40;

struct Load {
    pods: Passing,
    pods_a_second: usize,
    made: usize,
}

pub async fn run(
    session: &mut Session<'_>,
    process: &mut Process,
    pods_a_second: usize,
    figures: &mut Column<'_>,
) -> Result<()> {
    let mut load = Load {
        pods: Passing::new(),
        pods_a_second,
        made: 0,
    };
    for (what, stuck) in [("moving", 0), ("beside stuck pods", STUCK_PODS)] {
        session.rig.etcd.put(objects::stuck(stuck)).await?;
        load.play(session, WARM_UP).await?;
        let (before, began) = (process.cpu_seconds()?, Instant::now());
        load.play(session, 60).await?;
        let spent = (process.cpu_seconds()? - before) / began.elapsed().as_secs_f64();
        figures.put(&format!("{what}: CPU per minute, s"), spent * 60.0);
        figures.put(&format!("{what}: memory, MiB"), process.resident_mib()?);
        let has_resized = session.note_resizes(process, &mut Answer::default())?;
        ensure!(!has_resized, "a node was added for pods that need none");
    }
    // The node from the cold start has room for one of these.
    let marked = session.cloud.now();
    for name in ["late-1", "late-2"] {
        add_large_pod(session, name).await?;
    }
    let answer = session.await_purchase(process, 1, ANSWER_LIMIT).await?;
    figures.put(
        "after that: a pod marked unschedulable to the resize, s",
        answer.writes[0].1.duration_since(marked).as_secs_f64(),
    );
    Ok(())
}

impl Load {
    async fn play(&mut self, session: &Session<'_>, seconds: usize) -> Result<()> {
        let (etcd, rate) = (&session.rig.etcd, self.pods_a_second);
        let mut ticks = interval(Duration::from_secs(1) / rate as u32);
        for index in self.made..self.made + seconds * rate {
            ticks.tick().await;
            let bound = (index.checked_sub(rate)).map(|it| self.pods.running(it, &session.nodes));
            etcd.put([self.pods.pending(index)].into_iter().chain(bound))
                .await?;
            if let Some(done) = index.checked_sub(LIFETIME * rate) {
                etcd.delete(&self.pods.pending(done).key).await?;
            }
        }
        self.made += seconds * rate;
        Ok(())
    }
}
