//! Real nodes correct the prediction.

use std::time::Duration;

use plimsoll_model::*;

use crate::world::*;

fn device_pod() -> PodSpec {
    PodSpec {
        requests: [("example.com/device", quantity("1"))]
            .into_iter()
            .collect(),
        ..PodSpec::default()
    }
}

fn label(node: &mut Node, key: &str, value: &str) {
    node.labels = node.labels.with([(key, value)]);
}

#[test]
fn lessons_outlast_nodes_and_restarts_but_not_the_launch() {
    let mut world = World::new([group("a", 2, &["z"])]);
    label(world.add_full_node("a", "z"), "team", "red");
    world.step();
    world.empty_group("a");
    world.restart();
    world.wait(30 * 86_400);
    world.pend("web", 1, selecting("team", "red", cpu("1")));
    assert_eq!(world.decide().actions.len(), 1);

    world.launch("a").id = "v2".into();
    world.decide();
    assert_eq!(
        world.reasons(),
        ["1: 1 node(s) didn't match Pod's node affinity/selector (needs team=red)"]
    );
}

#[test]
fn lessons_expire_when_so_set() {
    let mut world = World::with([group("a", 2, &["z"])], |settings| {
        settings.grow.learned_lifetime = Duration::from_hours(2)
    });
    label(world.add_full_node("a", "z"), "team", "red");
    world.step();
    world.empty_group("a");
    world.wait(3 * 3600);
    world.pend("web", 1, selecting("team", "red", cpu("1")));
    assert_eq!(world.step(), NOTHING);
}

#[test]
fn nodes_of_an_older_launch_still_fill_gaps() {
    let mut world = World::new([group("a", 2, &["z"])]);
    label(world.add_full_node("a", "z"), "team", "red");
    world.launch("a").id = "v2".into();
    world.pend("web", 1, selecting("team", "red", cpu("1")));
    assert_eq!(world.step(), ["a +1"]);
}

#[test]
fn what_a_person_does_to_one_node_is_not_learned() {
    let mut world = World::new([group("a", 2, &["z"])]);
    let name = world.add_full_node("a", "z").name.clone();
    world.wait(1000);
    world.step();
    let node = world.cluster.nodes.get_mut(&name).unwrap();
    label(node, "pet", "yes");
    node.taints
        .push(Taint::new("maintenance", "", Effect::NoSchedule));
    world.pend("pet", 1, selecting("pet", "yes", cpu("2")));
    world.pend("web", 1, cpu("2"));
    assert_eq!(world.step(), ["a +1"]);
}

#[test]
fn status_taints_are_never_learned() {
    for (status, expected) in [(vec![], 0), (vec![Name::new("example.com/busy")], 1)] {
        let mut world = World::with([group("a", 2, &["z"])], |settings| {
            settings.taints.status = status
        });
        world.add_full_node("a", "z").taints.push(Taint::new(
            "example.com/busy",
            "",
            Effect::NoSchedule,
        ));
        world.wait(1000);
        world.pend("web", 1, cpu("1"));
        assert_eq!(world.step().len(), expected);
    }
}

#[test]
fn a_provider_names_the_taints_that_pass_on_its_nodes() {
    const KEYS: &[&str] = &["example.com/passing"];
    let bought_under = |conventions| {
        let mut world = World::new([group("a", 2, &["z"])]).under(conventions);
        world
            .add_full_node("a", "z")
            .taints
            .push(Taint::new(KEYS[0], "", Effect::NoSchedule));

        world.wait(1000);
        world.pend("web", 1, cpu("1"));
        (world.step().len(), world.planner.report().counts.ready)
    };
    let status = Conventions {
        status_taints: KEYS,
        ..Conventions::default()
    };
    let startup = Conventions {
        startup_taints: KEYS,
        ..Conventions::default()
    };
    assert_eq!(bought_under(Conventions::default()), (0, 1));
    assert_eq!(bought_under(status), (1, 1));
    assert_eq!(bought_under(startup).1, 0, "the node has not started");
}

