//! What only Cluster API does, and watching.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use plimsoll_fake_machines::{FakeMachines, Pool, Switches};
use plimsoll_model::{Growth, InstanceState, Removal, WriteError, keys};
use plimsoll_provider::{Fence, Scope, conformance::Rig};
use plimsoll_provider_machines::Throttle;
use serde_json::{Value, json};

use crate::{problems, rig::Machines, under};

pub async fn check(fake: &FakeMachines) {
    for switches in [
        Switches::CLUSTER_API_1_8,
        Switches::CLUSTER_API_1_9,
        Switches::CLUSTER_API_1_11,
    ] {
        let mut rig = under(switches, fake);
        an_unhealthy_machine_never_goes_in_place_of_another(&mut rig).await;
        a_paused_cluster_takes_no_write(&mut rig).await;
    }
    let mut rig = Machines::new(fake.clone(), "MachinePool", true);
    a_pool_whose_cloud_would_choose_is_not_shrunk(&mut rig).await;
    changes_are_watched_and_calls_throttled(&mut rig).await;
    the_default_architecture_fills_a_gap(&mut rig).await;
}

async fn patch(rig: &Machines, kind: &str, name: &str, patch: Value) {
    let path = format!("{}/{name}", rig.fake.path(&rig.pool.namespace, kind));
    rig.fake.management.patch(&path, &patch).await.unwrap();
}

async fn an_unhealthy_machine_never_goes_in_place_of_another(rig: &mut Machines) {
    let id = rig
        .add(|pool| Pool {
            replicas: 4,
            ..pool
        })
        .await;
    let mut names = rig.fake.machines(&rig.pool).await.unwrap();
    let conditions = json!([{"type": "NodeHealthy", "status": "False"}]);
    patch(
        rig,
        "Machine",
        &names[1],
        json!({"status": {"conditions": conditions}}),
    )
    .await;
    let provider = rig.observed(Fence::open()).await;
    let ranks_level = rig.fake.switches.unhealthy_ranks_level;
    let is_held = provider.groups()[0].instances[3].state == InstanceState::Held;
    assert_eq!(
        (is_held, problems(&*provider).await.len()),
        (ranks_level, ranks_level.into())
    );
    for place in [3, 0] {
        let removed = provider
            .remove(&id, &names[place].as_str().into(), Removal::Shrink)
            .await;
        assert_eq!(removed.is_err(), ranks_level && place == 3, "{removed:?}");
        if removed.is_ok() {
            names.remove(place);
        }
        rig.settle().await;
        assert_eq!(rig.fake.machines(&rig.pool).await.unwrap(), names);
    }
}

async fn a_paused_cluster_takes_no_write(rig: &mut Machines) {
    let group = rig.add(|pool| pool).await;
    let provider = rig.observed(Fence::open()).await;
    let growth = Growth {
        group,
        from: 0,
        units: 1,
        zone: None,
    };
    for paused in [true, false] {
        patch(rig, "Cluster", "test", json!({"spec": {"paused": paused}})).await;
        rig.settle().await;
        provider.observe(Scope::All).await.unwrap();
        assert_eq!(provider.groups()[0].conditions.launches_suspended, paused);
        assert_eq!(provider.grow(&growth).await.is_err(), paused);
    }
}

async fn a_pool_whose_cloud_would_choose_is_not_shrunk(rig: &mut Machines) {
    let on_aws = json!({"template": {"spec": {"infrastructureRef": {"kind": "AWSMachinePool"}}}});
    let without_machines = json!({"replicas": 2, "providerIDList": ["cloud://a", "cloud://b"]});
    for (replicas, spec) in [(2, on_aws), (0, without_machines)] {
        let id = rig.add(|pool| Pool { replicas, ..pool }).await;
        patch(rig, "MachinePool", "workers", json!({"spec": spec})).await;
        let provider = rig.observed(Fence::open()).await;
        assert!(problems(&*provider).await.contains(&"no-removal-by-name"));
        let group = provider.groups().remove(0);
        assert_eq!(
            (
                group.active().count(),
                group.conditions.terminations_suspended
            ),
            (2, true)
        );
        let removed = provider
            .remove(&id, &group.instances[0].id, Removal::Shrink)
            .await;
        assert!(
            matches!(removed, Err(WriteError::Refused(_))),
            "{removed:?}"
        );
        let growth = Growth {
            group: id,
            from: 2,
            units: 1,
            zone: None,
        };
        assert_eq!(provider.grow(&growth).await.unwrap().to, 3);
    }
}

async fn changes_are_watched_and_calls_throttled(rig: &mut Machines) {
    let turns = Arc::new(AtomicUsize::new(0));
    let counted = turns.clone();
    rig.options.management_throttle = Throttle::new(move || {
        counted.fetch_add(1, Ordering::Relaxed);
        std::future::ready(())
    });
    let id = rig.add(|pool| pool).await;
    rig.calls.lock().unwrap().clear();
    let provider = rig.observed(Fence::open()).await;
    let growth = Growth {
        group: id.clone(),
        from: 0,
        units: 2,
        zone: None,
    };
    provider.grow(&growth).await.unwrap();
    provider.observe(Scope::All).await.unwrap();
    assert_eq!(provider.groups()[0].desired, 2);
    let mut calls = std::mem::take(&mut *rig.calls.lock().unwrap());
    calls.retain(|call| !call.contains("watch=true"));
    assert_eq!(turns.load(Ordering::Relaxed), calls.len());

    for (size, scope) in [(5, Scope::All), (1, Scope::Groups([id.clone()].into()))] {
        rig.set_desired(&id, size).await;
        rig.settle().await;
        provider.observe(scope).await.unwrap();
        assert_eq!(provider.groups()[0].active().count(), size as usize);
    }
    assert_eq!(*rig.calls.lock().unwrap(), [""; 0]);
}

async fn the_default_architecture_fills_a_gap(rig: &mut Machines) {
    rig.add(|pool| pool).await;
    for (has_node_info, given, expected) in [
        (true, "arm64", "amd64"),
        (false, "arm64", "arm64"),
        (false, "m68k", "amd64"),
    ] {
        if !has_node_info {
            let path = format!(
                "/apis/infrastructure.cluster.x-k8s.io/v1beta1/namespaces/{}/fakemachinetemplates/workers",
                rig.pool.namespace
            );
            let patch = json!({"status": {"nodeInfo": null}});
            rig.fake.management.patch(&path, &patch).await.unwrap();
        }
        rig.options.default_architecture = Some(given.into());
        let provider = rig.observed(Fence::open()).await;
        let launch = provider.groups()[0].launch.clone();
        let architecture = launch.machines[0].template.labels.get(keys::ARCH).unwrap();
        assert_eq!(architecture.value.as_str(), expected);
        assert_eq!(provider.problems().len(), usize::from(given == "m68k"));
    }
}
