//! Logs, events, status, health and the dry run's comparison.

use plimsoll_cluster::{Change, Kind, Source, Term};
use plimsoll_provider::ObserveError;

use super::bench::*;
use crate::{Milestone, Record, status::LEARNED_KEY};

#[tokio::test(start_paused = true)]
async fn a_purchase_is_told_in_cluster_autoscalers_words() {
    let bench = Bench::start("", vec![group("g", 0)]);
    bench.world.put(pending_pod("web", "1"));
    pass(40).await;
    assert_eq!(
        bench.events("TriggeredScaleUp"),
        ["pod triggered scale-up: [{g 0->1 (max: 5)}]"]
    );
    assert_eq!(
        bench.events("ScaledUpGroup"),
        ["Scale-up: group g size set to 1 instead of 0 (max: 5)"]
    );
    assert_eq!(bench.log("grew g from 0 to 1 for pod shop/web").len(), 1);
    insta::assert_snapshot!(bench.state().status["status"]);

    bench.state().groups = vec![group("g", 1)];
    bench.world.put(node("g-1"));
    bench.world.put(bound_pod("web", "1", "g-1"));
    pass(1).await;
    let waited = Record::Waited {
        until: Milestone::Binding,
        time: std::time::Duration::from_secs(40),
    };
    assert!(bench.state().records.contains(&waited));
    let history: Vec<_> = bench
        .monitor
        .history()
        .iter()
        .map(|at| (at.desired, at.ready, at.pending))
        .collect();
    assert_eq!(history, [(1, 0, 1), (1, 1, 0)]);
}

#[tokio::test(start_paused = true)]
async fn a_stuck_pod_is_logged_once_and_its_event_is_kept_alive() {
    let bench = Bench::start("", vec![group("g", 0)]);
    bench.world.put(pending_pod("huge", "64"));
    for minute in 0..40 {
        pass(60).await;
        bench.world.put(node(&format!("other-{minute}")));
    }
    assert_eq!(bench.log("no scale-up for pod shop/huge").len(), 1);
    let events = bench.events("NotTriggerScaleUp");
    assert_eq!(
        events,
        ["pod didn't trigger scale-up: 1 Insufficient cpu"; 3]
    );
}

#[tokio::test(start_paused = true)]
async fn a_blocked_node_and_a_removed_one_get_events() {
    let bench = Bench::start("--scale-down-unneeded-time=1m", vec![group("g", 2)]);
    bench.world.put(bound_pod("bare", "100m", "g-1"));
    pass(120).await;
    assert_eq!(
        bench.events("ScaleDownBlocked"),
        ["pod shop/bare has no controller to recreate it"]
    );
    assert_eq!(
        bench.events("ScaleDownEmpty"),
        [
            "Scale-down: removing empty node \"g-2\"",
            "Scale-down: empty node g-2 removed"
        ]
    );
    assert_eq!(bench.log("g-2").len(), 3, "{:?}", bench.log(""));
}

#[tokio::test(start_paused = true)]
async fn the_status_is_refreshed_each_minute_unless_switched_off() {
    for (flags, writes) in [("", 10), ("--write-status-configmap=false", 0)] {
        let bench = Bench::start(flags, vec![group("g", 0)]);
        pass(590).await;
        assert_eq!(bench.state().status_writes, writes, "{flags}");
    }
}