#[test]
fn a_node_that_is_too_small_is_not_bought_again() {
    let mut world = World::new([group("a", 2, &["z"])]);
    world.pend("web", 1, cpu("2"));
    world.step();
    world
        .join("a", "z")
        .allocatable
        .set(&"cpu".into(), quantity("1500m"));
    assert!(format!("{:?}", world.decide().notices).contains("allocatable cpu is 1500m, not 2"));
    world.empty_group("a");
    world.restart();
    world.wait(86_400);
    assert_eq!(world.step(), NOTHING);
}

#[test]
fn a_late_device_is_waited_for_until_the_deadline() {
    let mut world = World::new([group("a", 2, &["z"])]);
    world.launch("a").machines[0].template.allocatable.offer(
        "example.com/device",
        quantity("1"),
        Source::Tag,
    );
    world.pend("train", 1, device_pod());
    world.step();
    world.join("a", "z");
    world.wait(899);
    assert_eq!(world.step(), NOTHING);
    assert_eq!(world.reasons(), ["1: a node of a is on its way"]);
    world.wait(1);
    assert_eq!(world.step(), NOTHING);
    assert_eq!(world.reasons(), ["1: 1 Insufficient example.com/device"]);
    assert_eq!(
        world.planner.report().groups[0].problems[0].code,
        "contradicted-tag"
    );

    // A new DaemonSet may be the device's plugin.
    world.empty_group("a");
    let plugin = DaemonSet {
        labels: Labels::default(),
        spec: Interned::default(),
    };
    world
        .cluster
        .daemon_sets
        .insert(ObjectKey::new("kube-system", "plugin"), plugin);
    assert_eq!(world.step(), ["a +1"]);
}

#[test]
fn an_unknown_start_up_taint_causes_no_second_purchase() {
    let mut world = World::new([group("a", 2, &["z"]), group("b", 3, &["z"])]);
    world.pend("web", 1, cpu("2"));
    world.step();
    world
        .join("a", "z")
        .taints
        .push(Taint::new("example.com/warming", "", Effect::NoSchedule));
    world.wait(120);
    assert_eq!(world.step(), NOTHING);
    world.wait(120);
    assert_eq!(world.step(), ["b +1"]);
}

#[test]
fn static_pods_are_taken_off_the_next_node() {
    let mut world = World::new([group("a", 2, &["z"])]);
    let node = world.add_full_node("a", "z").name.clone();
    let mut proxy = Pod::new(ObjectKey::new("kube-system", "proxy"), cpu("100m"));
    proxy.placement = Placement::Bound(node);
    proxy.policy = Interned::new(PodPolicy {
        role: PodRole::Mirror,
        ..PodPolicy::default()
    });
    world
        .cluster
        .pods
        .insert(proxy.key.clone(), Box::new(proxy));
    world.pend("web", 2, cpu("1"));
    assert_eq!(world.step(), ["a +2"]);
}

#[test]
fn a_taint_put_on_all_old_nodes_is_not_learned() {
    let mut world = World::new([group("a", 2, &["z"])]);
    (0..2).for_each(|_| assert!(world.add_full_node("a", "z").ready));
    world.wait(1000);
    world.step();
    for node in world.cluster.nodes.values_mut() {
        node.taints
            .push(Taint::new("maintenance", "", Effect::NoSchedule));
    }
    world.pend("web", 1, cpu("2"));
    assert_eq!(world.step(), ["a +1"]);
}

#[test]
fn a_device_that_the_hardware_has_is_tried_again_some_hours_later() {
    for (source, expected) in [
        (Source::MachineType, &["a +1"][..]),
        (Source::Tag, &NOTHING),
    ] {
        let mut world = World::new([group("a", 2, &["z"])]);
        world.launch("a").machines[0].template.allocatable.offer(
            "example.com/device",
            quantity("1"),
            source,
        );
        world.add_full_node("a", "z");
        world.wait(900);
        world.pend("train", 1, device_pod());
        world.step();
        world.empty_group("a");
        world.restart();
        world.wait(3 * 3600 - 1);
        assert_eq!(world.step(), NOTHING);
        world.wait(1);
        assert_eq!(world.step(), expected);
    }
}
