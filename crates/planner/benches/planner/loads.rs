//! The clusters that are timed. Machines have 16 cores and 64 GiB.

use plimsoll_model::*;

use crate::world::*;

const ZONES: [&str; 3] = ["x", "y", "z"];

/// Single-zone groups, spread over three zones.
fn fleet(groups: usize) -> World {
    let zonal = |index: usize| Group {
        max: 5000,
        ..group(&format!("g{index:03}"), 16, &[ZONES[index % 3]])
    };
    World::with((0..groups).map(zonal), |settings| {
        settings.shrink.enabled = true
    })
}

fn sized(millicores: i64, mebibytes: i64) -> PodSpec {
    let requests = [
        ("cpu", Quantity::from_millis(millicores)),
        ("memory", Quantity::from_mebibytes(mebibytes)),
    ];
    PodSpec {
        requests: requests.into_iter().collect(),
        ..PodSpec::default()
    }
}

fn app(name: &str) -> Option<Selector> {
    Some([Requirement::equals("app", name)].into_iter().collect())
}

fn term(name: &str, topology_key: &str) -> Box<[AffinityTerm]> {
    [AffinityTerm {
        selector: app(name),
        namespaces: ["default".into()].into(),
        namespace_selector: None,
        topology_key: topology_key.into(),
    }]
    .into()
}

/// Adds nodes that each run `pods` replicated pods.
fn populate(world: &mut World, nodes: usize, pods: usize, spec: PodSpec) {
    let first = Pod::new(ObjectKey::new("default", ""), spec);
    for index in 0..nodes {
        let place = index % world.groups.len();
        let id = world.groups[place].id.clone();
        world.groups[place].desired += 1;
        let node = world.join(id.as_str(), ZONES[place % 3]).name.clone();
        for slot in 0..pods {
            let name = format!("service-{}", (index * 7 + slot) % 300);
            let owner = Owner {
                kind: OwnerKind::ReplicaSet,
                namespace: "default".into(),
                name: name.as_str().into(),
            };
            world.cluster.controllers.insert(
                owner.clone(),
                Controller {
                    replicas: Some(100),
                },
            );
            let pod = Pod {
                key: ObjectKey::new("default", &format!("{name}-{node}-{slot}")),
                placement: Placement::Bound(node.clone()),
                ready: true,
                labels: [("app", name)].into_iter().collect(),
                policy: Interned::new(PodPolicy {
                    owner: Some(owner),
                    ..PodPolicy::default()
                }),
                ..first.clone()
            };
            world.cluster.pods.insert(pod.key.clone(), Box::new(pod));
        }
    }
    world.wait(3600);
}

fn busy(nodes: usize, groups: usize) -> World {
    let mut world = fleet(groups);
    populate(&mut world, nodes, 30, sized(530, 1024));
    world
}

pub fn plain(pods: u32) -> World {
    let mut world = fleet(6);
    world.pend("web", pods, sized(320, 512));
    world
}

pub fn mixed_classes() -> World {
    let mut world = busy(100, 6);
    for class in 0..500 {
        let (name, spec) = (
            format!("app-{class}"),
            sized(200 + class % 17 * 100, 256 + class % 13 * 256),
        );
        let spec = match class % 5 {
            0 => PodSpec {
                anti_affinity: term(&name, keys::HOSTNAME),
                ..spec
            },
            1 => PodSpec {
                spread: spread_over(&name, keys::ZONE),
                ..spec
            },
            2 => PodSpec {
                affinity: term(&name, keys::ZONE),
                ..spec
            },
            _ => spec,
        };
        world.pend(&name, 40, spec);
    }
    world
}

pub fn anti_affinity() -> World {
    let mut world = busy(1000, 6);
    world.pend(
        "web",
        1000,
        PodSpec {
            anti_affinity: term("web", keys::HOSTNAME),
            ..sized(500, 512)
        },
    );
    world
}

pub fn zone_spread() -> World {
    let mut world = busy(1000, 6);
    world.pend(
        "web",
        1000,
        PodSpec {
            spread: spread_over("web", keys::ZONE),
            ..sized(500, 512)
        },
    );
    world
}

/// Ten tenths are 5,000 nodes in 200 groups, and 15,000 pods in 2,500 workloads.
pub fn many_spread_workloads(tenths: usize) -> World {
    let mut world = busy(500 * tenths, 20 * tenths);
    for class in 0..250 * tenths as i64 {
        let name = format!("app-{class}");
        let spec = PodSpec {
            spread: spread_over(&name, keys::ZONE),
            ..sized(200 + class % 17 * 50, 256 + class % 13 * 128)
        };
        world.pend(&name, 6, spec);
    }
    world
}

pub fn all_different() -> World {
    let mut world = busy(1000, 6);
    (0..50_000)
        .for_each(|index| world.pend("job", 1, sized(200 + index % 1000, 256 + index / 1000)));
    world
}

pub fn mixed_sizes() -> World {
    let (mut world, mut rng) = (fleet(1), fastrand::Rng::with_seed(1));
    (0..100).for_each(|class| {
        world.pend(
            &format!("app-{class}"),
            50,
            sized(rng.i64(100..4000), rng.i64(128..16_384)),
        )
    });
    world
}

/// The nodes that total requests need if nothing is wasted.
pub fn lower_bound(world: &World) -> u32 {
    let mut total = Resources::default();
    world
        .cluster
        .pods
        .values()
        .for_each(|pod| total.add(&pod.spec.requests));
    total
        .cpu()
        .share_of(quantity("16"))
        .max(total.memory().share_of(quantity("64Gi")))
        .ceil() as u32
}

/// 80,000 pods that would fill 800 nodes, spread over 2,000.
pub fn underused() -> World {
    let mut world = fleet(6);
    populate(&mut world, 2000, 40, sized(160, 256));
    world
}

pub fn full(nodes: usize) -> World {
    let mut world = busy(nodes, nodes / 25);
    world.pend("web", 1, sized(1000, 512));
    world
}
