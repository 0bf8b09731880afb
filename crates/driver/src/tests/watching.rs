//! Watches that stay open and deliver nothing.

use plimsoll_model::KeepReason;
use serde_json::{Value, json};

use super::bench::*;

fn labelled(value: u64) -> Value {
    let mut node = node("g-1");
    node["metadata"]["labels"] = json!({"changed": value.to_string()});
    node
}

#[tokio::test(start_paused = true)]
async fn a_quiet_cluster_is_listed_twice_a_minute_and_raises_no_alarm() {
    let bench = Bench::start("--scale-down-enabled=false", vec![group("g", 1)]);
    bench.state().listed_nodes = Some(vec![node("g-1")]);
    pass(3601).await;
    assert_eq!(
        (bench.state().node_lists, bench.log("watch").len()),
        (120, 0)
    );
    assert_eq!(bench.monitor.health(), Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_large_quiet_cluster_is_listed_at_ten_objects_a_second() {
    let bench = Bench::start("--scale-down-enabled=false", Vec::new());
    let nodes: Vec<_> = (0..900).map(|index| node(&format!("n-{index}"))).collect();
    nodes.iter().for_each(|node| bench.world.put(node.clone()));
    bench.state().listed_nodes = Some(nodes);
    pass(31 + 5 * 90).await;
    assert_eq!(bench.state().node_lists, 6);
}

#[tokio::test(start_paused = true)]
async fn a_stale_watch_holds_removals_and_fails_health_until_it_delivers() {
    // After one miss a restart is taken to have fixed the watch. The second shows at 65 s.
    let flags =
        "--scale-down-unneeded-time=90s --max-failing-time=2m --max-bulk-soft-taint-count=0";
    let bench = Bench::start(flags, vec![group("g", 1)]);
    for step in 0..30 {
        bench.state().listed_nodes = Some(vec![labelled(step)]);
        pass(10).await;
        assert!(step > 12 || bench.monitor.health().is_ok());
    }
    assert_eq!(bench.calls("remove").len(), 0);
    let kept = bench.monitor.report().unwrap().kept.clone();
    assert_eq!(kept[&"g-1".into()], KeepReason::StaleWatch);
    assert_eq!(bench.log("the watch of nodes").len(), 2);
    let complaint = bench.monitor.health().unwrap_err();
    assert!(
        complaint.contains("the watch of nodes is stale"),
        "{complaint}"
    );

    bench.state().listed_nodes = None;
    bench.world.put(labelled(99));
    pass(120).await;
    assert_eq!(
        (bench.monitor.health(), bench.calls("remove").len()),
        (Ok(()), 1)
    );
}

#[tokio::test(start_paused = true)]
async fn the_hold_lapses_once_lists_find_nothing_new() {
    let bench = Bench::start("--scale-down-enabled=false", vec![group("g", 1)]);
    let is_held = || bench.monitor.report().unwrap().kept[&"g-1".into()] == KeepReason::StaleWatch;
    for step in 0..6 {
        bench.state().listed_nodes = Some(vec![labelled(step)]);
        pass(10).await;
    }
    pass(60).await;
    assert!(is_held());
    pass(90).await;
    assert!(!is_held());
}
