//! Which pods share a class.

use std::collections::BTreeSet;

use plimsoll_model::{Claim, Cluster, Inclusion, Refusal, keys::HOSTNAME};
use plimsoll_simulator::Simulation;

use crate::fixture::*;

fn class_count(cluster: &Cluster) -> usize {
    let mut simulation = Simulation::new(cluster, CUTOFF, &[]);
    cluster
        .pods
        .values()
        .map(|pod| simulation.classify(pod))
        .collect::<BTreeSet<_>>()
        .len()
}

fn replicas(make: impl Fn(Draft, usize) -> Draft) -> Vec<Draft> {
    (0..6)
        .map(|index| {
            make(
                pod(&format!("db-{index}"), &format!("app=db index={index}")),
                index,
            )
        })
        .collect()
}

#[test]
fn only_selected_labels_split_a_class() {
    assert_eq!(
        class_count(&cluster(replicas(|pod, _| pod.avoids("app=db", HOSTNAME)))),
        1
    );
    // The one pod that is named, and the rest.
    assert_eq!(
        class_count(&cluster(replicas(|pod, _| pod.near("index=0", "zone")))),
        2
    );
}

#[test]
fn own_volumes_split_a_class_only_by_where_they_are() {
    let mut cluster = cluster(replicas(|pod, index| pod.mounts(&format!("data-{index}"))));
    for index in 0..6 {
        add_disk(
            &mut cluster,
            &format!("data-{index}"),
            ["zone=a", "zone=b"][index % 2],
        );
    }
    assert_eq!(class_count(&cluster), 2);
}

#[test]
fn a_replacement_gets_a_new_ephemeral_volume_but_keeps_a_lasting_one() {
    for (ephemeral, fits) in [(true, "a1 a2 b1"), (false, "a1 a2")] {
        let mut user = pod("user", "").mounts("scratch").on("a1");
        user.0.claims[0].ephemeral = ephemeral;
        let mut cluster = cluster([user.clone()]);
        add_disk(&mut cluster, "scratch", "zone=a");
        add_delayed_class(&mut cluster, "gp3", EBS, "");
        let claim = Claim {
            volume: Some("scratch".into()),
            class: Some("gp3".into()),
            ..Claim::default()
        };
        cluster.claims.insert(key("scratch"), claim);
        assert_eq!(
            fitting(&mut Simulation::new(&cluster, CUTOFF, &[]), &user.0),
            fits
        );
    }
}

#[test]
fn a_selector_that_was_not_declared_is_refused_rather_than_miscounted() {
    let cluster = cluster([pod("db", "app=db").on("a1"), pod("web", "app=web").on("b1")]);
    let mut simulation = Simulation::new(&cluster, CUTOFF, &[]);
    let class = simulation.classify(&pod("late", "").avoids("app=web", "zone").0);
    assert!(matches!(
        simulation.obstacle(class),
        Some(Refusal::Unmodelled { .. })
    ));
}

#[test]
fn affinity_and_spread_depend_on_other_pods() {
    let web = || pod("web", "app=web");
    let cluster = cluster([]);
    for (Draft(pod), independent) in [
        (web().avoids("app=web", "zone"), true),
        (web().near("app=db", "zone"), false),
        (web().spreads("app=web", "zone", Inclusion::Ignore), false),
    ] {
        let mut simulation = Simulation::new(&cluster, CUTOFF, std::slice::from_ref(&pod));
        let class = simulation.classify(&pod);
        assert_eq!(simulation.is_independent(class), independent);
    }
}
