//! Whole decisions on large clusters. Each case checks its answer before it is timed.

mod claims;
mod loads;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/world.rs"]
mod world;

use std::time::Duration;

use criterion::{BatchSize, Criterion, criterion_group, criterion_main};
use plimsoll_model::WaitReason;
use plimsoll_planner::{Action, Inputs, Plan, Report};
use world::World;

fn nodes_bought(plan: &Plan) -> Vec<u32> {
    let nodes = |action: &Action| match action {
        Action::Grow(purchase) => Some(purchase.nodes),
        _ => None,
    };
    plan.actions.iter().filter_map(nodes).collect()
}

fn pods_served(report: &Report) -> usize {
    let served = report
        .waiting
        .iter()
        .filter(|waiting| matches!(waiting.reason, WaitReason::NodeComing { .. }));
    served.map(|waiting| waiting.pods.len()).sum()
}

/// Times a new planner's first decision, which has nothing cached.
fn decision(
    criterion: &mut Criterion,
    name: &str,
    load: impl Fn() -> World,
    check: impl Fn(&Plan, &Report),
) {
    let mut prepared = None;
    criterion.bench_function(name, |bencher| {
        let world: &World = prepared.get_or_insert_with(|| {
            let mut world = load();
            check(&world.decide(), world.planner.report());
            world
        });
        let groups = world.shared_groups();
        bencher.iter_batched_ref(
            || world.new_planner(),
            |planner| planner.plan_once(&world.cluster, &groups, world.now),
            BatchSize::PerIteration,
        );
    });
}

fn growing(criterion: &mut Criterion) {
    decision(
        criterion,
        "50000 pods onto 1000 new nodes",
        || loads::plain(50_000),
        |plan, _| assert_eq!(nodes_bought(plan), [1000]),
    );
    decision(
        criterion,
        "20000 pods in 500 mixed classes",
        loads::mixed_classes,
        |_, report| assert_eq!(pods_served(report), 20_000),
    );
    decision(
        criterion,
        "1000 pods with hostname anti-affinity",
        loads::anti_affinity,
        |plan, _| assert_eq!(nodes_bought(plan).iter().sum::<u32>(), 1000),
    );
    decision(
        criterion,
        "1000 pods with zone spread",
        loads::zone_spread,
        |plan, report| {
            assert_eq!(pods_served(report), 1000);
            assert!(nodes_bought(plan).len() <= report.groups.len());
        },
    );
    decision(
        criterion,
        "50000 pods, each different",
        loads::all_different,
        |_, report| assert!(pods_served(report) >= 1000),
    );
    decision(
        criterion,
        "packing 5000 pods of mixed sizes",
        loads::mixed_sizes,
        |plan, _| {
            let (bought, least) = (
                nodes_bought(plan)[0],
                loads::lower_bound(&loads::mixed_sizes()),
            );
            println!("\nbought {bought} nodes against a lower bound of {least}");
            assert!(f64::from(bought) < f64::from(least) * 1.25);
        },
    );
}

fn claiming(criterion: &mut Criterion) {
    criterion.bench_function("1000 claims on 200 eight-GPU nodes", |bencher| {
        let (world, details) = claims::load(200, 1000);
        let groups = world.shared_groups();
        let mut inputs = Inputs::new(&world.cluster, &groups, world.now);
        (inputs.cluster_details, inputs.at_once) = (&details, true);
        // The nodes have 400 GPUs free.
        assert_eq!(
            nodes_bought(&world.new_planner().decide(inputs).plan),
            [600 / 8]
        );
        bencher.iter_batched_ref(
            || world.new_planner(),
            |planner| planner.decide(inputs),
            BatchSize::PerIteration,
        );
    });
}

fn shrinking(criterion: &mut Criterion) {
    decision(
        criterion,
        "1200 removable among 2000 nodes",
        loads::underused,
        |_, report| {
            assert_eq!(
                report
                    .kept
                    .values()
                    .filter(|reason| reason.is_unneeded())
                    .count(),
                1200
            );
        },
    );
}

fn scaling(criterion: &mut Criterion) {
    for tenths in [1, 10] {
        decision(
            criterion,
            &format!("{} zone-spread workloads", 250 * tenths),
            || loads::many_spread_workloads(tenths),
            |_, report| {
                println!("\nserved {} pods", pods_served(report));
                assert!(pods_served(report) >= 1500);
            },
        );
    }
    for nodes in [500, 1000, 2000, 5000] {
        decision(
            criterion,
            &format!("one pod beside {nodes} full nodes"),
            || loads::full(nodes),
            |plan, _| assert_eq!(nodes_bought(plan), [1]),
        );
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1));
    targets = growing, claiming, shrinking, scaling
}
criterion_main!(benches);
