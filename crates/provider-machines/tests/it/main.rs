//! Both backends against a real API server and a stand-in for their controllers.

mod rig;

use plimsoll_control_plane::{ControlPlane, Options};
use plimsoll_fake_machines::{Boots, FakeMachines, Flavour, Pool};
use plimsoll_model::{FailureKind, Removal, Withdrawal, WriteError};
use plimsoll_provider::{Fence, Scope, conformance, conformance::Rig};
use rig::Machines;
use serde_json::json;

#[tokio::test]
async fn cluster_api() {
    let (_plane, mut rig) = start(Flavour::ClusterApi).await;
    conformance::check(&mut rig).await.unwrap();
    failed_machines_are_unfilled_demand(&mut rig, FailureKind::Other).await;
    an_old_mark_never_costs_another_machine(&mut rig, "cluster.x-k8s.io/delete-machine").await;
    a_rolling_update_holds_removals_back(&mut rig).await;
    a_machine_set_is_a_group_unless_a_deployment_owns_it(&mut rig).await;
}

#[tokio::test]
async fn mcm() {
    let (_plane, mut rig) = start(Flavour::Mcm).await;
    conformance::check(&mut rig).await.unwrap();
    failed_machines_are_unfilled_demand(&mut rig, FailureKind::Capacity).await;
    an_old_mark_never_costs_another_machine(&mut rig, "machinepriority.machine.sapcloud.io").await;
    provider_ids_are_those_of_the_nodes(&mut rig).await;
}

async fn start(flavour: Flavour) -> (ControlPlane, Machines) {
    let plane = ControlPlane::start(Options::default()).await.unwrap();
    let fake = FakeMachines::install(flavour, plane.client(), plane.client())
        .await
        .unwrap();
    (plane, Machines::new(fake))
}

async fn failed_machines_are_unfilled_demand(rig: &mut Machines, kind: FailureKind) {
    let id = rig
        .add(|pool| Pool {
            replicas: 3,
            boots: Boots::Never,
            ..pool
        })
        .await;
    let provider = rig.observed(Fence::open()).await;
    let group = &provider.groups()[0];
    assert_eq!(
        (
            group.unfilled(),
            group.failures[0].kind,
            group.failures[0].message.as_str()
        ),
        (3, kind, "sold out")
    );
    assert!(group.conditions.shields_withdrawal);
    let resized = provider
        .withdraw(&Withdrawal {
            group: id.clone(),
            units: 2,
            idle: Vec::new(),
        })
        .await
        .unwrap();
    rig.settle().await;
    assert_eq!((resized.to, rig.truth(&id).await.instances.len()), (1, 1));
}

async fn an_old_mark_never_costs_another_machine(rig: &mut Machines, key: &str) {
    let id = rig
        .add(|pool| Pool {
            replicas: 3,
            ..pool
        })
        .await;
    let names = rig.fake.machines(&rig.pool).await.unwrap();
    let oldest = format!(
        "{}/{}",
        rig.fake.path(&rig.pool.namespace, "Machine"),
        names[0]
    );
    let annotate = async |key: &str| {
        rig.fake
            .management
            .patch(&oldest, &json!({"metadata": {"annotations": {key: "1"}}}))
            .await
            .unwrap()
    };
    annotate(key).await;
    let provider = rig.observed(Fence::open()).await;
    assert_eq!(
        provider.groups()[0].problems[0].code,
        "foreign-deletion-mark"
    );
    let victim = names[2].as_str().into();
    assert!(matches!(
        provider.remove(&id, &victim, Removal::Shrink).await,
        Err(WriteError::Refused(_))
    ));

    annotate("plimsoll.io/marked").await;
    provider
        .remove(&id, &victim, Removal::Shrink)
        .await
        .unwrap();
    rig.settle().await;
    assert_eq!(rig.fake.machines(&rig.pool).await.unwrap(), names[..2]);
}

async fn a_rolling_update_holds_removals_back(rig: &mut Machines) {
    let id = rig
        .add(|pool| Pool {
            replicas: 2,
            ..pool
        })
        .await;
    let sets = rig.fake.path(&rig.pool.namespace, "MachineSet");
    let mut set = rig.fake.management.list(&sets).await.unwrap().remove(0);
    set["metadata"]["name"] = "newer".into();
    set["metadata"]["resourceVersion"].take();
    rig.fake.management.create(&sets, &set).await.unwrap();
    let provider = rig.observed(Fence::open()).await;
    let group = &provider.groups()[0];
    assert!(group.conditions.replacing);
    assert!(matches!(
        provider
            .remove(&id, &group.instances[0].id, Removal::Shrink)
            .await,
        Err(WriteError::Unavailable(_))
    ));
}

async fn a_machine_set_is_a_group_unless_a_deployment_owns_it(rig: &mut Machines) {
    let id = rig
        .add(|pool| Pool {
            kind: "MachineSet",
            replicas: 2,
            ..pool
        })
        .await;
    let namespace = rig.pool.namespace.clone();
    rig.fake
        .create(&Pool::new(&namespace, "owner"))
        .await
        .unwrap();
    rig.fake
        .create(&Pool {
            min: 5,
            max: 1,
            ..Pool::new(&namespace, "inverted")
        })
        .await
        .unwrap();
    rig.settle().await;
    let provider = rig.observed(Fence::open()).await;
    let ids: Vec<_> = provider
        .groups()
        .iter()
        .map(|group| group.id.to_string())
        .collect();
    assert_eq!(
        ids,
        [
            format!("MachineDeployment/{namespace}/owner"),
            id.to_string()
        ]
    );
    assert_eq!(
        provider
            .problems()
            .iter()
            .map(|problem| problem.code)
            .collect::<Vec<_>>(),
        ["bad-bounds"]
    );

    let names = rig.fake.machines(&rig.pool).await.unwrap();
    provider
        .remove(&id, &names[1].as_str().into(), Removal::Shrink)
        .await
        .unwrap();
    rig.settle().await;
    assert_eq!(rig.fake.machines(&rig.pool).await.unwrap(), names[..1]);
    rig.fake
        .management
        .delete(&format!(
            "{}/owner",
            rig.fake.path(&namespace, "MachineDeployment")
        ))
        .await
        .unwrap();
    provider.observe(Scope::All).await.unwrap();
    assert_eq!(provider.groups().len(), 1);
}

/// With few Machines each node is fetched, and with many they are listed.
async fn provider_ids_are_those_of_the_nodes(rig: &mut Machines) {
    for replicas in [1, 21] {
        rig.add(|pool| Pool {
            replicas,
            max: 30,
            ..pool
        })
        .await;
        let provider = rig.observed(Fence::open()).await;
        let instances = &provider.groups()[0].instances;
        assert_eq!(instances.len(), replicas as usize);
        for instance in instances {
            assert_eq!(
                instance.provider_id,
                Some(
                    format!("fake://{}/{}", rig.pool.namespace, instance.id)
                        .as_str()
                        .into()
                )
            );
        }
    }
}
