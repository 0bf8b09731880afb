//! Groups in which the cloud picks the zone or the machine type.

use plimsoll_model::*;

use crate::world::*;

fn in_zone(zone: &str) -> PodSpec {
    selecting(keys::ZONE, zone, cpu("2"))
}

#[test]
fn the_ladder_prefers_one_zone_then_naming_then_a_detour() {
    let wide = |id, zone_choice| Group {
        zone_choice,
        ..group(id, 2, &["x", "y", "z"])
    };
    let rungs = [
        (wide("c", ZoneChoice::Balanced), "c +3"),
        (wide("b", ZoneChoice::Named), "b +1 in y"),
        (group("a", 8, &["y"]), "a +1"),
    ];
    for count in 1..=rungs.len() {
        let mut world = World::new(rungs[..count].iter().map(|(group, _)| group.clone()));
        world.pend("db", 1, in_zone("y"));
        assert_eq!(world.step(), [rungs[count - 1].1]);
        assert_eq!(world.step(), NOTHING);
    }
}

#[test]
fn a_detour_past_the_cap_is_explained_instead() {
    let mut world = World::with([group("a", 2, &["x", "y"])], |settings| {
        settings.grow.max_zone_misses = 2
    });
    (0..2).for_each(|_| assert!(world.add_full_node("a", "y").ready));
    world.pend("db", 1, in_zone("y"));
    assert_eq!(world.step(), NOTHING);
    assert_eq!(
        world.reasons(),
        ["1: 1 reaching zone y takes 4 nodes and 3 may be added"]
    );
}

#[test]
fn a_detour_that_misses_is_not_repeated_at_once() {
    let mut world = World::new([group("a", 2, &["x", "y"])]);
    world.pend("db", 1, in_zone("y"));
    assert_eq!(world.step(), ["a +2"]);
    world.wait(60);
    (0..2).for_each(|_| assert!(world.join("a", "x").ready));
    assert_eq!(world.step(), NOTHING);
    world.restart();
    world.wait(200);
    assert_eq!(world.step(), NOTHING);
    world.wait(100);
    assert_eq!(world.step(), ["a +1"]);
}

#[test]
fn a_failure_in_one_zone_leaves_the_others_open() {
    let mut world = World::new([group("a", 2, &["x", "y"])]);
    world.pend("web", 1, cpu("2"));
    world.step();
    world.fail_launch("a", Some("x"));
    world.start_instance("a", "y");
    world.pend("db", 1, in_zone("x"));
    world.pend("web", 1, cpu("2"));
    assert_eq!(world.step(), ["a +1"]);
    assert!(
        world
            .reasons()
            .contains(&"1: 1 in backoff after failed scale-up (no capacity)".into())
    );
}

#[test]
fn zone_spread_takes_one_write_for_each_group() {
    let zones = ["x", "y", "z"];
    let mut world = World::new(zones.map(|zone| group(zone, 4, &[zone])));
    zones
        .iter()
        .for_each(|zone| assert!(world.add_full_node(zone, zone).ready));
    world.pend(
        "web",
        60,
        PodSpec {
            spread: spread_over("web", keys::ZONE),
            ..cpu("1")
        },
    );
    assert_eq!(world.step(), ["x +5", "y +5", "z +5"]);
    assert_eq!(world.step(), NOTHING);
}

#[test]
fn hoping_for_one_machine_type_is_bounded() {
    let mut world = World::new([group("a", 2, &["z"])]);
    world.launch("a").machines.push(machine("c8", 8));
    world.pend("big", 1, cpu("6"));
    for _ in 0..2 {
        assert_eq!(world.step(), ["a +1"]);
        assert_eq!(world.step(), NOTHING);
        world.wait(60);
        world.join("a", "z");
    }
    assert_eq!(world.step(), NOTHING);
    assert_eq!(
        world.reasons(),
        ["1: 1 only some instance types fit (c8) and the cloud chose others"]
    );
}