#[tokio::test(start_paused = true)]
async fn stored_lessons_are_not_overwritten_before_they_have_been_read() {
    let status = [(LEARNED_KEY.to_owned(), "garbled".to_owned())].into();
    let state = State {
        status,
        failing: vec!["read status"],
        saved: Some("garbled".into()),
        ..State::default()
    };
    let bench = Bench::unsynced("", state, None);
    bench.sync();
    pass(100).await;
    assert!(bench.state().status.contains_key("status"));
    assert_eq!(bench.state().status[LEARNED_KEY], "garbled");
    bench.state().failing.clear();
    pass(100).await;
    assert_ne!(bench.state().status[LEARNED_KEY], "garbled");
    for words in [
        "read the state on the Lease",
        "read the status ConfigMap",
        "read what nodes have taught",
    ] {
        assert_eq!(bench.log(words).len(), 1, "{words}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_cloud_outage_is_logged_once_and_fails_a_leaders_health_in_time() {
    let bench = Bench::start("--max-failing-time=5m", vec![group("g", 0)]);
    pass(1).await;
    bench.state().read_error = Some(ObserveError::Unavailable("throttled".into()));
    pass(340).await;
    assert_eq!(bench.monitor.health(), Ok(()));
    pass(30).await;
    assert_eq!(
        bench.monitor.health(),
        Err("the node groups have been unreadable for more than 5m: throttled".into())
    );
    assert!(bench.state().reads.len() < 20);
    bench.world.term.send_replace(None);
    pass(1).await;
    assert_eq!(bench.monitor.health(), Ok(()));
    bench.world.term.send_replace(Some(Term(2)));
    bench.state().read_error = None;
    pass(31).await;
    assert_eq!(bench.monitor.health(), Ok(()));
    assert_eq!(
        (
            bench.log("cannot read").len(),
            bench.log("can be read again").len()
        ),
        (1, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn a_missing_required_permission_fails_the_health_check_at_once_by_name() {
    let bench = Bench::start("", vec![group("g", 0)]);
    bench
        .world
        .send(Change::Forbidden(Source::All(Kind::Namespace)));
    pass(1).await;
    assert_eq!(
        (bench.monitor.health(), bench.monitor.problems().len()),
        (Ok(()), 1)
    );
    bench.state().read_error = Some(ObserveError::Forbidden("no DescribeGroups".into()));
    pass(60).await;
    assert_eq!(bench.monitor.health(), Err("no DescribeGroups".into()));
    bench.world.send(Change::Forbidden(Source::All(Kind::Pod)));
    pass(1).await;
    assert!(bench.monitor.health().unwrap_err().contains("pods"));
}

#[tokio::test(start_paused = true)]
async fn health_fails_for_a_start_that_never_ends_and_a_loop_that_has_stopped() {
    let bench = Bench::unsynced(
        "--max-startup-time=2m --max-inactivity=10s",
        State::default(),
        None,
    );
    pass(119).await;
    assert_eq!(bench.monitor.health(), Ok(()));
    pass(2).await;
    assert_eq!(
        bench.monitor.health(),
        Err("the cluster has not been read within 2m of starting".into())
    );
    bench.sync();
    pass(45).await;
    assert_eq!(bench.monitor.health(), Ok(()));
    bench.kill();
    pass(71).await;
    assert_eq!(
        bench.monitor.health(),
        Err("the loop has not turned for more than 10s".into())
    );
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_writes_nothing_and_compares_itself_with_what_it_sees() {
    let mut bench = Bench::start("--dry-run", vec![group("a", 0), group("b", 0)]);
    bench.world.put(pending_pod("web", "1"));
    pass(100).await;
    let would = bench.log("would");
    assert_eq!(would.len(), 1, "{:?}", bench.log(""));
    let chosen = usize::from(would[0].contains("grow b"));
    bench.state().groups[chosen].desired = 1;
    pass(60).await;
    bench.state().groups[1 - chosen].desired = 2;
    // Growth that nothing accounts for is given time to turn out needed.
    pass(300).await;
    bench.stop().await;
    let (first, second) = (["a", "b"][chosen], ["b", "a"][chosen]);
    assert_eq!(
        bench.log("decided"),
        [
            format!("dry run agrees on {first}: decided +1, saw +1"),
            format!("dry run differs on {second}: decided +0, saw +2")
        ]
    );
    assert_eq!(bench.log("no scale-up"), [""; 0]);
    assert_eq!(bench.calls(""), ["release"]);
    assert!(bench.state().events.is_empty() && bench.state().status.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_counts_a_removal_that_nobody_makes_once() {
    let bench = Bench::start("--dry-run", vec![group("g", 1)]);
    pass(7200).await;
    assert_eq!(
        bench.log("dry run"),
        [
            "dry run: would remove node g-1 of g (empty)",
            "dry run differs on g: decided -1, saw +0"
        ]
    );
    assert_eq!(bench.log("g-1").len(), 2, "{:?}", bench.log(""));
    assert_eq!(bench.calls(""), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_takes_no_purchase_in_steps_and_no_overtaken_one_for_a_difference() {
    let bench = Bench::start("--dry-run", vec![group("g", 0)]);
    for name in ["a", "b", "c"] {
        bench.world.put(pending_pod(name, "1500m"));
    }
    for desired in [1, 3] {
        pass(65).await;
        bench.state().groups[0].desired = desired;
    }
    pass(65).await;
    // This one is given a node by other means before anybody buys one.
    bench.world.put(pending_pod("d", "1500m"));
    pass(10).await;
    bench.world.put(bound_pod("d", "1500m", "elsewhere"));
    pass(400).await;
    assert_eq!(
        bench.log("decided"),
        [
            "dry run agrees on g: decided +1, saw +1",
            "dry run agrees on g: decided +2, saw +2"
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_takes_no_resize_that_came_first_for_a_difference() {
    let bench = Bench::start("--dry-run", vec![group("g", 1)]);
    pass(120).await;
    // The other's idle timer began earlier.
    bench.state().groups = vec![group("g", 0)];
    pass(65).await;
    assert_eq!(
        bench.log("decided"),
        ["dry run agrees on g: decided -1, saw -1"]
    );

    let bench = Bench::start("--dry-run", vec![group("g", 0)]);
    pass(5).await;
    bench.state().groups[0].desired = 1;
    pass(65).await;
    bench.world.put(pending_pod("web", "1"));
    pass(400).await;
    assert_eq!(bench.log("decided"), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_tells_when_another_group_was_grown() {
    let mut full = group("b", 0);
    full.max = 0;
    let bench = Bench::start("--dry-run", vec![group("a", 0), full]);
    bench.world.put(pending_pod("web", "1"));
    pass(30).await;
    bench.state().groups[1] = group("b", 0);
    bench.state().groups[1].desired = 1;
    pass(400).await;
    assert_eq!(
        bench.log("decided"),
        [
            "dry run differs on a: decided +1, saw +0",
            "dry run differs on b: decided +0, saw +1"
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn a_fallback_names_the_group_that_failed_and_the_next_leader_remembers() {
    let mut spot = group("spot", 0);
    spot.desired = 1;
    let bench = Bench::start(
        "--max-node-provision-time=1m",
        vec![group("on-demand", 0), spot],
    );
    bench.world.put(pending_pod("web", "1"));
    pass(100).await;
    let past = bench.monitor.past_decisions();
    let grown = past.iter().find(|it| it.kind == "grow").unwrap();
    assert!(
        grown.text.ends_with("; spot failed to add nodes)"),
        "{past:#?}"
    );
    assert!(
        grown.passed_over[0].failed && grown.pods == ["shop/web"],
        "{grown:?}"
    );

    let next = Bench::start("", Vec::new());
    next.state().status = bench.state().status.clone();
    pass(1).await;
    assert!(next.monitor.past_decisions().contains(grown));
}

#[tokio::test(start_paused = true)]
async fn a_removal_gives_its_utilization() {
    let bench = Bench::start("--scale-down-unneeded-time=1m", vec![group("g", 2)]);
    for (name, cpu, node) in [("small", "500m", "g-1"), ("large", "1200m", "g-2")] {
        let mut pod = bound_pod(name, cpu, node);
        pod["metadata"]["annotations"] =
            serde_json::json!({"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"});
        bench.world.put(pod);
    }
    pass(90).await;
    assert_eq!(
        bench.log("removing"),
        [
            "removing node g-1 of g (underutilized), moving pod shop/small; 25% of its cpu is requested"
        ]
    );
}
