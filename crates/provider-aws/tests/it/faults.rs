//! Random writes under random faults, judged by the account's own journal.

use plimsoll_fake_asg::{Chooser, Entry, Fact, Writer, spec::Quirks};
use plimsoll_model::{Removal, Withdrawal};
use plimsoll_provider::{Provider, Scope};

use crate::rig::*;

const SEEDS: u64 = 30;

async fn act(rig: &Rig, rng: &mut fastrand::Rng, all_ids: &[plimsoll_model::InstanceId]) {
    // Any outcome is allowed here; only what reaches the account is judged.
    match rng.u8(..12) {
        0 => rig.event(&format!(
            "laggingReads: {{lag: {}s, for: {}s}}",
            rng.u8(1..=30),
            rng.u8(5..90)
        )),
        1 => rig.event(&format!("writeTimesOut: {{lost: {}}}", rng.bool())),
        2 => rig.event(&format!(
            "throttle: {{perSecond: 0.5, burst: 2, for: {}s}}",
            rng.u8(5..30)
        )),
        3 => rig.event(&format!(
            "noCapacity: {{afterLaunching: {}, for: 40s}}",
            rng.u8(..2)
        )),
        4 | 5 => drop(rig.grow(rng.u32(1..4), None).await),
        6 => drop(rig.grow(rng.u32(1..4), Some("eu-central-1b")).await),
        7..=9 => {
            let removal = if rng.u8(..4) == 0 {
                Removal::Replace
            } else {
                Removal::Shrink
            };
            drop(
                rig.provider
                    .remove(&"a".into(), &all_ids[rng.usize(..all_ids.len())], removal)
                    .await,
            );
        }
        10 => drop(
            rig.provider
                .withdraw(&Withdrawal {
                    group: "a".into(),
                    units: 1,
                    idle: Vec::new(),
                })
                .await,
        ),
        _ => pass(rng.u64(..25)).await,
    }
    let _ = rig
        .provider
        .observe(Scope::Groups(["a".into()].into()))
        .await;
    pass(rng.u64(..4)).await;
}

fn story_until(rig: &Rig, last: &Entry) -> String {
    let entries = rig
        .cloud
        .journal_from(0)
        .into_iter()
        .filter(|entry| entry.at <= last.at && !matches!(entry.fact, Fact::Call { .. }));
    let lines: Vec<_> = entries
        .map(|entry| format!("{} {:?}", entry.at, entry.fact))
        .collect();
    lines[lines.len().saturating_sub(40)..].join("\n")
}

#[tokio::test(start_paused = true)]
async fn no_write_lowers_the_size_or_ends_an_instance_twice() {
    let mut writes = 0;
    for seed in 0..SEEDS {
        let mut rng = fastrand::Rng::with_seed(seed);
        let quirks = serde_json::to_string(&Quirks::random(&mut rng)).unwrap();
        let [first, second] = [[1, 1], [2, 2], [1, 3]][seed as usize % 3];
        let rig = Rig::new(&format!(
            "{{deniedActions: [], quirks: {quirks}, timing: {{call: 100ms}}, groups: {{a: {{desired: 6, max: 40, terminateHook: 5m,
              zones: [eu-central-1a, eu-central-1b], suspendedProcesses: [AZRebalance],
              mixedInstancesPolicy: {{onDemandPercentageAboveBaseCapacity: 0, overrides: [{{instanceType: m5.large, weightedCapacity: {first}}}, {{instanceType: m5.xlarge, weightedCapacity: {second}}}]}}}}}}}}"
        ))
        .await;
        let mut all_ids = rig.ids();
        for _ in 0..50 {
            act(&rig, &mut rng, &all_ids).await;
            all_ids.extend(rig.ids());
        }
        for entry in rig.cloud.journal_from(0) {
            let harmful = match entry.fact {
                // With no instance said to be idle, only an empty group's demand may be withdrawn.
                Fact::DesiredWritten {
                    from,
                    to,
                    by: Writer::ClientSet,
                    ..
                } => {
                    writes += 1;
                    to + 1 < from
                }
                Fact::Terminating {
                    chosen_by: Chooser::ScaleIn { .. },
                    ..
                }
                | Fact::TerminatedAgain { .. } => true,
                _ => false,
            };
            assert!(
                !harmful,
                "seed {seed}, {quirks}:\n{}",
                story_until(&rig, &entry)
            );
        }
        rig.event("recover: {}");
        rig.poll_for(45).await;
        assert_eq!(
            (rig.a().desired, rig.a().conditions.writes_frozen),
            (rig.true_desired(), false),
            "seed {seed}"
        );
    }
    assert!(writes > SEEDS, "only {writes} writes were made");
}
