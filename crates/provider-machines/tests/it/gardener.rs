//! What only machine-controller-manager does.

use plimsoll_fake_machines::{FakeMachines, Pool, Switches};
use plimsoll_model::{Removal, WriteError};
use plimsoll_provider::{Fence, conformance::Rig};

use crate::{problems, rig::Machines, under};

pub async fn check(fake: &FakeMachines) {
    each_removal_is_one_update(&mut under(Switches::MCM_0_57_1, fake)).await;
    a_machine_that_outlived_its_trigger_is_spared(&mut under(Switches::MCM_0_56, fake)).await;
    let unrecognised = Switches {
        release: "custom",
        ..Switches::MCM_0_55
    };
    an_ignored_trigger_stops_removals(&mut under(unrecognised, fake)).await;
}

async fn each_removal_is_one_update(rig: &mut Machines) {
    let id = rig
        .add(|pool| Pool {
            replicas: 4,
            ..pool
        })
        .await;
    let names = rig.fake.machines(&rig.pool).await.unwrap();
    let provider = rig.observed(Fence::open()).await;
    for (name, to) in [(&names[3], 3), (&names[1], 2)] {
        let removed = provider
            .remove(&id, &name.as_str().into(), Removal::Shrink)
            .await;
        assert_eq!(removed.unwrap().to, to);
    }
    let mut writes = rig.calls.lock().unwrap().clone();
    writes.retain(|call| !call.starts_with("GET"));
    let update = format!(
        "PUT {}/workers",
        rig.fake.path(&rig.pool.namespace, "MachineDeployment")
    );
    assert_eq!(writes, [update.clone(), update]);
    rig.settle().await;
    assert_eq!(
        rig.fake.machines(&rig.pool).await.unwrap(),
        [&*names[0], &*names[2]]
    );
}

/// Someone raises replicas again before the controller has acted.
async fn a_machine_that_outlived_its_trigger_is_spared(rig: &mut Machines) {
    let id = rig
        .add(|pool| Pool {
            replicas: 3,
            ..pool
        })
        .await;
    let names = rig.fake.machines(&rig.pool).await.unwrap();
    let provider = rig.observed(Fence::open()).await;
    let remove = async |name: &str| provider.remove(&id, &name.into(), Removal::Shrink).await;
    remove(&names[0]).await.unwrap();
    rig.set_desired(&id, 3).await;
    rig.settle().await;
    remove(&names[2]).await.unwrap();
    rig.settle().await;
    assert_eq!(rig.fake.machines(&rig.pool).await.unwrap(), names[..2]);
}

async fn an_ignored_trigger_stops_removals(rig: &mut Machines) {
    let id = rig
        .add(|pool| Pool {
            replicas: 3,
            ..pool
        })
        .await;
    let victim = rig.fake.machines(&rig.pool).await.unwrap()[2]
        .as_str()
        .into();
    let provider = rig.observed(Fence::open()).await;
    provider
        .remove(&id, &victim, Removal::Shrink)
        .await
        .unwrap();
    rig.settle().await;
    assert_eq!(problems(&*provider).await, ["deletion-trigger-ignored"]);
    assert!(provider.groups()[0].conditions.terminations_suspended);
    let repeated = provider.remove(&id, &victim, Removal::Shrink).await;
    assert!(
        matches!(repeated, Err(WriteError::Refused(_))),
        "{repeated:?}"
    );
}
