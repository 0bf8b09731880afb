//! Adding, filling, draining and starting nodes.

use plimsoll_model::{keys::HOSTNAME, *};
use plimsoll_simulator::Simulation;

use crate::fixture::*;

fn add_daemon_set(cluster: &mut Cluster, Draft(pod): Draft) {
    cluster.daemon_sets.insert(
        pod.key,
        DaemonSet {
            labels: pod.labels,
            spec: pod.spec,
        },
    );
}

#[test]
fn a_node_is_filled_up_to_whatever_runs_out_first() {
    let web = || pod("web", "app=web");
    for (Draft(pod), expected) in [
        (web().requests("cpu=1300m memory=1Gi"), 3),
        (web().requests("cpu=5"), 0),
        (web(), 8),
        (web().port(80), 1),
        (web().avoids("app=web", HOSTNAME), 1),
        (web().near("app=web", HOSTNAME).requests("cpu=1"), 4),
        (web().spreads("app=web", "zone", Inclusion::Ignore), 1),
        (web().mounts("disk"), 2),
    ] {
        let mut cluster = cluster([]);
        add_disk(&mut cluster, "disk", "");
        let mut simulation = Simulation::new(&cluster, CUTOFF, std::slice::from_ref(&pod));
        let (class, node) = (
            simulation.classify(&pod),
            simulation.add_node(&node("template", "zone=a"), &ebs(2)),
        );
        assert_eq!(simulation.fill(class, node, 8), expected, "{:?}", pod.spec);
    }
}

#[test]
fn clones_of_one_node_are_different_hosts() {
    let loner = pod("loner", "app=loner").avoids("app=loner", HOSTNAME);
    let cluster = cluster([loner.clone()]);
    let mut simulation = Simulation::new(&cluster, CUTOFF, &[]);
    let class = simulation.classify(&loner.0);
    for _ in 0..10 {
        let added = simulation.add_node(&cluster.nodes[&"a1".into()], &[]);
        assert_eq!(simulation.fill(class, added, 10), 1);
    }
    assert_eq!(fitting(&mut simulation, &loner.0), "a1 a2 b1");
}

#[test]
fn a_new_node_runs_the_daemon_sets_that_would_go_there() {
    let daemon = || pod("daemon", "").requests("cpu=1");
    let unreachable_network = "node.kubernetes.io/network-unavailable";
    for (daemon, node_taint, runs) in [
        (daemon(), None, true),
        (
            daemon().spec(|spec| spec.node_selector = selector("zone=b")),
            None,
            false,
        ),
        (daemon(), Some("dedicated"), false),
        (daemon(), Some(keys::UNSCHEDULABLE_TAINT), true),
        (daemon(), Some(unreachable_network), false),
        (
            daemon().spec(|spec| spec.host_network = true),
            Some(unreachable_network),
            true,
        ),
        (daemon().requests("cpu=1 nvidia.com/gpu=1"), None, false),
        (
            daemon().spec(|spec| spec.priority = CUTOFF - 1),
            None,
            false,
        ),
    ] {
        let mut cluster = cluster([]);
        add_daemon_set(&mut cluster, daemon.clone());
        let mut simulation = Simulation::new(&cluster, CUTOFF, &[]);
        let template = Node {
            taints: node_taint.map(taint).into_iter().collect(),
            ..node("template", "zone=a")
        };
        let added = simulation.add_node(&template, &[]);
        let expected = resources(if runs { "cpu=1" } else { "" });
        assert_eq!(
            simulation.requested(added),
            expected,
            "{node_taint:?} {:?}",
            daemon.0.spec
        );
    }
}

#[test]
fn a_starting_node_gains_only_the_daemons_that_it_lacks() {
    let mut running = pod("network-x7k2p", "").requests("cpu=100m").on("a1");
    let owner = Owner {
        kind: OwnerKind::DaemonSet,
        namespace: "default".into(),
        name: "network".into(),
    };
    running.0.policy = Interned::new(PodPolicy {
        owner: Some(owner),
        ..PodPolicy::default()
    });
    let mut cluster = cluster([running]);
    add_daemon_set(&mut cluster, pod("network", "").requests("cpu=100m"));
    add_daemon_set(&mut cluster, pod("logs", "").requests("cpu=20m"));
    let mut simulation = Simulation::new(&cluster, CUTOFF, &[]);
    let (a1, start) = (id(&simulation, "a1"), simulation.checkpoint());
    for _ in 0..2 {
        simulation.mature_node(a1, node("template", "zone=a gpu=yes"), &[]);
        assert_eq!(simulation.requested(a1), resources("cpu=120m"));
        assert_eq!(simulation.node(a1), &node("a1", "zone=a gpu=yes"));
    }
    simulation.rollback(start);
    assert_eq!(simulation.requested(a1), resources("cpu=100m"));
    assert_eq!(simulation.node(a1), &node("a1", "zone=a"));
}

#[test]
fn a_draining_node_holds_the_minimum_down_unless_taints_are_honoured() {
    for (policy, fits) in [(Inclusion::Ignore, ""), (Inclusion::Honor, "a2 b1")] {
        let web = |node| {
            pod(node, "app=web")
                .spreads("app=web", HOSTNAME, policy)
                .on(node)
        };
        let cluster = cluster(["a1", "a2", "b1"].map(web));
        let mut simulation = Simulation::new(&cluster, CUTOFF, &[]);
        simulation.taint_node(id(&simulation, "a1"), taint(keys::TO_BE_DELETED_TAINT));
        simulation.evict(&web("a1").0);
        assert_eq!(fitting(&mut simulation, &web("a1").0), fits);
    }
}

#[test]
fn a_single_pod_claim_passes_to_whoever_is_placed() {
    let (holder, waiter) = (
        pod("holder", "").mounts("disk").on("a1"),
        pod("waiter", "").mounts("disk"),
    );
    let mut cluster = cluster([holder.clone(), waiter.clone()]);
    add_disk(&mut cluster, "disk", "");
    cluster.claims.get_mut(&key("disk")).unwrap().single_pod = true;
    let mut simulation = Simulation::new(&cluster, CUTOFF, &[]);
    assert_eq!(fitting(&mut simulation, &waiter.0), "");
    simulation.evict(&holder.0);
    simulation.evict(&holder.0);
    assert_eq!(fitting(&mut simulation, &waiter.0), "a1 a2 b1");
    let replacement = simulation.classify(&holder.0);
    simulation.place(replacement, id(&simulation, "b1"));
    assert_eq!(fitting(&mut simulation, &waiter.0), "");
}
