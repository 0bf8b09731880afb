//! What is bought, and what each scale-up setting changes.

use std::time::Duration;

use plimsoll_expanders::Expander;
use plimsoll_model::*;
use plimsoll_planner::{BalanceSettings, Notice};

use crate::world::*;

#[test]
fn pods_are_packed_and_bought_for_once() {
    let mut world = World::new([group("a", 3, &["z"])]);
    world.pend("web", 7, cpu("1"));
    assert_eq!(world.step(), ["a +3"]);
    world.start_instance("a", "z");
    world.wait(600);
    assert_eq!(world.step(), NOTHING);
    assert_eq!(world.reasons(), ["7: a node of a is on its way"]);
}

#[test]
fn one_decision_spans_groups() {
    let mut world = World::new([group("a", 2, &["z"]), group("b", 8, &["z"])]);
    world.pend("small", 3, selecting(keys::INSTANCE_TYPE, "c2", cpu("2")));
    world.pend("large", 1, cpu("8"));
    assert_eq!(world.step(), ["a +3", "b +1"]);
    assert_eq!(world.step(), NOTHING);
}

#[test]
fn a_scarce_node_goes_to_the_higher_priority() {
    let mut world = World::with([group("a", 2, &["z"]), group("b", 8, &["z"])], |settings| {
        settings.limits.max_nodes = Some(1)
    });
    world.pend("batch", 1, cpu("2"));
    world.pend(
        "urgent",
        1,
        PodSpec {
            priority: 100,
            ..cpu("7")
        },
    );
    let plan = world.decide();
    assert_eq!(
        plan.actions
            .iter()
            .filter_map(|action| action.group())
            .collect::<Vec<_>>(),
        [&"b".into()]
    );
    assert!(plan.notices.contains(&Notice::MaxNodesReached { max: 1 }));
    assert!(
        world
            .reasons()
            .contains(&"1: 2 max cluster node count limit reached".into())
    );
}

#[test]
fn cluster_limits_count_what_is_coming() {
    type Limit = fn(&mut plimsoll_planner::Settings);
    let limits: [Limit; 4] = [
        |settings| settings.limits.max_nodes = Some(3),
        |settings| settings.limits.cores = 0..=7,
        |settings| settings.limits.memory_gib = 0..=24,
        |settings| settings.limits.cores = 0..=6,
    ];
    for limit in limits {
        let mut world = World::with([group("a", 2, &["z"])], limit);
        world.add_full_node("a", "z");
        world.pend("web", 9, cpu("2"));
        assert_eq!(world.step(), ["a +2"]);
        assert_eq!(world.step(), NOTHING);
    }
}

#[test]
fn a_capped_scale_up_goes_on_in_the_next_decision() {
    let mut world = World::with([group("a", 1, &["z"])], |settings| {
        settings.grow.max_nodes_per_scale_up = 3
    });
    world.pend("web", 5, cpu("1"));
    assert_eq!(world.step(), ["a +3"]);
    assert_eq!(world.step(), ["a +2"]);
}

#[test]
fn the_minimum_is_enforced_only_on_request() {
    for (enforce, expected) in [(false, "a +1"), (true, "a +3")] {
        let mut world = World::with([group("a", 2, &["z"])], |settings| {
            settings.grow.enforce_min_size = enforce
        });
        world.group("a").min = 3;
        world.pend("web", 1, cpu("1"));
        assert_eq!(world.step(), [expected]);
    }
}

#[test]
fn some_pods_buy_nothing_and_say_why() {
    let mut world = World::with([group("a", 2, &["z"])], |settings| {
        settings.grow.allowed_schedulers = vec!["default-scheduler".into()];
    });
    world.pend(
        "spare",
        1,
        PodSpec {
            priority: -11,
            ..cpu("1")
        },
    );
    world.pend(
        "foreign",
        1,
        PodSpec {
            scheduler: Some("other".into()),
            ..cpu("1")
        },
    );
    world.pend("huge", 2, cpu("64"));
    assert_eq!(world.step(), NOTHING);
    assert_eq!(
        world.reasons(),
        [
            "1: its scheduler other is not among those allowed",
            "1: its priority -11 is below the cutoff -10",
            "2: 1 Insufficient cpu"
        ]
    );
}

#[test]
fn a_bypassed_schedulers_pods_need_no_verdict() {
    for (bypassed, expected) in [(vec![], 0), (vec![Name::new("default-scheduler")], 1)] {
        let mut world = World::with([group("a", 2, &["z"])], |settings| {
            settings.grow.bypassed_schedulers = bypassed
        });
        world.pend("web", 1, cpu("1"));
        world
            .cluster
            .pods
            .values_mut()
            .for_each(|pod| pod.placement = Placement::Unjudged);
        assert_eq!(world.step().len(), expected);
    }
}

#[test]
fn new_pods_wait_out_the_delay() {
    let mut world = World::with([group("a", 2, &["z"])], |settings| {
        settings.grow.new_pod_delay = Duration::from_secs(30)
    });
    world.pend("web", 1, cpu("1"));
    assert_eq!(
        world.decide().wake_at,
        Some(world.now + Duration::from_secs(30))
    );
    world.wait(30);
    assert_eq!(world.step(), ["a +1"]);
}

