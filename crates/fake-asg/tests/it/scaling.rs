use plimsoll_fake_asg::{Chooser, Lifecycle, Writer};

use crate::{Rig, THREE_ZONES, pass};

#[tokio::test(start_paused = true)]
async fn a_raise_launches_in_the_background_and_evenly() {
    let rig = Rig::pool(&format!("desired: 1, {THREE_ZONES}"));
    rig.set(4).await.unwrap();
    assert_eq!(rig.read().await.instances().len(), 1);
    pass(7).await;
    assert_eq!(rig.zones(), "abca");
    assert_eq!(rig.instances()[3].state, Lifecycle::Pending);
    assert_eq!(rig.cloud.kubelets().len(), 1);
    pass(60).await;
    assert_eq!(rig.instances()[3].state, Lifecycle::InService);
    assert_eq!(rig.cloud.kubelets().len(), 4);
}

#[tokio::test(start_paused = true)]
async fn lowering_lets_the_policy_choose_among_the_unprotected() {
    let rig = Rig::pool("desired: 3, terminationPolicy: OldestInstance");
    rig.apply("protect: {instance: pool-1}");
    rig.set(2).await.unwrap();
    pass(7).await;
    assert_eq!(
        rig.victims(),
        [(
            "pool-2".into(),
            Chooser::ScaleIn {
                lowered_by: Writer::ClientSet
            }
        )]
    );
    rig.set(0).await.unwrap();
    pass(60).await;
    assert_eq!(rig.zones(), "a");
    rig.apply("unprotect: {instance: pool-1}");
    pass(60).await;
    assert_eq!(rig.instances(), []);
}

#[tokio::test(start_paused = true)]
async fn zone_balance_outranks_the_policy() {
    let zones = "zones: [eu-central-1a, eu-central-1b], terminationPolicy: OldestInstance";
    let rig = Rig::pool(&format!(
        "{zones}, desired: 3, instances: [{{zone: eu-central-1b}}, {{}}, {{}}]"
    ));
    rig.set(2).await.unwrap();
    pass(7).await;
    assert_eq!(rig.victims()[0].0, "pool-2");
}

#[tokio::test(start_paused = true)]
async fn limits_are_enforced() {
    let rig = Rig::pool("min: 1, max: 3");
    assert!(rig.set(4).await.unwrap_err().contains("above max value"));
    assert!(rig.set(0).await.unwrap_err().contains("below min value"));
    assert!(
        rig.terminate("pool-1", true)
            .await
            .unwrap_err()
            .contains("min size constraint")
    );
    assert_eq!((rig.desired(), rig.victims()), (1, vec![]));
}

#[tokio::test(start_paused = true)]
async fn terminating_without_a_decrement_brings_a_replacement() {
    let rig = Rig::pool("desired: 1");
    rig.terminate("pool-1", false).await.unwrap();
    pass(100).await;
    assert_eq!(
        rig.instances()
            .iter()
            .map(|it| &it.node)
            .collect::<Vec<_>>(),
        ["pool-2"]
    );
}

#[tokio::test(start_paused = true)]
async fn terminating_twice_costs_another_instance_unless_the_quirk_says_not() {
    for (harmless, left) in [(false, "a"), (true, "aa")] {
        let rig = Rig::new(&format!(
            "{{quirks: {{repeatTerminateIsHarmless: {harmless}}}, groups: {{pool: {{desired: 3, terminateHook: 30m}}}}}}"
        ));
        rig.terminate("pool-3", true).await.unwrap();
        pass(600).await;
        assert_eq!(rig.instances()[2].state, Lifecycle::TerminatingWait);
        assert_eq!(rig.cloud.kubelets().len(), 3);
        rig.terminate("pool-3", true).await.unwrap();
        pass(10).await;
        assert_eq!(rig.zones(), left);
    }
}