#[test]
fn a_named_launch_leaves_nothing_for_the_cloud_to_rebalance() {
    for (rebalances, expected) in [
        (false, &["a +1 in y"][..]),
        (true, &["a +2 in x", "a +1 in y"]),
    ] {
        let mut world = World::new([Group {
            zone_choice: ZoneChoice::Named,
            ..group("a", 2, &["x", "y"])
        }]);
        world.group("a").conditions.rebalances_zones = rebalances;
        (0..2).for_each(|_| assert!(world.add_full_node("a", "y").ready));
        world.pend("db", 1, in_zone("y"));
        assert_eq!(world.step(), expected);
    }
}

#[test]
fn hoping_for_a_machine_type_reaches_the_zone_too() {
    let mut world = World::new([group("a", 2, &["x", "y"])]);
    world.launch("a").machines.push(machine("c8", 8));
    world.pend("big", 1, selecting(keys::ZONE, "y", cpu("6")));
    assert_eq!(world.step(), ["a +2"]);
    assert_eq!(world.step(), NOTHING);
}

#[test]
fn a_group_that_always_has_arrivals_still_hopes_for_a_machine_type() {
    let mut world = World::new([group("a", 2, &["z"])]);
    world.launch("a").machines.push(machine("c8", 8));
    world.pend("web", 1, cpu("2"));
    world.step();
    world.pend("big", 1, cpu("6"));
    assert_eq!(
        world.step(),
        NOTHING,
        "the launch may yet be of the large type"
    );
    world.start_instance("a", "z");
    assert_eq!(world.step(), ["a +1"]);
    world.start_instance("a", "z");
    assert_eq!(world.step(), NOTHING);
}

#[test]
fn a_node_that_spread_leaves_idle_holds_its_group_only_briefly() {
    let mut world = World::new(["x", "y"].map(|zone| group(zone, 2, &[zone])));
    for zone in ["x", "y"] {
        world.add_full_node(zone, zone);
    }
    world.pend(
        "web",
        4,
        PodSpec {
            spread: spread_over("web", keys::ZONE),
            ..cpu("2")
        },
    );
    assert_eq!(world.step(), ["x +2", "y +2"]);
    world.wait(60);
    (0..2).for_each(|_| assert!(world.join("x", "x").ready));
    world.fail_launch("y", None);
    world.step();
    world.wait(300);
    (0..2).for_each(|_| assert!(world.join("y", "y").ready));
    world.pend(
        "web",
        1,
        PodSpec {
            spread: spread_over("web", keys::ZONE),
            ..cpu("2")
        },
    );
    world.group("y").max = 3;
    assert_eq!(world.step(), ["x +1"]);
}

#[test]
fn spread_over_hosts_names_no_zone() {
    let mut world = World::new([Group {
        zone_choice: ZoneChoice::Named,
        ..group("a", 2, &["x", "y"])
    }]);
    world.pend(
        "web",
        2,
        PodSpec {
            spread: spread_over("web", keys::HOSTNAME),
            ..cpu("2")
        },
    );
    assert_eq!(world.step(), ["a +2"]);
}

#[test]
fn a_detour_counts_a_heavy_instance_by_its_weight() {
    let mut world = World::new([group("a", 2, &["x", "y"])]);
    world.add_full_node("a", "y");
    (
        world.group("a").instances[0].weight,
        world.group("a").desired,
    ) = (2, 2);
    world.pend("db", 1, in_zone("y"));
    assert_eq!(world.step(), ["a +4"]);
}

#[test]
fn an_earlier_node_landing_does_not_start_a_second_gamble() {
    let mut world = World::new([group("a", 2, &["z"]), group("b", 2, &["z"])]);
    for id in ["a", "b"] {
        world.launch(id).machines.push(machine("c8", 8));
    }
    world.group("a").desired = 1;
    let booting = world.join("a", "z");
    booting.ready = false;
    let booting = booting.name.clone();
    world.group("b").max = 0;
    world.pend("big", 1, cpu("6"));
    assert_eq!(world.step(), ["a +1"]);
    world.group("b").max = 5;
    world.cluster.nodes.get_mut(&booting).unwrap().ready = true;
    assert_eq!(world.step(), NOTHING);
}