#[test]
fn the_quiet_window_is_short_and_stretches() {
    let mut world = World::new([group("a", 2, &["z"])]);
    let groups = world.shared_groups();
    world.pend("web", 1, cpu("1"));
    let wake = world
        .planner
        .plan(&world.cluster, &groups, world.now)
        .wake_at
        .unwrap();
    assert!(wake.since(world.now) < Duration::from_secs(1));
    world.pend("web", 1, cpu("1"));
    assert!(
        world
            .planner
            .plan(&world.cluster, &groups, wake)
            .actions
            .is_empty()
    );
    world.wait(2);
    assert_eq!(
        world
            .planner
            .plan(&world.cluster, &groups, world.now)
            .actions
            .len(),
        1
    );
}

#[test]
fn an_empty_cluster_stays_empty_if_so_set() {
    let mut world = World::with([group("a", 2, &["z"])], |settings| {
        settings.grow.from_no_nodes = false
    });
    world.pend("web", 1, cpu("1"));
    assert_eq!(world.step(), NOTHING);
    world.add_full_node("a", "z");
    assert_eq!(world.step(), ["a +1"]);
}

#[test]
fn too_many_unready_nodes_stop_growth() {
    for (ok_count, percentage, grows) in [(3, 45.0, false), (4, 45.0, true), (3, 80.0, true)] {
        let mut world = World::with([group("a", 2, &["z"]), group("b", 2, &["z"])], |settings| {
            settings.health.ok_unready_count = ok_count;
            settings.health.max_unready_percentage = percentage;
        });
        world.add_full_node("b", "z");
        (0..4).for_each(|_| world.add_full_node("a", "z").ready = false);
        world.wait(1000);
        world.pend("web", 1, cpu("1"));
        assert_eq!(!world.step().is_empty(), grows);
        assert_eq!(world.planner.report().healthy, grows);
    }
}

fn balanced(
    adjust: impl FnOnce(&mut BalanceSettings),
    differ: impl FnOnce(&mut Template),
) -> usize {
    let mut balance = BalanceSettings::default();
    adjust(&mut balance);
    let mut world = World::with([group("a", 2, &["x"]), group("b", 2, &["y"])], |settings| {
        settings.grow.balance = Some(balance)
    });
    differ(&mut world.launch("b").machines[0].template);
    world.pend("web", 4, cpu("2"));
    world.step().len()
}

#[test]
fn similar_groups_share_a_scale_up() {
    let team = |template: &mut Template| template.labels.offer("team", "b".into(), Source::Tag);
    let less_memory = |template: &mut Template| {
        template
            .capacity
            .offer("memory", quantity("7900Mi"), Source::Tag)
    };
    let less_room = |template: &mut Template| {
        template
            .allocatable
            .offer("memory", quantity("7Gi"), Source::Tag)
    };
    assert_eq!(balanced(|_| {}, |_| {}), 2);
    assert_eq!(balanced(|_| {}, team), 1);
    assert_eq!(
        balanced(|balance| balance.ignored_labels = vec!["team".into()], team),
        2
    );
    assert_eq!(
        balanced(
            |balance| balance.labels = vec![keys::INSTANCE_TYPE.into()],
            team
        ),
        2
    );
    assert_eq!(balanced(|_| {}, less_memory), 1);
    assert_eq!(
        balanced(|balance| balance.memory_ratio = 0.05, less_memory),
        2
    );
    assert_eq!(
        balanced(|balance| balance.allocatable_ratio = 0.2, less_room),
        1
    );
    assert_eq!(balanced(|balance| balance.free_ratio = 0.2, less_room), 1);
    assert_eq!(
        balanced(
            |balance| (balance.allocatable_ratio, balance.free_ratio) = (0.2, 0.2),
            less_room
        ),
        2
    );
}

#[test]
fn a_broken_priority_edit_keeps_the_last_good_one() {
    let mut world = World::with([group("a", 2, &["z"]), group("b", 8, &["z"])], |settings| {
        settings.grow.expanders = vec![Expander::Priority, Expander::LeastWaste];
    });
    let edit = |world: &mut World, text: &str| {
        let key = ObjectKey::new("kube-system", "cluster-autoscaler-priority-expander");
        world
            .cluster
            .config_maps
            .insert(key, [("priorities".into(), text.into())].into());
        world.decide().notices
    };
    assert_eq!(edit(&mut world, "{20: [b], 10: [a]}"), []);
    assert!(matches!(
        edit(&mut world, "20: [")[..],
        [Notice::PriorityConfigInvalid { .. }]
    ));
    world.pend("web", 1, cpu("2"));
    assert_eq!(world.step(), ["b +1"]);
}

#[test]
fn an_outside_expander_is_asked_once_and_obeyed() {
    let mut world = World::with([group("a", 2, &["z"]), group("b", 8, &["z"])], |settings| {
        settings.grow.expanders = vec![Expander::Grpc, Expander::LeastWaste];
    });
    world.pend("web", 1, cpu("2"));
    let groups = world.shared_groups();
    let plan = |world: &mut World| {
        world.wait(1);
        world.planner.plan(&world.cluster, &groups, world.now)
    };
    plan(&mut world);
    assert_eq!(plan(&mut world).question.unwrap().offers.len(), 2);
    assert!(plan(&mut world).question.is_none());
    world.planner.answer(vec!["b".into()]);
    assert_eq!(plan(&mut world).actions[0].group(), Some(&"b".into()));
}

#[test]
fn weighted_groups_are_bought_in_units() {
    let mut world = World::new([group("a", 2, &["z"])]);
    world.launch("a").machines[0].weight = 2;
    world.add_full_node("a", "z");
    world.pend("web", 2, cpu("2"));
    // One instance fills two units where one was desired.
    assert_eq!(world.step(), ["a +5"]);
    assert_eq!(world.step(), NOTHING);
}
