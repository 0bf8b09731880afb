//! Each benchmark checks its answer every time, so a shortcut cannot pass for a speed-up.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/it/fixture.rs"]
mod fixture;

use std::{hint::black_box, time::Duration};

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use fixture::{CUTOFF, Draft, node, pod, resources};
use plimsoll_model::{Cluster, Inclusion, Node, Pod, keys::HOSTNAME};
use plimsoll_simulator::Simulation;

const ZONES: usize = 3;

fn big_node(name: &str, zone: usize) -> Node {
    let labels = format!(
        "arch=amd64 os=linux pool=general region=one size=large zone=z{}",
        zone % ZONES
    );
    Node {
        allocatable: resources("cpu=64 memory=256Gi pods=250"),
        ..node(name, &labels)
    }
}

/// Pods dealt evenly over nodes, a hundred to an application. Each has a label of its own.
fn cluster(nodes: usize, pods: usize, shape: impl Fn(Draft, &str) -> Draft) -> Cluster {
    let node_name = |index: usize| format!("node-{:04}", index % nodes);
    let replica = |index: usize| {
        let app = format!("app=app-{}", index / 100);
        let draft = pod(
            &format!("pod-{index:06}"),
            &format!("{app} index={}", index % 100),
        );
        let Draft(pod) = shape(draft.requests("cpu=100m memory=256Mi"), &app).on(&node_name(index));
        (pod.key.clone(), Box::new(pod))
    };
    Cluster {
        nodes: (0..nodes)
            .map(|index| (node_name(index).into(), big_node(&node_name(index), index)))
            .collect(),
        pods: (0..pods).map(replica).collect(),
        ..Cluster::default()
    }
}

fn constrained(pod: Draft, app: &str) -> Draft {
    pod.avoids(app, HOSTNAME)
        .spreads(app, "zone", Inclusion::Ignore)
}

/// The same 1,000 nodes each time, with more and more pods.
fn fit_check(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("fit check on 1,000 nodes, by pods");
    group.throughput(Throughput::Elements(1000));
    for pods in [1_000, 10_000, 100_000] {
        let cluster = cluster(1000, pods, constrained);
        let Draft(probe) =
            constrained(pod("probe", "app=app-0"), "app=app-0").near("app=app-1", "zone");
        let mut simulation = Simulation::new(&cluster, CUTOFF, std::slice::from_ref(&probe));
        let class = simulation.classify(&probe);
        group.bench_function(BenchmarkId::from_parameter(pods), |bencher| {
            bencher.iter(|| {
                let fitting = simulation
                    .node_ids()
                    .filter(|node| simulation.fits(black_box(class), *node));
                // Its 100 siblings are 34, 33 and 33 to a zone, which leaves two thirds of the other 900 nodes.
                assert_eq!(fitting.count(), 600);
            });
        });
    }
}

fn build(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("build with 5,000 nodes and 150,000 pods");
    for (name, cluster) in [
        ("plain", cluster(5000, 150_000, |pod, _| pod)),
        ("constrained", cluster(5000, 150_000, constrained)),
    ] {
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                let simulation = Simulation::new(&cluster, CUTOFF, &[]);
                let last = simulation.node_ids().next_back().unwrap();
                assert_eq!(simulation.requested(last), resources("cpu=3 memory=7680Mi"));
            });
        });
    }
}

/// Adds a node in each zone in turn until all the pods are placed, and returns how many it took.
fn pack(simulation: &mut Simulation<'_>, pod: &Pod, mut left: u32) -> usize {
    let templates: Vec<_> = (0..ZONES).map(|zone| big_node("template", zone)).collect();
    let (class, start) = (simulation.classify(pod), simulation.checkpoint());
    let mut added = 0;
    while left > 0 {
        let node = simulation.add_node(&templates[added % ZONES], &[]);
        left -= simulation.fill(class, node, left);
        added += 1;
    }
    simulation.rollback(start);
    added
}

fn packing(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("fill 1,000 new nodes and roll back");
    let cluster = cluster(1000, 30_000, constrained);
    let new = || pod("new", "app=new").requests("cpu=1280m");
    for (name, Draft(pod), count) in [
        ("50,000 plain pods", new(), 50_000),
        (
            "1,000 constrained pods",
            constrained(new(), "app=new"),
            1000,
        ),
    ] {
        let mut simulation = Simulation::new(&cluster, CUTOFF, std::slice::from_ref(&pod));
        group.bench_function(name, |bencher| {
            bencher.iter(|| assert_eq!(pack(&mut simulation, &pod, count), 1000))
        });
    }
}

fn all_different(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("build and classify pods that all differ");
    for pods in [2_000, 20_000] {
        let cluster = cluster(1000, pods, |mut pod, _| {
            let own = format!("name={}", pod.0.key.name);
            pod.0.labels = fixture::labels(&own);
            constrained(pod, &own)
        });
        group.bench_function(BenchmarkId::from_parameter(pods), |bencher| {
            bencher.iter(|| {
                let mut simulation = Simulation::new(&cluster, CUTOFF, &[]);
                let last = cluster
                    .pods
                    .values()
                    .map(|pod| simulation.classify(pod))
                    .max();
                assert_eq!(last.unwrap().index() + 1, pods);
            });
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(2));
    targets = fit_check, build, packing, all_different
}
criterion_main!(benches);
