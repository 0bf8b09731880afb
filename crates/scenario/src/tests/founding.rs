//! Each founding scenario fails once the behaviour that fixes it is taken away.

use std::sync::Arc;

use plimsoll_fake_asg::FakeCloud;
use plimsoll_model::{Group, Launch, keys};

use super::{
    assert_broke, assert_missed, on_file,
    sabotage::{Sabotage, Writes},
};
use crate::{Promise, examples};

fn each_launch(groups: &mut [Group], alter: impl Fn(&mut Launch)) {
    groups
        .iter_mut()
        .for_each(|group| alter(Arc::make_mut(&mut group.launch)));
}

fn showing(groups: fn(&mut [Group], &FakeCloud)) -> Sabotage {
    Sabotage {
        groups: Some(groups),
        ..Sabotage::default()
    }
}

#[test]
fn the_wrappers_alone_change_nothing() {
    for name in examples() {
        let run = Sabotage::default().play(&crate::example(name).unwrap()[0]);
        assert!(run.verdict.passed(), "{run}");
    }
}

#[test]
fn ebs_zone_affinity_needs_the_drivers_zone_label_predicted() {
    let sabotage = showing(|groups, _| {
        each_launch(groups, |launch| {
            launch
                .zones
                .iter_mut()
                .for_each(|zone| zone.labels.0.retain(|key, _| !key.contains("ebs.csi")));
        });
    });
    let run = Sabotage {
        driverless_volumes: true,
        ..sabotage
    }
    .play(&on_file("founding/ebs-zone-affinity"));
    assert_missed(&run, "succeeded is 0");
    assert!(
        run.to_string()
            .contains("didn't match PersistentVolume's node affinity"),
        "{run}"
    );
}

#[test]
fn windows_eni_needs_the_address_resource_predicted() {
    let sabotage = showing(|groups, _| {
        each_launch(groups, |launch| {
            for machine in &mut launch.machines {
                machine
                    .template
                    .allocatable
                    .0
                    .retain(|name, _| !name.contains("PrivateIPv4Address"));
            }
        });
    });
    let run = sabotage.play(&on_file("founding/windows-eni"));
    assert_missed(&run, "succeeded is 0");
    assert!(
        run.to_string()
            .contains("Insufficient vpc.amazonaws.com/PrivateIPv4Address"),
        "{run}"
    );
}

#[test]
fn windows_eni_needs_the_operating_system_predicted() {
    let sabotage = showing(|groups, _| {
        each_launch(groups, |launch| {
            let labels = launch
                .machines
                .iter_mut()
                .flat_map(|machine| &mut machine.template.labels.0);
            for (_, os) in labels.filter(|(key, _)| **key == keys::OS || **key == keys::BETA_OS) {
                os.value = "linux".into();
            }
        });
    });
    let run = sabotage.play(&on_file("founding/windows-eni"));
    assert_missed(&run, "scaleUps is 1, not 0");
}

#[test]
fn unregistered_capacity_drain_needs_one_termination_and_fresh_sizes() {
    let mut scenario = on_file("founding/unregistered-capacity-drain");
    // So AWS's size stays above the cached one, as it did in the report.
    scenario.aws.quirks.repeat_terminate_is_harmless = true;
    let run = Sabotage {
        writes: Writes::FromCache,
        ..Sabotage::default()
    }
    .play(&scenario);
    assert_broke(&run, Promise::NoBusyVictim, "a second time");
    assert_broke(&run, Promise::NoBusyVictim, "with 19 in service");
}

#[test]
fn expander_flip_flop_needs_every_arriving_node_counted() {
    // However many nodes are on their way, they seem to be one.
    let sabotage = showing(|groups, cloud| {
        let kubelets = cloud.kubelets();
        for group in groups {
            group.instances.retain(|instance| {
                kubelets
                    .iter()
                    .any(|it| it.instance_id() == instance.id.as_str())
            });
            group.desired = group.desired.min(group.instances.len() as u32 + 1);
        }
    });
    let run = sabotage.play(&on_file("founding/expander-flip-flop"));
    assert_broke(&run, Promise::BuysOnce, "would hold every pending pod");
}