#[tokio::test(start_paused = true)]
async fn weights_count_in_units_and_may_overshoot() {
    let rig = Rig::pool(
        "mixedInstancesPolicy: {overrides: [{instanceType: m5.4xlarge, weightedCapacity: 2}]}",
    );
    rig.set(3).await.unwrap();
    pass(600).await;
    assert_eq!((rig.zones(), rig.victims()), ("aa".into(), vec![]));
    assert_eq!(
        rig.read().await.instances()[0].weighted_capacity(),
        Some("2")
    );
    rig.terminate("pool-1", true).await.unwrap();
    assert_eq!(rig.desired(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_refreshs_overshoot_is_not_put_down_to_the_client() {
    let light = "{instanceType: m5.large}";
    let pool = format!(
        "instances: [{light}, {light}, {light}], mixedInstancesPolicy: {{overrides: [{{instanceType: m5.xlarge, weightedCapacity: 2}}, {{instanceType: m5.large, weightedCapacity: 1}}]}}"
    );
    let rig = Rig::pool(&pool);
    rig.terminate("pool-3", true).await.unwrap();
    pass(600).await;
    rig.apply("instanceRefresh: {group: pool}");
    pass(600).await;
    let lowered_by = Writer::Other;
    let chosen = ("pool-4".into(), Chooser::ScaleIn { lowered_by });
    assert!(rig.victims().contains(&chosen), "{:?}", rig.victims());

    // Nor if the group has come to rest above its desired capacity meanwhile.
    let rig = Rig::pool(&pool);
    rig.terminate("pool-3", true).await.unwrap();
    pass(600).await;
    rig.set(3).await.unwrap();
    pass(600).await;
    rig.apply("instanceRefresh: {group: pool}");
    pass(600).await;
    let victims = rig.victims();
    let first = (victims.iter()).find(|(_, by)| matches!(by, Chooser::ScaleIn { .. }));
    assert_eq!(first.map(|it| it.1), Some(Chooser::ScaleIn { lowered_by }));
}

#[tokio::test(start_paused = true)]
async fn an_uneven_group_rebalances_unless_suspended() {
    let rig = Rig::pool(&format!(
        "desired: 6, suspendedProcesses: [AZRebalance], {THREE_ZONES}"
    ));
    rig.terminate("pool-1", true).await.unwrap();
    rig.terminate("pool-4", true).await.unwrap();
    pass(600).await;
    assert_eq!(rig.zones(), "bcbc");
    rig.apply("resume: {group: pool, processes: [AZRebalance]}");
    pass(7).await;
    assert_eq!(rig.zones(), "bcbca", "it launches before it terminates");
    pass(600).await;
    assert_eq!(
        (rig.zones().len(), rig.victims()[2].1),
        (4, Chooser::Rebalance)
    );
    assert_eq!(rig.cloud.next_wake(), None);
}

#[tokio::test(start_paused = true)]
async fn warm_instances_are_unlisted_and_drawn_first() {
    let rig = Rig::pool("max: 2, warmPool: {registers: true}");
    assert_eq!(rig.read().await.instances().len(), 0);
    let running = || {
        rig.cloud
            .kubelets()
            .iter()
            .map(|it| it.is_running())
            .collect::<Vec<_>>()
    };
    assert_eq!(running(), [false, false]);
    let pool = rig
        .client
        .describe_warm_pool()
        .auto_scaling_group_name("pool")
        .send()
        .await
        .unwrap();
    assert_eq!(
        pool.instances()[0].lifecycle_state().unwrap().as_str(),
        "Warmed:Stopped"
    );
    rig.set(1).await.unwrap();
    pass(40).await;
    assert_eq!(running(), [true, false]);
}

#[tokio::test(start_paused = true)]
async fn standby_leaves_the_instance_listed_but_not_counted() {
    let rig = Rig::pool("desired: 2");
    rig.apply("enterStandby: {instance: pool-1}");
    pass(60).await;
    assert_eq!(
        (
            rig.desired(),
            rig.read().await.instances().len(),
            rig.victims()
        ),
        (1, 2, vec![])
    );
}

#[tokio::test(start_paused = true)]
async fn rollouts_replace_every_instance_and_restore_the_size() {
    for (event, chooser) in [
        ("instanceRefresh", Chooser::Refresh),
        ("managedUpdate", Chooser::ManagedUpdate),
    ] {
        let rig = Rig::pool("desired: 2, max: 2");
        rig.apply(&format!("{event}: {{group: pool}}"));
        pass(30).await;
        assert!(rig.instances().len() > 2, "{event} launches first");
        pass(3600).await;
        assert_eq!(
            rig.victims()[..2],
            [("pool-1".into(), chooser), ("pool-2".into(), chooser)]
        );
        assert_eq!(
            (
                rig.desired(),
                rig.cloud.groups()[0].max,
                rig.instances().len()
            ),
            (2, 2, 2)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_same_seed_gives_the_same_journal() {
    let run = async || {
        let rig = Rig::pool(&format!("desired: 5, {THREE_ZONES}"));
        rig.apply("spotInterruption: {group: pool, count: 2}");
        pass(600).await;
        rig.cloud.journal_from(0)
    };
    let first = run().await;
    assert_eq!(first.len(), 11);
    assert_eq!(first, run().await);
}

#[tokio::test(start_paused = true)]
async fn changed_wakes_for_what_a_call_sets_off() {
    let rig = Rig::pool("");
    pass(60).await;
    let registered = async {
        let mut seen = 0;
        while rig.cloud.kubelets().is_empty() {
            seen = rig.cloud.changed(seen).await;
        }
    };
    tokio::join!(registered, async { rig.set(1).await.unwrap() });
    let waited = rig
        .cloud
        .now()
        .duration_since(rig.instances()[0].launched_at);
    assert_eq!(waited.as_secs(), 60);
}
