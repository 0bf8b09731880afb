//! Templates, options and prices.

use std::time::Duration;

use plimsoll_fake_plugin::{Form, Overrides};
use plimsoll_model::{GroupOptions, Price, Removal, WriteError};
use plimsoll_provider::Scope;
use serde_json::{Value, json};

use crate::{THREE, cloud::template, plugin, problems, rig::Plugin};

#[tokio::test]
async fn both_forms_give_the_template_the_price_and_only_the_options_that_changed() {
    for form in [Form::Before1_35, Form::Since1_35] {
        let plugin = Plugin::new(form, None, false).await;
        let id = plugin.add("a", THREE);
        plugin.cloud.world().overrides = Some(Overrides {
            utilization_threshold: Some(0.7),
            unneeded_time: Some(Duration::from_secs(90)),
            provision_time: Some(Duration::ZERO),
            zero_or_max: false,
        });
        let provider = plugin.observed().await;
        let group = provider.groups().remove(0);
        let options = GroupOptions {
            utilization_threshold: Some(0.7),
            unneeded_time: Some(Duration::from_secs(90)),
            ..GroupOptions::default()
        };
        assert_eq!((&group.options, &group.problems), (&options, &Vec::new()));
        let machine = &group.launch.machines[0];
        let allocatable = machine
            .template
            .allocatable
            .values()
            .map(|(name, it)| format!("{name}={it}"));
        assert_eq!(
            Vec::from_iter(allocatable),
            ["cpu=3920m", "memory=16Gi", "pods=58"]
        );
        assert_eq!(
            (machine.machine_type.as_str(), machine.price),
            ("large", Some(Price(250_000)))
        );
        assert_eq!(
            machine.template.taints[0].value.to_string(),
            "team=red:NoSchedule"
        );
        assert_eq!(machine.template.labels.get("kubernetes.io/hostname"), None);
        assert_eq!(group.launch.zones[0].name, "north");
        let details = provider.group_details().remove(&id).unwrap();
        assert_eq!(
            (details.cannot_replace, details.accelerator_label),
            (true, Some("toy/gpu".into()))
        );
    }
}

#[tokio::test]
async fn the_launch_follows_what_matters_in_the_template_and_outlasts_a_bad_one() {
    let plugin = plugin().await;
    let provider = plugin.observed().await;
    let first = provider.groups()[0].launch.id.clone();
    let after = async |pointer: &str, value: Value| {
        let mut changed = template();
        *changed.pointer_mut(pointer).unwrap() = value;
        plugin.cloud.world().template = Some(changed);
        let codes = problems(&*provider).await;
        let group = provider.groups().remove(0);
        assert_eq!(
            group.launched_as_now(&group.instances[0]),
            group.launch.id == first
        );
        (group.launch.id == first, codes)
    };
    let bad = vec!["template-unreadable"];
    assert_eq!(
        after("/metadata/labels/kubernetes.io~1hostname", json!("x")).await,
        (true, vec![])
    );
    assert_eq!(
        after("/status/capacity/cpu", json!("plenty")).await,
        (true, bad.clone())
    );
    assert_eq!(
        after("/spec/taints/0/effect", json!("Maybe")).await,
        (true, bad)
    );
    assert_eq!(
        after("/status/capacity/cpu", json!("8")).await,
        (false, vec![])
    );
    plugin.cloud.world().template = None;
    assert_eq!(problems(&*provider).await, ["unknown-capacity"]);
}

#[tokio::test]
async fn a_group_that_is_all_or_nothing_is_not_resized() {
    let plugin = plugin().await;
    plugin.cloud.world().overrides = Some(Overrides {
        zero_or_max: true,
        ..Overrides::default()
    });
    let provider = plugin.observed().await;
    assert_eq!(problems(&*provider).await, ["zero-or-max-scaling"]);
    let group = provider.groups().remove(0);
    assert!(group.conditions.launches_suspended && group.conditions.terminations_suspended);
    let removed = provider
        .remove(&group.id, &group.instances[0].id, Removal::Shrink)
        .await;
    assert!(
        matches!(removed, Err(WriteError::Refused(_))),
        "{removed:?}"
    );
    plugin.cloud.world().overrides = None;
    provider.observe(Scope::All).await.unwrap();
    assert!(!provider.groups()[0].conditions.launches_suspended);
}
