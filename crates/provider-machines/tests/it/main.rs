//! Both backends against a real API server and a stand-in for their controllers.

mod cluster_api;
mod gardener;
mod rig;

use futures::future::join_all;
use plimsoll_control_plane::{ControlPlane, Options};
use plimsoll_fake_machines::{Boots, FakeMachines, Pool, Switches};
use plimsoll_model::{FailureKind, Removal, Withdrawal, WriteError};
use plimsoll_provider::{Fence, Provider, Scope, conformance, conformance::Rig};
use rig::Machines;
use serde_json::json;

const DEPLOYMENT: &str = "MachineDeployment";

#[tokio::test]
async fn cluster_api_conforms_under_every_switch() {
    let (_plane, fake) = start(Switches::CLUSTER_API_1_11).await;
    let mut rigs = every_switch(&fake);
    rigs.push(Machines::new(fake, "MachinePool", true));
    conform(rigs).await;
}

#[tokio::test]
async fn mcm_conforms_under_every_switch() {
    let (_plane, fake) = start(Switches::MCM_0_62).await;
    // Its tag leads the provider to mark Machines, which this release answers by replacing them.
    let mistagged = Switches {
        release: "v0.55.0",
        ..Switches::MCM_0_57_1
    };
    let mut marking = under(mistagged, &fake);
    let (_, checked) = tokio::join!(
        conform(every_switch(&fake)),
        conformance::check(&mut marking)
    );
    let failed = checked.unwrap_err();
    assert!(
        failed
            .0
            .iter()
            .any(|(check, _)| check.contains("lowered the size")),
        "{failed}"
    );
}

#[tokio::test]
async fn cluster_api() {
    let (_plane, fake) = start(Switches::CLUSTER_API_1_11).await;
    let mut rig = Machines::new(fake.clone(), DEPLOYMENT, false);
    failed_machines_are_unfilled_demand(&mut rig, FailureKind::Other).await;
    an_old_mark_never_costs_another_machine(&mut rig, "cluster.x-k8s.io/delete-machine").await;
    a_rolling_update_holds_removals_back(&mut rig).await;
    a_machine_set_is_a_group_unless_a_deployment_owns_it(&mut rig).await;
    cluster_api::check(&fake).await;
}

#[tokio::test]
async fn mcm() {
    let (_plane, fake) = start(Switches::MCM_0_56).await;
    let mut rig = Machines::new(fake.clone(), DEPLOYMENT, false);
    failed_machines_are_unfilled_demand(&mut rig, FailureKind::Capacity).await;
    an_old_mark_never_costs_another_machine(&mut rig, "machinepriority.machine.sapcloud.io").await;
    provider_ids_are_those_of_the_nodes(&mut rig).await;
    gardener::check(&fake).await;
}

async fn start(switches: Switches) -> (ControlPlane, FakeMachines) {
    let plane = ControlPlane::start(Options::default()).await.unwrap();
    let fake = FakeMachines::install(switches, plane.client(), plane.client());
    let fake = fake.await.unwrap();
    (plane, fake)
}

/// A rig that watches, for another release on the same API server.
fn under(switches: Switches, fake: &FakeMachines) -> Machines {
    Machines::new(
        FakeMachines {
            switches,
            ..fake.clone()
        },
        DEPLOYMENT,
        true,
    )
}

/// And one rig that polls.
fn every_switch(fake: &FakeMachines) -> Vec<Machines> {
    let flavour = fake.switches.flavour;
    let releases = Switches::ALL.into_iter().filter(|it| it.flavour == flavour);
    let polling = Machines::new(fake.clone(), DEPLOYMENT, false);
    releases
        .map(|it| under(it, fake))
        .chain([polling])
        .collect()
}

async fn conform(rigs: Vec<Machines>) {
    let checks = rigs.into_iter().map(async |mut rig| {
        let failures = conformance::check(&mut rig).await.err()?;
        Some(format!("{}:{failures}", rig.name()))
    });
    let failures = Vec::from_iter(join_all(checks).await.into_iter().flatten());
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// The codes of the first group's problems, once it has been read again.
async fn problems(provider: &dyn Provider) -> Vec<&'static str> {
    provider.observe(Scope::All).await.unwrap();
    Vec::from_iter(provider.groups()[0].problems.iter().map(|it| it.code))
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
