use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::future::join_all;
use plimsoll_model::{InstanceState, Removal, WriteError};
use plimsoll_provider::{Fence, Provider};

use crate::rig::*;

const FIVE: &str = "groups: {a: {desired: 5, max: 20, terminateHook: 30m}}";

#[tokio::test(start_paused = true)]
async fn growth_rests_on_a_fresh_read() {
    let rig = Rig::new(FIVE).await;
    assert_eq!(sizes(rig.grow(2, None).await), (5, 7));
    rig.event("setDesired: {group: a, to: 12}");
    assert_eq!(rig.grow(1, None).await, Err(WriteError::Stale));
    assert!(matches!(
        rig.grow(9, None).await,
        Err(WriteError::Refused(_))
    ));
    assert_eq!(
        (rig.a().desired, rig.true_desired(), rig.calls("Set")),
        (12, 12, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn growth_is_stale_once_the_template_has_moved() {
    let rig = Rig::new(FIVE).await;
    rig.event("newTemplateVersion: {group: a, template: {instanceType: m5.xlarge}}");
    assert_eq!(rig.grow(1, None).await, Err(WriteError::Stale));
    assert_eq!(sizes(rig.grow(1, None).await), (5, 6));
}

#[tokio::test(start_paused = true)]
async fn own_writes_show_through_lagging_reads() {
    let rig = Rig::new(FIVE).await;
    rig.event("laggingReads: {lag: 30s}");
    assert_eq!(sizes(rig.grow(4, None).await), (5, 9));
    rig.poll_for(6).await;
    assert_eq!(sizes(rig.grow(1, None).await), (9, 10));
    let victim = rig.ids().remove(0);
    assert_eq!(sizes(rig.shrink(&victim).await), (10, 9));
    for _ in 0..20 {
        rig.poll_for(3).await;
        assert_eq!(sizes(rig.shrink(&victim).await), (9, 9));
        assert!(!rig.ids().contains(&victim));
    }
    assert_eq!((rig.true_desired(), rig.calls("Terminate")), (9, 1));
}

#[tokio::test(start_paused = true)]
async fn an_older_read_after_a_newer_one_lowers_nothing() {
    let rig = Rig::new(FIVE).await;
    rig.event("laggingReads: {lag: 30s}");
    rig.event("setDesired: {group: a, to: 12}");
    rig.event("laggingReads: {lag: 1s, for: 2500ms}");
    pass(2).await;
    rig.observe().await;
    assert_eq!(rig.a().desired, 12);
    rig.poll_for(3).await;
    assert_eq!(rig.a().desired, 5);
    assert!(matches!(
        rig.grow(1, None).await,
        Err(WriteError::Unavailable(_))
    ));
    assert_eq!(rig.true_desired(), 12);
}

#[tokio::test(start_paused = true)]
async fn a_new_leader_does_not_repeat_a_termination_that_reads_hide() {
    let rig = Rig::new(FIVE).await;
    rig.event("laggingReads: {lag: 30s}");
    let victim = rig.ids().remove(0);
    rig.shrink(&victim).await.unwrap();
    let next = rig.restarted().await;
    assert!(matches!(
        next.shrink(&victim).await,
        Err(WriteError::Unavailable(_))
    ));
    pass(31).await;
    assert_eq!(sizes(next.shrink(&victim).await), (4, 4));
    assert_eq!(rig.calls("Terminate"), 1);
}

#[tokio::test(start_paused = true)]
async fn removal_keeps_to_the_minimum_and_replacement_keeps_the_size() {
    let rig = Rig::new("groups: {a: {min: 2}}").await;
    let victim = rig.ids().remove(0);
    assert!(matches!(
        rig.shrink(&victim).await,
        Err(WriteError::Refused(_))
    ));
    assert_eq!(
        sizes(
            rig.provider
                .remove(&"a".into(), &victim, Removal::Replace)
                .await
        ),
        (2, 2)
    );
    assert_eq!(
        sizes(rig.shrink(&"i-0123456789abcdef0".into()).await),
        (2, 2)
    );
    assert_eq!((rig.a().unfilled(), rig.calls("Terminate")), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_weighted_removal_reports_whichever_decrement_aws_makes() {
    for (quirk, left) in [(false, 2), (true, 3)] {
        let policy =
            "mixedInstancesPolicy: {overrides: [{instanceType: m5.xlarge, weightedCapacity: 2}]}";
        let rig = Rig::new(&format!("{{quirks: {{decrementIgnoresWeight: {quirk}}}, groups: {{a: {{desired: 4, {policy}}}}}}}")).await;
        assert_eq!(sizes(rig.shrink(&rig.ids()[0]).await), (4, left));
        assert_eq!(rig.a().desired, rig.true_desired());
    }
}

#[tokio::test(start_paused = true)]
async fn a_removal_from_a_group_that_overshot_costs_no_other_instance() {
    // Two instances weigh 1 and the third, which overshoots desired capacity by 2, weighs 3.
    for (victim, max, expected) in [
        ("m5.large", 9, Some(4)),
        ("m5.xlarge", 9, Some(2)),
        ("m5.xlarge", 4, None),
    ] {
        let overrides = "[{instanceType: m5.large, weightedCapacity: 1}, {instanceType: m5.xlarge, weightedCapacity: 3}]";
        let rig = Rig::new(&format!("groups: {{a: {{desired: 2, max: {max}, mixedInstancesPolicy: {{overrides: {overrides}}}}}}}")).await;
        rig.event("noCapacity: {instanceType: m5.large}");
        rig.grow(1, None).await.unwrap();
        rig.poll_for(60).await;
        let id = rig
            .a()
            .active()
            .find(|instance| instance.machine_type.as_deref() == Some(victim))
            .unwrap()
            .id
            .clone();
        assert_eq!(
            rig.shrink(&id).await.ok().map(|resized| resized.to),
            expected
        );
        rig.poll_for(60).await;
        assert_eq!(rig.ids().len(), if expected.is_some() { 2 } else { 3 });
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_that_times_out_is_settled_by_reading() {
    let rig = Rig::new(FIVE).await;
    rig.event("writeTimesOut: {count: 2}");
    assert_eq!(sizes(rig.shrink(&rig.ids()[0]).await), (5, 4));
    assert_eq!(sizes(rig.grow(3, None).await), (4, 7));
    assert_eq!(
        (
            rig.calls("Set"),
            rig.calls("Terminate"),
            rig.a().conditions.writes_frozen
        ),
        (1, 1, false)
    );
}

#[tokio::test(start_paused = true)]
async fn an_unknown_outcome_freezes_the_group_until_reads_settle_it() {
    for (lost, settled) in [(false, 8), (true, 5)] {
        let rig = Rig::new(FIVE).await;
        rig.event("laggingReads: {lag: 30s}");
        rig.event(&format!("writeTimesOut: {{lost: {lost}}}"));
        assert!(matches!(
            rig.grow(3, None).await,
            Err(WriteError::Unknown(_))
        ));
        assert_eq!(
            (rig.a().desired, rig.a().conditions.writes_frozen),
            (8, true)
        );
        assert!(matches!(
            rig.grow(1, None).await,
            Err(WriteError::Unavailable(_))
        ));
        assert!(matches!(
            rig.shrink(&rig.ids()[0]).await,
            Err(WriteError::Unavailable(_))
        ));
        rig.poll_for(39).await;
        assert_eq!(
            (
                rig.a().desired,
                rig.a().conditions.writes_frozen,
                rig.calls("Set")
            ),
            (settled, false, 1)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_that_is_abandoned_midway_is_in_doubt() {
    let rig = Rig::new(FIVE).await;
    rig.event("writeTimesOut: {}");
    let victim = rig.ids().remove(0);
    tokio::time::timeout(Duration::from_secs(2), rig.shrink(&victim))
        .await
        .unwrap_err();
    assert!(rig.a().conditions.writes_frozen);
    assert_eq!(sizes(rig.shrink(&victim).await), (4, 4));
}

#[tokio::test(start_paused = true)]
async fn a_lease_lost_during_the_read_stops_the_write() {
    let leading = Arc::new(AtomicBool::new(true));
    let fence = Fence::new({
        let leading = leading.clone();
        move || leading.load(Ordering::Relaxed)
    });
    let rig = Rig::with(
        "{timing: {call: 4s}, groups: {a: {launchTemplateVersion: '1'}}}",
        discovering(),
        fence,
    )
    .await;
    let (result, ()) = tokio::join!(rig.grow(1, None), async {
        pass(1).await;
        leading.store(false, Ordering::Relaxed);
    });
    assert!(matches!(result, Err(WriteError::Unavailable(_))));
    assert_eq!(
        (rig.calls("Set"), rig.a().conditions.writes_frozen),
        (0, false)
    );
}

#[tokio::test(start_paused = true)]
async fn a_burst_of_removals_shares_its_reads() {
    let rig = Rig::new("groups: {a: {desired: 60, max: 60}}").await;
    let (ids, reads) = (rig.ids(), rig.calls("Describe"));
    let results = join_all(ids[..50].iter().chain(&ids[..50]).map(|id| rig.shrink(id))).await;
    assert!(results.iter().all(Result::is_ok));
    assert_eq!(
        (rig.true_desired(), rig.a().desired, rig.calls("Terminate")),
        (10, 10, 50)
    );
    assert_eq!(
        rig.a()
            .instances
            .iter()
            .filter(|instance| instance.state == InstanceState::Leaving)
            .count(),
        50
    );
    assert!(rig.calls("Describe") - reads <= 10);
}

#[tokio::test(start_paused = true)]
async fn a_purchase_gets_through_throttling_while_polling_backs_off() {
    for quirk in [false, true] {
        let rig = Rig::new(&format!(
            "{{quirks: {{rateExceededCode: {quirk}}}, groups: {{a: {{}}}}}}"
        ))
        .await;
        rig.event("throttle: {perSecond: 0.3, burst: 2}");
        let polling = async {
            loop {
                let _ = rig.provider.observe(plimsoll_provider::Scope::All).await;
                pass(1).await;
            }
        };
        let buying = async {
            pass(60).await;
            let began = tokio::time::Instant::now();
            while let Err(error) = rig.grow(1, None).await {
                assert!(matches!(error, WriteError::Unavailable(_)), "{error}");
            }
            began.elapsed()
        };
        let took = tokio::select! { biased; took = buying => took, () = polling => unreachable!() };
        assert!(took < Duration::from_secs(30), "{took:?}");
        assert!(
            rig.calls("DescribeAutoScalingGroups") < 50,
            "{}",
            rig.calls("DescribeAutoScalingGroups")
        );
        assert_eq!(rig.true_desired(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_removal_waits_for_a_launch_that_may_overshoot() {
    let overrides = "[{instanceType: m5.large, weightedCapacity: 1}, {instanceType: m5.xlarge, weightedCapacity: 3}]";
    let rig = Rig::new(&format!(
        "groups: {{a: {{desired: 2, mixedInstancesPolicy: {{overrides: {overrides}}}}}}}"
    ))
    .await;
    rig.event("noCapacity: {}");
    rig.grow(1, None).await.unwrap();
    let id = &rig.ids()[0];
    assert!(matches!(
        rig.shrink(id).await,
        Err(WriteError::Unavailable(_))
    ));
    // Demand that stands must not hold the group for ever.
    rig.poll_for(90).await;
    let other = rig.ids()[1].clone();
    assert_eq!(sizes(rig.shrink(id).await), (3, 2));
    rig.poll_for(3).await;
    assert_eq!(sizes(rig.shrink(&other).await), (2, 1));
}
